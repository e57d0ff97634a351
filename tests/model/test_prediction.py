"""Every predicting kernel against a walk in Python."""

import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import awkward_column, noisy
from scipy import sparse

import fastboost as fb

seeds = st.integers(0, 2**32)


@settings(max_examples=25)
@given(seeds, st.sampled_from(["forest", "multinomial", "mh"]), st.sampled_from([1, 3, 13, 70]))
def test_prediction_equals_walking_each_tree(seed, kind, n_rows):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.standard_normal(300), "a": awkward_column(rng, 300), "b": awkward_column(rng, 300)})
    if seed % 2:
        frame["c"] = pd.Categorical(rng.integers(0, 50, 300))
    model = {
        "forest": fb.RandomForestClassifier(11, min_samples_split=4, random_state=0),
        "multinomial": fb.LogitBoostClassifier(n_estimators=4, max_depth=4),
        "mh": fb.GentleBoostClassifier(n_estimators=9, max_depth=int(rng.choice([1, 3]))),
    }[kind].fit(frame, np.arange(300) % 3)
    X = model.schema_.encode(frame, "test")[:n_rows].copy()
    X[::3, 0] = rng.choice(model.model_.splits["threshold"], len(X[::3]))
    X[rng.random(X.shape) < 0.02] = np.nan
    np.testing.assert_array_equal(model.model_.scores(X, None), slow.scores(model.model_, X))


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (fb.LogitBoostClassifier(n_estimators=30, max_depth=6, max_bins=None), 2),
        (fb.LogitBoostClassifier(n_estimators=12, max_depth=5, min_impurity_decrease=0.002), 3),
        (fb.GentleBoostClassifier(n_estimators=30, max_depth=5), 5),
        (fb.RandomForestClassifier(20, max_leaf_nodes=256, random_state=0), 3),
    ],
)
def test_batches_of_small_trees_give_the_bits_of_a_walk(model, n_classes):
    X, y = noisy(3000, 3, n_classes=n_classes)
    X, rng = X.astype(float), np.random.default_rng(0)
    X[:, 2], X[::7, 1], X[y == 0, 1] = X[:, 2] > 0, np.nan, np.where(rng.random((y == 0).sum()) < 0.3, np.nan, 1)
    fitted = model.fit(X, y).model_
    assert fitted.predictor.for_batches is not None
    rows = np.concatenate(
        [X[:100], rng.choice([*fitted.splits["threshold"], *[np.nan, np.inf, -np.inf] * 50], (171, 3))]
    )
    np.testing.assert_array_equal(fitted.scores(rows, None), slow.scores(fitted, rows))
    np.testing.assert_array_equal(fitted.scores(rows, None)[:9], fitted.scores(rows[:9], None))


@settings(max_examples=30)
@given(seeds, st.sampled_from([1, 4]), st.sampled_from([1, 5, 200]), st.sampled_from([float, np.float32, int]))
def test_sparse_rows_score_as_dense_ones(seed, depth, n_rows, dtype):
    rng = np.random.default_rng(seed)
    model = fb.LogitBoostClassifier(n_estimators=10, max_depth=depth).fit(*noisy(200, 30, n_classes=3))
    n_entries = rng.integers(0, 12 * n_rows)
    data = np.where(rng.random(n_entries) < 0.05 * (dtype is not int), np.nan, rng.integers(-2, 3, n_entries))
    starts = np.sort([0, *rng.integers(0, n_entries + 1, n_rows - 1), n_entries])
    X = sparse.csr_array((data.astype(dtype), rng.integers(0, 30, n_entries), starts), (n_rows, 30))  # with repeats
    columns = X.indices.copy()
    np.testing.assert_array_equal(model.decision_function(X), model.decision_function(X.toarray()))
    np.testing.assert_array_equal(X.indices, columns)
    np.testing.assert_array_equal(model.decision_function(X.tocsc()), model.decision_function(X.toarray()))


@pytest.mark.parametrize(
    ("part", "value"), [("indices", 30), ("indices", -1), ("indices", 2**32), ("indptr", 10**6), ("indptr", -1)]
)
def test_a_malformed_sparse_matrix_is_refused(part, value):
    X, y = noisy(50, 30)
    model, broken = fb.LogitBoostClassifier(max_depth=2).fit(X, y), sparse.csr_array(X)
    broken.indices = broken.indices.astype(np.int32 if value < 2**31 else np.int64)
    getattr(broken, part)[7] = value
    with pytest.raises(ValueError, match="malformed sparse matrix"):
        model.predict(broken)


def test_few_rows_of_a_column_with_many_categories():
    frame = pd.DataFrame({"city": pd.Categorical([f"c{i}" for i in range(3000)] + [None])})
    model = fb.DecisionTreeClassifier().fit(frame, np.arange(3001) % 7 > 3)
    rows = [5, 3000, 5, 2999, 12]
    np.testing.assert_array_equal(model.predict(frame.iloc[rows]), model.predict(frame)[rows])
    assert model.fit(frame.iloc[rows], [0, 1, 0, 1, 1]).schema_.categories == {0: ("c12", "c2999", "c5")}
