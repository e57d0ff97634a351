# A bound on what any subset of a feature's categories gains, found without ranking them.
#
# A category's edge is W+ - W-, and its mass is W+ + W-, or for the Newton criterion its hessian.
# Take each category as a point (mass, edge). The best subsets lie on the lower hull of all subsets' sums, and the
# categories whose edge is below t times their mass sum to where that hull has slope t. Tangents there enclose it, and
# the gain is convex, so it is highest where two tangents cross.
from libc.math cimport INFINITY

from fastboost._core.common.criteria cimport NEWTON, Kind, Penalty, Slack, Sums, split_gain
from fastboost._core.simd cimport f64x4
from fastboost._core.simd.vector cimport larger
from fastboost._core.stumps.prefix_sums cimport SumArrays


cdef enum:
    N_SLOPES = 8


cdef inline Sums _sums(double edge, double mass, Kind kind) noexcept nogil:
    return Sums(edge, 0, mass) if kind == NEWTON else Sums((mass + edge) / 2, (mass - edge) / 2, mass)


cdef inline void _sum_below(Kind kind, SumArrays items, Py_ssize_t n, const double* slopes, double* edges,
                            double* masses) noexcept nogil:
    """For each of three slopes, sum the categories that lie below it.

    The arrays must be zero from `n` to a multiple of four.
    """
    cdef f64x4.Vector edge, mass, below, zero = f64x4.fill(0)
    cdef f64x4.Vector sums[6]
    cdef Py_ssize_t i, k
    for k in range(6):
        sums[k] = zero
    for i in range(0, n, 4):
        edge = f64x4.subtract(f64x4.load(items.positive + i), f64x4.load(items.negative + i))
        mass = f64x4.add(f64x4.load(items.positive + i), f64x4.load(items.negative + i))
        if kind == NEWTON:
            mass = f64x4.load(items.hessian + i)
        for k in range(3):
            below = f64x4.subtract(edge, f64x4.multiply(mass, f64x4.fill(slopes[k])))
            sums[k] = f64x4.add(sums[k], f64x4.where(below, edge, zero))
            sums[3 + k] = f64x4.add(sums[3 + k], f64x4.where(below, mass, zero))
    for k in range(3):
        edges[k], masses[k] = f64x4.total(sums[k]), f64x4.total(sums[3 + k])


cdef inline double bound_subsets(Kind kind, SumArrays items, Py_ssize_t n, Sums whole, Penalty penalty,
                                 Slack slack) noexcept nogil:
    """No split of these categories into two sets gains more than this. The arrays need 3 places to spare."""
    cdef double slopes[N_SLOPES]
    cdef double edges[N_SLOPES]
    cdef double masses[N_SLOPES]
    cdef double edge, mass, best = -INFINITY
    cdef Py_ssize_t k
    # An edge over its mass lies within 1 of zero, or under the Newton criterion within 1 / floor. With a small floor,
    # eight slopes are too few to cover that range.
    if kind == NEWTON and penalty.hessian_floor < 0.1:
        return INFINITY
    # Any slopes give a valid bound. These crowd around 0, as the categories do once boosting has made the edges small.
    slopes[:] = [-1, -0.5, -0.2, -0.06, 0.06, 0.2, 0.5, 1]
    if kind == NEWTON:
        for k in range(N_SLOPES):
            slopes[k] /= penalty.hessian_floor
    for k in range(n, n + 3):
        items.positive[k] = items.negative[k] = items.hessian[k] = 0
    # No category lies below the first slope, and all lie below the last. The six between need a pass.
    edges[0] = masses[0] = 0
    edges[7], masses[7] = whole.positive - whole.negative, whole.positive + whole.negative
    masses[7] = whole.hessian if kind == NEWTON else masses[7]
    for k in range(1, 7, 3):
        _sum_below(kind, items, n, slopes + k, edges + k, masses + k)
    # To find a crossing we divide by the gap between two slopes. That magnifies the rounding, and 64 allows for it.
    slack = Slack(64 * slack.weight + 64 * slack.hessian, 64 * slack.hessian)
    for k in range(N_SLOPES - 1):
        mass = (slopes[k + 1] * (masses[k + 1] - masses[k]) - (edges[k + 1] - edges[k])) / (slopes[k + 1] - slopes[k])
        edge, mass = edges[k] + slopes[k] * mass, masses[k] + mass
        best = larger(best, split_gain(kind, _sums(edge, mass, kind), _sums(edges[7] - edge, masses[7] - mass, kind),
                                       penalty, slack))
    return best
