"""Pictures of trees."""

import itertools
import textwrap
from typing import Any

from fastboost.base.classifier import Classifier
from fastboost.base.parameters import integer
from fastboost.base.supervised import check_model
from fastboost.plots.canvas import axes, plain
from fastboost.trees.rules import conditions

LEAF_COLOUR, SPLIT_COLOUR = "#e4f1dc", "#dde8f5"


def tree(model: Classifier, index: int = 0, max_depth: int = 3, ax: Any = None) -> Any:
    """Draw one tree of a model. The rows that meet a box's condition go left.

    Parameters
    ----------
    model : classifier
        A fitted fastboost classifier whose members are its own trees or stumps.
    index : int, default=0
        Which of its trees to draw, counted from 0.
    max_depth : int, default=3
        How many levels of splits to show, up to 10.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> ax = fb.plots.tree(fb.DecisionTreeClassifier().fit(X, y), max_depth=2)
    """
    check_model(model, trees_for="plots.tree")
    if not integer(0, len(model.model_.terms) - 1).accepts(index) or not integer(0, 10).accepts(max_depth):
        raise ValueError(f"index must be below the {len(model.model_.terms)} trees, and max_depth from 0 to 10")
    drawn, ax = model.model_.tree(index), axes(ax)
    values, ends = drawn.leaf_values(), itertools.count()

    def describe(leaf: int) -> str:
        best = values[leaf].argmax()
        answer = (
            f"{values[leaf, 0]:+.3g}"
            if values.shape[1] == 1
            else f"{model._scored_classes[best]}: {values[leaf, best]:.2f}"
        )
        return f"{answer}\n{drawn.leaves['weight'][leaf]:.1%} of rows"

    def place(node: int, depth: int) -> float:
        """Draw a subtree and return its root's x. The ends stand one unit apart, and a split above its children."""
        if node < 0 or depth == max_depth:
            x, text, colour = float(next(ends)), describe(~node) if node < 0 else "...", LEAF_COLOUR
        else:
            below = [place(drawn.splits[side][node], depth + 1) for side in ("left", "right")]
            x, text, colour = sum(below) / 2, conditions(drawn, node, model.schema_, digits=4)[0], SPLIT_COLOUR
            ax.plot([below[0], x, below[1]], [-depth - 1, -depth, -depth - 1], color="gray")
            text = textwrap.fill(text, 22, max_lines=4, placeholder=" ...")
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "gray"}
        ax.text(x, -depth, plain(text), ha="center", va="center", fontsize="small", bbox=box)
        return x

    place(0 if len(drawn.splits) else ~0, 0)
    ax.set_xlim(-0.6, next(ends) - 0.4)
    ax.margins(y=0.15)
    ax.set_axis_off()
    return ax
