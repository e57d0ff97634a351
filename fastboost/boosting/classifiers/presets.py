"""Named boosters that are AnyBoost with a fixed cost and optimizer."""

from typing import Annotated, Any

from fastboost import optimizers
from fastboost.base.parameters import BOOLEAN, ClassWeight, Seed, one_of
from fastboost.base.state import Saved
from fastboost.boosting.classifiers.descent import OUTPUT, DescentClassifier
from fastboost.persistence.records import stored


@stored
class RealAdaBoostClassifier(DescentClassifier):
    """Real AdaBoost (Schapire and Singer). Each leaf is its own line search, so a further one is optional."""

    _schemes = ("mh", "ovr", "samme.r")
    line_search: Annotated[bool, BOOLEAN]

    def __init__(
        self,
        *,
        line_search: bool = False,
        estimator: Any = None,
        n_estimators: int = 50,
        learning_rate: float | str = "auto",
        init: str = "prior",
        multi_class: str = "auto",
        smoothing: float | str = "auto",
        equal_weight_start: bool = False,
        criterion: str = "auto",
        svm_c: float = 1000.0,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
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
        return "exponential", optimizers.SteepestDescent("line_search" if self.line_search else 1.0), "real"


@stored
class GentleBoostClassifier(DescentClassifier):
    """Gentle AdaBoost (Friedman, Hastie and Tibshirani): Newton steps on the exponential cost."""

    _schemes = ("mh", "ovr")

    l2_regularization_: Saved[float]

    def __init__(
        self,
        *,
        estimator: Any = None,
        n_estimators: int = 50,
        learning_rate: float | str = "auto",
        init: str = "prior",
        multi_class: str = "auto",
        smoothing: float | str = "auto",
        l2_regularization: float | str = "auto",
        equal_weight_start: bool = False,
        criterion: str = "auto",
        svm_c: float = 1000.0,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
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
        return "exponential", "newton", "real"


@stored
class LogitBoostClassifier(DescentClassifier):
    """LogitBoost (Friedman, Hastie and Tibshirani): Newton steps on the logistic cost. Scores are log-odds."""

    _schemes = ("multinomial", "ovr")
    output: Annotated[str, OUTPUT]

    l2_regularization_: Saved[float]

    def __init__(
        self,
        *,
        output: str = "real",
        estimator: Any = None,
        n_estimators: int = 50,
        learning_rate: float | str = "auto",
        init: str = "prior",
        multi_class: str = "auto",
        smoothing: float | str = "auto",
        l2_regularization: float | str = "auto",
        equal_weight_start: bool = False,
        criterion: str = "auto",
        svm_c: float = 1000.0,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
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
        return "logistic", "newton", self.output


@stored
class CGBoostClassifier(DescentClassifier):
    """CGBoost (after Li, Abu-Mostafa and Pratap): conjugate gradient on the exponential cost."""

    _schemes = ("ovr", "mh")
    output: Annotated[str, OUTPUT]
    rule: Annotated[str, one_of(*optimizers.ConjugateGradient.RULES)]

    def __init__(
        self,
        *,
        output: str = "discrete",
        rule: str = "hestenes_stiefel",
        estimator: Any = None,
        n_estimators: int = 50,
        learning_rate: float | str = "auto",
        init: str = "prior",
        multi_class: str = "auto",
        smoothing: float | str = "auto",
        equal_weight_start: bool = False,
        criterion: str = "auto",
        svm_c: float = 1000.0,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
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
        return "exponential", optimizers.ConjugateGradient(self.rule), self.output


@stored
class MadaBoostClassifier(DescentClassifier):
    """MadaBoost (Domingo and Watanabe): AdaBoost with each row's weight capped at its start."""

    line_search: Annotated[bool, BOOLEAN]

    def __init__(
        self,
        *,
        line_search: bool = False,
        estimator: Any = None,
        n_estimators: int = 50,
        learning_rate: float | str = "auto",
        init: str = "prior",
        multi_class: str = "auto",
        smoothing: float | str = "auto",
        equal_weight_start: bool = False,
        criterion: str = "auto",
        svm_c: float = 1000.0,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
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
        return "madaboost", optimizers.SteepestDescent("line_search" if self.line_search else "adaboost"), "discrete"
