from typing import Any

from numpy.typing import NDArray

from fastboost._core.common.thread_pool import Cancellation
from fastboost._core.trees.sorted_splitter import SortedSplitter

class Grower:
    n_threads: int
    def __init__(
        self,
        splitter: SortedSplitter,
        limits: Any,
        kind: int,
        rule: int,
        kappa: float,
        n_outputs: int,
        by_class: bool,
        cancellation: Cancellation,
        n_threads: int,
        all_reduce: Any = None,
    ) -> None: ...
    def take_classes(self, labels: NDArray, weights: NDArray) -> None: ...
    def take_gradient(self, r: NDArray, q: NDArray | None, sample_weight: NDArray | None, l2: float) -> None: ...
    def look_up(self, values: NDArray, leaves: NDArray) -> NDArray: ...
    def grow(
        self,
        rows: NDArray | None,
        sample_weight: NDArray | None,
        allowed: NDArray,
        n_drawn: int,
        seed: int,
        smoothing: float,
        leaf_of_row: NDArray | None,
    ) -> tuple[NDArray, NDArray, NDArray, NDArray, NDArray]: ...
