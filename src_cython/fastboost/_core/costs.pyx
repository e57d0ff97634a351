"""Margin costs and their first two derivatives, a block of rows at a time."""
import numpy as np

from libc.math cimport fabs
from libc.string cimport memcpy

from fastboost._core.vector cimport exp, larger, log1p_unit, smaller


cdef double KINK = 1e-12  # margins often land on a jump in C'', and rounding must not choose their side

ctypedef void (*Formula)(const double* m, Py_ssize_t n, double* value, double* pull, double* bend) noexcept nogil


cdef void logistic(const double* m, Py_ssize_t n, double* value, double* pull, double* bend) noexcept nogil:
    cdef Py_ssize_t i
    cdef double share
    for i in range(n):
        bend[i] = exp(-fabs(m[i]))
    if value:
        for i in range(n):
            value[i] = log1p_unit(bend[i]) + larger(-m[i], 0)
    for i in range(n):
        share = 1 / (1 + bend[i])
        pull[i] = bend[i] * share if m[i] > 0 else share
        bend[i] *= share * share


cdef void madaboost(const double* m, Py_ssize_t n, double* value, double* pull, double* bend) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        pull[i] = exp(-larger(m[i], 0))
        bend[i] = 0 if m[i] < -KINK else pull[i]
    if value:
        for i in range(n):
            value[i] = pull[i] + larger(-m[i], 0)


cdef void squared(const double* m, Py_ssize_t n, double* value, double* pull, double* bend) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        pull[i], bend[i] = 1 - m[i], 1
    if value:
        for i in range(n):
            value[i] = pull[i] * pull[i] / 2


cdef void squared_hinge(const double* m, Py_ssize_t n, double* value, double* pull, double* bend) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        pull[i], bend[i] = larger(1 - m[i], 0), 1.0 if m[i] < 1 + KINK else 0.0
    if value:
        for i in range(n):
            value[i] = pull[i] * pull[i] / 2


cdef void smoothed_hinge(const double* m, Py_ssize_t n, double* value, double* pull, double* bend) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        pull[i], bend[i] = smaller(larger(1 - m[i], 0), 1), 1.0 if (m[i] >= -KINK) & (m[i] < 1 + KINK) else 0.0
    if value:
        for i in range(n):
            value[i] = pull[i] * pull[i] / 2 + larger(-m[i], 0)


cdef inline void shares(double m, double* wrong, double* right) noexcept nogil:
    """sigma(-2m) and sigma(2m), each to full relative precision."""
    cdef double e = exp(-2 * fabs(m)), large = 1 / (1 + e)
    wrong[0], right[0] = e * large if m > 0 else large, large if m > 0 else e * large


cdef void savage(const double* m, Py_ssize_t n, double* value, double* pull, double* bend) noexcept nogil:
    cdef Py_ssize_t i
    cdef double a, b
    for i in range(n):
        shares(m[i], &a, &b)
        pull[i], bend[i] = 4 * a * a * b, 8 * a * a * b * (2 - 3 * a)
    if value:
        for i in range(n):
            shares(m[i], &a, &b)
            value[i] = a * a


cdef void sigmoid(const double* m, Py_ssize_t n, double* value, double* pull, double* bend) noexcept nogil:
    cdef Py_ssize_t i
    cdef double a, b
    for i in range(n):
        shares(m[i], &a, &b)
        pull[i], bend[i] = 4 * a * b, 8 * a * b * (b - a)
    if value:
        for i in range(n):
            shares(m[i], &a, &b)
            value[i] = 2 * a


cdef class CostKernel:
    """The exponential cost, and the base of the others."""

    def __init__(self):
        self.block, self.threaded, self.is_exponential = 512, True, type(self) is CostKernel

    cdef void evaluate(self, const double* m, Py_ssize_t n, double* value, double* pull, double* bend) noexcept nogil:
        cdef Py_ssize_t i
        cdef double shift = self.shift
        for i in range(n):
            pull[i] = exp(shift - m[i])
        memcpy(bend, pull, n * sizeof(double))
        if value:
            memcpy(value, pull, n * sizeof(double))

    def check(self):
        """Raise whatever went wrong in the last evaluations."""

    def tabulate(self, margins):
        """C, -C' and C'' at `margins`, stacked."""
        cdef const double[::1] m = np.ascontiguousarray(margins, np.float64).ravel()
        table = np.empty((3, m.shape[0]))
        cdef double[:, ::1] out = table
        if m.shape[0]:
            self.evaluate(&m[0], m.shape[0], &out[0, 0], &out[1, 0], &out[2, 0])
        return table.reshape((3, *np.shape(margins)))


cdef class FormulaKernel(CostKernel):
    cdef Formula formula

    cdef void evaluate(self, const double* m, Py_ssize_t n, double* value, double* pull, double* bend) noexcept nogil:
        self.formula(m, n, value, pull, bend)


cdef FormulaKernel with_formula(Formula formula):
    cdef FormulaKernel kernel = FormulaKernel()
    kernel.formula = formula
    return kernel


def compiled(name):
    """A fresh kernel for a built-in cost."""
    return {
        "exponential": CostKernel(),
        "logistic": with_formula(logistic),
        "madaboost": with_formula(madaboost),
        "squared": with_formula(squared),
        "squared_hinge": with_formula(squared_hinge),
        "smoothed_hinge": with_formula(smoothed_hinge),
        "savage": with_formula(savage),
        "sigmoid": with_formula(sigmoid),
    }[name]


cdef class PythonKernel(CostKernel):
    """A cost written with NumPy. It is called on the fitting thread alone, with blocks that stay in cache."""

    cdef object cost, error

    def __init__(self, cost):
        self.block, self.threaded, self.cost = 16384, False, cost

    cdef void evaluate(self, const double* m, Py_ssize_t n, double* value, double* pull, double* bend) noexcept nogil:
        with gil:
            try:
                self.store("derivative", m, n, -1, pull)
                self.store("second_derivative", m, n, 1, bend)
                if value:
                    self.store("value", m, n, 1, value)
            except BaseException as error:
                self.error = self.error or error

    cdef store(self, method, const double* m, Py_ssize_t n, sign, double* out):
        if self.error is None:
            result = getattr(self.cost, method)(np.array(<double[:n]><double*>m))
            if not np.isfinite(np.multiply(result, sign, out=np.asarray(<double[:n]>out))).all():
                raise ValueError(f"{type(self.cost).__name__}.{method} returned NaN or infinity for a finite margin")

    def check(self):
        error, self.error = self.error, None
        if error is not None:
            raise error
