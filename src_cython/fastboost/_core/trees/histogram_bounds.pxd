# A quick upper limit on what four features' bins can gain, so that most need no search.
from libc.math cimport INFINITY

from fastboost._core.simd cimport f64x4
from fastboost._core.stumps.columns cimport GROUP
from fastboost._core.common.criteria cimport GINI, NEWTON
from fastboost._core.trees.sums cimport CLASSES, SumsLayout, weight_of


cdef inline bint can_screen(const SumsLayout* t) noexcept nogil:
    return t.layout < CLASSES and t.kind in (GINI, NEWTON)


cdef inline f64x4.Vector _sweep(bint is_gini, double** tallies, Py_ssize_t size, int width, f64x4.Vector edge, f64x4.Vector mass,
                             double mean, double weight) noexcept nogil:
    cdef f64x4.Vector a, b, excess, best = f64x4.fill(0), least = f64x4.fill(1e-13 * weight)
    cdef Py_ssize_t i = 0
    while i < size:
        f64x4.unzip(tallies[0] + i, tallies[1] + i, tallies[2] + i, tallies[3] + i, &a, &b)
        edge, mass, i = f64x4.add(edge, a), f64x4.add(mass, b), i + width
        b = f64x4.add(edge, mass) if is_gini else mass
        excess = f64x4.subtract(edge, f64x4.multiply(f64x4.fill(mean), b))
        best = f64x4.larger(best, f64x4.divide(f64x4.multiply(excess, excess), f64x4.multiply(
            f64x4.larger(b, least), f64x4.larger(f64x4.subtract(f64x4.fill(weight), b), least))))
    return best


cdef inline void screen(const SumsLayout* t, double** tallies, Py_ssize_t n_bins, const double* whole,
                        double* limits) noexcept nogil:
    """Each feature has `n_bins` bins, then one for NaN.

    Without a penalty, a cut gains (1 / left weight + 1 / right weight) times the square of the left side's excess.
    """
    cdef double weight = weight_of(t, whole), mean = whole[0] / weight
    cdef double edge = whole[0] - whole[1] if t.kind == GINI else whole[0]
    cdef Py_ssize_t j, size = n_bins * t.width
    cdef f64x4.Vector a, b, best = f64x4.fill(0)
    cdef int missing_left, has_missing = False
    for j in range(GROUP):
        has_missing |= weight_of(t, tallies[j] + size) != 0
    a = b = best
    for missing_left in range(1 + has_missing):
        if missing_left:
            f64x4.unzip(tallies[0] + size, tallies[1] + size, tallies[2] + size, tallies[3] + size, &a, &b)
        if t.kind == GINI:
            best = f64x4.larger(best, _sweep(True, tallies, size, t.width, a, b, mean, weight))
        else:
            best = f64x4.larger(best, _sweep(False, tallies, size, t.width, a, b, mean, weight))
    f64x4.store(limits, best)
    for j in range(GROUP):
        limits[j] = (edge * edge / weight + limits[j] * weight * (4 if t.kind == GINI else 1)) * (1 + 1e-8)
        if not 1e-100 < weight < 1e100:  # squares would leave the range
            limits[j] = INFINITY
