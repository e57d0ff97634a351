"""The grower on numeric targets, and with random thresholds, against brute force."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import awkward_column
from scipy import sparse, special, stats
from slow import assert_greedy, nodes_with_rows

import fastboost as fb

seeds = st.integers(0, 2**32)
CRITERIA = ["squared_error", "poisson", "absolute_error"]


def median(y, weights):
    y, below = np.sort(y), np.cumsum(weights[np.argsort(y)])
    return (y[np.searchsorted(2 * below, below[-1])] + y[np.searchsorted(2 * below, below[-1], "right")]) / 2


def leaf_values(y, weights, criterion):
    if criterion == "absolute_error":
        return np.array([median(column, weights) for column in y.T])
    return np.average(y, axis=0, weights=weights)


def error(y, weights, criterion):
    values = leaf_values(y, weights, criterion)
    if criterion == "poisson":  # a leaf of zeros is not allowed
        return (weights @ special.xlogy(y, y / values)).sum() if values.all() else math.inf
    return (weights @ np.abs(y - values) ** (1 + (criterion == "squared_error"))).sum()


def table(rng, n, search):
    """The rows, and the form in which the tree gets them."""
    X = np.column_stack([awkward_column(rng, n) for _ in range(rng.integers(1, 5))] + [rng.random(n)] * int(n > 255))
    if search != "sparse":
        return X, X
    X[rng.random(X.shape) < 0.4] = 0
    return X, sparse.hstack([sparse.csr_array(X), sparse.csr_array((n, 200))])


@pytest.mark.parametrize("search", ["bins", "sorted", "sparse"])
@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=10)
@given(seed=seeds)
def test_trees_are_greedy_at_every_node(search, criterion, seed):
    rng = np.random.default_rng(seed)
    n, min_leaf = (260, 40) if search == "sorted" else (rng.choice([3, 15, 50]), int(rng.choice([1, 1, 4])))
    X, given = table(rng, n, search)
    y = rng.exponential(2, (n, rng.choice([1, 1, 2, 5]))).round(rng.choice([0, 9]))
    y[0] += 1
    weights = [np.ones(n), rng.uniform(0.1, 2, n)][rng.integers(2)]
    model = fb.DecisionTreeRegressor(criterion=criterion, min_samples_leaf=min_leaf, max_bins=None)
    assert_greedy(
        model.fit(given, y, weights).model_.tree(0),
        X,
        lambda rows: -error(y[rows], weights[rows], criterion),
        lambda rows: leaf_values(y[rows], weights[rows], criterion),
        min_leaf,
        math.inf,
        lambda rows, best: (y[rows] == y[rows[0]]).all() or best == -math.inf,
    )


@pytest.mark.parametrize("max_bins", [255, None])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_a_far_group_and_a_wild_outlier_leave_the_other_rows_splits_alone(max_bins, n_outputs):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 200 if max_bins else 10**6, (3000, 3)) / 1.0
    y = (np.sin(X[:, :n_outputs] / X.max() * 5) + rng.random((3000, 1))).round(3)
    alone = fb.DecisionTreeRegressor(min_samples_split=100, max_bins=max_bins).fit(X, y)
    groups = np.repeat([0.0, 1.0, 2.0], [3000, 3000, 1])[:, None]
    whole = np.hstack([np.vstack([X, X, X[:1]]), groups])
    model = fb.DecisionTreeRegressor(min_samples_split=100, max_bins=max_bins)
    model.fit(whole, np.vstack([y, y + 1e9, np.full_like(y[:1], 1e30)]))
    np.testing.assert_allclose(model.predict(whole[:3000]), alone.predict(X), atol=1e-12)
    np.testing.assert_allclose(model.predict(whole[3000:6000]) - 1e9, alone.predict(X), atol=1e-6)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_categories_and_their_missing_values_are_parted(criterion, splitter):
    rng = np.random.default_rng(0)
    ids, means = rng.integers(0, 7, 700), np.array([5.0, 1, 9, 2, 8, 3, 7])
    frame = pd.DataFrame({"kind": np.array([*"abcdef", None])[ids]})
    model = fb.DecisionTreeRegressor(criterion=criterion, splitter=splitter, random_state=0).fit(frame, means[ids])
    assert model.get_n_leaves() == 7
    np.testing.assert_array_equal(model.predict(frame), means[ids])
    if splitter == "best":
        stump = fb.DecisionTreeRegressor(criterion=criterion, max_depth=1).fit(frame, means[ids] + 20 * (ids % 2))
        assert len(set(zip(stump.predict(frame), ids % 2))) == 2


@pytest.mark.parametrize("search", ["bins", "sorted", "sparse"])
@pytest.mark.parametrize("criterion", ["gini", *CRITERIA])
@settings(max_examples=12)
@given(seed=seeds)
def test_random_thresholds_part_all_distinct_rows_as_prediction_does(search, criterion, seed):
    rng = np.random.default_rng(seed)
    X, given = table(rng, n := rng.choice([5, 60, 270]), search)
    y = rng.integers(1, 7, n)
    kind = fb.DecisionTreeClassifier if criterion == "gini" else fb.DecisionTreeRegressor
    bins = int(rng.choice([4, 255])) if search == "bins" else None
    tree = kind(criterion=criterion, splitter="random", max_bins=bins, random_state=seed).fit(given, y).model_.tree(0)
    for node, rows, _, _ in nodes_with_rows(tree, X):
        if node < 0:
            assert tree.leaves["n_rows"][~node] == len(rows)
            assert len(set(y[rows])) == 1 or np.array_equal(X[rows], X[rows[:1].repeat(len(rows))], equal_nan=True)


@pytest.mark.parametrize(
    ("criterion", "n_rows"), [("squared_error", 30), ("squared_error", 300), ("absolute_error", 30)]
)
def test_random_thresholds_are_even_over_the_range_of_values(criterion, n_rows):
    x = np.linspace(0, 1, n_rows) ** 3 * 8 - 2
    model = fb.DecisionTreeRegressor(criterion=criterion, splitter="random", max_depth=1)
    drawn = [model.set_params(random_state=k).fit(x[:, None], x).model_.splits["threshold"][0] for k in range(200)]
    assert stats.kstest(drawn, stats.uniform(-2, 8).cdf).pvalue > 0.01


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_threads_give_the_same_bits(criterion, splitter):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6000, 4))
    y, weights = np.exp(X[:, :2] + rng.random((6000, 2))), rng.random(6000)
    for targets in (y, y[:, 0]):
        model = fb.DecisionTreeRegressor(criterion=criterion, splitter=splitter, max_depth=9, random_state=0)
        one, many = (model.set_params(n_jobs=n).fit(X, targets, weights).model_ for n in (1, 3))
        assert one.splits.tobytes() == many.splits.tobytes()
        np.testing.assert_array_equal(one.values, many.values)


def test_a_forest_on_a_small_table_loses_nothing_to_bins():
    x = np.random.default_rng(0).uniform(-100, 100, (600, 1))
    forests = (fb.RandomForestRegressor(5, max_bins=bins, random_state=0) for bins in (255, None))
    default, exact = (forest.fit(x[:400], np.sin(x[:400, 0])).predict(x[400:]) for forest in forests)
    np.testing.assert_array_equal(default, exact)


def test_mostly_equal_targets_grow_no_chain_under_the_absolute_error():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1000, 4))
    y = rng.poisson(0.1 * np.exp(X[:, 3]))
    model = fb.DecisionTreeRegressor(criterion="absolute_error", random_state=0).fit(X, y)
    assert model.get_depth() < 60
    np.testing.assert_array_equal(model.predict(X), y)
