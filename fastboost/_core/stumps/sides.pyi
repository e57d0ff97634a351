from numpy.typing import NDArray

class Sides:
    of_rows: NDArray
    def agreement(self, left: float, right: float) -> tuple[float, float, float, float]: ...

def spread(sides: NDArray, left: float, right: float) -> NDArray: ...
