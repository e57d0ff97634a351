"""The splitter for columns that are computed and never stored, as cascade training's are.

Only the stump search can read those. So a node's split is the best stump, with 0 for the gradients outside the node.
"""
import numpy as np

cimport cython
from libc.stdint cimport int8_t, int32_t, uint8_t
from libc.string cimport memcpy, memset

from fastboost._core.trees.gains cimport unsplit_gain
from fastboost._core.trees.node cimport LEFT, RIGHT, Node, set_sizes
from fastboost._core.trees.partition cimport partition_rows
from fastboost._core.trees.splitter cimport Splitter
from fastboost._core.trees.sums cimport add_rows, clear


@cython.final
cdef class StumpSplitter(Splitter):
    cdef object best_stump
    cdef int32_t[::1] rows, spare_rows  # a node's rows begin at its `start`
    cdef uint8_t[::1] sides  # of each row, under its node's split: 0 for left
    cdef uint8_t[::1] has_categories

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t n_features, best_stump):
        """`best_stump` takes some rows, and returns a stump's `Hypothesis` for them, or None."""
        self.has_categories, self.best_stump = np.zeros(n_features, np.uint8), best_stump
        Splitter.__init__(self, n_rows, self.has_categories.base)
        self.rows, self.spare_rows = np.empty((2, n_rows + 1), np.int32)
        self.sides = np.zeros(n_rows, np.uint8)

    cdef void sum_rows(self, Node* node) noexcept nogil:
        clear(self.tree.layout.form, self.tree.layout.width, node.sums)
        add_rows(&self.tree.layout, &self.tree.statistics, &self.rows[node.start], node.size, node.sums, NULL)

    cdef void take_rows(self, Node* root, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            self.rows[i] = rows[i] if rows else <int32_t>i
        root.size = n
        self.sum_rows(root)

    cdef const int32_t* rows_of(self, const Node* node, int shard, Py_ssize_t* n) noexcept nogil:
        n[0] = node.size
        return &self.rows[node.start]

    cdef void search_root(self, Node* root, int n_threads) noexcept nogil:
        self.search(root)

    cdef void split(self, Node** parents, int n, bint search, int worker, int n_threads) noexcept nogil:
        cdef Node* parent = parents[0]
        cdef uint8_t goes_left[2]
        cdef int side
        goes_left[0], goes_left[1] = True, False
        set_sizes(parent, partition_rows(&self.sides[0], 1, goes_left, &self.rows[parent.start],
                                         &self.spare_rows[parent.start], parent.size))
        if search and parent.children[0].size and parent.children[1].size:
            for side in range(2):
                self.sum_rows(parent.children[side])
                self.search(parent.children[side])

    cdef void search(self, Node* node) noexcept nogil:
        if self.may_split(node) and not self.cancellation.is_set:
            with gil:
                try:
                    self.take_stump(node, self.best_stump(np.asarray(self.rows[node.start:node.start + node.size])))
                except BaseException as error:
                    self.cancellation.set(error)

    cdef take_stump(self, Node* node, stump):
        if stump is None or len(stump.tree.splits) == 0:
            return
        cdef const int8_t[::1] sides = stump.output.sides
        cdef const uint8_t[::1] named = stump.tree.sets[1:9].view(np.uint8)
        cdef Py_ssize_t i
        split = stump.tree.splits[0]
        node.threshold, node.split.feature = split["threshold"], split["feature"]
        node.split.gain = unsplit_gain(&self.tree.layout, node.sums) + stump.gains[0]
        node.split.missing = LEFT if split["missing_left"] else RIGHT
        self.has_categories[node.split.feature] = split["category_set"] >= 0
        memset(node.split.categories, 0, sizeof(node.split.categories))
        if named.shape[0]:  # a fitted tree names the categories that go opposite to NaN
            memcpy(node.split.categories[node.split.missing == LEFT], &named[0], named.shape[0])
        for i in range(node.start, node.start + node.size):
            self.sides[self.rows[i]] = sides[self.rows[i]] != 0
