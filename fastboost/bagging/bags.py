"""The rows and features that each member of a bagged ensemble sees. They are drawn again from a seed when needed."""

import dataclasses
import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.bootstrap import WeightedDraws, add_draws
from fastboost._support import cached, insist
from fastboost.data.matrices import is_sparse
from fastboost.data.schema import MAX_ROWS, Schema
from fastboost.persistence.records import fields_of, stored, stored_as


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


#: A row is drawn as if it weighed at most this many typical rows, or a few vast weights would leave a bag no others.
MOST_DRAWN_WEIGHT = 1000


def fingerprint(schema: Schema, features: Any) -> tuple[int, int]:
    """Checksums of some rows spread over a matrix: of its plain features, and of those that encodings gave."""
    n_rows, n_features = features.shape
    # From 32 to 1,024 rows, and about 2^18 cells, so that this costs little beside a fit.
    sample = features[:: n_rows // min(max(2**18 // n_features, 32), 1024) + 1]
    sample = np.asarray(sample.toarray() if is_sparse(sample) else sample, np.float64)
    sample = np.where(np.isnan(sample), np.nan, sample + 0.0)  # one pattern of bits for NaN, and one for 0
    is_encoded = np.isin(np.arange(n_features), list(schema.encoding_of))
    plain, encoded = (zlib.crc32(sample[:, flags].tobytes()) for flags in (~is_encoded, is_encoded))
    return plain, encoded


class Bag(NamedTuple):
    counts: NDArray  # how often each row of the pool was drawn
    weights: NDArray  # what the member should make of each
    features: NDArray  # the user's columns, ascending, with repeats
    generator: np.random.Generator  # for the member's own choices


@stored_as("Sampling")
@dataclasses.dataclass(frozen=True, eq=False)
class Bags:
    """How one call of `fit` drew. The pool is the rows that have weight; `strata` split it, in order."""

    seed: int
    n_rows: int
    pool: NDArray | None  # None: every row, in order
    strata: tuple[Draw, ...]
    features: Draw
    weights: NDArray | None  # of the pool's rows; None if they are equal
    fingerprint: tuple[int, int] | None  # of the rows; None if it is not known

    def __new__(cls, *fields: Any, **named: Any) -> "Bags":
        """In version 1 this was a tuple of five fields, which a pickle passes here alone."""
        bags = super().__new__(cls)
        vars(bags).update(zip(cls.__dataclass_fields__, (*fields, None, None)))
        return bags

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bags) and all(
            np.array_equal(one, fields_of(other)[name]) for name, one in fields_of(self).items()
        )

    def has_rows_of(self, other: "Bags") -> bool:
        """Whether both were drawn from the same rows, in the same order."""
        return (self.n_rows, self.fingerprint) == (other.n_rows, other.fingerprint)

    def __getstate__(self) -> dict[str, Any]:
        return fields_of(self)

    def check(self) -> None:
        insist(all(isinstance(draw, Draw) for draw in (*self.strata, self.features)), "a bag is malformed")
        n_pooled = self.n_rows if self.pool is None else len(self.pool)
        insist(
            sum(draw.population for draw in self.strata) == n_pooled <= self.n_rows <= MAX_ROWS, "a bag's sizes differ"
        )
        insist(
            self.weights is None
            or (self.weights.shape == (n_pooled,) and 0 < self.weights.min() <= self.weights.max() <= 1),
            "a bag's weights are wrong",
        )

    @cached
    def _by_weight(self) -> tuple[list[WeightedDraws], NDArray]:
        """What draws from each stratum, and the weight of one draw of each row, which is what its chance left out.

        A full tree's leaves are pure whatever its rows weigh, so weights act only through how often rows are drawn.
        """
        assert self.weights is not None
        chances = np.minimum(self.weights, MOST_DRAWN_WEIGHT * np.exp(np.log(self.weights).mean()))
        parts = np.split(chances, np.cumsum([stratum.population for stratum in self.strata])[:-1])
        means = np.array([part.mean() for part in parts])
        rest = self.weights / chances * (means / means.max()).repeat([*map(len, parts)])
        return [*map(WeightedDraws, parts)], rest

    def bag(self, index: int) -> Bag:
        generator, weights = np.random.default_rng([self.seed, index]), self.weights
        if weights is not None and self.strata[0].replace:
            drawers, weights = self._by_weight
            parts = [one.counts(generator.bit_generator, stratum.size) for one, stratum in zip(drawers, self.strata)]
        else:
            parts = [stratum.counts(generator) for stratum in self.strata]
        counts = parts[0] if len(parts) == 1 else np.concatenate(parts)
        features = np.arange(self.features.population, dtype=np.int32)
        features = features if self.features.takes_all else features.repeat(self.features.counts(generator))
        return Bag(counts, counts.astype(float) if weights is None else counts * weights, features, generator)

    def row_weights(self) -> NDArray:
        """The weight of each row of X."""
        weights = np.zeros(self.n_rows)
        weights[slice(None) if self.pool is None else self.pool] = 1 if self.weights is None else self.weights
        return weights

    def row_counts(self, index: int) -> NDArray:
        """How often each row of X was drawn."""
        counts = np.zeros(self.n_rows, np.int32)
        counts[slice(None) if self.pool is None else self.pool] = self.bag(index).counts
        return counts
