# The records of a fitted tree. `fastboost.model` describes them.
cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t


cdef packed struct SplitNode:
    double threshold
    int32_t feature, left, right, category_set
    uint8_t missing_left

cdef struct LeafNode:
    int32_t value
    float weight

cdef tuple tree_arrays(const SplitNode* splits, const LeafNode* leaves, Py_ssize_t n_leaves, const double* values,
                       Py_ssize_t n_values, Py_ssize_t width)
