"""Judging a detector against the true boxes."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost.cascade.suppression import Detections


class DetectionCurve(NamedTuple):
    """Hits against false detections, from `detection_curve`.

    Attributes
    ----------
    min_neighbors : ndarray of shape (n_points,)
        Rising values of that parameter. Each point counts the boxes with more windows than this.
    hits : ndarray of shape (n_points,)
        How many objects those boxes find.
    false_detections : ndarray of shape (n_points,)
        How many of those boxes find no object.
    n_objects : int
        How many objects there are in all.

    Examples
    --------
    >>> import numpy as np
    >>> from fastboost.cascade import Detections, detection_curve
    >>> found = Detections(np.array([[0, 0, 24, 24], [50, 9, 30, 30]]), np.array([0.5, 2.0]), np.array([4, 12]))
    >>> curve = detection_curve([found], [[(52, 10, 30, 30)]])
    >>> (curve.hits / curve.n_objects).tolist()  # the recall at each point
    [1.0, 1.0]
    """

    min_neighbors: NDArray
    hits: NDArray
    false_detections: NDArray
    n_objects: int


def overlaps(box: NDArray, truth: NDArray) -> bool:
    """Whether two boxes' intersection is at least half their union."""
    sides = np.minimum(box[:2] + box[2:], truth[:2] + truth[2:]) - np.maximum(box[:2], truth[:2])
    intersection = np.prod(np.maximum(sides, 0), dtype=float)
    union = np.prod(box[2:], dtype=float) + np.prod(truth[2:], dtype=float) - intersection
    return 2 * intersection >= union


def detection_curve(
    detections: Iterable[Detections], truths: Iterable[Any], matches: Callable[[NDArray, Any], bool] = overlaps
) -> DetectionCurve:
    """Count a detector's hits and false detections, for each value of `min_neighbors`.

    An object counts once, for the matching box with the most neighbours. Every other box is false.

    Parameters
    ----------
    detections : iterable of Detections
        What `Cascade.detect` found in each image.
    truths : iterable of array-like
        For each image, its objects: boxes as x, y, width and height, or whatever `matches` takes.
    matches : callable, default=overlaps
        Called as ``matches(box, truth)``, to say whether a box finds an object. By default their intersection must be
        at least half their union.

    Returns
    -------
    DetectionCurve
        The `hits` and `false_detections` at each of its `min_neighbors`.

    Examples
    --------
    >>> import numpy as np
    >>> from fastboost.cascade import Detections, detection_curve
    >>> found = Detections(np.array([[0, 0, 24, 24], [50, 9, 30, 30]]), np.array([0.5, 2.0]), np.array([4, 12]))
    >>> curve = detection_curve([found], [[(52, 10, 30, 30)]])
    >>> curve.min_neighbors.tolist(), curve.hits.tolist(), curve.false_detections.tolist()
    ([3, 11], [1, 1], [1, 0])
    """
    neighbors, is_hit, n_objects = [], [], 0
    for found, objects in zip(detections, truths, strict=True):
        unmatched = [np.asarray(one) for one in objects]
        n_objects += len(unmatched)
        for index in np.lexsort((-found.scores, -found.neighbors)):
            match = next((i for i, one in enumerate(unmatched) if matches(found.boxes[index], one)), None)
            neighbors.append(found.neighbors[index])
            is_hit.append(match is not None)
            if match is not None:
                del unmatched[match]
    counts, hit = np.array(neighbors, int), np.array(is_hit, bool)
    limits = np.unique(counts) - 1

    def n_above_limits(some: NDArray) -> NDArray:
        return len(some) - np.searchsorted(np.sort(some), limits, "right")

    return DetectionCurve(limits, n_above_limits(counts[hit]), n_above_limits(counts[~hit]), n_objects)
