import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import CLASSIFIERS, brief, disc, mixed_table, noisy
from sklearn.naive_bayes import GaussianNB

import fastboost as fb
from fastboost._core.common.bootstrap import WeightedDraws


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("n_classes", [3, 4])
def test_a_class_with_no_weight_takes_no_part(name, n_classes, tmp_path):
    X, y = mixed_table(500, n_classes)
    brief(name).fit(X, y, y != "x").save(tmp_path / "model")
    model, without = fb.load(tmp_path / "model"), brief(name).fit(X[y != "x"], y[y != "x"])
    assert model.classes_.tolist() == [*"wxyz"[:n_classes]]
    np.testing.assert_array_equal(model.predict(X), without.predict(X))
    np.testing.assert_allclose(model.predict_proba(X), np.insert(without.predict_proba(X), 1, 0, axis=1), atol=1e-9)
    margins = fb.diagnostics.margins(model, X, y)
    assert -1 <= margins.min() <= margins[y == "x"].max() <= 0
    if hasattr(model, "decision_function"):
        np.testing.assert_array_equal(model.classes_[model.decision_function(X).argmax(axis=1)], model.predict(X))
        np.testing.assert_allclose(list(model.staged_predict_proba(X))[-1], model.predict_proba(X), atol=1e-9)


def test_nor_can_it_join_in_a_warm_start():
    X, y = noisy(200, 3, n_classes=3)
    model = fb.AdaBoostClassifier(n_estimators=3, class_weight={1: 0}, warm_start=True).fit(X, y, X_val=X, y_val=y)
    assert set(model.set_params(n_estimators=5).fit(X, y).estimators_[4].predict(X)) <= {0, 2}
    with pytest.raises(ValueError, match=r"cannot add the classes \[1\]"):
        model.set_params(class_weight=None).fit(X, y)
    assert set(model.set_params(warm_start=False).fit(X, y).predict(X)) == {0, 1, 2}


@pytest.mark.parametrize("bagger", [fb.RandomForestClassifier, fb.BaggingClassifier])
def test_more_weight_gives_more_recall(bagger):
    X, y = noisy(16_000, 4, n_classes=25)
    y = y == 24
    models = (
        bagger(n_estimators=25, random_state=0).fit(X[:6000], y[:6000], np.where(y, w, 1)[:6000]) for w in (1, 24, 100)
    )
    recalls = [model.predict(X[6000:][y[6000:]]).mean() for model in models]
    assert np.diff(recalls).min() > 0.04


@given(st.integers(0, 2**32))
@settings(max_examples=30)
def test_draws_follow_the_weights(seed):
    rng = np.random.default_rng(seed)
    weights = rng.exponential(size=rng.integers(1, 40)) ** rng.choice([0, 1, 4])
    counts, expected = WeightedDraws(weights).counts(rng.bit_generator, 100_000), 100_000 * weights / weights.sum()
    assert counts.sum() == 100_000
    assert (np.abs(counts - expected) < 5 * np.sqrt(expected) + 2).all()


@pytest.mark.parametrize(
    "model",
    [
        fb.LogitBoostClassifier(n_estimators=40, max_leaf_nodes=31),
        fb.DecisionTreeClassifier(max_depth=12, random_state=0),
        fb.RandomForestClassifier(15, random_state=0),
    ],
    ids=repr,
)
@pytest.mark.parametrize("side", [-1, 1])
def test_a_few_heavy_outliers_do_not_spoil_the_other_rows(model, side):
    X, y = disc(24_000)
    outliers = side * np.random.default_rng(1).uniform(20, 30, (30, 2))
    weights = np.append(np.ones(20_000), np.full(30, 1e7))
    model.fit(np.vstack([X[:20_000], outliers]), np.append(y[:20_000], np.ones(30, bool)), weights)
    assert model.score(X[20_000:], y[20_000:]) > 0.98


@pytest.mark.parametrize(
    "y",
    [
        np.ma.masked_equal([0, 1, -9999, 1], -9999),
        np.ma.masked_equal(["a", "b", "?", "a"], "?"),
        pd.array([0, 1, None, 1], "Int64"),
        pd.array([False, True, None, True], "boolean"),
        pd.Categorical(["a", "b", None, "a"]),
        pl.Series(["a", "b", None, "a"]),
        pa.array([0, 1, None, 1]),
        np.array(["2020", "2021", "NaT", "2020"], "M8[Y]"),
        np.array(["a", "b", "?", "a"], np.dtypes.StringDType(na_object="?")),
    ],
    ids=lambda y: f"{type(y).__name__}",
)
def test_a_missing_label_is_refused_however_it_is_marked(y):
    X, model = np.arange(4)[:, None], fb.DecisionTreeClassifier()
    with pytest.raises(ValueError, match="missing label"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="missing label"):
        model.fit(X[:2], y[:2]).score(X, y)


@pytest.mark.parametrize(
    "weights",
    [
        np.ma.masked_equal([1, 1, 99, 1], 99),
        pd.array([1, 1, None, 1], "Int64"),
        [1, 1, pd.NA, 1],
        pl.Series([1, 1, None, 1]),
    ],
    ids=lambda weights: type(weights).__name__,
)
def test_so_is_a_missing_weight(weights):
    with pytest.raises(ValueError, match="row 2 holds nan"):
        fb.AdaBoostClassifier().fit(np.arange(4)[:, None], [0, 0, 1, 1], weights)


@pytest.mark.parametrize("text", [np.array(["0", "1"]), pd.Series(["0", "1"]), pd.Categorical(["0", "1"])])
def test_labels_of_another_type_are_not_scored(text):
    for fitted, scored in ((text, [0, 1]), ([0, 1], text)):
        with pytest.raises(ValueError, match="but the model's classes are such as"):
            fb.DecisionTreeClassifier().fit([[0], [1]], fitted).score([[0], [1]], scored)


@pytest.mark.parametrize("labels", [[1, "a"], [b"a", 2], [2**63 + 1, -1]], ids=str)
def test_labels_of_mixed_types_come_back_as_they_were(labels):
    model = fb.AdaBoostClassifier().fit([[0], [1]], labels)
    assert (model.predict([[0], [1]]).tolist(), model.score([[0], [1]], labels)) == (labels, 1)


@pytest.mark.parametrize("base", [None, GaussianNB()])
def test_bags_that_were_drawn_for_other_rows_give_no_estimate(base):
    rng = np.random.default_rng(0)
    X, y, shuffled = rng.random((2000, 4)), rng.integers(0, 2, 2000), rng.permutation(2000)
    model = fb.BaggingClassifier(base, 30, warm_start=True, oob_score=True, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="need the training rows, in their order"):
        model.oob_permutation_importance(X[shuffled], y[shuffled])
    with pytest.warns(UserWarning, match="30 members were fitted on other rows"):
        model.set_params(n_estimators=60).fit(X[shuffled], y[shuffled])
    assert model.oob_score_ == pytest.approx(0.5, abs=0.04)
