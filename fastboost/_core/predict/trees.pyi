from typing import Any, final

from fastboost._core.predict.predictor import Predictor

@final
class TreePredictor(Predictor):
    def __init__(self, model: Any) -> None: ...
