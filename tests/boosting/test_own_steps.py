"""The boosters that have a step of their own."""

import math
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import disc, hastie, hastie_error, noisy
from scipy import optimize, special
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score

import fastboost as fb
from fastboost._core.costs.margin_costs import StretchedKernel
from fastboost._core.costs.projection import project
from fastboost.boosting.corrective import soft_margin

OWN = ["ArcX4", "DoomII", "BrownBoost", "RobustBoost", "LPBoost", "TotalBoost", "RUSBoost"]
FIXED = {"BrownBoost": {"target_error": 0.1}, "RobustBoost": {"target_error": 0.05}, "LPBoost": {"nu": 0.6}}
seeds = st.integers(0, 2**32)


def make(name, **parameters):
    return getattr(fb, f"{name}Classifier")(random_state=0, **parameters)


@pytest.mark.parametrize(
    ("name", "parameters", "clean", "flipped", "tolerance"),
    [
        ("DoomII", {}, 14.35, 17.66, 0.2),
        ("ArcX4", {}, 22.11, 25.97, 0.2),
        ("BrownBoost", {"target_error": 0.1}, 12.00, 17.98, 0.2),
        ("BrownBoost", {"target_error": 0.4}, 13.42, 17.84, 0.2),
        ("BrownBoost", {}, 12.23, 17.84, 0.7),
        ("RobustBoost", {"target_error": 0.1}, 11.61, 17.85, 0.2),
        ("RobustBoost", {"target_error": 0.2}, 20.02, 17.63, 0.2),
        ("RobustBoost", {}, 12.37, 18.01, 1),
        ("LPBoost", {"nu": 0.7}, 19.65, 19.93, 0.5),
        ("TotalBoost", {}, 9.49, 32.67, 3),
        ("RUSBoost", {"learning_rate": 1}, 11.99, 17.74, 1),
        ("AdaBoost", {"criterion": "svm", "svm_c": 2000}, 29.02, 35.56, 2),
    ],
)
def test_reference_errors_on_hastie(name, parameters, clean, flipped, tolerance):
    model = make(name, n_estimators=400, **parameters, **{"calibrate": False} if name in OWN else {})
    assert [hastie_error(model), hastie_error(model, 0.2)] == pytest.approx([clean, flipped], abs=tolerance)


def test_defaults_are_neither_arbitrary_nor_stalled():
    assert hastie_error(fb.LPBoostClassifier(), 0.2) < 25
    assert hastie_error(fb.LPBoostClassifier(n_estimators=30)) < 30
    assert hastie_error(fb.TotalBoostClassifier(), 0.2) < 30
    assert hastie_error(fb.AnyBoostClassifier("sigmoid", n_estimators=200)) < 17
    with pytest.warns(UserWarning, match="At nu=0.01 no positive margin"):
        assert hastie_error(fb.LPBoostClassifier(nu=0.01, n_estimators=60), 0.2) < 35


SIGMOID_CELLS = [
    ("AnyBoost", {"cost": "sigmoid", "optimizer": optimizer, "output": output})
    for optimizer in ("steepest_descent", "conjugate_gradient", "newton")
    for output in ("discrete", "real")
]


@pytest.mark.parametrize(("name", "cell"), [*((name, {}) for name in OWN), *SIGMOID_CELLS], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_are_calibrated(name, cell, n_classes):
    X, y = noisy(11_500, 4, n_classes=n_classes)
    model = make(name, n_estimators=60, **cell).fit(X[:1500], y[:1500])
    assert len(set(model.predict(X))) == n_classes
    probabilities = model.predict_proba(X[1500:])
    sharpened = (special.softmax(power * np.log(probabilities), axis=1) for power in (0.5, 0.7, 1.4, 2))
    assert log_loss(y[1500:], probabilities) < min(log_loss(y[1500:], other) for other in sharpened) + 0.005
    # The sigmoid cost's scores spread widely, so the best slope is cautious, but its log loss must be near the best.
    accuracy, slack = model.score(X[1500:], y[1500:]), 0.08 if cell else 0.05
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=slack)
    if cell:
        by_likelihood = fb.LogitBoostClassifier().fit(X[:1500], y[:1500]).predict_proba(X[1500:])
        assert log_loss(y[1500:], probabilities) < log_loss(y[1500:], by_likelihood) + 0.03


@pytest.mark.parametrize("name", OWN)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("depth", [1, 3])
def test_stages_validation_and_warm_start_agree_with_the_fit(name, n_classes, depth):
    X, y = noisy(600, 4, n_classes=n_classes)
    X[::7, 1] = np.nan
    common = FIXED.get(name, {}) | {"max_depth": depth, "class_weight": None, "early_stopping": False}
    model = make(name, n_estimators=40, **common).fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    np.testing.assert_allclose(list(model.staged_score(X[:400], y[:400])), 1 - model.train_error_)
    np.testing.assert_allclose(list(model.staged_score(X[400:], y[400:])), 1 - model.validation_error_)
    stages = list(model.staged_decision_function(X))
    np.testing.assert_allclose(stages[-1], model.decision_function(X), atol=1e-9)
    warm = make(name, n_estimators=25, warm_start=True, **common).fit(X[:400], y[:400])
    warm.set_params(n_estimators=40).fit(X[:400], y[:400])
    if name in ("LPBoost", "TotalBoost"):  # their path depends on when they solve
        assert np.mean(warm.margin_) == pytest.approx(np.mean(model.margin_), abs=0.05)
    else:
        np.testing.assert_allclose(warm.decision_function(X), stages[-1], atol=1e-4)


@pytest.mark.parametrize("name", OWN)
def test_early_stopping_keeps_a_useful_model(name):
    X, y = disc(1500)
    model = make(name, n_estimators=3000, n_iter_no_change=10, validation_fraction=0.3, tol=3e-3).fit(X, y)
    assert model.n_estimators_ < 3000
    assert model.score(*disc(1000, seed=1)) > 0.8


@pytest.mark.parametrize("name", ["ArcX4", "DoomII", "BrownBoost", "RobustBoost"])
def test_a_weight_of_two_is_a_repeated_row_unless_a_setting_is_tuned(name):
    (X, y), counts = noisy(300, 3), np.arange(300) % 3
    weighted, repeated = (make(name, n_estimators=40, **FIXED.get(name, {})) for _ in range(2))
    repeated.fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(
        weighted.fit(X, y, counts).decision_function(X), repeated.decision_function(X), atol=1e-9
    )


def test_moving_costs_match_their_formulas():
    m, kernel = np.linspace(-12, 12, 2001), StretchedKernel("potential")
    kernel.gain, kernel.offset = 2.0, 0.3
    v = 2 * m - 0.3
    density = np.exp(-(v**2)) / math.sqrt(math.pi)
    np.testing.assert_allclose(kernel.tabulate(m), [special.erfc(v) / 2, 2 * density, 8 * v * density], rtol=1e-10)
    np.testing.assert_allclose(StretchedKernel("arcing").tabulate(m), [-m - m**5 / 5, 1 + m**4, -4 * m**3], rtol=1e-13)


@pytest.mark.parametrize(("name", "target"), [("BrownBoost", 0.35), ("RobustBoost", 0.2)])
def test_the_potential_is_conserved_and_bounds_the_error(name, target):
    X, y = hastie()[:2]

    def potential(margins, time):
        if name == "BrownBoost":
            width = special.erfcinv(target)
            return special.erfc((margins + width**2 * (1 - time)) / width).mean() / 2
        widths = np.sqrt(1.01 * np.exp(2 * (1 - np.array([0, time]))) - 1)
        rho = widths[0] * special.erfcinv(2 * target) / (2 * (math.e - 1))
        return special.erfc((margins - 2 * rho * (1 - math.exp(1 - time))) / widths[1]).mean() / 2

    for n_estimators in (1, 7, 60):
        model = make(name, target_error=target, n_estimators=n_estimators).fit(X, y)
        assert 0 < model.time_ < 1
        assert potential(y * model.decision_function(X), model.time_) == pytest.approx(potential(0, 0), abs=1e-8)
    model.set_params(n_estimators=5000).fit(X, y)
    assert (model.time_, model.stop_reason_) == (1, "out_of_time")
    assert model.train_error_[-1] <= 2 * potential(0, 0)


def widest_margin(X, y, weights, nu):
    """The primal program over every stump of either sign, and the constants."""
    stumps = np.hstack([np.where(column[:, None] <= np.unique(column), 1, -1) for column in X.T])
    votes, n = np.hstack([stumps, -stumps]) * (2 * y - 1)[:, None], len(y)
    objective = np.concatenate([np.zeros(votes.shape[1]), weights / weights.sum() / nu, [-1]])
    total = np.append(np.ones(votes.shape[1]), np.zeros(n + 1))
    bounds = [(0, None)] * (len(objective) - 1) + [(None, None)]
    return -optimize.linprog(
        objective, np.hstack([-votes, -np.eye(n), np.ones((n, 1))]), np.zeros(n), [total], [1], bounds
    ).fun


@given(seeds, st.sampled_from([0.05, 0.3, 0.6, 1.0]))
@settings(max_examples=40)
def test_converged_lpboost_equals_the_full_program(seed, nu):
    (X, y), weights = noisy(50, 3, seed), np.random.default_rng(seed).integers(1, 4, 50)
    model = fb.LPBoostClassifier(nu=nu, n_estimators=1000, calibrate=False).fit(X, y, weights)
    reached = soft_margin((2 * y - 1) * model.decision_function(X), weights / weights.sum(), nu)
    assert model.stop_reason_ == "converged"
    assert (model.margin_, reached, model.gap_) == pytest.approx(
        (widest_margin(X, y, weights, nu),) * 2 + (0,), abs=1e-6
    )


@given(seeds, st.sampled_from([0.03, 0.003]))
@settings(max_examples=30)
def test_totalboost_ends_within_its_precision_of_the_widest_margin(seed, precision):
    X, y = noisy(50, 3, seed)
    model = fb.TotalBoostClassifier(precision=precision, n_estimators=2000, calibrate=False).fit(X, y)
    best, reached = widest_margin(X, y, np.ones(50), 1e-3), np.min((2 * y - 1) * model.decision_function(X))
    assert model.stop_reason_ == "converged"
    assert best - precision - 1e-7 <= reached == pytest.approx(model.margin_)
    assert reached + model.gap_ >= best - 1e-7


def test_an_unfinished_gap_bounds_the_full_program():
    X, y = noisy(120, 4)
    model = fb.LPBoostClassifier(nu=0.5, n_estimators=12).fit(X, y)
    assert model.margin_ < widest_margin(X, y, np.ones(120), 0.5) < model.margin_ + model.gap_


@given(seeds)
@settings(max_examples=30)
def test_projection_matches_a_general_optimizer(seed):
    rng = np.random.default_rng(seed)
    votes, shares = rng.choice(np.int8([-1, 1]), (5, 203), p=[0.42, 0.58]), rng.dirichlet(np.full(203, 5))
    weights = shares.copy()
    assert project(votes, 0.1, 1e-9, 10_000, np.zeros(5), weights)
    dual = optimize.minimize(
        lambda a: special.logsumexp(-a @ votes, b=shares) + 0.1 * a.sum(),
        np.zeros(5),
        bounds=[(0, None)] * 5,
        tol=1e-14,
    )
    np.testing.assert_allclose(weights, special.softmax(np.log(shares) - dual.x @ votes), rtol=1e-5)


def test_rusboost_finds_a_rare_class_and_keeps_going():
    X, y = disc(6000)
    X = X + np.random.default_rng(1).normal(0, 0.4, X.shape)
    rows = np.concatenate([np.flatnonzero(y)[:24], np.flatnonzero(~y)[:400]])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        rus, ada = (make(name, learning_rate=1).fit(X[rows], y[rows]) for name in ("RUSBoost", "AdaBoost"))
    assert rus.n_estimators_ == 50
    assert balanced_accuracy_score(y, rus.predict(X)) > balanced_accuracy_score(y, ada.predict(X)) + 0.03


def test_rusboost_shows_each_learner_a_balanced_sample():
    class Recorder:
        seen = []

        def fit(self, X, y, sample_weight):
            self.seen.append((np.bincount(y).tolist(), np.bincount(y, sample_weight).round(9).tolist()))
            return self

        def predict(self, X):
            return X[:, 0] > 150

    fb.RUSBoostClassifier(Recorder(), n_estimators=2, learning_rate=0.1, calibrate=False).fit(
        np.arange(200)[:, None], np.arange(200) >= 176
    )
    assert [counts for counts, _ in Recorder.seen] == [[24, 24]] * 2
    assert Recorder.seen[0][1] == [0.5, 0.5]


@pytest.mark.parametrize("name", OWN)
def test_early_stopping_waits_while_the_model_still_learns(name):
    stopped, full = (hastie_error(make(name, early_stopping=flag, **FIXED.get(name, {}))) for flag in (True, False))
    assert stopped < full + 6


@pytest.mark.parametrize("name", OWN)
def test_a_rare_class_does_not_stall_the_defaults(name):
    X, y = noisy(6000, 4, n_classes=25)
    model = make(name, n_estimators=100).fit(X[:1500], y[:1500] == 24)
    assert roc_auc_score(y[1500:] == 24, model.decision_function(X[1500:])) > 0.7
