from typing import Any

from numpy.typing import ArrayLike, NDArray

class RegressionKernel:
    block: int
    threaded: bool
    has_log_link: bool
    reads_residual_alone: bool
    has_constant_hessian: bool
    ties_are_above: bool
    def check(self) -> None: ...
    def tabulate(self, targets: ArrayLike, scores: ArrayLike) -> NDArray: ...

class FormulaKernel(RegressionKernel): ...

class PythonKernel(RegressionKernel):
    def __init__(self, cost: Any) -> None: ...
    def check(self) -> None: ...

def compiled(name: str, parameter: float) -> RegressionKernel: ...
