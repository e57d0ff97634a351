"""Numeric targets, as the grower fits them.

Under the squared error, a row's gradient is its weight times its target's distance from a centre, and its hessian is
its weight. Newton's gain is then the fall in the squared error, whatever the centre. But sums lose digits where a
node's targets lie close together and far from the centre, or beside a wild outlier. Such a node gets its own mean for a
centre, and is searched again. Under Poisson's criterion the centre stays 0.
"""
import numpy as np

cimport cython
from libc.math cimport fabs, log

from fastboost._core.common.criteria cimport ABSOLUTE, NEWTON, POISSON
from fastboost._core.trees.gains cimport unsplit_gain
from fastboost._core.trees.medians cimport RunningMedian, Weighed, add_value, median_of, no_values
from fastboost._core.trees.splitter cimport Splitter
from fastboost._core.trees.sums cimport OUTPUT_PAIRS, SumsLayout, clear, output_weights, set_pair, set_tail, weight_of


@cython.final
cdef class Targets:
    def __init__(self, Py_ssize_t n_rows, Py_ssize_t n_outputs, bint takes_medians):
        self.gradient, self.root_centres = np.zeros((n_rows, n_outputs)), np.zeros(n_outputs)
        self.hessian, self.heaps = np.zeros((n_rows, n_outputs)), np.empty((2 * n_rows if takes_medians else 0, 2))

    cdef take(self, TreeSettings* tree, const double[:, ::1] targets, const double[::1] weights):
        if targets.shape[1] != self.gradient.shape[1]:
            raise ValueError(f"the grower needs {self.gradient.shape[1]} targets for each row")
        self.tree, self.targets, self.weights = tree, targets, weights
        tree.statistics.targets = &targets[0, 0]
        tree.statistics.gradient, tree.statistics.hessian = &self.gradient[0, 0], &self.hessian[0, 0]

    cdef void start_tree(self, Node* root, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        """Write the statistics of some rows, or of all if `rows` is NULL."""
        cdef Py_ssize_t i, k, row
        cdef double total, weight, centre
        for k in range(self.targets.shape[1]):
            total = weight = 0
            for i in range(n):
                row = rows[i] if rows else i
                total, weight = total + self.weights[row] * self.targets[row, k], weight + self.weights[row]
            root.centre = self.root_centres[k] = centre = 0 if self.tree.layout.kind == POISSON else total / weight
            for i in range(n):
                row = rows[i] if rows else i
                self.gradient[row, k] = self.weights[row] * (self.targets[row, k] - centre)
                self.hessian[row, k] = self.weights[row]
                root.scale += fabs(self.gradient[row, k])
        root.is_centred = True

    cdef bint has_lost_digits(self, const Node* node) noexcept nogil:
        """Whether the gain of a node's split is tiny beside what its offset gains, or beside the sums' rounding."""
        if node.is_centred or self.tree.layout.kind != NEWTON:
            return False
        cdef double before = unsplit_gain(&self.tree.layout, node.sums), gain = node.split.gain - before
        return gain < 1e-5 * before or gain * weight_of(&self.tree.layout, node.sums) < (1e-9 * node.scale) ** 2

    cdef void centre(self, Node* node) noexcept nogil:
        cdef const int32_t* rows
        cdef Py_ssize_t i, k, n
        cdef double weight
        cdef int shard
        node.scale, node.is_centred = 0, True
        for k in range(self.targets.shape[1]):
            node.centre = self.mean(node, k, &weight)
            for shard in range((<Splitter>node.splitter).n_shards):
                rows = (<Splitter>node.splitter).rows_of(node, shard, &n)
                for i in range(n):
                    self.gradient[rows[i], k] = self.weights[rows[i]] * (self.targets[rows[i], k] - node.centre)
                    node.scale += fabs(self.gradient[rows[i], k])

    cdef double mean(self, const Node* node, Py_ssize_t output, double* weight) noexcept nogil:
        """Summed from the first target, so that equal targets give just that value. This writes the weight too."""
        cdef const int32_t* rows
        cdef Py_ssize_t i, n
        cdef double first = 0, total = 0, whole = 0
        cdef int shard
        for shard in range((<Splitter>node.splitter).n_shards):
            rows = (<Splitter>node.splitter).rows_of(node, shard, &n)
            if n and whole == 0:
                first = self.targets[rows[0], output]
            for i in range(n):
                total += self.weights[rows[i]] * (self.targets[rows[i], output] - first)
                whole += self.weights[rows[i]]
        weight[0] = whole
        return first + total / whole

    cdef double median(self, const Node* leaf, Py_ssize_t output) noexcept nogil:
        """The absolute criterion's splitter has one shard."""
        cdef Py_ssize_t i, n
        cdef const int32_t* rows = (<Splitter>leaf.splitter).rows_of(leaf, 0, &n)
        cdef RunningMedian running = no_values(<Weighed*>&self.heaps[2 * leaf.start, 0], n)
        for i in range(n):
            add_value(&running, self.targets[rows[i], output], self.weights[rows[i]])
        return median_of(&running)

    cdef make_room(self, Py_ssize_t n_leaves):
        self.value_view = self.values = np.empty((n_leaves, self.targets.shape[1]))
        self.impurity_view = self.impurities = np.zeros(n_leaves)

    cdef void sum_leaf(self, Node* leaf) noexcept nogil:
        """Find a listed leaf's true sums, about the root's centre, and its values and impurity."""
        cdef const SumsLayout* layout = &self.tree.layout
        cdef Py_ssize_t k, n_outputs = self.targets.shape[1]
        cdef double value, weight
        clear(layout.form, layout.width, leaf.sums)
        for k in range(n_outputs):
            value = self.mean(leaf, k, &weight)
            if layout.form == OUTPUT_PAIRS:
                leaf.sums[k] = (value - self.root_centres[k]) * weight
                (<double*>output_weights(layout, leaf.sums))[k] = weight
                set_tail(layout.width, leaf.sums, leaf.size, n_outputs * weight)
            else:
                set_pair(layout, leaf.sums, (value - self.root_centres[k]) * weight, weight, leaf.size, weight)
            self.value_view[~leaf.index, k] = value = self.median(leaf, k) if layout.kind == ABSOLUTE else value
            if leaf.size > 1:
                self.impurity_view[~leaf.index] += self.error(leaf, k, value) / weight / n_outputs
            leaf.sample_weight = weight

    cdef double error(self, const Node* leaf, Py_ssize_t output, double value) noexcept nogil:
        """The summed squared or absolute error, or half the Poisson deviance."""
        cdef const int32_t* rows
        cdef Py_ssize_t i, n
        cdef double target, total = 0
        cdef int shard
        for shard in range((<Splitter>leaf.splitter).n_shards):
            rows = (<Splitter>leaf.splitter).rows_of(leaf, shard, &n)
            for i in range(n):
                target = self.targets[rows[i], output]
                if self.tree.layout.kind == NEWTON:
                    total += self.weights[rows[i]] * (target - value) * (target - value)
                elif self.tree.layout.kind == ABSOLUTE:
                    total += self.weights[rows[i]] * fabs(target - value)
                elif target > 0:
                    total += self.weights[rows[i]] * target * log(target / value)
        return total
