"""Cutting each feature into the bins that trees search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.binning.bin_columns import assign_bins, cut_columns
from fastboost._core.common.bootstrap import draw_spread
from fastboost._core.common.thread_pool import parallel_map
from fastboost._support import starts_of
from fastboost.binning.sorted_columns import map_columns
from fastboost.data.dataset import Dataset
from fastboost.data.matrices import as_floats, is_sparse

MAX_BINS = 255  # a bin index is one byte, and NaN needs one
RARE_SHARE = 0.02  # a class with less of the weight could hide in a few bins
#: A table with over twice as many rows takes the bins of its many-valued features from a sample of this size.
SAMPLE_ROWS = 65_536
SAMPLE_OF_A_CLASS = 100  # if a class would have fewer in it, all the rows are needed to find where that class lies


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

    def thresholds(self, feature: int) -> NDArray:
        """The threshold after each of a feature's bins."""
        first, end = self.starts[feature], self.starts[feature] + self.n_bins[feature]
        return between(self.highs[first:end][:-1], self.lows[first + 1 : end])


def between(below: NDArray, above: NDArray) -> NDArray:
    """Thresholds that part each pair of values, and then infinity."""
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
    return np.append(np.where(middle < above, middle, below), np.inf)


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


def assign_by_thresholds(
    data: Dataset, thresholds: dict[int, NDArray], bin_indices: NDArray, n_threads: int
) -> dict[int, tuple[NDArray, ...]]:
    """Write the bin indices of some features, given the threshold after each bin, or each bin's category.

    Returns each feature's part for `FeatureBins.join`. A bin is taken to reach from one threshold to the next.
    """
    features, n_bins = np.fromiter(thresholds, np.int32), np.array([*map(len, thresholds.values())], np.int32)
    edges, size = np.full((len(features), 256), np.inf), max(512, 2**17 // data.matrix.shape[1])
    edges[np.arange(256) < n_bins[:, None]] = np.concatenate(list(thresholds.values()))

    def assign(first: int) -> None:
        rows = data.rows[first : first + size]
        block = data.matrix[rows]
        block = as_floats(block.toarray() if is_sparse(block) else block)
        assign_bins(block, features, edges, n_bins, bin_indices, first)

    def part(feature: int, bounds: NDArray) -> tuple[NDArray, ...]:
        highs, none = np.append(bounds, [0.0, 0.0]), np.zeros(1, np.int32)
        lows = highs if data.schema.categorical[feature] else np.append(-np.inf, np.nextafter(highs[:-1], np.inf))
        return np.array([len(bounds)], np.int32), none, none, none, np.ones(1, np.uint8), lows, highs

    parallel_map(assign, range(0, len(data.rows), size), n_threads)
    return {feature: part(feature, bounds) for feature, bounds in thresholds.items()}


def _sampled_thresholds(data: Dataset, max_bins: int, n_threads: int) -> dict[int, NDArray]:
    """For the features of a large table that have too many values in a sample to give each a bin.

    The others are cut from all the rows, which is quick for most, and loses no rare value.
    """
    n_rows = len(data.rows)
    if n_rows <= 2 * SAMPLE_ROWS or is_sparse(data.matrix):
        return {}
    if data.has_classes and min(filter(None, np.bincount(data.labels))) * SAMPLE_ROWS < SAMPLE_OF_A_CLASS * n_rows:
        return {}
    bins = cut_features(data.take(draw_spread(0, n_rows, SAMPLE_ROWS)), max_bins, n_threads)[0]
    has_many = np.logical_or.reduceat(bins.lows < bins.highs, bins.starts[:-1])
    return {feature: bins.thresholds(feature) for feature in np.flatnonzero(has_many).tolist()}


def cut_features(data: Dataset, max_bins: int, n_threads: int, may_sample: bool = False) -> tuple[FeatureBins, NDArray]:
    """The bins, and each cell's bin index by feature and row."""
    n_features = data.schema.n_features
    bin_indices, rows = np.empty((n_features, len(data.rows)), np.uint8), training_rows(data)
    limits = np.where(data.schema.categorical, MAX_BINS, max_bins).astype(np.int32)
    thresholds = _sampled_thresholds(data, max_bins, n_threads) if may_sample else {}
    parts = assign_by_thresholds(data, thresholds, bin_indices, n_threads) if thresholds else {}

    def cut(first: int, columns: NDArray) -> None:
        # A sample leaves gaps among the columns, so then they go one by one.
        for run in np.split(columns, len(columns)) if thresholds else [columns]:
            if first not in thresholds:
                own = slice(first, first + len(run))
                parts[first] = cut_columns(run, limits[own], rows, None, bin_indices[own])
            first += len(run)

    map_columns(cut, data, n_threads, skipped=thresholds.keys())
    return FeatureBins.join([parts[first] for first in sorted(parts)], len(data.rows)), bin_indices
