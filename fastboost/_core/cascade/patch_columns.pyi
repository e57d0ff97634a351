from typing import Any

from numpy.typing import NDArray

from fastboost._core.stumps.columns import ColumnSource

class PatchFeatures:
    def __init__(self, patches: NDArray, pool: Any) -> None: ...
    def fill(self, out: NDArray) -> None: ...

class PatchColumns(ColumnSource):
    def __init__(self, features: PatchFeatures, n_bins: int, n_kept: int, n_threads: int) -> None: ...
