cdef class CostKernel:
    cdef readonly Py_ssize_t block  # rows to evaluate at a time
    cdef readonly bint threaded, is_exponential
    cdef public double shift  # the exponential cost is evaluated as e^(shift - m), to stay in range

    # Writes C(m), -C'(m) and C''(m). `value` may be NULL.
    cdef void evaluate(self, const double* m, Py_ssize_t n, double* value, double* pull, double* bend) noexcept nogil
