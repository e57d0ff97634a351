"""AnyBoost: any cost, with any optimizer."""

from typing import Annotated, Any

from fastboost import costs, optimizers
from fastboost.base.parameters import ClassWeight, Seed
from fastboost.base.state import Saved
from fastboost.boosting.classifiers.descent import OUTPUT, DescentClassifier
from fastboost.persistence.records import stored


@stored
class AnyBoostClassifier(DescentClassifier):
    """Any margin cost, with any optimizer, on weak learners that give ±1 ("discrete") or any number ("real").

    `cost` is a name in `fastboost.costs.names()` or a `MarginCost`; `optimizer` is a name in
    `fastboost.optimizers.names()` or an `Optimizer`.
    """

    cost: str | costs.MarginCost
    optimizer: str | optimizers.Optimizer
    output: Annotated[str, OUTPUT]

    l2_regularization_: Saved[float]

    def __init__(
        self,
        cost: str | costs.MarginCost = "exponential",
        optimizer: str | optimizers.Optimizer = "steepest_descent",
        output: str = "discrete",
        *,
        estimator: Any = None,
        n_estimators: int = 50,
        learning_rate: float | str = "auto",
        init: str = "prior",
        multi_class: str = "auto",
        smoothing: float | str = "auto",
        l2_regularization: float | str = "auto",
        equal_weight_start: bool = False,
        calibrate: bool = True,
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
        return self.cost, self.optimizer, self.output
