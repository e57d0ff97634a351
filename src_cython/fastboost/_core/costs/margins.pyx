"""The passes over the rows that two-class boosting makes: moving the margins, and the sums that choose a step.

A row has a label y of 1 or -1, a sample weight s, a score F and a margin m = yF. Its gradient is -s y C'(m), which
points downhill. Its hessian is s max(C''(m), floor |C'(m)|), where the floor keeps a Newton step within 1 / floor.
The hypothesis h is the newest learner's output, and the direction d is what a step adds to F.

Each pass is a method that sets the arguments, and a task that does one block of rows. Every sum is taken over blocks of
a fixed size, then over the blocks in order, so no bit depends on the thread count.
"""
import numpy as np

cimport cython
from libc.math cimport exp, fabs
from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t
from libc.string cimport memcpy

from fastboost._core.common.thread_pool cimport Task, run
from fastboost._core.costs.margin_costs cimport CostKernel
from fastboost._core.simd cimport f64x4
from fastboost._core.simd.vector cimport dot, larger, peak, total


cdef enum:
    N_SUMS = 8  # room for each block's sums; a whole cache line, so that threads do not share one
    ROWS_PER_THREAD = 2048  # with fewer, a thread costs more than it saves

cdef enum RowVector:  # as in fastboost.rows.VECTORS
    GRADIENT, PREVIOUS_GRADIENT, HYPOTHESIS, DIRECTION


cdef inline void look_up(const double* values, const uint16_t* leaves, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, n - 3, 4):
        f64x4.store(out + i, f64x4.of(values[leaves[i]], values[leaves[i + 1]], values[leaves[i + 2]],
                                      values[leaves[i + 3]]))
    for i in range(n - n % 4, n):
        out[i] = values[leaves[i]]


def newton_sums(const double[::1] values, const double[:, ::1] sums):
    """From each leaf's value h and its sums of gradient and hessian: gradient * h, hessian * h^2, and max |h|."""
    cdef double edge = 0, curvature = 0
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        edge, curvature = edge + sums[i, 0] * values[i], curvature + sums[i, 1] * values[i] * values[i]
    return edge, curvature, peak(&values[0], values.shape[0])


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


def values_of_leaves(const uint16_t[::1] leaves, const double[::1] values):
    """Each row's value. NumPy would first widen the leaves' numbers."""
    cdef double[::1] out = np.empty(leaves.shape[0])
    with nogil:
        look_up(&values[0], &leaves[0], leaves.shape[0], &out[0])
    return out.base


@cython.final
cdef class Margins:
    """The margins of some rows, with their gradient and, if it is wanted, their hessian."""

    cdef readonly object margins, gradient, hessian
    cdef const int8_t[::1] labels
    cdef const double[::1] weights  # None: all 1
    cdef double[::1] margin_view, gradient_view, hessian_view  # of the three arrays that Python sees
    cdef double[::1] previous_gradient, direction
    cdef double[:, :, ::1] scratch  # four arrays for each worker
    cdef double[:, ::1] sums  # by block
    cdef CostKernel cost
    cdef double hessian_floor
    cdef Py_ssize_t n, block
    cdef int n_threads
    # The hypothesis: a value for each row, or a leaf for each row and a value for each leaf, or the same for two sides.
    cdef const double[::1] values
    cdef const uint16_t[::1] leaves
    cdef const int8_t[::1] sides
    cdef double left_value, right_value
    # Arguments of the running pass
    cdef double amount
    cdef bint wants_cost
    cdef double factors[4]  # left and positive, left and negative, right and positive, right and negative
    cdef RowVector first, second

    def __init__(self, labels, weights, CostKernel cost, double hessian_floor, bint has_hessian, bint memory,
                 int n_threads):
        """With `memory`, the direction and the previous gradient are kept; without, the direction is the hypothesis."""
        self.labels, self.weights, self.cost, self.hessian_floor = labels, weights, cost, hessian_floor
        self.n, self.block = len(labels), min(cost.block, len(labels))
        self.n_threads = max(1, min(n_threads, self.n // ROWS_PER_THREAD)) if cost.threaded else 1
        self.margin_view = self.margins = np.zeros(self.n)
        self.gradient_view = self.gradient = np.zeros(self.n)
        self.hessian_view = self.hessian = np.zeros(self.n) if has_hessian else None
        self.previous_gradient = np.zeros(self.n) if memory else None
        self.direction = np.zeros(self.n) if memory else None
        self.scratch = np.zeros((self.n_threads, 4, self.block + 8))
        self.sums = np.zeros(((self.n - 1) // self.block + 1, N_SUMS))
        self.propose_sides(np.zeros(self.n, np.int8), 0, 0)

    def propose(self, const double[::1] values):
        """Take the hypothesis, as a value for each row."""
        if values.shape[0] != self.n:
            raise ValueError(f"a hypothesis has {values.shape[0]} values for {self.n} rows")
        self.values, self.leaves = values, None

    def propose_leaves(self, const uint16_t[::1] leaves, const double[::1] values):
        """Take a tree as the hypothesis, by each row's leaf and each leaf's value."""
        if leaves.shape[0] != self.n:
            raise ValueError(f"a hypothesis has {leaves.shape[0]} leaves for {self.n} rows")
        self.values, self.leaves = values, leaves

    cpdef propose_sides(self, const int8_t[::1] sides, double left_value, double right_value):
        """Take a stump as the hypothesis. A row's side is 0 for left, and -1 for right."""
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

    cdef const double* read(self, RowVector vector, Py_ssize_t start, Py_ssize_t n, double* buffer) noexcept nogil:
        """A block of one of the vectors. The values of a tree or a stump are written out, to `buffer`."""
        cdef Py_ssize_t i
        cdef double left = self.left_value, right = self.right_value
        cdef const int8_t* sides
        if vector == GRADIENT:
            return &self.gradient_view[start]
        if vector == PREVIOUS_GRADIENT:
            return &self.previous_gradient[start]
        if vector == DIRECTION and self.direction is not None:
            return &self.direction[start]
        if self.values is not None:
            if self.leaves is None:
                return &self.values[start]
            look_up(&self.values[0], &self.leaves[start], n, buffer)
            return buffer
        sides = &self.sides[start]
        for i in range(n):
            buffer[i] = right if <double>sides[i] < 0 else left  # compared as doubles, so that the loop is vectorised
        return buffer

    cdef inline double weighted(self, const double* a, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        return total(a, n) if self.weights is None else dot(a, &self.weights[start], n)

    def step(self, double amount, bint remember):
        """Add `amount` times the direction to F. With `remember`, the gradient until now becomes the previous one.

        Returns the sums of the cost, of the gradient's magnitude, and of the wrong rows' weight.
        """
        if remember and self.previous_gradient is not None:
            self.gradient_view, self.previous_gradient = self.previous_gradient, self.gradient_view
            self.gradient = self.gradient_view.base
        self.amount = amount
        self.sweep(step_block)
        self.cost.check()
        return self.summed(0), self.summed(1), self.summed(2)

    def multiply(self, double amount):
        """`step` for a stump under the exponential cost, which needs no exponential for each row.

        The gradient is multiplied by one factor for each side and label, and its magnitude is the cost itself.
        """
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
        """Set the direction to h + momentum * d. Returns the sums of gradient * d and hessian * d^2, and max |d|."""
        self.amount = momentum
        self.sweep(aim_block)
        return self.summed(0), self.summed(1), self.highest(2)

    def agreement(self):
        """The sums of |gradient * h| where their signs agree and where they differ, of hessian * h^2, and max |h|."""
        self.sweep(agreement_block)
        return self.summed(0), self.summed(1), self.summed(2), self.highest(3)

    def inner(self, RowVector first, RowVector second):
        """An inner product in which a row of weight 2 counts as two rows."""
        if self.previous_gradient is None and PREVIOUS_GRADIENT in (first, second):
            raise ValueError("only an optimizer that defines `momentum` can read the previous gradient")
        self.first, self.second = first, second
        self.sweep(inner_block)
        return self.summed(0)

    cdef double hessian_along(self, const double* d, Py_ssize_t start, Py_ssize_t n, double* buffer) noexcept nogil:
        """A block's sum of hessian * d^2. If no hessian is kept, the gradient's magnitude stands in for it."""
        cdef Py_ssize_t i
        cdef const double* hessian = &self.gradient_view[start]
        if self.hessian_view is not None:
            hessian = &self.hessian_view[start]
        for i in range(n):
            buffer[i] = fabs(hessian[i]) * d[i] * d[i]
        return total(buffer, n)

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
        self.sums[index, 0] = dot(d, &self.gradient_view[start], n)
        self.sums[index, 1] = self.hessian_along(d, start, n, buffer)
        self.sums[index, 2] = peak(d, n)

    cdef void agreement_block(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t i, start = index * self.block, n = min(self.block, self.n - start)
        cdef const double* h = self.read(HYPOTHESIS, start, n, &self.scratch[worker, 0, 0])
        cdef double* right = &self.scratch[worker, 1, 0]
        cdef double* wrong = &self.scratch[worker, 2, 0]
        cdef const double* gradient = &self.gradient_view[start]
        for i in range(n):
            right[i], wrong[i] = larger(gradient[i] * h[i], 0), larger(-gradient[i] * h[i], 0)
        self.sums[index, 0] = total(right, n)
        self.sums[index, 1] = total(wrong, n)
        self.sums[index, 2] = self.hessian_along(h, start, n, right)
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
