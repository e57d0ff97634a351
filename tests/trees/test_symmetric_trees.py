"""Symmetric trees, against a slow search of each level."""

import itertools

import numpy as np
import pytest
import slow
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import CLASSIFIERS, REGRESSORS, awkward_column, brief, noisy, wavy
from scipy import sparse

import fastboost as fb

seeds = st.integers(0, 2**32)
SYMMETRIC = [name for name in CLASSIFIERS + REGRESSORS if "symmetric" in getattr(fb, name)().get_params()]


def one_tree(X, y, weights=None, **parameters):
    """The first tree under the squared error, whose gradients are the targets less their mean."""
    parameters = {"min_samples_leaf": 1, "l2_regularization": 0.0, "random_state": 0} | parameters
    model = fb.AnyBoostRegressor(n_estimators=1, learning_rate=1.0, symmetric=True, **parameters)
    return model.fit(X, y, weights).model_.tree(0)


def cuts(X, gradient, hessian, l2, categorical):
    """(feature, rows that go left). Categories go alone, or as the first few by their value at the root."""
    yield from ((feature, left) for feature, left in slow.all_splits(X) if feature not in categorical)
    for feature in categorical:
        codes = np.nan_to_num(X[:, feature], nan=-1)
        members = [codes == code for code in np.unique(codes)]
        members.sort(key=lambda rows: gradient[rows].sum() / (hessian[rows].sum() + l2))
        yield from ((feature, left) for left in [*members, *np.logical_or.accumulate(members)])


def assert_best_by_levels(tree, X, y, weights=None, *, depth, l2=0.0, min_leaf=1, categorical=(), tolerance=1e-3):
    """Each level's split gains as much as any, and divides just the leaves that it helps."""
    hessian = np.ones(len(y)) if weights is None else weights
    gradient = hessian * (y - np.average(y, weights=hessian))
    slack = 1e-5 * np.sum(gradient**2 / hessian)

    def gain(rows, left):
        sides = rows[left[rows]], rows[~left[rows]]
        if min(map(len, sides)) < min_leaf:
            return 0
        first, second, whole = (gradient[part].sum() ** 2 / (hessian[part].sum() + l2) for part in (*sides, rows))
        return max(first + second - whole, 0)

    def makes(node, test):
        return node >= 0 and key(node) == test

    def key(node):
        split = tree.splits[node]
        values, places = np.unique(X[:, split["feature"]], return_inverse=True)
        return split["feature"], np.array([slow.goes_left(tree, split, x) for x in values])[places].tobytes()

    candidates, leaves = [left for _, left in cuts(X, gradient, hessian, l2, categorical)], {0: np.arange(len(y))}
    for _ in range(depth):
        best = max(sum(gain(rows, left) for rows in leaves.values()) for left in candidates)
        # A leaf may wait for a later level's split, so this level's is the best of those that come next.
        tests = {test: np.frombuffer(test[1], bool) for test in (key(node) for node in leaves if node >= 0)}
        totals = {
            test: sum(gain(rows, left) for node, rows in leaves.items() if makes(node, test))
            for test, left in tests.items()
        }
        assert max(totals.values(), default=0) == pytest.approx(best, rel=tolerance, abs=slack)
        if not totals:
            break
        left = tests[test := max(totals, key=totals.get)]
        for node in [node for node in leaves if makes(node, test)]:
            rows, split = leaves.pop(node), tree.splits[node]
            leaves[split["left"]], leaves[split["right"]] = rows[left[rows]], rows[~left[rows]]
    assert max(leaves) < 0
    for node, rows in leaves.items():
        assert tree.leaves["n_rows"][~node] == len(rows) >= min_leaf
        expected = gradient[rows].sum() / (hessian[rows].sum() + l2)
        assert tree.leaf_values()[~node, 0] == pytest.approx(expected, abs=1e-7)


def n_tests(tree):
    return len({(split["feature"], split["threshold"], split["missing_left"]) for split in tree.splits})


def assert_same_trees(model, other):
    for part in ("splits", "leaves", "values", "sets"):
        assert getattr(model.model_, part).tobytes() == getattr(other.model_, part).tobytes()


def one_hot_table(rng, n):
    """Few values and many zeros, so that features share columns of bins."""
    X = np.column_stack([np.eye(6)[rng.integers(6, size=n)], rng.integers(-1, 2, (n, 3)), rng.integers(20, size=n)])
    X[rng.random(n) < 0.1, 7] = np.nan
    return X, np.nan_to_num(X, nan=3) @ rng.standard_normal(10) + 3 * X[:, 0] * X[:, 6] + rng.standard_normal(n)


@settings(max_examples=60)
@given(seeds, st.integers(2, 5), st.sampled_from([0.0, 3.0]), st.sampled_from([1, 1, 7]), st.booleans())
def test_each_level_has_the_best_split(seed, depth, l2, min_leaf, is_weighted):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(30, 90))
    codes = np.where(rng.random(n) < rng.choice([0, 0.2]), np.nan, rng.integers(rng.integers(2, 7), size=n))
    X = np.column_stack([rng.standard_normal(n), awkward_column(rng, n), awkward_column(rng, n), codes])
    y = rng.standard_normal(n) + 2 * (X[:, 0] > 0) + np.isnan(X[:, 1]) + (codes % 2 == 1)
    weights = rng.uniform(0.2, 3, n) if is_weighted else None
    limits = {"max_depth": depth, "l2_regularization": l2, "min_samples_leaf": min_leaf}
    tree = one_tree(X, y, weights, categorical_features=[3], **limits)
    assert_best_by_levels(tree, X, y, weights, depth=depth, l2=l2, min_leaf=min_leaf, categorical=[3])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "tolerance"), [(300, 1e-3), (9000, 0.02)])  # Many rows are packed, and so rounded.
def test_features_that_share_a_column_of_bins(n, tolerance, seed):
    X, y = one_hot_table(np.random.default_rng(seed), n)
    assert_best_by_levels(one_tree(X, y, max_depth=4), X, y, depth=4, tolerance=tolerance)


@pytest.mark.parametrize("seed", range(4))
def test_a_sparse_matrix(seed):
    rng = np.random.default_rng(seed)
    X = rng.choice([-2, -1, 1, 2, 3, np.nan], (400, 30)) * (rng.random((400, 30)) < 0.04)
    X[np.isnan(X) & (rng.random(X.shape) < 0.96)] = 0
    y = np.nan_to_num(X, nan=2) @ rng.standard_normal(30) + rng.normal(0, 0.3, 400)
    tree = one_tree(sparse.csr_array(X), y, max_depth=5)
    assert_best_by_levels(tree, X, y, depth=5)
    np.testing.assert_allclose(tree.evaluate(X, 1), one_tree(X, y, max_depth=5).evaluate(X, 1), atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_table_too_wide_to_keep_its_leaves_sums(form):
    """300 leaves of 50,000 bins are more than is kept. A limit on the leaves that is never met changes no more."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 2000)) * (rng.random((300, 2000)) < (0.09 if form is sparse.csr_array else 1))
    y = X[:, :5] @ np.arange(1, 6) + rng.standard_normal(300)
    kept = one_tree(form(X), y, max_depth=3, min_samples_leaf=5)
    for n_jobs in (1, 3):
        limits = {"max_depth": 12, "max_leaf_nodes": len(kept.leaves), "min_samples_leaf": 5, "n_jobs": n_jobs}
        np.testing.assert_allclose(one_tree(form(X), y, **limits).evaluate(X, 1), kept.evaluate(X, 1), atol=1e-9)


def test_a_subsample_is_searched_alone():
    X, y = one_hot_table(np.random.default_rng(0), 400)
    tree = one_tree(X, y, max_depth=4, subsample=0.5, min_samples_leaf=8)
    counts = tree.leaves["n_rows"]
    assert counts.sum() == pytest.approx(200, abs=30)
    assert (counts >= 8).all()
    assert (counts <= np.bincount(tree.leaves_of(X, 1))).all()
    assert n_tests(tree) == 4
    assert np.var(y - tree.evaluate(X, 1)[:, 0]) < 1.5 * np.var(y - one_tree(X, y, max_depth=4).evaluate(X, 1)[:, 0])


@pytest.mark.parametrize("n_leaves", [3, 8, 11])
def test_a_limit_on_the_leaves_cuts_the_last_level_short(n_leaves):
    X, y = wavy(500)
    depth = (n_leaves - 1).bit_length()
    tree, whole = one_tree(X, y, max_leaf_nodes=n_leaves), one_tree(X, y, max_depth=depth)
    assert (len(tree.leaves), n_tests(tree)) == (min(n_leaves, len(whole.leaves)), depth)
    assert len(set(zip(tree.leaves_of(X, 1), whole.leaves_of(X, 1)))) == len(whole.leaves)


@pytest.mark.parametrize("direction", [1, -1])
def test_constraints_hold(direction):
    X, y = wavy(600)
    constraints = {"monotonic_cst": [0, direction, 0, 0], "interaction_cst": [[0, 2], [1, 3]]}
    model = fb.AnyBoostRegressor(n_estimators=60, symmetric=True, max_depth=4, **constraints).fit(X, y)
    grid = X[:20].repeat(50, axis=0)
    grid[:, 1] = np.tile(np.linspace(-3, 3, 50), 20)
    rises = direction * np.diff(model.predict(grid).reshape(20, 50))
    assert rises.min() >= -1e-12
    assert rises.max() > 0
    assert {frozenset(model.model_.tree(t).splits["feature"] % 2) for t in range(60)} == {
        frozenset([0]),
        frozenset([1]),
    }


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n_rows", "n_features"), [(40_000, 12), (1500, 300)])
def test_the_threads_change_no_bit(n_rows, n_features, form):
    X, y = noisy(n_rows, n_features)
    X = form(X * (np.abs(X) > 1.7) if form is sparse.csr_array else np.where(X > 2, np.nan, X))
    parameters = {"n_estimators": 3, "symmetric": True, "max_features": 0.7, "subsample": 0.8, "random_state": 0}
    one, *more = (fb.LogitBoostClassifier(n_jobs=n, **parameters).fit(X, y) for n in (1, 2, 5))
    for model in more:
        assert_same_trees(model, one)


@pytest.mark.parametrize(("name", "n_classes"), [*itertools.product(SYMMETRIC, [2, 3])])
def test_every_booster_that_takes_them_learns_and_goes_on(name, n_classes):
    X, y = noisy(1500, 4, n_classes=n_classes)
    model, usual = (brief(name, n_estimators=20, max_depth=4, symmetric=flag) for flag in (True, False))
    model.fit(X[:700], y[:700])
    assert max(n_tests(model.model_.tree(t)) for t in range(len(model.model_.terms))) == 4
    assert model.score(X[700:], y[700:]) > usual.fit(X[:700], y[:700]).score(X[700:], y[700:]) - 0.05
    warm = brief(name, n_estimators=8, max_depth=4, symmetric=True, warm_start=True).fit(X[:700], y[:700])
    warm.set_params(**model.get_params() | {"warm_start": True}).fit(X[:700], y[:700])
    np.testing.assert_allclose(warm.model_.scores(X, 1), model.model_.scores(X, 1), atol=1e-8)


@pytest.mark.parametrize("output", ["real", "discrete"])
@pytest.mark.parametrize("optimizer", ["steepest_descent", "newton", "conjugate_gradient"])
@pytest.mark.parametrize("cost", ["exponential", "logistic", "savage"])
def test_any_cost_and_optimizer(cost, optimizer, output):
    X, y = noisy(1500, 4)
    model, usual = (
        fb.AnyBoostClassifier(cost, optimizer, output, n_estimators=15, max_depth=3, symmetric=flag).fit(
            X[:700], y[:700]
        )
        for flag in (True, False)
    )
    assert max(n_tests(model.model_.tree(t)) for t in range(len(model.model_.terms))) == 3
    assert model.score(X[700:], y[700:]) > usual.score(X[700:], y[700:]) - 0.04


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"max_depth": 13}, "max_depth above 12"),
        ({"max_bins": None}, "max_bins=None"),
        ({"min_weight_fraction_leaf": 0.1}, "min_weight_fraction_leaf"),
        ({"criterion": "entropy"}, "criterion='entropy'"),
        ({"multi_class": "mh"}, "symmetric=True"),
        ({"estimator": fb.DecisionTreeClassifier()}, "symmetric describes the built-in learner"),
        ({"symmetric": "yes"}, "symmetric"),
    ],
    ids=str,
)
def test_settings_that_do_not_go_with_them_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        fb.GentleBoostClassifier(**{"symmetric": True} | parameters).fit(*noisy(100, 3, n_classes=3))
