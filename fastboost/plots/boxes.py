"""Laying out a tree's boxes, and drawing them."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastboost._optional import require
from fastboost.plots.canvas import plain
from fastboost.trees.rules import Branch

LINE_LENGTH = 30


def wrapped(text: str) -> str:
    """All the boxes share a font size, so one long line would shrink them all."""
    # A comparison stays on one line with its number.
    lines = textwrap.wrap(text.replace("<= ", "<=\0"), LINE_LENGTH, break_on_hyphens=False)
    return "\n".join(lines).replace("<=\0", "<= ")


def _places(shown: Sequence[Branch]) -> dict[int, float]:
    """Each node's x. Subtrees stand as close as keeps their boxes 1 apart, and a split stands midway above its two."""
    shifts = {0: 0.0}  # from the parent
    outlines: list[np.ndarray] = []  # of finished subtrees: the least and greatest x at each level, from their root
    roots: list[int] = []
    for branch in reversed(shown):
        outline = np.zeros((1, 2))
        if branch.is_open:
            left, right = outlines.pop(), outlines.pop()
            shared = min(len(left), len(right))
            half = (left[:shared, 1] - right[:shared, 0] + 1).max() / 2
            shifts[roots.pop()], shifts[roots.pop()] = -half, half
            left, right = left - half, right + half
            both = np.column_stack([left[:shared, 0], right[:shared, 1]])
            outline = np.vstack([outline, both, left[shared:], right[shared:]])
        outlines.append(outline)
        roots.append(branch.node)
    places = {-1: 0.0}
    for branch in shown:
        places[branch.node] = places[branch.parent] + shifts[branch.node]
    return places


def draw_boxes(
    ax: Any,
    shown: Sequence[Branch],
    describe: Callable[[Branch, str], tuple[str, Any]],
    rounded: bool,
    fontsize: float | None,
    largest_font: float,
) -> list:
    """Draw the branches, and return the annotations. A `fontsize` of None is the largest at which the boxes fit.

    `describe` gives a box's text and colour, from its branch and the condition for going left, if its children follow.
    """
    matplotlib = require("matplotlib", "fastboost.plots")
    places, n_levels = _places(shown), max(branch.depth for branch in shown) + 1
    first = min(places.values()) - 0.5
    width = max(places.values()) + 0.5 - first
    ink, style = matplotlib.rcParams["text.color"], {"xycoords": "axes fraction", "fontsize": fontsize or 20}

    def point(node: int, depth: int) -> np.ndarray:
        return np.array([(places[node] - first) / width, 1 - (depth + 0.5) / n_levels])

    boxes: dict[int, Any] = {}
    drawn = []
    for branch, following in zip(shown, [*shown[1:], shown[0]]):
        text, colour = describe(branch, wrapped(following.condition) if branch.is_open else "")
        here, frame = point(branch.node, branch.depth), {"boxstyle": "round" if rounded else "square", "fc": colour}
        above = point(branch.parent, branch.depth - 1) if branch.depth else here
        arrow = (
            {"arrowstyle": "<-", "color": ink, "patchB": boxes[branch.parent].get_bbox_patch()}
            if branch.depth
            else None
        )
        boxes[branch.node] = box = ax.annotate(
            plain(text), above, here, ha="center", va="center", bbox=frame | {"ec": ink}, arrowprops=arrow, **style
        )
        box.set(zorder=3 + n_levels - branch.depth, color=_ink_on(matplotlib.colors.to_rgba(colour), ink))
        drawn.append(box)
        if branch.depth == 1:
            label, side = ("True  ", "right") if branch is shown[1] else ("  False", "left")
            drawn.append(ax.annotate(label, (above + here) / 2, ha=side, **style))
    ax.set_axis_off()
    if fontsize is None:
        fontsize = min(_fitting_size(ax, [*boxes.values()], n_levels), largest_font)
    for annotation in drawn:
        annotation.set_fontsize(fontsize)
        annotation.set_in_layout(False)  # They lie within the axes, and a layout engine need not measure them.
    for box in boxes.values():
        for patch in filter(None, (box.get_bbox_patch(), box.arrow_patch)):
            patch.set_linewidth(min(fontsize / 8, 1))
        if box.arrow_patch:
            box.arrow_patch.set_mutation_scale(fontsize)
    return drawn


def _ink_on(colour: tuple, usual: Any) -> Any:
    """Black or white, whichever shows on a colour, whatever the style's own text is."""
    *rgb, opacity = colour
    return usual if opacity < 0.5 else "black" if np.dot(rgb, [0.3, 0.6, 0.1]) > 0.35 else "white"


def _fitting_size(ax: Any, boxes: list, n_levels: int) -> float:
    """The font size at which the boxes stay within the axes, and leave room for their frames and the arrows."""
    text_type, size = require("matplotlib.text", "fastboost.plots").Text, boxes[0].get_fontsize()
    extents = np.array([text_type.get_window_extent(box).size for box in boxes])  # without the arrows
    extents += size * ax.figure.dpi / 72 * np.array([1.2, 2.2])
    widths, heights = (extents / ax.get_window_extent().size).T
    xs, ys = np.array([box.xyann for box in boxes]).T
    order = np.lexsort((xs, ys))
    between = (2 * np.diff(xs[order]) / (widths[order][1:] + widths[order][:-1]))[np.diff(ys[order]) == 0]
    to_edges = 2 * np.minimum(xs, 1 - xs) / widths
    # Small text is a little wider than its size says, since letters take whole pixels.
    return 0.92 * size * float(np.concatenate([between, to_edges, 1 / (n_levels * heights)]).min())
