"""The splitter of symmetric trees, which are also called oblivious: a level's split has the best gain over all leaves.

Each leaf keeps its sums on the left of every cut. Of two children, only the smaller is counted, and the larger is the
rest. In a very wide table those sums would outgrow the memory, so there every leaf is counted at every level.

Categories are ranked once a tree, at the root. A cut takes the first few of that order, or any one alone.

The best of many close cuts fits noise. With random thresholds, a level draws every eighth cut of each feature, from a
random start. The gains of the others count half, so a sharp step is still cut just where it is.
"""
cimport cython
from libc.math cimport ldexp
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from fastboost._core.common.criteria cimport Ranked, sort_ranked
from fastboost._core.common.hashing cimport mixed
from fastboost._core.common.thread_pool cimport Cancellation
from fastboost._core.trees.bin_splitter cimport BinSplitter
from fastboost._core.trees.constraints cimport allow_features, limits_features
from fastboost._core.trees.gains cimport unsplit_gain
from fastboost._core.trees.histogram_builder cimport BinColumn, Chunk, state_of, totals_of
from fastboost._core.trees.level_cuts cimport (
    RANKED, RISING, RISING_WITH_NAN, SINGLE, CutSums, LeftSums, Run, RunKind, Scoring, add_gains, minus, narrowed,
    subtract_sums, sum_run, sums_at, surplus,
)
from fastboost._core.trees.node cimport LEFT, NO_SPLIT, RIGHT, UNSEEN, Node, Split, TreeSettings, set_sizes
from fastboost._core.trees.rounding cimport sum_bits
from fastboost._core.trees.splitter cimport MAX_BATCH, SHARED_CELLS, Workspace, set_categories, share_out
from fastboost._core.trees.sums cimport CLASSES, set_pair
from fastboost._core.trees.words cimport Units, add_words, read_pair, rows_in_bin


cdef enum:
    MAX_LEVELS = 12  # as in fastboost.trees.limits
    DRAWN_STRIDE = 8

cdef Py_ssize_t KEPT_BYTES = 2**27  # that the leaves' sums may take, if the table itself is smaller

cdef struct LeafState:
    CutSums whole
    CutSums at_split  # on the left of the level's split
    LeftSums left
    bint is_stale  # its rows must be counted before `left` holds anything
    bint is_derived  # `left` is its parent's, until its sibling has been counted
    Node* derived  # NULL, or that sibling

cdef struct Choice:
    float gain
    Py_ssize_t run, cut

cdef struct LevelJob:
    void* splitter
    Node** leaves
    Py_ssize_t n_leaves
    uint64_t* histograms  # NULL, or a whole one for each of the leaves
    int n_partials


cdef void count_task(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    cdef const LevelJob* job = <LevelJob*>context
    (<SymmetricSplitter>job.splitter).count(job.leaves[0], chunk, job.n_partials, job.histograms, worker)


cdef void sum_task(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    cdef const LevelJob* job = <LevelJob*>context
    cdef Py_ssize_t i, n_words = (<SymmetricSplitter>job.splitter).builder.n_words
    for i in range(job.n_leaves):
        (<SymmetricSplitter>job.splitter).sum_cuts(job.leaves[i], chunk, job.histograms + i * n_words, worker)


cdef void search_task(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    cdef const LevelJob* job = <LevelJob*>context
    (<SymmetricSplitter>job.splitter).search_chunk(job.leaves, job.n_leaves, chunk, worker)


@cython.final
@cython.no_gc_clear
cdef class SymmetricSplitter(BinSplitter):
    cdef Node levels[MAX_LEVELS + 1]  # stand-ins that hold each level's split, as if on one path
    cdef int level, shift
    cdef Units units
    cdef Scoring scoring
    cdef uint64_t* root_histogram
    # The tree's cuts
    cdef Run* runs
    cdef Py_ssize_t* first_runs  # by column
    cdef Py_ssize_t n_cuts
    cdef uint8_t* order  # this and the next two are by cut
    cdef float* directions
    cdef float* gains
    cdef uint8_t* preference  # by feature: 0 if it is forbidden, 1 if it was not drawn, and else 2
    cdef Choice* choices  # by chunk and preference
    # The leaves' sums
    cdef bint keeps_sums
    cdef int32_t* sums_memory
    cdef Py_ssize_t n_kept

    cdef prepare(self, TreeSettings* tree, Cancellation cancellation, int n_threads):
        if tree.max_depth > MAX_LEVELS or tree.layout.form >= CLASSES or tree.layout.min_weight:
            raise ValueError("these settings do not suit a symmetric tree")
        if self.total_rows > INT32_MAX:
            raise ValueError(f"symmetric trees take at most {INT32_MAX:,} rows")
        BinSplitter.prepare(self, tree, cancellation, n_threads)
        cdef Py_ssize_t n_bins = self.bin_starts[self.n_features], most_cuts = 2 * n_bins + 16
        cdef Py_ssize_t most_leaves = min(1 << tree.max_depth - 1, self.total_rows)
        self.state_size += sizeof(LeafState)
        self.root_histogram = <uint64_t*>self.reserve(self.builder.n_words * sizeof(uint64_t))
        self.runs = <Run*>self.reserve((2 * self.n_features + 1) * sizeof(Run))
        self.first_runs = <Py_ssize_t*>self.reserve((self.builder.n_columns + 1) * sizeof(Py_ssize_t))
        self.order, self.preference = <uint8_t*>self.reserve(most_cuts), <uint8_t*>self.reserve(self.n_features)
        self.gains = <float*>self.reserve(most_cuts * sizeof(float))
        if tree.constraints.directions:
            self.directions = <float*>self.reserve(most_cuts * sizeof(float))
        self.choices = <Choice*>self.reserve(3 * self.builder.n_chunks * sizeof(Choice))
        self.keeps_sums = self.is_on_cluster or (
            most_leaves * n_bins * sizeof(CutSums) <= max(KEPT_BYTES, self.n_rows * self.cells_a_row))
        self.sums_memory = <int32_t*>self.reserve((most_leaves if self.keeps_sums else 1) * most_cuts * sizeof(CutSums))

    cdef inline LeafState* own(self, const Node* leaf) noexcept nogil:
        return <LeafState*>(<char*>leaf.state + self.builder.state_size)

    # Listing a tree's cuts

    cdef void start_levels(self, Node* root) noexcept nogil:
        cdef LevelJob job = LevelJob(<void*>self, &root, 1, self.root_histogram, 0)
        cdef LeafState* own = self.own(root)
        self.count_whole(&job)
        self.shift = max(sum_bits(self.builder.words, root.size) - 30, 0)
        self.units = state_of(root).units
        self.units = Units(ldexp(self.units.gradient, self.shift), ldexp(self.units.hessian, self.shift), 0)
        own.whole = narrowed(self.builder.words, self.shift, totals_of(root)[0], totals_of(root)[1])
        # The floor keeps a side whose hessian is lost in rounding from gaining by that.
        self.scoring = Scoring(
            <float>min(max(self.tree.layout.penalty.l2 / self.units.hessian, own.whole.hessian * 2.0**-20, 8), 1e11),
            <float>min(self.tree.min_gain / self.units.gradient * self.units.hessian / self.units.gradient, 1e30),
            <int32_t>self.tree.layout.min_rows)
        self.list_cuts()
        self.n_kept, self.levels[0].parent, self.levels[0].seed = 0, NULL, root.seed
        own.left = self.new_sums()
        share_out(sum_task, &job, self.builder.n_chunks, 0, self.n_threads if self.n_cuts >= SHARED_CELLS // 8 else 1)

    cdef void list_cuts(self) noexcept nogil:
        cdef const BinColumn* column
        cdef const uint64_t* bins
        cdef Run* run = self.runs
        cdef Py_ssize_t j, feature, n_bins
        self.n_cuts = 0
        for j in range(self.builder.n_columns):
            column, self.first_runs[j] = &self.builder.columns[j], run - self.runs
            self.spread(j, self.root_histogram, 0)
            for feature in range(column.first_feature, column.first_feature + column.n_features):
                bins, n_bins = self.bins_of(feature, self.root_histogram, 0), self.n_bins[feature]
                if self.categorical[feature]:
                    run = self.list_subsets(run, feature, bins)
                elif rows_in_bin(self.builder.words, bins + 2 * n_bins):
                    run = self.add_run(run, feature, n_bins, RISING)
                    run = self.add_run(run, feature, n_bins - 1, RISING_WITH_NAN)
                else:
                    run = self.add_run(run, feature, n_bins - 1, RISING)
        self.first_runs[self.builder.n_columns], run.first = run - self.runs, <int32_t>self.n_cuts

    cdef Run* list_subsets(self, Run* run, Py_ssize_t feature, const uint64_t* bins) noexcept nogil:
        """The ranked run lists every category that the root has, though its last cut leaves nothing on the right."""
        cdef Ranked* ranked = self.workspaces[0].ranked
        cdef Units units = Units(ldexp(1, -self.shift), ldexp(1, -self.shift), 0)
        cdef double gradient, hessian
        cdef int i, n = 0
        for i in range(self.n_bins[feature] + 1):
            if rows_in_bin(self.builder.words, bins + 2 * i):
                read_pair(self.builder.words, units, bins + 2 * i, &gradient, &hessian)
                ranked[n], n = Ranked(gradient / (hessian + self.scoring.l2), i), n + 1
        sort_ranked(ranked, n)
        for i in range(n):
            self.order[self.n_cuts + i] = self.order[self.n_cuts + n + i] = <uint8_t>ranked[i].bin
        return self.add_run(self.add_run(run, feature, n, RANKED), feature, n if n > 2 else 0, SINGLE)

    cdef Run* add_run(self, Run* run, Py_ssize_t feature, Py_ssize_t n, RunKind kind) noexcept nogil:
        cdef Py_ssize_t cut
        if n <= 0:
            return run
        run[0] = Run(<int32_t>feature, <int32_t>self.n_cuts, <int32_t>n, kind)
        if self.directions:
            for cut in range(self.n_cuts, self.n_cuts + n):
                self.directions[cut] = self.tree.constraints.directions[feature]
        self.n_cuts += n
        return run + 1

    # From rows to sums

    cdef LeftSums new_sums(self) noexcept nogil:
        cdef Py_ssize_t stride = (self.n_cuts + 15) // 16 * 16
        cdef int32_t* memory = self.sums_memory + 3 * stride * self.n_kept
        self.n_kept += self.keeps_sums
        return LeftSums(memory, memory + stride, memory + 2 * stride)

    cdef void spread(self, Py_ssize_t j, const uint64_t* histogram, int worker) noexcept nogil:
        """If the column is a bundle, make its features' histograms."""
        cdef const BinColumn* column = &self.builder.columns[j]
        cdef Py_ssize_t i, last = column.first_feature + column.n_features - 1
        cdef uint64_t totals[2]
        cdef uint8_t touched[256]
        if column.n_features == 1:
            return
        histogram, totals[0], totals[1] = histogram + 2 * column.start, 0, 0
        for i in range(column.n_bins):
            add_words(totals, histogram + 2 * i, 2)
        memset(touched, True, column.n_features)
        memset(self.members[worker], 0, (self.member_slots[last] + self.n_bins[last] + 1) * sizeof(totals))
        self.spread_bundle(j, self.builder.words, histogram, self.all_bins, column.n_bins, totals, touched, worker)

    cdef inline const uint64_t* bins_of(self, Py_ssize_t feature, const uint64_t* histogram, int worker) noexcept nogil:
        """After `spread` on its column."""
        cdef const BinColumn* column = &self.builder.columns[self.column_of[feature]]
        if column.n_features == 1:
            return histogram + 2 * column.start
        return self.members[worker] + 2 * self.member_slots[feature]

    cdef void count(self, Node* leaf, Py_ssize_t index, int n_partials, uint64_t* histogram, int worker) noexcept nogil:
        """Fill in a chunk of the histogram. Without one, go straight on to the leaf's sums."""
        cdef Chunk chunk = self.builder.chunks[index]
        cdef uint64_t* filled = histogram or self.passing_histogram(chunk, worker)
        self.builder.fill_chunk(leaf, chunk, n_partials, filled, worker)
        if histogram == NULL:
            self.sum_cuts(leaf, index, filled, worker)

    cdef void sum_cuts(self, Node* leaf, Py_ssize_t index, const uint64_t* histogram, int worker) noexcept nogil:
        cdef Chunk chunk = self.builder.chunks[index]
        cdef const LeafState* own = self.own(leaf)
        cdef Py_ssize_t i, j
        cdef Run run
        for j in range(chunk.first, chunk.end):
            self.spread(j, histogram, worker)
            for i in range(self.first_runs[j], self.first_runs[j + 1]):
                run = self.runs[i]
                sum_run(run, self.builder.words, self.shift, self.bins_of(run.feature, histogram, worker),
                        self.n_bins[run.feature], self.order, own.left)
        if own.derived:
            subtract_sums(self.own(own.derived).left, own.left, self.first_cut(chunk.first), self.first_cut(chunk.end))

    cdef inline Py_ssize_t first_cut(self, Py_ssize_t column) noexcept nogil:
        return self.runs[self.first_runs[column]].first

    cdef void count_whole(self, const LevelJob* job) noexcept nogil:
        """Write some leaves' histograms, summed over a cluster."""
        cdef LevelJob one = job[0]
        cdef Py_ssize_t i
        for i in range(job.n_leaves):
            one.leaves, one.histograms = job.leaves + i, job.histograms + i * self.builder.n_words
            one.n_partials = self.builder.count_by_rows(job.leaves[i], self.n_threads)
            share_out(count_task, &one, self.builder.n_chunks, 0, self.threads_for(job.leaves[i].size, 1))
        self.builder.add_over_workers(job.histograms, job.n_leaves * self.builder.n_words, True)

    cdef inline int threads_for(self, Py_ssize_t n_rows, Py_ssize_t n_leaves) noexcept nogil:
        return self.n_threads if n_rows * self.cells_a_row + n_leaves * self.builder.n_words >= SHARED_CELLS else 1

    cdef void count_ahead(self, Node** leaves, Py_ssize_t n) noexcept nogil:
        """Count the leaves whose rows are shared among a cluster's workers, or are worth sharing among threads."""
        cdef Node* batch[MAX_BATCH]
        cdef LevelJob job = LevelJob(<void*>self, &batch[0], 0, self.message, 0)
        cdef Py_ssize_t i
        for i in range(n):
            if self.own(leaves[i]).is_stale and self.is_on_cluster:
                batch[job.n_leaves], job.n_leaves, self.own(leaves[i]).is_stale = leaves[i], job.n_leaves + 1, False
            elif self.own(leaves[i]).is_stale:
                batch[0], job.n_partials = leaves[i], self.builder.count_by_rows(leaves[i], self.n_threads)
                if job.n_partials:
                    share_out(count_task, &job, self.builder.n_chunks, 0, self.n_threads)
                    self.own(leaves[i]).is_stale = False
            if job.n_leaves == MAX_BATCH or (job.n_leaves and i == n - 1):
                self.count_whole(&job)
                share_out(sum_task, &job, self.builder.n_chunks, 0, self.n_threads)
                job.n_leaves = 0

    # Choosing a level's split

    cdef void search_level(self, Node** leaves, Py_ssize_t n) noexcept nogil:
        cdef LevelJob job = LevelJob(<void*>self, leaves, n, NULL, 0)
        cdef Py_ssize_t i, n_rows = 0, best = 0
        cdef int wanted
        self.level = 0 if n == 1 else self.level + 1
        if n == 1:
            self.start_levels(leaves[0])
        elif self.keeps_sums:
            self.count_ahead(leaves, n)
        for i in range(n):
            leaves[i].split.feature, n_rows = NO_SPLIT, n_rows + leaves[i].size * self.own(leaves[i]).is_stale
        self.prefer_features()
        share_out(search_task, &job, self.builder.n_chunks, 0, self.threads_for(n_rows, n))
        for wanted in range(2, 0, -1):  # features that were not drawn serve only if the others have no split
            for i in range(self.builder.n_chunks):
                if i == 0 or self.choices[3 * i + wanted].gain > self.choices[3 * best + wanted].gain:
                    best = i
            if self.choices[3 * best + wanted].gain > 0:
                self.give_split(leaves, n, best, self.choices[3 * best + wanted])
                return

    cdef void prefer_features(self) noexcept nogil:
        cdef Workspace* workspace = &self.workspaces[0]
        cdef int32_t* features = workspace.features
        cdef Node* level = &self.levels[self.level]
        cdef Py_ssize_t i, other
        if self.level:
            level.parent, level.seed = level - 1, mixed((level - 1).seed)
        memset(self.preference, 2, self.n_features)
        if self.tree.n_drawn < self.n_features:
            for i in range(workspace.n_features - self.tree.n_drawn):  # steps of a Fisher-Yates shuffle
                other = i + ((mixed(level.seed + 2 + i) >> 32) * (workspace.n_features - i) >> 32)
                features[i], features[other] = features[other], features[i]
                self.preference[features[i]] = 1
        if limits_features(&self.tree.constraints):
            allow_features(&self.tree.constraints, level, self.n_features, workspace.allowed_features)
            for i in range(self.n_features):
                self.preference[i] *= workspace.allowed_features[i]

    cdef void search_chunk(self, Node** leaves, Py_ssize_t n, Py_ssize_t index, int worker) noexcept nogil:
        """Siblings go together, while their sums are in the cache."""
        cdef Chunk chunk = self.builder.chunks[index]
        cdef Py_ssize_t i, first = self.first_cut(chunk.first), end = self.first_cut(chunk.end)
        cdef Node* leaf
        memset(self.gains + first, 0, (end - first) * sizeof(float))
        for i in range(n):
            leaf = NULL if self.own(leaves[i]).is_derived else leaves[i]
            if leaf and self.own(leaf).is_stale:
                self.count(leaf, index, 0, NULL, worker)
            while leaf:
                if self.may_split(leaf):
                    add_gains(self.scoring, self.own(leaf).whole, self.own(leaf).left, self.directions, first, end,
                              self.gains)
                leaf = self.own(leaf).derived
        self.choose_in_chunk(chunk, self.choices + 3 * index)

    cdef void choose_in_chunk(self, Chunk chunk, Choice* out) noexcept nogil:
        """The best cut for each preference. Of cuts that tie, the first wins."""
        cdef Choice choices[3]
        cdef Choice* choice
        cdef Py_ssize_t i, cut
        cdef uint64_t lot
        cdef float gain
        cdef Run run
        memset(choices, 0, sizeof(choices))
        for i in range(self.first_runs[chunk.first], self.first_runs[chunk.end]):
            run, lot = self.runs[i], mixed(self.levels[self.level].seed - 1 - i)
            choice = &choices[self.preference[run.feature]]
            for cut in range(run.first, run.first + run.n):
                gain = self.gains[cut]
                if gain > choice.gain:
                    if self.tree.draws_thresholds and run.n > DRAWN_STRIDE and (lot + cut) % <int>DRAWN_STRIDE:
                        gain /= 2
                    if gain > choice.gain:
                        choice[0] = Choice(gain, i, cut)
        memcpy(out, choices, sizeof(choices))

    cdef void give_split(self, Node** leaves, Py_ssize_t n, Py_ssize_t chunk, Choice choice) noexcept nogil:
        cdef Node* level = &self.levels[self.level]
        cdef Run run = self.runs[choice.run]
        cdef Py_ssize_t i, cut = choice.cut, last = choice.cut, excess_on_left = 0
        cdef float direction = self.directions[cut] if self.directions else 0
        cdef double gain
        cdef LeafState* own
        if run.kind <= RISING_WITH_NAN:  # where the leaves have no rows between some cuts, take the middle one
            while last + 1 < run.first + run.n and self.gains[last + 1] == self.gains[cut]:
                last += 1
            cut = (cut + last) // 2
        self.describe(level, run, cut)
        for i in range(n):
            own = self.own(leaves[i])
            if not self.keeps_sums and n > 1:
                self.count(leaves[i], chunk, 0, NULL, 0)
            own.is_stale, own.is_derived, own.derived = not self.keeps_sums, False, NULL
            own.at_split = sums_at(own.left, cut)
            gain = surplus(self.scoring, own.whole, own.at_split, direction) if self.may_split(leaves[i]) else 0
            if gain > 0:
                gain = gain * self.units.gradient / self.units.hessian * self.units.gradient + self.tree.min_gain
                leaves[i].split.feature = run.feature
                leaves[i].split.gain = unsplit_gain(&self.tree.layout, leaves[i].sums) + gain
                excess_on_left += 2 * <Py_ssize_t>own.at_split.n_rows - own.whole.n_rows
        if level.split.missing == UNSEEN:
            level.split.missing = LEFT if excess_on_left > 0 else RIGHT

    cdef void describe(self, Node* level, Run run, Py_ssize_t cut) noexcept nogil:
        """Write a cut as a split."""
        cdef Workspace* workspace = &self.workspaces[0]
        cdef Split* split = &level.split
        cdef Py_ssize_t i, bin, place = cut - run.first, nan_bin = self.n_bins[run.feature]
        split.feature = run.feature
        if run.kind <= RISING_WITH_NAN:
            split.missing = LEFT if run.kind == RISING_WITH_NAN else RIGHT if run.n == nan_bin else UNSEEN
            split.below, split.above = place, place + 1
            self.set_threshold(level)
            return
        for i in range(run.n):  # a single category is put first
            bin = self.order[run.first + ((i + place) % run.n if run.kind == SINGLE else i)]
            workspace.categories[i] = -1 if bin == nan_bin else <int>self.lows[self.bin_starts[run.feature] + bin]
            workspace.ranked[i].bin = i
        set_categories(split, workspace.categories, workspace.ranked, run.n, 1 if run.kind == SINGLE else place + 1)

    # Applying it

    cdef void split(self, Node** parents, int n, bint search, int worker, int n_threads) noexcept nogil:
        cdef const Node* level = &self.levels[self.level]
        cdef uint8_t goes_left[256]
        cdef int i
        self.find_sides(level, goes_left)
        self.builder.partition(parents, n, self.column_of[level.split.feature], goes_left, worker, n_threads)
        for i in range(n):
            parents[i].split, parents[i].threshold = level.split, level.threshold
            set_sizes(parents[i], self.own(parents[i]).at_split.n_rows)
            if self.level + 1 < self.tree.max_depth:
                self.prepare_children(parents[i])

    cdef void prepare_children(self, Node* parent) noexcept nogil:
        cdef const LeafState* above = self.own(parent)
        cdef int side, smaller_side = parent.children[1].size < parent.children[0].size
        cdef LeafState* own
        cdef Node* child
        for side in range(2):
            child = parent.children[side]
            own = self.own(child)
            own.whole = minus(above.whole, above.at_split) if side else above.at_split
            set_pair(&self.tree.layout, child.sums, own.whole.gradient * self.units.gradient,
                     own.whole.hessian * self.units.hessian, child.size, 0)
            if self.keeps_sums and side != smaller_side:
                own.left, own.is_derived, self.own(parent.children[smaller_side]).derived = above.left, True, child
                continue
            own.left, own.is_stale = self.new_sums(), True
            if self.builder.by_column is None:  # a sparse table's usual bins are what the totals leave
                self.builder.sum_rows(child)
