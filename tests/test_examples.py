"""The examples, and the code in the docs."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(name, *arguments):
    return subprocess.run([sys.executable, ROOT / "examples" / name, *arguments], capture_output=True, text=True)


def test_presets_on_the_bundled_data():
    output = run("compare_presets.py").stdout
    errors = [float(error) for error in re.findall(r"([\d.]+)%", output)]
    assert "vector path" in output
    assert len(errors) == 7
    assert max(errors) < 8


def test_presets_on_a_csv_as_a_spreadsheet_saves_it(tmp_path):
    lines = ["size;job;label", *(f"{i};{'ab'[i % 2]};{'yes' if i % 2 else 'no'}" for i in range(40)), ";;", ""]
    (tmp_path / "t.csv").write_text("\n".join(lines), "utf-8-sig", newline="\r\n")
    assert run("compare_presets.py", tmp_path / "t.csv").stdout.count(" 0.00%") == 7
    (tmp_path / "t.csv").write_text("\n".join(lines).replace("\n7;", "\n7,5;"))
    assert "data row 8 has '7,5'" in run("compare_presets.py", tmp_path / "t.csv").stderr
    assert "none.csv" in run("compare_presets.py", tmp_path / "none.csv").stderr


def test_the_small_detector_finds_the_astronaut(tmp_path):
    boxes = json.loads(run("train_detector.py", tmp_path).stdout)
    assert any(abs(x + w / 2 - 225) < 15 and abs(y + h / 2 - 118) < 20 and 60 < w < 130 for x, y, w, h in boxes)
    assert len(boxes) < 6


@pytest.mark.parametrize(
    "page", ["README.md", "docs/boosting.md", "docs/trees.md", "docs/extending.md", "docs/detection.md"]
)
def test_the_code_in_the_docs_runs(page, tmp_path):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, bool(result.stdout)) == (0, True), result.stderr
