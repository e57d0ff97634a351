"""Data frames, sparse matrices and memory maps."""

import datetime as dt
import decimal
import enum
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import noisy
from scipy import sparse

import fastboost as fb

each_family = pytest.mark.parametrize(
    "make",
    [
        lambda: fb.GentleBoostClassifier(n_estimators=20),
        lambda: fb.LogitBoostClassifier(n_estimators=10, max_depth=3, min_samples_leaf=2),
        lambda: fb.DecisionTreeClassifier(random_state=0),
        lambda: fb.RandomForestClassifier(10, random_state=0),
    ],
    ids=["stumps", "boosted trees", "tree", "forest"],
)
DAY = dt.datetime(2024, 5, 1)
# Three values and a missing one. The label will be 1 for the middle value and for the missing one.
VALUES = {
    "text": ["ant", "bee", "cat", None],
    "integer": [2**53 - 2, 2**53 - 1, 2**53, None],
    "float": [0.5, 1.5, 2.5, None],
    "boolean": [False, True, False, None],
    "moment": [DAY, DAY + dt.timedelta(microseconds=1), DAY + dt.timedelta(days=9), None],
    "date": [dt.date(2024, 1, d) for d in (1, 2, 3)] + [None],
    "duration": [dt.timedelta(seconds=s) for s in (1, 2, 3)] + [None],
    "decimal": [decimal.Decimal(text) for text in ("0.1", "0.2", "0.3")] + [None],
}
PANDAS = [(kind, object) for kind in VALUES if kind != "duration"] + [
    ("text", "string"), ("text", "category"), ("integer", "Int64"), ("integer", "category"), ("float", "Float32"),
    ("float", float), ("boolean", "boolean"), ("moment", "datetime64[ns]"), ("moment", "datetime64[us, Asia/Tokyo]"),
    ("duration", "timedelta64[s]"), ("float", pd.SparseDtype(float)),
]  # fmt: skip
POLARS = [(kind, None) for kind in VALUES] + [("text", pl.Categorical), ("text", pl.Enum(["cat", "bee", "ant", "doe"]))]
FRAMES = [pd.DataFrame({"x": pd.Series(VALUES[kind] * 10, dtype=dtype), "n": 1}) for kind, dtype in PANDAS] + [
    pl.DataFrame({"x": pl.Series(VALUES[kind] * 10, dtype=dtype), "n": 1}) for kind, dtype in POLARS
]


@each_family
@pytest.mark.parametrize("frame", FRAMES, ids=lambda frame: f"{type(frame).__module__[:6]}-{frame['x'].dtype}")
def test_every_column_type_is_learned(make, frame):
    y = np.arange(40) % 2
    model = make().fit(frame, y)
    np.testing.assert_array_equal(model.predict(frame), y)
    assert [model.predict(frame[row : row + 1])[0] for row in range(4)] == [0, 1, 0, 1]


@each_family
def test_categories_go_by_value_and_an_unseen_one_is_missing(make):
    y = np.tile([0, 1, 0, 1], 10)
    model = make().fit(pd.DataFrame({"x": pd.Categorical(VALUES["text"] * 10)}), y)
    names = ["cat", "yak", "bee", None, "ant"]
    for frame in (pd.DataFrame({"x": pd.Categorical(names, ["yak", "cat", "bee", "ant"])}), pl.DataFrame({"x": names})):
        probabilities = model.predict_proba(frame)
        assert probabilities.argmax(axis=1).tolist() == [0, 1, 1, 1, 0]
        np.testing.assert_array_equal(probabilities[1], probabilities[3])


def test_one_split_parts_any_set_of_categories():
    frame = pd.DataFrame({"x": [f"c{i % 100}" for i in range(1000)]})
    y = np.random.default_rng(0).integers(0, 2, 100)[np.arange(1000) % 100]
    for model in (fb.AdaBoostClassifier(n_estimators=1), fb.DecisionTreeClassifier(max_depth=1)):
        assert model.fit(frame, y).score(frame, y) == 1


def test_numbers_as_categories_are_not_taken_for_their_indices():
    model = fb.DecisionTreeClassifier().fit(pd.DataFrame({0: pd.Categorical([1, 2, 5] * 3)}), [0, 1, 0] * 3)
    assert model.predict(np.array([[1.0], [2.0], [5.0]])).tolist() == [0, 1, 0]


def test_times_agree_across_units_zones_and_libraries():
    moments = pd.Series(pd.date_range("2024-01-01", periods=20, freq="h", tz="UTC"))
    y = np.arange(20) % 2
    model = fb.DecisionTreeClassifier().fit(pd.DataFrame({"t": moments}), y)
    for frame in (
        pd.DataFrame({"t": moments.dt.tz_convert("Asia/Tokyo").dt.as_unit("s")}),
        pl.DataFrame({"t": list(moments)}),
    ):
        np.testing.assert_array_equal(model.predict(frame), y)


def test_a_column_that_changed_its_kind_is_named():
    model = fb.DecisionTreeClassifier().fit(pd.DataFrame({"pay": [1, 2]}), [0, 1])
    for values in (["high", "low"], [DAY, DAY]):
        with pytest.raises(ValueError, match="column 'pay' held numbers in fit"):
            model.predict(pd.DataFrame({"pay": values}))


def test_labels_of_any_type():
    Colour = enum.Enum("Colour", "RED GREEN")
    X = np.arange(10.0)[:, None]
    for y in (
        [Colour.RED] * 5 + [Colour.GREEN] * 5,
        pd.Categorical([*"aaaaabbbbb"]),
        pl.Series([*"aaaaabbbbb"]),
        [DAY] * 5 + [DAY.replace(day=2)] * 5,
    ):
        assert fb.AdaBoostClassifier().fit(X, y).predict(X).tolist() == list(y)


@each_family
@pytest.mark.parametrize("density", [0.03, 0.5])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_input_gives_the_dense_model(make, density, form):
    X, y = noisy(250, 30)
    X[np.random.default_rng(0).random(X.shape) > density] = 0
    model = make()
    if density < 1 / 16 and isinstance(model, fb.RandomForestClassifier):  # it draws features in another order
        model.set_params(max_features=None)
    found = model.fit(form(X), y).predict_proba(form(X))
    np.testing.assert_allclose(found, model.fit(X, y).predict_proba(X), atol=1e-9)


def test_sparse_trees_draw_evenly_from_the_features_that_they_may_use():
    X, y = sparse.random_array((400, 40), density=0.04, format="csr", rng=0), np.arange(400) % 2
    roots = fb.RandomForestClassifier(2000, max_depth=1, max_features=1, random_state=0).fit(X, y).model_.splits
    assert 25 < np.bincount(roots["feature"], minlength=40).min() < np.bincount(roots["feature"]).max() < 80
    bagged = fb.BaggingClassifier(max_features=5, random_state=0).fit(X, y)
    for index, features in enumerate(bagged.estimators_features_):
        assert set(bagged.model_.tree(index).splits["feature"]) == set(features)


@pytest.mark.parametrize(
    "model", [fb.AdaBoostClassifier(n_estimators=5), fb.RandomForestClassifier(2, max_depth=20)], ids=repr
)
def test_sparse_input_is_never_made_dense(model):
    X = sparse.random_array((5000, 40_000), density=1e-4, format="csr", rng=0)
    tracemalloc.start()
    model.fit(X, np.arange(5000) % 2).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 40_000 / 3


@each_family
def test_a_read_only_memory_map_works(make, tmp_path):
    X, y = noisy(600, 4)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    np.testing.assert_array_equal(make().fit(mapped, y).predict_proba(mapped), make().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("model", [fb.DecisionTreeClassifier(), fb.DecisionTreeRegressor()])
def test_a_sparse_y_is_refused_by_name(model):
    with pytest.raises(ValueError, match="y is a sparse matrix"):
        model.fit(np.eye(4), sparse.csr_matrix(np.eye(4)))
