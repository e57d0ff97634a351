from typing import Any

from numpy.typing import NDArray

from fastboost._core.predict.predictor import Predictor

CHOICE: list
MAX_LEAVES: int
PLANE_EDGES: int
SPLIT_ROW: int
PLANE_ROW: int

class ShallowPredictor(Predictor):
    def __init__(
        self,
        model: Any,
        features: NDArray,
        edges: NDArray,
        levels: NDArray,
        choices: NDArray,
        values: NDArray,
        outputs: NDArray,
    ) -> None: ...
