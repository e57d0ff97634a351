# Sorting a column's rows by value. Key and row share one word, so that a plain vectorised sort does the work.
cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport qsort

from fastboost._core.stumps.columns cimport NEW_VALUE, ROW_MASK
from fastboost._core.simd.vector cimport highest_bit, key_of, lowest_bit


cdef extern from *:
    const uint64_t MISSING "UINT64_MAX"
    const uint64_t ZERO "(UINT64_C(1) << 63)"
    # Packed keys have 61 bits and this marker, which makes them ordinary positive doubles: NumPy sorts those fastest.
    const uint64_t MARKER "(UINT64_C(1) << 61)"

cdef struct Packing:
    uint64_t low
    int row_bits, n_dropped  # a key loses its last `n_dropped` bits
    bint is_lossy
    Py_ssize_t n_present, n_negative, n_zero  # the last two count only if the zeros are set aside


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


cdef inline int compare_keys(const void* a, const void* b) noexcept nogil:
    return ((<uint64_t*>a)[0] > (<uint64_t*>b)[0]) - ((<uint64_t*>a)[0] < (<uint64_t*>b)[0])


cdef inline Packing pack_column(const cython.floating* values, Py_ssize_t n, bint may_skip_zeros, uint64_t* packed,
                                uint32_t* order) noexcept nogil:
    """Write the words to sort. Many zeros are in order as they come, so they may go straight to `order`."""
    cdef Py_ssize_t i, zero, n_present = 0, n_zero = 0, n_negative = 0, n_packed = 0
    cdef uint64_t low = MISSING, high = 0, used = 0, key, last
    cdef int row_bits = highest_bit(n) + 1, n_spare, n_dropped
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
    if not (may_skip_zeros and n_zero > n // 8 and n_dropped == n_spare):
        for i in range(n):
            packed[i] = pack(packed[i], i, low, n_dropped, last, row_bits)
        return Packing(low, row_bits, n_dropped, n_dropped > n_spare, n_present, 0, 0)
    zero = n_negative
    for i in range(n):
        key = packed[i]
        packed[n_packed] = pack(key, i, low, n_dropped, last, row_bits)
        if zero < n:
            order[zero] = <uint32_t>i
        n_packed += key != ZERO
        zero += key == ZERO
    order[n_negative] |= NEW_VALUE
    return Packing(low, row_bits, n_dropped, False, n_present, n_negative, n_zero)


cdef inline void settle_ties(const cython.floating* values, uint64_t low, int n_dropped, Py_ssize_t n,
                             uint64_t* scratch,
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


cdef inline void unpack_column(const cython.floating* values, Py_ssize_t n, Packing p, uint64_t* packed,
                               uint32_t* order) noexcept nogil:
    """From the sorted words, write the rows in order, flagging each that starts a new value."""
    unpack(packed, p.n_negative, p.row_bits, order)
    unpack(packed + p.n_negative, n - p.n_zero - p.n_negative, p.row_bits, order + p.n_negative + p.n_zero)
    if p.is_lossy:
        settle_ties(values, p.low, p.n_dropped, p.n_present, packed, order)
