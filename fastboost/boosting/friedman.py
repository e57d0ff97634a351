"""Friedman's gradient boosting machine, as scikit-learn's `GradientBoosting` estimators have it.

A tree is fitted to the gradient by least squares, each leaf then gets the value that suits the cost, and the step is
the learning rate. Nothing checks that step against the rows that a round did not draw, so they can judge it fairly.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.boosting.descent import Descent
from fastboost.boosting.loop import Booster, Evaluate, Metrics
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Term


class FriedmanMargins(Descent):
    """Two classes take the fast path on margins. All else is a `GradientBooster` that keeps every round."""

    def advance(self) -> list[Term]:
        self._round += 1
        hypothesis, step = self._learner.fit(self.rows.statistics(), (self._round, 0)), self._settings.learning_rate
        self._move_all(hypothesis.output, 0.0, step)
        return [Term(hypothesis.tree, step, gains=hypothesis.gains)]


class WithLosses(Booster):
    """Runs a booster, and keeps the mean cost of the rows that each round drew, and of those that it left out.

    `costs_of` gives the present cost of each of some rows. The booster must number its draws by round, from 1.
    """

    def __init__(
        self, booster: Any, costs_of: Callable[[NDArray], NDArray], data: Dataset, factory: LearnerFactory
    ) -> None:
        self.rows, self._costs_of = booster.rows, costs_of
        self._booster, self._data, self._sampler = booster, data, factory.sampler
        self._shares, _ = data.weight_shares()
        self._in_bag: list[float] = []
        self._out_of_bag: list[float] = []  # before the first round, and then after each
        self._left_out = np.empty(0, np.intp)

    def begin(self) -> list[Term]:
        return self._booster.begin()

    def start_from(self, scores: NDArray) -> None:
        self._booster.start_from(scores)

    def metrics(self) -> Metrics:
        return self._booster.metrics()

    def advance(self) -> list[Term]:
        self._before_round()
        terms = self._booster.advance()
        self._after_round()
        return terms

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        self._before_round()
        self._booster.replay(terms, evaluate)
        self._after_round()

    def _before_round(self) -> None:
        if not self._sampler.takes_all:
            is_out = np.ones(len(self._shares), bool)
            is_out[self._sampler.rows(self._shares, 1, (len(self._in_bag) + 1,))] = False
            self._left_out = np.flatnonzero(is_out)
            if not self._out_of_bag:
                self._out_of_bag.append(self._cost_left_out()[0])

    def _after_round(self) -> None:
        cost = self.metrics().cost
        if not self._sampler.takes_all:
            left_out, share = self._cost_left_out()
            self._out_of_bag.append(left_out)
            cost = max(cost - share * left_out, 0) / max(1 - share, 1e-300)
        self._in_bag.append(cost)

    def _cost_left_out(self) -> tuple[float, float]:
        """The mean cost of those rows, and their share of the weight."""
        shares = self._shares[self._left_out]
        total, share = self._data.shards.sum([np.sum(shares * self._costs_of(self._left_out)), shares.sum()])
        return total / (share or 1), share

    def losses(self) -> dict[str, NDArray]:
        """By the names of scikit-learn's attributes."""
        losses = {"train_score_": np.array(self._in_bag)}
        if self._out_of_bag:
            losses |= {"oob_scores_": np.array(self._out_of_bag[1:]), "oob_improvement_": -np.diff(self._out_of_bag)}
        return losses
