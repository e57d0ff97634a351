"""The rows and features that each member of a bagged ensemble sees. They are drawn again from a seed when needed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.sampling import add_draws
from fastboost._support import insist
from fastboost.data.schema import MAX_ROWS
from fastboost.persistence.values import stored


@stored
class Draw(NamedTuple):
    """`size` draws from `population` places."""

    population: int
    size: int
    replace: bool

    def check(self) -> None:
        insist(0 < self.population <= MAX_ROWS and 0 < self.size < 2**31, "a bag's size is out of range")

    @property
    def takes_all(self) -> bool:
        return self.size == self.population and not self.replace

    def counts(self, generator: np.random.Generator) -> NDArray:
        counts = np.zeros(self.population, np.int32)
        if self.replace:
            add_draws(generator.bit_generator, self.size, counts)
        elif self.takes_all:
            counts[:] = 1
        else:
            counts[generator.choice(self.population, self.size, replace=False, shuffle=False)] = 1
        return counts


class Bag(NamedTuple):
    counts: NDArray  # how often each row of the pool was drawn
    features: NDArray  # ascending, with repeats
    generator: np.random.Generator  # for the member's own choices


@stored
class Bags(NamedTuple):
    """How one call of `fit` drew. The pool is the rows that have weight; `strata` split it, in order."""

    seed: int
    n_rows: int
    pool: NDArray | None  # None: every row, in order
    strata: tuple[Draw, ...]
    features: Draw

    def check(self) -> None:
        insist(all(isinstance(draw, Draw) for draw in (*self.strata, self.features)), "a bag is malformed")
        n_pooled = self.n_rows if self.pool is None else len(self.pool)
        insist(
            sum(draw.population for draw in self.strata) == n_pooled <= self.n_rows <= MAX_ROWS, "a bag's sizes differ"
        )

    def bag(self, index: int) -> Bag:
        generator = np.random.default_rng([self.seed, index])
        counts = [stratum.counts(generator) for stratum in self.strata]
        features = np.arange(self.features.population, dtype=np.int32)
        features = features if self.features.takes_all else features.repeat(self.features.counts(generator))
        return Bag(counts[0] if len(counts) == 1 else np.concatenate(counts), features, generator)

    def row_counts(self, index: int) -> NDArray:
        """How often each row of X was drawn."""
        counts = np.zeros(self.n_rows, np.int32)
        counts[slice(None) if self.pool is None else self.pool] = self.bag(index).counts
        return counts
