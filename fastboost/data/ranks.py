"""The training columns, sorted once and cut into bins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.encode import cut_bins, read_keys, sort_rows
from fastboost._core.team import parallel_map
from fastboost.data.dataset import Dataset
from fastboost.data.schema import MAX_CATEGORIES, as_floats, is_sparse


class Ranks:
    """Six bytes a cell: `order[feature]` lists the rows by value, and `codes[feature]` gives each row's bin.

    Feature j has `n_bins[j]` bins and one more for NaN; their entries in `starts` and `divisible` begin at `offsets[j]`.
    """

    def __init__(self, data: Dataset, max_bins: int, n_threads: int) -> None:
        self._matrix, self._rows, self._max_bins = data.matrix, data.rows, max_bins
        n_rows, n_features = len(data.rows), data.schema.n_features
        self.categorical = np.zeros(n_features, bool)
        self.categorical[list(data.schema.categories)] = True
        self.order = np.empty((n_features, n_rows), np.uint32)
        self.codes = np.empty((n_features, n_rows), np.uint16)
        # Columns read together share cache lines of a row-major matrix, but each takes 8 bytes a row meanwhile.
        width = max(1, min(16, n_features // (6 * n_threads)))
        blocks = [slice(first, first + width) for first in range(0, n_features, width)]
        encoded = parallel_map(self._encode, blocks, n_threads if n_rows > 2000 else 1)
        starts, divisible = zip(*(column for block in encoded for column in block))
        self.starts, self.divisible = np.concatenate(starts), np.concatenate(divisible)
        self.n_bins = np.array([len(column) - 2 for column in starts], np.int32)
        self.offsets = np.concatenate([[0], np.cumsum(self.n_bins + 2)]).astype(np.intp)

    def _encode(self, features: slice) -> list[tuple[NDArray, NDArray]]:
        block = self._matrix[:, features]
        block = as_floats(block.toarray() if is_sparse(block) else block)
        keys = np.empty((block.shape[1], len(self._rows)), np.uint64)
        read_keys(block, self._rows, keys)
        bins = []
        for j, column in enumerate(keys, features.start):
            n_present = sort_rows(column, self.order[j])
            limit = MAX_CATEGORIES if self.categorical[j] else self._max_bins
            starts, divisible = np.empty(limit + 2, np.int32), np.zeros(limit + 2, np.uint8)
            size = cut_bins(self.order[j], n_present, None, limit, True, starts, divisible, self.codes[j]) + 2
            bins.append((starts[:size], divisible[:size]))
        return bins

    def value(self, feature: int, row: int) -> Any:
        return self._matrix[self._rows[row], feature]
