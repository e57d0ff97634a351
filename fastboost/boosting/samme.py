"""SAMME and SAMME.R (Zhu, Zou, Rosset and Hastie): AdaBoost with one learner a round for all the classes."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastboost.boosting.descent import DescentSettings
from fastboost.boosting.loop import Booster, Evaluate, Metrics
from fastboost.boosting.objectives import log_priors
from fastboost.boosting.steps import rate_of_perfect
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Term, constant_terms
from fastboost.optimizers import MAX_MOVE
from fastboost.rows import MIN_EDGE, RowState, Statistics


class SammeRows(RowState):
    """A score for each row and class, under the exponential cost of the row's margin: its own class's centred score."""

    def __init__(self, data: Dataset, discrete: bool) -> None:
        self._data, self._shards, self._discrete = data, data.shards, discrete
        n_rows, self._n_classes = len(data.rows), len(data.classes)
        self._own = np.arange(n_rows) * self._n_classes + data.labels  # positions in a flattened (row, class) array
        self._scores, self._margins = np.zeros((n_rows, self._n_classes)), np.zeros(n_rows)
        self._shares, self._unit = data.weight_shares()
        self._weights, self.cost = self._shares, 1.0
        self._find_error()

    def statistics(self) -> Statistics:
        return Statistics(self._weights, None, 1.0, self._unit)

    def propose(self, values: NDArray, is_vote: bool) -> None:
        """Take a learner's output, which `step` overwrites. A row of it sums to 1 if it is a vote, and else to 0."""
        self._values, self._own_values, self._is_vote = values, values.take(self._own), is_vote

    def reach(self) -> float:
        """The largest size of the proposed value for a row's own class."""
        return self._shards.max(np.abs(self._own_values).max())

    def wrong_and_right(self) -> tuple[float, float]:
        """The weight of the rows that the proposed votes get wrong, and of the others."""
        own = self._own_values
        return self._shards.sum([np.sum(self._weights * (1 - own)), np.sum(self._weights * own)])

    def step(self, step: float) -> None:
        centred = self._own_values - self._is_vote / self._n_classes
        self._margins += step * (centred if self._discrete else centred / (self._n_classes - 1))
        self._scores += np.multiply(self._values, step, out=self._values)
        # Weights are taken relative to the heaviest, and the exponents clipped, so that none overflows or vanishes.
        lowest = -self._shards.max(-self._margins.min())
        weights = self._shares * np.exp(np.maximum(lowest - self._margins, -300))
        total = self._shards.sum(weights.sum())
        self._weights, self.cost = weights / total, total * math.exp(min(-lowest, 600))
        self._find_error()

    def _find_error(self) -> None:
        self.error = float(self._data.mean(self._scores.argmax(axis=1) != self._data.labels))


def _votes(class_weights: NDArray) -> NDArray:
    """SAMME's leaves: 1 for the heaviest class, and 0 for the others."""
    # Weights that tie but for rounding go to the first class.
    heaviest = (class_weights >= class_weights.max(axis=1, keepdims=True) * (1 - 1e-13)).argmax(axis=1)
    return (heaviest[:, None] == np.arange(class_weights.shape[1])).astype(float)


def _centred_logs(smoothing: float, class_weights: NDArray) -> NDArray:
    """SAMME.R's leaves."""
    logs = np.log(class_weights + smoothing)
    return (logs.shape[1] - 1) * (logs - logs.mean(axis=1, keepdims=True))


class Samme(Booster):
    """SAMME if the output is discrete, and SAMME.R if it is real."""

    def __init__(
        self, settings: DescentSettings, data: Dataset, factory: LearnerFactory | None, n_threads: int
    ) -> None:
        self._settings, self._data, self._n_classes, self._round = settings, data, len(data.classes), 0
        self.rows = SammeRows(data, settings.discrete)
        if factory:
            # The logarithms are multiplied by about the number of classes, so they need that much more smoothing.
            logs = functools.partial(_centred_logs, settings.smoothing * 2 * self._n_classes)
            self._learner = factory.for_classes(settings.discrete, _votes if settings.discrete else logs)

    def begin(self) -> list[Term]:
        scale = 1 if self._settings.discrete else self._n_classes - 1
        return constant_terms(scale * log_priors(self._data)) if self._settings.from_prior else []

    def start_from(self, scores: NDArray) -> None:
        self.rows.propose(scores, is_vote=False)
        self.rows.step(1.0)

    def advance(self) -> list[Term]:
        rate = self._settings.learning_rate
        for attempt in self._learner.attempts(self._round):
            hypothesis = self._learner.fit(self.rows.statistics(), (attempt,))
            self.rows.propose(hypothesis.values(), is_vote=self._settings.discrete)
            if step := self._full_step():
                step *= rate_of_perfect(rate, self._round) if self.stop_reason else rate
                self.rows.step(step)
                self._round += 1
                return [Term(hypothesis.tree, step, gains=hypothesis.gains)]
        self.stop_reason = "no_edge"
        return []

    def _full_step(self) -> float:
        """The step along the proposed learner, before the learning rate. It is 0 if that is no better than chance."""
        if not self._settings.discrete:
            return float(self.rows.reach() > MIN_EDGE)
        wrong, right = self.rows.wrong_and_right()
        if not wrong:
            self.stop_reason = "perfect_fit"
        odds = right * (self._n_classes - 1) / wrong if wrong else math.inf
        # Votes of 0 and 1 take twice the step that votes of ±1 do.
        return min(math.log(odds), 2 * MAX_MOVE) if odds > 1 + MIN_EDGE else 0.0

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        for term in terms:
            self.rows.propose(evaluate(term.tree), is_vote=self._settings.discrete)
            self.rows.step(term.step)
            self._round += 1

    def metrics(self) -> Metrics:
        return Metrics(self.rows.cost, self.rows.error)
