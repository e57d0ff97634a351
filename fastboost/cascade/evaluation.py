"""Judging a detector, and seeing what it looks at."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import require
from fastboost.cascade.detector import Cascade, Detections


class DetectionCurve(NamedTuple):
    """Entry i counts the boxes with more than `min_neighbors[i]` windows."""

    min_neighbors: NDArray
    hits: NDArray
    false_detections: NDArray
    n_objects: int


def overlaps(box: NDArray, truth: NDArray) -> bool:
    """Whether two boxes' intersection is at least half their union."""
    shared = np.prod(
        np.maximum(np.minimum(box[:2] + box[2:], truth[:2] + truth[2:]) - np.maximum(box[:2], truth[:2]), 0),
        dtype=float,
    )
    return 3 * shared >= np.prod(box[2:], dtype=float) + np.prod(truth[2:], dtype=float)


def detection_curve(
    detections: Iterable[Detections], truths: Iterable[Any], matches: Callable[[NDArray, Any], bool] = overlaps
) -> DetectionCurve:
    """Hits against false detections, given what `detect` found in each image and the objects that are there.

    An object counts once, for the matching box with the most neighbours; every other box is false.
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
    hits, false = (len(part) - np.searchsorted(np.sort(part), limits, "right") for part in (counts[hit], counts[~hit]))
    return DetectionCurve(limits, hits, false, n_objects)


def draw_stage(cascade: Cascade, stage: int, background: Any = None, zoom: int = 6) -> Any:
    """A Pillow image of a stage's features, counted from 0, each over the window or over a grey `background` patch."""
    if not 0 <= stage < cascade.n_stages:
        raise ValueError(f"stage must be 0 to {cascade.n_stages - 1}; got {stage}")
    pillow, drawing = (require(f"PIL.{name}", "Drawing", "pillow") for name in ("Image", "ImageDraw"))
    arrays, size = cascade.arrays, (zoom * cascade.window[0], zoom * cascade.window[1])
    features = arrays.features[slice(*arrays.tree_starts[arrays.stage_starts[stage : stage + 2]])]
    base = pillow.fromarray(
        np.full((1, 1), 128, np.uint8) if background is None else np.asarray(background).astype(np.uint8)
    )
    columns = min(len(features), 8)
    sheet = pillow.new("RGB", (columns * (size[0] + 4) + 4, -(-len(features) // columns) * (size[1] + 4) + 4), "white")
    for number, feature in enumerate(features):
        tile = base.resize(size, pillow.Resampling.NEAREST).convert("RGB")
        pen, parts = drawing.Draw(tile, "RGBA"), list(zip(arrays.rectangles[feature].tolist(), arrays.weights[feature]))
        if arrays.is_lbp:
            x, y, w, h = parts[0][0]
            parts = [([x + i % 3 * w, y + i // 3 * h, w, h], 1 if i == 4 else -1) for i in range(9)]
        for (x, y, w, h), weight in parts:
            steps = (
                [(0, 0), (w, w), (w - h, w + h), (-h, h)]
                if arrays.tilted[feature]
                else [(0, 0), (w, 0), (w, h), (0, h)]
            )
            if weight:
                colour = (255, 170, 0, 190) if weight > 0 else (0, 80, 255, 130)
                pen.polygon([(zoom * (x + dx), zoom * (y + dy)) for dx, dy in steps], colour, "black")
        sheet.paste(tile, (4 + number % columns * (size[0] + 4), 4 + number // columns * (size[1] + 4)))
    return sheet
