from typing import Any

from fastboost._core.predict.predictor import Predictor

class TreePredictor(Predictor):
    def __init__(self, model: Any) -> None: ...
