"""Default settings give a usable model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import CLASSIFIERS, awkward_column, brief, disc, noisy, real_table
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

import fastboost as fb
from fastboost.binning.feature_bins import cut_features
from fastboost.cascade import BoostedCascade
from fastboost.data.dataset import Dataset

WITH_LINK = [f"{name}BoostClassifier" for name in ("Any", "RealAda", "Gentle", "Logit", "CG", "Mada")]
RARE = {
    "top": lambda u: u > 0.999,
    "bottom": lambda u: u < 0.001,
    "both": lambda u: np.abs(u - 0.5) > 0.499,
    "band": lambda u: np.abs(u - 0.3) < 0.0005,
}


def digits(seed=0):
    X, y = load_digits(return_X_y=True)
    return train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)


@pytest.mark.parametrize("place", RARE)
@pytest.mark.parametrize(
    "model",
    [fb.RandomForestClassifier(15, random_state=0), fb.DecisionTreeClassifier(), fb.LogitBoostClassifier(max_depth=3)],
    ids=repr,
)
def test_a_rare_class_is_found_wherever_it_lies(model, place):
    u = np.random.default_rng(0).random((240_000, 5))
    X, y = np.tan(3 * u - 1.5), RARE[place](u[:, 0])
    assert model.fit(X[:40_000], y[:40_000]).predict(X[40_000:][y[40_000:]]).mean() >= 0.9


@given(st.integers(0, 2**32), st.sampled_from([2, 3, 16, 255]))
@settings(max_examples=60)
def test_bins_keep_order_never_part_equal_values_and_treat_a_weight_as_repeats(seed, max_bins):
    rng = np.random.default_rng(seed)
    x, counts = awkward_column(rng, 3000), rng.integers(1, 4, 3000)
    y = (np.argsort(np.argsort(x)) // 10 % 100 == rng.integers(100)).astype(int)
    weighted, bins = cut_features(Dataset.check(x[:, None], y, counts), max_bins, 1)
    repeated = cut_features(Dataset.check(x.repeat(counts)[:, None], y.repeat(counts), None), max_bins, 1)[1]
    np.testing.assert_array_equal(bins[0].repeat(counts), repeated[0])
    present, n_bins = ~np.isnan(x), weighted.n_bins[0]
    assert n_bins <= max_bins
    assert (bins[0][~present] == n_bins).all()
    np.testing.assert_array_equal(np.searchsorted(weighted.highs[:n_bins], x[present]), bins[0][present])


@pytest.mark.parametrize("name", WITH_LINK)
@pytest.mark.parametrize("shares", [(0.995, 0.005), (0.9, 0.095, 0.005)])
def test_boosters_with_a_link_start_from_the_prior(name, shares):
    rng = np.random.default_rng(0)
    X, y = rng.random((8000, 3)), rng.choice(len(shares), 8000, p=shares)
    mean = brief(name, learning_rate=0.02).fit(X, y).predict_proba(X).mean(axis=0)
    np.testing.assert_allclose(mean, np.bincount(y) / 8000, rtol=0.1)
    assert brief(name, learning_rate=0.02, init="zero").fit(X, y).predict_proba(X)[:, -1].mean() > 0.05


class Quartic(fb.costs.MarginCost):
    def value(self, margin):
        return np.maximum(1 - margin, 0) ** 4

    def derivative(self, margin):
        return -4 * np.maximum(1 - margin, 0) ** 3


@pytest.mark.filterwarnings("ignore:No weak learner")
@pytest.mark.parametrize(
    "cost", [*(name for name in fb.costs.names() if fb.costs.get(name).has_link), Quartic()], ids=str
)
def test_the_start_is_the_constant_of_least_cost(cost):
    model = fb.AnyBoostClassifier(cost).fit(np.zeros((5, 1)), [0, 0, 0, 0, 1], [1, 1, 1, 1, 0.5])
    assert model.n_estimators_ == 0
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(1 / 9)


def test_a_foreign_learner_starts_from_the_prior_too():
    X, y = noisy(2000, 3, n_classes=10)
    model = fb.LogitBoostClassifier(estimator=GaussianNB(), n_estimators=2, learning_rate=0.01).fit(X, y == 9)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_many_rounds_of_deep_trees_keep_usable_probabilities(seed):
    X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), test_size=0.3, random_state=seed)
    model = fb.LogitBoostClassifier(n_estimators=200, max_depth=6, learning_rate=0.1)
    probabilities = model.fit(X, y).predict_proba(X_test)
    assert log_loss(y_test, probabilities) < 0.25
    np.testing.assert_allclose(
        model.fit(X, y, np.full(len(y), 2.0**-30)).predict_proba(X_test), probabilities, atol=1e-6
    )


@pytest.mark.parametrize("name", WITH_LINK)
@pytest.mark.parametrize("depth", [2, 6, None])
@pytest.mark.parametrize("table", ["noisy", "pima"])
def test_setting_only_the_depth_never_loses_to_the_prior(name, depth, table):
    X, y, X_test, y_test = real_table("pima") if table == "pima" else (*noisy(500, 8), *noisy(2000, 8, seed=1))
    prior = np.tile(np.unique(y, return_counts=True)[1] / len(y), (len(y_test), 1))
    assert log_loss(y_test, getattr(fb, name)(max_depth=depth).fit(X, y).predict_proba(X_test)) < log_loss(
        y_test, prior
    )


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("rate", [{}, {"learning_rate": 0.02}], ids=str)
def test_a_class_that_one_stump_parts_claims_no_other_rows(name, rate):
    X, y = noisy(1600, 4, n_classes=4)
    X[::5], y[::5] = X[::5] + 100, 4
    rate = {} if name in ("ArcX4Classifier", "LPBoostClassifier", "TotalBoostClassifier") else rate
    predicted = brief(name, n_estimators=40, **rate).fit(X[:800], y[:800]).predict(X[800:])
    np.testing.assert_array_equal(predicted == 4, y[800:] == 4)


def test_rusboost_learns_many_classes():
    X, X_test, y, y_test = digits()
    ours, best = (
        model.fit(X, y).score(X_test, y_test) for model in (fb.RUSBoostClassifier(), fb.LogitBoostClassifier())
    )
    assert ours > best - 0.05


def test_the_best_round_is_kept_when_the_rounds_run_out_first():
    X, y = disc(1000)
    y = y ^ (np.random.default_rng(1).random(1000) < 0.3)
    given = {"X_val": X[500:], "y_val": y[500:]}
    full = fb.LogitBoostClassifier(max_depth=6, learning_rate=1).fit(X[:500], y[:500], **given)
    stopped = fb.LogitBoostClassifier(max_depth=6, learning_rate=1, n_iter_no_change=50).fit(X[:500], y[:500], **given)
    assert stopped.n_estimators_ == np.argmin(full.validation_cost_) + 1 < full.n_estimators_ == 50


@pytest.mark.parametrize("name", ["LogitBoostClassifier", "GentleBoostClassifier"])
@pytest.mark.parametrize("n_rare", [3, 16])
@pytest.mark.parametrize("seed", range(3))
def test_one_heavy_held_out_row_does_not_end_the_fit(name, n_rare, seed):
    X, X_test, y, y_test = digits(seed)
    kept = (y != 8) | (np.cumsum(y == 8) <= n_rare)
    model = getattr(fb, name)(n_estimators=200, class_weight="balanced", early_stopping=True, random_state=seed)
    assert model.fit(X[kept], y[kept]).score(X_test[y_test != 8], y_test[y_test != 8]) > 0.92


@pytest.mark.parametrize("name", ["AdaBoost", "MadaBoost", "ArcX4", "DoomII", "BrownBoost"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_warm_start_after_a_perfect_fit_adds_nothing(name, n_classes):
    X, y = np.arange(60)[:, None], np.arange(60) * n_classes // 60
    model = brief(f"{name}Classifier", max_depth=2, warm_start=True).fit(X, y)
    first = model.n_estimators_, model.stop_reason_
    assert first[0] < 12
    assert (model.fit(X, y).n_estimators_, model.stop_reason_) == first


def test_a_cascade_with_no_stage_warns():
    with pytest.warns(UserWarning, match="accepts every row"):
        BoostedCascade().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
