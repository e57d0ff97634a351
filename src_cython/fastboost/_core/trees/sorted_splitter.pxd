from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from fastboost._core.trees.sorted_blocks cimport Block
from fastboost._core.common.matrix cimport Matrix
from fastboost._core.trees.splitter cimport Workspace, Node, Segment, Splitter
from fastboost._core.common.thread_pool cimport Task


cdef class SortedSplitter(Splitter):
    cdef const uint32_t[::1] root_entries
    cdef uint32_t[::1] parted_entries  # what the splits of a tree make of those
    cdef const int64_t[:, ::1] root_segments
    cdef const double[::1] sample_weight
    cdef uint8_t[::1] sides
    cdef uint8_t[::1] is_allowed  # by feature; None unless the lists leave zeros out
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
    cdef void share_out(self, Task task, Node* node, int worker, int n_threads) noexcept nogil
    cdef void hand_down(self, Node* parent, int worker, int n_threads) noexcept nogil
    cdef void search_sorted(self, Node* node, int worker, int n_threads) noexcept nogil
    cdef void draw_lists(self, Node* node, Workspace* workspace) noexcept nogil
    cdef bint search_listed(self, const Node* node, Py_ssize_t feature, Workspace* workspace) noexcept nogil
    cdef Py_ssize_t tally(self, const uint32_t* entries, Py_ssize_t start, Py_ssize_t end, Py_ssize_t size,
                          Py_ssize_t limit, double* tallies, Block* blocks) noexcept nogil
    cdef void search_segment(self, const Node* node, const Segment* segment, Workspace* workspace) noexcept nogil
    cdef inline bint is_too_light(self, const Node* node, const Segment* segment, Workspace* workspace) noexcept nogil
    cdef inline void tally_rest(self, const Node* node, Workspace* workspace, Py_ssize_t zeros, Py_ssize_t n,
                                bint has_missing) noexcept nogil
    cdef inline void offer_cut(self, Workspace* workspace, const Segment* segment, double gain, Py_ssize_t n_left,
                               bint zeros_left, bint missing_left) noexcept nogil
    cdef inline void search_blocks(self, const Node* node, const Segment* segment, Workspace* workspace, const Block* blocks,
                                   Py_ssize_t n, Py_ssize_t zeros, bint missing_left) noexcept nogil
    cdef void scan_block(self, const Node* node, const Segment* segment, Workspace* workspace, Py_ssize_t start, Py_ssize_t end,
                         bint zeros_left, bint missing_left) noexcept nogil
    cdef int tally_categories(self, const Node* node, const Segment* segment, Workspace* workspace) noexcept nogil
    cdef void mark_categories(self, Node* node, const Segment* segment, Workspace* workspace) noexcept nogil
    cdef void mark_numbers(self, Node* node, const Segment* segment) noexcept nogil
