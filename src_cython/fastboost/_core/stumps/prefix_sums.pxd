# Prefix sums over items in sorted order, and bounds on the gain of the cuts along them. An item is a bin, a category,
# or one row of a bin. Each kind of sum has an array of its own, so that the loops over the cuts are vectorised.
from libc.math cimport INFINITY

from fastboost._core.common.criteria cimport ERROR, GINI, NEWTON, REAL, Kind, Penalty, Slack, Sums, plus, split_gain
from fastboost._core.simd cimport f64x4
from fastboost._core.simd.vector cimport larger


cdef enum:
    N_PREFIX_ARRAYS = 10  # in a `PrefixSums`

cdef struct SumArrays:
    double* positive
    double* negative
    double* hessian

cdef struct PrefixSums:
    SumArrays items
    SumArrays left, right  # [i]: the sums on either side of the cut before item i
    double* bound  # [i]: no cut inside item i, or at its end, gains more


cdef inline PrefixSums lay_out(double* memory, Py_ssize_t size) noexcept nogil:
    """Cut a workspace into arrays of `size` numbers."""
    return PrefixSums(
        SumArrays(memory, memory + size, memory + 2 * size),
        SumArrays(memory + 3 * size, memory + 4 * size, memory + 5 * size),
        SumArrays(memory + 6 * size, memory + 7 * size, memory + 8 * size),
        memory + 9 * size,
    )


cdef inline Sums at(SumArrays arrays, Py_ssize_t i) noexcept nogil:
    return Sums(arrays.positive[i], arrays.negative[i], arrays.hessian[i])


cdef inline void put(Kind kind, SumArrays arrays, Py_ssize_t i, Sums s) noexcept nogil:
    arrays.positive[i], arrays.negative[i] = s.positive, s.negative
    if kind == NEWTON:
        arrays.hessian[i] = s.hessian


cdef inline void remainder(double whole, const double* part, Py_ssize_t n, double* rest) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        rest[i] = whole - part[i]


cdef inline void cumulate(Kind kind, PrefixSums p, Py_ssize_t n, Sums left, Sums right, bint exact) noexcept nogil:
    """Fill in the sums on both sides of each cut. `left` and `right` are what lies beyond the items."""
    cdef Py_ssize_t i
    put(kind, p.left, 0, left)
    for i in range(n):
        left = plus(left, at(p.items, i))
        put(kind, p.left, i + 1, left)
    if exact:  # as the whole less the left, a light right side would be mostly rounding error
        put(kind, p.right, n, right)
        for i in range(n - 1, -1, -1):
            right = plus(right, at(p.items, i))
            put(kind, p.right, i, right)
    else:
        remainder(left.positive + right.positive, p.left.positive, n + 1, p.right.positive)
        remainder(left.negative + right.negative, p.left.negative, n + 1, p.right.negative)
        if kind == NEWTON:
            remainder(left.hessian + right.hessian, p.left.hessian, n + 1, p.right.hessian)


cdef inline double _bound(Kind kind, PrefixSums p, Py_ssize_t n, Penalty penalty, Slack slack,
                          bint inside) noexcept nogil:
    """Fill in each item's gain bound, and return the highest.

    A cut inside an item sends left some of its W+ and some of its W-. The gain is convex in the left sums, so it is
    highest at a corner of that range: no cut beats "its positives first" or "its negatives first". Leaving the item's
    hessian out of both sides only raises the bound.
    """
    cdef double bound[256]  # a tile of bounds on the stack, where the compiler knows that it overlaps nothing
    cdef SumArrays left = p.left, right = p.right
    cdef f64x4.Vector best = f64x4.fill(-INFINITY)
    cdef Py_ssize_t tile, i, j, size
    for tile in range(0, n, 256):
        size = (min(256, n - tile) + 3) // 4 * 4  # whole vectors
        if inside:
            for j in range(size):
                i = tile + j
                bound[j] = larger(
                    split_gain(kind, Sums(left.positive[i + 1], left.negative[i], left.hessian[i]),
                               Sums(right.positive[i + 1], right.negative[i], right.hessian[i + 1]), penalty, slack),
                    split_gain(kind, Sums(left.positive[i], left.negative[i + 1], left.hessian[i]),
                               Sums(right.positive[i], right.negative[i + 1], right.hessian[i + 1]), penalty, slack),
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


cdef inline double bound_gains(Kind kind, PrefixSums p, Py_ssize_t n, Sums left, Sums right, Penalty penalty,
                               Slack slack, bint inside, bint exact) noexcept nogil:
    """Fill in the prefix sums and the gain bounds, and return the highest bound. The arrays need 5 places to spare.

    Without `inside`, only the cut at each item's end counts.
    """
    if kind == NEWTON:  # a constant kind in each call, so that each loop is compiled for it
        cumulate(NEWTON, p, n, left, right, exact)
        return _bound(NEWTON, p, n, penalty, slack, inside)
    cumulate(GINI, p, n, left, right, exact)  # the other criteria all need the same sums
    if kind == GINI:
        return _bound(GINI, p, n, penalty, slack, inside)
    if kind == REAL:
        return _bound(REAL, p, n, penalty, slack, inside)
    if kind == ERROR:
        return _bound(ERROR, p, n, penalty, slack, inside)
    return _bound(kind, p, n, penalty, slack, inside)
