"""Showing the features that a cascade looks at."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastboost._optional import require
from fastboost.cascade.arrays import CascadeArrays
from fastboost.cascade.detector import Cascade

TILES_PER_ROW = 8
GAP = 4  # pixels between the tiles
ORANGE, BLUE, MID_GREY = (255, 170, 0, 190), (0, 80, 255, 130), 128  # The colours are partly transparent.


def _polygons(arrays: CascadeArrays, feature: int) -> Iterator[tuple[list[tuple[int, int]], float]]:
    """The corners and the weight of each of a feature's rectangles. An LBP grid's centre counts as positive."""
    parts = list(zip(arrays.rectangles[feature].tolist(), arrays.weights[feature]))
    if arrays.is_lbp:
        x, y, w, h = parts[0][0]
        parts = [([x + i * w, y + j * h, w, h], 1 if i == j == 1 else -1) for j in range(3) for i in range(3)]
    for (x, y, w, h), weight in parts:
        if not weight:
            continue
        if arrays.tilted[feature]:
            yield [(x, y), (x + w, y + w), (x + w - h, y + w + h), (x - h, y + h)], weight
        else:
            yield [(x, y), (x + w, y), (x + w, y + h), (x, y + h)], weight


def draw_stage(cascade: Cascade, stage: int, background: Any = None, zoom: int = 6) -> Any:
    """Draw the features of one stage, a tile for each. This needs Pillow.

    A HAAR feature's rectangles are orange where their weight is positive, and blue where it is negative. An LBP feature
    has an orange centre among eight blue cells.

    Parameters
    ----------
    cascade : Cascade
        The detector.
    stage : int
        The stage, counted from 0.
    background : array-like of shape (height, width), default=None
        A grey patch to draw over, such as the mean of the positives. None is plain grey.
    zoom : int, default=6
        The size in the picture of one pixel of the window.

    Returns
    -------
    PIL.Image.Image
        The tiles, up to eight in a row.

    Examples
    --------
    >>> import cv2  # only for its stock cascade
    >>> from fastboost.cascade import Cascade, draw_stage
    >>> cascade = Cascade.from_opencv(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    >>> draw_stage(cascade, 0).size  # nine tiles
    (1188, 300)
    """
    if not 0 <= stage < cascade.n_stages:
        raise ValueError(f"stage must be 0 to {cascade.n_stages - 1}; got {stage}")
    pillow, drawing = (require(f"PIL.{name}", "Drawing", "pillow") for name in ("Image", "ImageDraw"))
    arrays, width, height = cascade.arrays, zoom * cascade.window[0], zoom * cascade.window[1]
    first_node, end_node = arrays.tree_starts[arrays.stage_starts[stage : stage + 2]]
    features = arrays.features[first_node:end_node]
    pixels = np.asarray([[MID_GREY]] if background is None else background).astype(np.uint8)
    blank = pillow.fromarray(pixels).resize((width, height), pillow.Resampling.NEAREST).convert("RGB")
    n_columns = min(len(features), TILES_PER_ROW)
    n_rows = math.ceil(len(features) / n_columns)
    sheet = pillow.new("RGB", (n_columns * (width + GAP) + GAP, n_rows * (height + GAP) + GAP), "white")
    for number, feature in enumerate(features):
        tile = blank.copy()
        pen = drawing.Draw(tile, "RGBA")
        for corners, weight in _polygons(arrays, feature):
            pen.polygon([(zoom * x, zoom * y) for x, y in corners], ORANGE if weight > 0 else BLUE, "black")
        row, column = divmod(number, n_columns)
        sheet.paste(tile, (GAP + column * (width + GAP), GAP + row * (height + GAP)))
    return sheet
