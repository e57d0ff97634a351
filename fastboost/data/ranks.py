"""The training columns, sorted once and cut into bins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.encode import cut_bins, interleave, read_columns, sort_rows
from fastboost._core.team import parallel_map
from fastboost.data.dataset import Dataset
from fastboost.data.schema import MAX_CATEGORIES, as_floats, is_sparse


GROUP = 4


class Ranks:
    """Six bytes a cell: `order[feature]` lists the rows by value, and `codes[group, row]` holds a row's bins
    in a group of four features.

    Feature j has `n_bins[j]` bins and one more for NaN; their entries in `starts` and `divisible` begin at `offsets[j]`.
    """

    def __init__(self, data: Dataset, max_bins: int, n_threads: int) -> None:
        self.matrix, self.rows, self._max_bins = data.matrix, data.rows, max_bins
        n_rows, n_features = len(data.rows), data.schema.n_features
        self.categorical = np.zeros(n_features, bool)
        self.categorical[list(data.schema.categories)] = True
        self.order = np.empty((n_features, n_rows), np.uint32)
        self.codes = np.empty((-(-n_features // GROUP), n_rows, GROUP), np.uint16)
        # Columns read together share cache lines of a row-major matrix, but are copied meanwhile.
        share = n_features // (GROUP * 2 * n_threads)
        width = GROUP * max(1, min(4, share, max(share // 4, 200_000 // n_rows)))
        blocks = [slice(first, first + width) for first in range(0, n_features, width)]
        encoded = parallel_map(self._encode, blocks, n_threads if n_rows > 2000 else 1)
        starts, divisible = zip(*(column for block in encoded for column in block))
        self.starts, self.divisible = np.concatenate(starts), np.concatenate(divisible)
        self.n_bins = np.array([len(column) - 2 for column in starts], np.int32)
        self.offsets = np.concatenate([[0], np.cumsum(self.n_bins + 2)]).astype(np.intp)

    def _encode(self, features: slice) -> list[tuple[NDArray, NDArray]]:
        block = self.matrix[:, features]
        block = as_floats(block.toarray() if is_sparse(block) else block)
        columns = np.empty((block.shape[1], len(self.rows)), block.dtype)
        read_columns(block, self.rows, columns)
        words, codes = np.empty(len(self.rows), np.uint64), np.empty((GROUP, len(self.rows)), np.uint16)
        bins = []
        for j, column in enumerate(columns, features.start):
            n_present = sort_rows(column, words, self.order[j])
            limit = MAX_CATEGORIES if self.categorical[j] else self._max_bins
            starts, divisible = np.empty(limit + 2, np.int32), np.zeros(limit + 2, np.uint8)
            size = cut_bins(self.order[j], n_present, None, limit, True, starts, divisible, codes[j % GROUP]) + 2
            bins.append((starts[:size], divisible[:size]))
            if j % GROUP == GROUP - 1 or j == len(self.order) - 1:
                codes[j % GROUP + 1 :] = 0
                interleave(codes, self.codes[j // GROUP])
        return bins
