"""Gradient boosting on any objective: each round fits a Newton tree to each output.

Two classes have a faster path in descent.py, which works on margins and takes any optimizer.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.thread_pool import parallel_map
from fastboost.boosting.loop import Booster, Evaluate, Metrics
from fastboost.boosting.objectives import Objective
from fastboost.boosting.steps import MIN_GRADIENT, backtracked
from fastboost.data.dataset import Dataset
from fastboost.learners.base import Hypothesis, LearnerSettings
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Term, constant_terms
from fastboost.rows import RowState, Statistics
from fastboost.trees.growing import Criterion, LeafRule, Reusable


class ScoreRows(RowState):
    """Each row's scores under an objective, with the derivatives there."""

    def __init__(self, data: Dataset, objective: Objective, n_threads: int) -> None:
        self._targets, self._shards, self._objective, self._n_threads = data.targets, data.shards, objective, n_threads
        self._weights, self._unit = data.weight_shares()
        self.scores, self.direction, self._gradient, self._hessian = np.zeros((4, objective.n_outputs, len(data.rows)))
        self.step(0.0)

    def statistics(self, output: int = 0) -> Statistics:
        # The total serves only to smooth log-ratio leaves, so the pass that would find it is saved.
        return Statistics(self._gradient[output], self._hessian[output], 1.0, self._unit)

    def step(self, step: float) -> None:
        sums = self._objective.update(
            self._targets,
            self._weights,
            self.direction,
            step,
            self._n_threads,
            self.scores,
            self._gradient,
            self._hessian,
        )
        self.cost, self.error = self._shards.sum(sums)

    def has_gradient(self) -> bool:
        """The gradient underflows only where the cost is all but gone, so it is rarely summed."""
        return self.cost >= 1e-6 or self._shards.sum(np.abs(self._gradient).sum()) >= MIN_GRADIENT

    def reach(self) -> float:
        """The furthest that a step of 1 would move any score."""
        return self._shards.max(max(self.direction.max(), -self.direction.min()))


class GradientBooster(Booster):
    """Without a `factory` of learners, it only replays another fit."""

    def __init__(
        self,
        objective: Objective,
        data: Dataset,
        factory: LearnerFactory | None,
        n_threads: int,
        *,
        learning_rate: float,
        criterion: Criterion = Criterion.NEWTON,
        l2: float = 0.0,
        from_prior: bool = True,
    ) -> None:
        self._objective, self._data, self._learning_rate, self._from_prior = objective, data, learning_rate, from_prior
        self.rows, self._round = ScoreRows(data, objective, n_threads), 0
        if factory:
            settings = LearnerSettings(criterion, LeafRule.MEAN, objective.hessian_floor, l2=l2)
            # With enough outputs to keep every thread busy, each thread grows whole trees. Otherwise they share a tree.
            side_by_side = objective.n_outputs > 2 * n_threads and factory.suits_threads
            self._n_at_once, threads_for_each = (n_threads, 1) if side_by_side else (1, n_threads)
            self._learners = Reusable(lambda: factory.for_gradient(settings, threads_for_each))
            # Making the first learner prepares the data, which must happen before the threads part.
            self._learners.give_back(self._learners.take())
            self._cancellation = factory.cancellation

    def begin(self) -> list[Term]:
        return constant_terms(self._objective.base_scores(self._data)) if self._from_prior else []

    def start_from(self, scores: NDArray) -> None:
        self.rows.direction[:] = scores.T
        self.rows.step(1.0)

    def advance(self) -> list[Term]:
        self._round += 1
        if not self.rows.has_gradient():
            self.stop_reason = "zero_gradient"
            return []
        fitted = parallel_map(self._fit_output, range(self._objective.n_outputs), self._n_at_once, self._cancellation)
        if self.rows.reach() < self._objective.min_move:
            self.stop_reason = "no_edge"
            return []
        step = backtracked(self.rows, self._objective.step_size(self._learning_rate))
        return [Term(one.tree, step, output=output, gains=one.gains) for output, one in enumerate(fitted)]

    def _fit_output(self, output: int) -> Hypothesis:
        learner = self._learners.take()
        hypothesis = learner.fit(self.rows.statistics(output), (self._round, output))
        hypothesis = self._objective.refit_leaves(hypothesis, self._data, self.rows.scores[output])
        self.rows.direction[output] = hypothesis.values()
        self._learners.give_back(learner)
        return hypothesis

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        self._round += 1
        for term in terms:
            self.rows.direction[term.output] = evaluate(term.tree).ravel()
        self.rows.step(terms[0].step)

    def metrics(self) -> Metrics:
        return Metrics(self.rows.cost, self.rows.error)
