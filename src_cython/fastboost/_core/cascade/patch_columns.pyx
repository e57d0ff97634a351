"""HAAR and LBP features of training patches, as columns for the stump search. They are computed, never sorted whole.

The patches' integral images lie side by side, so a feature of eight patches is a few vector loads. A HAAR feature's
values are put in bins by a formula, and only the bins that the search asks for are sorted. An LBP code is a category,
and its own bin. As many bin indices as the memory budget allows are kept from round to round.
"""
import numpy as np

cimport cython
from libc.math cimport copysignf, fabsf
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from fastboost._core.cascade.haar_lbp cimport (
    HALVES, THREE, TWO, WHOLE, Feature, IntegralLayout, Shape, darker_cells, haar, normalise, packed, place_grid,
    place_haar,
)
from fastboost._core.cascade.pixels cimport Image, Integrator, begin, extend, integrator_words
from fastboost._core.common.criteria cimport Ranked, sort_ranked
from fastboost._core.simd cimport i32x8
from fastboost._core.stumps.columns cimport GROUP, NEW_VALUE, StumpColumn, ColumnSource


cdef inline float haar_values(Shape shape, Feature feature, const uint32_t* table, const float* norms, Py_ssize_t n,
                              float* values) noexcept nogil:
    """Write a feature's value for `n` patches, and return the mean magnitude."""
    cdef i32x8.Floats value, total = i32x8.fill_floats(0)
    cdef float sums[8]
    cdef Py_ssize_t i
    for i in range(0, n, 8):
        value = haar(shape, &feature, table + i, norms + i)
        i32x8.store_floats(values + i, value)
        total = i32x8.add_floats(total, i32x8.magnitude(value))
    i32x8.store_floats(sums, total)
    for i in range(1, 8):
        sums[0] += sums[i]
    return sums[0] / n


cdef inline int32_t bin_of(float value, float spread, float half) noexcept nogil:
    """A value's bin, of about 2 `half`. Half of the bins hold the values within `spread` of 0.

    Bins widen away from 0, as the values thin out. Every operation here keeps the values' order, rounding included.
    """
    return <int32_t>(half + copysignf(half - half * (spread / (fabsf(value) + spread)), value))


@cython.final
cdef class PatchFeatures:
    """The integral images of some patches, from which any feature of a pool can be computed for all of them."""

    cdef readonly Py_ssize_t n_patches, n_features
    cdef Py_ssize_t padded  # the number of patches, rounded up
    cdef bint is_lbp
    cdef IntegralLayout layout
    cdef uint32_t[::1] memory
    cdef uint32_t* table  # the integral images: `memory`, from its first whole cache line on
    cdef float[::1] norms
    cdef const int32_t[:, :, ::1] rectangles
    cdef const float[:, ::1] weights
    cdef const uint8_t[::1] tilted

    def __init__(self, const uint8_t[:, :, ::1] patches, pool):
        """`pool` is a `fastboost.cascade.features.Pool` for the patches' size."""
        cdef Py_ssize_t i, height = patches.shape[1], width = patches.shape[2]
        self.rectangles, self.weights, self.tilted = pool.rectangles, pool.weights, pool.tilted.view(np.uint8)
        self.n_patches, self.n_features, self.is_lbp = patches.shape[0], len(pool.tilted), pool.is_lbp
        # Corners lie an odd number of cache lines apart, so that they do not compete for the same sets of the cache.
        self.padded = ((self.n_patches + 15) // 16 | 1) * 16
        cdef Py_ssize_t plane = (height + 1) * (width + 1) * self.padded
        cdef Py_ssize_t n_planes = 1 if self.is_lbp else 2 + pool.tilted.any()
        if n_planes * plane >= 2**31:  # a corner's offset has 32 bits
            raise ValueError(f"{self.n_patches:,} patches of {width}x{height} are too many at once")
        self.layout = IntegralLayout((width + 1) * self.padded, self.padded, 1, 0, plane * (n_planes > 1),
                                     2 * plane * (n_planes > 2))
        self.memory, self.norms = np.empty(n_planes * plane + 16, np.uint32), np.empty(self.padded, np.float32)
        self.table = &self.memory[0] + (-(<size_t>&self.memory[0] // 4) & 15)
        cdef uint32_t[::1] scratch = np.empty(integrator_words(width, height + 1), np.uint32)
        cdef Integrator integrator
        with nogil:
            for i in range(self.padded):  # the padding repeats the last patch
                begin(&integrator, Image(&patches[min(i, self.n_patches - 1), 0, 0], width, height, width), width,
                      height, 0, height + 1, &self.layout, self.table + i, &scratch[0])
                extend(&integrator, height + 1)
            if not self.is_lbp:
                normalise(&self.layout, <int>width, <int>height, self.table, self.padded, &self.norms[0])

    cdef float compute(self, Py_ssize_t number, float* values) noexcept nogil:
        """Write one feature of every patch. For a HAAR feature, returns the spread that `bin_of` should use."""
        cdef Feature feature
        cdef i32x8.Ints darker[8]
        cdef float size
        cdef const uint32_t* table = self.table
        cdef Py_ssize_t i, n = self.padded
        if self.is_lbp:
            place_grid(&self.layout, &self.rectangles[number, 0, 0], &feature)
            for i in range(0, n, 8):
                darker_cells(&feature, table + i, darker)
                i32x8.store_floats(values + i, i32x8.to_floats(i32x8.add(i32x8.fill(255), packed(darker, 8))))
            return 0
        place_haar(&self.layout, &self.rectangles[number, 0, 0], &self.weights[number, 0], self.tilted[number],
                   &feature)
        if feature.shape == HALVES:  # constant arguments, so that each loop is compiled for them
            size = haar_values(HALVES, feature, table, &self.norms[0], n, values)
        elif feature.shape == WHOLE:
            size = haar_values(WHOLE, feature, table, &self.norms[0], n, values)
        elif feature.shape == THREE:
            size = haar_values(THREE, feature, table, &self.norms[0], n, values)
        else:
            size = haar_values(TWO, feature, table, &self.norms[0], n, values)
        # Any positive spread gives the same stumps. This one fills the bins about evenly.
        return 1.5 * size + 1e-20

    def fill(self, float[:, :] out):
        """Write every feature of every patch: a row for each patch."""
        cdef float[::1] values = np.empty(self.padded, np.float32)
        cdef Py_ssize_t feature, i
        with nogil:
            for feature in range(self.n_features):
                self.compute(feature, &values[0])
                for i in range(self.n_patches):
                    out[i, feature] = values[i]


@cython.final
cdef class PatchColumns(ColumnSource):
    """The bin indices of about `n_kept` features stay in memory. The others are computed each time they are read."""

    cdef PatchFeatures features
    cdef int n_bins
    cdef float half  # a little under half the bins, so that `bin_of` stays in range
    cdef Py_ssize_t n_kept  # groups whose bin indices stay in memory
    cdef uint64_t[:, ::1] bin_indices  # the kept groups, then a row for each worker
    cdef uint8_t[::1] counted  # by group: whether `starts` and `divisible` are filled in
    cdef int32_t[:, ::1] starts
    cdef uint8_t[:, ::1] divisible
    # Each worker's workspace. Rows are padded, so that two workers do not write to one cache line.
    cdef Py_ssize_t[:, ::1] holding  # the group in its row of `bin_indices`, and the feature that `hold` has laid out
    cdef float[:, :, ::1] values  # of a group's features, and then of the held one
    cdef uint32_t[:, ::1] order
    cdef uint8_t[:, ::1] is_bin_sorted
    cdef Ranked[:, ::1] pairs

    def __init__(self, PatchFeatures features, int n_bins, Py_ssize_t n_kept, int n_threads):
        cdef Py_ssize_t n_groups = (features.n_features - 1) // GROUP + 1
        self.features, self.n_bins = features, 256 if features.is_lbp else n_bins
        self.half = self.n_bins / 2.0 - 0.01
        self.n_rows, self.n_features, self.widest_bin = features.n_patches, features.n_features, features.n_patches
        self.bin_counts, self.n_kept = np.full(self.n_features, self.n_bins), min(n_kept // GROUP + 1, n_groups)
        self.bin_indices = np.empty((self.n_kept + n_threads, features.padded), np.uint64)
        self.counted, self.holding = np.zeros(n_groups, np.uint8), np.full((n_threads, 16), -1, np.intp)
        self.starts = np.empty((GROUP * n_groups, self.n_bins + 2), np.int32)
        self.divisible = np.empty((GROUP * n_groups, self.n_bins + 2), np.uint8)
        self.values = np.zeros((n_threads, GROUP + 1, features.padded), np.float32)
        self.order = np.empty((n_threads, self.n_rows + 1), np.uint32)
        self.is_bin_sorted = np.empty((n_threads, 320), np.uint8)
        self.pairs = np.empty((n_threads, self.n_rows), [("ratio", float), ("bin", np.int64)])

    cdef void bin_group(self, Py_ssize_t group, uint64_t* bin_indices, int worker) noexcept nogil:
        """Compute a group's bin indices, four to a word. They are written in halves, which the compiler vectorises."""
        cdef float* values[GROUP]
        cdef float spreads[GROUP]
        cdef uint32_t* halves = <uint32_t*>bin_indices
        cdef float half = self.half
        cdef Py_ssize_t i, j, n = self.features.padded
        for j in range(GROUP):
            values[j] = &self.values[worker, j, 0]
            spreads[j] = self.features.compute(min(GROUP * group + j, self.n_features - 1), values[j])
        if self.features.is_lbp:
            for i in range(n):
                for j in range(2):
                    halves[2 * i + j] = <int32_t>values[2 * j][i] | <int32_t>values[2 * j + 1][i] << 16
        else:
            for i in range(n):
                for j in range(2):
                    halves[2 * i + j] = (bin_of(values[2 * j][i], spreads[2 * j], half)
                                         | bin_of(values[2 * j + 1][i], spreads[2 * j + 1], half) << 16)
        j = self.n_features - GROUP * group
        if j < GROUP:  # the absent features that fill up the last group must be in bin 0
            for i in range(n):
                bin_indices[i] &= (<uint64_t>1 << 16 * j) - 1

    cdef void count(self, Py_ssize_t group, const uint16_t* bin_indices) noexcept nogil:
        """Find where each of a group's bins starts in sorted order."""
        cdef int32_t counts[GROUP][260]  # up to 256 bins, NaN's and the end, rounded up
        cdef Py_ssize_t i, j, n = self.n_rows, n_bins = self.n_bins
        cdef int32_t total
        cdef int32_t* starts
        cdef uint8_t* divisible
        for j in range(GROUP):
            memset(counts[j], 0, (n_bins + 2) * sizeof(int32_t))
        for i in range(n):
            for j in range(GROUP):
                counts[j][bin_indices[GROUP * i + j]] += 1
        for j in range(GROUP):
            starts, divisible, total = &self.starts[GROUP * group + j, 0], &self.divisible[GROUP * group + j, 0], 0
            for i in range(n_bins + 2):
                starts[i], divisible[i], total = total, counts[j][i] > 1, total + counts[j][i]

    cdef StumpColumn read(self, Py_ssize_t feature, int worker) noexcept nogil:
        cdef Py_ssize_t group = feature // GROUP
        cdef bint is_kept = group < self.n_kept
        cdef uint64_t* bin_indices = &self.bin_indices[group if is_kept else self.n_kept + worker, 0]
        if not self.counted[group] or not (is_kept or self.holding[worker, 0] == group):
            self.bin_group(group, bin_indices, worker)
            self.holding[worker, 0] = self.holding[worker, 0] if is_kept else group
        if not self.counted[group]:
            self.count(group, <uint16_t*>bin_indices)
            self.counted[group] = True
        return StumpColumn(<uint16_t*>bin_indices + feature % GROUP, &self.starts[feature, 0],
                           &self.divisible[feature, 0], self.n_bins, self.features.is_lbp)

    cdef float* hold(self, Py_ssize_t feature, int worker) noexcept nogil:
        """A feature's values. This also lists its rows by bin in the worker's `order`, unless they are there."""
        cdef float* values = &self.values[worker, GROUP, 0]
        cdef int32_t places[258]  # where each bin's next row goes
        cdef int32_t* bins = <int32_t*>&self.values[worker, 0, 0]
        cdef uint32_t* order = &self.order[worker, 0]
        cdef float spread, half = self.half
        cdef bint is_lbp = self.features.is_lbp
        cdef Py_ssize_t i, bin, n = self.n_rows
        if self.holding[worker, 1] != feature:
            self.holding[worker, 1], spread = feature, self.features.compute(feature, values)
            for bin in range(self.n_bins + 1):
                places[bin], self.is_bin_sorted[worker, bin] = self.starts[feature, bin], self.features.is_lbp
            for i in range(n):
                bins[i] = <int32_t>values[i] if is_lbp else bin_of(values[i], spread, half)
            for i in range(n):
                order[places[bins[i]]] = <uint32_t>i
                places[bins[i]] += 1
        return values

    cdef const uint32_t* sorted_rows(self, Py_ssize_t feature, int bin, int worker) noexcept nogil:
        cdef const float* values = self.hold(feature, worker)
        cdef uint32_t* rows = &self.order[worker, self.starts[feature, bin]]
        cdef Ranked* pairs = &self.pairs[worker, 0]
        cdef Py_ssize_t i, n = self.starts[feature, bin + 1] - self.starts[feature, bin]
        if not self.is_bin_sorted[worker, bin]:
            for i in range(n):
                pairs[i] = Ranked(values[rows[i]], rows[i])
            sort_ranked(pairs, n)
            for i in range(n):
                rows[i] = pairs[i].bin | (NEW_VALUE if i == 0 or pairs[i].ratio > pairs[i - 1].ratio else 0)
            self.is_bin_sorted[worker, bin] = True
        return rows

    cdef double value(self, Py_ssize_t feature, Py_ssize_t row) except? -1:
        return self.hold(feature, 0)[row]
