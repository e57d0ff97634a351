"""Weighted quantiles of each leaf's residuals, on one machine or over shards."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fastboost._core.costs.residuals import Residuals
from fastboost.data.shards import Shards

#: What a quantile is where it falls between two values. The names are those of `numpy.quantile`.
Method = Literal["averaged_inverted_cdf", "inverted_cdf", "linear"]


class Quantiles:
    """It follows `scores` as that array changes. No result depends on the threads, nor any quantile on the shards."""

    def __init__(
        self, targets: NDArray, scores: NDArray, weights: NDArray | None, shards: Shards, n_threads: int
    ) -> None:
        self._shards, self._n_rows, self._has_weights = shards, shards.sum(len(targets)), weights is not None
        if weights is not None:  # Whole numbers that sum to less than 2^53 add up exactly.
            weights = np.maximum(np.rint(np.ldexp(weights, 52 - math.frexp(shards.sum(weights.sum()))[1])), 1)
        self._residuals = Residuals(targets, scores, weights, n_threads)

    def of_all(self, share: float, method: Method, unit: float, by_size: bool = False) -> float:
        """The quantile of all the residuals, or of their sizes. `unit`, a typical size, affects only the speed."""
        self._residuals.take(None, 1, None, by_size)
        return float(self._quantiles(1, share, method, unit)[0])

    def by_leaf(
        self, leaves: NDArray, n_leaves: int, rows: NDArray | None, share: float, method: Method, unit: float
    ) -> NDArray:
        """Each leaf's quantile over `rows`, or over all if None. A leaf with no rows gets 0."""
        self._residuals.take(leaves, n_leaves, rows, False)
        return self._quantiles(n_leaves, share, method, unit)

    def clipped_means(self, centres: NDArray, limit: float) -> NDArray:
        """For each leaf of the last call, its residuals' mean distance from a centre, with each cut to `limit`."""
        sums, weights = self._shards.sum(self._residuals.clipped_sums(centres, limit)).T
        return sums / np.maximum(weights, 1)

    def _quantiles(self, n_leaves: int, share: float, method: Method, unit: float) -> NDArray:
        # More buckets leave fewer rows to select among, but there should be several rows to a bucket.
        bucket_bits = min(max(int(self._n_rows / n_leaves).bit_length() - 3, 1), 9)
        counts = self._residuals.count(bucket_bits, unit)
        self._shards.all_reduce(counts.reshape(-1))
        totals = counts.sum(axis=1)
        ranks, blend = _ranks(totals, share, "inverted_cdf" if method == "linear" and self._has_weights else method)
        offsets, items = self._residuals.collect(counts, ranks)
        if self._shards.is_alone:
            self._residuals.select(offsets, items, ranks)
        else:
            ranks = np.where(totals[:, None] > 0, _select_over_shards(offsets, items, ranks, self._shards), 0)
        return ranks[:, 0] + blend * (ranks[:, 1] - ranks[:, 0])


def _ranks(totals: NDArray, share: float, method: Method) -> tuple[NDArray, NDArray | float]:
    """The weight at or below each of the two values that a quantile lies between, and its place between them."""
    blend: NDArray | float
    if method == "linear":
        blend, before = np.modf(share * (totals - 1))
        ranks = before[:, None] + (1, 2)
    else:  # The two values differ where the share falls just between them, but for rounding.
        blend, slack = 0.5, 1e-12 if method == "averaged_inverted_cdf" else 0
        ranks = (share * totals)[:, None] * (1 - slack, 1 + slack)
    return np.minimum(ranks, totals[:, None]), blend


def _select_over_shards(offsets: NDArray, items: NDArray, ranks: NDArray, shards: Shards) -> NDArray:
    """The values at the ranks, found a byte at a time from summed histograms, so that no row leaves its shard."""
    leaves = np.repeat(np.arange(len(ranks)), np.diff(offsets))
    searches, left = np.concatenate([2 * leaves, 2 * leaves + 1]), ranks.ravel().copy()
    keys, weights = np.tile(_reordered(items[:, 0].view(np.int64)), 2), np.tile(items[:, 1], 2)
    found, each = np.zeros(len(left), np.int64), np.arange(len(left))
    for shift in range(56, -1, -8):
        sign = 128 if shift == 56 else 0  # Flipping the sign bit puts the negative keys first.
        digits = (keys >> shift & 255) ^ sign
        counts = np.bincount(256 * searches + digits, weights, 256 * len(left)).astype(float)
        shards.all_reduce(counts)
        through = counts.reshape(-1, 256).cumsum(axis=1)
        chosen = (through[:, :-1] < left[:, None]).sum(axis=1)
        left -= np.where(chosen > 0, through[each, chosen - 1], 0)
        found |= (chosen ^ sign).astype(np.int64) << shift
        kept = digits == chosen[searches]
        searches, keys, weights = searches[kept], keys[kept], weights[kept]
    return _reordered(found).view(float).reshape(-1, 2)


def _reordered(bits: NDArray) -> NDArray:
    """From the bits of floats to integers that sort as the floats do, or back."""
    return np.where(bits < 0, bits ^ np.int64(2**63 - 1), bits)
