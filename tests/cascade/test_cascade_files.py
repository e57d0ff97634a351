"""Broken cascade files, and the detect command."""

import gzip
import io
import json
import re

import cv2
import numpy as np
import pytest
from cascades import FACES, photo, tiny_cascade
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import fastboost as fb
from fastboost.cascade import Cascade, CascadeClassifier, opencv_xml, samples
from fastboost.cli import main

NOISE = np.random.default_rng(0).integers(0, 256, (40, 50), np.uint8)


@pytest.mark.parametrize("read", [Cascade.from_opencv, CascadeClassifier])
def test_a_missing_file_is_an_error(read, tmp_path):
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "none.xml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</opencv_storage>", "", "cut short or malformed"),
        ("<opencv_storage>", '<!DOCTYPE a [<!ENTITY b "c">]><opencv_storage>', "XML entities"),
        ("opencv_storage", "html", "<opencv_storage> root"),
        ('version="1.0"', 'version="1.0" encoding="elvish"', "unknown encoding: elvish"),
        ("<stages>", "<stages>" + "<a>" * 300, "nested more than 256 deep"),
        (">HAAR<", ">HOG<", "HAAR or LBP"),
        ("<width>12</width>", "", "<width> element is missing"),
        ("<width>12", "<width>9999", "each side must be 3 to 256"),
        ("0 4 12 4 2.", "1 4 12 4 2.", r"feature 0 has the rectangle \[1, 4, 12, 4\], which reaches outside"),
        ("5 0 4 4 -1.", "3 0 4 4 -1.", "feature 1 .* reaches outside"),
        ("0 4 12 4 2.", "0 4 12 2.", "4 numbers instead of 5"),
        ("0 4 12 4 2.", "0 4 1e12 4 2.", "rectangles is not finite, whole or in range"),
        ("0 -1 0 -0.02", "0 -1 3 -0.02", "feature index 3 is out of range"),
        ("0 -1 0 -0.02", "0 -7 0 -0.02", "leaf index is out of range"),
        ("0 -1 0 -0.02", "0 -1 0 -0,02", "must hold numbers"),
        ("0 -1 0 -0.02", "0 -1 0 nan", "line 11 must hold numbers"),
        ("-1 -2 2 0.03", "1 -2 2 0.03", "cycle"),
        ("0.50001 0.1", "0.5", "one leaf value more"),
        ("0.50001 0.1", "1e99 0.1", "leaves is not finite"),
    ],
)
def test_a_broken_file_is_named_with_its_fault(old, new, message, tmp_path):
    (tmp_path / "bad.xml").write_text(tiny_cascade().replace(old, new))
    with pytest.raises(ValueError, match=f"bad.xml is not a usable cascade: .*{message}"):
        Cascade.from_opencv(tmp_path / "bad.xml")


@given(st.integers(0, 2**32))
def test_a_file_with_any_number_changed_is_refused_or_runs(tmp_path_factory, seed):
    rng, text, path = np.random.default_rng(seed), tiny_cascade(), tmp_path_factory.getbasetemp() / "changed.xml"
    spot = rng.choice(list(re.finditer(r"(?<=[> ])-?[\d.]+", text)))
    path.write_text(
        text[: spot.start()] + rng.choice(["", "-1", "0", "2", "13", "2147483647", "-3e38", "inf"]) + text[spot.end() :]
    )
    try:
        cascade = Cascade.from_opencv(path)
    except ValueError as error:
        assert "not a usable cascade" in str(error)
    else:
        boxes = cascade.detect(NOISE, min_neighbors=0).boxes
        assert (boxes[:, :2] + boxes[:, 2:] <= (50, 40)).all()


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "plain.xml").write_text(tiny_cascade())
    (tmp_path / "other.xml").write_text(
        tiny_cascade().replace("</_>", "<!-- <é> --><a b='>'/></_ >"), "utf-8-sig", newline="\r\n"
    )
    plain, other = (
        Cascade.from_opencv(tmp_path / name).detect(NOISE, min_neighbors=0) for name in ("plain.xml", "other.xml")
    )
    np.testing.assert_equal(other, plain)


def test_the_command_reads_pictures_as_a_person_sees_them(tmp_path, capsys):
    picture = Image.fromarray(photo("astronaut")[:250, 100:400]).convert("L")
    pixels, exif = np.asarray(picture), Image.Exif()
    exif[0x0112] = 6
    picture.save(tmp_path / "plain.png")
    picture.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    inverted = Image.fromarray(255 - pixels).convert("P")
    inverted.putpalette(np.arange(255, -1, -1).repeat(3).tolist())
    inverted.save(tmp_path / "palette.png")
    Image.fromarray(pixels.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray((pixels / 255 * 4095).round().astype(np.uint16)).save(tmp_path / "twelve.png")
    picture.convert("I").save(tmp_path / "widened.tif")
    Image.fromarray(np.dstack([0 * pixels] * 3 + [255 - pixels])).save(tmp_path / "ink.png")
    assert main(["detect", FACES, *map(str, tmp_path.iterdir())]) == 0
    records = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    expected = Cascade.from_opencv(FACES).detect(pixels)
    assert [(r["boxes"], r["scores"]) for r in records] == [(expected.boxes.tolist(), expected.scores.tolist())] * 7


def test_the_command_goes_on_past_an_unreadable_file_and_overwrites_nothing(tmp_path, capsys):
    good, bad = tmp_path / "a.png", tmp_path / "b.png"
    Image.fromarray(photo("astronaut")[:250, 100:400]).save(good)
    bad.write_bytes(good.read_bytes()[:999])
    assert main(["detect", FACES, str(good), str(bad), str(good), "--draw", str(tmp_path / "out")]) == 1
    out, err = capsys.readouterr()
    first, second = map(json.loads, out.splitlines())
    assert "b.png" in err
    assert first["drawn"] != second["drawn"]
    assert Image.open(first["drawn"]).getpixel(tuple(first["boxes"][0][:2])) == (0, 255, 0)
    assert main(["detect", str(tmp_path / "none.xml"), str(good)]) == 2


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [("MAX_BYTES", 500, "larger than"), ("MAX_ELEMENTS", 30, "more than 30 elements"), ("MAX_NESTING", 6, "6 deep")],
)
def test_a_file_beyond_a_limit_is_refused(limit, value, message, tmp_path, monkeypatch):
    (tmp_path / "large.xml").write_text(tiny_cascade())
    monkeypatch.setattr(opencv_xml, limit, value)
    with pytest.raises(ValueError, match=f"large.xml is not a usable cascade: .*{message}"):
        Cascade.from_opencv(tmp_path / "large.xml")


def test_a_comment_between_two_numbers_parts_them(tmp_path):
    (tmp_path / "a.xml").write_text(tiny_cascade().replace("0 0 12 8", "0 0 12<!-- wide -->8"))
    assert Cascade.from_opencv(tmp_path / "a.xml").arrays.rectangles[0, 0].tolist() == [0, 0, 12, 8]


def test_errors_count_the_blank_lines_at_the_top(tmp_path):
    (tmp_path / "a.xml").write_text("\n\n" + tiny_cascade().replace("-0.02", "-0,02"))
    with pytest.raises(ValueError, match="<internalNodes> on line 13 must hold numbers"):
        Cascade.from_opencv(tmp_path / "a.xml")


@pytest.mark.parametrize("comment", [b"<!------ a\nb ------>", b"<!-- a -- b -->", b"<!-- Jos\xe9 -->"])
@pytest.mark.parametrize(("name", "pack"), [("a.xml", bytes), ("a.xml.gz", gzip.compress)])
def test_what_opencv_loads_is_loaded(comment, name, pack, tmp_path):
    (tmp_path / "plain.xml").write_text(tiny_cascade())
    (tmp_path / name).write_bytes(pack(tiny_cascade().encode().replace(b"<opencv_s", comment + b"\n<opencv_s")))
    assert not cv2.CascadeClassifier(str(tmp_path / name)).empty()
    plain, other = (Cascade.from_opencv(tmp_path / one).detect(NOISE, min_neighbors=0) for one in ("plain.xml", name))
    np.testing.assert_equal(other, plain)


@pytest.mark.parametrize("spoil", [lambda packed: packed[:-30], lambda packed: packed[:20] + bytes(9) + packed[29:]])
def test_a_broken_gzipped_file_is_named(spoil, tmp_path):
    (tmp_path / "a.xml.gz").write_bytes(spoil(gzip.compress(tiny_cascade().encode())))
    with pytest.raises(ValueError, match="a.xml.gz is not a usable cascade"):
        Cascade.from_opencv(tmp_path / "a.xml.gz")


def test_the_command_takes_a_model_file_and_a_folder(tmp_path, capsys):
    (tmp_path / ".photos" / ".ipynb_checkpoints").mkdir(parents=True)
    for name in ("a.png", "b.JFIF", ".c.png", ".ipynb_checkpoints/a.png", "d.pdf"):
        Image.fromarray(photo("astronaut")[:250, 100:400]).save(tmp_path / ".photos" / name)
    Cascade.from_opencv(FACES).save(tmp_path / "faces.fb")
    assert main(["detect", str(tmp_path / "faces.fb"), str(tmp_path / ".photos")]) == 0
    records = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(record["image"][-5:], bool(record["boxes"])) for record in records] == [("a.png", True), (".JFIF", True)]
    fb.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).save(tmp_path / "tree.fb")
    assert main(["detect", str(tmp_path / "tree.fb"), str(tmp_path / ".photos")]) == 2
    assert "not a detector" in capsys.readouterr().err


def test_a_box_that_runs_over_the_edge_is_clipped(tmp_path):
    Image.fromarray(NOISE).save(tmp_path / "a.png")
    (tmp_path / "list.txt").write_text("a.png 2 -1 -2 25 26 26 16 25 25")
    patches = samples.read_positives(tmp_path / "list.txt", (24, 24))
    np.testing.assert_array_equal(patches, [NOISE[:24, :24], NOISE[16:, 26:]])


def saved(save, *arrays):
    save(file := io.BytesIO(), *arrays)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npy", saved(np.save, np.zeros((3, 9, 9))), "must be uint8, not float64"),
        ("a.npy", saved(np.save, np.zeros((0, 9, 9), np.uint8)), "no positives"),
        ("a.npy", b"", "a.npy is not a usable"),
        ("a.npz", saved(np.savez, NOISE[None])[:-40], "a.npz is not a usable"),
        ("a.npz", saved(np.savez), "must have shape"),
    ],
    ids=["floats", "no patches", "no bytes", "cut short", "no arrays"],
)
def test_a_bad_file_of_patches_is_named_with_its_fault(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        samples.read_positives(tmp_path / name, None)
