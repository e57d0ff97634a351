from typing import Any, final

from numpy.typing import NDArray

from fastboost._core.predict.planes import PlanePredictor

SHALLOW_SPLIT: list
MAX_LEAVES: int
SPLIT_ROW: int
PLANE_ROW: int

@final
class ShallowPredictor(PlanePredictor):
    def __init__(self, model: Any, planes: Any, splits: NDArray, values: NDArray, outputs: NDArray) -> None: ...
