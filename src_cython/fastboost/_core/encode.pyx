"""Sorting a column once, and cutting it into bins that never part equal values."""
import numpy as np

cimport cython
from libc.math cimport M_PI, isnan, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport qsort

from fastboost._core.columns cimport NEW_VALUE, ROW_MASK
from fastboost._core.vector cimport bits, highest_bit, larger, lowest_bit


ctypedef fused Code:
    uint8_t
    uint16_t

cdef uint64_t MISSING = <uint64_t>-1
# Packed keys have 61 bits and this marker, which makes them ordinary positive doubles: NumPy sorts those fastest.
cdef uint64_t MARKER = <uint64_t>1 << 61


def read_keys(const cython.floating[:, :] block, const int32_t[::1] rows, uint64_t[:, ::1] keys):
    """Transpose the chosen rows of `block` into integers that sort as the values do, with NaN last."""
    cdef Py_ssize_t tile, i, j, n = rows.shape[0]
    cdef double value
    cdef uint64_t key
    with nogil:
        for tile in range(0, n, 256):
            for j in range(block.shape[1]):
                for i in range(tile, min(tile + 256, n)):
                    value = block[rows[i], j] + 0.0  # -0.0 becomes 0.0
                    key = bits(value)
                    keys[j, i] = MISSING if isnan(value) else (-key if <int64_t>key < 0 else key | ~(MISSING >> 1))


cdef int compare_keys(const void* a, const void* b) noexcept nogil:
    return ((<uint64_t*>a)[0] > (<uint64_t*>b)[0]) - ((<uint64_t*>a)[0] < (<uint64_t*>b)[0])


def sort_rows(const uint64_t[::1] keys, uint32_t[::1] order):
    """Write the rows in the order of their keys, flagging each that starts a new value. Returns how many are not NaN.

    Key and row share one word, so that a plain vectorised sort does the work.
    """
    cdef Py_ssize_t i, n = keys.shape[0], n_present = 0
    cdef uint64_t low = MISSING, high = 0, used = 0, key
    cdef int row_bits = highest_bit(n) + 1, n_spare, n_dropped
    words = np.empty(n, np.uint64)
    cdef uint64_t[::1] packed = words
    with nogil:
        for i in range(n):
            key = keys[i]
            low = min(low, key)
            high = max(high, 0 if key == MISSING else key)
            used |= 0 if key == MISSING else key
            n_present += key != MISSING
        n_spare = lowest_bit(used | MARKER)
        high = max(high, low) - low
        n_dropped = max(n_spare, highest_bit(high | 1) + 1 + row_bits - 60)
        for i in range(n):
            key = (high >> n_dropped) + 1 if keys[i] == MISSING else (keys[i] - low) >> n_dropped
            packed[i] = MARKER | key << row_bits | i
    words.view(np.float64).sort()
    with nogil:
        order[0] = (packed[0] & ((<uint64_t>1 << row_bits) - 1)) | NEW_VALUE
        for i in range(1, n):
            order[i] = (packed[i] & ((<uint64_t>1 << row_bits) - 1)) | (
                NEW_VALUE if (packed[i] ^ packed[i - 1]) >> row_bits else 0)
        if n_dropped > n_spare:
            settle_ties(&keys[0], low, n_dropped, n_present, &packed[0], &order[0])
    return n_present


cdef void settle_ties(const uint64_t* keys, uint64_t low, int n_dropped, Py_ssize_t n, uint64_t* scratch,
                      uint32_t* order) noexcept nogil:
    """Sort each run of rows that tied by the key bits that did not fit in the word."""
    cdef Py_ssize_t i, start = 0, end
    cdef uint64_t row
    cdef bint ordered
    while start < n:
        end = start + 1
        while end < n and not order[end] & NEW_VALUE:
            end += 1
        if end - start > 1:
            ordered = True
            for i in range(end - start):
                row = order[start + i] & ROW_MASK
                scratch[i] = ((keys[row] - low) & ((<uint64_t>1 << n_dropped) - 1)) << 29 | row
                ordered &= i == 0 or scratch[i - 1] < scratch[i]
            if not ordered:
                qsort(scratch, end - start, sizeof(uint64_t), compare_keys)
            for i in range(end - start):
                order[start + i] = (scratch[i] & ROW_MASK) | (
                    NEW_VALUE if i == 0 or (scratch[i] ^ scratch[i - 1]) >> 29 else 0)
        start = end


def cut_bins(const uint32_t[::1] order, Py_ssize_t n_present, const double[::1] weights, Py_ssize_t max_bins,
             bint fine_tails, int32_t[::1] starts, uint8_t[::1] divisible, Code[::1] codes):
    """Cut sorted rows into at most `max_bins` bins of like weight, and a last one for NaN. Returns how many, without it.

    Each value has its own bin if there are enough, and a heavy value always has. With `fine_tails`, bins narrow
    towards both ends, where a few rows move a split's gain most.
    """
    cdef Py_ssize_t i, start = 0, end, n_values = 0, n_bins = 0, n = order.shape[0]
    cdef double whole = 0, before = 0, filled = 0, target = 0, run
    cdef bint weighted = weights is not None
    with nogil:
        for i in range(n_present):
            n_values += order[i] >> 31
        if weighted:
            for i in range(n_present):
                whole += weights[order[i] & ROW_MASK]
        else:
            whole = n_present
        while start < n_present:
            end = start + 1
            while end < n_present and not order[end] & NEW_VALUE:
                end += 1
            run = 0 if weighted else end - start
            if weighted:
                for i in range(start, end):
                    run += weights[order[i] & ROW_MASK]
            if n_bins < max_bins and (larger(filled, run) >= target or n_values <= max_bins - n_bins):
                if fine_tails:
                    target = sqrt((before + 1) * (whole - before)) * M_PI / max_bins
                else:
                    target = (whole - before) / (max_bins - n_bins) * (1 - 1e-9)
                starts[n_bins], divisible[n_bins], filled = <int32_t>start, False, 0
                n_bins += 1
            else:
                divisible[n_bins - 1] = True
            for i in range(start, end):
                codes[order[i] & ROW_MASK] = <Code>(n_bins - 1)
            filled += run
            before += run
            n_values -= 1
            start = end
        starts[n_bins], starts[n_bins + 1], divisible[n_bins] = <int32_t>n_present, <int32_t>n, False
        for i in range(n_present, n):
            codes[order[i] & ROW_MASK] = <Code>n_bins
    return n_bins
