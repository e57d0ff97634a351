"""What a booster asks of a weak learner."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.stumps.sides import spread
from fastboost.rows import Statistics, StumpOutput
from fastboost.trees.growing import Criterion, LeafRule

#: A tree, its output on the training rows, and what each of its splits gained
Hypothesis = tuple[Any, NDArray | StumpOutput, NDArray | tuple]
TRIES = 20


class LearnerSettings(NamedTuple):
    """What a learner is to make of the statistics."""

    criterion: Criterion
    rule: LeafRule
    kappa: float = 1.0  # q is at least kappa |r|
    smoothing: float = 1e-4
    l2: float = 0.0
    incremental: bool = False  # whether the statistics will usually come with `steps`
    n_outputs: int = 1  # statistics for each row, side by side
    svm_c: float = 1000.0


class Sampler(NamedTuple):
    """Which rows a round's learner sees, and its other random choices."""

    seed: int = 0
    subsample: float = 1.0
    trim_rate: float = 1.0
    balanced: bool = False  # draw as many rows of each class as the smallest has
    class_sizes: tuple[int, ...] = ()  # for that; the rows are grouped by class

    @property
    def is_random(self) -> bool:
        return self.subsample < 1 or self.balanced

    @property
    def takes_all(self) -> bool:
        return self.trim_rate == 1 and not self.is_random

    def generator(self, turn: tuple[int, ...]) -> np.random.Generator:
        """Each turn (a round, and an output in it) has its own stream, so a warm start goes on as a cold fit would."""
        return np.random.default_rng([self.seed, *turn])

    def rows(self, weights: NDArray, n_outputs: int, turn: tuple[int, ...]) -> NDArray | None:
        """None for all rows. Trimming keeps the heaviest, which hold `trim_rate` of the weight, and all that tie."""
        if self.takes_all:
            return None
        if self.balanced:
            return self._draw_balanced(self.generator(turn[:1]))
        weights = np.abs(weights) if n_outputs == 1 else np.abs(weights).reshape(-1, n_outputs).sum(axis=1)
        rows = np.arange(len(weights))
        if self.trim_rate < 1:
            ordered = np.sort(weights)
            below = np.cumsum(ordered)
            rows = np.flatnonzero(
                weights >= ordered[np.searchsorted(below, (1 - self.trim_rate) * below[-1])] * (1 - 1e-9)
            )
        if self.subsample < 1:
            size = max(1, int(self.subsample * len(rows)))
            rows = rows[np.sort(self.generator(turn[:1]).choice(len(rows), size, replace=False, shuffle=False))]
        return rows

    def _draw_balanced(self, generator: np.random.Generator) -> NDArray:
        size = max(1, int(self.subsample * min(filter(None, self.class_sizes))))
        drawn = np.zeros(sum(self.class_sizes), bool)
        for of_class in np.split(drawn, np.cumsum(self.class_sizes)):
            if n := len(of_class):  # the fewer of the drawn and the rest are the quicker to pick
                of_class[:] = many = 2 * size > n
                of_class[generator.choice(n, n - size if many else size, replace=False, shuffle=False)] = not many
        return np.flatnonzero(drawn)


class Learner:
    #: Whether another try at the same statistics may give a better hypothesis
    is_random = False

    def turns(self, round_number: int) -> range:
        """The tries that a round may take to find a hypothesis with an edge."""
        return range(TRIES * round_number, TRIES * round_number + (TRIES if self.is_random else 1))

    def fit(self, statistics: Statistics, turn: tuple[int, ...] = ()) -> Hypothesis:
        raise NotImplementedError


class Undersampled(Learner):
    """A learner on balanced draws, where each drawn row stands for its share of its class."""

    is_random = True

    def __init__(self, learner: Any, class_sizes: tuple[int, ...]) -> None:
        self._learner, self._factors = learner, np.repeat(np.divide(class_sizes, sum(class_sizes)), class_sizes)

    def fit(self, statistics: Statistics, turn: tuple[int, ...] = ()) -> Hypothesis:
        return self._learner.fit(statistics._replace(gradient=statistics.gradient * self._factors, steps=None), turn)

    def fit_classes(self, weights: NDArray, turn: tuple[int, ...], scores: Any) -> Hypothesis:
        return self._learner.fit_classes(weights * self._factors, turn, scores)


def dense(output: NDArray | StumpOutput) -> NDArray:
    """A hypothesis's value on each row."""
    return spread(*output[:3]) if isinstance(output, tuple) else output
