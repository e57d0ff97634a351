"""Treelite, by way of version 4 of its serialization format: its builder takes several Python calls a node."""

import struct
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastboost._optional import require
from fastboost.base.classifier import Classifier, check_classifier
from fastboost.data.schema import Schema
from fastboost.export.trees import Weighted, scoring_trees

_FLOAT64, _BINARY, _MULTICLASS, _AT_MOST = 3, 0, 2, 3  # of Treelite's enums
_NO_STATISTICS = bytes(6 * 8 + 2 * 4)  # six empty arrays, and no optional fields


def _array(dtype: str, values: ArrayLike = (), n_before: int = 0, n_after: int = 0, filler: int = 0) -> list:
    """Its length, then its items: `values`, between runs of `filler`."""
    values = np.asarray(values).ravel()
    items = np.full(n_before + len(values) + n_after, filler, f"<{dtype}")
    items[n_before : n_before + len(values)] = values
    return [struct.pack("<Q", len(items)), items.data]


def _by_columns(weighted: Weighted, schema: Schema) -> tuple[NDArray, NDArray, list]:
    """Treelite cannot look a value up, so a threshold on an encoding becomes the equal set of categories.

    Returns the splits, whether each one's set goes right, and the sets.
    """
    splits, members = weighted.tree.splits.copy(), []
    goes_right = (splits["category_set"] >= 0) & (splits["missing_left"] == 1)
    for node in np.flatnonzero((splits["category_set"] >= 0) | np.isin(splits["feature"], list(schema.encoding_of))):
        split = splits[node]
        if split["category_set"] >= 0:
            members.append(weighted.members(split["category_set"]))
            continue
        encoding = schema.encoding_of[split["feature"]]
        goes_left = encoding.goes_left(split)
        keys = np.arange(len(goes_left) - 2) if encoding.keys is None else encoding.keys
        if not 0 <= keys.min(initial=0) <= keys.max(initial=0) < 2**32:
            raise ValueError(
                f"Treelite's categories run from 0 to 2**32, but {schema.label(encoding.column)} has others"
            )
        members.append(keys[goes_left[:-2] != goes_left[-2]].astype(int).tolist())
        split["feature"], split["category_set"] = encoding.column, 0
        split["missing_left"], goes_right[node] = goes_left[-1], goes_left[-2]
    return splits, goes_right, members


def _tree(weighted: Weighted, schema: Schema, scale: float) -> list:
    """The splits are the first nodes, and the leaves follow."""
    (splits, goes_right, members), values = _by_columns(weighted, schema), weighted.values * scale
    n_splits, (n_leaves, width) = len(splits), values.shape
    n_nodes, by_set = n_splits + n_leaves, splits["category_set"] >= 0
    set_ends, vector_ends = np.zeros((2, n_nodes + 1), np.int64)
    if members:
        set_ends[1 : n_splits + 1][by_set] = [*map(len, members)]
        set_ends = set_ends.cumsum()
    if width > 1:
        vector_ends[n_splits:] = np.arange(0, values.size + 1, width)

    def of_splits(dtype: str, column: ArrayLike, filler: int = 0) -> list:
        return _array(dtype, column, 0, n_leaves, filler)

    left, right = (np.where(splits[side] < 0, n_splits + ~splits[side], splits[side]) for side in ("left", "right"))
    return [
        struct.pack("<i?", n_nodes, bool(members)),
        *of_splits("i1", by_set + 1),
        *of_splits("i4", left, -1),
        *of_splits("i4", right, -1),
        *of_splits("i4", splits["feature"], -1),
        *of_splits("u1", splits["missing_left"]),
        *(_array("f8", values, n_splits) if width == 1 else _array("f8", (), n_nodes)),
        *of_splits("f8", np.where(by_set, 0, splits["threshold"])),
        *of_splits("i1", ~by_set * _AT_MOST),
        *of_splits("u1", goes_right),
        *_array("f8", values if width > 1 else ()),
        *_array("u8", vector_ends[:-1]),
        *_array("u8", vector_ends[1:]),
        *_array("u4", [member for some in members for member in some]),
        *_array("u8", set_ends[:-1]),
        *_array("u8", set_ends[1:]),
        _NO_STATISTICS,
    ]


def to_treelite(model: Classifier) -> Any:
    """A `treelite.Model` in float64. It gives `predict_proba` if Treelite has the link, or else `decision_function`."""
    treelite = require("treelite", "to_treelite")
    check_classifier(model, trees_for="to_treelite")
    link, (trees, n_outputs) = model.model_.link, scoring_trees(model)
    width, task = trees[0].values.shape[1], _BINARY if n_outputs == 1 else _MULTICLASS
    # Treelite's curve for each class does not scale the results to sum 1, so such a model gives its scores.
    names = {"softmax": b"softmax", "logistic": b"sigmoid" if n_outputs == 1 else b"identity"}
    parts = [
        struct.pack("<3i2BQ", 4, 4, 0, _FLOAT64, _FLOAT64, len(trees)),
        struct.pack("<iB?i", model.n_features_in_, task, link.name == "mean", 1),
        *_array("i4", [n_outputs]),
        *_array("i4", [1, width]),
        *_array("i4", [0] * len(trees)),
        *_array("i4", [tree.output if width == 1 else -1 for tree in trees]),
        *_array("u1", [*names.get(link.name, b"identity")]),
        struct.pack("<2f", link.scale if link.name == "logistic" else 1, 1),
        *_array("f8", [0] * n_outputs),
        *_array("u1", [*b"{}"]),
        struct.pack("<i", 0),
    ]
    for tree in trees:
        parts += _tree(tree, model.schema_, link.scale if link.name == "softmax" else 1.0)
    return treelite.Model.deserialize_bytes(b"".join(parts))
