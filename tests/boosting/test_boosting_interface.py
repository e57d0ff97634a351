import numpy as np
import pytest
from samples import disc, noisy
from sklearn.exceptions import ConvergenceWarning

import fastboost as fb


def test_early_stopping_on_a_hold_out_keeps_the_best_round():
    X, y = noisy(600, 10)
    model = fb.GentleBoostClassifier(n_estimators=2000, n_iter_no_change=15, random_state=0).fit(X, y)
    assert model.stop_reason_ == "early_stopping"
    assert model.n_estimators_ == len(model.train_cost_) == np.argmin(model.validation_cost_) + 1 < 200
    assert len(list(model.staged_predict(X))) == model.n_estimators_


@pytest.mark.parametrize("booster", [fb.LogitBoostClassifier, fb.CGBoostClassifier])
def test_a_given_validation_set_is_tracked_and_can_stop_the_fit(booster):
    (X, y), (X_val, y_val) = noisy(400, 6), noisy(300, 6, seed=1)
    given = {"X_val": X_val, "y_val": y_val, "sample_weight_val": np.arange(300) % 4}
    full = booster(n_estimators=200, equal_weight_start=True).fit(X, y, **given)
    assert full.stop_reason_ == "n_estimators"
    np.testing.assert_allclose(1 - full.validation_error_, list(full.staged_score(*given.values())))
    stopped = booster(n_estimators=200, equal_weight_start=True, early_stopping=True, scoring="error").fit(
        X, y, **given
    )
    assert stopped.n_estimators_ == np.argmin(full.validation_error_[: stopped.n_estimators_ + 10]) + 1


def test_a_perfect_stump_ends_the_fit():
    model = fb.AdaBoostClassifier().fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    assert (model.stop_reason_, model.n_estimators_) == ("perfect_fit", 1)
    assert model.predict_proba([[3]])[0, 1] > 0.999


def test_a_hinge_stops_when_its_gradient_vanishes():
    model = fb.AnyBoostClassifier("squared_hinge", "newton", "real").fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    assert model.stop_reason_ == "zero_gradient"


def test_xor_gives_the_prior_and_a_warning():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    with pytest.warns(ConvergenceWarning, match="Stumps cannot split"):
        model = fb.AdaBoostClassifier().fit(X, [0, 1, 1, 0])
    assert model.stop_reason_ == "no_edge"
    np.testing.assert_array_equal(model.predict_proba(X), 0.5)


@pytest.mark.parametrize("booster", [fb.AdaBoostClassifier, fb.GentleBoostClassifier, fb.LogitBoostClassifier])
def test_constant_features_give_the_prior(booster):
    model = booster().fit(np.ones((8, 2)), [0, 0, 0, 0, 0, 0, 1, 1])
    assert model.predict_proba([[5, 5]])[0] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("learning_rate", [2, 3, 10, 1000])
def test_a_large_learning_rate_stays_finite_and_warns_if_the_cost_rose(learning_rate, recwarn):
    X, y = disc(200)
    model = fb.AdaBoostClassifier(learning_rate=learning_rate).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert np.isfinite(model.predict_proba(X)).all()
    assert any("lower learning_rate" in str(warning.message) for warning in recwarn)


def test_l2_shrinks_leaves_in_units_of_sample_weight():
    X, y = [[0], [0], [1], [1]], [0, 0, 1, 1]
    model = fb.LogitBoostClassifier(n_estimators=1, l2_regularization=1.5).fit(X, y, [3, 3, 3, 3])
    assert model.decision_function([[1]])[0] == pytest.approx(3 / (1.5 + 1.5))


def test_importances_point_to_the_features_that_matter():
    X, y = disc(2000)
    X = np.column_stack([X, np.random.default_rng(1).standard_normal((2000, 3))])
    importances = fb.LogitBoostClassifier().fit(X, y).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[:2].min() > 0.4


def test_warm_start_refuses_fewer_rounds_and_new_classes():
    X, y = disc(100)
    model = fb.GentleBoostClassifier(n_estimators=5, warm_start=True).fit(X, y.astype(int))
    with pytest.raises(ValueError, match="not among the model's classes"):
        model.fit(X, y + 1)
    with pytest.raises(ValueError, match="below the 5 already"):
        model.set_params(n_estimators=3).fit(X, y)


def test_verbose_shows_progress(capsys):
    fb.AdaBoostClassifier(n_estimators=7, verbose=1).fit(*disc(100))
    assert "7/7" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cost": "hinge"}, "unknown cost 'hinge'; use one of .*squared_hinge"),
        ({"optimizer": "adam"}, "unknown optimizer 'adam'; use one of .*newton"),
        ({"output": "soft"}, "'discrete' or 'real'; got 'soft'"),
        ({"n_estimators": 0}, "'n_estimators'.* an integer from 1 up; got 0"),
        ({"max_depth": 0}, "'max_depth' parameter of AnyBoostClassifier must be 'auto', or None, or an integer"),
        ({"learning_rate": np.nan}, "'learning_rate'.* got nan"),
        ({"class_weight": "even"}, "class_weight must be None, 'balanced' or a dict"),
        ({"class_weight": {"yes": 2}}, r"class_weight names \['yes'\]"),
    ],
)
def test_bad_parameters(settings, message):
    with pytest.raises(ValueError, match=message):
        fb.AnyBoostClassifier(**settings).fit(*disc(50))


def test_a_warning_points_at_the_users_call():
    with pytest.warns(UserWarning, match="No weak learner beats chance") as caught:
        fb.AdaBoostClassifier().fit(np.ones((8, 2)), [0, 1] * 4)
    assert caught[0].filename == __file__


def test_one_class_is_refused():
    X, y = disc(50)
    with pytest.raises(ValueError, match="only one class"):
        fb.AdaBoostClassifier().fit(X, np.zeros(50))
    with pytest.raises(ValueError, match="only one class"):
        fb.AdaBoostClassifier().fit(X, y, sample_weight=y)


def test_a_warm_start_cannot_drop_the_momentum_of_fitted_rounds():
    model = fb.AnyBoostClassifier(optimizer="conjugate_gradient", warm_start=True).fit(*disc(200))
    with pytest.raises(ValueError, match="have momentum"):
        model.set_params(optimizer="steepest_descent", n_estimators=60).fit(*disc(200))


@pytest.mark.parametrize("criterion", ["gini", "entropy", "real", "newton"])
@pytest.mark.parametrize("depth", [1, 2])
def test_newton_leaves_use_the_curvature_under_any_criterion(criterion, depth):
    X, y = noisy(300, 3)
    settings = {"criterion": criterion, "max_depth": depth, "min_samples_leaf": 1, "learning_rate": 1}
    scores = fb.LogitBoostClassifier(n_estimators=1, **settings).fit(X, y).decision_function(X)
    for value in set(scores):
        assert value == pytest.approx((y[scores == value].mean() - 0.5) / 0.25)
