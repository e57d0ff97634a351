"""AdaBoost.R2 and its kernels, beside plain NumPy."""

import dataclasses

import numpy as np
import pytest
from samples import wavy
from scipy import stats
from sklearn import ensemble
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import fastboost as fb
from fastboost._core.costs.r2_weights import R2Weights
from fastboost._core.predict.median import weighted_medians

LOSSES = {"linear": lambda r: r, "square": np.square, "exponential": lambda r: 1 - np.exp(-r)}


def slow_medians(values, weights):
    order = np.argsort(values, axis=1)
    middle = (np.cumsum(weights[order], axis=1) >= weights.sum() / 2).argmax(axis=1)
    return np.sort(values, axis=1)[np.arange(len(values)), middle]


@pytest.mark.parametrize("seed", range(40))
def test_the_median_kernel_equals_a_sort(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((rng.integers(1, 700), rng.integers(1, 60))).round(rng.integers(3))
    values[rng.random(values.shape) < 0.02] = rng.choice([-np.inf, np.inf])
    weights = rng.integers(1, rng.choice([2, 4, 1000]), values.shape[1]).astype(float)  # Halves are often met exactly.
    expected = slow_medians(values, weights)
    values[0, -1] = expected[0] = np.nan
    np.testing.assert_array_equal(weighted_medians(values.copy("CF"[seed % 2]), weights, 1 + seed % 3), expected)


@pytest.mark.parametrize("n_rows", [1, 5, 256, 257, 9000])
def test_rows_are_drawn_in_proportion_to_their_weights(n_rows):
    rng = np.random.default_rng(n_rows)
    weights = rng.uniform(0.2, 2, n_rows) * np.linspace(1, 3, n_rows) * (np.arange(n_rows) % 7 != 4)
    rows = R2Weights(np.zeros(n_rows), weights, "linear", 2)
    counts = np.array([rows.draw(rng).copy() for _ in range(200)])
    assert (counts.sum(axis=1) == n_rows).all()
    assert not counts[:, weights == 0].any()
    expected = 200 * n_rows * weights[weights > 0] / weights.sum()
    misfit = ((counts.sum(axis=0)[weights > 0] - expected) ** 2 / expected).sum()
    assert n_rows == 1 or 0.001 < stats.chi2.cdf(misfit, len(expected) - 1) < 0.999


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("base", [None, fb.DecisionTreeRegressor(max_depth=1), KNeighborsRegressor()], ids=repr)
def test_the_weights_and_predictions_follow_druckers_rules(loss, base):
    X, y = wavy(450)
    sample_weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = fb.AdaBoostRegressor(base, n_estimators=10, learning_rate=0.7, loss=loss, random_state=0)
    values = np.transpose([member.predict(X) for member in model.fit(X, y, sample_weight).estimators_])
    weights, errors, steps = sample_weight, [], []
    for residuals in abs(values.T - y):
        losses = LOSSES[loss](residuals / residuals.max())
        errors.append(np.average(losses, weights=weights))
        beta = errors[-1] / (1 - errors[-1])
        weights = weights * beta ** (0.7 * (1 - losses))
        steps.append(-0.7 * np.log(beta))
    np.testing.assert_allclose(model.estimator_errors_, errors)
    np.testing.assert_allclose(model.estimator_weights_, steps)
    stages = np.array([slow_medians(values[:, :n], np.array(steps[:n])) for n in range(1, 11)])
    np.testing.assert_array_equal(list(model.staged_predict(X)), stages)
    np.testing.assert_array_equal(model.predict(X), stages[-1])
    np.testing.assert_allclose(model.train_cost_, np.average((stages - y) ** 2, axis=1, weights=sample_weight))
    np.testing.assert_allclose(model.train_error_, np.average(abs(stages - y), axis=1, weights=sample_weight))


def test_it_predicts_as_well_as_scikit_learns():
    (X, y), (new, truth) = wavy(1000), wavy(3000, seed=1)
    ours, theirs = (
        np.mean([library.AdaBoostRegressor(random_state=seed).fit(X, y).score(new, truth) for seed in range(3)])
        for library in (fb, ensemble)
    )
    assert ours == pytest.approx(theirs, abs=0.01)


def test_many_rows_are_predicted_block_by_block(monkeypatch):
    X, y = wavy(700)
    model = fb.AdaBoostRegressor(n_estimators=9, random_state=0).fit(X, y)
    whole = model.predict(X)
    monkeypatch.setattr("fastboost.model.median._BLOCK_CELLS", 1)
    np.testing.assert_array_equal(model.predict(X), whole)


def test_a_perfect_learner_or_a_poor_one_ends_the_fit():
    X = np.arange(100.0)[:, None] % 2
    perfect = fb.AdaBoostRegressor(random_state=0).fit(X, X[:, 0])
    assert (perfect.stop_reason_, perfect.n_estimators_, perfect.score(X, X[:, 0])) == ("perfect_fit", 1, 1)
    with pytest.warns(UserWarning, match="only one"):
        poor = fb.AdaBoostRegressor(DummyRegressor(strategy="constant", constant=0.5)).fit(X, X[:, 0])
    assert (poor.stop_reason_, *poor.estimator_errors_, poor.predict(X)[0]) == ("no_edge", pytest.approx(1), 0.5)


@pytest.mark.parametrize("scoring", ["loss", "neg_mean_squared_error"])
def test_early_stopping_watches_the_median(scoring):
    (X, y), (X_val, y_val) = wavy(300), wavy(200, seed=1)
    model = fb.AdaBoostRegressor(n_estimators=500, n_iter_no_change=3, scoring=scoring, random_state=0)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    errors = [np.mean((stage - y_val) ** 2) for stage in model.staged_predict(X_val)]
    np.testing.assert_allclose(-model.validation_score_, errors)
    assert model.stop_reason_ == "early_stopping"
    assert len(model.estimator_errors_) == len(errors) == np.argmin(errors) + 1


def test_a_vast_learning_rate_overflows_nothing():
    X, y = wavy(200)
    model = fb.AdaBoostRegressor(learning_rate=1e6, loss="exponential", random_state=0).fit(X, y)
    assert np.isfinite([*model.predict(X), *model.estimator_weights_]).all()


def test_the_unit_of_the_weights_does_not_matter():
    (X, y), weights = wavy(200), np.arange(200) % 3 + 1.0
    plain, vast = (fb.AdaBoostRegressor(random_state=0).fit(X, y, weights * unit) for unit in (1, 2.0**1020))
    np.testing.assert_array_equal(vast.predict(X), plain.predict(X))


def test_a_member_knows_its_sample():
    X, y = wavy(2000)
    nodes = fb.AdaBoostRegressor(n_estimators=1, random_state=0).fit(X, y)[0].tree_
    assert nodes.weighted_n_node_samples[0] == pytest.approx(2000)
    assert nodes.impurity[0] == pytest.approx(y.var(), rel=0.15)


def test_a_learner_that_predicts_nan_is_refused():
    class Broken(LinearRegression):
        def predict(self, X):
            return np.full(len(X), np.nan)

    with pytest.raises(ValueError, match="one finite number"):
        fb.AdaBoostRegressor(Broken()).fit(*wavy(30))


def test_the_model_is_never_taken_for_a_sum():
    model = fb.AdaBoostRegressor(n_estimators=3, random_state=0).fit(*wavy(100)).model_
    with pytest.raises(ValueError, match="no sum of trees"):
        _ = model.predictor
    terms = model.terms.copy()
    terms["step"][0] = -1
    with pytest.raises(ValueError, match="median's weights"):
        dataclasses.replace(model, terms=terms).check()
