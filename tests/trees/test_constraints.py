"""Monotone constraints hold on a grid, and every path obeys the interaction constraints."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

import fastboost as fb

pytestmark = pytest.mark.filterwarnings("error")

PUBLIC = [getattr(fb, name) for name in fb.__all__ if name.endswith(("Classifier", "Regressor"))]
CONSTRAINED = [cls for cls in PUBLIC if not cls.__name__.startswith("Bagging")]
DIRECTIONS = [1, -1, 0, 0]


def wavy(n_rows=400, seed=0, missing=0.0):
    """The target mostly follows `DIRECTIONS`, but its waves and its noise tempt a model to go against them."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 4))
    y = X[:, 0] - X[:, 1] + np.sin(7 * X[:, 0]) + np.sin(6 * X[:, 1]) * X[:, 2] + rng.normal(0, 0.4, n_rows)
    return np.where(rng.random(X.shape) < missing, np.nan, X), y


def small(cls, **settings):
    defaults = {"n_estimators": 15, "max_iter": 15, "max_depth": 4, "target_error": 0.1, "nu": 0.5, "calibrate": False}
    known = inspect.signature(cls).parameters
    return cls(**{name: value for name, value in defaults.items() if name in known} | {"random_state": 0} | settings)


def fit(model, X, y, weights=None):
    return model.fit(X, y > 0 if is_classifier(model) else np.exp(y / 3), weights)


def output(model, X):
    return model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)


def worst_step(model, X):
    """The least move in the promised direction, as some rows go along each constrained column."""
    grid, steps = np.linspace(-1.1, 1.1, 100), []
    for j in np.flatnonzero(DIRECTIONS):
        rows = X[:40].repeat(len(grid), axis=0)
        rows[:, j] = np.tile(grid, 40)
        steps.append(DIRECTIONS[j] * np.diff(output(model, rows).reshape(40, -1)))
    assert np.ptp(steps) > 0, "a constant model proves nothing"
    return np.min(steps)


def paths(model):
    """The sets of columns that are tested on the way to a leaf."""
    found = set()
    for t in range(len(model.model_.terms)):
        splits, above = model.model_.tree(t).splits, {0: frozenset()}
        for i, split in enumerate(splits):
            found.add(columns := above[i] | {int(model.schema_.sources[split["feature"]])})
            above[split["left"]] = above[split["right"]] = columns
    return found


@pytest.mark.parametrize("cls", CONSTRAINED)
def test_every_estimator_is_monotone(cls):
    X, y = wavy(missing=0.1)
    weights = np.random.default_rng(0).exponential(size=len(y))
    assert worst_step(fit(small(cls), X, y, weights), X) < 0
    assert worst_step(fit(small(cls, monotonic_cst=DIRECTIONS), X, y, weights), X) >= 0


SETTINGS = [
    (fb.AdaBoostClassifier, {"max_depth": 1}),
    (fb.AdaBoostClassifier, {"criterion": "error", "subsample": 0.5}),
    (fb.AdaBoostClassifier, {"criterion": "newton"}),
    (fb.RealAdaBoostClassifier, {"max_depth": 1, "weight_trim_rate": 0.9}),
    (fb.RealAdaBoostClassifier, {"criterion": "entropy", "max_bins": None}),
    (fb.LogitBoostClassifier, {"n_estimators": 300, "subsample": 0.5}),
    (fb.LogitBoostClassifier, {"criterion": "gini", "l2_regularization": 3.0}),
    (fb.LogitBoostClassifier, {"output": "discrete", "max_features": 2}),
    (fb.LogitBoostClassifier, {"max_depth": None, "max_leaf_nodes": 20, "max_bins": None, "ccp_alpha": 1e-4}),
    (fb.CGBoostClassifier, {"rule": "fletcher_reeves", "n_estimators": 60}),
    (fb.AnyBoostRegressor, {"cost": fb.costs.Quantile(0.9), "subsample": 0.5, "n_estimators": 60}),
    (fb.AnyBoostRegressor, {"cost": "absolute_error", "max_depth": 1}),
    (fb.AnyBoostRegressor, {"cost": "huber", "optimizer": "conjugate_gradient"}),
    (fb.AnyBoostRegressor, {"cost": "gamma", "optimizer": "steepest_descent", "max_bins": None}),
    (fb.RandomForestRegressor, {"criterion": "absolute_error", "max_depth": None}),
    (fb.LPBoostClassifier, {"max_depth": 1, "nu": 0.8}),
    (fb.DecisionTreeClassifier, {"max_depth": None, "criterion": "entropy", "max_bins": 4}),
    (fb.DecisionTreeClassifier, {"max_depth": None, "splitter": "random"}),
    (fb.DecisionTreeRegressor, {"max_depth": None, "criterion": "poisson", "max_bins": None}),
    (fb.RandomForestClassifier, {"max_depth": None, "voting": "hard", "class_weight": "balanced"}),
]


@pytest.mark.parametrize(("cls", "settings"), SETTINGS)
def test_every_kind_of_leaf_is_monotone(cls, settings):
    X, y = wavy(missing=0.1)
    assert worst_step(fit(small(cls, monotonic_cst=DIRECTIONS, **settings), X, y), X) >= 0


@pytest.mark.parametrize(
    "cls", [fb.AdaBoostClassifier, fb.LogitBoostClassifier, fb.AnyBoostRegressor, fb.RandomForestClassifier]
)
@pytest.mark.parametrize("form", ["packed", "sparse"])
def test_large_and_sparse_tables_are_monotone(cls, form):
    X, y = wavy(9000, missing=0.02)
    if form == "sparse":
        X = np.hstack([X * (np.random.default_rng(0).random(X.shape) < 0.3), np.zeros((len(X), 20))])
    model = small(cls, max_depth=6, monotonic_cst=DIRECTIONS + [0] * (X.shape[1] - 4))
    assert worst_step(fit(model, scipy.sparse.csr_matrix(X) if form == "sparse" else X, y), X) >= 0


@pytest.mark.parametrize("library", [fb, tree])
@pytest.mark.parametrize(
    ("cls", "settings"), [(fb.BaggingClassifier, {"max_features": 3}), (fb.AdaBoostClassifier, {})]
)
def test_a_tree_brings_its_constraints_to_an_ensemble(library, cls, settings):
    X, y = wavy()
    member = library.DecisionTreeClassifier(max_depth=5, monotonic_cst=np.array(DIRECTIONS))
    model = fit(cls(member, random_state=0, **settings), X, y)
    assert worst_step(model, X) >= 0
    assert model.feature_importances_[0] > 0  # Only our own trees have these.


def test_a_constrained_column_gains_no_encoding():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(40, size=(2, 4000)), rng.normal(size=40)
    X = pd.DataFrame({"grade": pd.Categorical(codes[0], ordered=True), "numeral": codes[1].astype(str)})
    X["grade"] = X["grade"].cat.rename_categories(lambda code: f"grade {code}")
    y = effects[codes].sum(axis=0) + codes.sum(axis=0) / 20 - 2
    assert {one.column for one in fit(small(fb.LogitBoostClassifier), X, y).schema_.encodings} == {0, 1}
    model = fit(small(fb.LogitBoostClassifier, monotonic_cst={"grade": 1, "numeral": 1}), X, y)
    grid = pd.MultiIndex.from_product([X["grade"].cat.categories, map(str, range(40))], names=X.columns).to_frame()
    surface = output(model, grid).reshape(40, 40)
    assert min(np.diff(surface, axis=0).min(), np.diff(surface, axis=1).min()) >= 0 < np.ptp(surface)


def test_a_class_with_no_weight_leaves_a_constant_tree():
    X, y = wavy()
    model = fit(fb.DecisionTreeClassifier(monotonic_cst=DIRECTIONS), X, y, y > 0)
    assert (output(model, X) == 1).all()


def test_a_median_cannot_keep_columns_apart():
    with pytest.raises(ValueError, match="interaction_cst cannot hold in AdaBoostRegressor"):
        fb.AdaBoostRegressor(fb.DecisionTreeRegressor(interaction_cst="pairwise")).fit(*wavy(50))


@pytest.mark.parametrize("cls", [cls for cls in CONSTRAINED if cls is not fb.AdaBoostRegressor])
def test_every_estimator_keeps_to_its_groups(cls):
    X, y = wavy(missing=0.1)
    found = paths(fit(small(cls, interaction_cst=[{0, 2}]), X, y))
    assert all(path <= {0, 2} or path <= {1, 3} for path in found)
    assert max(map(len, found)) == 2


@pytest.mark.parametrize("max_bins", [255, None])
@pytest.mark.parametrize(
    ("constraint", "widest"),
    [
        ("no_interactions", ["a", "b", "c", "d"]),
        ("pairwise", ["ab", "ac", "ad", "bc", "bd", "cd"]),
        ([["a", "b"], (1, "c")], ["ab", "bc", "d"]),
        (np.array([[0, 1], [2, 3]]), ["ab", "cd"]),
    ],
)
def test_the_features_of_one_column_count_as_that_column(constraint, widest, max_bins):
    X, _ = wavy(3000)
    y = X[:, :3].sum(axis=1)
    codes = np.random.default_rng(1).integers(60, size=len(y))
    X = pd.DataFrame(X, columns=list("abcd")).assign(d=pd.Categorical(codes))
    classes = np.digitize(y + np.sin(codes), [-0.7, 0.7])
    settings = {"max_features": 1, "max_depth": 6, "max_bins": max_bins, "interaction_cst": constraint}
    model = small(fb.RandomForestClassifier, n_estimators=30, **settings).fit(X, classes)
    assert model.schema_.n_features > 4
    found = paths(model)
    maximal = [path for path in found if not any(path < other for other in found)]
    assert sorted("".join(X.columns[sorted(path)]) for path in maximal) == widest


def test_a_path_may_test_all_the_features_of_its_one_column():
    codes = np.random.default_rng(0).integers(60, size=3000)
    X = pd.DataFrame({"code": pd.Categorical(codes)})
    free, alone = (
        small(fb.DecisionTreeClassifier, interaction_cst=constraint).fit(X, codes % 4).model_.splits
        for constraint in (None, "no_interactions")
    )
    assert len(set(free["feature"])) > 1
    np.testing.assert_array_equal(alone, free)


def test_a_true_constraint_costs_no_accuracy():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (22_000, 4))
    y = rng.logistic(size=len(X)) < 2 * X[:, 0] ** 3 - np.exp(X[:, 1]) * (1 + X[:, 2]) + np.sin(4 * X[:, 3]) + 1
    settings = {"max_leaf_nodes": 15, "learning_rate": 0.1, "min_samples_leaf": 20, "l2_regularization": 0.0}

    def loss(model):
        with threadpool_limits(1):  # OpenMP's threads crawl on a busy machine.
            chances = model.fit(X[:2000], y[:2000]).predict_proba(X[2000:])
        return -np.log(chances[np.arange(20_000), y[2000:].astype(int)]).mean()

    ours = loss(fb.LogitBoostClassifier(n_estimators=60, monotonic_cst=DIRECTIONS, **settings))
    assert ours < loss(fb.LogitBoostClassifier(n_estimators=60, **settings))
    assert ours < 1.005 * loss(
        ensemble.HistGradientBoostingClassifier(max_iter=60, monotonic_cst=DIRECTIONS, **settings)
    )


@pytest.mark.parametrize("cls", [fb.LogitBoostClassifier, fb.RandomForestClassifier])
def test_a_warm_start_keeps_the_constraints_through_a_file(cls, tmp_path):
    X, y = wavy()
    settings = {"monotonic_cst": np.array(DIRECTIONS), "interaction_cst": [{0, 1}, (1, 2)]}
    fit(small(cls, n_estimators=5, warm_start=True, **settings), X, y).save(tmp_path / "model")
    model = pickle.loads(pickle.dumps(fb.load(tmp_path / "model"))).set_params(n_estimators=15)
    for changed in ({"monotonic_cst": None}, {"monotonic_cst": [1, 1, 0, 0]}, {"interaction_cst": "pairwise"}):
        with pytest.raises(ValueError, match="a warm start cannot change monotonic_cst or interaction_cst"):
            fit(model.set_params(**settings | changed), X, y)
    cold = fit(small(cls, **settings), X, y)
    np.testing.assert_allclose(output(fit(model.set_params(**settings), X, y), X), output(cold, X), atol=1e-12)


def test_a_series_goes_by_its_names_and_zeros_constrain_nothing():
    X, y = wavy()
    X = pd.DataFrame(X, columns=list("abcd"))
    by_name, by_place, zeros, free = (
        output(fit(small(fb.LogitBoostClassifier, monotonic_cst=constraint), X, y), X).tolist()
        for constraint in (pd.Series({"d": 0, "c": 0, "b": -1, "a": 1}), DIRECTIONS, [0] * 4, None)
    )
    assert by_name == by_place != zeros == free


class Backwards(fb.optimizers.Optimizer):
    def step_size(self, rows):
        return -0.1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": [1, 0]}, "has 2 entries, but X has 4"),
        ({"monotonic_cst": [2, 0, 0, 0]}, "must be -1, 0 or 1 for each column; got 2 for column 'a'"),
        ({"monotonic_cst": np.ones((4, 2))}, "must be -1, 0 or 1"),
        ({"monotonic_cst": 1}, "'monotonic_cst' parameter"),
        ({"monotonic_cst": {"e": 1}}, "names the column 'e', but X has no columns of that name"),
        ({"monotonic_cst": {"d": 1}}, "column 'd', whose categories have no order"),
        ({"monotonic_cst": DIRECTIONS, "equal_weight_start": True}, "does not work with equal_weight_start"),
        ({"monotonic_cst": DIRECTIONS, "criterion": "svm"}, "does not work with criterion='svm'"),
        ({"monotonic_cst": DIRECTIONS, "optimizer": Backwards()}, "a negative weight"),
        ({"monotonic_cst": np.array(DIRECTIONS), "estimator": GaussianNB()}, "monotonic_cst describes the built-in"),
        ({"interaction_cst": "pairwise", "estimator": GaussianNB()}, "interaction_cst describes the built-in"),
        ({"interaction_cst": "pairs"}, "'interaction_cst' parameter"),
        ({"interaction_cst": [0, 1]}, "'interaction_cst' parameter"),
        ({"interaction_cst": ["ab"]}, "'interaction_cst' parameter"),
        ({"interaction_cst": [[0, 4]]}, "by index from 0 to 3; got 4"),
        ({"interaction_cst": [[-1]]}, "got -1"),
        ({"interaction_cst": [["a", "e"]]}, "interaction_cst names the column 'e'"),
    ],
)
def test_what_cannot_hold_is_refused(settings, message):
    X, y = wavy(50)
    X = pd.DataFrame(X, columns=list("abcd")).assign(d=["red", "blue"] * 25)
    with pytest.raises(ValueError, match=message):
        fit(fb.AnyBoostClassifier(n_estimators=3, **settings), X, y)


def test_a_monotone_constraint_needs_one_output_and_names_need_a_frame():
    X, y = wavy(50)
    with pytest.raises(ValueError, match="monotonic_cst needs two classes, but y has 3"):
        fb.RandomForestClassifier(monotonic_cst=DIRECTIONS).fit(X, np.arange(50) % 3)
    with pytest.raises(ValueError, match="monotonic_cst needs one target, but y has 2 outputs"):
        fb.DecisionTreeRegressor(monotonic_cst=DIRECTIONS).fit(X, X[:, :2])
    with pytest.raises(ValueError, match="X has no column names"):
        fb.DecisionTreeRegressor(monotonic_cst={"a": 1}).fit(X, y)
