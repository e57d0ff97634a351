"""The built-in margin costs and their first two derivatives, a block of rows at a time.

Each cost is one function of the margins m. It writes the gradient, by which we always mean the downhill one, -C'(m),
and the hessian C''(m). The cost itself is not always needed, so it has a loop of its own. The loops have no branches,
so that they are vectorised. To add a cost, write such a function and list it in `compiled`.
"""
import numpy as np

cimport cython
from libc.math cimport M_LN2, fabs
from libc.string cimport memcpy

from fastboost._core.simd.vector cimport exp, exp_of_minus_magnitudes, larger, log1p_unit, log2, smaller, total


cdef enum:
    BLOCK = 512  # rows; a few arrays of this length stay in the fastest cache
    PYTHON_BLOCK = 16384  # long enough to hide the cost of calling NumPy

# Margins often land right on a jump in the hessian. The jump is moved by this much, so rounding cannot pick their side.
cdef double KINK = 1e-12

ctypedef void (*Formula)(const double* m, Py_ssize_t n, double* value, double* gradient, double* hessian) noexcept nogil


cdef void logistic(const double* m, Py_ssize_t n, double* value, double* gradient, double* hessian) noexcept nogil:
    """ln(1 + e^-m). Working from e^-|m|, which waits in the hessian's array, avoids overflow."""
    cdef Py_ssize_t i
    exp_of_minus_magnitudes(m, n, hessian, gradient)
    if value:
        for i in range(n):
            value[i] = log1p_unit(hessian[i]) + larger(-m[i], 0)
    logistic_derivatives(m, n, gradient, hessian)


cdef inline void logistic_derivatives(const double* m, Py_ssize_t n, double* gradient, double* hessian) noexcept nogil:
    """From e^-|m| in the hessian's array."""
    cdef Py_ssize_t i
    cdef double share
    for i in range(n):
        share = 1 / (1 + hessian[i])
        gradient[i] = hessian[i] * share if m[i] > 0 else share
        hessian[i] *= share * share


cdef void madaboost(const double* m, Py_ssize_t n, double* value, double* gradient, double* hessian) noexcept nogil:
    """e^-m for a positive margin, and its tangent 1 - m for a negative one."""
    cdef Py_ssize_t i
    for i in range(n):
        gradient[i] = exp(-larger(m[i], 0))
        hessian[i] = 0 if m[i] < -KINK else gradient[i]
    if value:
        for i in range(n):
            value[i] = gradient[i] + larger(-m[i], 0)


cdef void squared(const double* m, Py_ssize_t n, double* value, double* gradient, double* hessian) noexcept nogil:
    """(1 - m)^2 / 2"""
    cdef Py_ssize_t i
    for i in range(n):
        gradient[i], hessian[i] = 1 - m[i], 1
    if value:
        for i in range(n):
            value[i] = gradient[i] * gradient[i] / 2


cdef void squared_hinge(const double* m, Py_ssize_t n, double* value, double* gradient, double* hessian) noexcept nogil:
    """max(1 - m, 0)^2 / 2"""
    cdef Py_ssize_t i
    for i in range(n):
        gradient[i], hessian[i] = larger(1 - m[i], 0), 1.0 if m[i] < 1 + KINK else 0.0
    if value:
        for i in range(n):
            value[i] = gradient[i] * gradient[i] / 2


cdef void smoothed_hinge(const double* m, Py_ssize_t n, double* value, double* gradient,
                         double* hessian) noexcept nogil:
    """The squared hinge for a positive margin, and its tangent 1/2 - m for a negative one."""
    cdef Py_ssize_t i
    for i in range(n):
        gradient[i] = smaller(larger(1 - m[i], 0), 1)
        hessian[i] = 1.0 if (m[i] >= -KINK) & (m[i] < 1 + KINK) else 0.0
    if value:
        for i in range(n):
            value[i] = gradient[i] * gradient[i] / 2 + larger(-m[i], 0)


cdef inline void shares(double m, double* wrong, double* right) noexcept nogil:
    """The logistic function sigma at -2m and at 2m, each to full relative precision."""
    cdef double e = exp(-2 * fabs(m)), large = 1 / (1 + e)
    wrong[0], right[0] = e * large if m > 0 else large, large if m > 0 else e * large


cdef void savage(const double* m, Py_ssize_t n, double* value, double* gradient, double* hessian) noexcept nogil:
    """sigma(-2m)^2"""
    cdef Py_ssize_t i
    cdef double a, b
    for i in range(n):
        shares(m[i], &a, &b)
        gradient[i], hessian[i] = 4 * a * a * b, 8 * a * a * b * (2 - 3 * a)
    if value:
        for i in range(n):
            shares(m[i], &a, &b)
            value[i] = a * a


cdef void sigmoid(const double* m, Py_ssize_t n, double* value, double* gradient, double* hessian) noexcept nogil:
    """2 sigma(-2m), which is 1 - tanh(m)"""
    cdef Py_ssize_t i
    cdef double a, b
    for i in range(n):
        shares(m[i], &a, &b)
        gradient[i], hessian[i] = 4 * a * b, 8 * a * b * (b - a)
    if value:
        for i in range(n):
            shares(m[i], &a, &b)
            value[i] = 2 * a


cdef inline double scaled_erfc(double x) noexcept nogil:
    """e^(x^2) erfc(x) for 0 <= x <= 27, to 5e-11 of itself: a least-squares fit in (x - 3) / (x + 3)."""
    cdef double inverse = 1 / (x + 3), t = (x - 3) * inverse, t2 = t * t, t4 = t2 * t2
    cdef double a = 1.0740069070979368 - t * 0.8833944535513953 + t2 * (0.5902283557238701 - t * 0.31046724636733114)
    cdef double b = 0.119527795689168 - t * 0.0268274130298945 - t2 * (0.00121275024647406 - t * 0.00303492009224181)
    cdef double c = -5.467340235517e-4 - t * 2.786720085065e-4 + t2 * (1.036683561379e-4 + t * 3.201873063862e-5)
    return inverse * (a + t4 * (b + t4 * (c - t4 * (1.253962330604e-5 + t * 4.450878267604e-6))))


cdef void potential(const double* m, Py_ssize_t n, double* value, double* gradient, double* hessian) noexcept nogil:
    """erfc(m) / 2"""
    cdef Py_ssize_t i
    cdef double tail
    for i in range(n):
        gradient[i] = exp(-m[i] * m[i]) * 0.5641895835477563  # 1 / sqrt(pi)
        hessian[i] = 2 * m[i] * gradient[i]
    if value:
        for i in range(n):
            # The factor is sqrt(pi) / 2. Beyond 27 the gradient is 0 in any case.
            tail = gradient[i] * 0.886226925452758 * scaled_erfc(smaller(fabs(m[i]), 27))
            value[i] = tail if m[i] > 0 else 1 - tail


cdef void arcing(const double* m, Py_ssize_t n, double* value, double* gradient, double* hessian) noexcept nogil:
    """-m - m^5 / 5, whose gradient is arc-x4's weight 1 + m^4. Here -m counts a row's mistakes."""
    cdef Py_ssize_t i
    for i in range(n):
        gradient[i], hessian[i] = 1 + (m[i] * m[i]) * (m[i] * m[i]), -4 * m[i] * m[i] * m[i]
    if value:
        for i in range(n):
            value[i] = -m[i] * (4 + gradient[i]) / 5


cdef class CostKernel:
    """The exponential cost, and the base of the others."""

    def __init__(self):
        self.block, self.threaded, self.is_exponential = BLOCK, True, type(self) is CostKernel

    cdef void evaluate(self, const double* m, Py_ssize_t n, double* value, double* gradient,
                       double* hessian) noexcept nogil:
        cdef Py_ssize_t i
        cdef double shift = self.shift
        for i in range(n):
            gradient[i] = exp(shift - m[i])
        memcpy(hessian, gradient, n * sizeof(double))
        if value:
            memcpy(value, gradient, n * sizeof(double))

    cdef double evaluate_total(self, const double* m, Py_ssize_t n, double* spare, double* gradient,
                               double* hessian) noexcept nogil:
        self.evaluate(m, n, spare, gradient, hessian)
        return total(spare, n)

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

    cdef void evaluate(self, const double* m, Py_ssize_t n, double* value, double* gradient,
                       double* hessian) noexcept nogil:
        self.formula(m, n, value, gradient, hessian)


@cython.internal
cdef class LogisticKernel(CostKernel):
    cdef void evaluate(self, const double* m, Py_ssize_t n, double* value, double* gradient,
                       double* hessian) noexcept nogil:
        logistic(m, n, value, gradient, hessian)

    cdef double evaluate_total(self, const double* m, Py_ssize_t n, double* spare, double* gradient,
                               double* hessian) noexcept nogil:
        """A sum of logarithms is the logarithm of a product, so one logarithm serves many rows.

        The factors are 1 + e. Their product is kept less 1, so that tiny costs are not lost.
        """
        cdef double products[16]
        cdef double cost
        cdef Py_ssize_t i, j
        if n != BLOCK:
            return CostKernel.evaluate_total(self, m, n, spare, gradient, hessian)
        exp_of_minus_magnitudes(m, BLOCK, hessian, gradient)
        for j in range(16):
            products[j] = 0
        for i in range(0, BLOCK, 16):
            for j in range(16):
                products[j] += hessian[i + j] * (1 + products[j])
        for i in range(BLOCK):
            spare[i] = larger(-m[i], 0)
        logistic_derivatives(m, BLOCK, gradient, hessian)
        for j in range(16):
            cost = log2(1 + products[j]) * M_LN2
            products[j] = log1p_unit(smaller(products[j], 1)) if products[j] < 1 else cost
        return total(spare, BLOCK) + total(products, 16)


cdef FormulaKernel with_formula(Formula formula):
    cdef FormulaKernel kernel = FormulaKernel()
    kernel.formula = formula
    return kernel


def compiled(name):
    """A fresh kernel for a built-in cost."""
    return {
        "exponential": CostKernel(),
        "logistic": LogisticKernel(),
        "madaboost": with_formula(madaboost),
        "squared": with_formula(squared),
        "squared_hinge": with_formula(squared_hinge),
        "smoothed_hinge": with_formula(smoothed_hinge),
        "savage": with_formula(savage),
        "sigmoid": with_formula(sigmoid),
        "potential": with_formula(potential),
        "arcing": with_formula(arcing),
    }[name]


cdef class StretchedKernel(CostKernel):
    """A built-in cost of gain * m - offset, for the boosters whose cost moves from round to round."""

    cdef CostKernel inner
    cdef public double gain, offset

    def __init__(self, name):
        super().__init__()
        self.inner, self.gain = compiled(name), 1

    cdef void evaluate(self, const double* m, Py_ssize_t n, double* value, double* gradient,
                       double* hessian) noexcept nogil:
        cdef double stretched[BLOCK]
        cdef double gain = self.gain, offset = self.offset
        cdef Py_ssize_t i, start, size
        for start in range(0, n, 512):  # BLOCK; Cython needs a literal step
            size = min(<Py_ssize_t>BLOCK, n - start)
            for i in range(size):
                stretched[i] = gain * m[start + i] - offset
            self.inner.evaluate(stretched, size, value + start if value else NULL, gradient + start, hessian + start)
        for i in range(n):
            gradient[i] *= gain
            hessian[i] *= gain * gain


cdef class PythonKernel(CostKernel):
    """A cost written with NumPy. It is called on the fitting thread alone, with blocks that stay in cache.

    A pass over the rows cannot raise, so the first error is kept until `check` is called.
    """

    cdef object cost, error

    def __init__(self, cost):
        self.block, self.threaded, self.cost = PYTHON_BLOCK, False, cost

    cdef void evaluate(self, const double* m, Py_ssize_t n, double* value, double* gradient,
                       double* hessian) noexcept nogil:
        with gil:
            try:
                self.store("derivative", m, n, -1, gradient)
                self.store("second_derivative", m, n, 1, hessian)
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
