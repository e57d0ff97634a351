"""Ways to take more than two classes with a booster that knows nothing of them. SAMME has a file of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.costs.margins import misclassified
from fastboost.boosting.descent import Descent, DescentSettings
from fastboost.boosting.gradient import GradientBooster
from fastboost.boosting.loop import Booster, Evaluate, Metrics
from fastboost.boosting.objectives import Softmax, VectorSoftmax
from fastboost.costs import Exponential
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Term
from fastboost.model.links import Link
from fastboost.trees.growing import Criterion


def signs(is_positive: NDArray) -> NDArray:
    """Labels of ±1, in one row."""
    return 2 * is_positive.astype(np.int8).ravel() - 1


def log_loss(link: Link, scores: NDArray, data: Dataset) -> float:
    """Early stopping watches this under the exponential cost, where a row's worst margin would decide alone."""
    own = link.probabilities(scores)[np.arange(len(scores)), data.labels]
    return -float(data.mean(np.log(np.maximum(own, 1e-300))))


def multinomial(
    settings: DescentSettings,
    data: Dataset,
    factory: LearnerFactory | None,
    n_threads: int,
    vector_leaves: bool = False,
) -> GradientBooster:
    """Multinomial LogitBoost: the gradient booster under the softmax."""
    shape = len(data.classes), settings.cost.curvature_floor
    return GradientBooster(
        VectorSoftmax(*shape, factory.sampler.seed if factory else 0) if vector_leaves else Softmax(*shape),
        data,
        factory,
        n_threads,
        learning_rate=settings.learning_rate,
        criterion=settings.criterion_or(Criterion.NEWTON),
        l2=settings.l2,
        from_prior=settings.from_prior,
    )


class Hamming(Descent):
    """AdaBoost.MH: the two-class engine on every pair of a row and a class, with splits shared by the classes."""

    def __init__(
        self, settings: DescentSettings, data: Dataset, factory: LearnerFactory | None, n_threads: int
    ) -> None:
        self._data, n_classes = data, len(data.classes)
        weights = None if data.weights is None else data.weights.repeat(n_classes)
        labels = signs(data.labels[:, None] == np.arange(n_classes))
        super().__init__(settings, labels, weights, factory, n_threads, 0, data.shards, n_classes)

    def metrics(self) -> Metrics:
        margins = self.rows.margins.reshape(len(self._data.rows), -1)
        return Metrics(self.rows.cost, float(self._data.mean(misclassified(margins, self._data.labels))))

    def loss(self) -> float:
        return log_loss(self._settings.cost.link, self.scores.reshape(len(self._data.rows), -1), self._data)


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
            if part.stop_reason == "perfect_fit":  # It must vote on, or the others' scores would outgrow its own.
                part.stop_reason = None
        terms = [term for part in self._parts if not part.stop_reason for term in part.advance()]
        if all(part.stop_reason for part in self._parts):
            self.stop_reason = self._parts[0].stop_reason
        return terms

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        for k, part in enumerate(self._parts):
            part.replay([term for term in terms if term.output == k], evaluate)

    def metrics(self) -> Metrics:
        winners = np.argmax([part.scores for part in self._parts], axis=0)
        cost = sum(part.metrics().cost for part in self._parts) / len(self._parts)
        return Metrics(cost, float(self._data.mean(winners != self._data.labels)))

    def loss(self) -> float | None:
        if not getattr(self._parts[0], "is_exponential", False):
            return None
        return log_loss(Exponential.link, np.column_stack([part.scores for part in self._parts]), self._data)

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
