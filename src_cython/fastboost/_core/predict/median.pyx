"""The weighted median of each row of a matrix, by selection, with no sort."""
import numpy as np

from libc.math cimport NAN

from fastboost._core.common.thread_pool cimport MAX_THREADS, run


cdef enum:
    BLOCK = 128  # rows in one task
    SHARED_CELLS = 16384  # With fewer values, one thread is done before others would wake.

cdef struct MedianJob:
    Py_ssize_t n_rows, n_values
    const double* values
    Py_ssize_t row_step, value_step
    const double* weights
    double half  # of the total weight
    double* scratch  # for each worker, a row's values and then their weights
    double* medians


cdef inline double median_of(double* values, double* weights, Py_ssize_t n, double half) noexcept nogil:
    """Each turn keeps the side of a pivot that holds the median. The loops have no branch that depends on a value."""
    cdef Py_ssize_t i, kept
    cdef double pivot, value, below, up_to, side, dropped = 0  # the weight of the lower values that were dropped
    while True:
        pivot, below, up_to = values[n // 2], dropped, dropped
        for i in range(n):
            below += weights[i] * (values[i] < pivot)
            up_to += weights[i] * (values[i] <= pivot)
        if below < half <= up_to:
            return pivot
        side, kept = 1 if up_to < half else -1, 0
        for i in range(n):
            value = values[i]
            values[kept], weights[kept] = value, weights[i]
            kept += side * value > side * pivot
        if kept == 0:  # Rounding alone can lead here.
            return pivot
        n, dropped = kept, up_to if side > 0 else dropped


cdef void median_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef MedianJob job = (<MedianJob*>context)[0]
    cdef double* values = job.scratch + worker * (2 * job.n_values + 8)
    cdef double* weights = values + job.n_values
    cdef Py_ssize_t row, i
    cdef bint has_nan
    for row in range(block * BLOCK, min((block + 1) * BLOCK, job.n_rows)):
        has_nan = False
        for i in range(job.n_values):
            values[i], weights[i] = job.values[row * job.row_step + i * job.value_step], job.weights[i]
            has_nan |= values[i] != values[i]
        job.medians[row] = NAN if has_nan else median_of(values, weights, job.n_values, job.half)


def weighted_medians(const double[:, :] values, const double[::1] weights, int n_threads):
    """For each row, the least value such that those up to it have half the weight. A row with NaN gets NaN."""
    if not 0 < values.shape[1] == weights.shape[0]:
        raise ValueError("a median needs some values, and a weight for each")
    cdef double[::1] medians = np.empty(values.shape[0])
    if values.shape[0] == 0:
        return medians.base
    n_threads = min(n_threads, <int>MAX_THREADS) if values.shape[0] * values.shape[1] >= SHARED_CELLS else 1
    cdef double[::1] scratch = np.empty(n_threads * (2 * values.shape[1] + 8))  # a cache line between two workers
    cdef Py_ssize_t i, size = sizeof(double)
    cdef double total = 0
    for i in range(weights.shape[0]):
        total += weights[i]
    cdef MedianJob job = MedianJob(values.shape[0], values.shape[1], &values[0, 0], values.strides[0] // size,
                                   values.strides[1] // size, &weights[0], total / 2, &scratch[0], &medians[0])
    with nogil:
        run(median_block, &job, (job.n_rows - 1) // BLOCK + 1, n_threads)
    return medians.base
