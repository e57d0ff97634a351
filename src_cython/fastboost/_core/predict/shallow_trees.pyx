"""Prediction with small trees on many rows: every split is tried on every row, 32 rows to an instruction.

A tree is worked out from the bottom up. For each split and row, we note the leaf that the row would reach from
there, by choosing between the notes of the two children. The root's note is the answer.
"""
cimport cython
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t
from libc.string cimport memset

from fastboost._core.predict.planes cimport PlanePredictor
from fastboost._core.predict.predictor cimport InputTable
from fastboost._core.simd.vector cimport choose_bytes


cdef enum:
    BLOCK = 128  # rows in one task
    MOST_LEAVES = 256  # a leaf's number must fit a byte
    # A block's scratch space is rows of bytes: each leaf's number, the leaf that each split leads to, and the planes.
    FIRST_SPLIT = 256
    FIRST_PLANE = 512

cdef struct ShallowSplit:
    int32_t plane  # this and the children are rows of the scratch space
    int16_t left, right
    int8_t shift, limit  # see fastboost.model.planes
    int16_t padding

SHALLOW_SPLIT = [("plane", "i4"), ("left", "i2"), ("right", "i2"), ("shift", "i1"), ("limit", "i1"),
                 ("padding", "i2")]
MAX_LEAVES, SPLIT_ROW, PLANE_ROW = MOST_LEAVES, FIRST_SPLIT, FIRST_PLANE


cdef inline void choose(ShallowSplit split, const int8_t* memory, int8_t* out) noexcept nogil:
    cdef const int8_t* bin_indices = memory + split.plane * <Py_ssize_t>BLOCK
    cdef const int8_t* left = memory + split.left * <Py_ssize_t>BLOCK
    cdef const int8_t* right = memory + split.right * <Py_ssize_t>BLOCK
    cdef Py_ssize_t i
    for i in range(0, <Py_ssize_t>BLOCK, 32):
        choose_bytes(bin_indices + i, split.shift, split.limit, left + i, right + i, out + i)


@cython.final
cdef class ShallowPredictor(PlanePredictor):
    cdef const double[:, ::1] values  # by leaf, weighted
    cdef const int32_t[::1] outputs  # by tree
    cdef const int64_t[:, ::1] offsets
    cdef const uint8_t[::1] splits

    def __init__(self, model, planes, splits, values, outputs):
        """`model` is a checked `fastboost.model.ensemble.Model` of small trees with no categories.

        `fastboost.model.predictors` lays out all the arrays.
        """
        self.take_model(model)
        self.take_planes(planes)
        self.values, self.outputs, self.splits, self.offsets = values, outputs, splits.view("u1"), model.offsets
        self.block_rows, self.fixed_bytes = BLOCK, (FIRST_PLANE + len(planes.features)) * BLOCK
        self.row_cost += len(outputs) + len(splits) // 48  # adding each tree's value, and the splits, which are cheap

    cdef void score_block(self, const InputTable* X, Py_ssize_t start, Py_ssize_t n, void* scratch,
                          double* scores) noexcept nogil:
        cdef int8_t* memory = <int8_t*>scratch
        cdef const ShallowSplit* splits = <const ShallowSplit*>&self.splits[0]
        cdef const uint8_t* leaves
        cdef const double* values
        cdef double* out
        cdef Py_ssize_t t, i, k, n_splits, n_numbered = 0, n_outputs = self.n_outputs, width = self.values.shape[1]
        self.fill_planes(X, start, n, memory + FIRST_PLANE * BLOCK, BLOCK)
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
