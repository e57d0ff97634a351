"""Reference errors, and what the mathematics guarantees."""

import numpy as np
import pytest
import slow
from samples import disc, hastie, hastie_error, noisy
from sklearn import ensemble
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss

import fastboost as fb

AnyBoost = fb.AnyBoostClassifier
# Test errors of a plain NumPy implementation on Hastie's problem, with 400 stumps
REFERENCE = [
    (fb.AdaBoostClassifier(), 11.76),
    (fb.AdaBoostClassifier(criterion="error"), 13.76),
    (fb.AdaBoostClassifier(equal_weight_start=True), 11.67),
    (fb.RealAdaBoostClassifier(), 5.70),
    (fb.RealAdaBoostClassifier(line_search=True), 5.49),
    (fb.GentleBoostClassifier(), 5.93),
    (AnyBoost("exponential", "newton", "discrete"), 11.43),
    (fb.LogitBoostClassifier(), 5.72),
    (fb.LogitBoostClassifier(output="discrete"), 11.38),
    (fb.CGBoostClassifier(), 8.11),
    (fb.CGBoostClassifier(output="real"), 5.64),
    (fb.MadaBoostClassifier(), 13.67),
    (fb.MadaBoostClassifier(line_search=True), 11.89),
    (AnyBoost("squared", "newton", "real"), 10.77),
    (AnyBoost("savage", "newton", "real"), 5.84),
    (AnyBoost("squared_hinge", "newton", "real"), 5.93),
    (AnyBoost("smoothed_hinge", "newton", "real"), 6.17),
    (AnyBoost("sigmoid", "newton", "real"), 5.82),
    (AnyBoost("sigmoid", "steepest_descent", "discrete"), 11.83),
]


@pytest.mark.parametrize(("model", "error"), REFERENCE, ids=repr)
def test_hastie_error(model, error):
    assert hastie_error(model.set_params(n_estimators=400)) == pytest.approx(error, abs=1)


@pytest.mark.parametrize(
    ("rule", "costs"),
    [("hestenes_stiefel", (0.338, 0.122)), ("polak_ribiere", (0.338, 0.122)), ("fletcher_reeves", (0.491, 0.216))],
)
def test_conjugate_gradient_converges_as_the_reference(rule, costs):
    model = fb.CGBoostClassifier(rule=rule, init="zero", n_estimators=300).fit(*hastie()[:2])
    assert model.train_cost_[[99, 299]] == pytest.approx(costs, rel=0.1)


@pytest.mark.parametrize("learning_rate", [1.0, 0.3])
def test_adaboost_equals_scikit_learns_round_by_round(learning_rate):
    X, y = noisy(1500, 8)
    settings = {"n_estimators": 150, "learning_rate": learning_rate}
    ours, theirs = fb.AdaBoostClassifier(**settings).fit(X, y), ensemble.AdaBoostClassifier(**settings).fit(X, y)
    for name in ("estimator_weights_", "estimator_errors_", "feature_importances_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12)
    fresh = noisy(500, 8, seed=1)[0]
    np.testing.assert_array_equal(list(ours.staged_predict(fresh)), list(theirs.staged_predict(fresh)))


def test_adaboost_cost_is_the_product_of_its_normalisers_and_bounds_the_error():
    model = fb.AdaBoostClassifier(n_estimators=200).fit(*noisy(500, 5))
    errors = model.estimator_errors_
    np.testing.assert_allclose(model.train_cost_, np.cumprod(2 * np.sqrt(errors * (1 - errors))))
    assert (model.train_error_ <= model.train_cost_).all()


@pytest.mark.parametrize("seed", range(10))
def test_gini_edge_is_at_least_the_square_of_the_best(seed):
    X, y = noisy(200, 4, seed)
    weights = np.random.default_rng(seed).exponential(size=200)
    gini, best = (
        1 - 2 * fb.AdaBoostClassifier(n_estimators=1, criterion=name).fit(X, y, weights).estimator_errors_[0]
        for name in ("gini", "error")
    )
    assert best**2 <= gini <= best + 1e-12


def test_logitboost_without_a_curvature_floor_is_plain_newton_boosting():
    X, y = noisy(120, 3)
    scores = np.zeros(120)
    for _ in range(10):
        p = 1 / (1 + np.exp(-scores))
        r, q = y - p, p * (1 - p)
        left = slow.best_stump(X, r, q, "NEWTON")[2]
        scores += np.where(left, r[left].sum() / q[left].sum(), r[~left].sum() / q[~left].sum())
    model = AnyBoost(fb.costs.Logistic(curvature_floor=0), "newton", "real", n_estimators=10, init="zero").fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-10)


@pytest.mark.parametrize("model", [model for model, _ in REFERENCE[:1] + REFERENCE[3:12]], ids=repr)
def test_ten_thousand_rounds_stay_finite(model):
    X, y = load_breast_cancer(return_X_y=True)
    model.set_params(n_estimators=10_000).fit(X, y)
    assert model.n_estimators_ == 10_000 or model.stop_reason_ == "zero_gradient"
    assert np.isfinite(model.decision_function(X)).all()
    assert np.isfinite(model.predict_proba(X)).all()
    assert model.score(X, y) == 1


def test_probabilities_are_usable():
    X, y = disc(1000, seed=1)
    assert log_loss(y, fb.AdaBoostClassifier(n_estimators=200).fit(*disc(1000)).predict_proba(X)) < 0.2
