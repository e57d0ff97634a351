"""What the tree grower asks of the data, and the parts that every way of searching it shares.

`search` finds the best cuts of two siblings at once, `partition` applies one, and `gather` sums a node's rows.
"""
import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdlib cimport malloc
from libc.string cimport memcpy, memset

from fastboost._core.common.criteria cimport sort_ranked, tie_floor
from fastboost._core.trees.sums cimport (
    CLASSES, COUNTED_PAIR, OUTPUTS, PAIR, Layout, add, add_in_turn, clear, close_turns, copy, gains_along, weight_of,
)
from fastboost._core.common.thread_pool cimport run
from fastboost._core.simd.vector cimport larger


cdef Py_ssize_t POLL_WORK = 20_000_000  # sums between looks for Ctrl-C
cdef Py_ssize_t MOST_ITEMS = 1024  # the bins of the features that share a column
cdef Py_ssize_t GATHERED_ROWS = 2048  # summed at a time, however many threads there are

cdef struct Gathering:
    void* splitter
    const Node* node
    bint keep


cdef inline void gather_rows(Layout layout, int width, int row_width, const double* statistics, const int32_t* rows,
                             Py_ssize_t n, double* gathered, double* tally) noexcept nogil:
    cdef Py_ssize_t i
    cdef const double* row
    cdef double weight = 0
    for i in range(n):
        row = statistics + rows[i] * <Py_ssize_t>row_width
        add_in_turn(layout, width, tally, row)
        weight += row[0]
        if gathered:
            copy(row_width, gathered + i * row_width, row)
    close_turns(layout, width, tally, n, weight)


cdef void gather_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Gathering* job = <Gathering*>context
    cdef Py_ssize_t done = block * GATHERED_ROWS
    (<Splitter>job.splitter).gather_span(job.node.start + done, min(GATHERED_ROWS, job.node.n - done), job.keep,
                                         (<Splitter>job.splitter).block_tally(job.node, block))


@cython.no_gc_clear
cdef class Splitter:
    def __init__(self, Py_ssize_t n_rows, categorical):
        self.n_rows, self.n_features, self.categorical = n_rows, len(categorical), categorical.view(np.uint8)
        self.rows, self.spare_rows = np.empty((2, n_rows + 1), np.int32)
        self.memory, self.counting = [], range(256)

    cdef void* reserve(self, Py_ssize_t size) except NULL:
        """Zeroed memory on a cache line's edge, for as long as the splitter lives."""
        cdef uint8_t[::1] block = np.zeros(size + 128, np.uint8)
        self.memory.append(block.base)
        return &block[0] + (-<size_t>&block[0] & 63)

    cdef void* allocate(self, Py_ssize_t size) noexcept nogil:
        cdef void* block = malloc(size + 1)
        if block == NULL:
            self.failed = True
        return block

    cdef prepare(self, SumsLayout t, int n_threads):
        cdef Py_ssize_t n = MOST_ITEMS + 8, size = (self.n_rows + 1) * t.row_width
        cdef Workspace* workspace
        cdef int worker
        self.t, self.n_threads = t, n_threads
        self.statistics = <double[:self.n_rows, :t.row_width]>self.reserve(size * sizeof(double))
        self.gathered = <double[:self.n_rows + 1, :t.row_width]>self.reserve(size * sizeof(double))
        self.block_tallies = <double*>self.reserve((self.n_rows // GATHERED_ROWS + 1) * 2 * t.width * sizeof(double))
        self.workspaces = <Workspace*>self.reserve(n_threads * sizeof(Workspace))
        for worker in range(n_threads):
            workspace = &self.workspaces[worker]
            workspace.choices = <Choice*>self.reserve(2 * self.n_features * sizeof(Choice))
            workspace.items = <double*>self.reserve(n * t.width * sizeof(double))
            workspace.left = <double*>self.reserve((4 * t.width + 272) * sizeof(double))
            workspace.right = workspace.left + 2 * max(t.width, 4)
            workspace.missing = workspace.right + max(t.width, 4)
            workspace.gains = workspace.missing + max(t.width, 4)
            workspace.spare_entries = <uint32_t*>self.reserve((self.n_rows + 1) * sizeof(uint32_t))
            workspace.blocks = <double*>self.reserve(260 * t.width * sizeof(double))
            workspace.order = <int*>self.reserve(n * sizeof(int))
            workspace.ranked = <Ranked*>self.reserve(n * sizeof(Ranked))
            workspace.features = <int32_t*>self.reserve(2 * self.n_features * sizeof(int32_t))
            workspace.swaps = workspace.features + self.n_features

    cdef void allow(self, const int32_t[::1] features, Py_ssize_t n_drawn) noexcept:
        """The next tree tries `n_drawn` of these features at each node."""
        cdef int worker
        self.n_drawn = n_drawn
        for worker in range(self.n_threads):
            self.workspaces[worker].n_features = features.shape[0]
            memcpy(self.workspaces[worker].features, &features[0], features.shape[0] * sizeof(int32_t))

    cdef void plant(self, Node* root) noexcept nogil:
        pass

    cdef void search(self, Node* parent, Node* small, Node* large, int wanted, int worker,
                     int n_threads) noexcept nogil:
        """Set the `choice` of `small` if bit 0 of `wanted` is set, and of `large` for bit 1. `small` is gathered.

        For the root, `parent` and `large` are NULL. With several threads, `worker` is 0.
        """

    cdef Py_ssize_t partition(self, Node* node, int worker, int n_threads) noexcept nogil:
        """Move the rows that go left to the front, keeping their order, and return how many they are.

        This also sets the threshold or the categories, and the side for NaN.
        """

    cdef void release(self, Node* node, int worker) noexcept nogil:
        pass

    cdef bint is_cancelled(self, Workspace* workspace, Py_ssize_t work) noexcept nogil:
        """Count some cells of work, and look for Ctrl-C when enough has been done."""
        workspace.work += work * self.t.width
        if workspace.work > POLL_WORK:
            workspace.work = 0
            self.cancellation.poll()
        return self.cancellation.is_set

    cdef void gather(self, Node* node, bint keep, int n_threads) noexcept nogil:
        """Tally a node's rows. With `keep`, also lay their statistics side by side."""
        cdef Gathering job = Gathering(<void*>self, node, keep)
        cdef Py_ssize_t i, n_blocks = (node.n - 1) // GATHERED_ROWS + 1
        if n_blocks <= 1:
            self.gather_span(node.start, node.n, keep, node.tally)
            return
        run(gather_block, &job, n_blocks, n_threads)
        clear(self.t.layout, self.t.width, node.tally)
        for i in range(n_blocks):
            add(self.t.layout, self.t.width, node.tally, self.block_tally(node, i), 1)

    cdef inline double* block_tally(self, const Node* node, Py_ssize_t block) noexcept nogil:
        """There are two for each block's worth of rows, so that no two nodes of more than a block share any."""
        return self.block_tallies + (node.start // GATHERED_ROWS * 2 + block) * self.t.width

    cdef void gather_span(self, Py_ssize_t start, Py_ssize_t n, bint keep, double* out) noexcept nogil:
        cdef const double* statistics = &self.statistics[0, 0]
        cdef const int32_t* rows = &self.rows[start]
        cdef double* gathered = &self.gathered[start, 0] if keep else NULL
        cdef double tally[4]
        clear(COUNTED_PAIR, 4, tally)
        if self.t.layout == PAIR:
            gather_rows(PAIR, 2, 2, statistics, rows, n, gathered, tally)
        elif self.t.layout == COUNTED_PAIR:
            gather_rows(COUNTED_PAIR, 4, 4, statistics, rows, n, gathered, tally)
        else:
            clear(CLASSES, self.t.width, out)
            if self.t.layout == CLASSES:
                gather_rows(CLASSES, self.t.width, 2, statistics, rows, n, gathered, out)
            else:
                gather_rows(OUTPUTS, self.t.width, self.t.row_width, statistics, rows, n, gathered, out)
            return
        copy(self.t.width, out, tally)

    cdef void open_search(self, int worker, int n_threads) noexcept nogil:
        cdef int workspace, sibling
        for workspace in range(worker, worker + n_threads):
            for sibling in range(2):
                self.workspaces[workspace].n_choices[sibling], self.workspaces[workspace].floor[sibling] = 0, -1e300

    cdef Choice* offer(self, Workspace* workspace, int sibling, Py_ssize_t feature, double gain) noexcept nogil:
        """A place for a feature's cut, or NULL if it cannot win. A feature's later cut must beat its earlier one."""
        if gain < workspace.floor[sibling]:
            return NULL
        cdef Choice* choice = workspace.choices + sibling * self.n_features + workspace.n_choices[sibling]
        if workspace.n_choices[sibling] and (choice - 1).feature == feature:
            choice -= 1
            if choice.gain >= tie_floor(gain):
                return NULL
        else:
            workspace.n_choices[sibling] += 1
        # Well below a tie, so that what is kept of a contender does not depend on which features came before it.
        workspace.floor[sibling] = larger(workspace.floor[sibling], gain - 1e-10 * abs(gain))
        choice.gain, choice.feature = gain, <int>feature
        return choice

    cdef void close_search(self, Node* node, int sibling, int worker, int n_threads) noexcept nogil:
        """Take the best cut. Features that tie are drawn by lot, which keeps bagged trees diverse."""
        cdef double best = -INFINITY
        cdef uint64_t lot, best_lot = 0
        cdef Choice* choice
        cdef int workspace, i
        for workspace in range(worker, worker + n_threads):
            for i in range(self.workspaces[workspace].n_choices[sibling]):
                best = larger(best, self.workspaces[workspace].choices[sibling * self.n_features + i].gain)
        for workspace in range(worker, worker + n_threads):
            for i in range(self.workspaces[workspace].n_choices[sibling]):
                choice = &self.workspaces[workspace].choices[sibling * self.n_features + i]
                lot = mixed(node.seed ^ choice.feature) if node.seed else ~<uint64_t>choice.feature
                if choice.gain >= tie_floor(best) and lot >= best_lot:
                    node.choice, best_lot = choice[0], lot

    cdef Py_ssize_t draw(self, Workspace* workspace, const Node* node, Py_ssize_t number, Py_ssize_t n_tried) noexcept nogil:
        """The node's next feature, or -1. Only those that vary count as tried, and draws go on until one splits."""
        if number == workspace.n_features or (n_tried >= self.n_drawn and workspace.n_choices[0]):
            self.put_back(workspace, number)
            return -1
        cdef Py_ssize_t other = number + ((mixed(node.seed + 2 + number) >> 32) * (workspace.n_features - number) >> 32)
        workspace.features[number], workspace.features[other] = workspace.features[other], workspace.features[number]
        workspace.swaps[number] = <int32_t>other
        return workspace.features[number]

    cdef void put_back(self, Workspace* workspace, Py_ssize_t n_drawn) noexcept nogil:
        cdef Py_ssize_t number, other
        for number in range(n_drawn - 1, -1, -1):
            other = workspace.swaps[number]
            workspace.features[number], workspace.features[other] = workspace.features[other], workspace.features[number]

    cdef void rank(self, Workspace* workspace, const double* items, int n, int ranking) noexcept nogil:
        """Sort the `n` categories in `workspace.order` by what one class or output makes of them."""
        cdef const double* item
        cdef double part, whole
        cdef int i
        for i in range(n):
            item = items + <Py_ssize_t>workspace.order[i] * self.t.width
            part = item[ranking]
            whole = item[self.t.padded + ranking] if self.t.layout == OUTPUTS else weight_of(&self.t, item)
            # Rounded, so that equal ratios stay in the order of their categories.
            workspace.ranked[i] = Ranked(<float>(part / larger(whole, 1e-300)), workspace.order[i])
        sort_ranked(workspace.ranked, n)
        for i in range(n):
            workspace.order[i] = <int>workspace.ranked[i].bin

    cdef Choice* search_categories(self, Workspace* workspace, const Node* node, int sibling, Py_ssize_t feature,
                                   const double* items, int n) noexcept nogil:
        """Cut the categories in `workspace.order`, ranked by each class in turn. For two classes that is exact."""
        cdef Choice* found = NULL
        cdef Choice* choice
        cdef int ranking
        cdef double gain
        for ranking in range(self.t.n_outputs if self.t.layout >= CLASSES else 1):
            if self.t.layout == CLASSES and node.tally[ranking] == 0:
                continue
            self.rank(workspace, items, n, ranking)
            memset(workspace.left, 0, max(self.t.width, 4) * sizeof(double))
            gain = gains_along(&self.t, items, workspace.order, n - 1, node.tally, workspace.left, workspace.right, workspace.gains)
            choice = self.offer(workspace, sibling, feature, gain)
            if choice:
                choice.cut, choice.ranking = 1 + first_to_reach(workspace.gains, tie_floor(gain)), ranking
                found = choice
        if found and self.t.layout >= CLASSES:
            self.rank(workspace, items, n, found.ranking)
        return found

    cdef void name_categories(self, Node* node, const int* members, int n) noexcept nogil:
        cdef int i, n_words = 1
        for i in range(n):
            n_words = max(n_words, members[i] // 32 + 1)
        node.category_set = <uint32_t*>self.allocate((1 + n_words) * sizeof(uint32_t))
        if node.category_set:
            memset(node.category_set, 0, (1 + n_words) * sizeof(uint32_t))
            node.category_set[0] = n_words
            for i in range(n):
                node.category_set[1 + members[i] // 32] |= <uint32_t>1 << members[i] % 32
