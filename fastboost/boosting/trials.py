"""Fits that leave rows out, to tune a booster and to calibrate its probabilities or its quantile."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._support import cached
from fastboost.data.dataset import Dataset
from fastboost.model.links import Link
from fastboost.optimizers import first_zero

N_FOLDS = 3


class Outcome(NamedTuple):
    """Scores on rows that the model did not see."""

    rows: Dataset
    scores: NDArray

    def errors(self) -> NDArray:
        """The error of each score's sign."""
        classes = np.arange(self.scores.shape[1]) if self.scores.shape[1] > 1 else [1]
        wrong = (self.scores > 0) != (self.rows.labels[:, None] == classes)
        return self.rows.mean(wrong.T).round(12)  # Rounding errors must not decide between equal errors.

    def link(self) -> Link:
        """The logistic curve or softmax whose slope fits best. Having no intercept, it agrees with `predict`.

        As in Platt's method, the labels are smoothed a little, so that the slope is finite where no row is wrong.
        """
        n_classes, size = max(self.scores.shape[1], 2), self.rows.mean(np.abs(self.scores).mean(axis=1)) or 1.0
        # Each label gives this share to all the classes alike. For two, it is about one row's worth.
        smoothing = n_classes / (self.rows.class_sizes().sum() + 2 * n_classes) * n_classes / 2
        slope = self._replace(scores=self.scores / size).best_slope(np.zeros(self.scores.shape[1]), smoothing, 1e6)
        return Link("logistic" if self.scores.shape[1] == 1 else "softmax", float(slope / size))

    def best_slope(self, intercepts: NDArray, smoothing: float, most: float) -> float:
        """The factor on the scores that gives the least log loss, when the intercepts are then added."""
        scores, n_rows = np.ascontiguousarray(self.scores.T), len(self.scores)
        if len(scores) == 1:  # The logistic curve is a softmax against a score of 0.
            scores, intercepts = np.vstack([np.zeros(n_rows), scores]), np.append(0, intercepts)
        scores = scores - scores.max(axis=0)
        expected = (1 - smoothing) * scores[self.rows.labels, np.arange(n_rows)] + smoothing * scores.mean(axis=0)

        def derivatives(slope: float) -> tuple[float, float]:
            """The first and second derivatives of the log loss in the slope."""
            shares = np.exp(slope * scores + intercepts[:, None])
            mean, square = (np.sum(shares * scores**power, axis=0) / shares.sum(axis=0) for power in (1, 2))
            return tuple(self.rows.mean([mean - expected, square - mean**2]))

        # Scores that are no better than chance keep a slight slope, and so their order.
        return float(first_zero(derivatives, 1.0, most, stride=8)) if derivatives(1e-3)[0] < 0 else 1e-3


class Trials:
    """Three stratified folds, always the same ones.

    `prepare(training, held)` gives the last three arguments of `fit_and_score(make, training, factory, held)`.
    """

    def __init__(self, data: Dataset, prepare: Callable, fit_and_score: Callable, enough_rows: int) -> None:
        self._enough_rows = enough_rows
        self.data, self._prepare, self._fit_and_score = data, prepare, fit_and_score

    @cached
    def _folds(self) -> NDArray:
        """Each row's fold, or -1 in a class that is too small to spare a row."""
        labels = self.data.strata
        shuffled = np.random.default_rng(0).permutation(len(labels))
        folds = np.empty(len(labels), np.int8)
        folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % N_FOLDS
        return np.where(np.bincount(labels)[labels] < N_FOLDS, -1, folds)

    @property
    def are_possible(self) -> bool:
        lacks_rows = self.data.shards.max(np.bincount(self.data.strata).max() < N_FOLDS)
        lacks_classes = self.data.has_classes and np.sum(self.data.class_sizes() >= N_FOLDS) < 2
        return not (lacks_rows or lacks_classes)

    def run(self, makers: list[Any]) -> list[Outcome]:
        """Each maker's outcome: over all folds to compare several, and for one over as few as hold enough rows."""
        positions: list[NDArray] = []
        scores = []
        for fold in range(N_FOLDS):
            if len(makers) > 1 or self.data.shards.sum(sum(map(len, positions))) < self._enough_rows:
                positions.append(np.flatnonzero(self._folds == fold))
                training, held = self.data.take(np.flatnonzero(self._folds != fold)), self.data.take(positions[-1])
                prepared = self._prepare(training, held)
                scores.append([self._fit_and_score(make, *prepared) for make in makers])
        rows = self.data.take(np.concatenate(positions))
        return [Outcome(rows, np.concatenate(parts)) for parts in zip(*scores)]
