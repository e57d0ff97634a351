"""`GradientBoosting*` and `HistGradientBoosting*`, beside scikit-learn's classes of the same names."""

import inspect

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.ensemble
from samples import noisy
from sklearn.dummy import DummyRegressor
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import get_scorer, log_loss
from sklearn.utils.estimator_checks import check_estimator

import fastboost as fb
from fastboost._core.costs.leaf_sums import sums_by_leaf

NAMES = [f"{kind}GradientBoosting{task}" for kind in ("", "Hist") for task in ("Classifier", "Regressor")]
needs_1_9 = pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9), reason="older releases have other conventions"
)


def table(n_classes, n=400, seed=0):
    """The targets are numbers if `n_classes` is 0."""
    X, y = noisy(n, 4, seed, n_classes or 2)
    return X, y if n_classes else X[:, 0] + X[:, 1] ** 2 + np.random.default_rng(seed + 9).standard_normal(n)


def table_for(name, **options):
    return table(3 if name.endswith("Classifier") else 0, **options)


def rounds(name, n):
    return {"max_iter" if name.startswith("Hist") else "n_estimators": n}


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@needs_1_9
@pytest.mark.parametrize("name", NAMES)
def test_the_signature_is_scikit_learns(name):
    ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (fb, sklearn.ensemble))
    for parameter in theirs.values():
        assert (ours[parameter.name].default, ours[parameter.name].kind) == (parameter.default, parameter.kind)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", NAMES[1::2])
def test_the_regressors_pass_scikit_learns_checks(name):
    check_estimator(getattr(fb, name)(**rounds(name, 30)))


CASES = [
    (2, {}),
    (2, {"loss": "exponential", "max_depth": 1}),
    (2, {"init": "zero", "ccp_alpha": 0.002}),
    (4, {"max_leaf_nodes": 5, "max_depth": None}),
    (3, {"min_impurity_decrease": 0.003, "min_weight_fraction_leaf": 0.05}),
    (0, {"min_impurity_decrease": 0.02}),
    (0, {"init": "zero", "max_leaf_nodes": 6, "learning_rate": 0.7}),
    (0, {"loss": "huber", "alpha": 0.8}),
    (0, {"loss": "absolute_error", "max_depth": 1}),
    (0, {"loss": "quantile", "alpha": 0.3, "max_depth": 1}),
]


@needs_1_9
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n_classes", "settings"), CASES, ids=str)
def test_without_bins_the_model_is_scikit_learns(n_classes, settings, weighted):
    (X, y), X_new = table(n_classes, 401), table(n_classes, seed=1)[0]
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if weighted else None
    name = NAMES[not n_classes]
    settings = {"n_estimators": 10, "min_samples_leaf": 15} | settings
    ours = getattr(fb, name)(max_bins=None, **settings).fit(X, y, weights)
    theirs = getattr(sklearn.ensemble, name)(random_state=0, **settings).fit(X, y, weights)
    np.testing.assert_allclose(outputs(ours, X_new), outputs(theirs, X_new), atol=1e-9)
    np.testing.assert_allclose(ours.train_score_, theirs.train_score_)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    np.testing.assert_array_equal(ours.apply(X_new), theirs.apply(X_new))
    assert (ours.estimators_.shape, ours.max_features_) == (theirs.estimators_.shape, theirs.max_features_)
    np.testing.assert_allclose(*(model.estimators_[3, -1].predict(X_new) for model in (ours, theirs)), atol=1e-9)
    if "init" not in settings:
        np.testing.assert_allclose(outputs(ours.init_, X_new), outputs(theirs.init_, X_new))


@needs_1_9
@pytest.mark.parametrize(
    ("n_classes", "loss"), [(2, "log_loss"), (3, "log_loss"), (0, "squared_error"), (0, "poisson")]
)
def test_where_bins_lose_nothing_the_histogram_booster_is_scikit_learns(n_classes, loss):
    X, y = table(n_classes)
    X, y, name = (4 * X).round(), y if n_classes else np.exp(y / 8), NAMES[2 + (not n_classes)]
    settings = {"max_iter": 8, "l2_regularization": 2.0, "max_leaf_nodes": 6, "early_stopping": True}
    ours, theirs = (
        getattr(module, name)(loss, validation_fraction=None, **settings).fit(X, y) for module in (fb, sklearn.ensemble)
    )
    np.testing.assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-5)
    np.testing.assert_allclose(np.diff(ours.train_score_), np.diff(theirs.train_score_), atol=1e-5)
    for attribute in (
        "n_iter_",
        "n_trees_per_iteration_",
        "do_early_stopping_",
        "is_categorical_",
        "validation_score_",
    ):
        np.testing.assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute))


@pytest.mark.parametrize(("n_classes", "factor"), [(2, 2), (3, 1), (0, 1)])
def test_the_out_of_bag_loss_is_that_of_the_rows_that_a_tree_did_not_see(n_classes, factor, monkeypatch):
    (X, y), weights, drawn = table(n_classes), np.arange(400) % 3 + 1, []
    grow = fb.trees.growing.BinnedData.grow

    def spy(self, grower, seed, rows, *arguments, **options):
        drawn.append(self.data.rows[rows])
        return grow(self, grower, seed, rows, *arguments, **options)

    def loss(predicted, rows):
        if n_classes:
            return factor * log_loss(y[rows], predicted[rows], sample_weight=weights[rows])
        return np.average((y - predicted)[rows] ** 2, weights=weights[rows])

    monkeypatch.setattr(fb.trees.growing.BinnedData, "grow", spy)
    model = getattr(fb, NAMES[not n_classes])(n_estimators=5, subsample=0.6, n_jobs=1).fit(X, y, weights)
    bags = [np.isin(np.arange(400), rows) for rows in drawn[:: model.n_trees_per_iteration_]]
    stages = list(getattr(model, "staged_predict_proba", model.staged_predict)(X))
    np.testing.assert_allclose(model.train_score_, [loss(stage, bag) for stage, bag in zip(stages, bags)])
    out_of_bag = [loss(outputs(model.init_, X), ~bags[0]), *(loss(stage, ~bag) for stage, bag in zip(stages, bags))]
    np.testing.assert_allclose(model.oob_scores_, out_of_bag[1:])
    np.testing.assert_allclose(model.oob_improvement_, -np.diff(out_of_bag), atol=1e-12)
    assert model.oob_score_ == model.oob_scores_[-1]


@pytest.mark.parametrize("name", NAMES)
def test_a_warm_start_from_a_file_goes_on_as_one_fit_would(name, tmp_path):
    X, y = table_for(name)
    settings = {"max_features": 0.5, "random_state": 0} | (
        {"early_stopping": True} if "Hist" in name else {"subsample": 0.7}
    )
    cold = getattr(fb, name)(**settings, **rounds(name, 9)).fit(X, y)
    getattr(fb, name)(**settings, **rounds(name, 4)).fit(X, y).save(tmp_path / "model.fb")
    warm = fb.load(tmp_path / "model.fb").set_params(warm_start=True, **rounds(name, 9)).fit(X, y)
    np.testing.assert_allclose(outputs(warm, X), outputs(cold, X))
    for attribute in ("train_score_", "feature_importances_", "validation_score_" if "Hist" in name else "oob_scores_"):
        np.testing.assert_allclose(getattr(warm, attribute), getattr(cold, attribute))
    with pytest.raises(ValueError, match=f"{min(rounds(name, 2))}=2 is below the 9"):
        warm.set_params(**rounds(name, 2)).fit(X, y)


def test_the_model_is_a_sequence_of_rounds():
    model = fb.GradientBoostingClassifier(n_estimators=4)
    assert model
    model.fit(np.eye(9), np.arange(9) % 3)
    assert (len(model), model[1:].shape) == (4, (3, 3))
    assert [list(trees) for trees in model] == model.estimators_.tolist()


def test_a_monitor_sees_the_estimator_as_it_stands():
    X, y = table(0)
    errors = []

    def monitor(index, model, figures):
        assert len(model.oob_improvement_) == len(model.estimators_) == index + 1
        errors.append(np.abs(model.predict(X) - y).mean())
        return index == 5

    model = fb.GradientBoostingRegressor(subsample=0.5).fit(X, y, monitor=monitor)
    np.testing.assert_allclose(errors, model.train_error_)
    assert model.n_estimators_ == len(model.train_score_) == 6


@pytest.mark.parametrize(("name", "scoring"), [(NAMES[2], "neg_log_loss"), (NAMES[3], "r2")])
def test_both_curves_of_a_scorer_begin_before_the_first_round(name, scoring):
    (X, y), (X_val, y_val) = table_for(name), table_for(name, seed=1)
    model = getattr(fb, name)(early_stopping=True, scoring=scoring, n_iter_no_change=3, learning_rate=0.3)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    assert len(model.train_score_) == len(model.validation_score_) == model.n_iter_ + 1
    assert model.validation_score_.argmax() == model.n_iter_ - 3
    assert model.train_score_[0] == pytest.approx(-np.log(3) if "Classifier" in name else 0, abs=1e-4)
    assert model.train_score_[-1] == pytest.approx(get_scorer(scoring)(model, X, y))
    assert model.validation_score_[-1] == pytest.approx(get_scorer(scoring)(model, X_val, y_val))


def test_a_large_table_stops_early_at_the_same_round_in_any_unit():
    X, y = table(0, 10_001)
    plain, tiny = (
        fb.HistGradientBoostingRegressor(random_state=0, learning_rate=0.3).fit(X, y * unit) for unit in (1, 1e-9)
    )
    assert plain.do_early_stopping_
    assert 15 < plain.n_iter_ == tiny.n_iter_ < 100
    assert not fb.HistGradientBoostingRegressor(max_iter=1).fit(X[1:], y[1:]).do_early_stopping_


def test_a_rare_class_does_not_wreck_the_probabilities():
    (X, _), (X_new, _) = table(0, 5000), table(0, 5000, seed=1)
    y, y_new = (np.random.default_rng(seed).random(5000) < 0.002 for seed in (0, 1))
    probabilities = fb.GradientBoostingClassifier(n_estimators=10).fit(X, y).predict_proba(X_new)
    assert log_loss(y_new, probabilities) < 1.5 * log_loss(y_new, np.full(5000, y.mean()))


@pytest.mark.parametrize("name", NAMES[1::2])
def test_a_median_is_learned_where_most_targets_are_zero(name):
    X, y = table(0)
    y = np.where(X[:, 0] > 0.5, 5 + y, 0)
    assert getattr(fb, name)(loss="absolute_error", **rounds(name, 40)).fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize("name", NAMES)
def test_scikit_learns_inspection_tools_work(name):
    X, y = table_for(name)
    X = pd.DataFrame(X, columns=[*"abcd"], dtype=float).assign(
        c=lambda frame: (frame.c > 0).astype(str).astype("category")
    )
    model = getattr(fb, name)(**rounds(name, 10)).fit(X, y)
    curve = partial_dependence(model, X, ["a"], grid_resolution=3)["average"][-1]
    assert curve[0] < curve[-1]
    assert permutation_importance(model, X, y, n_repeats=1, random_state=0).importances_mean.argmax() < 2
    if "Hist" in name:
        assert model.is_categorical_.tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fb.GradientBoostingRegressor(init=DummyRegressor()), "boost its residuals"),
        (fb.GradientBoostingClassifier(loss="exponential"), "takes two classes, but y has 3"),
        (fb.HistGradientBoostingRegressor("quantile"), "needs a quantile"),
        (fb.HistGradientBoostingRegressor("gamma"), "positive targets"),
        (fb.HistGradientBoostingRegressor(max_iter=0), "'max_iter' parameter"),
        (fb.HistGradientBoostingClassifier(max_features=2), "'max_features' parameter"),
        (fb.HistGradientBoostingClassifier(early_stopping=True, validation_fraction=400), "leaves none"),
    ],
)
def test_what_cannot_be_done_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*table(3))


def test_too_few_rows_for_a_split_bring_a_warning():
    with pytest.warns(UserWarning, match="min_samples_leaf=20"):
        fb.HistGradientBoostingRegressor().fit(*table(0, 39))


@pytest.mark.parametrize("seed", range(6))
def test_the_sums_by_leaf_are_numpys_at_any_thread_count(seed):
    rng = np.random.default_rng(seed)
    n, n_leaves = rng.integers(1, 70_000), rng.integers(1, 600)
    gradient, hessian = rng.standard_normal((2, 1 + seed % 3, n))
    leaves = rng.integers(n_leaves, size=n).astype(np.uint16)
    rows = np.flatnonzero(rng.random(n) < seed / 6).astype(np.int32) if seed < 4 else None
    seen = slice(None) if rows is None else rows
    sums = sums_by_leaf(gradient, hessian, leaves, rows, n_leaves, 1)
    expected = [[np.bincount(leaves[seen], one[seen], n_leaves) for one in part] for part in (gradient, abs(hessian))]
    np.testing.assert_allclose(sums, np.moveaxis(expected, 0, 2), atol=1e-10)
    np.testing.assert_array_equal(sums, sums_by_leaf(gradient, hessian, leaves, rows, n_leaves, 3))
