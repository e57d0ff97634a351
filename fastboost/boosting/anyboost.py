"""AnyBoost and its presets: each picks a cost, an optimizer and an output."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastboost import costs, optimizers
from fastboost.base.parameters import AUTO, BOOLEAN, POSITIVE, ClassWeight, Seed, number, one_of
from fastboost.boosting.base import BoostedClassifier
from fastboost.boosting.descent import Descent, DescentSettings
from fastboost.boosting.loop import Booster, BoostingLoop
from fastboost.boosting.multiclass import Hamming, evened_weights, for_each_class, multinomial
from fastboost.boosting.restraint import Restraint, restraint_for
from fastboost.boosting.samme import Samme
from fastboost.boosting.trials import Trials
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Ensemble
from fastboost.model.links import Link
from fastboost.persistence.values import stored
from fastboost.trees.classifier import Members
from fastboost.trees.limits import TreeParameters

SCHEMES: dict[str, Any] = {
    "samme": Samme,
    "samme.r": Samme,
    "mh": Hamming,
    "multinomial": multinomial,
}
CRITERIA = {"mh": "newton", "samme": "entropy", "samme.r": "entropy"}  # what these schemes take besides Gini
OUTPUT = one_of("discrete", "real")


class DescentClassifier(BoostedClassifier):
    """A booster that descends a margin cost."""

    #: The ways to take more than two classes, best first
    _schemes: ClassVar[tuple[str, ...]] = ("ovr",)
    multi_class: Annotated[str, one_of("auto", *SCHEMES, "ovr")]
    learning_rate: Annotated[float | str, AUTO, POSITIVE]
    smoothing: Annotated[float | str, AUTO, POSITIVE]
    l2_regularization: Annotated[float | str, AUTO, number(0)] = 0.0
    init: Annotated[str, one_of("prior", "zero")] = "zero"  # which is what a subclass pickled by 0.1.0 did
    equal_weight_start: Annotated[bool, BOOLEAN]

    def _cell(self) -> tuple[Any, Any, str]:
        """The cost, the optimizer and the output."""
        raise NotImplementedError

    def _settings(self, **tuned: float) -> DescentSettings:
        (cost, optimizer, output), chosen = self._cell(), tuned or self._or_else(Restraint())
        return DescentSettings(
            costs.get(cost),
            optimizers.get(optimizer),
            output == "discrete",
            chosen["learning_rate"],
            self._criterion(),
            chosen["smoothing"],
            chosen["l2_regularization"],
            self.equal_weight_start,
            self.svm_c,
            self.init == "prior" and costs.get(cost).has_link,
        )

    def _or_else(self, automatic: Restraint) -> dict[str, float]:
        """The user's settings, with these in place of "auto"."""
        return {
            name: value if getattr(self, name) == "auto" else getattr(self, name)
            for name, value in automatic._asdict().items()
        }

    def _tune(self, trials: Trials, fitted: dict[str, Any]) -> tuple[dict[str, Any], None]:
        automatic = restraint_for(self._base(), self._settings(), trials.data)
        if self.multi_class == "samme.r":  # which multiplies the smoothing by the classes already
            automatic = automatic._replace(smoothing=Restraint().smoothing)
        return self._or_else(automatic), None

    def _sharding_obstacle(self) -> str | None:
        return "equal_weight_start" if self.equal_weight_start else super()._sharding_obstacle()

    def _obstacle(self, scheme: str, settings: DescentSettings) -> str | None:
        """The setting that rules a scheme out, if any."""
        obstacles = {
            "equal_weight_start": settings.equal_weight_start and scheme != "ovr",
            "a foreign estimator": scheme == "mh" and not isinstance(self._base(), TreeParameters),
            f"criterion={settings.criterion!r}": scheme in CRITERIA
            and settings.criterion not in ("auto", "gini", CRITERIA[scheme]),
            "output='discrete'": scheme == "multinomial" and settings.discrete,
            "line_search": scheme == "samme.r" and getattr(self, "line_search", False),
        }
        return next((name for name, holds in obstacles.items() if holds), None)

    def _scheme(self, settings: DescentSettings) -> str:
        if self.multi_class == "auto":
            scheme = next(
                (scheme for scheme in self._schemes if not self._obstacle(scheme, settings)), self._schemes[0]
            )
        else:
            scheme = self.multi_class
        if obstacle := self._obstacle(scheme, settings):
            advice = "; use multi_class='ovr'" * ("ovr" in self._schemes)
            raise ValueError(f"multi_class={scheme!r} does not work with {obstacle}{advice}")
        return scheme

    def _link(self, n_classes: int) -> Link | None:
        settings = self._settings()
        if self.multi_class not in ("auto", *self._schemes):
            raise ValueError(
                f"{type(self).__name__} takes multi_class in {['auto', *self._schemes]}; got {self.multi_class!r}"
            )
        if settings.l2 and (settings.discrete or not settings.optimizer.uses_curvature):
            raise ValueError(
                "l2_regularization shrinks Newton leaves, so it needs the Newton optimizer and real output"
            )
        if (settings.l2 or settings.equal_weight_start) and not isinstance(self._base(), TreeParameters):
            raise ValueError(
                "l2_regularization and equal_weight_start need the built-in learner, not a foreign estimator"
            )
        scheme = self._scheme(settings) if n_classes > 2 else "ovr"
        if scheme in ("ovr", "mh"):
            return settings.cost.link if settings.cost.has_link else None
        return Link("softmax", 1 / (n_classes - 1) if scheme == "samme.r" else 1.0)

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        settings = self._settings(**tuned)
        if len(data.classes) > 2 and (scheme := self._scheme(settings)) != "ovr":
            return SCHEMES[scheme](settings, data, factory, n_threads)
        settings = settings._replace(keeps_scale=not settings.cost.has_link)

        def make(labels: NDArray, k: int) -> Descent:
            weights = evened_weights(data, labels) if settings.keeps_scale else data.weights
            return Descent(settings, labels, weights, factory, n_threads, k, data.shards)

        return for_each_class(make, data)


@stored
class AnyBoostClassifier(DescentClassifier):
    """Any margin cost, with any optimizer, on weak learners that give ±1 ("discrete") or any number ("real").

    `cost` is a name in `fastboost.costs.names()` or a `MarginCost`; `optimizer` is a name in
    `fastboost.optimizers.names()` or an `Optimizer`.
    """

    cost: str | costs.MarginCost
    optimizer: str | optimizers.Optimizer
    output: Annotated[str, OUTPUT]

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

    def _cell(self) -> tuple[Any, Any, str]:
        return self.cost, self.optimizer, self.output


@stored
class AdaBoostClassifier(DescentClassifier, Members):
    """Discrete AdaBoost (Freund and Schapire), with scikit-learn's labels and `estimator_weights_`."""

    _schemes: ClassVar[tuple[str, ...]] = ("samme", "mh", "ovr")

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

    def _cell(self) -> tuple[Any, Any, str]:
        return "exponential", "steepest_descent", "discrete"

    def _describe(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> dict[str, Any]:
        is_samme, new = self._is_samme(model), model.terms["round"] >= 0
        weights = model.tree_weights[new] * (1 if is_samme else 2)
        log_odds = weights / tuned["learning_rate"] - (math.log(model.n_outputs - 1) if is_samme else 0)
        credits = np.bincount(model.terms["round"][new], weights)
        return {
            "estimator_weights_": weights,
            "estimator_errors_": 1 / (1 + np.exp(np.minimum(log_odds, 700))),
            "_credits": credits,
        }

    @staticmethod
    def _is_samme(model: Ensemble) -> bool:
        return model.link.name == "softmax" and not model.terms["output"].any()

    def __getitem__(self, index: Any) -> Any:
        self._check_fitted()
        if self.model_.n_outputs > 2 and not self._is_samme(self.model_):
            raise AttributeError("with many classes, only SAMME's weak learners are classifiers; see model_")
        return super().__getitem__(index)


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

    def _cell(self) -> tuple[Any, Any, str]:
        return "exponential", optimizers.SteepestDescent("line_search" if self.line_search else 1.0), "real"


@stored
class GentleBoostClassifier(DescentClassifier):
    """Gentle AdaBoost (Friedman, Hastie and Tibshirani): Newton steps on the exponential cost."""

    _schemes = ("mh", "ovr")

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

    def _cell(self) -> tuple[Any, Any, str]:
        return "exponential", "newton", "real"


@stored
class LogitBoostClassifier(DescentClassifier):
    """LogitBoost (Friedman, Hastie and Tibshirani): Newton steps on the logistic cost. Scores are log-odds."""

    _schemes = ("multinomial", "ovr")
    output: Annotated[str, OUTPUT]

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

    def _cell(self) -> tuple[Any, Any, str]:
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

    def _cell(self) -> tuple[Any, Any, str]:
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

    def _cell(self) -> tuple[Any, Any, str]:
        return "madaboost", optimizers.SteepestDescent("line_search" if self.line_search else "adaboost"), "discrete"
