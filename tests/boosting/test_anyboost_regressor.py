"""AnyBoostRegressor on awkward targets, and its options."""

import numpy as np
import pandas as pd
import pytest
from samples import data_path
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import d2_tweedie_score
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import fastboost as fb


def curve(n_rows, seed=0):
    """The third column sets the noise alone."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 3)).astype(np.float32).astype(float)
    return X, 50 + 10 * np.sin(X[:, 0]) + 3 * X[:, 1] ** 2 + (1 + X[:, 2] / 4) * rng.standard_normal(n_rows)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_checks():
    check_estimator(fb.AnyBoostRegressor(n_estimators=15, max_depth=2, min_samples_leaf=1))


@pytest.mark.parametrize(
    "limits", [{"max_depth": 1}, {"max_depth": 3, "min_samples_leaf": 20, "min_impurity_decrease": 0.05}]
)
def test_the_squared_error_gives_scikit_learns_gradient_boosting(limits):
    (X, y), weights = curve(500), np.random.default_rng(1).uniform(0.5, 2, 500)
    settings = {"learning_rate": 0.3, "n_estimators": 10} | limits
    peer = GradientBoostingRegressor(**settings)
    if peer.criterion == "friedman_mse":  # which older releases have by default, and measure otherwise
        peer.set_params(criterion="squared_error")
    ours = fb.AnyBoostRegressor(max_bins=None, **settings).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict(X), peer.fit(X, y, weights).predict(X), rtol=1e-9)


@pytest.mark.parametrize("cost", ["absolute_error", "huber"])
@pytest.mark.parametrize("outlier", [1e9, -1e99])
def test_one_wild_outlier_changes_next_to_nothing(cost, outlier):
    (X, y), (X_test, y_test) = curve(2000), curve(1000, 1)
    clean = fb.AnyBoostRegressor(cost).fit(X, y)
    y[0] = outlier
    model = fb.AnyBoostRegressor(cost).fit(X, y)
    assert abs(model.predict(X_test) - y_test).mean() < 1.02 * abs(clean.predict(X_test) - y_test).mean()
    np.testing.assert_allclose(model.feature_importances_, clean.feature_importances_, atol=0.01)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
@pytest.mark.parametrize(
    ("n_rows", "calibrate", "too_narrow"), [(1000, "auto", 0), (20_000, True, 0), (20_000, "auto", 0.01)]
)
def test_quantiles_cover_what_they_claim(share, n_rows, calibrate, too_narrow):
    """Calibration errs a little on the wide side, since its fits have fewer rows than the model's."""
    X_test, y_test = curve(20_000, 1)
    model = fb.AnyBoostRegressor(fb.costs.Quantile(share), calibrate=calibrate).fit(*curve(n_rows))
    outwards = (np.mean(y_test < model.predict(X_test)) - share) * (1 if share > 0.5 else -1)
    luck = 3 * np.sqrt(share * (1 - share) * (1 / min(n_rows, 6000) + 1 / len(y_test)))  # three standard errors
    assert -too_narrow - luck < outwards < 0.005 + luck


@pytest.mark.parametrize("name", ["airfoil", "mortgage"])
@pytest.mark.parametrize(
    "make",
    [
        lambda share: fb.AnyBoostRegressor(fb.costs.Quantile(share)),
        lambda share: fb.HistGradientBoostingRegressor("quantile", quantile=share),
    ],
)
def test_quantiles_cover_small_real_tables(name, make):
    table = pd.read_csv(data_path(f"regression/{name}.csv.gz")).sample(frac=1, random_state=0).to_numpy()
    X, y = table[:, :-1], table[:, -1]
    low, high = (make(q).fit(X[::2], y[::2]).predict(X[1::2]) for q in (0.1, 0.9))
    assert np.mean((low < y[1::2]) & (y[1::2] < high)) == pytest.approx(0.8, abs=0.07)


def test_calibration_only_shifts_the_model_and_a_warm_start_repeats_it(tmp_path):
    X, y = curve(400)
    cold, plain, warm = (fb.AnyBoostRegressor(fb.costs.Quantile(0.9), n_estimators=40) for _ in range(3))
    shift = cold.fit(X, y).predict(X) - plain.set_params(calibrate=False).fit(X, y).predict(X)
    assert (cold.shift_ > 0, plain.shift_) == (True, 0)
    np.testing.assert_allclose(shift, cold.shift_)
    warm.set_params(n_estimators=20, warm_start=True).fit(X, y).save(tmp_path / "model.fb")
    warm = fb.load(tmp_path / "model.fb").set_params(n_estimators=40).fit(X, y)
    np.testing.assert_allclose(warm.predict(X), cold.predict(X))


def test_a_low_quantile_climbs_a_long_slope():
    """Nearly all the rows lie above the first scores, so their gradients are equal."""
    X = np.random.default_rng(0).uniform(0, 5, (2000, 1))
    y = np.exp(X[:, 0])
    assert fb.AnyBoostRegressor(fb.costs.Quantile(0.05), calibrate=False).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("cost", ["absolute_error", "huber"])
def test_targets_that_mostly_equal_their_median_are_learned(cost):
    X, _ = curve(2000)
    y = 5.0 * (X[:, 0] > 1.7)
    assert fb.AnyBoostRegressor(cost).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("cost", ["poisson", "tweedie"])
@pytest.mark.parametrize("optimizer", ["newton", "conjugate_gradient"])
@pytest.mark.parametrize("learning_rate", [0.1, 1.0])
def test_many_zeros_and_a_few_huge_counts_do_not_make_a_fit_diverge(cost, optimizer, learning_rate):
    X, _ = curve(2000)
    y = np.random.default_rng(0).poisson(np.exp(X[:, 0] - 2) * (X[:, 1] > -1)).astype(float)
    y[:3] = 1e4, 1e6, 1e9
    model = fb.AnyBoostRegressor(
        cost, optimizer, learning_rate=learning_rate, n_estimators=200, early_stopping=False
    ).fit(X, y)
    assert (np.diff(model.train_cost_) <= 1e-9 * model.train_cost_[0]).all()
    assert model.train_cost_[-1] < 0.05 * model.train_cost_[0]
    assert 0 <= model.predict(curve(2000, 1)[0]).min() <= model.predict(X).max() < 2e9


@pytest.mark.parametrize("cost", ["squared_error", "quantile", "huber", "poisson", "gamma"])
def test_a_constant_target_is_met_without_a_warning(cost):
    X, _ = curve(70)
    np.testing.assert_allclose(fb.AnyBoostRegressor(cost).fit(X, np.full(70, 0.1)).predict(X), 0.1, rtol=1e-15)


def test_a_fit_that_gets_nowhere_warns():
    X, y = curve(200)
    with pytest.warns(UserWarning, match="predicts a constant"):
        fb.AnyBoostRegressor().fit(0 * X, y)
    with pytest.warns(UserWarning, match="lower learning_rate"):
        fb.AnyBoostRegressor(optimizer="steepest_descent", learning_rate=3, n_estimators=5).fit(X, y)


@pytest.mark.parametrize("cost", ["squared_error", "huber", "poisson"])
@pytest.mark.parametrize("tol", [0, 1e-4])
def test_early_stopping_keeps_the_same_round_in_any_unit(cost, tol):
    X, y = curve(400)
    model = fb.AnyBoostRegressor(cost, n_estimators=1000, early_stopping=True, tol=tol, random_state=0)
    rounds = {model.fit(X, y * unit).n_estimators_ for unit in (1e-9, 1e9, 1)}
    assert (len(rounds), model.stop_reason_) == (1, "early_stopping")
    assert model.score(*curve(500, 1)) > 0.95


def test_validation_rows_record_their_own_cost_and_error():
    (X, y), (X_val, y_val) = curve(300), curve(200, 1)
    model = fb.AnyBoostRegressor("poisson", "conjugate_gradient", n_estimators=10).fit(X, y, X_val=X_val, y_val=y_val)
    stages = np.array(list(model.staged_predict(X_val)))
    np.testing.assert_allclose(model.validation_cost_, fb.costs.Poisson().value(y_val, np.log(stages)).mean(axis=1))
    np.testing.assert_allclose(model.validation_error_, abs(stages - y_val).mean(axis=1))


def test_a_warm_start_from_a_base_score_of_zero_keeps_it():
    X, y = curve(301)
    y -= np.median(y)
    model = fb.AnyBoostRegressor("absolute_error", n_estimators=5, warm_start=True).fit(X, y)
    model.set_params(n_estimators=10).fit(X, y + 3)
    assert model.train_cost_[-1] == pytest.approx(abs(model.predict(X) - y - 3).mean())


@pytest.mark.parametrize("cost", ["squared_error", "absolute_error"])
def test_leaves_come_from_the_rows_that_were_drawn(cost):
    X, y = np.repeat([[0.0], [1.0]], 50, axis=0), np.arange(100.0) ** 2
    settings = {"n_estimators": 1, "learning_rate": 1, "max_depth": 1, "subsample": 0.5}
    leaves = [
        fb.AnyBoostRegressor(cost, random_state=seed, **settings).fit(X, y).predict([[1]])[0] for seed in range(6)
    ]
    assert len(set(leaves)) > 1
    np.testing.assert_allclose(leaves, y[50:].mean(), rtol=0.1)


@pytest.mark.parametrize("cost", ["squared_error", "absolute_error", "huber", "poisson"])
def test_any_regressor_can_be_the_learner(cost):
    X, _ = curve(300)
    line = 2 + X @ [0.3, -0.2, 0.1]
    y = 1e-6 * (np.exp(line) if cost == "poisson" else line)
    model = fb.AnyBoostRegressor(cost, estimator=Ridge(), learning_rate=0.5, n_estimators=25).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, rtol=0.01)


def test_scikit_learns_tree_as_the_learner_is_grown_by_our_kernels():
    X, y = curve(300)
    given = fb.AnyBoostRegressor("huber", estimator=DecisionTreeRegressor(max_depth=2), n_estimators=5).fit(X, y)
    built_in = fb.AnyBoostRegressor("huber", max_depth=2, min_samples_leaf=1, n_estimators=5).fit(X, y)
    np.testing.assert_array_equal(given.predict(X), built_in.predict(X))


@pytest.mark.parametrize(
    ("settings", "factor", "message"),
    [
        ({"cost": "poisson"}, 0, "mean of y must be above 0"),
        ({"estimator": DecisionTreeRegressor(criterion="poisson")}, 1, "criterion='poisson'"),
        ({"estimator": Ridge(), "l2_regularization": 1}, 1, "needs the built-in learner"),
        ({"calibrate": True}, 1, "calibrate"),
        ({"optimizer": fb.optimizers.SteepestDescent("adaboost")}, 1, "AdaBoost's step"),
    ],
)
def test_what_cannot_be_fitted_is_an_error(settings, factor, message):
    X, y = curve(50)
    with pytest.raises(ValueError, match=message):
        fb.AnyBoostRegressor(**settings).fit(X, y * factor)


@pytest.mark.parametrize(("cost", "power"), [("poisson", 1), ("tweedie", 1.5)])
def test_rare_counts_and_claims_are_predicted_better_than_by_their_mean(cost, power):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((12_000, 5))
    y = rng.poisson(0.07 * np.exp(X[:, 0]))
    y = y if cost == "poisson" else rng.gamma(y, 1000)
    predicted = fb.AnyBoostRegressor(cost, random_state=0).fit(X[:2000], y[:2000]).predict(X[2000:])
    assert d2_tweedie_score(y[2000:], predicted, power=power) > 0.05
