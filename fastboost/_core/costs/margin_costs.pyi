from typing import Any

from numpy.typing import NDArray

class CostKernel:
    is_exponential: bool
    shift: float
    def tabulate(self, margins: NDArray) -> NDArray: ...

class PythonKernel(CostKernel):
    def __init__(self, cost: Any) -> None: ...

class StretchedKernel(CostKernel):
    gain: float
    offset: float
    def __init__(self, name: str) -> None: ...

def compiled(name: str) -> CostKernel: ...
