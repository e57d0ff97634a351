# The integers that histograms hold. This is the only file that knows what stands where in them.
#
# A row's statistics are rounded to whole multiples of a unit, which is a power of two (see rounding.pxd). Sums of
# integers are exact. So a node's histogram less one child's is exactly the other child's, and the rows may be shared
# among threads or workers in any way, with the same result.
#
# A bin is a few 64-bit words. An unsigned sum shares its word with the number of rows, which takes the low bits.
from libc.stdint cimport int32_t, int64_t, uint64_t

from fastboost._core.simd cimport f64x4, u64x4
from fastboost._core.trees.sums cimport SumsLayout, output_weights, set_pair, set_tail


cdef enum WordForm:
    # A bin is the gradient, then the hessian with the count. So is a row. Unless the criterion is Newton's, the
    # "hessian" is the magnitude of the gradient.
    PAIR_WORDS
    # The same bin. A row is rounded coarsely, so that all three fit in one word, and a cell costs one addition.
    PACKED
    # As PAIR_WORDS, then the sample weight and a blank.
    WEIGHED_WORDS
    # A bin is each class's weight with its count. A row is one such word, then its class.
    CLASS_WORDS
    # A bin is each output's gradient, then their magnitudes, then the whole weight with the count, and three blanks.
    # A row is the same without the magnitudes.
    OUTPUT_WORDS
    # The same bin, with each output's hessian for its magnitude. So is a row.
    OUTPUT_PAIR_WORDS

cdef enum:
    # A packed word has 26 bits for the gradient, 24 for the hessian and 14 for the count, from the top down.
    GRADIENT_SHIFT = 38
    HESSIAN_SHIFT = 14
    HESSIAN_BITS = 24
    PACKED_ROWS = 16383  # the most that may be summed in one packed word

cdef struct WordLayout:
    WordForm form
    int per_row, per_bin  # words
    int count_bits

cdef struct Units:
    double gradient, hessian, sample_weight


cdef inline WordLayout word_layout(WordForm form, const SumsLayout* layout, int count_bits) noexcept nogil:
    if form == CLASS_WORDS:
        return WordLayout(form, 2, layout.padded, count_bits)
    if form == OUTPUT_WORDS:
        return WordLayout(form, layout.padded + 4, 2 * layout.padded + 4, count_bits)
    if form == OUTPUT_PAIR_WORDS:
        return WordLayout(form, 2 * layout.padded + 4, 2 * layout.padded + 4, count_bits)
    if form == WEIGHED_WORDS:
        return WordLayout(form, 4, 4, count_bits)
    return WordLayout(form, 1 if form == PACKED else 2, 2, count_bits)


cdef inline uint64_t with_count(uint64_t value, int count_bits) noexcept nogil:
    """One row's word."""
    return (value << count_bits) + 1


cdef inline uint64_t packed(uint64_t gradient, uint64_t hessian) noexcept nogil:
    return (gradient << <int>GRADIENT_SHIFT) + with_count(hessian, HESSIAN_SHIFT)


cdef inline void unpack(uint64_t word, int count_bits, uint64_t* pair) noexcept nogil:
    pair[0] = <uint64_t>(<int64_t>word >> <int>GRADIENT_SHIFT)
    pair[1] = (word >> <int>HESSIAN_SHIFT & (1 << HESSIAN_BITS) - 1) << count_bits | word & <int>PACKED_ROWS


cdef inline void unpack_four(u64x4.Words words, int count_bits, u64x4.Words* low, u64x4.Words* high) noexcept nogil:
    """`unpack` for four bins. AVX2 has no signed shift, so the gradient is made positive first."""
    cdef u64x4.Words gradient = u64x4.add(words, u64x4.fill(<uint64_t>1 << 63))
    cdef u64x4.Words hessian = u64x4.shift_right(words, u64x4.fill(HESSIAN_SHIFT))
    gradient = u64x4.shift_right(gradient, u64x4.fill(GRADIENT_SHIFT))
    gradient = u64x4.subtract(gradient, u64x4.fill(1 << 63 - GRADIENT_SHIFT))
    hessian = u64x4.shift_left(u64x4.both(hessian, u64x4.fill((1 << HESSIAN_BITS) - 1)), u64x4.fill(count_bits))
    u64x4.zip(gradient, u64x4.either(hessian, u64x4.both(words, u64x4.fill(PACKED_ROWS))), low, high)


cdef inline void add_words(uint64_t* target, const uint64_t* other, Py_ssize_t n) noexcept nogil:
    """`n` is 2, or a multiple of 4."""
    cdef Py_ssize_t i
    if n == 2:
        u64x4.add_two(target, other)
        return
    for i in range(0, n, 4):
        u64x4.store(target + i, u64x4.add(u64x4.load(target + i), u64x4.load(other + i)))


cdef inline void subtract_words(uint64_t* target, const uint64_t* other, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if n == 2:
        target[0], target[1] = target[0] - other[0], target[1] - other[1]
        return
    for i in range(0, n, 4):
        u64x4.store(target + i, u64x4.subtract(u64x4.load(target + i), u64x4.load(other + i)))


cdef inline void clear_bin(uint64_t* bin, int per_bin) noexcept nogil:
    cdef int i
    if per_bin == 2:
        bin[0] = bin[1] = 0
        return
    for i in range(0, per_bin, 4):
        u64x4.store(bin + i, u64x4.fill(0))


cdef inline const uint64_t* load_row(WordForm form, WordLayout words, const uint64_t* row_words, Py_ssize_t row,
                                     const int32_t* class_places, uint64_t* spare) noexcept nogil:
    """A row as `add_row_words` takes it. Two spare words let it stay in registers over several columns.

    `class_places` is NULL, or gives each class another place in the bins.
    """
    if form == PACKED:
        unpack(row_words[row], words.count_bits, spare)
    elif form == PAIR_WORDS or form == CLASS_WORDS:
        spare[0], spare[1] = row_words[2 * row], row_words[2 * row + 1]
        if form == CLASS_WORDS and class_places:
            spare[1] = class_places[spare[1]]
    else:
        return row_words + row * words.per_row
    return spare


cdef inline void add_outputs(WordLayout words, uint64_t** bins, int n_bins, const uint64_t* row) noexcept nogil:
    """Add a row of outputs to several bins, so that its magnitudes are found once."""
    cdef u64x4.Words gradient, magnitude
    cdef Py_ssize_t i, j, padded = words.per_row - 4
    for j in range(0, padded, 4):
        gradient = u64x4.load(row + j)
        magnitude = u64x4.magnitude(gradient)
        for i in range(n_bins):
            u64x4.store(bins[i] + j, u64x4.add(u64x4.load(bins[i] + j), gradient))
            u64x4.store(bins[i] + padded + j, u64x4.add(u64x4.load(bins[i] + padded + j), magnitude))
    for i in range(n_bins):
        bins[i][2 * padded] += row[padded]


cdef inline void add_row_words(WordForm form, WordLayout words, uint64_t* histogram, Py_ssize_t bin,
                               const uint64_t* row) noexcept nogil:
    if form <= PACKED:
        u64x4.add_two(histogram + 2 * bin, row)
    elif form == WEIGHED_WORDS:
        add_words(histogram + 4 * bin, row, 4)
    elif form == CLASS_WORDS:
        histogram[bin * words.per_bin + <Py_ssize_t>row[1]] += row[0]
    elif form == OUTPUT_PAIR_WORDS:
        add_words(histogram + bin * words.per_bin, row, words.per_bin)
    else:
        histogram += bin * words.per_bin
        add_outputs(words, &histogram, 1, row)


cdef inline uint64_t counted_word(WordForm form, WordLayout words, const uint64_t* bin) noexcept nogil:
    """A bin's whole weight or hessian, with its count."""
    cdef u64x4.Words total = u64x4.fill(0)
    cdef int j
    if form != CLASS_WORDS:
        return bin[words.per_bin - 4] if form >= OUTPUT_WORDS else bin[1]
    for j in range(0, words.per_bin, 4):
        total = u64x4.add(total, u64x4.load(bin + j))
    return u64x4.total(total)


cdef inline Py_ssize_t count_in(WordLayout words, uint64_t counted) noexcept nogil:
    return <Py_ssize_t>(counted & (<uint64_t>1 << words.count_bits) - 1)


cdef inline Py_ssize_t rows_in_bin(WordLayout words, const uint64_t* bin) noexcept nogil:
    return count_in(words, counted_word(words.form, words, bin))


cdef inline double units_in_bin(WordLayout words, const uint64_t* bin) noexcept nogil:
    """Its whole weight or hessian."""
    return <int64_t>(counted_word(words.form, words, bin) >> words.count_bits)


cdef inline void read_pair(WordLayout words, Units units, const uint64_t* bin, double* gradient,
                           double* hessian) noexcept nogil:
    gradient[0], hessian[0] = <int64_t>bin[0] * units.gradient, <int64_t>(bin[1] >> words.count_bits) * units.hessian


cdef inline Py_ssize_t read_bin(WordForm form, WordLayout words, Units units, const SumsLayout* layout,
                                const uint64_t* bin, double* sums) noexcept nogil:
    """Write a bin as sums, which loses nothing. Returns its number of rows."""
    cdef uint64_t counted = counted_word(form, words, bin)
    cdef Py_ssize_t j, n_rows = count_in(words, counted)
    cdef double weight = <int64_t>(counted >> words.count_bits) * units.hessian
    cdef u64x4.Words shift = u64x4.fill(words.count_bits)
    cdef f64x4.Vector unit = f64x4.fill(units.hessian)
    if form == CLASS_WORDS:
        for j in range(0, words.per_bin, 4):
            f64x4.store(sums + j, f64x4.multiply(u64x4.to_doubles(u64x4.shift_right(u64x4.load(bin + j), shift)), unit))
    elif form >= OUTPUT_WORDS:
        for j in range(0, layout.padded, 4):
            f64x4.store(sums + j, f64x4.multiply(u64x4.to_doubles(u64x4.load(bin + j)),
                                                 unit if form == OUTPUT_WORDS else f64x4.fill(units.gradient)))
            f64x4.store(<double*>output_weights(layout, sums) + j,
                        f64x4.multiply(u64x4.to_doubles(u64x4.load(bin + layout.padded + j)), unit))
    else:
        set_pair(layout, sums, <int64_t>bin[0] * units.gradient, weight, n_rows,
                 <int64_t>bin[2] * units.sample_weight if form == WEIGHED_WORDS else weight)
        return n_rows
    set_tail(layout.width, sums, n_rows, weight)
    return n_rows


cdef inline int _read_bins(WordForm form, WordLayout words, Units units, SumsLayout layout, const uint64_t* histogram,
                           const int* candidates, int n, double* items, int* bins) noexcept nogil:
    cdef int i, bin, n_read = 0
    for i in range(n):
        bins[n_read] = bin = candidates[i]
        n_read += read_bin(form, words, units, &layout, histogram + bin * words.per_bin,
                           items + n_read * layout.width) > 0
    return n_read


cdef inline int read_bins(WordLayout words, Units units, const SumsLayout* layout, const uint64_t* histogram,
                          const int* candidates, int n, double* items, int* bins) noexcept nogil:
    """Of some bins, write the sums and the numbers of those that hold rows. Returns how many do."""
    if words.form <= PACKED:  # constant arguments, so that each loop is compiled for them
        return _read_bins(PAIR_WORDS, words, units, layout[0], histogram, candidates, n, items, bins)
    if words.form == CLASS_WORDS:
        return _read_bins(CLASS_WORDS, words, units, layout[0], histogram, candidates, n, items, bins)
    return _read_bins(words.form, words, units, layout[0], histogram, candidates, n, items, bins)
