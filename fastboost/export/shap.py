"""SHAP's TreeExplainer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import require
from fastboost.base.supervised import SupervisedEstimator, check_sum_of_trees
from fastboost.export.trees import WeightedTree, indexed, scoring_trees


def _tree(weighted: WeightedTree) -> dict[str, NDArray]:
    """A tree in SHAP's form: arrays with an entry for each split, and then for each leaf."""
    splits, n_leaves = weighted.tree.splits, len(weighted.values)
    left, right = weighted.children()
    # SHAP divides by a node's weight, so none may be 0. Children follow their parents, so one pass back sums them.
    weights = [0.0] * len(splits) + weighted.tree.leaves["weight"].astype(float).clip(min=1e-30).tolist()
    for node, (a, b) in reversed(list(enumerate(zip(left, right)))):
        weights[node] = weights[a] + weights[b]
    values = np.pad(weighted.values, ((len(splits), 0), (0, 0)))
    of_splits: dict[str, Any] = {
        "children_left": left,
        "children_right": right,
        "children_default": np.where(splits["missing_left"], left, right),
        "features": splits["feature"],
        "thresholds": splits["threshold"],
    }
    tree = {name: np.append(column, np.full(n_leaves, -1)) for name, column in of_splits.items()}
    return tree | {"values": values, "node_sample_weight": np.array(weights)}


class _CategorySplits:
    """SHAP knows thresholds alone. But for one row, a category split is a threshold that all values meet, or none."""

    def __init__(self, trees: list[WeightedTree]) -> None:
        found = [np.flatnonzero(one.tree.splits["category_set"] >= 0) for one in trees]
        self.places = np.arange(len(trees)).repeat([*map(len, found)]), np.concatenate(found)
        self.splits = np.concatenate([one.tree.splits[nodes] for one, nodes in zip(trees, found)])
        self._sets = np.concatenate([one.tree.sets for one in trees])
        self._starts = (
            np.cumsum([0, *(len(one.tree.sets) for one in trees)])[self.places[0]] + self.splits["category_set"]
        )

    def thresholds(self, row: NDArray) -> NDArray:
        """For each category split, inf if this row goes left and -inf if it goes right."""
        # A set is its number of 32-bit words, and then those words.
        word, bit = np.divmod(np.nan_to_num(row[self.splits["feature"]]).astype(np.int64), 32)
        words = self._sets.take(self._starts + 1 + word, mode="clip") * (
            (word >= 0) & (word < self._sets[self._starts])
        )
        return np.where((words >> bit & 1) != self.splits["missing_left"], np.inf, -np.inf)


def shap_explainer(model: SupervisedEstimator, background: Any = None) -> Any:
    """Make a SHAP explainer for a model. This needs shap.

    Its values add up to `decision_function`, or for trees and forests to `predict_proba`. A regressor's add up to
    `predict`, or under a log link to its logarithm. Use it from one thread at a time.

    Parameters
    ----------
    model : classifier or regressor
        A fitted fastboost model whose members are its own trees or stumps.
    background : array-like or data frame of shape (n_samples, n_features), default=None
        The rows that a left-out feature takes its values from. With None, such a feature follows the training rows down
        each tree. A model with category splits takes no background.

    Returns
    -------
    shap.TreeExplainer
        An explainer that takes X as `predict` does.

    References
    ----------
    .. [1] S. M. Lundberg and others, "From Local Explanations to Global Understanding with Explainable AI for Trees",
       Nature Machine Intelligence 2, 2020.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = fb.LogitBoostClassifier(n_estimators=10).fit(X, y)
    >>> import numpy as np
    >>> explanation = fb.export.shap_explainer(model)(X[:5])
    >>> np.allclose(explanation.values.sum(axis=1) + explanation.base_values, model.decision_function(X[:5]))
    True
    """
    shap = require("shap", "shap_explainer")
    check_sum_of_trees(model, "shap_explainer")
    trees, schema = scoring_trees(model, reported=True)[0], model.schema_
    sets = _CategorySplits(trees)
    if background is not None and len(sets.splits):
        raise ValueError("SHAP cannot send background rows through category splits; leave the background out")

    def by_columns(values: NDArray, axis: int) -> NDArray:
        """A column gets the sum over the features that were made of it."""
        order = np.argsort(schema.sources, kind="stable")
        starts = np.searchsorted(schema.sources[order], np.arange(schema.n_columns))
        return np.add.reduceat(values.take(order, axis), starts, axis) if len(order) > len(starts) else values

    class Explainer(shap.TreeExplainer):  # type: ignore[name-defined]
        def _by_categories(self, method: Callable, X: Any, *args: Any, **options: Any) -> NDArray:
            """Call `method` once for each group of rows with equal categories, with the thresholds set for it."""
            rows = schema.features(indexed(model, X))
            if not len(sets.splits):
                return method(rows, *args, **options)
            categories = np.nan_to_num(rows[:, schema.categorical], nan=-1)
            groups = np.unique(categories, axis=0, return_inverse=True)[1].ravel()
            order, parts = np.argsort(groups, kind="stable"), []
            for alike in np.split(rows[order], np.cumsum(np.bincount(groups))[:-1]):
                self.model.thresholds[sets.places] = sets.thresholds(alike[0])
                parts.append(method(alike, *args, **options))
            return np.concatenate(parts)[np.argsort(order)]

        def shap_values(self, X: Any, *args: Any, **options: Any) -> NDArray:
            return by_columns(self._by_categories(super().shap_values, X, *args, **options), 1)

        def shap_interaction_values(self, X: Any, *args: Any, **options: Any) -> NDArray:
            values = self._by_categories(super().shap_interaction_values, X, *args, **options)
            return by_columns(by_columns(values, 1), 2)

    description = {"trees": [_tree(weighted) for weighted in trees], "tree_output": "raw_value"}
    data = None if background is None else schema.features(indexed(model, background)).astype(float)
    return Explainer(description, data, feature_names=[*map(schema.name, range(schema.n_columns))])
