"""Pictures of trees."""

import colorsys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import require
from fastboost.base.parameters import BOOLEAN, NONE, POSITIVE, check_value, integer, one_of
from fastboost.base.supervised import check_model
from fastboost.plots.boxes import draw_boxes, wrapped
from fastboost.plots.canvas import axes
from fastboost.trees.base import names_to_show
from fastboost.trees.nodes import Nodes
from fastboost.trees.rules import MAX_LISTED, Branch, Wording, branches

LEAF_COLOUR, SPLIT_COLOUR, CUT_COLOUR = "#e4f1dc", "#dde8f5", "#d0d0d0"


def tree(model: Any, index: int = 0, max_depth: int = 3, ax: Any = None) -> Any:
    """Draw one tree of a model. The rows that meet a box's condition go left.

    Parameters
    ----------
    model : estimator
        A fitted fastboost classifier or regressor whose members are its own trees or stumps.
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
    nodes, classes = Nodes(model.model_.tree(index)), getattr(model, "_scored_classes", None)

    def describe(branch: Branch, condition: str) -> tuple[str, str]:
        if branch.node < nodes.n_splits:
            return (condition, SPLIT_COLOUR) if branch.is_open else ("...", LEAF_COLOUR)
        value = nodes.values[branch.node]
        if classes is None:
            answer = ", ".join(f"{number:.4g}" for number in value)
        else:
            answer = f"{value[0]:+.3g}" if len(value) == 1 else f"{classes[value.argmax()]}: {value.max():.2f}"
        return f"{wrapped(answer)}\n{nodes.shares[branch.node]:.1%} of rows", LEAF_COLOUR

    shown = [*branches(nodes, Wording(model.schema_, "{:.4g}".format, most_listed=MAX_LISTED), max_depth)]
    draw_boxes(ax := axes(ax), shown, describe, rounded=True, fontsize=None, largest_font=10)
    return ax


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Any = None,
    fontsize: float | None = None,
) -> list:
    """Draw a tree, as `sklearn.tree.plot_tree` does. The rows that meet a box's condition go left.

    A split names its categories, and shows times as times. Missing values go to the side with more of the training
    weight, unless the split mentions them. A box leaves out what `tree_` does not know.

    Parameters
    ----------
    decision_tree : DecisionTreeClassifier or DecisionTreeRegressor
        A fitted fastboost tree, such as one of an ensemble's `estimators_`.
    max_depth : int or None, default=None
        The depth of the last nodes to show, where the root's is 0. None shows all.
    feature_names : array-like of shape (n_features,), default=None
        None takes the names that a data frame had, or else "x[0]" and so on.
    class_names : array-like of shape (n_classes,), bool or None, default=None
        A name for each of `classes_`, to show each node's likeliest class by. True takes the labels themselves.
    label : {"all", "root", "none"}, default="all"
        Which boxes say what their numbers are.
    filled : bool, default=False
        Whether to colour a box by its likeliest class and that class's lead, by its value, or for several targets by
        its purity.
    impurity : bool, default=True
        Whether to show the impurity.
    node_ids : bool, default=False
        Whether to show each node's number in `tree_`.
    proportion : bool, default=False
        Whether to show the rows, and the classes' weights, as shares.
    rounded : bool, default=False
        Whether the boxes have round corners.
    precision : int, default=3
        The digits after the decimal point.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. It is cleared first. None takes the current axes.
    fontsize : float or None, default=None
        None takes the largest size, up to 16, at which the boxes fit.

    Returns
    -------
    list of matplotlib.text.Annotation
        The boxes, depth first, with the labels "True" and "False" after the root's children.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> boxes = fb.plots.plot_tree(fb.DecisionTreeClassifier(max_depth=2).fit(X, y), filled=True)
    """
    given = None if BOOLEAN.accepts(class_names) else class_names
    names, classes = names_to_show(decision_tree, "plot_tree", feature_names, given, "x[{}]")
    shows_class = given is not None or bool(class_names)
    check_value("plot_tree", "max_depth", max_depth, NONE, integer(0))
    check_value("plot_tree", "label", label, one_of("all", "root", "none"))
    check_value("plot_tree", "precision", precision, integer(0))
    check_value("plot_tree", "fontsize", fontsize, NONE, POSITIVE)
    flags = {"filled": filled, "impurity": impurity, "node_ids": node_ids, "proportion": proportion, "rounded": rounded}
    for name, flag in flags.items():
        check_value("plot_tree", name, flag, BOOLEAN)
    ax = require("matplotlib.pyplot", "fastboost.plots").gca() if ax is None else ax
    ax.clear()
    nodes = Nodes(decision_tree._tree())
    colours = _colours(nodes, classes is not None) if filled else None

    def number(value: float) -> str:
        return str(np.round(value, precision) + 0.0)

    def describe(branch: Branch, condition: str) -> tuple[str, Any]:
        node, is_labelled = branch.node, label == "all" or (label == "root" and not branch.depth)
        if max_depth is not None and branch.depth > max_depth:
            return "\n  (...)  \n", CUT_COLOUR
        figures = _figures(nodes, node, number, impurity, proportion, classes is not None)
        if classes is not None and shows_class:
            figures["class"] = classes[nodes.values[node].argmax()]
        lines = [f"{'node ' * is_labelled}#{nodes.numbers[node]}"] if node_ids else []
        lines += [condition] if branch.is_open else []
        lines += [wrapped(f"{name} = {text}" if is_labelled else text) for name, text in figures.items()]
        return "\n".join(lines), ax.get_facecolor() if colours is None else tuple(colours[node])

    wording = Wording(decision_tree.schema_, number, names, MAX_LISTED, always_tells_missing=False)
    shown = [*branches(nodes, wording, None if max_depth is None else max_depth + 1)]
    return draw_boxes(ax, shown, describe, rounded, fontsize, largest_font=16)


def _figures(
    nodes: Nodes, node: int, number: Callable[[float], str], impurity: bool, proportion: bool, has_classes: bool
) -> dict[str, str]:
    """What is known of a node, by name."""
    figures, n_rows, value = {}, nodes.n_rows, nodes.values[node]
    if impurity and nodes.tree.growth.criterion:
        figures[nodes.tree.growth.criterion] = number(nodes.impurities[node])
    if n_rows[0]:
        figures["samples"] = f"{n_rows[node] / n_rows[0]:.1%}" if proportion else str(n_rows[node])
    else:
        figures["weight"] = f"{nodes.shares[node]:.1%}"
    if has_classes and not proportion and nodes.class_weights is not None:
        value = nodes.class_weights[node]
        if np.allclose(value, np.rint(value), rtol=1e-12, atol=0):
            number = "{:.0f}".format
    if not np.isnan(value).any():
        text = ", ".join(map(number, value))
        figures["value"] = f"[{text}]" if has_classes or len(value) > 1 else text
    return figures


def _colours(nodes: Nodes, has_classes: bool) -> NDArray:
    """For each node, a hue that fades to white as the node grows less sure, lower in value, or less pure."""
    values, n_hues = nodes.values, nodes.values.shape[1] if has_classes else 1
    hues = np.array([colorsys.hsv_to_rgb((25 / 360 + k / n_hues) % 1, 0.75, 0.9) for k in range(n_hues)])
    if has_classes:
        second, first = np.sort(np.pad(values, ((0, 0), (1, 0))), axis=1)[:, -2:].T
        hues, strengths = hues[values.argmax(axis=1)], (first - second) / (1 - second)
    else:
        levels = values[:, 0] if values.shape[1] == 1 else -nodes.impurities
        low, high = np.fmin.reduce(levels), np.fmax.reduce(levels)
        strengths = np.nan_to_num((levels - low) / ((high - low) or 1))
    return 1 - strengths.clip(0, 1)[:, None] * (1 - hues)
