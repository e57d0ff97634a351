"""Choosing and laying out the kernel that predicts with a `Model`. All of them give the same bits."""

from typing import Any

import numpy as np

from fastboost._core.common.nodes import SPLIT
from fastboost._core.predict import shallow_trees as shallow
from fastboost._core.predict.predictor import Predictor
from fastboost._core.predict.stumps import STUMP, StumpPredictor
from fastboost._core.predict.trees import TreePredictor


def predictor_for(model: Any) -> Predictor:
    """Stumps have a kernel of their own. Other trees are walked, but small ones may go by vectors of rows instead."""
    most_leaves = np.diff(model.offsets[:, 1]).max(initial=0)
    has_rows = model.leaves["value"].min(initial=0) >= 0  # of values, for every leaf
    if most_leaves <= 2 and has_rows and len(model.terms) != 1:
        return _of_stumps(model)
    walker = TreePredictor(model)
    # That kernel ranks each tested feature once for all the trees, which pays only with several trees and not too many
    # features. It needs a row of values for every leaf, which would swell a model of votes for many classes.
    is_small = 1 < most_leaves <= shallow.MAX_LEAVES and (has_rows or model.values.shape[1] <= 4)
    if is_small and len(model.terms) >= 8 and not len(model.sets) and len(walker.features) <= 4096:
        batches = _of_shallow_trees(model)
        walker.for_batches = batches if batches.row_cost < walker.row_cost else None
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


def _of_shallow_trees(model: Any) -> Predictor:
    splits, n_leaves = model.splits, np.diff(model.offsets[:, 1])
    thresholds, ranks = np.unique(splits["threshold"], return_inverse=True)
    tests, test_of = np.unique(splits["feature"] * np.int64(len(thresholds)) + ranks, return_inverse=True)
    features, ranks = np.divmod(tests, len(thresholds))
    places = (np.arange(len(tests)) - np.searchsorted(features, features)) % shallow.PLANE_EDGES
    planes = np.cumsum(places == 0) - 1
    edges = np.full((planes[-1] + 1, 255), np.inf)
    edges[planes, places] = thresholds[ranks]
    packed = np.zeros(len(splits), shallow.SHALLOW_SPLIT)
    packed["plane"], packed["shift"] = shallow.PLANE_ROW + planes[test_of], splits["missing_left"] + 128
    packed["limit"] = places[test_of] + splits["missing_left"] - 128
    for side in ("left", "right"):
        packed[side] = np.where(splits[side] < 0, ~splits[side], shallow.SPLIT_ROW + splits[side])
    values = model.leaf_values() * model.tree_weights.repeat(n_leaves)[:, None]
    levels, outputs = np.frexp(np.bincount(planes))[1], np.ascontiguousarray(model.terms["output"])
    return shallow.ShallowPredictor(
        model, features[places == 0].astype(np.intp), edges, levels, packed, values, outputs
    )
