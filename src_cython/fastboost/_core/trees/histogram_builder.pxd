cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fastboost._core.trees.node cimport Node, TreeSettings
from fastboost._core.trees.rounding cimport Magnitudes
from fastboost._core.trees.splitter cimport Splitter
from fastboost._core.trees.words cimport Units, WordLayout


cdef struct BinColumn:  # as in fastboost.binning.bin_table.COLUMN
    int32_t start, n_bins  # its place in a histogram; the last bin of a single feature is for NaN
    int32_t first_feature, n_features  # more than one make a bundle
    int32_t usual_bin  # the fullest, or in a sparse table the bin of 0
    int32_t place  # in `by_column`

cdef struct Chunk:  # some neighbouring columns of one panel: the work of one task
    int32_t first, end, panel

cdef struct Segment:  # a node's part of one shard's rows
    int32_t start, n

cdef struct HistogramState:  # of a node; its totals and its segments follow
    uint64_t* histogram  # NULL unless it is kept for the node's children
    Units units
    Py_ssize_t n_rounded  # the rows of the node that the units were chosen for: this one, or one above it
    uint64_t constant[4]  # a bit for each of the first 256 features: known to hold one value here

cdef struct BuilderWorkspace:
    uint64_t* packed_bins  # all zero between uses
    uint8_t* sparse_column  # one column of a sparse table, written out
    char padding[112]


@cython.final
cdef class HistogramBuilder:
    cdef const TreeSettings* tree
    cdef WordLayout words
    cdef Py_ssize_t n_rows, n_columns, n_words, state_size
    cdef int n_shards
    cdef object all_reduce, cancellation
    # The table
    cdef object arrays
    cdef const BinColumn* columns
    cdef const Chunk* chunks
    cdef const Chunk* panels
    cdef Py_ssize_t n_chunks, n_panels
    cdef const uint8_t[:, ::1] by_column
    cdef const uint8_t[:, :, ::1] by_row  # [panel, row, column in it]; None if that would not pay
    cdef const int64_t[:, ::1] row_starts  # of a sparse table: [panel, row]
    cdef const uint32_t[::1] row_entries
    cdef const int64_t[::1] column_starts  # by feature
    cdef const uint32_t[::1] column_rows  # with flags above `ROW_MASK`
    cdef const uint8_t[::1] column_bins
    # The rows
    cdef int32_t[::1] rows, spare_rows
    cdef uint64_t* row_words
    cdef Units last_units
    cdef Magnitudes* shard_magnitudes
    cdef uint64_t* shard_totals
    cdef uint64_t* partial_histograms
    cdef BuilderWorkspace* own

    cdef prepare(self, Splitter splitter, WordLayout words)
    cdef Py_ssize_t shard_start(self, Py_ssize_t shard) noexcept nogil
    cdef void list_rows(self, Node* root, const int32_t* rows, Py_ssize_t n, Py_ssize_t shard) noexcept nogil
    cdef void list_all_rows(self, Node* root, int n_threads) noexcept nogil
    cdef void take_rows(self, Node* root, const int32_t* rows, Py_ssize_t n, int n_threads) noexcept nogil
    cdef void round_again(self, Node* node, int worker, int n_threads) noexcept nogil
    cdef void round_node(self, void* job, int worker, int n_threads) noexcept nogil
    cdef void round_shard(self, void* job, Py_ssize_t shard, int worker) noexcept nogil
    cdef void sum_rows(self, Node* node) noexcept nogil
    cdef Py_ssize_t n_own_rows(self, const Node* node) noexcept nogil
    cdef const uint8_t* bins_of(self, const Node* node, Py_ssize_t column, Py_ssize_t* stride) noexcept nogil
    cdef void partition(self, Node** nodes, Py_ssize_t n, Py_ssize_t column, const uint8_t* goes_left, int worker,
                        int n_threads) noexcept nogil
    cdef void partition_shard(self, Node* node, Py_ssize_t column, const uint8_t* goes_left, Py_ssize_t shard,
                              int worker) noexcept nogil
    cdef void join(self, const Node* node) noexcept nogil
    cdef int count_by_rows(self, const Node* node, int n_threads) noexcept nogil
    cdef void count_partial(self, const Node* node, int n_partials, Py_ssize_t index, int worker) noexcept nogil
    cdef void fill_chunk(self, const Node* node, Chunk chunk, int n_partials, uint64_t* histogram,
                         int worker) noexcept nogil
    cdef void count_chunk(self, const Node* node, Chunk chunk, int first_shard, int end_shard, uint64_t* histogram,
                          int worker) noexcept nogil
    cdef void count_packed(self, const Node* node, Chunk chunk, int first_shard, int end_shard, uint64_t* histogram,
                           int worker) noexcept nogil
    cdef void flush(self, Chunk chunk, bint adds, uint64_t* histogram, int worker) noexcept nogil
    cdef void fill_usual_bins(self, const Node* node, Chunk chunk, uint64_t* histogram) noexcept nogil
    cdef void count_columns(self, const Node* node, const int32_t* columns, int n, WordLayout words,
                            const int32_t* class_places, uint64_t** histograms, int8_t* seen) noexcept nogil
    cdef bint is_constant(self, const Node* node, Py_ssize_t column) noexcept nogil
    cdef void add_over_workers(self, void* numbers, Py_ssize_t n, bint are_words) noexcept nogil
    cdef void exchange(self, void* numbers, Py_ssize_t n, bint are_words) noexcept with gil


cdef inline HistogramState* state_of(const Node* node) noexcept nogil:
    return <HistogramState*>node.state


cdef inline uint64_t* totals_of(const Node* node) noexcept nogil:
    """All the node's rows, as one bin."""
    return <uint64_t*>(state_of(node) + 1)


cdef inline Segment* segments_of(const Node* node, WordLayout words) noexcept nogil:
    return <Segment*>(totals_of(node) + words.per_bin)
