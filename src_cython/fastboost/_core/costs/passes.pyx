"""The passes over the rows that descent on one score makes: moving the scores, and the sums that choose a step.

A row has a sample weight and a score F. Its gradient is weighted, and points downhill. The hypothesis h is the newest
learner's output, and the direction d is what a step adds to F. A subclass knows the targets and the cost.

Each pass is a method that sets the arguments, and a task that does one block of rows. Every sum is taken over blocks of
a fixed size, then over the blocks in order, so no bit depends on the thread count.
"""
import numpy as np

from libc.math cimport fabs
from libc.string cimport memcpy

from fastboost._core.common.thread_pool cimport run
from fastboost._core.simd.vector cimport dot, larger, peak, total


cdef enum:
    N_SUMS = 8  # room for each block's sums; a whole cache line, so that threads do not share one
    N_SCRATCH = 6
    ROWS_PER_THREAD = 2048  # with fewer, a thread costs more than it saves


def newton_sums(const double[::1] values, const double[:, ::1] sums):
    """From each leaf's value h and its sums of gradient and hessian: gradient * h, hessian * h^2, and max |h|."""
    cdef double edge = 0, curvature = 0
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        edge, curvature = edge + sums[i, 0] * values[i], curvature + sums[i, 1] * values[i] * values[i]
    return edge, curvature, peak(&values[0], values.shape[0])


def values_of_leaves(const uint16_t[::1] leaves, const double[::1] values):
    """Each row's value. NumPy would first widen the leaves' numbers."""
    cdef double[::1] out = np.empty(leaves.shape[0])
    with nogil:
        look_up(&values[0], &leaves[0], leaves.shape[0], &out[0])
    return out.base


cdef class Passes:
    """The gradient of some rows and, if it is wanted, their hessian. A subclass defines the step and the probe."""

    def __init__(self, Py_ssize_t n, weights, Py_ssize_t block, bint has_hessian, bint memory, int n_threads):
        """With `memory`, the direction and the previous gradient are kept; without, the direction is the hypothesis."""
        self.n, self.weights, self.block = n, weights, min(block, n)
        self.n_threads = max(1, min(n_threads, self.n // ROWS_PER_THREAD))
        self.gradient_view = self.gradient = np.zeros(self.n)
        self.hessian_view = self.hessian = np.zeros(self.n) if has_hessian else None
        self.previous_gradient = np.zeros(self.n) if memory else None
        self.direction = np.zeros(self.n) if memory else None
        self.scratch = np.zeros((self.n_threads, N_SCRATCH, self.block + 8))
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
        self.check()

    cdef check(self):
        """Raise whatever went wrong in the cost during the last pass."""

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

    cdef double weighted(self, const double* a, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        return total(a, n) if self.weights is None else dot(a, &self.weights[start], n)

    def step(self, double amount, bint remember):
        """Add `amount` times the direction to F. With `remember`, the gradient until now becomes the previous one.

        Returns the sums of the cost, of the gradient's magnitude, and of the error.
        """
        if remember and self.previous_gradient is not None:
            self.gradient_view, self.previous_gradient = self.previous_gradient, self.gradient_view
            self.gradient = self.gradient_view.base
        self.amount = amount
        self.sweep(step_block)
        return self.summed(0), self.summed(1), self.summed(2)

    def probe(self, double amount, bint wants_cost):
        """The cost's first and second derivative `amount` along the direction, or else the cost there."""
        self.amount, self.wants_cost = amount, wants_cost
        self.sweep(probe_block)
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
        """Move a block's scores, write their gradient and hessian, and write the three sums that `step` returns."""

    cdef void probe_block(self, Py_ssize_t index, int worker) noexcept nogil:
        """Write a block's sums for `probe`."""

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


cdef void step_block(void* passes, Py_ssize_t index, int worker) noexcept nogil:
    (<Passes>passes).step_block(index, worker)


cdef void probe_block(void* passes, Py_ssize_t index, int worker) noexcept nogil:
    (<Passes>passes).probe_block(index, worker)


cdef void aim_block(void* passes, Py_ssize_t index, int worker) noexcept nogil:
    (<Passes>passes).aim_block(index, worker)


cdef void agreement_block(void* passes, Py_ssize_t index, int worker) noexcept nogil:
    (<Passes>passes).agreement_block(index, worker)


cdef void inner_block(void* passes, Py_ssize_t index, int worker) noexcept nogil:
    (<Passes>passes).inner_block(index, worker)
