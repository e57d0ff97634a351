"""One byte a cell: the bins that trees search."""

import functools

import numpy as np
from numpy.typing import NDArray

from fastboost._core.binning.bin_columns import cut_columns
from fastboost._core.binning.memory_layout import merge_codes, transpose
from fastboost._core.common.thread_pool import parallel_map
from fastboost._support import starts_of
from fastboost.binning.sorted_columns import GROUP, map_columns
from fastboost.data.dataset import Dataset

MAX_BINS = 255
PANEL = 32
RARE_SHARE = 0.02  # a class with less could hide in a few bins


def panels_of(codes: NDArray, n_threads: int) -> NDArray:
    """The columns again, row by row, in panels of whole groups that the threads can share out evenly."""
    n_panels = -(-len(codes) // (PANEL * n_threads)) * n_threads
    width = -(-len(codes) // (GROUP * n_panels)) * GROUP
    firsts = range(0, len(codes), width)
    panels = np.zeros((len(firsts), codes.shape[1] + PANEL // GROUP, width), np.uint8)  # with rows to read past
    parallel_map(lambda k: transpose(codes[firsts[k] :][:width], panels[k]), range(len(firsts)), n_threads)
    return panels


def _encode(limits: NDArray, rows: tuple, codes: NDArray, first: int, columns: NDArray) -> tuple[NDArray, ...]:
    features = slice(first, first + len(columns))
    return cut_columns(columns, limits[features], rows, None, codes[features])


def _rare_shares(data: Dataset) -> NDArray | None:
    """Each row's share of its class if that is rare, and else 0. None if no class is."""
    totals = np.bincount(data.labels, data.weights)
    is_rare = (totals > 0) & (totals < RARE_SHARE * totals.sum())
    if not is_rare.any():
        return None
    shares = (is_rare / np.where(is_rare, totals, 1))[data.labels]
    return (shares if data.weights is None else shares * data.weights).astype(np.float32)


class TreeBins:
    """Feature j has `n_bins[j]` bins, and one more for NaN. `lows` and `highs` from `bin_starts[j]` bound them.

    A feature's bin is `bin_of[j, code]`, with the code from column `column_of[j]`. If trees will try every feature at
    each node, neighbours with few values between them, such as one-hot columns, share a column. If they will try a
    large share, it is quickest to tally all, and there are `panels` for that.
    """

    def __init__(self, data: Dataset, max_bins: int, share_tried: float, n_threads: int) -> None:
        n_rows, n_features = len(data.rows), data.schema.n_features
        self._categorical, codes = data.schema.categorical, np.empty((n_features, n_rows), np.uint8)
        limits = np.where(self._categorical, MAX_BINS, max_bins).astype(np.int32)
        rows = data.weights, data.labels, _rare_shares(data)
        found = map_columns(functools.partial(_encode, limits, rows, codes), data, n_threads)
        self.n_bins, self.usual_bins, n_usual, _, divisible, self.lows, self.highs = map(np.concatenate, zip(*found))
        self.divisible, self.lopsided = bool(divisible.any()), (n_usual > n_rows / 4).view(np.uint8)
        self.bin_starts = starts_of(self.n_bins + 2)
        self.bin_of = np.tile(np.arange(256, dtype=np.uint8), (n_features, 1))
        self._lay_out(*self._bundle(codes, min(256, n_rows // 20) if share_tried == 1 else 0))
        self.codes = codes if len(self.member_starts) > n_features else codes[self.member_starts[:-1]]
        self.panels = panels_of(self.codes, n_threads) if share_tried > 0.4 else None

    def _bundle(self, codes: NDArray, limit: int) -> tuple[list[int], list[int]]:
        """Merge each run of neighbours into its first one's codes. Returns each run's features and codes, counted."""
        sizes, n_codes, spare = [], list[int](), np.empty(codes.shape[1], np.uint8)
        mergeable = ((self.n_bins < limit // 2) & ~self._categorical).tolist()
        if not any(mergeable):
            return [1] * len(codes), (self.n_bins + 1).tolist()
        first = 0
        for j, n_bins in enumerate(self.n_bins.tolist()):
            n_slots = int(self.bin_starts[j + 1] - self.bin_starts[first]) - (j - first + 1)
            fits = j and mergeable[j] and mergeable[first] and j - first < 256 and n_slots < 1024
            # More combinations than bins cost time at every node, which only many rows repay.
            most = min(limit, n_slots + len(spare) // 2000)
            pairs = merge_codes(codes[first], n_codes[-1], codes[j], most, spare) if fits else None
            if pairs is None:
                first = j
                sizes.append(1)
                n_codes.append(n_bins + 1)
                continue
            codes[first] = spare
            self.bin_of[first:j, : len(pairs)] = self.bin_of[first:j, pairs >> 8]
            self.bin_of[j, : len(pairs)] = pairs & 255
            sizes[-1], n_codes[-1] = sizes[-1] + 1, len(pairs)
        return sizes, n_codes

    def _lay_out(self, sizes: list[int], n_codes: list[int]) -> None:
        self.member_starts, self.code_starts = starts_of(sizes), starts_of(n_codes)
        self.column_of = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
        # Whether a group's columns are all plain numbers with as many bins, and so can be screened together
        plain = np.where(np.equal(sizes, 1) & ~self._categorical[self.member_starts[:-1]], n_codes, 0)
        firsts = np.arange(0, len(sizes), GROUP)
        fewest, most = np.minimum.reduceat(plain, firsts), np.maximum.reduceat(plain, firsts)
        self.is_even = ((fewest == most) & (fewest > 0)).view(np.uint8)
        slots = starts_of(self.n_bins + 1)
        self.slots = slots[:-1] - slots[self.member_starts[self.column_of]]
        # For each code of a shared column: the members that it takes off their usual bin, and to which bin.
        counts, members, bins = np.zeros(self.code_starts[-1], np.int32), [np.empty(0, int)], [np.empty(0, int)]
        for column in np.flatnonzero(np.greater(sizes, 1)):
            features = slice(*self.member_starts[column : column + 2])
            table = self.bin_of[features, : n_codes[column]].T
            code, member = np.nonzero(table != self.usual_bins[features])
            np.add.at(counts, self.code_starts[column] + code, 1)
            members.append(member)
            bins.append(table[code, member])
        self.spread = starts_of(counts), np.concatenate(members).astype(np.int32), np.concatenate(bins).astype(np.int32)
