"""Sharing out the memory budget of cascade training. The sizes here are upper estimates, in bytes."""

import math
from typing import NamedTuple

from fastboost.cascade.arrays import LBP_CODES

BACKGROUND_SHARE = 0.1  # This much of the budget holds decoded backgrounds.
SPARE_SHARE = 0.15  # This much is left for the interpreter, mining and the like.
MIN_BINS, MAX_BINS = 16, 128  # The stump search wants about the root of the number of rows, within these limits.


class MemoryPlan(NamedTuple):
    n_bins: int  # for each feature's histogram
    n_cached: int  # the features whose bin indices are kept from round to round; the others' are computed again


def plan_memory(
    memory_mb: float,
    *,
    window: tuple[int, int],
    n_positives: int,
    n_rows: int,
    n_features: int,
    is_lbp: bool,
    sums_hessians: bool,
    max_weak_count: int,
    n_threads: int,
) -> MemoryPlan:
    """`n_positives` counts all positive patches, and `n_rows` the patches of both kinds that one stage is fitted to."""
    search_share = 1 - BACKGROUND_SHARE - SPARE_SHARE
    area = (window[0] + 1) * (window[1] + 1)
    room = memory_mb * 1e6 * search_share
    room -= 3 * area * n_positives  # The positives exist up to three times while they are made and filtered.
    room -= 16 * area * n_rows  # A row has up to three 32-bit integral images, and copies of its pixels.
    room -= 250 * n_features  # A feature has its rectangles, temporary copies of them, and its state in the search.
    room -= (8 * max_weak_count + 150 * n_threads) * n_rows  # Each tree's output is kept, and each thread has scratch.
    # A bin has two or four float64 sums, a 32-bit start and a flag.
    bytes_per_bin = n_features * (8 * (4 if sums_hessians else 2) + 4 + 1)
    n_bins = LBP_CODES if is_lbp else max(min(math.isqrt(n_rows), MAX_BINS, int(room / bytes_per_bin)), MIN_BINS)
    room -= (n_bins + 2) * bytes_per_bin  # The search adds up to two bins of its own.
    if room < 0:
        raise ValueError(
            f"{n_features:,} features of {n_rows:,} patches do not fit in memory_mb={memory_mb}; raise it to "
            f"{math.ceil(memory_mb - room / search_share / 1e6) + 1:,}, or lower feature_share or the counts"
        )
    return MemoryPlan(n_bins, int(room / (2 * n_rows + 64)))  # A bin index takes two bytes, and a column is padded.
