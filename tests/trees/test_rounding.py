"""Histograms hold rounded statistics. That must not show: the exact float64 search is the slow twin."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import example, given, settings
from hypothesis import strategies as st
from samples import noisy
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

import fastboost as fb
from fastboost._core.common.bootstrap import draw_spread
from fastboost.binning.feature_bins import SAMPLE_ROWS, cut_features
from fastboost.data.dataset import Dataset
from fastboost.trees.growing import BinnedData, Criterion, LeafRule
from fastboost.trees.limits import Limits
from fastboost.trees.splitters import PACKED_FROM

seeds = st.integers(0, 2**32)
TREES = {"max_leaf_nodes": 15, "learning_rate": 0.2, "min_samples_leaf": 20}


def gridded(n_rows, n_features=6, seed=0, n_classes=2):
    """Every value gets a bin, so that only rounding can part the binned search from the exact one."""
    X, y = noisy(n_rows, n_features, seed=seed, n_classes=n_classes)
    return (X * 20).round().clip(-100, 100), y


def exact_search():
    return mock.patch("fastboost.trees.splitters._bin_table", return_value=None)


def best_gain(X, gradient, hessian, min_leaf):
    best = 0.0
    for column in X.T:
        bins = np.unique(column, return_inverse=True)[1]
        sums = np.array([np.bincount(bins, part) for part in (gradient, hessian, None)])
        left, right = sums.cumsum(axis=1)[:, :-1], sums[:, ::-1].cumsum(axis=1)[:, -2::-1]
        gains = left[0] ** 2 / left[1] + right[0] ** 2 / right[1] - gradient.sum() ** 2 / hessian.sum()
        best = gains[np.minimum(left[2], right[2]) >= min_leaf].max(initial=best)
    return best


@pytest.mark.parametrize("spread", ["even", "heavy tails", "a faint region", "a few giants"])
@settings(max_examples=6)
@given(seed=seeds)
@example(seed=8)  # with heavy tails, it has a node of one heavy row and five light ones
def test_packed_trees_are_all_but_greedy_and_their_leaves_are_true(spread, seed):
    rng = np.random.default_rng(seed)
    n_rows, min_leaf = int(rng.choice([PACKED_FROM, 40_000])), int(rng.choice([1, 25]))
    X, y = gridded(n_rows, int(rng.integers(3, 20)), seed)
    scale = {
        "even": np.ones(n_rows),
        "heavy tails": rng.lognormal(0, 2.5, n_rows),
        "a faint region": np.where(X[:, 0] > 0, 1, 1e-12),
        "a few giants": np.where(X[:, 2] > np.quantile(X[:, 2], 0.998), 1e9, 1),
    }[spread] * 10.0 ** rng.integers(-30, 30)
    gradient = (y - rng.uniform(0.3, 0.7, n_rows)) * scale
    hessian = np.abs(gradient) * rng.uniform(0.25, 2, n_rows)
    binned = BinnedData(Dataset.check(X, y, None), Limits(5, 0, 2, min_leaf, 0, 0, 0, X.shape[1], 255, "gini"), 2)
    grower = binned.grower(Criterion.NEWTON, LeafRule.MEAN, 0.25, 1, 2)
    grower.take_gradient(gradient, hessian, 0.0)
    tree = binned.grow(grower, 0, labels_rows=True).tree
    assert len(tree.splits) >= 5
    waiting = [(0, np.arange(n_rows))]
    for node, rows in waiting:
        g, h = gradient[rows], hessian[rows]
        if node < 0:
            assert (grower.leaf_of_row[rows] == ~node).all()
            assert tree.leaves["n_rows"][~node] == len(rows) >= min_leaf
            assert tree.values[~node, 0] == pytest.approx(g.sum() / h.sum(), rel=1e-10, abs=1e-13)
            continue
        split = tree.splits[node]
        left = X[rows, split["feature"]] <= split["threshold"]
        gain = sum(slow.leaf_gain("NEWTON", g[side], h[side]) for side in (left, ~left)) - g.sum() ** 2 / h.sum()
        # A node whose gains are lost in its own rows' scatter has no best split to speak of.
        assert gain >= 0.98 * best_gain(X[rows], g, h, min_leaf) - 1e-4 * np.sum(g**2 / h)
        waiting += [(split["left"], rows[left]), (split["right"], rows[~left])]


def losses_beside_the_exact_search(model, X, y, weights=None):
    half = len(y) // 2
    train, test = [(X[part], y[part], None if weights is None else weights[part]) for part in np.s_[:half, half:]]

    def loss():
        return log_loss(test[1], model.fit(*train).predict_proba(test[0]), sample_weight=test[2])

    with exact_search():
        exact = loss()
    return loss(), exact


@pytest.mark.parametrize("booster", ["LogitBoost", "GentleBoost", "RealAdaBoost", "AdaBoost"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_large_table_reaches_the_exact_searchs_loss(booster, n_classes):
    model = getattr(fb, f"{booster}Classifier")(n_estimators=30, **TREES)
    ours, exact = losses_beside_the_exact_search(model, *gridded(40_000, n_classes=n_classes))
    assert ours == pytest.approx(exact, rel=0.005)


@pytest.mark.parametrize("n_rows", [40, 4000, 60_000])
@pytest.mark.parametrize("pattern", ["scattered", "by region"])
def test_weights_from_1e_minus_8_to_1e8(n_rows, pattern):
    X, y = gridded(n_rows)
    powers = np.random.default_rng(0).uniform(-8, 8, n_rows) if pattern == "scattered" else np.where(X[:, 3] > 0, 8, -8)
    model = fb.LogitBoostClassifier(n_estimators=20, max_depth=3, learning_rate=0.2, min_samples_leaf=5)
    ours, exact = losses_beside_the_exact_search(model, X, y, 10.0**powers)
    assert ours == pytest.approx(exact, rel=0.005)


def test_light_rows_get_their_own_splits_once_the_heavy_ones_are_parted_off():
    X, y = gridded(40_000)
    is_heavy = X[:, 3] > 0
    model = fb.GentleBoostClassifier(n_estimators=1, max_depth=5, init="zero", min_samples_leaf=1)
    model.fit(X, y | is_heavy, np.where(is_heavy, 1e3, 1e-3))
    with exact_search():
        exact = fb.GentleBoostClassifier(**model.get_params()).fit(X, y | is_heavy, np.where(is_heavy, 1e3, 1e-3))
    light = X[~is_heavy], y[~is_heavy]
    assert model.score(*light) == pytest.approx(exact.score(*light), abs=0.005)
    assert model.score(*light) > max(light[1].mean(), 1 - light[1].mean()) + 0.1


def test_two_thousand_rounds_of_the_exponential_cost():
    X = gridded(2 * PACKED_FROM, 3)[0]
    y = X[:, 0] * X[:, 1] + 9 * X[:, 2] > 0  # with no noise, the weight gathers on ever fewer rows

    def fit():
        model = fb.GentleBoostClassifier(n_estimators=2000, max_depth=2, learning_rate=1, min_samples_leaf=1)
        margins = model.fit(X[::2], y[::2]).decision_function(X[::2]) * (2 * y[::2] - 1)
        return np.log(np.exp(-margins).mean()), model.score(X[1::2], y[1::2])

    with exact_search():
        log_cost, accuracy = fit()
    assert log_cost < -10
    assert fit() == (pytest.approx(log_cost, rel=0.03), pytest.approx(accuracy, abs=0.003))


def test_twenty_million_rows_give_the_tree_of_their_counts():
    rng = np.random.default_rng(0)
    X = np.column_stack([grid.ravel() for grid in np.mgrid[:12, :5, :2]]).astype(np.uint8)
    X, y = X[:, :2], X[:, 2]
    counts = rng.multinomial(20_000_000, rng.dirichlet(np.ones(len(y))))
    model = fb.LogitBoostClassifier(n_estimators=2, max_depth=3, min_samples_leaf=1, l2_regularization=0)
    with exact_search():
        expected = model.fit(X, y, counts).predict_proba(X)
    found = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict_proba(X)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_weight_of_two_gives_the_loss_of_a_repeated_row_on_a_large_table():
    (X, y), fresh = gridded(30_000), gridded(20_000, seed=1)
    counts, model = (
        np.random.default_rng(0).integers(0, 4, 30_000),
        fb.LogitBoostClassifier(max_depth=3, min_samples_leaf=1),
    )
    weighted = log_loss(fresh[1], model.fit(X, y, counts).predict_proba(fresh[0]))
    model.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted == pytest.approx(log_loss(fresh[1], model.predict_proba(fresh[0])), rel=0.005)


@pytest.mark.parametrize("n_rows", [3000, 30_000])
def test_scikit_learns_histogram_booster_agrees(n_rows):
    (X, y), fresh = gridded(n_rows), gridded(20_000, seed=1)
    X[::7, 1] = np.nan
    ours = fb.LogitBoostClassifier(n_estimators=40, l2_regularization=1, **TREES).fit(X, y)
    theirs = HistGradientBoostingClassifier(max_iter=40, l2_regularization=1, early_stopping=False, **TREES).fit(X, y)
    losses = [log_loss(fresh[1], model.predict_proba(fresh[0])) for model in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)


def mixed_table(n_rows, n_classes):
    X, y = noisy(n_rows, 70, n_classes=n_classes)
    X[::5, 1], X[:, 10:20] = np.nan, X[:, 10:20] > 1
    return pd.DataFrame(X).rename(columns=str).assign(kind=pd.Categorical((X[:, 0] * 3).astype(int) % 9)), y


@pytest.mark.parametrize(
    ("name", "n_classes", "parameters"),
    [
        ("LogitBoost", 2, {"max_leaf_nodes": 40}),
        ("LogitBoost", 2, {"max_depth": 9, "subsample": 0.3, "ccp_alpha": 1e-4}),
        ("LogitBoost", 2, {"max_depth": 6, "max_features": 0.5}),
        ("LogitBoost", 2, {"max_depth": 5, "min_weight_fraction_leaf": 0.02}),
        ("RealAdaBoost", 2, {"max_depth": 12, "min_samples_leaf": 1, "max_bins": 4}),
        ("GentleBoost", 5, {"max_depth": 5}),
        ("AdaBoost", 5, {"max_depth": 8}),
    ],
)
def test_every_way_of_sharing_the_work_gives_the_same_bits(name, n_classes, parameters):
    X, y = mixed_table(25_000, n_classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = getattr(fb, f"{name}Classifier")(n_estimators=3, random_state=0, **parameters)
    for table in (X, X.iloc[:, :9]):  # wide tables share out their columns, and narrow ones their rows
        first, *others = [model.set_params(n_jobs=n).fit(table, y, weights).predict_proba(table) for n in (1, 2, 5)]
        for other in others:
            np.testing.assert_array_equal(other, first)


@settings(max_examples=30)
@given(seeds, st.sampled_from(["LogitBoost", "GentleBoost", "AdaBoost"]), st.sampled_from([1.0, 0.7]))
def test_splits_that_are_made_ahead_of_their_turn_leave_no_trace(seed, name, subsample):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rng.choice([300, 5000, 10_000]), 5))
    y, weights = (X[:, 0] * X[:, 1] + rng.random(len(X))).round().astype(int) % rng.integers(2, 4), rng.random(len(X))
    shape = {"n_estimators": 6, "max_leaf_nodes": int(rng.integers(4, 80)), "subsample": subsample, "random_state": 0}
    one, many = (getattr(fb, f"{name}Classifier")(n_jobs=n, **shape).fit(X, y, weights).model_ for n in (1, 3))
    assert one.splits.tobytes() == many.splits.tobytes()
    np.testing.assert_array_equal(one.values, many.values)


@pytest.mark.parametrize("parameters", [{}, {"ccp_alpha": 1e-3}, {"max_bins": 6}, {"subsample": 0.9, "max_depth": 12}])
def test_rows_outside_a_subsample_get_the_scores_that_prediction_gives_them(parameters):
    X, y = mixed_table(3000, 2)
    model = fb.LogitBoostClassifier(n_estimators=6, max_depth=7, min_samples_leaf=2, subsample=0.1)
    model.set_params(**parameters)
    assert model.fit(X, y).train_cost_[-1] == pytest.approx(log_loss(y, model.predict_proba(X)), rel=1e-10)


@settings(max_examples=25)
@given(
    seeds, st.sampled_from([1, 7]), st.sampled_from([8, 255]), st.sampled_from(["LogitBoost", "GentleBoost", "Tree"])
)
def test_histograms_of_a_sparse_table_give_the_dense_tables_trees(seed, min_leaf, max_bins, name):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((1500, 60)) * (rng.random((1500, 60)) < np.geomspace(0.3, 0.001, 60) * 0.7)
    X[:, ::2] = np.abs(X[:, ::2])
    y = np.digitize(X[:, :20].sum(axis=1) + rng.standard_normal(1500) / 2, [0.3, 1.2][: rng.integers(1, 3)])
    X[rng.random(1500) < 0.05, 3] = np.nan
    weights, limits = rng.integers(1, 4, 1500), {"max_depth": 4, "min_samples_leaf": min_leaf, "max_bins": max_bins}
    if name == "Tree":
        model = fb.DecisionTreeClassifier(random_state=0, **limits)
    else:
        model = getattr(fb, f"{name}Classifier")(n_estimators=3, **limits)
    expected = model.fit(X, y, weights).predict_proba(X)
    assert len(np.unique(expected[:, 0])) > 4
    with mock.patch("fastboost.trees.splitters.DenseBinTable", side_effect=AssertionError):
        np.testing.assert_allclose(model.fit(sparse.csr_array(X), y, weights).predict_proba(X), expected, atol=1e-9)


@pytest.mark.parametrize(("population", "size"), [(1, 1), (7, 7), (10, 3), (10, 8), (100, 20)])
def test_a_subsample_gives_every_row_the_same_chance(population, size):
    draws = np.array([draw_spread(seed * 0x9E3779B97F4A7C15 % 2**64, population, size) for seed in range(4000)])
    assert (np.diff(draws) > 0).all()
    np.testing.assert_allclose(np.bincount(draws.ravel(), minlength=population) / 4000, size / population, atol=0.03)


def test_bins_from_a_sample_hold_every_row_and_keep_rare_values():
    rng, n_rows = np.random.default_rng(0), 2 * SAMPLE_ROWS + 1
    X = np.column_stack([rng.lognormal(size=n_rows), np.zeros(n_rows), rng.standard_normal(n_rows)])
    X[5, 1], X[::9, 2], X[1, 2], X[2, 2] = 0.5, np.nan, np.inf, -np.inf
    bins, bin_indices = cut_features(Dataset.check(X, rng.random(n_rows) < 0.3, None), 255, 2, may_sample=True)
    assert bins.n_bins.tolist() == [255, 2, 255]
    for column, indices, start, n_bins in zip(X.T, bin_indices, bins.starts, bins.n_bins):
        present = ~np.isnan(column)
        assert (indices[~present] == n_bins).all()
        places = start + indices[present].astype(int)
        assert ((bins.lows[places] <= column[present]) & (column[present] <= bins.highs[places])).all()
    assert np.bincount(bin_indices[0]).max() < 0.01 * n_rows
