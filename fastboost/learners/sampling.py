"""Which rows a round's learner sees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.bootstrap import draw_spread
from fastboost.learners.base import Hypothesis, Learner
from fastboost.rows import Statistics


class Sampler(NamedTuple):
    """Draws each round's rows, and seeds the learner's other random choices."""

    seed: int = 0
    subsample: float = 1.0
    trim_rate: float = 1.0
    balanced: bool = False  # whether to draw as many rows of each class as the smallest has
    class_sizes: tuple[int, ...] = ()  # for a balanced draw, whose rows must be grouped by class

    @property
    def is_random(self) -> bool:
        return self.subsample < 1 or self.balanced

    @property
    def takes_all(self) -> bool:
        return self.trim_rate == 1 and not self.is_random

    def generator(self, stream: tuple[int, ...]) -> np.random.Generator:
        """No stream depends on the draws before it, so a warm start goes on just as a cold fit would."""
        return np.random.default_rng([self.seed, *stream])

    def grower_seed(self, stream: tuple[int, ...]) -> int:
        """A number from 1 up. The grower hashes it, so this is enough, and far quicker than making a generator."""
        seed = 0
        for number in (self.seed, *stream):
            seed = (seed + number + 1) * 0x9E3779B97F4A7C15 % (2**63 - 25)
        return seed + 1

    def rows(self, gradient: NDArray, n_outputs: int, stream: tuple[int, ...]) -> NDArray | None:
        """The chosen rows in rising order, or None for all. The outputs of one attempt share their random draw."""
        if self.takes_all:
            return None
        if self.balanced:
            return self._draw_balanced(self.generator(stream[:1]))
        heaviest, n_rows = None, len(gradient) // n_outputs
        if self.trim_rate < 1:
            heaviest = self._heaviest(np.abs(gradient).reshape(-1, n_outputs).sum(axis=1))
            n_rows = len(heaviest)
        if self.subsample == 1:
            return heaviest
        seed = self.generator(stream[:1]).bit_generator.random_raw()
        drawn = draw_spread(seed, n_rows, max(1, int(self.subsample * n_rows)))
        return drawn if heaviest is None else heaviest[drawn]

    def _heaviest(self, weights: NDArray) -> NDArray:
        """Weight trimming: the heaviest rows that hold `trim_rate` of the weight, and all that tie with the last."""
        ordered = np.sort(weights)
        below = np.cumsum(ordered)
        lightest = ordered[np.searchsorted(below, (1 - self.trim_rate) * below[-1])]
        # Weights that differ by rounding alone are a tie.
        return np.flatnonzero(weights >= lightest * (1 - 1e-9)).astype(np.int32)

    def _draw_balanced(self, generator: np.random.Generator) -> NDArray:
        size = max(1, int(self.subsample * min(filter(None, self.class_sizes))))
        drawn = np.zeros(sum(self.class_sizes), bool)
        for of_class in np.split(drawn, np.cumsum(self.class_sizes)):
            if n_rows := len(of_class):
                # Where most of a class is drawn, it is quicker to pick the rows to leave out.
                of_class[:] = takes_most = 2 * size > n_rows
                picked = generator.choice(n_rows, n_rows - size if takes_most else size, replace=False, shuffle=False)
                of_class[picked] = not takes_most
        return np.flatnonzero(drawn)


class Undersampled(Learner):
    """A learner on balanced draws, where each drawn row stands for its share of its class."""

    is_random = True

    def __init__(self, learner: Learner, class_sizes: tuple[int, ...]) -> None:
        self._learner = learner
        self._factors = np.repeat(np.divide(class_sizes, sum(class_sizes)), class_sizes)

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        return self._learner.fit(statistics._replace(gradient=statistics.gradient * self._factors, steps=None), stream)
