import itertools

import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import awkward_column, noisy

import fastboost as fb
from fastboost._core.stumps.columns import StoredColumns
from fastboost.binning.sorted_columns import Ranks
from fastboost.data.dataset import Dataset
from fastboost.learners.base import LearnerSettings
from fastboost.learners.sampling import Sampler
from fastboost.learners.stumps import StumpLearner, stump_ranks
from fastboost.rows import MarginRows, Statistics
from fastboost.trees.growing import Criterion, LeafRule

seeds = st.integers(0, 2**32)


def learner(X, criterion, n_threads=1, **settings):
    data = Dataset.check(X, np.zeros(len(X)), None)
    settings = LearnerSettings(criterion, LeafRule.MEAN, **settings)
    return StumpLearner(StoredColumns(stump_ranks(data, 50, n_threads)), None, settings, Sampler(), n_threads)


@given(seeds)
def test_columns_are_sorted_and_bins_keep_equal_values_together(seed):
    rng = np.random.default_rng(seed)
    x = awkward_column(rng, rng.integers(1, 600))
    ranks = Ranks(Dataset.check(x[:, None], np.zeros(len(x)), None), rng.integers(1, 40), 1)
    rows, is_new = ranks.order[0] & 0x7FFFFFFF, ranks.order[0] >> 31
    np.testing.assert_array_equal(rows, np.argsort(x, kind="stable"))
    present = x[rows][~np.isnan(x[rows])]
    np.testing.assert_array_equal(is_new[1 : len(present)], present[1:] != present[:-1])
    for code, (start, end) in enumerate(itertools.pairwise(ranks.starts)):
        assert (ranks.bin_indices[0, rows[start:end], 0] == code).all()
        assert start == end or is_new[start]
        assert ranks.divisible[code] == is_new[start + 1 : end].any()


@pytest.mark.parametrize("criterion", list(Criterion)[:4])
@given(seed=seeds)
def test_search_equals_brute_force(criterion, seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([2, 5, 30, 200])
    X = np.column_stack([awkward_column(rng, n) for _ in range(rng.integers(1, 7))])
    X = np.column_stack([X, -X[:, 0], X[:, -1]])  # exact ties between features
    size = [np.ones(n), rng.integers(0, 4, n), rng.random(n), np.exp(rng.normal(0, 3, n))][rng.integers(4)]
    r = size * np.where(rng.random(n) < rng.choice([0.1, 0.5]), 1.0, -1.0)
    q, l2 = np.abs(r) * rng.uniform(0.25, 1, n), rng.choice([0, 2.0]) * (criterion == Criterion.NEWTON)
    tree, output, _ = learner(X, criterion, hessian_floor=0.25, l2=l2).fit(Statistics(r, q, np.abs(r).sum(), 1.0))

    _, feature, left = slow.best_stump(X, r, q, criterion.name, l2)
    assert tree.splits["feature"].tolist() == [feature][: feature >= 0]
    np.testing.assert_array_equal(output[0] == 0, left)
    np.testing.assert_array_equal([slow.leaf_of(tree, row) == 0 for row in X], left)
    assert output[1] == pytest.approx(r[left].sum() / (q[left].sum() + l2) if q[left].any() else 0, abs=1e-12)


@pytest.mark.parametrize("criterion", list(Criterion)[:4])
@settings(max_examples=40)
@given(seed=seeds)
def test_category_search_finds_the_best_subset(criterion, seed):
    rng = np.random.default_rng(seed)
    levels = np.array([*"abcde", None])
    ids, r = rng.integers(0, rng.integers(2, 7), 60), rng.standard_normal(60)
    q = np.abs(r) * rng.uniform(0.25, 1, 60)
    fitted = learner(pd.DataFrame({"c": levels[ids]}), criterion, hessian_floor=0.25).fit(Statistics(r, q, 1.0, 1.0))

    def gain(left):
        return sum(slow.leaf_gain(criterion.name, r[side], q[side]) for side in (left, ~left))

    best = max(gain(np.array(chosen)[ids]) for chosen in itertools.product([False, True], repeat=6))
    assert gain(fitted[1][0] == 0) == pytest.approx(best, rel=1e-12)


@pytest.mark.parametrize("criterion", list(Criterion)[:4])
@settings(max_examples=25)
@given(seed=seeds)
def test_the_bound_on_subsets_never_passes_over_the_best_feature(criterion, seed):
    rng = np.random.default_rng(seed)
    ids = rng.integers(0, rng.integers(17, 120), (rng.choice([150, 2000]), 12))
    r = rng.exponential(size=len(ids)) * np.where(rng.random(len(ids)) < rng.choice([0.1, 0.5, 0.8]), 1, -1)
    statistics = Statistics(r, np.abs(r) * rng.uniform(0.25, 1, len(r)), 1.0, 1.0)
    stumps = learner(pd.DataFrame(ids).astype("category"), criterion, hessian_floor=0.25)
    best = max(sum(gains) for _, _, gains in stumps.fit_each_feature(statistics))
    assert sum(stumps.fit(statistics)[2]) == pytest.approx(best, rel=1e-12)


@pytest.mark.parametrize("criterion", [Criterion.GINI, Criterion.REAL, Criterion.ERROR])
def test_sums_kept_from_round_to_round_choose_what_fresh_sums_choose(criterion):
    X, y = noisy(9000, 9)
    X[:, 2], X[:, 3], X[::7, 4] = X[:, 2] > 1.5, X[:, 3].round(), np.nan
    kept, fresh = learner(X, criterion, 2, incremental=True), learner(X, criterion)
    rows, n_kept = MarginRows(2 * y.astype(np.int8) - 1, None, fb.costs.Exponential()), 0
    for _ in range(400):
        statistics = rows.statistics()
        n_kept += statistics.steps is not None
        tree, output, _ = kept.fit(statistics)
        assert tree.splits.tolist() == fresh.fit(statistics._replace(steps=None))[0].splits.tolist()
        rows.propose(output, False)
        rows.aim(0.0)
        rows.step(1.0)
    assert n_kept > 380


@pytest.mark.parametrize("name", ["AdaBoost", "GentleBoost", "LogitBoost"])
def test_threads_that_each_sum_their_own_rows_find_the_same_stumps(name):
    X, y = noisy(100_000, 9)
    X[:, 4:8], X[:, 3], X[::7, 1] = X[:, 4:8] > 1.5, X[:, 3].round(), np.nan  # a whole group is mostly zero
    models = [getattr(fb, f"{name}Classifier")(n_estimators=60, n_jobs=n).fit(X, y).model_ for n in (1, 3)]
    assert models[0].splits.tobytes() == models[1].splits.tobytes()
    np.testing.assert_array_equal(models[0].values, models[1].values)


@settings(max_examples=40)
@given(seeds, st.sampled_from([np.float32, np.float64]), st.sampled_from("CF"))
def test_prediction_equals_walking_each_stump(seed, dtype, order):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.standard_normal(150), *(awkward_column(rng, 150) for _ in range(4))])
    model = fb.GentleBoostClassifier(n_estimators=12).fit(X, np.arange(150) % 2)
    X[:12] = model.model_.splits["threshold"][rng.integers(len(model.model_.splits), size=12), None]
    X[rng.random(X.shape) < 0.05] = np.nan
    with np.errstate(over="ignore"):
        X = np.array(X, dtype, order=order)[::-1]
    expected = slow.scores(model.model_, X)[:, 0]
    np.testing.assert_array_equal(model.decision_function(X), expected)
    np.testing.assert_array_equal([model.decision_function(row[None])[0] for row in X], expected)
    np.testing.assert_array_equal(model.predict(X), expected > 0)
