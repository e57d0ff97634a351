"""The training data as the tree grower reads it: bins, or sorted lists."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.binning.bin_columns import sort_columns
from fastboost._core.common.thread_pool import parallel_map
from fastboost._core.trees.histogram_splitter import HistogramSplitter
from fastboost._core.trees.sorted_splitter import SortedSplitter
from fastboost.binning.agreed_bins import AgreedBins
from fastboost.binning.sorted_columns import NEW_VALUE, ROW_MASK, map_columns
from fastboost.binning.tree_bins import MAX_BINS, TreeBins
from fastboost.data.dataset import Dataset
from fastboost.data.matrices import as_floats, is_sparse


def is_mostly_empty(matrix: Any) -> bool:
    """Whether a code for every cell would take much more room than the sparse matrix does."""
    return is_sparse(matrix) and 16 * matrix.nnz < matrix.shape[0] * matrix.shape[1]


def _has_many_values(data: Dataset) -> bool:
    """Whether a glance at some rows shows that bins cannot hold every number apart."""
    if is_sparse(data.matrix):
        return False
    glance = np.sort(data.matrix[data.rows[: 2 * MAX_BINS], :64], axis=0)
    return bool(((glance[1:] > glance[:-1]).sum(axis=0) >= MAX_BINS)[~data.schema.categorical[:64]].any())


class TreeTable:
    """`max_bins=None` makes the search exact. So does a mostly empty matrix."""

    def __init__(self, data: Dataset, max_bins: int | None, *, share_tried: float, n_threads: int) -> None:
        self.rows, self.categorical = data.rows, data.schema.categorical
        self.bins: TreeBins | None = None
        self.entries: NDArray | None = None
        self.segments: NDArray | None = None
        self.values: Any = None  # a dense matrix, or the three arrays of a sparse one; needed where bins are not exact
        self.omits_zeros = data.shards.is_alone and is_mostly_empty(data.matrix)
        if data.shards.bin_bounds:
            self.bins = AgreedBins(data, data.shards.bin_bounds, max_bins or MAX_BINS, n_threads)
            return
        if self.omits_zeros:
            self._sort_sparse(data, n_threads)
        elif max_bins is None and _has_many_values(data):
            self._sort_dense(data, n_threads)
        else:
            self.bins = TreeBins(data, max_bins or MAX_BINS, share_tried, n_threads)
            if max_bins is None and self.bins.divisible:
                self.bins = None
                self._sort_dense(data, n_threads)
            elif not self.bins.divisible:
                return
        if is_sparse(data.matrix):
            matrix = _canonical(data.matrix)
            self.values = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(float)
        else:
            self.values = as_floats(data.matrix)

    def splitter(self) -> SortedSplitter:
        return SortedSplitter(self) if self.bins is None else HistogramSplitter(self)

    def _sort_dense(self, data: Dataset, n_threads: int) -> None:
        features = np.arange(data.schema.n_features)
        n_rows, order = len(data.rows), np.empty((len(features), len(data.rows)), np.uint32)
        n_present = map_columns(lambda first, columns: sort_columns(columns, order[first:]), data, n_threads)
        self._set_lists(order.ravel(), features, features * n_rows, 0, np.concatenate(n_present), n_rows)

    def _sort_sparse(self, data: Dataset, n_threads: int) -> None:
        matrix = _canonical(data.matrix.tocsr()[data.rows])
        matrix.eliminate_zeros()
        starts, counts, entries = matrix.indptr, np.diff(matrix.indptr), np.zeros(matrix.nnz + 1, np.uint32)
        n_negative, n_missing = np.zeros((2, len(counts)), np.int64)

        def sort(span: tuple[int, int]) -> None:
            """Some columns' entries by value, then by column."""
            columns, cells = slice(*span), slice(*starts[list(span)])
            values, column_of = as_floats(matrix.data[cells]), np.arange(span[1] - span[0]).repeat(counts[columns])
            order = np.empty((1, len(values)), np.uint32)
            sort_columns(values[None], order)
            order = order[0] & ROW_MASK
            order = order[np.sort(column_of[order] << 32 | np.arange(len(order))) & ROW_MASK]
            values = values[order]
            is_new = np.append(False, (values[1:] != values[:-1]) & ~np.isnan(values[:-1]))
            entries[cells] = matrix.indices[cells][order] | is_new * np.uint32(NEW_VALUE)
            for found, flags in ((n_negative, values < 0), (n_missing, np.isnan(values))):
                found[columns] = np.bincount(column_of[flags], minlength=span[1] - span[0])

        # A span is one column, however long, or several with few entries between them.
        ends = np.searchsorted(starts, np.arange(0, matrix.nnz, 2**15), "right")
        edges = np.unique([*(ends - 1), *ends, len(counts)]).tolist()
        parallel_map(sort, [(a, b) for a, b in itertools.pairwise(edges) if starts[a] < starts[b]], n_threads)
        self._set_lists(entries, np.arange(len(counts)), starts[:-1], n_negative, counts - n_missing, counts)

    def _set_lists(self, entries: NDArray, *segment_fields: Any) -> None:
        self.entries, self.segments = entries, np.column_stack(np.broadcast_arrays(*segment_fields)).astype(np.int64)


def _canonical(matrix: Any) -> Any:
    matrix = matrix.tocsc(copy=True)
    matrix.sum_duplicates()
    return matrix
