from libc.stdint cimport int8_t, int32_t, uint8_t, uint64_t

from fastboost._core.trees.bin_splitter cimport BinSplitter
from fastboost._core.trees.histogram_builder cimport Chunk
from fastboost._core.trees.node cimport Node
from fastboost._core.trees.screening cimport Screen
from fastboost._core.trees.splitter cimport Search
from fastboost._core.trees.words cimport Units, WordLayout


cdef struct Reading:  # how one thread reads one node's histograms
    WordLayout words
    Units units
    const uint64_t* totals
    Py_ssize_t size
    const int32_t* class_places  # NULL unless the classes that the node lacks are left out

cdef struct SearchWorkspace:
    Reading readings[2]  # for two siblings
    uint64_t* scratch  # the histograms of a few columns, all zero between uses
    double* bounds
    double* cut_gains  # in a screened node: for each four columns, the four gains of cutting after each row
    double* thresholds  # by column, where they are drawn at random
    double* cuts  # the same, lowered if need be so that the node's last bin goes right
    int32_t* candidates
    int32_t* class_places
    uint64_t* present_totals
    double* present_sums
    uint64_t* left_words
    int8_t seen[4][256]
    int occupied[264]
    int bins[264]


cdef class HistogramSearch(BinSplitter):
    cdef SearchWorkspace* own

    cdef void open_reading(self, Node* node, int sibling, bint drops_classes, int worker,
                           int n_threads) noexcept nogil
    cdef void drop_absent_classes(self, const Node* node, int worker) noexcept nogil
    cdef void search_chunk(self, Chunk chunk, const uint64_t* histogram, int sibling, int worker) noexcept nogil
    cdef Py_ssize_t bound_columns(self, Chunk chunk, const uint64_t* histogram, int sibling, int worker) noexcept nogil
    cdef int count_and_search(self, Node* node, const int32_t* columns, int n, bint notes_constants,
                              int worker) noexcept nogil
    cdef bint search_column(self, Py_ssize_t column, const uint64_t* histogram, const int* occupied, int n, int sibling,
                            int worker) noexcept nogil
    cdef void search_bundle(self, Py_ssize_t column, const uint64_t* histogram, const int* occupied, int n, int sibling,
                            int worker) noexcept nogil
    cdef bint search_feature(self, Py_ssize_t feature, const uint64_t* histogram, const int* occupied, int n,
                             int sibling, int worker) noexcept nogil
    cdef bint search_drawn_cut(self, Py_ssize_t feature, const uint64_t* histogram, const int* occupied, int n,
                               int sibling, int worker) noexcept nogil
    cdef double draw_threshold(self, const Search* search, Py_ssize_t feature, int first, int last) noexcept nogil
    cdef Py_ssize_t most_screened_rows(self) noexcept nogil
    cdef void screen_and_search(self, Node* node, int worker) noexcept nogil
    cdef void screen_columns(self, const Node* node, Screen* screen, const int32_t* rows, int first,
                             int worker) noexcept nogil
    cdef void offer_screened(self, const Node* node, const int32_t* rows, int column, int worker) noexcept nogil
