# The gradient summed over each bin of each column, kept up to date from round to round. See histograms.pyx.
cimport cython
from libc.stdint cimport int8_t, int32_t, uint16_t

from fastboost._core.common.criteria cimport Sums
from fastboost._core.stumps.columns cimport StumpColumn, ColumnSource


cdef enum:
    BLOCK = 4096  # rows in one task; a row's place in its block fits 16 bits


@cython.final
cdef class StumpHistograms:
    cdef ColumnSource source
    cdef const double[::1] gradient, hessian  # by row
    cdef Sums whole  # over all rows
    # A feature has a histogram for each shard of the rows and each sign: 0 for a positive gradient, 1 for a negative.
    # W+ and W- are `scale` times the stored sums.
    cdef double[:, :, ::1] stored
    cdef double scale[2]
    cdef double drift[2]  # a bound on the rounding error of each sign's sums; see `reweigh`
    cdef int width  # numbers in a bin: the gradient, and the hessian if there is one
    cdef Py_ssize_t[::1] offsets  # of each feature's first bin
    cdef int32_t[::1] commonest  # each feature's fullest bin, if the source is sorted
    cdef Py_ssize_t[::1] recount_work  # what it costs to sum the feature's other bins in sorted order
    # The entries are the rows that the next update adds, `factor` times each. A block lists its positives from the
    # front, and its negatives from the back. A count of -1 stands for the whole block, which is then not listed.
    cdef uint16_t[::1] entry_rows
    cdef double[:, ::1] entry_values
    cdef int32_t[:, ::1] entry_counts  # by block and sign
    cdef Py_ssize_t n_entries
    cdef double factor[2]
    cdef bint fresh  # whether the next update starts from zero

    cdef void collect_all(self, Py_ssize_t block, double positive, double negative) noexcept nogil
    cdef void collect(self, Py_ssize_t block, const int8_t* sides, int side) noexcept nogil
    cdef void restart(self, Sums whole) noexcept nogil
    cdef bint reweigh(self, Sums small, Sums large, double small_step, double large_step) noexcept nogil
    cdef bint has_news(self) noexcept nogil
    cdef void update_group(self, Py_ssize_t first, int n, const StumpColumn* columns, int worker) noexcept nogil
    cdef void update_shard(self, Py_ssize_t shard, int worker) noexcept nogil
    cdef void add_group(self, Py_ssize_t first, int n, const uint16_t* bin_indices, Py_ssize_t shard,
                        Py_ssize_t first_block, Py_ssize_t end_block) noexcept nogil
    cdef bint is_mostly_one_bin(self, Py_ssize_t first, int n) noexcept nogil
    cdef void recount(self, Py_ssize_t feature, const StumpColumn* column, int skipped, int worker) noexcept nogil
    cdef void load(self, Py_ssize_t feature, int n, double* positive, double* negative, double* hessian) noexcept nogil
