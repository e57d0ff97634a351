"""The decision tree."""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._threads import thread_count
from fastboost.base.classifier import Classifier
from fastboost.base.parameters import ClassWeight, Seed, generator, one_of
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import encode_categories
from fastboost.model.ensemble import Model, Term, Tree
from fastboost.model.links import Link
from fastboost.persistence.values import stored
from fastboost.trees.growing import BinnedData, among_all_classes, scaled, with_frequencies
from fastboost.trees.limits import CLASS_CRITERION, TREE_PARAMETERS, UNSUPPORTED, TreeParameters, native_parameters
from fastboost.trees.rules import rules


@stored
class DecisionTreeClassifier(Classifier, TreeParameters):
    """A classification tree (CART), with scikit-learn's parameters. `print(tree)` shows its rules."""

    splitter: Annotated[str, one_of("best")]
    class_weight: ClassWeight
    monotonic_cst: Annotated[None, UNSUPPORTED]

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(self._training_data(X, y, sample_weight))

    def _fit(self, data: Dataset, warn: Any = None) -> Self:
        data, n_threads = encode_categories(data.with_weight()), thread_count(self.n_jobs)
        weights, present = scaled(data.weights), np.flatnonzero(data.class_sizes())
        binned = BinnedData(data.of_classes(present)._replace(weights=weights), self._limits_for(data), n_threads)
        grower = binned.class_grower(n_threads)
        grower.take_classes(binned.data.labels, np.ones(len(data.rows)) if weights is None else weights)
        grown = binned.grow(grower, int(generator(self.random_state).integers(1, 2**63)), weights=weights)
        model = self._model(data, among_all_classes(with_frequencies(grown.tree), present, len(data.classes)))
        importances = self._importances(data.schema, model, [[grown]], np.ones(1), resumed=False)
        return self._store(data, model_=model, **importances)

    @staticmethod
    def _model(data: Dataset, tree: Tree) -> Model:
        return Model.from_rounds([[Term(tree)]], data.schema.n_features, len(data.classes), Link("mean"))

    def _tree(self) -> Tree:
        self._check_fitted()
        return self.model_.tree(0)

    def apply(self, X: Any) -> NDArray:
        """The number of the leaf that each row reaches."""
        return self._tree().leaves_of(self._matrix(X), self.n_jobs).astype(np.intp)

    def get_n_leaves(self) -> int:
        return len(self._tree().leaves)

    def get_depth(self) -> int:
        splits, level, depth = self._tree().splits, np.zeros(1, int), 0
        while len(splits) and len(level):
            children = np.concatenate([splits["left"][level], splits["right"][level]])
            level, depth = children[children >= 0], depth + 1
        return depth

    def export_text(self, max_depth: int | None = 10) -> str:
        """The tree as nested rules, down to `max_depth`."""
        tree = self._tree()
        frequencies, classes = tree.leaf_values(), self.classes_.tolist()

        def describe(leaf: int) -> str:
            best = frequencies[leaf].argmax()
            return (
                f"{classes[best]!r} ({frequencies[leaf, best]:.0%} sure, {tree.leaves['weight'][leaf]:.1%} of the data)"
            )

        return rules(tree, self.schema_, describe, max_depth)

    def __str__(self) -> str:
        return self.export_text() if self.__sklearn_is_fitted__() else repr(self)


def portable_tree(base: Any, max_bins: int | None) -> DecisionTreeClassifier | None:
    """Our tree with the settings of scikit-learn's, for a model file."""
    tree = native_parameters(base, max_bins)
    return tree and DecisionTreeClassifier(**vars(tree))  # type: ignore[return-value]


class Members(Classifier):
    """An ensemble whose members can be looked at as classifiers, as scikit-learn's can."""

    def _base(self) -> Any:
        """The members' `TreeParameters`, or a foreign classifier."""
        raise NotImplementedError

    @property
    def estimator_(self) -> Any:
        """What the members are copies of."""
        self._check_fitted()
        if not isinstance(base := self._base(), TreeParameters):
            return base
        settings = {name: getattr(base, name) for name in TREE_PARAMETERS}
        settings["max_depth"] = base._depth()
        settings["min_samples_leaf"] = 1 if base.min_samples_leaf == "auto" else base.min_samples_leaf
        settings["criterion"] = base.criterion if CLASS_CRITERION.accepts(base.criterion) else "gini"
        return DecisionTreeClassifier(**settings)

    def __len__(self) -> int:
        self._check_fitted()
        return len(self.model_.terms)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        """A tree of signed scores votes by their sign."""
        if isinstance(found := range(len(self))[index], range):
            return [self[number] for number in found]
        tree = self.model_.tree(found)
        if not isinstance(tree, Tree):
            return tree.estimator
        if tree.values.shape[1] < len(self._scored_classes):
            tree = tree._replace(values=np.hstack([tree.values <= 0, tree.values > 0]).astype(float))
        tree = tree._replace(values=self._for_all_classes(tree.values, 0.0))
        data, member = Dataset.without_rows(self.schema_, self.classes_), self.estimator_
        return member._store(data, model_=member._model(data, tree))

    @property
    def estimators_(self) -> list:
        return self[:]
