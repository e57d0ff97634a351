"""A tree as text."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastboost.data.schema import Schema
from fastboost.model.ensemble import Tree, set_members

MAX_LISTED = 10  # A target-encoded column may have thousands of categories on one side of a split.


def _listed(members: list, most: int | None) -> str:
    shown = ", ".join(map(repr, members[:most]))
    return f"{{{shown}}}" if most is None or len(members) <= most else f"{{{shown} and {len(members) - most:,} more}}"


def categories_by_side(tree: Tree, node: int, schema: Schema) -> tuple[list, list]:
    """The known categories that go left, and right, at a split on a set of them or on their target encoding."""
    split = tree.splits[node]
    if (encoding := schema.encoding_of.get(split["feature"])) is None:
        keys: Any = schema.categories[split["feature"]]
        goes_left = (
            np.isin(np.arange(len(keys)), set_members(tree.sets, split["category_set"])) != split["missing_left"]
        )
    elif encoding.keys is None:
        keys, goes_left = schema.categories[encoding.column], encoding.goes_left(split)
    else:
        keys, goes_left = [key if key % 1 else int(key) for key in encoding.keys.tolist()], encoding.goes_left(split)
    sides = list(zip(keys, goes_left.tolist()))
    return [key for key, left in sides if left], [key for key, left in sides if not left]


def _encoded_conditions(tree: Tree, node: int, schema: Schema) -> list[str]:
    """A threshold on a target encoding, told as the categories that go the other way from unseen ones."""
    split = tree.splits[node]
    encoding = schema.encoding_of[split["feature"]]
    name = schema.name(encoding.column)
    others_left, missing_left = encoding.goes_left(split)[-2:].tolist()
    members = categories_by_side(tree, node, schema)[others_left]
    own = [f"{name} in {_listed(members, MAX_LISTED)}"] if members else []
    if missing_left != others_left:
        own.append(f"{name} is missing")
    sides = [" or ".join(own) or "never", f"{name} is anything else"]
    return sides[::-1] if others_left else sides


def conditions(tree: Tree, node: int, schema: Schema, digits: int = 10) -> list[str]:
    """What holds on the left of a split, and on its right."""
    threshold, feature, _, _, category_set, missing_left = tree.splits[node].tolist()
    if feature in schema.encoding_of:
        return _encoded_conditions(tree, node, schema)
    name, categories = schema.name(feature), schema.categories.get(feature, ())
    if category_set >= 0:
        members = [categories[member] for member in set_members(tree.sets, category_set)]
        sides = [f"{name} in {_listed(members, None)}", f"{name} is anything else"]
        return sides[::-1] if missing_left else sides
    if threshold == np.inf:
        return [f"{name} is present", f"{name} is missing"]
    limit = repr(categories[int(threshold)]) if categories else f"{threshold:.{digits}g}"
    sides = [f"{name} <= {limit}", f"{name} > {limit}"]
    sides[0 if missing_left else 1] += " or missing"
    return sides


def rules(tree: Tree, schema: Schema, describe_leaf: Callable[[int], str], max_depth: int | None) -> str:
    """The tree as indented conditions, one on each line. Subtrees below `max_depth` are shown as dots."""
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
