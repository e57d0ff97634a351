"""The built-in regression costs and their first two derivatives, a block of rows at a time.

Each cost is one function of the targets y and the scores F, with at most one parameter. Below, r = y - F is the
residual, and p = e^F is the prediction under the log link. As in margin_costs.pyx, the gradient points downhill, and
the loops have no branches. To add a cost, write such a function and list it in `compiled`.
"""
import numpy as np

from libc.math cimport M_LN2, fabs

from fastboost._core.simd.vector cimport exp, larger, log2, smaller


cdef enum:
    BLOCK = 256  # rows; a few arrays of this length stay in the fastest cache
    PYTHON_BLOCK = 16384  # long enough to hide the cost of calling NumPy

ctypedef void (*Formula)(Block rows, double parameter, bint ties_are_above) noexcept nogil


cdef inline double log(double x) noexcept nogil:
    """It is finite at 0, so that 0 ln 0 comes to 0."""
    return M_LN2 * log2(larger(x, 1e-300))


cdef void squared_error(Block rows, double parameter, bint ties_are_above) noexcept nogil:
    """r^2 / 2"""
    cdef Py_ssize_t i
    for i in range(rows.n):
        rows.gradient[i], rows.hessian[i] = rows.target[i] - rows.score[i], 1
    if rows.value:
        for i in range(rows.n):
            rows.value[i] = rows.gradient[i] * rows.gradient[i] / 2


cdef inline void two_slopes(Block rows, double above, double below, bint ties_are_above) noexcept nogil:
    cdef Py_ssize_t i
    cdef double residual, tied = above if ties_are_above else 0
    for i in range(rows.n):
        residual = rows.target[i] - rows.score[i]
        rows.gradient[i], rows.hessian[i] = above if residual > 0 else (below if residual < 0 else tied), 0
    if rows.value:
        for i in range(rows.n):
            rows.value[i] = rows.gradient[i] * (rows.target[i] - rows.score[i])


cdef void absolute_error(Block rows, double parameter, bint ties_are_above) noexcept nogil:
    """|r|"""
    two_slopes(rows, 1, -1, ties_are_above)


cdef void quantile(Block rows, double share, bint ties_are_above) noexcept nogil:
    """share r for a positive residual, and (share - 1) r for a negative one."""
    two_slopes(rows, share, share - 1, ties_are_above)


cdef void huber(Block rows, double delta, bint ties_are_above) noexcept nogil:
    """r^2 / 2 within delta of 0, and its tangents beyond."""
    cdef Py_ssize_t i
    cdef double residual
    for i in range(rows.n):
        residual = rows.target[i] - rows.score[i]
        rows.gradient[i] = smaller(larger(residual, -delta), delta)
        rows.hessian[i] = 1.0 if fabs(residual) <= delta else 0.0
    if rows.value:
        for i in range(rows.n):
            rows.value[i] = rows.gradient[i] * (rows.target[i] - rows.score[i] - rows.gradient[i] / 2)


cdef void poisson(Block rows, double parameter, bint ties_are_above) noexcept nogil:
    """y ln(y / p) - y + p"""
    cdef Py_ssize_t i
    for i in range(rows.n):
        rows.gradient[i], rows.hessian[i] = rows.target[i] - rows.prediction[i], rows.prediction[i]
    if rows.value:
        for i in range(rows.n):
            rows.value[i] = larger(rows.target[i] * (log(rows.target[i]) - rows.score[i]) - rows.gradient[i], 0)


cdef void gamma(Block rows, double parameter, bint ties_are_above) noexcept nogil:
    """y / p - ln(y / p) - 1"""
    cdef Py_ssize_t i
    cdef double ratio
    for i in range(rows.n):
        ratio = rows.target[i] / larger(rows.prediction[i], 1e-270)
        rows.gradient[i], rows.hessian[i] = ratio - 1, ratio
    if rows.value:
        for i in range(rows.n):
            rows.value[i] = larger(rows.gradient[i] - log(rows.hessian[i]), 0)


cdef void tweedie(Block rows, double power, bint ties_are_above) noexcept nogil:
    """With a = 1 - power and b = 2 - power: y^b / (a b) - y p^a / a + p^b / b."""
    cdef Py_ssize_t i
    cdef double a = 1 - power, b = 2 - power, over_a = 1 / a, over_b = 1 / b, up, down
    for i in range(rows.n):
        rows.hessian[i] = exp(a * rows.score[i])
    if rows.value:
        for i in range(rows.n):
            rows.value[i] = a * log(rows.target[i])
        for i in range(rows.n):
            rows.value[i] = exp(rows.value[i])
        for i in range(rows.n):
            up = rows.target[i] * over_a * (rows.value[i] * over_b - rows.hessian[i])
            rows.value[i] = larger(up + rows.prediction[i] * rows.hessian[i] * over_b, 0)
    for i in range(rows.n):
        up, down = rows.target[i] * rows.hessian[i], rows.prediction[i] * rows.hessian[i]
        rows.gradient[i], rows.hessian[i] = up - down, b * down - a * up


cdef class RegressionKernel:
    """The base of the compiled costs and of those written in Python."""

    cdef void evaluate(self, Block rows) noexcept nogil:
        pass

    cdef const double* predict(self, const double* score, Py_ssize_t n, double* buffer) noexcept nogil:
        cdef Py_ssize_t i
        if not self.has_log_link:
            return score
        for i in range(n):
            buffer[i] = exp(score[i])
        return buffer

    def check(self):
        """Raise whatever went wrong in the last evaluations."""

    def tabulate(self, targets, scores):
        """C, -C' and C'', stacked."""
        targets, scores = np.broadcast_arrays(targets, scores)
        cdef const double[::1] y = np.array(targets, np.float64).ravel(), f = np.array(scores, np.float64).ravel()
        table = np.empty((4, y.shape[0]))
        cdef double[:, ::1] out = table
        if y.shape[0]:
            self.evaluate(Block(y.shape[0], &y[0], &f[0], self.predict(&f[0], y.shape[0], &out[3, 0]), &out[0, 0],
                                &out[1, 0], &out[2, 0]))
        self.check()
        return table[:3].reshape((3, *targets.shape))


cdef class FormulaKernel(RegressionKernel):
    cdef Formula formula
    cdef double parameter

    cdef void evaluate(self, Block rows) noexcept nogil:
        self.formula(rows, self.parameter, self.ties_are_above)


cdef FormulaKernel with_formula(Formula formula, double parameter, bint has_log_link):
    cdef FormulaKernel kernel = FormulaKernel()
    kernel.formula, kernel.parameter, kernel.block, kernel.threaded = formula, parameter, BLOCK, True
    kernel.has_log_link, kernel.reads_residual_alone = has_log_link, not has_log_link
    kernel.has_constant_hessian = formula == squared_error
    return kernel


def compiled(name, double parameter):
    """A fresh kernel for a built-in cost."""
    return {
        "squared_error": with_formula(squared_error, parameter, False),
        "absolute_error": with_formula(absolute_error, parameter, False),
        "quantile": with_formula(quantile, parameter, False),
        "huber": with_formula(huber, parameter, False),
        "poisson": with_formula(poisson, parameter, True),
        "gamma": with_formula(gamma, parameter, True),
        "tweedie": with_formula(tweedie, parameter, True),
    }[name]


cdef class PythonKernel(RegressionKernel):
    """A cost written with NumPy. It is called on the fitting thread alone, with blocks that stay in cache.

    A pass over the rows cannot raise, so the first error is kept until `check` is called.
    """

    cdef object cost, error

    def __init__(self, cost):
        self.block, self.has_log_link, self.cost = PYTHON_BLOCK, cost.link == "log", cost

    cdef void evaluate(self, Block rows) noexcept nogil:
        with gil:
            try:
                self.store("derivative", rows, -1, rows.gradient)
                self.store("second_derivative", rows, 1, rows.hessian)
                if rows.value:
                    self.store("value", rows, 1, rows.value)
            except BaseException as error:
                self.error = self.error or error

    cdef store(self, method, Block rows, sign, double* out):
        cdef Py_ssize_t n = rows.n
        if self.error is None:
            y, score = np.array(<double[:n]><double*>rows.target), np.array(<double[:n]><double*>rows.score)
            result = np.multiply(getattr(self.cost, method)(y, score), sign, out=np.asarray(<double[:n]>out))
            if not np.isfinite(result).all():
                raise ValueError(f"{type(self.cost).__name__}.{method} returned NaN or infinity for a finite score")

    def check(self):
        error, self.error = self.error, None
        if error is not None:
            raise error
