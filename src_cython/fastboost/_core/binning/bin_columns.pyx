"""Sorting a column once, and cutting it into bins that never part equal values."""
import numpy as np

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fastboost._core.stumps.columns cimport NEW_VALUE, ROW_MASK
from fastboost._core.binning.cuts cimport TrainingRows, cut_for_stumps, cut_for_trees
from fastboost._core.binning.edges cimport RUN, find_bins, plant_edges
from fastboost._core.binning.sorting cimport Packing, pack_column, unpack_column


ctypedef fused BinIndex:
    uint8_t
    uint16_t

cdef enum:
    MAX_BATCH = 128


@cython.internal
cdef class Sorter:
    """Sorts columns of one length, a batch at a time: short ones share a call to NumPy."""

    cdef uint64_t[:, ::1] words
    cdef object doubles
    cdef Packing packings[MAX_BATCH]
    cdef Py_ssize_t batch

    def __init__(self, Py_ssize_t n_columns, Py_ssize_t n_rows):
        self.batch = min(n_columns, <Py_ssize_t>MAX_BATCH, 4096 // n_rows + 1)
        self.doubles = np.empty((self.batch, n_rows))
        self.words = self.doubles.view(np.uint64)


cdef sort_batch(Sorter sorter, const cython.floating* columns, Py_ssize_t n_columns, uint32_t* orders):
    cdef Py_ssize_t j, n = sorter.words.shape[1]
    with nogil:
        for j in range(n_columns):
            sorter.packings[j] = pack_column(columns + j * n, n, n_columns == 1, &sorter.words[j, 0], orders + j * n)
    sorter.doubles[:n_columns, :n - sorter.packings[0].n_zero].sort()
    with nogil:
        for j in range(n_columns):
            unpack_column(columns + j * n, n, sorter.packings[j], &sorter.words[j, 0], orders + j * n)


def sort_columns(const cython.floating[:, ::1] columns, uint32_t[:, ::1] orders):
    """Write each column's rows in the order of their values. Returns how many of each are not NaN."""
    cdef Sorter sorter = Sorter(columns.shape[0], columns.shape[1])
    cdef Py_ssize_t first, n
    n_present = []
    for first in range(0, columns.shape[0], sorter.batch):
        n = min(sorter.batch, columns.shape[0] - first)
        sort_batch(sorter, &columns[first, 0], n, &orders[first, 0])
        n_present += [sorter.packings[j].n_present for j in range(n)]
    return n_present


cdef void write_bins(const uint32_t* rows, Py_ssize_t n, Py_ssize_t n_present, Py_ssize_t n_bins, int32_t* starts,
                     uint8_t* divisible, BinIndex* bin_indices) noexcept nogil:
    """Give each row its bin, from where the first `n_bins` start. NaN gets one more."""
    cdef Py_ssize_t i, bin, n_values
    starts[n_bins], starts[n_bins + 1] = <int32_t>n_present, <int32_t>n
    for bin in range(n_bins + 1):
        n_values = 0
        for i in range(starts[bin], starts[bin + 1]):
            n_values += rows[i] >> 31
            bin_indices[rows[i] & ROW_MASK] = <BinIndex>bin
        divisible[bin] = n_values > 1 and bin < n_bins


cdef Py_ssize_t count_bins(const cython.floating* values, Py_ssize_t n, Py_ssize_t max_bins, int32_t* starts,
                           double* bounds, BinIndex* bin_indices) noexcept nogil:
    """A bin for each value, with no sorting, if all are whole numbers from 0 to 255. Returns how many, or else -1."""
    cdef int32_t counts[4][256]  # by turns, so that equal neighbours do not wait for each other
    cdef uint8_t bins[256]
    cdef cython.floating value
    cdef Py_ssize_t i, first, n_bins = 0
    cdef int is_byte = True
    for first in range(0, n, 256):
        for i in range(first, min(first + 256, n)):
            value = values[i] if (values[i] >= 0) & (values[i] < 256) else 0.5
            bin_indices[i] = <BinIndex><int>value
            is_byte &= <int>value == value
        if not is_byte:
            return -1
    memset(counts, 0, sizeof(counts))
    for i in range(n):
        counts[i & 3][bin_indices[i]] += 1
    starts[0] = 0
    for i in range(256):
        first, bins[i] = counts[0][i] + counts[1][i] + counts[2][i] + counts[3][i], <uint8_t>n_bins
        if first and n_bins == max_bins:
            return -1
        if first:
            starts[n_bins + 1], bounds[n_bins], n_bins = starts[n_bins] + <int32_t>first, i, n_bins + 1
    starts[n_bins + 1] = <int32_t>n
    if bounds[n_bins - 1] != n_bins - 1:  # else each value is its own bin index
        for i in range(n):
            bin_indices[i] = bins[bin_indices[i]]
    return n_bins


def cut_columns(const cython.floating[:, ::1] columns, const int32_t[::1] max_bins, tuple for_trees,
                uint32_t[:, ::1] orders, BinIndex[:, ::1] bin_indices):
    """Sort and cut each column. `orders` is None, or takes the sorted rows.

    `for_trees` is None for the stump search, and else the arrays of a `TrainingRows`.

    Returns each column's number of bins, its fullest bin and the rows in that. Then, for each bin, NaN's and an end
    marker, column after column: where it starts, whether it holds several values, and its lowest and highest.
    """
    cdef Py_ssize_t first, j, i, n_counted, n_bins, n_present, used = 0
    cdef Py_ssize_t n_columns = columns.shape[0], n = columns.shape[1]
    cdef Py_ssize_t room = np.minimum(max_bins, n).sum() + 2 * n_columns
    cdef Sorter sorter = Sorter(n_columns, n)
    cdef int32_t[:, ::1] facts = np.zeros((3, n_columns), np.int32)
    cdef int32_t[::1] starts = np.empty(room, np.int32)
    cdef uint8_t[::1] divisible = np.zeros(room, np.uint8)
    cdef double[::1] lows = np.zeros(room), highs = np.zeros(room)
    cdef bint keeps_orders = orders is not None, is_for_trees = for_trees is not None
    cdef const double[::1] weights
    cdef const int32_t[::1] labels
    cdef const float[::1] rare_shares
    cdef TrainingRows training = TrainingRows(NULL, NULL, NULL)
    cdef uint32_t* order
    if for_trees:
        weights, labels, rare_shares = for_trees
        if weights is not None:
            training.weights = &weights[0]
        if rare_shares is not None:
            training.labels, training.rare_shares = &labels[0], &rare_shares[0]
    if not keeps_orders:
        orders = np.empty((sorter.batch, n), np.uint32)
    for first in range(0, n_columns, sorter.batch):
        order, n_counted = &orders[first * keeps_orders, 0], -1
        if sorter.batch == 1 and not keeps_orders:
            with nogil:
                n_counted = count_bins(&columns[first, 0], n, max_bins[first], &starts[used], &lows[used],
                                       &bin_indices[first, 0])
        if n_counted < 0:
            sort_batch(sorter, &columns[first, 0], min(sorter.batch, n_columns - first), order)
        with nogil:
            for j in range(first, min(first + sorter.batch, n_columns)):
                n_bins, n_present = n_counted, sorter.packings[j - first].n_present
                if n_counted < 0:
                    if is_for_trees:
                        n_bins = cut_for_trees(order, n_present, &training, max_bins[j], &starts[used])
                    else:
                        n_bins = cut_for_stumps(order, n_present, max_bins[j], &starts[used])
                    write_bins(order, n, n_present, n_bins, &starts[used], &divisible[used], &bin_indices[j, 0])
                facts[0, j] = n_bins
                for i in range(used, used + facts[0, j]):
                    highs[i] = lows[i]
                    if n_counted < 0:
                        lows[i] = columns[j, order[starts[i]] & ROW_MASK]
                        highs[i] = columns[j, order[starts[i + 1] - 1] & ROW_MASK]
                for i in range(used, used + facts[0, j] + 1):
                    if starts[i + 1] - starts[i] > facts[2, j]:
                        facts[1, j], facts[2, j] = i - used, starts[i + 1] - starts[i]
                used, order = used + facts[0, j] + 2, order + n
    return (*facts.base, starts.base[:used], divisible.base[:used], lows.base[:used], highs.base[:used])


def cut_sparse_columns(const int64_t[::1] column_starts, const uint32_t[::1] rows, const double[::1] values,
                       Py_ssize_t n_rows, int max_bins, Py_ssize_t min_rows, tuple for_trees,
                       uint8_t[::1] entry_bins):
    """`cut_columns` for sorted nonzero entries. A column's zeros count as one more entry, of all their weight.

    Its usual bin is that of 0, and how full that is goes unreported. The highest bins are joined until they hold
    `min_rows`, since no split could part them.
    """
    cdef const double[::1] weights
    cdef const int32_t[::1] labels
    cdef const float[::1] rare_shares
    weights, labels, rare_shares = for_trees
    counts = np.diff(column_starts)
    cdef Py_ssize_t n_columns = len(counts), longest = counts.max() + 1
    cdef Py_ssize_t room = np.minimum(counts + 1, max_bins).sum() + 2 * n_columns
    cdef int32_t[:, ::1] facts = np.zeros((3, n_columns), np.int32)
    cdef int32_t[::1] starts = np.empty(room, np.int32), own_labels = np.zeros(longest, np.int32)
    cdef uint8_t[::1] divisible = np.zeros(room, np.uint8), bins = np.empty(longest, np.uint8)
    cdef double[::1] lows = np.zeros(room), highs = np.zeros(room)
    cdef double[::1] own_values = np.empty(longest), own_weights = np.empty(longest)
    cdef float[::1] own_shares = np.zeros(longest, np.float32)
    cdef uint32_t[::1] order = np.empty(longest, np.uint32)
    cdef TrainingRows training = TrainingRows(&own_weights[0], &own_labels[0], NULL)
    cdef double zeros_weight, whole = n_rows if weights is None else np.sum(weights)
    cdef Py_ssize_t j, i, place, row, first, n, n_present, zero, n_bins, used = 0
    cdef bint has_zeros
    if rare_shares is not None:
        training.rare_shares = &own_shares[0]
    with nogil:
        for j in range(n_columns):
            first, n = column_starts[j], column_starts[j + 1] - column_starts[j]
            has_zeros, zero, n_present, zeros_weight = n < n_rows, 0, 0, whole
            for i in range(n):
                zero, n_present = zero + (values[first + i] < 0), n_present + (not isnan(values[first + i]))
            for i in range(n):
                place, row = i + (has_zeros and i >= zero), rows[first + i] & ROW_MASK
                own_values[place], own_weights[place] = values[first + i], 1 if weights is None else weights[row]
                order[place] = place | (NEW_VALUE if i == 0 else rows[first + i] & NEW_VALUE)
                zeros_weight -= own_weights[place]
                if training.rare_shares:
                    own_labels[place], own_shares[place] = labels[row], rare_shares[row]
            if has_zeros:
                own_values[zero], own_weights[zero], order[zero] = 0, max(zeros_weight, 0), zero | NEW_VALUE
                own_labels[zero], own_shares[zero] = -1, 0
            n_bins = cut_for_trees(&order[0], n_present + has_zeros, &training, max_bins, &starts[used])
            if n_present == n:  # NaN could make up the number
                while n_bins > 1 and zero < starts[used + n_bins - 1] > n + has_zeros - min_rows:
                    n_bins -= 1
            facts[0, j] = n_bins
            write_bins(&order[0], n + has_zeros, n_present + has_zeros, n_bins, &starts[used], &divisible[used],
                       &bins[0])
            for i in range(n):
                entry_bins[first + i] = bins[i + (has_zeros and i >= zero)]
            for i in range(used, used + n_bins):
                lows[i], highs[i] = own_values[starts[i]], own_values[starts[i + 1] - 1]
            facts[1, j], used = bins[zero] if has_zeros else 0, used + n_bins + 2
    return (*facts.base, starts.base[:used], divisible.base[:used], lows.base[:used], highs.base[:used])


def assign_bins(const cython.floating[:, :] block, const int32_t[::1] features, const double[:, ::1] edges,
                const int32_t[::1] n_bins, uint8_t[:, ::1] bin_indices, Py_ssize_t start):
    """For the j-th of some features, write each cell's bin to `bin_indices[feature, start + row]`.

    That is the first of 256 `edges[j]` that it does not exceed. Edges past the last bin are infinite. NaN goes in bin
    `n_bins[j]`.
    """
    cdef Py_ssize_t j, i, n, feature, first = 0
    cdef uint64_t[:, ::1] trees = np.empty((features.shape[0], 256), np.uint64)
    cdef double values[RUN]
    cdef uint8_t bins[RUN]
    with nogil:
        memset(values, 0, sizeof(values))
        for j in range(features.shape[0]):
            plant_edges(&edges[j, 0], 8, &trees[j, 0])
        while first < block.shape[0]:
            n = min(<Py_ssize_t>RUN, block.shape[0] - first)
            for j in range(features.shape[0]):
                feature = features[j]
                for i in range(n):
                    values[i] = block[first + i, feature]
                find_bins(values, &trees[j, 0], 8, n_bins[j], bins)
                if n == RUN:  # a copy of a fixed size is one instruction
                    memcpy(&bin_indices[feature, start + first], bins, RUN)
                else:
                    memcpy(&bin_indices[feature, start + first], bins, n)
            first += n
