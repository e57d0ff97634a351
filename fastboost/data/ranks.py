"""The training columns, sorted once and cut into bins."""

import itertools
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fastboost._core.encode import cut_bins, interleave, read_columns, sort_rows
from fastboost._core.team import parallel_map
from fastboost.data.dataset import Dataset
from fastboost.data.schema import MAX_CATEGORIES, as_floats, is_sparse

T = TypeVar("T")
GROUP = 4  # features whose codes lie side by side
NEW_VALUE = 1 << 31  # flags an entry of a sorted column whose value is above the one before


def map_columns(function: Callable[[int, NDArray, NDArray], list[T]], data: Dataset, n_threads: int) -> list[T]:
    """Join the results of `function(first feature, a group of columns, scratch words)` over all groups."""
    n_rows, n_features = len(data.rows), data.schema.n_features
    matrix = data.matrix.tocsc() if is_sparse(data.matrix) else data.matrix
    # Columns read together share the cache lines of a row-major matrix, but are copied meanwhile.
    share = n_features // (GROUP * 2 * n_threads)
    width = GROUP * max(1, min(4, share, max(share // 4, 200_000 // n_rows)))

    def read(first: int) -> list[T]:
        block = matrix[:, first : first + width]
        block = as_floats(block.toarray() if is_sparse(block) else block)
        columns, words = np.empty((block.shape[1], n_rows), block.dtype), np.empty(n_rows, np.uint64)
        read_columns(block, data.rows, columns)
        return [
            one for j in range(0, len(columns), GROUP) for one in function(first + j, columns[j : j + GROUP], words)
        ]

    blocks = parallel_map(read, range(0, n_features, width), n_threads if n_rows > 2000 else 1)
    return list(itertools.chain.from_iterable(blocks))


def cut(
    order: NDArray, n_present: int, weights: NDArray | None, max_bins: int, fine_tails: bool, codes: NDArray
) -> tuple[NDArray, NDArray]:
    """Fill in `codes`. Returns where each bin starts and whether it holds several values, with two entries to spare:
    the bin of NaN, and the end."""
    starts, divisible = np.empty(max_bins + 2, np.int32), np.zeros(max_bins + 2, np.uint8)
    size = cut_bins(order, n_present, weights, max_bins, fine_tails, starts, divisible, codes) + 2
    return starts[:size], divisible[:size]


class Ranks:
    """For the stump search, at six bytes a cell.

    `order[feature]` lists the rows by value, and `codes[group, row]` holds a row's bins in a group of features.
    Feature j's entries in `starts` and `divisible` begin at `offsets[j]`.
    """

    def __init__(self, data: Dataset, max_bins: int, n_threads: int) -> None:
        self.matrix, self.rows, self._max_bins = data.matrix, data.rows, max_bins
        n_rows, n_features = len(data.rows), data.schema.n_features
        self.categorical = data.schema.categorical
        self.order = np.empty((n_features, n_rows), np.uint32)
        self.codes = np.empty((-(-n_features // GROUP), n_rows, GROUP), np.uint16)
        starts, divisible = zip(*map_columns(self._encode, data, n_threads))
        self.starts, self.divisible = np.concatenate(starts), np.concatenate(divisible)
        self.n_bins = np.array([len(column) - 2 for column in starts], np.int32)
        self.offsets = np.concatenate([[0], np.cumsum(self.n_bins + 2)]).astype(np.intp)

    def _encode(self, first: int, columns: NDArray, words: NDArray) -> list[tuple[NDArray, NDArray]]:
        codes, bins = np.zeros((GROUP, len(words)), np.uint16), []
        for j, column in enumerate(columns, first):
            limit = MAX_CATEGORIES if self.categorical[j] else self._max_bins
            bins.append(
                cut(self.order[j], sort_rows(column, words, self.order[j]), None, limit, True, codes[j - first])
            )
        interleave(codes, self.codes[first // GROUP])
        return bins
