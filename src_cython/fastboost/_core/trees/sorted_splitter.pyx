"""The exact search for trees, under the criteria that go by sums.

A long list is summed in blocks, and only those that could hold the best cut are scanned row by row.
"""
cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memset

from fastboost._core.common.thread_pool cimport Cancellation
from fastboost._core.simd.vector cimport larger
from fastboost._core.stumps.columns cimport ROW_MASK
from fastboost._core.trees.gains cimport bound_inside, gains_along, unsplit_gain
from fastboost._core.trees.node cimport LEFT, RIGHT, UNSEEN, MissingSide, Split, TreeSettings
from fastboost._core.trees.sorted_blocks cimport Block, sum_blocks
from fastboost._core.trees.sorted_lists cimport SortedList, SortedLists
from fastboost._core.trees.sorted_rows cimport TIE, SortedRows
from fastboost._core.trees.splitter cimport Search, Workspace, first_tie, open_feature, start_left
from fastboost._core.trees.sums cimport CLASSES, SumsLayout, add, copy


cdef Py_ssize_t SHORT = 64  # a list that is quicker to scan than to bound
cdef Py_ssize_t FEW = 12  # a sparse feature with so few entries seldom matters, so its whole list is bounded first

cdef struct BlockWorkspace:
    double* sums  # of each block
    double* missing
    double* running


@cython.final
@cython.no_gc_clear
cdef class SortedSplitter(SortedRows):
    cdef BlockWorkspace* blocks

    cdef prepare(self, TreeSettings* tree, Cancellation cancellation, int n_threads):
        SortedRows.prepare(self, tree, cancellation, n_threads)
        cdef Py_ssize_t sums_size = max(tree.layout.width, 4) * sizeof(double)
        cdef int worker
        self.blocks = <BlockWorkspace*>self.reserve(n_threads * sizeof(BlockWorkspace))
        for worker in range(n_threads):
            self.blocks[worker].sums = <double*>self.reserve(260 * sums_size)
            self.blocks[worker].missing = <double*>self.reserve(sums_size)
            self.blocks[worker].running = <double*>self.reserve(sums_size)

    cdef Py_ssize_t sum_list(self, const uint32_t* entries, Py_ssize_t start, Py_ssize_t end, Py_ssize_t size,
                             Py_ssize_t limit, double* out, Block* blocks) noexcept nogil:
        return sum_blocks(&self.tree.layout, &self.statistics[0, 0], entries, start, end, size, limit, out, blocks)

    cdef void search_list(self, const SortedLists* node, const SortedList* column, int worker) noexcept nogil:
        cdef const SumsLayout* layout = &self.tree.layout
        cdef const uint32_t* entries = node.entries + column.start
        cdef double* sums = self.blocks[worker].sums
        cdef Block blocks[257]
        cdef Py_ssize_t n, size = 1, zeros = 256
        cdef bint has_missing = column.n > column.n_present, has_zeros = column.n < node.n_rows
        if column.n > SHORT and self.is_cancelled(worker, column.n):
            return
        if not open_feature(self.tree, &self.workspaces[worker].searches[0], column.feature):
            return
        if self.categorical[column.feature]:
            self.search_category_list(entries, column, worker)
            return
        if self.tree.draws_thresholds:
            self.search_drawn_cut(node, column, worker)
            return
        if column.n <= FEW and has_zeros and layout.form != CLASSES and self.is_too_light(entries, column.n, worker):
            return
        if column.n > SHORT:  # bounding costs as much as scanning at about the square root; at most 250 blocks fit
            size = max(<Py_ssize_t>sqrt(column.n / (1.0 if layout.form < CLASSES else 4.0)), column.n // 250 + 1)
        n = self.sum_list(entries, 0, column.n_negative, size, 256, sums, blocks)
        if has_zeros:
            zeros, blocks[n], n = n, Block(<int>column.n_negative, False, 0), n + 1
        n += self.sum_list(entries, column.n_negative, column.n_present, size, 256, sums + n * layout.width, blocks + n)
        if has_missing:
            self.sum_list(entries, column.n_present, column.n, column.n, 1, self.blocks[worker].missing, blocks + n)
        if has_zeros:
            self.sum_zeros(zeros, n, has_missing, worker)
        self.search_blocks(entries, column, blocks, n, zeros, RIGHT if has_missing else UNSEEN, worker)
        if has_missing:
            self.search_blocks(entries, column, blocks, n, zeros, LEFT, worker)

    cdef void search_category_list(self, const uint32_t* entries, const SortedList* column, int worker) noexcept nogil:
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef Block runs[256]
        cdef Py_ssize_t i, n = self.sum_list(entries, 0, column.n, 1, 256, workspace.items, runs)
        for i in range(n):
            workspace.categories[i] = -1
            if runs[i].end <= column.n_present:
                workspace.categories[i] = <int>self.value(column.feature, entries[runs[i].end - 1] & ROW_MASK)
        self.search_categories(workspace, &workspace.searches[0], column.feature, <int>n)

    cdef void search_drawn_cut(self, const SortedLists* node, const SortedList* column, int worker) noexcept nogil:
        """The blocks are the list's left, its right, and the zeros."""
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef Search* search = &workspace.searches[0]
        cdef const SumsLayout* layout = &search.layout
        cdef double* sums = self.blocks[worker].sums
        cdef bint has_missing = column.n > column.n_present
        cdef const uint32_t* entries = node.entries + column.start
        cdef double threshold
        cdef Py_ssize_t missing_left, n_left = self.draw_cut(search, node, column, &threshold)
        cdef Split* split
        cdef Block block
        memset(sums, 0, 3 * layout.width * sizeof(double))
        self.sum_list(entries, 0, n_left, column.n, 1, sums, &block)
        self.sum_list(entries, column.n_present, column.n, column.n, 1, self.blocks[worker].missing, &block)
        if column.n < node.n_rows and threshold >= 0:
            self.sum_list(entries, n_left, column.n_present, column.n, 1, sums + layout.width, &block)
            self.sum_zeros(2, 3, has_missing, worker)
            add(layout.form, layout.width, sums, sums + 2 * layout.width, 1)
        for missing_left in range(1 + has_missing):
            start_left(layout, workspace.left, self.blocks[worker].missing if missing_left else NULL)
            split = self.offer(search, column.feature, gains_along(layout, sums, 1, search.whole, workspace.left,
                                                                   workspace.right, workspace.gains))
            if split:
                split.below, split.above, split.drawn = n_left, threshold < 0, threshold
                split.missing = (LEFT if missing_left else RIGHT) if has_missing else UNSEEN

    cdef inline bint is_too_light(self, const uint32_t* entries, Py_ssize_t n, int worker) noexcept nogil:
        """Whether no part of a list, set against the zeros, could gain enough."""
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef const Search* search = &workspace.searches[0]
        cdef double* sums = self.blocks[worker].sums
        cdef Block block
        if not self.sum_list(entries, 0, n, n, 1, sums, &block):
            return True
        start_left(&search.layout, workspace.left, NULL)
        return bound_inside(&search.layout, workspace.left, sums, block.magnitude, search.whole, 0) < search.floor

    cdef inline void sum_zeros(self, Py_ssize_t zeros, Py_ssize_t n, bint has_missing, int worker) noexcept nogil:
        """Block `zeros` holds the rows that are in no other."""
        cdef Py_ssize_t i, k, width = self.tree.layout.width
        cdef double* sums = self.blocks[worker].sums
        cdef double listed
        for k in range(width):
            sums[zeros * width + k], listed = 0, self.blocks[worker].missing[k] if has_missing else 0
            for i in range(n):
                listed += sums[i * width + k]
            sums[zeros * width + k] = self.workspaces[worker].searches[0].whole[k] - listed

    cdef inline void offer_cut(self, Search* search, const SortedList* column, double gain, Py_ssize_t n_left,
                               bint zeros_right, MissingSide missing) noexcept nogil:
        cdef Split* split = self.offer(search, column.feature, gain)
        if split:
            split.below, split.above, split.missing = n_left, zeros_right, missing

    cdef void search_blocks(self, const uint32_t* entries, const SortedList* column, const Block* blocks, Py_ssize_t n,
                            Py_ssize_t zeros, MissingSide missing, int worker) noexcept nogil:
        """Offer the cuts in order: those between blocks, and those inside the blocks that could beat them."""
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef Search* search = &workspace.searches[0]
        cdef const SumsLayout* layout = &search.layout
        cdef const double* sums = self.blocks[worker].sums
        cdef const double* first = self.blocks[worker].missing if missing == LEFT else NULL
        cdef double gains[256]
        cdef Py_ssize_t i
        start_left(layout, workspace.left, first)
        cdef double best = gains_along(layout, sums, <int>n, search.whole, workspace.left, workspace.right, gains)
        if column.n <= SHORT:
            if best >= search.floor:
                i = first_tie(search, gains, best)
                self.offer_cut(search, column, best, blocks[i].end, i < zeros, missing)
            return
        cdef double floor = best - 100 * TIE * fabs(best), unsplit = unsplit_gain(layout, search.whole)
        start_left(layout, workspace.left, first)
        for i in range(n):
            floor = larger(floor, search.floor)
            if blocks[i].divisible and floor <= bound_inside(layout, workspace.left, sums, blocks[i].magnitude,
                                                             search.whole, unsplit):
                self.scan_block(entries, column, blocks[i - 1].end if i else 0, blocks[i].end, i <= zeros, missing,
                                worker)
            elif gains[i] >= floor:
                self.offer_cut(search, column, gains[i], blocks[i].end, i < zeros, missing)
            add(layout.form, layout.width, workspace.left, sums, 1)
            sums += layout.width

    cdef void scan_block(self, const uint32_t* entries, const SortedList* column, Py_ssize_t start, Py_ssize_t end,
                         bint zeros_right, MissingSide missing, int worker) noexcept nogil:
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef Search* search = &workspace.searches[0]
        cdef double* left = self.blocks[worker].running
        cdef Block runs[256]
        cdef Py_ssize_t n
        cdef double gain
        copy(max(search.layout.width, 4), left, workspace.left)
        while start < end and not self.is_cancelled(worker, 256):
            n = self.sum_list(entries, start, end, 1, 256, workspace.items, runs)
            gain = gains_along(&search.layout, workspace.items, <int>n, search.whole, left, workspace.right,
                               workspace.gains)
            if gain >= search.floor:
                self.offer_cut(search, column, gain, runs[first_tie(search, workspace.gains, gain)].end, zeros_right,
                               missing)
            start = runs[n - 1].end
