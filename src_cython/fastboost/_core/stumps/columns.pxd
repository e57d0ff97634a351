# How the stump search reads its features. A column is sorted by value and cut into bins. The search sums the gradient
# by bin, and asks for the sorted rows of only those bins that may hold the best threshold.
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t


cdef extern from *:
    # An entry of a sorted column: a row, flagged if its value is above the one before.
    const uint32_t NEW_VALUE "0x80000000u"
    const uint32_t ROW_MASK "0x1fffffffu"

cdef enum:
    GROUP = 4  # neighbouring features whose bin indices lie side by side, so that one load serves them all

cdef struct StumpColumn:
    const uint16_t* bin_indices  # row i is in bin bin_indices[GROUP * i]
    const int32_t* starts  # where each bin starts in sorted order, and where the last ends
    const uint8_t* divisible  # whether a bin holds several values
    int n_bins  # bin number `n_bins` holds the NaNs
    bint categorical  # then each bin is one category


cdef class ColumnSource:
    cdef readonly Py_ssize_t n_rows, n_features
    cdef readonly Py_ssize_t widest_bin  # the most rows in a divisible bin
    cdef readonly bint is_sorted  # whether `sorted_rows` costs nothing
    cdef readonly object bin_counts  # a limit on each feature's `n_bins`

    # A source may store its columns, or compute them into the worker's scratch space. A computed column stays valid
    # until that worker reads a feature of another group, and its sorted rows until it asks for another feature's.
    cdef StumpColumn read(self, Py_ssize_t feature, int worker) noexcept nogil
    cdef const uint32_t* sorted_rows(self, Py_ssize_t feature, int bin, int worker) noexcept nogil
    cdef double value(self, Py_ssize_t feature, Py_ssize_t row) except? -1


cdef inline double between(double low, double high) noexcept nogil:
    """A threshold that `low` meets and `high` exceeds."""
    cdef double middle = low / 2 + high / 2
    return middle if low <= middle < high else low
