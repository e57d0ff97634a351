"""Slow, obvious twins of the kernels."""

import math

import numpy as np
import pytest


def leaf_gain(criterion, r, q, l2=0.0):
    positive, negative = math.fsum(r[r > 0]), -math.fsum(r[r < 0])
    if criterion == "ERROR":
        return abs(positive - negative)
    if criterion == "REAL":
        return -math.sqrt(positive * negative)
    mass = positive + negative if criterion == "GINI" else math.fsum(q) + l2
    return (positive - negative) ** 2 / mass if mass else 0.0


def all_splits(X):
    """(feature, rows that go left) for every split, in the order of the tie rule."""
    for feature, x in enumerate(X.T):
        missing, values = np.isnan(x), np.unique(x[~np.isnan(x)])
        for value in values:
            for left in [x <= value, (x <= value) | missing][: 1 + missing.any()]:
                if not left.all():
                    yield feature, left


def best_stump(X, r, q, criterion, l2=0.0):
    """The winning (gain, feature, left rows). The constant comes first, as feature -1."""
    candidates = [(-1, np.ones(len(X), bool)), *all_splits(X)]
    gains = [sum(leaf_gain(criterion, r[side], q[side], l2) for side in (left, ~left)) for _, left in candidates]
    best = max(gains)
    return next((gain, *split) for gain, split in zip(gains, candidates) if gain >= best - 1e-12 * abs(best))


def goes_left(tree, split, x):
    if np.isnan(x):
        return bool(split["missing_left"])
    if split["category_set"] < 0:
        return float(x) <= split["threshold"]
    words = tree.sets[split["category_set"] + 1 :][: tree.sets[split["category_set"]]]
    member = 0 <= x < 32 * len(words) and words[int(x) // 32] >> int(x) % 32 & 1
    return bool(split["missing_left"]) != bool(member)


def leaf_of(tree, row):
    node = 0 if len(tree.splits) else ~0
    while node >= 0:
        split = tree.splits[node]
        node = split["left"] if goes_left(tree, split, row[split["feature"]]) else split["right"]
    return ~node


def scores(model, X):
    result = np.tile(model.base_scores, (len(X), 1))
    for index, (weight, output) in enumerate(zip(model.tree_weights, model.terms["output"])):
        tree = model.tree(index)
        table = [tree.values[v] if v >= 0 else np.eye(model.n_outputs)[~v] for v in tree.leaves["value"]]
        for row, out in zip(X, result):
            values = table[leaf_of(tree, row)]
            out[output : output + len(values)] += weight * values
    return result


def nodes_with_rows(tree, X):
    stack = [(0 if len(tree.splits) else ~0, np.arange(len(X)), 0)]
    while stack:
        node, rows, depth = stack.pop()
        left = None
        if node >= 0:
            split = tree.splits[node]
            left = np.array([goes_left(tree, split, x) for x in X[rows, split["feature"]]], bool)
            stack += [(split["left"], rows[left], depth + 1), (split["right"], rows[~left], depth + 1)]
        yield node, rows, left, depth


def assert_greedy(tree, X, gain, values, min_leaf, max_depth, is_done):
    """Every split is a best one, every leaf has its rows' values, and no leaf could go on."""
    for node, rows, left, depth in nodes_with_rows(tree, X):
        allowed = [side for _, side in all_splits(X[rows]) if min(side.sum(), (~side).sum()) >= min_leaf]
        best = max((gain(rows[side]) + gain(rows[~side]) for side in allowed), default=None)
        if node >= 0:
            assert min(left.sum(), (~left).sum()) >= min_leaf
            assert gain(rows[left]) + gain(rows[~left]) == pytest.approx(best, rel=1e-9, abs=1e-9)
        else:
            np.testing.assert_allclose(tree.leaf_values()[~node], values(rows), atol=1e-9)
            assert depth == max_depth or best is None or is_done(rows, best)
