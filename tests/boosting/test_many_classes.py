import numpy as np
import pytest
from samples import noisy
from scipy.special import softmax
from sklearn import ensemble, tree
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fastboost as fb
from fastboost._core.costs.softmax import softmax_gradient

# With the test errors of a plain NumPy implementation on the digits, after 200 rounds
SCHEMES = [
    (fb.AdaBoostClassifier, {}, 15.93),
    (fb.RealAdaBoostClassifier, {"multi_class": "samme.r"}, 12.04),
    (fb.AdaBoostClassifier, {"multi_class": "mh"}, 3.70),
    (fb.RealAdaBoostClassifier, {}, 4.26),
    (fb.GentleBoostClassifier, {}, 3.89),
    (fb.GentleBoostClassifier, {"multi_class": "ovr"}, 2.96),
    (fb.LogitBoostClassifier, {}, 3.15),
]


@pytest.mark.parametrize(("booster", "settings", "error"), SCHEMES)
def test_digits_error(booster, settings, error):
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    assert 100 * (1 - booster(n_estimators=200, **settings).fit(X, y).score(X_test, y_test)) < error + 1.5


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize(("booster", "settings"), [scheme[:2] for scheme in SCHEMES] + [(fb.CGBoostClassifier, {})])
def test_every_scheme_stages_resumes_weighs_and_validates(booster, settings, depth):
    def make(**more):
        return booster(**{"n_estimators": 12, "max_depth": depth, "min_samples_leaf": 1} | settings | more)

    X, y = noisy(240, 4, n_classes=4)
    model = make().fit(X, y, X_val=X, y_val=y)
    scores, probabilities = model.decision_function(X), model.predict_proba(X)
    np.testing.assert_allclose(list(model.staged_decision_function(X))[-1], scores, atol=1e-9)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(X))
    np.testing.assert_allclose(1 - model.train_error_, list(model.staged_score(X, y)))
    np.testing.assert_allclose(model.validation_cost_, model.train_cost_)
    resumed = make(n_estimators=5, warm_start=True).fit(X, y).set_params(n_estimators=12).fit(X, y)
    np.testing.assert_allclose(resumed.decision_function(X), scores, atol=1e-8)
    counts = np.arange(240) % 3
    repeated = make().fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(make().fit(X, y, counts).decision_function(X), repeated.decision_function(X), atol=1e-8)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("depth", [1, 2])
def test_samme_equals_scikit_learns(n_classes, depth):
    X, y = noisy(1200, 5, n_classes=n_classes)
    base = tree.DecisionTreeClassifier(max_depth=depth)
    ours = fb.AdaBoostClassifier(base, n_estimators=40, learning_rate=0.7, max_bins=None).fit(X, y)
    theirs = ensemble.AdaBoostClassifier(base, n_estimators=40, learning_rate=0.7).fit(X, y)
    assert isinstance(ours.model_, fb.model.ensemble.Model)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, atol=1e-12)
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_, atol=1e-12)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    np.testing.assert_array_equal(ours.estimators_[7].predict(X), theirs.estimators_[7].predict(X))


def test_softmax_kernel_matches_numpy():
    rng = np.random.default_rng(0)
    scores, moves, gradient, curvature = rng.normal(0, 3, (4, 5, 1000))
    labels, weights = rng.integers(0, 5, 1000).astype(np.int32), rng.random(1000)
    p = softmax(scores + 0.5 * moves, axis=0)
    # A move is a value for each row, or else a tree's leaves with their values.
    backwards = np.arange(moves.shape[1], dtype=np.uint16)[::-1].copy()
    by_class = [(backwards, moves[0, ::-1].copy()), *((None, move) for move in moves[1:])]
    cost, wrong = softmax_gradient(scores, by_class, 0.5, labels, weights, 0.25, 2, gradient, curvature)
    np.testing.assert_allclose(gradient, weights * (np.eye(5)[:, labels] - p), atol=1e-14)
    np.testing.assert_allclose(curvature, np.maximum(weights * p * (1 - p), np.abs(gradient) / 4), atol=1e-14)
    assert (cost, wrong) == pytest.approx(
        (-weights @ np.log(p[labels, range(1000)]), weights @ (p.argmax(axis=0) != labels))
    )


@pytest.mark.parametrize(("booster", "settings"), [scheme[:2] for scheme in SCHEMES] + [(fb.MadaBoostClassifier, {})])
def test_separable_classes_get_a_probability_near_one(booster, settings):
    y = np.arange(200) // 20
    X = 10.0 * y[:, None] + np.random.default_rng(0).random((200, 2))
    assert booster(max_depth=10, **settings).fit(X, y).predict_proba(X)[range(200), y].min() > 0.99


def test_a_scheme_that_does_not_fit_the_booster_is_refused():
    X, y = noisy(60, 2, n_classes=3)
    with pytest.raises(ValueError, match="takes multi_class in .*'multinomial'"):
        fb.LogitBoostClassifier(multi_class="samme").fit(X, y)
    with pytest.raises(ValueError, match="does not work with criterion='error'"):
        fb.AdaBoostClassifier(multi_class="samme", criterion="error").fit(X, y)
