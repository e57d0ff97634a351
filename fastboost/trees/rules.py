"""A tree's splits in words, for everything that prints or draws one."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastboost.data.schema import Schema
from fastboost.model.ensemble import Tree, set_members
from fastboost.trees.nodes import Nodes

MAX_LISTED = 10  # A target-encoded column may have thousands of categories on one side of a split.


class Wording(NamedTuple):
    """How a split is put."""

    schema: Schema
    number: Callable[[float], str] = "{:.10g}".format
    names: Sequence[str] | None = None  # of the columns, in place of the schema's
    most_listed: int | None = None  # members of a set of categories
    above: str = ">"
    #: If not, missing values are mentioned only where they go to the lighter side, which only training can cause.
    always_tells_missing: bool = True

    def conditions(self, nodes: Nodes, node: int) -> list[str]:
        """What holds on the left of a split, and on its right."""
        schema, split = self.schema, nodes.tree.splits[node]
        threshold, feature, _, _, category_set, missing_left = split.tolist()
        column = int(schema.sources[feature])
        name = schema.name(column) if self.names is None else self.names[column]
        if feature in schema.encoding_of:
            unseen_left, missing_left = schema.encoding_of[feature].goes_left(split)[-2:].tolist()
            members = categories_by_side(nodes.tree, node, schema)[unseen_left]
            sides = _membership(name, members, MAX_LISTED, with_missing=missing_left != unseen_left)
            return sides[::-1] if unseen_left else sides
        if category_set >= 0:
            sides = _membership(name, categories_by_side(nodes.tree, node, schema)[missing_left], self.most_listed)
            return sides[::-1] if missing_left else sides
        if threshold == np.inf:
            return [f"{name} is present", f"{name} is missing"]
        limit = self._limit(column, threshold)
        sides = [f"{name} <= {limit}", f"{name} {self.above} {limit}"]
        left, right = nodes.weights[nodes.children[node]]
        if self.always_tells_missing:
            sides[1 - missing_left] += " or missing"
        elif missing_left != (left > right) and not 0 < abs(left - right) < 1e-6 * right:
            sides[1 - missing_left] += " or missing"
            sides[missing_left] += " and not missing"
        return sides

    def _limit(self, column: int, threshold: float) -> str:
        kind = self.schema.kinds.get(column)
        if kind == "ordered":
            return repr(self.schema.categories[column][int(threshold)])
        if kind not in ("moment", "utc", "zoned", "duration") or not abs(threshold) < 2**63:
            return self.number(threshold)
        microseconds = int(threshold // 1)
        if kind == "duration":
            return "-" * (microseconds < 0) + str(datetime.timedelta(microseconds=abs(microseconds)))
        moment = str(np.datetime_as_string(np.datetime64(microseconds, "us"), unit="auto")).replace("T", " ")
        return moment if kind == "moment" else f"{moment} UTC"


def _membership(name: str, members: list, most: int | None, with_missing: bool = False) -> list[str]:
    """The condition for the side of the `members`, and for the side of all else, unseen categories included."""
    if not members:
        return [f"{name} is missing", f"{name} is present"] if with_missing else ["never", "always"]
    listed = ", ".join(map(repr, members[:most]))
    if most is not None and len(members) > most:
        listed += f" and {len(members) - most:,} more"
    ends = (" or missing", " and not missing") if with_missing else ("", "")
    return [f"{name} in {{{listed}}}{ends[0]}", f"{name} not in {{{listed}}}{ends[1]}"]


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


class Branch(NamedTuple):
    node: int  # its place in the arrays of `Nodes`
    depth: int
    parent: int = -1
    condition: str = "always"  # that leads to it from its parent
    is_open: bool = False  # whether its children follow


def branches(nodes: Nodes, wording: Wording, max_depth: int | None) -> Iterator[Branch]:
    """The nodes down to `max_depth`, depth first and from left to right."""
    stack = [Branch(0, 0)]
    while stack:
        branch = stack.pop()
        is_open = branch.node < nodes.n_splits and branch.depth != max_depth
        yield branch._replace(is_open=is_open)
        if is_open:
            sides = zip(nodes.children[branch.node].tolist(), wording.conditions(nodes, branch.node))
            stack += [Branch(child, branch.depth + 1, branch.node, condition) for child, condition in sides][::-1]


def rules(tree: Tree, schema: Schema, describe_leaf: Callable[[int], str], max_depth: int | None) -> str:
    """The tree as indented conditions, one on each line. Subtrees below `max_depth` are shown as dots."""
    lines, nodes = [], Nodes(tree)
    for node, depth, _, condition, is_open in branches(nodes, Wording(schema), max_depth):
        line = f"{'    ' * (depth - 1)}{'if ' * (depth > 0)}{condition}:"
        if not is_open:
            lines.append(f"{line} {'...' if node < nodes.n_splits else describe_leaf(node - nodes.n_splits)}")
        elif depth:
            lines.append(line)
    return "\n".join(lines)
