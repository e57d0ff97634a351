"""Turning a boosted stage into the arrays of an OpenCV-style cascade."""

import dataclasses
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from fastboost.cascade.arrays import LBP_CODES, CascadeArrays
from fastboost.cascade.features import Pool
from fastboost.cascade.stage import Stage
from fastboost.model.ensemble import set_members

#: OpenCV has no tree without a split, so a constant becomes this split with the same value in both leaves.
_DUMMY_SPLIT = (0.0, 0, ~0, ~1, -1, False)


def _float32_above(threshold: float) -> np.float32:
    """Our trees go left at the threshold too, and OpenCV's only below it. So it gets the next float32 up."""
    rounded = np.float32(threshold)
    return rounded if float(rounded) > threshold else np.nextafter(rounded, np.float32(np.inf))


def _subset(sets: NDArray, category_set: int, others_left: bool) -> NDArray:
    """The LBP codes that go left, as a bit mask. The members of a split's set go the other way from all others."""
    goes_left = np.full(LBP_CODES, others_left)
    if category_set >= 0:
        goes_left[set_members(sets, category_set)] = not others_left
    return np.packbits(goes_left, bitorder="little").view("<u4")


def append_stage(arrays: CascadeArrays, stage: Stage, pool: Pool) -> CascadeArrays:
    """The arrays with one more stage, whose trees split on the features of `pool`. Each node gets its own feature."""
    model = stage.model
    added: dict[str, list] = defaultdict(list)
    for tree in map(model.tree, range(model.n_rounds)):
        splits = tree.splits.tolist() or [_DUMMY_SPLIT]
        for threshold, feature, left, right, category_set, missing_left in splits:
            added["thresholds"].append(_float32_above(threshold))
            added["subsets"].append(_subset(tree.sets, category_set, pool.is_lbp and bool(missing_left)))
            added["children"].append((left, right))
            added["features"].append(len(arrays.rectangles) + len(added["rectangles"]))
            added["rectangles"].append(pool.rectangles[feature])
            added["weights"].append(pool.weights[feature])
            added["tilted"].append(pool.tilted[feature])
        added["leaves"] += np.resize(tree.leaf_values(), len(splits) + 1).tolist()
        added["tree_starts"].append(len(arrays.features) + len(added["features"]))
    added["stage_starts"].append(arrays.stage_starts[-1] + model.n_rounds)
    added["stage_thresholds"].append(stage.threshold)
    longer: dict = {name: np.concatenate([getattr(arrays, name), items]) for name, items in added.items()}
    return dataclasses.replace(arrays, **longer)
