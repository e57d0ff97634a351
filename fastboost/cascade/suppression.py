"""Suppression: merging the many overlapping windows that a scan accepts into one box for each object."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.cascade import grouping


class Detections(NamedTuple):
    """The objects found in one image, sorted by y, then x, then size.

    Attributes
    ----------
    boxes : ndarray of shape (n_boxes, 4)
        The x, y, width and height of each box, in pixels from the top left corner.
    scores : ndarray of shape (n_boxes,)
        The highest last-stage sum among the windows that each box stands for.
    neighbors : ndarray of shape (n_boxes,)
        How many windows each box stands for.

    Examples
    --------
    >>> import numpy as np
    >>> from fastboost.cascade import Detections
    >>> found = Detections(np.array([[0, 0, 24, 24], [50, 9, 30, 30]]), np.array([0.5, 2.0]), np.array([4, 12]))
    >>> found.take(found.neighbors > 5).boxes.tolist()
    [[50, 9, 30, 30]]
    """

    boxes: NDArray
    scores: NDArray
    neighbors: NDArray

    def take(self, index: NDArray) -> "Detections":
        """Select some of the boxes.

        Parameters
        ----------
        index : array-like of int or bool
            The positions of the boxes to keep, or a mask.

        Returns
        -------
        Detections
            Those boxes, with their scores and neighbours.
        """
        return Detections(*(part[index] for part in self))

    def in_order(self) -> "Detections":
        """Sort the boxes by y, then x, then width, then height.

        Returns
        -------
        Detections
            The same boxes in that order.
        """
        x, y, width, height = self.boxes.T
        return self.take(np.lexsort((self.neighbors, self.scores, height, width, x, y)))


def group(windows: Detections, min_neighbors: int) -> Detections:
    """Do what `cv2.groupRectangles` does.

    Each cluster of similar windows becomes its mean box. A cluster is dropped if it has no more than `min_neighbors`
    windows, or if it lies inside a stronger one.
    """
    x, y, width, height = windows.boxes.T
    windows = windows.take(np.lexsort((x, y, height, width)))
    size_changes = np.diff(windows.boxes[:, 2:], axis=0, prepend=-1, append=-1).any(axis=1)
    roots = grouping.link(windows.boxes, np.flatnonzero(size_changes))
    _, cluster, counts = np.unique(roots, return_inverse=True, return_counts=True)
    totals = np.column_stack([np.bincount(cluster, side) for side in windows.boxes.T])
    # OpenCV multiplies by the reciprocal in float32, and a true division would round some boxes the other way.
    boxes = np.rint(totals.astype(np.float32) * (1 / counts.astype(np.float32))[:, None]).astype(np.int32)
    scores = np.full(len(counts), -np.inf)
    np.maximum.at(scores, cluster, windows.scores)
    found = Detections(boxes, scores, counts.astype(np.int32)).take(counts > min_neighbors).in_order()
    return found.take(~grouping.swallowed(found.boxes, found.neighbors.astype(np.int64)))
