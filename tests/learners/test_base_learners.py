import pickle

import numpy as np
import pytest
from samples import CLASSIFIERS, disc, noisy
from scipy import sparse
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

import fastboost as fb
from fastboost.model.ensemble import Model

ENSEMBLES = [getattr(fb, name) for name in CLASSIFIERS if "estimator" in getattr(fb, name)().get_params()]


@pytest.mark.parametrize("make", ENSEMBLES)
@pytest.mark.parametrize("base", [GaussianNB(), KNeighborsClassifier(15), LinearSVC(C=100)], ids=repr)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_any_classifier_can_be_the_base(make, base, n_classes):
    X = noisy(200, 3)[0]
    y = np.array(["a", "b", "c"])[(X[:, :n_classes] + 0.3 * noisy(200, n_classes, seed=1)[0]).argmax(axis=1)]
    model = make(estimator=base, n_estimators=4, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.75
    assert not hasattr(base, "classes_")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))
    if hasattr(model, "staged_score"):
        weights = compute_sample_weight(model.class_weight, y)
        np.testing.assert_allclose(list(model.staged_score(X, y, weights)), 1 - model.train_error_)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_adaboost_of_a_foreign_learner_equals_scikit_learns(n_classes):
    X, y = noisy(300, 4, n_classes=n_classes)
    ours, theirs = (library.AdaBoostClassifier(GaussianNB(), n_estimators=3).fit(X, y) for library in (fb, ensemble))
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)


@pytest.mark.parametrize("make", ENSEMBLES)
def test_trees_run_on_our_kernels_where_all_their_settings_can(make):
    X, y = disc(200)
    ours, theirs = (
        make(estimator=tree(max_depth=3, min_samples_leaf=5), random_state=0).fit(X, y)
        for tree in (fb.DecisionTreeClassifier, DecisionTreeClassifier)
    )
    assert isinstance(theirs.model_, Model)
    np.testing.assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    assert not isinstance(
        make(estimator=DecisionTreeClassifier(max_depth=3, class_weight="balanced")).fit(X, y).model_, Model
    )


def test_settings_that_would_be_ignored_are_refused():
    X, y = disc(50)
    with pytest.raises(ValueError, match="max_depth describes the built-in learner"):
        fb.AdaBoostClassifier(LogisticRegression(), max_depth=3).fit(X, y)
    with pytest.raises(ValueError, match="l2_regularization shrinks Newton leaves"):
        fb.AnyBoostClassifier(l2_regularization=1).fit(X, y)
    with pytest.raises(ValueError, match="must be a classifier instance"):
        fb.BaggingClassifier(LogisticRegression).fit(X, y)


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("sampling", [{"subsample": 0.5}, {"weight_trim_rate": 0.9}, {"max_features": 2}], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sampling_changes_the_model_but_not_its_bookkeeping(depth, sampling, n_classes):
    X, y = noisy(400, 5, n_classes=n_classes)
    common = {"n_estimators": 30, "max_depth": depth, "learning_rate": 0.5, "random_state": 0}
    plain, model = fb.LogitBoostClassifier(**common).fit(X, y), fb.LogitBoostClassifier(**common, **sampling).fit(X, y)
    assert not np.allclose(plain.train_cost_, model.train_cost_)
    assert model.train_error_[-1] < plain.train_error_[-1] + 0.1
    np.testing.assert_allclose(list(model.staged_score(X, y)), 1 - model.train_error_)
    warm = fb.LogitBoostClassifier(**common | {"n_estimators": 9}, **sampling, warm_start=True).fit(X, y)
    np.testing.assert_allclose(warm.set_params(n_estimators=30).fit(X, y).train_cost_, model.train_cost_)


def test_members_can_be_looked_at_as_in_scikit_learn():
    X, y = noisy(200, 3)
    forest = fb.RandomForestClassifier(5, min_samples_leaf=7).fit(X, y)
    assert (len(forest), forest[-1].min_samples_leaf, forest.estimator_.max_features) == (5, 7, "sqrt")
    np.testing.assert_allclose(np.mean([tree.predict_proba(X) for tree in forest], axis=0), forest.predict_proba(X))
    assert not hasattr(fb.BaggingClassifier(), "decision_function")
    bagged = fb.BaggingClassifier(LinearSVC(), max_features=2).fit(X, y)
    scores = [member.decision_function(X[:, used]) for member, used in zip(bagged, bagged.estimators_features_)]
    np.testing.assert_allclose(bagged.decision_function(X), np.mean(scores, axis=0))


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("ensemble", [fb.AdaBoostClassifier, fb.BaggingClassifier])
def test_a_foreign_learner_gets_sparse_rows_in_the_form_given(ensemble, form):
    class Picky(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            assert type(X) is form
            return super().fit(X, y, sample_weight)

    X, y = noisy(200, 4)
    model = ensemble(Picky(), n_estimators=3, random_state=0).fit(form(X), y)
    np.testing.assert_allclose(model.predict_proba(form(X)), model.predict_proba(X), atol=1e-6)
    assert not hasattr(model, "feature_importances_")
    with pytest.raises(ValueError, match="not fitted"):
        ensemble().feature_importances_  # noqa: B018
