"""AutoBoost with its real defaults. The tests that every estimator takes cover its exports and its files."""

import itertools
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from samples import mixed_table, noisy, wavy
from scipy import sparse
from sklearn.utils.estimator_checks import check_estimator

import fastboost as fb
from fastboost.boosting import auto
from fastboost.data.dataset import Dataset
from fastboost.data.folds import deal_folds, with_groups


@pytest.fixture(scope="module")
def few_trees():
    """Here the rounds are not cut short."""


def classifier(**parameters):
    return fb.AutoBoostClassifier(random_state=0, **parameters)


def regressor(*cost, **parameters):
    return fb.AutoBoostRegressor(*cost, random_state=0, **parameters)


def task(kind, n, seed=0):
    """A maker of models, and rows for them. `kind` is the number of classes, or 0 for a numeric target."""
    return (classifier, *noisy(n, 4, seed, kind)) if kind else (regressor, *wavy(n, seed=seed))


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def log_loss(model, X, y):
    return -np.log(model.predict_proba(X)[np.arange(len(y)), np.searchsorted(model.classes_, y)]).mean()


def after(n_rounds):
    return lambda progress: progress.round == n_rounds


KINDS = pytest.mark.parametrize("kind", [0, 2, 3])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_it_beats_a_default_booster_and_knows_how_well_it_does(n_classes):
    training, test = mixed_table(1000, n_classes), mixed_table(4000, n_classes, seed=1)
    model, rival = classifier().fit(*training), fb.HistGradientBoostingClassifier(random_state=0).fit(*training)
    assert log_loss(model, *test) < log_loss(rival, *test)
    assert model.held_out_loss_ == pytest.approx(log_loss(model, *test), rel=0.2)
    assert model.held_out_score_ == pytest.approx(model.score(*test), abs=0.05)
    assert model.predict_proba(test[0]).max(axis=1).mean() == pytest.approx(model.score(*test), abs=0.05)


def test_so_does_the_regressor():
    training, (X, y) = wavy(1000), wavy(4000, seed=1)
    model = regressor().fit(*training)
    assert model.score(X, y) > fb.HistGradientBoostingRegressor(random_state=0).fit(*training).score(X, y)
    assert model.held_out_loss_ == pytest.approx(np.std(model.predict(X) - y), rel=0.25)
    assert model.held_out_score_ == pytest.approx(model.score(X, y), abs=0.03)


@KINDS
@pytest.mark.parametrize("n_members", [1, 7])
def test_the_result_is_one_ordinary_model(kind, n_members):
    make, X, y = task(kind, 300)
    model = make(n_members=n_members).fit(X, y, callback=after(12))
    assert (model.stop_reason_, model.n_members_) == ("callback", n_members)
    assert len(model.model_.terms) == len(model.estimator_weights_) == n_members * model.n_estimators_
    stages = list(model.staged_predict_proba(X) if kind else model.staged_predict(X))
    assert len(stages) == len(model.train_cost_) == len(model.validation_cost_) == model.n_estimators_ > 5
    np.testing.assert_allclose(stages[-1], outputs(model, X), atol=1e-12)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[0] > model.feature_importances_[2]


@KINDS
def test_the_same_bits_whether_members_or_rows_share_the_threads(kind, monkeypatch):
    monkeypatch.setattr(auto, "CELLS_FOR_A_THREAD", 0)
    make, X, y = task(kind, 12_000)
    one, *more = (outputs(make(n_members=2, n_jobs=n).fit(X, y, callback=after(8)), X) for n in (1, 2, 3))
    for other in more:
        np.testing.assert_array_equal(other, one)
    assert (outputs(make(n_members=2).set_params(random_state=1).fit(X, y, callback=after(8)), X) != one).any()


@pytest.mark.parametrize("validates", [False, True])
def test_a_time_limit_ends_the_boosting(validates, monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    def tick(progress):
        clock.now += 1

    monkeypatch.setattr(auto, "time", clock)
    X, y = wavy(500)
    validation = dict(zip(("X_val", "y_val"), wavy(200, seed=1))) if validates else {}
    model = regressor(time_limit=20).fit(X, y, callback=tick, **validation)
    assert model.stop_reason_ == "time_limit"
    assert 15 < clock.now <= 20 if validates else 5 < clock.now < 15  # The refit needs time too.
    assert regressor(time_limit=1e-9).fit(X, y, callback=tick).n_estimators_ == 1


@KINDS
def test_validation_rows_take_the_place_of_the_folds(kind):
    (make, X, y), (_, X_val, y_val) = task(kind, 300), task(kind, 200, seed=1)
    model = make(n_members=2).fit(X, y, X_val=X_val, y_val=y_val)
    assert model.held_out_score_ == pytest.approx(model.score(X_val, y_val))
    loss = log_loss(model, X_val, y_val) if kind else np.sqrt(np.mean((model.predict(X_val) - y_val) ** 2))
    assert model.held_out_loss_ == pytest.approx(loss)
    assert model.model_.tree(0).leaves["n_rows"].sum() == (210 if kind else 300)  # A classifier draws 70%.


@pytest.mark.parametrize("as_text", [False, True])
def test_groups_leak_neither_into_the_held_out_rows_nor_into_the_encodings(as_text):
    """Each patient has a random label, and ten rows. Only x says anything of a new patient."""
    rng = np.random.default_rng(0)
    patients, labels = np.arange(1500) % 150, rng.integers(2, size=150)
    y = labels[patients]
    X = pd.DataFrame({"id": [f"p{k}" for k in patients] if as_text else patients, "x": y + rng.normal(0, 1, 1500)})
    leaky = classifier(n_members=1).fit(X, y, callback=after(150))
    model = classifier().fit(X, y, groups=[f"g{k}" for k in patients])
    assert model.held_out_score_ == pytest.approx(0.69, abs=0.06)
    assert leaky.held_out_score_ > model.held_out_score_ + 0.05
    new = X.assign(id="new" if as_text else rng.permutation(patients))
    assert model.score(new, y) > 0.63


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_every_class_in_training(seed):
    rng = np.random.default_rng(seed)
    y = np.append(rng.choice(3, 297, p=[0.8, 0.17, 0.03]), [3, 4, 4])
    data, groups = Dataset.check(np.zeros((300, 1)), y, None), rng.integers(60, size=300)
    plain, grouped = deal_folds(data, 5, rng), deal_folds(with_groups(data, groups), 5, rng)
    assert np.flatnonzero(plain < 0).tolist() == [297]
    assert all(np.ptp(np.bincount(plain[y == label], minlength=5)) <= 1 for label in range(3))
    assert all(len(set(grouped[groups == group])) == 1 for group in set(groups))
    for folds, fold in itertools.product((plain, grouped), range(5)):
        assert set(y[folds != fold]) == set(y)


def test_bad_input_is_named():
    X, y = noisy(40, 3)
    for groups, message in [([1, 2], "each of 40 rows"), ([None, 1] * 20, "missing"), ([7] * 40, "1 group")]:
        with pytest.raises(ValueError, match=message):
            classifier().fit(X, y, groups=groups)
    for parameters in ({"n_members": 0}, {"n_members": "many"}, {"time_limit": 0}):
        with pytest.raises(ValueError, match=next(iter(parameters))):
            classifier(**parameters).fit(X, y)
    with pytest.raises(ValueError, match="1 sample"):
        regressor().fit(X[:1], y[:1])


@pytest.mark.parametrize("cost", ["squared_error", "absolute_error", "huber", "poisson", "gamma", "tweedie"])
def test_every_cost_learns_whatever_the_units_of_the_target_and_the_weights(cost):
    X, signal = wavy(900)
    y, weights = np.exp(signal / 4), np.arange(400) % 3 + 1.0
    fits = [
        regressor(cost, n_members=1).fit(X[:400], unit * y[:400], weight * weights, callback=after(120))
        for unit, weight in [(1, 1), (2.0**-40, 2.0**30), (2.0**40, 2.0**-30)]
    ]
    assert (expected := fits[0].score(X[400:], y[400:])) > 0.65  # AnyBoostRegressor has about 0.7.
    for model, unit in zip(fits[1:], (2.0**-40, 2.0**40)):
        assert model.score(X[400:], unit * y[400:]) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_covers_new_rows(quantile):
    model, (X, y) = regressor(fb.costs.Quantile(quantile), n_members=2).fit(*wavy(800)), wavy(4000, seed=1)
    assert np.mean(y <= model.predict(X)) == pytest.approx(quantile, abs=0.04)
    assert model.shift_ * (quantile - 0.5) > 0
    assert model.score(X, y) > 0.6


def test_class_weights_move_the_decision():
    X, y = noisy(1500, 4, n_classes=10)
    plain, balanced = (classifier(class_weight=w).fit(X[:700], y[:700] == 9) for w in (None, "balanced"))
    rare = X[700:][y[700:] == 9]
    assert balanced.predict(rare).mean() > plain.predict(rare).mean() + 0.1


def test_weights_decide_between_rows_that_disagree():
    X = np.random.default_rng(0).standard_normal((600, 2))
    is_heavy = np.arange(600) % 2 == 0
    model = classifier().fit(X, (X[:, 0] > 0) == is_heavy, np.where(is_heavy, 9, 1))
    assert model.score(X, X[:, 0] > 0) > 0.9


@pytest.mark.parametrize("cost", [None, "squared_error", "absolute_error", "poisson"])
def test_constraints_outlast_the_refit(cost):
    X, y = wavy(500)
    settings = {"monotonic_cst": [0, 1, 0, 0], "interaction_cst": "no_interactions", "n_members": 2}
    model = regressor(cost, **settings) if cost else classifier(**settings)
    model.fit(X, np.exp(y / 4) if cost else y > 0, callback=after(60))
    grid = np.tile(X[0], (200, 1))
    grid[:, 1] = np.linspace(-3, 3, 200)
    rises = np.diff(model.model_.scores(grid, 1)[:, 0])
    assert rises.min() >= -1e-12
    assert rises.sum() > 0
    assert all(len(set(model.model_.tree(t).splits["feature"])) <= 1 for t in range(len(model.model_.terms)))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_regressor_passes_scikit_learns_checks(monkeypatch):
    monkeypatch.setattr("fastboost.boosting.plan.MAX_TREES", 150)
    excused = {f"check_sample_weight_equivalence_on_{kind}_data": "folded" for kind in ("dense", "sparse")}
    check_estimator(regressor(n_members=2), expected_failed_checks=excused)


def test_the_regressor_comes_back_whole(tmp_path):
    X, y = wavy(200)
    model = regressor(fb.costs.Quantile(0.8)).fit(X, y, callback=after(5))
    model.save(tmp_path / "model")
    for twin in (fb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (vars(twin).keys(), twin.shift_) == (vars(model).keys(), model.shift_)
        np.testing.assert_array_equal(twin.predict(X), model.predict(X))


def test_verbose_ends_with_a_summary(capsys):
    classifier(verbose=1, n_members=2).fit(*noisy(100, 3), callback=after(3))
    assert "2 members of" in capsys.readouterr().err


# At the edges


def test_twenty_rows():
    X = np.random.default_rng(0).standard_normal((520, 3))
    X[:, 0] += 4 * (y := np.arange(520) % 2)
    assert classifier().fit(X[:20], y[:20]).score(X[20:], y[20:]) > 0.85
    assert regressor().fit(X[:20], X[:20, 0]).score(X[20:], X[20:, 0]) > 0.6


@pytest.mark.parametrize("n_common", [1, 2])
def test_a_class_of_one_row(n_common):
    X, _ = noisy(200, 3)
    y = np.append((X[:-1, 0] > 0) * (n_common - 1), 2)
    model = classifier(n_members=2).fit(X, y)
    assert model.score(X, y) > 0.97
    assert 0 < model.predict_proba(X)[:, -1].mean() < 0.03


def test_one_positive_in_a_thousand():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((40_000, 4)), np.arange(40_000) % 1000 == 0
    X[y, :2] += 2.5
    shares = classifier().fit(X[:20_000], y[:20_000]).predict_proba(X[20_000:])[:, 1]
    assert np.median(shares[y[20_000:]]) > np.quantile(shares, 0.99)
    assert 0.0004 < shares.mean() < 0.0025


def test_a_hundred_classes():
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 100
    X = rng.standard_normal((100, 8))[y] + rng.normal(0, 0.3, (2000, 8))
    assert classifier(n_members=1).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.8


@KINDS
def test_pure_noise_gives_about_the_prior(kind):
    make, X, y = task(kind, 600)
    y = np.random.default_rng(1).permutation(y)
    found = outputs(make().fit(X, y), task(kind, 1000, seed=1)[1])
    assert np.abs(found - (1 / kind if kind else y.mean())).mean() < (0.03 if kind else 0.1 * y.std())


def test_a_member_that_finds_no_split_does_not_stop_the_others():
    """In an even XOR, only the chance of a fold gives a first split any gain."""
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (25, 1))
    for seed in range(4):
        model = fb.AutoBoostClassifier(random_state=seed).fit(X, y := X[:, 0] != X[:, 1], callback=after(80))
        assert log_loss(model, X, y) < 0.1


@pytest.mark.parametrize("cost", ["absolute_error", "huber"])
@pytest.mark.parametrize("unit", [1, 1e-12])
def test_a_robust_cost_outlasts_a_vast_outlier(cost, unit):
    X, y = wavy(900)
    y[5] = 1e9
    assert regressor(cost).fit(X[:400], unit * y[:400], callback=after(60)).score(X[400:], unit * y[400:]) > 0.8


@pytest.mark.parametrize(
    "model", [fb.AutoBoostRegressor("huber"), fb.AnyBoostRegressor("huber", early_stopping=True)], ids=repr
)
def test_hubers_cost_does_not_stop_at_the_median_of_mostly_zeros(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = rng.poisson(np.exp(X[:, 0] - 1.5))
    assert model.set_params(random_state=0).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.2


def test_sparse_text():
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 3
    words = np.column_stack([rng.integers(30, 3000, (1000, 15)), 10 * y[:, None] + rng.integers(10, size=(1000, 2))])
    X = sparse.csr_array((np.ones(words.size), (np.arange(1000).repeat(17), words.ravel())))
    assert classifier(n_members=1).fit(X[:600], y[:600], callback=after(80)).score(X[600:], y[600:]) > 0.95


@pytest.mark.parametrize("cost", ["squared_error", "absolute_error", "huber", "quantile", "poisson"])
def test_a_constant_target(cost):
    X, _ = wavy(50)
    model = regressor(cost).fit(X, np.full(50, 3.3))
    np.testing.assert_allclose(model.predict(X), 3.3)
    assert model.held_out_loss_ == pytest.approx(0, abs=1e-12)


@KINDS
def test_constant_columns_give_the_prior_and_a_warning(kind):
    make, X, y = task(kind, 63)
    with pytest.warns(UserWarning, match="tells no rows apart"):
        model = make().fit(X * 0, y)
    np.testing.assert_allclose(outputs(model, X)[0], np.bincount(y) / 63 if kind else y.mean(), atol=0.005)
