import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import awkward_column, noisy
from sklearn.svm import SVC

import fastboost as fb
from fastboost._core.stumps.svm import SvmSearch


@given(st.integers(0, 2**32), st.sampled_from([0.3, 5.0, 200.0]), st.booleans())
@settings(max_examples=50)
def test_threshold_matches_a_linear_svc(seed, cost, tied):
    rng = np.random.default_rng(seed)
    y, weights = rng.permutation(np.arange(40) % 2 * 2 - 1), rng.dirichlet(np.ones(40))
    x = (rng.standard_normal(40) + y * rng.normal(0, 1.5)).round(1 if tied else 9)
    order = np.argsort(x).astype(np.uint32)
    (threshold,), (left,), _ = SvmSearch(order[None], x[order][None], 1).solve(y * weights, cost)
    svc = SVC(kernel="linear", C=cost, tol=1e-10).fit(x[:, None], y, weights)
    slope, intercept = svc.coef_.item(), svc.intercept_.item()
    if np.isnan(threshold):
        assert abs(slope) < 1e-4
    else:
        assert slope * threshold == pytest.approx(-intercept, abs=1e-4)
        assert left == pytest.approx(np.sum((y * weights)[x <= threshold]))


def test_the_stump_is_the_svm_of_the_standardised_column():
    X, y = noisy(300, 3)
    X = X[:, :1].astype(float) * 40 + 1000
    model = fb.AdaBoostClassifier(criterion="svm", svm_c=300, n_estimators=1).fit(X, y)
    svc = SVC(kernel="linear", tol=1e-10).fit((X - X.mean()) / X.std(), y)
    expected = X.mean() - X.std() * svc.intercept_.item() / svc.coef_.item()
    assert model.model_.splits["threshold"].item() == pytest.approx(expected, abs=1e-3)


@given(st.integers(0, 2**32), st.sampled_from([fb.AdaBoostClassifier, fb.LogitBoostClassifier]))
@settings(max_examples=60)
@pytest.mark.filterwarnings("ignore:No weak learner")
def test_awkward_tables_are_predicted_as_they_were_fitted(seed, kind):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": awkward_column(rng, 60), "b": awkward_column(rng, 60), "c": rng.choice([*"xyz"], 60)})
    y = rng.permutation(np.arange(60) % 2)
    model = kind(criterion="svm", n_estimators=6).fit(X, y)
    np.testing.assert_allclose(list(model.staged_score(X, y)), 1 - model.train_error_)


def test_it_refuses_deeper_trees():
    with pytest.raises(ValueError, match="criterion='svm' makes stumps"):
        fb.AdaBoostClassifier(criterion="svm", max_depth=2).fit(*noisy(50, 2))


def test_it_can_part_the_missing_from_the_present():
    X, y = noisy(100, 2)
    X[y == 1, 1] = np.nan
    assert fb.AdaBoostClassifier(criterion="svm").fit(X, y).score(X, y) == 1
