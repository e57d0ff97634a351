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
