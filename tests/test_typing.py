"""What mypy and pyright make of a user's code."""

import importlib.util
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from shared_docs import ESTIMATORS, entries, section

import fastboost as fb

ROOT = Path(__file__).parents[1]
OPTIONS = {
    "mypy": ["--ignore-missing-imports", "--check-untyped-defs", "--no-implicit-reexport"],
    "pyright": ["--pythonpath", sys.executable],
}
RIGHT = """
from typing import assert_type
from numpy.typing import NDArray
import fastboost as fb

forest = fb.RandomForestClassifier(100, max_depth=None).fit([[0]], [0])
assert_type(forest, fb.RandomForestClassifier)
assert_type(forest.n_estimators, int)
assert_type(forest.oob_score_, float)
assert_type(forest.classes_, NDArray)
assert_type(fb.AdaBoostClassifier(fb.DecisionTreeClassifier()).n_estimators_, int)
fb.BaggingClassifier(fb.DecisionTreeClassifier(), 20)
fb.AnyBoostClassifier(fb.costs.Logistic(), "newton", "real")
"""
#: Each line but the first must be refused.
WRONG = """import fastboost as fb
fb.RandomForestClassifier("gini")
fb.RandomForestClassifier(100, "gini")
fb.BaggingClassifier(None, "ten")
fb.DecisionTreeClassifier("gini")
fb.AdaBoostClassifier(rounds=3)
fb.LPBoostClassifier(learning_rate=0.1)
print(fb.AdaBoostClassifier().oob_score_)
print(fb.RandomForestClassifier().train_cost_)
"""


def programs():
    """By file name: the right code, the wrong code, a use of every attribute, and the code of each page of the docs."""
    uses = ["import fastboost as fb"]
    for cls in ESTIMATORS:
        module = "fb" if cls.__name__ in fb.__all__ else "fb.cascade"
        names = [*inspect.signature(cls).parameters, *entries(section(inspect.getdoc(cls), "Attributes"))]
        uses += [f"print({module}.{cls.__name__}().{name})" for name in names]
    found = {"right": RIGHT, "wrong": WRONG, "attributes": "\n".join(uses)}
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        if blocks := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
            found[f"page_{page.stem.replace('-', '_')}"] = "\n".join(blocks)
    return found


@pytest.mark.parametrize("checker", OPTIONS)
def test_a_type_checker_accepts_the_docs_and_refuses_mistakes(checker, tmp_path):
    if not importlib.util.find_spec(checker):
        pytest.skip(f"{checker} comes with the lint extra")
    for name, code in programs().items():
        (tmp_path / f"{name}.py").write_text(code, "utf-8")
    # Pyright's launcher would ask PyPI for a newer version.
    environment = {"PYTHONPATH": str(Path(fb.__file__).parents[1]), "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    command = [sys.executable, "-m", checker, *OPTIONS[checker], "."]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
    refused = set(re.findall(r"(\w+)\.py:(\d+)(?::\d+ -|:) error", result.stdout))
    expected = {("wrong", str(line)) for line in range(2, len(WRONG.splitlines()) + 1)}
    assert refused == expected, result.stdout + result.stderr
