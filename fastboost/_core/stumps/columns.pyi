from typing import Any

from numpy.typing import NDArray

class ColumnSource:
    n_rows: int
    n_features: int
    widest_bin: int
    is_sorted: bool
    bin_counts: NDArray

class StoredColumns(ColumnSource):
    def __init__(self, ranks: Any) -> None: ...
