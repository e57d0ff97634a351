"""Choosing how a table is searched, and preparing it once for that."""

import numpy as np

from fastboost._core.trees.absolute_splitter import AbsoluteSplitter
from fastboost._core.trees.histogram_splitter import HistogramSplitter
from fastboost._core.trees.sorted_splitter import SortedSplitter
from fastboost._core.trees.splitter import Splitter
from fastboost._core.trees.symmetric_splitter import SymmetricSplitter
from fastboost.binning.agreed_bins import assign_agreed_bins
from fastboost.binning.bin_table import BinTable, DenseBinTable
from fastboost.binning.feature_bins import MAX_BINS, cut_features
from fastboost.binning.sorted_table import SortedTable, is_mostly_empty
from fastboost.binning.sparse_bins import SparseBinTable
from fastboost.data.dataset import Dataset
from fastboost.data.matrices import is_sparse
from fastboost.trees.limits import Limits

#: From so many rows on, a booster's histograms hold coarsely rounded gradients. Uneven weights count for fewer rows.
PACKED_FROM = 8192
#: Full regression trees on so few rows try every threshold. Their targets may change much within the width of a bin.
FEW_ROWS = 1024


def _has_many_values(data: Dataset) -> bool:
    """Whether a glance at some rows shows that bins cannot hold every number apart."""
    if is_sparse(data.matrix):
        return False
    glance = np.sort(data.matrix[data.rows[: 2 * MAX_BINS], :64], axis=0)
    return bool(((glance[1:] > glance[:-1]).sum(axis=0) >= MAX_BINS)[~data.schema.categorical[:64]].any())


def _suits_packing(data: Dataset) -> bool:
    """Whether there are rows enough for rounding errors to cancel, and few so light that they would be lost."""
    if data.weights is None:
        return data.shards.sum(len(data.rows)) >= PACKED_FROM
    weights = data.weights / data.shards.max(data.weights.max())
    n_rows, total, squares = data.shards.sum([len(weights), weights.sum(), np.einsum("i,i", weights, weights)])
    n_light = data.shards.sum(np.count_nonzero(weights < 1e-3 * total / n_rows))
    # The first is Kish's effective sample size: the number of equal weights that would be as informative.
    return total**2 / squares >= PACKED_FROM and n_light <= 0.01 * n_rows


def _bin_table(data: Dataset, limits: Limits, share_tried: float, n_threads: int) -> BinTable | None:
    """None where only the exact search will do, or is the quicker."""
    max_bins, is_exact = limits.max_bins or MAX_BINS, limits.max_bins is None
    is_small = 0 < limits.max_leaf_nodes <= 1024 or limits.max_depth <= 12
    if not (is_small or data.has_classes) and limits.splitter == "best" and max_bins == MAX_BINS:
        is_exact |= len(data.rows) <= FEW_ROWS
    if limits.criterion == "absolute_error":
        return None
    if data.shards.bin_bounds:
        features, bin_indices = assign_agreed_bins(data, data.shards.bin_bounds, max_bins, n_threads)
    elif is_mostly_empty(data.matrix):
        # Each split passes over every bin. That is too much for the many small nodes of a full tree.
        if is_exact or share_tried < 1 or not is_small:
            return None
        return SparseBinTable(data, max_bins, limits.min_samples_leaf, n_threads)
    elif is_exact and _has_many_values(data):
        return None
    else:
        features, bin_indices = cut_features(data, max_bins, n_threads, may_sample=not is_exact)
        if is_exact and features.divisible:
            return None
    return DenseBinTable(
        features,
        data.schema.categorical,
        bin_indices,
        share_tried=share_tried,
        # Each shard would find other combinations. In a full tree's tiny nodes, a few features are quicker apart.
        may_bundle=data.shards.is_alone and (is_small or data.schema.n_features > 32),
        n_threads=n_threads,
    )


class Splitters:
    """Makes the splitters of a fit's growers, which share one table."""

    def __init__(self, data: Dataset, limits: Limits, share_tried: float, n_threads: int) -> None:
        self._shards, self._is_symmetric = data.shards, limits.symmetric
        # A symmetric tree counts all the features, whichever are drawn.
        self._bins = _bin_table(data, limits, 1 if limits.symmetric else share_tried, n_threads)
        self._sorted, self._is_absolute = None, limits.criterion == "absolute_error"
        if self._bins is None:
            self._sorted = SortedTable(data, n_threads)
            return
        may_part_rows = limits.min_samples_leaf == 1 and not (limits.min_weight_fraction_leaf or limits.symmetric)
        if self._bins.features.divisible and may_part_rows:
            self._sorted = SortedTable(data, n_threads, sorts=False)
        is_exact = limits.max_bins is None and data.shards.is_alone
        self._suits_packing = not is_exact and _suits_packing(data)

    def make(self, needs_precision: bool, by_counts: bool, parts_all_rows: bool) -> tuple[Splitter, Splitter | None]:
        """A splitter, and the one that takes over where it finds no split.

        `needs_precision` is for trees of classes or targets, where coarse rounding could hide a light row or a small
        difference. `by_counts` says that the rows' weights are small whole numbers. `parts_all_rows` says that the
        criterion goes on until a node is pure, so that rows which share all their bins must still be told apart.
        """
        if self._bins is None:
            return (AbsoluteSplitter if self._is_absolute else SortedSplitter)(self._sorted), None
        all_reduce = None if self._shards.is_alone else self._shards.all_reduce
        # Rounding leaves counts as they are.
        may_pack = self._suits_packing and (by_counts or not needs_precision)
        if self._is_symmetric:
            return SymmetricSplitter(self._bins, all_reduce, False, may_pack), None
        fallback = SortedSplitter(self._sorted) if self._sorted and parts_all_rows else None
        return HistogramSplitter(self._bins, all_reduce, by_counts, may_pack), fallback
