# Rounding the rows' statistics to integers, and the choice of the units.
#
# Full words give a node's sums 50 bits, or in a large table what its counts leave: about as good as a double. A packed
# word gives a typical row 6 to 10 bits. There a dither makes the errors cancel in sums, whatever the values are.
from libc.math cimport copysign, fabs, frexp, ldexp, sqrt
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from fastboost._core.simd cimport u64x4
from fastboost._core.simd.vector cimport bits, dot, larger, smaller, total, total_magnitude
from fastboost._core.trees.sums cimport RowStatistics, gradient_of
from fastboost._core.trees.words cimport (
    CLASS_WORDS, HESSIAN_BITS, OUTPUT_PAIR_WORDS, OUTPUT_WORDS, PACKED, PACKED_ROWS, WEIGHED_WORDS, Units, WordLayout,
    add_row_words, packed, unpack, with_count,
)


cdef enum:
    ROUNDED_AT_ONCE = 256  # rows

cdef struct Magnitudes:  # of some rows, summed; for packed words, their squares are summed
    double gradient, hessian, sample_weight, n_rows


cdef inline uint64_t nearest(double value) noexcept nogil:
    return bits(value + u64x4.MAGIC) - bits(u64x4.MAGIC)


cdef inline double dither(int32_t row) noexcept nogil:
    """A number inside (-1/2, 1/2), so that integers stay as they are. Multiples of the golden ratio spread evenly."""
    return <int32_t>(<uint32_t>row * 0x9E3779B1u) * 2.328e-10


cdef inline int full_bits(WordLayout words) noexcept nogil:
    """Sums must convert to doubles exactly, and leave room for the count. One bit is spare for the rounding."""
    return min(50, 63 - words.count_bits)


cdef inline int sum_bits(WordLayout words, Py_ssize_t n_rows) noexcept nogil:
    """No sum of the rows that were rounded together reaches 2 to this power, in magnitude."""
    cdef int exponent
    if words.form != PACKED:
        return full_bits(words) + 1
    frexp(sqrt(larger(<double>n_rows / PACKED_ROWS, 1)) * (1 << HESSIAN_BITS) + n_rows, &exponent)  # see `_unit`
    return exponent


cdef inline double _unit(WordLayout words, double magnitude, double n_rows) noexcept nogil:
    """The finest unit with which no sum overflows."""
    cdef double least = magnitude * ldexp(1, -full_bits(words))
    cdef int exponent
    if words.form == PACKED:
        # By the Cauchy-Schwarz inequality, any k rows sum to at most sqrt(k * squares). Tiny squares underflow.
        magnitude = larger(magnitude, 1e-280)
        least = larger(sqrt(smaller(n_rows, PACKED_ROWS) * magnitude) * ldexp(1, -HESSIAN_BITS),
                       sqrt(n_rows * magnitude) * ldexp(1, -full_bits(words)))
    # The factor leaves room for each packed row to be rounded up. It also keeps round totals, such as 1, away from the
    # steps between units, so that the order in which the threads summed the magnitudes does not show.
    frexp(smaller(larger(least * 1.0021, 1e-290), 1e290), &exponent)
    return ldexp(1, exponent)


cdef inline Units units_for(WordLayout words, Magnitudes sums) noexcept nogil:
    return Units(_unit(words, sums.gradient, sums.n_rows), _unit(words, sums.hessian, sums.n_rows),
                 _unit(words, sums.sample_weight, sums.n_rows))


cdef inline void _pack_pairs(WordLayout words, Units units, const double* gradient, const double* hessian,
                             const int32_t* rows, Py_ssize_t n, uint64_t* out, uint64_t* totals) noexcept nogil:
    cdef double per_gradient = 1 / units.gradient, per_hessian = 1 / units.hessian, noise
    cdef uint64_t word, whole = 0
    cdef uint64_t pair[2]
    cdef Py_ssize_t i
    for i in range(n):
        # The magnitude is rounded, so that a hessian that equals it still does.
        noise = dither(rows[i])
        out[i] = word = packed(nearest(copysign(fabs(gradient[i]) * per_gradient + noise, gradient[i])),
                               nearest(hessian[i] * per_hessian + noise))
        whole += word
    unpack(whole, words.count_bits, pair)
    u64x4.add_two(totals, pair)


cdef inline void _round_pairs(WordLayout words, Units units, const RowStatistics* statistics, const int32_t* rows,
                              Py_ssize_t n, uint64_t* row_words, uint64_t* totals, Magnitudes* sums) noexcept nogil:
    cdef double gradients[ROUNDED_AT_ONCE]
    cdef double hessians[ROUNDED_AT_ONCE]
    cdef double magnitudes[ROUNDED_AT_ONCE]
    cdef uint64_t spare[ROUNDED_AT_ONCE]
    cdef bint is_run = rows[n - 1] - rows[0] == n - 1
    cdef const double* gradient = statistics.gradient + rows[0]
    cdef const double* hessian = hessians
    cdef double weight, least = statistics.labels != NULL, per_gradient = 1 / units.gradient
    cdef double per_hessian = 1 / units.hessian
    cdef uint64_t first, second, first_total = 0, second_total = 0
    cdef Py_ssize_t i
    if statistics.labels or not is_run:
        gradient = gradients
        for i in range(n):
            gradients[i] = gradient_of(statistics, rows[i])
    if words.form != PACKED or statistics.hessian == NULL:
        for i in range(n):
            magnitudes[i] = fabs(gradient[i])
    if statistics.hessian == NULL:
        hessian = magnitudes
    elif is_run:
        hessian = statistics.hessian + rows[0]
    else:
        for i in range(n):
            hessians[i] = statistics.hessian[rows[i]]
    if words.form == PACKED:
        sums.gradient += dot(gradient, gradient, n)
        sums.hessian += dot(hessian, hessian, n)
        _pack_pairs(words, units, gradient, hessian, rows, n, row_words + rows[0] if is_run else &spare[0], totals)
        if not is_run:
            for i in range(n):
                row_words[rows[i]] = spare[i]
        return
    sums.gradient, sums.hessian = sums.gradient + total(magnitudes, n), sums.hessian + total(hessian, n)
    for i in range(n):  # a row of a class has at least one unit, or a node that holds it could look pure
        first = nearest(copysign(larger(magnitudes[i] * per_gradient, least), gradient[i]))
        second = with_count(nearest(larger(hessian[i] * per_hessian, least)), words.count_bits)
        row_words[rows[i] * <Py_ssize_t>words.per_row] = first
        row_words[rows[i] * <Py_ssize_t>words.per_row + 1] = second
        first_total, second_total = first_total + first, second_total + second
    totals[0], totals[1] = totals[0] + first_total, totals[1] + second_total
    if words.form == WEIGHED_WORDS:
        for i in range(n):
            weight = statistics.sample_weight[rows[i]] if statistics.sample_weight else 1
            row_words[4 * <Py_ssize_t>rows[i] + 2] = first = nearest(weight / units.sample_weight)
            sums.sample_weight, totals[2] = sums.sample_weight + weight, totals[2] + first


cdef inline void _round_classes(WordLayout words, Units units, const RowStatistics* statistics, const int32_t* rows,
                                Py_ssize_t n, uint64_t* row_words, uint64_t* totals, Magnitudes* sums) noexcept nogil:
    cdef double weight, whole = 0, per_unit = 1 / units.hessian
    cdef uint64_t* out
    cdef Py_ssize_t i
    for i in range(n):
        weight, out = statistics.gradient[rows[i]], row_words + 2 * <Py_ssize_t>rows[i]
        out[0] = with_count(nearest(larger(weight * per_unit, 1)), words.count_bits)
        out[1] = statistics.labels[rows[i]]
        add_row_words(CLASS_WORDS, words, totals, 0, out)
        whole += weight
    sums.hessian += whole


cdef inline void _round_outputs(WordLayout words, Units units, const RowStatistics* statistics, int n_outputs,
                                const int32_t* rows, Py_ssize_t n, uint64_t* row_words, uint64_t* totals,
                                Magnitudes* sums) noexcept nogil:
    cdef double whole = 0, per_unit = 1 / units.hessian
    cdef const double* gradient
    cdef uint64_t* out = NULL
    cdef uint64_t magnitude
    cdef Py_ssize_t i, k
    for i in range(n):
        gradient = statistics.gradient + rows[i] * <Py_ssize_t>n_outputs
        out, magnitude = row_words + rows[i] * <Py_ssize_t>words.per_row, 0
        for k in range(n_outputs):
            out[k] = nearest(gradient[k] * per_unit)
            magnitude += nearest(fabs(gradient[k]) * per_unit)
        out[words.per_row - 4] = with_count(magnitude, words.count_bits)
        whole += total_magnitude(gradient, n_outputs)
        if i:  # the row before, whose stores have landed by now
            add_row_words(OUTPUT_WORDS, words, totals, 0, row_words + rows[i - 1] * <Py_ssize_t>words.per_row)
    if n:
        add_row_words(OUTPUT_WORDS, words, totals, 0, out)
    sums.hessian += whole


cdef inline void _round_output_pairs(WordLayout words, Units units, const RowStatistics* statistics, int n_outputs,
                                     const int32_t* rows, Py_ssize_t n, uint64_t* row_words, uint64_t* totals,
                                     Magnitudes* sums) noexcept nogil:
    cdef double per_gradient = 1 / units.gradient, per_hessian = 1 / units.hessian
    cdef const double* gradient
    cdef const double* hessian
    cdef uint64_t* out
    cdef uint64_t whole
    cdef Py_ssize_t i, k, padded = (words.per_row - 4) // 2
    for i in range(n):
        gradient = statistics.gradient + rows[i] * <Py_ssize_t>n_outputs
        hessian = statistics.hessian + rows[i] * <Py_ssize_t>n_outputs
        out, whole = row_words + rows[i] * <Py_ssize_t>words.per_row, 0
        for k in range(n_outputs):
            out[k], out[padded + k] = nearest(gradient[k] * per_gradient), nearest(hessian[k] * per_hessian)
            whole += out[padded + k]
        out[2 * padded] = with_count(whole, words.count_bits)
        sums.gradient += total_magnitude(gradient, n_outputs)
        sums.hessian += total_magnitude(hessian, n_outputs)
        add_row_words(OUTPUT_PAIR_WORDS, words, totals, 0, out)


cdef inline void round_rows(WordLayout words, Units units, const RowStatistics* statistics, int n_outputs,
                            const int32_t* rows, Py_ssize_t n, uint64_t* row_words, uint64_t* totals,
                            Magnitudes* sums) noexcept nogil:
    """Write the words of some rows, which ascend, and their `totals` as one bin. `sums` tells if the units suit."""
    cdef Py_ssize_t first, size
    memset(totals, 0, words.per_bin * sizeof(uint64_t))
    sums[0] = Magnitudes(0, 0, 0, n)
    if words.form == CLASS_WORDS:
        _round_classes(words, units, statistics, rows, n, row_words, totals, sums)
    elif words.form == OUTPUT_WORDS:
        _round_outputs(words, units, statistics, n_outputs, rows, n, row_words, totals, sums)
    elif words.form == OUTPUT_PAIR_WORDS:
        _round_output_pairs(words, units, statistics, n_outputs, rows, n, row_words, totals, sums)
    else:
        for first in range(0, n, 256):
            size = min(<Py_ssize_t>ROUNDED_AT_ONCE, n - first)
            _round_pairs(words, units, statistics, rows + first, size, row_words, totals, sums)
