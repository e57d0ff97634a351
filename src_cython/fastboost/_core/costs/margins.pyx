"""Passes over the rows: margin and weight updates, inner products, derivatives along a direction.

Every sum is taken over blocks of a fixed size, then over the blocks in order, so no bit depends on the thread count.
"""
import numpy as np

cimport cython
from libc.math cimport exp, fabs
from libc.stdint cimport int8_t
from libc.string cimport memcpy

from fastboost._core.simd cimport f64x4
from fastboost._core.costs.margin_costs cimport CostKernel
from fastboost._core.common.thread_pool cimport Task, run
from fastboost._core.simd.vector cimport dot, larger, peak, total


cdef enum:
    N_SUMS = 8  # partial sums a block: one cache line
    ROWS_PER_THREAD = 2048

cdef enum Vector:  # as in fastboost.rows.VECTORS
    GRADIENT, PREVIOUS_GRADIENT, HYPOTHESIS, DIRECTION


@cython.final
cdef class Margins:
    """The margins m = yF of some rows, with the gradient r = -s y C'(m) and the safe curvature q."""

    cdef readonly object margins, gradient, curvature
    cdef const int8_t[::1] labels
    cdef const double[::1] weights  # None: all 1
    cdef double[::1] m, r, previous_r, q, direction
    cdef double[:, :, ::1] scratch
    cdef double[:, ::1] sums
    cdef CostKernel cost
    cdef double kappa
    cdef Py_ssize_t n, block
    cdef int n_threads
    # The hypothesis: a value for each row, or a side for each row and a value for each side.
    cdef const double[::1] values
    cdef const int8_t[::1] sides
    cdef double left_value, right_value
    # Arguments of the running pass
    cdef double amount
    cdef bint wants_cost
    cdef double factors[4]
    cdef Vector first, second

    def __init__(self, labels, weights, CostKernel cost, double kappa, bint curvature, bint memory, int n_threads):
        """With `memory`, the direction and the previous gradient are kept; without, the direction is the hypothesis."""
        self.labels, self.weights, self.cost, self.kappa = labels, weights, cost, kappa
        self.n, self.block = len(labels), min(cost.block, len(labels))
        self.n_threads = max(1, min(n_threads, self.n // ROWS_PER_THREAD)) if cost.threaded else 1
        self.m = self.margins = np.zeros(self.n)
        self.r = self.gradient = np.zeros(self.n)
        self.q = self.curvature = np.zeros(self.n) if curvature else None
        self.previous_r = np.zeros(self.n) if memory else None
        self.direction = np.zeros(self.n) if memory else None
        self.scratch = np.zeros((self.n_threads, 4, self.block + 8))
        self.sums = np.zeros(((self.n - 1) // self.block + 1, N_SUMS))
        self.propose_sides(np.zeros(self.n, np.int8), 0, 0)

    def propose(self, const double[::1] values):
        if values.shape[0] != self.n:
            raise ValueError(f"a hypothesis has {values.shape[0]} values for {self.n} rows")
        self.values = values

    cpdef propose_sides(self, const int8_t[::1] sides, double left_value, double right_value):
        self.values, self.sides, self.left_value, self.right_value = None, sides, left_value, right_value

    cdef sweep(self, Task task):
        with nogil:
            run(task, <void*>self, self.sums.shape[0], self.n_threads)

    cdef double summed(self, int column) noexcept:
        cdef double result = 0
        cdef Py_ssize_t index
        for index in range(self.sums.shape[0]):
            result += self.sums[index, column]
        return result

    cdef double highest(self, int column) noexcept:
        cdef double result = 0
        cdef Py_ssize_t index
        for index in range(self.sums.shape[0]):
            result = larger(result, self.sums[index, column])
        return result

    cdef const double* read(self, Vector vector, Py_ssize_t start, Py_ssize_t n, double* buffer) noexcept nogil:
        cdef Py_ssize_t i
        cdef double left = self.left_value, right = self.right_value
        cdef const int8_t* sides
        if vector == GRADIENT:
            return &self.r[start]
        if vector == PREVIOUS_GRADIENT:
            return &self.previous_r[start]
        if vector == DIRECTION and self.direction is not None:
            return &self.direction[start]
        if self.values is not None:
            return &self.values[start]
        sides = &self.sides[start]
        for i in range(n):
            buffer[i] = right if <double>sides[i] < 0 else left
        return buffer

    cdef inline double weighted(self, const double* a, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        return total(a, n) if self.weights is None else dot(a, &self.weights[start], n)

    def step(self, double amount, bint remember):
        """Add `amount` times the direction to F. Returns the sums of the cost, of |r| and of the wrong rows' weight."""
        if remember and self.previous_r is not None:
            self.r, self.previous_r = self.previous_r, self.r
            self.gradient = self.r.base
        self.amount = amount
        self.sweep(step_block)
        self.cost.check()
        return self.summed(0), self.summed(1), self.summed(2)

    def multiply(self, double amount):
        """The same for a stump under the exponential cost, which multiplies r by one factor for each side and label."""
        self.amount = amount
        self.factors = [exp(-amount * self.left_value), exp(amount * self.left_value),
                        exp(-amount * self.right_value), exp(amount * self.right_value)]
        self.sweep(multiply_block)
        return self.summed(1), self.summed(1), self.summed(2)

    def probe(self, double amount, bint wants_cost):
        """The cost's first and second derivative `amount` along the direction, or else the cost there."""
        self.amount, self.wants_cost = amount, wants_cost
        self.sweep(probe_block)
        self.cost.check()
        if wants_cost:
            return self.summed(0)
        return self.summed(0), self.summed(1)

    def aim(self, double momentum):
        """Set the direction to h + momentum * direction. Returns <r, d>, the sum of q d^2, and max |d|."""
        self.amount = momentum
        self.sweep(aim_block)
        return self.summed(0), self.summed(1), self.highest(2)

    def agreement(self):
        """The sum of |r h| where the signs agree, the same where they differ, the sum of q h^2, and max |h|."""
        self.sweep(agreement_block)
        return self.summed(0), self.summed(1), self.summed(2), self.highest(3)

    def inner(self, Vector first, Vector second):
        """An inner product in which a row of weight 2 counts as two rows."""
        if self.previous_r is None and PREVIOUS_GRADIENT in (first, second):
            raise ValueError("only an optimizer that defines `momentum` can read the previous gradient")
        self.first, self.second = first, second
        self.sweep(inner_block)
        return self.summed(0)

    cdef double bent(self, const double* d, Py_ssize_t start, Py_ssize_t n, double* buffer) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double* r = &self.r[start]
        cdef const double* q = r if self.q is None else &self.q[start]
        for i in range(n):
            buffer[i] = fabs(q[i]) * d[i] * d[i]
        return total(buffer, n)

    cdef void step_block(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t i, start = index * self.block, n = min(self.block, self.n - start)
        cdef double* value = &self.scratch[worker, 0, 0]
        cdef double* pull = &self.scratch[worker, 1, 0]
        cdef double* bend = &self.scratch[worker, 2, 0]
        cdef double* y = &self.scratch[worker, 3, 0]
        cdef const double* d = self.read(DIRECTION, start, n, value)
        cdef const int8_t* labels = &self.labels[start]
        cdef const double* s
        cdef double* m = &self.m[start]
        cdef double* r = &self.r[start]
        cdef double* q
        cdef double amount = self.amount, kappa = self.kappa
        for i in range(n):
            y[i] = labels[i]
        for i in range(n):
            m[i] += amount * d[i] * y[i]
        self.cost.evaluate(m, n, value, pull, bend)
        if self.weights is not None:
            s = &self.weights[start]
            for i in range(n):
                pull[i] *= s[i]
                bend[i] *= s[i]
        if self.q is not None:
            q = &self.q[start]
            for i in range(n):
                q[i] = larger(bend[i], kappa * fabs(pull[i]))
        for i in range(n):
            r[i] = pull[i] * y[i]
            pull[i] = fabs(pull[i])
            y[i] = 1.0 if m[i] < y[i] * 1e-300 else 0.0  # a score of 0 predicts the negative class
        self.sums[index, 0] = self.weighted(value, start, n)
        self.sums[index, 1] = total(pull, n)
        self.sums[index, 2] = self.weighted(y, start, n)

    cdef void multiply_block(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t i, start = index * self.block, n = min(self.block, self.n - start)
        cdef const int8_t* sides = &self.sides[start]
        cdef const int8_t* labels = &self.labels[start]
        cdef const double* s = NULL
        cdef double* m = &self.m[start]
        cdef double* r = &self.r[start]
        cdef double left = self.amount * self.left_value, right = self.amount * self.right_value
        cdef double f0 = self.factors[0], f1 = self.factors[1], f2 = self.factors[2], f3 = self.factors[3]
        cdef f64x4.Vector side, label, y, value, zero = f64x4.fill(0), weight = zero, wrong = zero
        if self.weights is not None:
            s = &self.weights[start]
        for i in range(0, n - 3, 4):
            side, label = f64x4.signs(sides + i), f64x4.signs(labels + i)
            y = f64x4.where(label, f64x4.fill(-1), f64x4.fill(1))
            value = f64x4.add(f64x4.load(m + i), f64x4.multiply(y, f64x4.where(side, f64x4.fill(right), f64x4.fill(left))))
            f64x4.store(m + i, value)
            value = f64x4.subtract(value, f64x4.multiply(y, f64x4.fill(1e-300)))
            wrong = f64x4.add(wrong, f64x4.where(value, f64x4.load(s + i) if s else f64x4.fill(1), zero))
            value = f64x4.multiply(f64x4.load(r + i), f64x4.where(label, f64x4.where(side, f64x4.fill(f3), f64x4.fill(f1)),
                                                               f64x4.where(side, f64x4.fill(f2), f64x4.fill(f0))))
            f64x4.store(r + i, value)
            weight = f64x4.add(weight, f64x4.multiply(value, y))
        self.sums[index, 1], self.sums[index, 2] = f64x4.total(weight), f64x4.total(wrong)
        for i in range(n - n % 4, n):
            m[i] += labels[i] * (right if sides[i] else left)
            r[i] *= self.factors[(sides[i] & 2) + (labels[i] < 0)]
            self.sums[index, 1] += fabs(r[i])
            self.sums[index, 2] += (m[i] < labels[i] * 1e-300) * (s[i] if s else 1)

    cdef void probe_block(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t i, start = index * self.block, n = min(self.block, self.n - start)
        cdef double* trial = &self.scratch[worker, 0, 0]
        cdef double* pull = &self.scratch[worker, 1, 0]
        cdef double* bend = &self.scratch[worker, 2, 0]
        cdef double* z = &self.scratch[worker, 3, 0]
        cdef const double* d = self.read(DIRECTION, start, n, pull)
        cdef const int8_t* labels = &self.labels[start]
        cdef const double* m = &self.m[start]
        cdef double amount = self.amount
        for i in range(n):
            z[i] = d[i] * labels[i]
        for i in range(n):
            trial[i] = m[i] + amount * z[i]
        if self.wants_cost:
            self.cost.evaluate(trial, n, z, pull, bend)
            self.sums[index, 0] = self.weighted(z, start, n)
            return
        self.cost.evaluate(trial, n, NULL, pull, bend)
        for i in range(n):
            pull[i] *= z[i]
            bend[i] *= z[i] * z[i]
        self.sums[index, 0] = -self.weighted(pull, start, n)
        self.sums[index, 1] = self.weighted(bend, start, n)

    cdef void aim_block(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t i, start = index * self.block, n = min(self.block, self.n - start)
        cdef double* buffer = &self.scratch[worker, 0, 0]
        cdef const double* h = self.read(HYPOTHESIS, start, n, buffer)
        cdef double* d = &self.direction[start]
        cdef double momentum = self.amount
        if momentum == 0:
            memcpy(d, h, n * sizeof(double))
        else:
            for i in range(n):
                d[i] = h[i] + momentum * d[i]
        self.sums[index, 0] = dot(d, &self.r[start], n)
        self.sums[index, 1] = self.bent(d, start, n, buffer)
        self.sums[index, 2] = peak(d, n)

    cdef void agreement_block(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t i, start = index * self.block, n = min(self.block, self.n - start)
        cdef const double* h = self.read(HYPOTHESIS, start, n, &self.scratch[worker, 0, 0])
        cdef double* right = &self.scratch[worker, 1, 0]
        cdef double* wrong = &self.scratch[worker, 2, 0]
        cdef const double* r = &self.r[start]
        for i in range(n):
            right[i], wrong[i] = larger(r[i] * h[i], 0), larger(-r[i] * h[i], 0)
        self.sums[index, 0] = total(right, n)
        self.sums[index, 1] = total(wrong, n)
        self.sums[index, 2] = self.bent(h, start, n, right)
        self.sums[index, 3] = peak(h, n)

    cdef void inner_block(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t i, start = index * self.block, n = min(self.block, self.n - start)
        cdef const double* a = self.read(self.first, start, n, &self.scratch[worker, 0, 0])
        cdef const double* b = self.read(self.second, start, n, &self.scratch[worker, 1, 0])
        cdef double* scaled = &self.scratch[worker, 2, 0]
        cdef const double* s
        # A gradient carries the sample weight already, and the product must carry it once.
        cdef int n_gradients = (self.first < HYPOTHESIS) + (self.second < HYPOTHESIS)
        if self.weights is not None and n_gradients != 1:
            s = &self.weights[start]
            for i in range(n):
                scaled[i] = a[i] / s[i] if n_gradients else a[i] * s[i]
            a = scaled
        self.sums[index, 0] = dot(a, b, n)


cdef void step_block(void* margins, Py_ssize_t index, int worker) noexcept nogil:
    (<Margins>margins).step_block(index, worker)


cdef void multiply_block(void* margins, Py_ssize_t index, int worker) noexcept nogil:
    (<Margins>margins).multiply_block(index, worker)


cdef void probe_block(void* margins, Py_ssize_t index, int worker) noexcept nogil:
    (<Margins>margins).probe_block(index, worker)


cdef void aim_block(void* margins, Py_ssize_t index, int worker) noexcept nogil:
    (<Margins>margins).aim_block(index, worker)


cdef void agreement_block(void* margins, Py_ssize_t index, int worker) noexcept nogil:
    (<Margins>margins).agreement_block(index, worker)


cdef void inner_block(void* margins, Py_ssize_t index, int worker) noexcept nogil:
    (<Margins>margins).inner_block(index, worker)
