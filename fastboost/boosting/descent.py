"""AnyBoost: descent on a margin cost, one weak learner a round."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastboost import costs
from fastboost.boosting.loop import Booster, Evaluate
from fastboost.data.shards import ALONE, Shards
from fastboost.learners.base import Hypothesis, LearnerSettings
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Constant, Term
from fastboost.optimizers import MAX_MOVE, Optimizer
from fastboost.rows import Rows
from fastboost.trees.growing import Criterion, LeafRule

MIN_EDGE = 1e-10
SHORT_MOVE = 0.3
MIN_GRADIENT = 1e-140  # squares of less would underflow


class DescentSettings(NamedTuple):
    cost: costs.MarginCost
    optimizer: Optimizer
    discrete: bool
    learning_rate: float = 1.0
    criterion: str = "auto"
    smoothing: float = 1e-4
    l2: float = 0.0
    equal_weight_start: bool = False
    svm_c: float = 1000.0
    from_prior: bool = False
    #: Whether the scores must stay fit to be turned into probabilities, though the cost would let them run off. They
    #: then always warm up, and a line search takes short steps.
    keeps_scale: bool = False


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


def rate_of_perfect(rate: float, n_earlier: int) -> float:
    """A learner with no error ends the fit. If it is the first, it is the whole model, and so is not shrunk."""
    return rate if n_earlier else max(rate, 1.0)


class Descent(Booster):
    """Moves the scores from column `output` on. Without a `factory` of learners, it only follows another fit."""

    def __init__(
        self,
        settings: DescentSettings,
        labels: NDArray,
        weights: NDArray | None,
        factory: LearnerFactory | None,
        n_threads: int,
        output: int = 0,
        shards: Shards = ALONE,
        n_outputs: int = 1,
    ) -> None:
        self._settings, self._factory, self._output, self._round = settings, factory, output, 0
        self._n_outputs = n_outputs
        self._optimizer = optimizer = copy.deepcopy(settings.optimizer)
        memory = type(optimizer).momentum is not Optimizer.momentum
        options: dict[str, Any] = {
            "curvature": optimizer.uses_curvature,
            "memory": memory,
            "n_threads": n_threads,
            "shards": shards,
        }
        self.rows = Rows(labels, weights, settings.cost, **options)
        self.is_exponential = self.rows.is_exponential
        # During a warm-up, rows on the logistic cost lead and the true ones replay.
        self._warm_up = settings.cost.warm_up if settings.discrete or settings.keeps_scale else 0
        self._lead = Rows(labels, weights, costs.Logistic(), **options) if self._warm_up else self.rows
        if factory:
            self._learner = factory.for_gradient(self._goal(self.rows.is_exponential and not memory, n_outputs))

    def _goal(self, incremental: bool, n_outputs: int) -> LearnerSettings:
        settings = self._settings
        if settings.discrete:
            criterion, rule = Criterion.GINI, LeafRule.SIGN
        elif not self._optimizer.uses_curvature:
            criterion, rule = Criterion.REAL, LeafRule.LOG_RATIO
        else:  # where q = |r|, Newton's criterion is Gini's
            criterion, rule = (
                Criterion.NEWTON if self.rows.has_curvature or settings.l2 else Criterion.GINI,
                LeafRule.MEAN,
            )
        if settings.criterion != "auto":
            criterion = Criterion[settings.criterion.upper()]
        kappa = min(self.rows.kappa, self._lead.kappa) if self.rows.has_curvature else 1.0
        return LearnerSettings(
            criterion, rule, kappa, settings.smoothing, settings.l2, incremental, n_outputs, settings.svm_c
        )

    def standing(self) -> tuple[float, float]:
        return self.rows.cost, self.rows.error

    def begin(self) -> list[Term]:
        """The mean of each feature's best ±1 stump, or else the constant of least cost, or else nothing."""
        if self._settings.equal_weight_start and self._factory:
            learner = self._factory.plain_stumps(LearnerSettings(Criterion.GINI, LeafRule.SIGN))
            trees = [tree for tree, _, _ in learner.fit_each_feature(self.rows.statistics())]
            return [Term(tree, 1 / len(trees), output=self._output) for tree in trees]
        if not self._settings.from_prior:
            return []
        scores = self._settings.cost.link.score_for(self.rows.positive_shares(self._n_outputs))
        return [Term(Constant(score), output=k) for k, score in enumerate(scores.tolist(), self._output)]

    def start_from(self, scores: NDArray) -> None:
        self._move_all(scores.ravel(), 0.0, 1.0)

    @property
    def scores(self) -> NDArray:
        return self.rows.margins * self.rows.labels

    def _propose(self) -> Hypothesis | None:
        """Fit a weak learner that has an edge and propose it to the leading rows, or else stop."""
        rows = self._lead
        if rows.total < MIN_GRADIENT:
            self.stop_reason = "zero_gradient"
            return None
        for turn in self._learner.attempts(self._round):
            hypothesis = self._learner.fit(rows.statistics(), (turn, self._output))
            rows.propose(hypothesis[1], self._settings.discrete)
            if rows.agreeing - rows.differing > MIN_EDGE * rows.peak * rows.total:
                return hypothesis
        self.stop_reason = "no_edge"
        return None

    def advance(self) -> list[Term]:
        if not (hypothesis := self._propose()):
            return []
        (tree, output, gains), rows, optimizer = hypothesis, self._lead, self._optimizer
        momentum = float(optimizer.momentum(rows)) * (self._round > 0)  # the start is no direction to go on in
        rows.aim(momentum)
        if not rows.descent > 0:
            momentum = 0.0
            rows.aim(momentum)
        full_step, rate = float(optimizer.step_size(rows)), self._settings.learning_rate
        is_perfect = rows.is_discrete and rows.differing == 0 and full_step >= MAX_MOVE
        if self._settings.keeps_scale and rows is self.rows and not (is_perfect or optimizer.uses_curvature):
            full_step = min(full_step, SHORT_MOVE / rows.reach)
        step = full_step * (rate_of_perfect(rate, self._round) if is_perfect else rate)
        if not abs(step) * rows.reach < 1e100:
            raise ValueError(f"{optimizer!r} at learning_rate={self._settings.learning_rate} took a step of {step}")
        if optimizer.backtracks:
            step = backtracked(rows, rows.step, step)
        else:
            rows.step(step)
        if rows is not self.rows:
            _move(self.rows, output, momentum, step)
        if is_perfect:
            self.stop_reason = "perfect_fit"
        self.hypothesis = hypothesis  # the last one
        self._end_round()
        return [Term(tree, step, momentum, self._output, gains)]

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        for term in terms:
            values = evaluate(term.tree).ravel()
            if self._factory:  # the optimizer must come to the state that it had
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
