"""Partitions the training rows by a chosen stump.

One pass finds each row's side, sums each side from the rows' own gradients, and lists the rows that the histograms must
add next. Leaf values come from these sums, so the histograms' drift never reaches the model. Blocks have a fixed size
and are added in order, so no bit depends on the thread count.
"""
import numpy as np

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memset

from fastboost._core.common.criteria cimport heavier_is_left
from fastboost._core.common.thread_pool cimport run
from fastboost._core.simd cimport f64x4
from fastboost._core.stumps.columns cimport GROUP, ROW_MASK, ColumnSource
from fastboost._core.stumps.histograms cimport BLOCK


cdef inline void add_by_side(const int8_t* sides, const double* values, Py_ssize_t n, bint signed_values,
                             double* out) noexcept nogil:
    """Sum the positive and the negative parts of `values` on each side: left +, left -, right +, right -."""
    cdef f64x4.Vector lanes[4]
    cdef f64x4.Vector value, part, zero = f64x4.fill(0)
    cdef Py_ssize_t i, j
    for j in range(4):
        lanes[j] = zero
    for i in range(0, n - 3, 4):
        value = f64x4.load(values + i)
        part = f64x4.where(f64x4.signs(sides + i), zero, value)
        for j in range(2):
            if signed_values:
                lanes[2 * j] = f64x4.add(lanes[2 * j], f64x4.larger(part, zero))
                lanes[2 * j + 1] = f64x4.add(lanes[2 * j + 1], f64x4.where(part, part, zero))
            else:
                lanes[2 * j] = f64x4.add(lanes[2 * j], part)
            part = f64x4.subtract(value, part)  # the right side's, for the second turn
    for j in range(4):
        out[j] = f64x4.total(lanes[j])
    for i in range(n - n % 4, n):
        out[(sides[i] & 2) + (values[i] < 0)] += values[i]
    out[1], out[3] = 0 - out[1], 0 - out[3]  # unlike a minus sign, this never gives -0


@cython.final
cdef class Sides:
    def __init__(self, StumpHistograms histograms, sample_weight, int n_threads):
        self.histograms, self.sample_weight, self.n_threads = histograms, sample_weight, n_threads
        # The sides are read 64 at a time, so there is room to read past the end.
        self.sides = self.of_rows = np.zeros(histograms.source.n_rows + 64, np.int8)[:histograms.source.n_rows]
        self.block_sums = np.zeros((histograms.entry_counts.shape[0], 16))  # 12 sums, padded to whole cache lines

    def agreement(self, double left, double right):
        """For a stump with these values, what `Margins.agreement` would find."""
        cdef double agreeing = 0, differing = 0, value
        cdef int side
        for side in range(2):
            value = right if side else left
            agreeing += fabs(value) * (self.sums[side].positive if value > 0 else self.sums[side].negative)
            differing += fabs(value) * (self.sums[side].negative if value > 0 else self.sums[side].positive)
        return (agreeing, differing, self.sums[0].hessian * left * left + self.sums[1].hessian * right * right,
                max(fabs(left), fabs(right)))

    cdef Sums collect_all(self):
        """List every row for the histograms, and return the sums over all of them."""
        self.column.bin_indices = NULL
        self.sweep(0, True)
        return self.sums[0]

    cdef keep_together(self):
        """Apply a stump that does not split: every row goes left."""
        self.column.bin_indices = NULL
        self.sweep(self.sides.shape[0], True)

    cdef split(self, Py_ssize_t feature, StumpCut* cut, bint collect):
        """Apply a threshold. Where training saw no NaN, this also sets `cut` to send NaN to the heavier side."""
        self.column, self.cut, self.side_of_bin = self.histograms.source.read(feature, 0), cut[0], NULL
        cdef const uint32_t* rows = self.histograms.source.sorted_rows(feature, cut.bin, 0)
        cdef Py_ssize_t i, start = self.column.starts[cut.bin], end = self.column.starts[cut.bin + 1]
        cdef Py_ssize_t n_missing = self.sides.shape[0] - self.column.starts[self.column.n_bins]
        if cut.position < end:  # the cut is inside a bin, so the bin index cannot tell these rows' sides
            for i in range(start, end):
                self.sides[rows[i - start] & ROW_MASK] = -(i >= cut.position)
        self.sweep(cut.position + n_missing * cut.missing_left, collect)
        if n_missing == 0:
            cut.missing_left = heavier_is_left(self.weights[0], self.weights[1])

    cdef split_categories(self, Py_ssize_t feature, const Ranked* ranking, StumpCut* cut, bint collect):
        """Send the first categories of a ranking left. Returns those that do not go where NaN and unseen ones go."""
        self.column = self.histograms.source.read(feature, 0)
        cdef int i, bin, n = self.column.n_bins
        cdef int8_t[::1] side_of_bin = np.full(n + 1, -1, np.int8)
        cdef Py_ssize_t n_left = 0
        for i in range(cut.position):
            side_of_bin[ranking[i].bin] = 0
            n_left += self.column.starts[ranking[i].bin + 1] - self.column.starts[ranking[i].bin]
        self.side_of_bin = &side_of_bin[0]
        self.sweep(n_left, collect)
        if self.column.starts[n] == self.sides.shape[0]:  # training saw no NaN
            side_of_bin[n] = heavier_is_left(self.weights[0], self.weights[1]) - 1
        cut.missing_left = side_of_bin[n] == 0
        cdef ColumnSource source = self.histograms.source
        return [int(source.value(feature, source.sorted_rows(feature, bin, 0)[0] & ROW_MASK))
                for bin in range(n)
                if side_of_bin[bin] != side_of_bin[n] and self.column.starts[bin] < self.column.starts[bin + 1]]

    cdef sweep(self, Py_ssize_t n_left, bint collect):
        """Run the pass over all the blocks, and add up their sums."""
        cdef Py_ssize_t block, n = self.sides.shape[0]
        cdef double sums[12]
        cdef int j, side
        self.collect, self.smaller = collect, 2 * n_left > n
        with nogil:
            run(sum_block, <void*>self, self.block_sums.shape[0], self.n_threads)
        for j in range(12):
            sums[j] = 0
            for block in range(self.block_sums.shape[0]):
                sums[j] += self.block_sums[block, j]
        for side in range(2):
            self.sums[side] = Sums(sums[2 * side], sums[2 * side + 1], sums[4 + 2 * side])
            if self.histograms.hessian is None:
                self.sums[side].hessian = sums[2 * side] + sums[2 * side + 1]
            self.n_rows[side] = <int>(n - n_left if side else n_left)
            self.weights[side] = self.n_rows[side] if self.sample_weight is None else sums[8 + 2 * side]

    cdef void assign(self, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        """Set the sides of `n` rows from their bin indices."""
        cdef int8_t* sides = &self.sides[start]
        cdef const int8_t* side_of_bin = self.side_of_bin
        cdef const uint16_t* bin_indices
        cdef uint16_t index, bin = self.cut.bin
        cdef uint16_t left_too = self.column.n_bins if self.cut.missing_left else 0  # bin 0 is never above the cut
        cdef int8_t inside
        cdef Py_ssize_t i
        if self.column.bin_indices == NULL:
            memset(sides, 0, n)
            return
        bin_indices = self.column.bin_indices + GROUP * start
        if side_of_bin:
            for i in range(n):
                sides[i] = side_of_bin[bin_indices[GROUP * i]]
        else:
            inside = self.cut.position < self.column.starts[bin + 1]  # then that bin's rows are set already
            for i in range(n):
                index = bin_indices[GROUP * i]
                sides[i] = -(((index > bin) & (index != left_too)) | ((index == bin) & inside & sides[i]))

    cdef void sum_block(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, self.sides.shape[0] - start)
        cdef double* sums = &self.block_sums[block, 0]
        self.assign(start, n)
        add_by_side(&self.sides[start], &self.histograms.gradient[start], n, True, sums)
        if self.histograms.hessian is not None:
            add_by_side(&self.sides[start], &self.histograms.hessian[start], n, False, sums + 4)
        if self.sample_weight is not None:
            add_by_side(&self.sides[start], &self.sample_weight[start], n, False, sums + 8)
        if self.collect and self.column.bin_indices == NULL and not self.smaller:
            self.histograms.collect_all(block, sums[0], sums[1])
        elif self.collect:
            self.histograms.collect(block, &self.sides[0], self.smaller)


cdef void sum_block(void* sides, Py_ssize_t block, int worker) noexcept nogil:
    (<Sides>sides).sum_block(block)


def spread(const int8_t[::1] sides, double left, double right):
    """A stump's value on each row."""
    cdef double[::1] values = np.empty(sides.shape[0])
    cdef Py_ssize_t i
    for i in range(sides.shape[0]):
        values[i] = right if <double>sides[i] < 0 else left
    return values.base
