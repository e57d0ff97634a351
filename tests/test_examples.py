"""The examples, and the code in the docs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import data_path
from sklearn.datasets import load_wine

import fastboost as fb

ROOT = Path(__file__).parents[1]


def run(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONSAFEPATH": ""})


def table_of(output):
    """A printed table's numbers, by the first cell of their row."""
    rows = (line.strip("| ").split(" | ") for line in output.splitlines())
    return {name: [float(cell) for cell in cells if re.fullmatch(r"[\d.]+", cell)] for name, *cells in rows}


def test_presets_on_the_bundled_data():
    output = run("compare_presets.py").stdout
    errors = [float(error) for error in re.findall(r"([\d.]+)%", output)]
    assert "vector path" in output
    assert len(errors) == 8
    assert max(errors) < 8


def test_presets_on_a_csv_as_a_spreadsheet_saves_it(tmp_path):
    lines = ["size;job;label", *(f"{i};{'ab'[i % 2]};{'yes' if i % 2 else 'no'}" for i in range(40)), ";;", ""]
    (tmp_path / "t.csv").write_text("\n".join(lines), "utf-8-sig", newline="\r\n")
    assert run("compare_presets.py", tmp_path / "t.csv").stdout.count(" 0.00%") == 8
    (tmp_path / "t.csv").write_text("\n".join(lines).replace("\n7;", "\n7,5;"))
    assert "data row 8 has '7,5'" in run("compare_presets.py", tmp_path / "t.csv").stderr
    assert "none.csv" in run("compare_presets.py", tmp_path / "none.csv").stderr


def test_presets_on_a_careless_csv_give_the_clean_files_result(tmp_path):
    towns = np.random.default_rng(0).choice(["Oslo", "Rome", "Lima"], 200)
    days = np.datetime64("2024-01-01") + np.arange(200)
    labels = np.where((towns == "Oslo") | (np.arange(200) > 150), "yes", "no")

    def errors(top, spell):
        rows = (
            f"{day},{spell(town, i)},{spell(label, i)}" for i, (day, town, label) in enumerate(zip(days, towns, labels))
        )
        (tmp_path / "t.csv").write_text("\n".join([*top, "day,town,label", *rows]))
        return [
            float(error) for error in re.findall(r"([\d.]+)%", run("compare_presets.py", tmp_path / "t.csv").stdout)
        ]

    clean = errors([], lambda text, _: text)
    assert (len(clean), max(clean) < 4) == (8, True)
    careless = errors(
        ["# Exported today, by me", "", "# Rows: 200,,"], lambda text, i: [text, f"{text} ", text.upper()][i % 3]
    )
    assert careless == clean


def test_presets_on_a_numeric_target(tmp_path):
    rows = [f"{i % 17},{'ab'[i % 2]},{i % 17 * 1.5 + 4 * (i % 2)}" for i in range(300)]
    (tmp_path / "t.csv").write_text("\n".join(["size,kind,price", *rows]))
    output = run("compare_presets.py", tmp_path / "t.csv").stdout
    assert "a numeric target" in output
    assert float(re.search(r"AutoBoost +\S+ +([\d.]+) ", output)[1]) > 0.99
    (tmp_path / "t.csv").write_text("\n".join(["size,kind,price", *rows, "1,a,n.a."]))
    assert "data row 301 has 'n.a.'" in run("compare_presets.py", tmp_path / "t.csv").stderr


def test_presets_on_awkward_targets(tmp_path):
    (tmp_path / "t.csv").write_text("\n".join(["x,price", *(f"{i},${i}.50" for i in range(40))]))
    assert "classes or plain numbers" in run("compare_presets.py", tmp_path / "t.csv").stderr
    (tmp_path / "t.csv").write_text(
        "\n".join([",x,harm", *(f"{i},{i % 2},{['None', 'Bad'][i % 2]}" for i in range(40))])
    )
    assert "1 features, 2 classes" in run("compare_presets.py", tmp_path / "t.csv").stdout


def test_the_ionosphere_study_on_any_table(tmp_path):
    load_wine(as_frame=True).frame.to_csv(tmp_path / "wine.csv", index=False)
    errors = table_of(run("ionosphere.py", tmp_path / "wine.csv", "--figures", tmp_path).stdout)
    assert errors["Random forest, 100 trees"][0] < 5 < errors["One tree, leaves of 10 or more"][0]
    assert (tmp_path / "ionosphere.png").exists()


def test_the_ionosphere_study_comes_near_the_published_errors(tmp_path):
    errors = table_of(run("ionosphere.py", data_path("tabular/ionosphere.csv.gz"), "--figures", tmp_path).stdout)
    compared = [row for row in errors.values() if len(row) > 1]
    assert len(compared) == 6
    assert all(abs(ours - published) < 3 for ours, published, *_ in compared)


def test_boosting_draws_a_boundary_that_logistic_regression_cannot(tmp_path):
    errors = table_of(run("complexity.py", "--figures", tmp_path).stdout)
    assert errors["LogitBoost"][0] < errors["Logistic regression"][0] - 10
    assert {path.name for path in tmp_path.iterdir()} == {"boundaries.png", "complexity.png"}


def test_the_gallery_finds_the_flipped_labels(tmp_path):
    output = run("judge_a_model.py", "--figures", tmp_path).stdout
    assert int(re.search(r"(\d+) of the 10 hardest", output)[1]) >= 7
    assert (tmp_path / "diagnostics.png").exists()


def test_every_booster_on_clean_and_noisy_data(tmp_path):
    errors = table_of(run("which_booster.py", "--seeds", "1", "--rounds", "100", "--figures", tmp_path).stdout)
    rows = [row for row in errors.values() if row]
    assert len(rows) == 23
    by_default = [row[:6] for name, row in errors.items() if row and not name.startswith("AdaBoost,")]
    assert (np.max(by_default, axis=0) < [26, 8, 7, 30, 23, 23]).all()  # clean, then with a fifth of the labels flipped


def test_the_small_detector_finds_the_astronaut(tmp_path):
    boxes = json.loads(run("train_detector.py", tmp_path).stdout)
    assert any(abs(x + w / 2 - 225) < 15 and abs(y + h / 2 - 118) < 20 and 60 < w < 130 for x, y, w, h in boxes)
    assert len(boxes) < 6


PAGES = [page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if "```python" in page.read_text("utf-8")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_in_the_docs_runs(page, tmp_path):
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, bool(result.stdout)) == (0, True), result.stderr


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], page.name


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"`(\w+)", (ROOT / "docs" / "api.md").read_text("utf-8")))
    assert {
        name for module in (fb, fb.cascade, fb.dask, fb.diagnostics, fb.export) for name in module.__all__
    } <= listed
