from typing import Any

from fastboost._core.predictor import Predictor

class TreePredictor(Predictor):
    def __init__(self, model: Any) -> None: ...
