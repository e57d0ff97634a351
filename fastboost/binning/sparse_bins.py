"""The bins of a mostly empty table, at a cost that goes by its entries."""

import numpy as np

from fastboost._core.binning.bin_columns import cut_sparse_columns
from fastboost._core.binning.memory_layout import entries_by_row
from fastboost.binning.bin_table import BinTable
from fastboost.binning.bundles import Bundles
from fastboost.binning.feature_bins import FeatureBins, training_rows
from fastboost.binning.sorted_table import SortedEntries
from fastboost.data.dataset import Dataset

PANEL_BINS = 32768  # so that a panel's histograms stay in the second cache
ROW_ENTRIES = 8  # with fewer in a panel, finding a row's entries costs more than adding them


class SparseBinTable(BinTable):
    """The trees are those that the dense table would give. Only the entries outside the bin of 0 are listed."""

    def __init__(self, data: Dataset, max_bins: int, min_samples_leaf: int, n_threads: int) -> None:
        # Every split of a column has only entries on one side, so a column with too few of them has no split.
        entries, n_rows = SortedEntries(data, n_threads, fewest=min_samples_leaf), len(data.rows)
        entry_bins = np.empty(len(entries.values), np.uint8)
        found = cut_sparse_columns(
            entries.starts,
            entries.rows,
            entries.values,
            n_rows,
            max_bins,
            min_samples_leaf,
            training_rows(data),
            entry_bins,
        )
        features = FeatureBins.join([found], n_rows)
        kept = np.flatnonzero(np.diff(entries.starts))
        kept = kept if len(kept) else np.zeros(1, int)
        single = Bundles(kept, np.ones(len(kept), int), features.n_bins[kept] + 1, None)
        super().__init__(features, data.schema.categorical, single, n_rows)
        self.cells_a_row = max(len(entry_bins) / n_rows, 1)
        starts = self.columns["start"]
        n_panels = n_threads * max(1, int(min(starts[-1] / PANEL_BINS, self.cells_a_row / ROW_ENTRIES)) // n_threads)
        self._set_panels(np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], n_panels + 1))))
        by_row = entries_by_row(
            entries.starts, entries.rows, entry_bins, self.columns.view(("i4", 6)), self.panels, n_rows
        )
        self.sparse = (*by_row, entries.starts, entries.rows, entry_bins)
