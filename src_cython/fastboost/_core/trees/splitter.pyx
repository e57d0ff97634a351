"""The interface between the tree grower and the data, and the parts that every splitter shares.

A splitter holds each node's rows, finds a node's best split, and applies it. The shared parts keep the best splits
that the threads have seen, draw features, and search subsets of categories.
"""
import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from fastboost._core.common.criteria cimport NEWTON, sort_ranked
from fastboost._core.simd.vector cimport larger
from fastboost._core.trees.constraints cimport allow_features, inherit_limits, limits_features
from fastboost._core.trees.gains cimport gains_along, is_mixed, rank_of
from fastboost._core.trees.node cimport NO_SPLIT, Constraints
from fastboost._core.trees.sums cimport CLASSES, add


cdef Py_ssize_t POLL_WORK = 20_000_000  # additions between looks for Ctrl-C: some tens of milliseconds
cdef Py_ssize_t MAX_ITEMS = 264  # a feature's bins, NaN's among them, and room to overshoot by two vectors


@cython.no_gc_clear
cdef class Splitter:
    def __init__(self, Py_ssize_t n_rows, categorical):
        self.n_rows, self.n_features, self.categorical = n_rows, len(categorical), categorical.view(np.uint8)
        self.total_rows, self.n_shards, self.max_batch, self.memory = n_rows, 1, 1, ()

    # What the grower calls. A call for several threads comes from worker 0, and may use every worker's workspace.

    cdef prepare(self, TreeSettings* tree, Cancellation cancellation, int n_threads):
        """Called once, before any tree. It must set `state_size`."""
        cdef Py_ssize_t sums_size = max(tree.layout.width, 4) * sizeof(double)
        cdef Workspace* workspace
        cdef int worker, sibling
        self.tree, self.cancellation, self.n_threads = tree, cancellation, n_threads
        self.workspaces = <Workspace*>self.reserve(n_threads * sizeof(Workspace))
        for worker in range(n_threads):
            workspace = &self.workspaces[worker]
            for sibling in range(2):
                workspace.searches[sibling].contenders = <Split*>self.reserve(self.n_features * sizeof(Split))
            workspace.items = <double*>self.reserve(MAX_ITEMS * sums_size)
            workspace.ranked_items = <double*>self.reserve(MAX_ITEMS * sums_size)
            workspace.left = <double*>self.reserve(sums_size)
            workspace.right = <double*>self.reserve(sums_size)
            workspace.gains = <double*>self.reserve(MAX_ITEMS * sizeof(double))
            workspace.categories = <int*>self.reserve(MAX_ITEMS * sizeof(int))
            workspace.ranked = <Ranked*>self.reserve(MAX_ITEMS * sizeof(Ranked))
            workspace.allowed_features = <uint8_t*>self.reserve(2 * self.n_features)
            workspace.features = <int32_t*>self.reserve(2 * self.n_features * sizeof(int32_t))
            workspace.swaps = workspace.features + self.n_features

    cdef void start_tree(self, const int32_t* features, Py_ssize_t n_features) noexcept nogil:
        """Forget the last tree. The next one draws from these features."""
        cdef int worker
        if self.tree.n_drawn < self.n_features:
            for worker in range(self.n_threads):
                self.workspaces[worker].n_features = n_features
                memcpy(self.workspaces[worker].features, features, n_features * sizeof(int32_t))

    cdef void take_rows(self, Node* root, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        """Give the root these rows, which ascend, or all if `rows` is NULL. This sets its size and its sums."""

    cdef void search_root(self, Node* root, int n_threads) noexcept nogil:
        """Find the root's best split, if it may be split."""

    cdef void search_level(self, Node** leaves, Py_ssize_t n) noexcept nogil:
        """Or, for a symmetric tree, find the best split for all its leaves at once. Give it to those that it helps."""

    cdef void search_again(self, Node* node, int worker) noexcept nogil:
        """Sum and search a node anew, since its rows' statistics have changed."""

    cdef void adopt(self, Node* node, Splitter other, int worker) noexcept nogil:
        """Take over a node that another splitter has released, and find its best split."""

    cdef void split(self, Node** parents, int n, bint search, int worker, int n_threads) noexcept nogil:
        """Apply the splits of up to `max_batch` nodes, or of a level of a symmetric tree, and release the nodes.

        This sets their thresholds and their children's sizes. With `search`, it also finds the best split of each
        child that may be split, and sets the sums of those.
        """

    cdef bint may_split_ahead(self, const Node* node) noexcept nogil:
        """Whether a node is better split beside others than by itself, and `join` can undo that."""
        return False

    cdef void join(self, Node* node) noexcept nogil:
        """Put a node's rows back as they were before it was split."""

    cdef void release(self, Node* node, int worker) noexcept nogil:
        """Give up what was kept for a node's children. Its rows stay."""

    cdef const int32_t* rows_of(self, const Node* node, int shard, Py_ssize_t* n) noexcept nogil:
        """A node's rows in one of the `n_shards` shards. A leaf's rows ascend, from the first shard to the last."""

    cdef bint route_all_rows(self, Node** splits, Py_ssize_t n_splits, uint16_t* leaf_of_row) noexcept nogil:
        """Write the leaf of every row, also of those that the tree was not grown on. Returns whether it could."""
        return False

    cdef bint deal_all_rows(self, Node** splits, Py_ssize_t n_splits) noexcept nogil:
        """Or else, give the leaves all the table's rows to hold. Returns whether it could."""
        return False

    cdef void add_over_workers(self, double* sums, Py_ssize_t n) noexcept nogil:
        """The all-reduce over a cluster, in place."""

    # What `draw_and_search` calls

    cdef bint may_vary(self, Node* node, Py_ssize_t feature) noexcept nogil:
        """False only if the feature has one value in this node."""
        return True

    cdef int search_features(self, Node* node, const int32_t* features, int n, int worker) noexcept nogil:
        """Offer the best splits of up to `DRAWN_AT_ONCE` features. Returns how many of them vary in this node."""

    # What the splitters share

    cdef void* reserve(self, Py_ssize_t size) except NULL:
        """Zeroed memory on a cache line's edge, for as long as the splitter lives."""
        cdef uint8_t[::1] block = np.zeros(size + 128, np.uint8)
        self.memory += (block.base,)  # the garbage collector might empty a list while the splitter still needs it
        return &block[0] + (-<size_t>&block[0] & 63)

    cdef bint is_cancelled(self, int worker, Py_ssize_t work) noexcept nogil:
        """Count some cells of work, and look for Ctrl-C when enough has been done."""
        cdef Workspace* workspace = &self.workspaces[worker]
        workspace.work += work * self.tree.layout.width
        if workspace.work > POLL_WORK:
            workspace.work = 0
            self.cancellation.poll()
        return self.cancellation.is_set or self.tree.out_of_memory

    cdef bint may_split(self, const Node* node) noexcept nogil:
        return node.depth < self.tree.max_depth and node.size >= self.tree.min_split

    cdef bint is_impure(self, const Node* node) noexcept nogil:
        """Whether its rows differ in what the tree is fitted to. Sums cannot tell that of numbers, but a glance can."""
        cdef const double* targets = self.tree.statistics.targets
        cdef const double* first = NULL
        cdef const int32_t* rows
        cdef Py_ssize_t i, k, n, n_outputs = self.tree.layout.n_outputs
        cdef int shard
        if not is_mixed(&self.tree.layout, node.sums):
            return False
        if targets == NULL:
            return True
        for shard in range(self.n_shards):
            rows = self.rows_of(node, shard, &n)
            for i in range(n):
                first = first if first else targets + rows[i] * n_outputs
                for k in range(n_outputs):
                    if targets[rows[i] * n_outputs + k] != first[k]:
                        return True
        return False

    cdef void open_search(self, Node* node, int sibling, double tolerance, int worker, int n_threads) noexcept nogil:
        cdef const Constraints* constraints = &self.tree.constraints
        cdef uint8_t* is_allowed = NULL
        cdef Search* search
        cdef int i
        if constraints.directions:
            inherit_limits(self.tree, node)
        if limits_features(constraints):
            is_allowed = self.workspaces[worker].allowed_features + sibling * self.n_features
            allow_features(constraints, node, self.n_features, is_allowed)
        for i in range(worker, worker + n_threads):
            search = &self.workspaces[i].searches[sibling]
            search.layout, search.whole, search.tolerance = self.tree.layout, node.sums, tolerance
            search.floor, search.n_contenders, search.is_allowed, search.node = -1e300, 0, is_allowed, node
            if constraints.directions:  # a booster's Newton trees clip, and others refuse, as scikit-learn's do
                search.value_limits = ValueLimits(node.lower - node.centre, node.upper - node.centre, 0,
                                                  search.layout.kind == NEWTON and self.tree.statistics.targets == NULL)
                search.layout.value_limits = &search.value_limits

    cdef Split* offer(self, Search* search, Py_ssize_t feature, double gain) noexcept nogil:
        """A place for a feature's cut, or NULL if it cannot win. A feature's later cut must beat its earlier one."""
        if not gain >= search.floor:
            return NULL
        cdef Split* split = search.contenders + search.n_contenders
        if search.n_contenders and (split - 1).feature == feature:
            split -= 1
            if split.gain >= lowest_tie(search, gain):
                return NULL
        else:
            search.n_contenders += 1
        # Well below a tie, so that what is kept of a contender does not depend on which features came before it.
        search.floor = larger(search.floor, gain - 100 * search.tolerance * fabs(gain))
        split.gain, split.feature = gain, <int>feature
        return split

    cdef void close_search(self, Node* node, int sibling, int worker, int n_threads) noexcept nogil:
        """Take the best split."""
        cdef double best = -INFINITY
        cdef uint64_t lot, best_lot = 0
        cdef const Search* search
        cdef const Split* split
        cdef int i, k
        node.split.feature = NO_SPLIT
        for i in range(worker, worker + n_threads):
            search = &self.workspaces[i].searches[sibling]
            for k in range(search.n_contenders):
                best = larger(best, search.contenders[k].gain)
        for i in range(worker, worker + n_threads):
            search = &self.workspaces[i].searches[sibling]
            for k in range(search.n_contenders):
                split = &search.contenders[k]
                lot = lot_of(node, split.feature)
                if split.gain >= lowest_tie(search, best) and lot >= best_lot:
                    node.split, best_lot = split[0], lot

    cdef void draw_and_search(self, Node* node, int worker) noexcept nogil:
        """Search features in a random order, until `n_drawn` of them have varied and one can split the node.

        If the limits refuse all of `n_drawn` random thresholds, the node is a leaf, as it is in scikit-learn.
        """
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef int32_t* features = workspace.features
        cdef int32_t batch[DRAWN_AT_ONCE]
        cdef Py_ssize_t other, wanted, n_seen = 0, n_varying = 0, n_features = workspace.n_features
        cdef int n
        while n_seen < n_features and (n_varying < self.tree.n_drawn or not (
                workspace.searches[0].n_contenders or self.tree.draws_thresholds)):
            # Features that are searched together share a pass over the rows, so five go as three and two.
            n, wanted = 0, max(1, self.tree.n_drawn - n_varying)
            wanted = 3 if wanted == 5 else min(wanted, <Py_ssize_t>DRAWN_AT_ONCE)
            while n < wanted and n_seen < n_features:  # steps of a Fisher-Yates shuffle
                other = n_seen + ((mixed(node.seed + 2 + n_seen) >> 32) * (n_features - n_seen) >> 32)
                features[n_seen], features[other] = features[other], features[n_seen]
                workspace.swaps[n_seen], batch[n] = <int32_t>other, features[n_seen]
                n, n_seen = n + self.may_vary(node, batch[n]), n_seen + 1
            if n:
                n_varying += self.search_features(node, batch, n, worker)
        while n_seen:  # undo the shuffle, or a node's draws would depend on the nodes before it
            n_seen -= 1
            other = workspace.swaps[n_seen]
            features[n_seen], features[other] = features[other], features[n_seen]

    cdef void search_categories(self, Workspace* workspace, Search* search, Py_ssize_t feature, int n) noexcept nogil:
        """Offer the best subset of `workspace.categories`, whose sums are `workspace.items`. NaN is category -1.

        The categories are ranked by each class or output in turn, and cut like numbers. For two classes that is exact.
        """
        cdef const SumsLayout* layout = &search.layout
        cdef Ranked* ranked = workspace.ranked
        cdef Split* split
        cdef int i, output, width = layout.width
        cdef int n_rankings = layout.n_outputs if layout.form >= CLASSES and not self.tree.draws_thresholds else 1
        cdef int first_cut = 0, n_cuts = n - 1
        cdef double gain
        for output in range(n_rankings):
            if layout.form == CLASSES and search.whole[output] == 0 and n_rankings > 1:
                continue
            for i in range(n):
                ranked[i] = Ranked(rank_of(layout, workspace.items + i * width, output), i)
                if self.tree.draws_thresholds:  # a random subset is a random cut of a random order
                    ranked[i].ratio = random_share(search, feature, 2 + workspace.categories[i])
            sort_ranked(ranked, n)
            for i in range(n):
                copy(width, workspace.ranked_items + i * width, workspace.items + ranked[i].bin * width)
            start_left(layout, workspace.left, NULL)
            if self.tree.draws_thresholds:
                first_cut, n_cuts = <int>(random_share(search, feature, 0) * (n - 1)), 1
                for i in range(first_cut):
                    add(layout.form, width, workspace.left, workspace.ranked_items + i * width, 1)
            gain = gains_along(layout, workspace.ranked_items + first_cut * width, n_cuts, search.whole, workspace.left,
                               workspace.right, workspace.gains)
            split = self.offer(search, feature, gain)
            if split:
                set_categories(split, workspace.categories, ranked, n,
                               1 + first_cut + first_tie(search, workspace.gains, gain))
