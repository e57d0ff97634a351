"""Object detection with boosted cascades, in OpenCV's file format and with its boxes.

`Cascade` detects, `train_cascade` trains one, and `CascadeClassifier` stands in for OpenCV's class of that name.
`BoostedCascade` and `HaarFeatures` bring the same ideas to scikit-learn pipelines.

Notes
-----
These modules know nothing of HAAR or LBP features, and serve any sliding-window detector:

=============  ==============================================================================
images         Arrays, Pillow images and files, as grey bytes
samples        Positive patches and backgrounds, from every form of input
pyramid        The scales to scan, each cut into bands of rows
suppression    From overlapping windows to `Detections`
mining         Hard negatives, for whatever has a `window` and can scan bands
stage          Boosting one stage, on the columns of any learner factory
checkpoint     Saving and resuming a run, for any detector that is a dataclass of arrays
evaluation     Hits against false detections
=============  ==============================================================================

These are the OpenCV-style detector:

=============  ==============================================================================
features       The HAAR and LBP features that training chooses from
arrays         The trained cascade as checked arrays; `assembly` appends a stage to them
opencv_xml     Reading and writing OpenCV's files
detector       `Cascade`; `compat` gives it OpenCV's calls, and `drawing` shows its features
training       `train_cascade`; `memory` shares out its budget
=============  ==============================================================================

A new pattern of up to three weighted rectangles is one more `Shape` in `features.FEATURE_SETS`. Training, detection
and the files need no change for it.

A feature that is computed in another way does not fit OpenCV's files, so it makes a new detector, built on the first
table. It needs its own counterparts of the second table, and of these kernels: `haar_lbp.pxd` (a feature's value),
`patch_columns.pyx` (the columns for training), and `stages.pyx` with `scan.pyx` (detection). `Saveable` and `stored`
give it model files and pickling, as they do for `Cascade`.
"""

from fastboost.cascade.compat import CascadeClassifier
from fastboost.cascade.detector import Cascade, PatchScores
from fastboost.cascade.drawing import draw_stage
from fastboost.cascade.estimators import BoostedCascade, HaarFeatures
from fastboost.cascade.evaluation import DetectionCurve, detection_curve
from fastboost.cascade.suppression import Detections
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
