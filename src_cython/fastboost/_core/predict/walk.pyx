"""Finds the leaves that rows reach in one tree, which is read as it is stored.

With nothing to set up, this suits staged prediction, out-of-bag rows and single rounds.
"""
import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from fastboost._core.common.matrix cimport Matrix, read_column
from fastboost._core.common.nodes cimport SplitNode
from fastboost._core.common.thread_pool cimport run
from fastboost._core.predict.predictor cimport in_set


cdef enum:
    BLOCK = 512  # rows in one task

cdef struct WalkJob:
    Matrix X
    const SplitNode* splits
    const uint32_t* sets
    const Py_ssize_t* rows  # NULL: all
    int32_t* leaves


cdef void walk_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """A level at a time, over the rows that have not reached a leaf, so that their loads overlap."""
    cdef WalkJob job = (<WalkJob*>context)[0]
    cdef Py_ssize_t i, row, kept, start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, job.X.n_rows - start)
    cdef int32_t* nodes = job.leaves + start
    cdef int moving[BLOCK]
    cdef double values[BLOCK]
    cdef const SplitNode* split
    cdef bint leaves_nan  # whether the row takes the side that NaN does not
    for i in range(n):
        moving[i], nodes[i] = <int>i, 0
    while n:
        for i in range(n):
            row = job.rows[start + moving[i]] if job.rows else start + moving[i]
            read_column(&job.X, job.splits[nodes[moving[i]]].feature, row, 1, values + i)
        kept = 0
        for i in range(n):
            split = job.splits + nodes[moving[i]]
            leaves_nan = ((values[i] > split.threshold) & split.missing_left
                          | (values[i] <= split.threshold) & ~split.missing_left)
            if split.category_set >= 0:
                leaves_nan = in_set(job.sets + split.category_set, values[i])
            # The mask chooses the child without a branch. A leaf is a negative number.
            row = nodes[moving[i]] = split.right ^ ((split.left ^ split.right) & -(leaves_nan ^ split.missing_left))
            moving[kept], kept = moving[i], kept + (row >= 0)
        n = kept
    for i in range(min(<Py_ssize_t>BLOCK, job.X.n_rows - start)):
        nodes[i] = ~nodes[i]


def find_leaves(splits, const uint32_t[::1] sets, const cython.floating[:, :] X, const Py_ssize_t[::1] rows,
                int n_threads):
    """The leaf of a checked tree that each of some rows (None: all) of a matrix of the right width reaches."""
    cdef const uint8_t[::1] memory = splits.view(np.uint8)
    cdef int32_t[::1] leaves = np.zeros(X.shape[0] if rows is None else rows.shape[0], np.int32)
    cdef WalkJob job
    if memory.shape[0] and leaves.shape[0]:
        job.X = Matrix(<const char*>&X[0, 0], leaves.shape[0], X.strides[0], X.strides[1], cython.floating is float)
        job.splits, job.sets, job.rows, job.leaves = <const SplitNode*>&memory[0], NULL, NULL, &leaves[0]
        if sets.shape[0]:
            job.sets = &sets[0]
        if rows is not None:
            job.rows = &rows[0]
        with nogil:
            run(walk_block, &job, (job.X.n_rows - 1) // BLOCK + 1, n_threads if job.X.n_rows > 8 * BLOCK else 1)
    return leaves.base
