"""Moving a node's rows to their sides, in order."""
from libc.stdint cimport int8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove

from fastboost._core.simd cimport i32x8
from fastboost._core.common.thread_pool cimport run
from fastboost._core.simd.vector cimport sign_bits


cdef enum:
    BLOCK = 1024
    MAX_SHARES = 16
    SHARE_ROWS = 2048  # the least that is worth a thread

cdef struct Share:
    const uint8_t* codes
    const Test* test
    int32_t* rows
    int32_t* spare
    Py_ssize_t n
    Parting parting

cdef uint32_t SET_BITS[256][8]  # of each byte, then padding
cdef uint8_t N_SET_BITS[256]
SET_BITS = [sorted(range(8), key=lambda bit: not byte >> bit & 1) for byte in range(256)]
N_SET_BITS = [bin(byte).count("1") for byte in range(256)]


cdef inline void widen(Parting* parting, uint8_t key, uint8_t limit) noexcept nogil:
    cdef uint8_t left = -(key <= limit), if_left = key & left, if_right = key | left
    parting.lowest, parting.highest = min(parting.lowest, key), max(parting.highest, key)
    parting.last_left, parting.first_right = max(parting.last_left, if_left), min(parting.first_right, if_right)


cdef Parting sift(const uint8_t* codes, const Test* test, int32_t* rows, int32_t* spare, Py_ssize_t n) noexcept nogil:
    """The left rows go to the front, and the others to `spare`."""
    cdef Py_ssize_t i, row, left, size, end, first = 0, n_left = 0
    cdef Parting parting = Parting(0, 255, 0, 255, 0)
    cdef uint8_t keys[BLOCK]
    cdef int8_t flags[BLOCK]
    cdef uint8_t limit = test.limit
    cdef uint64_t mask
    cdef i32x8.Ints eight
    while first < n:
        size = min(<Py_ssize_t>BLOCK, n - first)
        end = first + size
        for i in range(size):  # the scattered loads first, so that no store's address waits on one
            keys[i] = test.keys[codes[rows[first + i]]]
        for i in range(size):
            flags[i] = -(keys[i] <= limit)
            widen(&parting, keys[i], limit)
        for i in range(0, size - 63, 64):
            mask = sign_bits(flags + i)
            for _ in range(8):
                eight, left, mask = i32x8.load(<uint32_t*>rows + first), mask & 255, mask >> 8
                i32x8.store(<uint32_t*>rows + n_left, i32x8.pick(eight, i32x8.load(SET_BITS[left])))
                i32x8.store(<uint32_t*>spare + first - n_left, i32x8.pick(eight, i32x8.load(SET_BITS[255 - left])))
                first, n_left = first + 8, n_left + N_SET_BITS[left]
        for i in range(size - (end - first), size):
            row = rows[first]
            rows[n_left] = spare[first - n_left] = <int32_t>row
            first, n_left = first + 1, n_left - flags[i]
    parting.n_left = n_left
    return parting


cdef void sift_share(void* shares, Py_ssize_t index, int worker) noexcept nogil:
    cdef Share* share = <Share*>shares + index
    share.parting = sift(share.codes, share.test, share.rows, share.spare, share.n)


cdef Parting part_rows(const uint8_t* codes, const Test* test, int32_t* rows, int32_t* spare, Py_ssize_t n,
                       int n_threads) noexcept nogil:
    cdef Share shares[MAX_SHARES]
    cdef Py_ssize_t i, first, n_shares = max(1, min(n // SHARE_ROWS, n_threads, <Py_ssize_t>MAX_SHARES))
    cdef Parting whole, part
    for i in range(n_shares):
        first = n * i // n_shares
        shares[i] = Share(codes, test, rows + first, spare + first, n * (i + 1) // n_shares - first,
                          Parting(0, 0, 0, 0, 0))
    run(sift_share, shares, n_shares, n_threads)
    whole = shares[0].parting
    for i in range(1, n_shares):
        part = shares[i].parting
        memmove(rows + whole.n_left, shares[i].rows, part.n_left * sizeof(int32_t))
        whole = Parting(whole.n_left + part.n_left, min(whole.lowest, part.lowest),
                        max(whole.last_left, part.last_left),
                        min(whole.first_right, part.first_right), max(whole.highest, part.highest))
    first = whole.n_left
    for i in range(n_shares):
        memcpy(rows + first, shares[i].spare, (shares[i].n - shares[i].parting.n_left) * sizeof(int32_t))
        first += shares[i].n - shares[i].parting.n_left
    return whole
