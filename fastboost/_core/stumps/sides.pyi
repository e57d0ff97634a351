from typing import final

from numpy.typing import NDArray

@final
class Sides:
    of_rows: NDArray
    def __init__(self, histograms: object, sample_weight: NDArray | None, n_threads: int) -> None: ...
    def agreement(self, left: float, right: float) -> tuple[float, float, float, float]: ...

def spread(sides: NDArray, left: float, right: float) -> NDArray: ...
