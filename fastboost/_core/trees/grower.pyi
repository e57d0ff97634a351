from typing import Any, final

from numpy.typing import NDArray

from fastboost._core.common.thread_pool import Cancellation
from fastboost._core.trees.splitter import Splitter

@final
class Grower:
    @property
    def n_threads(self) -> int: ...
    @property
    def leaf_of_row(self) -> NDArray | None: ...
    @property
    def targets(self) -> Any: ...
    def __init__(
        self,
        splitter: Splitter,
        fallback: Splitter | None,
        limits: Any,
        kind: int,
        rule: int,
        hessian_floor: float,
        n_outputs: int,
        by_class: bool,
        has_hessians: bool,
        cancellation: Cancellation,
        n_threads: int,
    ) -> None: ...
    def take_classes(self, labels: NDArray, weights: NDArray) -> None: ...
    def take_targets(self, targets: NDArray, weights: NDArray) -> None: ...
    def take_gradient(self, gradient: NDArray, hessian: NDArray | None, l2: float) -> None: ...
    def grow(
        self,
        rows: NDArray | None,
        sample_weight: NDArray | None,
        features: NDArray,
        n_drawn: int,
        seed: int,
        smoothing: float,
        labels_rows: bool,
    ) -> tuple[NDArray, NDArray, NDArray, NDArray, NDArray]: ...
    def leaf_sums(self) -> NDArray: ...
