"""The multinomial logistic cost and its derivatives.

One pass moves the scores F, turns them into probabilities P, and writes the next gradient and hessian. Arrays hold one
class after another, so each inner loop runs over a block of rows and is vectorised.
"""
import numpy as np

from libc.math cimport log
from libc.stdint cimport int32_t, uint8_t, uint16_t

from fastboost._core.common.thread_pool cimport run
from fastboost._core.costs.passes cimport look_up
from fastboost._core.simd.vector cimport exp, larger


cdef enum:
    BLOCK = 256  # rows in one task

cdef struct Move:  # of one class's scores
    const uint16_t* leaves  # NULL if there is a value for each row
    const double* values

cdef struct SoftmaxJob:
    Py_ssize_t n, n_classes
    double* scores
    const Move* moves
    double step
    const int32_t* labels
    const double* weights
    double hessian_floor
    double* gradient
    double* hessian
    double* sums  # for each block, the cost and the wrong rows' weight


cdef void softmax_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef SoftmaxJob job = (<SoftmaxJob*>context)[0]
    cdef Py_ssize_t i, k, start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, job.n - start)
    cdef double top[BLOCK]  # the highest score, which is subtracted so that no exponential overflows
    cdef double winner[BLOCK]  # classes are kept as doubles, to share vectors with the scores
    cdef double rest[BLOCK]  # the sum of e^(F - top) over all but the row's own class
    cdef double share[BLOCK]  # 1 over the sum for all the classes
    cdef double label[BLOCK]
    cdef const double* s = job.weights + start
    cdef const double* move
    cdef double* f
    cdef double* gradient
    cdef double* hessian
    cdef double p, own, cost = 0, wrong = 0
    for k in range(job.n_classes):
        f, move = job.scores + k * job.n + start, top
        if job.moves[k].leaves:
            look_up(job.moves[k].values, job.moves[k].leaves + start, n, top)
        else:
            move = job.moves[k].values + start
        for i in range(n):
            f[i] += job.step * move[i]
    for i in range(n):
        top[i], winner[i], rest[i], label[i] = job.scores[start + i], 0, 0, job.labels[start + i]
    for k in range(1, job.n_classes):
        f = job.scores + k * job.n + start
        for i in range(n):
            winner[i] = <double>k if f[i] > top[i] else winner[i]
            top[i] = larger(f[i], top[i])
    for k in range(job.n_classes):
        f, gradient = job.scores + k * job.n + start, job.gradient + k * job.n + start
        for i in range(n):
            gradient[i] = exp(f[i] - top[i])
            rest[i] += 0 if label[i] == k else gradient[i]
    for i in range(n):
        k = job.labels[start + i] * job.n + start + i
        own = job.gradient[k]
        # The row's own class needs 1 - P. Taking that from the other classes' sum avoids cancellation.
        share[i], job.gradient[k] = 1 / (rest[i] + own), rest[i]
        cost += s[i] * (top[i] - job.scores[k] - log(share[i]))
        wrong += s[i] * (winner[i] != label[i])
    for k in range(job.n_classes):
        gradient, hessian = job.gradient + k * job.n + start, job.hessian + k * job.n + start
        for i in range(n):
            p = gradient[i] * share[i]
            hessian[i] = s[i] * p * larger(1 - p, job.hessian_floor)
            gradient[i] = s[i] * (p if label[i] == k else -p)
    job.sums[2 * block], job.sums[2 * block + 1] = cost, wrong


def softmax_gradient(double[:, ::1] scores, list moves, double step, const int32_t[::1] labels,
                     const double[::1] weights, double hessian_floor, int n_threads, double[:, ::1] gradient,
                     double[:, ::1] hessian):
    """Add `step` times `moves` to the scores, and fill in the gradient and the hessian. Arrays are (class, row).

    Each class's move is its rows' leaves and the leaves' values, or None and a value for each row.
    With s the sample weight, the gradient is s ([y = k] - P), and the hessian max(s P (1 - P), floor |gradient|).
    Returns the weighted sums of the cost and of the wrong rows.
    """
    cdef double[:, ::1] sums = np.empty(((labels.shape[0] - 1) // BLOCK + 1, 2))
    cdef uint8_t[::1] memory = np.empty(scores.shape[0] * sizeof(Move), np.uint8)
    cdef Move* table = <Move*>&memory[0]
    cdef const uint16_t[::1] leaves
    cdef const double[::1] values
    cdef Py_ssize_t k
    for k in range(scores.shape[0]):
        leaves, values = moves[k]
        table[k] = Move(NULL, &values[0])
        if leaves is not None:
            table[k].leaves = &leaves[0]
    cdef SoftmaxJob job = SoftmaxJob(labels.shape[0], scores.shape[0], &scores[0, 0], table, step, &labels[0],
                                     &weights[0], hessian_floor, &gradient[0, 0], &hessian[0, 0], &sums[0, 0])
    with nogil:
        run(softmax_block, &job, sums.shape[0], n_threads)
    return sums.base.sum(axis=0)


cdef struct BlendJob:
    Py_ssize_t n, n_classes
    const double* gradient
    const double* hessian
    const double* direction
    double* blended_gradient
    double* blended_hessian


cdef void blend_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef BlendJob job = (<BlendJob*>context)[0]
    cdef Py_ssize_t i, k, start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, job.n - start)
    cdef double gradient[BLOCK]
    cdef double hessian[BLOCK]
    cdef double factor
    for i in range(n):
        gradient[i] = hessian[i] = 0
    for k in range(job.n_classes):
        factor = job.direction[k]
        if factor:
            for i in range(n):
                gradient[i] += factor * job.gradient[k * job.n + start + i]
                hessian[i] += factor * factor * job.hessian[k * job.n + start + i]
    for i in range(n):
        job.blended_gradient[start + i], job.blended_hessian[start + i] = gradient[i], hessian[i]


def along_direction(const double[:, ::1] gradient, const double[:, ::1] hessian, const double[::1] direction,
                    int n_threads, double[:, ::1] out):
    """Write each row's gradient and hessian for a move of its scores in one direction among the classes."""
    cdef BlendJob job = BlendJob(gradient.shape[1], gradient.shape[0], &gradient[0, 0], &hessian[0, 0], &direction[0],
                                 &out[0, 0], &out[1, 0])
    with nogil:
        run(blend_block, &job, (job.n - 1) // BLOCK + 1, n_threads)
