"""Drawing a sample of rows from all the partitions, and bringing it to one worker."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from distributed import Future
from numpy.typing import NDArray

from fastboost.bagging.bags import MOST_DRAWN_WEIGHT
from fastboost.dask.partitions import Partitions
from fastboost.dask.reader import Reader
from fastboost.data.dataset import Dataset


class RowSampler:
    """As in a local fit, rows are drawn by weight if they are replaced, and else uniformly."""

    def __init__(self, partitions: Partitions, replace: bool) -> None:
        self._partitions, self._replace = partitions, replace
        self._cap: float | None = None  # the most that a row's weight counts for in a draw
        self._chances = partitions.counts  # by partition and stratum
        if replace:
            self._cap = MOST_DRAWN_WEIGHT * partitions.typical_weight
            self._chances = np.array(partitions.map(_total_chances, self._cap))

    def draw(self, size: int, seed: list[int], balanced: bool = False) -> Future:
        """A `Dataset` of `size` rows, or if `balanced`, of that many from each class."""
        client, reader = self._partitions.client, self._partitions.reader
        sizes = self._share_out(size, np.random.default_rng(seed), balanced)
        draws = [
            client.submit(_draw, reader, part, wanted, self._cap, self._replace, [*seed, number], pure=False)
            for number, (part, wanted) in enumerate(zip(self._partitions.parts, sizes), 1)
            if wanted.any()
        ]
        return client.submit(_join, reader, draws, pure=False)

    def _share_out(self, size: int, generator: np.random.Generator, balanced: bool) -> NDArray:
        """How many rows each partition gives of each stratum."""
        counts = self._partitions.counts
        sizes = np.zeros_like(counts)
        for stratum in np.flatnonzero(counts.any(axis=0)) if balanced else [slice(None)]:
            cells = self._chances[:, stratum].ravel()
            if self._replace:
                shares = generator.multinomial(size, cells / cells.sum())
            else:
                shares = _without_replacement(cells, size, generator)
            sizes[:, stratum] = shares.reshape(sizes[:, stratum].shape)
        return sizes


def _without_replacement(cells: NDArray, size: int, generator: np.random.Generator) -> NDArray:
    """Each cell's share of a sample, in proportion to its rows, with the fractions settled by lot."""
    # The offset stays clear of 1, so that rounding cannot add a row at the end.
    ends = np.floor(np.cumsum(cells) / cells.sum() * size + generator.random() * (1 - 1e-6)).astype(np.int64)
    return np.minimum(np.diff(ends, prepend=0), cells)


def _chances(reader: Reader, part: Sequence[Any], cap: float | None) -> tuple[NDArray, NDArray]:
    """Each row's stratum, and its chance of being drawn: its weight up to `cap`, or with None, 1 if it has any."""
    strata, weights = reader.strata_and_weights(part)
    return strata, np.sign(weights) if cap is None else np.minimum(weights, cap)


def _total_chances(reader: Reader, part: Sequence[Any], cap: float) -> NDArray:
    return np.bincount(*_chances(reader, part, cap), len(reader.classes))


def _draw(reader: Reader, part: Sequence[Any], sizes: NDArray, cap: float | None, replace: bool, seed: list) -> tuple:
    """`sizes[k]` rows of stratum k, each once. A row weighs its number of draws, times what its chance left out."""
    (strata, chances), generator, drawn = _chances(reader, part, cap), np.random.default_rng(seed), []
    for k in np.flatnonzero(sizes):
        pool = np.flatnonzero((strata == k) & (chances > 0))
        drawn.append(
            generator.choice(pool, sizes[k], replace, None if cap is None else chances[pool] / chances[pool].sum())
        )
    rows, counts = np.unique(np.concatenate(drawn), return_counts=True)
    data = reader.read([(*part, rows)])
    return data.matrix, data.targets, counts * (1.0 if data.weights is None else data.weights / chances[rows])


def _join(reader: Reader, draws: Sequence[tuple]) -> Dataset:
    matrices, targets, weights = zip(*draws)
    data = reader.join(matrices, targets, weights)
    return data._replace(schema=reader.encoder.schema, retired=reader.encoder.retired) if reader.encoder else data
