"""AnyBoost: descent on a margin cost, one weak learner a round."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost import costs
from fastboost.boosting.loop import Booster, Evaluate
from fastboost.data.shards import ALONE, Shards
from fastboost.learners.base import Goal, Hypothesis, dense
from fastboost.learners.supply import Supply
from fastboost.model import Term
from fastboost.optimizers import MAX_MOVE, Optimizer
from fastboost.rows import Rows
from fastboost.trees.growing import Criterion, LeafRule

MIN_EDGE = 1e-10
MIN_GRADIENT = 1e-140  # squares of less would underflow


class Recipe(NamedTuple):
    cost: costs.MarginCost
    optimizer: Optimizer
    discrete: bool
    learning_rate: float = 1.0
    criterion: str = "auto"
    smoothing: float = 1e-4
    l2: float = 0.0
    equal_weight_start: bool = False
    svm_c: float = 1000.0


def backtracked(rows: Any, move: Callable[[float], None], step: float) -> float:
    """Take a step, and halve it until `rows.cost` does not rise. Returns what is left of it."""
    before = rows.cost
    move(step)
    for _ in range(30):
        if rows.cost <= before * (1 + 1e-13):
            break
        step /= 2
        move(-step)
    return step


class Descent(Booster):
    """Moves the scores from column `output` on. Without a `supply` of learners, it only follows another fit."""

    def __init__(
        self,
        recipe: Recipe,
        labels: NDArray,
        weights: NDArray | None,
        supply: Supply | None,
        n_threads: int,
        output: int = 0,
        shards: Shards = ALONE,
        n_outputs: int = 1,
    ) -> None:
        self._recipe, self._supply, self._output, self._round = recipe, supply, output, 0
        self._optimizer = optimizer = copy.deepcopy(recipe.optimizer)
        memory = type(optimizer).momentum is not Optimizer.momentum
        options: dict[str, Any] = {
            "curvature": optimizer.uses_curvature,
            "memory": memory,
            "n_threads": n_threads,
            "shards": shards,
        }
        self.rows = Rows(labels, weights, recipe.cost, **options)
        # During a warm-up, rows on the logistic cost lead and the true ones follow.
        self._warm_up = recipe.cost.warm_up if recipe.discrete else 0
        self._lead = Rows(labels, weights, costs.Logistic(), **options) if self._warm_up else self.rows
        if supply:
            self._learner = supply.for_gradient(self._goal(self.rows.is_exponential and not memory, n_outputs))

    def _goal(self, incremental: bool, n_outputs: int) -> Goal:
        recipe = self._recipe
        if recipe.discrete:
            criterion, rule = Criterion.GINI, LeafRule.SIGN
        elif not self._optimizer.uses_curvature:
            criterion, rule = Criterion.REAL, LeafRule.LOG_RATIO
        else:  # where q = |r|, Newton's criterion is Gini's
            criterion, rule = (
                Criterion.NEWTON if self.rows.has_curvature or recipe.l2 else Criterion.GINI,
                LeafRule.MEAN,
            )
        if recipe.criterion != "auto":
            criterion = Criterion[recipe.criterion.upper()]
        kappa = min(self.rows.kappa, self._lead.kappa) if self.rows.has_curvature else 1.0
        return Goal(criterion, rule, kappa, recipe.smoothing, recipe.l2, incremental, n_outputs, recipe.svm_c)

    def standing(self) -> tuple[float, float]:
        return self.rows.cost, self.rows.error

    def begin(self) -> list[Term]:
        """The equal-weight start: the mean of each feature's best ±1 stump."""
        if not self._recipe.equal_weight_start or not self._supply:
            return []
        trees, total = [], np.zeros(len(self.rows.labels))
        learner = self._supply.plain_stumps(Goal(Criterion.GINI, LeafRule.SIGN))
        for tree, output, _ in learner.fit_each_feature(self.rows.statistics()):
            trees.append(tree)
            total += dense(output)
        self._move_all(total, 0.0, 1 / len(trees))
        return [Term(tree, 1 / len(trees), output=self._output) for tree in trees]

    @property
    def scores(self) -> NDArray:
        return self.rows.margins * self.rows.labels

    def _propose(self) -> Hypothesis | None:
        """Fit a weak learner that has an edge and propose it to the leading rows, or else stop."""
        rows = self._lead
        if rows.total < MIN_GRADIENT:
            self.stop_reason = "zero_gradient"
            return None
        for turn in self._learner.turns(self._round):
            hypothesis = self._learner.fit(rows.statistics(), (turn, self._output))
            rows.propose(hypothesis[1], self._recipe.discrete)
            if rows.agreeing - rows.differing > MIN_EDGE * rows.peak * rows.total:
                return hypothesis
        self.stop_reason = "no_edge"
        return None

    def advance(self) -> list[Term]:
        if not (hypothesis := self._propose()):
            return []
        (tree, output, gains), rows, optimizer = hypothesis, self._lead, self._optimizer
        momentum = float(optimizer.momentum(rows))
        rows.aim(momentum)
        if not rows.descent > 0:
            momentum = 0.0
            rows.aim(momentum)
        step = self._recipe.learning_rate * float(optimizer.step_size(rows))
        if not abs(step) * rows.reach < 1e100:
            raise ValueError(f"{optimizer!r} at learning_rate={self._recipe.learning_rate} took a step of {step}")
        unerring = rows.differing == 0
        if optimizer.backtracks:
            step = backtracked(rows, rows.step, step)
        else:
            rows.step(step)
        if rows is not self.rows:
            _move(self.rows, output, momentum, step)
        if rows.is_discrete and unerring and step >= self._recipe.learning_rate * MAX_MOVE:
            self.stop_reason = "perfect_fit"
        self.output = output  # of the last weak learner
        self._end_round()
        return [Term(tree, step, momentum, self._output, gains)]

    def follow(self, terms: Sequence[Term], evaluate: Evaluate, is_start: bool = False) -> None:
        if is_start:
            if terms:
                self._move_all(sum(term.step * evaluate(term.tree).ravel() for term in terms), 0.0, 1.0)
            return
        for term in terms:
            values = evaluate(term.tree).ravel()
            if self._supply:  # the optimizer must come to the state that it had
                self._lead.propose(values, False)
                self._optimizer.momentum(self._lead)
            self._move_all(values, term.momentum, term.step)
            self._end_round()

    def _move_all(self, values: Any, momentum: float, step: float) -> None:
        for rows in {self.rows, self._lead}:
            _move(rows, values, momentum, step)

    def _end_round(self) -> None:
        self._round += 1
        if self._round == self._warm_up:
            self._lead, self.rows.has_previous = self.rows, False


def _move(rows: Rows, values: Any, momentum: float, step: float) -> None:
    rows.propose(values, False)
    rows.aim(momentum)
    rows.step(step)
