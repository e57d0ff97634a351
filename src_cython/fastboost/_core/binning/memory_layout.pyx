"""Laying values and bin indices out as the kernels read them."""
import numpy as np

cimport cython
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t

from fastboost._core.simd.vector cimport prefetch
from fastboost._core.stumps.columns cimport ROW_MASK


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
    """Transpose each group of four columns of bin indices."""
    cdef Py_ssize_t group, i, j, n = groups.shape[1]
    cdef const uint16_t* source
    cdef uint16_t* target
    with nogil:
        for group in range(groups.shape[0]):
            source, target = &columns[4 * group, 0], &groups[group, 0, 0]
            for i in range(n):
                for j in range(4):
                    target[4 * i + j] = source[j * n + i]


def transpose(const uint8_t[:, ::1] columns, const int32_t[::1] chosen, Py_ssize_t start, uint8_t[:, ::1] rows):
    """Write the chosen columns, from row `start` on, into the first places of `rows`."""
    cdef Py_ssize_t tile, i, j, n = rows.shape[0], stride = rows.shape[1]
    cdef const uint8_t* source
    cdef uint8_t* target
    with nogil:
        for tile in range(0, n, 256):
            for j in range(chosen.shape[0]):
                source, target = &columns[chosen[j], start + tile], &rows[tile, j]
                for i in range(min(256, n - tile)):
                    target[i * stride] = source[i]


def entries_by_row(const int64_t[::1] starts, const uint32_t[::1] rows, const uint8_t[::1] bins,
                   const int32_t[:, ::1] columns, const int32_t[:, ::1] panels, Py_ssize_t n_rows):
    """List a sparse table's entries by panel and row, each as its place in a histogram. Usual bins are left out.

    The entries come by feature. `columns` and `panels` are a `BinTable`'s. Returns where each row's entries begin in
    each panel, and the entries.
    """
    cdef int64_t[:, ::1] row_starts = np.zeros((panels.shape[0], n_rows + 1), np.int64)
    cdef uint32_t[::1] entries = np.empty(bins.shape[0] + 1, np.uint32)
    cdef Py_ssize_t panel, column, i, row, feature, end = 0
    cdef int writes
    with nogil:
        for panel in range(panels.shape[0]):
            for writes in range(2):  # a counting sort, filled from the back
                for column in range(panels[panel, 1] - 1, panels[panel, 0] - 1, -1):
                    feature = columns[column, 2]
                    for i in range(starts[feature], starts[feature + 1]):
                        if bins[i] != columns[column, 4]:
                            row = rows[i] & ROW_MASK
                            row_starts[panel, row] += 1 - 2 * writes
                            if writes:
                                entries[row_starts[panel, row]] = columns[column, 0] + bins[i]
                if not writes:
                    for row in range(n_rows + 1):
                        row_starts[panel, row] = end = end + row_starts[panel, row]
    return row_starts.base, entries.base


def merge_bins(const uint8_t[::1] first, int n_first, const uint8_t[::1] second, int limit, uint8_t[::1] merged):
    """Number the distinct pairs of two columns of bin indices, of which the first are below `n_first`.

    Returns each pair as 256 * first + second, or None if there are more than `limit`.
    """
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
