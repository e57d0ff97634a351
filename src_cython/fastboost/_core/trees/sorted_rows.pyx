"""What the exact splitters share. Each node holds its rows sorted by every feature, and hands them down in order.

Zeros may be left out of the lists, so that a sparse matrix costs only its entries. A subclass searches one list.
"""
import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, isnan
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastboost._core.common.criteria cimport Ranked, sort_ranked
from fastboost._core.common.matrix cimport read_column
from fastboost._core.common.thread_pool cimport Cancellation, run
from fastboost._core.simd.vector cimport larger, smaller
from fastboost._core.stumps.columns cimport NEW_VALUE, ROW_MASK, between
from fastboost._core.trees.node cimport LEFT, RIGHT, TreeSettings, has_category, set_sizes
from fastboost._core.trees.partition cimport partition_rows
from fastboost._core.trees.pool cimport free_chain
from fastboost._core.trees.sorted_lists cimport drop_empty_lists, list_of, partition_list, varies
from fastboost._core.trees.splitter cimport Workspace, open_feature, random_threshold, share_out
from fastboost._core.trees.sums cimport SumsLayout, add, add_rows, clear, copy, first_unsigned_slot, write_row

cnp.import_array()

cdef Py_ssize_t SHARED_ENTRIES = 1024  # a node with fewer is not worth waking other threads for
cdef Py_ssize_t LAID_OUT_ROWS = 4096  # in one task
cdef uint8_t[2] GOES_LEFT = [True, False]  # by side


cdef inline SortedLists* lists_of(const Node* node) noexcept nogil:
    return <SortedLists*>node.state


cdef void lay_out_task(void* splitter, Py_ssize_t index, int worker) noexcept nogil:
    (<SortedRows>splitter).lay_out(NULL, index * LAID_OUT_ROWS,
                                   min((index + 1) * LAID_OUT_ROWS, (<SortedRows>splitter).n_rows))


cdef void search_task(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef ListJob* job = <ListJob*>context
    cdef Py_ssize_t i
    for i in range(index * job.batch, min((index + 1) * job.batch, job.node.n_lists)):
        (<SortedRows>job.splitter).search_list(job.node, &job.node.lists[i], worker)


cdef void partition_task(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef ListJob* job = <ListJob*>context
    cdef Py_ssize_t i
    for i in range(index * job.batch, min((index + 1) * job.batch, job.node.n_lists)):
        partition_list(job.node, i, &(<SortedRows>job.splitter).sides[0],
                       (<SortedRows>job.splitter).own[worker].spare_entries, job.children)


@cython.no_gc_clear
cdef class SortedRows(Splitter):
    """A split's `below` is the number of a list's entries on its left, and its `above` says whether 0 goes right."""

    def __init__(self, table):
        """`table` is a `fastboost.binning.sorted_table.SortedTable`."""
        Splitter.__init__(self, len(table.rows), table.categorical)
        self.root_entries, self.root_lists, self.matrix_rows = table.entries, table.lists, table.rows
        self.rows, self.spare_rows = np.empty((2, self.n_rows + 1), np.int32)
        self.sides = np.zeros(self.n_rows, np.uint8)
        if table.entries is not None:
            self.tree_entries = np.empty_like(table.entries)
        self.is_allowed = np.zeros(self.n_features, np.uint8) if table.omits_zeros else None
        cdef cnp.ndarray dense
        if isinstance(table.values, tuple):
            self.indptr, self.indices, self.data = table.values
        else:
            dense = self.dense = table.values
            self.matrix = Matrix(<char*>cnp.PyArray_DATA(dense), len(dense), cnp.PyArray_STRIDE(dense, 0),
                                 cnp.PyArray_STRIDE(dense, 1), dense.dtype == np.float32)

    def __dealloc__(self):
        self.free_adopted()

    cdef prepare(self, TreeSettings* tree, Cancellation cancellation, int n_threads):
        Splitter.prepare(self, tree, cancellation, n_threads)
        cdef Py_ssize_t sums_size = max(tree.layout.width, 4) * sizeof(double), row_width = tree.layout.row_width
        cdef int worker
        self.state_size = sizeof(SortedLists)
        self.statistics = <double[:self.n_rows, :row_width]>self.reserve(self.n_rows * row_width * sizeof(double))
        self.own = <ListWorkspace*>self.reserve(n_threads * sizeof(ListWorkspace))
        for worker in range(n_threads):
            self.own[worker].spare_entries = <uint32_t*>self.reserve((self.n_rows + 1) * sizeof(uint32_t))
            self.own[worker].spare_row = <double*>self.reserve(sums_size)

    cdef void free_adopted(self) noexcept nogil:
        cdef int worker
        if self.own:
            for worker in range(self.n_threads):
                free_chain(&self.own[worker].adopted_entries)

    cdef void* allocate(self, Py_ssize_t size) noexcept nogil:
        cdef void* block = malloc(size + 1)
        if block == NULL:
            self.tree.out_of_memory = True
        return block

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

    # Holding a node's rows

    cdef void start_tree(self, const int32_t* features, Py_ssize_t n_features) noexcept nogil:
        cdef Py_ssize_t i
        Splitter.start_tree(self, features, n_features)
        self.free_adopted()
        if self.is_allowed is not None:
            memset(&self.is_allowed[0], 0, self.n_features)
            for i in range(n_features):
                self.is_allowed[features[i]] = True

    cdef void lay_out(self, const int32_t* rows, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
        """Copy the statistics of some rows, so that each row's lie in one place."""
        cdef SumsLayout layout = self.tree.layout
        cdef Py_ssize_t i, row
        for i in range(start, end):
            row = rows[i] if rows else i
            write_row(layout.form, &layout, &self.tree.statistics, row, &self.statistics[row, 0])

    cdef void sum_rows(self, Node* node, int worker) noexcept nogil:
        clear(self.tree.layout.form, self.tree.layout.width, node.sums)
        add_rows(&self.tree.layout, &self.tree.statistics, &self.rows[node.start], node.size, node.sums,
                 self.own[worker].spare_row)

    cdef void take_rows(self, Node* root, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            self.rows[i] = rows[i] if rows else <int32_t>i
        root.size = n
        run(lay_out_task, <void*>self, (self.n_rows - 1) // LAID_OUT_ROWS + 1, self.n_threads)
        self.sum_rows(root, 0)

    cdef void search_root(self, Node* root, int n_threads) noexcept nogil:
        cdef SortedLists whole = SortedLists(<uint32_t*>&self.root_entries[0], <SortedList*>&self.root_lists[0, 0],
                                             self.root_lists.shape[0], self.root_entries.shape[0], self.n_rows)
        cdef SortedLists left_out
        cdef Py_ssize_t i
        if not self.is_searchable(root):
            return
        if root.size == self.n_rows:
            lists_of(root)[0] = whole
        else:
            memset(&self.sides[0], 1, self.n_rows)
            for i in range(root.size):
                self.sides[self.rows[i]] = 0
            lists_of(root).n_rows, left_out.n_rows = root.size, self.n_rows - root.size
            self.hand_down(&whole, lists_of(root), &left_out, 0, n_threads)
            free(left_out.lists)
        self.search(root, 0, n_threads)

    cdef void adopt(self, Node* node, Splitter other, int worker) noexcept nogil:
        cdef const int32_t* rows
        cdef Py_ssize_t n, end = node.start
        cdef int shard
        for shard in range(other.n_shards):
            rows = other.rows_of(node, shard, &n)
            memcpy(&self.rows[end], rows, n * sizeof(int32_t))
            end += n
        node.splitter = <void*>self
        self.lay_out(&self.rows[0], node.start, end)
        self.sum_rows(node, worker)
        self.sort_rows(node, worker)
        self.search(node, worker, 1)

    cdef void search_again(self, Node* node, int worker) noexcept nogil:
        self.lay_out(&self.rows[0], node.start, node.start + node.size)
        self.sum_rows(node, worker)
        self.search(node, worker, 1)

    cdef void sort_rows(self, Node* node, int worker) noexcept nogil:
        """Make the lists of every feature, for a node that came without."""
        cdef Py_ssize_t feature, i, n_present, n_missing, n = node.size
        cdef Ranked* pairs = <Ranked*>self.allocate(n * sizeof(Ranked))
        cdef void** block = <void**>self.allocate(sizeof(void*) + n * self.n_features * sizeof(uint32_t))
        cdef SortedLists* own = lists_of(node)
        cdef uint32_t* entries
        cdef double value
        own[0] = SortedLists(NULL, <SortedList*>self.allocate(self.n_features * sizeof(SortedList)), 0, 0, n)
        if block:
            block[0], self.own[worker].adopted_entries = self.own[worker].adopted_entries, block
        if pairs and block and own.lists:
            own.entries, own.n_lists, own.n_entries = <uint32_t*>(block + 1), self.n_features, n * self.n_features
        for feature in range(own.n_lists):
            entries, n_present, n_missing = own.entries + feature * n, 0, 0
            for i in range(node.start, node.start + n):
                value = self.value(feature, self.rows[i])
                if isnan(value):
                    n_missing += 1
                    entries[n - n_missing] = self.rows[i]
                else:
                    pairs[n_present], n_present = Ranked(value, self.rows[i]), n_present + 1
            if n_missing:
                entries[n_present] |= NEW_VALUE
            sort_ranked(pairs, n_present)
            for i in range(n_present):
                entries[i] = pairs[i].bin | (NEW_VALUE if i == 0 or pairs[i].ratio > pairs[i - 1].ratio else 0)
            own.lists[feature] = SortedList(feature, feature * n, 0, n_present, n)
        free(pairs)

    cdef bint is_whole_table(self, const SortedLists* node) noexcept nogil:
        return self.root_entries is not None and node.entries == &self.root_entries[0]

    cdef void release(self, Node* node, int worker) noexcept nogil:
        if not self.is_whole_table(lists_of(node)):
            free(lists_of(node).lists)
        lists_of(node).lists, lists_of(node).n_lists = NULL, 0

    cdef const int32_t* rows_of(self, const Node* node, int shard, Py_ssize_t* n) noexcept nogil:
        n[0] = node.size if shard == 0 else 0
        return &self.rows[node.start]

    cdef void for_each_list(self, Task task, ListJob job, int worker, int n_threads) noexcept nogil:
        if job.node.n_entries < SHARED_ENTRIES:
            n_threads = 1
        job.batch = job.node.n_lists // (16 * n_threads if n_threads > 1 else 1) + 1
        share_out(task, &job, job.node.n_lists // job.batch + 1, worker, n_threads)

    cdef void hand_down(self, const SortedLists* parent, SortedLists* left, SortedLists* right, int worker,
                        int n_threads) noexcept nogil:
        """Give each child its part of the parent's lists, by `sides`, less the features that became constant."""
        cdef ListJob job
        cdef int side
        job.splitter, job.node, job.children[0], job.children[1] = <void*>self, parent, left, right
        for side in range(2):
            job.children[side].entries = &self.tree_entries[0] if self.is_whole_table(parent) else parent.entries
            job.children[side].lists = <SortedList*>self.allocate(parent.n_lists * sizeof(SortedList))
        if left.lists and right.lists:
            self.for_each_list(partition_task, job, worker, n_threads)
            drop_empty_lists(left, parent.n_lists)
            drop_empty_lists(right, parent.n_lists)

    # Applying a split

    cdef void split(self, Node** parents, int n, bint search, int worker, int n_threads) noexcept nogil:
        cdef Node* parent = parents[0]
        cdef Node** children = parent.children
        cdef int side
        set_sizes(parent, self.partition(parent))
        if search and children[0].size and children[1].size and (
                self.may_split(children[0]) or self.may_split(children[1])):
            self.sum_children(parent, worker)
            if self.is_searchable(children[0]) or self.is_searchable(children[1]):
                lists_of(children[0]).n_rows, lists_of(children[1]).n_rows = children[0].size, children[1].size
                self.hand_down(lists_of(parent), lists_of(children[0]), lists_of(children[1]), worker, n_threads)
            for side in range(2):
                if self.is_searchable(children[side]):
                    self.search(children[side], worker, n_threads)
        self.release(parent, worker)

    cdef Py_ssize_t partition(self, Node* node) noexcept nogil:
        """Mark each row's side, and move the rows that go left to the front, in order. Returns how many they are."""
        cdef const SortedList* column = list_of(lists_of(node), node.split.feature)
        if self.categorical[column.feature]:
            self.mark_categories(node, column)
        else:
            self.mark_numbers(node, column)
        return partition_rows(&self.sides[0], 1, GOES_LEFT, &self.rows[node.start], &self.spare_rows[node.start],
                              node.size)

    cdef void mark_categories(self, const Node* node, const SortedList* column) noexcept nogil:
        cdef const uint32_t* entries = lists_of(node).entries + column.start
        cdef Py_ssize_t i
        cdef bint goes_right = False
        for i in range(column.n):
            if i >= column.n_present:
                goes_right = node.split.missing == RIGHT
            elif i == 0 or entries[i] >= NEW_VALUE:
                goes_right = has_category(node.split.categories[1], <int>self.value(column.feature,
                                                                                    entries[i] & ROW_MASK))
            self.sides[entries[i] & ROW_MASK] = goes_right

    cdef void mark_numbers(self, Node* node, const SortedList* column) noexcept nogil:
        cdef const uint32_t* entries = lists_of(node).entries + column.start
        cdef Py_ssize_t i, n_left = node.split.below
        cdef bint zeros_right = node.split.above, beside_zeros = column.n < node.size and n_left == column.n_negative
        cdef bint missing_right = node.split.missing != LEFT
        cdef double low = 0
        if column.n < node.size:
            for i in range(node.size):
                self.sides[self.rows[node.start + i]] = zeros_right
        for i in range(column.n):
            self.sides[entries[i] & ROW_MASK] = i >= n_left and (i < column.n_present or missing_right)
        if zeros_right or not beside_zeros:
            low = self.value(column.feature, entries[n_left - 1] & ROW_MASK)
        if zeros_right and beside_zeros:
            node.threshold = between(low, 0)
        elif n_left < column.n_present:
            node.threshold = between(low, self.value(column.feature, entries[n_left] & ROW_MASK))
        else:
            node.threshold = INFINITY
        if self.tree.draws_thresholds and node.threshold < INFINITY:
            node.threshold = node.split.drawn

    cdef void sum_children(self, const Node* parent, int worker) noexcept nogil:
        """The larger child's sums are the rest of the parent's, unless the subtraction would lose two digits."""
        cdef const SumsLayout* layout = &self.tree.layout
        cdef int k, side = parent.children[1].size < parent.children[0].size
        cdef Node* small = parent.children[side]
        cdef Node* large = parent.children[1 - side]
        self.sum_rows(small, worker)
        copy(layout.width, large.sums, parent.sums)
        add(layout.form, layout.width, large.sums, small.sums, -1)
        for k in range(first_unsigned_slot(layout), layout.width):
            if large.sums[k] != 0 and large.sums[k] < 1e-2 * parent.sums[k]:
                self.sum_rows(large, worker)
                return

    # Finding a split

    cdef bint is_searchable(self, const Node* node) noexcept nogil:
        return self.may_split(node) and self.is_impure(node)

    cdef void search(self, Node* node, int worker, int n_threads) noexcept nogil:
        cdef Workspace* workspace = &self.workspaces[worker]
        cdef const SortedLists* own = lists_of(node)
        cdef ListJob job
        cdef Py_ssize_t i
        self.open_search(node, 0, TIE, worker, n_threads)
        if self.tree.n_drawn == self.n_features:
            job.splitter, job.node = <void*>self, own
            self.for_each_list(search_task, job, worker, n_threads)
        else:
            if self.is_allowed is not None:  # few features of a sparse table vary in a node, so draw among its lists
                workspace.n_features = 0
                for i in range(own.n_lists):
                    workspace.features[workspace.n_features] = <int32_t>i
                    workspace.n_features += self.is_allowed[own.lists[i].feature]
            self.draw_and_search(node, worker)
        self.close_search(node, 0, worker, n_threads)

    cdef int search_features(self, Node* node, const int32_t* features, int n, int worker) noexcept nogil:
        cdef const SortedList* column
        cdef Search* search = &self.workspaces[worker].searches[0]
        cdef int j, n_varying = 0
        for j in range(n):
            if self.is_allowed is None:
                column = list_of(lists_of(node), features[j])
            else:  # lists were drawn
                column = &lists_of(node).lists[features[j]]
            if column and varies(lists_of(node), column) and open_feature(self.tree, search, column.feature):
                self.search_list(lists_of(node), column, worker)
                n_varying += 1
        return n_varying

    cdef void search_list(self, const SortedLists* node, const SortedList* column, int worker) noexcept nogil:
        """Offer a feature's best split, if the constraints allow the feature."""

    cdef Py_ssize_t draw_cut(self, const Search* search, const SortedLists* node, const SortedList* column,
                             double* threshold) noexcept nogil:
        """Draw a threshold evenly from the node's range. Returns how many of the list's entries meet it."""
        cdef const uint32_t* entries = node.entries + column.start
        cdef Py_ssize_t middle, n_left = 0, end = column.n_present
        cdef double low = self.value(column.feature, entries[0] & ROW_MASK) if end else 0
        cdef double high = self.value(column.feature, entries[end - 1] & ROW_MASK) if end else 0
        if column.n < node.n_rows:
            low, high = smaller(low, 0), larger(high, 0)
        threshold[0] = random_threshold(search, column.feature, low, high)
        while n_left < end:
            middle = (n_left + end) // 2
            if self.value(column.feature, entries[middle] & ROW_MASK) <= threshold[0]:
                n_left = middle + 1
            else:
                end = middle
        return n_left
