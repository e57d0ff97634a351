"""Prediction with stumps.

The features in use are first copied out of a block of rows, a column at a time. Each stump is then one vectorised loop
that compares a column with its threshold, and adds one of two values to the block's scores.
"""
import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from fastboost._core.common.matrix cimport read_column
from fastboost._core.predict.predictor cimport Predictor, InputTable, entry, in_set


cdef enum:
    BLOCK = 64  # rows in one task

cdef struct Stump:
    double threshold
    double usual, other  # the score on the side where NaN goes, and on the other
    int32_t slot  # the place of its feature among those in use
    int32_t category_set  # where its set starts, or -1
    int32_t missing_left
    int32_t output

STUMP = np.dtype([("threshold", "f8"), ("usual", "f8"), ("other", "f8"), ("slot", "i4"), ("category_set", "i4"),
                  ("missing_left", "i4"), ("output", "i4")])


cdef inline void add_stump(const Stump* stump, const uint32_t* sets, const double* x, Py_ssize_t n,
                           double* sums) noexcept nogil:
    """Add a stump's score to `n` sums. Every comparison with NaN is false, so NaN gets the `usual` score."""
    cdef double threshold = stump.threshold, usual = stump.usual, other = stump.other
    cdef Py_ssize_t i
    if stump.category_set >= 0:
        for i in range(n):
            sums[i] += other if in_set(sets + stump.category_set, x[i]) else usual
    elif stump.missing_left:
        for i in range(n):
            sums[i] += other if x[i] > threshold else usual
    else:
        for i in range(n):
            sums[i] += other if x[i] <= threshold else usual


cdef inline double stump_score(const Stump* stump, const uint32_t* sets, double x) noexcept nogil:
    """The same for one row, by an index, since a branch would be mispredicted half the time."""
    if stump.category_set >= 0:
        return (&stump.usual)[in_set(sets + stump.category_set, x)]
    return (&stump.usual)[((x > stump.threshold) & stump.missing_left) | ((x <= stump.threshold) & ~stump.missing_left)]


@cython.final
cdef class StumpPredictor(Predictor):
    cdef const Stump[::1] stumps
    cdef const uint32_t[::1] sets

    def __init__(self, stumps, features, model):
        """`stumps` are sorted by output."""
        # The extra word gives `sets` an address even if there are none.
        self.stumps, self.features, self.sets = stumps, features, np.append(model.sets, np.uint32(0))
        self.take_model(model)
        self.block_rows, self.scratch_bytes = BLOCK, len(features) * sizeof(double)
        self.row_cost = 2 + len(features) // 2 + len(stumps) // 8

    cdef void score_block(self, const InputTable* X, Py_ssize_t start, Py_ssize_t n, void* scratch,
                          double* scores) noexcept nogil:
        cdef double sums[BLOCK]
        cdef double* x = <double*>scratch
        cdef const uint32_t* sets = &self.sets[0]
        cdef Py_ssize_t i, k, output, t = 0, n_stumps = self.stumps.shape[0]
        cdef const Stump* stumps = &self.stumps[0] if n_stumps else NULL
        cdef double score
        if X.starts:  # sparse rows
            memset(x, 0, n * self.scratch_bytes)
            for i in range(n):
                for k in range(X.starts[start + i], X.starts[start + i + 1]):
                    if X.slots[X.columns[k]] >= 0:
                        x[X.slots[X.columns[k]] * n + i] = entry(X, k)
        else:
            for i in range(self.features.shape[0]):
                read_column(&X.cells, self.features[i], start, n, x + i * n)
        for output in range(self.n_outputs):
            if n == 1:
                score = self.base_scores[output]
                while t < n_stumps and stumps[t].output == output:
                    score += stump_score(stumps + t, sets, x[stumps[t].slot])
                    t += 1
                scores[output] = score
                continue
            for i in range(BLOCK):
                sums[i] = self.base_scores[output]
            while t < n_stumps and stumps[t].output == output:
                if n == BLOCK:  # a constant, so that the loop is unrolled
                    add_stump(stumps + t, sets, x + stumps[t].slot * BLOCK, BLOCK, sums)
                else:
                    add_stump(stumps + t, sets, x + stumps[t].slot * n, n, sums)
                t += 1
            for i in range(n):
                scores[i * self.n_outputs + output] = sums[i]
