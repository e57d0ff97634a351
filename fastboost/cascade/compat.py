"""OpenCV's calling convention."""

import os
from typing import Any

import numpy as np

from fastboost.cascade.detector import Cascade, Detections


class CascadeClassifier:
    """Stands in for `cv2.CascadeClassifier`. Colour arrays are BGR, `flags` has no effect, and nothing found is `()`.

    Unlike OpenCV's, it raises for a file that is missing or broken.
    """

    def __init__(self, filename: str | os.PathLike | None = None) -> None:
        self.cascade = None if filename is None else Cascade.from_opencv(filename)

    def load(self, filename: str | os.PathLike) -> bool:
        self.cascade = Cascade.from_opencv(filename)
        return True

    def empty(self) -> bool:
        return self.cascade is None

    def getOriginalWindowSize(self) -> tuple[int, int]:
        return self._loaded().window

    def _loaded(self) -> Cascade:
        if self.cascade is None:
            raise ValueError("this CascadeClassifier is empty; call load(path) first")
        return self.cascade

    def _detect(self, image: Any, factor: float, neighbors: int, low: Any, high: Any) -> Detections:
        return self._loaded().detect(image, factor, neighbors, min_size=low, max_size=high, channel_order="bgr")

    def detectMultiScale(
        self,
        image: Any,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Any = None,
        maxSize: Any = None,
    ) -> Any:
        """The boxes."""
        return self.detectMultiScale2(image, scaleFactor, minNeighbors, flags, minSize, maxSize)[0]

    def detectMultiScale2(
        self,
        image: Any,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Any = None,
        maxSize: Any = None,
    ) -> tuple[Any, Any]:
        """The boxes, and how many windows each stands for."""
        boxes, _, neighbors = self._detect(image, scaleFactor, minNeighbors, minSize, maxSize)
        return (boxes, neighbors) if len(boxes) else ((), ())

    def detectMultiScale3(
        self,
        image: Any,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Any = None,
        maxSize: Any = None,
        outputRejectLevels: bool = False,
    ) -> tuple[Any, Any, Any]:
        """The boxes and, with `outputRejectLevels`, the number of stages and each box's score."""
        boxes, scores, _ = self._detect(image, scaleFactor, minNeighbors, minSize, maxSize)
        if len(boxes) and outputRejectLevels:
            return boxes, np.full(len(boxes), self._loaded().n_stages, np.int32), scores
        return boxes if len(boxes) else (), (), ()
