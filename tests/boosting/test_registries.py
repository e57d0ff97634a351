"""Contracts that every registered cost and optimizer meets, two written here among them."""

import pickle

import numpy as np
import pytest
from samples import disc, noisy

import fastboost as fb
from fastboost.rows import MarginRows


@fb.costs.register("test_softplus_squared")
class SoftplusSquared(fb.costs.MarginCost):
    def value(self, margin):
        return np.logaddexp(0, -margin) ** 2

    def derivative(self, margin):
        return -2 * np.logaddexp(0, -margin) * np.exp(-np.logaddexp(0, margin))


@fb.optimizers.register("test_heavy_ball")
class HeavyBall(fb.optimizers.Optimizer):
    def momentum(self, rows):
        return 0.3

    def step_size(self, rows):
        return fb.optimizers.line_search(rows)


def sigma(v):
    return np.exp(-np.logaddexp(0, -v))


FORMULAS = {
    "exponential": lambda m: np.exp(-m),
    "logistic": lambda m: np.logaddexp(0, -m),
    "madaboost": lambda m: np.where(m < 0, 1 - m, np.exp(-m)),
    "squared": lambda m: (1 - m) ** 2 / 2,
    "squared_hinge": lambda m: np.maximum(0, 1 - m) ** 2 / 2,
    "smoothed_hinge": lambda m: np.where(m < 0, 0.5 - m, np.maximum(0, 1 - m) ** 2 / 2),
    "savage": lambda m: sigma(-2 * m) ** 2,
    "sigmoid": lambda m: 2 * sigma(-2 * m),
}
every_cost = pytest.mark.parametrize("cost", fb.costs.names())


@pytest.mark.parametrize("name", FORMULAS)
def test_compiled_costs_match_their_formulas(name):
    m = np.concatenate([np.linspace(-40, 40, 4001), [-1e-20, 1e-20]])
    np.testing.assert_allclose(fb.costs.get(name).value(m), FORMULAS[name](m), rtol=2e-14)


@every_cost
def test_derivatives_match_finite_differences(cost):
    cost, m = fb.costs.get(cost), np.linspace(-4, 4, 100) + 0.003
    for function, derivative in [(cost.value, cost.derivative), (cost.derivative, cost.second_derivative)]:
        np.testing.assert_allclose((function(m + 1e-4) - function(m - 1e-4)) / 2e-4, derivative(m), atol=1e-5)


@pytest.mark.parametrize("cost", [name for name in fb.costs.names() if name != "sigmoid"])
def test_link_gives_back_the_frequency_whose_cost_a_score_minimises(cost):
    cost, scores = fb.costs.get(cost), np.linspace(-3, 3, 60001)
    for frequency in (0.1, 0.35, 0.8):
        best = scores[np.argmin(frequency * cost.value(scores) + (1 - frequency) * cost.value(-scores))]
        assert cost.link.probabilities(np.array([[best]]))[0] == pytest.approx([1 - frequency, frequency], abs=2e-4)


@every_cost
def test_row_kernels_match_numpy(cost):
    rng, cost = np.random.default_rng(0), fb.costs.get(cost)
    y, s = rng.choice([-1, 1], 20011).astype(np.int8), rng.uniform(0.5, 1, 20011)
    first, h = rng.standard_normal((2, 20011))
    rows = MarginRows(y, s, cost, curvature=True, memory=True, n_threads=2)
    rows.propose(first, False)
    rows.aim(0.0)
    rows.step(0.7)
    rows.propose(h, False)
    rows.aim(0.5)
    m, d = 0.7 * y * first, h + 0.5 * first
    r = -s * y * cost.derivative(m)
    q = np.maximum(s * cost.second_derivative(m), cost.curvature_floor * np.abs(r))
    np.testing.assert_allclose(rows.statistics().gradient, r, rtol=1e-13)
    assert (rows.cost, rows.error) == pytest.approx((s @ cost.value(m) / s.sum(), s @ (m < 0) / s.sum()))
    assert (rows.descent, rows.curvature, rows.reach) == pytest.approx((r @ d, q @ d**2, np.abs(d).max()))
    assert (rows.agreeing - rows.differing, rows.inner("hypothesis", "direction")) == pytest.approx(
        (r @ h, s @ (h * d))
    )
    assert rows.inner("gradient", "previous_gradient") == pytest.approx(-r @ y * cost.derivative(np.zeros(1))[0])
    trial = m + 0.2 * y * d
    expected = s @ (cost.derivative(trial) * y * d), s @ (cost.second_derivative(trial) * d**2)
    assert rows.derivatives(0.2) == pytest.approx(expected)


@every_cost
def test_line_search_stops_at_the_first_minimum(cost):
    X, y = noisy(3000, 3)
    rows = MarginRows(2 * y.astype(np.int8) - 1, None, fb.costs.get(cost))
    rows.propose(np.clip(X[:, 0].astype(float) + X[:, 1] ** 2 - 0.8, -2, 2), False)
    rows.aim(0.0)
    step = fb.optimizers.line_search(rows)
    assert all(rows.derivatives(share * step)[0] < 0 for share in np.linspace(0, 0.999, 30))
    assert abs(rows.derivatives(step)[0]) < 1e-9 * rows.total or step == fb.optimizers.MAX_MOVE / 2


@every_cost
@pytest.mark.parametrize("optimizer", fb.optimizers.names())
@pytest.mark.parametrize("output", ["discrete", "real"])
def test_every_cell_works(cost, optimizer, output):
    def fitted(X, y, sample_weight=None, n_estimators=40, **settings):
        return fb.AnyBoostClassifier(cost, optimizer, output, n_estimators=n_estimators, **settings).fit(
            X, y, sample_weight
        )

    X, y = disc(300)
    y ^= np.arange(300) % 13 == 0
    model = fitted(X, y)
    scores = model.decision_function(X)
    assert model.score(X, y) > 0.8
    assert (np.diff(model.train_cost_[fb.costs.get(cost).warm_up :]) < 1e-12).all()
    staged = np.array(list(model.staged_decision_function(X)))
    np.testing.assert_allclose(staged[-1], scores, atol=1e-9)
    np.testing.assert_allclose(model.train_cost_, fb.costs.get(cost).value(staged * (2 * y - 1)).mean(axis=1))
    np.testing.assert_allclose(model.train_error_, ((staged > 0) != y).mean(axis=1))
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), scores)

    resumed = fitted(X, y, n_estimators=7, warm_start=True).set_params(n_estimators=25).fit(X, y)
    np.testing.assert_allclose(resumed.decision_function(X), staged[min(25, len(staged)) - 1], atol=1e-7)
    counts = np.arange(300) % 3
    repeated = fitted(X.repeat(counts, axis=0), y.repeat(counts), n_estimators=15)
    np.testing.assert_allclose(fitted(X, y, counts, 15).decision_function(X), repeated.decision_function(X), atol=1e-9)


def test_a_subclass_of_a_compiled_cost_is_honoured():
    class Doubled(fb.costs.Logistic):
        def value(self, margin):
            return 2 * super().value(margin)

    X, y = disc(100)
    plain, doubled = (fb.AnyBoostClassifier(cost, n_estimators=3).fit(X, y) for cost in ("logistic", Doubled()))
    np.testing.assert_allclose(doubled.train_cost_, 2 * plain.train_cost_)


def test_faults_in_a_python_cost_are_raised():
    class Broken(SoftplusSquared):
        def derivative(self, margin):
            return margin * np.nan

    with pytest.raises(ValueError, match="Broken.derivative returned NaN"):
        fb.AnyBoostClassifier(Broken()).fit(*disc(50))
    with pytest.raises(NotImplementedError, match="must define derivative"):
        fb.AnyBoostClassifier(fb.costs.MarginCost()).fit(*disc(50))


def test_registry_refuses_taken_names_and_strangers():
    with pytest.raises(ValueError, match="is taken"):
        fb.costs.register("logistic", SoftplusSquared)
    with pytest.raises(TypeError, match="must derive from Optimizer"):
        fb.optimizers.register("stranger", SoftplusSquared)
