"""AnyBoost and its presets: each picks a cost, an optimizer and an output."""

import math
from typing import Any, ClassVar

import numpy as np

from fastboost import costs, optimizers
from fastboost.boosting.base import BoostedClassifier, Calibrated
from fastboost.boosting.descent import Descent, Recipe
from fastboost.boosting.loop import Booster, History
from fastboost.boosting.multiclass import Hamming, Multinomial, Samme, for_each_class
from fastboost.data.dataset import Dataset
from fastboost.learners.supply import Supply
from fastboost.links import Link
from fastboost.model import Ensemble
from fastboost.parameters import BOOLEAN, POSITIVE, estimator, number, one_of, parameter
from fastboost.persistence.values import stored
from fastboost.trees.classifier import Members
from fastboost.trees.limits import TreeParameters

SCHEMES: dict[str, Any] = {
    "samme": Samme,
    "samme.r": Samme,
    "mh": Hamming,
    "multinomial": Multinomial,
}
CRITERIA = {"mh": "newton", "samme": "entropy", "samme.r": "entropy"}  # what these schemes take besides Gini
OUTPUT = one_of("discrete", "real")


@estimator
class DescentClassifier(BoostedClassifier):
    """A booster that descends a margin cost."""

    #: The ways to take more than two classes, best first
    _schemes: ClassVar[tuple[str, ...]] = ("ovr",)
    multi_class: str = parameter("auto", one_of("auto", *SCHEMES, "ovr"))
    smoothing: float = parameter(1e-4, POSITIVE)
    l2_regularization: float = parameter(0.0, number(0))
    equal_weight_start: bool = parameter(False, BOOLEAN)

    def _cell(self) -> tuple[Any, Any, str]:
        """The cost, the optimizer and the output."""
        raise NotImplementedError

    def _recipe(self) -> Recipe:
        cost, optimizer, output = self._cell()
        return Recipe(
            costs.get(cost),
            optimizers.get(optimizer),
            output == "discrete",
            self.learning_rate,
            self._criterion(),
            self.smoothing,
            self.l2_regularization,
            self.equal_weight_start,
            self.svm_c,
        )

    def _sharding_obstacle(self) -> str | None:
        return "equal_weight_start" if self.equal_weight_start else super()._sharding_obstacle()

    def _obstacle(self, scheme: str, recipe: Recipe) -> str | None:
        """The setting that rules a scheme out, if any."""
        obstacles = {
            "equal_weight_start": recipe.equal_weight_start and scheme != "ovr",
            "a foreign estimator": scheme == "mh" and not isinstance(self._base(), TreeParameters),
            f"criterion={recipe.criterion!r}": scheme in CRITERIA
            and recipe.criterion not in ("auto", "gini", CRITERIA[scheme]),
            "output='discrete'": scheme == "multinomial" and recipe.discrete,
            "line_search": scheme == "samme.r" and getattr(self, "line_search", False),
        }
        return next((name for name, holds in obstacles.items() if holds), None)

    def _scheme(self, recipe: Recipe) -> str:
        if self.multi_class == "auto":
            scheme = next((scheme for scheme in self._schemes if not self._obstacle(scheme, recipe)), self._schemes[0])
        else:
            scheme = self.multi_class
        if obstacle := self._obstacle(scheme, recipe):
            advice = "; use multi_class='ovr'" * ("ovr" in self._schemes)
            raise ValueError(f"multi_class={scheme!r} does not work with {obstacle}{advice}")
        return scheme

    def _link(self, n_classes: int) -> Link | None:
        recipe = self._recipe()
        if self.multi_class not in ("auto", *self._schemes):
            raise ValueError(
                f"{type(self).__name__} takes multi_class in {['auto', *self._schemes]}; got {self.multi_class!r}"
            )
        if recipe.l2 and (recipe.discrete or not recipe.optimizer.uses_curvature):
            raise ValueError(
                "l2_regularization shrinks Newton leaves, so it needs the Newton optimizer and real output"
            )
        if (recipe.l2 or recipe.equal_weight_start) and not isinstance(self._base(), TreeParameters):
            raise ValueError(
                "l2_regularization and equal_weight_start need the built-in learner, not a foreign estimator"
            )
        scheme = self._scheme(recipe) if n_classes > 2 else "ovr"
        if scheme in ("ovr", "mh"):
            return recipe.cost.link if recipe.cost.has_link else None
        return Link("softmax", 1 / (n_classes - 1) if scheme == "samme.r" else 1.0)

    def _booster(self, data: Dataset, supply: Supply | None, n_threads: int, **tuned: Any) -> Booster:
        recipe = self._recipe()
        if len(data.classes) > 2 and (scheme := self._scheme(recipe)) != "ovr":
            return SCHEMES[scheme](recipe, data, supply, n_threads)
        return for_each_class(
            lambda labels, k: Descent(recipe, labels, data.weights, supply, n_threads, k, data.shards), data
        )


@stored
@estimator
class AnyBoostClassifier(DescentClassifier, Calibrated):
    """Any margin cost, with any optimizer, on weak learners that give ±1 ("discrete") or any number ("real").

    `cost` is a name in `fastboost.costs.names()` or a `MarginCost`; `optimizer` is a name in
    `fastboost.optimizers.names()` or an `Optimizer`.
    """

    cost: str | costs.MarginCost = parameter("exponential", positional=True)
    optimizer: str | optimizers.Optimizer = parameter("steepest_descent", positional=True)
    output: str = parameter("discrete", OUTPUT, positional=True)

    def _cell(self) -> tuple[Any, Any, str]:
        return self.cost, self.optimizer, self.output


@stored
@estimator
class AdaBoostClassifier(DescentClassifier, Members):
    """Discrete AdaBoost (Freund and Schapire), with scikit-learn's labels and `estimator_weights_`."""

    _schemes: ClassVar[tuple[str, ...]] = ("samme", "mh", "ovr")
    estimator: Any = parameter(None, positional=True)

    def _cell(self) -> tuple[Any, Any, str]:
        return "exponential", "steepest_descent", "discrete"

    def _describe(self, model: Ensemble, history: History) -> dict[str, Any]:
        is_samme, new = model.link.name == "softmax", slice(len(history.start), None)
        weights = model.tree_weights[new] * (1 if is_samme else 2)
        log_odds = weights / self.learning_rate - (math.log(model.n_outputs - 1) if is_samme else 0)
        credits = np.bincount(model.terms["round"][new], weights)
        return {"estimator_weights_": weights, "estimator_errors_": 1 / (1 + np.exp(log_odds)), "_credits": credits}

    def __getitem__(self, index: Any) -> Any:
        self._check_fitted()
        if self.n_classes_ > 2 and self.model_.link.name != "softmax":
            raise AttributeError("with many classes, only SAMME's weak learners are classifiers; see model_")
        return super().__getitem__(index)


@stored
@estimator
class RealAdaBoostClassifier(DescentClassifier):
    """Real AdaBoost (Schapire and Singer). Each leaf is its own line search, so a further one is optional."""

    _schemes = ("mh", "ovr", "samme.r")
    line_search: bool = parameter(False, BOOLEAN)

    def _cell(self) -> tuple[Any, Any, str]:
        return "exponential", optimizers.SteepestDescent("line_search" if self.line_search else 1.0), "real"


@stored
@estimator
class GentleBoostClassifier(DescentClassifier):
    """Gentle AdaBoost (Friedman, Hastie and Tibshirani): Newton steps on the exponential cost."""

    _schemes = ("mh", "ovr")

    def _cell(self) -> tuple[Any, Any, str]:
        return "exponential", "newton", "real"


@stored
@estimator
class LogitBoostClassifier(DescentClassifier):
    """LogitBoost (Friedman, Hastie and Tibshirani): Newton steps on the logistic cost. Scores are log-odds."""

    _schemes = ("multinomial", "ovr")
    output: str = parameter("real", OUTPUT)

    def _cell(self) -> tuple[Any, Any, str]:
        return "logistic", "newton", self.output


@stored
@estimator
class CGBoostClassifier(DescentClassifier):
    """CGBoost (after Li, Abu-Mostafa and Pratap): conjugate gradient on the exponential cost."""

    _schemes = ("ovr", "mh")
    output: str = parameter("discrete", OUTPUT)
    rule: str = parameter("hestenes_stiefel", one_of(*optimizers.ConjugateGradient.RULES))

    def _cell(self) -> tuple[Any, Any, str]:
        return "exponential", optimizers.ConjugateGradient(self.rule), self.output


@stored
@estimator
class MadaBoostClassifier(DescentClassifier):
    """MadaBoost (Domingo and Watanabe): AdaBoost with each row's weight capped at its start."""

    line_search: bool = parameter(False, BOOLEAN)

    def _cell(self) -> tuple[Any, Any, str]:
        return "madaboost", optimizers.SteepestDescent("line_search" if self.line_search else "adaboost"), "discrete"
