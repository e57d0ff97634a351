"""Bagging of any classifier."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from fastboost.bagging.bags import Draw
from fastboost.bagging.classifier import BaggedClassifier
from fastboost.base.parameters import BOOLEAN, NONE, Seed, integer, is_integer
from fastboost.learners.base_learner import External, Trees, base_learner, portable_tree
from fastboost.persistence.records import stored
from fastboost.trees.limits import SHARE, TreeParameters


@stored
class BaggingClassifier(BaggedClassifier):
    """Bagging (Breiman) of full trees or of any classifier, on drawn rows and features."""

    estimator: Any
    max_features: Annotated[float, integer(1), SHARE]
    bootstrap_features: Annotated[bool, BOOLEAN]
    max_bins: Annotated[int | None, NONE, integer(2, 255)]

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_features: float = 1.0,
        max_bins: int | None = 255,
        max_samples: float | None = None,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        balanced_bootstrap: bool = False,
        voting: str = "soft",
        oob_score: bool | Callable = False,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _base_learner(self) -> Trees | External:
        if self.estimator is None:
            return Trees(TreeParameters(max_bins=self.max_bins))
        return base_learner(self.estimator, self.max_bins)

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
        return [bags.bag(index).features for index, bags in enumerate(self._bags())]
