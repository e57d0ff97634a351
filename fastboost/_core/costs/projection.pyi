from numpy.typing import NDArray

def project(
    votes: NDArray, limit: float, tolerance: float, max_sweeps: int, multipliers: NDArray, weights: NDArray
) -> bool: ...
