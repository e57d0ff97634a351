"""Adding up the rows' statistics by leaf, for a tree whose leaves need sums that its splits did not."""
import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint16_t

from fastboost._core.common.thread_pool cimport run
from fastboost._core.simd.vector cimport add_pair


cdef enum:
    COPIES = 4  # of each leaf's sums. Rows take turns at them, so that an addition seldom waits for the one before.

cdef struct LeafSumJob:
    const double* gradient
    const double* hessian
    const uint16_t* leaves
    const int32_t* rows  # NULL: all
    Py_ssize_t n_rows, n_listed, block, n_outputs, width
    double* sums  # a row of `width` for each block and output


cdef inline void add_rows(LeafSumJob job, const int32_t* rows, Py_ssize_t block, Py_ssize_t output) noexcept nogil:
    cdef double* sums = job.sums + (block * job.n_outputs + output) * job.width
    cdef const double* gradient = job.gradient + output * job.n_rows
    cdef const double* hessian = job.hessian + output * job.n_rows
    cdef Py_ssize_t i, j, row, start = block * job.block, end = min(start + job.block, job.n_listed)
    for i in range(start, end - 3, 4):
        for j in range(COPIES):
            row = rows[i + j] if rows else i + j
            add_pair(sums + 2 * (COPIES * job.leaves[row] + j), gradient[row], fabs(hessian[row]))
    for i in range(end - (end - start) % 4, end):
        row = rows[i] if rows else i
        add_pair(sums + 2 * COPIES * job.leaves[row], gradient[row], fabs(hessian[row]))


cdef void add_block(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef LeafSumJob job = (<LeafSumJob*>context)[0]
    if job.rows:  # a constant argument, so that each loop is compiled for it
        add_rows(job, job.rows, index // job.n_outputs, index % job.n_outputs)
    else:
        add_rows(job, NULL, index // job.n_outputs, index % job.n_outputs)


def sums_by_leaf(const double[:, ::1] gradient, const double[:, ::1] hessian, const uint16_t[::1] leaves,
                 const int32_t[::1] rows, Py_ssize_t n_leaves, int n_threads):
    """By output and leaf, the sums of the gradient and of |hessian| over `rows`, or over all the rows if that is None.

    The gradient and the hessian are by output and row.
    """
    cdef Py_ssize_t n_outputs = gradient.shape[0], n = leaves.shape[0] if rows is None else rows.shape[0]
    cdef Py_ssize_t i, k, leaf, copy, block = max(4096, 64 * n_leaves), n_blocks = (n + block - 1) // block
    cdef double[:, :, ::1] totals = np.zeros((n_outputs, n_leaves, 2))
    cdef const double* part
    if n == 0:
        return totals.base
    # The padding keeps two tasks' sums out of one cache line.
    cdef double[:, ::1] sums = np.zeros((n_blocks * n_outputs, 2 * COPIES * n_leaves + 8))
    cdef LeafSumJob job = LeafSumJob(&gradient[0, 0], &hessian[0, 0], &leaves[0], NULL, leaves.shape[0], n, block,
                                     n_outputs, sums.shape[1], &sums[0, 0])
    if rows is not None:
        job.rows = &rows[0]
    with nogil:
        run(add_block, &job, sums.shape[0], n_threads if n * n_outputs > 4096 else 1)
        for i in range(n_blocks):
            for k in range(n_outputs):
                for leaf in range(n_leaves):
                    part = &sums[i * n_outputs + k, 2 * COPIES * leaf]
                    for copy in range(2):
                        totals[k, leaf, copy] += (part[copy] + part[2 + copy]) + (part[4 + copy] + part[6 + copy])
    return totals.base
