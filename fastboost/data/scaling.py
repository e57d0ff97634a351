"""Numeric targets in forms that are safe to average by category: free of their unit, their offset and wild values.

An output's value is what a mean is about. Its rank still shows how categories differ where a heavy tail would drown
that, and its residual from a `Trend` does so where the other columns would.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost.data.dataset import Dataset
from fastboost.data.pieces import Pieces
from fastboost.data.trends import Trend

SAMPLE_SIZE = 2**16  # of the targets
TREND_ROWS, TREND_CELLS = 5000, 1_000_000  # limits on the sample that trends are fitted to
N_CLIPPED = 2  # values at each end of a sample, which may be wild
ALIKE = 0.95  # the correlation from which ranks add nothing to values
N_FORMS = 3


def _bounds(sample: NDArray) -> tuple[float, float]:
    sample, n_clipped = np.sort(sample), min(N_CLIPPED, len(sample) // 10)
    return sample[n_clipped], sample[-1 - n_clipped]


def _within(values: NDArray, low: float, high: float) -> NDArray:
    return (values.clip(low, high) - low) / (high - low or 1)


class _Output(NamedTuple):
    """What gives one output its forms."""

    bounds: tuple[float, float]
    levels: NDArray  # the sample's distinct values
    scores: NDArray  # for each of them, where its rank lies on a normal curve
    needs_ranks: bool
    trend: Trend | None = None
    residual_bounds: tuple[float, float] = (0, 0)

    @classmethod
    def of(cls, sample: NDArray) -> "_Output":
        bounds, (levels, counts) = _bounds(sample), np.unique(sample, return_counts=True)
        shares = (np.cumsum(counts) - counts / 2) / len(sample)
        # This is Tukey's near match to the normal curve's quantiles.
        scores = ((1 + shares**0.14 - (1 - shares) ** 0.14) / 2).astype(np.float32)
        pairs = _within(levels, *bounds).repeat(counts), scores.repeat(counts)
        return cls(bounds, levels, scores, needs_ranks=bounds[0] == bounds[1] or np.corrcoef(pairs)[0, 1] < ALIKE)

    def with_trend(self, cells: NDArray, columns: list[int], y: NDArray) -> "_Output":
        ranks, values, _ = self.forms(y, cells, slice(None))
        tame = (ranks if self.needs_ranks else values).astype(float)
        if (trend := Trend.fit(cells, columns, tame)) is None:
            return self
        return self._replace(trend=trend, residual_bounds=_bounds(tame - trend.predict(cells, slice(None))))

    def forms(self, y: NDArray, matrix: NDArray, rows: NDArray | slice) -> NDArray:
        """The ranks, the values and the residuals. They are rounded, so that a change of unit hardly shows."""
        forms = np.zeros((N_FORMS, len(y)), np.float32)
        forms[0], forms[1] = self.scores[np.searchsorted(self.levels[:-1], y)], _within(y, *self.bounds)
        if self.trend:
            tame = forms[0 if self.needs_ranks else 1]
            forms[2] = _within(tame - self.trend.predict(matrix, rows), *self.residual_bounds)
        return forms


class Scaling(NamedTuple):
    """Rewrites a dataset's targets as numbers from 0 to 1, with a column for each form of each output."""

    outputs: tuple[_Output, ...]

    @classmethod
    def fit(cls, pieces: Pieces, n_columns: int, plain: list[int]) -> "Scaling":
        """`plain` lists the columns that a trend may follow."""
        n_rows, n_outputs = pieces.count_rows(), int(pieces.gather(_n_outputs)[0])
        sample = pieces.gather(functools.partial(_some_targets, n_rows // SAMPLE_SIZE + 1)).reshape(-1, n_outputs)
        stride = n_rows // min(TREND_ROWS, TREND_CELLS // n_columns + 1) + 1
        rows = pieces.gather(functools.partial(_some_rows, stride)).reshape(-1, n_columns + n_outputs)
        outputs = (_Output.of(one).with_trend(rows, plain, rows[:, n_columns + k]) for k, one in enumerate(sample.T))
        return cls(tuple(outputs))

    @property
    def useful(self) -> list[int]:
        """The columns that are worth a search."""
        return np.flatnonzero([(one.needs_ranks, True, one.trend is not None) for one in self.outputs]).tolist()

    def apply(self, data: Dataset) -> Dataset:
        forms = [output.forms(y, data.matrix, data.rows) for output, y in zip(self.outputs, _as_matrix(data).T)]
        return data._replace(targets=np.concatenate(forms).T)


def ranks_of(scaled: NDArray) -> NDArray:
    """The ranks among scaled targets. Unlike the other forms, they have the very same bits in any unit."""
    return scaled[:, ::N_FORMS]


def _as_matrix(data: Dataset) -> NDArray:
    return data.targets if data.targets.ndim == 2 else data.targets[:, None]


def _n_outputs(data: Dataset) -> NDArray:
    return np.array(_as_matrix(data).shape[1:], float)


def _some_targets(stride: int, data: Dataset) -> NDArray:
    """Evenly spaced quantiles of each output."""
    return np.sort(_as_matrix(data), axis=0)[::stride].ravel()


def _some_rows(stride: int, data: Dataset) -> NDArray:
    """One row in `stride`, at random, each followed by its targets, end to end."""
    is_drawn = np.random.default_rng(0).integers(stride, size=len(data.rows)) == 0
    is_drawn[:1] = True  # The sample is never empty.
    data = data.take(np.argsort(data.rows, kind="stable")[is_drawn])
    return np.hstack([data.own_matrix(), _as_matrix(data)]).ravel()
