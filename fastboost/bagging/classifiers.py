"""Bagging and the random forest."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.bagging.bags import Draw
from fastboost.bagging.base import BaggedClassifier
from fastboost.base.parameters import BOOLEAN, estimator, integer, is_integer, parameter
from fastboost.model.external import check_base
from fastboost.persistence.values import stored
from fastboost.trees.classifier import portable_tree
from fastboost.trees.limits import MAX_BINS, MAX_FEATURES, SHARE, UNSUPPORTED, TreeParameters, native_parameters


@estimator
class _TakesEstimator:
    estimator: Any = parameter(None, positional=True)


@stored
@estimator
class BaggingClassifier(BaggedClassifier, _TakesEstimator):
    """Bagging (Breiman) of full trees or of any classifier, on drawn rows and features."""

    n_estimators: int = parameter(10, integer(1), positional=True)
    max_features: float = parameter(1.0, integer(1), SHARE)
    bootstrap_features: bool = parameter(False, BOOLEAN)
    max_bins: int | None = parameter(255, *MAX_BINS)

    def _base(self) -> Any:
        if self.estimator is None:
            return TreeParameters(max_bins=self.max_bins)
        check_base(self.estimator)
        return native_parameters(self.estimator, self.max_bins) or self.estimator

    def _portable(self, value: Any) -> Any:
        return portable_tree(value, self.max_bins) or super()._portable(value)

    def _feature_draw(self, n_features: int) -> Draw:
        size = int(self.max_features if is_integer(self.max_features) else self.max_features * n_features)
        if size > n_features:
            raise ValueError(f"max_features must be at most the {n_features} features of X; got {size}")
        return Draw(n_features, max(1, size), bool(self.bootstrap_features))

    @property
    def decision_function(self) -> Callable[[Any], NDArray]:
        """The members' mean, if the base estimator has this method."""
        if not hasattr(self.estimator, "decision_function"):
            raise AttributeError("the base estimator has no decision_function; use predict_proba")
        return self._mean_decision

    def _mean_decision(self, X: Any) -> NDArray:
        matrix, members = self._matrix(X), self.model_.members
        whole = [one for one in members if len(getattr(one.estimator, "classes_", ())) == self.n_classes_]
        if len(whole) < len(members):
            raise ValueError(
                "some members saw only some classes, so their scores cannot be averaged; use predict_proba"
            )
        return np.mean([one.estimator.decision_function(one.columns(matrix)) for one in members], axis=0)

    @property
    def estimators_features_(self) -> list[NDArray]:
        """The features that each member was fitted on."""
        self._check_fitted()
        return [bags.bag(index).features for index, bags in enumerate(self._bags)]


@stored
@estimator
class RandomForestClassifier(BaggedClassifier, TreeParameters):
    """The random forest (Breiman): bagged trees that draw features afresh at each node."""

    n_estimators: int = parameter(100, integer(1), positional=True)
    max_features: float | str | None = parameter("sqrt", *MAX_FEATURES)
    class_weight: Any = parameter(None)
    monotonic_cst: None = parameter(None, UNSUPPORTED)

    def _base(self) -> Any:
        return self

    def apply(self, X: Any) -> NDArray:
        """The number of the leaf that each row reaches in each tree."""
        matrix, model = self._matrix(X), self.model_
        return np.array([model.tree(t).leaves_of(matrix, self.n_jobs) for t in range(model.n_rounds)], np.intp).T
