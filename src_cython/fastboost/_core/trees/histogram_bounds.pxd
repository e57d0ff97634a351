# A quick upper bound on what four features' histograms can gain, so that most features need no search.
#
# It is for the criteria of the form gradient^2 / hessian. Each feature has a lane of a vector, so the running sums cost
# one addition a bin. The bound is the gain itself, but for the floor under the hessian, which can only lower a gain.
# With a and b for the sides' hessians, it is written as G^2 / (a + b) + (a + b) excess^2 / (a b), where the excess is
# the left gradient less its share of G. That takes the fewest operations.
from libc.stdint cimport int64_t, uint64_t

from fastboost._core.common.criteria cimport GINI, NEWTON
from fastboost._core.simd cimport f64x4, u64x4
from fastboost._core.simd.vector cimport bits, smaller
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
    cdef double whole = <int64_t>totals[0], both = units_in_bin(words, totals) + 2 * l2
    cdef f64x4.Vector hessian, excess, best = f64x4.fill(0), mean = f64x4.fill(whole / both)
    cdef f64x4.Vector magic = f64x4.fill(u64x4.MAGIC), magic_less_l2 = f64x4.fill(u64x4.MAGIC - l2)
    cdef u64x4.Words magic_bits = u64x4.fill(bits(u64x4.MAGIC))
    cdef Py_ssize_t i
    gradient = u64x4.add(gradient, magic_bits)  # as in `u64x4.to_doubles`, but once for all the bins
    for i in range(0, 2 * n_cuts, 2):
        u64x4.unzip(histograms[0] + i, histograms[1] + i, histograms[2] + i, histograms[3] + i, &first, &second)
        gradient, counted = u64x4.add(gradient, first), u64x4.add(counted, second)
        hessian = u64x4.as_doubles(u64x4.add(u64x4.shift_right(counted, shift), magic_bits))
        hessian = f64x4.subtract(hessian, magic_less_l2)
        excess = f64x4.subtract(f64x4.subtract(u64x4.as_doubles(gradient), magic), f64x4.multiply(mean, hessian))
        excess = f64x4.divide(f64x4.multiply(excess, excess),
                              f64x4.multiply(hessian, f64x4.subtract(f64x4.fill(both), hessian)))
        n_left = u64x4.both(counted, count_mask)
        outside = u64x4.either(u64x4.subtract(n_left, fewest), u64x4.subtract(most, n_left))
        # `larger` passes over a NaN. That comes of a side without hessian, which the search refuses.
        best = f64x4.larger(f64x4.where(u64x4.as_doubles(outside), f64x4.fill(0), excess), best)
    return f64x4.add(f64x4.multiply(mean, f64x4.fill(whole)), f64x4.multiply(f64x4.fill(both), best))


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
