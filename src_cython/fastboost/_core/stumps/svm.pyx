"""The linear support vector machine on one feature, solved exactly in one walk over its sorted rows.

It minimises w^2 / 2 + sum c_i max(0, 1 - y_i w (x_i - threshold)). The dual pairs equal masses k of the lowest
positives and the highest negatives, with w the integral of their distance over k, until w times that distance is 2.
"""
import numpy as np

cimport cython
from libc.math cimport INFINITY, NAN, fabs, isfinite
from libc.stdint cimport uint32_t

from fastboost._core.common.criteria cimport Leaf, Sums, leaf_value
from fastboost._core.common.thread_pool cimport run
from fastboost._core.simd.vector cimport larger, smaller
from fastboost._core.stumps.columns cimport ROW_MASK


cdef struct Point:  # a row's value, and the magnitude of its gradient
    double x, mass


cdef double boundary(const Point* rising, Py_ssize_t n_rising, const Point* falling, Py_ssize_t n_falling,
                     double cost, double crumb) noexcept nogil:
    """Where the class of `rising` lies above that of `falling`, or NaN if it does not.

    Both lists are sorted, and `falling` is read from its end. A mass below `crumb` is only rounding, and is dropped.
    """
    cdef Py_ssize_t i = 0, j = n_falling - 1
    cdef double up = rising[0].mass, down = falling[j].mass, w = 0, gap, mass, last_up = 0, last_down = 0
    while i < n_rising and j >= 0:
        gap, mass = rising[i].x - falling[j].x, smaller(up, down)
        if gap > 0 and w * gap >= 2:
            break
        w += gap * mass * cost
        if gap > 0 and w * gap >= 2:
            return rising[i].x / 2 + falling[j].x / 2
        last_up, last_down, up, down = rising[i].x, falling[j].x, up - mass, down - mass
        if up <= crumb:
            i += 1
            up = rising[i].mass
        if down <= crumb:
            j -= 1
            down = falling[j].mass
    if not w > 1e3 * crumb * cost:  # a slope this small may be made of nothing but rounding
        return NAN
    # Any threshold between these limits is optimal.
    return (larger(last_up - 1 / w, falling[j].x + 1 / w if j >= 0 else -INFINITY)
            + smaller(last_down + 1 / w, rising[i].x - 1 / w if i < n_rising else INFINITY)) / 2


def value_of_leaf(Leaf rule, double positive, double negative, double hessian, double l2, double smoothing):
    """The value that the other learners would give to a leaf with these sums."""
    return leaf_value(rule, Sums(positive, negative, hessian), l2, smoothing)


@cython.final
cdef class SvmSearch:
    cdef const uint32_t[:, ::1] order
    cdef const double[:, ::1] values
    cdef const double[::1] gradient
    cdef Point[:, :, ::1] points  # by worker and sign
    cdef double[:, ::1] solutions
    cdef double cost

    def __init__(self, const uint32_t[:, ::1] order, const double[:, ::1] values, int n_threads):
        """`values[feature]` is a standardised column in the sorted `order`. NaN and infinities do not move the cut."""
        self.order, self.values = order, values
        self.points = np.zeros((n_threads, 2, order.shape[1] + 2), [("x", float), ("mass", float)])

    def solve(self, const double[::1] gradient, double cost):
        """Solve every feature, with c_i = cost |gradient_i|.

        Returns the thresholds (NaN where w = 0), the sums of the gradient up to them, and its sums over the NaNs.
        """
        if gradient.shape[0] != self.order.shape[1]:
            raise ValueError(f"the SVM stump needs statistics for {self.order.shape[1]} rows")
        self.gradient, self.cost, self.solutions = gradient, cost, np.zeros((self.order.shape[0], 3))
        with nogil:
            run(solve_feature, <void*>self, self.order.shape[0], self.points.shape[0])
        return self.solutions.base.T

    cdef void solve_feature(self, Py_ssize_t feature, int worker) noexcept nogil:
        cdef Point* positives = &self.points[worker, 0, 1]  # with a spare point at either end
        cdef Point* negatives = &self.points[worker, 1, 1]
        cdef Py_ssize_t i, n_positive = 0, n_negative = 0
        cdef double x, gradient, threshold, whole = 0, left = 0, missing = 0
        for i in range(self.order.shape[1]):
            x, gradient = self.values[feature, i], self.gradient[self.order[feature, i] & ROW_MASK]
            if not isfinite(x):
                left, missing = left + (gradient if x < 0 else 0), missing + (gradient if x != x else 0)
                continue
            # The point is written to both lists, and kept in one, which needs no branch.
            positives[n_positive] = negatives[n_negative] = Point(x, fabs(gradient))
            n_positive, n_negative = n_positive + (gradient > 0), n_negative + (gradient < 0)
            whole += fabs(gradient)
        threshold = NAN
        if n_positive and n_negative:
            threshold = boundary(positives, n_positive, negatives, n_negative, self.cost, 1e-14 * whole)
            if threshold != threshold:
                threshold = boundary(negatives, n_negative, positives, n_positive, self.cost, 1e-14 * whole)
        for i in range(n_positive):
            left += positives[i].mass if positives[i].x <= threshold else 0
        for i in range(n_negative):
            left -= negatives[i].mass if negatives[i].x <= threshold else 0
        self.solutions[feature, 0], self.solutions[feature, 1], self.solutions[feature, 2] = threshold, left, missing


cdef void solve_feature(void* search, Py_ssize_t feature, int worker) noexcept nogil:
    (<SvmSearch>search).solve_feature(feature, worker)
