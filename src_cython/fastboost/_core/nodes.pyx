"""The records of a fitted tree, as NumPy types."""
import numpy as np

from cpython.ref cimport Py_INCREF
from libc.string cimport memcpy

cnp.import_array()


cdef extern from *:
    cnp.ndarray PyArray_Empty(int, cnp.npy_intp*, cnp.dtype, int)  # takes over a reference to the type

SPLIT = np.dtype([("threshold", "f8"), ("feature", "i4"), ("left", "i4"), ("right", "i4"), ("category_set", "i4"),
                  ("missing_left", "u1")])
LEAF = np.dtype([("value", "i4"), ("weight", "f4")])
cdef cnp.dtype VALUE = np.dtype(float)


cdef copied(const void* data, cnp.dtype dtype, Py_ssize_t n, Py_ssize_t width):
    cdef cnp.npy_intp shape[2]
    shape[0], shape[1] = n, width
    Py_INCREF(dtype)
    cdef cnp.ndarray array = PyArray_Empty(2 if width else 1, shape, dtype, 0)
    if n:
        memcpy(cnp.PyArray_DATA(array), data, cnp.PyArray_NBYTES(array))
    return array


cdef tuple tree_arrays(const SplitNode* splits, const LeafNode* leaves, Py_ssize_t n_leaves, const double* values,
                       Py_ssize_t n_values, Py_ssize_t width):
    return copied(splits, SPLIT, n_leaves - 1, 0), copied(leaves, LEAF, n_leaves, 0), copied(values, VALUE, n_values,
                                                                                             width)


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
