"""The exact search for trees. Each node holds its rows sorted by every feature, and hands them down in order.

Zeros may be left out of the lists, so that a sparse matrix costs only its entries.
"""
import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

from fastboost._core.columns cimport NEW_VALUE, ROW_MASK, between
from fastboost._core.criteria cimport Ranked, heavier_is_left, sort_ranked, tie_floor
from fastboost._core.predictor cimport read_column
from fastboost._core.splitter cimport Choice, first_to_reach
from fastboost._core.tallies cimport PAIR, Layout, Tallies, add, add_row, clear, copy, gains_along
from fastboost._core.team cimport run
from fastboost._core.vector cimport prefetch

cnp.import_array()

cdef struct Job:
    void* splitter
    const Node* node


cdef const Segment* segment_of(const Node* node, Py_ssize_t feature) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = node.n_segments
    while low < high:
        middle = (low + high) // 2
        if node.segments[middle].feature < feature:
            low = middle + 1
        else:
            high = middle
    return &node.segments[low] if low < node.n_segments and node.segments[low].feature == feature else NULL


cdef bint varies(const Node* node, const Segment* segment) noexcept nogil:
    cdef Py_ssize_t i
    if segment.n < node.n:
        return segment.n > 0
    for i in range(1, segment.n):
        if node.entries[segment.start + i] >= NEW_VALUE:
            return True
    return False


cdef inline Py_ssize_t tally_runs(Layout layout, int width, int row_width, const double* statistics,
                                  const uint32_t* entries, Py_ssize_t* position, Py_ssize_t end, Py_ssize_t limit,
                                  double* items, int* ends) noexcept nogil:
    """Tally up to `limit` runs of equal values from `position` on, noting where each ends. Returns how many."""
    cdef Py_ssize_t i = position[0], n = 0
    memset(items, 0, min(limit, end - i) * width * sizeof(double))
    while i < end and n < limit:
        if i + 16 < end:
            prefetch(statistics + (entries[i + 16] & ROW_MASK) * <Py_ssize_t>row_width)
        add_row(layout, width, items + n * width, statistics + (entries[i] & ROW_MASK) * <Py_ssize_t>row_width)
        i += 1
        ends[n] = <int>i
        n += i == end or entries[i] >= NEW_VALUE
    position[0] = i
    return n


cdef Py_ssize_t runs(const Tallies* t, const double* statistics, const uint32_t* entries, Py_ssize_t* position,
                     Py_ssize_t end, Py_ssize_t limit, double* items, int* ends) noexcept nogil:
    if t.layout == PAIR:
        return tally_runs(PAIR, 2, 2, statistics, entries, position, end, limit, items, ends)
    return tally_runs(t.layout, t.width, t.row_width, statistics, entries, position, end, limit, items, ends)


cdef void search_task(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    (<SortedSplitter>job.splitter).search_segment(job.node, &job.node.segments[index],
                                                  &(<SortedSplitter>job.splitter).desks[worker])


@cython.no_gc_clear
cdef class SortedSplitter(Splitter):
    def __init__(self, table):
        """`table` is a `fastboost.data.tree_table.TreeTable`."""
        Splitter.__init__(self, len(table.rows), table.categorical)
        self.root_entries, self.root_segments, self.matrix_rows = table.entries, table.segments, table.rows
        self.most_categories, self.sides = table.most_categories, np.zeros(self.n_rows, np.uint8)
        cdef cnp.ndarray dense
        if isinstance(table.values, tuple):
            self.indptr, self.indices, self.data = table.values
        elif table.values is not None:
            dense = self.dense = table.values
            self.matrix = Matrix(<char*>cnp.PyArray_DATA(dense), len(dense), cnp.PyArray_STRIDE(dense, 0),
                                 cnp.PyArray_STRIDE(dense, 1), dense.dtype == np.float32)

    cdef Py_ssize_t most_items(self) noexcept:
        return max(1024, self.most_categories + 1)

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
        cdef Node whole
        cdef Py_ssize_t i
        whole.entries, whole.n_segments = <uint32_t*>&self.root_entries[0], self.root_segments.shape[0]
        whole.segments = <Segment*>&self.root_segments[0, 0]
        if root.n == self.n_rows:
            root.entries, root.segments, root.n_segments = whole.entries, whole.segments, whole.n_segments
            return
        memset(&self.sides[0], 1, self.n_rows)
        for i in range(root.n):
            self.sides[self.rows[i]] = 0
        self.inherit(&whole, root, 0)

    cdef void release(self, Node* node, int worker) noexcept nogil:
        if self.root_entries is None or node.entries != &self.root_entries[0]:
            free(node.entries)
            free(node.segments)
        node.entries, node.segments = NULL, NULL

    cdef void sort_node(self, Node* node, int worker) noexcept nogil:
        """Make the lists of a node that came without."""
        cdef Ranked* pairs = <Ranked*>self.allocate(node.n * sizeof(Ranked))
        cdef Py_ssize_t feature, i, n_present, n_missing, start = 0
        cdef double value
        node.entries = <uint32_t*>self.allocate(node.n * self.n_features * sizeof(uint32_t))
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

    cdef void inherit(self, const Node* parent, Node* child, uint8_t side) noexcept nogil:
        """Give a child the part of its parent's lists that is on its side, less the features that became constant."""
        cdef Py_ssize_t s, i, part, n = 0, start, size = 0
        cdef int64_t ends[3]
        cdef const Segment* segment
        cdef const uint32_t* entries
        cdef const uint8_t* sides = &self.sides[0]
        cdef uint32_t pending, kept, n_values
        for s in range(parent.n_segments):
            size += min(parent.segments[s].n, child.n)
        cdef uint32_t* out = <uint32_t*>self.allocate((size + 1) * sizeof(uint32_t))
        child.entries, child.n_segments = out, 0
        child.segments = <Segment*>self.allocate(parent.n_segments * sizeof(Segment))
        for s in range(0 if self.failed else parent.n_segments):
            segment, start, pending, n_values = &parent.segments[s], n, NEW_VALUE, 0
            entries, ends = parent.entries + segment.start, [segment.n_negative, segment.n_present, segment.n]
            for part in range(3):
                for i in range((segment.n_present if part == 2 else segment.n_negative) if part else 0, ends[part]):
                    pending |= entries[i] & NEW_VALUE
                    out[n], kept = entries[i] | pending, sides[entries[i] & ROW_MASK] == side
                    n, n_values, pending = n + kept, n_values + (kept & pending >> 31), pending & (kept - 1)
                ends[part], pending = n - start, NEW_VALUE
            if n_values + (n - start < child.n) > 1:
                child.segments[child.n_segments] = Segment(segment.feature, start, ends[0], ends[1], ends[2])
                child.n_segments += 1
            else:
                n = start
        if n < size // 2 and not self.failed:
            out = <uint32_t*>realloc(out, (n + 1) * sizeof(uint32_t))
            child.entries = out if out else child.entries

    cdef void search(self, Node* parent, Node* small, Node* large, int wanted, int worker,
                     int n_threads) noexcept nogil:
        cdef int sibling
        cdef Node* node
        for sibling in range(2):
            node = large if sibling else small
            if wanted >> sibling & 1:
                if parent:
                    self.inherit(parent, node, node == parent.children[1])
                self.search_sorted(node, worker, n_threads)

    cdef void search_sorted(self, Node* node, int worker, int n_threads) noexcept nogil:
        cdef Job job = Job(<void*>self, node)
        cdef Desk* desk = &self.desks[worker]
        cdef const Segment* segment
        cdef Py_ssize_t number = 0, n_tried = 0, feature
        self.open_search(worker, n_threads)
        if self.n_drawn < self.n_features:
            feature = self.draw(desk, node, 0, 0)
            while feature >= 0:
                segment, number = segment_of(node, feature), number + 1
                if segment:
                    self.search_segment(node, segment, desk)
                    n_tried += varies(node, segment)
                feature = self.draw(desk, node, number, n_tried)
        elif n_threads > 1:
            run(search_task, &job, node.n_segments, n_threads)
        else:
            for number in range(node.n_segments):
                self.search_segment(node, &node.segments[number], desk)
        self.close_search(node, 0, worker, n_threads)

    cdef void search_segment(self, const Node* node, const Segment* segment, Desk* desk) noexcept nogil:
        cdef const Tallies* t = &self.t
        cdef const uint32_t* entries = node.entries + segment.start
        cdef const double* statistics = &self.statistics[0, 0]
        cdef double* zeros = desk.items + 257 * t.width
        cdef double* left
        cdef int ends[257]
        cdef Py_ssize_t i, n, position = 0, end
        cdef int missing_left, has_missing = segment.n > segment.n_present, past_zeros = segment.n == node.n
        cdef double gain
        cdef Choice* choice
        if self.categorical[segment.feature]:
            self.search_categories(desk, node, 0, segment.feature, desk.items,
                                   self.tally_categories(node, segment, desk))
            return
        memset(desk.left, 0, 2 * max(t.width, 4) * sizeof(double))
        for i in range(segment.n_present, segment.n):
            add_row(t.layout, t.width, desk.left + max(t.width, 4), statistics + (entries[i] & ROW_MASK) * t.row_width)
        if not past_zeros:
            clear(t.layout, t.width, desk.missing)
            for i in range(segment.n):
                add_row(t.layout, t.width, desk.missing, statistics + (entries[i] & ROW_MASK) * t.row_width)
            copy(t.width, zeros, node.tally)
            add(t.layout, t.width, zeros, desk.missing, -1)
        for i in range(min(segment.n + 1, 256)):
            desk.order[i] = <int>i
        while position < segment.n_present or not past_zeros:
            # A cut is twice the number of entries on its left, and one more if the zeros are there too.
            if past_zeros or position < segment.n_negative:
                end = segment.n_present if past_zeros else segment.n_negative
                n = runs(t, statistics, entries, &position, end, 256, desk.items, ends)
            else:
                copy(t.width, desk.items, zeros)
                n, ends[0], past_zeros = 1, <int>position, True
            for missing_left in range(1 + has_missing):
                left = desk.left + missing_left * max(t.width, 4)
                gain = gains_along(t, desk.items, desk.order, <int>n, node.tally, left, desk.right, desk.gains)
                choice = self.offer(desk, 0, segment.feature, gain)
                if choice:
                    choice.cut = 2 * <int64_t>ends[first_to_reach(desk.gains, tie_floor(gain))] + past_zeros
                    choice.missing_left = missing_left

    cdef int tally_categories(self, const Node* node, const Segment* segment, Desk* desk) noexcept nogil:
        cdef Py_ssize_t i, position = 0
        cdef Py_ssize_t n = runs(&self.t, &self.statistics[0, 0], node.entries + segment.start, &position, segment.n,
                                 self.most_categories + 1, desk.items, desk.order)
        for i in range(n):
            desk.order[i] = <int>i
        return <int>n

    cdef void mark_categories(self, Node* node, const Segment* segment, Desk* desk) noexcept nogil:
        cdef const uint32_t* entries = node.entries + segment.start
        cdef Py_ssize_t i, run_number = -1, n = self.tally_categories(node, segment, desk)
        self.rank(desk, desk.items, <int>n, node.choice.ranking)
        for i in range(n):
            desk.ranked[desk.order[i]].bin = i >= node.choice.cut
        for i in range(segment.n):
            run_number += i == 0 or entries[i] >= NEW_VALUE
            self.sides[entries[i] & ROW_MASK] = <uint8_t>desk.ranked[run_number].bin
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

    cdef Py_ssize_t partition(self, Node* node, int worker) noexcept nogil:
        cdef const Segment* segment = segment_of(node, node.choice.feature)
        cdef const uint32_t* entries = node.entries + segment.start
        cdef Desk* desk = &self.desks[worker]
        cdef int32_t* rows = &self.rows[node.start]
        cdef int32_t* spare = &self.spare_rows[node.start]
        cdef Py_ssize_t i, row, n_left = 0, n_named = 0
        cdef bint categorical = self.categorical[segment.feature]
        if categorical:
            self.mark_categories(node, segment, desk)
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
                    desk.order[n_named], n_named = <int>self.value(segment.feature, row), n_named + 1
            self.name_categories(node, desk.order, <int>n_named)
        return n_left
