"""`categorical_features`, for columns of codes."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from samples import coded_table
from sklearn.base import is_regressor
from sklearn.naive_bayes import GaussianNB

import fastboost as fb
from fastboost.base.supervised import SupervisedEstimator
from fastboost.data.codes import Codes
from fastboost.data.conversion import UNSEEN

PUBLIC = [getattr(module, name) for module in (fb, fb.cascade) for name in module.__all__]
ESTIMATORS = [cls for cls in PUBLIC if isinstance(cls, type) and issubclass(cls, SupervisedEstimator)]


def tree(categorical_features, **parameters):
    return fb.DecisionTreeRegressor(categorical_features=categorical_features, random_state=0, **parameters)


def as_frame(X):
    return pd.DataFrame(X, columns=["x", "few", "many"])


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_codes_give_the_model_that_a_categorical_dtype_does(cls):
    (X, y), new = coded_table(600), coded_table(100, seed=1)[0]
    # Text of one length sorts as the codes do, so the categories get the same indices.
    X_text, new_text = (pd.DataFrame(one).astype({1: object, 2: object}) for one in (X, new))
    for frame in (X_text, new_text):
        for j in (1, 2):
            frame[j] = [None if np.isnan(code) else f"c{code:012.0f}" for code in frame[j]]
    short = {name: 3 for name in ("n_estimators", "max_iter", "n_stages") if name in cls().get_params()}
    coded, plain = cls(random_state=0, categorical_features=[1, 2], **short), cls(random_state=0, **short)
    y = y if is_regressor(plain) else y > 0
    coded.fit(X, y), plain.fit(X_text, y)
    assert coded.schema_.kinds == {1: "code", 2: "code"}
    method = next(name for name in ("decision_function", "predict_proba", "predict") if hasattr(plain, name))
    np.testing.assert_array_equal(getattr(coded, method)(new), getattr(plain, method)(new_text))


FORMS = [
    [False, True, True],
    np.array([False, True, True]),
    (2, 1),
    range(1, 3),
    np.array([1, 2]),
    ["few", "many"],
    pd.Index(["few", "many"]),
]


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_every_form_means_the_same_and_is_saved(form, tmp_path):
    X, y = coded_table(400)
    model = tree(form).fit(as_frame(X), y)
    model.save(tmp_path / "model")
    for one in (model, fb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(one.predict(as_frame(X)), tree([1, 2]).fit(X, y).predict(X))
        assert list(one.categorical_features) == list(form)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ("auto", "must be None, or 'from_dtype', or a boolean mask"),
        (1, "must be None"),
        ([True, False], "mask of 2, but X has 3"),
        ([3], "from 0 to 2; got 3"),
        ([-1], "from 0 to 2; got -1"),
        ([1.0], "got 1.0"),
        ([True, 2], "got True"),
        ([[1, 2]], r"got \[1, 2\]"),
        (["few"], "no column names"),
    ],
)
def test_other_forms_are_refused(form, message):
    with pytest.raises(ValueError, match=message):
        tree(form).fit(*coded_table(50))


@pytest.mark.parametrize("seed", range(20))
def test_codes_are_found_as_a_dict_finds_them(seed):
    rng = np.random.default_rng(seed)
    pool = rng.choice([0, -5, 2**40]) + rng.integers(rng.choice([30, 10**9]), size=20)
    known = tuple(dict.fromkeys(pool[: rng.integers(15)].tolist()))
    asked = [*pool, *(pool + 1), *(pool - 1), -(2**52), 2**52]
    assert Codes(known, "").find(asked).tolist() == [known.index(code) if code in known else UNSEEN for code in asked]


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float32, float, object, "Int16"])
def test_any_type_holds_codes_and_a_negative_one_is_a_category(dtype):
    codes, y = np.tile([-2, -1, 0, 100], 5)[:, None], np.tile([1, 0, 1, 0], 5)
    X = pd.DataFrame(codes).astype(dtype) if dtype == "Int16" else codes.astype(dtype)
    model = tree([0], max_depth=1).fit(X, y)
    for rows in (X, codes, codes.astype(float), codes.tolist()):
        np.testing.assert_array_equal(model.predict(rows), y)


def test_a_new_code_goes_where_missing_ones_do():
    X = pd.DataFrame({"code": pd.array([0, 0, 0, 2, 2, 2, None], "Int64")})
    model = tree(["code"]).fit(X, [0, 0, 0, 1, 1, 1, 5])
    assert model.predict(pd.DataFrame({"code": [1, -1, 10**15, np.nan, 2]})).tolist() == [5, 5, 5, 5, 1]


@pytest.mark.parametrize("value", [0.5, np.inf, -np.inf, 2.0**60])
def test_what_cannot_be_a_code_is_refused(value):
    model = tree([1]).fit([[0.1, 0], [0.2, 1]], [0, 1])
    for call in (model.predict, lambda X: model.fit(X, [0])):
        with pytest.raises(ValueError, match="lists column 1, so it must hold whole numbers"):
            call(np.array([[0.1, value]]))


def test_only_the_listed_columns_of_a_frame_are_categories():
    X = pd.DataFrame(
        {
            "size": pd.Categorical(["S", "L"], ["S", "L"], ordered=True),
            "shoe": pd.Categorical([7.5, 9]),
            "zip": ["0150", "9990"],
            "day": pd.to_datetime(["2024-01-01", "2024-01-02"]),
        }
    )
    assert tree(None).fit(X, [0, 1]).schema_.kinds == {0: "ordered", 3: "moment"}
    assert tree(None).fit(X, [0, 1]).predict(X.assign(shoe=[1, 50], zip=["0001", "9999"])).tolist() == [0, 1]
    listed = tree([*X]).fit(X, [0, 1])
    assert listed.schema_.categorical.all()
    assert listed.predict(X).tolist() == [0, 1]
    with pytest.raises(ValueError, match="'town' holds categories that are not numbers"):
        tree(["zip"]).fit(X.assign(town=["Oslo", "Lima"]), [0, 1])


def test_a_sparse_matrix_is_refused_only_if_it_has_codes():
    X, y = scipy.sparse.csr_matrix(np.eye(3)), [0, 1, 2]
    assert tree([False] * 3).fit(X, y).predict(X).tolist() == y
    for call in (lambda: tree([0]).fit(X, y), lambda: tree([0]).fit(X.toarray(), y).predict(X)):
        with pytest.raises(TypeError, match="sparse matrix cannot hold categories"):
            call()


def test_a_warm_start_learns_new_codes_but_keeps_to_its_columns():
    X = np.tile([5, 1, 3, 2], 30)[:, None]
    y = np.isin(X[:, 0], [5, 2])
    model = fb.LogitBoostClassifier(n_estimators=2, warm_start=True, categorical_features=[0])
    model.fit(X[X[:, 0] > 2], y[X[:, 0] > 2]).set_params(n_estimators=6).fit(X, y)
    assert (model.schema_.categories[0], model.score(X, y)) == ((3, 5, 1, 2), 1)
    for changed in (None, "from_dtype"):
        with pytest.raises(ValueError, match="cannot change whether column 0"):
            model.set_params(categorical_features=changed).fit(X, y)


def test_out_of_bag_estimates_find_the_training_rows():
    X, y = coded_table(600)
    forest = fb.RandomForestRegressor(20, categorical_features=[1, 2], random_state=0).fit(X, y)
    assert (forest.oob_permutation_importance(X, y) > 0.2).all()


def test_it_is_never_ignored_for_a_base_learner():
    X, y = [[0], [1]], [0, 1]
    with pytest.raises(ValueError, match="GaussianNB would take the categories for numbers"):
        fb.BaggingClassifier(GaussianNB(), categorical_features=[0]).fit(X, y)
    with pytest.raises(ValueError, match="set categorical_features on the ensemble"):
        fb.AdaBoostClassifier(fb.DecisionTreeClassifier(categorical_features=[0])).fit(X, y)
