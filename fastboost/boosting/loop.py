"""The one boosting loop. It knows nothing of classes, costs or trees: a `Booster` supplies those."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import progress
from fastboost.boosting.scoring import Scorer
from fastboost.model.ensemble import Term, Tree

#: Gives a tree's values on a booster's rows, in the shape (n_rows, values in a leaf)
Evaluate = Callable[[Tree], NDArray]


class Metrics(NamedTuple):
    """How well the scores so far fit a booster's rows. Both are weighted means."""

    cost: float
    error: float


class Booster:
    """A boosting algorithm at work on some rows.

    A subclass defines `advance`, `replay` and `metrics`. The loop makes one booster for the training rows, and another
    for any validation rows, which only replays the rounds of the first. Warm starts and recovery on Dask replay too.

    This class is internal, and may change in any release.

    Attributes
    ----------
    stop_reason : str or None
        Why the booster can go no further. A subclass sets it to end the fit.

    Examples
    --------
    This booster has no trees to speak of. Each round adds a constant that halves the distance to the mean.

    >>> import numpy as np
    >>> from fastboost.boosting.loop import Booster, BoostingLoop, Metrics
    >>> from fastboost.model.ensemble import Constant, Term
    >>> class Halving(Booster):
    ...     def __init__(self, y):
    ...         self.residuals = y
    ...     def advance(self):
    ...         terms = [Term(Constant(self.residuals.mean()), step=0.5)]
    ...         self.replay(terms, lambda constant: constant.value)
    ...         return terms
    ...     def replay(self, terms, evaluate):
    ...         self.residuals = self.residuals - terms[0].step * np.ravel(evaluate(terms[0].tree))
    ...     def metrics(self):
    ...         return Metrics(np.mean(self.residuals**2), np.mean(abs(self.residuals)))
    >>> loop = BoostingLoop(Halving(np.array([7.0, 9.0])))
    >>> loop.run(3)
    'n_estimators'
    >>> [float(metrics.cost) for metrics in loop.training]
    [17.0, 5.0, 2.0]
    """

    stop_reason: str | None = None

    def begin(self) -> list[Term]:
        """The terms that come before the first round: none, or some for each output."""
        return []

    def start_from(self, scores: NDArray) -> None:
        """Take the scores that the terms of `begin` give, if there are any.

        Parameters
        ----------
        scores : ndarray of shape (n_rows, n_outputs)
            The sum of those terms on this booster's rows.
        """
        raise NotImplementedError

    def advance(self) -> list[Term]:
        """Fit one round, add it to the scores, and return its terms. A round with no terms is not recorded."""
        raise NotImplementedError

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        """Add a round that was fitted before, or on other rows.

        Parameters
        ----------
        terms : sequence of Term
            What `advance` returned.
        evaluate : callable
            Takes a term's tree, and returns its values on this booster's rows, a row of values for each.
        """
        raise NotImplementedError

    def metrics(self) -> Metrics:
        """The mean cost and the error now."""
        raise NotImplementedError

    def loss(self) -> float | None:
        """What early stopping should watch, if not the cost."""
        return None

    def report(self, n_rounds: int) -> dict[str, Any]:
        """The booster's own fitted attributes, by name.

        Parameters
        ----------
        n_rounds : int
            The rounds that the model keeps, which early stopping may leave below the number fitted.
        """
        return {}


class Validation(NamedTuple):
    """Rows that replay the fit, and when they end it."""

    booster: Booster
    evaluate: Evaluate
    patience: float  # rounds without progress; infinite if the rows only keep a record
    tolerance: float
    by_error: bool
    scorer: Scorer | None = None  # what judges the rounds, if neither the cost nor the error does
    has_units: bool = False  # whether the figures are in the units of y, which may be tiny
    is_relative: bool = False  # whether the tolerance then grows with large figures too
    goes_back: bool = True  # whether to drop the rounds that came after the best
    overrun: float = 1.0  # or to keep this many times as many, if they were fitted
    scores_start: bool = False  # whether to find the score before the first round too

    def score(self, metrics: Metrics, may_be_nan: bool = False) -> float:
        """The figure that early stopping watches. Higher is better."""
        if self.scorer:
            return self.scorer.score(may_be_nan)
        return -(metrics.error if self.by_error else self.booster.loss() or metrics.cost)


class Progress(NamedTuple):
    """What a callback is told after each round. Without validation rows, their figures are None."""

    round: int  # the number of rounds so far
    train_cost: float
    train_error: float
    validation_cost: float | None = None
    validation_error: float | None = None
    validation_score: float | None = None


def _start(booster: Booster, terms: Sequence[Term], evaluate: Evaluate) -> None:
    columns: dict[int, Any] = {}
    for term in terms:
        columns[term.output] = columns.get(term.output, 0) + term.step * evaluate(term.tree)
    if columns:
        booster.start_from(np.hstack([columns[output] for output in sorted(columns)]))


class BoostingLoop:
    """Runs a booster, and keeps its rounds with the metrics after each."""

    def __init__(self, booster: Booster, validation: Validation | None = None) -> None:
        self.booster, self.validation = booster, validation
        self.first_cost, self.first_error = booster.metrics()
        self.n_kept = 0  # rounds that early stopping may not take back
        self.start: Sequence[Term] = ()
        self.rounds: list[Sequence[Term]] = []
        self.training: list[Metrics] = []
        self.validated: list[Metrics] = []
        self.first_validation_score = math.nan
        self.validation_scores: list[float] = []
        self._best_score, self._best_round, self._n_without_progress = -math.inf, 0, 0

    def resume(self, earlier: Sequence[Sequence[Term]], evaluate: Evaluate) -> None:
        """Replay the terms of the start, which come first in `earlier`, and then any rounds that were fitted before."""
        self.start = earlier[0]
        _start(self.booster, self.start, evaluate)
        self.first_cost, self.first_error = self.booster.metrics()
        if self.validation:
            _start(self.validation.booster, self.start, self.validation.evaluate)
            if self.validation.scorer:
                self.validation.scorer.add(self.start)
            if self.validation.scores_start:
                self.first_validation_score = self.validation.score(self.validation.booster.metrics(), may_be_nan=True)
        for terms in earlier[1:]:
            self.booster.replay(terms, evaluate)
            self._record(terms)

    def run(
        self,
        n_rounds: int,
        verbose: bool = False,
        enough: Callable[[], bool] = lambda: False,
        report_to: Callable[[Sequence[Term]], None] = lambda terms: None,
        callback: Callable[[Progress], Any] | None = None,
    ) -> str:
        """Boost until there are `n_rounds` rounds or `enough()`, or `callback` says so. Returns why it stopped."""
        reason = self._boost(n_rounds, verbose, enough, report_to, callback)
        if self.validation and self.validation.goes_back and self.validation.patience < math.inf:
            # However the fit ended, its best round decides which are kept.
            for series in (self.rounds, self.training, self.validated, self.validation_scores):
                del series[max(int(self.validation.overrun * self._best_round), self.n_kept) :]
        return reason

    def _boost(
        self, n_rounds: int, verbose: bool, enough: Callable[[], bool], report_to: Callable, callback: Callable | None
    ) -> str:
        with progress(len(self.rounds), n_rounds, verbose, "round") as show:
            for _ in range(len(self.rounds), n_rounds):
                if not self.booster.stop_reason and (terms := self.booster.advance()):
                    self._record(terms)
                    report_to(terms)
                    show(cost=self.training[-1].cost, error=self.training[-1].error)
                    if callback and callback(self._progress()):
                        return "callback"
                if self.booster.stop_reason:
                    return self.booster.stop_reason
                if self.validation and self._n_without_progress >= self.validation.patience:
                    return "early_stopping"
                if enough():
                    return "goal_met"
        return "n_estimators"

    def _progress(self) -> Progress:
        validated = (*self.validated[-1], self.validation_scores[-1]) if self.validation else ()
        return Progress(len(self.rounds), *map(float, (*self.training[-1], *validated)))

    def _record(self, terms: Sequence[Term]) -> None:
        self.rounds.append(terms)
        self.training.append(self.booster.metrics())
        if validation := self.validation:
            validation.booster.replay(terms, validation.evaluate)
            self.validated.append(metrics := validation.booster.metrics())
            if validation.scorer:
                validation.scorer.add(terms)
            self.validation_scores.append(score := validation.score(metrics))
            # A corrective booster changes its scores only now and then. The rounds between could make no progress.
            self._n_without_progress += not all(term.is_idle for term in terms)
            # A fixed tolerance would end the fit at once if y came in small enough units.
            scale = abs(self.validation_scores[0]) if validation.has_units else 1
            scale = scale if validation.is_relative else min(scale, 1)
            if score > self._best_score + validation.tolerance * scale or not self._best_round:
                self._best_score, self._best_round, self._n_without_progress = score, len(self.rounds), 0
