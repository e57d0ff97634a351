"""OpenCV's calling convention."""

import os
from typing import Any

import numpy as np

from fastboost.cascade.detector import Cascade
from fastboost.cascade.suppression import Detections


class CascadeClassifier:
    """A stand-in for `cv2.CascadeClassifier`, with its calls and its boxes.

    Unlike OpenCV's, it raises an error for a file that is missing or broken.

    Parameters
    ----------
    filename : str or path-like, default=None
        An OpenCV cascade file. Without one, call `load` before detecting.

    Attributes
    ----------
    cascade : Cascade or None
        The detector that does the work.

    Examples
    --------
    >>> import cv2  # only for its stock cascade
    >>> import skimage.data
    >>> from fastboost.cascade import CascadeClassifier
    >>> faces = CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    >>> bgr = skimage.data.astronaut()[..., ::-1]
    >>> faces.detectMultiScale(bgr, scaleFactor=1.1, minNeighbors=5).tolist()
    [[177, 66, 95, 95]]
    """

    def __init__(self, filename: str | os.PathLike | None = None) -> None:
        self.cascade = None if filename is None else Cascade.from_opencv(filename)

    def load(self, filename: str | os.PathLike) -> bool:
        """Read a cascade, in place of any that was loaded before.

        Parameters
        ----------
        filename : str or path-like
            An OpenCV cascade file.

        Returns
        -------
        bool
            True. Where OpenCV returns False, this raises an error.
        """
        self.cascade = Cascade.from_opencv(filename)
        return True

    def empty(self) -> bool:
        """Tell whether a cascade has yet to be loaded.

        Returns
        -------
        bool
            True if there is none.
        """
        return self.cascade is None

    def getOriginalWindowSize(self) -> tuple[int, int]:
        """Give the size of the window that the cascade was trained with.

        Returns
        -------
        (int, int)
            Its width and height.
        """
        return self._loaded().window

    def _loaded(self) -> Cascade:
        if self.cascade is None:
            raise ValueError("this CascadeClassifier is empty; call load(path) first")
        return self.cascade

    def _detect(self, image: Any, factor: float, neighbors: int, min_size: Any, max_size: Any) -> Detections:
        return self._loaded().detect(
            image, factor, neighbors, min_size=min_size, max_size=max_size, channel_order="bgr"
        )

    def detectMultiScale(
        self,
        image: Any,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Any = None,
        maxSize: Any = None,
    ) -> Any:
        """Find the objects in an image.

        Parameters
        ----------
        image : ndarray
            A uint8 image, grey or BGR.
        scaleFactor : float, default=1.1
            The ratio between one scanned size and the next.
        minNeighbors : int, default=3
            A box needs more than this many overlapping windows.
        flags : int, default=0
            Has no effect.
        minSize, maxSize : (int, int), default=None
            The width and height of the smallest and the largest box to look for.

        Returns
        -------
        boxes : ndarray of shape (n_boxes, 4), or ()
            The x, y, width and height of each. As in OpenCV, finding nothing gives an empty tuple.
        """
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
        """Find the objects in an image, and count each one's windows.

        Parameters
        ----------
        image : ndarray
            A uint8 image, grey or BGR.
        scaleFactor : float, default=1.1
            The ratio between one scanned size and the next.
        minNeighbors : int, default=3
            A box needs more than this many overlapping windows.
        flags : int, default=0
            Has no effect.
        minSize, maxSize : (int, int), default=None
            The width and height of the smallest and the largest box to look for.

        Returns
        -------
        boxes : ndarray of shape (n_boxes, 4), or ()
            The x, y, width and height of each. As in OpenCV, finding nothing gives an empty tuple.
        neighbors : ndarray of shape (n_boxes,), or ()
            How many windows each box stands for.
        """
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
        """Find the objects in an image, and score each one.

        Parameters
        ----------
        image : ndarray
            A uint8 image, grey or BGR.
        scaleFactor : float, default=1.1
            The ratio between one scanned size and the next.
        minNeighbors : int, default=3
            A box needs more than this many overlapping windows.
        flags : int, default=0
            Has no effect.
        minSize, maxSize : (int, int), default=None
            The width and height of the smallest and the largest box to look for.
        outputRejectLevels : bool, default=False
            Whether to fill the last two results. Otherwise they are empty tuples.

        Returns
        -------
        boxes : ndarray of shape (n_boxes, 4), or ()
            The x, y, width and height of each. As in OpenCV, finding nothing gives an empty tuple.
        reject_levels : ndarray of shape (n_boxes,), or ()
            The number of stages that each box passed, which is all of them.
        level_weights : ndarray of shape (n_boxes,), or ()
            The highest last-stage sum among each box's windows.
        """
        boxes, scores, _ = self._detect(image, scaleFactor, minNeighbors, minSize, maxSize)
        if len(boxes) and outputRejectLevels:
            return boxes, np.full(len(boxes), self._loaded().n_stages, np.int32), scores
        return boxes if len(boxes) else (), (), ()
