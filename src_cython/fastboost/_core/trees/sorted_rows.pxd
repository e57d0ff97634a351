from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from fastboost._core.common.matrix cimport Matrix
from fastboost._core.common.thread_pool cimport Task
from fastboost._core.trees.node cimport Node
from fastboost._core.trees.sorted_lists cimport SortedList, SortedLists
from fastboost._core.trees.splitter cimport Search, Splitter


cdef extern from *:
    const double TIE "1e-12"  # gains that differ by less than this share of themselves, as in the stump search

cdef struct ListJob:
    void* splitter
    const SortedLists* node
    SortedLists* children[2]
    Py_ssize_t batch  # lists in a task

cdef struct ListWorkspace:
    uint32_t* spare_entries
    double* spare_row
    void** adopted_entries  # a chain of the memory for the nodes that were taken over
    char padding[104]


cdef class SortedRows(Splitter):
    cdef const uint32_t[::1] root_entries  # None if this splitter only adopts nodes
    cdef const int64_t[:, ::1] root_lists
    cdef uint32_t[::1] tree_entries  # what the splits of a tree make of the root's
    cdef int32_t[::1] rows, spare_rows  # a node's rows begin at its `start`
    cdef uint8_t[::1] sides
    cdef uint8_t[::1] is_allowed  # by feature; None unless the lists leave zeros out
    cdef double[:, ::1] statistics  # each row as `add_row` takes it
    cdef ListWorkspace* own
    # The raw values: a dense matrix, or the columns of a sparse one
    cdef const int32_t[::1] matrix_rows
    cdef object dense
    cdef Matrix matrix
    cdef const int64_t[::1] indptr
    cdef const int32_t[::1] indices
    cdef const double[::1] data

    cdef void free_adopted(self) noexcept nogil
    cdef void* allocate(self, Py_ssize_t size) noexcept nogil
    cdef double value(self, Py_ssize_t feature, Py_ssize_t row) noexcept nogil
    cdef void lay_out(self, const int32_t* rows, Py_ssize_t start, Py_ssize_t end) noexcept nogil
    cdef void sum_rows(self, Node* node, int worker) noexcept nogil
    cdef void sort_rows(self, Node* node, int worker) noexcept nogil
    cdef bint is_whole_table(self, const SortedLists* node) noexcept nogil
    cdef void for_each_list(self, Task task, ListJob job, int worker, int n_threads) noexcept nogil
    cdef void hand_down(self, const SortedLists* parent, SortedLists* left, SortedLists* right, int worker,
                        int n_threads) noexcept nogil
    cdef Py_ssize_t partition(self, Node* node) noexcept nogil
    cdef void mark_categories(self, const Node* node, const SortedList* column) noexcept nogil
    cdef void mark_numbers(self, Node* node, const SortedList* column) noexcept nogil
    cdef void sum_children(self, const Node* parent, int worker) noexcept nogil
    cdef bint is_searchable(self, const Node* node) noexcept nogil
    cdef void search(self, Node* node, int worker, int n_threads) noexcept nogil
    cdef void search_list(self, const SortedLists* node, const SortedList* column, int worker) noexcept nogil
    cdef Py_ssize_t draw_cut(self, const Search* search, const SortedLists* node, const SortedList* column,
                             double* threshold) noexcept nogil
