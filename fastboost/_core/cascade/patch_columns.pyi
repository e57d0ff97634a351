from typing import Any, final

from numpy.typing import NDArray

from fastboost._core.stumps.columns import ColumnSource

@final
class PatchFeatures:
    n_patches: int
    n_features: int
    def __init__(self, patches: NDArray, pool: Any) -> None: ...
    def fill(self, out: NDArray) -> None: ...

@final
class PatchColumns(ColumnSource):
    def __init__(self, features: PatchFeatures, n_bins: int, n_kept: int, n_threads: int) -> None: ...
