"""AnyBoost and its presets: each picks a cost, an optimizer and an output."""

import functools
from typing import Any

import numpy as np

from fastboost import costs, optimizers
from fastboost.boosting.base import BoostedClassifier
from fastboost.boosting.descent import Descent, Recipe
from fastboost.boosting.loop import Booster, History
from fastboost.data.dataset import Dataset
from fastboost.estimator import estimator
from fastboost.learners import StumpLearner
from fastboost.links import Link
from fastboost.model import Model
from fastboost.parameters import BOOLEAN, POSITIVE, number, one_of, parameter

OUTPUT = one_of("discrete", "real")


@estimator
class DescentClassifier(BoostedClassifier):
    """A booster that descends a margin cost."""

    criterion: str = parameter("auto", one_of("auto", "gini", "error", "real", "newton"))
    smoothing: float = parameter(1e-4, POSITIVE)
    l2_regularization: float = parameter(0.0, number(0))
    equal_weight_start: bool = parameter(False, BOOLEAN)

    def _cell(self) -> tuple[Any, Any, str]:
        """The cost, the optimizer and the output."""
        raise NotImplementedError

    def _link(self) -> Link:
        return costs.get(self._cell()[0]).link

    def _booster(self, data: Dataset, n_threads: int, learns: bool) -> Booster:
        cost, optimizer, output = self._cell()
        recipe = Recipe(
            costs.get(cost),
            optimizers.get(optimizer),
            output == "discrete",
            self.learning_rate,
            self.criterion,
            self.smoothing,
            self.l2_regularization,
            self.equal_weight_start,
        )
        make_learner = None
        if learns:
            columns = StumpLearner.columns(data, self.n_estimators, n_threads)
            make_learner = functools.partial(StumpLearner, columns, data.weights, n_threads=n_threads)
        return Descent(recipe, 2 * data.labels.astype(np.int8) - 1, data.weights, make_learner, n_threads)


@estimator
class AnyBoostClassifier(DescentClassifier):
    """Any margin cost, with any optimizer, on weak learners that give ±1 ("discrete") or any number ("real").

    `cost` is a name in `fastboost.costs.names()` or a `MarginCost`; `optimizer` is a name in
    `fastboost.optimizers.names()` or an `Optimizer`.
    """

    cost: str | costs.MarginCost = parameter("exponential", positional=True)
    optimizer: str | optimizers.Optimizer = parameter("steepest_descent", positional=True)
    output: str = parameter("discrete", OUTPUT, positional=True)

    def _cell(self) -> tuple[Any, Any, str]:
        return self.cost, self.optimizer, self.output


@estimator
class AdaBoostClassifier(DescentClassifier):
    """Discrete AdaBoost (Freund and Schapire), with scikit-learn's labels and `estimator_weights_`."""

    def _cell(self) -> tuple[Any, Any, str]:
        return "exponential", "steepest_descent", "discrete"

    def _describe(self, model: Model, history: History) -> dict[str, Any]:
        weights = 2 * model.tree_weights[len(history.start) :]
        errors = 1 / (1 + np.exp(weights / self.learning_rate))
        return {"estimator_weights_": weights, "estimator_errors_": errors, "_credits": weights}


@estimator
class RealAdaBoostClassifier(DescentClassifier):
    """Real AdaBoost (Schapire and Singer). Each leaf is its own line search, so a further one is optional."""

    line_search: bool = parameter(False, BOOLEAN)

    def _cell(self) -> tuple[Any, Any, str]:
        return "exponential", optimizers.SteepestDescent("line_search" if self.line_search else 1.0), "real"


@estimator
class GentleBoostClassifier(DescentClassifier):
    """Gentle AdaBoost (Friedman, Hastie and Tibshirani): Newton steps on the exponential cost."""

    def _cell(self) -> tuple[Any, Any, str]:
        return "exponential", "newton", "real"


@estimator
class LogitBoostClassifier(DescentClassifier):
    """LogitBoost (Friedman, Hastie and Tibshirani): Newton steps on the logistic cost. Scores are log-odds."""

    output: str = parameter("real", OUTPUT)

    def _cell(self) -> tuple[Any, Any, str]:
        return "logistic", "newton", self.output


@estimator
class CGBoostClassifier(DescentClassifier):
    """CGBoost (after Li, Abu-Mostafa and Pratap): conjugate gradient on the exponential cost."""

    output: str = parameter("discrete", OUTPUT)
    rule: str = parameter("hestenes_stiefel", one_of(*optimizers.ConjugateGradient.RULES))

    def _cell(self) -> tuple[Any, Any, str]:
        return "exponential", optimizers.ConjugateGradient(self.rule), self.output


@estimator
class MadaBoostClassifier(DescentClassifier):
    """MadaBoost (Domingo and Watanabe): AdaBoost with each row's weight capped at its start."""

    line_search: bool = parameter(False, BOOLEAN)

    def _cell(self) -> tuple[Any, Any, str]:
        return "madaboost", optimizers.SteepestDescent("line_search" if self.line_search else "adaboost"), "discrete"
