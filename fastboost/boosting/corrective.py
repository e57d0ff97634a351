"""LPBoost and TotalBoost, which choose all their coefficients afresh to widen the margin."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.costs.projection import project
from fastboost.boosting.descent import DescentSettings, smooth_error
from fastboost.boosting.loop import Booster, Evaluate, Metrics
from fastboost.boosting.program import MarginProgram, Solution
from fastboost.data.shards import Shards
from fastboost.learners.base import Hypothesis, LearnerSettings
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Term
from fastboost.rows import MIN_EDGE, Statistics
from fastboost.trees.growing import Criterion, LeafRule

#: At a margin of 0 the program is met by learners that cancel out, so its answer means nothing.
MIN_MARGIN = 1e-4
#: Boosting steps on known learners that a round may take in search of a new one. They cost far less than a solve.
REPEATS = 25
#: Passes over the learners in one of TotalBoost's projections. The next round goes on from where it ends.
MAX_SWEEPS = 40
#: HiGHS's own tolerance for feasibility. Margins and edges that differ by less are equal.
TOLERANCE = 1e-7


def soft_margin(margins: NDArray, shares: NDArray, nu: float) -> float:
    """The mean of the lowest margins, which hold the share nu of the weight. This is what LPBoost maximises."""
    if not nu:
        return float(margins.min())
    order = np.argsort(margins)
    return float(np.sum(margins[order] * np.diff(np.minimum(np.cumsum(shares[order]), nu), prepend=0)) / nu)


def _key(votes: NDArray) -> bytes:
    """Two learners that vote alike on every row have the same key."""
    return np.packbits(votes > 0).tobytes()


class Corrective(Booster):
    """A round adds one ±1 learner. The coefficients, which sum to 1, are revised at ever longer intervals."""

    nu = 0.0

    def __init__(
        self,
        n_rounds: int,
        settings: DescentSettings,
        labels: NDArray,
        weights: NDArray | None,
        factory: LearnerFactory | None,
        n_threads: int,
        output: int,
        shards: Shards,
    ) -> None:
        assert shards.is_alone
        self._n_rounds, self._labels, self._output, self._is_training = n_rounds, labels, output, factory is not None
        shares = np.ones(len(labels)) if weights is None else weights / weights.max()
        self._weights = self._shares = shares / shares.sum()
        # The table has a row for each learner, and doubles when it is full.
        self._vote_table, self._index_of = np.empty((16, len(labels)), np.int8), dict[bytes, int]()
        self._round, self._next_revision, self._n_in_program = 0, 1, 0
        self._multipliers = np.empty(0)  # coefficients that are not yet scaled to sum 1
        # No mix of learners has a margin above the best edge under any one weighting of the rows. These are the
        # lowest such edge so far, and the weights that gave it.
        self._upper_bound, self._bound_weights = 1.0, self._shares
        self._margin_history: list[float] = []
        self._adopt(np.empty(0))
        if factory:
            # The upper bound needs the learner of least error. A greedy tree comes nearer to that by Gini's criterion.
            criterion = settings.criterion_or(Criterion.ERROR if factory.gives_plain_stumps else Criterion.GINI)
            self._learner = factory.for_gradient(LearnerSettings(criterion, LeafRule.SIGN, svm_c=settings.svm_c))
            self._program = MarginProgram(labels)

    @property
    def _votes(self) -> NDArray:
        """1 where a learner is right on a row, and -1 where it is wrong."""
        return self._vote_table[: self._round]

    def _margins(self, coefficients: NDArray) -> NDArray:
        used = np.flatnonzero(coefficients)
        return np.einsum("t,ti->i", coefficients[used], self._vote_table[used])

    def _fit(self) -> tuple[Hypothesis, NDArray, float]:
        """The best learner under the weights, its votes and its edge."""
        statistics = Statistics(self._labels * self._weights, None, 1.0, 1 / len(self._labels))
        for attempt in self._learner.attempts(self._round):
            hypothesis = self._learner.fit(statistics, (attempt, self._output))
            votes = np.where(hypothesis.values() > 0, self._labels, -self._labels)
            if (edge := float(np.sum(self._weights * votes))) > MIN_EDGE and not self._is_known(votes):
                break
        if edge < self._upper_bound:
            self._upper_bound, self._bound_weights = edge, self._weights
        return hypothesis, votes, edge

    def _is_known(self, votes: NDArray) -> bool:
        return _key(votes) in self._index_of

    def _add(self, votes: NDArray) -> None:
        if self._round == len(self._vote_table):
            self._vote_table = np.concatenate([self._vote_table, np.empty_like(self._vote_table)])
        self._vote_table[self._round], self._index_of[_key(votes)] = votes, self._round
        self._round += 1
        self._multipliers = np.append(self._multipliers, 0.0)

    def _solve(self) -> Solution:
        for votes in self._votes[self._n_in_program :]:
            self._program.add(votes)
        self._n_in_program = self._round
        return self._program.solve()

    def _coefficients(self, solution: Solution | None) -> NDArray:
        """The program's coefficients if they mean something, or else those that the weights were drawn from."""
        if solution and solution.margin >= MIN_MARGIN:
            return solution.coefficients
        return self._multipliers / (self._multipliers.sum() or 1)

    @property
    def _is_due(self) -> bool:
        return self._round >= min(self._next_revision, self._n_rounds)

    def _term(self, hypothesis: Hypothesis, coefficients: NDArray | None) -> list[Term]:
        """End a round. New coefficients replace the scores so far; without them, the learner waits with a step of 0."""
        term = Term(hypothesis.tree, 0.0, 0.0, self._output, hypothesis.gains)
        if coefficients is not None:
            # Multiples of 2^-40 that sum to 1 add up exactly, in any order.
            coefficients = np.round(coefficients * 2**40) / 2**40
            term = term._replace(step=coefficients[-1], decay=0.0, recalled=coefficients[:-1])
        self._apply(term)
        return [term]

    def _apply(self, term: Term) -> None:
        if not term.is_idle:
            self._adopt(np.append(term.recalled, term.step))
            # Intervals that grow by half keep the number of solves logarithmic in the rounds.
            self._next_revision = self._round + max(3, self._round // 2)
        self._margin_history.append(self._margin)

    def _adopt(self, coefficients: NDArray) -> None:
        margins = self._margins(coefficients)
        self.scores = margins * self._labels
        self._error = float(np.sum(self._shares, where=(self.scores > 0) != (self._labels > 0)))
        self._cost = smooth_error(np.sum(self._shares * margins), np.sum(self._shares * margins**2))
        self._margin = soft_margin(margins, self._shares, self.nu) if self._is_training else math.nan

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        for term in terms:
            votes = np.where(evaluate(term.tree).ravel() > 0, self._labels, -self._labels)
            if self._is_training:  # The rows may be new, so the upper bound must be found again.
                self._fit()
            self._add(votes)
            if self._is_training:
                self._reweigh(votes)
            self._apply(term)

    def _reweigh(self, votes: NDArray) -> bool:
        """Move the weights against a learner that was just added. False if they could not be moved far enough."""
        raise NotImplementedError

    def metrics(self) -> Metrics:
        return Metrics(self._cost, self._error)

    def report(self, n_rounds: int) -> dict[str, Any]:
        margin = [0.0, *self._margin_history][: n_rounds + 1][-1]
        return {"margin_": margin, "gap_": max(self._upper_bound - margin, 0.0)}


class LP(Corrective):
    """LPBoost, by column generation. Between solves, each new learner is found by a boosting step on the weights.

    The program's own weights leap about, so the search starts from a blend with those that gave the upper bound.
    """

    def __init__(self, nu: float, adapts: bool, *arguments: Any) -> None:
        """If it `adapts`, nu is raised wherever it would leave no margin."""
        self.nu, self._highest_nu = nu, 1.0 if adapts else nu
        super().__init__(*arguments)
        if adapts:
            # From twice the smaller class's share on, a constant would have the widest margin. Stay a tenth below that.
            self.nu = min(nu, max(0.9 * (1 - abs(float(np.sum(self._shares * self._labels)))), 1e-3))
        if self._is_training:
            self._program.cap(self._shares / self.nu)

    def advance(self) -> list[Term]:
        hypothesis, votes, edge = self._fit()
        if not self._round and edge <= MIN_EDGE:
            self.stop_reason = "no_edge"
            return []
        for _ in range(REPEATS):
            if not self._is_known(votes):
                break
            self._reweigh(votes)
            hypothesis, votes, edge = self._fit()
        if self._round and (self._is_known(votes) or self._upper_bound < self._margin + TOLERANCE):
            # The boosting steps lead to nothing new. Under the program's own weights, any gain is new.
            solution = self._solve()
            self._weights = solution.weights
            hypothesis, votes, edge = self._fit()
            if min(edge, self._upper_bound) < solution.margin + TOLERANCE or self._is_known(votes):
                self._upper_bound = min(self._upper_bound, max(edge, solution.margin))
                self.stop_reason = "converged"
        self._add(votes)
        self._reweigh(votes)
        return self._term(hypothesis, self._revise() if self._is_due or self.stop_reason else None)

    def _reweigh(self, votes: NDArray) -> bool:
        """Within their caps, so that this learner's edge falls to about the margin."""
        # Both are kept below 1, where atanh is infinite.
        edge, goal = min(np.sum(self._weights * votes), 1 - 1e-10), min(max(self._margin, 0), 1 - 1e-10)
        step = max(math.atanh(max(edge, 0)) - math.atanh(goal), 0)
        self._multipliers[self._index_of[_key(votes)]] += step
        self._weights = _capped(self._weights * np.exp(-step * votes), self._shares / self.nu)
        return True

    def _revise(self) -> NDArray:
        solution, is_last = self._solve(), self.stop_reason or self._round >= self._n_rounds
        while is_last and solution.margin < MIN_MARGIN and self.nu < self._highest_nu:
            # A larger nu loosens the program, so the bound found under the old one no longer holds.
            self.nu = min(1.25 * self.nu, self._highest_nu)
            self._upper_bound, self._bound_weights, self.stop_reason = 1.0, self._shares, None
            self._program.cap(self._shares / self.nu)
            solution = self._solve()
            self._weights = solution.weights
            self._fit()
        if solution.margin >= MIN_MARGIN:
            # This is Wentges's smoothing. Mostly the best weights so far, it still moves towards the program's.
            self._weights = 0.8 * self._bound_weights + 0.2 * solution.weights
        return self._coefficients(solution)

    def report(self, n_rounds: int) -> dict[str, Any]:
        return super().report(n_rounds) | {"nu_": self.nu}


def _capped(weights: NDArray, caps: NDArray) -> NDArray:
    """The weights, scaled up as far as their caps allow until they sum to 1."""
    # The trace of each cap lets a weight that has underflowed grow again.
    weights, full = weights / weights.sum() + 1e-12 * caps, np.zeros(len(caps), bool)
    while not full.all():
        weights *= (1 - np.sum(caps, where=full)) / np.sum(weights, where=~full)
        if not (weights[~full] > caps[~full]).any():
            break
        full |= weights > caps
    return np.where(full, caps, weights)


class Total(Corrective):
    """TotalBoost, which reweighs the rows against all its learners at once.

    Each round's weights are the nearest to the first, in relative entropy, that keep every past edge `precision` below
    the upper bound. When there are none, the margin is within `precision` of the widest.
    """

    def __init__(self, precision: float, *arguments: Any) -> None:
        self._precision, self._failures = precision, 0
        super().__init__(*arguments)
        self._weights = self._shares.copy()

    @property
    def _limit(self) -> float:
        return max(self._upper_bound - self._precision, 0)

    def _reweigh(self, votes: NDArray) -> bool:
        # An edge may end a tenth of the precision above the limit.
        return project(self._votes, self._limit, self._precision / 10, MAX_SWEEPS, self._multipliers, self._weights)

    def advance(self) -> list[Term]:
        hypothesis, votes, edge = self._fit()
        if not self._round and edge <= MIN_EDGE:
            self.stop_reason = "no_edge"
            return []
        self._add(votes)
        self._failures += not self._reweigh(votes)
        limit, solution = self._limit, None
        # When projections keep failing, perhaps there are no such weights. Only the program can tell, and it is asked
        # less often as it grows.
        if self._failures > self._round // 6:
            solution, self._failures = self._solve(), 0
            if solution.margin >= limit - 1e-9:  # The allowance is for rounding.
                self.stop_reason = "converged"
        if not limit:
            self.stop_reason = "converged"
        if self.stop_reason or self._round >= self._n_rounds:
            return self._term(hypothesis, self._coefficients(solution or self._solve()))
        return self._term(hypothesis, self._coefficients(None) if self._is_due else None)
