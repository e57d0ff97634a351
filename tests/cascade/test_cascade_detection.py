"""Detection against OpenCV itself."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from cascades import FACES, HAAR, LBP, photo, rows, stock, tiny_cascade
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import fastboost as fb
from fastboost.cascade import Cascade, CascadeClassifier, Detections
from fastboost.cascade.images import grey
from fastboost.cascade.suppression import group


def first_stages(cascade, n):
    """A shorter cascade passes thousands of windows, which tries every rule."""
    a = cascade.arrays
    n_trees = a.stage_starts[n]
    n_nodes = a.tree_starts[n_trees]
    by_node = (part[:n_nodes] for part in (a.features, a.thresholds, a.subsets, a.children))
    ends = a.leaves[: n_nodes + n_trees], a.tree_starts[: n_trees + 1], a.stage_starts[: n + 1], a.stage_thresholds[:n]
    return Cascade(type(a)(a.window, a.is_lbp, a.rectangles, a.weights, a.tilted, *by_node, *ends))


def assert_same(ours, theirs, image, *arguments):
    np.testing.assert_array_equal(*(rows(*c.detectMultiScale2(image, *arguments)) for c in (ours, theirs)))


@pytest.mark.parametrize("name", HAAR + LBP)
def test_stock_cascades_give_opencvs_boxes(name, tmp_path):
    path = stock(name)
    ours, theirs = CascadeClassifier(path), cv2.CascadeClassifier(path)
    ours.cascade.to_opencv(tmp_path / "whole.xml")
    for image in (photo("astronaut")[:301, 63:402], photo("chelsea")[11:288]):
        assert_same(ours, theirs, image, 1.1, 0)
        assert_same(ours, theirs, image, 1.17, 2)
    assert_same(ours, cv2.CascadeClassifier(str(tmp_path / "whole.xml")), photo("astronaut")[:301, 63:402], 1.2, 0)

    first_stages(ours.cascade, 3).to_opencv(short := str(tmp_path / "short.xml"))
    ours, theirs, image = CascadeClassifier(short), cv2.CascadeClassifier(short), photo("astronaut")[20:307, 100:333]
    mine, expected = (rows(*c.detectMultiScale3(image, 1.25, 0, outputRejectLevels=True)) for c in (ours, theirs))
    assert len(expected) > 100
    np.testing.assert_array_equal(mine, expected)
    assert_same(ours, theirs, image[:121, :99], 1.3, 1)


@pytest.mark.skipif(fb.VECTOR_PATH != "avx2", reason="this run is on the only other path")
def test_the_baseline_path_gives_them_too(monkeypatch):
    monkeypatch.setenv("FASTBOOST_VECTOR_PATH", "baseline")
    test = f"{Path(__file__)}::test_stock_cascades_give_opencvs_boxes"
    result = subprocess.run([sys.executable, "-m", "pytest", "-q", test], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@settings(max_examples=80)
@given(st.integers(0, 2**32))
def test_sizes_scales_and_limits_follow_opencv(tmp_path_factory, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "tiny.xml"
    path.write_text(tiny_cascade())
    image = rng.integers(0, 256, (rng.integers(1, 330), rng.integers(1, 150)), np.uint8)
    image[rng.integers(len(image)) :, :20] //= 9
    low, high = ((0, 0) if rng.random() < 0.5 else tuple(rng.integers(0, 60, 2).tolist()) for _ in range(2))
    assert_same(
        CascadeClassifier(path),
        cv2.CascadeClassifier(str(path)),
        image,
        rng.choice([rng.uniform(1.05, 2.5), 1.5, 2]),
        0,
        0,
        low,
        high,
    )


@given(st.integers(0, 2**32), st.integers(1, 4))
def test_grouping_follows_opencv(seed, min_neighbors):
    rng = np.random.default_rng(seed)
    sides = rng.choice([20, 22, 27, 40, 48, 90], rng.integers(1, 400))
    boxes = np.column_stack([*rng.integers(0, 70, (2, len(sides))), sides, sides * 3 // 2]).astype(np.int32)
    found = group(Detections(boxes, np.zeros(len(boxes)), np.ones(len(boxes))), min_neighbors)
    np.testing.assert_array_equal(
        rows(found.boxes, found.neighbors), rows(*cv2.groupRectangles(boxes.tolist(), min_neighbors, 0.2))
    )


def test_grey_follows_opencv():
    image = np.random.default_rng(0).integers(0, 256, (99, 301, 4), np.uint8)
    packed = np.ascontiguousarray(image[..., :3])
    for array in (image, packed):
        np.testing.assert_array_equal(grey(array), cv2.cvtColor(packed, cv2.COLOR_RGB2GRAY))
        np.testing.assert_array_equal(grey(array, "bgr"), cv2.cvtColor(packed, cv2.COLOR_BGR2GRAY))


def test_every_kind_of_image_gives_the_same_detections():
    cascade, colour = Cascade.from_opencv(FACES), photo("astronaut")[:250, 100:400]
    plain = grey(colour)
    expected = cascade.detect(plain, n_jobs=1)
    assert len(expected.boxes) == 1
    strided = [np.asfortranarray(plain), plain.repeat(2, axis=1)[:, ::2], plain[::-1].copy()[::-1], plain[..., None]]
    for image in [colour, *strided, Image.fromarray(colour), Image.fromarray(plain)]:
        np.testing.assert_equal(cascade.detect(image, n_jobs=3), expected)
    np.testing.assert_equal(cascade.detect(colour[..., ::-1], channel_order="bgr"), expected)
    np.testing.assert_equal(pickle.loads(pickle.dumps(cascade)).detect(plain), expected)


def test_opencvs_calls_return_opencvs_types():
    ours, theirs, image = CascadeClassifier(), cv2.CascadeClassifier(FACES), photo("astronaut")[:250, 100:400]
    assert ours.empty()
    with pytest.raises(ValueError, match="is empty"):
        ours.detectMultiScale(image)
    assert ours.load(FACES)
    assert not ours.empty()
    for picture in (image, image[:10]):
        for method, more in [("", {}), ("2", {}), ("3", {"outputRejectLevels": True})]:
            keywords = {"image": picture, "scaleFactor": 1.2, "minNeighbors": 2, "flags": 2, "minSize": (30, 30)} | more
            assert repr(getattr(ours, f"detectMultiScale{method}")(**keywords)) == repr(
                getattr(theirs, f"detectMultiScale{method}")(**keywords)
            )


def test_without_reject_levels_the_third_call_gives_boxes_alone():
    boxes, *rest = CascadeClassifier(FACES).detectMultiScale3(photo("astronaut")[:250, 100:400])
    assert (boxes.shape, rest) == ((1, 4), [(), ()])


def test_threads_can_share_a_cascade_and_cannot_change_it():
    cascade, crops = Cascade.from_opencv(FACES), [photo("astronaut")[: 200 + 9 * i, :350] for i in range(12)]
    with ThreadPoolExecutor(6) as pool:
        np.testing.assert_equal(list(pool.map(cascade.detect, crops)), [cascade.detect(crop) for crop in crops])
    with pytest.raises(ValueError, match="WRITEABLE"):
        cascade.arrays.leaves.flags.writeable = True
    with pytest.raises(AttributeError):
        cascade.window = (1, 1)


@pytest.mark.parametrize("name", ["haarcascade_frontalface_alt2.xml", "haarcascade_smile.xml", LBP[0]])
def test_patches_get_the_stage_that_rejects_them(name, tmp_path):
    cascade = Cascade.from_opencv(stock(name))
    patches = np.lib.stride_tricks.sliding_window_view(grey(photo("astronaut"))[::4, ::4], cascade.window[::-1])[
        ::6, ::6
    ]
    patches = patches.reshape(-1, *cascade.window[::-1])
    stages, margins = cascade.score_patches(patches)
    np.testing.assert_array_equal(margins >= 0, stages == cascade.n_stages)
    for n in (2, 3):
        short = first_stages(cascade, n)
        short.to_opencv(tmp_path / "short.xml")
        theirs = cv2.CascadeClassifier(str(tmp_path / "short.xml"))
        sums = [theirs.detectMultiScale3(patch, 2, 0, outputRejectLevels=True)[2] for patch in patches]
        np.testing.assert_array_equal(stages >= n, [*map(len, sums)])
        passed = short.score_patches(patches).margins[stages >= n]
        np.testing.assert_allclose(
            passed + short.arrays.stage_limits()[-1], np.concatenate([s for s in sums if len(s)])
        )


def test_a_flat_patch_reaches_no_stage():
    assert Cascade.from_opencv(FACES).score_patches(np.zeros((24, 24), np.uint8)) == ([0], [-np.inf])


def test_fifty_megapixels():
    face, image = grey(photo("astronaut"))[:256, 96:352], np.full((6144, 8192), 250, np.uint8)
    image[-256:, -256:] = face
    x, y, width, _ = Cascade.from_opencv(FACES).detect(image, 1.3, min_size=(60, 60)).boxes[-1]
    assert (x + width / 2 - 8192, y + width / 2 - 6144) == pytest.approx((-131, -141), abs=15)


@pytest.mark.parametrize("shape", [(0, 0), (23, 500), (500, 23), (0, 40, 3)])
def test_an_image_smaller_than_the_window_has_no_boxes(shape):
    assert Cascade.from_opencv(FACES).detect(np.zeros(shape, np.uint8)).boxes.shape == (0, 4)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"image": np.zeros((50, 50))}, TypeError, r"\* 255\).round\(\).astype\(np.uint8\)"),
        ({"image": None}, TypeError, "read the file first"),
        ({"image": np.zeros((3, 50, 50), np.uint8)}, ValueError, "channels last"),
        ({"image": np.broadcast_to(np.uint8(0), (10**6, 10**6))}, ValueError, "the limits are"),
        ({"scale_factor": 1}, ValueError, "above 1"),
        ({"scale_factor": np.nan}, ValueError, "above 1"),
        ({"scale_factor": 1 + 1e-9}, ValueError, "the limit is 10,000"),
        ({"min_size": 30}, ValueError, r"\(width, height\)"),
        ({"channel_order": "gbr"}, ValueError, "'rgb' or 'bgr'"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        Cascade.from_opencv(FACES).detect(**{"image": np.zeros((50, 50), np.uint8)} | arguments)
