# A cost C(m) of the margin m = yF, as the passes over the rows call it. See margin_costs.pyx.
cdef class CostKernel:
    cdef readonly Py_ssize_t block  # rows to evaluate at a time
    cdef readonly bint threaded, is_exponential
    cdef public double shift  # the exponential cost is evaluated as e^(shift - m), to stay in range

    # Writes the cost C(m), the gradient -C'(m) and the hessian C''(m). `value` may be NULL.
    cdef void evaluate(self, const double* m, Py_ssize_t n, double* value, double* gradient,
                       double* hessian) noexcept nogil
    # The same, but it returns the sum of the costs, and may leave anything in `spare`.
    cdef double evaluate_total(self, const double* m, Py_ssize_t n, double* spare, double* gradient,
                               double* hessian) noexcept nogil
