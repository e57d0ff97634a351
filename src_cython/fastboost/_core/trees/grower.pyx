"""The one tree grower. It decides which node to split next and when to stop; a `Splitter` finds and applies cuts.

Large nodes are taken one by one, with threads sharing the features. The subtrees below them are then grown side by
side. Both ways do the same arithmetic, so the tree does not depend on the thread count.
"""
import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport INT32_MAX, int32_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from fastboost._core.common.criteria cimport ERROR, GINI, NEWTON, Kind, Leaf, Penalty
from fastboost._core.trees.frontier cimport Frontier, pop_best, push
from fastboost._core.trees.export cimport list_splits, next_leaf, prune, set_size, write_splits, write_values
from fastboost._core.common.nodes cimport DOUBLES, LEAVES, SPLITS, WORDS, LeafNode, SplitNode, new_array
from fastboost._core.trees.all_reduce cimport MAX_POOLED, AllReduce
from fastboost._core.trees.sorted_splitter cimport SortedSplitter
from fastboost._core.trees.splitter cimport Node, mixed
from fastboost._core.trees.sums cimport (
    CLASSES, COUNTED_PAIR, OUTPUTS, PAIR, SumsLayout, add, copy, unsplit_gain, weight_of,
)
from fastboost._core.common.thread_pool cimport Cancellation, run_watched
from fastboost._core.simd.vector cimport from_bits, larger

cnp.import_array()

cdef Py_ssize_t SHARED_CELLS = 8192  # the least work that threads share
cdef Py_ssize_t MAX_POOLED_LEAVES = 2**20


cdef void grow_task(void* grower, Py_ssize_t index, int worker) noexcept nogil:
    (<Grower>grower).grow_subtree((<Grower>grower).open.nodes[index], worker)


@cython.final
cdef class Grower:
    cdef SortedSplitter splitter
    cdef AllReduce pooling  # None unless the rows are one shard of many
    cdef SumsLayout* t
    cdef Leaf rule
    cdef Cancellation cancellation
    cdef Py_ssize_t max_depth, max_leaves, min_split, most_leaves
    cdef double min_weight_fraction, min_decrease, ccp_alpha
    cdef Frontier open  # or, in no order, the subtrees left for later

    def __init__(self, SortedSplitter splitter, limits, Kind kind, Leaf rule, double kappa, int n_outputs,
                 bint by_class, Cancellation cancellation, int n_threads, all_reduce=None):
        """`limits` is a `fastboost.trees.limits.Limits`. With `by_class`, rows come as classes and weights.

        If the rows are one shard of many, `all_reduce` sums an array over all of them, in place.
        """
        cdef SumsLayout t = SumsLayout(PAIR, kind, Penalty(0, kappa), n_outputs, (n_outputs + 3) // 4 * 4, 2, 2,
                                 limits.min_samples_leaf, 0)
        if n_outputs > 1 + by_class:
            t.layout, t.width = (CLASSES, t.padded + 4) if by_class else (OUTPUTS, 2 * t.padded + 4)
            t.row_width = 2 if by_class else t.padded + 4
        elif t.min_rows > 1 or limits.min_weight_fraction_leaf:
            t.layout, t.width, t.row_width = COUNTED_PAIR, 4, 4
        splitter.prepare(t, n_threads)
        splitter.cancellation = cancellation
        self.splitter, self.t, self.rule, self.cancellation = splitter, &splitter.t, rule, cancellation
        self.max_depth, self.max_leaves = limits.max_depth, limits.max_leaf_nodes
        self.min_split = max(limits.min_samples_split, 2 * limits.min_samples_leaf)
        self.min_weight_fraction, self.min_decrease = limits.min_weight_fraction_leaf, limits.min_impurity_decrease
        self.ccp_alpha = limits.ccp_alpha
        self.most_leaves = splitter.n_rows
        if all_reduce:  # a node may have no row here
            self.pooling = AllReduce(splitter, all_reduce, cancellation)
            n_rows = np.array([splitter.n_rows], float)
            all_reduce(n_rows)
            self.most_leaves = min(int(n_rows[0]), MAX_POOLED_LEAVES)
        self.open.nodes = <Node**>splitter.reserve((self.most_leaves + 1) * sizeof(Node*))
        self.open.ties_by_place = not all_reduce

    def take_classes(self, const int32_t[::1] labels, const double[::1] weights):
        """Take each row's class and weight for the next tree."""
        cdef double[:, ::1] out = self.splitter.statistics
        cdef Py_ssize_t i
        self.check_length(labels.shape[0], weights.shape[0])
        with nogil:
            for i in range(labels.shape[0]):
                if self.t.layout == CLASSES:
                    out[i, 0], out[i, 1] = weights[i], from_bits(labels[i])
                else:
                    out[i, 0], out[i, 1] = weights[i] * labels[i], weights[i] * (1 - labels[i])
                    if self.t.layout == COUNTED_PAIR:
                        out[i, 2], out[i, 3] = 1, weights[i]

    def take_gradient(self, const double[::1] r, const double[::1] q, const double[::1] sample_weight, double l2):
        """Take each row's gradient, with the outputs side by side, and its curvature if it is not |r|."""
        cdef double* out = &self.splitter.statistics[0, 0]
        cdef double mass
        cdef Py_ssize_t i, k, width = self.t.row_width, n_outputs = self.t.n_outputs, n = self.splitter.n_rows
        cdef const double* curvature = &r[0] if q is None else &q[0]
        self.check_length(r.shape[0] // n_outputs, n if q is None else q.shape[0])
        self.t.penalty.l2 = l2
        with nogil:
            if self.t.layout == OUTPUTS:
                for i in range(n):
                    mass = 0
                    for k in range(n_outputs):
                        out[k] = r[i * n_outputs + k]
                        mass += fabs(out[k])
                    out[width - 3] = mass
                    out += width
            elif self.t.kind == NEWTON:
                for i in range(n):
                    out[i * width], out[i * width + 1] = r[i], fabs(curvature[i])
            else:
                for i in range(n):
                    out[i * width], out[i * width + 1] = (fabs(r[i]) + r[i]) / 2, (fabs(r[i]) - r[i]) / 2
            for i in range(n if self.t.layout == COUNTED_PAIR else 0):
                out[4 * i + 2] = 1  # curvature fades where rows are fitted well, so there the sample weight counts
                out[4 * i + 3] = 1 if sample_weight is None else sample_weight[i]
                if self.t.kind != NEWTON:
                    out[4 * i + 3] = fabs(r[i])

    @property
    def n_threads(self):
        return self.splitter.n_threads

    def look_up(self, const double[:, ::1] values, const int32_t[::1] leaves):
        """The values of each row's leaf, side by side."""
        cdef Py_ssize_t i, width = values.shape[1]
        cdef double[::1] out = np.empty(leaves.shape[0] * width)
        with nogil:
            if width == 1:
                for i in range(leaves.shape[0]):
                    out[i] = values[leaves[i], 0]
            else:
                for i in range(leaves.shape[0]):
                    copy(<int>width, &out[i * width], &values[leaves[i], 0])
        return out.base

    cdef check_length(self, Py_ssize_t first, Py_ssize_t second):
        if not first == second == self.splitter.n_rows:
            raise ValueError(f"the grower needs statistics for {self.splitter.n_rows} rows")

    def grow(self, rows, const double[::1] sample_weight, const int32_t[::1] allowed, Py_ssize_t n_drawn,
             uint64_t seed, double smoothing, int32_t[::1] leaf_of_row):
        """Grow a tree on `rows` (None: all that have weight), trying `n_drawn` of the `allowed` features at each node.

        A seed of 0 draws no lots. Returns the splits, leaves, values and sets, and each split's gain. It fills in
        `leaf_of_row`, if given.
        """
        cdef SortedSplitter splitter = self.splitter
        cdef Py_ssize_t i, n = 0
        if rows is None:
            for i in range(splitter.n_rows):
                splitter.rows[n] = <int32_t>i
                n += sample_weight is None or sample_weight[i] > 0
        else:
            n = len(rows)
            np.asarray(splitter.rows)[:n] = rows
        splitter.sample_weight, splitter.failed = sample_weight, False
        splitter.allow(allowed, n_drawn)
        cdef Node* root = self.new_node(0, n, 0, seed)
        if root == NULL:
            raise MemoryError("no memory to grow a tree")
        try:
            with nogil:
                if self.pooling is None:
                    self.grow_from(root)
                else:
                    self.grow_pooled(root)
            self.cancellation.check()
            if splitter.failed:
                raise MemoryError("no memory to grow a tree")
            return self.export(root, smoothing, leaf_of_row)
        finally:
            self.fell(root)

    cdef Node* new_node(self, Py_ssize_t start, Py_ssize_t n, int depth, uint64_t seed) noexcept nogil:
        cdef Node* node = <Node*>self.splitter.allocate(sizeof(Node) + self.t.width * sizeof(double))
        if node:
            memset(node, 0, sizeof(Node))
            node.start, node.n, node.size, node.depth, node.seed = start, n, n, depth, seed
            node.tally, node.choice.feature = <double*>(node + 1), -1
        return node

    cdef void fell(self, Node* node) noexcept nogil:
        """Free a tree, turning it so that no stack is needed."""
        cdef Node* other
        while node:
            other = node.children[0]
            if other:
                node.children[0], other.children[1] = other.children[1], node
            else:
                other = node.children[1]
                self.splitter.release(node, 0)
                free(node.category_set)
                free(node.own_entries)
                free(node)
            node = other

    cdef bint can_split(self, const Node* node) noexcept nogil:
        cdef int k, n_classes = 0
        if node.depth >= self.max_depth or node.size < self.min_split or not weight_of(self.t, node.tally) > 0:
            return False
        if self.t.layout == OUTPUTS:
            for k in range(self.t.n_outputs):
                n_classes += fabs(node.tally[k]) < node.tally[self.t.padded + k] * (1 - 1e-13)
            return n_classes > 0
        for k in range(self.t.n_outputs if self.t.layout == CLASSES else 2):
            n_classes += node.tally[k] > 0
        return n_classes > 1 or self.t.kind == NEWTON

    cdef bint is_open(self, Node* node, int worker) noexcept nogil:
        """Whether a searched node's cut is worth making. As in scikit-learn, one that gains nothing may lead on."""
        cdef double before
        if node.choice.feature >= 0:
            before = unsplit_gain(self.t, node.tally)
            node.gain = larger(node.choice.gain - before, 0)
            if node.gain >= (self.min_decrease - 1e-15) * self.open.gain_unit and (
                    node.gain > 1e-11 * fabs(before) or self.t.kind not in (NEWTON, ERROR)):
                return True
        self.splitter.release(node, worker)
        return False

    cdef void scale_limits(self, const Node* root) noexcept nogil:
        self.t.min_weight = root.tally[3] if self.t.layout == COUNTED_PAIR else weight_of(self.t, root.tally)
        self.t.min_weight *= self.min_weight_fraction * (1 - 1e-12)
        self.open.gain_unit = weight_of(self.t, root.tally)
        self.open.gain_unit *= 2 if self.t.kind == GINI and self.t.layout < CLASSES else 1

    cdef void grow_pooled(self, Node* root) noexcept nogil:
        """Each exchange with the other shards serves as many nodes as can be split at once."""
        cdef Node* batch[MAX_POOLED]
        cdef Py_ssize_t room = min(self.max_leaves or self.most_leaves, self.most_leaves) - 1
        cdef int i, side, n
        self.pooling.pool_root(root)
        self.scale_limits(root)
        self.open.n = 0
        self.offer_pooled(root)
        while self.open.n and room:
            n = <int>min(1 if self.max_leaves else <Py_ssize_t>MAX_POOLED, self.open.n, room)
            for i in range(n):
                batch[i] = pop_best(&self.open)
                if not self.make_children(batch[i], self.pooling.partition(batch[i])):
                    return
            self.pooling.pool_children(batch, n, <int>self.max_depth)
            for i in range(n):
                self.splitter.release(batch[i], 0)
                if batch[i].children[0].size and batch[i].children[1].size:
                    room -= 1
                    for side in range(2):
                        self.offer_pooled(batch[i].children[side])
                else:  # the cut was rounding
                    self.make_leaf(batch[i])

    cdef void offer_pooled(self, Node* node) noexcept nogil:
        if self.cancellation.is_set or self.splitter.failed:
            self.open.n = 0
        elif self.can_split(node):
            self.pooling.splitter.search_stored(node, 0)
            if self.is_open(node, 0):
                push(&self.open, node)

    cdef void grow_from(self, Node* root) noexcept nogil:
        cdef int n_threads = self.splitter.n_threads, side, opened
        cdef Py_ssize_t i = 0, n_leaves = 1
        cdef Node* node
        self.splitter.gather(root, root.n < self.splitter.n_rows, n_threads)
        root.sample_weight = self.splitter.weigh(&self.splitter.rows[0], root.n)
        self.scale_limits(root)
        if not self.can_split(root):
            return
        self.splitter.plant(root)
        self.splitter.search(NULL, root, NULL, 1, 0, self.threads_for(root))
        self.open.nodes[0], self.open.n = root, self.is_open(root, 0)
        while self.max_leaves and self.open.n and n_leaves < self.max_leaves:
            node = pop_best(&self.open)
            opened = self.split(node, n_leaves + 1 < self.max_leaves, 0, self.threads_for(node))
            n_leaves += node.children[0] != NULL
            for side in range(2):
                if opened >> side & 1:
                    push(&self.open, node.children[side])
        if self.max_leaves:
            return
        while i < self.open.n:
            node = self.open.nodes[i]
            if self.threads_for(node) == 1 or 2 * n_threads * node.n <= root.n:
                i += 1
                continue
            opened, self.open.n = self.split(node, True, 0, n_threads), self.open.n - 1
            self.open.nodes[i] = self.open.nodes[self.open.n]
            for side in range(2):
                if opened >> side & 1:
                    self.open.nodes[self.open.n], self.open.n = node.children[side], self.open.n + 1
        run_watched(grow_task, <void*>self, self.open.n, n_threads, <void*>self.cancellation)

    cdef inline int threads_for(self, const Node* node) noexcept nogil:
        return self.splitter.n_threads if node.n * self.splitter.n_features >= SHARED_CELLS else 1

    cdef void grow_subtree(self, Node* node, int worker) noexcept nogil:
        cdef Node* later[64]  # the smaller child goes first, so at most log2(rows) wait
        cdef int opened, small, n = 1
        later[0] = node
        while n:
            n -= 1
            node = later[n]
            opened = self.split(node, True, worker, 1)
            small = opened == 3 and node.children[1].n < node.children[0].n
            if opened >> (1 - small) & 1:
                later[n], n = node.children[1 - small], n + 1
            if opened >> small & 1:
                later[n], n = node.children[small], n + 1

    cdef int split(self, Node* node, bint go_on, int worker, int n_threads) noexcept nogil:
        """Make a node's cut and search its children. Returns a bit for each child that is worth splitting."""
        cdef Py_ssize_t n_left
        cdef Node* small
        cdef Node* large
        cdef int wanted, side
        if self.splitter.is_cancelled(&self.splitter.workspaces[worker], node.n * self.splitter.n_drawn):
            return 0
        if self.splitter.failed:
            return 0
        n_left = self.splitter.partition(node, worker, n_threads)
        if not 0 < n_left < node.n or not self.make_children(node, n_left):  # the cut was rounding, or memory ran out
            return 0
        side = 2 * n_left > node.n
        small, large = node.children[side], node.children[1 - side]
        self.splitter.gather(small, go_on and small.depth < self.max_depth, n_threads)
        self.take_rest(node, small, large, n_threads)
        wanted = self.can_split(small) | self.can_split(large) << 1 if go_on else 0
        if wanted:
            self.splitter.search(node, small, large, wanted, worker, n_threads)
        self.splitter.release(node, worker)
        return self.is_open(node.children[0], worker) | self.is_open(node.children[1], worker) << 1

    cdef bint make_children(self, Node* node, Py_ssize_t n_left) noexcept nogil:
        node.children[0] = self.new_node(node.start, n_left, node.depth + 1, node.seed and mixed(node.seed))
        node.children[1] = self.new_node(node.start + n_left, node.n - n_left, node.depth + 1,
                                         node.seed and mixed(~node.seed))
        if node.children[0] == NULL or node.children[1] == NULL:
            return False
        node.children[0].constant, node.children[1].constant = node.constant, node.constant
        return True

    cdef void make_leaf(self, Node* node) noexcept nogil:
        self.fell(node.children[0])
        self.fell(node.children[1])
        node.children[0] = node.children[1] = NULL

    cdef void take_rest(self, const Node* node, Node* small, Node* large, int n_threads) noexcept nogil:
        """Tally the larger child by subtraction, unless that would lose a sum's precision."""
        cdef int k, first = self.t.padded if self.t.layout == OUTPUTS else self.t.kind == NEWTON
        small.sample_weight = self.splitter.weigh(&self.splitter.rows[small.start], small.n)
        large.sample_weight = node.sample_weight - small.sample_weight
        if large.sample_weight < 1e-3 * node.sample_weight:
            large.sample_weight = self.splitter.weigh(&self.splitter.rows[large.start], large.n)
        copy(self.t.width, large.tally, node.tally)
        add(self.t.layout, self.t.width, large.tally, small.tally, -1)
        for k in range(first, self.t.width):
            if large.tally[k] != 0 and large.tally[k] < 1e-2 * node.tally[k]:
                self.splitter.gather(large, False, n_threads)
                return

    cdef export(self, Node* root, double smoothing, int32_t[::1] leaf_of_row):
        cdef Node** nodes = self.open.nodes
        cdef Py_ssize_t i, j, cursor = 0, n_words = 0, n = list_splits(root, nodes), width = self.t.n_outputs
        if self.ccp_alpha > 0:
            prune(nodes, n, self.ccp_alpha * self.open.gain_unit)
            n = list_splits(root, nodes)
        for i in range(n):
            n_words += set_size(nodes[i])
        cdef cnp.ndarray splits = new_array(SPLITS, n, 0), leaves = new_array(LEAVES, n + 1, 0)
        cdef cnp.ndarray values = new_array(DOUBLES, n + 1, width), gains = new_array(DOUBLES, n, 0)
        cdef cnp.ndarray sets = new_array(WORDS, n_words, 0)
        cdef const int32_t* rows = &self.splitter.rows[0]
        cdef Node* leaf
        with nogil:
            for i in range(n + 1):
                leaf = next_leaf(nodes, n, &cursor)
                leaf.index = ~<int>i
                (<LeafNode*>leaves.data)[i] = LeafNode(<int32_t>i, leaf.sample_weight / root.sample_weight,
                                                       <int32_t>min(leaf.size, INT32_MAX))
                write_values(self.t, self.rule, leaf.tally, smoothing, <double*>values.data + i * width)
                for j in range(leaf.start, leaf.start + (0 if leaf_of_row is None else leaf.n)):
                    leaf_of_row[rows[j]] = <int32_t>i
            write_splits(nodes, n, <SplitNode*>splits.data, <uint32_t*>sets.data)
            for i in range(n):
                (<double*>gains.data)[i] = nodes[i].gain / self.open.gain_unit
        return splits, leaves, values, sets, gains
