import pickle

import numpy as np
import pytest
from samples import disc, hastie_error, noisy
from scipy import sparse
from sklearn import ensemble

import fastboost as fb

both = pytest.mark.parametrize("bagger", [fb.BaggingClassifier, fb.RandomForestClassifier])


@pytest.mark.parametrize(("bagger", "error"), [(fb.BaggingClassifier, 14.17), (fb.RandomForestClassifier, 12.98)])
def test_hastie_error(bagger, error):
    assert hastie_error(bagger(n_estimators=100, random_state=0)) == pytest.approx(error, abs=1)


@both
@pytest.mark.filterwarnings("ignore:.*in every bag")
def test_out_of_bag_estimates_are_the_mean_over_members_that_missed_the_row(bagger):
    X, y = noisy(40, 3, n_classes=3)
    model = bagger(n_estimators=3, oob_score=True, random_state=0).fit(X, y)
    each = np.array([member.predict_proba(X) for member in model.estimators_])
    missed = np.array([~np.isin(np.arange(40), rows) for rows in model.estimators_samples_])
    known = missed.any(axis=0)
    assert 0 < known.sum() < 40
    assert np.isnan(model.oob_decision_function_[~known]).all()
    expected = (each * missed[..., None]).sum(axis=0)[known] / missed.sum(axis=0)[known, None]
    np.testing.assert_allclose(model.oob_decision_function_[known], expected)
    assert model.oob_score_ == pytest.approx(np.mean(expected.argmax(axis=1) == y[known]))
    assert model.oob_error_curve_[0] == pytest.approx(np.mean((each[0].argmax(axis=1) != y)[missed[0]]))
    np.testing.assert_allclose(model.predict_proba(X), each.mean(axis=0))
    seen = ~missed.all(axis=0)
    np.testing.assert_array_equal(model.in_bag_proba(X)[seen].argmax(axis=1), y[seen])


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_heavy_rows_that_are_in_every_bag_get_nan_and_their_class_is_named(class_weight):
    X, y = disc(200)[0], np.where(np.arange(200) < 5, "rare", "usual")
    model = fb.RandomForestClassifier(40, class_weight=class_weight, oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match=r"5 rows of the classes \['rare'\] were in every bag"):
        model.fit(X, y)
    np.testing.assert_array_equal(np.isnan(model.oob_decision_function_[:, 0]), y == "rare")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_permutation_importance_finds_the_features_that_matter(form):
    X, y = disc(500)
    X = form(np.column_stack([X, np.random.default_rng(1).standard_normal((500, 2))]))
    rises = fb.RandomForestClassifier(20, random_state=0).fit(X, y).oob_permutation_importance(X, y)
    assert rises[:2].min() > 0.1 > 0.02 > np.abs(rises[2:]).max()


def test_without_a_bootstrap_a_row_of_no_weight_is_left_out():
    X, y = disc(100)
    model = fb.BaggingClassifier(bootstrap=False).fit(X, y, np.arange(100) > 0)
    np.testing.assert_array_equal(model.estimators_samples_[0], np.arange(1, 100))


@pytest.mark.parametrize("replace", [False, True])
def test_rows_and_features_are_drawn_as_asked(replace):
    X, y = noisy(200, 10)
    model = fb.BaggingClassifier(
        max_samples=0.5, max_features=6, bootstrap=replace, bootstrap_features=replace, random_state=0
    )
    model.fit(X, y)
    for member, rows, features in zip(model.estimators_, model.estimators_samples_, model.estimators_features_):
        assert (len(rows), len(features), len(set(rows)) < 100) == (100, 6, replace)
        assert set(member.model_.splits["feature"]) <= set(features)
        assert member.score(X[rows], y[rows]) == 1


@both
def test_a_balanced_bootstrap_draws_as_many_of_each_class(bagger):
    X, y = noisy(200, 3)[0], np.arange(200) % 10 == 0
    for rows in bagger(n_estimators=3, balanced_bootstrap=True).fit(X, y).estimators_samples_:
        assert np.bincount(y[rows]).tolist() == [20, 20]


def test_hard_voting_counts_each_members_label():
    X, y = noisy(200, 3)
    soft, hard = (
        fb.RandomForestClassifier(7, max_depth=2, voting=v, random_state=0).fit(X, y) for v in ("soft", "hard")
    )
    np.testing.assert_allclose(
        hard.predict_proba(X)[:, 1], np.mean([tree.predict(X) for tree in soft.estimators_], axis=0)
    )


@both
def test_a_warm_start_gives_the_cold_model(bagger):
    X, y = noisy(200, 5)
    warm = bagger(n_estimators=4, warm_start=True, random_state=0).fit(X, y).set_params(n_estimators=30, oob_score=True)
    cold = bagger(n_estimators=30, oob_score=True, random_state=0).fit(X, y)
    np.testing.assert_array_equal(warm.fit(X, y).oob_decision_function_, cold.oob_decision_function_)
    np.testing.assert_allclose(warm.feature_importances_, cold.feature_importances_)


@pytest.mark.parametrize("make", [fb.BaggingClassifier, fb.RandomForestClassifier, fb.DecisionTreeClassifier])
def test_one_class_is_enough(make):
    model = make().fit([[0], [1], [2]], ["a"] * 3)
    assert (model.predict([[5]]).tolist(), model.predict(np.ones((1, 1))).tolist()) == (["a"], ["a"])
    assert model.predict_proba([[5]]).tolist() == [[1.0]]


@pytest.mark.parametrize("n_classes", [2, 50])
def test_a_forest_is_under_a_quarter_of_scikit_learns_size(n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.random((1000, 5)), rng.integers(0, n_classes, 1000)
    ours, theirs = (len(pickle.dumps(library.RandomForestClassifier(20).fit(X, y))) for library in (fb, ensemble))
    assert ours < theirs / 4
