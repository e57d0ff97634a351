cimport cython

from fastboost._core.trees.histogram_splitter cimport HistogramSplitter
from fastboost._core.trees.splitter cimport Node


cdef enum:
    MAX_POOLED = 32  # nodes in one exchange


@cython.final
cdef class AllReduce:
    cdef HistogramSplitter splitter
    cdef object all_reduce, cancellation
    cdef double[::1] message
    # What the running pass tallies, and where to
    cdef Node* tallied[MAX_POOLED]
    cdef double* targets[MAX_POOLED]

    cdef void pool_root(self, Node* root) noexcept nogil
    cdef Py_ssize_t partition(self, Node* node) noexcept nogil
    cdef void pool_children(self, Node** parents, int n, int max_depth) noexcept nogil
    cdef double* write(self, Node* node, bint with_bins, double* entry, int* n_tallied) noexcept nogil
    cdef double* read(self, Node* node, bint with_bins, double* entry) noexcept nogil
    cdef void tally(self, Py_ssize_t index, int worker) noexcept nogil
    cdef void exchange(self, double* end, int n_tallied) noexcept nogil
