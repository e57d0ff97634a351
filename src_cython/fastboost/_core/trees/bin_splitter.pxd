from libc.stdint cimport int32_t, uint8_t, uint64_t

from fastboost._core.trees.histogram_builder cimport Chunk, HistogramBuilder
from fastboost._core.trees.node cimport Node
from fastboost._core.trees.splitter cimport Splitter
from fastboost._core.trees.sums cimport SumsLayout
from fastboost._core.trees.words cimport WordForm, WordLayout


cdef class BinSplitter(Splitter):
    cdef HistogramBuilder builder
    cdef bint is_exact, may_pack, is_on_cluster
    cdef double cells_a_row
    cdef Py_ssize_t n_plain
    cdef int all_bins[256]
    cdef const int32_t[::1] n_bins, bin_starts, column_of, usual_bins
    cdef const double[::1] lows, highs
    cdef const uint8_t[::1] lopsided
    cdef const int32_t[::1] member_slots, spread_starts, spread_members, spread_bins
    cdef const uint8_t[:, ::1] member_bins
    cdef uint64_t** passing  # for each worker, room for a chunk of a histogram that is not kept
    cdef uint64_t** members  # and for the histograms of a bundle's features
    cdef uint64_t* message  # on a cluster, room for `MAX_BATCH` histograms

    cdef WordForm word_form(self, const SumsLayout* layout) noexcept
    cdef uint64_t* passing_histogram(self, Chunk chunk, int worker) noexcept nogil
    cdef void spread_bundle(self, Py_ssize_t column, WordLayout words, const uint64_t* histogram, const int* occupied,
                            int n, const uint64_t* totals, uint8_t* touched, int worker) noexcept nogil
    cdef Py_ssize_t read_totals(self, Node* node) noexcept nogil
    cdef void set_threshold(self, Node* node) noexcept nogil
    cdef void find_sides(self, const Node* node, uint8_t* goes_left) noexcept nogil
    cdef bint holds_all(self, Node** splits, Py_ssize_t n_splits) noexcept nogil
