# Running sums over items in sorted order (bins, or the rows of one bin), and bounds on the gain along them.
from libc.math cimport INFINITY

from fastboost._core.simd cimport f64x4
from fastboost._core.common.criteria cimport ERROR, GINI, NEWTON, REAL, Kind, Penalty, Slack, Sums, plus, split_gain
from fastboost._core.simd.vector cimport larger


cdef enum:
    PROFILE_ARRAYS = 10

cdef struct Series:
    double* positive
    double* negative
    double* curvature

cdef struct Profile:
    Series items
    Series left, right  # [i]: the sums on either side of the cut before item i
    double* bound  # [i]: no cut inside item i, or at its end, gains more


cdef inline Profile lay_out(double* memory, Py_ssize_t size) noexcept nogil:
    return Profile(
        Series(memory, memory + size, memory + 2 * size),
        Series(memory + 3 * size, memory + 4 * size, memory + 5 * size),
        Series(memory + 6 * size, memory + 7 * size, memory + 8 * size),
        memory + 9 * size,
    )


cdef inline Sums at(Series series, Py_ssize_t i) noexcept nogil:
    return Sums(series.positive[i], series.negative[i], series.curvature[i])


cdef inline void put(Kind kind, Series series, Py_ssize_t i, Sums s) noexcept nogil:
    series.positive[i], series.negative[i] = s.positive, s.negative
    if kind == NEWTON:
        series.curvature[i] = s.curvature


cdef inline void remainder(double whole, const double* part, Py_ssize_t n, double* rest) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        rest[i] = whole - part[i]


cdef inline void cumulate(Kind kind, Profile p, Py_ssize_t n, Sums left, Sums right, bint exact) noexcept nogil:
    cdef Py_ssize_t i
    put(kind, p.left, 0, left)
    for i in range(n):
        left = plus(left, at(p.items, i))
        put(kind, p.left, i + 1, left)
    if exact:  # taken as the whole less the left, a light right side would be noise
        put(kind, p.right, n, right)
        for i in range(n - 1, -1, -1):
            right = plus(right, at(p.items, i))
            put(kind, p.right, i, right)
    else:
        remainder(left.positive + right.positive, p.left.positive, n + 1, p.right.positive)
        remainder(left.negative + right.negative, p.left.negative, n + 1, p.right.negative)
        if kind == NEWTON:
            remainder(left.curvature + right.curvature, p.left.curvature, n + 1, p.right.curvature)


cdef inline double _bound(Kind kind, Profile p, Py_ssize_t n, Penalty penalty, Slack slack, bint inside) noexcept nogil:
    # The gain is convex in the left sums, so inside an item nothing beats "its positives first" or "its negatives
    # first". Leaving the item's curvature out of both sides only raises the bound.
    cdef double bound[256]  # the compiler knows that this overlaps nothing
    cdef Series left = p.left, right = p.right
    cdef f64x4.Vector best = f64x4.fill(-INFINITY)
    cdef Py_ssize_t tile, i, j, size
    for tile in range(0, n, 256):
        size = (min(256, n - tile) + 3) // 4 * 4
        if inside:
            for j in range(size):
                i = tile + j
                bound[j] = larger(
                    split_gain(kind, Sums(left.positive[i + 1], left.negative[i], left.curvature[i]),
                               Sums(right.positive[i + 1], right.negative[i], right.curvature[i + 1]), penalty, slack),
                    split_gain(kind, Sums(left.positive[i], left.negative[i + 1], left.curvature[i]),
                               Sums(right.positive[i], right.negative[i + 1], right.curvature[i + 1]), penalty, slack),
                )
        else:
            for j in range(size):
                bound[j] = split_gain(kind, at(left, tile + j + 1), at(right, tile + j + 1), penalty, slack)
        for j in range(n - tile, size):
            bound[j] = -INFINITY
        for j in range(0, size, 4):
            best = f64x4.larger(best, f64x4.load(bound + j))
            f64x4.store(p.bound + tile + j, f64x4.load(bound + j))
    f64x4.store(bound, best)
    return larger(larger(bound[0], bound[1]), larger(bound[2], bound[3]))


cdef inline double trace(Kind kind, Profile p, Py_ssize_t n, Sums left, Sums right, Penalty penalty, Slack slack,
                         bint inside, bint exact) noexcept nogil:
    """Fill in the running sums and the bounds, and return the highest. The arrays need 5 places to spare.

    Without `inside`, only the cut at each item's end counts.
    """
    if kind == NEWTON:  # a constant kind in each call, so that each loop is compiled for it
        cumulate(NEWTON, p, n, left, right, exact)
        return _bound(NEWTON, p, n, penalty, slack, inside)
    cumulate(GINI, p, n, left, right, exact)
    if kind == GINI:
        return _bound(GINI, p, n, penalty, slack, inside)
    if kind == REAL:
        return _bound(REAL, p, n, penalty, slack, inside)
    return _bound(ERROR, p, n, penalty, slack, inside)
