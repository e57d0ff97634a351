"""The classification tree."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastboost._threads import thread_count
from fastboost.base.classifier import Classifier
from fastboost.base.parameters import ClassWeight, Seed
from fastboost.data.dataset import Dataset
from fastboost.model.ensemble import Term, Tree
from fastboost.persistence.records import stored
from fastboost.trees.base import BaseDecisionTree
from fastboost.trees.growing import BinnedData, among_all_classes, scaled, with_frequencies


@stored
class DecisionTreeClassifier(Classifier, BaseDecisionTree):
    """A classification tree (CART), with scikit-learn's parameters. `print(tree)` shows its rules."""

    class_weight: ClassWeight

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: float | str | None = None,
        max_bins: int | None = 255,
        monotonic_cst: None = None,
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _grow(self, data: Dataset, seed: int) -> Term:
        n_threads = thread_count(self.n_jobs)
        weights, present = scaled(data.weights), np.flatnonzero(data.class_sizes())
        binned = BinnedData(data.of_classes(present)._replace(weights=weights), self._limits_for(data), n_threads)
        grower = binned.class_grower(n_threads)
        grower.take_classes(binned.data.labels, np.ones(len(data.rows)) if weights is None else weights)
        grown = binned.grow(grower, seed, weights=weights)
        return grown._replace(tree=among_all_classes(with_frequencies(grown.tree), present, len(data.classes)))

    def _leaf_texts(self, tree: Tree) -> Callable[[int], str]:
        frequencies, classes = tree.leaf_values(), self.classes_.tolist()

        def describe(leaf: int) -> str:
            best, share = frequencies[leaf].argmax(), tree.leaves["weight"][leaf]
            return f"{classes[best]!r} ({frequencies[leaf, best]:.0%} sure, {share:.1%} of the data)"

        return describe


def member_of(ensemble: Any, index: int | slice) -> Any:
    """`ensemble[index]`: a member as a fitted classifier, as scikit-learn's ensembles give it, or a list of them."""
    numbers = range(len(ensemble))[index]
    if isinstance(numbers, range):
        return [member_of(ensemble, number) for number in numbers]
    tree = ensemble.model_.tree(numbers)
    if not isinstance(tree, Tree):
        return tree.estimator
    if tree.values.shape[1] < len(ensemble._scored_classes):  # A tree of signed scores votes by their sign.
        tree = tree._replace(values=np.hstack([tree.values <= 0, tree.values > 0]).astype(float))
    tree = tree._replace(values=ensemble._for_all_classes(tree.values, 0.0))
    data, member = Dataset.without_rows(ensemble.schema_, ensemble.classes_), ensemble.estimator_
    return member._store(data, model_=member._model(data, tree))
