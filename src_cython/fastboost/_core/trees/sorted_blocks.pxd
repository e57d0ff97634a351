# Blocks of neighbouring rows in sorted order. A block's sums bound the gain of every cut inside it.
from libc.math cimport fabs
from libc.stdint cimport uint32_t

from fastboost._core.simd.vector cimport prefetch
from fastboost._core.stumps.columns cimport NEW_VALUE, ROW_MASK
from fastboost._core.trees.sums cimport (
    CLASSES, COUNTED_PAIR, OUTPUT_PAIRS, OUTPUTS, PAIR, Form, SumsLayout, add_row, clear, copy, finish_rows,
)


cdef enum:
    ROWS_AHEAD = 24  # about as many as are added while one comes from memory

cdef struct Block:
    int end  # in the sorted list
    bint divisible  # whether it holds several values
    double magnitude  # the sum of |gradient|, for Newton's criterion


cdef inline Py_ssize_t _sum_blocks(Form form, int width, int row_width, const double* statistics,
                                   const uint32_t* entries, Py_ssize_t i, Py_ssize_t end, Py_ssize_t size,
                                   Py_ssize_t limit, double* out, Block* blocks) noexcept nogil:
    cdef Py_ssize_t j, k, stop, n = 0
    cdef const double* row
    cdef double narrow[4]  # these can live in registers
    cdef double* sums
    cdef double magnitude
    cdef uint32_t flags
    while i < end and n < limit:
        sums, magnitude, flags = &narrow[0] if form < CLASSES else out + n * width, 0, 0
        clear(form, width, sums)
        stop = min(i + size, end)
        for k in range(i + 1, stop):
            flags |= entries[k]
        while stop < end and entries[stop] < NEW_VALUE:
            stop += 1
        for k in range(i, stop):
            if form >= CLASSES and k + ROWS_AHEAD < end:
                for j in range(0, row_width, 8):
                    prefetch(statistics + (entries[k + ROWS_AHEAD] & ROW_MASK) * <Py_ssize_t>row_width + j)
            row = statistics + (entries[k] & ROW_MASK) * <Py_ssize_t>row_width
            add_row(form, width, sums, row)
            magnitude += fabs(row[0])
        finish_rows(form, width, sums, stop - i, magnitude)
        if form < CLASSES:
            copy(width, out + n * width, narrow)
        i = stop
        blocks[n], n = Block(<int>i, flags >= NEW_VALUE, magnitude), n + 1
    return n


cdef inline Py_ssize_t sum_blocks(const SumsLayout* layout, const double* statistics, const uint32_t* entries,
                                  Py_ssize_t start, Py_ssize_t end, Py_ssize_t size, Py_ssize_t limit, double* out,
                                  Block* blocks) noexcept nogil:
    """Sum up to `limit` blocks, each of `size` rows and those that tie with its last. Returns how many."""
    if layout.form == PAIR:  # constant arguments, so that each loop is compiled for them
        return _sum_blocks(PAIR, 2, 2, statistics, entries, start, end, size, limit, out, blocks)
    if layout.form == COUNTED_PAIR:
        return _sum_blocks(COUNTED_PAIR, 4, 4, statistics, entries, start, end, size, limit, out, blocks)
    if layout.form == CLASSES:
        return _sum_blocks(CLASSES, layout.width, 2, statistics, entries, start, end, size, limit, out, blocks)
    if layout.form == OUTPUT_PAIRS:
        return _sum_blocks(OUTPUT_PAIRS, layout.width, layout.width, statistics, entries, start, end, size, limit, out,
                           blocks)
    return _sum_blocks(OUTPUTS, layout.width, layout.row_width, statistics, entries, start, end, size, limit, out,
                       blocks)
