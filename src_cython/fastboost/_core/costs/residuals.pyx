"""Order statistics of each leaf's residuals, without a sort.

One pass deals the rows into cells: a leaf's residuals go to buckets that widen away from 0, as floats do. The cells'
weights tell which of them hold the wanted ranks. A second pass collects those few rows, and quickselect does the rest.
Weights are whole numbers, so their sums are exact, whatever the order and the number of threads.
"""
import numpy as np

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from fastboost._core.common.hashing cimport mixed
from fastboost._core.common.thread_pool cimport Task, run
from fastboost._core.simd.vector cimport add_pair, larger, smaller


cdef enum:
    BLOCK = 256  # rows
    ROWS_PER_PART = 8192
    MAX_SUM_PARTS = 64
    # A float32 has 23 bits below its exponent. The buckets span 16 octaves, from 2^-11 to 2^5 typical residuals.
    SPAN_BITS = 27
    LOWEST = (127 - 11) << 23

cdef struct Weighted:
    double value, weight


cdef inline int32_t bucket_of(float value, int shift, int32_t middle) noexcept nogil:
    """It never falls as the value rises."""
    cdef int32_t word = 0
    memcpy(&word, &value, 4)
    return middle + (min(max((word & 0x7FFFFFFF) - LOWEST, 0), (1 << SPAN_BITS) - 1) >> shift ^ word >> 31)


cdef double value_at(Weighted* items, Py_ssize_t n, double rank) noexcept nogil:
    """The least value that has at least `rank` of the weight at or below it, or else the largest. n is not 0."""
    cdef Py_ssize_t i, n_below, n_through
    cdef double pivot, below, equal
    cdef Weighted item
    cdef uint64_t seed = 0
    while True:
        seed += 1
        pivot, n_below, below = items[(mixed(seed) >> 32) * n >> 32].value, 0, 0
        for i in range(n):  # Every item is swapped, since a branch on it would often be mispredicted.
            item = items[i]
            items[i], items[n_below] = items[n_below], item
            n_below += item.value < pivot
        for i in range(n_below):
            below += items[i].weight
        if n_below and below >= rank:
            n = n_below
            continue
        n_through, equal = n_below, 0
        for i in range(n_below, n):
            item = items[i]
            if not item.value > pivot:
                items[i], items[n_through] = items[n_through], item
                n_through, equal = n_through + 1, equal + item.weight
        rank -= below + equal
        if rank <= 0 or n_through == n:
            return pivot
        items, n = items + n_through, n - n_through


@cython.final
cdef class Residuals:
    """The residuals of some rows, which follow the array of scores as it changes."""

    cdef const double[::1] targets, scores
    cdef const double[::1] weights  # whole numbers; None: all 1
    cdef int32_t[::1] cells, found
    cdef int n_threads
    # The rows at hand, and their leaves
    cdef const int32_t[::1] rows, wide_leaves
    cdef const uint16_t[::1] leaves
    cdef Py_ssize_t n, n_leaves
    cdef bint by_size
    # Arguments and results of the running pass
    cdef Py_ssize_t n_parts
    cdef int bucket_bits
    cdef double per_unit, limit
    cdef double[:, ::1] part_sums, ranks, items
    cdef const double[::1] centres
    cdef uint8_t[::1] is_wanted
    cdef int64_t[::1] n_found
    cdef const int64_t[::1] offsets

    def __init__(self, targets, scores, weights, int n_threads):
        self.targets, self.scores, self.weights, self.n_threads = targets, scores, weights, n_threads
        self.cells, self.found = np.empty((2, len(targets)), np.int32)

    def take(self, leaves, Py_ssize_t n_leaves, rows, bint by_size):
        """Work on some `rows`, or all if None. `leaves` has every row's leaf, and None stands for one leaf of all.

        With `by_size`, the residuals lose their signs.
        """
        is_narrow = leaves is None or leaves.dtype == np.uint16
        self.leaves = leaves if is_narrow else None
        self.wide_leaves = None if is_narrow else leaves.astype(np.int32, copy=False)
        self.rows = None if rows is None else rows.astype(np.int32, copy=False)
        self.n, self.n_leaves, self.by_size = len(self.targets if rows is None else rows), n_leaves, by_size

    cdef sweep(self, Task task, Py_ssize_t n_tasks):
        with nogil:
            run(task, <void*>self, n_tasks, self.n_threads)

    cdef inline Py_ssize_t start_of(self, Py_ssize_t part) noexcept nogil:
        return self.n * part // self.n_parts

    cdef inline Py_ssize_t row_at(self, Py_ssize_t position) noexcept nogil:
        return position if self.rows is None else self.rows[position]

    cdef void load(self, Py_ssize_t start, Py_ssize_t n, double* residual, int32_t* leaf,
                   double* weight) noexcept nogil:
        """Copy out a block of the rows at hand. `weight` is left alone if the rows have none."""
        if self.rows is None:  # a constant argument, so that the loops over a run of rows are vectorised
            self.load_rows(NULL, start, n, residual, leaf, weight)
        else:
            self.load_rows(&self.rows[start], 0, n, residual, leaf, weight)

    cdef inline void load_rows(self, const int32_t* rows, Py_ssize_t start, Py_ssize_t n, double* residual,
                               int32_t* leaf, double* weight) noexcept nogil:
        cdef const double* y = &self.targets[start]
        cdef const double* f = &self.scores[start]
        cdef const uint16_t* narrow
        cdef Py_ssize_t i
        for i in range(n):
            residual[i] = y[rows[i] if rows else i] - f[rows[i] if rows else i]
        if self.by_size:
            for i in range(n):
                residual[i] = fabs(residual[i])
        if self.leaves is not None:
            narrow = &self.leaves[start]
            for i in range(n):
                leaf[i] = narrow[rows[i] if rows else i]
        elif self.wide_leaves is not None:
            for i in range(n):
                leaf[i] = self.wide_leaves[rows[i] if rows else start + i]
        else:
            memset(leaf, 0, n * sizeof(int32_t))
        if self.weights is not None:
            y = &self.weights[start]
            for i in range(n):
                weight[i] = y[rows[i] if rows else i]

    def count(self, int bucket_bits, double unit):
        """Each leaf's weight in each of 2^`bucket_bits` buckets. `unit`, a typical residual, affects only the speed."""
        self.bucket_bits, self.per_unit = bucket_bits, 1 / larger(unit, 1e-300)
        self.n_parts = max(1, min(self.n_threads, self.n // ROWS_PER_PART))
        self.part_sums = sums = np.zeros((self.n_parts, self.n_leaves << bucket_bits))
        self.sweep(count_part, self.n_parts)
        return (sums.sum(axis=0) if self.n_parts > 1 else sums).reshape(self.n_leaves, -1)

    cdef void count_part(self, Py_ssize_t part) noexcept nogil:
        cdef double residual[BLOCK]
        cdef double weight[BLOCK]
        cdef int32_t leaf[BLOCK]
        cdef int32_t* cell
        cdef double* sums = &self.part_sums[part, 0]
        cdef double per_unit = self.per_unit
        cdef int bits = self.bucket_bits
        cdef Py_ssize_t i, n, start, end = self.start_of(part + 1)
        for i in range(BLOCK):
            weight[i] = 1
        for start in range(self.start_of(part), end, 256):  # BLOCK; Cython needs a literal step
            n, cell = min(<Py_ssize_t>BLOCK, end - start), &self.cells[start]
            self.load(start, n, residual, leaf, weight)
            for i in range(n):
                cell[i] = (leaf[i] << bits) + bucket_of(<float>(residual[i] * per_unit), SPAN_BITS + 1 - bits,
                                                        1 << (bits - 1))
            for i in range(n):
                sums[cell[i]] += weight[i]

    def collect(self, const double[:, ::1] counts, double[:, ::1] ranks):
        """The rows of the buckets that hold each leaf's two `ranks`, which then become ranks among those rows.

        `counts` come from the last `count`, perhaps added to other shards'. Returns where each leaf's rows start, and
        each row's residual and weight.
        """
        cdef Py_ssize_t i, leaf, part, position, row, n_buckets = counts.shape[1]
        cdef int64_t[::1] offsets = np.zeros(self.n_leaves + 2, np.int64)
        cdef double through, skipped, residual
        self.is_wanted, self.n_found = np.zeros(counts.size, np.uint8), np.zeros(self.n_parts, np.int64)
        for leaf in range(self.n_leaves):
            through = skipped = 0
            for i in range(n_buckets):
                through += counts[leaf, i]
                if through < ranks[leaf, 0]:
                    skipped = through
                    continue
                self.is_wanted[leaf * n_buckets + i] = True
                if through >= ranks[leaf, 1]:
                    break
            ranks[leaf, 0], ranks[leaf, 1] = ranks[leaf, 0] - skipped, ranks[leaf, 1] - skipped
        self.sweep(find_part, self.n_parts)
        cdef double[:, ::1] items = np.empty((sum(self.n_found), 2))
        with nogil:  # a counting sort by leaf
            for part in range(self.n_parts):
                for i in range(self.start_of(part), self.start_of(part) + self.n_found[part]):
                    offsets[2 + (self.cells[self.found[i]] >> self.bucket_bits)] += 1
            for leaf in range(self.n_leaves):
                offsets[leaf + 2] += offsets[leaf + 1]
            for part in range(self.n_parts):
                for i in range(self.start_of(part), self.start_of(part) + self.n_found[part]):
                    row, leaf = self.row_at(self.found[i]), self.cells[self.found[i]] >> self.bucket_bits
                    position, residual = offsets[leaf + 1], self.targets[row] - self.scores[row]
                    items[position, 0] = fabs(residual) if self.by_size else residual
                    items[position, 1] = 1 if self.weights is None else self.weights[row]
                    offsets[leaf + 1] += 1
        return offsets.base[:self.n_leaves + 1], items.base

    cdef void find_part(self, Py_ssize_t part) noexcept nogil:
        cdef Py_ssize_t i, start = self.start_of(part), end = self.start_of(part + 1), n = start
        cdef const uint8_t* is_wanted = &self.is_wanted[0]
        cdef const int32_t* cells = &self.cells[0]
        cdef int32_t* found = &self.found[0]
        for i in range(start, end):
            found[n] = <int32_t>i
            n += is_wanted[cells[i]]
        self.n_found[part] = n - start

    def select(self, const int64_t[::1] offsets, double[:, ::1] items, double[:, ::1] ranks):
        """Replace each leaf's two ranks by the residuals that hold them, from what `collect` gave. No rows give 0."""
        self.offsets, self.items, self.ranks = offsets, items, ranks
        self.n_parts = min(self.n_leaves, 1 + 8 * items.shape[0] // ROWS_PER_PART)
        self.sweep(select_part, self.n_parts)

    cdef void select_part(self, Py_ssize_t part) noexcept nogil:
        cdef Py_ssize_t leaf, n
        cdef Weighted* items
        cdef double* ranks
        cdef double first
        for leaf in range(self.n_leaves * part // self.n_parts, self.n_leaves * (part + 1) // self.n_parts):
            n, ranks = self.offsets[leaf + 1] - self.offsets[leaf], &self.ranks[leaf, 0]
            if n == 0:
                ranks[0] = ranks[1] = 0
                continue
            items = <Weighted*>&self.items[self.offsets[leaf], 0]
            first = value_at(items, n, ranks[0])
            ranks[0], ranks[1] = first, first if ranks[1] == ranks[0] else value_at(items, n, ranks[1])

    def clipped_sums(self, const double[::1] centres, double limit):
        """Each leaf's weighted sum of the residuals' distances from its centre, cut to `limit`, and its weight."""
        self.centres, self.limit = centres, limit
        # These sums are rounded, so their parts must not depend on the threads.
        self.n_parts = max(1, min(<Py_ssize_t>MAX_SUM_PARTS, self.n // (ROWS_PER_PART + 8 * self.n_leaves)))
        self.part_sums = sums = np.zeros((self.n_parts, 2 * self.n_leaves + 8))
        self.sweep(clip_part, self.n_parts)
        return sums.sum(axis=0)[:2 * self.n_leaves].reshape(-1, 2)

    cdef void clip_part(self, Py_ssize_t part) noexcept nogil:
        cdef double residual[BLOCK]
        cdef double weight[BLOCK]
        cdef int32_t leaf[BLOCK]
        cdef double* sums = &self.part_sums[part, 0]
        cdef const double* centres = &self.centres[0]
        cdef double limit = self.limit
        cdef Py_ssize_t i, n, start, end = self.start_of(part + 1)
        for i in range(BLOCK):
            weight[i] = 1
        for start in range(self.start_of(part), end, 256):  # BLOCK
            n = min(<Py_ssize_t>BLOCK, end - start)
            self.load(start, n, residual, leaf, weight)
            for i in range(n):
                residual[i] = weight[i] * smaller(larger(residual[i] - centres[leaf[i]], -limit), limit)
            for i in range(n):
                add_pair(sums + 2 * leaf[i], residual[i], weight[i])


cdef void count_part(void* residuals, Py_ssize_t part, int worker) noexcept nogil:
    (<Residuals>residuals).count_part(part)


cdef void find_part(void* residuals, Py_ssize_t part, int worker) noexcept nogil:
    (<Residuals>residuals).find_part(part)


cdef void select_part(void* residuals, Py_ssize_t part, int worker) noexcept nogil:
    (<Residuals>residuals).select_part(part)


cdef void clip_part(void* residuals, Py_ssize_t part, int worker) noexcept nogil:
    (<Residuals>residuals).clip_part(part)
