"""The grower against brute force, in every way that it can search."""

import itertools
import math
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import awkward_column, noisy
from scipy import sparse, special
from sklearn import tree as sklearn_tree
from slow import assert_greedy, nodes_with_rows

import fastboost as fb
from fastboost._core.common.bootstrap import add_draws
from fastboost.binning.feature_bins import cut_features
from fastboost.data.dataset import Dataset

seeds = st.integers(0, 2**32)
Tree = fb.DecisionTreeClassifier


def purity(labels, weights, criterion):
    sums = np.bincount(labels, weights)
    sums = sums[sums > 0]
    return (sums**2).sum() / sums.sum() if criterion == "gini" else (sums * np.log2(sums / sums.sum())).sum()


@pytest.mark.parametrize("search", ["bins", "sorted", "sparse"])
@settings(max_examples=60)
@given(seed=seeds)
def test_class_trees_are_greedy_at_every_node(search, seed):
    rng = np.random.default_rng(seed)
    n, criterion, min_leaf = rng.choice([3, 20, 90]), rng.choice(["gini", "entropy"]), int(rng.choice([1, 1, 4]))
    if search == "sorted":  # it takes over from bins only where they would merge values
        n, min_leaf = 280, 12 * min_leaf
    X = np.column_stack([awkward_column(rng, n) for _ in range(rng.integers(1, 6))] + [rng.random(n)] * int(n > 255))
    y = np.unique(rng.integers(0, rng.choice([2, 3, 7]), n), return_inverse=True)[1]
    weights = [np.ones(n), rng.uniform(0.1, 2, n)][rng.integers(2)]
    given = X
    if search == "sparse":
        X[rng.random(X.shape) < 0.4] = 0
        given = sparse.hstack([sparse.csr_array(X), sparse.csr_array((n, 200))])
    model = Tree(criterion=criterion, min_samples_leaf=min_leaf, max_bins=255 if search == "bins" else None)
    assert_greedy(
        model.fit(given, y, weights).model_.tree(0),
        X,
        lambda rows: purity(y[rows], weights[rows], criterion),
        lambda rows: np.bincount(y[rows], weights[rows], y.max() + 1) / weights[rows].sum(),
        min_leaf,
        math.inf,
        lambda rows, _: len(set(y[rows])) == 1,
    )


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("min_leaf", [1, 30])
def test_shared_columns_and_subtraction_are_greedy(n_classes, min_leaf):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.eye(9)[rng.integers(0, 9, 6000)], rng.integers(0, 3, (6000, 4)), rng.integers(0, 60, 6000)])
    X[::11, 10] = np.nan
    y = (np.nan_to_num(X, nan=5) @ rng.standard_normal(14) + rng.standard_normal(6000)).astype(int) % n_classes
    assert_greedy(
        Tree(max_depth=5, min_samples_leaf=min_leaf).fit(X, y).model_.tree(0),
        X,
        lambda rows: purity(y[rows], None, "gini"),
        lambda rows: np.bincount(y[rows], minlength=n_classes) / len(rows),
        min_leaf,
        5,
        lambda rows, _: len(set(y[rows])) == 1,
    )


@settings(max_examples=40)
@given(seeds, st.sampled_from([1, 5]), st.sampled_from([0.0, 1.5]), st.sampled_from([80, 300]))
def test_newton_trees_are_greedy_at_every_node(seed, min_leaf, l2, n):
    rng = np.random.default_rng(seed)
    X, y = np.column_stack([rng.random(n), awkward_column(rng, n), awkward_column(rng, n)]), np.arange(n) % 2
    model = fb.LogitBoostClassifier(
        n_estimators=2, max_depth=3, min_samples_leaf=min_leaf, l2_regularization=l2, max_bins=None
    )
    p = next(model.fit(X, y).staged_predict_proba(X))[:, 1]
    r, q = y - p, np.maximum(p * (1 - p), np.abs(y - p) / 4)

    def gain(rows):
        return slow.leaf_gain("NEWTON", r[rows], q[rows], l2)

    assert_greedy(
        model.model_.tree(1),
        X,
        gain,
        lambda rows: r[rows].sum() / (q[rows].sum() + l2),
        min_leaf,
        3,
        lambda rows, best: best <= gain(rows) + 1e-9,
    )


@pytest.mark.parametrize("n", [100, 300])
def test_trees_with_an_output_for_each_class_are_greedy(n):
    X, y = noisy(n, 3, n_classes=5)
    model = fb.GentleBoostClassifier(n_estimators=2, max_depth=3, max_bins=None, min_samples_leaf=1).fit(X, y)
    signs = 2 * np.eye(5)[y] - 1
    r = signs * np.exp(-signs * next(model.staged_decision_function(X)))
    assert_greedy(
        model.model_.tree(1),
        X,
        lambda rows: (r[rows].sum(axis=0) ** 2 / np.abs(r[rows]).sum(axis=0)).sum(),
        lambda rows: r[rows].sum(axis=0) / np.abs(r[rows]).sum(axis=0),
        1,
        3,
        lambda rows, _: len(set(y[rows])) == 1,
    )


def best_by_running_sums(X, statistics, gain, min_leaf):
    """`gain` takes sums of the statistics along its last axis."""
    best = -math.inf
    for x in X.T:
        for key in (x, np.where(np.isnan(x), -np.inf, x)):
            order = np.argsort(key, kind="stable")
            left, right = statistics[order].cumsum(axis=0)[:-1], statistics[order[::-1]].cumsum(axis=0)[-2::-1]
            n_left, low, high = np.arange(1, len(x)), key[order][:-1], key[order][1:]
            allowed = (low != high) & ~np.isnan(low) & (np.minimum(n_left, len(x) - n_left) >= min_leaf)
            best = (gain(left) + gain(right))[allowed].max(initial=best)
    return best


@pytest.mark.parametrize("search", ["bins", "sorted", "sparse"])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "newton", "real", "outputs"])
@settings(max_examples=8)
@given(seed=seeds)
def test_bounds_and_screening_never_pass_over_the_best_cut(search, criterion, seed):
    rng = np.random.default_rng(seed)
    n, min_leaf, l2 = rng.choice([700, 9000]), int(rng.choice([1, 1, 30])), rng.choice([0, 2.0])
    n_classes = {"newton": 2, "real": 2, "outputs": 5}.get(criterion) or rng.choice([2, 6])
    X = rng.integers(-100, 100, (n, 6)).astype(float) if search == "bins" else rng.standard_normal((n, 6))
    signal = np.sin(3 * X / X.std()) @ rng.uniform(0, 0.3, 6) + rng.standard_normal(n)
    y, weights = np.argsort(np.argsort(signal)) * n_classes // n, rng.exponential(size=n) ** rng.choice([0, 1, 3])
    X[:, 1], X[rng.random(n) < 0.1 * rng.integers(2), 2] = X[:, 1].round(1), np.nan
    X[rng.random(X.shape) < (0.4 if search == "sparse" else 0)] = 0
    given = sparse.hstack([sparse.csr_array(X), sparse.csr_array((n, 200))]) if search == "sparse" else X
    limits = {"max_depth": 3, "min_samples_leaf": min_leaf, "max_bins": None}
    if criterion in ("gini", "entropy"):
        model, statistics = Tree(criterion=criterion, **limits), np.eye(n_classes)[y] * weights[:, None]
    elif criterion == "real":
        model, statistics = (
            fb.RealAdaBoostClassifier(n_estimators=1, init="zero", **limits),
            np.eye(2)[y] * weights[:, None],
        )
    else:
        model = fb.GentleBoostClassifier(
            n_estimators=1, l2_regularization=l2, criterion="newton", init="zero", **limits
        )
        r = (2 * np.eye(n_classes)[y] - 1)[:, criterion == "newton" :] * weights[:, None]
        statistics = np.stack([r, np.abs(r)], axis=1)
    gain = {
        "gini": lambda s: (s**2).sum(-1) / s.sum(-1),
        "entropy": lambda s: special.xlogy(s, s / s.sum(-1, keepdims=True)).sum(-1),
        "real": lambda s: -np.sqrt(s.prod(-1)),
    }.get(criterion, lambda s: (s[..., 0, :] ** 2 / (s[..., 1, :] + l2)).sum(-1))
    for node, rows, left, _ in nodes_with_rows(model.fit(given, y, weights).model_.tree(0), X):
        if node >= 0:
            found = gain(statistics[rows[left]].sum(axis=0)) + gain(statistics[rows[~left]].sum(axis=0))
            assert found == pytest.approx(best_by_running_sums(X[rows], statistics[rows], gain, min_leaf), rel=1e-7)


@pytest.mark.parametrize("exact", [False, True])
@settings(max_examples=30)
@given(seed=seeds)
def test_two_class_category_splits_are_the_best_subset(exact, seed):
    rng = np.random.default_rng(seed)
    ids = rng.integers(0, rng.integers(2, 7), 300)
    y = (rng.random(300) < rng.uniform(0.2, 0.8, 6)[ids]).astype(int)
    frame = pd.DataFrame({"c": np.array([*"abcde", None])[ids], "x": np.arange(300.0) * exact})
    model = Tree(max_depth=1, min_samples_leaf=1).fit(frame, y)

    def gain(left):
        return sum(purity(y[side], None, "gini") for side in (left, ~left) if side.any())

    subsets = [np.array(chosen)[ids] for chosen in itertools.product([False, True], repeat=6)]
    cuts = [left for _, left in slow.all_splits(frame[["x"]].to_numpy())]
    assert gain(model.apply(frame) == 1) == pytest.approx(max(map(gain, subsets + cuts)))


@settings(max_examples=60)
@given(seeds, st.sampled_from([2, 16, 255]), st.sampled_from([None, 1]))
def test_a_full_tree_parts_any_two_distinct_rows(seed, max_bins, max_features):
    rng = np.random.default_rng(seed)
    X = np.column_stack([awkward_column(rng, 700) for _ in range(rng.integers(1, 4))])
    _, first, same = np.unique([repr((row + 0.0).tolist()) for row in X], return_index=True, return_inverse=True)
    y = rng.integers(0, 3, len(first))[same]
    assert Tree(max_bins=max_bins, max_features=max_features).fit(X, y).score(X, y) == 1


def test_a_full_tree_parts_hundreds_of_categories():
    frame = pd.DataFrame({"city": [f"c{i % 700}" for i in range(2100)]})
    y = np.random.default_rng(0).integers(0, 3, 700)[np.arange(2100) % 700]
    assert Tree().fit(frame, y).score(frame, y) == 1


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("max_features", [3, 6])
def test_drawn_features_grow_the_same_tree_from_bins_as_from_lists(n_classes, max_features):
    X, y = noisy(9000, 8, n_classes=n_classes)
    X, weights = (X * [9, 20, 0, 1, 0.3, 9, 9, 2]).round(), np.random.default_rng(0).uniform(1, 2, 9000)
    limits = {"max_features": max_features, "min_samples_split": 60, "random_state": 0}
    binned = Tree(**limits).fit(X, y, weights)
    with mock.patch("fastboost.trees.splitters._has_many_values", return_value=True):
        np.testing.assert_array_equal(binned.apply(X), Tree(max_bins=None, **limits).fit(X, y, weights).apply(X))


def test_depth_needs_no_recursion():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = Tree(max_bins=None).fit(X, y)
    assert (model.get_depth(), model.get_n_leaves(), model.score(X, y)) == (2999, 3000, 1)
    assert model.export_text(None).count("\n") == 2 * 2999 - 1


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 3},
        {"max_depth": 3, "criterion": "entropy"},
        {"max_leaf_nodes": 13},
        {"min_samples_leaf": 40},
        {"min_samples_leaf": 0.05},
        {"min_samples_split": 200},
        {"min_weight_fraction_leaf": 0.04},
        {"min_impurity_decrease": 0.004},
        {"min_impurity_decrease": 0.015, "criterion": "log_loss"},
        {"ccp_alpha": 0.005},
        {"max_depth": 3, "class_weight": "balanced"},
    ],
    ids=str,
)
def test_limits_mean_what_they_do_in_scikit_learn(limits, n_classes):
    X, y = noisy(1000, 5, n_classes=n_classes)
    weights, fresh = np.random.default_rng(0).uniform(0.5, 2, 1000), noisy(500, 5, seed=1)[0]
    ours = Tree(max_bins=None, **limits).fit(X, y, weights)
    theirs = sklearn_tree.DecisionTreeClassifier(random_state=0, **limits).fit(X, y, weights)
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    if "class_weight" not in limits:  # there, scikit-learn balances the counts and not the weights
        np.testing.assert_allclose(ours.predict_proba(fresh), theirs.predict_proba(fresh), atol=1e-12)
        np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)


@given(seeds, st.integers(1, 500), st.integers(0, 2000))
def test_bootstrap_counts_are_numpys_draws(seed, population, size):
    counts = np.zeros(population, np.int32)
    add_draws(np.random.PCG64(seed), size, counts)
    draws = np.random.default_rng(seed).integers(population, size=size, dtype=np.uint32)
    np.testing.assert_array_equal(counts, np.bincount(draws, minlength=population))


def test_a_tree_prints_as_rules():
    frame = pd.DataFrame({"age": [20, 30, 40, 50, 50], "job": ["cook", "cook", "cook", "cook", "vet"]})
    assert str(Tree().fit(frame, ["no", "no", "yes", "yes", "maybe"])).splitlines() == [
        "if age <= 35: 'no' (100% sure, 40.0% of the data)",
        "if age > 35 or missing:",
        "    if job not in {'vet'}: 'yes' (100% sure, 40.0% of the data)",
        "    if job in {'vet'}: 'maybe' (100% sure, 20.0% of the data)",
    ]


@settings(max_examples=40)
@given(seeds, st.sampled_from([3, 255]), st.sampled_from([np.float32, float]))
def test_counting_small_whole_numbers_gives_the_bins_that_sorting_does(seed, max_bins, dtype):
    rng = np.random.default_rng(seed)
    X = rng.choice(rng.permutation(256)[: rng.choice([1, 2, 40, 256])], (5000, 1)).astype(dtype)
    X[rng.integers(5000)] = rng.choice([0, 0, 0, -0.0, 255, 256, -1, 0.5, np.nan, np.inf])
    (counted, first), (by_sorting, second) = (
        cut_features(Dataset.check(X + shift, X[:, 0] > 9, None), max_bins, 1) for shift in (0, 1000)
    )
    np.testing.assert_array_equal(first, second)
    for name in ("n_bins", "usual_bins", "divisible"):
        np.testing.assert_array_equal(getattr(counted, name), getattr(by_sorting, name))
    for name in ("lows", "highs"):
        np.testing.assert_array_equal(getattr(counted, name)[:-2], getattr(by_sorting, name)[:-2] - 1000)
