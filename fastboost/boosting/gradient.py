"""Gradient boosting on any objective: each round fits a learner to each output's gradient, and steps along them.

Two classes have a faster path in descent.py, which works on margins.
"""

import copy
import functools
from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.thread_pool import parallel_map
from fastboost.boosting.loop import Booster, Evaluate, Metrics
from fastboost.boosting.objectives import Objective
from fastboost.boosting.steps import aimed, stepped
from fastboost.data.dataset import Dataset
from fastboost.learners.base import MAX_ATTEMPTS, Hypothesis, LearnerSettings
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Term, Tree, constant_terms
from fastboost.optimizers import Newton, Optimizer
from fastboost.rows import Rows, TreeOutput
from fastboost.trees.growing import Criterion, LeafRule, Reusable


class GradientBooster(Booster):
    """Without a `factory` of learners, it only replays another fit.

    The `optimizer` is Newton's by default. With `keeps_every_round`, the fit goes on even where a round's trees lead
    nowhere, as scikit-learn's does. That needs an optimizer of fixed steps.
    """

    def __init__(
        self,
        objective: Objective,
        data: Dataset,
        factory: LearnerFactory | None,
        n_threads: int,
        *,
        learning_rate: float,
        optimizer: Optimizer | None = None,
        criterion: Criterion = Criterion.NEWTON,
        l2: float = 0.0,
        from_prior: bool = True,
        keeps_every_round: bool = False,
    ) -> None:
        self._objective, self._learning_rate, self._from_prior = objective, learning_rate, from_prior
        self._optimizer, self._keeps_every_round = copy.deepcopy(optimizer or Newton()), keeps_every_round
        self.rows, self._round = objective.rows(data, self._optimizer, n_threads), 0
        self._shape, self._has_start, self._fits = (len(data.rows), objective.n_outputs), False, factory is not None
        self._data, self._n_threads = data, n_threads
        self._n_trees = 1 if objective.has_vector_leaves else objective.n_outputs
        if not from_prior:
            self._start_from_zero()
        if factory:
            settings = self.rows.learner_settings(LearnerSettings(criterion, LeafRule.MEAN, l2=l2))
            # With enough outputs to keep every thread busy, each thread grows whole trees. Otherwise they share a tree.
            side_by_side = self._n_trees > 2 * n_threads and factory.suits_threads
            self._n_at_once, threads_for_each = (n_threads, 1) if side_by_side else (1, n_threads)
            self._learners = Reusable(lambda: factory.for_gradient(settings, threads_for_each))
            # Making the first learner prepares the data, which must happen before the threads part.
            self._learners.give_back(learner := self._learners.take())
            self._n_attempts, self._cancellation = MAX_ATTEMPTS if learner.is_random else 1, factory.cancellation

    def begin(self) -> list[Term]:
        return constant_terms(self.rows.base_scores) if self._from_prior else []

    def start_from(self, scores: NDArray) -> None:
        self.rows.start_from(scores)
        self._has_start = True

    def _start_from_zero(self) -> None:
        self.start_from(np.broadcast_to(0.0, self._shape))

    def _begin_round(self) -> None:
        if not self._has_start:  # A model whose base scores are 0 has no terms for them.
            self._start_from_zero()
        self._round += 1
        if self._fits:  # Validation rows keep the cost that they started with, so that their rounds can be compared.
            self.rows.begin_round()

    def advance(self) -> list[Term]:
        self._begin_round()
        if not (fitted := self._propose()):
            return []
        rows, optimizer, rate = cast(Rows, self.rows), self._optimizer, self._learning_rate
        momentum = aimed(optimizer, rows, is_first=self._round == 1)
        step = stepped(optimizer, rows, float(optimizer.step_size(rows)) * self._objective.step_size(rate), rate)
        return [Term(one.tree, step, momentum, output, one.gains) for output, one in enumerate(fitted)]

    def _propose(self) -> list[Hypothesis]:
        """Fit learners that have an edge and propose them to the rows, or else stop."""
        if not (self._keeps_every_round or self.rows.has_gradient):
            self.stop_reason = "zero_gradient"
            return []
        for attempt in range(self._n_attempts):
            fit = functools.partial(self._fit_output, self._round + (attempt << 32))  # No two draws share a number.
            fitted = parallel_map(fit, range(self._n_trees), self._n_at_once, self._cancellation)
            if self._keeps_every_round or self.rows.has_edge:
                return fitted
        self.stop_reason = "no_edge"
        return []

    def _fit_output(self, draw: int, output: int) -> Hypothesis:
        learner = self._learners.take()
        hypothesis = learner.fit(self.rows.statistics(output), (draw, output))
        self.rows.take(output, hypothesis)
        self._learners.give_back(learner)
        return hypothesis

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        if len(terms) != self._n_trees:
            raise ValueError("a warm start cannot change the number of trees in a round; set warm_start=False")
        self._begin_round()
        for term in terms:
            self.rows.take(term.output, self._replayed(term.tree, evaluate))
        if self._fits:  # The fit will go on, so the optimizer must come to the state that it had.
            self._optimizer.momentum(cast(Rows, self.rows))
        self.rows.aim(terms[0].momentum)
        self.rows.step(terms[0].step)

    def _replayed(self, tree: Tree, evaluate: Evaluate) -> Hypothesis:
        if not self._objective.has_vector_leaves:
            return Hypothesis(tree, evaluate(tree).ravel())
        leaves = tree.leaves_of(self._data.matrix, self._n_threads, self._data.rows)
        return Hypothesis(tree, TreeOutput(leaves.astype(np.uint16), tree.values.ravel(), None))

    def metrics(self) -> Metrics:
        return Metrics(self.rows.cost, self.rows.error)
