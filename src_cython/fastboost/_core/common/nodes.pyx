"""The records of a fitted tree as NumPy types, and quick ways to make arrays of them."""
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
    """An empty array of `n` rows, or a flat one if `width` is 0. A stump's round is too short to call `np.empty`."""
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
    """Copy a tree with one value a leaf into arrays of its splits, leaves and values."""
    return (copied(splits, SPLITS, n_leaves - 1, 0), copied(leaves, LEAVES, n_leaves, 0),
            copied(values, DOUBLES, n_leaves, 1))


def to_frequencies(double[:, ::1] weights, LeafNode[::1] leaves, bint vote):
    """Turn the class weights of a tree's leaves into the values that the model keeps, in place.

    A leaf of one class needs no row of values, so it holds the complement of that class. With `vote`, every leaf does
    so for its heaviest class. The other leaves' frequencies move to the first rows of `weights`. Returns their number.
    """
    cdef Py_ssize_t leaf, k, best, n_mixed = 0
    cdef double total
    with nogil:
        for leaf in range(leaves.shape[0]):
            best, total = 0, 0
            for k in range(weights.shape[1]):
                best = k if weights[leaf, k] > weights[leaf, best] else best
                total += weights[leaf, k]
            leaves[leaf].value = <int32_t>~best
            if weights[leaf, best] < total and not vote:
                for k in range(weights.shape[1]):
                    weights[n_mixed, k] = weights[leaf, k] / total
                leaves[leaf].value = <int32_t>n_mixed
                n_mixed += 1
    return n_mixed
