"""Holding a grown tree's leaves to monotone constraints. constraints.pxd gives the rule."""
import numpy as np

from libc.stdint cimport int8_t, uint8_t

from fastboost._core.common.nodes cimport SplitNode
from fastboost._core.simd.vector cimport larger, smaller
from fastboost._core.trees.constraints cimport narrow


def clip_leaves(split_records, const double[::1] weights, const int8_t[::1] directions, double[:] values):
    """Change each leaf's value in place. A node's value is the mean of its leaves' values under the `weights`."""
    cdef Py_ssize_t i, side, child, n_splits = len(split_records)
    if n_splits == 0:
        return
    cdef const uint8_t[::1] memory = split_records.view(np.uint8)
    cdef const SplitNode* splits = <const SplitNode*>&memory[0]
    # Split i has place i in these, and leaf i the place ~i, counted from the end.
    cdef double[::1] node_values = np.append(np.zeros(n_splits), values[::-1])
    cdef double[::1] node_weights = np.append(np.zeros(n_splits), weights[::-1])
    cdef double[::1] lowers = np.full(2 * n_splits + 1, -np.inf), uppers = np.full(2 * n_splits + 1, np.inf)
    cdef Py_ssize_t left, right, n_nodes = 2 * n_splits + 1
    with nogil:
        for i in range(n_splits - 1, -1, -1):
            left, right = (splits[i].left + n_nodes) % n_nodes, (splits[i].right + n_nodes) % n_nodes
            node_weights[i] = node_weights[left] + node_weights[right]
            node_values[i] = node_values[left] + (node_values[right] - node_values[left]) * (
                node_weights[right] / node_weights[i] if node_weights[i] > 0 else 0.5)
        for i in range(n_splits):
            left, right = (splits[i].left + n_nodes) % n_nodes, (splits[i].right + n_nodes) % n_nodes
            for side in range(2):
                child = right if side else left
                lowers[child], uppers[child] = lowers[i], uppers[i]
                narrow(&lowers[child], &uppers[child], directions[splits[i].feature], side, node_values[left],
                       node_values[right])
        for i in range(n_splits + 1):
            values[i] = smaller(larger(values[i], lowers[n_nodes - 1 - i]), uppers[n_nodes - 1 - i])
