"""Checks a loaded model's nodes, in one pass.

The predictors follow indices without testing them, so a file must pass here first. Python checks the offsets.
"""
import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memset

from fastboost._core.common.nodes cimport LeafNode, SplitNode


cdef str fault_in_splits(const SplitNode* splits, Py_ssize_t n, Py_ssize_t n_features, const uint32_t[::1] sets,
                         uint8_t* reached):
    """Each node but the root must be the child of exactly one earlier split, so that every walk ends at a leaf."""
    cdef Py_ssize_t i, child, side, offset, n_reached = 0
    memset(reached, 0, 2 * n + 1)
    for i in range(n):
        offset = splits[i].category_set
        if not 0 <= splits[i].feature < n_features:
            return "a split's feature is out of range"
        if splits[i].threshold != splits[i].threshold or splits[i].missing_left > 1:
            return "a split's test is wrong"
        if offset != -1 and not (0 <= offset < sets.shape[0] and offset + <int64_t>sets[offset] < sets.shape[0]):
            return "a category set is out of range"
        for side in range(2):
            child = splits[i].right if side else splits[i].left
            # Leaf k is written ~k. As an unsigned number that is huge, so the last test rejects only earlier splits.
            if (child < ~n) | (child >= n) | (<size_t>child <= <size_t>i):
                return "a child is out of range"
            reached[child - ~n] = True
    for i in range(2 * n + 1):
        n_reached += reached[i]
    return None if n_reached == 2 * n else "a node has two parents"


def fault_in_trees(model):
    """What is wrong with the trees of a `fastboost.model.ensemble.Model`, or None."""
    cdef const int64_t[:, ::1] offsets = model.offsets  # each tree's first split, leaf, row of values and set word
    cdef const uint8_t[::1] splits = model.splits.view(np.uint8), leaves = model.leaves.view(np.uint8)
    cdef const uint32_t[::1] sets = model.sets
    cdef uint8_t[::1] reached = np.empty(2 * np.diff(model.offsets[:, 1]).max(initial=1), np.uint8)
    cdef Py_ssize_t t, i, n_features = model.n_features, width = model.values.shape[1]
    cdef const LeafNode* leaf
    for t in range(offsets.shape[0] - 1):
        for i in range(offsets[t, 1], offsets[t + 1, 1]):
            leaf = <const LeafNode*>&leaves[0] + i
            if not -width <= leaf.value < offsets[t + 1, 2] - offsets[t, 2]:
                return "a leaf's row of values is out of range"
            if not 0 <= leaf.weight < INFINITY:
                return "a leaf is not finite"
        if offsets[t + 1, 0] > offsets[t, 0]:
            fault = fault_in_splits(<const SplitNode*>&splits[0] + offsets[t, 0], offsets[t + 1, 0] - offsets[t, 0],
                                    n_features, sets[offsets[t, 3]:offsets[t + 1, 3]], &reached[0])
            if fault:
                return fault
