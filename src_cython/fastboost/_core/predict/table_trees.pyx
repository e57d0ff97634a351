"""Prediction on many rows with trees that are all decision tables, as symmetric trees are. See tables.pxd.

A tree's tests make an index of one byte for each row. The values of several trees are then added in one pass.
"""
import numpy as np

cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from fastboost._core.common.nodes cimport SplitNode
from fastboost._core.predict.planes cimport PlanePredictor
from fastboost._core.predict.predictor cimport InputTable
from fastboost._core.predict.tables cimport MAX_TABLE, MAX_TESTS, DecisionTable, tabulate
from fastboost._core.simd cimport f64x4


cdef enum:
    BLOCK = 1024  # rows in one task; so many repay fetching every tree's values
    STRIDE = 1088  # between rows of bytes; not a power of two, or they would share cache sets
    TOGETHER = 8  # trees

cdef struct PlaneTest:  # as in fastboost.model.planes.PLANE_TEST
    int32_t plane, n_masks, first_mask
    int8_t shift, limit
    int8_t padding[2]


def tabulate_trees(model):
    """For each tree of a checked model, the splits that make its tests, padded with -1, and its table of leaves.

    None unless every tree is a decision table.
    """
    cdef const int64_t[:, ::1] offsets = model.offsets
    cdef const uint8_t[::1] splits = model.splits.view(np.uint8)
    cdef const uint32_t[::1] sets = np.append(model.sets, np.uint32(0))
    cdef int64_t[:, ::1] tests = np.full((len(model.terms), MAX_TESTS), -1, np.int64)
    cdef uint8_t[:, ::1] leaves = np.zeros((len(model.terms), MAX_TABLE), np.uint8)
    cdef DecisionTable table
    cdef Py_ssize_t t, j
    for t in range(tests.shape[0]):
        if offsets[t + 1, 0] == offsets[t, 0]:
            continue
        if not tabulate(<const SplitNode*>&splits[0] + offsets[t, 0], offsets[t + 1, 0] - offsets[t, 0],
                        &sets[offsets[t, 3]], &table):
            return None
        for j in range(table.n_tests):
            tests[t, j] = offsets[t, 0] + table.tests[j]
        memcpy(&leaves[t, 0], table.leaves, 1 << table.n_tests)
    return tests.base, leaves.base


cdef inline void add_bits(int first, int n_tests, const PlaneTest* tests, const int8_t** planes, Py_ssize_t n,
                          uint8_t* indices) noexcept nogil:
    """From bit `first` on, which is a constant like `n_tests`. Everything is copied, so that the loop is vectorised."""
    cdef const int8_t* bytes_[4]
    cdef int8_t shifts[4]
    cdef int8_t limits[4]
    cdef uint8_t index
    cdef Py_ssize_t i, j
    for j in range(n_tests):
        bytes_[j], shifts[j], limits[j] = planes[first + j], tests[first + j].shift, tests[first + j].limit
    for i in range(n):
        index = indices[i] if first else 0
        for j in range(n_tests):
            index |= <uint8_t>(1 << first + j) if <int8_t>(bytes_[j][i] + shifts[j]) > limits[j] else 0
        indices[i] = index


cdef inline void add_numbers(Py_ssize_t n_trees, const double** tables, const uint8_t* indices, Py_ssize_t n,
                             double* sums) noexcept nogil:
    """Four rows at a time, with one load for their indices. Loads are what takes the time."""
    cdef f64x4.Vector four
    cdef const double* values
    cdef uint32_t word
    cdef Py_ssize_t i, t
    for i in range(0, n - 3, 4):
        four = f64x4.load(sums + i)
        for t in range(n_trees):
            memcpy(&word, indices + t * STRIDE + i, 4)
            values = tables[t]
            four = f64x4.add(four, f64x4.of(values[word & 255], values[word >> 8 & 255], values[word >> 16 & 255],
                                            values[word >> 24]))
        f64x4.store(sums + i, four)
    for i in range(n - n % 4, n):
        for t in range(n_trees):
            sums[i] += tables[t][indices[t * STRIDE + i]]


cdef inline void add_vectors(Py_ssize_t n_trees, const double** tables, const uint8_t* leaves, const uint8_t* indices,
                             Py_ssize_t n, Py_ssize_t width, double* sums) noexcept nogil:
    cdef const double* rows[TOGETHER]
    cdef f64x4.Vector four
    cdef Py_ssize_t i, t, k
    for i in range(n):
        for t in range(n_trees):
            rows[t] = tables[t] + leaves[t * MAX_TABLE + indices[t * STRIDE + i]] * width
        for k in range(0, width, 4):
            four = f64x4.load(sums + i * width + k)
            for t in range(n_trees):
                four = f64x4.add(four, f64x4.load(rows[t] + k))
            f64x4.store(sums + i * width + k, four)


@cython.final
cdef class TablePredictor(PlanePredictor):
    cdef const uint8_t[::1] tests, masks
    cdef const uint8_t[:, ::1] leaves
    cdef const int64_t[::1] n_tests, first_values, outputs  # by tree
    cdef const double[:, ::1] values

    def __init__(self, model, planes, n_tests, leaves, first_values, values, outputs):
        """`fastboost.model.predictors` lays out the arrays: each output's trees together, with weighted values.

        A table of single values has one for each index. Otherwise it has a row for each leaf, padded to whole vectors.
        """
        self.take_model(model)
        self.take_planes(planes)
        self.tests, self.masks, self.n_tests, self.leaves = planes.tests.view(np.uint8), planes.masks, n_tests, leaves
        self.first_values, self.values, self.outputs = first_values, values, outputs
        self.block_rows, self.fixed_bytes = BLOCK, (TOGETHER + MAX_TESTS + len(planes.features)) * STRIDE
        self.scratch_bytes = max(values.shape[1], self.n_outputs) * sizeof(double)
        self.row_cost += len(outputs) * (4 + values.shape[1]) // 16

    cdef void find_indices(self, Py_ssize_t t, const int8_t* all_planes, int8_t* spare, Py_ssize_t n,
                           uint8_t* indices) noexcept nogil:
        """A set's test first makes a plane of its own, which is 1 for the members."""
        cdef const PlaneTest* tests = <const PlaneTest*>&self.tests[0] + t * MAX_TESTS
        cdef const int8_t* planes[MAX_TESTS]
        cdef const int8_t* bits
        cdef int8_t* members
        cdef Py_ssize_t i, j, k
        cdef uint8_t mask
        for j in range(MAX_TESTS):
            planes[j] = bits = all_planes + tests[j].plane * <Py_ssize_t>STRIDE
            if tests[j].n_masks:
                planes[j] = members = spare + j * STRIDE
                memset(members, 0, n)
                for k in range(tests[j].n_masks):
                    mask = self.masks[tests[j].first_mask + k]
                    for i in range(n):
                        members[i] |= <uint8_t>(bits[k * STRIDE + i] & mask) != 0
        add_bits(0, 4, tests, planes, n, indices)
        if self.n_tests[t] > 6:
            add_bits(4, 4, tests, planes, n, indices)
        elif self.n_tests[t] > 4:
            add_bits(4, 2, tests, planes, n, indices)

    cdef void score_block(self, const InputTable* X, Py_ssize_t start, Py_ssize_t n, void* scratch,
                          double* scores) noexcept nogil:
        cdef uint8_t* indices = <uint8_t*>scratch
        cdef int8_t* spare = <int8_t*>scratch + TOGETHER * STRIDE
        cdef int8_t* planes = spare + MAX_TESTS * STRIDE
        cdef double* sums = <double*>(<char*>scratch + self.fixed_bytes)
        cdef const double* tables[TOGETHER]
        cdef Py_ssize_t i, k, t, first = 0, width = self.values.shape[1], n_outputs = self.n_outputs
        # Single values are summed by output and row, and vectors by row and output.
        cdef Py_ssize_t output_step = n if width == 1 else 1
        self.fill_planes(X, start, n, planes, STRIDE)
        memset(sums, 0, n * width * sizeof(double))
        for i in range(n):
            for k in range(n_outputs):
                sums[i * width + k * output_step] = self.base_scores[k]
        while first < self.outputs.shape[0]:
            t = 0
            while t < TOGETHER and first + t < self.outputs.shape[0] and self.outputs[first + t] == self.outputs[first]:
                self.find_indices(first + t, planes, spare, (n + 31) // 32 * 32, indices + t * STRIDE)
                tables[t], t = &self.values[self.first_values[first + t], 0], t + 1
            if width == 1 and t == TOGETHER:  # a constant argument, so that the loop is unrolled
                add_numbers(TOGETHER, tables, indices, n, sums + n * self.outputs[first])
            elif width == 1:
                add_numbers(t, tables, indices, n, sums + n * self.outputs[first])
            elif t == TOGETHER:
                add_vectors(TOGETHER, tables, &self.leaves[first, 0], indices, n, width, sums)
            else:
                add_vectors(t, tables, &self.leaves[first, 0], indices, n, width, sums)
            first += t
        for i in range(n):
            for k in range(n_outputs):
                scores[i * n_outputs + k] = sums[i * width + k * output_step]
