"""Early stopping on scikit-learn's scorers, and the callback after each round."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from samples import CLASSIFIERS, REGRESSORS, brief, disc, mixed_table, noisy
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, get_scorer, roc_auc_score

import fastboost as fb
from fastboost.model.ensemble import Model

BOOSTERS = [name for name in CLASSIFIERS if "scoring" in getattr(fb, name)().get_params()]


@pytest.mark.parametrize("name", BOOSTERS)
@pytest.mark.parametrize(("n_classes", "scoring"), [(2, "roc_auc"), (3, "neg_log_loss")])
def test_the_running_score_is_that_of_the_fitted_model(name, n_classes, scoring):
    (X, y), (X_val, y_val) = mixed_table(200, n_classes), mixed_table(100, n_classes, seed=1)
    weights = np.arange(100) % 3
    model = brief(name, scoring=scoring, target_error=0.1)
    model.fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights)
    expected = get_scorer(scoring)(model, X_val, y_val, sample_weight=weights)
    assert model.validation_score_[-1] == pytest.approx(expected, abs=1e-3 if n_classes == 2 else 1e-8)


@pytest.mark.parametrize("name", [name for name in REGRESSORS if "scoring" in getattr(fb, name)().get_params()])
def test_a_regressors_running_score_is_that_of_the_fitted_model(name):
    (X, y), (X_val, y_val), heard = noisy(200, 4, n_classes=9), noisy(100, 4, 1, n_classes=9), []
    model = brief(name, scoring="r2", cost="poisson", optimizer="conjugate_gradient")
    model.fit(X, y, X_val=X_val, y_val=y_val, callback=lambda progress: heard.append(progress.validation_score))
    np.testing.assert_allclose(heard, list(model.staged_score(X_val, y_val)))
    assert heard[-1] == model.validation_score_[-1] == pytest.approx(model.score(X_val, y_val))


def test_a_fit_goes_back_to_the_best_auc_and_never_predicts_with_all_its_trees(monkeypatch):
    (X, y), (X_val, y_val) = noisy(300, 5), noisy(300, 5, seed=1)
    full = fb.LogitBoostClassifier(n_estimators=150).fit(X, y)
    curve = [roc_auc_score(y_val, scores) for scores in full.staged_decision_function(X_val)]
    monkeypatch.setattr(Model, "predictor", property(lambda self: pytest.fail("a whole model predicted")))
    model = fb.LogitBoostClassifier(n_estimators=150, scoring="roc_auc", n_iter_no_change=5)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    assert model.stop_reason_ == "early_stopping"
    assert model.n_estimators_ == np.argmax(curve[: model.n_estimators_ + 5]) + 1
    np.testing.assert_allclose(model.validation_score_, curve[: model.n_estimators_])


def as_polars(X):
    return pytest.importorskip("polars").DataFrame(X)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, scipy.sparse.csr_matrix, np.ndarray.tolist, as_polars])
@pytest.mark.parametrize("model", [fb.CGBoostClassifier(), fb.LPBoostClassifier()])
def test_a_scorer_gets_the_held_out_rows_as_they_came_and_may_predict_others(form, model):
    X, y = disc(200)
    table, calls = form(X), []

    def scorer(estimator, X_held, y_held):
        assert type(X_held) is type(table)
        rows = X_held.toarray() if scipy.sparse.issparse(X_held) else np.asarray(X_held)
        np.testing.assert_array_equal(y_held, (rows**2).sum(axis=1) > 1.4)
        np.testing.assert_allclose(estimator.predict_proba(X_held)[::-1], estimator.predict_proba(form(rows[::-1])))
        calls.append(len(rows))
        return len(calls)

    model.set_params(n_estimators=6, scoring=scorer, early_stopping=True).fit(table, y)
    assert calls == [20] * 6


def test_a_scorer_works_with_another_librarys_learner_and_a_class_of_no_weight():
    X, y = noisy(300, 4, n_classes=3)
    model = fb.AdaBoostClassifier(LogisticRegression(), n_estimators=3, scoring=None)
    model.fit(X, y, y > 0, X_val=X, y_val=y)
    np.testing.assert_allclose(model.validation_score_, list(model.staged_score(X, y)))


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        ("auc", "get_scorer_names.*'auc'"),
        (3, "'scoring' parameter"),
        (accuracy_score, "make_scorer"),
        (lambda model, X, y: np.nan, "gave nan"),
        (lambda model, X, y: {"auc": 1}, "one number"),
    ],
)
def test_a_bad_scorer_is_named(scoring, message):
    with pytest.raises(ValueError, match=message):
        fb.LogitBoostClassifier(scoring=scoring, early_stopping=True).fit(*disc(100))


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_callback_hears_of_each_round_and_can_end_the_fit(name):
    (X, y), heard = noisy(200, 4), []
    model = brief(name, target_error=0.1)
    model.fit(X, y, X_val=X[:50], y_val=y[:50], callback=lambda progress: heard.append(progress) or progress.round == 4)
    assert (model.n_estimators_, model.stop_reason_) == (4, "callback")
    curves = model.train_cost_, model.train_error_, model.validation_cost_, model.validation_error_
    np.testing.assert_array_equal(heard, np.transpose([[1, 2, 3, 4], *curves, model.validation_score_[-4:]]))


def test_an_exception_in_a_callback_leaves_the_estimator_as_it_was():
    def prune(progress):
        assert progress.validation_score is None
        if progress.round == 7:
            raise KeyError("pruned")

    X, y = disc(200)
    model = fb.LogitBoostClassifier(n_estimators=5, warm_start=True).fit(X, y).set_params(n_estimators=10)
    state = dict(vars(model))
    with pytest.raises(KeyError, match="pruned"):
        model.fit(X, y, callback=prune)
    assert vars(model).keys() == state.keys()
    assert all(getattr(model, name) is value for name, value in state.items())
    with pytest.raises(TypeError, match="callback must be a function"):
        model.fit(X, y, callback=[prune])
