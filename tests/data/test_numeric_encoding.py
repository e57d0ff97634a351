"""Columns of many categories, with targets that are numbers."""

import numpy as np
import pandas as pd
import pytest

from fastboost.data.dataset import Dataset
from fastboost.data.encoding import _folds, encode_categories
from fastboost.data.schema import Schema


def shops(n=6000, n_shops=400, seed=0):
    """A table, its shops' effects by row, and noise of the same size."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(n_shops, size=n)
    table = pd.DataFrame({"shop": pd.Categorical(codes), "x": rng.standard_normal(n)})
    return table, rng.standard_normal(n_shops)[codes], rng.standard_normal(n)


def encoded(X, y, weights=None):
    """The features that stand for the first column in training."""
    data = encode_categories(Dataset.numeric(*Schema.learn(X), y, weights, several=True))
    return data.matrix[:, data.schema.sources == 0]


def best_correlation(features, values):
    return max(np.corrcoef(feature, values)[0, 1] for feature in features.T if feature.std())


def test_each_row_gets_the_mean_of_the_other_folds():
    X, effects, noise = shops(900, 100)
    y, weights = np.clip(effects + noise, -3, 3), np.random.default_rng(0).uniform(1, 2, 900)
    data = Dataset.numeric(*Schema.learn(X), y, weights)
    found, codes, folds = 6 * encoded(X, y, weights)[:, 0], data.matrix[:, 0], _folds(data)
    others = (codes[:, None] == codes) & (folds[:, None] != folds)
    sums, totals = others @ (weights * (y - np.average(y, weights=weights))), others @ weights
    smoothing = np.median((sums / np.where(found, found, np.nan) - totals)[found != 0])
    assert smoothing == pytest.approx(1.5, rel=0.4)  # The two variances are equal, and the mean weight is 1.5.
    np.testing.assert_allclose(found, sums / (totals + smoothing), atol=1e-4)


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e-200, 0), (1e90, 0), (1, 1e9), (3, -7)])
@pytest.mark.parametrize("has_copies", [False, True])
def test_neither_the_unit_nor_the_offset_shows(unit, offset, has_copies):
    X, effects, noise = shops()
    rows = np.arange(7000 if has_copies else 6000) % 6000
    X, y = X.iloc[rows], np.exp(effects + noise)[rows].round(4)  # An offset would merge values that are nearer.
    np.testing.assert_allclose(encoded(X, y * unit + offset), encoded(X, y), atol=1e-7)


TAILS = {
    "none": lambda y, rng: y,
    "one wild value": lambda y, rng: np.append(1e90, y[1:]),
    "many wild values": lambda y, rng: np.where(rng.random(len(y)) < 0.01, -1e12, y),
    "log-normal": lambda y, rng: np.exp(3 * y),
    "Cauchy": lambda y, rng: y + rng.standard_cauchy(len(y)) / 2,
    "mostly zero": lambda y, rng: np.maximum(y - 0.5, 0),
}


@pytest.mark.parametrize("tail", TAILS)
def test_no_tail_hides_a_column(tail):
    X, effects, noise = shops()
    features = encoded(X, TAILS[tail](effects + noise, np.random.default_rng(1)))
    assert best_correlation(features, effects) > 0.85
    assert features.shape[1] <= (1 if tail == "none" else 2)


def test_categories_that_differ_only_in_the_size_of_rare_claims_are_told_apart():
    X, effects, noise = shops(20_000, 700)
    y = (noise > 1) * (5 + 2 * effects).clip(min=0.1)
    assert best_correlation(encoded(X, np.append(1e30, y[1:])), effects) > 0.45


@pytest.mark.parametrize("n_outputs", [2, 30])
def test_a_column_is_encoded_for_the_outputs_that_it_matters_to(n_outputs):
    X, effects, noise = shops()
    y = np.random.default_rng(1).standard_normal((6000, n_outputs)) * 1e6
    y[:, -1] = effects + noise
    features = encoded(X, y)
    assert best_correlation(features, effects) > 0.9
    assert features.shape[1] <= 2
    assert encoded(X, effects[:, None] + y / 1e6).shape[1] == min(n_outputs, 8)


@pytest.mark.parametrize("target", ["identifier", "noise", "constant"])
def test_a_column_with_no_signal_is_not_used(target):
    X, _, noise = shops(n_shops=10**6 if target == "identifier" else 400)
    assert not encoded(X, np.full(6000, 0.1) if target == "constant" else noise).any()


COPIES = {
    "a few": np.arange(3500) % 3000,
    "doubled": np.arange(6000) % 3000,
    "resampled": np.random.default_rng(0).integers(3000, size=9000),
}


@pytest.mark.parametrize("copies", COPIES)
@pytest.mark.parametrize("beside", ["a number", "a flag"])
def test_copies_do_not_tell_each_other_their_target(copies, beside):
    X, effects, noise = shops(3000, 600)
    X["x"] = X["x"] if beside == "a number" else X["x"] > 0
    rows = COPIES[copies]
    features = encoded(X.iloc[rows], (effects + noise)[rows])
    assert best_correlation(features, effects[rows]) > 0.7
    assert best_correlation(features, noise[rows]) < 0.12  # With folds at random, it would be 0.25 or more.


@pytest.mark.parametrize("target", ["price", "count"])
def test_equal_rows_of_a_product_are_not_taken_for_copies(target):
    X, effects, _ = shops()
    y = effects if target == "price" else np.random.default_rng(1).poisson(5 + effects.clip(-2, 2) * 2)
    assert best_correlation(encoded(X[["shop"]], y), effects) > 0.9


def test_a_slope_that_differs_by_category_is_encoded():
    X, effects, noise = shops()
    assert best_correlation(encoded(X, effects * X["x"] + noise / 2), effects) > 0.85


@pytest.mark.parametrize("form", ["sum", "product", "bend", "gaps and infinities"])
def test_a_stronger_column_does_not_hide_one_and_its_trend_does_not_leak(form):
    X, effects, noise = shops()
    y = {"product": np.exp(X["x"] + (effects + noise) / 15), "bend": 15 * abs(X["x"]) + effects + noise}
    y = y.get(form, 15 * X["x"] + effects + noise)
    if form == "gaps and infinities":
        X["x"] = np.where(X["x"] > 3, np.inf, np.where(abs(X["x"]) < 0.05, np.nan, X["x"]))
        X["wild"] = np.random.default_rng(1).choice([-np.inf, -1e308, 0, 5e-324, 1e308, np.nan], 6000)
    features = encoded(X, y)
    assert best_correlation(features, effects) > 0.85  # The mean of y itself would reach 0.3.
    assert abs(best_correlation(features, noise)) < 0.04
    np.testing.assert_allclose(encoded(X, 1e-9 * y), features, atol=1e-6)
