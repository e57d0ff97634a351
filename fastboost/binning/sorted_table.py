"""The table that the exact splitter reads: each feature's rows in sorted order, and the values themselves."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.binning.bin_columns import sort_columns
from fastboost._core.common.thread_pool import parallel_map
from fastboost.binning.sorted_columns import NEW_VALUE, ROW_MASK, map_columns
from fastboost.data.dataset import Dataset
from fastboost.data.matrices import as_floats, is_sparse


def is_mostly_empty(matrix: Any) -> bool:
    """Whether a byte for every cell would take much more room than the sparse matrix does."""
    return is_sparse(matrix) and 16 * matrix.nnz < matrix.shape[0] * matrix.shape[1]


def _by_column(matrix: Any) -> Any:
    matrix = matrix.tocsc(copy=True)
    matrix.sum_duplicates()
    return matrix


class SortedEntries:
    """The nonzero entries of a sparse table's columns, each column's by value, with NaN last.

    Column j's `values` and `rows` begin at `starts[j]`. A row is flagged with `NEW_VALUE` if its value is above the one
    before. Columns with fewer than `fewest` entries are left empty.
    """

    def __init__(self, data: Dataset, n_threads: int, fewest: int = 1) -> None:
        self._matrix = matrix = _by_column(data.matrix.tocsr()[data.rows])
        matrix.eliminate_zeros()
        if fewest > 1:
            matrix.data[(np.diff(matrix.indptr) < fewest).repeat(np.diff(matrix.indptr))] = 0
            matrix.eliminate_zeros()
        self.starts = starts = matrix.indptr.astype(np.int64)
        self.rows, self.values = np.zeros(matrix.nnz + 1, np.uint32), np.empty(matrix.nnz)
        # A span is one column, however long, or several with few entries between them.
        ends = np.searchsorted(starts, np.arange(0, matrix.nnz, 2**15), "right")
        edges = np.unique([*(ends - 1), *ends, matrix.shape[1]]).tolist()
        parallel_map(self._sort, [(a, b) for a, b in itertools.pairwise(edges) if starts[a] < starts[b]], n_threads)
        del self._matrix

    def _sort(self, span: tuple[int, int]) -> None:
        """Sort some columns' entries by value, then by column."""
        starts = self.starts[span[0] : span[1] + 1]
        cells, column_of = slice(starts[0], starts[-1]), np.arange(len(starts) - 1).repeat(np.diff(starts))
        values = as_floats(self._matrix.data[cells])
        order = np.empty((1, len(values)), np.uint32)
        sort_columns(values[None], order)
        order = order[0] & ROW_MASK
        order = order[np.sort(column_of[order] << 32 | np.arange(len(order))) & ROW_MASK]
        self.values[cells] = values = values[order]
        is_new = np.append(False, (values[1:] != values[:-1]) & ~np.isnan(values[:-1]))
        self.rows[cells] = self._matrix.indices[cells][order] | is_new * np.uint32(NEW_VALUE)

    def count(self, flags: NDArray) -> NDArray:
        """How many of each column's entries are flagged."""
        return np.diff(np.searchsorted(np.flatnonzero(flags), self.starts))


class SortedTable:
    """Without `sorts`, it has only the values: enough to take over the nodes that bins cannot split."""

    def __init__(self, data: Dataset, n_threads: int, sorts: bool = True) -> None:
        self.rows, self.categorical = data.rows, data.schema.categorical
        self.entries: NDArray | None = None
        self.lists: NDArray | None = None  # a row for each feature, with the fields of the kernels' `SortedList`
        self.omits_zeros = sorts and is_mostly_empty(data.matrix)
        if self.omits_zeros:
            self._sort_sparse(data, n_threads)
        elif sorts:
            self._sort_dense(data, n_threads)
        self.values: Any  # a dense matrix, or the three arrays of a sparse one
        if is_sparse(data.matrix):
            matrix = _by_column(data.matrix)
            self.values = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(float)
        else:
            self.values = as_floats(data.matrix)

    def _sort_dense(self, data: Dataset, n_threads: int) -> None:
        n_rows, n_features = len(data.rows), data.schema.n_features
        order = np.empty((n_features, n_rows), np.uint32)
        n_present = map_columns(lambda first, columns: sort_columns(columns, order[first:]), data, n_threads)
        self._set_lists(order.ravel(), np.arange(n_features) * n_rows, 0, np.concatenate(n_present), n_rows)

    def _sort_sparse(self, data: Dataset, n_threads: int) -> None:
        entries = SortedEntries(data, n_threads)
        counts, n_missing = np.diff(entries.starts), entries.count(np.isnan(entries.values))
        self._set_lists(
            entries.rows, entries.starts[:-1], entries.count(entries.values < 0), counts - n_missing, counts
        )

    def _set_lists(self, entries: NDArray, *fields: Any) -> None:
        features = np.arange(len(self.categorical))
        self.entries, self.lists = entries, np.column_stack(np.broadcast_arrays(features, *fields)).astype(np.int64)
