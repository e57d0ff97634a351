"""Feature bundles: neighbouring features with few values between them, such as one-hot columns, share one column.

The column has a bin for each combination of its features' bins that occurs in the training rows. Nothing is lost, and a
row is added to the histograms of all those features at the cost of one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.binning.memory_layout import merge_bins
from fastboost._support import starts_of
from fastboost.binning.feature_bins import FeatureBins

MAX_FEATURES, MAX_MEMBER_BINS = 256, 1024  # in one bundle; the search has room for no more


class Bundles(NamedTuple):
    """Runs of features, of which most are single."""

    firsts: NDArray
    n_features: NDArray
    n_bins: NDArray  # of the column, NaN's among them
    member_bins: NDArray | None  # [feature, bin of its column]: the feature's own bin

    @classmethod
    def none(cls, features: FeatureBins) -> "Bundles":
        n_features = len(features.n_bins)
        return cls(np.arange(n_features), np.ones(n_features, int), features.n_bins + 1, None)


def bundle(features: FeatureBins, categorical: NDArray, bin_indices: NDArray) -> Bundles:
    """Merge each run of features into its first one's row of `bin_indices`."""
    n_features, n_rows = bin_indices.shape
    limit = min(256, n_rows // 20)  # with fewer rows for each combination, spreading them costs more than it saves
    mergeable = ((features.n_bins < limit // 2) & ~categorical).tolist()
    if not any(mergeable):
        return Bundles.none(features)
    member_bins = np.tile(np.arange(256, dtype=np.uint8), (n_features, 1))
    firsts, n_bins, merged = list[int](), list[int](), np.empty(n_rows, np.uint8)
    slots = starts_of(features.n_bins + 1).tolist()
    for j in range(n_features):
        pairs = None
        if j and mergeable[j] and mergeable[first := firsts[-1]]:
            n_member_bins = slots[j + 1] - slots[first]
            if j - first < MAX_FEATURES and n_member_bins < MAX_MEMBER_BINS:
                # More combinations than the members have bins cost time at every node, which only many rows repay.
                most = min(limit, n_member_bins + n_rows // 2000)
                pairs = merge_bins(bin_indices[first], n_bins[-1], bin_indices[j], most, merged)
        if pairs is None:
            firsts.append(j)
            n_bins.append(slots[j + 1] - slots[j])
            continue
        bin_indices[first], n_bins[-1] = merged, len(pairs)
        member_bins[first:j, : len(pairs)] = member_bins[first:j, pairs >> 8]
        member_bins[j, : len(pairs)] = pairs & 255
    if len(firsts) == n_features:
        return Bundles.none(features)
    return Bundles(np.array(firsts), np.diff(firsts, append=n_features), np.array(n_bins), member_bins)


def spread(features: FeatureBins, columns: NDArray, member_bins: NDArray) -> tuple[NDArray, ...]:
    """What the search needs to turn a bundle's histogram into its features'. `columns` is a `BinTable`'s.

    That is `member_bins`; where each feature's bins begin among its bundle's; and three arrays that list, for each bin
    of a histogram, the members that it takes off their usual bin, and to which bin.
    """
    slots, counts = starts_of(features.n_bins + 1), np.zeros(columns["start"][-1], np.int32)
    member_slots, members, bins = np.zeros(len(member_bins), np.int32), [], []
    for start, n_bins, first, n_features, *_ in columns[columns["n_features"] > 1].tolist():
        own = slice(first, first + n_features)
        table = member_bins[own, :n_bins].T
        combination, member = np.nonzero(table != features.usual_bins[own])
        counts[start : start + n_bins] = np.bincount(combination, minlength=n_bins)
        member_slots[own] = slots[own] - slots[first]
        members.append(member)
        bins.append(table[combination, member])
    listed = (np.concatenate(parts).astype(np.int32) for parts in (members, bins))
    return member_bins, member_slots, starts_of(counts), *listed
