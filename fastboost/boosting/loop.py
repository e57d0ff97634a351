"""The one boosting loop."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import progress
from fastboost.model.ensemble import Term, Tree

#: A tree's values on a booster's rows
Evaluate = Callable[[Tree], NDArray]


def smooth_error(mean: float, mean_square: float) -> float:
    """The error if the margins were normal, with these moments. It stands in for a cost that moves or is lacking,
    since it has no scale; the error itself is too jumpy to stop by."""
    return math.erfc(mean / math.sqrt(2 * max(mean_square - mean**2, 1e-300))) / 2


class Booster:
    """A boosting algorithm at work on some rows."""

    #: Why the booster can go no further, once it cannot.
    stop_reason: str | None = None

    def begin(self) -> list[Term]:
        """The terms that come before the first round: none, or some for each output."""
        return []

    def start_from(self, scores: NDArray) -> None:
        """Take those terms' scores, a column for each output."""
        raise NotImplementedError

    def advance(self) -> list[Term]:
        """Fit one round and add it. A round with no terms is void."""
        raise NotImplementedError

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        """Add a round that was fitted before, or on other rows."""
        raise NotImplementedError

    def standing(self) -> tuple[float, float]:
        """The mean cost and the error now."""
        raise NotImplementedError

    def loss(self) -> float | None:
        """What early stopping should watch, if not the cost."""
        return None

    def report(self, n_rounds: int) -> dict[str, Any]:
        """Fitted attributes of its own, for a model that keeps this many rounds."""
        return {}


class Validation(NamedTuple):
    """Rows that replay the fit, and when they end it."""

    booster: Booster
    evaluate: Evaluate
    patience: float  # rounds without progress
    tolerance: float
    by_error: bool


def _start(booster: Booster, terms: Sequence[Term], evaluate: Evaluate) -> None:
    columns: dict[int, Any] = {}
    for term in terms:
        columns[term.output] = columns.get(term.output, 0) + term.step * evaluate(term.tree)
    if columns:
        booster.start_from(np.hstack([columns[output] for output in sorted(columns)]))


class BoostingLoop:
    """The rounds so far, with the cost and error after each."""

    def __init__(self, booster: Booster, validation: Validation | None = None) -> None:
        self.booster, self.validation = booster, validation
        self.first_cost = booster.standing()[0]
        self.n_kept = 0  # rounds that early stopping may not take back
        self.start: Sequence[Term] = ()
        self.rounds: list[Sequence[Term]] = []
        self.training: list[tuple[float, float]] = []
        self.validated: list[tuple[float, float]] = []
        self._best, self._best_round, self._waited = float("inf"), 0, 0

    def resume(self, earlier: Sequence[Sequence[Term]], evaluate: Evaluate) -> None:
        """Go through a start, and any rounds that were fitted before."""
        self.start = earlier[0]
        _start(self.booster, self.start, evaluate)
        self.first_cost = self.booster.standing()[0]
        if self.validation:
            _start(self.validation.booster, self.start, self.validation.evaluate)
        for terms in earlier[1:]:
            self.booster.replay(terms, evaluate)
            self.record(terms)

    def record(self, terms: Sequence[Term]) -> None:
        self.rounds.append(terms)
        self.training.append(self.booster.standing())
        if self.validation:
            self.validation.booster.replay(terms, self.validation.evaluate)
            self.validated.append(self.validation.booster.standing())
            cost, error = self.validated[-1]
            watched = error if self.validation.by_error else self.validation.booster.loss() or cost
            self._waited += not all(term.is_idle for term in terms)
            if watched < self._best - self.validation.tolerance:
                self._best, self._best_round, self._waited = watched, len(self.rounds), 0

    def run(
        self, n_rounds: int, verbose: bool = False, enough: Callable[[], bool] = bool, report_to: Callable = len
    ) -> str:
        """Boost until there are `n_rounds` rounds or `enough()`, and return why it stopped."""
        reason = self._boost(n_rounds, verbose, enough, report_to)
        if self.validation and self.validation.patience < math.inf:  # however it ended, the best round is the last kept
            for series in (self.rounds, self.training, self.validated):
                del series[max(self._best_round, self.n_kept) :]
        return reason

    def _boost(self, n_rounds: int, verbose: bool, enough: Callable[[], bool], report_to: Callable) -> str:
        with progress(len(self.rounds), n_rounds, verbose, "round") as report:
            for _ in range(len(self.rounds), n_rounds):
                if not self.booster.stop_reason and (terms := self.booster.advance()):
                    self.record(terms)
                    report_to(terms)
                    report(cost=self.training[-1][0], error=self.training[-1][1])
                if self.booster.stop_reason:
                    return self.booster.stop_reason
                if self.validation and self._waited >= self.validation.patience:
                    return "early_stopping"
                if enough():
                    return "goal_met"
        return "n_estimators"
