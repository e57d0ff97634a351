"""A tree as the text that scikit-learn writes."""

from typing import Any

from fastboost.base.parameters import BOOLEAN, NONE, check_value, integer
from fastboost.trees.base import names_to_show
from fastboost.trees.nodes import Nodes
from fastboost.trees.rules import Wording, branches


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """Write a tree's rules, as `sklearn.tree.export_text` does.

    A split names its categories, and shows times as times. Missing values go to the side with more of the training
    weight, unless the split mentions them.

    Parameters
    ----------
    decision_tree : DecisionTreeClassifier or DecisionTreeRegressor
        A fitted fastboost tree, such as one of an ensemble's `estimators_`.
    feature_names : array-like of shape (n_features,), default=None
        None takes the names that a data frame had, or else "feature_0" and so on.
    class_names : array-like of shape (n_classes,), default=None
        A name for each of `classes_`. None takes the labels themselves.
    max_depth : int or None, default=10
        The depth of the last splits to show, where the root's is 0. None shows all.
    spacing : int, default=3
        The width of an indent, after its bar.
    decimals : int, default=2
        The digits after the decimal point.
    show_weights : bool, default=False
        Whether a classifier's leaves show each class's weight. Leaves that no longer tell it show what they predict.

    Returns
    -------
    str
        A line for each side of each split, and for each leaf.

    Examples
    --------
    >>> import fastboost as fb
    >>> tree = fb.DecisionTreeClassifier().fit([[20], [30], [40]], ["no", "no", "yes"])
    >>> print(fb.export.export_text(tree, feature_names=["age"]), end="")
    |--- age <= 35.00
    |   |--- class: no
    |--- age >  35.00
    |   |--- class: yes
    """
    names, classes = names_to_show(decision_tree, "export_text", feature_names, class_names, "feature_{}")
    check_value("export_text", "max_depth", max_depth, NONE, integer(0))
    check_value("export_text", "spacing", spacing, integer(1))
    check_value("export_text", "decimals", decimals, integer(0))
    check_value("export_text", "show_weights", show_weights, BOOLEAN)
    nodes, number = Nodes(decision_tree._tree()), f"{{:.{decimals}f}}".format
    wording = Wording(decision_tree.schema_, number, names, above="> ", always_tells_missing=False)

    def line(depth: int, text: str) -> str:
        return f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {text}\n"

    def ending(node: int) -> str:
        if node < nodes.n_splits:
            return f"truncated branch of depth {nodes.height(node) + 1}"
        if classes is None:
            return f"value: [{', '.join(map(number, nodes.values[node]))}]"
        label = f"class: {classes[nodes.values[node].argmax()]}"
        name, table = ("value", nodes.values) if nodes.class_weights is None else ("weights", nodes.class_weights)
        return f"{name}: [{', '.join(map(number, table[node]))}] {label}" if show_weights else label

    lines = []
    for node, depth, _, condition, is_open in branches(nodes, wording, None if max_depth is None else max_depth + 1):
        if depth:
            lines.append(line(depth - 1, condition))
        if not is_open:
            lines.append(line(depth, ending(node)))
    return "".join(lines)
