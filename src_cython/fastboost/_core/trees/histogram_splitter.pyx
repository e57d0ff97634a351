"""The search for trees over bins of at most 255 a feature.

A column of codes holds one feature's bins, or the combinations that occur among several features of few values.
Large nodes keep their bin tallies, so that the larger child's are the parent's less the smaller's. Small nodes tally
into scratch space and visit only the bins that they touch. Rows that no bin can part go to the exact search.
"""
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fastboost._core.trees.histograms cimport is_constant, list_seen, tally_columns
from fastboost._core.stumps.columns cimport GROUP, between
from fastboost._core.common.criteria cimport NEWTON, tie_floor
from fastboost._core.trees.partition cimport part_rows
from fastboost._core.trees.histogram_bounds cimport can_screen, screen
from fastboost._core.trees.sorted_splitter cimport SortedSplitter
from fastboost._core.trees.splitter cimport Choice, Workspace, Node, first_to_reach, start_left
from fastboost._core.trees.sums cimport CLASSES, Layout, SumsLayout, add, clear, gains_along, weight_of
from fastboost._core.common.thread_pool cimport run


cdef inline void move_first(double** source, double** target) noexcept nogil:
    """Between two chains of blocks, each of which starts with the address of the next."""
    cdef double* block = source[0]
    source[0] = (<double**>block)[0]
    (<double**>block)[0] = target[0]
    target[0] = block


cdef inline void note_constant(Node* node, Py_ssize_t feature) noexcept nogil:
    if feature < 256:
        node.constant[feature >> 6] |= <uint64_t>1 << (feature & 63)


cdef void search_task(void* job, Py_ssize_t index, int worker) noexcept nogil:
    (<HistogramSplitter>(<Job*>job).splitter).search_panel(<Job*>job, index, worker)


@cython.final
@cython.no_gc_clear
cdef class HistogramSplitter(SortedSplitter):
    def __init__(self, table):
        SortedSplitter.__init__(self, table)
        bins = table.bins
        self.codes, self.panels, self.code_starts = bins.codes, bins.panels, bins.code_starts
        self.n_bins, self.bin_starts = bins.n_bins, bins.bin_starts
        self.column_of, self.member_starts = bins.column_of, bins.member_starts
        self.slots, self.usual_bins, self.bin_of = bins.slots, bins.usual_bins, bins.bin_of
        self.spread_starts, self.spread_members, self.spread_bins = bins.spread
        self.lows, self.highs, self.divisible = bins.lows, bins.highs, bins.divisible
        self.lopsided, self.is_even = bins.lopsided, bins.is_even
        self.n_columns = len(bins.code_starts) - 1

    def __dealloc__(self):
        cdef int worker
        cdef double* bins
        for worker in range(self.n_threads if self.scratch else 0):
            while self.workspaces[worker].spare_bins:
                bins = self.workspaces[worker].spare_bins
                self.workspaces[worker].spare_bins = (<double**>bins)[0]
                free((<void**>bins - 1)[0])

    cdef prepare(self, SumsLayout t, int n_threads):
        SortedSplitter.prepare(self, t, n_threads)
        cdef Scratch* scratch = <Scratch*>self.reserve(n_threads * sizeof(Scratch))
        cdef int worker
        for worker in range(n_threads):
            scratch[worker].tallies = <double*>self.reserve(GROUP * 260 * t.width * sizeof(double))
        self.scratch, self.bins_size = scratch, self.code_starts[self.n_columns] * t.width
        # From here up, tallying the rows costs more than a pass over all the bins.
        self.stored_from = self.code_starts[self.n_columns] // self.n_columns
        self.stored_from = 16 + self.stored_from * (1 + t.width // 8 if t.layout == CLASSES else 1)

    cdef void plant(self, Node* root) noexcept nogil:
        """Deal the spare tallies out again: one thread takes and another returns them, so they would pile up."""
        cdef double* spare = NULL
        cdef int worker
        for worker in range(self.n_threads):
            while self.workspaces[worker].spare_bins:
                move_first(&self.workspaces[worker].spare_bins, &spare)
        worker = 0
        while spare:
            move_first(&spare, &self.workspaces[worker].spare_bins)
            worker = (worker + 1) % self.n_threads

    cdef void take_bins(self, Node* node, int worker) noexcept nogil:
        cdef char* block
        node.bins, node.bins_scale = self.workspaces[worker].spare_bins, weight_of(&self.t, node.tally)
        if node.bins:
            self.workspaces[worker].spare_bins = (<double**>node.bins)[0]
            return
        block = <char*>self.allocate(self.bins_size * sizeof(double) + 128)
        if block:
            node.bins = <double*>(block + 64 - (<size_t>block & 63))
            (<void**>node.bins - 1)[0] = block

    cdef void release(self, Node* node, int worker) noexcept nogil:
        SortedSplitter.release(self, node, worker)
        if node.bins:
            (<double**>node.bins)[0] = self.workspaces[worker].spare_bins
            self.workspaces[worker].spare_bins, node.bins = node.bins, NULL

    cdef void search(self, Node* parent, Node* small, Node* large, int wanted, int worker,
                     int n_threads) noexcept nogil:
        if parent and parent.is_exact:
            SortedSplitter.search(self, parent, small, large, wanted, worker, n_threads)
            return
        # A child far lighter than the rows that were tallied would be lost in the rounding of a subtraction.
        cdef bint subtract = (wanted & 2 and parent.bins and large.n >= self.stored_from
                              and weight_of(&self.t, large.tally) > 1e-3 * parent.bins_scale)
        if subtract:
            large.bins, large.bins_scale, parent.bins = parent.bins, parent.bins_scale, NULL
            self.search_bins(Job(<void*>self, small, large, wanted, True), worker, n_threads)
        else:
            if wanted & 1:
                self.search_bins(Job(<void*>self, small, NULL, 1, False), worker, n_threads)
            if wanted & 2:
                self.gather(large, True, n_threads)
                self.search_bins(Job(<void*>self, large, NULL, 1, False), worker, n_threads)
        cdef int sibling
        cdef Node* node
        for sibling in range(2 if self.divisible and self.t.kind != NEWTON and self.t.min_rows <= 1 else 0):
            node = large if sibling else small
            if wanted >> sibling & 1 and node.choice.feature < 0 and self.t.min_weight == 0:
                self.sort_node(node, worker)
                self.search_sorted(node, worker, n_threads)

    cdef void search_bins(self, Job job, int worker, int n_threads) noexcept nogil:
        cdef Py_ssize_t index
        cdef bint draws = self.n_drawn < self.n_features, stores = job.small.n >= self.stored_from
        self.open_search(worker, n_threads)
        if self.panels is None or (draws and not (stores or job.subtract)):
            self.search_drawn(job.small, worker)
            self.close_search(job.small, 0, worker, 1)
            return
        if stores or draws:
            self.take_bins(job.small, worker)
        if n_threads > 1:
            run(search_task, &job, self.panels.shape[0], n_threads)
        else:
            for index in range(self.panels.shape[0]):
                search_task(&job, index, worker)
        if draws:
            if job.wanted & 1 and job.small.bins:
                self.search_stored(job.small, worker)
            if job.subtract:
                self.search_stored(job.large, worker)
            return
        self.close_search(job.small, 0, worker, n_threads)
        if job.subtract:
            self.close_search(job.large, 1, worker, n_threads)

    cdef void search_stored(self, Node* node, int worker) noexcept nogil:
        """Draw features, and search them in the node's `bins`. No two may share a column."""
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef Py_ssize_t bin, n_used, number = 0, n_tried = 0, feature = self.draw(workspace, node, 0, 0)
        cdef double noise = 1e-13 * weight_of(&self.t, node.tally)
        cdef const double* tallies
        self.open_search(worker, 1)
        while feature >= 0:
            tallies, bin, n_used = node.bins + self.code_starts[feature] * <Py_ssize_t>self.t.width, 0, 0
            while n_used < 2 and bin <= self.n_bins[feature]:
                n_used, bin = n_used + (weight_of(&self.t, tallies + bin * self.t.width) > noise), bin + 1
            if n_used == 2:
                self.search_feature(workspace, node, 0, feature, tallies, self.counting, self.n_bins[feature] + 1)
            number, n_tried = number + 1, n_tried + (n_used == 2)
            feature = self.draw(workspace, node, number, n_tried)
        self.close_search(node, 0, worker, 1)

    cdef void search_drawn(self, Node* node, int worker) noexcept nogil:
        """Features are tallied a few at a time, but never more than are still wanted."""
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef Py_ssize_t features[GROUP]
        cdef Py_ssize_t n, wanted, number = 0, n_tried = 0, feature = 0
        while feature >= 0:
            n, wanted = 0, max(1, self.n_drawn - n_tried)
            wanted = 3 if wanted == 5 else min(wanted, <Py_ssize_t>GROUP)
            while wanted:
                feature, number = self.draw(workspace, node, number, n_tried), number + 1
                if feature < 0:
                    break
                if not self.is_spent(node, feature):
                    features[n], n, wanted = feature, n + 1, wanted - 1
            if n:
                n_tried += self.search_features(node, features, n, worker)

    cdef inline bint is_spent(self, Node* node, Py_ssize_t feature) noexcept nogil:
        """Whether a feature is constant here, as far as is known or quick to see."""
        if feature < 256 and node.constant[feature >> 6] >> (feature & 63) & 1:
            return True
        if self.lopsided[feature] and is_constant(&self.codes[feature, 0], &self.rows[node.start], node.n):
            note_constant(node, feature)
            return True
        return False

    cdef Py_ssize_t search_features(self, Node* node, const Py_ssize_t* features, Py_ssize_t n,
                                    int worker) noexcept nogil:
        """Returns how many of them vary."""
        cdef Scratch* scratch = &self.scratch[worker]
        cdef const int32_t* rows = &self.rows[node.start]
        cdef const double* statistics = self.in_order(node)
        cdef int8_t* seen = <int8_t*>scratch.seen
        cdef const uint8_t* codes[GROUP]
        cdef double* tallies[GROUP]
        cdef Py_ssize_t j, n_seen, n_varying = 0
        for j in range(n):
            codes[j], tallies[j] = &self.codes[features[j], 0], scratch.tallies + 260 * j * self.t.width
        if n == 1:
            tally_columns(&self.t, 1, False, codes, 1, rows, node.n, statistics, tallies, seen)
        elif n == 2:
            tally_columns(&self.t, 2, False, codes, 1, rows, node.n, statistics, tallies, seen)
        elif n == 3:
            tally_columns(&self.t, 3, False, codes, 1, rows, node.n, statistics, tallies, seen)
        else:
            tally_columns(&self.t, 4, False, codes, 1, rows, node.n, statistics, tallies, seen)
        for j in range(n):
            n_seen = list_seen(scratch.seen[j], self.n_bins[features[j]] + 1, scratch.occupied)
            if n_seen > 1:
                self.search_feature(&self.workspaces[worker], node, 0, features[j], tallies[j], scratch.occupied,
                                    <int>n_seen)
                n_varying += 1
            else:
                note_constant(node, features[j])
            self.wipe(tallies[j], scratch.occupied, n_seen)
        return n_varying

    cdef const double* in_order(self, const Node* node) noexcept nogil:
        return &self.statistics[0, 0] if node.n == self.n_rows else &self.gathered[node.start, 0]

    cdef void wipe(self, double* tallies, const int* occupied, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        cdef Layout layout = self.t.layout
        cdef int width = self.t.width
        for i in range(n):
            clear(layout, width, tallies + occupied[i] * width)

    cdef void tally_panel(self, const Node* node, Py_ssize_t panel, double* bins, int worker) noexcept nogil:
        """Tally a panel's columns into their places in `bins`.

        A block of rows goes through all the groups, so that each row's codes come from memory once.
        """
        cdef const uint8_t* codes = &self.panels[panel, 0, 0]
        cdef const int32_t* rows = &self.rows[node.start]
        cdef const double* statistics = self.in_order(node)
        cdef const uint8_t* group
        cdef uint8_t* block = self.scratch[worker].block
        cdef double* unused = self.scratch[worker].tallies  # for the codes, all 0, that fill up the last group
        cdef double* tallies[GROUP]
        cdef Py_ssize_t i, j, first, size, done = 0, width = self.t.width, stride = self.panels.shape[2]
        cdef Py_ssize_t n_columns = min(stride, self.n_columns - panel * stride)
        cdef const int32_t* starts = &self.code_starts[panel * stride]
        cdef bint whole = node.n == self.n_rows
        memset(bins + starts[0] * width, 0, (starts[n_columns] - starts[0]) * width * sizeof(double))
        while done < node.n:
            size = min(<Py_ssize_t>BLOCK_ROWS, node.n - done)
            for i in range(0 if whole else size):  # a fixed size is quicker, though it may take in the next row
                memcpy(block + i * stride, codes + rows[done + i] * stride, PANEL)
            for first in range(0, n_columns, 4):
                for j in range(GROUP):
                    tallies[j] = bins + starts[first + j] * width if first + j < n_columns else unused
                group = (codes + done * stride if whole else block) + first
                tally_columns(&self.t, GROUP, True, &group, stride, NULL, size, statistics + done * self.t.row_width,
                              tallies, NULL)
            done += size
        clear(self.t.layout, <int>width, unused)

    cdef void search_panel(self, const Job* job, Py_ssize_t panel, int worker) noexcept nogil:
        cdef Py_ssize_t first, stride = self.panels.shape[2]
        if job.small.bins:
            self.tally_panel(job.small, panel, job.small.bins, worker)
        for first in range(0, min(stride, self.n_columns - panel * stride), 4):
            self.search_group(job, panel * stride + first, &self.panels[panel, 0, first], worker)

    cdef void search_group(self, const Job* job, Py_ssize_t first, const uint8_t* codes, int worker) noexcept nogil:
        """Search the columns from `first` on. A node with no `bins` is tallied here, into the scratch space."""
        cdef Scratch* scratch = &self.scratch[worker]
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef const Node* small = job.small
        cdef double* tallies[GROUP]
        cdef double* rests[GROUP]
        cdef const int32_t* starts = &self.code_starts[first]
        cdef Py_ssize_t i, j, n, n_columns = min(<Py_ssize_t>GROUP, self.n_columns - first)
        cdef int width = self.t.width
        for j in range(GROUP):
            i = starts[min(j, n_columns - 1)] * <Py_ssize_t>width
            tallies[j] = small.bins + i if small.bins else scratch.tallies + 260 * j * width
            rests[j] = job.large.bins + i if job.subtract else NULL
        if small.bins:
            if job.wanted & 1:
                self.search_dense(workspace, small, 0, first, tallies)
            for i in range((starts[n_columns] - starts[0]) * <Py_ssize_t>width if job.subtract else 0):
                rests[0][i] -= tallies[0][i]
        else:
            tally_columns(&self.t, GROUP, True, &codes, self.panels.shape[2], &self.rows[small.start], small.n,
                          self.in_order(small), tallies, <int8_t*>scratch.seen)
            for j in range(GROUP):
                n = list_seen(scratch.seen[j], starts[j + 1] - starts[j] if j < n_columns else 1, scratch.occupied)
                if job.wanted & 1 and j < n_columns:
                    self.search_column(workspace, small, 0, first + j, tallies[j], scratch.occupied, <int>n)
                for i in range(n if job.subtract and j < n_columns else 0):
                    add(self.t.layout, width, rests[j] + scratch.occupied[i] * width,
                        tallies[j] + scratch.occupied[i] * width, -1)
                self.wipe(tallies[j], scratch.occupied, n)
        if job.subtract:
            self.search_dense(workspace, job.large, 1, first, rests)

    cdef void search_dense(self, Workspace* workspace, const Node* node, int sibling, Py_ssize_t first,
                           double** tallies) noexcept nogil:
        """Search all the bins of a group's columns, the most promising first, unless screening rules them out."""
        cdef Py_ssize_t j, best, n_columns = min(<Py_ssize_t>GROUP, self.n_columns - first)
        cdef const int32_t* starts = &self.code_starts[first]
        cdef double limits[GROUP]
        if self.n_drawn < self.n_features:  # then they are searched once all are tallied
            return
        for j in range(GROUP):
            limits[j] = INFINITY
        if can_screen(&self.t) and self.is_even[first // GROUP]:
            screen(&self.t, tallies, starts[1] - starts[0] - 1, node.tally, limits)
        for _ in range(n_columns):
            best = 0
            for j in range(1, n_columns):
                best = j if limits[j] > limits[best] else best
            if limits[best] < workspace.floor[sibling]:
                return
            self.search_column(workspace, node, sibling, first + best, tallies[best], self.counting,
                               starts[best + 1] - starts[best])
            limits[best] = -INFINITY

    cdef void search_column(self, Workspace* workspace, const Node* node, int sibling, Py_ssize_t column, const double* tallies,
                            const int* occupied, int n) noexcept nogil:
        cdef Py_ssize_t first = self.member_starts[column], n_members = self.member_starts[column + 1] - first
        cdef Py_ssize_t i, k, member, feature, code, bin
        cdef uint8_t touched[256]
        cdef int width = self.t.width
        cdef Layout layout = self.t.layout
        cdef double* own
        cdef double* usual
        if n_members == 1:
            self.search_feature(workspace, node, sibling, first, tallies, occupied, n)
            return
        if n < 2:
            return
        # Spread each combination over the features that it takes off their usual bin.
        memset(touched, 0, n_members)
        for i in range(n):
            code = self.code_starts[column] + occupied[i]
            if weight_of(&self.t, tallies + occupied[i] * width) == 0:
                continue
            for k in range(self.spread_starts[code], self.spread_starts[code + 1]):
                member = self.spread_members[k]
                feature = first + member
                own = workspace.items + self.slots[feature] * width
                if not touched[member]:
                    touched[member] = True
                    memset(own, 0, (self.n_bins[feature] + 1) * width * sizeof(double))
                add(layout, width, own + self.spread_bins[k] * width, tallies + occupied[i] * width, 1)
        for member in range(n_members):
            if touched[member]:
                feature = first + member
                own = workspace.items + self.slots[feature] * width
                usual = own + self.usual_bins[feature] * width
                add(layout, width, usual, node.tally, 1)
                for bin in range(self.n_bins[feature] + 1):
                    if bin != self.usual_bins[feature]:
                        add(layout, width, usual, own + bin * width, -1)
                self.search_feature(workspace, node, sibling, feature, own, self.counting, self.n_bins[feature] + 1)

    cdef void search_feature(self, Workspace* workspace, const Node* node, int sibling, Py_ssize_t feature, const double* tallies,
                             const int* occupied, int n) noexcept nogil:
        cdef const SumsLayout* t = &self.t
        cdef const double* missing = tallies + self.n_bins[feature] * t.width
        cdef double gain, noise = 1e-13 * weight_of(t, node.tally)
        cdef int i, missing_left, n_kept = 0
        cdef Choice* choice
        if n < 2:
            return
        if self.categorical[feature]:
            for i in range(n):
                workspace.order[n_kept] = occupied[i]
                n_kept += weight_of(t, tallies + occupied[i] * t.width) > noise
            choice = self.search_categories(workspace, node, sibling, feature, tallies, n_kept) if n_kept > 1 else NULL
            if choice:
                memset(choice.left_bins, 0, sizeof(choice.left_bins))
                for i in range(choice.cut):
                    choice.left_bins[workspace.order[i] // 64] |= <uint64_t>1 << workspace.order[i] % 64
            return
        for missing_left in range(1 + (weight_of(t, missing) > noise)):
            start_left(t, workspace, missing, missing_left)
            gain = gains_along(t, tallies, occupied, n - 1, node.tally, workspace.left, workspace.right, workspace.gains)
            choice = self.offer(workspace, sibling, feature, gain) if gain >= workspace.floor[sibling] else NULL
            if choice:
                choice.cut, choice.missing_left = occupied[first_to_reach(workspace.gains, tie_floor(gain))], missing_left

    cdef Py_ssize_t partition(self, Node* node, int worker, int n_threads) noexcept nogil:
        if node.is_exact:
            return SortedSplitter.partition(self, node, worker, n_threads)
        cdef Py_ssize_t feature = node.choice.feature
        cdef Test test = self.test_of(node)
        cdef Parting parting = self.move_rows(node, &test, n_threads)
        if self.categorical[feature]:
            self.describe_categories(node, parting.n_left, &test, &self.scratch[worker])
        elif node.choice.missing_left and parting.n_left and parting.last_left == 0:
            # Only NaN went left, which no threshold can say.
            node.choice.cut, node.choice.missing_left = self.n_bins[feature] - 1, False
            return self.partition(node, worker, n_threads)
        elif 0 < parting.n_left < node.n:
            self.describe_threshold(node, parting)
        return parting.n_left

    cdef Test test_of(self, Node* node) noexcept nogil:
        """A category's key is its side. A number's is its bin, or, where NaN goes left as 0, one more."""
        cdef Choice* choice = &node.choice
        cdef const uint8_t* bin_of = &self.bin_of[choice.feature, 0]
        cdef uint8_t missing = self.n_bins[choice.feature], shift = choice.missing_left
        cdef Test test
        cdef int code
        if self.categorical[choice.feature]:
            for code in range(missing + 1):
                test.keys[code] = ~choice.left_bins[code // 64] >> code % 64 & 1
            test.limit, choice.missing_left = 0, not test.keys[missing]
        else:
            for code in range(256):
                test.keys[code] = (bin_of[code] + shift) & <uint8_t>((shift & (bin_of[code] == missing)) - 1)
            test.limit = <uint8_t>choice.cut + shift
        return test

    cdef Parting move_rows(self, const Node* node, const Test* test, int n_threads) noexcept nogil:
        return part_rows(&self.codes[self.column_of[node.choice.feature], 0], test, &self.rows[node.start],
                         &self.spare_rows[node.start], node.n, n_threads)

    cdef void describe_threshold(self, Node* node, Parting parting) noexcept nogil:
        """Midway between the nearest bins that the node has on either side."""
        cdef Py_ssize_t shift = node.choice.missing_left, missing = self.n_bins[node.choice.feature]
        cdef Py_ssize_t first = self.bin_starts[node.choice.feature] - shift
        node.threshold = INFINITY
        if parting.first_right - shift < missing:
            node.threshold = between(self.highs[first + parting.last_left], self.lows[first + parting.first_right])
        if parting.lowest > 0 if shift else parting.highest < missing:
            self.settle_missing(node, parting.n_left)

    cdef void describe_categories(self, Node* node, Py_ssize_t n_left, const Test* test,
                                  Scratch* scratch) noexcept nogil:
        """Name the node's categories that go opposite to NaN."""
        cdef Py_ssize_t i, feature = node.choice.feature, first = self.bin_starts[feature]
        cdef int n, n_named = 0, missing = self.n_bins[feature]
        cdef int* occupied = scratch.occupied
        for i in range(node.start, node.start + node.n):
            scratch.seen[0][self.codes[self.column_of[feature], self.rows[i]]] = -1
        n = list_seen(scratch.seen[0], missing + 1, occupied)
        if occupied[n - 1] != missing:
            self.settle_missing(node, n_left)
        for i in range(n - (occupied[n - 1] == missing)):
            if test.keys[occupied[i]] == node.choice.missing_left:
                occupied[n_named], n_named = <int>self.lows[first + occupied[i]], n_named + 1
        self.name_categories(node, occupied, n_named)
