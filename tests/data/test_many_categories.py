"""Columns with many categories neither overfit nor lose their signal."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import CLASSIFIERS, brief, noisy, products, real_table
from sklearn.metrics import log_loss, recall_score, roc_auc_score

import fastboost as fb
from fastboost.cascade import BoostedCascade
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import _folds, encode_categories


def with_noise(X, n_categories, seed=0):
    codes = np.random.default_rng(seed).integers(n_categories, size=len(X))
    return pd.DataFrame(X).add_prefix("x").assign(noise=[f"n{code}" for code in codes])


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("n_categories", [60, 1000, 10**9])
def test_a_column_with_no_signal_costs_nothing(name, n_categories):
    X, y = noisy(14_000, 4)
    scores = [
        brief(name, n_estimators=30, calibrate=False, target_error=0.2, nu=0.6)
        .fit(table[:4000], y[:4000])
        .score(table[4000:], y[4000:])
        for table in (X, with_noise(X, n_categories))
    ]
    assert scores[1] > scores[0] - 0.01


def test_nor_in_a_cascade():
    X, y = noisy(6000, 4)
    plain, noised = (BoostedCascade(n_stages=2).fit(t[:2000], y[:2000]) for t in (X, with_noise(X, 10**9)))
    np.testing.assert_array_equal(noised.predict(with_noise(X, 10**9, seed=1)), plain.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        fb.AdaBoostClassifier(),
        fb.LogitBoostClassifier(max_leaf_nodes=31),
        fb.RandomForestClassifier(30, random_state=0),
    ],
    ids=repr,
)
def test_nor_do_the_flights_tail_numbers(model):
    X, y, X_test, y_test = real_table("flights", 60_000)
    without, whole = (
        roc_auc_score(y_test, model.fit(X.drop(columns=drop), y).predict_proba(X_test.drop(columns=drop))[:, 1])
        for drop in ("tailnum", [])
    )
    assert whole > without - 0.01


@pytest.mark.parametrize("n_classes", [2, 3, 20])
@pytest.mark.parametrize(
    "model",
    [fb.RandomForestClassifier(9, max_depth=30, random_state=0), fb.LogitBoostClassifier(max_depth=2)],
    ids=repr,
)
def test_product_codes_keep_their_signal(model, n_classes):
    X, y = products(20_000, 1000, n_classes)
    assert model.fit(X[:15_000], y[:15_000]).score(X[15_000:], y[15_000:]) > 0.99
    assert model.feature_importances_[0] > 0.95


def test_so_do_categories_that_matter_only_with_another_column():
    X, flipped = products(12_000, 60)
    y = flipped ^ (X["x"] > 0)
    assert fb.LogitBoostClassifier(max_depth=6).fit(X[:9000], y[:9000]).score(X[9000:], y[9000:]) > 0.95


@pytest.mark.parametrize(("n_codes", "n_classes"), [(250, 2), (600, 2), (250, 3)])
@pytest.mark.parametrize(
    "model", [fb.LogitBoostClassifier(max_depth=4), fb.RandomForestClassifier(30, random_state=0)], ids=repr
)
def test_even_with_few_rows_each(model, n_codes, n_classes):
    X, flipped = products(9000, n_codes)
    X["noise"] = np.random.default_rng(1).random(9000)
    y = np.where(X["noise"] < 0.1 * (n_classes - 2), 2, flipped ^ (X["x"] > 0))
    assert model.fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) > 0.97


def interacting(form, n=22_000):
    """Categories that say nothing alone."""
    rng = np.random.default_rng(0)
    (a, b), z, signs = rng.integers(200, size=(2, n)), rng.normal(size=(n, 4)), rng.choice([-1, 1], (2, 200))
    scores = {
        "two columns of categories": 2 * signs[0, a] * signs[1, b],
        "a band": 2.5 * signs[0, a] * np.sign(np.abs(z[:, 0]) - 0.6745),
        "many slopes": 1.5 * (rng.normal(size=(200, 4))[a] * z).sum(axis=1),
    }[form]
    X = pd.DataFrame(z).add_prefix("z").assign(a=pd.Categorical(a), b=pd.Categorical(b))
    return X, rng.logistic(size=n) < scores


@pytest.mark.parametrize(
    ("form", "most"), [("two columns of categories", 0.47), ("a band", 0.34), ("many slopes", 0.5)]
)
def test_whatever_form_the_interaction_has(form, most):
    X, y = interacting(form)
    model = fb.LogitBoostClassifier(n_estimators=100, max_leaf_nodes=31, learning_rate=0.1).fit(X[:20_000], y[:20_000])
    assert log_loss(y[20_000:], model.predict_proba(X[20_000:])) < most
    assert model.schema_.categorical[4:6].tolist() == [True, form == "two columns of categories"]


def test_but_stumps_get_no_sets_to_fit_noise_with():
    assert not fb.AdaBoostClassifier(n_estimators=2).fit(*interacting("a band")).schema_.categorical.any()


@pytest.mark.parametrize("table", ["sorted by label", "a step", "products", "their brand", "resampled"])
def test_nor_does_another_columns_own_effect_pass_for_an_interaction(table):
    X, y = products(6000, 600)
    codes = X["product"].str[1:].astype(int)
    X["group"] = pd.Categorical(
        codes % 40 if table == "their brand" else np.random.default_rng(1).integers(40, size=6000)
    )
    X["flag"] = np.arange(6000) % 2
    y = X["x"].to_numpy() > 1 if table == "a step" else y
    rows = {"sorted by label": np.argsort(y), "resampled": np.random.default_rng(2).integers(1000, size=6000)}
    rows = rows.get(table, np.arange(6000))
    assert not encode_categories(Dataset.check(X.iloc[rows], y[rows], None)).schema.categorical.any()


def test_a_column_that_only_goes_with_the_categories_adds_no_feature():
    X, y = products(6000, 400)
    X["price"] = X["product"].str[1:].astype(int) % 17
    assert len(encode_categories(Dataset.check(X, y, None)).schema.encodings) == 1


@pytest.mark.parametrize("seed", range(6))
def test_one_telling_category_among_thousands_is_kept(seed):
    rng = np.random.default_rng(seed)
    shops = np.where(np.arange(9000) < 30, -1, rng.integers(3000, size=9000))
    X, y = pd.DataFrame({"shop": pd.Categorical(shops), "x": rng.random(9000)}), (shops < 0) | (rng.random(9000) < 0.2)
    assert fb.LogitBoostClassifier().fit(X, y).predict_proba(X[:30])[:, 1].mean() > 0.9


COPIES = {
    "oversampled": lambda y: np.append(np.arange(len(y)), np.random.default_rng(0).choice(np.flatnonzero(y), 5000)),
    "doubled": lambda y: np.tile(np.arange(len(y)), 2),
    "a few": lambda y: np.append(np.arange(len(y)), np.arange(600)),
}


@pytest.mark.parametrize("copies", COPIES)
@pytest.mark.parametrize("n_categories", [1000, 10**9])
def test_copies_of_a_row_do_not_tell_each_other_their_label(copies, n_categories):
    X, y = noisy(8000, 4, n_classes=10)
    rows = COPIES[copies](y[:4000] == 9)
    plain, noised = (
        fb.AdaBoostClassifier().fit(table.iloc[rows], y[rows] == 9).predict_proba(table[4000:])
        for table in (pd.DataFrame(X), with_noise(X, n_categories))
    )
    np.testing.assert_allclose(noised, plain)


REDRAWN = {
    "every class": lambda y: np.concatenate(
        [np.random.default_rng(0).choice(np.flatnonzero(y == k), 2000) for k in (0, 1)]
    ),
    "tripled": lambda y: np.tile(np.arange(len(y)), 3),
    "joined": lambda y: np.arange(len(y)).repeat(np.random.default_rng(0).integers(1, 4, len(y))),
}


@pytest.mark.parametrize("copies", REDRAWN)
@pytest.mark.parametrize("n_categories", [1000, 10**9])
@pytest.mark.parametrize(
    "model",
    [
        fb.AdaBoostClassifier(),
        fb.LogitBoostClassifier(max_depth=4),
        fb.RandomForestClassifier(min_samples_leaf=20, random_state=0),
    ],
    ids=repr,
)
def test_nor_where_all_classes_have_copies(model, copies, n_categories):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(14_000, 3))
    y = rng.logistic(size=14_000) < 1.5 * X[:, 0] - 2.5
    rows = REDRAWN[copies](y[:4000])
    plain, noised = (
        model.fit(table.iloc[rows], y[rows]).predict_proba(table[4000:])[:, 1]
        for table in (pd.DataFrame(X), with_noise(X, n_categories))
    )
    assert roc_auc_score(y[4000:], noised) > roc_auc_score(y[4000:], plain) - 0.015
    assert log_loss(y[4000:], noised) < log_loss(y[4000:], plain) + 0.015
    if copies == "every class":  # Elsewhere few rows come near 0.5, and one stump more or less doubles the recall.
        assert recall_score(y[4000:], noised > 0.5) > recall_score(y[4000:], plain > 0.5) - 0.06


@pytest.mark.parametrize(("n_codes", "n_classes"), [(30, 2), (400, 2), (100, 12)])
def test_products_that_look_like_copied_identifiers_are_still_learned(n_codes, n_classes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"product": pd.Categorical(range(n_codes)), "price": rng.random(n_codes)})
    y, rows = rng.integers(n_classes, size=n_codes), np.arange(n_codes).repeat(10)
    assert fb.LogitBoostClassifier(max_depth=3).fit(X.iloc[rows], y[rows]).score(X, y) > 0.97


def test_nor_where_the_column_has_a_signal():
    X, y = weak_products(4000)
    rows = COPIES["oversampled"](y)
    encoded = encode_categories(Dataset.check(X.iloc[rows], y[rows], None)).matrix[:, 0]
    np.testing.assert_array_equal(encoded, encoded[rows])
    assert 0.55 < roc_auc_score(y[rows], encoded) < 0.72


@pytest.mark.parametrize("draw", [COPIES["oversampled"], REDRAWN["tripled"]], ids=["oversampled", "tripled"])
def test_out_of_bag_estimates_find_rows_that_were_copied(draw):
    X, y = weak_products(2000)
    rows = draw(y)
    X, y = X.assign(id=[f"row {row}" for row in range(2000)]).iloc[rows], y[rows]
    forest = fb.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, y)
    assert fb.diagnostics.oob_curve(forest, X, y)[-1] == pytest.approx(1 - forest.oob_score_)


@pytest.mark.parametrize("table", ["alone", "with its price", "one class in a long tail", "noisy labels"])
def test_equal_rows_of_a_product_are_not_taken_for_copies(table):
    X, y = products(9000, 600)
    X["x"] = X["product"].str[1:].astype(int) * 0.37 % 1 if table in ("with its price", "noisy labels") else 0
    if table == "one class in a long tail":
        X["product"] = np.where(y, X["product"], [f"only {row}" for row in range(9000)])
    labels = y ^ (np.random.default_rng(1).random(9000) < 0.1 * (table == "noisy labels"))
    assert fb.LogitBoostClassifier().fit(X[:6000], labels[:6000]).score(X[6000:], y[6000:]) > 0.97


def test_a_few_vast_weights_do_not_hide_the_signal():
    X, y = products(8000, 400)
    model = fb.LogitBoostClassifier(max_depth=2).fit(X[:6000], y[:6000], np.where(np.arange(6000) < 5, 1e7, 1))
    assert model.score(X[6000:], y[6000:]) > 0.99


def test_each_row_gets_the_mean_of_the_other_folds():
    X, y = products(900, 100)
    y, weights = y ^ (np.arange(900) % 7 == 0), np.random.default_rng(0).uniform(1, 2, 900)
    data = Dataset.check(X, y, weights)
    encoded, codes, folds = encode_categories(data).matrix[:, 0], data.matrix[:, 0], _folds(data)
    others = (codes[:, None] == codes) & (folds[:, None] != folds)
    sums, totals = others @ (weights * (y - np.average(y, weights=weights))), others @ weights
    smoothing = np.median((sums / np.where(encoded, encoded, np.nan) - totals)[encoded != 0])
    assert 0.25 < smoothing < 5
    np.testing.assert_allclose(encoded, sums / (totals + smoothing), atol=1e-5)


def weak_products(n, seed=0):
    X, y = products(n, n // 8, seed=seed)
    return X, y ^ (np.random.default_rng(seed + 1).random(n) < 0.3)


def test_out_of_bag_and_validation_scores_do_not_gain():
    X, y = weak_products(24_000)
    forest = fb.RandomForestClassifier(40, oob_score=True, random_state=0).fit(X[:12_000], y[:12_000])
    assert 0.53 < forest.oob_score_ < forest.score(X[12_000:], y[12_000:]) + 0.01
    assert fb.diagnostics.oob_curve(forest, X[:12_000], y[:12_000])[-1] == pytest.approx(1 - forest.oob_score_)
    assert forest.oob_permutation_importance(X[:12_000], y[:12_000]).argmax() == 0
    booster = fb.LogitBoostClassifier(early_stopping=True, validation_fraction=0.4).fit(X[:12_000], y[:12_000])
    assert 1 - booster.validation_error_[-1] == pytest.approx(booster.score(X[12_000:], y[12_000:]), abs=0.03)


def test_validation_rows_are_read_as_predict_reads_them():
    X, y = weak_products(4000)
    X.loc[y & (X["x"] > 1) > 0, "product"] = None
    model = fb.LogitBoostClassifier(max_depth=2).fit(X[:1500], y[:1500], X_val=X[1500:], y_val=y[1500:])
    assert 1 - model.validation_error_[-1] == pytest.approx(model.score(X[1500:], y[1500:]))


def test_an_unseen_category_is_not_taken_for_a_missing_one():
    X, y = products(4000, 300)
    X.loc[:399, "product"], y[:400] = None, 1
    X.loc[400:799, "product"], y[400:800] = [f"only {row}" for row in range(400)], np.arange(400) % 2
    rows = pd.DataFrame({"product": [None, "new"], "x": 0.0})
    missing, unseen = fb.LogitBoostClassifier(n_estimators=9).fit(X, y).predict_proba(rows)[:, 1]
    assert (missing, unseen) == pytest.approx((1, 0.5), abs=0.1)


def test_size_grows_as_the_rows_do():
    small, large = (fb.RandomForestClassifier(2, random_state=0).fit(*weak_products(n)) for n in (8000, 80_000))
    assert len(pickle.dumps(large)) < 12 * len(pickle.dumps(small))


def test_identifiers_are_not_kept():
    X, y = noisy(70_000, 3)
    assert len(pickle.dumps(fb.AdaBoostClassifier().fit(with_noise(X, 10**12), y))) < 20_000


@pytest.mark.parametrize("name", ["LogitBoostClassifier", "RandomForestClassifier"])
@pytest.mark.parametrize("table", ["plain", "interacting", "tripled"])
def test_a_warm_start_on_the_same_rows_gives_the_cold_model(name, table):
    X, y = interacting("a band", 3000) if table == "interacting" else weak_products(3000)
    if table == "tripled":
        rows = REDRAWN[table](y)
        X, y = X.assign(id=[f"row {row}" for row in range(3000)]).iloc[rows], y[rows]
    warm = brief(name, n_estimators=4, max_depth=3, warm_start=True).fit(X, y).set_params(n_estimators=12).fit(X, y)
    cold = brief(name, max_depth=3).fit(X, y)
    assert warm.schema_ == cold.schema_
    np.testing.assert_allclose(warm.predict_proba(X), cold.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("name", ["LogitBoostClassifier", "RandomForestClassifier"])
@pytest.mark.parametrize(("n_first", "n_codes"), [(4, 8), (6, 300), (150, 300)])
def test_a_warm_start_learns_new_categories_and_keeps_its_old_trees(name, n_first, n_codes, tmp_path):
    X, y = products(9000, n_codes)
    is_old = X["product"].str[1:].astype(int) < n_first
    model = brief(name, n_estimators=3, warm_start=True, max_features=None).fit(X[is_old], y[is_old])
    before = model.model_.scores(model._matrix(X[is_old]), 1)
    model.set_params(n_estimators=20).fit(X[:6000], y[:6000]).save(tmp_path / "model")
    assert fb.load(tmp_path / "model").score(X[6000:], y[6000:]) > 0.99
    np.testing.assert_array_equal(model.model_.truncated(3).scores(model._matrix(X[is_old]), 1), before)


def test_rules_name_the_categories():
    X, y = products(900, 30)
    rule = str(fb.DecisionTreeClassifier(max_depth=1, random_state=0).fit(X[:800], y[:800])).splitlines()
    members = next(line for line in rule if "product in" in line)
    assert "more}" in members
    assert len(set(y[X["product"].isin(members.split("'")[1:20:2])])) == 1
