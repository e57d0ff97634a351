"""The exact search under the absolute error. A side's error is its rows' distance from their median.

A feature puts a node's rows in order, in runs that a cut may not part. One pass in each direction keeps a running
median, and so finds the error on both sides of every cut.
"""
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fastboost._core.common.criteria cimport Ranked, sort_ranked
from fastboost._core.common.thread_pool cimport Cancellation
from fastboost._core.simd.vector cimport larger
from fastboost._core.stumps.columns cimport NEW_VALUE, ROW_MASK
from fastboost._core.trees.medians cimport RunningMedian, Weighed, add_value, distance_of, median_of, no_values
from fastboost._core.trees.node cimport LEFT, RIGHT, UNSEEN, Node, Split, TreeSettings
from fastboost._core.trees.sorted_lists cimport SortedList, SortedLists
from fastboost._core.trees.sorted_rows cimport TIE, SortedRows
from fastboost._core.trees.splitter cimport Search, first_tie, open_feature, random_share, set_categories
from fastboost._core.trees.sums cimport weight_of


cdef struct OrderWorkspace:
    uint32_t* order  # rows, flagged where a run starts, with room before them for those with NaN
    uint8_t* is_listed  # by row; all zero between uses
    Weighed* heaps
    double* gains  # of the cut after each row: minus the error that remains
    double* left_medians


@cython.final
@cython.no_gc_clear
cdef class AbsoluteSplitter(SortedRows):
    cdef OrderWorkspace* orders

    cdef prepare(self, TreeSettings* tree, Cancellation cancellation, int n_threads):
        SortedRows.prepare(self, tree, cancellation, n_threads)
        cdef OrderWorkspace* own
        cdef int worker
        self.orders = <OrderWorkspace*>self.reserve(n_threads * sizeof(OrderWorkspace))
        for worker in range(n_threads):
            own = &self.orders[worker]
            own.order = <uint32_t*>self.reserve(2 * self.n_rows * sizeof(uint32_t)) + self.n_rows
            own.is_listed = <uint8_t*>self.reserve(self.n_rows)
            own.heaps = <Weighed*>self.reserve(2 * self.n_rows * sizeof(Weighed))
            own.gains = <double*>self.reserve(2 * self.n_rows * sizeof(double))
            own.left_medians = own.gains + self.n_rows

    cdef void search(self, Node* node, int worker, int n_threads) noexcept nogil:
        """The grower takes a node's own criterion for 0, so its split's gain becomes the fall in the error."""
        cdef RunningMedian running
        cdef Py_ssize_t output
        cdef double error = 0
        node.is_searched_by_mean = False
        SortedRows.search(self, node, worker, n_threads)
        for output in range(self.tree.layout.n_outputs):
            running = self.running_median(<uint32_t*>&self.rows[node.start], node.size, output, worker)
            error += distance_of(&running)
        node.split.gain += error
        if node.split.feature >= 0 and node.split.gain <= TIE * error:
            # Where most targets are equal, no cut moves a median. Taking the first would peel off one row at a time.
            node.is_searched_by_mean = True
            SortedRows.search(self, node, worker, n_threads)
            node.split.gain = 0

    cdef inline Weighed weighed(self, uint32_t entry, uint32_t origin, Py_ssize_t output) noexcept nogil:
        """A row's target is taken from that of the row `origin`, so that a large offset costs no digits."""
        cdef const double* targets = self.tree.statistics.targets + output
        cdef Py_ssize_t row = entry & ROW_MASK, n_outputs = self.tree.layout.n_outputs
        return Weighed(targets[row * n_outputs] - targets[(origin & ROW_MASK) * n_outputs],
                       self.tree.statistics.hessian[row * n_outputs])

    cdef inline void add_row(self, RunningMedian* running, uint32_t entry, uint32_t origin,
                             Py_ssize_t output) noexcept nogil:
        cdef Weighed row = self.weighed(entry, origin, output)
        add_value(running, row.value, row.weight)

    cdef RunningMedian running_median(self, const uint32_t* entries, Py_ssize_t n, Py_ssize_t output,
                                      int worker) noexcept nogil:
        cdef RunningMedian running = no_values(self.orders[worker].heaps, n)
        cdef Py_ssize_t i
        for i in range(n):
            self.add_row(&running, entries[i], entries[0], output)
        return running

    cdef Py_ssize_t best_cut(self, const uint32_t* order, Py_ssize_t only, int worker, double* gain) noexcept nogil:
        """How many rows the best cut of this order sends left. Unless `only` is 0, it is the one number to try."""
        cdef const Search* search = &self.workspaces[worker].searches[0]
        cdef OrderWorkspace* own = &self.orders[worker]
        cdef Py_ssize_t i, output, n = search.node.size, n_outputs = search.layout.n_outputs
        cdef double weight = 0, whole = weight_of(&search.layout, search.whole), least = search.layout.min_weight
        cdef int direction = search.value_limits.direction if search.layout.value_limits else 0
        for i in range(1, n):
            weight += n_outputs * self.tree.statistics.hessian[(order[i - 1] & ROW_MASK) * n_outputs]
            own.gains[i - 1] = -INFINITY
            if (order[i] >= NEW_VALUE and only in (0, i) and min(i, n - i) >= search.layout.min_rows
                    and (least == 0 or least <= weight <= whole - least)):
                own.gains[i - 1] = 0
        for output in range(n_outputs):
            if search.node.is_searched_by_mean:
                self.add_squared_gains(order, n, output, direction, own.gains)
            else:
                self.subtract_errors(order, n, output, direction, own)
        gain[0] = -INFINITY
        for i in range(n - 1):
            gain[0] = larger(gain[0], own.gains[i])
        return 1 + first_tie(search, own.gains, gain[0])

    cdef void subtract_errors(self, const uint32_t* order, Py_ssize_t n, Py_ssize_t output, int direction,
                              OrderWorkspace* own) noexcept nogil:
        cdef RunningMedian running = no_values(own.heaps, n)
        cdef Py_ssize_t i
        for i in range(n - 1):
            self.add_row(&running, order[i], order[0], output)
            own.gains[i], own.left_medians[i] = own.gains[i] - distance_of(&running), median_of(&running)
        running = no_values(own.heaps, n)
        for i in range(n - 2, -1, -1):
            self.add_row(&running, order[i + 1], order[0], output)
            own.gains[i] -= distance_of(&running)
            if direction and direction * (median_of(&running) - own.left_medians[i]) < 0:
                own.gains[i] = -INFINITY

    cdef void add_squared_gains(self, const uint32_t* order, Py_ssize_t n, Py_ssize_t output, int direction,
                                double* gains) noexcept nogil:
        """What each cut would gain under the squared error, but for a factor."""
        cdef Weighed row
        cdef double total = 0, whole = 0, excess = 0, left = 0
        cdef Py_ssize_t i
        for i in range(n):
            row = self.weighed(order[i], order[0], output)
            total, whole = total + row.weight * row.value, whole + row.weight
        for i in range(n - 1):
            row = self.weighed(order[i], order[0], output)
            excess, left = excess + row.weight * (row.value - total / whole), left + row.weight
            gains[i] += excess * excess / larger(left * (whole - left), 1e-13 * whole * whole)
            if direction * excess > 0:
                gains[i] = -INFINITY

    cdef void search_list(self, const SortedLists* node, const SortedList* column, int worker) noexcept nogil:
        cdef Search* search = &self.workspaces[worker].searches[0]
        if self.is_cancelled(worker, 32 * node.n_rows) or not open_feature(self.tree, search, column.feature):
            return
        if self.categorical[column.feature]:
            self.search_subsets(node.entries + column.start, column, worker)
            return
        cdef uint32_t* order = self.order_rows(node, column, worker)
        cdef Py_ssize_t n_zeros = node.n_rows - column.n, n_missing = column.n - column.n_present
        cdef Py_ssize_t missing_left, n_left, n_drawn = 0
        cdef double gain, threshold = 0
        cdef Split* split
        if self.tree.draws_thresholds:
            n_drawn = self.draw_cut(search, node, column, &threshold)
            n_drawn += n_zeros * (threshold >= 0)
        memcpy(order - n_missing, order + node.n_rows - n_missing, n_missing * sizeof(uint32_t))
        for missing_left in range(1 + (n_missing > 0)):
            n_left = self.best_cut(order - missing_left * n_missing, n_drawn and n_drawn + missing_left * n_missing,
                                   worker, &gain) - missing_left * n_missing
            split = self.offer(search, column.feature, gain) if n_left else NULL
            if split:
                split.above, split.drawn = n_left <= column.n_negative, threshold
                split.below = n_left if split.above else n_left - n_zeros
                split.missing = (LEFT if missing_left else RIGHT) if n_missing else UNSEEN

    cdef uint32_t* order_rows(self, const SortedLists* node, const SortedList* column, int worker) noexcept nogil:
        """The list, with the zeros that it leaves out in their place."""
        cdef const uint32_t* entries = node.entries + column.start
        cdef const int32_t* rows = &self.rows[self.workspaces[worker].searches[0].node.start]
        cdef uint32_t* order = self.orders[worker].order
        cdef uint8_t* is_listed = self.orders[worker].is_listed
        cdef Py_ssize_t i, end = column.n_negative
        memcpy(order, entries, end * sizeof(uint32_t))
        if column.n < node.n_rows:
            for i in range(column.n):
                is_listed[entries[i] & ROW_MASK] = True
            for i in range(node.n_rows):
                if not is_listed[rows[i]]:
                    order[end], end = rows[i], end + 1
                is_listed[rows[i]] = False
            order[column.n_negative] |= NEW_VALUE
        memcpy(order + end, entries + column.n_negative, (column.n - column.n_negative) * sizeof(uint32_t))
        order[0] |= NEW_VALUE
        if end < node.n_rows:
            order[end] |= NEW_VALUE
        return order

    cdef void search_subsets(self, const uint32_t* entries, const SortedList* column, int worker) noexcept nogil:
        """The categories are ranked by the median of their first target, and cut like numbers."""
        cdef Search* search = &self.workspaces[worker].searches[0]
        cdef int* categories = self.workspaces[worker].categories
        cdef Ranked* ranked = self.workspaces[worker].ranked
        cdef uint32_t* order = self.orders[worker].order
        cdef Py_ssize_t starts[258]
        cdef Py_ssize_t i, first, size, end = 0, n_drawn = 0
        cdef int k, n = 0, n_left = 0
        cdef RunningMedian running
        cdef double gain
        for i in range(column.n):
            if n < 256 and (i == 0 or entries[i] >= NEW_VALUE):
                categories[n] = <int>self.value(column.feature, entries[i] & ROW_MASK) if i < column.n_present else -1
                starts[n], n = i, n + 1
        starts[n] = column.n
        for k in range(n):
            running = self.running_median(entries + starts[k], starts[k + 1] - starts[k], 0, worker)
            first = (entries[starts[k]] & ROW_MASK) * <Py_ssize_t>search.layout.n_outputs
            ranked[k] = Ranked(self.tree.statistics.targets[first] + median_of(&running), k)
            if self.tree.draws_thresholds:
                ranked[k].ratio = random_share(search, column.feature, 2 + categories[k])
        sort_ranked(ranked, n)
        for k in range(n):
            first, size = starts[ranked[k].bin], starts[ranked[k].bin + 1] - starts[ranked[k].bin]
            memcpy(order + end, entries + first, size * sizeof(uint32_t))
            order[end], end = order[end] | NEW_VALUE, end + size
            if self.tree.draws_thresholds and k == <int>(random_share(search, column.feature, 0) * (n - 1)):
                n_drawn = end
        end = self.best_cut(order, n_drawn, worker, &gain)
        cdef Split* split = self.offer(search, column.feature, gain)
        if split:
            for i in range(end):
                n_left += order[i] >= NEW_VALUE
            set_categories(split, categories, ranked, n, n_left)
