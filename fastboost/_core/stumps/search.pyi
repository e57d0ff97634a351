from typing import final

from numpy.typing import NDArray

from fastboost._core.stumps.columns import ColumnSource
from fastboost._core.stumps.sides import Sides

@final
class StumpSearch:
    sides: Sides
    def __init__(
        self,
        source: ColumnSource,
        weights: NDArray | None,
        kind: int,
        rule: int,
        hessian_floor: float,
        incremental: bool,
        n_threads: int,
    ) -> None: ...
    def weigh(
        self, gradient: NDArray, hessian: NDArray | None, l2: float, steps: tuple[float, float] | None
    ) -> None: ...
    def best(
        self, smoothing: float, feature: int = -1
    ) -> tuple[tuple[NDArray, NDArray, NDArray], list[int] | None, float, float, float]: ...
