"""A tree as text."""

from collections.abc import Callable

import numpy as np

from fastboost.data.schema import Schema
from fastboost.model import Tree, set_members


def conditions(tree: Tree, node: int, schema: Schema, digits: int = 10) -> list[str]:
    """What holds on the left of a split, and on its right."""
    threshold, feature, _, _, category_set, missing_left = tree.splits[node].tolist()
    name = schema.name(feature)
    if category_set >= 0:
        members = ", ".join(repr(schema.categories[feature][member]) for member in set_members(tree.sets, category_set))
        sides = [f"{name} in {{{members}}}", f"{name} is anything else"]
        return sides[::-1] if missing_left else sides
    if threshold == np.inf:
        return [f"{name} is present", f"{name} is missing"]
    sides = [f"{name} <= {threshold:.{digits}g}", f"{name} > {threshold:.{digits}g}"]
    sides[not missing_left] += " or missing"
    return sides


def rules(tree: Tree, schema: Schema, describe_leaf: Callable[[int], str], max_depth: int | None) -> str:
    """Nested conditions, a line each."""
    lines, stack = [], [(0 if len(tree.splits) else ~0, 0, "always")]
    while stack:
        node, depth, condition = stack.pop()
        line = f"{'    ' * (depth - 1)}{condition}:"
        if node < 0:
            lines.append(f"{line} {describe_leaf(~node)}")
        elif depth == max_depth:
            lines.append(f"{line} ...")
        else:
            lines += [line] * (depth > 0)
            left, right = conditions(tree, node, schema)
            stack += [
                (tree.splits["right"][node], depth + 1, f"if {right}"),
                (tree.splits["left"][node], depth + 1, f"if {left}"),
            ]
    return "\n".join(lines)
