# The gradient summed over each bin of each column, kept up to date from round to round.
cimport cython
from libc.stdint cimport int8_t, int32_t, uint16_t

from fastboost._core.stumps.columns cimport Column, ColumnSource
from fastboost._core.common.criteria cimport Sums


cdef enum:
    BLOCK = 4096  # rows in one task
    BOTH_SIGNS = 2


@cython.final
cdef class BinSums:
    cdef ColumnSource source
    cdef int width  # numbers a bin and sign: r, and q if there is a curvature
    cdef const double[::1] r, q
    cdef Sums whole
    # By sign: W+ and W- are `scale` times the stored sums.
    cdef double[:, ::1] stored
    cdef double scale[2]
    cdef Py_ssize_t[::1] offsets
    cdef int32_t[::1] commonest
    # The rows to add next, `factor` times each: in each block, positives from the front and negatives from the back.
    # A count of -1 stands for the whole block.
    cdef uint16_t[::1] entry_rows
    cdef double[:, ::1] entry_values
    cdef int32_t[:, ::1] entry_counts
    cdef Py_ssize_t n_entries
    cdef double factor[2]
    cdef bint fresh
    cdef double drift[2]

    cdef void collect_all(self, Py_ssize_t block, double positive, double negative) noexcept nogil
    cdef void collect(self, Py_ssize_t block, const int8_t* sides, int side) noexcept nogil
    cdef void restart(self, Sums whole) noexcept nogil
    cdef bint reweigh(self, Sums small, Sums large, double small_step, double large_step) noexcept nogil
    cdef void update(self, Py_ssize_t first, int n, const Column* columns, int signs, int worker) noexcept nogil
    cdef void recount(self, Py_ssize_t feature, const Column* column, int skipped, int worker) noexcept nogil
    cdef void load(self, Py_ssize_t feature, int n, double* positive, double* negative, double* q) noexcept nogil
