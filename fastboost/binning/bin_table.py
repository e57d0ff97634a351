"""The table of bin indices that the histogram splitter reads, at one byte a cell."""

import numpy as np
from numpy.typing import NDArray

from fastboost._core.binning.memory_layout import transpose
from fastboost._core.common.thread_pool import parallel_map
from fastboost._support import starts_of
from fastboost.binning.bundles import Bundles, bundle, spread
from fastboost.binning.feature_bins import FeatureBins

#: The kernels' `BinColumn`, which says what the fields are
COLUMN = np.dtype([(name, "i4") for name in ("start", "n_bins", "first_feature", "n_features", "usual_bin", "place")])
PANEL_COLUMNS = 64  # a cache line of each row


class BinTable:
    """The columns of a table, in the order in which a histogram holds them, and in panels of neighbours.

    The columns of single numeric features come first, by their number of bins, so that the search can bound four of
    like size at once. `panels` has each panel's first column, its end, and its number.
    """

    by_column: NDArray | None = None
    by_row: NDArray | None = None
    sparse: tuple[NDArray, ...] = ()
    panels: NDArray
    cells_a_row: float

    def __init__(self, features: FeatureBins, categorical: NDArray, bundles: Bundles, n_rows: int) -> None:
        self.features, self.categorical, self.n_rows = features, categorical, n_rows
        is_plain = (bundles.n_features == 1) & ~categorical[bundles.firsts]
        order = np.argsort(np.where(is_plain, bundles.n_bins, 257), kind="stable")
        firsts, n_features, n_bins = bundles.firsts[order], bundles.n_features[order], bundles.n_bins[order]
        self.n_plain, self.columns = int(is_plain.sum()), np.zeros(len(order) + 1, COLUMN)
        self.columns["start"] = starts_of((n_bins + 3) // 4 * 4)  # whole vectors
        own = self.columns[:-1]
        own["n_bins"], own["first_feature"], own["n_features"], own["place"] = n_bins, firsts, n_features, order
        own["usual_bin"] = np.where(n_features == 1, features.usual_bins[firsts], 0)
        self.column_of = np.zeros(len(categorical), np.int32)
        if bundles.member_bins is None:
            self.column_of[firsts], self.spread = np.arange(len(order)), tuple[NDArray, ...]()
        else:
            self.column_of[:] = np.argsort(order).repeat(bundles.n_features)
            self.spread = spread(features, self.columns, bundles.member_bins)

    def chunks(self, n_threads: int) -> NDArray:
        """The panels, cut if need be so that every thread gets as many pieces, each with about as many bins."""
        return self.panels

    def _set_panels(self, edges: NDArray) -> None:
        self.panels = np.column_stack([edges[:-1], edges[1:], np.arange(len(edges) - 1)]).astype(np.int32)


class DenseBinTable(BinTable):
    """Bins are stored by column, for partitions. Where that pays, they are also stored by row, for histograms."""

    def __init__(
        self,
        features: FeatureBins,
        categorical: NDArray,
        bin_indices: NDArray,
        *,
        share_tried: float,
        may_bundle: bool,
        n_threads: int,
    ) -> None:
        """`share_tried` is the share of the features that a node searches."""
        may_bundle = may_bundle and share_tried == 1
        bundles = bundle(features, categorical, bin_indices) if may_bundle else Bundles.none(features)
        super().__init__(features, categorical, bundles, bin_indices.shape[1])
        self.by_column = bin_indices if bundles.member_bins is None else bin_indices[bundles.firsts]
        self.cells_a_row = n_columns = len(bundles.firsts)
        width = -(-n_columns // -(-n_columns // PANEL_COLUMNS))  # of equal panels
        self._set_panels(np.append(np.arange(0, n_columns, width), n_columns))
        if share_tried >= 0.2 or n_columns <= PANEL_COLUMNS:
            self.by_row = self._transposed(self.by_column, width, n_threads)

    def _transposed(self, by_column: NDArray, width: int, n_threads: int) -> NDArray:
        # A row whose size is a power of two never straddles two cache lines, which is worth a third more memory.
        stride = 1 << (width - 1).bit_length()
        stride = stride if 3 * stride <= 4 * width else width
        memory = np.empty(len(self.panels) * self.n_rows * stride + 64, np.uint8)
        by_row = memory[-memory.ctypes.data % 64 :][: len(memory) - 64].reshape(-1, self.n_rows, stride)
        places, size = np.ascontiguousarray(self.columns["place"]), 2**20 // stride

        def fill(task: tuple[int, ...]) -> None:
            first, end, panel, start = task
            transpose(by_column, places[first:end], start, by_row[panel, start : start + size])

        tasks = [(*panel, start) for panel in self.panels.tolist() for start in range(0, self.n_rows, size)]
        parallel_map(fill, tasks, n_threads if by_column.size > 100_000 else 1)
        return by_row

    def chunks(self, n_threads: int) -> NDArray:
        n_pieces = n_threads // np.gcd(n_threads, len(self.panels))
        if n_pieces == 1 or len(self.panels) >= 4 * n_threads:
            return self.panels
        chunks, work = [], self.columns["start"] + 64 * np.arange(len(self.columns))  # a column costs about 64 bins
        for first, end, panel in self.panels.tolist():
            middles = (work[first:end] + work[first + 1 : end + 1]) / 2
            edges = np.unique(first + np.searchsorted(middles, np.linspace(work[first], work[end], n_pieces + 1)))
            chunks += [(low, high, panel) for low, high in zip(edges, edges[1:])]
        return np.array(chunks, np.int32)
