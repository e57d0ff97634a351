"""The stump search's histograms: the gradient summed over each bin of each column.

Positive and negative gradients are summed apart, into W+ and W-. Under the exponential cost, a stump's step multiplies
the weights by one factor for each sign and side. So a round need not sum every row again: it rescales the histograms,
and adds a correction for the rows of the smaller side alone.

Rounding errors then pile up from round to round. We call that drift, keep a bound on it, and sum afresh before it can
outgrow the slack that the search allows. The histograms only prune the search, so drift never changes which stump wins.
"""
import numpy as np

cimport cython
from libc.math cimport exp, fabs
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from fastboost._core.simd.vector cimport add_pair, larger, lowest_bit, prefetch, sign_bits
from fastboost._core.stumps.columns cimport GROUP, ROW_MASK


cdef enum:
    AHEAD = 512  # rows to prefetch ahead; the processor does not see a stream in the scattered rows of one side

# In roundings of the total weight, so about 2e-12 of it. The search's SLACK must stay several times larger.
cdef double MAX_DRIFT = 1e4


cdef inline void add_rows(int width, int n_features, const uint64_t* bin_indices, double** sums, const uint16_t* rows,
                          const double* gradient, const double* hessian, Py_ssize_t n, double factor) noexcept nogil:
    """Add some rows (NULL: the first `n`) to the histograms of a group. One word holds a row's four bin indices."""
    cdef double* sum[GROUP]
    cdef Py_ssize_t i, j
    cdef uint64_t word
    cdef double value, row_hessian
    for j in range(n_features):  # local copies can live in registers
        sum[j] = sums[j]
    for i in range(n):
        if rows:
            prefetch(bin_indices + rows[i] + AHEAD)
            prefetch(bin_indices + rows[i] + AHEAD + 8)  # the next cache line
        elif i % 8 == 0:
            prefetch(bin_indices + i + AHEAD)
            prefetch(gradient + i + AHEAD)
            if width == 2:
                prefetch(hessian + i + AHEAD)
        word, value = bin_indices[rows[i] if rows else i], gradient[i]
        row_hessian = hessian[i] if width == 2 else 0
        for j in range(n_features):
            if width == 1:
                sum[j][word >> 16 * j & 0xffff] += value * factor
            else:
                add_pair(sum[j] + 2 * (word >> 16 * j & 0xffff), value, row_hessian)


cdef inline void add_blocks(StumpHistograms histograms, int n_features, int sign, const uint64_t* group,
                            Py_ssize_t first_block, Py_ssize_t end_block, double** sums) noexcept nogil:
    cdef Py_ssize_t block, start, size, first, n
    for block in range(first_block, end_block):
        n, start = histograms.entry_counts[block, sign], block * BLOCK
        size = min(<Py_ssize_t>BLOCK, histograms.source.n_rows - start)
        first = start + size - n if sign else start
        # The arguments are constants where they can be, so that each loop is compiled for them.
        if n < 0 and histograms.width == 1:
            add_rows(1, n_features, group + start, sums, NULL, &histograms.gradient[start], NULL, size, 1)
        elif n < 0:
            add_rows(2, n_features, group + start, sums, NULL, &histograms.gradient[start], &histograms.hessian[start],
                     size, 1)
        elif n > 0 and histograms.width == 1:
            add_rows(1, n_features, group + start, sums, &histograms.entry_rows[first],
                     &histograms.entry_values[0, first], NULL, n, histograms.factor[sign])
        elif n > 0:
            add_rows(2, n_features, group + start, sums, &histograms.entry_rows[first],
                     &histograms.entry_values[0, first], &histograms.entry_values[1, first], n, 1)


cdef int commonest_bin(const StumpColumn* column) noexcept nogil:
    cdef int bin, best = 0
    for bin in range(1, column.n_bins + 1):
        if column.starts[bin + 1] - column.starts[bin] > column.starts[best + 1] - column.starts[best]:
            best = bin
    return best


@cython.final
cdef class StumpHistograms:
    def __init__(self, ColumnSource source, bint has_hessian, int n_shards):
        """With several shards, each thread adds its own rows to all the features. The source must then be sorted."""
        cdef Py_ssize_t feature, bin
        cdef StumpColumn column
        self.source, self.width = source, 1 + has_hessian
        self.offsets = np.concatenate([[0], np.cumsum(source.bin_counts + 1)]).astype(np.intp)
        self.stored = np.zeros((n_shards, 2, self.offsets[source.n_features] * self.width))
        self.commonest, self.recount_work = np.zeros(source.n_features, np.int32), np.zeros(source.n_features, np.intp)
        if source.is_sorted:
            for feature in range(source.n_features):
                column = source.read(feature, 0)
                self.commonest[feature] = bin = commonest_bin(&column)
                # Work is counted in visits to a row. Starting on a bin takes about eight.
                self.recount_work[feature] = (source.n_rows - (column.starts[bin + 1] - column.starts[bin])
                                              + 8 * column.n_bins)
        self.entry_rows = np.empty(source.n_rows, np.uint16)
        self.entry_values = np.empty((self.width, source.n_rows))
        self.entry_counts = np.zeros(((source.n_rows - 1) // BLOCK + 1, 2), np.int32)

    cdef void collect_all(self, Py_ssize_t block, double positive, double negative) noexcept nogil:
        """Make entries of all the rows of a block, whose W+ and W- are given. A block of one sign needs no list."""
        if positive and negative:
            self.collect(block, NULL, 0)
        else:
            self.entry_counts[block, negative > 0], self.entry_counts[block, negative == 0] = -1, 0

    cdef void collect(self, Py_ssize_t block, const int8_t* sides, int side) noexcept nogil:
        """Make entries of a block's rows that are on `side`, or of all if there are no `sides`."""
        cdef Py_ssize_t i, row, place, start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, self.source.n_rows - start)
        cdef Py_ssize_t front = 0, back = n
        cdef const double* gradient = &self.gradient[start]
        cdef uint16_t* rows = &self.entry_rows[start]
        cdef double* values = &self.entry_values[0, start]
        cdef uint64_t chosen
        cdef bint negative, has_hessian = self.width == 2
        for i in range(0, n, 64):
            # A bit for each of 64 rows. The sign bits mark the right side, so they are inverted for the left.
            chosen = sign_bits(sides + start + i) ^ <uint64_t>(side - 1) if sides else <uint64_t>-1
            if n - i < 64:
                chosen &= (<uint64_t>1 << (n - i)) - 1
            while chosen:
                row, chosen = i + lowest_bit(chosen), chosen & (chosen - 1)
                negative = gradient[row] < 0
                back -= negative
                place = back if negative else front
                front += not negative
                rows[place], values[place] = <uint16_t>row, gradient[row]
                if has_hessian:
                    self.entry_values[1, start + place] = self.hessian[start + row]
        self.entry_counts[block, 0], self.entry_counts[block, 1] = <int32_t>front, <int32_t>(n - back)

    cdef void restart(self, Sums whole) noexcept nogil:
        """Make the next update sum afresh. Every row must have been collected."""
        cdef int sign
        self.whole, self.fresh, self.n_entries = whole, True, self.source.n_rows
        for sign in range(2):
            self.scale[sign], self.factor[sign], self.drift[sign] = -1 if sign else 1, 1, 0

    cdef bint reweigh(self, Sums small, Sums large, double small_step, double large_step) noexcept nogil:
        """Make the next update follow a stump's step under the exponential cost. Returns False to ask for a restart.

        For one sign, the step multiplies the larger side's weights by a, and the smaller side's by b. So the scale is
        multiplied by a, and the smaller side's rows, which must have been collected, are added b / a - 1 more times.
        """
        cdef Py_ssize_t block, sign
        cdef double a, b
        cdef double after[2]
        # After a long step b / a may be tiny, and the correction would cancel most of the digits of a sum.
        if not larger(fabs(small_step), fabs(large_step)) < 3:
            return False
        for sign in range(2):
            a, b = exp(large_step if sign else -large_step), exp(small_step if sign else -small_step)
            after[sign] = a * large.negative + b * small.negative if sign else a * large.positive + b * small.positive
            # The error so far is scaled by a, as the sums are. The update then rounds numbers as large as the old
            # total, scaled likewise, and as the new total. We allow eight roundings of each.
            self.drift[sign] = a * (self.drift[sign] + 8 * (self.whole.negative if sign else self.whole.positive))
            self.drift[sign] += 8 * after[sign]
            self.factor[sign] = (b / a - 1) / fabs(self.scale[sign])
            self.scale[sign] *= a
            if not 1e-50 < fabs(self.scale[sign]) < 1e50:  # the stored sums must stay far from overflow
                return False
        self.whole, self.fresh = Sums(after[0], after[1], after[0] + after[1]), False
        self.n_entries = 0
        for block in range(self.entry_counts.shape[0]):
            self.n_entries += self.entry_counts[block, 0] + self.entry_counts[block, 1]
        return self.drift[0] + self.drift[1] < MAX_DRIFT * (after[0] + after[1])

    cdef bint has_news(self) noexcept nogil:
        return self.n_entries and (self.factor[0] != 0 or self.factor[1] != 0)

    cdef void update_group(self, Py_ssize_t first, int n, const StumpColumn* columns, int worker) noexcept nogil:
        """Bring a group of `n` features up to date. If there are several shards, `update_shard` comes first."""
        cdef int j
        if not self.has_news():
            return
        if self.is_mostly_one_bin(first, n):
            for j in range(n):
                self.recount(first + j, &columns[j], self.commonest[first + j], worker)
        elif self.stored.shape[0] == 1:
            self.add_group(first, n, columns[0].bin_indices, 0, 0, self.entry_counts.shape[0])

    cdef void update_shard(self, Py_ssize_t shard, int worker) noexcept nogil:
        """Add one shard's entries to all the features. They are still in the cache of the thread that listed them."""
        cdef Py_ssize_t first, n_blocks = self.entry_counts.shape[0], n_shards = self.stored.shape[0]
        cdef int n
        if not self.has_news():
            return
        for first in range(0, self.source.n_features, 4):  # GROUP; Cython needs a literal step
            n = <int>min(<Py_ssize_t>GROUP, self.source.n_features - first)
            if not self.is_mostly_one_bin(first, n):
                self.add_group(first, n, self.source.read(first, worker).bin_indices, shard,
                               n_blocks * shard // n_shards, n_blocks * (shard + 1) // n_shards)

    cdef void add_group(self, Py_ssize_t first, int n, const uint16_t* bin_indices, Py_ssize_t shard,
                        Py_ssize_t first_block, Py_ssize_t end_block) noexcept nogil:
        cdef const uint64_t* group = <const uint64_t*>bin_indices
        cdef double* sums[GROUP]
        cdef int j, sign
        for sign in range(2):
            for j in range(n):
                sums[j] = &self.stored[shard, sign, self.offsets[first + j] * self.width]
            if self.fresh:
                memset(sums[0], 0, (self.offsets[first + n] - self.offsets[first]) * self.width * sizeof(double))
            if n == 4:  # a constant, so that each loop is compiled for it
                add_blocks(self, 4, sign, group, first_block, end_block, sums)
            elif n == 3:
                add_blocks(self, 3, sign, group, first_block, end_block, sums)
            elif n == 2:
                add_blocks(self, 2, sign, group, first_block, end_block, sums)
            else:
                add_blocks(self, 1, sign, group, first_block, end_block, sums)

    cdef bint is_mostly_one_bin(self, Py_ssize_t first, int n) noexcept nogil:
        """Whether it is less work to visit the rows outside each feature's commonest bin than to add the entries.

        That is so for one-hot and mostly zero columns. Adding an entry to a feature takes three quarters of a visit.
        """
        cdef Py_ssize_t j, work = 0
        for j in range(n):
            work += self.recount_work[first + j]
        return self.source.is_sorted and 4 * work <= 3 * n * self.n_entries

    cdef void recount(self, Py_ssize_t feature, const StumpColumn* column, int skipped, int worker) noexcept nogil:
        """Sum one feature from the rows' own gradients, in sorted order, which leaves no drift.

        Bin `skipped` (-1: none) is not summed. It is taken last, as the whole less all the others.
        """
        cdef const double* gradient = &self.gradient[0]
        cdef const double* hessian = &self.hessian[0] if self.width == 2 else NULL
        cdef double* positive = &self.stored[0, 0, self.offsets[feature] * self.width]
        cdef double* negative = &self.stored[0, 1, self.offsets[feature] * self.width]
        cdef double up = 1 / self.scale[0], down = 1 / self.scale[1]
        cdef const uint32_t* rows
        cdef Sums s, rest = self.whole
        cdef Py_ssize_t i, row, k, bin
        for k in range(2, 2 * self.stored.shape[0]):  # the first shard's histograms get it all
            memset(&self.stored[k // 2, k % 2, self.offsets[feature] * self.width], 0,
                   (column.n_bins + 1) * self.width * sizeof(double))
        for k in range(column.n_bins + 1):
            bin = k if k < skipped or skipped < 0 else (k + 1 if k < column.n_bins else skipped)
            s = rest
            if bin != skipped:
                s, rows = Sums(0, 0, 0), self.source.sorted_rows(feature, <int>bin, worker)
                for i in range(column.starts[bin + 1] - column.starts[bin]):
                    row = rows[i] & ROW_MASK
                    s.positive += fabs(gradient[row]) + gradient[row]  # twice the positive part, without a branch
                    s.negative += fabs(gradient[row]) - gradient[row]
                    if hessian:
                        s.hessian += hessian[row]
                s.positive /= 2
                s.negative /= 2
                rest = Sums(rest.positive - s.positive, rest.negative - s.negative, rest.hessian - s.hessian)
            positive[bin * self.width], negative[bin * self.width] = s.positive * up, s.negative * down
            if hessian:  # `load` adds the two signs' hessians, so one of them may hold it all
                positive[2 * bin + 1], negative[2 * bin + 1] = s.hessian, 0

    cdef void load(self, Py_ssize_t feature, int n, double* positive, double* negative, double* hessian) noexcept nogil:
        """Copy out W+, W- and the hessian, if there is one, of a feature's first `n` bins."""
        cdef const double* up = &self.stored[0, 0, self.offsets[feature] * self.width]
        cdef const double* down = &self.stored[0, 1, self.offsets[feature] * self.width]
        cdef double up_scale = self.scale[0], down_scale = self.scale[1]
        cdef Py_ssize_t i
        if self.width == 1:
            for i in range(n):
                positive[i], negative[i] = up[i] * up_scale, down[i] * down_scale
        else:  # histograms with a hessian are never reweighed, so their scales are 1 and -1
            for i in range(n):
                positive[i], negative[i], hessian[i] = up[2 * i], -down[2 * i], up[2 * i + 1] + down[2 * i + 1]
        for _ in range(1, self.stored.shape[0]):  # the other shards
            up, down = up + 2 * self.stored.shape[2], down + 2 * self.stored.shape[2]
            for i in range(n):
                positive[i] += up[i * self.width] * up_scale
                negative[i] += down[i * self.width] * down_scale
                if self.width == 2:
                    hessian[i] += up[2 * i + 1] + down[2 * i + 1]
