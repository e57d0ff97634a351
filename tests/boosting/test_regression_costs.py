"""The contract that every registered regression cost meets, with every optimizer. Some are written here."""

import pickle

import numpy as np
import pytest
from scipy.special import xlogy

import fastboost as fb
from fastboost.boosting.regression import Regression
from fastboost.data.dataset import Dataset
from fastboost.data.schema import Schema


class Expectile(fb.costs.RegressionCost):
    convex = True

    def value(self, y, score):
        return np.where(y > score, 0.8, 0.2) * (y - score) ** 2

    def derivative(self, y, score):
        return np.where(y > score, 0.8, 0.2) * 2 * (score - y)


class SquaredLog(fb.costs.RegressionCost):
    link, targets = "log", "positive"

    def value(self, y, score):
        return (np.log(y) - score) ** 2

    def derivative(self, y, score):
        return 2 * (score - np.log(y))


class Nesterov(fb.optimizers.Optimizer):
    """It keeps state, and reads the sums that a Newton step needs."""

    backtracks, _round = True, 0

    def momentum(self, rows):
        self._round += 1
        return 0.5 * self._round / (self._round + 3)

    def step_size(self, rows):
        return rows.descent / rows.curvature


OWN_COSTS = {"expectile": Expectile, "squared_log": SquaredLog, "low_quantile": fb.costs.Quantile(0.2)}
FORMULAS = [
    (fb.costs.SquaredError(), lambda y, p: (y - p) ** 2 / 2),
    (fb.costs.AbsoluteError(), lambda y, p: abs(y - p)),
    (fb.costs.Huber(0.7), lambda y, p: np.where(abs(y - p) < 0.7, (y - p) ** 2 / 2, 0.7 * abs(y - p) - 0.7**2 / 2)),
    (fb.costs.Quantile(0.9), lambda y, p: np.maximum(0.9 * (y - p), 0.1 * (p - y))),
    (fb.costs.Poisson(), lambda y, p: xlogy(y, y / p) - y + p),
    (fb.costs.Gamma(), lambda y, p: y / p - np.log(y / p) - 1),
    (fb.costs.Tweedie(1.25), lambda y, p: y**0.75 / (-0.25 * 0.75) + y * p**-0.25 / 0.25 + p**0.75 / 0.75),
]
every_cost = pytest.mark.parametrize("name", [*fb.costs.names("regression"), *OWN_COSTS])


@pytest.fixture(autouse=True)
def own_costs(monkeypatch):
    registry = fb.costs.regression.registry
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    for name, cost in OWN_COSTS.items():
        fb.costs.register(name)(cost)


def steady(name):
    """The cost with this name, but Huber's with a delta that does not move."""
    return fb.costs.Huber(1.5) if name == "huber" else fb.costs.get(name)


def prices(n, seed=0):
    """Positive targets, which every cost takes."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 3))
    return X, np.exp(1 + np.sin(2 * X[:, 0]) + 0.2 * X[:, 1] ** 2) * rng.gamma(30, 1 / 30, n)


def scores_of(cost, predictions):
    return np.log(predictions) if cost.link == "log" else predictions


@pytest.mark.parametrize(("cost", "formula"), FORMULAS, ids=[repr(cost) for cost, _ in FORMULAS])
def test_the_compiled_costs_follow_their_formulas(cost, formula):
    y, predictions = np.exp(np.random.default_rng(0).normal(0, 3, (2, 1001)))
    y[:10] *= cost.targets == "positive"
    np.testing.assert_allclose(cost.value(y, scores_of(cost, predictions)), formula(y, predictions), 1e-9, 1e-12)


@every_cost
def test_derivatives_match_finite_differences(name):
    cost, (y, score) = steady(name), np.random.default_rng(0).uniform(0.1, 3, (2, 200))
    for function, derivative in ((cost.value, cost.derivative), (cost.derivative, cost.second_derivative)):
        slope = (function(y, score + 1e-6) - function(y, score - 1e-6)) / 2e-6
        np.testing.assert_allclose(derivative(y, score), slope, rtol=1e-5, atol=1e-7)


@every_cost
def test_the_passes_over_the_rows_match_numpy(name):
    cost, (X, y), rng = steady(name), prices(20011), np.random.default_rng(1)
    s, first, h = rng.uniform(0.5, 1, 20011), *rng.standard_normal((2, 20011))
    optimizer = Nesterov()
    optimizer.uses_curvature = True
    rows = Regression(cost).rows(Dataset.numeric(*Schema.learn(X), y, s), optimizer, 2)
    base = rows.base_scores[0]
    if name != "huber":  # which starts from the median
        below, at, above = (s @ cost.value(y, np.full_like(y, base + shift)) for shift in (-0.02, 0, 0.02))
        assert below > at < above
    rows.propose(first, False)
    rows.aim(0.0)
    rows.step(0.7)
    rows.propose(h, False)
    rows.aim(0.5)

    scores, d = base + 0.7 * first, h + 0.5 * first
    slopes, errors = cost.derivative(y, scores), abs(y - (np.exp(scores) if cost.link == "log" else scores))
    scale = rows.total / (s @ abs(slopes))
    np.testing.assert_allclose(rows.statistics().gradient, -scale * s * slopes, rtol=1e-9, atol=1e-12)
    assert (rows.cost, rows.error) == pytest.approx((s @ cost.value(y, scores) / s.sum(), s @ errors / s.sum()))
    assert (rows.descent, rows.reach) == pytest.approx((-scale * s @ (slopes * d), abs(d).max()))
    if cost.leaf_quantile is None:
        floor = (
            cost.curvature_floor * abs(slopes) / (1 if cost.link == "log" else np.maximum(errors, rows.score_unit / 16))
        )
        assert rows.curvature == pytest.approx(
            scale * s @ (np.maximum(cost.second_derivative(y, scores), floor) * d**2)
        )
    trial = scores + 0.2 * d
    expected = s @ (cost.derivative(y, trial) * d), s @ (cost.second_derivative(y, trial) * d**2)
    assert rows.derivatives(0.2) == pytest.approx(scale * np.array(expected))
    assert rows.cost_at(0.2) == pytest.approx(s @ cost.value(y, trial) / s.sum())


@every_cost
@pytest.mark.parametrize("optimizer", [*fb.optimizers.names(), Nesterov()], ids=str)
def test_every_cost_works_with_every_optimizer(name, optimizer):
    def fitted(X, y, sample_weight=None, **settings):
        defaults = {"n_estimators": 20, "learning_rate": 0.3, "max_depth": 3, "min_samples_leaf": 1, "calibrate": False}
        return fb.AnyBoostRegressor(cost, optimizer, l2_regularization=0, **defaults | settings).fit(
            X, y, sample_weight
        )

    cost, (X, y), (X_test, y_test) = steady(name), prices(250), prices(250, 1)
    model = fitted(X, y)
    costs = [cost.value(y, scores_of(cost, stage)).mean() for stage in model.staged_predict(X)]
    np.testing.assert_allclose(model.train_cost_, costs)
    assert (np.diff(costs) < 1e-12).all()
    constant = cost.value(y_test, model.model_.base_scores[0] + 0 * y_test).mean()
    assert cost.value(y_test, scores_of(cost, model.predict(X_test))).mean() < 0.7 * constant

    warm = fitted(X, y, n_estimators=8, warm_start=True).set_params(n_estimators=20).fit(X, y)
    np.testing.assert_allclose(warm.predict(X), model.predict(X), rtol=1e-6)
    repeats = np.arange(250) % 3
    weighted, repeated = fitted(X, y, repeats), fitted(X.repeat(repeats, axis=0), y.repeat(repeats))
    np.testing.assert_allclose(weighted.predict(X[repeats > 0]), repeated.predict(X[repeats > 0]), rtol=1e-6)


@every_cost
@pytest.mark.parametrize("optimizer", ["newton", "conjugate_gradient"])
def test_neither_the_threads_nor_the_unit_of_y_matter(name, optimizer):
    """The table is large enough for histograms of rounded gradients."""

    def predictions(y, n_jobs=2):
        settings = {"n_estimators": 8, "l2_regularization": 20, "calibrate": False, "n_jobs": n_jobs}
        return fb.AnyBoostRegressor(name, optimizer, **settings).fit(X, y).predict(X)

    X, y = prices(17_000)
    y = np.round(y * 2**20) / 2**20  # so that adding 1e9 is exact
    plain = predictions(y)
    np.testing.assert_array_equal(predictions(y, n_jobs=1), plain)
    np.testing.assert_allclose(predictions(y * 1e-9) * 1e9, plain, rtol=1e-6)
    if fb.costs.get(name).link == "identity":
        np.testing.assert_allclose(predictions(y + 1e9) - 1e9, plain, atol=1e-4)


@every_cost
def test_a_model_survives_a_file_and_a_pickle(name, tmp_path):
    X, y = prices(100)
    model = fb.AnyBoostRegressor(steady(name), n_estimators=5).fit(X, y)
    model.save(tmp_path / "model.fb")
    for copy in (fb.load(tmp_path / "model.fb"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
        assert repr(copy.cost) == repr(model.cost)


@every_cost
def test_a_target_outside_the_range_is_an_error(name):
    (X, y), kind = prices(50), fb.costs.get(name).targets
    model = fb.AnyBoostRegressor(name, n_estimators=2)
    for lowest, is_allowed in ((0, kind != "positive"), (-2, kind == "any")):
        wrong = np.append(y[1:], lowest)
        if is_allowed:
            assert np.isfinite(model.fit(X, wrong).predict(X)).all()
            continue
        with pytest.raises(ValueError, match=f"needs {kind} targets, but y holds {lowest}"):
            model.fit(X, wrong)
        with pytest.raises(ValueError, match=f"y_val holds {lowest}"):
            model.fit(X, y, X_val=X, y_val=wrong)
        assert np.isfinite(model.fit(X, wrong, np.append(np.ones(49), 0)).predict(X)).all()


def test_the_two_kinds_of_cost_keep_apart(monkeypatch):
    X, y = prices(50)
    assert not set(fb.costs.names()) & set(fb.costs.names("regression"))
    with pytest.raises(ValueError, match=r"unknown regression cost 'logistic'.*squared_error"):
        fb.AnyBoostRegressor("logistic").fit(X, y)
    with pytest.raises(ValueError, match="unknown cost 'poisson'"):
        fb.AnyBoostClassifier("poisson").fit(X, y > 3)
    with pytest.raises(ValueError, match="'margin' or 'regression'"):
        fb.costs.names("classification")
    # A program may have taken one of the regression costs' names for a margin cost of its own.
    monkeypatch.setattr(fb.costs.registry, "_registered", dict(fb.costs.registry._registered))
    own = fb.costs.register("huber", fb.costs.SmoothedHinge())
    assert (fb.costs.get("huber"), type(fb.costs.get("huber", "regression"))) == (own, fb.costs.Huber)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [("Quantile", "quantile", 1), ("Quantile", "quantile", "0.5"), ("Huber", "delta", 0), ("Tweedie", "power", 2)],
)
def test_a_bad_setting_is_an_error(kind, name, value):
    with pytest.raises(ValueError, match=f"{name} must be a number in"):
        getattr(fb.costs, kind)(**{name: value})


@pytest.mark.parametrize(
    ("members", "error", "message"),
    [
        ({"link": "logit"}, ValueError, "link must be 'identity' or 'log'"),
        ({"link": "log", "leaf_quantile": 0.5}, ValueError, "leaf_quantile"),
        ({"value": lambda self, y, score: y * np.nan}, ValueError, "Broken.value returned NaN"),
        ({"derivative": fb.costs.RegressionCost.derivative}, NotImplementedError, "must define derivative"),
    ],
)
def test_a_broken_cost_is_an_error(members, error, message):
    with pytest.raises(error, match=message):
        fb.AnyBoostRegressor(type("Broken", (Expectile,), members)()).fit(*prices(50))


def test_a_subclass_that_changes_a_formula_is_obeyed():
    class Lopsided(fb.costs.SquaredError):
        value, derivative = Expectile.value, Expectile.derivative
        second_derivative = fb.costs.RegressionCost.second_derivative

    X, y = prices(200)
    ours, theirs = (fb.AnyBoostRegressor(cost, n_estimators=5).fit(X, y) for cost in (Lopsided(), Expectile()))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("optimizer", ["newton", "steepest_descent"])
@pytest.mark.parametrize("shape", ["kink", "bounded"])
def test_a_users_robust_cost_needs_no_second_derivative(shape, optimizer):
    class Robust(fb.costs.RegressionCost):
        def value(self, y, score):
            return abs(y - score) if shape == "kink" else 1 - np.exp(-((y - score) ** 2) / 20)

        def derivative(self, y, score):
            return np.sign(score - y) if shape == "kink" else (score - y) / 10 * np.exp(-((y - score) ** 2) / 20)

    (X, y), (X_test, y_test) = prices(1001), prices(500, 1)
    y[:50] = 1e6
    assert fb.AnyBoostRegressor(Robust(), optimizer).fit(X, y).score(X_test, y_test) > 0.8
