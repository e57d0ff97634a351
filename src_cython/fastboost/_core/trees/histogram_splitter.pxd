cimport cython
from libc.stdint cimport int8_t, int32_t, uint8_t

from fastboost._core.trees.partition cimport Parting, Test
from fastboost._core.trees.sorted_splitter cimport SortedSplitter
from fastboost._core.trees.splitter cimport Workspace, Node


cdef enum:
    PANEL = 32  # the most columns in a panel, as in fastboost.binning.tree_bins
    BLOCK_ROWS = 2048

cdef struct Job:
    void* splitter
    Node* small
    Node* large
    int wanted
    bint subtract  # `large.bins` holds the parent's

cdef struct Scratch:
    double* tallies  # a group's columns of 256, all zero between uses
    int8_t seen[4][256]
    int occupied[264]
    uint8_t block[BLOCK_ROWS * PANEL]  # some rows of a panel, side by side


@cython.final
cdef class HistogramSplitter(SortedSplitter):
    cdef const uint8_t[:, ::1] codes  # by column
    cdef const uint8_t[:, :, ::1] panels  # [panel, row, column in it]; None where few features are drawn
    cdef const int32_t[::1] code_starts, n_bins, bin_starts, column_of, member_starts, slots, usual_bins
    cdef const int32_t[::1] spread_starts, spread_members, spread_bins
    cdef const uint8_t[:, ::1] bin_of
    cdef const uint8_t[::1] lopsided, is_even
    cdef const double[::1] lows, highs
    cdef Py_ssize_t n_columns, bins_size, stored_from
    cdef bint divisible
    cdef Scratch* scratch

    cdef void take_bins(self, Node* node, int worker) noexcept nogil
    cdef void search_bins(self, Job job, int worker, int n_threads) noexcept nogil
    cdef void search_stored(self, Node* node, int worker) noexcept nogil
    cdef void search_drawn(self, Node* node, int worker) noexcept nogil
    cdef inline bint is_spent(self, Node* node, Py_ssize_t feature) noexcept nogil
    cdef Py_ssize_t search_features(self, Node* node, const Py_ssize_t* features, Py_ssize_t n,
                                    int worker) noexcept nogil
    cdef const double* in_order(self, const Node* node) noexcept nogil
    cdef void wipe(self, double* tallies, const int* occupied, Py_ssize_t n) noexcept nogil
    cdef void tally_panel(self, const Node* node, Py_ssize_t panel, double* bins, int worker) noexcept nogil
    cdef void search_panel(self, const Job* job, Py_ssize_t panel, int worker) noexcept nogil
    cdef void search_group(self, const Job* job, Py_ssize_t first, const uint8_t* codes, int worker) noexcept nogil
    cdef void search_dense(self, Workspace* workspace, const Node* node, int sibling, Py_ssize_t first,
                           double** tallies) noexcept nogil
    cdef void search_column(self, Workspace* workspace, const Node* node, int sibling, Py_ssize_t column, const double* tallies,
                            const int* occupied, int n) noexcept nogil
    cdef void search_feature(self, Workspace* workspace, const Node* node, int sibling, Py_ssize_t feature, const double* tallies,
                             const int* occupied, int n) noexcept nogil
    cdef Test test_of(self, Node* node) noexcept nogil
    cdef Parting move_rows(self, const Node* node, const Test* test, int n_threads) noexcept nogil
    cdef void describe_threshold(self, Node* node, Parting parting) noexcept nogil
    cdef void describe_categories(self, Node* node, Py_ssize_t n_left, const Test* test,
                                  Scratch* scratch) noexcept nogil
