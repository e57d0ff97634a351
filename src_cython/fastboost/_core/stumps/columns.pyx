"""Where the stump search gets its columns.

A table's columns are sorted and binned once, and stored. Cascade training has a source of its own, which computes them.
"""
import numpy as np


cdef class ColumnSource:
    """The interface, which columns.pxd describes."""

    cdef StumpColumn read(self, Py_ssize_t feature, int worker) noexcept nogil:
        pass

    cdef const uint32_t* sorted_rows(self, Py_ssize_t feature, int bin, int worker) noexcept nogil:
        pass

    cdef double value(self, Py_ssize_t feature, Py_ssize_t row) except? -1:
        raise NotImplementedError


cdef class StoredColumns(ColumnSource):
    """The columns of a `fastboost.binning.sorted_columns.Ranks`."""

    cdef const uint16_t[:, :, ::1] bin_indices  # by group, row, and feature within the group
    cdef const uint32_t[:, ::1] order
    cdef const int32_t[::1] starts, n_bins
    cdef const uint8_t[::1] divisible, categorical
    cdef const Py_ssize_t[::1] offsets  # where each feature's part of `starts` and `divisible` begins
    cdef const int32_t[::1] rows
    cdef object matrix

    def __init__(self, ranks):
        self.bin_indices, self.order = ranks.bin_indices, ranks.order
        self.starts, self.divisible = ranks.starts, ranks.divisible
        self.n_bins = self.bin_counts = ranks.n_bins
        self.offsets, self.categorical = ranks.offsets, ranks.categorical.view(np.uint8)
        self.matrix, self.rows = ranks.matrix, ranks.rows
        self.is_sorted = True
        self.n_features, self.n_rows = ranks.order.shape
        self.widest_bin = np.diff(ranks.starts).max(initial=0, where=ranks.divisible[:len(ranks.starts) - 1] != 0)

    cdef StumpColumn read(self, Py_ssize_t feature, int worker) noexcept nogil:
        cdef Py_ssize_t offset = self.offsets[feature]
        return StumpColumn(&self.bin_indices[feature // GROUP, 0, feature % GROUP], &self.starts[offset],
                           &self.divisible[offset], self.n_bins[feature], self.categorical[feature])

    cdef const uint32_t* sorted_rows(self, Py_ssize_t feature, int bin, int worker) noexcept nogil:
        return &self.order[feature, 0] + self.starts[self.offsets[feature] + bin]

    cdef double value(self, Py_ssize_t feature, Py_ssize_t row) except? -1:
        return self.matrix[self.rows[row], feature]
