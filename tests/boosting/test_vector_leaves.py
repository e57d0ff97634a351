"""multi_class="multi_output": one tree a round, with a value for each class in each leaf."""

import numpy as np
import pytest
from samples import noisy
from scipy.special import softmax

import fastboost as fb


def booster(**parameters):
    usual = {"n_estimators": 10, "max_depth": 3, "multi_class": "multi_output", "random_state": 0}
    return fb.LogitBoostClassifier(**usual | parameters)


@pytest.mark.parametrize("shape", [{"max_depth": 1}, {}, {"symmetric": True}, {"max_bins": None}], ids=str)
def test_each_leaf_is_a_newton_step_for_every_class(shape):
    X, y = noisy(500, 4, n_classes=4)
    weights = np.random.default_rng(0).uniform(0.5, 2, 500)
    model = booster(l2_regularization=2.0, learning_rate=0.2, **shape).fit(X, y, weights)
    stages = [np.tile(model.model_.base_scores, (500, 1)), *model.model_.staged_scores(X, 1)]
    assert len(model.model_.terms) == 10
    for t, (before, after) in enumerate(zip(stages, stages[1:])):
        tree, shares = model.model_.tree(t), softmax(before, axis=1)
        members = weights * (tree.leaves_of(X, 1) == np.arange(len(tree.leaves))[:, None])
        gradient = np.eye(4)[y] - shares
        hessian = np.maximum(shares * (1 - shares), fb.costs.Logistic().curvature_floor * np.abs(gradient))
        expected = members @ gradient / (members @ hessian + 2)
        np.testing.assert_allclose(tree.leaf_values(), expected, rtol=1e-5, atol=1e-7)
        cost = np.average(-np.log(softmax(after, axis=1)[np.arange(500), y]), weights=weights)
        assert model.train_cost_[t] == pytest.approx(cost)


@pytest.mark.parametrize(
    "parameters", [{}, {"subsample": 0.6}, {"weight_trim_rate": 0.9}, {"criterion": "gini"}], ids=str
)
def test_it_does_as_well_as_a_tree_for_each_class(parameters):
    X, y = noisy(4000, 4, n_classes=4)
    model, rival = booster(n_estimators=40, **parameters), booster(multi_class="multinomial", **parameters)
    assert (
        model.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:])
        > rival.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) - 0.02
    )


def test_threads_and_warm_starts_change_nothing():
    X, y = noisy(20_000, 5, n_classes=5)
    expected = booster(n_jobs=1).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(booster(n_jobs=3).fit(X, y).predict_proba(X), expected)
    warm = booster(n_estimators=4, warm_start=True).fit(X, y).set_params(n_estimators=10).fit(X, y)
    np.testing.assert_allclose(warm.predict_proba(X), expected, atol=1e-9)


def test_validation_rows_follow_the_model():
    (X, y), (X_val, y_val) = noisy(500, 4, n_classes=3), noisy(300, 4, seed=1, n_classes=3)
    model = booster().fit(X, y, X_val=X_val, y_val=y_val)
    costs = [-np.log(shares[np.arange(300), y_val]).mean() for shares in model.staged_predict_proba(X_val)]
    np.testing.assert_allclose(model.validation_cost_, costs)


def test_two_classes_need_one_value():
    X, y = noisy(200, 3)
    expected = booster(multi_class="auto").fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(booster().fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize("schemes", [("multinomial", "multi_output"), ("multi_output", "multinomial")])
def test_a_warm_start_cannot_change_the_kind_of_leaves(schemes):
    X, y = noisy(200, 3, n_classes=3)
    model = booster(multi_class=schemes[0], warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="warm start"):
        model.set_params(multi_class=schemes[1], n_estimators=12).fit(X, y)
