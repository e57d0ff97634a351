"""Where the stump search gets its columns."""
import numpy as np


cdef class ColumnSource:
    cdef Column read(self, Py_ssize_t feature, int worker) noexcept nogil:
        pass

    cdef const uint32_t* sorted_rows(self, Py_ssize_t feature, int bin, int worker) noexcept nogil:
        pass

    cdef double value(self, Py_ssize_t feature, Py_ssize_t row) except? -1:
        raise NotImplementedError


cdef class StoredColumns(ColumnSource):
    """The columns of a `fastboost.binning.sorted_columns.Ranks`."""

    cdef const uint16_t[:, :, ::1] codes
    cdef const uint32_t[:, ::1] order
    cdef const int32_t[::1] starts, n_bins
    cdef const uint8_t[::1] divisible, categorical
    cdef const Py_ssize_t[::1] offsets
    cdef const int32_t[::1] rows
    cdef object matrix

    def __init__(self, ranks):
        self.codes, self.order, self.starts, self.divisible = ranks.codes, ranks.order, ranks.starts, ranks.divisible
        self.n_bins = self.bin_counts = ranks.n_bins
        self.offsets, self.categorical = ranks.offsets, ranks.categorical.view(np.uint8)
        self.matrix, self.rows = ranks.matrix, ranks.rows
        self.is_sorted = True
        self.n_features, self.n_rows = ranks.order.shape
        self.widest_bin = np.diff(ranks.starts).max(initial=0, where=ranks.divisible[:len(ranks.starts) - 1] != 0)

    cdef Column read(self, Py_ssize_t feature, int worker) noexcept nogil:
        cdef Py_ssize_t offset = self.offsets[feature]
        return Column(&self.codes[feature // GROUP, 0, feature % GROUP], &self.starts[offset], &self.divisible[offset],
                      self.n_bins[feature], self.categorical[feature])

    cdef const uint32_t* sorted_rows(self, Py_ssize_t feature, int bin, int worker) noexcept nogil:
        return &self.order[feature, 0] + self.starts[self.offsets[feature] + bin]

    cdef double value(self, Py_ssize_t feature, Py_ssize_t row) except? -1:
        return self.matrix[self.rows[row], feature]
