# A cost C(y, F) of a numeric target and a score, as the passes over the rows call it. See regression_costs.pyx.
cdef struct Block:
    Py_ssize_t n
    const double* target
    const double* score
    const double* prediction  # the score, or under the log link its exponential
    double* value  # C; may be NULL
    double* gradient  # -dC/dF
    double* hessian  # d2C/dF2


cdef class RegressionKernel:
    cdef readonly Py_ssize_t block  # rows to evaluate at a time
    cdef readonly bint threaded, has_log_link
    cdef readonly bint reads_residual_alone  # whether the cost is known to be a function of y - F
    cdef readonly bint has_constant_hessian
    cdef public bint ties_are_above  # whether a residual of 0 has the gradient of a positive one, or none

    cdef void evaluate(self, Block rows) noexcept nogil
    cdef const double* predict(self, const double* score, Py_ssize_t n, double* buffer) noexcept nogil
