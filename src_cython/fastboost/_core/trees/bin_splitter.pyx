"""What the splitters over bins share: the table, each node's rows, and turning a cut between bins into a split.

A feature has at most 255 bins, and one more for NaN. A split's `below` and `above` are the nearest bins that the node
has on either side of it.

A column of bins holds one feature, or a bundle: neighbouring features with few values between them, such as one-hot
columns. A bundle has a bin for each combination of its features' bins that occurs, so a row costs one addition for all
of them. Its histogram is then spread over its features, which are searched one by one.
"""
import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, uint16_t
from libc.string cimport memcpy, memset

from fastboost._core.common.criteria cimport reads_hessian
from fastboost._core.common.thread_pool cimport Cancellation
from fastboost._core.stumps.columns cimport between
from fastboost._core.trees.histogram_builder cimport BinColumn, Segment, segments_of, state_of, totals_of
from fastboost._core.trees.node cimport LEFT, Split, TreeSettings, has_category
from fastboost._core.trees.routing cimport (
    MAX_ROUTED_SPLITS, ROUTED_BLOCKS, ROUTED_ROWS, RoutedSplit, Routing, route_task,
)
from fastboost._core.trees.splitter cimport MAX_BATCH, share_out
from fastboost._core.trees.sums cimport CLASSES, OUTPUT_PAIRS, OUTPUTS
from fastboost._core.trees.words cimport (
    CLASS_WORDS, OUTPUT_PAIR_WORDS, OUTPUT_WORDS, PACKED, PAIR_WORDS, WEIGHED_WORDS, add_words, read_bin, rows_in_bin,
    subtract_words, word_layout,
)


cdef Py_ssize_t BUNDLE_BINS = 1024  # the most among a bundle's features, as in fastboost.binning.bundles


@cython.no_gc_clear
cdef class BinSplitter(Splitter):
    def __init__(self, table, all_reduce, bint is_exact, bint may_pack):
        """`table` is a `fastboost.binning.bin_table.BinTable`. On a cluster, `all_reduce` sums an array in place.

        With `is_exact`, the statistics are small whole numbers, which rounding does not change. With `may_pack`, they
        may be rounded coarsely.
        """
        Splitter.__init__(self, table.n_rows, table.categorical)
        self.builder, self.is_exact, self.may_pack = HistogramBuilder(table, all_reduce), is_exact, may_pack
        self.n_plain, self.cells_a_row, self.is_on_cluster = table.n_plain, table.cells_a_row, all_reduce is not None
        features = table.features
        self.n_bins, self.bin_starts, self.usual_bins = features.n_bins, features.starts, features.usual_bins
        self.lows, self.highs, self.lopsided = features.lows, features.highs, features.lopsided
        self.column_of, self.all_bins, self.member_bins = table.column_of, range(256), None
        if table.spread:
            self.member_bins, self.member_slots = table.spread[:2]
            self.spread_starts, self.spread_members, self.spread_bins = table.spread[2:]
        if all_reduce:
            n_rows = np.array([self.n_rows], float)
            all_reduce(n_rows)
            self.total_rows, self.max_batch = int(n_rows[0]), MAX_BATCH

    cdef WordForm word_form(self, const SumsLayout* layout) noexcept:
        if layout.form == OUTPUT_PAIRS:
            return OUTPUT_PAIR_WORDS
        if layout.form >= CLASSES:
            return OUTPUT_WORDS if layout.form == OUTPUTS else CLASS_WORDS
        if layout.min_weight:  # that limit is to be met exactly
            return WEIGHED_WORDS if reads_hessian(layout.kind) else PAIR_WORDS
        return PACKED if self.may_pack and self.builder.by_column is not None else PAIR_WORDS

    cdef prepare(self, TreeSettings* tree, Cancellation cancellation, int n_threads):
        Splitter.prepare(self, tree, cancellation, n_threads)
        cdef int count_bits = int(self.total_rows).bit_length()
        cdef WordLayout words = word_layout(self.word_form(&tree.layout), &tree.layout, count_bits)
        cdef Py_ssize_t i, widest = 0, bin_size = words.per_bin * sizeof(uint64_t)
        cdef Chunk chunk
        self.builder.prepare(self, words)
        self.n_shards, self.state_size = self.builder.n_shards, self.builder.state_size
        for i in range(self.builder.n_chunks):
            chunk = self.builder.chunks[i]
            widest = max(widest, self.builder.columns[chunk.end].start - self.builder.columns[chunk.first].start)
        self.passing = <uint64_t**>self.reserve(2 * n_threads * sizeof(uint64_t*))
        self.members = self.passing + n_threads
        for i in range(n_threads):
            self.passing[i] = <uint64_t*>self.reserve(widest * bin_size)
            self.members[i] = <uint64_t*>self.reserve(BUNDLE_BINS * bin_size if self.member_bins is not None else 0)
        if self.is_on_cluster:
            self.message = <uint64_t*>self.reserve(MAX_BATCH * self.builder.n_words * sizeof(uint64_t))

    cdef void add_over_workers(self, double* sums, Py_ssize_t n) noexcept nogil:
        self.builder.add_over_workers(sums, n, False)

    # Histograms

    cdef uint64_t* passing_histogram(self, Chunk chunk, int worker) noexcept nogil:
        """The address of a histogram that is not kept. Only this chunk's part of it exists."""
        return self.passing[worker] - self.builder.columns[chunk.first].start * <Py_ssize_t>self.builder.words.per_bin

    cdef void spread_bundle(self, Py_ssize_t column, WordLayout words, const uint64_t* histogram, const int* occupied,
                            int n, const uint64_t* totals, uint8_t* touched, int worker) noexcept nogil:
        """Write the histograms of a bundle's features to `members`, for those that are or become `touched`.

        Each combination is added to the features that it takes off their usual bin. The usual bins are the rest. A
        feature that is touched already must start empty.
        """
        cdef const BinColumn* bundle = &self.builder.columns[column]
        cdef Py_ssize_t i, k, bin, feature, member, per_bin = words.per_bin
        cdef uint64_t* members = self.members[worker]
        cdef uint64_t* bins
        cdef uint64_t* usual
        for i in range(n):
            if rows_in_bin(words, histogram + occupied[i] * per_bin) == 0:
                continue
            bin = bundle.start + occupied[i]
            for k in range(self.spread_starts[bin], self.spread_starts[bin + 1]):
                member = self.spread_members[k]
                feature = bundle.first_feature + member
                bins = members + self.member_slots[feature] * per_bin
                if not touched[member]:
                    touched[member] = True
                    memset(bins, 0, (self.n_bins[feature] + 1) * per_bin * sizeof(uint64_t))
                add_words(bins + self.spread_bins[k] * per_bin, histogram + occupied[i] * per_bin, per_bin)
        for member in range(bundle.n_features):
            if touched[member]:
                feature = bundle.first_feature + member
                bins = members + self.member_slots[feature] * per_bin
                usual = bins + self.usual_bins[feature] * per_bin
                memcpy(usual, totals, per_bin * sizeof(uint64_t))
                for bin in range(self.n_bins[feature] + 1):
                    if bin != self.usual_bins[feature]:
                        subtract_words(usual, bins + bin * per_bin, per_bin)

    # Holding a node's rows

    cdef void take_rows(self, Node* root, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        self.builder.take_rows(root, rows, n, self.n_threads)
        root.size = self.read_totals(root)

    cdef Py_ssize_t read_totals(self, Node* node) noexcept nogil:
        return read_bin(self.builder.words.form, self.builder.words, state_of(node).units, &self.tree.layout,
                        totals_of(node), node.sums)

    cdef const int32_t* rows_of(self, const Node* node, int shard, Py_ssize_t* n) noexcept nogil:
        cdef Segment segment = segments_of(node, self.builder.words)[shard]
        n[0] = segment.n
        return &self.builder.rows[segment.start]

    # Applying a split

    cdef void set_threshold(self, Node* node) noexcept nogil:
        """Midway between the node's nearest values on either side, but never inside a bin, so that a row's bin tells
        its side even if the tree was not grown on it. `below` becomes the last bin on the left."""
        cdef Split* split = &node.split
        cdef const double* lows = &self.lows[self.bin_starts[split.feature]]
        cdef const double* highs = &self.highs[self.bin_starts[split.feature]]
        cdef Py_ssize_t middle, above = split.above
        if above == self.n_bins[split.feature]:  # only NaN goes right
            node.threshold, split.below = INFINITY, above - 1
            return
        node.threshold = between(highs[split.below], lows[above])
        if self.tree.draws_thresholds and highs[split.below] <= split.drawn < lows[above]:
            node.threshold = split.drawn
        while split.below + 1 < above:
            middle = (split.below + above) // 2
            if lows[middle] <= node.threshold:
                split.below = middle
            else:
                above = middle
        if node.threshold < highs[split.below]:
            node.threshold = between(highs[split.below], lows[above])

    cdef void find_sides(self, const Node* node, uint8_t* goes_left) noexcept nogil:
        """Write whether each bin of the split's column goes left."""
        cdef const Split* split = &node.split
        cdef Py_ssize_t bin, feature = split.feature, n_bins = self.n_bins[feature], column = self.column_of[feature]
        cdef bint missing_left = split.missing == LEFT
        cdef uint8_t of_feature[256]
        cdef bint is_bundle = self.builder.columns[column].n_features > 1
        cdef uint8_t* sides = &of_feature[0] if is_bundle else goes_left
        if self.categorical[feature]:  # a category that the node has not seen goes with NaN
            for bin in range(n_bins):
                sides[bin] = missing_left != has_category(split.categories[missing_left],
                                                          <int>self.lows[self.bin_starts[feature] + bin])
        else:
            for bin in range(256):
                sides[bin] = <uint8_t>bin <= <uint8_t>split.below
        sides[n_bins] = missing_left
        if is_bundle:
            for bin in range(self.builder.columns[column].n_bins):
                goes_left[bin] = sides[self.member_bins[feature, bin]]

    cdef bint holds_all(self, Node** splits, Py_ssize_t n_splits) noexcept nogil:
        """Whether the tree has splits, and another splitter has taken over none of its nodes."""
        cdef Py_ssize_t i
        for i in range(2 * n_splits):
            if splits[i // 2].children[i % 2].splitter != <void*>self:
                return False
        return n_splits > 0

    cdef bint route_all_rows(self, Node** splits, Py_ssize_t n_splits, uint16_t* leaf_of_row) noexcept nogil:
        cdef Routing job
        cdef RoutedSplit* routed
        cdef const Split* split
        cdef const BinColumn* column
        cdef Py_ssize_t i, lowest
        if n_splits > MAX_ROUTED_SPLITS or self.builder.by_column is None or not self.holds_all(splits, n_splits):
            return False
        job.n_splits, job.n_rows, job.leaf_of_row = n_splits, self.n_rows, leaf_of_row
        for i in range(n_splits):
            routed, split = &job.splits[i], &splits[i].split
            column = &self.builder.columns[self.column_of[split.feature]]
            routed.bins = &self.builder.by_column[column.place, 0]
            routed.children[0], routed.children[1] = splits[i].children[0].index, splits[i].children[1].index
            routed.is_threshold = column.n_features == 1 and not self.categorical[split.feature]
            # The shift wraps the lowest bin to -128. If NaN goes left, that is NaN's.
            lowest = self.n_bins[split.feature] if split.missing == LEFT else 0
            routed.shift, routed.limit = <int8_t>(128 - lowest), <int8_t>(128 - lowest + split.below)
            self.find_sides(splits[i], routed.goes_left)
        share_out(route_task, &job, (self.n_rows - 1) // (ROUTED_BLOCKS * ROUTED_ROWS) + 1, 0, self.n_threads)
        return True

    cdef bint deal_all_rows(self, Node** splits, Py_ssize_t n_splits) noexcept nogil:
        cdef uint8_t goes_left[256]
        cdef Py_ssize_t i
        if not self.holds_all(splits, n_splits):
            return False
        self.builder.list_all_rows(splits[0], self.n_threads)
        for i in range(n_splits):
            self.find_sides(splits[i], goes_left)
            self.builder.partition(splits + i, 1, self.column_of[splits[i].split.feature], goes_left, 0, self.n_threads)
        return True
