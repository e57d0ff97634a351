# A quick upper bound on what four features' histograms can gain, so that most features need no search.
#
# It is for the criteria of the form gradient^2 / hessian. Each feature has a lane of a vector, so the running sums cost
# one addition a bin. The bound is the gain itself, but for the floor under the hessian, which can only lower a gain.
from libc.stdint cimport uint64_t

from fastboost._core.common.criteria cimport GINI, NEWTON
from fastboost._core.simd cimport f64x4, u64x4
from fastboost._core.simd.vector cimport smaller
from fastboost._core.trees.sums cimport SumsLayout
from fastboost._core.trees.words cimport PACKED, Units, WordLayout, count_in, units_in_bin


cdef inline bint can_bound(const SumsLayout* layout, WordLayout words) noexcept nogil:
    return words.form <= PACKED and layout.kind in (GINI, NEWTON)


cdef inline f64x4.Vector _best_gains(WordLayout words, const uint64_t** histograms, Py_ssize_t n_cuts,
                                     u64x4.Words gradient, u64x4.Words counted, const uint64_t* totals, double l2,
                                     Py_ssize_t min_rows) noexcept nogil:
    """`gradient` and `counted` are the words that the left side starts with. Everything is in units."""
    cdef u64x4.Words first, second, n_left, outside, shift = u64x4.fill(words.count_bits)
    cdef u64x4.Words count_mask = u64x4.fill(count_in(words, <uint64_t>-1))
    cdef u64x4.Words fewest = u64x4.fill(min_rows), most = u64x4.fill(count_in(words, totals[1]) - min_rows)
    cdef f64x4.Vector left, right, left_hessian, right_hessian, gain, best = f64x4.fill(0), one = f64x4.fill(1)
    cdef f64x4.Vector whole = u64x4.to_doubles(u64x4.fill(totals[0]))
    cdef f64x4.Vector whole_hessian = f64x4.fill(units_in_bin(words, totals) + l2)
    cdef Py_ssize_t i
    for i in range(0, 2 * n_cuts, 2):
        u64x4.unzip(histograms[0] + i, histograms[1] + i, histograms[2] + i, histograms[3] + i, &first, &second)
        gradient, counted = u64x4.add(gradient, first), u64x4.add(counted, second)
        left, left_hessian = u64x4.to_doubles(gradient), u64x4.to_doubles(u64x4.shift_right(counted, shift))
        right = f64x4.subtract(whole, left)
        # A side with no unit of hessian is refused by the search, so any floor up to one unit keeps this a bound.
        right_hessian = f64x4.larger(f64x4.subtract(whole_hessian, left_hessian), one)
        left_hessian = f64x4.larger(f64x4.add(left_hessian, f64x4.fill(l2)), one)
        gain = f64x4.add(f64x4.multiply(f64x4.multiply(left, left), right_hessian),
                         f64x4.multiply(f64x4.multiply(right, right), left_hessian))
        gain = f64x4.divide(gain, f64x4.multiply(left_hessian, right_hessian))
        n_left = u64x4.both(counted, count_mask)
        outside = u64x4.either(u64x4.subtract(n_left, fewest), u64x4.subtract(most, n_left))
        best = f64x4.larger(f64x4.where(u64x4.as_doubles(outside), f64x4.fill(0), gain), best)
    return best


cdef inline void bound_gains(const SumsLayout* layout, WordLayout words, Units units, const uint64_t* totals,
                             const uint64_t** histograms, const int* n_bins, double* bounds) noexcept nogil:
    """Feature j has `n_bins[j]` bins, the last of them for NaN. The last feature has the most.

    The others are read past their ends, into what follows them. By then their left sides have too many rows to count.
    """
    cdef u64x4.Words gradient, counted, nothing = u64x4.fill(0)
    # Rounding the penalty down, and capping it to stay in range, only raises the bound.
    cdef double l2 = <long long>smaller(layout.penalty.l2 / units.hessian, 2.0**50) if layout.kind == NEWTON else 0
    cdef Py_ssize_t j, n_cuts = n_bins[3] - 1, min_rows = <Py_ssize_t>layout.min_rows
    cdef f64x4.Vector best = _best_gains(words, histograms, n_cuts, nothing, nothing, totals, l2, min_rows)
    u64x4.unzip(histograms[0] + 2 * n_bins[0] - 2, histograms[1] + 2 * n_bins[1] - 2, histograms[2] + 2 * n_bins[2] - 2,
                histograms[3] + 2 * n_bins[3] - 2, &gradient, &counted)
    if u64x4.total(counted):  # NaN may also go left
        best = f64x4.larger(best, _best_gains(words, histograms, n_cuts, gradient, counted, totals, l2, min_rows))
    f64x4.store(bounds, best)
    for j in range(4):  # with a margin for rounding
        bounds[j] *= units.gradient / units.hessian * units.gradient * (1 + 1e-9)
