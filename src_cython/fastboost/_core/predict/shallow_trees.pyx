"""Prediction with small trees on many rows: every split is tried on every row, 32 rows to an instruction.

Each value first becomes a bin index of one byte: how many of its feature's thresholds lie below it. The bin indices of
one feature for a block of rows make a plane. A feature with more than 254 thresholds has several planes.

A tree is then worked out from the bottom up. For each split and row, we note the leaf that the row would reach from
there, by choosing between the notes of the two children. The root's note is the answer.
"""
import numpy as np

cimport cython
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from fastboost._core.binning.edges cimport RUN, find_bins, plant_edges
from fastboost._core.common.matrix cimport read_column
from fastboost._core.predict.predictor cimport Predictor, InputTable
from fastboost._core.simd.vector cimport choose_bytes


cdef enum:
    BLOCK = 128  # rows in one task
    MOST_LEAVES = 256  # a leaf's number must fit a byte
    MISSING_BIN = 255  # so the other bins, up to 254, lie around at most 254 thresholds
    # A block's scratch space is rows of bytes: each leaf's number, the leaf that each split leads to, and the planes.
    FIRST_SPLIT = 256
    FIRST_PLANE = 512

cdef struct ShallowSplit:
    int32_t plane  # this and the children are rows of the scratch space
    int16_t left, right
    # Adding the shift makes a bin index signed. If NaN goes left it is one more, which wraps NaN round to the lowest.
    int8_t shift, limit
    int16_t padding

SHALLOW_SPLIT = [("plane", "i4"), ("left", "i2"), ("right", "i2"), ("shift", "i1"), ("limit", "i1"),
                 ("padding", "i2")]
MAX_LEAVES, PLANE_EDGES, SPLIT_ROW, PLANE_ROW = MOST_LEAVES, MISSING_BIN - 1, FIRST_SPLIT, FIRST_PLANE


cdef inline void choose(ShallowSplit split, const int8_t* memory, int8_t* out) noexcept nogil:
    cdef const int8_t* bin_indices = memory + split.plane * <Py_ssize_t>BLOCK
    cdef const int8_t* left = memory + split.left * <Py_ssize_t>BLOCK
    cdef const int8_t* right = memory + split.right * <Py_ssize_t>BLOCK
    cdef Py_ssize_t i
    for i in range(0, <Py_ssize_t>BLOCK, 32):
        choose_bytes(bin_indices + i, split.shift, split.limit, left + i, right + i, out + i)


@cython.final
cdef class ShallowPredictor(Predictor):
    cdef uint64_t[:, ::1] edges  # each plane's thresholds, as a search tree
    cdef const double[:, ::1] values  # by leaf, weighted
    cdef const int32_t[::1] levels  # of each plane's search tree
    cdef const int32_t[::1] outputs  # by tree
    cdef const int64_t[:, ::1] offsets
    cdef const uint8_t[::1] splits

    def __init__(self, model, features, const double[:, ::1] edges, levels, splits, values, outputs):
        """`model` is a checked `fastboost.model.ensemble.Model` of small trees with no categories.

        `features` and `edges` are by plane. `fastboost.model.predictors` lays out all the arrays.
        """
        cdef Py_ssize_t plane
        self.features, self.levels, self.values, self.outputs = features, levels, values, outputs
        self.edges = np.empty((len(features), 1 << levels.max()), np.uint64)
        for plane in range(len(features)):
            plant_edges(&edges[plane, 0], self.levels[plane], &self.edges[plane, 0])
        self.splits, self.offsets = splits.view("u1"), model.offsets
        self.take_model(model)
        self.block_rows, self.fixed_bytes = BLOCK, (FIRST_PLANE + len(features)) * BLOCK
        # The time goes to finding the bins, to adding each tree's value, and to the splits, which are very cheap.
        self.row_cost = 2 + (3 * levels.sum() + 2 * len(features)) // 4 + len(outputs) + len(splits) // 48

    cdef void bin_rows(self, const InputTable* X, Py_ssize_t start, Py_ssize_t n, int8_t* bin_indices) noexcept nogil:
        """Fill in the planes for a block of rows."""
        cdef double column[RUN]
        cdef Py_ssize_t plane, first = 0
        memset(column, 0, sizeof(column))
        while first < n:
            for plane in range(self.features.shape[0]):
                read_column(&X.cells, self.features[plane], start + first, min(<Py_ssize_t>RUN, n - first), column)
                find_bins(column, &self.edges[plane, 0], self.levels[plane], MISSING_BIN,
                          <uint8_t*>bin_indices + plane * BLOCK + first)
            first += RUN

    cdef void score_block(self, const InputTable* X, Py_ssize_t start, Py_ssize_t n, void* scratch,
                          double* scores) noexcept nogil:
        cdef int8_t* memory = <int8_t*>scratch
        cdef const ShallowSplit* splits = <const ShallowSplit*>&self.splits[0]
        cdef const uint8_t* leaves
        cdef const double* values
        cdef double* out
        cdef Py_ssize_t t, i, k, n_splits, n_numbered = 0, n_outputs = self.n_outputs, width = self.values.shape[1]
        self.bin_rows(X, start, n, memory + FIRST_PLANE * BLOCK)
        self.start_scores(n, scores)
        for t in range(self.outputs.shape[0]):
            n_splits = self.offsets[t + 1, 0] - self.offsets[t, 0]
            while n_numbered <= n_splits:  # a leaf's note is its own number, whichever the tree
                memset(memory + n_numbered * BLOCK, <int>n_numbered, BLOCK)
                n_numbered += 1
            for i in range(n_splits - 1, -1, -1):  # children come after their parents
                choose(splits[i], memory, memory + (FIRST_SPLIT + i) * BLOCK)
            splits, leaves = splits + n_splits, <const uint8_t*>memory + (FIRST_SPLIT * BLOCK if n_splits else 0)
            values, out = &self.values[self.offsets[t, 1], 0], scores + self.outputs[t]
            if width == 1:
                for i in range(n):
                    out[i * n_outputs] += values[leaves[i]]
            else:
                for i in range(n):
                    for k in range(width):
                        out[i * width + k] += values[leaves[i] * width + k]
