from numpy.typing import NDArray

def softmax_gradient(
    scores: NDArray,
    moves: list[tuple[NDArray | None, NDArray]],
    step: float,
    labels: NDArray,
    weights: NDArray,
    hessian_floor: float,
    n_threads: int,
    gradient: NDArray,
    hessian: NDArray,
) -> NDArray: ...
def along_direction(gradient: NDArray, hessian: NDArray, direction: NDArray, n_threads: int, out: NDArray) -> None: ...
