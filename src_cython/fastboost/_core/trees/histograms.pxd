# Passes over a node's rows in a column of one-byte codes, or in a group of such columns.
from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from fastboost._core.stumps.columns cimport GROUP
from fastboost._core.trees.sums cimport CLASSES, COUNTED_PAIR, OUTPUTS, PAIR, Layout, SumsLayout, add_row, copy
from fastboost._core.simd.vector cimport count_bits, lowest_bit, sign_bits


cdef inline void tally_rows(Layout layout, int width, int row_width, int n_columns, bint adjacent,
                            const uint8_t** columns, Py_ssize_t stride, const int32_t* rows, Py_ssize_t n,
                            const double* statistics,
                            double** tallies, int8_t* seen) noexcept nogil:
    cdef double* tally[GROUP]
    cdef const uint8_t* codes[GROUP]
    cdef double row[4]
    cdef Py_ssize_t i, j, code, place
    cdef uint32_t word = 0
    for j in range(n_columns):  # local copies can live in registers
        tally[j], codes[j] = tallies[j], columns[0 if adjacent else j]
    for i in range(n):
        if layout != OUTPUTS:
            copy(row_width, row, statistics + i * row_width)
        place = (rows[i] if rows else i) * stride
        if adjacent:
            word = (<const uint32_t*>(codes[0] + place))[0]
        for j in range(n_columns):
            code = word >> 8 * j & 255 if adjacent else codes[j][place]
            add_row(layout, width, tally[j] + code * width, statistics + i * row_width if layout == OUTPUTS else row)
            if seen:
                seen[256 * j + code] = -1


cdef inline void tally_columns(const SumsLayout* t, int n_columns, bint adjacent, const uint8_t** columns,
                               Py_ssize_t stride,
                               const int32_t* rows, Py_ssize_t n, const double* statistics, double** tallies,
                               int8_t* seen) noexcept nogil:
    """A column's codes are `stride` apart. `adjacent` columns lie side by side from the first on.

    Codes that occur are flagged in `seen`.
    """
    if t.layout == PAIR:  # constant arguments, so that each loop is compiled for them
        tally_rows(PAIR, 2, 2, n_columns, adjacent, columns, stride, rows, n, statistics, tallies, seen)
    elif t.layout == COUNTED_PAIR:
        tally_rows(COUNTED_PAIR, 4, 4, n_columns, adjacent, columns, stride, rows, n, statistics, tallies, seen)
    elif t.layout == CLASSES:
        tally_rows(CLASSES, t.width, 2, n_columns, adjacent, columns, stride, rows, n, statistics, tallies, seen)
    else:
        tally_rows(OUTPUTS, t.width, t.row_width, n_columns, adjacent, columns, stride, rows, n, statistics, tallies,
                   seen)


cdef inline int list_seen(int8_t* seen, int n_codes, int* occupied) noexcept nogil:
    """List the flagged codes, and lower the flags."""
    cdef int first, i, end, n = 0
    cdef uint64_t flags
    for first in range(0, n_codes, 64):
        flags = sign_bits(seen + first)
        memset(seen + first, 0, 64)
        end = n + count_bits(flags)
        while True:  # eight at a time, even if fewer are left, which makes the branch predictable
            for i in range(8):
                occupied[n + i], flags = first + lowest_bit(flags | <uint64_t>1 << 63), flags & (flags - 1)
            if not flags:
                break
            n += 8
        n = end
    return n


cdef inline bint is_constant(const uint8_t* codes, const int32_t* rows, Py_ssize_t n) noexcept nogil:
    cdef uint8_t code = codes[rows[0]], differs = 0
    cdef Py_ssize_t i, j
    for i in range(0, n - 7, 8):
        for j in range(8):
            differs |= codes[rows[i + j]] ^ code
        if differs:
            return False
    for i in range(n - n % 8, n):
        differs |= codes[rows[i]] ^ code
    return not differs
