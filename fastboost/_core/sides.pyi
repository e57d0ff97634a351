from numpy.typing import NDArray

class Sides:
    of_rows: NDArray
    def agreement(self, left: float, right: float) -> tuple[float, float, float, float]: ...
