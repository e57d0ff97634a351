"""Choosing and laying out the kernel that predicts with a `Model`. All of them give the same bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.nodes import SPLIT
from fastboost._core.predict import shallow_trees as shallow
from fastboost._core.predict.predictor import Predictor
from fastboost._core.predict.stumps import STUMP, StumpPredictor
from fastboost._core.predict.table_trees import TablePredictor, tabulate_trees
from fastboost._core.predict.trees import TreePredictor
from fastboost._support import starts_of
from fastboost.model.planes import ALWAYS_LEFT, Planes

MAX_PLANES = 4096


def predictor_for(model: Any) -> Predictor:
    """Stumps have a kernel of their own. Other trees are walked, but small ones may go by vectors of rows instead."""
    most_leaves = np.diff(model.offsets[:, 1]).max(initial=0)
    has_rows = model.leaves["value"].min(initial=0) >= 0  # of values, for every leaf
    if most_leaves <= 2 and has_rows and len(model.terms) != 1:
        return _of_stumps(model)
    walker = TreePredictor(model)
    # Those kernels rank each tested feature once for all the trees, which pays only with several trees and not too many
    # features. They need a row of values for every leaf, which would swell a model of votes for many classes.
    is_small = 1 < most_leaves <= shallow.MAX_LEAVES and (has_rows or model.values.shape[1] <= 4)
    if is_small and len(model.terms) >= 8 and len(walker.features) <= MAX_PLANES:
        batches = _of_tables(model) or (None if len(model.sets) else _of_shallow_trees(model))
        walker.for_batches = batches if batches and batches.row_cost < walker.row_cost else None
    return walker


def _of_stumps(model: Any) -> Predictor:
    first_split, first_leaf, first_value, first_set = model.offsets[:-1].T
    has_split = np.diff(model.offsets[:, 0]) > 0
    split = np.full(len(model.terms), np.array((0.0, 0, ~0, ~0, -1, 0), SPLIT))
    split[has_split] = model.splits
    left, right = (
        model.values[first_value + model.leaves["value"][first_leaf + ~split[side]]] * model.tree_weights[:, None]
        for side in ("left", "right")
    )
    # One stump for each tree and output that it moves
    tree, column = np.nonzero((left != 0) | (right != 0))
    left, right, split = left[tree, column], right[tree, column], split[tree]
    stumps = np.empty(len(tree), STUMP)
    features, stumps["slot"] = np.unique(split["feature"], return_inverse=True)
    stumps["threshold"], stumps["missing_left"] = split["threshold"], split["missing_left"]
    stumps["usual"], stumps["other"] = np.where(split["missing_left"], [left, right], [right, left])
    stumps["category_set"] = np.where(split["category_set"] < 0, -1, split["category_set"] + first_set[tree])
    stumps["output"] = model.terms["output"][tree] + column
    stumps = stumps[np.argsort(stumps["output"], kind="stable")]
    return StumpPredictor(stumps, features.astype(np.intp), model)


def _weighted_leaves(model: Any) -> NDArray:
    return model.leaf_values() * model.tree_weights.repeat(np.diff(model.offsets[:, 1]))[:, None]


def _of_shallow_trees(model: Any) -> Predictor:
    splits, planes = model.splits, Planes.for_splits(model.splits, model.sets)
    packed = np.zeros(len(splits), shallow.SHALLOW_SPLIT)
    packed["plane"] = shallow.PLANE_ROW + planes.tests["plane"]
    packed["shift"], packed["limit"] = planes.tests["shift"], planes.tests["limit"]
    for side in ("left", "right"):
        packed[side] = np.where(splits[side] < 0, ~splits[side], shallow.SPLIT_ROW + splits[side])
    outputs = np.ascontiguousarray(model.terms["output"])
    return shallow.ShallowPredictor(model, planes, packed, _weighted_leaves(model), outputs)


def _of_tables(model: Any) -> Predictor | None:
    """None unless every tree repeats a few tests, and no set of categories is long."""
    if (tabulated := tabulate_trees(model)) is None or np.diff(model.offsets[:, 3]).max() > 16 * shallow.MAX_LEAVES:
        return None
    order = np.argsort(model.terms["output"], kind="stable")
    (makers, leaves), (_, first_leaves, _, first_sets) = (part[order] for part in tabulated), model.offsets[order].T
    n_tests, splits = np.count_nonzero(makers >= 0, axis=1).astype(np.int64), model.splits[makers[makers >= 0]]
    splits["category_set"] += first_sets.repeat(n_tests) * (splits["category_set"] >= 0)
    planes, tests = Planes.for_splits(splits, model.sets), np.full(makers.shape, ALWAYS_LEFT)
    if len(planes.features) > MAX_PLANES:
        return None
    tests[makers >= 0], values, first_values = planes.tests, _weighted_leaves(model), first_leaves.copy()
    if (width := values.shape[1]) == 1:
        is_index = np.arange(leaves.shape[1]) < 1 << n_tests[:, None]
        values, first_values = values[(first_leaves[:, None] + leaves)[is_index]], starts_of(1 << n_tests)
    elif width % 4:
        values = np.pad(values, ((0, 0), (0, -width % 4)))
    arrays = n_tests, leaves, first_values.astype(np.int64), values, model.terms["output"][order].astype(np.int64)
    return TablePredictor(model, planes._replace(tests=tests.ravel()), *arrays)
