"""Object detection with boosted cascades, in OpenCV's file format and with its boxes."""

from fastboost.cascade.compat import CascadeClassifier
from fastboost.cascade.detector import Cascade, Detections, PatchScores

__all__ = ["Cascade", "CascadeClassifier", "Detections", "PatchScores"]
