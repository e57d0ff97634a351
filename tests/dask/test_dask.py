"""On a real cluster of two worker processes."""

import copy
import gc
import itertools
import os
import signal
import sys
import time
from dataclasses import replace
from unittest import mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from samples import brief, coded_table, mixed_table, noisy, products

import fastboost as fb

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module", autouse=True)
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # Or the cluster gives a worker up for good if it is down 15 seconds after it was last killed.
    patient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with patient, LocalCluster(**settings) as cluster, Client(cluster) as client:
        yield client


def arrays(*data, rows=700):
    return [da.from_array(part, chunks=(rows, *[3] * (part.ndim - 1))) for part in data]


def coarse(n_classes, n=2000):
    """So few values that the bins lose nothing, and the fit is the local one. Sorted, so that shards lack classes."""
    X, y = noisy(n, 5, n_classes=n_classes)
    X = (X * 4).round()
    X[::9, 1] = np.nan
    return X[np.argsort(y)], np.sort(y)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        fb.AdaBoostClassifier(),
        fb.AdaBoostClassifier(max_depth=3, class_weight="balanced"),
        fb.RealAdaBoostClassifier(max_depth=2, line_search=True),
        fb.GentleBoostClassifier(max_leaf_nodes=6, min_samples_leaf=40),
        fb.LogitBoostClassifier(max_depth=7, min_samples_leaf=0.01, l2_regularization=1.0),
        fb.LogitBoostClassifier(max_depth=3, criterion="gini", ccp_alpha=1e-3),
        fb.LogitBoostClassifier(max_depth=4, symmetric=True, min_samples_leaf=10),
        fb.CGBoostClassifier(),
        fb.MadaBoostClassifier(),
        fb.AnyBoostClassifier("savage", "newton", "real"),
        fb.BrownBoostClassifier(target_error=0.2, calibrate=False),
    ],
    ids=repr,
)
def test_where_bins_lose_nothing_boosting_equals_the_local_fit(model, n_classes):
    (X, y), weights = coarse(n_classes), np.random.default_rng(0).uniform(0.5, 2, 2000)
    local = model.set_params(n_estimators=6, random_state=0).fit(X, y, weights)
    expected = local.predict_proba(X), local.train_cost_, local.train_error_
    assert fb.dask.fit(model, *arrays(X, y, weights)) is model
    for found, wanted in zip((model.predict_proba(X), model.train_cost_, model.train_error_), expected):
        np.testing.assert_allclose(found, wanted, atol=1e-7)


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize("kind", ["GradientBoosting", "HistGradientBoosting"])
def test_the_gradient_boosters_equal_their_local_fits(kind, task):
    X, y = coarse(3)
    model = brief(kind + task, n_estimators=4, max_depth=3, early_stopping=True, scoring=None)
    model.set_params(**{"validation_fraction": None} if kind.startswith("Hist") else {})
    expected = model.fit(X, y).train_score_
    np.testing.assert_allclose(fb.dask.fit(model, *arrays(X, y)).train_score_, expected, atol=1e-7)


def test_a_scorer_judges_the_rows_of_all_the_shards_but_cannot_look_at_them():
    (X, y), weights = coarse(3), np.random.default_rng(0).uniform(0.5, 2, 2000)
    model = fb.LogitBoostClassifier(n_estimators=5, early_stopping=True, scoring="neg_log_loss")
    fb.dask.fit(model, *arrays(X, y, weights))
    np.testing.assert_allclose(model.validation_score_, -model.validation_cost_)
    with pytest.raises(ValueError, match="a scorer cannot look at X"):
        fb.dask.fit(model.set_params(scoring=lambda model, X, y: X[:, 0].mean()), *arrays(X, y))


@pytest.mark.parametrize(("depth", "n_classes"), [(1, 2), (5, 2), (3, 3)])
def test_the_error_is_within_a_fifth_of_a_point_of_a_local_fit(depth, n_classes):
    X, y = noisy(180_000, 6, n_classes=n_classes)
    local, shared = (fb.LogitBoostClassifier(n_estimators=30, max_depth=depth, learning_rate=0.2) for _ in range(2))
    fb.dask.fit(shared, *arrays(X[:120_000], y[:120_000], rows=25_000))
    expected = local.fit(X[:120_000], y[:120_000]).score(X[120_000:], y[120_000:])
    assert shared.score(X[120_000:], y[120_000:]) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("n_shards", [1, 3, 4, 7])
def test_any_number_of_shards_add_up_to_the_local_fit(n_shards, monkeypatch):
    monkeypatch.setattr(fb.dask.boosting, "_groups", lambda whole: [whole.parts[k::n_shards] for k in range(n_shards)])
    (X, y), model = coarse(2), fb.CGBoostClassifier(n_estimators=5, max_depth=3)
    expected = model.fit(X, y).decision_function(X)
    np.testing.assert_allclose(fb.dask.fit(model, *arrays(X, y, rows=250)).decision_function(X), expected, atol=1e-8)


def test_an_interrupted_fit_stops_on_the_workers(client, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    def n_running():
        return sum(client.run(lambda: len(sys.modules["fastboost.dask.exchange"]._EXCHANGES)).values())

    run = fb.dask.boosting._run
    monkeypatch.setattr(fb.dask.boosting, "_run", lambda *arguments: run(*arguments[:4], interrupt, None))
    with pytest.raises(KeyboardInterrupt) as kept:
        fb.dask.fit(fb.LogitBoostClassifier(n_estimators=10**7, learning_rate=1e-3), *arrays(*noisy(2000, 5)))
    deadline = time.monotonic() + 30
    while n_running() and time.monotonic() < deadline:
        client.run(gc.collect)
    assert kept.traceback
    assert not n_running()


def test_a_message_lost_with_its_connection_changes_nothing(client):
    def lose_the_next_message(dask_worker):
        exchange, send = fb.dask.exchange.Exchange, fb.dask.exchange.Exchange._send

        def drop(self, target, numbers):
            if target not in self._comms:
                return send(self, target, numbers)
            exchange._send = send
            dask_worker.loop.add_callback(self._comms[target].abort)
            return None

        exchange._send = drop

    model, data = fb.LogitBoostClassifier(n_estimators=5), arrays(*noisy(2000, 5))
    expected = fb.dask.fit(model, *data).train_cost_
    client.run(lose_the_next_message)
    np.testing.assert_array_equal(fb.dask.fit(model, *data).train_cost_, expected)


def awkward_frames():
    """Unknown lengths, empty partitions, and partitions that lack classes and categories."""
    X, y = mixed_table(1500, 3)
    table = X.assign(label=y).sort_values(["size", "label", "town"], ignore_index=True)
    frame = dd.from_pandas(table, npartitions=10)
    frame = frame.map_partitions(lambda part: part[(part.index < 300) | (part.index >= 600)])
    table = frame.compute()
    return frame.drop(columns="label"), frame["label"], table.drop(columns="label"), table["label"]


def test_frames_give_an_ordinary_model_and_lazy_predictions(tmp_path):
    frame, labels, X, y = awkward_frames()
    model = fb.dask.fit(fb.LogitBoostClassifier(n_estimators=8, max_depth=2), frame, labels)
    local = fb.LogitBoostClassifier(n_estimators=8, max_depth=2).fit(X, y)
    assert model.get_params() == local.get_params()
    assert replace(model.schema_, encodings=()) == replace(local.schema_, encodings=())
    for shared, own in zip(model.schema_.encodings, local.schema_.encodings, strict=True):
        np.testing.assert_allclose(shared.values, own.values, atol=1e-6)
    assert model.score(X, y) == pytest.approx(local.score(X, y), abs=0.02)
    model.save(tmp_path / "model")
    assert "fastboost_predict" in fb.export.to_c(fb.load(tmp_path / "model"))
    assert fb.dask.predict(model, frame).compute().to_dict() == dict(zip(X.index, model.predict(X)))
    expected = pd.DataFrame(model.predict_proba(X), X.index, model.classes_)
    pd.testing.assert_frame_equal(fb.dask.predict_proba(model, frame).compute(), expected)


def test_rows_keep_their_labels_through_a_shuffle(tmp_path):
    table = pd.DataFrame(noisy(4000, 8)[0], columns=[*"abcdefgh"]).assign(id=np.arange(4000))
    table["label"] = table["a"] > 0
    dd.from_pandas(table, npartitions=8).to_parquet(tmp_path)
    model = fb.AdaBoostClassifier(n_estimators=2)
    for frame in (dd.read_parquet(tmp_path).drop_duplicates("id"), dd.read_parquet(tmp_path).shuffle("id")):
        fb.dask.fit(model, frame.drop(columns="label"), frame["label"])
        assert model.score(table.drop(columns="label"), table["label"]) > 0.99
    with pytest.raises(ValueError, match="X and y differ in their index"):
        fb.dask.fit(model, dd.from_pandas(table, 2), dd.from_pandas(table["label"][::-1], 3, sort=False))


def test_a_lazy_prediction_is_of_the_model_as_it_was():
    X, y = noisy(100, 3)
    model = fb.DecisionTreeClassifier().fit(X, y)
    lazy = fb.dask.predict(model, *arrays(X))
    model.fit(X, 1 - y)
    np.testing.assert_array_equal(lazy.compute(), y)


def test_arrays_of_unknown_and_unlike_chunks():
    X, y = coarse(2)
    lazy = arrays(X, rows=300)[0][da.from_array(np.arange(2000) // 300 != 2, 300)]
    kept = np.arange(2000) // 300 != 2
    model = fb.dask.fit(fb.GentleBoostClassifier(n_estimators=5), lazy, da.from_array(y[kept], 777))
    expected = fb.GentleBoostClassifier(n_estimators=5).fit(X[kept], y[kept]).decision_function(X[kept])
    np.testing.assert_allclose(fb.dask.decision_function(model, lazy).compute(), expected)
    never = arrays(X)[0].map_blocks(lambda block: 1 / 0, meta=X[:0])
    assert fb.dask.predict_proba(model, never).shape == (2000, 2)
    sparse = da.from_array(np.nan_to_num(X), (700, 5)).map_blocks(scipy.sparse.csr_array)
    assert fb.dask.fit(model, sparse, y).train_error_[-1] == pytest.approx(1 - model.score(np.nan_to_num(X), y))


def test_tuning_early_stopping_sampling_and_warm_starts():
    X, y = coarse(2)
    stopped = fb.dask.fit(
        fb.LogitBoostClassifier(
            max_depth=4, learning_rate=1, n_iter_no_change=3, subsample=0.7, max_features=3, random_state=0
        ),
        *arrays(X, y),
    )
    assert (stopped.stop_reason_, stopped.score(X, y) > 0.75) == ("early_stopping", True)
    calibrated = fb.dask.fit(fb.DoomIIClassifier(n_estimators=8), *arrays(X, y))
    assert calibrated.predict_proba(X).max(axis=1).mean() == pytest.approx(calibrated.score(X, y), abs=0.05)
    warm = fb.dask.fit(
        fb.CGBoostClassifier(n_estimators=3, warm_start=True).fit(X, y).set_params(n_estimators=7), *arrays(X, y)
    )
    np.testing.assert_allclose(warm.train_cost_, fb.CGBoostClassifier(n_estimators=7).fit(X, y).train_cost_)


@pytest.mark.parametrize(
    "model",
    [
        fb.RandomForestClassifier(25, oob_score=True, class_weight="balanced"),
        fb.BaggingClassifier(max_features=0.8),
        fb.DecisionTreeClassifier(),
        fb.RUSBoostClassifier(n_estimators=5),
    ],
    ids=repr,
)
def test_where_the_rows_fit_on_a_worker_the_model_is_the_local_one(model):
    frame, labels, X, y = awkward_frames()
    local = copy.copy(model.set_params(random_state=0).fit(X, y))
    fb.dask.fit(model, frame, labels)
    for part in ("terms", "splits", "leaves", "values", "sets"):
        assert getattr(model.model_, part).tobytes() == getattr(local.model_, part).tobytes()
    np.testing.assert_array_equal(model.feature_importances_, local.feature_importances_)
    assert getattr(model, "oob_score_", None) == getattr(local, "oob_score_", None)


@pytest.mark.parametrize("parameters", [{}, {"bootstrap": False}, {"balanced_bootstrap": True}], ids=str)
def test_where_they_do_not_each_tree_draws_from_all_partitions(parameters, tmp_path):
    (X, y), test = coarse(3, 6000), noisy(5000, 5, seed=1, n_classes=3)
    model = fb.dask.fit(
        fb.RandomForestClassifier(8, max_depth=6, random_state=0, **parameters), *arrays(X, y), max_rows=1500
    )
    local = fb.RandomForestClassifier(8, max_depth=6, max_samples=1500, random_state=0, **parameters).fit(X, y)
    assert model.score((test[0] * 4).round(), test[1]) == pytest.approx(
        local.score((test[0] * 4).round(), test[1]), abs=0.03
    )
    for tree in model.estimators_:
        np.testing.assert_allclose(tree.predict_proba(X).mean(axis=0), 1 / 3, atol=0.06)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="bags are not known"):
        fb.load(tmp_path / "model").in_bag_proba(X)


def test_bad_input_is_named():
    X, y = coarse(2)
    model = fb.AdaBoostClassifier()
    for arguments, message in [
        (arrays(X, y[:-1]), "X has 2,000 rows, but y has 1,999"),
        (arrays(X, y, -np.ones(2000)), "not negative"),
        (arrays(X, y * 0), "only one class"),
        (arrays(X[:0], y[:0]), "X is empty"),
        (arrays(X, y + 0.5), "continuous"),
    ]:
        with pytest.raises(ValueError, match=message):
            fb.dask.fit(model, *arguments)
    assert not hasattr(model, "classes_")
    with pytest.raises(TypeError, match="must be a Dask"):
        fb.dask.fit(model, X, y)
    with pytest.raises(ValueError, match="the linear program needs all 2,000 rows on one worker"):
        fb.dask.fit(fb.LPBoostClassifier(), *arrays(X, y), max_rows=100)
    with pytest.warns(UserWarning, match="No weak learner"):
        fb.dask.fit(model, *arrays(np.float32([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0]), rows=2))


def test_traffic_does_not_grow_with_the_rows(client):
    def spy(dask_worker):
        exchange = fb.dask.exchange.Exchange
        dask_worker.spy = mock.patch.object(exchange, "combine", autospec=True, side_effect=exchange.combine)
        dask_worker.calls = dask_worker.spy.start().call_args_list

    def sizes(dask_worker):
        dask_worker.spy.stop()
        return [len(call.args[1]) for call in vars(dask_worker).pop("calls")]

    found = []
    for n in (5000, 50_000):
        client.run(spy)
        fb.dask.fit(fb.LogitBoostClassifier(n_estimators=3, max_depth=2), *arrays(*noisy(n, 4), rows=n // 4))
        found.append(client.run(sizes))
    for few, many in zip(*(sizes.values() for sizes in found)):
        assert len(few) == len(many) > 0
        assert sum(many) < 1.1 * sum(few)  # a column may use a few more of its bins


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize(
    ("victim", "model"),
    [
        (0, fb.LogitBoostClassifier(n_estimators=80, max_depth=3)),
        (1, fb.CGBoostClassifier(n_estimators=80)),
        (1, fb.AutoBoostClassifier(n_members=2, random_state=0)),
    ],
)
def test_a_killed_worker_changes_nothing(client, monkeypatch, victim, model):
    is_auto = isinstance(model, fb.AutoBoostClassifier)
    data, heard, n_rounds = arrays(*noisy(8000, 5, n_classes=2 + is_auto), rows=1000), [], 10 if is_auto else 80

    def listen(progress):
        heard.append(progress)
        return is_auto and progress.round == n_rounds

    client.wait_for_workers(2)
    expected = fb.dask.fit(model, *data, callback=listen if is_auto else None).model_
    pid, starts, run = sorted(client.run(os.getpid).values())[victim], [], fb.dask.boosting._run

    def run_and_kill(client, groups, job, rounds, _, callback):
        starts.append(len(rounds))

        def kill():
            return len(starts) == len(rounds) - 5 == 1 and os.kill(pid, signal.SIGKILL)

        return run(client, groups, job, rounds, kill, callback)

    monkeypatch.setattr(fb.dask.boosting, "NEWS_SECONDS", 0.001)
    monkeypatch.setattr(fb.dask.boosting, "_run", run_and_kill)
    heard.clear()
    found = fb.dask.fit(model, *data, callback=listen if victim else None).model_
    assert starts[0] == 0 < starts[-1]
    assert [progress.round for progress in heard] == [*range(1, n_rounds + 1)] * victim
    for part in ("terms", "splits", "leaves", "values"):
        assert getattr(found, part).tobytes() == getattr(expected, part).tobytes()
    client.wait_for_workers(2, timeout=120)


def test_a_rare_class_in_a_tail_is_found():
    X = np.random.default_rng(0).lognormal(size=(140_000, 3))
    y = X[:, 0] > np.quantile(X[:, 0], 0.999)
    model = fb.dask.fit(fb.LogitBoostClassifier(n_estimators=5), *arrays(X[:40_000], y[:40_000], rows=9000))
    assert model.predict(X[40_000:][y[40_000:]]).mean() > 0.9


@pytest.mark.parametrize(
    ("model", "max_rows"),
    [
        (fb.LogitBoostClassifier(n_estimators=8, max_depth=2, early_stopping=True), None),
        (fb.DoomIIClassifier(n_estimators=8), None),
        (fb.RandomForestClassifier(8, max_features=None, min_samples_leaf=3), 3000),
    ],
    ids=str,
)
def test_text_and_many_categories_are_read_as_in_a_local_fit(model, max_rows):
    X, y = products(9000, 500, 3)
    X["id"], X["weight"] = [f"row {i}" for i in range(9000)], np.random.default_rng(0).random(9000).astype(str)
    frame = dd.from_pandas(X[:6000], npartitions=5)
    fb.dask.fit(model.set_params(random_state=0), frame, y[:6000], max_rows=max_rows)
    assert model.score(X[6000:], y[6000:]) > 0.98
    assert model.schema_.categories.keys() == {0, 2}
    X.loc[5000, "weight"] = "?"
    with pytest.raises(ValueError, match="column 'weight' holds numbers, and also '.'"):
        fb.dask.fit(model, dd.from_pandas(X[:6000], npartitions=5), y[:6000], max_rows=max_rows)


@pytest.mark.parametrize("name", ["LogitBoostClassifier", "RandomForestClassifier"])
def test_copies_in_other_partitions_share_a_fold_and_interactions_are_found(name):
    X, flipped = products(9000, 400)
    X["id"], y = [f"row {i}" for i in range(9000)], (flipped ^ (X["x"] > 0)).to_numpy(int)
    rows = np.append(np.arange(6000), np.tile(np.flatnonzero(y[:6000]), 2))
    frame = dd.from_pandas(X.iloc[rows].reset_index(drop=True), npartitions=4)
    model = fb.dask.fit(getattr(fb, name)(n_estimators=20, max_depth=8, random_state=0), frame, y[rows])
    assert model.score(X[6000:], y[6000:]) > 0.95


@pytest.mark.parametrize("name", ["LogitBoostClassifier", "RandomForestClassifier"])
def test_identifiers_in_a_tripled_table_leave_new_rows_to_the_other_columns(name):
    X, _ = products(5000, 10)
    X["product"], y = [f"row {i}" for i in range(5000)], (X["x"] > 0).to_numpy(int)
    y, rows = y ^ (np.arange(5000) % 10 == 0), np.tile(np.arange(3000), 3)
    frame = dd.from_pandas(X.iloc[rows].reset_index(drop=True), npartitions=4)
    model = fb.dask.fit(getattr(fb, name)(n_estimators=20, max_depth=4, random_state=0), frame, y[rows])
    assert model.score(X[3000:], y[3000:]) > 0.88


@pytest.mark.parametrize("name", ["LogitBoostClassifier", "RandomForestClassifier"])
def test_categories_that_interact_are_split_by_sets(name):
    X, flipped = products(6000, 100)
    y = (flipped ^ (X["x"].abs() > X["x"].abs().median())).to_numpy(int)
    model = getattr(fb, name)(n_estimators=30, max_depth=8, random_state=0)
    fb.dask.fit(model, dd.from_pandas(X[:4000], npartitions=4), y[:4000])
    assert model.schema_.categorical[0]
    assert model.score(X[4000:], y[4000:]) > 0.95


def test_a_warm_start_learns_new_categories():
    X, y = pd.DataFrame({"c": [*"abcdef"] * 50}), np.arange(300) % 2
    model = fb.LogitBoostClassifier(n_estimators=3, warm_start=True).fit(X[X["c"] < "c"], y[X["c"] < "c"])
    assert fb.dask.fit(model.set_params(n_estimators=9), dd.from_pandas(X, npartitions=3), y).score(X, y) == 1


def test_a_class_with_no_weight_takes_no_part():
    X, y = coarse(3)
    model = fb.dask.fit(fb.GentleBoostClassifier(n_estimators=5), *arrays(X, y, 1.0 * (y != 1)))
    expected = fb.GentleBoostClassifier(n_estimators=5).fit(X[y != 1], y[y != 1]).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), np.insert(expected, 1, 0, axis=1), atol=1e-8)


def test_samples_from_all_partitions_are_drawn_by_weight():
    X, y = noisy(12_000, 4, n_classes=20)
    forests = (fb.RandomForestClassifier(9, class_weight=weight, random_state=0) for weight in (None, "balanced"))
    fitted = (fb.dask.fit(one, *arrays(X[:6000], y[:6000] == 19, rows=2000), max_rows=3000) for one in forests)
    plain, balanced = (one.predict(X[6000:][y[6000:] == 19]).mean() for one in fitted)
    assert balanced > plain + 0.1


@pytest.mark.parametrize(("name", "max_rows"), [("LogitBoost", None), ("AdaBoost", None), ("RandomForest", 500)])
def test_constraints_hold(name, max_rows):
    X, y = mixed_table(2000, 2)
    X, directions = X.assign(b=np.sin(3 * X["a"]) + X["b"]), {"b": 1, "code": 1}
    model = getattr(fb, f"{name}Classifier")(n_estimators=8, max_depth=4, monotonic_cst=directions, random_state=0)
    model.set_params(interaction_cst=[["a", "b", "town"]])
    fb.dask.fit(model, dd.from_pandas(X, npartitions=3), dd.from_pandas(pd.Series(y), npartitions=3), max_rows=max_rows)
    for column, grid in {"b": np.linspace(-3, 3, 40), "code": np.arange(3, 60, 7).astype(str)}.items():
        steps = np.diff([model.predict_proba(X[:50].assign(**{column: value}))[:, 1] for value in grid], axis=0)
        assert steps.min() >= 0
        assert steps.max() > 0 or column == "code"  # whose effect is a zigzag
    for t in range(len(model.model_.terms)):
        assert len(set(np.isin(model.schema_.sources[model.model_.tree(t).splits["feature"]], [0, 1, 3]))) == 1


@pytest.mark.parametrize("name", ["LogitBoostClassifier", "RUSBoostClassifier"])
def test_the_callback_runs_on_the_driver_and_ends_the_fit(name):
    (X, y), model, heard = coarse(2), getattr(fb, name)(n_estimators=9, random_state=0), {"local": [], "dask": []}
    model.fit(X, y, callback=lambda progress: heard["local"].append(progress[:3]) or progress.round == 4)
    fb.dask.fit(model, *arrays(X, y), callback=lambda progress: heard["dask"].append(progress[:3]) or progress[0] == 4)
    assert (model.stop_reason_, model.n_estimators_) == ("callback", 4)
    np.testing.assert_allclose(heard["dask"], heard["local"])
    with pytest.raises(ZeroDivisionError):
        fb.dask.fit(model, *arrays(X, y), callback=lambda progress: 1 / 0)
    assert model.n_estimators_ == 4
    with pytest.raises(TypeError, match="is for boosters"):
        fb.dask.fit(fb.RandomForestClassifier(), *arrays(X, y), callback=print)


# Regression


def numeric(n=2000):
    """Like `coarse`, with positive targets. They are sorted, so that no shard is like the whole."""
    X = coarse(2, n)[0]
    y = np.exp(X[:, 0] / 8 + (X[:, 2] > 0) / 2 + np.random.default_rng(0).normal(0, 0.3, n))
    return X[np.argsort(y)], np.sort(y)


@pytest.mark.parametrize(
    ("model", "n_outputs"),
    [
        (fb.DecisionTreeRegressor(criterion="absolute_error", max_depth=3), 1),
        (fb.DecisionTreeRegressor(), 2),
        (fb.RandomForestRegressor(25, oob_score=True, max_depth=5), 2),
        (fb.ExtraTreesRegressor(4, criterion="poisson"), 1),
        (fb.ExtraTreesClassifier(4), 1),
        (fb.BaggingRegressor(max_features=0.8), 1),
        (fb.AdaBoostRegressor(n_estimators=5, loss="exponential"), 1),
    ],
    ids=repr,
)
def test_a_regressor_whose_rows_fit_on_a_worker_is_the_local_one(model, n_outputs):
    frame, _, X, _ = awkward_frames()
    targets, y = ((one[["a", "c"]] if n_outputs == 2 else one["c"]) ** 2 for one in (frame, X))
    expected = model.set_params(random_state=0).fit(X, y).predict(X), getattr(model, "oob_score_", None)
    found = fb.dask.predict(fb.dask.fit(model, frame, targets), frame).compute()
    np.testing.assert_array_equal(found, expected[0])
    assert found.index.equals(X.index)
    assert getattr(model, "oob_score_", None) == expected[1]


@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesRegressor", "BaggingRegressor"])
def test_regression_trees_draw_their_rows_and_their_codes_from_all_partitions(name):
    (X, y), (new, truth) = coded_table(4000), coded_table(2000, seed=1)
    X, y, truth = X[np.argsort(y)], np.column_stack([np.sort(y), -np.sort(y)]), np.column_stack([truth, -truth])
    model = getattr(fb, name)(n_estimators=6, categorical_features=[1, 2], random_state=0)
    local = copy.copy(model).fit(X, y)
    fb.dask.fit(model, *arrays(X), da.from_array(y, (900, 1)), max_rows=2000)
    assert model.schema_.categories == local.schema_.categories
    np.testing.assert_allclose(model.schema_.encodings[0].values, local.schema_.encodings[0].values, atol=1e-6)
    assert model.score(new, truth) > local.score(new, truth) - 0.03
    np.testing.assert_array_equal(fb.dask.predict(model, *arrays(new)).compute(), model.predict(new))


@pytest.mark.parametrize(
    "model",
    [
        *(fb.AnyBoostRegressor(cost, n_estimators=3, max_depth=3) for cost in fb.costs.names("regression")),
        fb.AnyBoostRegressor(
            fb.costs.Quantile(0.9), "conjugate_gradient", n_estimators=2, max_depth=1, calibrate=False
        ),
        fb.AnyBoostRegressor("gamma", "steepest_descent", n_estimators=3, max_leaf_nodes=5, max_features=3),
    ],
    ids=repr,
)
def test_where_bins_lose_nothing_every_cost_gives_the_local_regressor(model):
    (X, y), weights = numeric(), np.random.default_rng(0).uniform(0.5, 2, 2000)
    expected = model.set_params(random_state=0).fit(X, y, weights).predict(X), model.train_cost_
    fb.dask.fit(model, *arrays(X, y, weights))
    np.testing.assert_allclose(fb.dask.predict(model, *arrays(X)).compute(), expected[0], rtol=1e-7)
    np.testing.assert_allclose(model.train_cost_, expected[1], rtol=1e-7)


def test_the_shards_calibrate_a_quantile_together():
    X, y = numeric()
    model = fb.AnyBoostRegressor(fb.costs.Quantile(0.9), n_estimators=3, max_depth=2, learning_rate=0.05)
    fb.dask.fit(model, *arrays(X, y))
    assert model.shift_ != 0
    assert np.mean(y <= model.predict(X)) == pytest.approx(0.9, abs=0.02)


def test_bad_targets_are_named():
    X, y = numeric()
    forest = fb.RandomForestRegressor(2, criterion="poisson", warm_start=True)
    for model, targets, message in [
        (forest, np.append(y[1:], np.nan), "contains NaN"),
        (forest, np.append(y[1:], -1), "negative, such as -1"),
        (forest, 0 * y, "not positive"),
        (copy.copy(forest).fit(X, y), np.column_stack([y, y]), "y has 2 columns, but the model was fitted to 1"),
        (fb.AdaBoostRegressor(), np.column_stack([y, y]), "one number for each"),
        (fb.AnyBoostRegressor("gamma"), np.append(y[1:], 0), "Gamma"),
        (fb.AdaBoostRegressor(), y, "bootstrap needs all 2,000 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            fb.dask.fit(model, *arrays(X, targets), max_rows=1000)
    with pytest.raises(TypeError, match="classifier"):
        fb.dask.predict_proba(forest.fit(X, y), *arrays(X))


@pytest.mark.parametrize(
    "model",
    [
        *(fb.GradientBoostingRegressor(loss=loss, n_estimators=3) for loss in ("squared_error", "huber", "quantile")),
        *(fb.HistGradientBoostingRegressor(loss, max_iter=3, max_depth=3) for loss in ("absolute_error", "poisson")),
        fb.GradientBoostingClassifier(n_estimators=3, loss="exponential"),
        fb.GradientBoostingClassifier(n_estimators=3, init="zero"),
        fb.HistGradientBoostingClassifier(max_iter=3, max_depth=3, class_weight="balanced"),
        fb.HistGradientBoostingRegressor(
            max_iter=3, max_depth=2, early_stopping=True, validation_fraction=None, scoring="r2"
        ),
    ],
    ids=repr,
)
def test_where_bins_lose_nothing_gradient_boosting_is_the_local_one(model):
    is_classifier = hasattr(model, "predict_proba")
    X, y = coarse(2 if model.loss == "exponential" else 3) if is_classifier else numeric()
    method = "decision_function" if is_classifier else "predict"
    local = copy.copy(model.set_params(random_state=0)).fit(X, y)
    found = getattr(fb.dask, method)(fb.dask.fit(model, *arrays(X, y)), *arrays(X)).compute()
    np.testing.assert_allclose(found, getattr(local, method)(X), atol=1e-7)
    np.testing.assert_allclose(model.train_score_, local.train_score_, rtol=1e-7)


def test_automatic_early_stopping_counts_the_rows_of_all_the_shards():
    X, y = numeric(12_000)
    model = fb.HistGradientBoostingRegressor(learning_rate=1, max_depth=2, n_iter_no_change=2, tol=0.01, scoring="r2")
    fb.dask.fit(model.set_params(random_state=0), *arrays(X, y, rows=3000))
    assert (model.do_early_stopping_, model.stop_reason_) == (True, "early_stopping")
    assert len(model.train_score_) == len(model.validation_score_) == model.n_iter_ + 1
    assert model.validation_score_[-1] == pytest.approx(model.score(X, y), abs=0.05)


def test_subsamples_give_out_of_bag_losses_and_a_warm_start_goes_on():
    X, y = numeric()
    model = fb.GradientBoostingRegressor(n_estimators=3, subsample=0.5, warm_start=True, random_state=0)
    before = fb.dask.fit(model, *arrays(X, y)).predict(X)
    fb.dask.fit(model.set_params(n_estimators=6), *arrays(X, y))
    np.testing.assert_array_equal(list(model.staged_predict(X))[2], before)
    np.testing.assert_allclose(model.oob_scores_ + model.train_score_, 4 * model.train_cost_, rtol=0.02)


@pytest.mark.parametrize(
    ("model", "max_rows"),
    [
        (fb.HistGradientBoostingRegressor(max_iter=8, max_depth=4, learning_rate=0.5), None),
        (fb.AnyBoostRegressor("absolute_error", n_estimators=6, max_depth=4, learning_rate=0.5), None),
        (fb.ExtraTreesRegressor(8, min_samples_leaf=3, max_features=2), 1000),
    ],
    ids=repr,
)
def test_regressors_learn_codes_and_keep_to_their_constraints(model, max_rows):
    (X, y), (new, truth) = coded_table(2000), coded_table(500, seed=1)
    # The number is made the strongest column, so that trees which may use only one often take it.
    y, truth = y + np.nan_to_num(X[:, 0] + np.sin(5 * X[:, 0])), truth + np.nan_to_num(new[:, 0])
    model.set_params(categorical_features=[1, 2], monotonic_cst=[1, 0, 0], random_state=0)
    assert fb.dask.fit(model, *arrays(X, y), max_rows=max_rows).score(new, truth) > 0.65
    grid = [np.column_stack([np.full(500, x), new[:, 1:]]) for x in np.linspace(-3, 3, 60)]
    assert np.diff([*map(model.predict, grid)], axis=0).min() >= 0
    fb.dask.fit(model.set_params(interaction_cst="no_interactions"), *arrays(X, y), max_rows=max_rows)
    steps = model.predict(grid[-1]) - model.predict(grid[0])
    assert steps[0] > 0
    np.testing.assert_allclose(steps, steps[0])


def after(n_rounds):
    return lambda progress: progress.round == n_rounds


def test_vector_leaves_equal_the_local_fit():
    X, y = coarse(4)
    model = fb.LogitBoostClassifier(n_estimators=6, max_depth=3, multi_class="multi_output", random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(fb.dask.fit(model, *arrays(X, y)).predict_proba(X), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (fb.AutoBoostClassifier(class_weight="balanced"), 3),
        (fb.AutoBoostRegressor(fb.costs.Quantile(0.8)), 9),
    ],
    ids=repr,
)
def test_autoboost_does_as_well_as_a_local_fit(model, n_classes):
    (X, y), test = noisy(3000, 4, n_classes=n_classes), noisy(5000, 4, seed=1, n_classes=n_classes)
    local = copy.copy(model.set_params(n_members=2, random_state=0).fit(X, y, callback=after(8)))
    fb.dask.fit(model, *arrays(X[np.argsort(y)], np.sort(y)), callback=after(8))
    assert model.score(*test) == pytest.approx(local.score(*test), abs=0.04)
    assert model.held_out_loss_ == pytest.approx(local.held_out_loss_, rel=0.07)


def test_autoboost_on_awkward_frames():
    frame, labels, X, y = awkward_frames()
    model = fb.AutoBoostClassifier(n_members=1, random_state=0)
    expected = model.fit(X, y, callback=after(8)).score(X, y)
    assert fb.dask.fit(model, frame, labels, callback=after(8)).score(X, y) == pytest.approx(expected, abs=0.05)


def test_the_shards_agree_on_a_time_limit():
    """The second shard's clock runs fast, by a second for each look."""

    class Hurried(fb.AutoBoostRegressor):
        def _boost(self, data, *arguments, **known):
            clock = mock.Mock(monotonic=itertools.count(0, 0 if data.shards.is_first else 1).__next__)
            with mock.patch("fastboost.boosting.auto.time", clock):
                return super()._boost(data, *arguments, **known)

    model = fb.dask.fit(Hurried(n_members=1, time_limit=12), *arrays(*coarse(3), rows=500))
    assert (model.stop_reason_, 1 < model.n_estimators_ < 12) == ("time_limit", True)


@pytest.mark.parametrize("sizes", [(10, 10), (19, 1), (200, 1)])
def test_rows_can_be_held_out_however_small_a_partition_is(sizes):
    y = np.arange(sum(sizes)) % 2
    X = np.random.default_rng(0).standard_normal((len(y), 2)) + 8 * y[:, None]
    for model in (fb.AutoBoostClassifier(random_state=0), fb.LogitBoostClassifier(early_stopping=True, random_state=0)):
        assert fb.dask.fit(model, *arrays(X, y, rows=sizes), callback=after(5)).score(X, y) > 0.9
