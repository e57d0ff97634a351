"""The records of a fitted tree, as NumPy types."""
import numpy as np

from cpython.ref cimport Py_INCREF
from libc.string cimport memcpy

cnp.import_array()


cdef extern from *:
    cnp.ndarray PyArray_Empty(int, cnp.npy_intp*, cnp.dtype, int)  # takes over a reference to the type

SPLIT = np.dtype([("threshold", "f8"), ("feature", "i4"), ("left", "i4"), ("right", "i4"), ("category_set", "i4"),
                  ("missing_left", "u1")])
LEAF = np.dtype([("value", "i4"), ("weight", "f4"), ("n_rows", "i4")])
cdef tuple TYPES = (SPLIT, LEAF, np.dtype(float), np.dtype(np.uint32))


cdef cnp.ndarray new_array(Content content, Py_ssize_t n, Py_ssize_t width):
    """Far quicker than a call of `np.empty`. A width of 0 makes it flat."""
    cdef cnp.npy_intp shape[2]
    shape[0], shape[1] = n, width
    Py_INCREF(TYPES[content])
    return PyArray_Empty(2 if width else 1, shape, TYPES[content], 0)


cdef copied(const void* data, Content content, Py_ssize_t n, Py_ssize_t width):
    cdef cnp.ndarray array = new_array(content, n, width)
    if n:
        memcpy(cnp.PyArray_DATA(array), data, cnp.PyArray_NBYTES(array))
    return array


cdef tuple tree_arrays(const SplitNode* splits, const LeafNode* leaves, const double* values, Py_ssize_t n_leaves):
    return (copied(splits, SPLITS, n_leaves - 1, 0), copied(leaves, LEAVES, n_leaves, 0),
            copied(values, DOUBLES, n_leaves, 1))


def to_frequencies(double[:, ::1] weights, LeafNode[::1] leaves, bint vote):
    """Point each leaf of one class, or with `vote` every leaf, at its class. Move the others' frequencies to the first
    rows of `weights`, and return how many they are."""
    cdef Py_ssize_t leaf, k, best, n_mixed = 0
    cdef double total
    with nogil:
        for leaf in range(leaves.shape[0]):
            best, total = 0, 0
            for k in range(weights.shape[1]):
                best, total = k if weights[leaf, k] > weights[leaf, best] else best, total + weights[leaf, k]
            leaves[leaf].value = <int32_t>~best
            if weights[leaf, best] < total and not vote:
                for k in range(weights.shape[1]):
                    weights[n_mixed, k] = weights[leaf, k] / total
                leaves[leaf].value, n_mixed = <int32_t>n_mixed, n_mixed + 1
    return n_mixed
