cimport cython
from libc.stdint cimport int32_t

from fastboost._core.trees.node cimport Node, TreeSettings


@cython.final
cdef class Targets:
    cdef TreeSettings* tree
    cdef const double[:, ::1] targets
    cdef const double[::1] weights
    cdef double[:, ::1] gradient, hessian
    cdef double[::1] root_centres
    cdef double[:, ::1] heaps  # for the leaves' medians
    cdef readonly object values, impurities  # of the last tree's leaves
    cdef double[:, ::1] value_view
    cdef double[::1] impurity_view

    cdef take(self, TreeSettings* tree, const double[:, ::1] targets, const double[::1] weights)
    cdef void start_tree(self, Node* root, const int32_t* rows, Py_ssize_t n) noexcept nogil
    cdef bint has_lost_digits(self, const Node* node) noexcept nogil
    cdef void centre(self, Node* node) noexcept nogil
    cdef double mean(self, const Node* node, Py_ssize_t output, double* weight) noexcept nogil
    cdef double median(self, const Node* leaf, Py_ssize_t output) noexcept nogil
    cdef make_room(self, Py_ssize_t n_leaves)
    cdef void sum_leaf(self, Node* leaf) noexcept nogil
    cdef double error(self, const Node* leaf, Py_ssize_t output, double value) noexcept nogil
