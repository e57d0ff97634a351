import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from samples import CLASSIFIERS, REGRESSORS, brief, disc, noisy
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import fastboost as fb
from fastboost import diagnostics, plots

matplotlib.use("agg")


def table(n_classes):
    X, y = noisy(400, 3, n_classes=n_classes)
    frame = pd.DataFrame({"$a^$": X[:, 0], "b": np.where(X[:, 2] > 1, np.nan, X[:, 1])})
    frame["kind"] = np.array(["_low", r"$\frac$", "high"])[np.digitize(X[:, 2] * X[:, 0], [-0.3, 0.3])]
    return frame, np.array(["_x", "$y_$", "z"])[y]


@pytest.mark.parametrize("kind", [fb.CGBoostClassifier, fb.RandomForestClassifier])
def test_error_curves_equal_refits_of_each_length(kind):
    (X, y), folds = table(3), StratifiedKFold(3, shuffle=True, random_state=0)
    curves = diagnostics.error_curves(kind(n_estimators=12, random_state=0), X, y, cv=3)
    for n in (1, 5, 12):
        scores = cross_validate(kind(n_estimators=n, random_state=0), X, y, cv=folds, return_train_score=True)
        np.testing.assert_allclose(curves.validation[:, n - 1], 1 - scores["test_score"])
        np.testing.assert_allclose(curves.train[:, n - 1], 1 - scores["train_score"])
    assert curves.validation.mean(axis=0)[curves.best_round - 1] == pytest.approx(curves.validation.mean(axis=0).min())


def test_error_curves_take_a_hold_out_and_weights():
    X, y = disc(400)
    flipped = np.arange(400) % 4 == 0
    curves = diagnostics.error_curves(fb.GentleBoostClassifier(), X.tolist(), y ^ flipped, sample_weight=~flipped)
    assert curves.train.shape == (1, 50)
    assert curves.validation[0, -1] < 0.12


def test_error_curves_take_a_pipeline_and_groups():
    (X, y), groups = disc(200), np.arange(200) % 4
    pipeline = make_pipeline(PCA(), fb.AdaBoostClassifier(n_estimators=9))
    curves = diagnostics.error_curves(pipeline, X, y, cv=GroupKFold(2), groups=groups)
    np.testing.assert_allclose(
        curves.validation[:, -1], 1 - cross_validate(pipeline, X, y, groups=groups, cv=GroupKFold(2))["test_score"]
    )
    with pytest.raises(TypeError, match="got GaussianNB"):
        diagnostics.error_curves(GaussianNB(), X, y)


def test_adaboosts_margins_are_its_normalised_votes():
    X, y = disc(200)
    model, shorter = (fb.AdaBoostClassifier(n_estimators=n).fit(X, y) for n in (30, 7))
    expected = [(2 * y - 1) * m.decision_function(X) / m.estimator_weights_.sum() * 2 for m in (shorter, model)]
    np.testing.assert_allclose(diagnostics.margins(model, X, y, [7, 30]), expected)
    with pytest.raises(ValueError, match="from 1 to 30"):
        diagnostics.margins(model, X, y, [31])


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_margins_are_bounded_and_have_the_sign_of_a_right_answer(name, n_classes):
    X, y = table(n_classes)
    model = brief(name).fit(X, y)
    margins, right = diagnostics.margins(model, X, y), model.predict(X) == y
    assert np.abs(margins).max() <= 1 + 1e-9
    assert (margins[right] >= 0).all() and (margins[~right] <= 0).all()


def test_the_hardest_samples_are_the_wrong_labels():
    X, y = disc(600)
    flipped = np.flatnonzero(np.abs((X**2).sum(axis=1) - 1.4) > 0.8)[:15]
    y[flipped] ^= True
    rows, margins = diagnostics.hardest_samples(fb.AdaBoostClassifier(n_estimators=500).fit(X, y), X, y, 15)
    assert len(set(rows) & set(flipped)) >= 13
    assert (np.diff(margins) >= 0).all()


def test_costs_and_optimizers_side_by_side():
    margins, curves = diagnostics.cost_curves(["exponential", "logistic"], [-1, 0, 1])
    np.testing.assert_allclose([*curves.values()], [[1, 1, 0], np.exp(-margins), np.log2(1 + np.exp(-margins))])
    costs = diagnostics.convergence(*disc(300), n_estimators=80)
    assert costs["conjugate_gradient"][-1] < costs["steepest_descent"][-1] / 2


def test_bias_and_variance_add_up_and_trade_off():
    data = *noisy(300, 3), *noisy(500, 3, seed=1)
    stump, full = (
        diagnostics.bias_variance(fb.DecisionTreeClassifier(max_depth=d, random_state=0), *data) for d in (1, None)
    )
    shy = diagnostics.bias_variance(fb.DecisionTreeClassifier(max_depth=1), *data, loss="squared")
    np.testing.assert_allclose(full.error, full.bias + (1 - 2 * full.bias) * full.variance, atol=1e-12)
    assert stump.bias.mean() > full.bias.mean()
    # A full tree's probabilities are 0 or 1, where the two losses are the same.
    trees = fb.DecisionTreeClassifier(random_state=0)
    squared, zero_one = (diagnostics.bias_variance(trees, *data, loss=loss) for loss in ("squared", "zero_one"))
    assert shy.variance.mean() < squared.variance.mean() / 3
    np.testing.assert_allclose(squared.error, zero_one.error, atol=1e-12)


def test_the_oob_curve_needs_no_oob_score():
    X, y = disc(200)
    plain, scored = (fb.RandomForestClassifier(30, oob_score=flag, random_state=0).fit(X, y) for flag in (False, True))
    np.testing.assert_array_equal(diagnostics.oob_curve(plain, X, y), scored.oob_error_curve_)


def sum_of_steps(model, X):
    total, functions = diagnostics.step_functions(model)
    for step in functions:
        column = X[step.name]
        places = column.map(step.categories.index) if step.categories else np.searchsorted(step.thresholds, column)
        total = total + np.concatenate([step.values, [step.missing]])[np.where(column.isna(), -1, places)]
    return total


@pytest.mark.parametrize("name", ["AdaBoost", "GentleBoost", "LogitBoost", "CGBoost", "DoomII", "LPBoost"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_step_functions_add_up_to_the_score(name, n_classes):
    X, y = table(n_classes)
    model = getattr(fb, f"{name}Classifier")(n_estimators=40).fit(X, y)
    np.testing.assert_allclose(sum_of_steps(model, X), model.decision_function(X), atol=1e-9)


def test_models_that_do_not_suit_are_refused():
    X, y = disc(100)
    with pytest.raises(ValueError, match="only boosted stumps"):
        diagnostics.step_functions(fb.AdaBoostClassifier(max_depth=2).fit(X, y))
    with pytest.raises(ValueError, match="step_functions needs a sum of trees, but AdaBoostRegressor"):
        diagnostics.step_functions(
            fb.AdaBoostRegressor(fb.DecisionTreeRegressor(max_depth=1), loss="square").fit(X, X[:, 0])
        )
    with pytest.raises(ValueError, match="base learner is GaussianNB"):
        diagnostics.importances(fb.BaggingClassifier(GaussianNB()).fit(X, y))
    with pytest.raises(ValueError, match="not fitted"):
        diagnostics.margins(fb.AdaBoostClassifier(), X, y)


def test_plots_draw_the_arrays_on_the_given_axes_and_names_stay_text():
    X, y = table(3)
    booster, forest = fb.GentleBoostClassifier().fit(X, y), fb.RandomForestClassifier(20, random_state=0).fit(X, y)
    figure = Figure()
    axes = iter(figure.subplots(3, 4).ravel())
    curves = diagnostics.error_curves(booster, X, y, cv=2)
    np.testing.assert_allclose(plots.error_curves(curves, next(axes)).lines[1].get_ydata(), curves.validation.mean(0))
    assert len(plots.margins(booster, X, y, [2, 50], next(axes)).get_legend().get_texts()) == 2
    assert len(plots.hardest_samples(booster, X, y, 7, next(axes)).patches) == 7
    assert len(plots.cost_curves(["savage"], next(axes)).lines) == 2
    assert plots.convergence({"_a": booster.train_cost_}, next(axes)).get_legend().get_texts()[0].get_text() == "_a"
    split = diagnostics.bias_variance(booster, X, y, X, y, n_resamples=3)
    assert plots.bias_variance({"$^$": split}, next(axes)).lines[0].get_ydata() == [split.error.mean()]
    assert len(plots.oob_curve(forest, X, y, next(axes)).lines[0].get_xdata()) == 20
    widths = [bar.get_width() for bar in plots.importances(forest, ax=next(axes)).patches]
    assert widths == sorted(forest.feature_importances_, reverse=True)
    for feature in X:
        assert len(plots.step_function(booster, feature, next(axes)).get_legend().get_texts()) == 3
    assert len(plots.tree(forest, 3, 2, next(axes)).texts) == 9
    figure.draw_without_rendering()  # raises if a name is read as a formula
    assert plots.tree(fb.DecisionTreeClassifier().fit([[0], [0]], [0, 1])).figure is not figure


def amounts():
    X, labels = table(3)
    return X, np.exp(X["$a^$"].to_numpy(float) / 2) + (labels == "z") + (X["kind"] == "high").to_numpy()


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_regressors_error_curves_equal_refits(name):
    (X, y), folds = amounts(), KFold(2, shuffle=True, random_state=0)
    curves = diagnostics.error_curves(brief(name, n_estimators=6), X, y, cv=2)
    last = curves.train.shape[1]
    for n in {last, last if name.startswith("Auto") else min(2, last)}:  # AutoBoost chooses its own rounds.
        scores = cross_validate(
            brief(name, n_estimators=n), X, y, cv=folds, scoring="neg_mean_squared_error", return_train_score=True
        )
        np.testing.assert_allclose(curves.validation[:, n - 1], -scores["test_score"])
        np.testing.assert_allclose(curves.train[:, n - 1], -scores["train_score"], atol=1e-12)


def test_errors_of_several_outputs_are_weighted_and_the_best_round_has_no_unit():
    X, y = amounts()
    y, weights = np.column_stack([y, y**2]), np.arange(len(y)) % 3
    forest = fb.ExtraTreesRegressor(10, max_depth=3, random_state=0).fit(X, y)
    expected = mean_squared_error(y, forest.predict(X), sample_weight=weights)
    assert diagnostics.staged_errors(forest, X, y, weights)[-1] == pytest.approx(expected)
    plain, tiny = (diagnostics.error_curves(forest, X, y * unit).best_round for unit in (1, 2.0**-30))
    assert plain == tiny > 1
    with pytest.raises(ValueError, match="y has 1 columns, but the model predicts 2"):
        diagnostics.staged_errors(forest, X, y[:, 0])


def test_a_regressors_bias_and_variance_are_those_of_theory():
    rng = np.random.default_rng(0)
    X, y, y_test = np.zeros((50, 1)), 1e9 + rng.normal(size=(50, 2)), 1e9 + rng.normal(size=(50, 2))
    # The mean of a bootstrap sample is centred on the mean, with the variance of one row over their number.
    error, bias, variance = diagnostics.bias_variance(DummyRegressor(), X, y, X, y_test, n_resamples=400)
    np.testing.assert_allclose(variance, y.var(axis=0).mean() / 50, rtol=0.15)
    np.testing.assert_allclose(bias, ((y_test - y.mean(axis=0)) ** 2).mean(axis=1), atol=0.05)
    np.testing.assert_allclose(error, bias + variance)
    X, y = amounts()
    stump, full = (
        diagnostics.bias_variance(brief("DecisionTreeRegressor", max_depth=depth), X[::2], y[::2], X[1::2], y[1::2])
        for depth in (1, None)
    )
    assert stump.bias.mean() > full.bias.mean() and stump.variance.mean() < full.variance.mean()


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_regressor_has_importances_but_no_margins(name):
    X, y = amounts()
    model = brief(name).fit(X, y)
    assert diagnostics.importances(model)[0][0] == "$a^$"
    for job in (diagnostics.margins, diagnostics.hardest_samples, plots.margins, plots.hardest_samples):
        with pytest.raises(TypeError, match=f"{job.__name__} needs a fastboost classifier; got {name}"):
            job(model, X, y)
    with pytest.raises(ValueError, match=f"needs a classifier, but {name} is a regressor"):
        diagnostics.bias_variance(model, X, y, X, y, loss="zero_one")


def test_a_regression_forests_oob_curve_ends_at_its_oob_error():
    X, y = amounts()
    forest = fb.RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y)
    curve = plots.oob_curve(forest, X, y, Figure().subplots()).lines[0].get_ydata()
    assert curve[-1] == pytest.approx(mean_squared_error(y, forest.oob_prediction_))


def test_a_regression_cost_has_convergence_but_no_margin_curve():
    X, y = amounts()
    costs = diagnostics.convergence(X, y, cost="poisson", n_estimators=5)
    expected = fb.AnyBoostRegressor("poisson", "conjugate_gradient", n_estimators=5).fit(X, y).train_cost_
    np.testing.assert_array_equal(costs["conjugate_gradient"], expected)
    assert min(map(min, costs.values())) > 0  # The plot's scale is logarithmic.
    with pytest.raises(ValueError, match="poisson.*regression"):
        diagnostics.cost_curves(["poisson"])


@pytest.mark.parametrize("cost", ["squared_error", "absolute_error", "gamma"])
def test_step_functions_add_up_to_a_regressors_score(cost):
    X, y = amounts()
    model = fb.AnyBoostRegressor(cost, "conjugate_gradient", max_depth=1, n_estimators=30).fit(X, y)
    total = sum_of_steps(model, X)
    np.testing.assert_allclose(np.exp(total) if cost == "gamma" else total, model.predict(X))
    assert plots.step_function(model, "kind", Figure().subplots()).get_legend() is None
