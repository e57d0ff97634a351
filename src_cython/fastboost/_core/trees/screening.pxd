# The gains of a tiny node's cuts, straight from its rows, with a feature in each lane of a vector.
#
# Most nodes of a full tree have a handful of rows, and setting up a histogram for each feature would take far longer
# than the search. So the features are screened here, and only those with NaN, categories and bundles get histograms.
from libc.math cimport INFINITY

from fastboost._core.common.criteria cimport Penalty
from fastboost._core.simd cimport f64x4
from fastboost._core.trees.gains cimport NEGLIGIBLE, newton_gains


cdef enum:
    SCREENED_ROWS = 28  # at most, where every cut is tried: that takes the square of their number
    MAX_SCREENED_ROWS = 256  # where one cut is drawn

cdef struct Screen:
    int n_rows
    double min_rows, gradient, hessian  # the last two are the node's sums
    Penalty penalty
    double gradients[MAX_SCREENED_ROWS]
    double hessians[MAX_SCREENED_ROWS]
    double keys[MAX_SCREENED_ROWS][4]  # of four features: numbers in the order of the rows' bins


cdef inline f64x4.Vector gains_of_cuts(const Screen* screen, f64x4.Vector cuts, bint counts) noexcept nogil:
    """Each feature's gain if the keys up to its cut go left. Without `counts`, one row will do for a side."""
    cdef f64x4.Vector zero = f64x4.fill(0), gradient = zero, hessian = zero, n_left = zero, sides, other, gain
    cdef f64x4.Vector refused = f64x4.fill(-INFINITY), least = f64x4.fill(NEGLIGIBLE * screen.hessian)
    cdef int i
    for i in range(screen.n_rows):
        sides = f64x4.subtract(cuts, f64x4.load(screen.keys[i]))
        gradient = f64x4.add(gradient, f64x4.where(sides, zero, f64x4.fill(screen.gradients[i])))
        hessian = f64x4.add(hessian, f64x4.where(sides, zero, f64x4.fill(screen.hessians[i])))
        if counts:
            n_left = f64x4.add(n_left, f64x4.where(sides, zero, f64x4.fill(1)))
    other = f64x4.subtract(f64x4.fill(screen.hessian), hessian)
    gain = f64x4.add(newton_gains(screen.penalty, gradient, hessian),
                     newton_gains(screen.penalty, f64x4.subtract(f64x4.fill(screen.gradient), gradient), other))
    gain = f64x4.where(f64x4.subtract(hessian, least), refused, gain)
    gain = f64x4.where(f64x4.subtract(other, least), refused, gain)
    if counts:
        gain = f64x4.where(f64x4.subtract(n_left, f64x4.fill(screen.min_rows)), refused, gain)
        gain = f64x4.where(f64x4.subtract(f64x4.fill(screen.n_rows - screen.min_rows), n_left), refused, gain)
    return gain


cdef inline f64x4.Vector best_gains(const Screen* screen, const double* cuts, int n_cuts, double* gains) noexcept nogil:
    """Each feature's best of several cuts, which come four at a time. So do all their `gains`."""
    cdef f64x4.Vector gain, best = f64x4.fill(-INFINITY)
    cdef int i
    for i in range(n_cuts):
        if screen.min_rows > 1:  # a constant argument, so that each loop is compiled for it
            gain = gains_of_cuts(screen, f64x4.load(cuts + 4 * i), True)
        else:
            gain = gains_of_cuts(screen, f64x4.load(cuts + 4 * i), False)
        f64x4.store(gains + 4 * i, gain)
        best = f64x4.larger(best, gain)
    return best
