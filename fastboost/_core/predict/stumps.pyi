from typing import final

import numpy as np
from numpy.typing import NDArray

from fastboost._core.predict.predictor import Predictor

STUMP: np.dtype

@final
class StumpPredictor(Predictor):
    def __init__(self, stumps: NDArray, features: NDArray, model: object) -> None: ...
