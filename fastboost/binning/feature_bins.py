"""Cutting each feature into the bins that trees search."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.binning.bin_columns import cut_columns
from fastboost._support import starts_of
from fastboost.binning.sorted_columns import map_columns
from fastboost.data.dataset import Dataset

MAX_BINS = 255  # a bin index is one byte, and NaN needs one
RARE_SHARE = 0.02  # a class with less of the weight could hide in a few bins


class FeatureBins(NamedTuple):
    """Feature j has `n_bins[j]` bins, and one more for NaN. Their `lows` and `highs` begin at `starts[j]`."""

    n_bins: NDArray
    starts: NDArray
    lows: NDArray  # no training value in the bin is lower; for a category, its index
    highs: NDArray
    usual_bins: NDArray  # the fullest
    lopsided: NDArray  # whether that bin holds over a quarter of the rows
    divisible: bool  # whether any bin may hold several values

    @classmethod
    def join(cls, parts: list[tuple[NDArray, ...]], n_rows: int) -> "FeatureBins":
        """From what the binning kernels return for some columns each."""
        n_bins, usual_bins, n_usual, _, divisible, lows, highs = map(np.concatenate, zip(*parts))
        lopsided = (n_usual > n_rows / 4).view(np.uint8)
        return cls(n_bins, starts_of(n_bins + 2), lows, highs, usual_bins, lopsided, bool(divisible.any()))


def _rare_shares(data: Dataset) -> NDArray | None:
    """Each row's share of its class if that is rare, and else 0. None if no class is."""
    totals = np.bincount(data.labels, data.weights)
    is_rare = (totals > 0) & (totals < RARE_SHARE * totals.sum())
    if not is_rare.any():
        return None
    shares = (is_rare / np.where(is_rare, totals, 1))[data.labels]
    return (shares if data.weights is None else shares * data.weights).astype(np.float32)


def training_rows(data: Dataset) -> tuple[NDArray | None, NDArray | None, NDArray | None]:
    """What the choice of bins knows of the rows: their weights, their classes, and their shares of a rare class."""
    return (data.weights, data.labels, _rare_shares(data)) if data.has_classes else (data.weights, None, None)


def _cut(limits: NDArray, rows: tuple, bin_indices: NDArray, first: int, columns: NDArray) -> tuple[NDArray, ...]:
    features = slice(first, first + len(columns))
    return cut_columns(columns, limits[features], rows, None, bin_indices[features])


def cut_features(data: Dataset, max_bins: int, n_threads: int) -> tuple[FeatureBins, NDArray]:
    """The bins, and each cell's bin index by feature and row."""
    bin_indices = np.empty((data.schema.n_features, len(data.rows)), np.uint8)
    limits = np.where(data.schema.categorical, MAX_BINS, max_bins).astype(np.int32)
    parts = map_columns(functools.partial(_cut, limits, training_rows(data), bin_indices), data, n_threads)
    return FeatureBins.join(parts, len(data.rows)), bin_indices
