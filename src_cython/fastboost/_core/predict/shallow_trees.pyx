"""Prediction with small trees on many rows: every split is tried on every row, 32 rows to an instruction.

A value becomes a byte: how many of its feature's thresholds lie below it. A feature with too many has several planes.
"""
import numpy as np

cimport cython
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from fastboost._core.binning.edges cimport RUN, find_bins, plant_edges
from fastboost._core.common.matrix cimport read_column
from fastboost._core.predict.predictor cimport Predictor, Table
from fastboost._core.simd.vector cimport choose_bytes


cdef enum:
    BLOCK = 128
    MOST_LEAVES = 256
    # A block's scratch space is rows of bytes: each leaf's number, the leaf that each split leads to, and the planes.
    FIRST_SPLIT = 256
    FIRST_PLANE = 512

cdef struct Choice:
    int32_t plane
    int16_t left, right  # like it, rows of the scratch space
    int8_t shift, limit  # the shift makes a code signed, and takes NaN's from highest to lowest if it goes left
    int16_t padding

CHOICE = [("plane", "i4"), ("left", "i2"), ("right", "i2"), ("shift", "i1"), ("limit", "i1"), ("padding", "i2")]
MAX_LEAVES, PLANE_EDGES, SPLIT_ROW, PLANE_ROW = MOST_LEAVES, 254, FIRST_SPLIT, FIRST_PLANE


cdef inline void choose(Choice choice, const int8_t* memory, int8_t* out) noexcept nogil:
    cdef const int8_t* codes = memory + choice.plane * <Py_ssize_t>BLOCK
    cdef const int8_t* left = memory + choice.left * <Py_ssize_t>BLOCK
    cdef const int8_t* right = memory + choice.right * <Py_ssize_t>BLOCK
    cdef Py_ssize_t i
    for i in range(0, <Py_ssize_t>BLOCK, 32):
        choose_bytes(codes + i, choice.shift, choice.limit, left + i, right + i, out + i)


@cython.final
cdef class ShallowPredictor(Predictor):
    cdef uint64_t[:, ::1] edges  # by plane
    cdef const double[:, ::1] values  # by leaf, weighted
    cdef const int32_t[::1] levels, outputs  # of a search among a plane's edges; by tree
    cdef const int64_t[:, ::1] offsets
    cdef const uint8_t[::1] choices

    def __init__(self, model, features, const double[:, ::1] edges, levels, choices, values, outputs):
        """`model` is a checked `fastboost.model.ensemble.Model` of small trees with no categories. `features` are by plane."""
        cdef Py_ssize_t plane
        self.features, self.levels, self.values, self.outputs = features, levels, values, outputs
        self.edges = np.empty((len(features), 1 << levels.max()), np.uint64)
        for plane in range(len(features)):
            plant_edges(&edges[plane, 0], self.levels[plane], &self.edges[plane, 0])
        self.choices, self.offsets = choices.view("u1"), model.offsets
        self.take_model(model)
        self.block_rows, self.fixed_bytes = BLOCK, (FIRST_PLANE + len(features)) * BLOCK
        self.row_cost = 2 + (3 * levels.sum() + 2 * len(features)) // 4 + len(outputs) + len(choices) // 48

    cdef void encode(self, const Table* X, Py_ssize_t start, Py_ssize_t n, int8_t* codes) noexcept nogil:
        cdef double column[RUN]
        cdef Py_ssize_t plane, first = 0
        memset(column, 0, sizeof(column))
        while first < n:
            for plane in range(self.features.shape[0]):
                read_column(&X.cells, self.features[plane], start + first, min(<Py_ssize_t>RUN, n - first), column)
                find_bins(column, &self.edges[plane, 0], self.levels[plane], 255,
                          <uint8_t*>codes + plane * BLOCK + first)
            first += RUN

    cdef void score_block(self, const Table* X, Py_ssize_t start, Py_ssize_t n, void* scratch,
                          double* scores) noexcept nogil:
        cdef int8_t* memory = <int8_t*>scratch
        cdef const Choice* choices = <const Choice*>&self.choices[0]
        cdef const uint8_t* leaves
        cdef const double* values
        cdef double* out
        cdef Py_ssize_t t, i, k, n_splits, n_numbered = 0, n_outputs = self.n_outputs, width = self.values.shape[1]
        self.encode(X, start, n, memory + FIRST_PLANE * BLOCK)
        self.start_scores(n, scores)
        for t in range(self.outputs.shape[0]):
            n_splits = self.offsets[t + 1, 0] - self.offsets[t, 0]
            while n_numbered <= n_splits:
                memset(memory + n_numbered * BLOCK, <int>n_numbered, BLOCK)
                n_numbered += 1
            for i in range(n_splits - 1, -1, -1):  # children come after their parents
                choose(choices[i], memory, memory + (FIRST_SPLIT + i) * BLOCK)
            choices, leaves = choices + n_splits, <const uint8_t*>memory + (FIRST_SPLIT * BLOCK if n_splits else 0)
            values, out = &self.values[self.offsets[t, 1], 0], scores + self.outputs[t]
            if width == 1:
                for i in range(n):
                    out[i * n_outputs] += values[leaves[i]]
            else:
                for i in range(n):
                    for k in range(width):
                        out[i * width + k] += values[leaves[i] * width + k]
