"""Numeric targets in a form that is safe to average by category: free of their unit, their offset and wild values.

Each output has two forms. Its value is what a mean is about. Its rank still shows how categories differ where a heavy
tail would drown that.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost.data.dataset import Dataset
from fastboost.data.pieces import Pieces

SAMPLE_SIZE = 2**16
N_CLIPPED = 2  # values at each end of the sample, which may be wild
ALIKE = 0.95  # the correlation from which ranks add nothing to values


class _Output(NamedTuple):
    """The two forms of one output."""

    low: float
    high: float
    levels: NDArray  # the sample's distinct values
    scores: NDArray  # for each of them, where its rank lies on a normal curve
    needs_ranks: bool

    @classmethod
    def of(cls, sample: NDArray) -> "_Output":
        sample, n_clipped = np.sort(sample), min(N_CLIPPED, len(sample) // 10)
        levels, counts = np.unique(sample, return_counts=True)
        shares = (np.cumsum(counts) - counts / 2) / len(sample)
        # This is Tukey's near match to the normal curve's quantiles.
        scores = ((1 + shares**0.14 - (1 - shares) ** 0.14) / 2).astype(np.float32)
        output = cls(sample[n_clipped], sample[-1 - n_clipped], levels, scores, needs_ranks=True)
        is_alike = output.low < output.high and np.corrcoef(output.values(sample), scores.repeat(counts))[0, 1] > ALIKE
        return output._replace(needs_ranks=not is_alike)

    def values(self, y: NDArray) -> NDArray:
        return (y.clip(self.low, self.high) - self.low) / (self.high - self.low or 1)

    def ranks(self, y: NDArray) -> NDArray:
        return self.scores[np.searchsorted(self.levels[:-1], y)]


class Scaling(NamedTuple):
    """Rewrites a dataset's targets as numbers from 0 to 1: a column of ranks for each output, then their values."""

    outputs: tuple[_Output, ...]

    @classmethod
    def fit(cls, pieces: Pieces) -> "Scaling":
        n_outputs = int(pieces.gather(_n_outputs)[0])
        sample = pieces.gather(functools.partial(_sample, pieces.count_rows() // SAMPLE_SIZE + 1))
        return cls(tuple(map(_Output.of, sample.reshape(-1, n_outputs).T)))

    @property
    def useful(self) -> list[int]:
        """The columns that are worth a search."""
        ranks = [k for k, output in enumerate(self.outputs) if output.needs_ranks]
        return [*ranks, *range(len(self.outputs), 2 * len(self.outputs))]

    def apply(self, data: Dataset) -> Dataset:
        pairs = list(zip(self.outputs, _as_matrix(data).T))
        columns = [*(output.ranks(y) for output, y in pairs), *(output.values(y) for output, y in pairs)]
        # Rounded, so that the last bits of a change of unit do not show.
        return data._replace(targets=np.array(columns, np.float32).T)


def ranks_of(scaled: NDArray) -> NDArray:
    """The ranks among scaled targets. Unlike the values, they have the very same bits in any unit."""
    return scaled[:, : scaled.shape[1] // 2]


def _as_matrix(data: Dataset) -> NDArray:
    return data.targets if data.targets.ndim == 2 else data.targets[:, None]


def _n_outputs(data: Dataset) -> NDArray:
    return np.array(_as_matrix(data).shape[1:], float)


def _sample(stride: int, data: Dataset) -> NDArray:
    return np.sort(_as_matrix(data), axis=0)[::stride].ravel()
