"""The exact stump search: bound every bin, then scan the sorted rows of the few that could hold the best split.

Bin sums carry rounding, so every gain is an interval. If one threshold's interval stands clear of the rest, it wins.
Otherwise the contending features are summed again from the true weights, and the tie rule decides.
"""
import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint8_t, uint32_t

from fastboost._core.stumps.histograms cimport BLOCK, BOTH_SIGNS, BinSums
from fastboost._core.stumps.columns cimport GROUP, NEW_VALUE, ROW_MASK, Column, ColumnSource, between
from fastboost._core.common.criteria cimport (
    NEWTON, Kind, Leaf, Penalty, Ranked, Slack, Sums, leaf_value, sort_ranked, split_gain, tie_floor,
)
from fastboost._core.common.nodes cimport LeafNode, SplitNode, tree_arrays
from fastboost._core.stumps.prefix_sums cimport PROFILE_ARRAYS, Profile, at, lay_out, trace
from fastboost._core.stumps.sides cimport Cut, Sides
from fastboost._core.stumps.subset_bounds cimport bound_subsets
from fastboost._core.common.thread_pool cimport run
from fastboost._core.simd.vector cimport larger, smaller


cdef double SLACK = 1e-11  # of the total weight
cdef Py_ssize_t CELLS_PER_THREAD = 4096

cdef enum Depth:
    SURVEY  # bin edges, and a bound on what lies inside the bins
    REFINE  # also the rows of the bins that could win
    EXACT  # the same, without slack

cdef struct Finding:
    double assured  # the feature's best split gains at least this
    double top, runner_up  # upper limits of the two best gains seen
    double unseen  # upper limit inside the bins that were not scanned
    Cut cut  # where `top` was seen


@cython.final
cdef class StumpSearch:
    cdef readonly Sides sides
    cdef ColumnSource source
    cdef BinSums bins
    cdef Kind kind
    cdef Leaf rule
    cdef Penalty penalty
    cdef Slack slack
    cdef int n_threads
    cdef bint incremental, has_split
    cdef Finding* findings
    cdef uint8_t[::1] finding_memory
    cdef Py_ssize_t[::1] contenders
    cdef double[:, ::1] bin_memory, row_memory
    cdef Ranked[:, ::1] rankings
    # A gain that some split is sure to reach. Threads race to raise it; a lost update only prunes less.
    cdef double[::1] floor
    cdef double ceiling

    def __init__(self, ColumnSource source, weights, Kind kind, Leaf rule, double kappa, bint incremental,
                 int n_threads):
        """`incremental` says that most rounds will come with `steps`."""
        self.source, self.kind, self.rule, self.penalty = source, kind, rule, Penalty(0, kappa)
        self.incremental = incremental and kind != NEWTON
        self.n_threads = max(1, min(n_threads, source.n_rows * source.n_features // CELLS_PER_THREAD))
        self.bins = BinSums(source, kind == NEWTON)
        self.sides = Sides(self.bins, weights, self.n_threads)
        n_bins = source.bin_counts.max() + 2
        self.finding_memory = np.empty(source.n_features * sizeof(Finding), np.uint8)
        self.findings = <Finding*>&self.finding_memory[0]
        self.contenders = np.empty(source.n_features, np.intp)
        self.bin_memory = np.zeros((self.n_threads, PROFILE_ARRAYS * (n_bins + 8)))
        self.row_memory = np.zeros((self.n_threads, PROFILE_ARRAYS * (source.widest_bin + 8)))
        self.rankings = np.empty((self.n_threads, n_bins), [("ratio", float), ("bin", np.int64)])
        self.floor = np.zeros(32)[15:17]  # alone in its cache line

    def weigh(self, const double[::1] gradient, const double[::1] curvature, double l2, steps):
        """Take a round's statistics.

        `steps` is None, or says that they follow from the last round's under the exponential cost: it holds the score
        added on the left and on the right of the last stump.
        """
        cdef Sides sides = self.sides
        cdef int small = sides.smaller
        cdef Py_ssize_t n = self.source.n_rows, n_groups = (self.source.n_features - 1) // GROUP + 1
        if gradient.shape[0] != n or (self.kind == NEWTON and (curvature is None or curvature.shape[0] != n)):
            raise ValueError(f"the stump search needs statistics for {n} rows")
        self.bins.r, self.bins.q, self.penalty.l2 = gradient, curvature, l2
        if steps is None or not (self.incremental and self.has_split) or not self.bins.reweigh(
                sides.sums[small], sides.sums[1 - small], steps[small], steps[1 - small]):
            self.bins.restart(sides.collect_all())
        self.has_split = False
        self.slack = Slack(SLACK * (self.bins.whole.positive + self.bins.whole.negative),
                           SLACK * self.bins.whole.curvature)
        self.floor[0] = tie_floor(self.unsplit(Slack(-self.slack.weight, -self.slack.curvature)))
        with nogil:
            if n_groups < 8 * self.n_threads and self.n_threads > 1 and n > BLOCK and self.source.is_sorted:
                # Too few groups to share out evenly
                run(update_sign, <void*>self, 2 * n_groups, self.n_threads)
                run(survey_feature, <void*>self, self.source.n_features, self.n_threads)
            else:
                run(survey_group, <void*>self, n_groups, self.n_threads)

    def best(self, double smoothing, Py_ssize_t feature=-1):
        """The best stump for the statistics last weighed, on any feature or on the one given.

        Returns its arrays, the categories that part from NaN if it splits by category, its left and right value, and
        its gain. `sides` then describes it on the rows.
        """
        cdef SplitNode split = SplitNode(0, 0, ~0, ~1, -1, False)
        cdef LeafNode leaves[2]
        cdef double values[2]
        cdef Column column
        cdef Cut cut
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
            cut, column = self.findings[feature].cut, self.source.read(feature, 0)
            if column.categorical:
                self.rank(feature, &column, self.bin_profile(0), 0)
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

    cdef double threshold(self, Py_ssize_t feature, const Column* column, Cut cut) except? -1:
        if cut.position == column.starts[column.n_bins]:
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
        return split_gain(self.kind, Sums(0, 0, 0), self.bins.whole, self.penalty, slack)

    cdef Py_ssize_t choose(self) noexcept nogil:
        cdef Py_ssize_t feature, n = 0
        cdef double floor = self.raise_floor()
        for feature in range(self.source.n_features):
            if self.findings[feature].unseen >= floor:
                self.contenders[n], n = feature, n + 1
        run(refine, <void*>self, n, self.n_threads if n * self.source.n_rows > BLOCK else 1)
        floor, n = self.raise_floor(), 0
        for feature in range(self.source.n_features):
            if self.findings[feature].top >= floor:
                self.contenders[n], n = feature, n + 1
        if n == 1 and self.findings[self.contenders[0]].runner_up < floor and self.unsplit(self.slack) < floor:
            return self.contenders[0]
        return self.settle(n)

    cdef double raise_floor(self) noexcept nogil:
        cdef Py_ssize_t feature
        for feature in range(self.source.n_features):
            self.floor[0] = larger(self.floor[0], tie_floor(self.findings[feature].assured))
        return self.floor[0]

    cdef Py_ssize_t settle(self, Py_ssize_t n) noexcept nogil:
        """Score the contenders from the true weights, and apply the tie rule against the best of all."""
        cdef Py_ssize_t i
        cdef double best = self.unsplit(Slack(0, 0))
        cdef Column column
        self.ceiling = INFINITY
        run(rescore, <void*>self, n, self.n_threads if self.source.n_rows > BLOCK // 4 else 1)
        for i in range(n):
            best = larger(best, self.findings[self.contenders[i]].top)
        self.ceiling = tie_floor(best)
        if self.unsplit(Slack(0, 0)) < self.ceiling:
            for i in range(n):
                if self.findings[self.contenders[i]].top >= self.ceiling:
                    if self.findings[self.contenders[i]].runner_up >= self.ceiling:
                        column = self.source.read(self.contenders[i], 0)
                        self.scan(self.contenders[i], &column, EXACT, 0)
                    return self.contenders[i]
        return -1

    cdef inline Profile bin_profile(self, int worker) noexcept nogil:
        return lay_out(&self.bin_memory[worker, 0], self.bin_memory.shape[1] // PROFILE_ARRAYS)

    cdef void rank(self, Py_ssize_t feature, const Column* column, Profile p, int worker) noexcept nogil:
        """Load the categories, NaN among them, in the order of their leaf values: the best subset is a prefix of it."""
        cdef Ranked* ranking = &self.rankings[worker, 0]
        cdef int i, n = column.n_bins + 1
        cdef Sums s
        self.bins.load(feature, n, p.left.positive, p.left.negative, p.left.curvature)
        for i in range(n):
            s = at(p.left, i)
            ranking[i].bin = i
            ranking[i].ratio = (s.positive - s.negative) / larger(
                s.curvature if self.kind == NEWTON else s.positive + s.negative, 1e-300)
        sort_ranked(ranking, n)
        for i in range(n):
            p.items.positive[i], p.items.negative[i] = p.left.positive[ranking[i].bin], p.left.negative[ranking[i].bin]
            p.items.curvature[i] = p.left.curvature[ranking[i].bin]

    cdef void scan(self, Py_ssize_t feature, const Column* column, Depth depth, int worker) noexcept nogil:
        cdef Finding found = Finding(-INFINITY, -INFINITY, -INFINITY, -INFINITY, Cut(0, 0, False))
        cdef Profile p = self.bin_profile(worker)
        cdef int bin, missing_left, n = column.n_bins
        cdef bint has_missing = column.starts[n + 1] > column.starts[n]
        cdef Sums none = Sums(0, 0, 0), missing
        cdef double floor, top
        if column.categorical:
            if depth == SURVEY and n >= 16:
                self.bins.load(feature, n + 1, p.items.positive, p.items.negative, p.items.curvature)
                if bound_subsets(self.kind, p.items, n + 1, self.bins.whole, self.penalty, self.slack) < self.floor[0]:
                    self.findings[feature] = found
                    return
            self.rank(feature, column, p, worker)
            top = trace(self.kind, p, n + 1, none, none, self.penalty, self.slack, False, depth == EXACT)
            for bin in range(n if top >= self.floor[0] else 0):
                if p.bound[bin] >= self.floor[0]:
                    self.consider(&found, &p, bin + 1, Cut(bin + 1, bin, False), depth)
            self.floor[0] = larger(self.floor[0], tie_floor(found.assured))
            if depth != EXACT:
                found.runner_up = found.top  # the order itself may be off, so the true weights must decide
            self.findings[feature] = found
            return
        self.bins.load(feature, n + 1, p.items.positive, p.items.negative, p.items.curvature)
        missing = at(p.items, n) if has_missing else none
        for missing_left in range(1 + has_missing):
            top = trace(self.kind, p, n, missing if missing_left else none, none if missing_left else missing,
                        self.penalty, self.slack, True, depth == EXACT)
            if top < self.floor[0] or n == 0:
                continue
            bin = 0  # the most promising bin first, or the floor would creep up at every one on the way to it
            while bin < n - 1 and p.bound[bin] < top:
                bin += 1
            floor = larger(self.floor[0], tie_floor(larger(self.assured(&p, bin), self.assured(&p, bin + 1))))
            for bin in range(n):
                if p.bound[bin] < floor:
                    continue
                if column.divisible[bin]:
                    if depth == SURVEY:
                        found.unseen = larger(found.unseen, p.bound[bin])
                    else:
                        self.scan_rows(&found, feature, column, &p, Cut(0, bin, missing_left), depth, worker)
                if column.starts[bin] < column.starts[bin + 1] < column.starts[n] + (has_missing and not missing_left):
                    self.consider(&found, &p, bin + 1, Cut(column.starts[bin + 1], bin, missing_left), depth)
                floor = larger(floor, tie_floor(found.assured))
            if floor > self.floor[0]:
                self.floor[0] = floor
        self.findings[feature] = found

    cdef void scan_rows(self, Finding* found, Py_ssize_t feature, const Column* column, const Profile* bins,
                        Cut cut, Depth depth, int worker) noexcept nogil:
        cdef Profile p = lay_out(&self.row_memory[worker, 0], self.row_memory.shape[1] // PROFILE_ARRAYS)
        cdef const uint32_t* rows = self.source.sorted_rows(feature, cut.bin, worker)
        cdef const double* r = &self.bins.r[0]
        cdef int i, start = column.starts[cut.bin], n = column.starts[cut.bin + 1] - start
        cdef double value, floor = larger(self.floor[0], tie_floor(found.assured))
        for i in range(n):
            p.items.positive[i] = r[rows[i] & ROW_MASK]
        for i in range(n):
            value = p.items.positive[i]
            p.items.positive[i], p.items.negative[i] = (fabs(value) + value) / 2, (fabs(value) - value) / 2
        if self.kind == NEWTON:
            for i in range(n):
                p.items.curvature[i] = self.bins.q[rows[i] & ROW_MASK]
        value = trace(self.kind, p, n, at(bins.left, cut.bin), at(bins.right, cut.bin + 1), self.penalty, self.slack,
                      False, depth == EXACT)
        if value < floor:
            return
        for i in range(1, n):
            if p.bound[i - 1] >= floor and rows[i] & NEW_VALUE:
                cut.position = start + i
                self.consider(found, &p, i, cut, depth)
                floor = larger(floor, tie_floor(found.assured))

    cdef inline double assured(self, const Profile* p, Py_ssize_t i) noexcept nogil:
        return split_gain(self.kind, at(p.left, i), at(p.right, i), self.penalty,
                          Slack(-self.slack.weight, -self.slack.curvature))

    cdef inline void consider(self, Finding* found, const Profile* p, Py_ssize_t i, Cut cut,
                              Depth depth) noexcept nogil:
        cdef Sums left = at(p.left, i), right = at(p.right, i)
        cdef double gain
        if depth == EXACT:  # all gains that reach the ceiling tie
            gain = smaller(split_gain(self.kind, left, right, self.penalty, Slack(0, 0)), self.ceiling)
        else:
            gain = split_gain(self.kind, left, right, self.penalty, self.slack)
            if gain < self.floor[0]:
                return
            found.assured = larger(found.assured, self.assured(p, i))
        found.runner_up = larger(found.runner_up, smaller(gain, found.top))
        if gain > found.top or (gain == found.top and cut.position < found.cut.position):
            found.top, found.cut = gain, cut

    cdef void update(self, Py_ssize_t first, int signs, int worker) noexcept nogil:
        cdef Column columns[GROUP]
        cdef int j, n = <int>min(<Py_ssize_t>GROUP, self.source.n_features - first)
        for j in range(GROUP):
            columns[j] = self.source.read(first + min(j, n - 1), worker)
        self.bins.update(first, n, columns, signs, worker)
        for j in range(n if signs == BOTH_SIGNS else 0):
            self.scan(first + j, &columns[j], SURVEY, worker)

    cdef void visit(self, Py_ssize_t feature, Depth depth, int worker) noexcept nogil:
        cdef Column column = self.source.read(feature, worker)
        if depth == EXACT:
            self.bins.recount(feature, &column, -1, worker)
        self.scan(feature, &column, depth, worker)


cdef void survey_group(void* search, Py_ssize_t group, int worker) noexcept nogil:
    (<StumpSearch>search).update(group * GROUP, BOTH_SIGNS, worker)


cdef void update_sign(void* search, Py_ssize_t index, int worker) noexcept nogil:
    (<StumpSearch>search).update(index // 2 * GROUP, index % 2, worker)


cdef void survey_feature(void* search, Py_ssize_t feature, int worker) noexcept nogil:
    (<StumpSearch>search).visit(feature, SURVEY, worker)


cdef void refine(void* search, Py_ssize_t index, int worker) noexcept nogil:
    (<StumpSearch>search).visit((<StumpSearch>search).contenders[index], REFINE, worker)


cdef void rescore(void* search, Py_ssize_t index, int worker) noexcept nogil:
    (<StumpSearch>search).visit((<StumpSearch>search).contenders[index], EXACT, worker)
