from typing import Any, final

from numpy.typing import NDArray

from fastboost._core.predict.predictor import Predictor

SHALLOW_SPLIT: list
MAX_LEAVES: int
PLANE_EDGES: int
SPLIT_ROW: int
PLANE_ROW: int

@final
class ShallowPredictor(Predictor):
    def __init__(
        self,
        model: Any,
        features: NDArray,
        edges: NDArray,
        levels: NDArray,
        splits: NDArray,
        values: NDArray,
        outputs: NDArray,
    ) -> None: ...
