"""Moving a node's rows to their sides, in order."""
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from fastboost._core.simd cimport i32x8


cdef enum:
    N_PATTERNS = 128  # found at a time

# For each pattern of eight rows' sides: the places of those that go left, then padding; and how many go left.
cdef uint32_t SET_BITS[256][8]
cdef uint8_t N_SET_BITS[256]
SET_BITS = [sorted(range(8), key=lambda bit: not byte >> bit & 1) for byte in range(256)]
N_SET_BITS = [bin(byte).count("1") for byte in range(256)]


cdef inline void find_sides(bint is_run, const uint8_t* bins, Py_ssize_t stride, const uint8_t* goes_left,
                            const int32_t* rows, Py_ssize_t n_patterns, uint8_t* patterns) noexcept nogil:
    cdef Py_ssize_t i, j, first = rows[0]
    cdef unsigned int pattern
    for i in range(n_patterns):
        pattern = 0
        for j in range(7, -1, -1):
            pattern = 2 * pattern + goes_left[bins[(first + 8 * i + j if is_run else rows[8 * i + j]) * stride]]
        patterns[i] = <uint8_t>pattern


cdef Py_ssize_t partition_rows(const uint8_t* bins, Py_ssize_t stride, const uint8_t* goes_left, int32_t* rows,
                               int32_t* spare, Py_ssize_t n) noexcept nogil:
    """A row's bin is `bins[row * stride]`, and `goes_left` has 0 or 1 for each bin. Returns how many rows go left."""
    cdef Py_ssize_t i, n_patterns, done = 0, n_left = 0
    cdef uint8_t patterns[N_PATTERNS]
    cdef i32x8.Ints eight
    cdef int32_t row
    while n - done >= 8:
        # The scattered loads come first, so that no store's address waits for one.
        n_patterns = min(<Py_ssize_t>N_PATTERNS, (n - done) // 8)
        if stride > 1:
            find_sides(False, bins, stride, goes_left, rows + done, n_patterns, patterns)
        elif rows[done + 8 * n_patterns - 1] - rows[done] == 8 * n_patterns - 1:
            find_sides(True, bins, 1, goes_left, rows + done, n_patterns, patterns)
        else:
            find_sides(False, bins, 1, goes_left, rows + done, n_patterns, patterns)
        for i in range(n_patterns):
            eight = i32x8.load(<uint32_t*>rows + done)
            i32x8.store(<uint32_t*>rows + n_left, i32x8.pick(eight, i32x8.load(SET_BITS[patterns[i]])))
            i32x8.store(<uint32_t*>spare + done - n_left, i32x8.pick(eight, i32x8.load(SET_BITS[255 - patterns[i]])))
            done, n_left = done + 8, n_left + N_SET_BITS[patterns[i]]
    for i in range(done, n):
        row = rows[i]
        rows[n_left] = spare[i - n_left] = row
        n_left += goes_left[bins[row * stride]]
    memcpy(rows + n_left, spare, (n - n_left) * sizeof(int32_t))
    return n_left


cdef void merge_rows(int32_t* rows, int32_t* spare, Py_ssize_t n_left, Py_ssize_t n) noexcept nogil:
    """Undo `partition_rows`."""
    cdef Py_ssize_t left = 0, right = n_left
    cdef bint takes_left
    memcpy(spare, rows, n_left * sizeof(int32_t))
    while left < n_left and right < n:
        takes_left = spare[left] < rows[right]
        rows[left + right - n_left] = min(spare[left], rows[right])
        left, right = left + takes_left, right + 1 - takes_left
    memcpy(rows + left + right - n_left, spare + left, (n_left - left) * sizeof(int32_t))
