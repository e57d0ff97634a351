"""The passes over the rows that boosting makes on numeric targets.

A row has a target y, a sample weight s and a score F. Its gradient is -s C' and its hessian s C'', each times a scale.
The hessian has a floor, which keeps a row's Newton step within reach: floor |C'| under the log link, and otherwise
floor |C'| / max(|y - F|, score_unit / 16), as in iteratively reweighted least squares. Where the hessian is constant or
of no use, it is s, and is never written again.
The gradient may also lean towards the residual r, by s lean r / (|r| + score_unit).
"""
import numpy as np

cimport cython
from libc.math cimport fabs

from fastboost._core.costs.passes cimport DIRECTION, Passes
from fastboost._core.costs.regression_costs cimport Block, RegressionKernel
from fastboost._core.simd.vector cimport larger, total_magnitude


@cython.final
cdef class Scores(Passes):
    """The scores of some rows. The error that a step returns is the sum of s |y - prediction|."""

    cdef readonly object scores
    cdef public RegressionKernel cost
    cdef public double gradient_scale, hessian_scale, score_unit, lean
    cdef const double[::1] targets
    cdef double[::1] score_view
    cdef double hessian_floor
    cdef bint writes_hessian

    def __init__(self, targets, weights, RegressionKernel cost, double hessian_floor, bint writes_hessian, bint memory,
                 int n_threads):
        super().__init__(len(targets), weights, cost.block, True, memory, n_threads if cost.threaded else 1)
        self.targets, self.cost, self.hessian_floor, self.writes_hessian = targets, cost, hessian_floor, writes_hessian
        self.gradient_scale = self.hessian_scale = self.score_unit = 1
        self.score_view = self.scores = np.zeros(self.n)
        self.hessian[:] = 1 if weights is None else weights

    cdef check(self):
        self.cost.check()

    cdef Block evaluate(self, const double* score, Py_ssize_t start, Py_ssize_t n, bint wants_value,
                        int worker) noexcept nogil:
        """The results are in the first four of the worker's scratch arrays."""
        cdef const double* prediction = self.cost.predict(score, n, &self.scratch[worker, 0, 0])
        cdef Block rows = Block(n, &self.targets[start], score, prediction, &self.scratch[worker, 1, 0],
                                &self.scratch[worker, 2, 0], &self.scratch[worker, 3, 0])
        if not wants_value:
            rows.value = NULL
        self.cost.evaluate(rows)
        return rows

    cdef void write(self, const double* values, double scale, Py_ssize_t start, Py_ssize_t n,
                    double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double* s
        if self.weights is None:
            for i in range(n):
                out[i] = values[i] * scale
        else:
            s = &self.weights[start]
            for i in range(n):
                out[i] = values[i] * scale * s[i]

    cdef void step_block(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t i, start = index * self.block, n = min(self.block, self.n - start)
        cdef const double* d = self.read(DIRECTION, start, n, &self.scratch[worker, 0, 0])
        cdef double* f = &self.score_view[start]
        cdef double amount = self.amount, floor = self.hessian_floor, unit = self.score_unit, lean = self.lean
        for i in range(n):
            f[i] += amount * d[i]
        cdef Block rows = self.evaluate(f, start, n, True, worker)
        if lean:
            for i in range(n):
                rows.gradient[i] += lean * (rows.target[i] - f[i]) / (fabs(rows.target[i] - f[i]) + unit)
        self.write(rows.gradient, self.gradient_scale, start, n, &self.gradient_view[start])
        self.sums[index, 0] = self.weighted(rows.value, start, n)
        self.sums[index, 1] = total_magnitude(&self.gradient_view[start], n)
        cdef double* error = rows.value
        for i in range(n):
            error[i] = fabs(rows.target[i] - rows.prediction[i])
        self.sums[index, 2] = self.weighted(error, start, n)
        if not self.writes_hessian:
            return
        if not self.cost.has_log_link:
            for i in range(n):
                rows.gradient[i] /= larger(error[i], unit / 16)
        for i in range(n):
            rows.hessian[i] = larger(rows.hessian[i], floor * fabs(rows.gradient[i]))
        self.write(rows.hessian, self.hessian_scale, start, n, &self.hessian_view[start])

    cdef void probe_block(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t i, start = index * self.block, n = min(self.block, self.n - start)
        cdef const double* d = self.read(DIRECTION, start, n, &self.scratch[worker, 4, 0])
        cdef const double* f = &self.score_view[start]
        cdef double* trial = &self.scratch[worker, 5, 0]
        cdef double amount = self.amount, scale = self.gradient_scale
        for i in range(n):
            trial[i] = f[i] + amount * d[i]
        cdef Block rows = self.evaluate(trial, start, n, self.wants_cost, worker)
        if self.wants_cost:
            self.sums[index, 0] = self.weighted(rows.value, start, n)
            return
        for i in range(n):
            rows.gradient[i] *= scale * d[i]
            rows.hessian[i] *= scale * d[i] * d[i]
        self.sums[index, 0] = -self.weighted(rows.gradient, start, n)
        self.sums[index, 1] = self.weighted(rows.hessian, start, n)
