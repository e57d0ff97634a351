"""The splitter over bins that gives each node a split of its own.

A large node gets a whole histogram, and keeps it. Of its children, only the smaller is then counted, and the larger is
the rest. A small node is counted a few columns at a time, and only the bins that it touches are visited.

A node's rows keep the units that its parent had. If they turn out too coarse for it, as when it holds only light rows
or rows that are fitted well, its rows are rounded again.
"""
cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy

from fastboost._core.common.criteria cimport NEWTON
from fastboost._core.common.thread_pool cimport Cancellation
from fastboost._core.trees.gains cimport unsplit_gain
from fastboost._core.trees.histogram_bounds cimport can_bound
from fastboost._core.trees.histogram_builder cimport BinColumn, Chunk, HistogramState, state_of, totals_of
from fastboost._core.trees.histogram_search cimport HistogramSearch
from fastboost._core.trees.histograms cimport AT_ONCE
from fastboost._core.trees.node cimport NO_BIN_SPLITS, NO_SPLIT, Node, TreeSettings, set_sizes
from fastboost._core.trees.pool cimport MemoryPool, free_chain, give_back, open_pool, take, take_all_back
from fastboost._core.trees.rounding cimport full_bits
from fastboost._core.trees.splitter cimport MAX_BATCH, SHARED_CELLS, share_out
from fastboost._core.trees.sums cimport SumsLayout, weight_of
from fastboost._core.trees.words cimport (
    PACKED, Units, WordLayout, add_words, rows_in_bin, subtract_words, units_in_bin,
)


cdef Py_ssize_t SMALL_CELLS = 65536  # with more, the threads lose little time in sharing one node
cdef Py_ssize_t TINY_NODE = 256  # rows
cdef Py_ssize_t CACHED_WORDS = 32768  # a histogram of this size costs little to keep

cdef struct Plan:  # how one node, or two siblings, are searched
    void* splitter
    Node* counted  # from its rows; NULL if there is nothing to do
    Node* derived  # NULL, or its sibling, which holds their parent's histogram until it is subtracted from
    bint searches_counted
    bint is_counted  # already, over a cluster
    bint only_counts
    int n_partials


cdef void histogram_task(void* plan, Py_ssize_t chunk, int worker) noexcept nogil:
    (<HistogramSplitter>(<Plan*>plan).splitter).run_chunk(<Plan*>plan, chunk, worker)


cdef void small_node_task(void* plan, Py_ssize_t chunk, int worker) noexcept nogil:
    (<HistogramSplitter>(<Plan*>plan).splitter).search_small_chunk((<Plan*>plan).counted, chunk, worker)


@cython.final
@cython.no_gc_clear
cdef class HistogramSplitter(HistogramSearch):
    cdef Py_ssize_t whole_from, kept_from  # the fewest rows for which a whole histogram is made, and is kept
    cdef MemoryPool* pools

    def __dealloc__(self):
        cdef int worker
        if self.pools:
            for worker in range(self.n_threads):
                free_chain(&self.pools[worker].first_block)

    cdef prepare(self, TreeSettings* tree, Cancellation cancellation, int n_threads):
        HistogramSearch.prepare(self, tree, cancellation, n_threads)
        cdef int worker
        self.pools = <MemoryPool*>self.reserve(n_threads * sizeof(MemoryPool))
        for worker in range(n_threads):
            open_pool(&self.pools[worker], (self.builder.n_words + 1) * sizeof(uint64_t))

    cdef void start_tree(self, const int32_t* features, Py_ssize_t n_features) noexcept nogil:
        """The two limits are where the measured costs cross, in terms of the words that a row's cells range over."""
        cdef double n_words = self.builder.n_words / self.cells_a_row
        cdef double share = <double>self.tree.n_drawn / self.n_features
        cdef int worker
        HistogramSearch.start_tree(self, features, n_features)
        for worker in range(self.n_threads):
            take_all_back(&self.pools[worker])
        if self.is_on_cluster or self.builder.by_column is None:
            self.whole_from = 0
        elif self.builder.by_row is None or share < 0.2:
            self.whole_from = self.n_rows + 1
        elif share < 1:  # a whole histogram also pays for the features that are not drawn
            self.whole_from = <Py_ssize_t>(16 + n_words * 0.7 / (2.5 * share - 0.35))
        else:
            self.whole_from = <Py_ssize_t>(n_words / (6 if can_bound(&self.tree.layout, self.builder.words) else 3))
        if self.tree.draws_thresholds and self.whole_from:
            self.whole_from = max(self.whole_from, self.most_screened_rows() + 1)
        self.kept_from = self.whole_from
        if self.builder.n_words > CACHED_WORDS and not self.is_on_cluster:
            self.kept_from = max(self.whole_from, <Py_ssize_t>(n_words / (8 if self.builder.by_column is None else 1)))

    cdef bint may_split_ahead(self, const Node* node) noexcept nogil:
        return self.is_on_cluster or node.size * self.cells_a_row + 4 * self.builder.n_words < SMALL_CELLS

    cdef void join(self, Node* node) noexcept nogil:
        self.builder.join(node)

    cdef void release(self, Node* node, int worker) noexcept nogil:
        if state_of(node).histogram:
            give_back(&self.pools[worker], state_of(node).histogram)
            state_of(node).histogram = NULL

    # Applying a split

    cdef void apply(self, Node* parent, bint search, int worker, int n_threads) noexcept nogil:
        """Partition a node, and give its children their sizes. Those that may be searched also get their totals."""
        cdef WordLayout words = self.builder.words
        cdef const BinColumn* column = &self.builder.columns[self.column_of[parent.split.feature]]
        cdef const uint64_t* histogram = state_of(parent).histogram
        cdef Node** children = parent.children
        cdef uint8_t goes_left[256]
        cdef int bin, known = 0
        if not self.categorical[parent.split.feature]:
            self.set_threshold(parent)
        self.find_sides(parent, goes_left)
        self.builder.partition(&parent, 1, self.column_of[parent.split.feature], goes_left, worker, n_threads)
        if histogram:
            for bin in range(column.n_bins):
                if goes_left[bin]:
                    add_words(totals_of(children[0]), histogram + (column.start + bin) * <Py_ssize_t>words.per_bin,
                              words.per_bin)
            set_sizes(parent, rows_in_bin(words, totals_of(children[0])))
        else:
            set_sizes(parent, self.builder.n_own_rows(children[0]))
        if not (search and (self.may_split(children[0]) or self.may_split(children[1]))):
            return
        if histogram == NULL:
            known = children[1].size < children[0].size
            self.builder.sum_rows(children[known])
        add_words(totals_of(children[1 - known]), totals_of(parent), words.per_bin)
        subtract_words(totals_of(children[1 - known]), totals_of(children[known]), words.per_bin)
        for known in range(2):
            state_of(children[known])[0] = state_of(parent)[0]
            state_of(children[known]).histogram = NULL
            self.read_totals(children[known])

    cdef void split(self, Node** parents, int n, bint search, int worker, int n_threads) noexcept nogil:
        cdef Plan plans[MAX_BATCH]
        cdef Node* child
        cdef int i, side
        for i in range(n):
            self.apply(parents[i], search, worker, n_threads)
            plans[i].counted = NULL
            if search:
                self.plan_subtraction(parents[i], &plans[i])
            self.release(parents[i], worker)
        if not search:
            return
        self.run_plans(plans, n, worker, n_threads)
        for i in range(n):
            for side in range(2):
                child = parents[i].children[side]
                if plans[i].counted == NULL and self.is_searchable(child):
                    self.search_alone(child, worker, n_threads)
                if self.may_split(child) and (self.is_faint(child) or self.is_noise(child)):
                    self.round_and_search(child, worker, n_threads)

    cdef void search_again(self, Node* node, int worker) noexcept nogil:
        self.round_and_search(node, worker, 1)

    cdef void round_and_search(self, Node* node, int worker, int n_threads) noexcept nogil:
        self.release(node, worker)
        self.builder.round_again(node, worker, n_threads if node.size >= SHARED_CELLS else 1)
        self.read_totals(node)
        self.search_afresh(node, worker, n_threads)

    # Deciding how to search

    cdef inline bint is_searchable(self, const Node* node) noexcept nogil:
        return self.may_split(node) and self.is_impure(node) and not self.is_faint(node)

    cdef inline bint is_faint(self, const Node* node) noexcept nogil:
        """Whether its parent's units are too coarse: two or fewer a row if packed, or else three digits lost."""
        if self.is_exact or state_of(node).n_rounded == node.size:
            return False
        cdef double n_units = units_in_bin(self.builder.words, totals_of(node))
        cdef bint is_tiny
        if self.builder.words.form == PACKED:
            # In a tiny node the errors no longer cancel, and rounding again costs next to nothing.
            is_tiny = node.size <= TINY_NODE and state_of(node).n_rounded > TINY_NODE and not self.is_on_cluster
            return is_tiny or n_units <= 2 * node.size
        return n_units < <double>(<uint64_t>1 << full_bits(self.builder.words) - 11)

    cdef bint is_noise(self, const Node* node) noexcept nogil:
        """Whether the dither alone could have made the gain of a Newton tree's split.

        An error of variance 1/6 in each row makes the best of many cuts gain about 2.5 * size / hessian, in units.
        """
        cdef const SumsLayout* layout = &self.tree.layout
        if node.split.feature < 0 or self.builder.words.form != PACKED or layout.kind != NEWTON:
            return False
        cdef Units units = state_of(node).units
        cdef double hessian = weight_of(layout, node.sums) + layout.penalty.l2, value = node.sums[0] / hessian
        cdef double variance = units.gradient * units.gradient + (value * units.hessian) ** 2
        return 0 < node.split.gain - unsplit_gain(layout, node.sums) < 16 * node.size * variance / hessian

    cdef void search_root(self, Node* root, int n_threads) noexcept nogil:
        self.search_afresh(root, 0, n_threads)

    cdef void search_afresh(self, Node* node, int worker, int n_threads) noexcept nogil:
        """Search a node that has just been rounded. No finer units are to be had, so noise means that it is done."""
        node.split.feature = NO_SPLIT
        if self.is_searchable(node):
            self.search_alone(node, worker, n_threads)
        if self.is_noise(node):
            node.split.feature = NO_SPLIT

    cdef void plan_subtraction(self, Node* parent, Plan* plan) noexcept nogil:
        """If it pays, hand the parent's histogram to the larger child."""
        cdef int side = parent.children[1].size < parent.children[0].size
        cdef Node* small = parent.children[side]
        cdef Node* large = parent.children[1 - side]
        if state_of(parent).histogram and large.size >= self.whole_from and self.is_searchable(large):
            state_of(large).histogram, state_of(parent).histogram = state_of(parent).histogram, NULL
            plan[0] = Plan(<void*>self, small, large, self.is_searchable(small), False, False, 0)

    cdef void search_alone(self, Node* node, int worker, int n_threads) noexcept nogil:
        cdef Plan plan = Plan(<void*>self, node, NULL, True, False, False, 0)
        if node.size >= self.whole_from:
            self.run_plans(&plan, 1, worker, n_threads)
            return
        cdef bint screens = node.size <= self.most_screened_rows()
        if screens or self.tree.n_drawn < self.n_features or node.size * self.builder.n_columns < SHARED_CELLS // 4:
            n_threads = 1
        self.open_reading(node, 0, True, worker, n_threads)
        if screens:
            self.screen_and_search(node, worker)
        elif self.tree.n_drawn < self.n_features:
            self.draw_and_search(node, worker)
        else:
            share_out(small_node_task, &plan, self.builder.n_chunks, worker, n_threads)
        self.finish_search(node, 0, worker, n_threads)

    cdef void finish_search(self, Node* node, int sibling, int worker, int n_threads) noexcept nogil:
        self.close_search(node, sibling, worker, n_threads)
        if node.split.feature == NO_SPLIT:
            node.split.feature = NO_BIN_SPLITS

    # Searching small nodes, and drawn features

    cdef void search_small_chunk(self, Node* node, Py_ssize_t index, int worker) noexcept nogil:
        cdef Chunk chunk = self.builder.chunks[index]
        cdef int32_t columns[AT_ONCE]
        cdef int first, j
        for first in range(chunk.first, chunk.end, 4):
            for j in range(AT_ONCE):
                columns[j] = first + j
            self.count_and_search(node, columns, min(<int>AT_ONCE, chunk.end - first), False, worker)

    cdef bint may_vary(self, Node* node, Py_ssize_t feature) noexcept nogil:
        """Where one value fills much of a feature, a look at the rows is quicker than counting them."""
        cdef HistogramState* state = state_of(node)
        if feature < 256 and state.constant[feature >> 6] >> (feature & 63) & 1:
            return False
        if state.histogram or not (self.lopsided[feature] and self.builder.is_constant(node, self.column_of[feature])):
            return True
        if feature < 256:
            state.constant[feature >> 6] |= <uint64_t>1 << (feature & 63)
        return False

    cdef int search_features(self, Node* node, const int32_t* features, int n, int worker) noexcept nogil:
        """A table whose features are drawn has no bundles."""
        cdef const uint64_t* histogram = state_of(node).histogram
        cdef const BinColumn* column
        cdef int32_t columns[AT_ONCE]
        cdef Py_ssize_t per_bin = self.builder.words.per_bin
        cdef int j, n_varying = 0
        for j in range(n):
            columns[j] = self.column_of[features[j]]
        if histogram == NULL:
            return self.count_and_search(node, columns, n, True, worker)
        for j in range(n):
            column = &self.builder.columns[columns[j]]
            n_varying += self.search_feature(features[j], histogram + column.start * per_bin, self.all_bins,
                                             column.n_bins, 0, worker)
        return n_varying

    # Searching whole histograms

    cdef inline bint keeps_histogram(self, const Node* node) noexcept nogil:
        """On a cluster, a node's histogram is also what tells the sizes of its children."""
        return self.is_on_cluster or (node.size >= self.kept_from and node.depth + 1 < self.tree.max_depth)

    cdef void run_plans(self, Plan* plans, int n, int worker, int n_threads) noexcept nogil:
        cdef bint draws = self.tree.n_drawn < self.n_features
        cdef Plan* plan
        cdef int i
        for i in range(n):
            plan = &plans[i]
            if plan.counted and (self.is_on_cluster or (
                    plan.searches_counted and (draws or self.keeps_histogram(plan.counted)))):
                state_of(plan.counted).histogram = <uint64_t*>take(&self.pools[worker])
                if state_of(plan.counted).histogram == NULL:
                    self.tree.out_of_memory = True
                    return
        if self.is_on_cluster:
            self.count_over_workers(plans, n, n_threads)
        for i in range(n):
            if plans[i].counted:
                self.run_plan(&plans[i], worker, n_threads)

    cdef void count_over_workers(self, Plan* plans, int n, int n_threads) noexcept nogil:
        """One exchange adds the histograms of all the nodes that are counted."""
        cdef Py_ssize_t i, end = 0, n_words = self.builder.n_words
        for i in range(n):
            if plans[i].counted:
                plans[i].only_counts = True
                self.run_chunks(&plans[i], 0, n_threads)
                memcpy(self.message + end, state_of(plans[i].counted).histogram, n_words * sizeof(uint64_t))
                plans[i].only_counts, plans[i].is_counted, end = False, True, end + n_words
        if end:
            self.builder.add_over_workers(self.message, end, True)
        for i in range(n - 1, -1, -1):
            if plans[i].counted:
                end -= n_words
                memcpy(state_of(plans[i].counted).histogram, self.message + end, n_words * sizeof(uint64_t))

    cdef void run_plan(self, Plan* plan, int worker, int n_threads) noexcept nogil:
        cdef Node* nodes[2]
        cdef bint draws = self.tree.n_drawn < self.n_features
        cdef int sibling
        if plan.counted.size * self.cells_a_row + self.builder.n_words < SHARED_CELLS:
            n_threads = 1
        nodes[0], nodes[1] = plan.counted if plan.searches_counted else NULL, plan.derived
        for sibling in range(2):
            if nodes[sibling] and not draws:
                self.open_reading(nodes[sibling], sibling, False, worker, n_threads)
        self.run_chunks(plan, worker, n_threads)
        for sibling in range(2):
            if nodes[sibling] == NULL:
                continue
            if draws:
                self.open_reading(nodes[sibling], 0, False, worker, 1)
                self.draw_and_search(nodes[sibling], worker)
                self.finish_search(nodes[sibling], 0, worker, 1)
            else:
                self.finish_search(nodes[sibling], sibling, worker, n_threads)
            if not self.keeps_histogram(nodes[sibling]):
                self.release(nodes[sibling], worker)

    cdef void run_chunks(self, Plan* plan, int worker, int n_threads) noexcept nogil:
        plan.n_partials = 0 if plan.is_counted else self.builder.count_by_rows(plan.counted, n_threads)
        share_out(histogram_task, plan, self.builder.n_chunks, worker, n_threads)

    cdef void run_chunk(self, const Plan* plan, Py_ssize_t index, int worker) noexcept nogil:
        """Count, subtract and search some columns, while their bins are in the cache."""
        cdef Chunk chunk = self.builder.chunks[index]
        cdef Py_ssize_t start = self.builder.columns[chunk.first].start * <Py_ssize_t>self.builder.words.per_bin
        cdef Py_ssize_t end = self.builder.columns[chunk.end].start * <Py_ssize_t>self.builder.words.per_bin
        cdef uint64_t* counted = state_of(plan.counted).histogram or self.passing_histogram(chunk, worker)
        cdef bint searches = self.tree.n_drawn == self.n_features
        if not plan.is_counted:
            self.builder.fill_chunk(plan.counted, chunk, plan.n_partials, counted, worker)
        if plan.only_counts:
            return
        if searches and plan.searches_counted:
            self.search_chunk(chunk, counted, 0, worker)
        if plan.derived:
            subtract_words(state_of(plan.derived).histogram + start, counted + start, end - start)
            if searches:
                self.search_chunk(chunk, state_of(plan.derived).histogram, 1, worker)
