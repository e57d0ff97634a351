# The loops that add rows to histograms. Most of a fit's time is spent here.
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from fastboost._core.simd cimport u64x4
from fastboost._core.simd.vector cimport count_bits, lowest_bit, prefetch, sign_bits
from fastboost._core.trees.words cimport (
    CLASS_WORDS, OUTPUT_PAIR_WORDS, OUTPUT_WORDS, PACKED, PAIR_WORDS, WEIGHED_WORDS, WordForm, WordLayout, add_outputs,
    add_row_words, load_row, unpack_four,
)


cdef enum:
    AT_ONCE = 4  # columns in one pass over full words, so that all their addresses fit in registers
    PACKED_AT_ONCE = 16  # the same for packed words, so that their bins fit in the fastest cache
    PACKED_STRIDE = 264  # words between columns of packed bins; not a power of two, or they would share cache sets
    AHEAD = 64  # rows; about as many as are added while one comes from memory

cdef struct RowSource:
    WordLayout words
    const uint64_t* row_words
    const int32_t* rows
    Py_ssize_t n
    Py_ssize_t n_listed  # those and the rows that will follow, for fetching ahead
    const int32_t* class_places  # see `load_row`


cdef inline void _add_packed(int n_columns, bint is_run, const RowSource* source, const uint8_t* bins,
                             Py_ssize_t stride, uint64_t* histograms) noexcept nogil:
    cdef const uint64_t* row_words = source.row_words
    cdef const int32_t* rows = source.rows
    cdef Py_ssize_t i, j, later, row = rows[0] - 1, n = source.n, last = source.n_listed - 1
    cdef const uint8_t* cells
    cdef uint64_t word
    for i in range(n):
        row = row + 1 if is_run else rows[i]
        if not is_run:
            later = rows[min(i + AHEAD, last)]
            prefetch(bins + later * stride)
            prefetch(row_words + later)
        cells, word = bins + row * stride, row_words[row]
        for j in range(n_columns):
            histograms[j * PACKED_STRIDE + cells[j]] += word


cdef inline void _add_packed_rows(int n_columns, const RowSource* source, const uint8_t* bins, Py_ssize_t stride,
                                  uint64_t* histograms) noexcept nogil:
    if source.rows[source.n - 1] - source.rows[0] == source.n - 1:
        _add_packed(n_columns, True, source, bins, stride, histograms)
    else:
        _add_packed(n_columns, False, source, bins, stride, histograms)


cdef inline void _add_packed_from(int least, int n_columns, const RowSource* source, const uint8_t* bins,
                                  Py_ssize_t stride, uint64_t* histograms) noexcept nogil:
    if n_columns == least:
        _add_packed_rows(least, source, bins, stride, histograms)
    elif n_columns == least + 1:
        _add_packed_rows(least + 1, source, bins, stride, histograms)
    elif n_columns == least + 2:
        _add_packed_rows(least + 2, source, bins, stride, histograms)
    else:
        _add_packed_rows(least + 3, source, bins, stride, histograms)


cdef inline void add_packed(int n_columns, const RowSource* source, const uint8_t* bins, Py_ssize_t stride,
                            uint64_t* histograms) noexcept nogil:
    """Add one or more rows to neighbouring columns of packed bins. A row's bins begin at `bins[row * stride]`."""
    if n_columns <= 4:  # the loop is compiled for each number of columns, which unrolls it
        _add_packed_from(1, n_columns, source, bins, stride, histograms)
    elif n_columns <= 8:
        _add_packed_from(5, n_columns, source, bins, stride, histograms)
    elif n_columns <= 12:
        _add_packed_from(9, n_columns, source, bins, stride, histograms)
    else:
        _add_packed_from(13, n_columns, source, bins, stride, histograms)


cdef inline void flush_packed(bint adds, uint64_t* packed, Py_ssize_t n_bins, WordLayout words,
                              uint64_t* histogram) noexcept nogil:
    """Write or add a column's packed bins to its histogram, and empty them. `n_bins` is a multiple of 4."""
    cdef u64x4.Words low, high
    cdef Py_ssize_t i
    for i in range(0, n_bins, 4):
        unpack_four(u64x4.load(packed + i), words.count_bits, &low, &high)
        u64x4.store(packed + i, u64x4.fill(0))
        if adds:
            low = u64x4.add(low, u64x4.load(histogram + 2 * i))
            high = u64x4.add(high, u64x4.load(histogram + 2 * i + 4))
        u64x4.store(histogram + 2 * i, low)
        u64x4.store(histogram + 2 * i + 4, high)


cdef inline void _add_full(WordForm form, int n_columns, bint flags_bins, const RowSource* given,
                           const uint8_t** columns, Py_ssize_t stride, uint64_t** targets, int8_t* seen) noexcept nogil:
    cdef RowSource source = given[0]  # local copies can live in registers
    cdef uint64_t* histograms[AT_ONCE]
    cdef uint64_t* output_bins[AT_ONCE]
    cdef const uint8_t* bins[AT_ONCE]
    cdef uint64_t spare[2]
    cdef const uint64_t* row
    cdef Py_ssize_t i, j, bin, place
    for j in range(n_columns):
        histograms[j], bins[j] = targets[j], columns[j] if flags_bins else columns[0] + j
    for i in range(source.n):
        row = load_row(form, source.words, source.row_words, source.rows[i],
                       source.class_places if flags_bins else NULL, spare)
        place = source.rows[i] * stride
        for j in range(n_columns):
            bin = bins[j][place]
            if form == OUTPUT_WORDS:
                output_bins[j] = histograms[j] + bin * source.words.per_bin
            else:
                add_row_words(form, source.words, histograms[j], bin, row)
            if flags_bins:
                seen[256 * j + bin] = -1
        if form == OUTPUT_WORDS:
            add_outputs(source.words, output_bins, n_columns, row)


cdef inline void _add_full_rows(WordForm form, int n_columns, bint flags_bins, const RowSource* source,
                                const uint8_t** columns, Py_ssize_t stride, uint64_t** histograms,
                                int8_t* seen) noexcept nogil:
    if n_columns == 1:
        _add_full(form, 1, flags_bins, source, columns, stride, histograms, seen)
    elif n_columns == 2:
        _add_full(form, 2, flags_bins, source, columns, stride, histograms, seen)
    elif n_columns == 3:
        _add_full(form, 3, flags_bins, source, columns, stride, histograms, seen)
    else:
        _add_full(form, 4, flags_bins, source, columns, stride, histograms, seen)


cdef inline void add_full(int n_columns, bint flags_bins, const RowSource* source, const uint8_t** columns,
                          Py_ssize_t stride, uint64_t** histograms, int8_t* seen) noexcept nogil:
    """Add rows to the histograms of up to `AT_ONCE` columns, whose bins lie `stride` apart.

    With `flags_bins`, the bins that occur are flagged in `seen`. Without, the columns are the first and its neighbours.
    """
    cdef WordForm form = source.words.form
    if form == PAIR_WORDS:  # constant arguments, so that each loop is compiled for them
        _add_full_rows(PAIR_WORDS, n_columns, flags_bins, source, columns, stride, histograms, seen)
    elif form == PACKED:
        _add_full_rows(PACKED, n_columns, flags_bins, source, columns, stride, histograms, seen)
    elif form == CLASS_WORDS:
        _add_full_rows(CLASS_WORDS, n_columns, flags_bins, source, columns, stride, histograms, seen)
    elif form == OUTPUT_WORDS:
        _add_full_rows(OUTPUT_WORDS, n_columns, flags_bins, source, columns, stride, histograms, seen)
    elif form == OUTPUT_PAIR_WORDS:
        _add_full_rows(OUTPUT_PAIR_WORDS, n_columns, flags_bins, source, columns, stride, histograms, seen)
    else:
        _add_full_rows(WEIGHED_WORDS, n_columns, flags_bins, source, columns, stride, histograms, seen)


cdef inline void _add_entries(WordForm form, RowSource source, const int64_t* row_starts, const uint32_t* entries,
                              uint64_t* histogram) noexcept nogil:
    cdef uint64_t spare[2]
    cdef const uint64_t* row
    cdef Py_ssize_t i, k
    for i in range(source.n):
        row = load_row(form, source.words, source.row_words, source.rows[i], NULL, spare)
        if entries == NULL:
            add_row_words(form, source.words, histogram, 0, row)
            continue
        prefetch(entries + row_starts[source.rows[min(i + 4, source.n - 1)]])
        for k in range(row_starts[source.rows[i]], row_starts[source.rows[i] + 1]):
            add_row_words(form, source.words, histogram, entries[k], row)


cdef inline void add_entries(const RowSource* source, const int64_t* row_starts, const uint32_t* entries,
                             uint64_t* histogram) noexcept nogil:
    """Add each row to the bins that a sparse table lists for it. Without `entries`, add them all to the first bin."""
    cdef WordForm form = source.words.form
    if form == PAIR_WORDS:  # constant arguments, so that each loop is compiled for them
        _add_entries(PAIR_WORDS, source[0], row_starts, entries, histogram)
    elif form == PACKED:
        _add_entries(PACKED, source[0], row_starts, entries, histogram)
    elif form == CLASS_WORDS:
        _add_entries(CLASS_WORDS, source[0], row_starts, entries, histogram)
    else:
        _add_entries(form, source[0], row_starts, entries, histogram)


cdef inline int list_seen(int8_t* seen, int n_bins, int* occupied) noexcept nogil:
    """List the flagged bins, and lower the flags."""
    cdef int first, i, end, n = 0
    cdef uint64_t flags
    for first in range(0, n_bins, 64):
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


cdef inline bint all_in_bin(uint8_t bin, const uint8_t* bins, Py_ssize_t stride, const int32_t* rows,
                            Py_ssize_t n) noexcept nogil:
    cdef uint8_t differs = 0
    cdef Py_ssize_t i, j
    for i in range(0, n - 7, 8):
        for j in range(8):
            differs |= bins[rows[i + j] * stride] ^ bin
        if differs:
            return False
    for i in range(n - n % 8, n):
        differs |= bins[rows[i] * stride] ^ bin
    return not differs
