from fastboost._core.predict.predictor import Predictor

PLANE_EDGES: int

class PlanePredictor(Predictor): ...
