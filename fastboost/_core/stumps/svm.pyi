from typing import final

from numpy.typing import NDArray

@final
class SvmSearch:
    def __init__(self, order: NDArray, values: NDArray, n_threads: int) -> None: ...
    def solve(self, gradient: NDArray, cost: float) -> NDArray: ...

def value_of_leaf(
    rule: int, positive: float, negative: float, hessian: float, l2: float, smoothing: float
) -> float: ...
