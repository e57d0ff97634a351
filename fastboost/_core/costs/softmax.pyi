from numpy.typing import NDArray

def softmax_gradient(
    scores: NDArray,
    moves: NDArray,
    step: float,
    labels: NDArray,
    weights: NDArray,
    kappa: float,
    n_threads: int,
    gradient: NDArray,
    hessian: NDArray,
) -> NDArray: ...
