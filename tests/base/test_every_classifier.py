"""What holds for every classifier that the package exports."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from samples import CLASSIFIERS, disc, noisy
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import fastboost as fb
from fastboost.boosting.classifiers.voting import VotingBooster


@pytest.fixture(params=CLASSIFIERS)
def make(request):
    kind = getattr(fb, request.param)
    brief = {"n_estimators": 30} if issubclass(kind, VotingBooster) else {}
    brief |= {"n_members": 2} if kind is fb.AutoBoostClassifier else {}
    return lambda **settings: kind(random_state=0, **brief | settings)


def test_scikit_learns_checks(make):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        kinds = VotingBooster, fb.RUSBoostClassifier, fb.AutoBoostClassifier
        draws_rows = hasattr(make(), "bootstrap") or isinstance(make(), kinds)
        excused = {f"check_sample_weight_equivalence_on_{kind}_data": "drawn or folded" for kind in ("dense", "sparse")}
        check_estimator(make(), expected_failed_checks=excused if draws_rows else None)
        check_dataframe_column_names_consistency("classifier", make())


def test_pipeline_and_grid_search_with_routed_weights(make):
    X, y = disc(300)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), model)
        pipeline.set_score_request(sample_weight=True)  # scikit-learn 1.6 needs this, whatever the model
        grid = {f"{type(model).__name__.lower()}__random_state": [0, 1]}
        search = GridSearchCV(pipeline, grid, cv=3).fit(X, y, sample_weight=np.arange(300) % 3 + 1)
    assert search.best_score_ > 0.8


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
@pytest.mark.parametrize("offset", [1_800_000_000, 2**53 - 60])
def test_large_values_keep_their_precision(make, dtype, offset):
    X, y = (offset + np.arange(60)).astype(dtype).repeat(10)[:, None], np.arange(600) >= 300
    assert make().fit(X, y).score(X, y) == 1


def test_integers_that_would_merge_are_refused(make):
    X = pd.DataFrame({"age": np.arange(60), "id": 2**60 + np.arange(60)})
    with pytest.raises(ValueError, match="column 'id' holds integers beyond"):
        make().fit(X, np.arange(60) % 2)


@pytest.mark.parametrize("weight", [1 / 200, 1e-8, 1e8])
def test_the_scale_of_the_weights_does_not_matter(make, weight):
    X, y = disc(200)
    expected = make().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(make().fit(X, y, np.full(200, weight)).predict_proba(X), expected, atol=1e-9)


def test_rows_of_no_weight_are_as_if_dropped(make):
    X, y = disc(200)
    kept = np.arange(200) % 3 > 0
    np.testing.assert_allclose(make().fit(X, y, kept).predict_proba(X), make().fit(X[kept], y[kept]).predict_proba(X))


def test_nan_learns_its_side(make):
    x = np.tile([1, 2, np.nan, np.nan], 20)[:, None]
    for y in (np.isnan(x[:, 0]), x[:, 0] == 2, x[:, 0] == 1):
        assert make().fit(x, y).score(x, y) == 1


@pytest.mark.parametrize("classes", [[-1, 1], ["a", "b"], [False, True], [2.0, 7.0], np.array(["x", "y"], object)])
def test_labels_come_back_in_their_own_type(make, classes):
    X = np.arange(40.0)[:, None]
    y = np.repeat(classes, 20)
    predicted = make().fit(X, y).predict(X[[0, -1]])
    assert predicted.dtype == y.dtype
    np.testing.assert_array_equal(predicted, classes)


def test_swapped_columns_are_named(make):
    X, y = disc(50)
    frame = pd.DataFrame(X, columns=["age", "pay"])
    with pytest.raises(ValueError, match="'pay' is where 'age' was"):
        make().fit(frame, y).predict(frame[["pay", "age"]])


def test_every_layout_and_type_gives_the_same_model(make):
    X, y = noisy(300, 4)
    X = (X * 20).round()
    read_only = X.copy()
    read_only.flags.writeable = False
    expected = make().fit(X, y).predict_proba(X)
    forms = [
        X.astype(float),
        np.asfortranarray(X),
        X.astype(np.int16),
        X.astype(np.float16),
        X.astype(">f8"),
        X.tolist(),
    ]
    for form in [*forms, X.repeat(2, axis=1)[:, ::2], X.astype(object), read_only]:
        np.testing.assert_array_equal(make().fit(form, y).predict_proba(form), expected)


def test_the_same_bits_at_any_thread_count(make):
    X, y = noisy(20_000, 12)
    X[:, 5], X[:, 6] = X[:, 0], X[:, 6].round()
    weights = np.random.default_rng(0).random(len(y))
    one, *more = (make(n_jobs=n).fit(X, y, weights) for n in (1, 2, 5))
    for model in more:
        for part in ("terms", "splits", "leaves", "values"):
            assert getattr(model.model_, part).tobytes() == getattr(one.model_, part).tobytes()
        np.testing.assert_array_equal(model.predict_proba(X), one.predict_proba(X))


GOOD_X, GOOD_Y = disc(20)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((GOOD_X[:, 0], GOOD_Y), r"2 dimensions .* shape \(20,\)"),
        ((GOOD_X[:0], GOOD_Y[:0]), "X is empty"),
        ((GOOD_X, GOOD_Y[:-1]), "one label for each of 20 rows"),
        ((GOOD_X, np.where(GOOD_Y, 1, np.nan)), "y contains NaN"),
        ((GOOD_X, ["a", "b", None, "a"] * 5), "missing label"),
        ((GOOD_X, ["a", "b", np.nan, "a"] * 5), "missing label"),
        ((GOOD_X, GOOD_X[:, 0]), "continuous"),
        ((GOOD_X, GOOD_Y, -np.arange(20)), "not negative, but row 1 holds -1"),
        ((GOOD_X, GOOD_Y, np.full(20, np.nan)), "row 0 holds nan"),
        ((GOOD_X, GOOD_Y, np.ones(3)), "one weight for each of 20 rows"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(make, arguments, message):
    fresh, fitted = make(), make().fit(GOOD_X, GOOD_Y)
    state = dict(vars(fitted))
    for model in (fresh, fitted):
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)
    assert vars(fitted).keys() == state.keys()
    assert all(getattr(fitted, name) is value for name, value in state.items())
    with pytest.raises(NotFittedError):
        fresh.predict(GOOD_X)


def test_an_unknown_parameter_is_named_with_the_valid_ones(make):
    with pytest.raises(TypeError, match="'rounds'.*random_state"):
        make(rounds=3)
    with pytest.raises(ValueError, match="'rounds'.*random_state"):
        make().set_params(rounds=3)


def test_leaves_count_their_rows(make):
    X, y = noisy(300, 4)
    model = make().fit(X, y)
    rows = np.unique(model.estimators_samples_[0]) if hasattr(model, "bootstrap") else np.arange(300)
    tree = model.model_.tree(0)
    counts = np.bincount(tree.leaves_of(X[rows], 1))
    if isinstance(model, fb.AutoBoostClassifier):  # A tree has 70% of four folds.
        assert (tree.leaves["n_rows"].sum(), (tree.leaves["n_rows"] <= counts).all()) == (168, True)
    else:
        np.testing.assert_array_equal(tree.leaves["n_rows"], counts)
