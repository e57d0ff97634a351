"""Adding up a value of each row by leaf, for a tree whose leaves need a sum that its splits did not."""
import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint16_t

from fastboost._core.common.thread_pool cimport run


cdef struct LeafSizeJob:
    const double* values
    const uint16_t* leaves
    const int32_t* rows  # NULL: all
    Py_ssize_t n, block, width
    double* sums  # a row of `width` for each block


cdef void add_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef LeafSizeJob job = (<LeafSizeJob*>context)[0]
    cdef double* sums = job.sums + block * job.width
    cdef Py_ssize_t i, row
    for i in range(block * job.block, min((block + 1) * job.block, job.n)):
        row = job.rows[i] if job.rows else i
        # Rows take turns at four sums, so that an addition seldom waits for the one before.
        sums[4 * job.leaves[row] + (i & 3)] += fabs(job.values[row])


def sizes_by_leaf(const double[::1] values, const uint16_t[::1] leaves, const int32_t[::1] rows, Py_ssize_t n_leaves,
                  int n_threads):
    """Each leaf's sum of |values| over `rows`, or over all the rows if that is None."""
    cdef Py_ssize_t i, j, n = values.shape[0] if rows is None else rows.shape[0], block = max(16384, 64 * n_leaves)
    cdef double[::1] totals = np.zeros(n_leaves)
    if n == 0:
        return totals.base
    # The padding keeps two blocks' sums out of one cache line.
    cdef double[:, ::1] sums = np.zeros(((n - 1) // block + 1, 4 * n_leaves + 8))
    cdef LeafSizeJob job = LeafSizeJob(&values[0], &leaves[0], NULL, n, block, sums.shape[1], &sums[0, 0])
    if rows is not None:
        job.rows = &rows[0]
    with nogil:
        run(add_block, &job, sums.shape[0], n_threads)
        for i in range(sums.shape[0]):
            for j in range(4 * n_leaves):
                totals[j // 4] += sums[i, j]
    return totals.base
