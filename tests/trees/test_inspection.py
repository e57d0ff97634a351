"""`tree_` and what is built on it, against scikit-learn's own trees and against the rows themselves."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from samples import mixed_table
from sklearn import tree as reference
from twin_trees import problem, tree_of

import fastboost as fb

CRITERIA = ["gini", "entropy", "squared_error", "poisson", "absolute_error"]
SIZES = "node_count", "n_leaves", "max_depth", "n_features", "n_outputs", "max_n_classes", "n_classes"


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "limits", [{"max_depth": 4}, {"max_leaf_nodes": 12}, {"max_leaf_nodes": 12, "ccp_alpha": 0.008}], ids=str
)
def test_the_nodes_are_scikit_learns(criterion, limits):
    if criterion == "absolute_error":
        pytest.importorskip("sklearn", "1.9")  # In 1.6, this criterion gave other trees under weights.
    X, y, weights = problem(criterion, n_targets=2 if criterion == "squared_error" else 1)
    ours, theirs = (tree_of(one, criterion, min_samples_leaf=12, **limits) for one in (fb, reference))
    paths = [one.cost_complexity_pruning_path(X, y, weights) for one in (ours, theirs)]
    for name in ("ccp_alphas", "impurities"):
        np.testing.assert_allclose(getattr(paths[0], name), paths[1][name], rtol=1e-6)
    ours, theirs = pickle.loads(pickle.dumps(ours.fit(X, y, weights))), theirs.fit(X, y, weights)
    assert ours.tree_.node_count > 4
    for name in (*SIZES, "children_left", "children_right", "feature", "n_node_samples"):
        np.testing.assert_array_equal(getattr(ours.tree_, name), getattr(theirs.tree_, name), name)
    for name in ("threshold", "impurity", "weighted_n_node_samples"):
        np.testing.assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name), 1e-6, 1e-7, err_msg=name)
    is_unknown = (theirs.tree_.feature >= 0) & (criterion == "absolute_error")
    np.testing.assert_allclose(ours.tree_.value, np.where(is_unknown[:, None, None], np.nan, theirs.tree_.value), 1e-6)
    np.testing.assert_array_equal(ours.apply(X), theirs.apply(X))
    np.testing.assert_array_equal(ours.decision_path(X).indices, theirs.decision_path(X).indices)
    np.testing.assert_array_equal(ours.decision_path(X).toarray(), theirs.decision_path(X).toarray())


def test_missing_values_go_where_scikit_learn_sends_them():
    X, y, weights = problem("squared_error")
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    ours, theirs = (tree_of(one, "squared_error", max_depth=2).fit(X, y, weights).tree_ for one in (fb, reference))
    is_split = theirs.feature >= 0
    np.testing.assert_array_equal(ours.missing_go_to_left[is_split], theirs.missing_go_to_left[is_split])


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_fit_at_each_alpha_takes_that_step_of_the_path(criterion):
    X, y, weights = problem(criterion)
    model = tree_of(fb, criterion, max_depth=5, ccp_alpha=1.0)
    path = model.cost_complexity_pruning_path(X, y, weights)
    assert not hasattr(model, "tree_")
    for alpha, impurity in zip(path.ccp_alphas, path.impurities):
        tree = model.set_params(ccp_alpha=alpha).fit(X, y, weights).tree_
        of_leaves = (tree.impurity * tree.weighted_n_node_samples)[tree.feature < 0].sum()
        assert of_leaves / weights.sum() == pytest.approx(impurity, rel=1e-6)
    assert (tree.node_count, tree.max_depth, model.apply(X).max(), model.decision_path(X).sum()) == (1, 0, 0, 400)


def impurity_of(criterion, y, weights):
    if criterion == "gini":
        return 1 - ((np.bincount(y, weights) / weights.sum()) ** 2).sum()
    if criterion == "absolute_error":
        return (weights @ abs(y[:, None] - y)).min() / weights.sum()
    return np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)


@pytest.mark.parametrize(
    ("criterion", "settings"),
    [
        ("gini", {}),
        ("gini", {"voting": "hard", "max_leaf_nodes": 9}),
        ("squared_error", {"max_leaf_nodes": 9}),
        ("squared_error", {"bootstrap": False}),
        ("absolute_error", {}),
        ("gini", {"monotonic_cst": [1, 1, -1, 0]}),
        ("gini", {"monotonic_cst": [1, 1, -1, 0], "voting": "hard"}),
        ("squared_error", {"monotonic_cst": [1, 1, -1, 0]}),
    ],
    ids=str,
)
def test_a_members_nodes_describe_the_rows_that_it_drew(criterion, settings):
    X, y, weights = problem(criterion, n_classes=2)
    kind = fb.RandomForestClassifier if criterion == "gini" else fb.RandomForestRegressor
    forest = kind(3, criterion=criterion, max_depth=5, random_state=0, **settings).fit(X, y, weights)
    forest = pickle.loads(pickle.dumps(forest))
    passed, starts = forest.decision_path(scipy.sparse.csr_matrix(X))
    for i, (member, drawn) in enumerate(zip(forest.estimators_, forest.estimators_samples_)):
        tree, inside = member.tree_, passed[:, starts[i] : starts[i + 1]].toarray().T
        own = np.bincount(drawn, minlength=len(y)) if forest.bootstrap else weights
        np.testing.assert_array_equal(tree.n_node_samples, inside @ (own > 0))
        np.testing.assert_allclose(tree.weighted_n_node_samples, inside @ own, rtol=0 if forest.bootstrap else 1e-6)
        impurities = np.array([impurity_of(criterion, y, own * rows) for rows in inside])
        np.testing.assert_allclose(tree.impurity, impurities, rtol=1e-6, atol=1e-12)
        totals, splits = impurities * (inside @ own), tree.feature >= 0
        falls = totals - totals[tree.children_left] - totals[tree.children_right]
        gains = np.bincount(tree.feature[splits], falls[splits], 4)
        np.testing.assert_allclose(member.feature_importances_, gains / gains.sum(), atol=1e-6)
        predicted = member.predict_proba(X) if criterion == "gini" else member.predict(X)
        np.testing.assert_array_equal(tree.value[forest.apply(X)[:, i]].squeeze(), predicted)


def test_impurities_keep_their_digits_beside_an_offset_and_an_outlier():
    X, y, _ = problem("squared_error")
    y += 1e6
    y[0] = 1e15
    model = fb.DecisionTreeRegressor(max_depth=7).fit(X, y)
    expected = [y[rows > 0].var() for rows in model.decision_path(X).toarray().T]
    np.testing.assert_allclose(model.tree_.impurity, expected, rtol=1e-6)


@pytest.mark.parametrize("limits", [{}, {"max_depth": 3}, {"max_leaf_nodes": 6}], ids=str)
def test_a_boosters_member_has_its_own_importances_and_no_impurities(limits):
    X, y, weights = problem("gini")
    limits = limits or {"max_depth": 1}
    member = fb.AdaBoostClassifier(tree_of(fb, "gini", **limits), n_estimators=2).fit(X, y, weights).estimators_[0]
    alone = tree_of(fb, "gini", **limits).fit(X, y, weights)
    np.testing.assert_array_equal(member.apply(X), alone.apply(X))
    np.testing.assert_allclose(member.feature_importances_, alone.feature_importances_)
    assert np.isnan(member.tree_.impurity).all()
    np.testing.assert_allclose(
        member.tree_.weighted_n_node_samples / 400, alone.tree_.weighted_n_node_samples / weights.sum(), 1e-6
    )


def test_following_the_arrays_and_the_categories_reaches_each_rows_leaf():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, [5, 300, 9], (3000, 3))
    X = pd.DataFrame({"few": [f"f{k}" for k in codes[:, 0]], "many": [f"m{k}" for k in codes[:, 1]], "x": codes[:, 2]})
    X = X.mask(rng.random(X.shape) < 0.1)
    model = fb.DecisionTreeRegressor(max_depth=6).fit(X, (codes % 3).sum(axis=1) + 2 * X["many"].isna())
    tree = model.tree_
    assert model.schema_.encodings
    assert {tree.feature[node] for node in tree.categories} == {0, 1}
    assert sorted(tree.categories) == np.flatnonzero(np.isnan(tree.threshold)).tolist()
    for row, leaf in zip(X[:300].to_numpy(), model.apply(X[:300])):
        node = 0
        while tree.feature[node] >= 0:
            if pd.isna(cell := row[tree.feature[node]]):
                left = tree.missing_go_to_left[node]
            else:
                left = cell in tree.categories[node][0] if node in tree.categories else cell <= tree.threshold[node]
            node = (tree.children_left if left else tree.children_right)[node]
        assert node == leaf


def test_the_structure_follows_the_fit_and_not_later_parameters():
    X, y = mixed_table(200, 2)
    model = fb.DecisionTreeClassifier(max_leaf_nodes=9).fit(X, y)
    size, leaves, tree = len(pickle.dumps(model)), model.apply(X), model.tree_
    assert (model.tree_ is tree, len(pickle.dumps(model))) == (True, size)
    with pytest.raises(ValueError, match="read-only"):
        tree.children_left[0] = -1
    twin = pickle.loads(pickle.dumps(model.set_params(max_leaf_nodes=None, criterion="entropy", max_depth=1)))
    np.testing.assert_array_equal(twin.apply(X), leaves)
    np.testing.assert_array_equal(twin.tree_.impurity, tree.impurity)
    assert model.fit(X, y).tree_.node_count == 3


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
@pytest.mark.parametrize("max_features", [None, "sqrt", "log2", 7, 0.01, 0.55, 1.0])
def test_the_number_of_columns_tried_is_scikit_learns(name, max_features):
    X, y = np.eye(30), np.arange(30) % 2
    ours, theirs = (getattr(library, name)(max_features=max_features) for library in (fb, reference))
    assert not hasattr(ours, "max_features_")
    assert ours.fit(X, y).max_features_ == theirs.fit(X, y).max_features_


def test_trees_of_version_1_say_what_they_do_not_know():
    files = Path(__file__).parents[1] / "model_files"
    forest, table = fb.load(files / "1" / "forest.fb"), pd.read_csv(files / "rows.csv")
    X = table[forest.feature_names_in_]
    forest.set_params(warm_start=True, n_estimators=len(forest) + 1).fit(X, table["label"])
    old, new = forest[0], forest[-1]
    np.testing.assert_array_equal(old.tree_.value[old.apply(X), 0], old.predict_proba(X))
    assert (np.isnan(old.tree_.impurity).all(), old.tree_.n_node_samples.any()) == (True, False)
    assert old.tree_.weighted_n_node_samples[0] == pytest.approx(1)
    assert not hasattr(old, "feature_importances_")
    assert (new.tree_.impurity[0] > 0, new.feature_importances_.sum()) == (True, pytest.approx(1))
