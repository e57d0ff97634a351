"""The rows' weights in AdaBoost.R2: their losses, their update, and a bootstrap sample drawn by them.

Every pass works on blocks of rows, whose sums are then added in order, so no result depends on the threads.
"""
import numpy as np

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t

from fastboost._core.common.hashing cimport mixed
from fastboost._core.common.thread_pool cimport Task, run
from fastboost._core.simd.vector cimport dot, exp, larger, total


cdef enum:
    BLOCK = 256  # rows in one task; a power of two, for the binary search
    SHARED_ROWS = 8192  # With fewer, one thread is done before others would wake.

cdef enum Loss:
    LINEAR, SQUARE, EXPONENTIAL

LOSSES = ("linear", "square", "exponential")

cdef struct Job:
    Py_ssize_t n
    Loss loss
    const double* targets
    const double* predictions
    double* weights
    double* losses  # first the residuals' sizes
    double largest  # of those sizes
    double step, total_weight
    double* results  # one for each block
    const int64_t* n_draws  # likewise
    uint64_t seed
    double* counts


cdef inline double loss_of(Loss loss, double share) noexcept nogil:
    """`share` is a residual's size over the largest."""
    return share if loss == LINEAR else share * share if loss == SQUARE else 1 - exp(-share)


cdef void find_residuals(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    cdef Py_ssize_t i
    cdef double largest = 0
    for i in range(block * BLOCK, min((block + 1) * BLOCK, job.n)):
        job.losses[i] = fabs(job.predictions[i] - job.targets[i])
        largest = larger(largest, job.losses[i])
    job.results[block] = largest


cdef void find_losses(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    cdef Py_ssize_t i, start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, job.n - start)
    for i in range(start, start + n):
        job.losses[i] = loss_of(job.loss, job.losses[i] / job.largest)
    job.results[block] = dot(job.losses + start, job.weights + start, n)


cdef void reweigh_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """The worst row keeps its weight, so the total cannot vanish. The floor lets any row come back."""
    cdef Job job = (<Job*>context)[0]
    cdef Py_ssize_t i, start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, job.n - start)
    cdef double worst = loss_of(job.loss, 1), scale = 1 / job.total_weight
    for i in range(start, start + n):
        job.weights[i] = larger(job.weights[i] * scale, DBL_EPSILON) * exp(job.step * (job.losses[i] - worst))
    job.results[block] = total(job.weights + start, n)


cdef void draw_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    cdef Py_ssize_t i, row, reach, start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, job.n - start)
    cdef double before[BLOCK]  # the weight of the block's earlier rows
    cdef double point, weight = 0
    cdef uint64_t seed = mixed(job.seed + block)
    for i in range(BLOCK):
        before[i] = weight
        if i < n:
            weight, job.counts[start + i] = weight + job.weights[start + i], 0
    for i in range(job.n_draws[block]):
        point, row, reach = <int64_t>(mixed(seed + i) >> 11) * (weight * 2.0**-53), 0, BLOCK // 2
        while reach:
            row, reach = row + reach * (before[row + reach] <= point), reach >> 1
        job.counts[start + min(row, n - 1)] += 1


@cython.final
cdef class R2Weights:
    """A weight for each row. A round calls `draw`, `average_loss` and `reweigh`, in that order."""

    cdef Job job
    cdef int n_threads
    cdef const double[::1] targets
    cdef double[::1] losses, results, counts
    cdef object block_weights
    #: In any unit
    cdef readonly object weights

    def __init__(self, const double[::1] targets, sample_weight, str loss, int n_threads):
        cdef Py_ssize_t n = targets.shape[0]
        self.weights = np.array(sample_weight, float)
        if n == 0 or self.weights.shape != (n,):
            raise ValueError("AdaBoost.R2 needs some rows, and a weight for each")
        cdef double[::1] weights = self.weights
        self.block_weights = np.add.reduceat(self.weights, np.arange(0, n, BLOCK))
        self.targets, self.losses, self.counts = targets, np.zeros(n), np.empty(n)
        self.results, self.n_threads = np.empty(len(self.block_weights)), n_threads if n >= SHARED_ROWS else 1
        self.job.n, self.job.loss, self.job.total_weight = n, LOSSES.index(loss), self.block_weights.sum()
        self.job.targets, self.job.weights, self.job.losses = &targets[0], &weights[0], &self.losses[0]
        self.job.results, self.job.counts = &self.results[0], &self.counts[0]

    cdef each_block(self, Task task):
        with nogil:
            run(task, &self.job, self.results.shape[0], self.n_threads)
        return self.results.base

    def draw(self, generator):
        """How often each row comes up in as many draws as there are rows. The next call overwrites the result.

        The draws are first dealt among the blocks, so that each block can then make its own.
        """
        cdef const int64_t[::1] n_draws = generator.multinomial(
            self.job.n, self.block_weights / self.job.total_weight).astype(np.int64)
        self.job.n_draws, self.job.seed = &n_draws[0], generator.bit_generator.random_raw()
        self.each_block(draw_block)
        return self.counts.base

    def average_loss(self, const double[::1] predictions):
        """The weighted mean of the rows' losses, each from 0 to 1. The predictions must be finite."""
        if predictions.shape[0] != self.job.n:
            raise ValueError(f"AdaBoost.R2 needs a prediction for each of {self.job.n} rows")
        self.job.predictions = &predictions[0]
        self.job.largest = self.each_block(find_residuals).max()
        return self.each_block(find_losses).sum() / self.job.total_weight if self.job.largest else 0.0

    def reweigh(self, double step):
        """Multiply each weight by e^(step * loss), up to a common factor. A perfect fit changes nothing."""
        if self.job.largest:
            self.job.step = step
            self.block_weights = self.each_block(reweigh_block).copy()
            self.job.total_weight = self.block_weights.sum()
