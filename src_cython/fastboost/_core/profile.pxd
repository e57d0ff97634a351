# Running sums over items in sorted order (bins, or the rows of one bin), and bounds on the gain along them.
from fastboost._core.criteria cimport ERROR, GINI, NEWTON, REAL, Kind, Penalty, Slack, Sums, split_gain
from fastboost._core.vector cimport larger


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


cdef inline void cumulate(Kind kind, Profile p, Py_ssize_t n, Sums left, Sums right) noexcept nogil:
    """Each side is summed from its own end: taken as the whole less the other, a light side would be noise."""
    cdef Py_ssize_t i, j
    for i in range(n + 1):
        j = n - i
        p.left.positive[i], p.left.negative[i] = left.positive, left.negative
        p.right.positive[j], p.right.negative[j] = right.positive, right.negative
        if kind == NEWTON:
            p.left.curvature[i], p.right.curvature[j] = left.curvature, right.curvature
        if i < n:
            left.positive += p.items.positive[i]
            left.negative += p.items.negative[i]
            right.positive += p.items.positive[j - 1]
            right.negative += p.items.negative[j - 1]
            if kind == NEWTON:
                left.curvature += p.items.curvature[i]
                right.curvature += p.items.curvature[j - 1]


cdef inline void _bound(Kind kind, Profile p, Py_ssize_t n, Penalty penalty, Slack slack, bint inside) noexcept nogil:
    # The gain is convex in the left sums, so inside an item nothing beats "its positives first" or "its negatives
    # first". Leaving the item's curvature out of both sides only raises the bound.
    cdef double bound[256]
    cdef Series left = p.left, right = p.right
    cdef Py_ssize_t tile, i, j, size
    for tile in range((n + 255) // 256):
        size = min(256, n - 256 * tile)
        if inside:
            for j in range(size):
                i = 256 * tile + j
                bound[j] = larger(
                    split_gain(kind, Sums(left.positive[i + 1], left.negative[i], left.curvature[i]),
                               Sums(right.positive[i + 1], right.negative[i], right.curvature[i + 1]), penalty, slack),
                    split_gain(kind, Sums(left.positive[i], left.negative[i + 1], left.curvature[i]),
                               Sums(right.positive[i], right.negative[i + 1], right.curvature[i + 1]), penalty, slack),
                )
        else:
            for j in range(size):
                i = 256 * tile + j
                bound[j] = split_gain(kind, at(left, i + 1), at(right, i + 1), penalty, slack)
        for j in range(size):
            p.bound[256 * tile + j] = bound[j]


cdef inline void trace(Kind kind, Profile p, Py_ssize_t n, Sums left, Sums right, Penalty penalty, Slack slack,
                       bint inside) noexcept nogil:
    """Fill in the running sums and the bounds. Without `inside`, only the cut at each item's end counts."""
    if kind == NEWTON:  # a constant kind in each call, so that each loop is compiled for it
        cumulate(NEWTON, p, n, left, right)
        _bound(NEWTON, p, n, penalty, slack, inside)
        return
    cumulate(GINI, p, n, left, right)
    if kind == GINI:
        _bound(GINI, p, n, penalty, slack, inside)
    elif kind == REAL:
        _bound(REAL, p, n, penalty, slack, inside)
    else:
        _bound(ERROR, p, n, penalty, slack, inside)
