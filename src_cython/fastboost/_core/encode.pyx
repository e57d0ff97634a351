"""Sorting a column once, and cutting it into bins that never part equal values."""
import numpy as np

cimport cython
from libc.math cimport M_PI, sqrt
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport qsort

from fastboost._core.columns cimport NEW_VALUE, ROW_MASK
from fastboost._core.vector cimport highest_bit, key_of, lowest_bit, prefetch


ctypedef fused Code:
    uint8_t
    uint16_t

cdef uint64_t MISSING = <uint64_t>-1, ZERO = <uint64_t>1 << 63
# Packed keys have 61 bits and this marker, which makes them ordinary positive doubles: NumPy sorts those fastest.
cdef uint64_t MARKER = <uint64_t>1 << 61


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


cdef inline uint64_t pack(uint64_t key, uint64_t row, uint64_t low, int n_dropped, uint64_t last,
                          int row_bits) noexcept nogil:
    return MARKER | (last if key == MISSING else (key - low) >> n_dropped) << row_bits | row


cdef inline void unpack(const uint64_t* packed, Py_ssize_t n, int row_bits, uint32_t* order) noexcept nogil:
    cdef uint64_t row_mask = (<uint64_t>1 << row_bits) - 1
    cdef Py_ssize_t i
    if n:
        order[0] = (packed[0] & row_mask) | NEW_VALUE
    for i in range(1, n):
        order[i] = (packed[i] & row_mask) | (NEW_VALUE if (packed[i] ^ packed[i - 1]) >> row_bits else 0)


cdef int compare_keys(const void* a, const void* b) noexcept nogil:
    return ((<uint64_t*>a)[0] > (<uint64_t*>b)[0]) - ((<uint64_t*>a)[0] < (<uint64_t*>b)[0])


cpdef Py_ssize_t sort_rows(const cython.floating[::1] values, uint64_t[::1] scratch, uint32_t[::1] order) except -1:
    """Write the rows in the order of their values, flagging each that starts a new one. Returns how many are not NaN.

    Key and row share one word of `scratch`, so that a plain vectorised sort does the work.
    """
    cdef Py_ssize_t i, n = values.shape[0], n_present = 0, n_zero = 0, n_negative = 0, n_sorted = 0
    cdef uint64_t low = MISSING, high = 0, used = 0, key, last
    cdef Py_ssize_t zero
    cdef int row_bits = highest_bit(n) + 1, n_spare, n_dropped
    cdef uint64_t* packed = &scratch[0]
    with nogil:
        for i in range(n):
            key = packed[i] = key_of(values[i])
            low = min(low, key)
            high = max(high, key + 1)  # NaN wraps to 0
            used |= 0 if key == MISSING else key
            n_present += key != MISSING
            n_zero += key == ZERO
            n_negative += key < ZERO
        n_spare = lowest_bit(used | MARKER)
        high = high - 1 - low if n_present else 0
        n_dropped = max(n_spare, highest_bit(high | 1) + 1 + row_bits - 60)
        last = (high >> n_dropped) + 1
        if n_zero > n // 8 and n_dropped == n_spare:  # zeros are in order as they come, so only the rest is sorted
            zero = n_negative
            for i in range(n):
                key = packed[i]
                packed[n_sorted] = pack(key, i, low, n_dropped, last, row_bits)
                if zero < n:
                    order[zero] = <uint32_t>i
                n_sorted += key != ZERO
                zero += key == ZERO
            order[n_negative] |= NEW_VALUE
        else:
            n_zero, n_negative, n_sorted = 0, 0, n
            for i in range(n):
                packed[i] = pack(packed[i], i, low, n_dropped, last, row_bits)
    np.ndarray(n_sorted, np.float64, scratch.base).sort()
    with nogil:
        unpack(packed, n_negative, row_bits, &order[0])
        unpack(packed + n_negative, n_sorted - n_negative, row_bits, &order[0] + n_negative + n_zero)
        if n_dropped > n_spare:
            settle_ties(&values[0], low, n_dropped, n_present, packed, &order[0])
    return n_present


cdef void settle_ties(const cython.floating* values, uint64_t low, int n_dropped, Py_ssize_t n, uint64_t* scratch,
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
                scratch[i] = ((key_of(values[row]) - low) & ((<uint64_t>1 << n_dropped) - 1)) << 29 | row
                ordered &= i == 0 or scratch[i - 1] < scratch[i]
            if not ordered:
                qsort(scratch, end - start, sizeof(uint64_t), compare_keys)
            for i in range(end - start):
                order[start + i] = (scratch[i] & ROW_MASK) | (
                    NEW_VALUE if i == 0 or (scratch[i] ^ scratch[i - 1]) >> 29 else 0)
        start = end


cdef inline double weight_of(const uint32_t* rows, const double* weights, Py_ssize_t start,
                             Py_ssize_t end) noexcept nogil:
    cdef double weight = 0
    cdef Py_ssize_t i
    if not weights:
        return end - start
    for i in range(start, end):
        weight += weights[rows[i] & ROW_MASK]
    return weight


cdef Py_ssize_t cut_bins(const uint32_t[::1] order, Py_ssize_t n_present, const double[::1] weights,
                         Py_ssize_t max_bins, bint fine_tails, int32_t* starts, uint8_t* divisible,
                         Code* code) noexcept:
    """Cut sorted rows into at most `max_bins` bins of like weight, and one more for NaN. Returns the former count.

    Each value has its own bin if there are enough, and a heavy value always has. With `fine_tails`, bins narrow
    towards both ends, where a few rows move a split's gain most.
    """
    cdef Py_ssize_t i, start = 0, end, run, n_inside, n_values = 0, n_bins = 0, n = order.shape[0]
    cdef const uint32_t* rows = &order[0]
    cdef const double* w = NULL
    cdef double whole, before = 0, target, filled
    if weights is not None:
        w = &weights[0]
    with nogil:
        for i in range(n_present):
            n_values += rows[i] >> 31
        whole = weight_of(rows, w, 0, n_present)
        while start < n_present:
            if n_values <= max_bins - n_bins:
                target = 0
            elif fine_tails and n_bins < max_bins - 1:
                target = sqrt((before + 1) * (whole - before)) * M_PI / max_bins
            else:
                target = (whole - before) / (max_bins - n_bins) * (1 - 1e-9)
            end = min(start + 1 + (0 if w else <Py_ssize_t>target), n_present)
            filled = weight_of(rows, w, start, end)
            while w and filled < target and end < n_present:
                filled += w[rows[end] & ROW_MASK]
                end += 1
            run = end - 1  # the bin ends with this run of equal values, or before it if the run would fill one
            while not rows[run] & NEW_VALUE:
                run -= 1
            while end < n_present and not rows[end] & NEW_VALUE:
                end += 1
            if n_bins == max_bins - 1:
                end = n_present
            elif run > start and weight_of(rows, w, run, end) >= target:
                end = run
            n_inside = 0
            for i in range(start, end):
                n_inside += rows[i] >> 31
                code[rows[i] & ROW_MASK] = <Code>n_bins
            starts[n_bins], divisible[n_bins] = <int32_t>start, n_inside > 1
            before += weight_of(rows, w, start, end)
            start, n_bins, n_values = end, n_bins + 1, n_values - n_inside
        starts[n_bins], starts[n_bins + 1], divisible[n_bins] = <int32_t>n_present, <int32_t>n, False
        for i in range(n_present, n):
            code[order[i] & ROW_MASK] = <Code>n_bins
    return n_bins


def cut_columns(const cython.floating[:, ::1] columns, const double[::1] weights, const int32_t[::1] max_bins,
                bint fine_tails, uint32_t[:, ::1] orders, Code[:, ::1] codes):
    """Sort and cut each column. `orders` has a row for each, or one to share.

    Returns each column's number of bins. Then, for each bin, NaN's and an end marker, column after column: where it
    starts, whether it holds several values, and its lowest and highest.
    """
    cdef Py_ssize_t j, i, n_present, used = 0, n = columns.shape[1]
    cdef Py_ssize_t room = np.minimum(max_bins, n).sum() + 2 * columns.shape[0]
    cdef uint64_t[::1] scratch = np.empty(n, np.uint64)
    cdef int32_t[::1] n_bins = np.empty(columns.shape[0], np.int32), starts = np.empty(room, np.int32)
    cdef uint8_t[::1] divisible = np.zeros(room, np.uint8)
    cdef double[::1] lows = np.zeros(room), highs = np.zeros(room)
    cdef uint32_t[::1] order
    for j in range(columns.shape[0]):
        order = orders[j % orders.shape[0]]
        n_present = sort_rows(columns[j], scratch, order)
        n_bins[j] = cut_bins(order, n_present, weights, max_bins[j], fine_tails, &starts[used], &divisible[used],
                             &codes[j, 0])
        for i in range(used, used + n_bins[j]):
            lows[i] = columns[j, order[starts[i]] & ROW_MASK]
            highs[i] = columns[j, order[starts[i + 1] - 1] & ROW_MASK]
        used += n_bins[j] + 2
    return n_bins.base, starts.base[:used], divisible.base[:used], lows.base[:used], highs.base[:used]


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


def assign_bins(const cython.floating[:, :] block, const double[:, ::1] edges, const int32_t[::1] n_bins,
                uint8_t[:, :] codes):
    """Write each cell's bin to `codes[feature, row]`: the first of 256 edges that it does not exceed.

    Edges past a feature's last bin are infinite. NaN goes in bin `n_bins[feature]`.
    """
    cdef Py_ssize_t first, j, i, n
    cdef const double* edge
    cdef double values[64]
    cdef int places[64]
    cdef int level
    with nogil:
        for first in range(0, block.shape[0], 64):  # searches in step, so that their loads overlap
            n = min(64, block.shape[0] - first)
            for j in range(block.shape[1]):
                edge = &edges[j, 0]
                for i in range(n):
                    values[i], places[i] = block[first + i, j], 0
                for level in range(7, -1, -1):
                    for i in range(n):
                        places[i] += (values[i] > edge[places[i] + (1 << level) - 1]) << level
                for i in range(n):
                    codes[j, first + i] = <uint8_t>(places[i] if values[i] == values[i] else n_bins[j])
