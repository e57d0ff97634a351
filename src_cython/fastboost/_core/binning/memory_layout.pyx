"""Laying values and codes out as the kernels read them."""
import numpy as np

cimport cython
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t

from fastboost._core.simd.vector cimport prefetch


def read_columns(const cython.floating[:, :] block, const int32_t[::1] rows, cython.floating[:, ::1] columns):
    """Transpose the chosen rows of `block`."""
    cdef Py_ssize_t tile, i, j, n = rows.shape[0]
    with nogil:
        for tile in range(0, n, 64):
            for i in range(tile + 64, min(tile + 128, n)):
                prefetch(&block[rows[i], 0])
            for j in range(block.shape[1]):
                for i in range(tile, min(tile + 64, n)):
                    columns[j, i] = block[rows[i], j]


def interleave(const uint16_t[:, ::1] columns, uint16_t[:, :, ::1] groups):
    """Transpose each group of four columns of codes."""
    cdef Py_ssize_t group, i, j, n = groups.shape[1]
    cdef const uint16_t* source
    cdef uint16_t* target
    with nogil:
        for group in range(groups.shape[0]):
            source, target = &columns[4 * group, 0], &groups[group, 0, 0]
            for i in range(n):
                for j in range(4):
                    target[4 * i + j] = source[j * n + i]


def transpose(const uint8_t[:, ::1] columns, uint8_t[:, ::1] rows):
    """Into the first places of each row."""
    cdef Py_ssize_t tile, i, j, n = columns.shape[1]
    with nogil:
        for tile in range(0, n, 64):
            for j in range(columns.shape[0]):
                for i in range(tile, min(tile + 64, n)):
                    rows[i, j] = columns[j, i]


def merge_codes(const uint8_t[::1] first, int n_first, const uint8_t[::1] second, int limit, uint8_t[::1] merged):
    """Number the distinct pairs of two columns of codes. Returns each pair as 256 * first + second, or None if they
    are more than `limit`. The first codes are below `n_first`."""
    cdef int16_t[::1] numbers = np.full(256 * n_first, -1, np.int16)
    cdef int32_t[::1] pairs = np.empty(limit, np.int32)
    cdef Py_ssize_t i, pair, n_pairs = 0
    for i in range(first.shape[0]):
        pair = 256 * first[i] + second[i]
        if numbers[pair] < 0:
            if n_pairs == limit:
                return None
            numbers[pair], pairs[n_pairs] = n_pairs, pair
            n_pairs += 1
        merged[i] = <uint8_t>numbers[pair]
    return pairs.base[:n_pairs]
