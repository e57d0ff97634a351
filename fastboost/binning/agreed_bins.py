"""Bins that all the shards of a fit share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastboost._core.binning.bin_columns import assign_bins
from fastboost._core.common.thread_pool import parallel_map
from fastboost._support import starts_of
from fastboost.binning.feature_bins import MAX_BINS, FeatureBins, cut_features
from fastboost.data.dataset import Dataset
from fastboost.data.matrices import as_floats, is_sparse
from fastboost.data.schema import Schema


def agree_bins(sample: Dataset, max_bins: int) -> list[NDArray]:
    """Each column's thresholds, from a sample of all the shards."""
    sample = sample._replace(schema=Schema(sample.schema.n_columns))
    bins = cut_features(sample, max_bins, 1)[0]
    ends = bins.starts[:-1] + bins.n_bins
    return [_between(bins.highs[first:end][:-1], bins.lows[first + 1 : end]) for first, end in zip(bins.starts, ends)]


def _between(below: NDArray, above: NDArray) -> NDArray:
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
    return np.append(np.where(middle < above, middle, below), np.inf)


def _bounds(data: Dataset, feature: int, by_column: Sequence[NDArray], max_bins: int) -> NDArray:
    """A feature's thresholds, or its categories. An encoding is fitted after the sample is taken, so shards confer."""
    if not (data.schema.categorical[feature] or feature in data.schema.encoding_of):
        return by_column[feature]
    values = data.matrix[data.rows, feature].astype(float)
    values = _spread(np.unique(data.shards.gather(_spread(np.unique(values[~np.isnan(values)]), 1024))), MAX_BINS)
    if data.schema.categorical[feature]:
        return values
    values = _spread(values, max_bins)
    return _between(values[:-1], values[1:])


def _spread(values: NDArray, most: int) -> NDArray:
    return values if len(values) <= most else values[np.linspace(0, len(values) - 1, most).round().astype(int)]


def assign_agreed_bins(
    data: Dataset, by_column: Sequence[NDArray], max_bins: int, n_threads: int
) -> tuple[FeatureBins, NDArray]:
    """Put one shard's rows in the bins of `agree_bins`. A bin reaches from one threshold to the next."""
    bounds = [_bounds(data, feature, by_column, max_bins) for feature in range(data.schema.n_features)]
    n_features, n_bins = len(bounds), np.array([*map(len, bounds)], np.int32)
    highs = np.concatenate([*bounds, [0.0]])
    is_number = np.append(~data.schema.categorical.repeat(n_bins), False)
    lows = np.where(is_number, np.nextafter(np.roll(highs, 1), np.inf), highs)
    nothing = np.zeros(n_features, np.int32)
    features = FeatureBins(n_bins, starts_of(n_bins), lows, highs, nothing, nothing.astype(np.uint8), False)
    bin_indices, edges = np.empty((n_features, len(data.rows)), np.uint8), np.full((n_features, 256), np.inf)
    edges[np.arange(256) < n_bins[:, None]] = highs[:-1]
    size = max(512, 2**18 // n_features)

    def assign(first: int) -> None:
        block = data.matrix[data.rows[first : first + size]]
        assign_bins(as_floats(block.toarray() if is_sparse(block) else block), edges, n_bins, bin_indices, first)

    parallel_map(assign, range(0, len(data.rows), size), n_threads)
    return features, bin_indices
