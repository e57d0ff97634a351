"""The random forest."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from fastboost.bagging.classifier import BaggedClassifier
from fastboost.base.parameters import ClassWeight, Seed
from fastboost.learners.base_learner import Trees
from fastboost.persistence.records import stored
from fastboost.trees.limits import UNSUPPORTED, TreeParameters


@stored
class RandomForestClassifier(BaggedClassifier, TreeParameters):
    """The random forest (Breiman): bagged trees that draw features afresh at each node."""

    class_weight: ClassWeight
    monotonic_cst: Annotated[None, UNSUPPORTED]

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_bins: int | None = 255,
        monotonic_cst: None = None,
        max_samples: float | None = None,
        bootstrap: bool = True,
        balanced_bootstrap: bool = False,
        voting: str = "soft",
        oob_score: bool | Callable = False,
        class_weight: ClassWeight = None,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _base_learner(self) -> Trees:
        return Trees(self)

    def apply(self, X: Any) -> NDArray:
        """The number of the leaf that each row reaches in each tree."""
        matrix, model = self._matrix(X), self.model_
        return np.array([model.tree(t).leaves_of(matrix, self.n_jobs) for t in range(model.n_rounds)], np.intp).T
