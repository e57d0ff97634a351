"""The passes over the rows that two-class boosting makes.

A row has a label y of 1 or -1, a sample weight s, a score F and a margin m = yF. Its gradient is -s y C'(m), which
points downhill. Its hessian is s max(C''(m), floor |C'(m)|), where the floor keeps a Newton step within 1 / floor.
"""
import numpy as np

cimport cython
from libc.math cimport exp, fabs
from libc.stdint cimport int8_t, int32_t, uint8_t

from fastboost._core.costs.margin_costs cimport CostKernel
from fastboost._core.costs.passes cimport DIRECTION, Passes
from fastboost._core.simd cimport f64x4
from fastboost._core.simd.vector cimport dot, larger, total


def misclassified(const double[:, ::1] margins, const int32_t[::1] classes):
    """Whether another class beats each row's own, from the margins of each class against the rest.

    Another class's score is minus its margin. Of equal scores the first wins.
    """
    cdef uint8_t[::1] is_wrong = np.empty(margins.shape[0], np.uint8)
    cdef Py_ssize_t i, k, own, n_better
    cdef const double* row
    with nogil:
        for i in range(margins.shape[0]):
            row, own, n_better = &margins[i, 0], classes[i], 0
            for k in range(margins.shape[1]):
                n_better += ((-row[k] > row[own]) & (k != own)) | ((-row[k] == row[own]) & (k < own))
            is_wrong[i] = n_better > 0
    return is_wrong.base


@cython.final
cdef class Margins(Passes):
    """The margins of some rows. The error that a step returns is the wrong rows' weight."""

    cdef readonly object margins
    cdef const int8_t[::1] labels
    cdef double[::1] margin_view
    cdef CostKernel cost
    cdef double hessian_floor
    cdef double factors[4]  # left and positive, left and negative, right and positive, right and negative

    def __init__(self, labels, weights, CostKernel cost, double hessian_floor, bint has_hessian, bint memory,
                 int n_threads):
        super().__init__(len(labels), weights, cost.block, has_hessian, memory, n_threads if cost.threaded else 1)
        self.labels, self.cost, self.hessian_floor = labels, cost, hessian_floor
        self.margin_view = self.margins = np.zeros(self.n)

    cdef check(self):
        self.cost.check()

    def multiply(self, double amount):
        """`step` for a stump under the exponential cost, which needs no exponential for each row.

        The gradient is multiplied by one factor for each side and label, and its magnitude is the cost itself.
        """
        self.amount = amount
        self.factors = [exp(-amount * self.left_value), exp(amount * self.left_value),
                        exp(-amount * self.right_value), exp(amount * self.right_value)]
        self.sweep(multiply_block)
        return self.summed(1), self.summed(1), self.summed(2)

    cdef void step_block(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t i, start = index * self.block, n = min(self.block, self.n - start)
        cdef double* value = &self.scratch[worker, 0, 0]
        cdef double* cost_gradient = &self.scratch[worker, 1, 0]
        cdef double* cost_hessian = &self.scratch[worker, 2, 0]
        cdef double* y = &self.scratch[worker, 3, 0]
        cdef const double* d = self.read(DIRECTION, start, n, value)
        cdef const int8_t* labels = &self.labels[start]
        cdef const double* s
        cdef double* m = &self.margin_view[start]
        cdef double* gradient = &self.gradient_view[start]
        cdef double* hessian
        cdef double amount = self.amount, hessian_floor = self.hessian_floor
        for i in range(n):
            y[i] = labels[i]
        for i in range(n):
            m[i] += amount * d[i] * y[i]
        if self.weights is None:
            self.sums[index, 0] = self.cost.evaluate_total(m, n, value, cost_gradient, cost_hessian)
        else:
            s = &self.weights[start]
            self.cost.evaluate(m, n, value, cost_gradient, cost_hessian)
            self.sums[index, 0] = dot(value, s, n)
            for i in range(n):
                cost_gradient[i] *= s[i]
                cost_hessian[i] *= s[i]
        if self.hessian_view is not None:
            hessian = &self.hessian_view[start]
            for i in range(n):
                hessian[i] = larger(cost_hessian[i], hessian_floor * fabs(cost_gradient[i]))
        for i in range(n):
            gradient[i] = cost_gradient[i] * y[i]
            cost_gradient[i] = fabs(cost_gradient[i])
            # `y` now marks the wrong rows. A score of 0 predicts the negative class, so a margin of 0 is wrong for a
            # positive row alone. Comparing with a tiny multiple of the label says so without a branch.
            y[i] = 1.0 if m[i] < y[i] * 1e-300 else 0.0
        self.sums[index, 1] = total(cost_gradient, n)
        self.sums[index, 2] = self.weighted(y, start, n)

    cdef void multiply_block(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t i, start = index * self.block, n = min(self.block, self.n - start)
        cdef const int8_t* sides = &self.sides[start]
        cdef const int8_t* labels = &self.labels[start]
        cdef const double* s = NULL
        cdef double* m = &self.margin_view[start]
        cdef double* gradient = &self.gradient_view[start]
        cdef double left = self.amount * self.left_value, right = self.amount * self.right_value
        cdef double f0 = self.factors[0], f1 = self.factors[1], f2 = self.factors[2], f3 = self.factors[3]
        cdef f64x4.Vector side, label, y, move, factor, value, zero = f64x4.fill(0), weight = zero, wrong = zero
        if self.weights is not None:
            s = &self.weights[start]
        for i in range(0, n - 3, 4):
            side, label = f64x4.signs(sides + i), f64x4.signs(labels + i)
            y = f64x4.where(label, f64x4.fill(-1), f64x4.fill(1))
            move = f64x4.where(side, f64x4.fill(right), f64x4.fill(left))
            value = f64x4.add(f64x4.load(m + i), f64x4.multiply(y, move))
            f64x4.store(m + i, value)
            value = f64x4.subtract(value, f64x4.multiply(y, f64x4.fill(1e-300)))  # negative if wrong, as in `step`
            wrong = f64x4.add(wrong, f64x4.where(value, f64x4.load(s + i) if s else f64x4.fill(1), zero))
            factor = f64x4.where(label, f64x4.where(side, f64x4.fill(f3), f64x4.fill(f1)),
                                 f64x4.where(side, f64x4.fill(f2), f64x4.fill(f0)))
            value = f64x4.multiply(f64x4.load(gradient + i), factor)
            f64x4.store(gradient + i, value)
            weight = f64x4.add(weight, f64x4.multiply(value, y))
        self.sums[index, 1], self.sums[index, 2] = f64x4.total(weight), f64x4.total(wrong)
        for i in range(n - n % 4, n):
            m[i] += labels[i] * (right if sides[i] else left)
            gradient[i] *= self.factors[(sides[i] & 2) + (labels[i] < 0)]
            self.sums[index, 1] += fabs(gradient[i])
            self.sums[index, 2] += (m[i] < labels[i] * 1e-300) * (s[i] if s else 1)

    cdef void probe_block(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t i, start = index * self.block, n = min(self.block, self.n - start)
        cdef double* trial = &self.scratch[worker, 0, 0]
        cdef double* cost_gradient = &self.scratch[worker, 1, 0]
        cdef double* cost_hessian = &self.scratch[worker, 2, 0]
        cdef double* z = &self.scratch[worker, 3, 0]  # how fast each margin moves along the direction
        cdef const double* d = self.read(DIRECTION, start, n, cost_gradient)
        cdef const int8_t* labels = &self.labels[start]
        cdef const double* m = &self.margin_view[start]
        cdef double amount = self.amount
        for i in range(n):
            z[i] = d[i] * labels[i]
        for i in range(n):
            trial[i] = m[i] + amount * z[i]
        if self.wants_cost:
            self.cost.evaluate(trial, n, z, cost_gradient, cost_hessian)
            self.sums[index, 0] = self.weighted(z, start, n)
            return
        self.cost.evaluate(trial, n, NULL, cost_gradient, cost_hessian)
        for i in range(n):
            cost_gradient[i] *= z[i]
            cost_hessian[i] *= z[i] * z[i]
        self.sums[index, 0] = -self.weighted(cost_gradient, start, n)
        self.sums[index, 1] = self.weighted(cost_hessian, start, n)


cdef void multiply_block(void* margins, Py_ssize_t index, int worker) noexcept nogil:
    (<Margins>margins).multiply_block(index, worker)
