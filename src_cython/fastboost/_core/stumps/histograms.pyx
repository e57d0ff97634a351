"""The gradient summed over each bin of each column. The sums may drift: they only prune the search."""
import numpy as np

cimport cython
from libc.math cimport exp, fabs
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from fastboost._core.stumps.columns cimport GROUP, ROW_MASK
from fastboost._core.simd.vector cimport add_pair, larger, lowest_bit, prefetch, sign_bits


cdef enum:
    AHEAD = 512  # rows; the processor does not see a stream in the scattered rows of one side

cdef double MAX_DRIFT = 1e4  # in units of rounding of the total weight; the search allows for several times more


cdef inline void add_rows(int width, const uint64_t* codes, double** sums, const uint16_t* rows, const double* r,
                          const double* q, Py_ssize_t n, double factor) noexcept nogil:
    cdef double* sum[GROUP]
    cdef Py_ssize_t i, j
    cdef uint64_t word
    cdef double value, curvature
    for j in range(GROUP):  # local copies can live in registers
        sum[j] = sums[j]
    for i in range(n):
        if rows:
            prefetch(codes + rows[i] + AHEAD)
            prefetch(codes + rows[i] + AHEAD + 8)
        word, value = codes[rows[i] if rows else i], r[i] * factor
        curvature = q[i] if width == 2 else 0
        for j in range(GROUP):
            if width == 1:
                sum[j][word >> 16 * j & 0xffff] += value
            else:
                add_pair(sum[j] + 2 * (word >> 16 * j & 0xffff), value, curvature)


cdef void add_entries(BinSums bins, int sign, const uint64_t* group, double** sums) noexcept nogil:
    cdef Py_ssize_t block, start, size, first, n
    for block in range(bins.entry_counts.shape[0]):
        n, start = bins.entry_counts[block, sign], block * BLOCK
        size = min(<Py_ssize_t>BLOCK, bins.source.n_rows - start)
        first = start + size - n if sign else start
        # The arguments are constants where they can be, so that each loop is compiled for them.
        if n < 0 and bins.width == 1:
            add_rows(1, group + start, sums, NULL, &bins.r[start], NULL, size, 1)
        elif n < 0:
            add_rows(2, group + start, sums, NULL, &bins.r[start], &bins.q[start], size, 1)
        elif n > 0 and bins.width == 1:
            add_rows(1, group + start, sums, &bins.entry_rows[first], &bins.entry_values[0, first], NULL, n,
                     bins.factor[sign])
        elif n > 0:
            add_rows(2, group + start, sums, &bins.entry_rows[first], &bins.entry_values[0, first],
                     &bins.entry_values[1, first], n, 1)


cdef int commonest_bin(const Column* column) noexcept nogil:
    cdef int bin, best = 0
    for bin in range(1, column.n_bins + 1):
        if column.starts[bin + 1] - column.starts[bin] > column.starts[best + 1] - column.starts[best]:
            best = bin
    return best


@cython.final
cdef class BinSums:
    def __init__(self, ColumnSource source, bint curvature):
        self.source, self.width = source, 1 + curvature
        self.offsets = np.concatenate([[0], np.cumsum(source.bin_counts + 1)]).astype(np.intp)
        self.stored = np.zeros((2, self.offsets[source.n_features] * self.width))
        self.commonest = np.full(source.n_features, -1, np.int32)
        self.entry_rows = np.empty(source.n_rows, np.uint16)
        self.entry_values = np.empty((self.width, source.n_rows))
        self.entry_counts = np.zeros(((source.n_rows - 1) // BLOCK + 1, 2), np.int32)

    cdef void collect_all(self, Py_ssize_t block, double positive, double negative) noexcept nogil:
        """List all rows of a block, whose W+ and W- are given."""
        if positive and negative:
            self.collect(block, NULL, 0)
        else:
            self.entry_counts[block, negative > 0], self.entry_counts[block, negative == 0] = -1, 0

    cdef void collect(self, Py_ssize_t block, const int8_t* sides, int side) noexcept nogil:
        """List a block's rows that are on `side`, or all if there are no `sides`."""
        cdef Py_ssize_t i, row, place, start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, self.source.n_rows - start)
        cdef Py_ssize_t front = 0, back = n
        cdef const double* r = &self.r[start]
        cdef uint16_t* rows = &self.entry_rows[start]
        cdef double* values = &self.entry_values[0, start]
        cdef uint64_t chosen
        cdef bint negative, has_curvature = self.width == 2
        for i in range(0, n, 64):
            chosen = sign_bits(sides + start + i) ^ <uint64_t>(side - 1) if sides else <uint64_t>-1
            if n - i < 64:
                chosen &= (<uint64_t>1 << (n - i)) - 1
            while chosen:
                row, chosen = i + lowest_bit(chosen), chosen & (chosen - 1)
                negative = r[row] < 0
                back -= negative
                place = back if negative else front
                front += not negative
                rows[place], values[place] = <uint16_t>row, r[row]
                if has_curvature:
                    self.entry_values[1, start + place] = self.q[start + row]
        self.entry_counts[block, 0], self.entry_counts[block, 1] = <int32_t>front, <int32_t>(n - back)

    cdef void restart(self, Sums whole) noexcept nogil:
        """Make the next update sum afresh. Every row must have been collected."""
        cdef int sign
        self.whole, self.fresh, self.n_entries = whole, True, self.source.n_rows
        for sign in range(2):
            self.scale[sign], self.factor[sign], self.drift[sign] = -1 if sign else 1, 1, 0

    cdef bint reweigh(self, Sums small, Sums large, double small_step, double large_step) noexcept nogil:
        """Make the next update follow a stump's step under the exponential cost, unless it is time to sum afresh.

        The step multiplies the weights by one factor for each sign and side. So the larger side goes into the scale,
        and only the smaller side, which must have been collected, is added.
        """
        cdef Py_ssize_t block, sign
        cdef double a, b
        cdef double after[2]
        if not larger(fabs(small_step), fabs(large_step)) < 3:
            return False
        for sign in range(2):
            a, b = exp(large_step if sign else -large_step), exp(small_step if sign else -small_step)
            after[sign] = a * large.negative + b * small.negative if sign else a * large.positive + b * small.positive
            self.drift[sign] = a * (self.drift[sign] + 8 * (self.whole.negative if sign else self.whole.positive))
            self.drift[sign] += 8 * after[sign]
            self.factor[sign] = (b / a - 1) / fabs(self.scale[sign])
            self.scale[sign] *= a
            if not 1e-50 < fabs(self.scale[sign]) < 1e50:
                return False
        self.whole, self.fresh = Sums(after[0], after[1], after[0] + after[1]), False
        self.n_entries = 0
        for block in range(self.entry_counts.shape[0]):
            self.n_entries += self.entry_counts[block, 0] + self.entry_counts[block, 1]
        return self.drift[0] + self.drift[1] < MAX_DRIFT * (after[0] + after[1])

    cdef void update(self, Py_ssize_t first, int n, const Column* columns, int signs, int worker) noexcept nogil:
        """Bring a group of `n` features up to date, for one sign or both."""
        cdef double* sums[GROUP]
        cdef double spare[2]  # for the codes, all 0, that fill up the last group
        cdef int j, sign, common
        cdef Py_ssize_t n_uncommon = 0
        if self.n_entries == 0 or (self.factor[0] == 0 and self.factor[1] == 0):
            return
        for j in range(n if self.source.is_sorted else 0):
            if self.commonest[first + j] < 0:
                self.commonest[first + j] = commonest_bin(&columns[j])
            common = self.commonest[first + j]
            n_uncommon += self.source.n_rows - (columns[j].starts[common + 1] - columns[j].starts[common])
            n_uncommon += 8 * columns[j].n_bins
        # In one-hot or mostly zero columns, visit the few other rows instead.
        if self.source.is_sorted and n_uncommon <= 3 * self.n_entries:
            for j in range(n if signs != 1 else 0):
                self.recount(first + j, &columns[j], self.commonest[first + j], worker)
            return
        spare[0] = spare[1] = 0
        for sign in range(signs == 1, 1 + (signs != 0)):
            for j in range(GROUP):
                sums[j] = &self.stored[sign, self.offsets[first + j] * self.width] if j < n else spare
                if self.fresh and j < n:
                    memset(sums[j], 0, (columns[j].n_bins + 1) * self.width * sizeof(double))
            add_entries(self, sign, <const uint64_t*>columns[0].codes, sums)

    cdef void recount(self, Py_ssize_t feature, const Column* column, int skipped, int worker) noexcept nogil:
        """Sum one feature from the true weights, in sorted order. Bin `skipped` is found as the rest of the whole."""
        cdef const double* r = &self.r[0]
        cdef const double* q = &self.q[0] if self.width == 2 else NULL
        cdef double* positive = &self.stored[0, self.offsets[feature] * self.width]
        cdef double* negative = &self.stored[1, self.offsets[feature] * self.width]
        cdef double up = 1 / self.scale[0], down = 1 / self.scale[1]
        cdef const uint32_t* rows
        cdef Sums s, rest = self.whole
        cdef Py_ssize_t i, row, k, bin
        for k in range(column.n_bins + 1):
            bin = k if k < skipped or skipped < 0 else (k + 1 if k < column.n_bins else skipped)
            s = rest
            if bin != skipped:
                s, rows = Sums(0, 0, 0), self.source.sorted_rows(feature, <int>bin, worker)
                for i in range(column.starts[bin + 1] - column.starts[bin]):
                    row = rows[i] & ROW_MASK
                    s.positive += fabs(r[row]) + r[row]
                    s.negative += fabs(r[row]) - r[row]
                    if q:
                        s.curvature += q[row]
                s.positive /= 2
                s.negative /= 2
                rest = Sums(rest.positive - s.positive, rest.negative - s.negative, rest.curvature - s.curvature)
            positive[bin * self.width], negative[bin * self.width] = s.positive * up, s.negative * down
            if q:
                positive[2 * bin + 1], negative[2 * bin + 1] = s.curvature, 0

    cdef void load(self, Py_ssize_t feature, int n, double* positive, double* negative, double* q) noexcept nogil:
        """Copy out the true sums of a feature's first `n` bins."""
        cdef const double* up = &self.stored[0, self.offsets[feature] * self.width]
        cdef const double* down = &self.stored[1, self.offsets[feature] * self.width]
        cdef double up_scale = self.scale[0], down_scale = self.scale[1]
        cdef Py_ssize_t i
        if self.width == 1:
            for i in range(n):
                positive[i], negative[i] = up[i] * up_scale, down[i] * down_scale
        else:
            for i in range(n):
                positive[i], negative[i], q[i] = up[2 * i], -down[2 * i], up[2 * i + 1] + down[2 * i + 1]
