"""What stands between a loaded model and the kernels, which check nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.nodes import LEAF, SPLIT
from fastboost._core.predict.checks import fault_in_trees
from fastboost._support import insist
from fastboost.model.growth import CRITERIA, GROWTH


def is_array(value: Any, dtype: Any, ndim: int = 1) -> bool:
    return type(value) is np.ndarray and value.dtype == dtype and value.ndim == ndim and value.flags.c_contiguous


def _within(values: NDArray, low: Any, end: Any) -> bool:
    return bool(((low <= values) & (values < end)).all())


def check_terms(model: Any, term_type: np.dtype) -> None:
    terms = model.terms
    insist(all(type(n) is int and 0 < n < 2**31 for n in (model.n_features, model.n_outputs)), "its sizes are wrong")
    insist(is_array(terms, term_type) and is_array(model.recalled, float), "its terms have the wrong type")
    base = model.base_scores
    insist(
        is_array(base, float) and len(base) == model.n_outputs and np.isfinite(base).all(), "its base score is wrong"
    )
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
    if not model.is_sum:
        is_plain = (
            model.n_outputs == 1 and not len(model.recalled) and np.array_equal(model.tree_weights, terms["step"])
        )
        insist(is_plain and len(terms) and terms["step"].min() > 0, "its median's weights are wrong")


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
    width = values.shape[1]
    insist(
        width in (1, model.n_outputs) and _within(model.terms["output"], 0, model.n_outputs - width + 1),
        "its leaves have the wrong width",
    )
    insist(np.isfinite(values).all(), "a leaf is not finite")
    if fault := fault_in_trees(model):
        raise ValueError(fault)


def check_growths(model: Any) -> None:
    growths, kept = model.growths, ((model.impurities, model.leaves), (model.gains, model.splits))
    insist(
        is_array(growths, GROWTH)
        and len(growths) == len(model.terms)
        and _within(growths["criterion"], 0, len(CRITERIA))
        and _within(growths["weight"], 0, np.inf)
        and all(is_array(numbers, float) and len(numbers) in (0, len(nodes)) for numbers, nodes in kept),
        "its record of how the trees grew is wrong",
    )
