"""What a fitted model is made of."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost.base.classifier import NO_CHANCE, Classifier
from fastboost.base.supervised import SupervisedEstimator, check_model, check_sum_of_trees
from fastboost.data.schema import Schema


def importances(model: SupervisedEstimator) -> tuple[NDArray, NDArray]:
    """List the features by importance, the largest first.

    Parameters
    ----------
    model : classifier or regressor
        A fitted fastboost model whose members are its own trees or stumps.

    Returns
    -------
    names : ndarray of shape (n_features,)
        The features' names.
    values : ndarray of shape (n_features,)
        Their `feature_importances_`.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> stump = fb.DecisionTreeClassifier(max_depth=1).fit(X[["mean texture", "worst area"]], y)
    >>> names, values = fb.diagnostics.importances(stump)
    >>> names.tolist(), values.tolist()
    (['worst area', 'mean texture'], [1.0, 0.0])
    """
    check_model(model, trees_for="importances")
    values = model.feature_importances_
    order = np.argsort(-values, kind="stable")
    return np.array([model.schema_.name(j) for j in order], object), values[order]


class StepFunction(NamedTuple):
    """What one feature adds to a stump booster's score, from `step_functions`.

    A number x adds ``values[np.searchsorted(thresholds, x)]``, and the category ``categories[i]`` adds ``values[i]``.

    Attributes
    ----------
    feature : int
        The feature's position in X.
    name : str
        Its name.
    thresholds : ndarray of shape (n_steps - 1,)
        Where the function steps, in rising order. It is empty for a column of categories.
    categories : tuple or None
        The column's categories, or None for a column of numbers.
    values : ndarray of shape (n_steps,) or (n_steps, n_classes)
        What each step or category adds. With more than two classes, that is a row of scores.
    missing : float or ndarray of shape (n_classes,)
        What a missing value adds.

    Examples
    --------
    >>> import fastboost as fb
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 1, 1, 0, 0]
    >>> model = fb.GentleBoostClassifier(n_estimators=5).fit(X, y)
    >>> constant, (step,) = fb.diagnostics.step_functions(model)
    >>> step.thresholds.tolist(), (step.values > 0).tolist()
    ([1.5, 3.5], [False, True, False])
    """

    feature: int
    name: str
    thresholds: NDArray
    categories: tuple | None
    values: NDArray
    missing: NDArray


def step_functions(model: SupervisedEstimator) -> tuple[NDArray, list[StepFunction]]:
    """Write a stump booster's score exactly as a constant plus one step function for each feature.

    The score is a classifier's `decision_function`. A regressor's is `predict`, or under a log link its logarithm.

    Parameters
    ----------
    model : classifier or regressor
        A fitted fastboost booster with ``max_depth=1``.

    Returns
    -------
    constant : float or ndarray of shape (n_classes,)
        The part of the score that no feature explains. Each stump is centred on the rows that it was fitted to.
    functions : list of StepFunction
        One for each feature that some stump splits on, in the order of the columns.

    References
    ----------
    .. [1] J. Friedman, T. Hastie and R. Tibshirani, "Additive Logistic Regression: A Statistical View of Boosting",
       The Annals of Statistics 28(2), 2000.

    Examples
    --------
    >>> import fastboost as fb
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 1, 1, 0, 0]
    >>> model = fb.GentleBoostClassifier(n_estimators=5).fit(X, y)
    >>> constant, (step,) = fb.diagnostics.step_functions(model)
    >>> bool(abs(constant + step.values[1] - model.decision_function([[2]])[0]) < 1e-12)
    True
    """
    check_sum_of_trees(model, "step_functions")
    ensemble, schema = model.model_, model.schema_
    if ensemble.link.name == "mean" or np.diff(ensemble.offsets[:, 0]).max(initial=0) > 1:
        raise ValueError("only boosted stumps add up feature by feature; fit a booster with max_depth=1")
    constant, by_column = ensemble.link.reported(ensemble.base_scores[None])[0].copy(), dict[int, list]()
    for index in np.flatnonzero(ensemble.tree_weights):
        tree = ensemble.tree(index)
        scores = np.zeros((len(tree.leaves), ensemble.n_outputs))
        scores[:, ensemble.terms["output"][index] :][:, : tree.values.shape[1]] = tree.leaf_values()
        scores = ensemble.link.reported(scores) * ensemble.tree_weights[index]
        # Each function is centred on the training rows, so the constant is their mean score.
        constant += (centre := tree.leaves["weight"].astype(float) @ scores)
        for split in tree.splits:
            by_column.setdefault(int(schema.sources[split["feature"]]), []).append((tree, scores - centre))

    def plain(scores: NDArray, filler: float = 0.0) -> NDArray:
        scores = model._for_all_classes(scores, filler) if isinstance(model, Classifier) else scores
        return scores[:, 0] if scores.shape[1] == 1 else scores

    functions = []
    for column, stumps in sorted(by_column.items()):
        categories = schema.categories.get(column)
        thresholds = np.empty(0) if categories is not None else _thresholds(schema, column, stumps)
        # The stumps are evaluated on one value from each step, and then on a missing value.
        cells = np.append(thresholds, np.inf) if categories is None else np.arange(len(categories))
        cells, values = np.append(cells, np.nan), np.zeros((len(cells) + 1, ensemble.n_outputs))
        for tree, scores in stumps:
            splits, encoding = tree.splits.copy(), schema.encoding_of.get(tree.splits["feature"][0])
            splits["feature"], features = 0, cells if encoding is None else encoding.look_up(cells)
            values += scores[tree._replace(splits=splits).leaves_of(features[:, None], 1)]
        values = plain(values)
        functions.append(StepFunction(column, schema.name(column), thresholds, categories, values[:-1], values[-1]))
    return plain(constant[None], NO_CHANCE)[0], functions


def _thresholds(schema: Schema, column: int, stumps: list) -> NDArray:
    """Where a column of numbers steps. A number that an encoding singles out has a step of its own."""
    splits = np.concatenate([tree.splits for tree, _ in stumps])
    keys = [schema.encoding_of[feature].keys for feature in set(splits["feature"].tolist()) - {column}]
    around = [side for some in keys if some is not None for side in (np.nextafter(some, -np.inf), some)]
    return np.unique(np.concatenate([splits["threshold"][splits["feature"] == column], *around]))
