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
from fastboost._core.common.nodes import LEAF, SPLIT
from fastboost.model import predictors
from fastboost.model.ensemble import Model, Term, Tree, category_set, constant_terms
from fastboost.model.links import Link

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


EDGES = [-np.inf, -1e300, -2.5, -0.5, -0.0, 0.1, 1.0, 7.5, 1e300, np.inf]


def table_tree(rng, n_tests, width):
    """It repeats a few tests in any order, so some leaves cannot be reached. Features 2 and 3 have sets."""
    tests, sets, splits, n_leaves = [], [np.empty(0, np.uint32)], [], 0
    for feature in rng.integers(4, size=n_tests):
        offset = sum(map(len, sets)) if feature > 1 else -1
        if feature > 1:
            sets.append(category_set(np.flatnonzero(rng.random(rng.choice([1, 8, 9, 32, 33, 255])) < 0.5).tolist()))
        threshold = rng.choice([rng.choice(EDGES), rng.standard_normal()]) if feature < 2 else 0.0
        tests.append((threshold, feature, offset, rng.integers(2)))

    def grow(depth):
        nonlocal n_leaves
        if depth == min(n_tests, 8) or (depth and rng.random() < 0.3):
            n_leaves += 1
            return -n_leaves
        place, (threshold, feature, offset, missing_left) = len(splits), tests[(depth + rng.integers(2)) % n_tests]
        splits.append(None)
        splits[place] = threshold, feature, grow(depth + 1), grow(depth + 1), offset, missing_left
        return place

    grow(0)
    leaves = np.zeros(n_leaves, LEAF)
    leaves["value"], leaves["weight"] = np.arange(n_leaves), 1 / n_leaves
    return Tree(np.array(splits, SPLIT), leaves, rng.standard_normal((n_leaves, width)), np.concatenate(sets))


def hard_rows(rng, n, splits):
    """Numbers on and beside the thresholds, and categories that are unseen, negative, fractional or no number."""
    numbers = np.array([*EDGES, np.nan, *splits["threshold"][:20], *rng.standard_normal(20)])
    codes = [
        *range(10),
        *rng.integers(260, size=20),
        31,
        32,
        33,
        254,
        255,
        256,
        -1,
        -8,
        2.5,
        7.9,
        2.0**32,
        np.nan,
        *EDGES,
    ]
    X = np.column_stack(
        [rng.choice([*numbers, *np.nextafter(numbers.clip(-9, 9), 9)], (n, 2)), rng.choice(codes, (n, 2))]
    )
    with np.errstate(over="ignore"):
        return X.astype(rng.choice(["f4", "f8"]), order=rng.choice(["C", "F"]))


@settings(max_examples=60)
@given(seeds, st.sampled_from([(1, 1), (1, 3), *((width, width) for width in range(3, 10))]))
def test_decision_tables_give_the_bits_of_a_walk(seed, shape):
    rng, (width, n_outputs) = np.random.default_rng(seed), shape
    sizes = [3, *rng.integers(9, size=rng.integers(7, 20))]
    rounds = [
        [Term(table_tree(rng, n, width), rng.random(), output=k) for k in range(n_outputs // width)] for n in sizes
    ]
    model = Model.from_rounds(rounds, 4, n_outputs, Link("identity"), constant_terms(rng.standard_normal(n_outputs)))
    X = hard_rows(rng, 67, model.splits)
    rows = rng.integers(67, size=rng.choice([1, 67, 1024, 2079]))
    expected, batch = slow.scores(model, X)[rows], np.array(X[rows], order="F" if X.flags.f_contiguous else "C")
    assert predictors._of_tables(model).scores(batch, 2).tobytes() == expected.tobytes()
    assert model.scores(batch, 2).tobytes() == expected.tobytes()


@settings(max_examples=60)
@given(seeds, st.sampled_from([0, 1, 4, 8, 12]))
def test_one_tree_finds_the_leaves_of_a_walk(seed, n_tests):
    rng = np.random.default_rng(seed)
    tree = table_tree(rng, n_tests, 1)
    X = hard_rows(rng, 600, tree.splits)
    expected = np.array([slow.leaf_of(tree, row) for row in X])
    np.testing.assert_array_equal(tree.leaves_of(X, 1), expected)
    np.testing.assert_array_equal(tree.leaves_of(X[::-2], 1), expected[::-2])
    for rows in (np.arange(37, 590), np.delete(np.arange(600), 300), rng.integers(600, size=5000)):
        np.testing.assert_array_equal(tree.leaves_of(X, 2, rows), expected[rows])


@pytest.mark.parametrize("multi_class", ["multinomial", "multi_output"])
def test_symmetric_trees_are_predicted_as_tables(multi_class):
    X, y = noisy(3000, 3, n_classes=3)
    model = fb.LogitBoostClassifier(n_estimators=80, symmetric=True, multi_class=multi_class).fit(X, y).model_
    assert isinstance(model.predictor.for_batches, predictors.TablePredictor)
    np.testing.assert_array_equal(model.scores(X, None)[:30], slow.scores(model, X[:30]))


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
