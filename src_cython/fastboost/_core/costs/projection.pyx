"""TotalBoost's projection: the distribution nearest in relative entropy that holds every past edge to a limit.

The dual problem has a multiplier for each past learner. We sweep over them, newest first. Each step has a closed form,
as in AdaBoost: it reweighs the rows so that this learner's edge comes to the limit.
"""
from libc.math cimport exp, fabs, log
from libc.stdint cimport int8_t

from fastboost._core.simd cimport f64x4
from fastboost._core.simd.vector cimport larger, total


cdef double OVERSHOOT = 1.5  # successive over-relaxation; neighbouring stumps are so alike that exact steps crawl


cdef inline double wrong_weight(const int8_t* votes, const double* w, Py_ssize_t n) noexcept nogil:
    """The weight of the rows with a negative vote."""
    cdef f64x4.Vector lanes[4]  # independent sums, to hide the latency of an addition
    cdef f64x4.Vector zero = f64x4.fill(0)
    cdef Py_ssize_t i, j
    cdef double tail = 0
    for j in range(4):
        lanes[j] = zero
    for i in range(0, n - 15, 16):
        for j in range(4):
            lanes[j] = f64x4.add(lanes[j], f64x4.where(f64x4.signs(votes + i + 4 * j), f64x4.load(w + i + 4 * j), zero))
    for i in range(n - n % 16, n):
        tail += w[i] if votes[i] < 0 else 0
    return f64x4.total(f64x4.add(f64x4.add(lanes[0], lanes[1]), f64x4.add(lanes[2], lanes[3]))) + tail


cdef inline void scale(const int8_t* votes, double wrong, double right, Py_ssize_t n, double* w) noexcept nogil:
    """Multiply each weight by one of two factors, as its row's vote says."""
    cdef f64x4.Vector factor
    cdef Py_ssize_t i
    for i in range(0, n - 3, 4):
        factor = f64x4.where(f64x4.signs(votes + i), f64x4.fill(wrong), f64x4.fill(right))
        f64x4.store(w + i, f64x4.multiply(f64x4.load(w + i), factor))
    for i in range(n - n % 4, n):
        w[i] *= wrong if votes[i] < 0 else right


def project(const int8_t[:, ::1] votes, double limit, double tolerance, int max_sweeps, double[::1] multipliers,
            double[::1] weights):
    """Coordinate ascent on the multipliers a >= 0, where `weights` are proportional to s exp(-a . votes) and sum to 1.

    `votes[t, i]` is 1 if learner t is right on row i, else -1. Returns whether the tolerance on the edges was met.
    """
    cdef Py_ssize_t t, n = weights.shape[0]
    cdef double* w = &weights[0]
    cdef double error, excess, step, whole, worst = 1
    if votes.shape[1] != n or votes.shape[0] != multipliers.shape[0]:
        raise ValueError("the votes need a row for each multiplier and a column for each weight")
    with nogil:
        while max_sweeps and worst > tolerance:
            max_sweeps, worst, whole = max_sweeps - 1, 0, total(w, n)
            for t in range(votes.shape[0] - 1, -1, -1):
                # An error of exactly 0 or 1 would ask for an infinite step.
                error = min(max(wrong_weight(&votes[t, 0], w, n) / whole, 1e-10), 1 - 1e-10)
                excess = 1 - 2 * error - limit
                # While a multiplier is positive its edge must equal the limit, so falling short counts too.
                excess = fabs(excess) if multipliers[t] else excess
                worst = larger(worst, excess)
                if excess > tolerance / 2:  # an edge well within the tolerance is not worth a pass over the rows
                    step = 0.5 * log((1 - error) / error * (1 - limit) / (1 + limit))
                    # Overshooting helps only near the solution. No multiplier may become negative.
                    step = larger(step * (OVERSHOOT if excess < 10 * tolerance else 1), -multipliers[t])
                    multipliers[t] += step
                    whole *= error * exp(step) + (1 - error) * exp(-step)
                    scale(&votes[t, 0], exp(step) / whole, exp(-step) / whole, n, w)
                    whole = 1 if fabs(step) < 1 else total(w, n)  # a long step magnifies the rounding of `error`
    return worst <= tolerance
