from numpy.typing import NDArray

def sums_by_leaf(
    gradient: NDArray, hessian: NDArray, leaves: NDArray, rows: NDArray | None, n_leaves: int, n_threads: int
) -> NDArray: ...
