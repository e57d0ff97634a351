"""The one tree grower. It decides which node to split next and when to stop. A `Splitter` finds and applies splits.

Large nodes are taken one by one, with all the threads at work on each. The subtrees below them are then grown side by
side. Under a limit on the leaves the order matters, so there small nodes are split side by side ahead of their turn,
and joined again if it never comes. All ways do the same arithmetic, so the tree does not depend on the threads.

A symmetric tree grows a level at a time, and all the nodes of a level share one split.
"""
import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, UINT16_MAX, int8_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memchr, memset

from fastboost._core.common.criteria cimport ABSOLUTE, ERROR, NEWTON, Kind, Leaf, Penalty
from fastboost._core.common.hashing cimport mixed
from fastboost._core.common.nodes cimport DOUBLES, LEAVES, SPLITS, WORDS, LeafNode, SplitNode, new_array
from fastboost._core.common.thread_pool cimport Cancellation, run_watched
from fastboost._core.simd.vector cimport larger, smaller
from fastboost._core.trees.export cimport list_nodes, prune, set_size, sum_upwards, write_split
from fastboost._core.trees.frontier cimport Frontier, pop_best, push
from fastboost._core.trees.gains cimport gain_unit, has_wide_formula, unsplit_gain, write_leaf_values
from fastboost._core.trees.leaves cimport BLOCK_ROWS, FEW_LEAVES, LeafJob, label_rows, sum_by_leaf, sum_by_row
from fastboost._core.trees.node cimport NO_BIN_SPLITS, NO_SPLIT, Node, TreeSettings, fetch_ahead
from fastboost._core.trees.pool cimport MemoryPool, free_chain, open_pool, take, take_all_back
from fastboost._core.trees.splitter cimport MAX_BATCH, SHARED_CELLS, Splitter
from fastboost._core.trees.sums cimport (
    CLASSES, COUNTED_PAIR, OUTPUT_PAIRS, OUTPUTS, PAIR, copy, limited_weight_of, set_form,
)
from fastboost._core.trees.targets cimport Targets

cnp.import_array()

cdef Py_ssize_t SHARED_ROWS = 8192  # with so many for each thread, working on one node together wastes little
cdef Py_ssize_t MAX_CLUSTER_LEAVES = 2**20


cdef const double* address_of(const double[::1] array) noexcept:
    if array is None:
        return NULL
    return &array[0]


cdef void grow_task(void* grower, Py_ssize_t index, int worker) noexcept nogil:
    (<Grower>grower).grow_subtree((<Grower>grower).subtrees[index], worker)


cdef void split_task(void* grower, Py_ssize_t index, int worker) noexcept nogil:
    (<Grower>grower).split((<Grower>grower).subtrees + index, 1, True, worker, 1)


@cython.final
@cython.no_gc_clear
cdef class Grower:
    """Grows trees on one table, one after another."""

    cdef Splitter splitter, fallback
    cdef TreeSettings tree
    cdef Leaf rule
    cdef Cancellation cancellation
    cdef Py_ssize_t max_leaves, most_leaves, n_leaves, node_size
    cdef double min_weight_fraction, min_decrease, ccp_alpha
    cdef MemoryPool* pools
    cdef Frontier frontier
    cdef Node** subtrees  # the nodes that are left for single threads
    cdef Py_ssize_t n_subtrees
    cdef double likely_gain  # the least that earned a split in the last tree, if that ran out of leaves
    cdef object statistics  # keeps alive the arrays that `tree.statistics` points to
    cdef const int8_t[::1] directions
    cdef const uint8_t[:, ::1] groups
    cdef const int32_t[::1] columns
    cdef uint16_t[::1] labelled_rows
    #: None unless the trees are fitted to numbers. It then has the impurities of the last tree's leaves.
    cdef readonly Targets targets
    #: Each row's leaf in the last tree, if `grow` was asked for it and could tell. Else None.
    cdef readonly object leaf_of_row

    def __init__(self, Splitter splitter, Splitter fallback, limits, Kind kind, Leaf rule, double hessian_floor,
                 int n_outputs, bint by_class, bint has_hessians, Cancellation cancellation, int n_threads):
        """`limits` is a `fastboost.trees.limits.Limits`. With `by_class`, rows come as classes and weights.

        With `has_hessians`, each of several outputs has its own. Otherwise its gradient's magnitude stands for it.
        `fallback` is None, or takes over the nodes in which `splitter` finds no split.
        """
        cdef int worker
        if n_outputs > 1 + by_class:
            if not has_wide_formula(kind, by_class):
                raise ValueError("this criterion has no formula for several classes or outputs")
            set_form(&self.tree.layout, CLASSES if by_class else OUTPUT_PAIRS if has_hessians else OUTPUTS, n_outputs)
            hessian_floor = hessian_floor if has_hessians else 1
        elif limits.min_samples_leaf > 1 or limits.min_weight_fraction_leaf:
            set_form(&self.tree.layout, COUNTED_PAIR, n_outputs)
        else:
            set_form(&self.tree.layout, PAIR, n_outputs)
        self.tree.layout.kind, self.tree.layout.penalty = kind, Penalty(0, hessian_floor)
        self.tree.layout.min_weight = limits.min_weight_fraction_leaf  # until a root gives it a scale
        self.tree.layout.min_rows, self.tree.max_depth = limits.min_samples_leaf, limits.max_depth
        self.tree.min_split = max(limits.min_samples_split, 2 * limits.min_samples_leaf)
        self.max_leaves, self.min_weight_fraction = limits.max_leaf_nodes, limits.min_weight_fraction_leaf
        self.min_decrease, self.ccp_alpha = limits.min_impurity_decrease, limits.ccp_alpha
        self.splitter, self.fallback, self.rule, self.cancellation = splitter, fallback, rule, cancellation
        self.labelled_rows, self.tree.draws_thresholds = None, limits.splitter == "random"
        self.tree.is_symmetric = limits.symmetric
        self.take_constraints(limits.constraints)
        splitter.prepare(&self.tree, cancellation, n_threads)
        if fallback is not None:
            fallback.prepare(&self.tree, cancellation, n_threads)
        self.most_leaves = splitter.n_rows if splitter.max_batch == 1 else min(splitter.total_rows, MAX_CLUSTER_LEAVES)
        self.frontier.nodes = <Node**>splitter.reserve((self.most_leaves + 1) * sizeof(Node*))
        self.subtrees = <Node**>splitter.reserve((self.most_leaves + 1) * sizeof(Node*))
        self.node_size = sizeof(Node) + self.tree.layout.width * sizeof(double)
        self.pools = <MemoryPool*>splitter.reserve(n_threads * sizeof(MemoryPool))
        for worker in range(n_threads):
            open_pool(&self.pools[worker], self.node_size + max(splitter.state_size, (fallback or splitter).state_size))

    cdef take_constraints(self, constraints):
        self.directions, self.groups, self.tree.constraints.most_on_path, self.columns = constraints
        if self.directions is not None:
            if self.directions.shape[0] != self.splitter.n_features:
                raise ValueError("the grower needs a direction for each feature")
            if self.tree.layout.form >= CLASSES:
                raise ValueError("monotonic_cst needs two classes, or one target")
            self.tree.constraints.directions = &self.directions[0]
        if self.groups is not None:
            if self.groups.shape[0] == 0 or self.groups.shape[1] != self.splitter.n_features:
                raise ValueError("the grower needs groups with a flag for each feature")
            self.tree.constraints.groups, self.tree.constraints.n_groups = &self.groups[0, 0], self.groups.shape[0]
        if self.columns is not None:
            if self.columns.shape[0] != self.splitter.n_features:
                raise ValueError("the grower needs a column for each feature")
            self.tree.constraints.columns = &self.columns[0]

    def __dealloc__(self):
        cdef int worker
        if self.pools:
            for worker in range(self.splitter.n_threads):
                free_chain(&self.pools[worker].first_block)

    @property
    def n_threads(self):
        return self.splitter.n_threads

    def take_classes(self, const int32_t[::1] labels, const double[::1] weights):
        """Fit the next trees to each row's class and weight. The arrays are not copied."""
        self.check_lengths(labels.shape[0], weights.shape[0])
        self.statistics = labels, weights
        self.tree.statistics.labels, self.tree.statistics.gradient = &labels[0], &weights[0]

    def take_targets(self, const double[:, ::1] targets, const double[::1] weights):
        """Fit the next trees to each row's numbers and weight. The arrays are not copied."""
        self.check_lengths(targets.shape[0], weights.shape[0])
        if self.targets is None:
            self.targets = Targets(self.splitter.n_rows, self.tree.layout.n_outputs, self.tree.layout.kind == ABSOLUTE)
            self.statistics = self.targets
        self.targets.take(&self.tree, targets, weights)

    def take_gradient(self, const double[::1] gradient, const double[::1] hessian, double l2):
        """Fit the next trees to each row's gradient, with its outputs side by side. The arrays are not copied.

        A hessian of None stands for the magnitude of the gradient. Only Newton's criterion reads it.
        """
        cdef Py_ssize_t n_rows = gradient.shape[0] // self.tree.layout.n_outputs
        if self.tree.layout.kind != NEWTON or self.tree.layout.form == OUTPUTS:
            hessian = None
        elif hessian is None:
            hessian = np.abs(gradient)
        self.check_lengths(n_rows, n_rows if hessian is None else hessian.shape[0] // self.tree.layout.n_outputs)
        self.statistics, self.tree.layout.penalty.l2 = (gradient, hessian), l2
        self.tree.statistics.gradient = &gradient[0]
        self.tree.statistics.hessian = address_of(hessian)

    cdef check_lengths(self, Py_ssize_t first, Py_ssize_t second):
        if not first == second == self.splitter.n_rows:
            raise ValueError(f"the grower needs statistics for {self.splitter.n_rows} rows")

    def grow(self, const int32_t[::1] rows, const double[::1] sample_weight, const int32_t[::1] features,
             Py_ssize_t n_drawn, uint64_t seed, double smoothing, bint labels_rows):
        """Grow a tree on `rows`, which ascend, or on all if None. Each node tries `n_drawn` of the `features`.

        A seed of 0 draws no lots. With `labels_rows`, this sets `leaf_of_row`. Returns the tree's splits, leaves,
        values and sets, and each split's gain.
        """
        cdef const int32_t* listed = NULL
        cdef Py_ssize_t n_listed = self.splitter.n_rows
        cdef int worker
        if rows is not None:
            n_listed = rows.shape[0]
            listed = &rows[0] if n_listed else &features[0]  # any address will do for no rows
        self.check_lengths(self.splitter.n_rows if sample_weight is None else sample_weight.shape[0],
                           0 if self.statistics is None else self.splitter.n_rows)
        self.tree.statistics.sample_weight = address_of(sample_weight)
        self.tree.n_drawn, self.tree.out_of_memory, self.n_leaves = n_drawn, False, 0
        for worker in range(self.splitter.n_threads):
            take_all_back(&self.pools[worker])
        cdef Node* root = self.new_node(NULL, seed, 0)
        if root:
            with nogil:
                self.splitter.start_tree(&features[0], features.shape[0])
                if self.fallback is not None:
                    self.fallback.start_tree(&features[0], features.shape[0])
                if self.targets is not None:
                    self.targets.start_tree(root, listed, n_listed)
                self.splitter.take_rows(root, listed, n_listed)
                self.grow_from(root)
        self.cancellation.check()
        if self.tree.out_of_memory:
            raise MemoryError("no memory to grow a tree")
        return self.export(root, self.finish(root, labels_rows, rows is None), smoothing)

    cdef Node* new_node(self, const Node* parent, uint64_t seed, int worker) noexcept nogil:
        cdef Node* node = <Node*>take(&self.pools[worker])
        if node == NULL:
            self.tree.out_of_memory = True
            return NULL
        node.children[0] = node.children[1] = NULL
        node.splitter = parent.splitter if parent else <void*>self.splitter
        node.parent, node.depth = parent, parent.depth + 1 if parent else 0
        node.centre, node.scale, node.is_centred = parent.centre if parent else 0, parent.scale if parent else 0, False
        node.sums, node.state, node.seed = <double*>(node + 1), <char*>node + self.node_size, seed
        node.start, node.size, node.is_pruned, node.surplus, node.threshold = 0, 0, False, 0, 0
        node.split.feature, node.is_tried = NO_SPLIT, False
        memset(node.state, 0, (<Splitter>node.splitter).state_size)
        return node

    cdef inline int threads_for(self, const Node* node) noexcept nogil:
        return self.splitter.n_threads if node.size * self.splitter.n_features >= SHARED_CELLS else 1

    cdef bint suits_one_thread(self, const Node* node, const Node* root) noexcept nogil:
        """Whether to leave a node's whole subtree to one thread, beside the others."""
        cdef int n_threads = self.splitter.n_threads
        if self.max_leaves or self.splitter.max_batch > 1:  # the order matters, or all workers must keep in step
            return False
        if self.threads_for(node) == 1:
            return True
        # There must be enough subtrees to share out evenly. The last few levels of large nodes are better shared.
        return 4 * n_threads * node.size <= root.size and (
            node.size < n_threads * SHARED_ROWS or self.tree.max_depth - node.depth > 6)

    cdef void grow_from(self, Node* root) noexcept nogil:
        cdef Py_ssize_t i, room = min(self.max_leaves or self.most_leaves, self.most_leaves) - 1
        # The margin keeps a leaf of exactly the least weight from being lost to rounding.
        self.tree.layout.min_weight = limited_weight_of(&self.tree.layout, root.sums)
        self.tree.layout.min_weight *= self.min_weight_fraction * (1 - 1e-12)
        self.frontier.gain_unit, self.frontier.n, self.n_subtrees = gain_unit(&self.tree.layout, root.sums), 0, 0
        self.tree.min_gain = (self.min_decrease - 1e-15) * self.frontier.gain_unit
        if self.tree.is_symmetric:
            self.grow_by_levels(root, room)
            return
        self.splitter.search_root(root, self.threads_for(root))
        self.offer(root, root)
        if self.max_leaves:
            self.grow_best_first(root, room)
        else:
            self.grow_large_nodes(root, room)
        for i in range(self.frontier.n):
            self.abandon(self.frontier.nodes[i])
        run_watched(grow_task, <void*>self, self.n_subtrees, self.splitter.n_threads, <void*>self.cancellation)

    cdef void grow_by_levels(self, Node* root, Py_ssize_t room) noexcept nogil:
        """A leaf that a level's split does not help stays whole, and may take a later level's."""
        cdef Node** leaves = self.subtrees
        cdef Node** parents
        cdef Py_ssize_t i, n, n_whole, n_leaves = 1
        leaves[0] = root
        for _ in range(self.tree.max_depth):
            self.splitter.search_level(leaves, n_leaves)
            n_whole = 0
            for i in range(n_leaves):
                if self.is_open(leaves[i], 0):
                    push(&self.frontier, leaves[i])
                else:
                    leaves[n_whole], n_whole = leaves[i], n_whole + 1
            parents, n = leaves + n_whole, min(self.frontier.n, room)
            if n == 0:
                return
            for i in range(n):
                parents[i] = pop_best(&self.frontier)
            self.split(parents, <int>n, False, 0, self.splitter.n_threads)
            room, n_leaves = room - n, n_leaves + n
            if room == 0 or parents[0].children[0] == NULL:  # or the growth was cancelled
                return
            for i in range(n):
                parents[i], parents[n + i] = parents[i].children[0], parents[i].children[1]

    cdef void grow_large_nodes(self, const Node* root, Py_ssize_t room) noexcept nogil:
        """On a cluster, each exchange with the other workers serves as many nodes as can be split at once."""
        cdef Node* batch[MAX_BATCH]
        cdef int i, n
        while self.frontier.n and room:
            n = <int>min(self.splitter.max_batch, self.frontier.n, room)
            for i in range(n):
                batch[i] = pop_best(&self.frontier)
            self.split(batch, n, room > n, 0, self.threads_for(batch[0]))
            for i in range(n):
                room -= self.offer_children(batch[i], root)

    cdef void grow_best_first(self, const Node* root, Py_ssize_t room) noexcept nogil:
        cdef Node* best
        cdef Py_ssize_t n_ahead = 0
        cdef double least_gain = INFINITY
        while self.frontier.n and room:
            if not self.frontier.nodes[0].is_tried:
                n_ahead += self.split_ahead(room - n_ahead - room // 4)
            best = pop_best(&self.frontier)
            if best.is_tried:
                n_ahead -= 1
            else:
                self.split(&best, 1, room > 1, 0, self.threads_for(best))
            room, least_gain = room - self.offer_children(best, root), smaller(least_gain, best.gain)
        self.likely_gain = 0 if room else least_gain

    cdef Py_ssize_t split_ahead(self, Py_ssize_t most) noexcept nogil:
        """If the best node is small, split it together with others whose turn is likely to come. Returns how many."""
        cdef Node* node
        cdef Py_ssize_t i, n = 0
        if self.splitter.n_threads == 1 and self.splitter.max_batch == 1:
            return 0
        for i in range(min(self.frontier.n, 8 * MAX_BATCH)):  # the heap's first nodes are its better ones
            node = self.frontier.nodes[i]
            if (not node.is_tried and (i == 0 or node.gain >= self.likely_gain)
                    and (<Splitter>node.splitter).may_split_ahead(node)):
                self.subtrees[n], n = node, n + 1
            if n == 0 or n >= min(most, <Py_ssize_t>MAX_BATCH):
                break
        if n < 2:
            return 0
        if self.splitter.max_batch > 1:
            self.split(self.subtrees, <int>n, True, 0, self.splitter.n_threads)
        else:
            run_watched(split_task, <void*>self, n, self.splitter.n_threads, <void*>self.cancellation)
        return n

    cdef void abandon(self, Node* node) noexcept nogil:
        """Make a leaf of a node whose turn never came."""
        cdef int side
        (<Splitter>node.splitter).release(node, 0)
        if node.children[0]:
            (<Splitter>node.splitter).join(node)
            for side in range(2):
                (<Splitter>node.splitter).release(node.children[side], 0)
                node.children[side] = NULL

    cdef bint offer_children(self, Node* node, const Node* root) noexcept nogil:
        """Returns whether the node has any."""
        cdef int side
        if node.children[0]:
            for side in range(2):
                self.offer(node.children[side], root)
        return node.children[0] != NULL

    cdef void offer(self, Node* node, const Node* root) noexcept nogil:
        if not self.is_open(node, 0):
            return
        if self.suits_one_thread(node, root):
            self.subtrees[self.n_subtrees], self.n_subtrees = node, self.n_subtrees + 1
        else:
            push(&self.frontier, node)

    cdef void grow_subtree(self, Node* node, int worker) noexcept nogil:
        cdef Node* waiting[64]  # the smaller child goes first, so at most log2(rows) wait
        cdef Node* child
        cdef int turn, larger_side, n = 1
        waiting[0] = node
        while n:
            n -= 1
            node = waiting[n]
            self.split(&node, 1, True, worker, 1)
            if node.children[0] == NULL:
                continue
            larger_side = node.children[1].size > node.children[0].size
            for turn in range(2):
                child = node.children[larger_side ^ turn]
                if self.is_open(child, worker):
                    waiting[n], n = child, n + 1

    cdef bint is_open(self, Node* node, int worker) noexcept nogil:
        """Whether a searched node's split is worth making. If not, the node is released."""
        cdef double before
        if node.split.feature == NO_BIN_SPLITS and self.fallback is not None:
            self.splitter.release(node, worker)
            self.fallback.adopt(node, self.splitter, worker)
        if node.split.feature >= 0 and self.targets is not None and self.targets.has_lost_digits(node):
            self.targets.centre(node)
            (<Splitter>node.splitter).search_again(node, worker)
        if node.split.feature >= 0:
            before = unsplit_gain(&self.tree.layout, node.sums)
            node.gain = larger(node.split.gain - before, 0)
            # As in scikit-learn, an impure node is split even for no gain, since that may lead on to some.
            # A booster's Newton or error tree has no pure nodes, so there the gain must be more than rounding.
            if node.gain >= self.tree.min_gain and (
                    node.gain > 1e-11 * fabs(before) or self.tree.layout.kind not in (NEWTON, ERROR)
                    or self.targets is not None):
                return True
        (<Splitter>node.splitter).release(node, worker)
        return False

    cdef void split(self, Node** nodes, int n, bint search, int worker, int n_threads) noexcept nogil:
        """Give the nodes children, unless the growth was cancelled. With `search`, find the children's best splits."""
        cdef Node* node
        cdef int i
        for i in range(n):
            node = nodes[i]
            node.is_tried = True
            node.children[0] = self.new_node(node, node.seed and mixed(node.seed), worker)
            node.children[1] = self.new_node(node, node.seed and mixed(~node.seed), worker)
        if self.splitter.is_cancelled(worker, nodes[0].size * self.tree.n_drawn):
            for i in range(n):
                (<Splitter>nodes[i].splitter).release(nodes[i], worker)
                nodes[i].children[0] = nodes[i].children[1] = NULL
            return
        (<Splitter>nodes[0].splitter).split(nodes, n, search, worker, n_threads)
        for i in range(n):
            if nodes[i].children[0].size == 0 or nodes[i].children[1].size == 0:  # the gain was a rounding error
                nodes[i].children[0] = nodes[i].children[1] = NULL

    cdef Py_ssize_t finish(self, Node* root, bint labels_rows, bint has_all_rows) except -1:
        """Find the true sums, prune, and label the rows. This lists the splits in `frontier.nodes` and the leaves in
        `subtrees`, and returns the number of splits."""
        cdef Node** splits = self.frontier.nodes
        cdef Py_ssize_t n_splits = list_nodes(root, splits, self.subtrees), n_rows = self.splitter.n_rows
        cdef LeafJob job = LeafJob(<void*>self.splitter, self.subtrees, n_splits + 1, 0, NULL, NULL, NULL)
        cdef double[::1] block_sums
        cdef bint by_row = False
        if self.targets is not None:
            job.targets = <void*>self.targets
            self.targets.make_room(job.n_leaves)
        if labels_rows and job.n_leaves <= UINT16_MAX:
            if self.labelled_rows is None:
                self.labelled_rows = np.empty(n_rows, np.uint16)
            job.leaf_of_row = &self.labelled_rows[0]
            by_row = (has_all_rows and job.n_leaves <= FEW_LEAVES and self.tree.layout.form < CLASSES
                      and self.tree.statistics.labels == NULL and self.targets is None)
        if by_row:
            block_sums = np.empty(3 * job.n_leaves * (n_rows // BLOCK_ROWS + 1))
            job.block_sums = &block_sums[0]
        with nogil:
            if by_row:
                label_rows(&job)
                sum_by_row(&job, self.splitter.n_threads)
            else:
                sum_by_leaf(&job, self.threads_for(root))
        if self.splitter.max_batch > 1:
            self.add_leaves_over_workers(job.leaves, job.n_leaves)
        with nogil:
            sum_upwards(&self.tree.layout, splits, n_splits)
            self.frontier.gain_unit = gain_unit(&self.tree.layout, root.sums)
            if self.ccp_alpha > 0:
                prune(splits, n_splits, self.ccp_alpha * self.frontier.gain_unit)
                n_splits = list_nodes(root, splits, job.leaves)
                job.n_leaves = n_splits + 1
                if job.targets:  # the new leaves need values
                    with gil:
                        self.targets.make_room(job.n_leaves)
                    sum_by_leaf(&job, self.threads_for(root))
            if job.leaf_of_row and (self.ccp_alpha > 0 or not by_row) and not self.label(&job, has_all_rows):
                job.leaf_of_row = NULL
        self.leaf_of_row, self.n_leaves = self.labelled_rows.base if job.leaf_of_row else None, job.n_leaves
        return n_splits

    cdef bint label(self, LeafJob* job, bint has_all_rows) noexcept nogil:
        """Write each row's leaf in the quickest way that the splitter has. Returns False if it has none."""
        if not has_all_rows:
            if self.splitter.route_all_rows(self.frontier.nodes, job.n_leaves - 1, job.leaf_of_row):
                return True
            if not self.splitter.deal_all_rows(self.frontier.nodes, job.n_leaves - 1):
                return False
        label_rows(job)
        return True

    cdef add_leaves_over_workers(self, Node** leaves, Py_ssize_t n_leaves):
        cdef int width = self.tree.layout.width
        cdef double[:, ::1] message = np.empty((n_leaves, width + 1))
        cdef Py_ssize_t i
        for i in range(n_leaves):
            copy(width, &message[i, 0], leaves[i].sums)
            message[i, width] = leaves[i].sample_weight
        self.splitter.add_over_workers(&message[0, 0], message.size)
        self.cancellation.check()
        for i in range(n_leaves):
            copy(width, leaves[i].sums, &message[i, 0])
            leaves[i].sample_weight = message[i, width]

    def leaf_sums(self):
        """The first two sums of each of the last tree's leaves: for a Newton tree, the gradient and the hessian."""
        cdef cnp.ndarray sums = new_array(DOUBLES, self.n_leaves, 2)
        cdef Py_ssize_t i
        for i in range(self.n_leaves):
            copy(2, <double*>sums.data + 2 * i, self.subtrees[i].sums)
        return sums

    cdef export(self, const Node* root, Py_ssize_t n_splits, double smoothing):
        cdef Node* node
        cdef Py_ssize_t i, n_words = 0, n_outputs = self.tree.layout.n_outputs
        if memchr(&self.splitter.categorical[0], True, self.splitter.n_features):  # else spare a pass over the nodes
            for i in range(n_splits):
                if self.splitter.categorical[self.frontier.nodes[i].split.feature]:
                    n_words += 1 + set_size(self.frontier.nodes[i])
        cdef cnp.ndarray splits = new_array(SPLITS, n_splits, 0), leaves = new_array(LEAVES, n_splits + 1, 0)
        cdef cnp.ndarray values = new_array(DOUBLES, n_splits + 1, n_outputs), sets = new_array(WORDS, n_words, 0)
        cdef cnp.ndarray gains = new_array(DOUBLES, n_splits, 0)
        with nogil:
            for i in range(n_splits + 1):
                fetch_ahead(self.subtrees, i, 1, n_splits + 1)
                node = self.subtrees[i]
                (<LeafNode*>leaves.data)[i] = LeafNode(<int32_t>i, node.sample_weight / root.sample_weight,
                                                       <int32_t>min(node.size, INT32_MAX))
                write_leaf_values(&self.tree.layout, self.rule, node.sums, smoothing,
                                  <double*>values.data + i * n_outputs)
            n_words = 0
            for i in range(n_splits):
                fetch_ahead(self.frontier.nodes, i, 1, n_splits)
                node = self.frontier.nodes[i]
                write_split(node, self.splitter.categorical[node.split.feature], <SplitNode*>splits.data + i,
                            <uint32_t*>sets.data, &n_words)
                (<double*>gains.data)[i] = node.gain / self.frontier.gain_unit
        return splits, leaves, values if self.targets is None else self.targets.values, sets, gains
