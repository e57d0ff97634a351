"""Applying a chosen stump to the training rows: each row's side, and each side's sums from the true weights."""
import numpy as np

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memset

from fastboost._core.bins cimport BLOCK
from fastboost._core.columns cimport ROW_MASK
from fastboost._core.criteria cimport heavier_is_left
from fastboost._core.team cimport run
from fastboost._core.vector cimport LANES, total


cdef inline void add_by_side(const uint8_t* sides, const double* values, Py_ssize_t n, double* out) noexcept nogil:
    """Sum the positive and the negative parts of `values` on each side: left +, left -, right +, right -."""
    cdef double lanes[4][LANES]
    cdef double right[256]
    cdef double value
    cdef Py_ssize_t tile, i, j, size
    memset(lanes, 0, sizeof(lanes))
    for tile in range(0, n, 256):
        size = min(256, n - tile)
        for i in range(size):
            right[i] = values[tile + i] * sides[tile + i]
        for i in range(size // 4):
            for j in range(4):
                value = values[tile + 4 * i + j] - right[4 * i + j]
                lanes[0][j] += fabs(value) + value
                lanes[1][j] += fabs(value) - value
                lanes[2][j] += fabs(right[4 * i + j]) + right[4 * i + j]
                lanes[3][j] += fabs(right[4 * i + j]) - right[4 * i + j]
        for i in range(size - size % 4, size):
            value = values[tile + i]
            lanes[2 * sides[tile + i] + (value < 0)][0] += 2 * fabs(value)
    for j in range(4):
        out[j] = total(lanes[j], 4) / 2


@cython.final
cdef class Sides:
    def __init__(self, BinSums bins, sample_weight, int n_threads):
        self.bins, self.sample_weight, self.n_threads = bins, sample_weight, n_threads
        self.sides = self.of_rows = np.zeros(bins.source.n_rows, np.uint8)
        self.partial = np.zeros((bins.entry_counts.shape[0], 16))

    def leaf_weights(self):
        """The sample weight on the left and on the right."""
        return self.weights[0], self.weights[1]

    def agreement(self, double left, double right):
        """For a stump with these values, what `Margins.agreement` would find."""
        cdef double agreeing = 0, differing = 0, value
        cdef int side
        for side in range(2):
            value = right if side else left
            agreeing += fabs(value) * (self.sums[side].positive if value > 0 else self.sums[side].negative)
            differing += fabs(value) * (self.sums[side].negative if value > 0 else self.sums[side].positive)
        return (agreeing, differing, self.sums[0].curvature * left * left + self.sums[1].curvature * right * right,
                max(fabs(left), fabs(right)))

    cdef Sums collect_all(self):
        self.column.codes = NULL
        self.sweep(0, True)
        return self.sums[0]

    cdef keep_together(self):
        self.column.codes = NULL
        self.sweep(self.sides.shape[0], True)

    cdef split(self, Py_ssize_t feature, Cut* cut, bint collect):
        """Where training saw no NaN, this also sets `cut` to send NaN to the heavier side."""
        self.column, self.cut, self.side_of_bin = self.bins.source.read(feature, 0), cut[0], NULL
        cdef const uint32_t* rows = self.bins.source.sorted_rows(feature, cut.bin, 0)
        cdef Py_ssize_t i, start = self.column.starts[cut.bin], end = self.column.starts[cut.bin + 1]
        cdef Py_ssize_t n_missing = self.sides.shape[0] - self.column.starts[self.column.n_bins]
        if cut.position < end:
            for i in range(start, end):
                self.sides[rows[i - start] & ROW_MASK] = i >= cut.position
        self.sweep(cut.position + n_missing * cut.missing_left, collect)
        if n_missing == 0:
            cut.missing_left = heavier_is_left(self.weights[0], self.weights[1])

    cdef split_categories(self, Py_ssize_t feature, const Ranked* ranking, Cut* cut, bint collect):
        """Returns the categories that part from NaN and from those never seen."""
        self.column = self.bins.source.read(feature, 0)
        cdef int i, bin, n = self.column.n_bins
        cdef uint8_t[::1] side_of_bin = np.ones(n + 1, np.uint8)
        cdef Py_ssize_t n_left = 0
        for i in range(cut.position):
            side_of_bin[ranking[i].bin] = 0
            n_left += self.column.starts[ranking[i].bin + 1] - self.column.starts[ranking[i].bin]
        self.side_of_bin = &side_of_bin[0]
        self.sweep(n_left, collect)
        if self.column.starts[n] == self.sides.shape[0]:
            side_of_bin[n] = not heavier_is_left(self.weights[0], self.weights[1])
        cut.missing_left = side_of_bin[n] == 0
        return [int(self.bins.source.value(feature, self.bins.source.sorted_rows(feature, bin, 0)[0] & ROW_MASK))
                for bin in range(n) if side_of_bin[bin] != side_of_bin[n]]

    cdef sweep(self, Py_ssize_t n_left, bint collect):
        cdef Py_ssize_t block, n = self.sides.shape[0]
        cdef double sums[12]
        cdef int j, side
        self.collect, self.smaller = collect, 2 * n_left > n
        with nogil:
            run(sum_block, <void*>self, self.partial.shape[0], self.n_threads)
        for j in range(12):
            sums[j] = 0
            for block in range(self.partial.shape[0]):
                sums[j] += self.partial[block, j]
        for side in range(2):
            self.sums[side] = Sums(sums[2 * side], sums[2 * side + 1],
                                   sums[2 * side] + sums[2 * side + 1] if self.bins.q is None else sums[4 + 2 * side])
            self.weights[side] = (n - n_left if side else n_left) if self.sample_weight is None else sums[8 + 2 * side]

    cdef void assign(self, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        cdef uint8_t* sides = &self.sides[start]
        cdef const uint16_t* codes = self.column.codes + start
        cdef const uint8_t* side_of_bin = self.side_of_bin
        cdef uint16_t bin = self.cut.bin, left_too = self.column.n_bins if self.cut.missing_left else 0
        cdef uint8_t inside
        cdef Py_ssize_t i
        if self.column.codes == NULL:
            memset(sides, 0, n)
        elif side_of_bin:
            for i in range(n):
                sides[i] = side_of_bin[codes[i]]
        else:
            inside = self.cut.position < self.column.starts[bin + 1]  # then that bin's rows are set already
            for i in range(n):
                sides[i] = ((codes[i] > bin) & (codes[i] != left_too)) | ((codes[i] == bin) & inside & sides[i])

    cdef void sum_block(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t start = block * BLOCK, n = min(<Py_ssize_t>BLOCK, self.sides.shape[0] - start)
        self.assign(start, n)
        add_by_side(&self.sides[start], &self.bins.r[start], n, &self.partial[block, 0])
        if self.bins.q is not None:
            add_by_side(&self.sides[start], &self.bins.q[start], n, &self.partial[block, 4])
        if self.sample_weight is not None:
            add_by_side(&self.sides[start], &self.sample_weight[start], n, &self.partial[block, 8])
        if self.collect:
            self.bins.collect(block, &self.sides[0] if self.column.codes or self.smaller else NULL, self.smaller)


cdef void sum_block(void* sides, Py_ssize_t block, int worker) noexcept nogil:
    (<Sides>sides).sum_block(block)
