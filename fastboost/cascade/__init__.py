"""Object detection with boosted cascades, in OpenCV's file format and with its boxes."""

from fastboost.cascade.compat import CascadeClassifier
from fastboost.cascade.detector import Cascade, Detections, PatchScores
from fastboost.cascade.estimators import BoostedCascade, HaarFeatures
from fastboost.cascade.evaluation import DetectionCurve, detection_curve, draw_stage
from fastboost.cascade.training import StageReport, train_cascade

__all__ = [
    "BoostedCascade",
    "Cascade",
    "CascadeClassifier",
    "DetectionCurve",
    "Detections",
    "HaarFeatures",
    "PatchScores",
    "StageReport",
    "detection_curve",
    "draw_stage",
    "train_cascade",
]
