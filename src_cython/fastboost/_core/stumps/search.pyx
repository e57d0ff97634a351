"""The exact stump search. It finds the best of all thresholds, yet looks at few of them.

1. Survey. Each feature's histogram gives the gain at each bin edge, and a bound on the gains inside each bin.
2. Refine. Only the bins whose bound reaches the floor, a gain that some split is sure to have, are scanned row by row.
3. Settle. The histograms carry rounding errors, so each gain is known only to lie in an interval. If one threshold's
   interval stands clear of all the rest, it wins. Otherwise there is a near-tie: the contending features are summed
   again from the rows' own gradients, and the tie rule decides.

So the stump depends neither on the histograms' drift, nor on the order in which threads raise the floor.
"""
import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint8_t, uint32_t

from fastboost._core.common.criteria cimport (
    NEWTON, Kind, Leaf, Penalty, Ranked, Slack, Sums, leaf_value, sort_ranked, split_gain, tie_floor,
)
from fastboost._core.common.nodes cimport LeafNode, SplitNode, tree_arrays
from fastboost._core.common.thread_pool cimport run
from fastboost._core.simd.vector cimport larger, smaller
from fastboost._core.stumps.columns cimport GROUP, NEW_VALUE, ROW_MASK, StumpColumn, ColumnSource, between
from fastboost._core.stumps.histograms cimport BLOCK, StumpHistograms
from fastboost._core.stumps.prefix_sums cimport N_PREFIX_ARRAYS, PrefixSums, at, bound_gains, lay_out
from fastboost._core.stumps.sides cimport Sides, StumpCut
from fastboost._core.stumps.subset_bounds cimport bound_subsets


# How far a histogram's sums may be off, as a share of the total weight. It covers the drift that histograms.pyx allows.
cdef double SLACK = 1e-11
cdef Py_ssize_t CELLS_PER_THREAD = 4096  # with fewer rows times features, a thread costs more than it saves
cdef Py_ssize_t SHARD_ROWS = 32768  # with fewer for each thread, sharing out the features is quicker

cdef enum:
    SPARE = 8  # places at the end of each array of prefix sums, which is read in whole vectors
    MANY_CATEGORIES = 16  # from here on, a bound on all subsets is cheaper than ranking the categories

cdef enum Depth:  # how closely a scan looks at a feature
    SURVEY  # bin edges, and a bound on what lies inside the bins
    REFINE  # also the rows of the bins that could win
    EXACT  # the same, on sums that were taken afresh, and without slack

cdef struct StumpSplit:  # what is known of one feature's best split
    double assured  # it gains at least this
    double top, runner_up  # upper bounds on the two best gains seen
    double unseen  # an upper bound inside the bins that were not scanned
    StumpCut cut  # where `top` was seen


@cython.final
cdef class StumpSearch:
    """Each round, call `weigh` with the gradient, and then `best`."""

    cdef readonly Sides sides
    cdef ColumnSource source
    cdef StumpHistograms histograms
    cdef Kind kind
    cdef Leaf rule
    cdef Penalty penalty
    cdef Slack slack
    cdef int n_threads
    cdef bint incremental
    cdef bint has_split  # whether `sides` describes a stump that was fitted to the last gradient
    cdef StumpSplit* splits  # by feature
    cdef uint8_t[::1] split_memory
    cdef Py_ssize_t[::1] contenders  # the features that may still win
    # Each worker's workspace: prefix sums over bins and over one bin's rows, and a ranking of categories.
    cdef double[:, ::1] bin_memory, row_memory
    cdef Ranked[:, ::1] rankings
    # A gain that some split is sure to reach. Threads race to raise it; a lost update only prunes less.
    cdef double[::1] floor
    cdef double ceiling  # in an exact scan, the gain from which on all splits tie with the best

    def __init__(self, ColumnSource source, weights, Kind kind, Leaf rule, double hessian_floor, bint incremental,
                 int n_threads):
        """`incremental` says that most rounds will come with `steps`."""
        self.source, self.kind, self.rule, self.penalty = source, kind, rule, Penalty(0, hessian_floor)
        self.incremental = incremental and kind != NEWTON
        self.n_threads = max(1, min(n_threads, source.n_rows * source.n_features // CELLS_PER_THREAD))
        n_shards = min(self.n_threads, source.n_rows // SHARD_ROWS) if source.is_sorted else 1
        self.histograms = StumpHistograms(source, kind == NEWTON, max(n_shards, 1))
        self.sides = Sides(self.histograms, weights, self.n_threads)
        n_bins = source.bin_counts.max() + 2
        self.split_memory = np.empty(source.n_features * sizeof(StumpSplit), np.uint8)
        self.splits = <StumpSplit*>&self.split_memory[0]
        self.contenders = np.empty(source.n_features, np.intp)
        self.bin_memory = np.zeros((self.n_threads, N_PREFIX_ARRAYS * (n_bins + SPARE)))
        self.row_memory = np.zeros((self.n_threads, N_PREFIX_ARRAYS * (source.widest_bin + SPARE)))
        self.rankings = np.empty((self.n_threads, n_bins), [("ratio", float), ("bin", np.int64)])
        self.floor = np.zeros(32)[15:17]  # the padding keeps it alone in its cache line

    def weigh(self, const double[::1] gradient, const double[::1] hessian, double l2, steps):
        """Take a round's gradient and hessian, bring the histograms up to date, and survey every feature.

        `steps` is None, or says that the gradient follows from the last round's under the exponential cost: it
        holds the score added on the left and on the right of the last stump.
        """
        cdef Sides sides = self.sides
        cdef int small = sides.smaller
        cdef Py_ssize_t n = self.source.n_rows, n_groups = (self.source.n_features - 1) // GROUP + 1
        if gradient.shape[0] != n or (self.kind == NEWTON and (hessian is None or hessian.shape[0] != n)):
            raise ValueError(f"the stump search needs statistics for {n} rows")
        self.histograms.gradient, self.histograms.hessian, self.penalty.l2 = gradient, hessian, l2
        cdef bint follows = steps is not None and self.incremental and self.has_split
        if not (follows and self.histograms.reweigh(sides.sums[small], sides.sums[1 - small], steps[small],
                                                    steps[1 - small])):
            self.histograms.restart(sides.collect_all())
        self.has_split = False
        self.slack = Slack(SLACK * (self.histograms.whole.positive + self.histograms.whole.negative),
                           SLACK * self.histograms.whole.hessian)
        # A split must beat not splitting, so that is the first floor. Negative slack gives a lower bound on a gain.
        self.floor[0] = tie_floor(self.unsplit(Slack(-self.slack.weight, -self.slack.hessian)))
        with nogil:
            if self.histograms.stored.shape[0] > 1:
                run(update_shard, <void*>self.histograms, self.histograms.stored.shape[0], self.n_threads)
            run(survey_group, <void*>self, n_groups, self.n_threads)

    def best(self, double smoothing, Py_ssize_t feature=-1):
        """The best stump for the statistics last weighed, on any feature or on the one given.

        Returns its arrays, the categories that do not go with NaN if it splits by category, its left and right value,
        and its gain. `sides` then describes it on the rows.
        """
        cdef SplitNode split = SplitNode(0, 0, ~0, ~1, -1, False)
        cdef LeafNode leaves[2]
        cdef double values[2]
        cdef StumpColumn column
        cdef StumpCut cut
        cdef Sides sides = self.sides
        cdef int side
        with nogil:
            if feature < 0:
                feature = self.choose()
            else:
                self.floor[0], self.contenders[0] = -INFINITY, feature
                feature = self.settle(1)
        categories, self.has_split = None, True
        if feature < 0:
            sides.keep_together()
        else:
            cut, column = self.splits[feature].cut, self.source.read(feature, 0)
            if column.categorical:
                self.rank(feature, &column, self.bin_sums(0), 0)
                categories = sides.split_categories(feature, &self.rankings[0, 0], &cut, self.incremental)
                split.category_set = 0
            else:
                sides.split(feature, &cut, self.incremental)
                split.threshold = self.threshold(feature, &column, cut)
            split.feature, split.missing_left = <int>feature, cut.missing_left
        cdef int n_leaves = 1 + (feature >= 0)
        for side in range(2):
            values[side] = leaf_value(self.rule, sides.sums[side % n_leaves], self.penalty.l2, smoothing)
            leaves[side] = LeafNode(side, sides.weights[side] / (sides.weights[0] + sides.weights[1]),
                                    sides.n_rows[side])
        gain = split_gain(self.kind, sides.sums[0], sides.sums[1], self.penalty, Slack(0, 0))
        gain = max(gain - self.unsplit(Slack(0, 0)), 0)
        return tree_arrays(&split, leaves, values, n_leaves), categories, values[0], values[1], gain

    cdef double threshold(self, Py_ssize_t feature, const StumpColumn* column, StumpCut cut) except? -1:
        """A number between the last value that goes left and the first that goes right."""
        if cut.position == column.starts[column.n_bins]:  # only NaN goes right
            return INFINITY
        cdef Py_ssize_t inside = cut.position - column.starts[cut.bin]
        cdef const uint32_t* rows = self.source.sorted_rows(feature, cut.bin, 0)
        cdef Py_ssize_t low = rows[inside - 1] & ROW_MASK
        if cut.position == column.starts[cut.bin + 1]:
            while column.starts[cut.bin + 1] == cut.position:  # a computed column may have empty bins
                cut.bin += 1
            rows, inside = self.source.sorted_rows(feature, cut.bin, 0), 0
        return between(self.source.value(feature, low), self.source.value(feature, rows[inside] & ROW_MASK))

    cdef inline double unsplit(self, Slack slack) noexcept nogil:
        """The criterion's value if all rows stay together."""
        return split_gain(self.kind, Sums(0, 0, 0), self.histograms.whole, self.penalty, slack)

    cdef Py_ssize_t choose(self) noexcept nogil:
        """The feature of the best split, or -1 if none beats not splitting."""
        cdef Py_ssize_t feature, n = 0
        cdef double floor = self.raise_floor()
        for feature in range(self.source.n_features):
            if self.splits[feature].unseen >= floor:
                self.contenders[n], n = feature, n + 1
        run(refine, <void*>self, n, self.n_threads if n * self.source.n_rows > BLOCK else 1)
        floor, n = self.raise_floor(), 0
        for feature in range(self.source.n_features):
            if self.splits[feature].top >= floor:
                self.contenders[n], n = feature, n + 1
        # There is a clear winner if no other feature, no other threshold, nor not splitting, can reach the floor.
        if n == 1 and self.splits[self.contenders[0]].runner_up < floor and self.unsplit(self.slack) < floor:
            return self.contenders[0]
        return self.settle(n)

    cdef double raise_floor(self) noexcept nogil:
        cdef Py_ssize_t feature
        for feature in range(self.source.n_features):
            self.floor[0] = larger(self.floor[0], tie_floor(self.splits[feature].assured))
        return self.floor[0]

    cdef Py_ssize_t settle(self, Py_ssize_t n) noexcept nogil:
        """Decide a near-tie among the first `n` contenders. Returns the winning feature, or -1 for no split.

        Gains within rounding of the best count as equal. Of those, not splitting comes first, then the lowest feature,
        then its lowest threshold. The best gain is not known until every contender has been scored again. So if the
        winner has several thresholds that tie, it is scanned once more, with the gains capped to make them equal.
        """
        cdef Py_ssize_t i
        cdef double best = self.unsplit(Slack(0, 0))
        cdef StumpColumn column
        self.ceiling = INFINITY
        run(rescore, <void*>self, n, self.n_threads if self.source.n_rows > BLOCK // 4 else 1)
        for i in range(n):
            best = larger(best, self.splits[self.contenders[i]].top)
        self.ceiling = tie_floor(best)
        if self.unsplit(Slack(0, 0)) < self.ceiling:
            for i in range(n):
                if self.splits[self.contenders[i]].top >= self.ceiling:
                    if self.splits[self.contenders[i]].runner_up >= self.ceiling:
                        column = self.source.read(self.contenders[i], 0)
                        self.scan(self.contenders[i], &column, EXACT, 0)
                    return self.contenders[i]
        return -1

    cdef inline PrefixSums bin_sums(self, int worker) noexcept nogil:
        return lay_out(&self.bin_memory[worker, 0], self.bin_memory.shape[1] // N_PREFIX_ARRAYS)

    cdef void rank(self, Py_ssize_t feature, const StumpColumn* column, PrefixSums p, int worker) noexcept nogil:
        """Load the categories, NaN among them, in the order of their leaf values.

        The best subset is a prefix of that order, so the categories can then be scanned as if they were bins.
        """
        cdef Ranked* ranking = &self.rankings[worker, 0]
        cdef int i, n = column.n_bins + 1
        cdef Sums s
        # The left sums are not in use yet, so they hold the histogram while it is put in order.
        self.histograms.load(feature, n, p.left.positive, p.left.negative, p.left.hessian)
        for i in range(n):
            s = at(p.left, i)
            ranking[i].bin = i
            ranking[i].ratio = (s.positive - s.negative) / larger(
                s.hessian if self.kind == NEWTON else s.positive + s.negative, 1e-300)
        sort_ranked(ranking, n)
        for i in range(n):
            p.items.positive[i], p.items.negative[i] = p.left.positive[ranking[i].bin], p.left.negative[ranking[i].bin]
            p.items.hessian[i] = p.left.hessian[ranking[i].bin]

    cdef void scan(self, Py_ssize_t feature, const StumpColumn* column, Depth depth, int worker) noexcept nogil:
        """Find what can be known of a feature's best split at this depth, and raise the floor by it."""
        cdef StumpSplit best = StumpSplit(-INFINITY, -INFINITY, -INFINITY, -INFINITY, StumpCut(0, 0, False))
        if column.categorical:
            self.scan_categories(&best, feature, column, depth, worker)
        else:
            self.scan_bins(&best, feature, column, depth, worker)
        self.splits[feature] = best

    cdef void scan_categories(self, StumpSplit* best, Py_ssize_t feature, const StumpColumn* column, Depth depth,
                              int worker) noexcept nogil:
        cdef PrefixSums p = self.bin_sums(worker)
        cdef int bin, n = column.n_bins
        cdef Sums none = Sums(0, 0, 0)
        cdef double top
        if depth == SURVEY and n >= MANY_CATEGORIES:
            self.histograms.load(feature, n + 1, p.items.positive, p.items.negative, p.items.hessian)
            top = bound_subsets(self.kind, p.items, n + 1, self.histograms.whole, self.penalty, self.slack)
            if top < self.floor[0]:
                return
        self.rank(feature, column, p, worker)
        top = bound_gains(self.kind, p, n + 1, none, none, self.penalty, self.slack, False, depth == EXACT)
        if top >= self.floor[0]:
            for bin in range(n):
                if p.bound[bin] >= self.floor[0]:
                    self.consider(best, &p, bin + 1, StumpCut(bin + 1, bin, False), depth)
        self.floor[0] = larger(self.floor[0], tie_floor(best.assured))
        if depth != EXACT:
            # Drift may have changed the ranking itself. Reporting a near-tie makes `choose` score the feature again.
            best.runner_up = best.top

    cdef void scan_bins(self, StumpSplit* best, Py_ssize_t feature, const StumpColumn* column, Depth depth,
                        int worker) noexcept nogil:
        cdef PrefixSums p = self.bin_sums(worker)
        cdef int bin, missing_left, n = column.n_bins
        cdef bint has_missing = column.starts[n + 1] > column.starts[n]
        cdef Sums none = Sums(0, 0, 0), missing
        cdef double floor, top
        self.histograms.load(feature, n + 1, p.items.positive, p.items.negative, p.items.hessian)
        missing = at(p.items, n) if has_missing else none
        for missing_left in range(1 + has_missing):
            top = bound_gains(self.kind, p, n, missing if missing_left else none, none if missing_left else missing,
                              self.penalty, self.slack, True, depth == EXACT)
            if top < self.floor[0] or n == 0:
                continue
            # Raise the floor by the edges of the most promising bin first. Otherwise it would creep up, and every bin
            # on the way to that one would be scanned.
            bin = 0
            while bin < n - 1 and p.bound[bin] < top:
                bin += 1
            floor = larger(self.floor[0], tie_floor(larger(self.assured(&p, bin), self.assured(&p, bin + 1))))
            for bin in range(n):
                if p.bound[bin] < floor:
                    continue
                if column.divisible[bin]:
                    if depth == SURVEY:
                        best.unseen = larger(best.unseen, p.bound[bin])
                    else:
                        self.scan_rows(best, feature, column, &p, StumpCut(0, bin, missing_left), depth, worker)
                # The bin's end is a cut if it is not empty, and some rows go right, if only those with NaN.
                if column.starts[bin] < column.starts[bin + 1] < column.starts[n] + (has_missing and not missing_left):
                    self.consider(best, &p, bin + 1, StumpCut(column.starts[bin + 1], bin, missing_left), depth)
                floor = larger(floor, tie_floor(best.assured))
            if floor > self.floor[0]:
                self.floor[0] = floor

    cdef void scan_rows(self, StumpSplit* best, Py_ssize_t feature, const StumpColumn* column, const PrefixSums* by_bin,
                        StumpCut cut, Depth depth, int worker) noexcept nogil:
        """Try each threshold inside the bin of `cut`."""
        cdef PrefixSums p = lay_out(&self.row_memory[worker, 0], self.row_memory.shape[1] // N_PREFIX_ARRAYS)
        cdef const uint32_t* rows = self.source.sorted_rows(feature, cut.bin, worker)
        cdef const double* gradient = &self.histograms.gradient[0]
        cdef int i, start = column.starts[cut.bin], n = column.starts[cut.bin + 1] - start
        cdef double value, floor = larger(self.floor[0], tie_floor(best.assured))
        for i in range(n):
            p.items.positive[i] = gradient[rows[i] & ROW_MASK]
        for i in range(n):  # apart from the scattered loads above, this loop is vectorised
            value = p.items.positive[i]
            p.items.positive[i], p.items.negative[i] = (fabs(value) + value) / 2, (fabs(value) - value) / 2
        if self.kind == NEWTON:
            for i in range(n):
                p.items.hessian[i] = self.histograms.hessian[rows[i] & ROW_MASK]
        value = bound_gains(self.kind, p, n, at(by_bin.left, cut.bin), at(by_bin.right, cut.bin + 1), self.penalty,
                            self.slack, False, depth == EXACT)
        if value < floor:
            return
        for i in range(1, n):
            if p.bound[i - 1] >= floor and rows[i] & NEW_VALUE:
                cut.position = start + i
                self.consider(best, &p, i, cut, depth)
                floor = larger(floor, tie_floor(best.assured))

    cdef inline double assured(self, const PrefixSums* p, Py_ssize_t i) noexcept nogil:
        """A lower bound on the gain of the cut before item `i`."""
        return split_gain(self.kind, at(p.left, i), at(p.right, i), self.penalty,
                          Slack(-self.slack.weight, -self.slack.hessian))

    cdef inline void consider(self, StumpSplit* best, const PrefixSums* p, Py_ssize_t i, StumpCut cut,
                              Depth depth) noexcept nogil:
        """Enter the cut before item `i` in what is known of its feature."""
        cdef Sums left = at(p.left, i), right = at(p.right, i)
        cdef double gain
        if depth == EXACT:  # all gains that reach the ceiling tie
            gain = smaller(split_gain(self.kind, left, right, self.penalty, Slack(0, 0)), self.ceiling)
        else:
            gain = split_gain(self.kind, left, right, self.penalty, self.slack)
            if gain < self.floor[0]:
                return
            best.assured = larger(best.assured, self.assured(p, i))
        best.runner_up = larger(best.runner_up, smaller(gain, best.top))
        if gain > best.top or (gain == best.top and cut.position < best.cut.position):
            best.top, best.cut = gain, cut

    cdef void survey(self, Py_ssize_t first, int worker) noexcept nogil:
        """Update a group's histograms, and survey them while they are in the cache."""
        cdef StumpColumn columns[GROUP]
        cdef int j, n = <int>min(<Py_ssize_t>GROUP, self.source.n_features - first)
        for j in range(GROUP):
            columns[j] = self.source.read(first + min(j, n - 1), worker)
        self.histograms.update_group(first, n, columns, worker)
        for j in range(n):
            self.scan(first + j, &columns[j], SURVEY, worker)

    cdef void visit(self, Py_ssize_t feature, Depth depth, int worker) noexcept nogil:
        cdef StumpColumn column = self.source.read(feature, worker)
        if depth == EXACT:
            self.histograms.recount(feature, &column, -1, worker)
        self.scan(feature, &column, depth, worker)


cdef void survey_group(void* search, Py_ssize_t group, int worker) noexcept nogil:
    (<StumpSearch>search).survey(group * GROUP, worker)


cdef void update_shard(void* histograms, Py_ssize_t shard, int worker) noexcept nogil:
    (<StumpHistograms>histograms).update_shard(shard, worker)


cdef void refine(void* search, Py_ssize_t index, int worker) noexcept nogil:
    (<StumpSearch>search).visit((<StumpSearch>search).contenders[index], REFINE, worker)


cdef void rescore(void* search, Py_ssize_t index, int worker) noexcept nogil:
    (<StumpSearch>search).visit((<StumpSearch>search).contenders[index], EXACT, worker)
