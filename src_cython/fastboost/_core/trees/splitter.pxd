from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fastboost._core.common.criteria cimport Ranked
from fastboost._core.trees.sums cimport COUNTED_PAIR, PAIR, SumsLayout, clear, copy
from fastboost._core.common.thread_pool cimport Cancellation


cdef struct Segment:  # one feature's rows in sorted order; those left out hold 0
    int64_t feature, start, n_negative, n_present, n  # NaNs come last

cdef struct Choice:
    double gain
    int feature  # -1: no split
    int64_t cut  # a bin, or a place in sorted order, or a number of ranked categories
    int ranking  # the class or output that ranked them
    bint missing_left
    uint64_t left_bins[4]  # of a category split among bins

cdef struct Node:
    Node* children[2]
    Py_ssize_t start, n  # its part of the splitter's `rows`
    Py_ssize_t size  # its rows on all shards; n, if there is only one
    int depth, index
    bint is_pruned
    uint64_t seed
    double sample_weight, gain, surplus, threshold
    Choice choice
    uint32_t* category_set
    double* tally
    # What a splitter keeps for the node's children
    uint64_t constant[4]  # flags for the first 256 features: known to hold one value here
    double* bins
    double bins_scale  # the weight of the rows that `bins` was summed over, before any subtraction
    uint32_t* entries  # the memory that `segments` point into
    uint32_t* own_entries  # the same, in the node that allocated it
    Segment* segments
    Py_ssize_t n_segments, n_entries
    bint is_exact  # whether every feature that varies has a segment

cdef struct Workspace:  # one thread's scratch space
    Choice* choices  # the best cuts so far: all that may yet tie, by sibling
    int n_choices[2]
    double floor[2]
    double* items
    double* blocks
    uint32_t* spare_entries
    double* left
    double* right
    double* missing
    double* gains
    int* order
    Ranked* ranked
    int32_t* features  # to draw from
    Py_ssize_t n_features
    int32_t* swaps
    double* spare_bins  # a chain of unused `Node.bins`
    Py_ssize_t work  # since the last look for Ctrl-C
    char padding[64]


cdef class Splitter:
    cdef SumsLayout t
    cdef Py_ssize_t n_rows, n_features, n_drawn
    cdef int n_threads
    cdef bint failed  # an allocation
    cdef int32_t[::1] rows, spare_rows
    cdef double[:, ::1] statistics, gathered  # by row, and in the order of `rows`
    cdef const uint8_t[::1] categorical
    cdef double* block_tallies
    cdef int counting[256]  # 0, 1, 2 and so on: the order of items that are in order
    cdef Workspace* workspaces
    cdef list memory
    cdef Cancellation cancellation

    cdef void* reserve(self, Py_ssize_t size) except NULL
    cdef void* allocate(self, Py_ssize_t size) noexcept nogil
    cdef prepare(self, SumsLayout t, int n_threads)
    cdef void allow(self, const int32_t[::1] features, Py_ssize_t n_drawn) noexcept
    cdef void plant(self, Node* root) noexcept nogil
    cdef void search(self, Node* parent, Node* small, Node* large, int wanted, int worker, int n_threads) noexcept nogil
    cdef Py_ssize_t partition(self, Node* node, int worker, int n_threads) noexcept nogil
    cdef void release(self, Node* node, int worker) noexcept nogil

    cdef bint is_cancelled(self, Workspace* workspace, Py_ssize_t work) noexcept nogil
    cdef void gather(self, Node* node, bint keep, int n_threads) noexcept nogil
    cdef inline double* block_tally(self, const Node* node, Py_ssize_t block) noexcept nogil
    cdef void gather_span(self, Py_ssize_t start, Py_ssize_t n, bint keep, double* out) noexcept nogil
    cdef void open_search(self, int worker, int n_threads) noexcept nogil
    cdef Choice* offer(self, Workspace* workspace, int sibling, Py_ssize_t feature, double gain) noexcept nogil
    cdef void close_search(self, Node* node, int sibling, int worker, int n_threads) noexcept nogil
    cdef Py_ssize_t draw(self, Workspace* workspace, const Node* node, Py_ssize_t number, Py_ssize_t n_tried) noexcept nogil
    cdef void put_back(self, Workspace* workspace, Py_ssize_t n_drawn) noexcept nogil
    cdef void rank(self, Workspace* workspace, const double* items, int n, int ranking) noexcept nogil
    cdef Choice* search_categories(self, Workspace* workspace, const Node* node, int sibling, Py_ssize_t feature,
                                   const double* items, int n) noexcept nogil
    cdef void name_categories(self, Node* node, const int* members, int n) noexcept nogil


cdef inline uint64_t mixed(uint64_t x) noexcept nogil:
    """The SplitMix64 hash. Each node draws from its own seed, so the order of growth does not matter."""
    x += 0x9e3779b97f4a7c15ULL
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL
    x = (x ^ x >> 27) * 0x94d049bb133111ebULL
    return x ^ x >> 31


cdef inline void start_left(const SumsLayout* t, Workspace* workspace, const double* missing, bint missing_left) noexcept nogil:
    clear(COUNTED_PAIR if t.layout == PAIR else t.layout, t.width, workspace.left)
    if missing_left:
        copy(t.width, workspace.left, missing)


cdef inline int first_to_reach(const double* gains, double floor) noexcept nogil:
    cdef int i = 0
    while gains[i] < floor:
        i += 1
    return i
