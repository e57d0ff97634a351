from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from fastboost._core.predictor cimport Matrix
from fastboost._core.splitter cimport Desk, Node, Segment, Splitter


cdef class SortedSplitter(Splitter):
    cdef const uint32_t[::1] root_entries
    cdef const int64_t[:, ::1] root_segments
    cdef const double[::1] sample_weight
    cdef uint8_t[::1] sides
    cdef Py_ssize_t most_categories
    # The raw values: a dense matrix, or the columns of a sparse one
    cdef const int32_t[::1] matrix_rows
    cdef object dense
    cdef Matrix matrix
    cdef const int64_t[::1] indptr
    cdef const int32_t[::1] indices
    cdef const double[::1] data

    cdef double value(self, Py_ssize_t feature, Py_ssize_t row) noexcept nogil
    cdef double weigh(self, const int32_t* rows, Py_ssize_t n) noexcept nogil
    cdef void settle_missing(self, Node* node, Py_ssize_t n_left) noexcept nogil
    cdef void sort_node(self, Node* node, int worker) noexcept nogil
    cdef void inherit(self, const Node* parent, Node* child, uint8_t side) noexcept nogil
    cdef void search_sorted(self, Node* node, int worker, int n_threads) noexcept nogil
    cdef void search_segment(self, const Node* node, const Segment* segment, Desk* desk) noexcept nogil
    cdef int tally_categories(self, const Node* node, const Segment* segment, Desk* desk) noexcept nogil
    cdef void mark_categories(self, Node* node, const Segment* segment, Desk* desk) noexcept nogil
    cdef void mark_numbers(self, Node* node, const Segment* segment) noexcept nogil
