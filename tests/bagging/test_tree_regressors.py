"""Regression trees, and the ensembles that average them or take their median."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import brief, noisy, wavy
from scipy import sparse
from sklearn import tree
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import check_estimator

import fastboost as fb
from fastboost.model.ensemble import Model

BAGGED = ["BaggingRegressor", "RandomForestRegressor", "ExtraTreesRegressor"]
NAMES = ["DecisionTreeRegressor", *BAGGED, "AdaBoostRegressor"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", NAMES)
def test_scikit_learns_checks(name):
    excused = {f"check_sample_weight_equivalence_on_{kind}_data": "drawn" for kind in ("dense", "sparse")}
    check_estimator(brief(name, n_estimators=5), expected_failed_checks=None if "Decision" in name else excused)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize(
    "limits",
    [{"max_depth": 4}, {"max_leaf_nodes": 12}, {"ccp_alpha": 0.01}, {"min_impurity_decrease": 0.01}],
    ids=lambda limits: next(iter(limits)),
)
def test_exact_trees_equal_scikit_learns(criterion, n_outputs, limits):
    (X, y), rng = wavy(300), np.random.default_rng(0)
    y = np.squeeze(np.exp(y[:, None] / 4 + X[:, :n_outputs] / 3))
    weights = rng.uniform(0.5, 2, len(y))
    settings = {"criterion": criterion, "min_samples_leaf": 8} | limits
    ours = fb.DecisionTreeRegressor(max_bins=None, **settings).fit(X, y, weights)
    theirs = tree.DecisionTreeRegressor(random_state=0, **settings).fit(X, y, weights)
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 2
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_the_unit_and_the_origin_of_y_do_not_matter(name, unit, offset):
    (X, y), new = wavy(400), wavy(400, seed=1)[0]
    y = np.round(y * 2**20) / 2**20  # so that adding the offset loses nothing
    plain, moved = (brief(name).fit(X, targets).predict(new) for targets in (y, unit * y + offset))
    np.testing.assert_allclose((moved - offset) / unit, plain, atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_a_row_of_weight_zero_changes_nothing(name):
    X, y = wavy(300)
    without = brief(name).fit(X[1:], y[1:])
    y[0], weights = 1e9, np.arange(300) > 0
    np.testing.assert_array_equal(brief(name).fit(X, y, weights).predict(X), without.predict(X))


@pytest.mark.parametrize("name", NAMES)
def test_threads_change_no_bit(name):
    X, y = wavy(10_000)
    one, three = (brief(name, n_estimators=3, n_jobs=n_jobs).fit(X, y).predict(X) for n_jobs in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("name", NAMES)
def test_frames_with_text_and_nan_are_learned_and_saved(name, tmp_path):
    rng = np.random.default_rng(0)
    towns, x, is_missing = rng.integers(4, size=600), rng.random(600), rng.random(600) < 0.3
    X = pd.DataFrame({"town": np.array([*"abcd"])[towns], "x": np.where(is_missing, np.nan, x)})
    y = 3 * (towns % 2) + np.where(is_missing, -2, x)
    model = brief(name).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.98
    model.save(tmp_path / "model")
    for copy in (fb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))


@pytest.mark.parametrize("name", NAMES)
def test_sparse_rows_are_learned_and_predicted_as_dense_ones(name):
    X = wavy(900, 6)[0]
    X[abs(X) < 1.3] = 0
    y = X[:, 0] - X[:, 1]
    model = brief(name).fit(sparse.csr_array(X[:600]), y[:600])
    assert model.score(X[600:], y[600:]) > 0.75
    np.testing.assert_array_equal(model.predict(sparse.csc_array(X)), model.predict(X))


@pytest.mark.parametrize("name", NAMES[1:])
def test_a_warm_start_ends_where_one_fit_does(name):
    X, y = wavy(600)
    warm = brief(name, n_estimators=5, warm_start=True).fit(X, y).set_params(n_estimators=12).fit(X, y)
    cold = brief(name).fit(X, y)
    np.testing.assert_array_equal(warm.predict(X), cold.predict(X))
    np.testing.assert_allclose(warm.feature_importances_, cold.feature_importances_)
    with pytest.raises(ValueError, match=r"y has 2 columns|1d array"):
        warm.set_params(n_estimators=13).fit(X, np.c_[y, y])


@pytest.mark.parametrize("name", BAGGED)
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_out_of_bag_estimates_follow_from_the_members(name, n_outputs):
    X, y = wavy(200)
    y = y if n_outputs == 1 else np.c_[y, X[:, 0]]
    with pytest.warns(UserWarning, match="rows were in every bag"):
        model = brief(name, n_estimators=6, bootstrap=True, oob_score=True).fit(X, y)
    values = np.array([member.predict(X).reshape(200, -1) for member in model.estimators_])
    drawn = np.array([np.isin(np.arange(200), rows) for rows in model.estimators_samples_])[..., None]
    with np.errstate(invalid="ignore"):
        inside, outside = (np.cumsum(values * flags, 0) / np.cumsum(flags, 0) for flags in (drawn, ~drawn))
    known = ~drawn.all(axis=0).ravel()
    np.testing.assert_allclose(model.predict(X), values.mean(axis=0).reshape(y.shape))
    np.testing.assert_allclose(model.in_bag_predict(X), inside[-1].reshape(y.shape))
    np.testing.assert_allclose(model.oob_prediction_, outside[-1].reshape(y.shape))
    np.testing.assert_allclose(model.oob_error_curve_, np.nanmean((outside - y.reshape(200, -1)) ** 2, axis=(1, 2)))
    assert model.oob_score_ == pytest.approx(r2_score(y[known], outside[-1][known]))
    with pytest.warns(UserWarning, match="rows were in every bag"):
        model.set_params(oob_score=mean_absolute_error).fit(X, y)
    assert model.oob_score_ == pytest.approx(mean_absolute_error(y[known], outside[-1][known]))


@pytest.mark.parametrize("base", [None, LinearRegression()], ids=repr)
def test_shuffling_a_column_costs_twice_the_variance_that_it_explains(base):
    X = wavy(2000, 3)[0]
    y = 2 * X[:, 0] + X[:, 1]
    rises = fb.BaggingRegressor(base, random_state=0).fit(X, y).oob_permutation_importance(X, y)
    np.testing.assert_allclose(rises, [8, 2, 0], rtol=0.1, atol=0.01)


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestRegressor"])
def test_the_criterion_is_checked(name):
    X, y = wavy(50)
    with pytest.raises(ValueError, match="of y are negative"):
        brief(name, criterion="poisson").fit(X, y)
    with pytest.raises(ValueError, match="Sum of y is not positive"):
        brief(name, criterion="poisson").fit(X, np.maximum(y, 0), sample_weight=y < 0)
    with pytest.raises(ValueError, match="'criterion' parameter"):
        brief(name, criterion="gini").fit(X, y)
    with pytest.warns(FutureWarning, match="friedman_mse"):
        old = brief(name, criterion="friedman_mse").fit(X, y)
    np.testing.assert_array_equal(old.predict(X), brief(name).fit(X, y).predict(X))


def test_a_poisson_forest_copes_with_bags_of_zeros():
    X, y = wavy(40)[0], np.eye(40)[0]
    forest = fb.RandomForestRegressor(20, criterion="poisson", random_state=0).fit(X, y)
    means = [y[rows].mean() for rows in forest.estimators_samples_]
    assert 0 in means
    fitted = [member.predict(X[rows]).mean() for member, rows in zip(forest, forest.estimators_samples_)]
    np.testing.assert_allclose(fitted, means)


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize("method", ["Bagging", "AdaBoost"])
def test_scikit_learns_extra_trees_run_on_our_kernels(task, method, tmp_path):
    X, y = noisy(300, 4)
    ours = getattr(fb, f"DecisionTree{task}")(splitter="random", max_depth=3)
    theirs = getattr(tree, f"ExtraTree{task}")(max_features=None, max_depth=3)
    best = getattr(fb, f"DecisionTree{task}")(max_depth=3)
    ours, theirs, best = (brief(method + task, estimator=base).fit(X, y) for base in (ours, theirs, best))
    assert isinstance(theirs.model_, Model)
    np.testing.assert_array_equal(ours.model_.splits, theirs.model_.splits)
    roots = [{model.model_.tree(t).splits["threshold"][0] for t in range(len(model))} for model in (ours, best)]
    assert len(roots[0]) == len(ours) > 1
    assert not roots[0] & roots[1]
    theirs.save(tmp_path / "model")
    assert fb.load(tmp_path / "model").estimator.splitter == "random"


@pytest.mark.parametrize("base", [LinearRegression(), KNeighborsRegressor(3)], ids=repr)
def test_bagging_of_any_regressor_averages_copies_fitted_to_their_bags(base):
    X, y = wavy(150)
    y = np.c_[y, X[:, 1]]
    model = fb.BaggingRegressor(base, 4, max_features=3, random_state=0).fit(X, y)
    bags = zip(model.estimators_samples_, model.estimators_features_)
    expected = [base.fit(X[rows][:, columns], y[rows]).predict(X[:, columns]) for rows, columns in bags]
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), np.mean(expected, axis=0))
