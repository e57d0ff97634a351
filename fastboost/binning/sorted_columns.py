"""The training columns, sorted once and cut into bins."""

from collections.abc import Callable, Set
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fastboost._core.binning.bin_columns import cut_columns
from fastboost._core.binning.memory_layout import interleave, read_columns
from fastboost._core.common.thread_pool import parallel_map
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import MOST_IN_SETS
from fastboost.data.matrices import as_floats, is_sparse

T = TypeVar("T")
GROUP = 4  # features whose bin indices lie side by side
NEW_VALUE = 1 << 31  # flags an entry of a sorted column whose value is above the one before
ROW_MASK = (1 << 29) - 1


def map_columns(
    function: Callable[[int, NDArray], T],
    data: Dataset,
    n_threads: int,
    group: int = 1,
    skipped: Set[int] = frozenset(),
) -> list[T]:
    """`function(first feature, some whole groups of columns)` over the columns, unless they are all `skipped`."""
    n_rows, n_features = len(data.rows), data.matrix.shape[1]
    matrix = data.matrix.tocsc() if is_sparse(data.matrix) else data.matrix
    # Columns read together share the cache lines of a row-major matrix, up to 16 of them. But they are copied
    # meanwhile, and each thread should get two tasks or more. Short columns go in large batches, to save calls.
    share = n_features // (2 * n_threads)
    width = max(min(16, share, max(4, share // 4, 800_000 // n_rows)), 65_536 // n_rows)
    width = max(group, width // group * group)

    def read(first: int) -> T:
        block = matrix[:, first : first + width]
        block = as_floats(block.toarray() if is_sparse(block) else block)
        columns = np.empty((block.shape[1], n_rows), block.dtype)
        read_columns(block, data.rows, columns)
        return function(first, columns)

    firsts = [
        first
        for first in range(0, n_features, width)
        if not skipped or not skipped >= set(range(first, min(first + width, n_features)))
    ]
    return parallel_map(read, firsts, n_threads if n_rows * n_features > 30_000 else 1)


class Ranks:
    """For the stump search, at six bytes a cell.

    `order[feature]` lists the rows by value, and `bin_indices[group, row]` holds a row's bins in a group of features.
    Feature j's entries in `starts` and `divisible` begin at `offsets[j]`.
    """

    def __init__(self, data: Dataset, max_bins: int, n_threads: int) -> None:
        self.matrix, self.rows, self.categorical = data.matrix, data.rows, data.schema.categorical
        n_rows, n_features = len(data.rows), data.schema.n_features
        self._max_bins = np.where(self.categorical, MOST_IN_SETS, max_bins).astype(np.int32)
        self.order = np.empty((n_features, n_rows), np.uint32)
        self.bin_indices = np.empty((-(-n_features // GROUP), n_rows, GROUP), np.uint16)
        self.n_bins, self.starts, self.divisible = map(
            np.concatenate, zip(*map_columns(self._encode, data, n_threads, GROUP))
        )
        self.offsets = np.concatenate([[0], np.cumsum(self.n_bins + 2)]).astype(np.intp)

    def _encode(self, first: int, columns: NDArray) -> tuple[NDArray, ...]:
        features, groups = (
            slice(first, first + len(columns)),
            self.bin_indices[first // GROUP :][: -(-len(columns) // GROUP)],
        )
        bin_indices = np.zeros((GROUP * len(groups), columns.shape[1]), np.uint16)
        bins = cut_columns(columns, self._max_bins[features], None, self.order[features], bin_indices)
        interleave(bin_indices, groups)
        return bins[0], *bins[3:5]
