"""Finding a node's best split in its histograms. histogram_splitter.pyx decides how those are made and kept."""
cimport cython
from libc.math cimport INFINITY, isinf
from libc.string cimport memcpy, memset

from fastboost._core.common.criteria cimport NEWTON
from fastboost._core.common.thread_pool cimport Cancellation
from fastboost._core.simd cimport f64x4
from fastboost._core.simd.vector cimport larger, smaller
from fastboost._core.trees.gains cimport gains_along
from fastboost._core.trees.histogram_bounds cimport bound_gains, can_bound
from fastboost._core.trees.histogram_builder cimport BinColumn, Segment, segments_of, state_of, totals_of
from fastboost._core.trees.histograms cimport AT_ONCE, list_seen
from fastboost._core.trees.node cimport LEFT, RIGHT, UNSEEN, MissingSide, Split, TreeSettings
from fastboost._core.trees.screening cimport MAX_SCREENED_ROWS, SCREENED_ROWS, best_gains
from fastboost._core.trees.splitter cimport (
    Workspace, first_tie, lot_of, lowest_tie, open_feature, random_threshold, start_left,
)
from fastboost._core.trees.sums cimport CLASSES, set_form
from fastboost._core.trees.words cimport (
    CLASS_WORDS, PACKED, PAIR_WORDS, add_words, clear_bin, load_row, read_bin, read_bins, read_pair, rows_in_bin,
    units_in_bin, word_layout,
)


cdef double[256] BIN_NUMBERS = list(range(256))


@cython.no_gc_clear
cdef class HistogramSearch(BinSplitter):
    cdef prepare(self, TreeSettings* tree, Cancellation cancellation, int n_threads):
        BinSplitter.prepare(self, tree, cancellation, n_threads)
        cdef Py_ssize_t bin_size = self.builder.words.per_bin * sizeof(uint64_t), n_columns = self.builder.n_columns + 4
        cdef SearchWorkspace* own
        cdef int worker
        self.own = <SearchWorkspace*>self.reserve(self.n_threads * sizeof(SearchWorkspace))
        for worker in range(self.n_threads):
            own = &self.own[worker]
            own.scratch = <uint64_t*>self.reserve(AT_ONCE * 260 * bin_size)
            own.bounds = <double*>self.reserve(n_columns * sizeof(double))
            own.cut_gains = <double*>self.reserve((self.n_plain + 4) * SCREENED_ROWS * sizeof(double))
            own.thresholds = <double*>self.reserve(n_columns * sizeof(double))
            own.cuts = <double*>self.reserve(n_columns * sizeof(double))
            own.candidates = <int32_t*>self.reserve(n_columns * sizeof(int32_t))
            own.class_places = <int32_t*>self.reserve(self.tree.layout.padded * sizeof(int32_t))
            own.present_totals = <uint64_t*>self.reserve(bin_size)
            own.left_words = <uint64_t*>self.reserve(bin_size)
            own.present_sums = <double*>self.reserve(self.tree.layout.width * sizeof(double))

    cdef void open_reading(self, Node* node, int sibling, bint drops_classes, int worker,
                           int n_threads) noexcept nogil:
        """Begin a node's search. Only histograms that `count_and_search` makes can leave classes out."""
        cdef WordLayout words = self.builder.words
        cdef double tolerance = 1e-12
        cdef int i
        if not self.is_exact and words.form != PACKED:
            # A row of weight 2 and two rows of weight 1 may be rounded a unit apart, and that must not break a tie.
            tolerance = larger(tolerance, smaller(16 / larger(units_in_bin(words, totals_of(node)), 1), 1e-10))
        self.open_search(node, sibling, tolerance, worker, n_threads)
        for i in range(worker, worker + n_threads):
            self.own[i].readings[sibling] = Reading(words, state_of(node).units, totals_of(node), node.size, NULL)
            if drops_classes and words.form == CLASS_WORDS and words.per_bin > 4:
                self.drop_absent_classes(node, i)

    cdef void drop_absent_classes(self, const Node* node, int worker) noexcept nogil:
        """A small node has few of the classes, and its search is that much quicker without the others."""
        cdef SearchWorkspace* own = &self.own[worker]
        cdef Reading* reading = &own.readings[0]
        cdef Search* search = &self.workspaces[worker].searches[0]
        cdef const uint64_t* totals = totals_of(node)
        cdef int k, n_present = 0
        clear_bin(own.present_totals, reading.words.per_bin)
        for k in range(self.tree.layout.n_outputs):
            own.class_places[k], own.present_totals[n_present] = n_present, totals[k]
            n_present += totals[k] != 0
        set_form(&search.layout, CLASSES, n_present)
        reading.words = word_layout(CLASS_WORDS, &search.layout, reading.words.count_bits)
        reading.totals, reading.class_places, search.whole = own.present_totals, own.class_places, own.present_sums
        read_bin(CLASS_WORDS, reading.words, reading.units, &search.layout, reading.totals, own.present_sums)

    cdef void search_chunk(self, Chunk chunk, const uint64_t* histogram, int sibling, int worker) noexcept nogil:
        """The column with the highest bound goes first. Its gain then rules most of the others out."""
        cdef SearchWorkspace* own = &self.own[worker]
        cdef const Search* search = &self.workspaces[worker].searches[sibling]
        cdef const BinColumn* column
        cdef Py_ssize_t i, k, best = 0, n = self.bound_columns(chunk, histogram, sibling, worker)
        for i in range(n):
            best = i if own.bounds[best] < own.bounds[i] < INFINITY else best
        for i in range(n):
            k = best if i == 0 else 0 if i == best else i
            if own.bounds[k] >= search.floor:
                column = &self.builder.columns[own.candidates[k]]
                self.search_column(own.candidates[k], histogram + column.start * <Py_ssize_t>self.builder.words.per_bin,
                                   self.all_bins, column.n_bins, sibling, worker)

    cdef Py_ssize_t bound_columns(self, Chunk chunk, const uint64_t* histogram, int sibling, int worker) noexcept nogil:
        """List the columns that could split the node, with a bound on each one's gain. Returns how many there are."""
        cdef SearchWorkspace* own = &self.own[worker]
        cdef Reading reading = own.readings[sibling]
        cdef const BinColumn* columns = self.builder.columns
        cdef const BinColumn* column
        cdef const uint64_t* histograms[4]
        cdef int n_bins[4]
        cdef Py_ssize_t i, j, n = 0, n_plain = 0, most_in_a_bin = reading.size - <Py_ssize_t>self.tree.layout.min_rows
        for i in range(chunk.first, chunk.end):
            j = (columns[i].start + columns[i].usual_bin) * <Py_ssize_t>reading.words.per_bin
            own.candidates[n] = <int32_t>i
            n += rows_in_bin(reading.words, histogram + j) <= most_in_a_bin
            n_plain = n if i < self.n_plain else n_plain
        if not can_bound(&self.tree.layout, reading.words) or self.tree.draws_thresholds:
            n_plain = 0
        for i in range(0, n_plain, 4):
            for j in range(4):
                column = &columns[own.candidates[min(i + j, n_plain - 1)]]
                histograms[j], n_bins[j] = histogram + 2 * <Py_ssize_t>column.start, column.n_bins
            bound_gains(&self.tree.layout, reading.words, reading.units, reading.totals, histograms, n_bins,
                        own.bounds + i)
        for i in range(n_plain, n):
            own.bounds[i] = INFINITY
        return n

    cdef int count_and_search(self, Node* node, const int32_t* columns, int n, bint notes_constants,
                              int worker) noexcept nogil:
        """Search a few columns of a node that has no histogram, visiting only the bins that its rows are in.

        Returns how many of them vary.
        """
        cdef SearchWorkspace* own = &self.own[worker]
        cdef const Reading* reading = &own.readings[0]
        cdef uint64_t* histograms[AT_ONCE]
        cdef int i, j, feature, n_occupied, n_varying = 0, per_bin = reading.words.per_bin
        for j in range(n):
            histograms[j] = own.scratch + 260 * j * per_bin
        self.builder.count_columns(node, columns, n, reading.words, reading.class_places, histograms, <int8_t*>own.seen)
        for j in range(n):
            n_occupied = list_seen(own.seen[j], self.builder.columns[columns[j]].n_bins, own.occupied)
            feature = self.builder.columns[columns[j]].first_feature
            if n_occupied > 1:
                n_varying += self.search_column(columns[j], histograms[j], own.occupied, n_occupied, 0, worker)
            elif notes_constants and feature < 256:
                state_of(node).constant[feature >> 6] |= <uint64_t>1 << (feature & 63)
            for i in range(n_occupied):
                clear_bin(histograms[j] + own.occupied[i] * per_bin, per_bin)
        return n_varying

    cdef bint search_column(self, Py_ssize_t column, const uint64_t* histogram, const int* occupied, int n, int sibling,
                            int worker) noexcept nogil:
        """Only the `occupied` bins can hold rows. Returns False if a single feature turns out not to vary."""
        if self.builder.columns[column].n_features > 1:
            self.search_bundle(column, histogram, occupied, n, sibling, worker)
            return True
        return self.search_feature(self.builder.columns[column].first_feature, histogram, occupied, n, sibling, worker)

    cdef void search_bundle(self, Py_ssize_t column, const uint64_t* histogram, const int* occupied, int n, int sibling,
                            int worker) noexcept nogil:
        cdef const BinColumn* bundle = &self.builder.columns[column]
        cdef const Reading* reading = &self.own[worker].readings[sibling]
        cdef Py_ssize_t feature, member
        cdef const uint64_t* bins
        cdef uint8_t touched[256]
        memset(touched, 0, bundle.n_features)
        self.spread_bundle(column, reading.words, histogram, occupied, n, reading.totals, touched, worker)
        for member in range(bundle.n_features):
            if touched[member]:
                feature = bundle.first_feature + member
                bins = self.members[worker] + self.member_slots[feature] * reading.words.per_bin
                self.search_feature(feature, bins, self.all_bins, self.n_bins[feature] + 1, sibling, worker)

    cdef bint search_feature(self, Py_ssize_t feature, const uint64_t* histogram, const int* occupied, int n,
                             int sibling, int worker) noexcept nogil:
        """Offer a feature's best split. Returns whether it varies, and may be used."""
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef Search* search = &workspace.searches[sibling]
        cdef const Reading* reading = &self.own[worker].readings[sibling]
        cdef int* bins = self.own[worker].bins
        cdef Split* split
        cdef MissingSide missing
        cdef double gain
        cdef int i, missing_left
        if not open_feature(self.tree, search, feature):
            return False
        if self.tree.draws_thresholds and not self.categorical[feature]:
            return self.search_drawn_cut(feature, histogram, occupied, n, sibling, worker)
        n = read_bins(reading.words, reading.units, &search.layout, histogram, occupied, n, workspace.items, bins)
        if n < 2:
            return False
        cdef bint has_missing = bins[n - 1] == self.n_bins[feature]
        if self.categorical[feature]:
            for i in range(n - has_missing):
                workspace.categories[i] = <int>self.lows[self.bin_starts[feature] + bins[i]]
            workspace.categories[n - has_missing] = -1
            self.search_categories(workspace, search, feature, n)
            return True
        for missing_left in range(1 + has_missing):
            start_left(&search.layout, workspace.left,
                       workspace.items + (n - 1) * search.layout.width if missing_left else NULL)
            gain = gains_along(&search.layout, workspace.items, n - 1 - missing_left, search.whole, workspace.left,
                               workspace.right, workspace.gains)
            split = self.offer(search, feature, gain) if gain >= search.floor else NULL
            if split:
                i, missing = first_tie(search, workspace.gains, gain), LEFT if missing_left else RIGHT
                split.below, split.above, split.missing = bins[i], bins[i + 1], missing if has_missing else UNSEEN
        return True

    cdef bint search_drawn_cut(self, Py_ssize_t feature, const uint64_t* histogram, const int* occupied, int n,
                               int sibling, int worker) noexcept nogil:
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef Search* search = &workspace.searches[sibling]
        cdef const Reading* reading = &self.own[worker].readings[sibling]
        cdef const double* lows = &self.lows[self.bin_starts[feature]]
        cdef uint64_t* left = self.own[worker].left_words
        cdef int* bins = self.own[worker].bins
        cdef Py_ssize_t per_bin = reading.words.per_bin
        cdef int i, missing_left, n_bins = 0, n_left = 1
        cdef Split* split
        for i in range(n):
            bins[n_bins] = occupied[i]
            n_bins += rows_in_bin(reading.words, histogram + occupied[i] * per_bin) > 0
        if n_bins < 2:
            return False
        cdef bint has_missing = bins[n_bins - 1] == self.n_bins[feature]
        cdef int last = n_bins - 1 - has_missing
        cdef double threshold = self.draw_threshold(search, feature, bins[0], bins[last])
        memcpy(left, histogram + bins[0] * per_bin, per_bin * sizeof(uint64_t))
        while n_left < last and lows[bins[n_left]] <= threshold:
            add_words(left, histogram + bins[n_left] * per_bin, per_bin)
            n_left += 1
        for missing_left in range(1 + has_missing):
            if missing_left:
                add_words(left, histogram + bins[n_bins - 1] * per_bin, per_bin)
            read_bin(reading.words.form, reading.words, reading.units, &search.layout, left, workspace.items)
            start_left(&search.layout, workspace.left, NULL)
            split = self.offer(search, feature, gains_along(&search.layout, workspace.items, 1, search.whole,
                                                            workspace.left, workspace.right, workspace.gains))
            if split:
                split.below, split.above, split.drawn = bins[n_left - 1], bins[n_left], threshold
                split.missing = (LEFT if missing_left else RIGHT) if has_missing else UNSEEN
        return True

    cdef double draw_threshold(self, const Search* search, Py_ssize_t feature, int first, int last) noexcept nogil:
        """Evenly from the values of some bins. The bin that it falls in goes left, unless it is the last."""
        cdef const double* lows = &self.lows[self.bin_starts[feature]]
        cdef const double* highs = &self.highs[self.bin_starts[feature]]
        return random_threshold(search, feature, highs[first] if isinf(lows[first]) else lows[first],
                                lows[last] if isinf(highs[last]) else highs[last])

    # Tiny nodes; see screening.pxd

    cdef Py_ssize_t most_screened_rows(self) noexcept nogil:
        if (not can_bound(&self.tree.layout, self.builder.words) or self.tree.constraints.directions
                or self.tree.layout.min_weight or self.tree.n_drawn < self.n_features or self.n_plain < 2):
            return 0
        return MAX_SCREENED_ROWS if self.tree.draws_thresholds else SCREENED_ROWS

    cdef void screen_and_search(self, Node* node, int worker) noexcept nogil:
        """Offer the best of the plain columns, and search those that the screen cannot judge."""
        cdef SearchWorkspace* own = &self.own[worker]
        cdef const Search* search = &self.workspaces[worker].searches[0]
        cdef WordLayout words = self.builder.words
        cdef int32_t rows[MAX_SCREENED_ROWS]
        cdef uint64_t spare[2]
        cdef Screen screen
        cdef Segment segment
        cdef double best = -1e300
        cdef uint64_t lot, best_lot = 0
        cdef int i, shard, n = 0, winner = -1
        for shard in range(self.n_shards):
            segment = segments_of(node, words)[shard]
            for i in range(segment.n):
                rows[n] = self.builder.rows[segment.start + i]
                read_pair(words, state_of(node).units, load_row(PACKED if words.form == PACKED else PAIR_WORDS, words,
                                                                self.builder.row_words, rows[n], NULL, spare),
                          &screen.gradients[n], &screen.hessians[n])
                n += 1
        read_pair(words, state_of(node).units, totals_of(node), &screen.gradient, &screen.hessian)
        screen.n_rows, screen.min_rows, screen.penalty = n, search.layout.min_rows, search.layout.penalty
        screen.penalty.l2 *= search.layout.kind == NEWTON
        for i in range(0, self.n_plain, 4):
            self.screen_columns(node, &screen, rows, i, worker)
        for i in range(self.n_plain):
            best = larger(best, own.bounds[i] if own.bounds[i] < INFINITY else best)
        best, n = lowest_tie(search, best), 0
        for i in range(self.builder.n_columns):
            if i >= self.n_plain or own.bounds[i] == INFINITY:
                own.candidates[n], n = i, n + 1
            else:
                lot = lot_of(node, self.builder.columns[i].first_feature)
                if (own.bounds[i] >= best) & (lot >= best_lot):
                    winner, best_lot = i, lot
        if winner >= 0:
            self.offer_screened(node, rows, winner, worker)
        for i in range(0, n, 4):
            self.count_and_search(node, own.candidates + i, min(<int>AT_ONCE, n - i), False, worker)

    cdef void screen_columns(self, const Node* node, Screen* screen, const int32_t* rows, int first,
                             int worker) noexcept nogil:
        """Write the gains of four columns as their bounds. One with NaN here, or an infinite cut, gets none."""
        cdef const Search* search = &self.workspaces[worker].searches[0]
        cdef double* bounds = self.own[worker].bounds + first
        cdef double* gains = self.own[worker].cut_gains + first * SCREENED_ROWS
        cdef double* thresholds = self.own[worker].thresholds + first
        cdef double* cuts = self.own[worker].cuts + first
        cdef const uint8_t* bins[4]
        cdef const double* keys[4]  # by bin. A random threshold is compared with the bins' lowest values.
        cdef int lowest[4]
        cdef int highest[4]
        cdef double four[4]
        cdef Py_ssize_t i, j, feature, stride, n = min(4, self.n_plain - first)
        cdef int bin
        for j in range(4):
            feature = self.builder.columns[first + min(j, n - 1)].first_feature
            bins[j], lowest[j], highest[j] = self.builder.bins_of(node, first + min(j, n - 1), &stride), 255, 0
            keys[j] = &self.lows[self.bin_starts[feature]] if self.tree.draws_thresholds else &BIN_NUMBERS[0]
        for i in range(screen.n_rows):
            for j in range(4):
                bin = bins[j][rows[i] * stride]
                four[j], lowest[j], highest[j] = keys[j][bin], min(lowest[j], bin), max(highest[j], bin)
            f64x4.store(screen.keys[i], f64x4.of(four[0], four[1], four[2], four[3]))
        if self.tree.draws_thresholds:
            for j in range(n):
                feature = self.builder.columns[first + j].first_feature
                thresholds[j] = self.draw_threshold(search, feature, lowest[j], highest[j])
                cuts[j] = smaller(thresholds[j], keys[j][max(lowest[j], highest[j] - 1)])
            f64x4.store(bounds, best_gains(screen, cuts, 1, gains))
        else:
            f64x4.store(bounds, best_gains(screen, screen.keys[0], screen.n_rows, gains))
        for j in range(n):
            feature = self.builder.columns[first + j].first_feature
            if search.is_allowed and not search.is_allowed[feature]:
                bounds[j] = -INFINITY
            elif highest[j] == self.n_bins[feature] or (self.tree.draws_thresholds and isinf(cuts[j])):
                bounds[j] = INFINITY

    cdef void offer_screened(self, const Node* node, const int32_t* rows, int column, int worker) noexcept nogil:
        """Offer the split that `search_feature` would find in a screened column."""
        cdef Search* search = &self.workspaces[worker].searches[0]
        cdef const double* gains = self.own[worker].cut_gains + column // 4 * 4 * SCREENED_ROWS + column % 4
        cdef Py_ssize_t i, stride, feature = self.builder.columns[column].first_feature
        cdef const uint8_t* bins = self.builder.bins_of(node, column, &stride)
        cdef const double* lows = &self.lows[self.bin_starts[feature]]
        cdef double floor = lowest_tie(search, self.own[worker].bounds[column])
        cdef int bin, below = 0 if self.tree.draws_thresholds else 255, above = 255
        for i in range(node.size):
            bin = bins[rows[i] * stride]
            if self.tree.draws_thresholds:
                below = max(below, bin * (lows[bin] <= self.own[worker].cuts[column]))
            else:
                below = min(below, bin | 255 * (gains[4 * i] < floor))
        for i in range(node.size):
            bin = bins[rows[i] * stride]
            above = min(above, bin | 255 * (bin <= below))
        cdef Split* split = self.offer(search, feature, self.own[worker].bounds[column])
        if split:
            split.below, split.above, split.missing = below, above, UNSEEN
            split.drawn = self.own[worker].thresholds[column]
