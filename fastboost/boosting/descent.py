"""AnyBoost (Mason, Baxter, Bartlett and Frean): descent on a margin cost, one weak learner a round."""

import copy
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastboost import costs
from fastboost.boosting.loop import Booster, Evaluate, Metrics
from fastboost.boosting.steps import MIN_GRADIENT, aimed, rate_of_perfect, stepped
from fastboost.data.shards import ALONE, Shards
from fastboost.learners.base import Hypothesis, LearnerSettings
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Constant, Term
from fastboost.optimizers import MAX_MOVE, Optimizer
from fastboost.rows import MarginRows, StumpOutput, TreeOutput
from fastboost.trees.growing import Criterion, LeafRule

#: The furthest that a line search moves a score, under `DescentSettings.keeps_scale`
SHORT_MOVE = 0.3


class DescentSettings(NamedTuple):
    """A booster's parameters, checked, and with the registries' names looked up."""

    cost: costs.MarginCost
    optimizer: Optimizer
    discrete: bool  # whether the weak learners give ±1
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

    def criterion_or(self, automatic: Criterion) -> Criterion:
        return automatic if self.criterion == "auto" else Criterion[self.criterion.upper()]


def smooth_error(mean: float, mean_square: float) -> float:
    """The error if the margins were normal, with these moments.

    It stands in for a cost that moves or is lacking, since it has no scale. The error itself is too jumpy to stop by.
    """
    variance = max(mean_square - mean**2, 1e-300)  # All margins are equal at the start.
    return math.erfc(mean / math.sqrt(2 * variance)) / 2


class Descent(Booster):
    """A booster for labels of ±1. Without a `factory` of learners, it only replays another fit.

    It moves `n_outputs` of the model's scores, from number `output` on. `labels` then holds that many for each row.
    """

    #: The weak learner of the last round
    hypothesis: Hypothesis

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
        self._settings, self._factory, self._output, self._n_outputs = settings, factory, output, n_outputs
        self._optimizer, self._round = copy.deepcopy(settings.optimizer), 0
        has_momentum = self._optimizer._has_momentum
        options: dict[str, Any] = {
            "curvature": self._optimizer.uses_curvature,
            "memory": has_momentum,
            "n_threads": n_threads,
            "shards": shards,
        }
        self.rows = MarginRows(labels, weights, settings.cost, **options)
        self.is_exponential = self.rows.is_exponential
        # The leading rows are those that the learners are fitted to. During a warm-up they are a second set, under the
        # logistic cost, and the true rows replay their steps.
        self._warm_up = settings.cost.warm_up if settings.discrete or settings.keeps_scale else 0
        self._leading = MarginRows(labels, weights, costs.Logistic(), **options) if self._warm_up else self.rows
        if factory:
            self._learner = factory.for_gradient(self._learner_settings(self.is_exponential and not has_momentum))

    def _learner_settings(self, incremental: bool) -> LearnerSettings:
        settings, has_hessian = self._settings, self.rows.has_hessian
        if settings.discrete:
            criterion, leaf_rule = Criterion.GINI, LeafRule.SIGN
        elif not self._optimizer.uses_curvature:
            criterion, leaf_rule = Criterion.REAL, LeafRule.LOG_RATIO
        else:
            # Where the hessian is the gradient's size, Newton's criterion is Gini's, which needs one sum fewer.
            criterion, leaf_rule = Criterion.NEWTON if has_hessian or settings.l2 else Criterion.GINI, LeafRule.MEAN
        return LearnerSettings(
            settings.criterion_or(criterion),
            leaf_rule,
            hessian_floor=min(self.rows.hessian_floor, self._leading.hessian_floor) if has_hessian else 1.0,
            smoothing=settings.smoothing,
            l2=settings.l2,
            incremental=incremental,
            n_outputs=self._n_outputs,
            svm_c=settings.svm_c,
        )

    @property
    def scores(self) -> NDArray:
        """Each row's score so far."""
        return self.rows.margins * self.rows.labels

    def metrics(self) -> Metrics:
        return Metrics(self.rows.cost, self.rows.error)

    def begin(self) -> list[Term]:
        """The mean of each feature's best ±1 stump, or else the constant of least cost, or else nothing."""
        if self._settings.equal_weight_start and self._factory:
            learner = self._factory.plain_stumps(LearnerSettings(Criterion.GINI, LeafRule.SIGN))
            trees = [stump.tree for stump in learner.fit_each_feature(self.rows.statistics())]
            return [Term(tree, 1 / len(trees), output=self._output) for tree in trees]
        if not self._settings.from_prior:
            return []
        scores = self._settings.cost.link.score_for(self.rows.positive_shares(self._n_outputs))
        return [Term(Constant(score), output=k) for k, score in enumerate(scores.tolist(), self._output)]

    def start_from(self, scores: NDArray) -> None:
        self._move_all(scores.ravel(), 0.0, 1.0)

    def advance(self) -> list[Term]:
        if not (hypothesis := self._propose()):
            return []
        momentum = aimed(self._optimizer, self._leading, is_first=self._round == 0)
        step = stepped(self._optimizer, self._leading, self._step_size(), self._settings.learning_rate)
        if self._leading is not self.rows:
            _move(self.rows, hypothesis.output, momentum, step)
        self.hypothesis = hypothesis
        self._end_round()
        return [Term(hypothesis.tree, step, momentum, self._output, hypothesis.gains)]

    def _propose(self) -> Hypothesis | None:
        """Fit a weak learner that has an edge and propose it to the leading rows, or else stop."""
        rows = self._leading
        if rows.total < MIN_GRADIENT:
            self.stop_reason = "zero_gradient"
            return None
        for attempt in self._learner.attempts(self._round):
            hypothesis = self._learner.fit(rows.statistics(), (attempt, self._output))
            rows.propose(hypothesis.output, self._settings.discrete)
            if rows.has_edge:
                return hypothesis
        self.stop_reason = "no_edge"
        return None

    def _step_size(self) -> float:
        """The optimizer's step, at the learning rate. If the learner has no error, this also ends the fit."""
        rows, optimizer, rate = self._leading, self._optimizer, self._settings.learning_rate
        step = float(optimizer.step_size(rows))
        if rows.is_discrete and rows.differing == 0 and step >= MAX_MOVE:
            self.stop_reason, rate = "perfect_fit", rate_of_perfect(rate, self._round)
        elif self._settings.keeps_scale and rows is self.rows and not optimizer.uses_curvature:
            step = min(step, SHORT_MOVE / rows.reach)
        return step * rate

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        for term in terms:
            values = evaluate(term.tree).ravel()
            if self._factory:  # The fit will go on, so the optimizer must come to the state that it had.
                self._leading.propose(values, False)
                self._optimizer.momentum(self._leading)
            self._move_all(values, term.momentum, term.step)
            self._end_round()

    def _move_all(self, values: NDArray | StumpOutput | TreeOutput, momentum: float, step: float) -> None:
        _move(self.rows, values, momentum, step)
        if self._leading is not self.rows:
            _move(self._leading, values, momentum, step)

    def _end_round(self) -> None:
        self._round += 1
        if self._round == self._warm_up:  # The true rows take over, and no momentum carries across the change of cost.
            self._leading, self.rows.has_previous = self.rows, False


def _move(rows: MarginRows, output: NDArray | StumpOutput | TreeOutput, momentum: float, step: float) -> None:
    rows.propose(output, False)
    rows.aim(momentum)
    rows.step(step)
