# The records of a fitted tree, which training writes and prediction reads. `fastboost.model.ensemble` describes their
# fields, and nodes.pyx has the NumPy types that must match them.
cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t


cdef packed struct SplitNode:
    double threshold
    int32_t feature, left, right, category_set
    uint8_t missing_left

cdef struct LeafNode:
    int32_t value
    float weight
    int32_t n_rows

cdef enum Content:  # what an array holds: SplitNode, LeafNode, float64 or uint32
    SPLITS, LEAVES, DOUBLES, WORDS

cdef cnp.ndarray new_array(Content content, Py_ssize_t n, Py_ssize_t width)
cdef tuple tree_arrays(const SplitNode* splits, const LeafNode* leaves, const double* values, Py_ssize_t n_leaves)
