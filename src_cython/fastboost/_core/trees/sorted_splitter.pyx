"""The exact search for trees. Each node holds its rows sorted by every feature, and hands them down in order.

A long list is summed in blocks, and only those that could hold the best cut are scanned row by row.
Zeros may be left out of the lists, so that a sparse matrix costs only its entries.
"""
import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fastboost._core.trees.sorted_blocks cimport bound_inside, tally_blocks
from fastboost._core.stumps.columns cimport NEW_VALUE, ROW_MASK, between
from fastboost._core.common.criteria cimport Ranked, heavier_is_left, sort_ranked, tie_floor
from fastboost._core.trees.sorted_lists cimport drop_empty_lists, part_list, segment_of, varies
from fastboost._core.common.matrix cimport read_column
from fastboost._core.trees.splitter cimport Choice, first_to_reach, start_left
from fastboost._core.trees.sums cimport CLASSES, SumsLayout, add, copy, gains_along, unsplit_gain
from fastboost._core.common.thread_pool cimport run
from fastboost._core.simd.vector cimport larger

cnp.import_array()

cdef Py_ssize_t SHARED_ENTRIES = 1024  # the least work that threads share
cdef Py_ssize_t SHORT = 64  # a list that is quicker to scan than to bound
cdef Py_ssize_t FEW = 12  # one that seldom matters

cdef struct Job:
    void* splitter
    Node* node
    Py_ssize_t batch  # segments in a task


cdef void search_task(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t i
    for i in range(index * job.batch, min((index + 1) * job.batch, job.node.n_segments)):
        (<SortedSplitter>job.splitter).search_segment(job.node, &job.node.segments[i],
                                                      &(<SortedSplitter>job.splitter).workspaces[worker])


cdef void part_task(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t i
    for i in range(index * job.batch, min((index + 1) * job.batch, job.node.n_segments)):
        part_list(job.node, i, &(<SortedSplitter>job.splitter).sides[0],
                  (<SortedSplitter>job.splitter).workspaces[worker].spare_entries, job.node.children)


@cython.no_gc_clear
cdef class SortedSplitter(Splitter):
    def __init__(self, table):
        """`table` is a `fastboost.binning.tree_table.TreeTable`."""
        Splitter.__init__(self, len(table.rows), table.categorical)
        self.root_entries, self.root_segments, self.matrix_rows = table.entries, table.segments, table.rows
        self.sides = np.zeros(self.n_rows, np.uint8)
        if table.entries is not None:
            self.parted_entries = np.empty_like(table.entries)
        self.is_allowed = np.zeros(self.n_features, np.uint8) if table.omits_zeros else None
        cdef cnp.ndarray dense
        if isinstance(table.values, tuple):
            self.indptr, self.indices, self.data = table.values
        elif table.values is not None:
            dense = self.dense = table.values
            self.matrix = Matrix(<char*>cnp.PyArray_DATA(dense), len(dense), cnp.PyArray_STRIDE(dense, 0),
                                 cnp.PyArray_STRIDE(dense, 1), dense.dtype == np.float32)

    cdef void allow(self, const int32_t[::1] features, Py_ssize_t n_drawn) noexcept:
        cdef Py_ssize_t i
        Splitter.allow(self, features, n_drawn)
        if self.is_allowed is not None:
            self.is_allowed[:] = False
            for i in range(features.shape[0]):
                self.is_allowed[features[i]] = True

    cdef double value(self, Py_ssize_t feature, Py_ssize_t row) noexcept nogil:
        cdef double value
        cdef Py_ssize_t middle, low, high
        row = self.matrix_rows[row]
        if self.matrix.data:
            read_column(&self.matrix, feature, row, 1, &value)
            return value
        low, high = self.indptr[feature], self.indptr[feature + 1]
        while low < high:
            middle = (low + high) // 2
            if self.indices[middle] < row:
                low = middle + 1
            else:
                high = middle
        return self.data[low] if low < self.indptr[feature + 1] and self.indices[low] == row else 0

    cdef double weigh(self, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        cdef double weight = 0
        cdef Py_ssize_t i
        if self.sample_weight is None:
            return n
        for i in range(n):
            weight += self.sample_weight[rows[i]]
        return weight

    cdef void settle_missing(self, Node* node, Py_ssize_t n_left) noexcept nogil:
        """For a node that has no NaN to learn from: they will go to the heavier side."""
        cdef double left = self.weigh(&self.rows[node.start], n_left)
        node.choice.missing_left = heavier_is_left(left, node.sample_weight - left)

    cdef void plant(self, Node* root) noexcept nogil:
        cdef Node whole, rest
        cdef Py_ssize_t i
        whole.entries, whole.n_entries = <uint32_t*>&self.root_entries[0], self.root_entries.shape[0]
        whole.segments, whole.n_segments = <Segment*>&self.root_segments[0, 0], self.root_segments.shape[0]
        if root.n == self.n_rows:
            root.entries, root.n_entries = whole.entries, whole.n_entries
            root.segments, root.n_segments = whole.segments, whole.n_segments
            return
        memset(&self.sides[0], 1, self.n_rows)
        for i in range(root.n):
            self.sides[self.rows[i]] = 0
        whole.children[0], whole.children[1], whole.is_exact, rest.n = root, &rest, False, self.n_rows - root.n
        self.hand_down(&whole, 0, self.n_threads)
        free(rest.segments)

    cdef void release(self, Node* node, int worker) noexcept nogil:
        if self.root_entries is None or node.entries != &self.root_entries[0]:
            free(node.segments)
        node.segments, node.n_segments = NULL, 0

    cdef void share_out(self, Task task, Node* node, int worker, int n_threads) noexcept nogil:
        """Run a task over a node's segments."""
        cdef Job job = Job(<void*>self, node, node.n_segments)
        if n_threads > 1 and node.n_entries >= SHARED_ENTRIES:
            job.batch = node.n_segments // (16 * n_threads) + 1
            run(task, &job, (node.n_segments - 1) // job.batch + 1, n_threads)
        else:
            task(&job, 0, worker)

    cdef void hand_down(self, Node* parent, int worker, int n_threads) noexcept nogil:
        """Give each child its part of the parent's lists, by `sides`, less the features that became constant."""
        cdef bint is_root = self.root_entries is not None and parent.entries == &self.root_entries[0]
        cdef Node* child
        cdef int side
        for side in range(2):
            child = parent.children[side]
            child.entries, child.is_exact = &self.parted_entries[0] if is_root else parent.entries, parent.is_exact
            child.segments = <Segment*>self.allocate(parent.n_segments * sizeof(Segment))
        if not self.failed:
            self.share_out(part_task, parent, worker, n_threads)
            for side in range(2):
                drop_empty_lists(parent.children[side], parent.n_segments)

    cdef void sort_node(self, Node* node, int worker) noexcept nogil:
        """Make the lists of every feature, for a node that came without."""
        cdef Ranked* pairs = <Ranked*>self.allocate(node.n * sizeof(Ranked))
        cdef Py_ssize_t feature, i, n_present, n_missing, start = 0
        cdef double value
        SortedSplitter.release(self, node, worker)
        node.n_entries, node.is_exact = node.n * self.n_features, True
        node.entries = node.own_entries = <uint32_t*>self.allocate(node.n_entries * sizeof(uint32_t))
        node.segments, node.n_segments = <Segment*>self.allocate(self.n_features * sizeof(Segment)), 0
        for feature in range(0 if self.failed else self.n_features):
            n_present = n_missing = 0
            for i in range(node.start, node.start + node.n):
                value = self.value(feature, self.rows[i])
                if value == value:
                    pairs[n_present], n_present = Ranked(value, self.rows[i]), n_present + 1
                else:
                    n_missing += 1
                    node.entries[start + node.n - n_missing] = self.rows[i]
            if n_missing:
                node.entries[start + n_present] |= NEW_VALUE
            sort_ranked(pairs, n_present)
            for i in range(n_present):
                node.entries[start + i] = pairs[i].bin | (
                    NEW_VALUE if i == 0 or pairs[i].ratio > pairs[i - 1].ratio else 0)
            node.segments[feature], node.n_segments = Segment(feature, start, 0, n_present, node.n), feature + 1
            start += node.n
        free(pairs)

    cdef void search(self, Node* parent, Node* small, Node* large, int wanted, int worker,
                     int n_threads) noexcept nogil:
        if parent:
            self.hand_down(parent, worker, n_threads)
        if wanted & 1:
            self.search_sorted(small, worker, n_threads)
        if wanted & 2:
            self.search_sorted(large, worker, n_threads)

    cdef void search_sorted(self, Node* node, int worker, int n_threads) noexcept nogil:
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef Py_ssize_t number = 0, n_tried = 0, feature
        self.open_search(worker, n_threads)
        if self.n_drawn < self.n_features and self.is_allowed is not None:
            self.draw_lists(node, workspace)
        elif self.n_drawn < self.n_features:
            feature = self.draw(workspace, node, 0, 0)
            while feature >= 0:
                number, n_tried = number + 1, n_tried + self.search_listed(node, feature, workspace)
                feature = self.draw(workspace, node, number, n_tried)
        else:
            self.share_out(search_task, node, worker, n_threads)
        self.close_search(node, 0, worker, n_threads)

    cdef void draw_lists(self, Node* node, Workspace* workspace) noexcept nogil:
        """Few features of a sparse table vary in any one node, so the draws are from its lists."""
        cdef Py_ssize_t i, number = 0, n_tried = 0, n = 0
        for i in range(node.n_segments):
            workspace.features[n], n = <int32_t>i, n + self.is_allowed[node.segments[i].feature]
        workspace.n_features = n
        i = self.draw(workspace, node, 0, 0)
        while i >= 0:
            if varies(node, &node.segments[i]):
                self.search_segment(node, &node.segments[i], workspace)
                n_tried += 1
            number += 1
            i = self.draw(workspace, node, number, n_tried)

    cdef bint search_listed(self, const Node* node, Py_ssize_t feature, Workspace* workspace) noexcept nogil:
        """Search a feature if it has a list and varies, and say whether it did."""
        cdef const Segment* segment = segment_of(node, feature)
        if segment == NULL or not varies(node, segment):
            return False
        self.search_segment(node, segment, workspace)
        return True

    cdef Py_ssize_t tally(self, const uint32_t* entries, Py_ssize_t start, Py_ssize_t end, Py_ssize_t size,
                          Py_ssize_t limit, double* tallies, Block* blocks) noexcept nogil:
        return tally_blocks(&self.t, &self.statistics[0, 0], entries, start, end, size, limit, tallies, blocks)

    cdef void search_segment(self, const Node* node, const Segment* segment, Workspace* workspace) noexcept nogil:
        cdef const SumsLayout* t = &self.t
        cdef const uint32_t* entries = node.entries + segment.start
        cdef Block blocks[257]
        cdef Py_ssize_t n, zeros = 256, size = <Py_ssize_t>sqrt(segment.n / (1.0 if t.layout < CLASSES else 4.0))
        cdef int missing_left, has_missing = segment.n > segment.n_present
        if segment.n > SHORT and self.is_cancelled(workspace, segment.n):
            return
        if self.categorical[segment.feature]:
            self.search_categories(workspace, node, 0, segment.feature, workspace.items,
                                   self.tally_categories(node, segment, workspace))
            return
        if segment.n <= FEW and segment.n < node.n and t.layout != CLASSES and self.is_too_light(node, segment, workspace):
            return
        size = max(size, segment.n // 250 + 1) if segment.n > SHORT else 1
        n = self.tally(entries, 0, segment.n_negative, size, 256, workspace.blocks, blocks)
        if segment.n < node.n:
            zeros, blocks[n], n = n, Block(<int>segment.n_negative, False, 0), n + 1
        n += self.tally(entries, segment.n_negative, segment.n_present, size, 256, workspace.blocks + n * t.width,
                        blocks + n)
        if has_missing:
            self.tally(entries, segment.n_present, segment.n, segment.n, 1, workspace.missing, blocks + n)
        if zeros < n:
            self.tally_rest(node, workspace, zeros, n, has_missing)
        for missing_left in range(1 + has_missing):
            self.search_blocks(node, segment, workspace, blocks, n, zeros, missing_left)

    cdef inline bint is_too_light(self, const Node* node, const Segment* segment, Workspace* workspace) noexcept nogil:
        """Whether no part of a list, set against the zeros, could gain enough."""
        cdef Block whole
        if not self.tally(node.entries + segment.start, 0, segment.n, segment.n, 1, workspace.blocks, &whole):
            return True
        start_left(&self.t, workspace, NULL, False)
        return bound_inside(&self.t, workspace.left, workspace.blocks, whole.swing, node.tally, 0) < workspace.floor[0]

    cdef inline void tally_rest(self, const Node* node, Workspace* workspace, Py_ssize_t zeros, Py_ssize_t n,
                                bint has_missing) noexcept nogil:
        """Block `zeros` holds the rows that are in no other."""
        cdef double* rest = workspace.blocks + zeros * self.t.width
        cdef double listed
        cdef Py_ssize_t i, k
        for k in range(self.t.width):
            rest[k], listed = 0, workspace.missing[k] if has_missing else 0
            for i in range(n):
                listed += workspace.blocks[i * self.t.width + k]
            rest[k] = node.tally[k] - listed

    cdef inline void offer_cut(self, Workspace* workspace, const Segment* segment, double gain, Py_ssize_t n_left,
                               bint zeros_left, bint missing_left) noexcept nogil:
        cdef Choice* choice = self.offer(workspace, 0, segment.feature, gain)
        if choice:
            choice.cut, choice.missing_left = 2 * n_left + zeros_left, missing_left

    cdef inline void search_blocks(self, const Node* node, const Segment* segment, Workspace* workspace, const Block* blocks,
                                   Py_ssize_t n, Py_ssize_t zeros, bint missing_left) noexcept nogil:
        """Offer the cuts in order: those between blocks, and those inside the blocks that could beat them."""
        cdef const SumsLayout* t = &self.t
        cdef double gains[256]
        cdef const double* tally
        cdef Py_ssize_t i
        start_left(t, workspace, workspace.missing, missing_left)
        cdef double best = gains_along(t, workspace.blocks, self.counting, <int>n, node.tally, workspace.left, workspace.right, gains)
        if segment.n <= SHORT:
            if best >= workspace.floor[0]:
                i = first_to_reach(gains, tie_floor(best))
                self.offer_cut(workspace, segment, best, blocks[i].end, i >= zeros, missing_left)
            return
        cdef double floor = best - 1e-10 * fabs(best), unsplit = unsplit_gain(t, node.tally)
        start_left(t, workspace, workspace.missing, missing_left)
        for i in range(n):
            floor, tally = larger(floor, workspace.floor[0]), workspace.blocks + i * t.width
            if blocks[i].divisible and bound_inside(t, workspace.left, tally, blocks[i].swing, node.tally, unsplit) >= floor:
                self.scan_block(node, segment, workspace, blocks[i - 1].end if i else 0, blocks[i].end, i > zeros,
                                missing_left)
            elif gains[i] >= floor:
                self.offer_cut(workspace, segment, gains[i], blocks[i].end, i >= zeros, missing_left)
            add(t.layout, t.width, workspace.left, tally, 1)

    cdef void scan_block(self, const Node* node, const Segment* segment, Workspace* workspace, Py_ssize_t start, Py_ssize_t end,
                         bint zeros_left, bint missing_left) noexcept nogil:
        cdef double* left = workspace.left + max(self.t.width, 4)
        cdef Block runs[256]
        cdef Py_ssize_t n
        cdef double gain
        copy(max(self.t.width, 4), left, workspace.left)
        while start < end and not self.is_cancelled(workspace, 256):
            n = self.tally(node.entries + segment.start, start, end, 1, 256, workspace.items, runs)
            gain = gains_along(&self.t, workspace.items, self.counting, <int>n, node.tally, left, workspace.right, workspace.gains)
            if gain >= workspace.floor[0]:
                self.offer_cut(workspace, segment, gain, runs[first_to_reach(workspace.gains, tie_floor(gain))].end, zeros_left,
                               missing_left)
            start = runs[n - 1].end

    cdef int tally_categories(self, const Node* node, const Segment* segment, Workspace* workspace) noexcept nogil:
        cdef Py_ssize_t i, n = self.tally(node.entries + segment.start, 0, segment.n, 1, 256,
                                          workspace.items, <Block*>workspace.ranked)  # of like size, and free until the ranking
        for i in range(n):
            workspace.order[i] = <int>i
        return <int>n

    cdef void mark_categories(self, Node* node, const Segment* segment, Workspace* workspace) noexcept nogil:
        cdef const uint32_t* entries = node.entries + segment.start
        cdef Py_ssize_t i, run_number = -1, n = self.tally_categories(node, segment, workspace)
        self.rank(workspace, workspace.items, <int>n, node.choice.ranking)
        for i in range(n):
            workspace.ranked[workspace.order[i]].bin = i >= node.choice.cut
        for i in range(segment.n):
            run_number += i == 0 or entries[i] >= NEW_VALUE
            self.sides[entries[i] & ROW_MASK] = <uint8_t>workspace.ranked[run_number].bin
        node.choice.missing_left = not self.sides[entries[segment.n - 1] & ROW_MASK]

    cdef void mark_numbers(self, Node* node, const Segment* segment) noexcept nogil:
        cdef const uint32_t* entries = node.entries + segment.start
        cdef Py_ssize_t i, n_left = node.choice.cut // 2
        cdef bint zeros_left = node.choice.cut & 1, by_zeros = segment.n < node.n and n_left == segment.n_negative
        cdef bint missing_left = node.choice.missing_left
        cdef double low = 0
        for i in range(node.n if segment.n < node.n else 0):
            self.sides[self.rows[node.start + i]] = not zeros_left
        for i in range(segment.n):
            self.sides[entries[i] & ROW_MASK] = i >= n_left and (i < segment.n_present or not missing_left)
        if not (by_zeros and zeros_left):
            low = self.value(segment.feature, entries[n_left - 1] & ROW_MASK)
        if by_zeros and not zeros_left:
            node.threshold = between(low, 0)
        elif n_left < segment.n_present:
            node.threshold = between(low, self.value(segment.feature, entries[n_left] & ROW_MASK))
        else:
            node.threshold = INFINITY

    cdef Py_ssize_t partition(self, Node* node, int worker, int n_threads) noexcept nogil:
        cdef const Segment* segment = segment_of(node, node.choice.feature)
        cdef const uint32_t* entries = node.entries + segment.start
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef int32_t* rows = &self.rows[node.start]
        cdef int32_t* spare = &self.spare_rows[node.start]
        cdef Py_ssize_t i, row, n_left = 0, n_named = 0
        cdef bint categorical = self.categorical[segment.feature]
        if categorical:
            self.mark_categories(node, segment, workspace)
        else:
            self.mark_numbers(node, segment)
        for i in range(node.n):
            row = rows[i]
            rows[n_left] = spare[i - n_left] = <int32_t>row
            n_left += 1 - self.sides[row]
        memcpy(rows + n_left, spare, (node.n - n_left) * sizeof(int32_t))
        if segment.n == segment.n_present:
            self.settle_missing(node, n_left)
        if categorical:
            for i in range(segment.n_present):
                row = entries[i] & ROW_MASK
                if (i == 0 or entries[i] >= NEW_VALUE) and self.sides[row] == node.choice.missing_left:
                    workspace.order[n_named], n_named = <int>self.value(segment.feature, row), n_named + 1
            self.name_categories(node, workspace.order, <int>n_named)
        return n_left
