import functools
import struct
import warnings

import cv2
import numpy as np
import pytest
import skimage.data
import slow
from cascades import photo, rows
from PIL import Image
from samples import noisy
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import fastboost as fb
from fastboost._core.cascade.patch_columns import PatchColumns, PatchFeatures
from fastboost.cascade import (
    BoostedCascade,
    Cascade,
    Detections,
    HaarFeatures,
    detection_curve,
    draw_stage,
    samples,
    train_cascade,
)
from fastboost.cascade.arrays import CascadeArrays
from fastboost.cascade.checkpoint import Checkpoint
from fastboost.cascade.features import FEATURE_SETS, FeatureSpace, Shape
from fastboost.cascade.mining import Miner
from fastboost.cli import main
from fastboost.learners.base import LearnerSettings
from fastboost.learners.sampling import Sampler
from fastboost.learners.stumps import StumpLearner
from fastboost.rows import Statistics
from fastboost.trees.growing import Criterion, LeafRule

FACES = np.array(
    [
        cv2.resize((face * 255).astype(np.uint8), (12, 14), interpolation=cv2.INTER_AREA)
        for face in skimage.data.lfw_subset()[:100]
    ]
)
BACKGROUNDS = [photo(name)[:200, :250] for name in ("coffee", "coins", "gravel")]
train = functools.partial(train_cascade, n_stages=3, n_negatives=300, mirror=True, jitter=1, max_false_alarm_rate=0.3)


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(vars(first.arrays).values(), vars(second.arrays).values()))


def slow_features(patch, pool):
    y, x = np.indices(patch.shape)

    def total(left, top, w, h, tilted=False):
        along, down = (x - left) + (y - top) + 1, (y - top) - (x - left) - 1
        inside = (along >= 0) & (along < 2 * w) & (down >= 0) & (down < 2 * h)
        return int(patch[inside].sum() if tilted else patch[top : top + h, left : left + w].sum())

    for rectangles, weights, tilted in zip(*pool[1:]):
        if pool.is_lbp:
            left, top, w, h = rectangles[0]
            cells = [total(left + i % 3 * w, top + i // 3 * h, w, h) for i in range(9)]
            yield sum((cells[i] >= cells[4]) << bit for bit, i in enumerate([3, 6, 7, 8, 5, 2, 1, 0]))
        else:
            inner = patch[1:-1, 1:-1]
            yield sum(weight * total(*box, tilted) for box, weight in zip(rectangles, weights)) / (
                inner.size * inner.std()
            )


@pytest.mark.parametrize(
    ("name", "size"), [("haar", 162_336), ("haar_core", 210_400), ("haar_all", 261_600), ("lbp", 8464)]
)
def test_pools_have_opencvs_sizes_and_the_features_match_pixel_sums(name, size):
    assert len(FeatureSpace(name, (24, 24))) == size
    pool = FeatureSpace(name, (12, 14)).sample(0.04, np.random.default_rng(0))
    values = np.empty((9, len(pool.tilted)), np.float32)
    PatchFeatures(FACES[:9], pool).fill(values)
    np.testing.assert_allclose(values, [list(slow_features(face, pool)) for face in FACES[:9]], atol=1e-6)


@pytest.mark.parametrize("criterion", list(Criterion)[:4])
@pytest.mark.parametrize("n_kept", [0, 1000])
def test_the_search_on_computed_columns_equals_brute_force(criterion, n_kept):
    rng = np.random.default_rng(n_kept)
    patches, pool = FACES[rng.integers(0, 100, 70)], FeatureSpace("haar_all", (12, 14)).sample(0.002, rng)
    values, features = np.empty((70, len(pool.tilted)), np.float32), PatchFeatures(patches, pool)
    features.fill(values)
    learner = StumpLearner(
        PatchColumns(features, 16, n_kept, 2), None, LearnerSettings(criterion, LeafRule.MEAN, 0.25), Sampler(), 2
    )
    for _ in range(5):
        r = rng.standard_normal(70)
        q = np.abs(r) * rng.uniform(0.25, 1, 70)
        tree, output, _ = learner.fit(Statistics(r, q, 1.0, 1.0))
        _, feature, left = slow.best_stump(values, r, q, criterion.name)
        assert tree.splits["feature"].tolist() == [feature]
        np.testing.assert_array_equal(output[0] == 0, left)
        np.testing.assert_array_equal(values[:, feature].astype(float) <= tree.splits["threshold"][0], left)


@pytest.mark.parametrize(
    "settings",
    [{"booster": name} for name in ("gentle", "real", "discrete", "logit", "cg", "mada")]
    + [{"features": name, "max_depth": depth} for name in ("haar_all", "lbp") for depth in (1, 2)]
    + [{"weight_trim_rate": 0.9}, {"booster": fb.AnyBoostClassifier("savage", "newton", "real", learning_rate=0.5)}],
    ids=str,
)
def test_stages_meet_their_rates_and_opencv_gives_the_same_boxes(settings, tmp_path):
    reports = []
    cascade = train(
        FACES,
        BACKGROUNDS,
        mirror=False,
        jitter=0,
        min_hit_rate=0.97,
        feature_share=0.2,
        directory=tmp_path / "new",
        on_stage=reports.append,
        **settings,
    )
    assert [report.stage for report in reports] == [1, 2, 3]
    passed = cascade.score_patches(FACES).stages
    for report in reports:
        assert report.hit_rate >= 0.97
        assert report.false_alarm_rate <= 0.3
        assert np.sum(passed >= report.stage) == round(report.hit_rate * report.n_positives)
    image = cv2.cvtColor(photo("astronaut")[:150, 150:300], cv2.COLOR_RGB2GRAY)
    theirs = cv2.CascadeClassifier(str(tmp_path / "new" / "cascade.xml")).detectMultiScale(image, 1.2, 0)
    assert rows(cascade.detect(image, 1.2, 0).boxes) == rows(theirs) != []
    assert draw_stage(cascade, 0).getcolors(9999) != draw_stage(cascade, 0, FACES[0]).getcolors(9999)


def test_a_new_shape_needs_only_its_entry_in_the_table(tmp_path, monkeypatch):
    two_bars = Shape(6, 1, ((1, 0, 1, 1, 3), (4, 0, 1, 1, 3)))
    monkeypatch.setitem(FEATURE_SETS, "haar", [two_bars, two_bars._replace(tilted=True)])
    cascade = train(FACES, BACKGROUNDS, directory=tmp_path)
    assert (cascade.arrays.weights == [-1, 3, 3]).all()
    image = cv2.cvtColor(photo("astronaut")[:150, 150:300], cv2.COLOR_RGB2GRAY)
    theirs = cv2.CascadeClassifier(str(tmp_path / "cascade.xml")).detectMultiScale(image, 1.2, 0)
    assert rows(cascade.detect(image, 1.2, 0).boxes) == rows(theirs) != []


def test_a_seed_gives_one_cascade_at_any_thread_count_and_memory_budget():
    expected = train(FACES, BACKGROUNDS, n_jobs=1)
    assert same(train(FACES, BACKGROUNDS, n_jobs=3), expected)
    assert same(train(FACES, BACKGROUNDS, memory_mb=25), expected)
    assert not same(train(FACES, BACKGROUNDS, random_state=1), expected)


def test_a_killed_run_resumes_to_the_same_cascade(tmp_path):
    def kill(report):
        if report.stage == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(FACES, BACKGROUNDS, directory=tmp_path, on_stage=kill)
    assert Cascade.from_opencv(tmp_path / "cascade.xml").n_stages == 2
    assert same(train(FACES, BACKGROUNDS, directory=tmp_path, on_stage=kill), train(FACES, BACKGROUNDS))
    with pytest.raises(ValueError, match="another run .features was haar, and is now lbp"):
        train(FACES, BACKGROUNDS, "lbp", directory=tmp_path)
    (tmp_path / "checkpoint.npz").unlink()
    with pytest.raises(FileExistsError, match="cascade.xml"):
        train(FACES, BACKGROUNDS, directory=tmp_path)


def test_asking_for_every_positive_trains_on_the_survivors():
    reports = []
    train(FACES, BACKGROUNDS, n_positives=400, min_hit_rate=0.9, on_stage=reports.append)
    assert 400 >= reports[0].n_positives > reports[1].n_positives > reports[2].n_positives


def test_mining_takes_no_window_twice_and_says_when_they_run_out():
    background = np.random.default_rng(0).integers(0, 256, (30, 66), np.uint8)
    start, source = (
        Checkpoint.start(Cascade(CascadeArrays.empty((24, 24), False)), 0),
        samples.Backgrounds([background], 1e6, 1),
    )
    first = Miner(start.detector, source, start.used, 1.0, np.random.default_rng(0), 2).mine(100, 1e9, int)
    rest = Miner(start.detector, source, first.places, 1.0, np.random.default_rng(0), 2).mine(2000, 1e9, int)
    patches = np.concatenate([first.patches, rest.patches])
    assert (first.shortfall, rest.shortfall) == (None, "out_of_negatives")
    assert (
        len(np.unique(patches, axis=0)) == len(patches) == 4 * (22 * 4 + 16) + 4 * (4 * 21 + 16)
    )  # by view, at two scales
    with pytest.warns(UserWarning, match="after 1 stages: the negatives ran out"):
        assert train_cascade(FACES, [background], n_negatives=20_000).n_stages == 1


def test_mined_windows_pass_the_cascade_and_mining_has_a_budget():
    cascade, source = train(FACES, BACKGROUNDS), samples.Backgrounds(BACKGROUNDS, 1e6, 1)
    mined = Miner(cascade, source, np.empty((0, 4)), 0.01, np.random.default_rng(5), 2).mine(10**6, 1e5, int)
    assert mined.shortfall == "mining_budget"
    assert set(cascade.score_patches(mined.patches).stages) == {3}


@pytest.fixture
def files(tmp_path):
    records = (b"\0" + face.astype("<i2").tobytes() for face in FACES)
    (tmp_path / "faces.vec").write_bytes(struct.pack("<iihh", 5000, 12 * 14, 7, 7) + b"".join(records))
    (tmp_path / "crops").mkdir()
    for number, face in enumerate(FACES):
        Image.fromarray(face).save(tmp_path / "crops" / f"{number:03}.PNG")
    Image.fromarray(np.hstack(FACES)).save(tmp_path / "all 100 faces.png")
    boxes = " ".join(f"{12 * i} 0 12 14" for i in range(100))
    (tmp_path / "info.txt").write_text(f"\nall 100 faces.png\t100 {boxes} \n", "utf-8-sig", newline="\r\n")
    for number, image in enumerate(BACKGROUNDS):
        Image.fromarray(image).save(tmp_path / f"bg{number}.png")
    (tmp_path / "bg.txt").write_text("bg0.png \n\n# more\n.\\bg1.png\nbg2.png", "utf-8-sig", newline="\r\n")
    return tmp_path


@pytest.mark.parametrize("name", ["faces.vec", "crops", "info.txt"])
def test_positives_read_the_same_from_every_source(files, name):
    np.testing.assert_array_equal(samples.read_positives(files / name, (12, 14)), FACES)


def test_the_command_takes_opencvs_flags(files, capsys):
    flags = (
        "-numPos 90 -numNeg 200 -numStages 2 -w 12 -h 14 -featureType HAAR -mode CORE -bt RAB -minHitRate 0.99 "
        "-maxFalseAlarmRate 0.4 -maxDepth 1 -maxWeakCount 50 -weightTrimRate 0.95 "
        "-precalcValBufSize 512 -precalcIdxBufSize 512"
    )
    paths = ["-data", str(files / "out"), "-vec", str(files / "faces.vec"), "-bg", str(files / "bg.txt")]
    assert main(["train-cascade", *paths, *flags.split()]) == 0
    assert "stage 2:" in capsys.readouterr().err
    settings = {"booster": "real", "min_hit_rate": 0.99, "max_false_alarm_rate": 0.4, "weight_trim_rate": 0.95}
    assert same(
        Cascade.from_opencv(files / "out" / "cascade.xml"),
        train_cascade(FACES, BACKGROUNDS, "haar_core", 2, 90, 200, **settings),
    )
    assert main(["train-cascade", *paths, "-w", "24", "-h", "24"]) == 2
    assert "168 pixels, but a 24x24 window has 576" in capsys.readouterr().err


def test_inputs_are_checked_before_training(files):
    (files / "wrong.txt").write_text("bg0.png\nbg9.png\n")
    with pytest.raises(FileNotFoundError, match="wrong.txt, line 2: there is no file 'bg9.png'"):
        train(FACES, files / "wrong.txt", on_stage=pytest.fail)
    (files / "bg2.png").write_bytes((files / "bg2.png").read_bytes()[:-999])
    with pytest.raises(ValueError, match="bg2.png cannot be read"):
        train(FACES, files / "bg.txt", on_stage=pytest.fail)
    for line, message in [
        ("bg0.png 1 240 0 20 20", "not inside the 250x200 image"),
        ("bg0.png 2 0 0 20 20", "expected a path"),
    ]:
        (files / "info.txt").write_text(line)
        with pytest.raises(ValueError, match=f"line 1: .*{message}"):
            train(files / "info.txt", BACKGROUNDS)
    with pytest.raises(ValueError, match="do not fit in memory_mb=5; raise it"):
        train(FACES, BACKGROUNDS, memory_mb=5)
    with pytest.raises(ValueError, match="no positive can be detected"):
        train(FACES // 40, BACKGROUNDS)
    with pytest.raises(ValueError, match=r"cannot set \['max_depth'\]"):
        train(FACES, BACKGROUNDS, booster=fb.GentleBoostClassifier(max_depth=2))


def test_the_cascade_of_boosters_passes_scikit_learns_checks():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        check_estimator(BoostedCascade())


def test_the_cascade_of_boosters_accepts_what_every_stage_does():
    X, y = noisy(2000, 4, n_classes=5)
    model = BoostedCascade(n_stages=4, min_hit_rate=0.97, max_false_alarm_rate=0.6).fit(X, y == 4)
    passes = [stage.model.scores(X, 1)[:, 0] >= stage.threshold - np.float32(1e-5) for stage in model.stages_]
    np.testing.assert_array_equal(model.predict(X), np.all(passes, axis=0))
    assert model.predict(X)[y == 4].mean() == pytest.approx(np.prod([stage.hit_rate for stage in model.stages_]))
    assert model.predict(X)[y < 4].mean() == pytest.approx(np.prod([stage.false_alarm_rate for stage in model.stages_]))
    assert model.decision_function(X)[~passes[0]].max() < -3


def test_haar_features_in_a_pipeline():
    patches = (skimage.data.lfw_subset() * 255).astype(np.uint8)
    y = np.arange(200) < 100
    pipeline = make_pipeline(HaarFeatures(n_features=500), fb.GentleBoostClassifier()).fit(patches[::2], y[::2])
    assert pipeline.score(patches[1::2], y[1::2]) > 0.9
    np.testing.assert_allclose(
        pipeline[0].transform(patches[:1].reshape(1, -1))[0],
        list(slow_features(patches[0], pipeline[0].pool_)),
        atol=1e-6,
    )


def test_the_detection_curve_counts_each_object_once():
    found = Detections(np.array([[0, 0, 10, 10], [1, 0, 10, 10], [50, 50, 9, 9]]), np.zeros(3), np.array([5, 9, 2]))
    curve = detection_curve([found, found.take([2])], [[(0, 0, 10, 11), (80, 0, 9, 9)], [(50, 50, 9, 9)]])
    np.testing.assert_equal(tuple(curve), ([1, 4, 8], [2, 1, 1], [2, 1, 0], 3))
