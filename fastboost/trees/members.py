"""The members of an ensemble, as estimators of their own."""

from typing import Any

import numpy as np

from fastboost.base.supervised import SupervisedEstimator
from fastboost.data.dataset import Dataset
from fastboost.data.targets import NO_CLASSES
from fastboost.model.ensemble import Tree


class HasMembers(SupervisedEstimator):
    """A mixin for an ensemble whose members predict what it does. It can be indexed, as in scikit-learn."""

    def _base_learner(self) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        self._check_fitted()
        return len(self.model_.terms)

    def __bool__(self) -> bool:
        return True  # Python would otherwise ask `__len__`, which needs a fit.

    def __getitem__(self, index: int | slice) -> Any:
        return member_of(self, index)

    @property
    def estimators_(self) -> list:
        """The members, as fitted estimators."""
        return self[:]

    @property
    def estimator_(self) -> Any:
        """An unfitted estimator with the members' settings."""
        self._check_fitted()
        return self._base_learner().prototype()


def member_of(ensemble: Any, index: int | slice) -> Any:
    """`ensemble[index]`: a member as a fitted estimator, as scikit-learn's ensembles give it, or a list of them."""
    numbers = range(len(ensemble))[index]
    if isinstance(numbers, range):
        return [member_of(ensemble, number) for number in numbers]
    tree = ensemble.model_.tree(numbers)
    if not isinstance(tree, Tree):
        return tree.estimator
    data, member = (
        Dataset.without_rows(ensemble.schema_, getattr(ensemble, "classes_", NO_CLASSES)),
        ensemble.estimator_,
    )
    if data.has_classes:
        tree = _for_all_classes(ensemble, tree)
    return member._store(data, model_=member._model(data, tree))


def _for_all_classes(ensemble: Any, tree: Tree) -> Tree:
    if tree.values.shape[1] < len(ensemble._scored_classes):  # A tree of signed scores votes by their sign.
        tree = tree._replace(values=np.hstack([tree.values <= 0, tree.values > 0]).astype(float))
    return tree._replace(values=ensemble._for_all_classes(tree.values, 0.0))
