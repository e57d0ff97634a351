from numpy.typing import NDArray

class Splitter:
    def __init__(self, n_rows: int, categorical: NDArray) -> None: ...
