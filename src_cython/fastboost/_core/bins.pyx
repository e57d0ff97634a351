"""The gradient summed over each bin of each column. The sums may drift: they only prune the search."""
import numpy as np

cimport cython
from libc.math cimport exp, fabs
from libc.stdint cimport uint32_t
from libc.string cimport memset

from fastboost._core.columns cimport ROW_MASK
from fastboost._core.vector cimport Pair, add_pair, larger, load_pair


cdef double MAX_DRIFT = 1e4  # in units of rounding of the total weight; the search allows for several times more
cdef int CACHED = int(__import__("os").environ.get("CACHED", 8192))  # sums that one pass may touch, to stay near the fastest cache


cdef inline void add_rows(int width, int n_features, const uint16_t** codes, double** sums, const uint16_t* rows,
                          const double* values, Py_ssize_t n, double factor) noexcept nogil:
    cdef const uint16_t* code[GROUP]
    cdef double* sum[GROUP]
    cdef Py_ssize_t i, j, row
    cdef double value
    cdef Pair pair
    for j in range(n_features):  # local copies can live in registers
        code[j], sum[j] = codes[j], sums[j]
    for i in range(n):
        row = rows[i]
        if width == 1:
            value = values[i] * factor
            for j in range(n_features):
                sum[j][code[j][row]] += value
        else:
            pair = load_pair(values + 2 * i)
            for j in range(n_features):
                add_pair(sum[j] + 2 * <Py_ssize_t>code[j][row], pair)


cdef void add_entries(BinSums bins, int sign, int n_features, const uint16_t** columns, double** sums) noexcept nogil:
    """Add the entries of one sign to 1, 2 or 4 features. Several at once share the loads and hide runs of one bin."""
    cdef const uint16_t* codes[GROUP]
    cdef const uint16_t* rows
    cdef const double* values
    cdef Py_ssize_t block, first, n, j
    for block in range(bins.entry_counts.shape[0]):
        n = bins.entry_counts[block, sign]
        if n == 0:
            continue
        first = min((block + 1) * BLOCK, bins.source.n_rows) - n if sign else block * BLOCK
        rows, values = &bins.entry_rows[first], &bins.entry_values[first * bins.width]
        for j in range(n_features):
            codes[j] = columns[j] + block * BLOCK
        if bins.width == 2:  # constant arguments, so that each loop is compiled for them
            if n_features == 4:
                add_rows(2, 4, codes, sums, rows, values, n, 1)
            elif n_features == 2:
                add_rows(2, 2, codes, sums, rows, values, n, 1)
            else:
                add_rows(2, 1, codes, sums, rows, values, n, 1)
        elif n_features == 4:
            add_rows(1, 4, codes, sums, rows, values, n, bins.factor[sign])
        elif n_features == 2:
            add_rows(1, 2, codes, sums, rows, values, n, bins.factor[sign])
        else:
            add_rows(1, 1, codes, sums, rows, values, n, bins.factor[sign])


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
        self.entry_values = np.empty(source.n_rows * self.width)
        self.entry_counts = np.zeros(((source.n_rows - 1) // BLOCK + 1, 2), np.int32)

    cdef void collect(self, Py_ssize_t block, const uint8_t* sides, uint8_t side) noexcept nogil:
        """List a block's rows that are on `side`, or all of them."""
        cdef uint16_t chosen[BLOCK + 1]
        cdef Py_ssize_t i, row, place, start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, self.source.n_rows - start)
        cdef Py_ssize_t n_chosen = 0, front = 0, back = n - 1
        cdef const double* r = &self.r[start]
        cdef const double* q = &self.q[start] if self.width == 2 else NULL
        cdef uint16_t* rows = &self.entry_rows[start]
        cdef double* values = &self.entry_values[start * self.width]
        if sides:
            for i in range(n):
                chosen[n_chosen] = <uint16_t>i
                n_chosen += sides[start + i] == side
        for i in range(n_chosen if sides else n):
            row = chosen[i] if sides else i
            if r[row] > 0:
                place, front = front, front + 1
            elif r[row] < 0 or (q and q[row] > 0):
                place, back = back, back - 1
            else:
                continue
            rows[place] = <uint16_t>row
            if q:
                values[2 * place], values[2 * place + 1] = fabs(r[row]), q[row]
            else:
                values[place] = fabs(r[row])
        self.entry_counts[block, 0], self.entry_counts[block, 1] = <int32_t>front, <int32_t>(n - 1 - back)

    cdef void count_entries(self) noexcept nogil:
        cdef Py_ssize_t block
        self.n_entries = 0
        for block in range(self.entry_counts.shape[0]):
            self.n_entries += self.entry_counts[block, 0] + self.entry_counts[block, 1]

    cdef void restart(self, Sums whole) noexcept nogil:
        """Make the next update sum afresh. Every row must have been collected."""
        cdef int sign
        self.whole, self.fresh = whole, True
        for sign in range(2):
            self.scale[sign], self.factor[sign], self.drift[sign] = 1, 1, 0
        self.count_entries()

    cdef bint reweigh(self, Sums small, Sums large, double small_step, double large_step, double noise) noexcept nogil:
        """Make the next update follow a stump's step under the exponential cost, unless it is time to sum afresh.

        The step multiplies the weights by one factor for each sign and side. So the larger side goes into the scale,
        and only the smaller side, which must have been collected, is added.
        """
        cdef int sign
        cdef double a, b
        cdef double after[2]
        if not larger(fabs(small_step), fabs(large_step)) < 3:
            return False
        for sign in range(2):
            a, b = exp(large_step if sign else -large_step), exp(small_step if sign else -small_step)
            after[sign] = a * large.negative + b * small.negative if sign else a * large.positive + b * small.positive
            self.drift[sign] = a * (self.drift[sign] + 8 * (self.whole.negative if sign else self.whole.positive))
            self.drift[sign] += noise * after[sign]
            self.factor[sign] = (b / a - 1) / self.scale[sign]
            self.scale[sign] *= a
            if not 1e-50 < self.scale[sign] < 1e50:
                return False
        self.whole, self.fresh = Sums(after[0], after[1], after[0] + after[1]), False
        self.count_entries()
        return self.drift[0] + self.drift[1] < MAX_DRIFT * (after[0] + after[1])

    cdef void update(self, Py_ssize_t first, int n, const Column* columns, int worker) noexcept nogil:
        """Bring `n` neighbouring features up to date."""
        cdef const uint16_t* codes[2 * GROUP]
        cdef double* sums[2][2 * GROUP]
        cdef int j, sign, common, step, n_added = 0, n_bins = 0
        cdef const Column* column
        if not self.fresh and self.factor[0] == 0 and self.factor[1] == 0:
            return
        for j in range(n):
            column = &columns[j]
            if self.commonest[first + j] < 0:
                self.commonest[first + j] = commonest_bin(column)
            common = self.commonest[first + j]
            # In a one-hot or mostly zero column it is quicker to visit the few other rows.
            if self.source.n_rows - (column.starts[common + 1] - column.starts[common]) <= self.n_entries // 2:
                self.recount(first + j, column, common, worker)
                continue
            codes[n_added], n_bins = column.codes, max(n_bins, column.n_bins)
            for sign in range(2):
                sums[sign][n_added] = &self.stored[sign, self.offsets[first + j] * self.width]
                if self.fresh:
                    memset(sums[sign][n_added], 0, (column.n_bins + 1) * self.width * sizeof(double))
            n_added += 1
        j = 0
        while j < n_added:
            step = GROUP
            while step > n_added - j or (step > 1 and step * n_bins * self.width > CACHED):
                step //= 2
            for sign in range(2):
                add_entries(self, sign, step, codes + j, sums[sign] + j)
            j += step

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
                positive[i], negative[i], q[i] = up[2 * i], down[2 * i], up[2 * i + 1] + down[2 * i + 1]
