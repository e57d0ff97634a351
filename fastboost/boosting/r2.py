"""AdaBoost.R2 (Drucker): each learner is fitted to a sample that favours the rows which the earlier ones missed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastboost._core.costs.r2_weights import R2Weights
from fastboost.boosting.loop import Booster, Evaluate, Metrics
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Term
from fastboost.model.median import RunningMedians
from fastboost.rows import Statistics
from fastboost.trees.growing import scaled

#: A median needs every member's value on a row, in every round. So the record of the training error takes a sample.
MOST_RECORDED_ROWS = 500


class MedianErrors(Booster):
    """Replays the rounds on some rows. The cost is the median's squared error, and the error its absolute one."""

    def __init__(self, data: Dataset, n_threads: int) -> None:
        self._targets, self._weights = data.targets, scaled(data.weights)
        self._medians = RunningMedians(data.own_matrix(), n_threads)

    def replay(self, terms: Sequence[Term], evaluate: Evaluate | None = None) -> None:
        self._medians.add(terms)

    def metrics(self) -> Metrics:
        residuals = np.abs(self._medians.scores[:, 0] - self._targets)
        return Metrics(*np.average([residuals**2, residuals], axis=1, weights=self._weights).tolist())


class AdaBoostR2(Booster):
    """A learner whose average loss is e gets the weight `learning_rate` * ln((1 - e) / e)."""

    def __init__(self, loss: str, learning_rate: float, data: Dataset, factory: LearnerFactory, n_threads: int) -> None:
        self._learning_rate, self._learner, self._sampler = learning_rate, factory.for_targets(), factory.sampler
        n_rows, weights = len(data.rows), scaled(data.weights)
        self._weights = R2Weights(data.targets, np.ones(n_rows) if weights is None else weights, loss, n_threads)
        self._average_losses: list[float] = []
        spread = np.linspace(0, n_rows, min(n_rows, MOST_RECORDED_ROWS), endpoint=False).astype(np.intp)
        self._recorded = MedianErrors(data.take(spread), n_threads)

    def advance(self) -> list[Term]:
        number = len(self._average_losses)
        counts = self._weights.draw(self._sampler.generator((number, 1)))
        hypothesis = self._learner.fit(Statistics(counts, None, len(counts), 1.0), (number, 2))
        loss = self._weights.average_loss(hypothesis.values())
        if not 0 < loss < 0.5:
            self.stop_reason = "no_edge" if loss else "perfect_fit"
            if loss and number:  # A poor first learner is kept, since a median needs one.
                return []
        step = 1.0 if self.stop_reason else self._learning_rate * math.log((1 - loss) / loss)
        terms = [Term(hypothesis.tree, step, gains=hypothesis.gains)]
        self._add(terms, loss)
        return terms

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        loss = self._weights.average_loss(evaluate(terms[0].tree).ravel())
        self._add(terms, loss)

    def _add(self, terms: Sequence[Term], loss: float) -> None:
        self._weights.reweigh(terms[0].step)
        self._average_losses.append(loss)
        self._recorded.replay(terms)

    def metrics(self) -> Metrics:
        return self._recorded.metrics()

    def report(self, n_rounds: int) -> dict[str, Any]:
        return {"estimator_errors_": np.array(self._average_losses[:n_rounds])}
