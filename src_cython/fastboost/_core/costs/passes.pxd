# What the passes over the rows share, whatever the cost. See passes.pyx.
from libc.stdint cimport int8_t, uint16_t

from fastboost._core.common.thread_pool cimport Task
from fastboost._core.simd cimport f64x4


cdef enum RowVector:  # as in fastboost.rows.VECTORS
    GRADIENT, PREVIOUS_GRADIENT, HYPOTHESIS, DIRECTION


cdef inline void look_up(const double* values, const uint16_t* leaves, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, n - 3, 4):
        f64x4.store(out + i, f64x4.of(values[leaves[i]], values[leaves[i + 1]], values[leaves[i + 2]],
                                      values[leaves[i + 3]]))
    for i in range(n - n % 4, n):
        out[i] = values[leaves[i]]


cdef class Passes:
    cdef readonly object gradient, hessian
    cdef const double[::1] weights  # None: all 1
    cdef double[::1] gradient_view, hessian_view  # of the arrays that Python sees
    cdef double[::1] previous_gradient, direction
    cdef double[:, :, ::1] scratch  # a few arrays for each worker
    cdef double[:, ::1] sums  # by block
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
    cdef RowVector first, second

    cpdef propose_sides(self, const int8_t[::1] sides, double left_value, double right_value)
    cdef sweep(self, Task task)
    cdef check(self)
    cdef double summed(self, int column) noexcept
    cdef double highest(self, int column) noexcept
    cdef const double* read(self, RowVector vector, Py_ssize_t start, Py_ssize_t n, double* buffer) noexcept nogil
    cdef double weighted(self, const double* a, Py_ssize_t start, Py_ssize_t n) noexcept nogil
    cdef double hessian_along(self, const double* d, Py_ssize_t start, Py_ssize_t n, double* buffer) noexcept nogil
    cdef void step_block(self, Py_ssize_t index, int worker) noexcept nogil
    cdef void probe_block(self, Py_ssize_t index, int worker) noexcept nogil
    cdef void aim_block(self, Py_ssize_t index, int worker) noexcept nogil
    cdef void agreement_block(self, Py_ssize_t index, int worker) noexcept nogil
    cdef void inner_block(self, Py_ssize_t index, int worker) noexcept nogil
