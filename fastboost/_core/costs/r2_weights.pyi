from typing import final

import numpy as np
from numpy.typing import NDArray

LOSSES: tuple[str, ...]

@final
class R2Weights:
    weights: NDArray
    def __init__(self, targets: NDArray, sample_weight: NDArray, loss: str, n_threads: int) -> None: ...
    def draw(self, generator: np.random.Generator) -> NDArray: ...
    def average_loss(self, predictions: NDArray) -> float: ...
    def reweigh(self, step: float) -> None: ...
