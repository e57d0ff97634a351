from typing import final

from numpy.typing import NDArray

from fastboost._core.costs.margin_costs import CostKernel
from fastboost._core.costs.passes import Passes

@final
class Margins(Passes):
    margins: NDArray
    def __init__(
        self,
        labels: NDArray,
        weights: NDArray | None,
        cost: CostKernel,
        hessian_floor: float,
        has_hessian: bool,
        memory: bool,
        n_threads: int,
    ) -> None: ...
    def multiply(self, amount: float) -> tuple[float, float, float]: ...

def misclassified(margins: NDArray, classes: NDArray) -> NDArray: ...
