"""Bins that all the shards of a fit share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastboost.binning.feature_bins import MAX_BINS, FeatureBins, assign_by_thresholds, between, cut_features
from fastboost.data.dataset import Dataset
from fastboost.data.schema import Schema


def agree_bins(sample: Dataset, max_bins: int) -> list[NDArray]:
    """Each column's thresholds, from a sample of all the shards."""
    sample = sample._replace(schema=Schema(sample.schema.n_columns))
    bins = cut_features(sample, max_bins, 1)[0]
    return [bins.thresholds(feature) for feature in range(len(bins.n_bins))]


def _bounds(data: Dataset, feature: int, by_column: Sequence[NDArray], max_bins: int) -> NDArray:
    """A feature's thresholds, or its categories. An encoding is fitted after the sample is taken, so shards confer."""
    if not (data.schema.categorical[feature] or feature in data.schema.encoding_of):
        return _spread(by_column[feature], max_bins)  # AutoBoost chooses its `max_bins` only once it has the rows.
    values = data.matrix[data.rows, feature].astype(float)
    values = _spread(np.unique(data.shards.gather(_spread(np.unique(values[~np.isnan(values)]), 1024))), MAX_BINS)
    if data.schema.categorical[feature]:
        return values
    values = _spread(values, max_bins)
    return between(values[:-1], values[1:])


def _spread(values: NDArray, most: int) -> NDArray:
    return values if len(values) <= most else values[np.linspace(0, len(values) - 1, most).round().astype(int)]


def assign_agreed_bins(
    data: Dataset, by_column: Sequence[NDArray], max_bins: int, n_threads: int
) -> tuple[FeatureBins, NDArray]:
    """Put one shard's rows in the bins of `agree_bins`. A bin reaches from one threshold to the next."""
    bounds = [_bounds(data, feature, by_column, max_bins) for feature in range(data.schema.n_features)]
    bin_indices = np.empty((len(bounds), len(data.rows)), np.uint8)
    parts = assign_by_thresholds(data, dict(enumerate(bounds)), bin_indices, n_threads)
    return FeatureBins.join(list(parts.values()), len(data.rows))._replace(divisible=False), bin_indices
