"""Discrete AdaBoost, and RUSBoost, which is AdaBoost on balanced samples."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastboost.base.parameters import ClassWeight, Seed
from fastboost.base.state import Saved
from fastboost.boosting.base import Report, Traits
from fastboost.boosting.classifiers.descent import DescentClassifier
from fastboost.boosting.loop import BoostingLoop
from fastboost.model.ensemble import Ensemble
from fastboost.persistence.records import stored
from fastboost.trees.classifier import member_of


@stored
class AdaBoostClassifier(DescentClassifier):
    """Discrete AdaBoost (Freund and Schapire), with scikit-learn's labels and `estimator_weights_`."""

    _schemes: ClassVar[tuple[str, ...]] = ("samme", "mh", "ovr")

    estimator_errors_: Saved[NDArray]

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float | str = 1.0,
        init: str = "zero",
        multi_class: str = "auto",
        smoothing: float | str = "auto",
        equal_weight_start: bool = False,
        criterion: str = "auto",
        svm_c: float = 1000.0,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: float | str | None = None,
        max_bins: int | None = 255,
        subsample: float = 1.0,
        weight_trim_rate: float = 1.0,
        class_weight: ClassWeight = None,
        early_stopping: bool | str = "auto",
        n_iter_no_change: int | None = None,
        validation_fraction: float = 0.1,
        scoring: str = "loss",
        tol: float = 1e-07,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _method(self) -> tuple[Any, Any, str]:
        return "exponential", "steepest_descent", "discrete"

    def _report(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> Report:
        """As in scikit-learn, a weight is the learner's log-odds of being right, which for two classes is two steps."""
        is_samme, in_a_round = self._is_samme(model), model.terms["round"] >= 0
        weights = model.tree_weights[in_a_round] * (1 if is_samme else 2)
        log_odds = weights / tuned["learning_rate"] - (math.log(model.n_outputs - 1) if is_samme else 0)
        errors = 1 / (1 + np.exp(np.minimum(log_odds, 700)))  # Beyond 709, exp overflows.
        credits = np.bincount(model.terms["round"][in_a_round], weights)
        return Report({"estimator_weights_": weights, "estimator_errors_": errors}, credits)

    @staticmethod
    def _is_samme(model: Ensemble) -> bool:
        return model.link.name == "softmax" and not model.terms["output"].any()

    def __len__(self) -> int:
        self._check_fitted()
        return len(self.model_.terms)

    def __bool__(self) -> bool:
        return True  # Python would otherwise ask `__len__`, which needs a fit.

    def __getitem__(self, index: int | slice) -> Any:
        self._check_fitted()
        if self.model_.n_outputs > 2 and not self._is_samme(self.model_):
            raise AttributeError("with many classes, only SAMME's weak learners are classifiers; see model_")
        return member_of(self, index)

    @property
    def estimators_(self) -> list:
        """The weak learners, as fitted classifiers."""
        return self[:]

    @property
    def estimator_(self) -> Any:
        """An unfitted estimator with the weak learners' settings."""
        self._check_fitted()
        return self._base_learner().prototype()


@stored
class RUSBoostClassifier(AdaBoostClassifier):
    """RUSBoost (after Seiffert, Khoshgoftaar, Van Hulse and Napolitano): AdaBoost for rare classes.

    The classes start with equal weight. Each learner sees as many rows of each class as the smallest has, and is
    judged on all the rows.
    """

    _schemes = ("ovr", "samme")
    _traits = Traits(balances_classes=True, needs_all_rows="RUSBoost's balanced draw")
    weight_trim_rate = 1.0
    equal_weight_start = False

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float | str = 1.0,
        init: str = "prior",
        multi_class: str = "auto",
        smoothing: float | str = "auto",
        calibrate: bool = True,
        criterion: str = "auto",
        svm_c: float = 1000.0,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: float | str | None = None,
        max_bins: int | None = 255,
        subsample: float = 1.0,
        class_weight: ClassWeight = "balanced",
        early_stopping: bool | str = "auto",
        n_iter_no_change: int | None = None,
        validation_fraction: float = 0.1,
        scoring: str = "loss",
        tol: float = 1e-07,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _link(self, n_classes: int) -> None:
        """AdaBoost's link does not hold for learners that were fitted on samples, so one is fitted."""
        super()._link(n_classes)  # for its checks
