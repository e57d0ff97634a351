import copy
import dataclasses
import datetime
import decimal
import enum
import hashlib
import itertools
import os
import pickle
import re
import struct
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import old_models
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import CLASSIFIERS, brief, disc, mixed_table
from sklearn import ensemble, tree
from sklearn.naive_bayes import GaussianNB
from test_processes import posix, run

import fastboost as fb
from fastboost.base.state import saved_fields
from fastboost.cascade import BoostedCascade, Cascade, HaarFeatures
from fastboost.persistence import container, records

FILES = Path(__file__).parents[1] / "model_files"


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(model):
        model.save(tmp_path / "model.fb")
        return fb.load(tmp_path / "model.fb")

    return reloaded


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_model_comes_back_whole_and_trains_on(name, n_classes, reloaded):
    X, y = mixed_table(300, n_classes)
    model = brief(name, max_depth=2).fit(X, y)
    for twin in (reloaded(model), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert (type(twin), twin.get_params(), twin.schema_) == (type(model), model.get_params(), model.schema_)
        assert twin.predict_proba(X).tobytes() == model.predict_proba(X).tobytes()
        np.testing.assert_array_equal(twin.feature_importances_, model.feature_importances_)
        assert vars(twin).keys() == vars(model).keys()
        for attribute in vars(model).keys() - {"model_", "schema_"}:
            np.testing.assert_equal(getattr(twin, attribute), getattr(model, attribute))
    if "warm_start" in model.get_params():
        longer = (
            one.set_params(warm_start=True, **{one._rounds_parameter: 20}).fit(X, y) for one in (reloaded(model), model)
        )
        np.testing.assert_array_equal(*(one.predict_proba(X) for one in longer))


@pytest.mark.parametrize(
    "levels",
    [
        np.array([-1, 1], np.int8),
        np.array([False, True]),
        np.array(['é\0"x', "\U0001f600"]),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01", "2021-01-01"], "M8[D]"),
        pd.Series([2**70, "\ud800"], dtype=object),
        pd.Series([(1, "a"), (2, None)]),
        pd.Series([datetime.date(2020, 1, 1), datetime.time(3, 4)]),
        pd.Series([decimal.Decimal("1.5"), datetime.timedelta(1, 2)]),
        pd.Series(pd.date_range("2020", periods=2, tz="Europe/Paris"), dtype=object),
        pd.cut(pd.Series([1.0, 9.0]), 2),
        pd.cut(pd.Series(pd.date_range("2020", periods=2, tz="UTC")), 2),
        pd.cut(pd.Series(pd.to_timedelta([1, 9], "D")), 2),
    ],
    ids=lambda levels: type(levels[0]).__name__,
)
def test_labels_and_categories_keep_their_values(levels, reloaded):
    y = levels.take(np.arange(20) % 2)
    X = pd.DataFrame(
        {"kind": pd.Categorical.from_codes(np.arange(20) % 2, pd.Index(list(levels), object, tupleize_cols=False))}
    )
    model = fb.AdaBoostClassifier(class_weight={np.asarray(levels).tolist()[0]: 2.0}).fit(X, y)
    twin = reloaded(model)
    assert twin.classes_.dtype == model.classes_.dtype
    assert (twin.predict(X).tolist(), twin.class_weight) == (np.asarray(y).tolist(), model.class_weight)


def test_objects_among_the_parameters_are_saved_as_data(reloaded):
    X, y = disc(100)
    cost, optimizer = fb.costs.Logistic(curvature_floor=0.1), fb.optimizers.ConjugateGradient("polak_ribiere", 7)
    for seed in (np.random.default_rng(1), np.random.RandomState(1)):
        base = tree.DecisionTreeClassifier(max_depth=3)
        model = fb.AnyBoostClassifier(cost, optimizer, estimator=base, subsample=0.5, random_state=seed)
        twin = reloaded(model.set_fit_request(sample_weight=True).fit(X, y))
        assert (repr(twin.cost), repr(twin.optimizer)) == (repr(cost), repr(optimizer))
        np.testing.assert_array_equal(twin.fit(X, y).decision_function(X), model.fit(X, y).decision_function(X))


def test_the_format_page_names_every_record_and_field():
    """So a renamed class or field, which would break saved files, does not go unnoticed."""
    page = (FILES.parents[1] / "docs" / "format.md").read_text("utf-8")
    rows = dict(re.findall(r"^\| (.*?) \| (.*) \|$", page, re.MULTILINE))
    for name, cls in records._types.items():
        if hasattr(cls, "get_params"):
            row, fields = rows["An estimator's class"], [one for one in saved_fields(cls).values() if one[-1] != "_"]
        else:
            row = rows[f"`{name}`"] + (" ".join(rows) if name == "Model" else "")
            fields = cls.__dataclass_fields__ if dataclasses.is_dataclass(cls) else getattr(cls, "_fields", ())
        assert [field for field in fields if f"`{field}`" not in row] == [], name


def test_what_a_program_attaches_stays_in_a_pickle_and_out_of_a_file(tmp_path):
    model = fb.RandomForestClassifier(3).set_fit_request(sample_weight=True).fit(*disc(50))
    model.note = print
    twin = pickle.loads(pickle.dumps(model))
    assert (twin.note, twin.get_metadata_routing().fit.requests) == (print, {"sample_weight": True})
    model.save(tmp_path / "model")
    fields = container.read(tmp_path / "model", print)[1]["RandomForestClassifier"]
    assert fields.keys() - model.get_params().keys() == {
        "model_",
        "schema_",
        "classes_",
        "seed",
        "feature_gains",
        "samplings",
    }


def test_a_cascade_loads_in_a_program_that_has_not_imported_cascades():
    code = f"import fastboost as fb; print(type(fb.load({str(FILES / '1' / 'cascade.fb')!r})).__name__)"
    assert run(code) == "Cascade"


class Quartic(fb.costs.MarginCost):
    def value(self, margin):
        return np.maximum(1 - margin, 0) ** 4

    def derivative(self, margin):
        return -4 * np.maximum(1 - margin, 0) ** 3


def test_a_cost_of_ones_own_is_saved_by_its_registered_name(tmp_path, monkeypatch):
    X, y = disc(100)
    model = fb.AnyBoostClassifier(Quartic()).fit(X, y)
    with pytest.raises(ValueError, match="cannot hold the Quartic in 'cost'"):
        model.save(tmp_path / "model")
    with monkeypatch.context() as patch:
        patch.setitem(fb.costs.registry._registered, "quartic", Quartic)
        model.save(tmp_path / "model")
        np.testing.assert_array_equal(fb.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="needs the cost 'quartic'; register that"):
        fb.load(tmp_path / "model")


class Subclass(fb.AdaBoostClassifier):
    pass


class Colour(enum.Enum):
    RED, BLUE = 1, 2


def test_what_a_file_cannot_hold_is_refused_by_name_and_still_pickles(tmp_path):
    X, y = disc(100)
    (tmp_path / "model").write_text("precious")
    for model, message in [
        (fb.BaggingClassifier(GaussianNB()).fit(X, y), "base learner is GaussianNB"),
        (fb.AdaBoostClassifier().fit(X, [Colour(1 + label) for label in y]), "the Colour in 'classes_'"),
        (Subclass().fit(X, y), "the Subclass"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.save(tmp_path / "model")
        twin = pickle.loads(pickle.dumps(model))
        assert (type(twin), twin.predict(X).tolist()) == (type(model), model.predict(X).tolist())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    (tmp_path / "model").write_text("precious")
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(OSError):
        fb.AdaBoostClassifier().fit(*disc(50)).save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


@posix
@pytest.mark.parametrize("write", ["save", "to_opencv"])
def test_writing_over_a_file_keeps_its_mode_and_its_kind(tmp_path, write):
    write, private, pipe = getattr(fb.load(FILES / "1" / "cascade.fb"), write), tmp_path / "private", tmp_path / "pipe"
    for mode in (0o600, 0o664):
        private.touch()
        private.chmod(mode)
        write(private)
        assert private.stat().st_mode & 0o777 == mode
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        written = pool.submit(write, pipe)
        assert (pipe.read_bytes(), written.result(), pipe.is_fifo()) == (private.read_bytes(), None, True)


def test_cascades_and_their_estimators(reloaded):
    patches = np.random.default_rng(0).integers(0, 256, (200, 8, 8), np.uint8)
    features = HaarFeatures(n_features=40).fit(patches)
    X = features.transform(patches)
    np.testing.assert_array_equal(reloaded(features).transform(patches), X)
    stages = BoostedCascade(n_stages=3).fit(X, X[:, 0] + X[:, 1] > 0)
    np.testing.assert_array_equal(reloaded(stages).decision_function(X), stages.decision_function(X))
    cascade = fb.load(FILES / "1" / "cascade.fb")
    assert isinstance(cascade, Cascade)
    np.testing.assert_equal(vars(reloaded(cascade).arrays), vars(cascade.arrays))


@pytest.mark.parametrize("name", ["booster.fb", "forest.fb", "booster.pickle"])
def test_files_of_version_1_still_open(name):
    path = FILES / "1" / name
    model = pickle.loads(path.read_bytes()) if name.endswith("pickle") else fb.load(path)
    table = pd.read_csv(FILES / "rows.csv")
    X = table[model.feature_names_in_]
    np.testing.assert_allclose(model.predict_proba(X)[:, 0], table[path.stem], rtol=1e-12)
    assert model.set_params(warm_start=True, n_estimators=12).fit(X, table["label"]).model_.n_rounds == 12


@pytest.mark.filterwarnings("ignore:.*fitted on other rows")
@pytest.mark.parametrize(
    ("version", "name"),
    [*itertools.product([1, 2], old_models.MODELS), *itertools.product([2], old_models.SINCE_VERSION_2)],
)
def test_every_kind_of_model_keeps_its_predictions_where_columns_are_now_read_otherwise(version, name, tmp_path):
    with zipfile.ZipFile(FILES / str(version) / "models.zip") as archive:
        archive.extractall(tmp_path)
    models = [pickle.loads((tmp_path / f"{name}.pickle").read_bytes())]
    models += [fb.load(path) for path in tmp_path.glob(f"{name}.fb")]
    for model in models:
        np.testing.assert_allclose(old_models.answers(model), np.load(tmp_path / f"{name}.npy"), atol=1e-12)
        if hasattr(model, "classes_"):
            assert set(model.predict(old_models.table(1)[0])) <= set(model.classes_)
        if "forest" in name.lower():
            assert len(model.estimators_) == 3
        again = pickle.loads(pickle.dumps(model))
        np.testing.assert_array_equal(old_models.answers(again), old_models.answers(model))
        if "warm_start" in model.get_params():
            rounds = {"max_iter" if "hist" in name else "n_estimators": 6}
            model.set_params(warm_start=True, **rounds).fit(*old_models.table(0))
            assert model.model_.n_rounds == 6 or model.stop_reason_ in ("converged", "no_edge")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("RandomForestRegressor", {}),
        ("RandomForestRegressor", {"min_samples_leaf": 5}),
        ("ExtraTreesRegressor", {}),
        ("RandomForestClassifier", {}),
        ("RandomForestClassifier", {"max_depth": 6}),
    ],
    ids=str,
)
def test_a_forest_takes_a_quarter_of_scikit_learns_bytes_and_loses_nothing(name, settings, reloaded, tmp_path):
    X = np.random.default_rng(0).normal(size=(1000, 5))
    y = X[:, 0] + X[:, 1] * X[:, 2]
    y = y if "Regressor" in name else np.digitize(y, np.linspace(-2, 2, 9))
    ours, theirs = (
        getattr(one, name)(32, max_features=2, random_state=0, **settings).fit(X, y) for one in (fb, ensemble)
    )
    for twin in (reloaded(ours).model_, pickle.loads(pickle.dumps(ours.model_))):
        for field, array in ours.model_.__getstate__().items():
            assert not isinstance(array, np.ndarray) or getattr(twin, field).tobytes() == array.tobytes(), field
    assert 4 * max(len(pickle.dumps(ours)), (tmp_path / "model.fb").stat().st_size) <= len(pickle.dumps(theirs))


def test_nodes_in_another_order_are_saved_as_they_are():
    model = fb.DecisionTreeRegressor(max_depth=2).fit(*disc(100)).model_
    splits, leaves = model.splits.copy(), model.leaves.copy()
    splits["left"], splits["right"] = model.splits["right"], model.splits["left"]
    leaves["value"] = model.leaves["value"][::-1]
    twin = pickle.loads(pickle.dumps(dataclasses.replace(model, splits=splits, leaves=leaves)))
    assert (twin.splits.tobytes(), twin.leaves.tobytes()) == (splits.tobytes(), leaves.tobytes())


@pytest.fixture(scope="module")
def packed_files(tmp_path_factory):
    """Between them, they hold every compact form."""
    (X, y), path = mixed_table(100, 3), tmp_path_factory.mktemp("packed") / "model"
    models = fb.RandomForestClassifier(32, max_depth=2), fb.RandomForestRegressor(2, max_leaf_nodes=40)
    contents = []
    for model, targets in zip(models, (y, np.unique(y, return_inverse=True)[1])):
        model.set_params(random_state=0).fit(X, targets).save(path)
        contents.append(path.read_bytes()[:-32])
    return path, contents


@given(st.integers(0, 2**32))
@settings(max_examples=300)
def test_a_wrong_number_in_a_compact_array_is_refused_or_harmless(packed_files, seed):
    rng, (path, contents) = np.random.default_rng(seed), packed_files
    content = bytearray(contents[seed % 2])
    start = 20 + struct.unpack_from("<Q", content, 12)[0]
    content[rng.integers(start, len(content))] = rng.choice([0, 1, 2, 5, 127, 128, 254, 255])
    path.write_bytes(sealed(bytes(content)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            model = fb.load(path)
        except ValueError as error:
            assert "not a usable fastboost model file" in str(error)
            return
        rows = np.zeros((3, model.model_.n_features))
        assert model.model_.scores(rows, 1).shape[0] == 3
        assert model[0].tree_.node_count % 2 == 1


def sealed(content):
    return content + hashlib.sha256(content).digest()


def test_damaged_foreign_and_newer_files_are_named(tmp_path):
    good = (FILES / "1" / "booster.fb").read_bytes()
    nested = b"[" * 100_000
    cases = [
        *((good[:size], "truncated") for size in (3, 12, 40, len(good) // 2, len(good) - 1)),
        *((good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :], "altered") for i in range(8, len(good), 53)),
        (good + b"\n", "altered"),
        *((other, "does not start as one") for other in (b"", pickle.dumps(1), b"<?xml")),
        (sealed(good[:8] + struct.pack("<I", 99) + good[12:-32]), "version 99.*upgrade"),
        (sealed(container.MAGIC + struct.pack("<IQ", 1, len(nested)) + nested), "malformed"),
        (sealed(good[:-32].replace(b'"<f8"', b'"|O8"')), "has the type"),
        (sealed(good[:-32].replace(b"Classifier", b"Calculator")), "does not know"),
    ]
    for content, message in cases:
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(ValueError, match=message):
            fb.load(tmp_path / "model")


@given(st.sampled_from(["booster.fb", "forest.fb", "cascade.fb"]), st.integers(0, 2**32))
@settings(max_examples=600)
def test_any_wrong_number_under_a_right_checksum_is_refused_or_harmless(tmp_path_factory, name, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "wrong"
    content = bytearray((FILES / "1" / name).read_bytes()[:-32])
    start = 20 + struct.unpack_from("<Q", content, 12)[0]
    content[rng.integers(start, len(content))] = rng.choice([0, 1, 2, 5, 127, 128, 254, 255])
    path.write_bytes(sealed(bytes(content)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            model = fb.load(path)
        except ValueError as error:
            assert "not a usable fastboost model file" in str(error)
            return
        if isinstance(model, Cascade):
            assert model.detect(rng.integers(0, 256, (30, 30), np.uint8)).boxes.shape[1] == 4
        else:
            assert model.predict(pd.read_csv(FILES / "rows.csv")[model.feature_names_in_]).shape == (40,)
