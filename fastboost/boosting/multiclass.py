"""Boosting with more than two classes."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.thread_pool import parallel_map
from fastboost._core.costs.softmax import softmax_gradient
from fastboost.boosting.descent import MIN_GRADIENT, Descent, DescentSettings, backtracked, rate_of_perfect
from fastboost.boosting.loop import Booster, Evaluate
from fastboost.costs import Exponential
from fastboost.data.dataset import Dataset
from fastboost.learners.base import Hypothesis, LearnerSettings
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Term, constant_terms
from fastboost.model.links import Link
from fastboost.optimizers import MAX_MOVE
from fastboost.rows import Statistics
from fastboost.trees.growing import Criterion, LeafRule, Reusable


def signs(is_positive: NDArray) -> NDArray:
    return 2 * is_positive.astype(np.int8).ravel() - 1


def _error(winners: NDArray, data: Dataset) -> float:
    return float(data.mean(winners != data.labels))


def _log_loss(link: Link, scores: NDArray, data: Dataset) -> float:
    """For early stopping. Under the exponential cost, the worst of a row's many margins would decide alone."""
    own = link.probabilities(scores)[np.arange(len(scores)), data.labels]
    return -float(data.mean(np.log(np.maximum(own, 1e-300))))


def _shares(data: Dataset) -> tuple[NDArray, float]:
    """The sample weights, scaled to sum 1, and that scale."""
    weights = np.ones(len(data.rows)) if data.weights is None else data.weights
    total = data.shards.sum(weights.sum())
    return weights / total, 1 / total


def _log_priors(data: Dataset) -> NDArray:
    """The logarithm of each class's share of the weight, centred."""
    totals = data.shards.sum(np.bincount(data.labels, data.weights, len(data.classes)))
    logs = np.log(np.maximum(totals / totals.sum(), 1e-10))
    return logs - logs.mean()


class Hamming(Descent):
    """AdaBoost.MH: the two-class engine on every pair of a row and a class, with splits shared by the classes."""

    def __init__(
        self, settings: DescentSettings, data: Dataset, factory: LearnerFactory | None, n_threads: int
    ) -> None:
        self._data, n_classes = data, len(data.classes)
        weights = None if data.weights is None else data.weights.repeat(n_classes)
        labels = signs(data.labels[:, None] == np.arange(n_classes))
        super().__init__(settings, labels, weights, factory, n_threads, 0, data.shards, n_classes)

    def standing(self) -> tuple[float, float]:
        scores = self.scores.reshape(len(self._data.rows), -1)
        return self.rows.cost, _error(scores.argmax(axis=1), self._data)

    def loss(self) -> float:
        return _log_loss(self._settings.cost.link, self.scores.reshape(len(self._data.rows), -1), self._data)


class OneVsRest(Booster):
    """A two-class model for each class. They advance in step, so that staged prediction works."""

    def __init__(self, make: Callable[[NDArray, int], Any], data: Dataset) -> None:
        """`make` takes labels of ±1 and the number of their class, and gives a booster that has `scores`."""
        self._data, self._parts = data, [make(signs(data.labels == k), k) for k in range(len(data.classes))]

    def begin(self) -> list[Term]:
        return [term for part in self._parts for term in part.begin()]

    def start_from(self, scores: NDArray) -> None:
        for part, column in zip(self._parts, scores.T):
            part.start_from(column)

    def advance(self) -> list[Term]:
        for part in self._parts:
            if part.stop_reason == "perfect_fit":  # it votes on, or the others' scores would outgrow its own
                part.stop_reason = None
        terms = [term for part in self._parts if not part.stop_reason for term in part.advance()]
        if all(part.stop_reason for part in self._parts):
            self.stop_reason = self._parts[0].stop_reason
        return terms

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        for k, part in enumerate(self._parts):
            part.replay([term for term in terms if term.output == k], evaluate)

    def standing(self) -> tuple[float, float]:
        winners = np.argmax([part.scores for part in self._parts], axis=0)
        return sum(part.standing()[0] for part in self._parts) / len(self._parts), _error(winners, self._data)

    def loss(self) -> float | None:
        if not getattr(self._parts[0], "is_exponential", False):
            return None
        return _log_loss(Exponential.link, np.column_stack([part.scores for part in self._parts]), self._data)

    def report(self, n_rounds: int) -> dict[str, Any]:
        reports = [part.report(n_rounds) for part in self._parts]
        return {name: np.array([report[name] for report in reports]) for name in reports[0]}


def for_each_class(make: Callable[[NDArray, int], Any], data: Dataset) -> Booster:
    """One booster for two classes, and `OneVsRest` for more."""
    return make(signs(data.labels), 0) if len(data.classes) == 2 else OneVsRest(make, data)


def evened_weights(data: Dataset, labels: NDArray) -> NDArray | None:
    """Weights for one class against the rest, under a cost that is close to the 0/1 loss.

    Such a cost only asks on which side of 1/2 a class's probability lies, and gives up a class that never reaches it.
    With these weights it asks about 1 / n_classes, which every row's likeliest class reaches.
    """
    if len(data.classes) == 2:
        return data.weights
    return np.where(labels > 0, len(data.classes) - 1.0, 1.0) * (1 if data.weights is None else data.weights)


def _votes(class_weights: NDArray) -> NDArray:
    # Weights that tie but for rounding go to the first class.
    heaviest = (class_weights >= class_weights.max(axis=1, keepdims=True) * (1 - 1e-13)).argmax(axis=1)
    return (heaviest[:, None] == np.arange(class_weights.shape[1])).astype(float)


def _centred_logs(smoothing: float, class_weights: NDArray) -> NDArray:
    logs = np.log(class_weights + smoothing)
    return (logs.shape[1] - 1) * (logs - logs.mean(axis=1, keepdims=True))


class Samme(Booster):
    """SAMME and, with real output, SAMME.R (Zhu, Zou, Rosset and Hastie), on the multi-class exponential cost."""

    def __init__(
        self, settings: DescentSettings, data: Dataset, factory: LearnerFactory | None, n_threads: int
    ) -> None:
        self._settings, self._data, self._round = settings, data, 0
        self._n_classes, self._shares = len(data.classes), _shares(data)[0]
        self._own = np.arange(len(data.rows)) * self._n_classes + data.labels
        self._scores, self._margins = np.zeros((len(data.rows), self._n_classes)), np.zeros(len(data.rows))
        self._weights, self._cost = self._shares, 1.0
        if factory:
            self._learner = factory.for_classes(
                settings.discrete,
                _votes
                if settings.discrete
                else functools.partial(_centred_logs, settings.smoothing * 2 * self._n_classes),
            )

    def begin(self) -> list[Term]:
        scale = 1 if self._settings.discrete else self._n_classes - 1
        return constant_terms(scale * _log_priors(self._data)) if self._settings.from_prior else []

    def start_from(self, scores: NDArray) -> None:
        self._add(scores, 1.0, is_vote=False)

    def advance(self) -> list[Term]:
        settings = self._settings
        for turn in self._learner.attempts(self._round):
            tree, values, gains = self._learner.fit(Statistics(self._weights, None, 1.0, 1.0), (turn,))
            assert isinstance(values, np.ndarray)
            if step := self._step(values.take(self._own)):
                step *= (
                    rate_of_perfect(settings.learning_rate, self._round) if self.stop_reason else settings.learning_rate
                )
                self._add(values, step, settings.discrete)
                self._round += 1
                return [Term(tree, step, gains=gains)]
        self.stop_reason = "no_edge"
        return []

    def _step(self, own: NDArray) -> float:
        """For a learner with these values for each row's own class. 0 if it is no better than chance."""
        if not self._settings.discrete:
            return float(self._data.shards.max(np.abs(own).max()) > 1e-10)
        wrong, right = self._data.shards.sum([np.sum(self._weights * (1 - own)), np.sum(self._weights * own)])
        if not wrong:
            self.stop_reason = "perfect_fit"
        odds = right * (self._n_classes - 1) / wrong if wrong else math.inf
        return min(math.log(odds), 2 * MAX_MOVE) if odds > 1 + 1e-10 else 0.0

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        for term in terms:
            self._add(evaluate(term.tree), term.step, self._settings.discrete)
            self._round += 1

    def _add(self, values: NDArray, step: float, is_vote: bool) -> None:
        """A row of `values` sums to 1 if it is a vote, and else to 0."""
        own = values.take(self._own) - is_vote / self._n_classes
        self._margins += step * (own if self._settings.discrete else own / (self._n_classes - 1))
        self._scores += np.multiply(values, step, out=values)
        lowest = -self._data.shards.max(-self._margins.min())
        weights = self._shares * np.exp(np.maximum(lowest - self._margins, -300))
        total = self._data.shards.sum(weights.sum())
        self._weights, self._cost = weights / total, total * math.exp(min(-lowest, 600))

    def standing(self) -> tuple[float, float]:
        return self._cost, _error(self._scores.argmax(axis=1), self._data)


class Multinomial(Booster):
    """Multinomial LogitBoost: a Newton tree for each class in each round, under the softmax."""

    def __init__(
        self, settings: DescentSettings, data: Dataset, factory: LearnerFactory | None, n_threads: int
    ) -> None:
        self._settings, self._labels, self._n_threads, self._round = settings, data.labels, n_threads, 0
        (self._shares, self._unit), self._shards, self._data = _shares(data), data.shards, data
        self._scores, self._gradient, self._curvature, self._moves = np.zeros((4, len(data.classes), len(data.rows)))
        self._kappa = settings.cost.curvature_floor
        self._move(0.0)
        if factory:
            criterion = Criterion.NEWTON if settings.criterion == "auto" else Criterion[settings.criterion.upper()]
            goal = LearnerSettings(criterion, LeafRule.MEAN, self._kappa, l2=settings.l2)
            self._side_by_side = n_threads if len(data.classes) > 2 * n_threads and factory.suits_threads else 1
            self._learners = Reusable(lambda: factory.for_gradient(goal, 1 if self._side_by_side > 1 else n_threads))
            self._learners.give_back(self._learners.take())  # prepares the data, on all threads
            self._cancellation = factory.cancellation

    def begin(self) -> list[Term]:
        return constant_terms(_log_priors(self._data)) if self._settings.from_prior else []

    def start_from(self, scores: NDArray) -> None:
        self._moves[:] = scores.T
        self._move(1.0)

    def advance(self) -> list[Term]:
        self._round += 1
        total = -2 * self._shards.sum(self._gradient.clip(max=0).sum()) if self.cost < 1e-6 else 1.0
        if total < MIN_GRADIENT:
            self.stop_reason = "zero_gradient"
            return []
        fitted = parallel_map(self._fit_class, range(len(self._scores)), self._side_by_side, self._cancellation)
        if self._shards.max(max(self._moves.max(), -self._moves.min())) < 1e-10:
            self.stop_reason = "no_edge"
            return []
        n_classes = len(fitted)
        step = backtracked(self, self._move, self._settings.learning_rate * (n_classes - 1) / n_classes)
        return [Term(tree, step, 0.0, k, gains) for k, (tree, _, gains) in enumerate(fitted)]

    def _fit_class(self, k: int) -> Hypothesis:
        learner = self._learners.take()
        statistics = Statistics(self._gradient[k], self._curvature[k], 1.0, self._unit)
        hypothesis = learner.fit(statistics, (self._round, k))
        self._moves[k] = hypothesis.values()
        self._learners.give_back(learner)
        return hypothesis

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        self._round += 1
        for term in terms:
            self._moves[term.output] = evaluate(term.tree).ravel()
        self._move(terms[0].step)

    def _move(self, step: float) -> None:
        sums = softmax_gradient(
            self._scores,
            self._moves,
            step,
            self._labels,
            self._shares,
            self._kappa,
            self._n_threads,
            self._gradient,
            self._curvature,
        )
        self.cost, self._error = self._shards.sum(sums)

    def standing(self) -> tuple[float, float]:
        return self.cost, self._error
