"""Finds the leaves that rows reach in one tree, which is read as it is stored.

With nothing to set up, this suits staged prediction, out-of-bag rows and single rounds.
"""
import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from fastboost._core.common.matrix cimport Matrix, read_column, read_rows
from fastboost._core.common.nodes cimport SplitNode
from fastboost._core.common.thread_pool cimport run
from fastboost._core.predict.predictor cimport in_set
from fastboost._core.predict.tables cimport DecisionTable, tabulate


cdef enum:
    BLOCK = 512  # rows in one task

cdef struct WalkJob:
    Matrix X
    const SplitNode* splits
    const uint32_t* sets
    const int32_t* rows  # NULL: all
    int32_t* leaves
    const DecisionTable* table


cdef inline bint goes_right(SplitNode split, const uint32_t* sets, double value) noexcept nogil:
    cdef bint leaves_nan  # whether the value takes the side that NaN does not
    if split.category_set >= 0:
        leaves_nan = in_set(sets + split.category_set, value)
    else:
        leaves_nan = (value > split.threshold) & split.missing_left | (value <= split.threshold) & ~split.missing_left
    return leaves_nan == split.missing_left


cdef void look_up_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """A test at a time, for a tree that is a decision table."""
    cdef WalkJob job = (<WalkJob*>context)[0]
    cdef Py_ssize_t i, j, start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, job.X.n_rows - start)
    cdef double values[BLOCK]
    cdef double indices[BLOCK]  # as doubles, to share vectors with the values
    cdef double bit
    cdef SplitNode split
    cdef Py_ssize_t first = job.rows[start] if job.rows else start  # or -1, unless the rows are neighbours
    cdef int differs = 0
    if job.rows:
        for i in range(n):
            differs |= job.rows[start + i] ^ <int>(first + i)
    first = -1 if differs else first
    memset(indices, 0, sizeof(indices))
    for j in range(job.table.n_tests):
        split, bit = job.splits[job.table.tests[j]], 1 << j
        if first >= 0 and job.X.row_stride == sizeof(double) and not job.X.single:
            memcpy(values, job.X.data + split.feature * job.X.column_stride + first * sizeof(double),
                   n * sizeof(double))
        elif first >= 0:
            read_column(&job.X, split.feature, first, n, values)
        else:
            read_rows(&job.X, split.feature, job.rows + start, n, values)
        if split.category_set >= 0:
            for i in range(n):
                indices[i] += bit * goes_right(split, job.sets, values[i])
        elif split.missing_left:
            for i in range(n):
                indices[i] += bit if values[i] > split.threshold else 0
        else:
            for i in range(n):
                indices[i] += 0 if values[i] <= split.threshold else bit
    for i in range(n):
        job.leaves[start + i] = job.table.leaves[<int>indices[i]]


cdef void walk_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """A level at a time, over the rows that have not reached a leaf, so that their loads overlap."""
    cdef WalkJob job = (<WalkJob*>context)[0]
    cdef Py_ssize_t i, row, kept, start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, job.X.n_rows - start)
    cdef int32_t* nodes = job.leaves + start
    cdef int moving[BLOCK]
    cdef double values[BLOCK]
    cdef const SplitNode* split
    for i in range(n):
        moving[i], nodes[i] = <int>i, 0
    while n:
        for i in range(n):
            row = job.rows[start + moving[i]] if job.rows else start + moving[i]
            read_column(&job.X, job.splits[nodes[moving[i]]].feature, row, 1, values + i)
        kept = 0
        for i in range(n):
            split = job.splits + nodes[moving[i]]
            # The mask chooses the child without a branch. A leaf is a negative number.
            row = nodes[moving[i]] = split.left ^ (
                (split.left ^ split.right) & -<int>goes_right(split[0], job.sets, values[i]))
            moving[kept], kept = moving[i], kept + (row >= 0)
        n = kept
    for i in range(min(<Py_ssize_t>BLOCK, job.X.n_rows - start)):
        nodes[i] = ~nodes[i]


def find_leaves(splits, const uint32_t[::1] sets, const cython.floating[:, :] X, const int32_t[::1] rows,
                int n_threads):
    """The leaf of a checked tree that each of some rows (None: all) of a matrix of the right width reaches."""
    cdef const uint8_t[::1] memory = splits.view(np.uint8)
    cdef int32_t[::1] leaves = np.zeros(X.shape[0] if rows is None else rows.shape[0], np.int32)
    cdef WalkJob job
    cdef DecisionTable table
    if memory.shape[0] and leaves.shape[0]:
        job.X = Matrix(<const char*>&X[0, 0], leaves.shape[0], X.strides[0], X.strides[1], cython.floating is float)
        job.splits, job.sets, job.rows, job.leaves = <const SplitNode*>&memory[0], NULL, NULL, &leaves[0]
        if sets.shape[0]:
            job.sets = &sets[0]
        if rows is not None:
            job.rows = &rows[0]
        with nogil:
            job.table = &table if tabulate(job.splits, memory.shape[0] // sizeof(SplitNode), job.sets, &table) else NULL
            run(look_up_block if job.table else walk_block, &job, (job.X.n_rows - 1) // BLOCK + 1,
                n_threads if job.X.n_rows > 8 * BLOCK else 1)
    return leaves.base
