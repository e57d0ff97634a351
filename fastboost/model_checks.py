"""What stands between a loaded model and the kernels, which check nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.nodes import LEAF, SPLIT
from fastboost._support import insist


def is_array(value: Any, dtype: Any, ndim: int = 1) -> bool:
    return type(value) is np.ndarray and value.dtype == dtype and value.ndim == ndim and value.flags.c_contiguous


def _within(values: NDArray, low: Any, end: Any) -> bool:
    return bool(((low <= values) & (values < end)).all())


def check_terms(model: Any, term_type: np.dtype) -> None:
    terms = model.terms
    insist(all(type(n) is int and 0 < n < 2**31 for n in (model.n_features, model.n_outputs)), "its sizes are wrong")
    insist(is_array(terms, term_type) and is_array(model.recalled, float), "its terms have the wrong type")
    insist(_within(np.diff(terms["round"].astype(np.int64), prepend=-1), 0, 2), "its rounds are out of order")
    insist(_within(terms["output"], 0, model.n_outputs), "a tree's output is out of range")
    order = np.argsort(terms["output"], kind="stable")
    n_earlier = np.arange(len(terms)) - np.searchsorted(terms["output"][order], terms["output"][order])
    insist(
        _within(terms["n_recalled"][order], 0, n_earlier + 1) and terms["n_recalled"].sum() == len(model.recalled),
        "a round recalls trees that do not exist",
    )
    with np.errstate(all="ignore"):
        numbers = terms["step"], terms["momentum"], terms["decay"], model.recalled, model.tree_weights
    insist(all(np.isfinite(part).all() for part in numbers), "a tree's weight is not finite")


def check_trees(model: Any) -> None:
    offsets, splits, leaves, values, sets = model.offsets, model.splits, model.leaves, model.values, model.sets
    types = (offsets, np.int64, 2), (splits, SPLIT), (leaves, LEAF), (values, float, 2), (sets, np.uint32)
    insist(all(is_array(*expected) for expected in types), "its trees' arrays have the wrong type")
    insist(
        offsets.shape == (len(model.terms) + 1, 4)
        and _within(offsets, 0, [2**31, 2**31, 2**31, 2**30])
        and offsets[[0, -1]].tolist() == [[0] * 4, [len(splits), len(leaves), len(values), len(sets)]]
        and (sizes := np.diff(offsets, axis=0)).min(initial=0) >= 0
        and (sizes[:, 1] == sizes[:, 0] + 1).all(),
        "its trees' offsets do not match their arrays",
    )
    width, of_leaf = values.shape[1], np.arange(len(sizes)).repeat(sizes[:, 1])
    insist(
        width in (1, model.n_outputs) and _within(model.terms["output"], 0, model.n_outputs - width + 1),
        "its leaves have the wrong width",
    )
    insist(_within(leaves["value"], -width, sizes[:, 2][of_leaf]), "a leaf's row of values is out of range")
    insist(np.isfinite(values).all() and _within(leaves["weight"], 0, np.inf), "a leaf is not finite")
    insist(_within(splits["feature"], 0, model.n_features), "a split's feature is out of range")
    insist(not np.isnan(splits["threshold"]).any() and _within(splits["missing_left"], 0, 2), "a split's test is wrong")
    _check_children(model, sizes)
    insist(_within(splits["category_set"], -1, np.inf), "a category set is out of range")
    which = np.flatnonzero(splits["category_set"] >= 0)
    tree = np.searchsorted(offsets[:, 0], which, "right") - 1
    starts, ends = offsets[tree, 3] + splits["category_set"][which], offsets[tree + 1, 3]
    insist((starts < ends).all() and (starts + sets[starts] < ends).all(), "a category set is out of range")


def _check_children(model: Any, sizes: NDArray) -> None:
    """Each node but the root is the child of exactly one earlier split, so every walk ends at a leaf."""
    n_splits = len(model.splits)
    size, first_split, first_leaf = (
        column.astype(np.int32).repeat(sizes[:, 0]) for column in (sizes[:, 0], *model.offsets[:-1, :2].T)
    )
    place, reached = np.arange(n_splits, dtype=np.int32) - first_split, np.zeros(n_splits + len(model.leaves), bool)
    for side in ("left", "right"):
        child = np.ascontiguousarray(model.splits[side])
        is_leaf = child < 0
        insist(((is_leaf & (~child <= size)) | ((place < child) & (child < size))).all(), "a child is out of range")
        reached[np.where(is_leaf, first_leaf + ~child + np.int64(n_splits), first_split + child)] = True
    insist(np.count_nonzero(reached) == 2 * n_splits, "a node has two parents")
