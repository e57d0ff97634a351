"""Which part of the library may import which. These tests read the sources, so they need no build."""

import ast
import graphlib
import importlib.util
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
#: The parts of the package, from the bottom up. A part may import those on its own line and on the lines before.
LAYERS = [
    "_threads _support _optional _registry",
    "_core persistence",
    "data binning",
    "model costs rows optimizers",
    "base",
    "trees",
    "learners",
    "boosting bagging",
    "cascade diagnostics",
    "__init__ _old_pickles cli __main__ plots export dask",
]
IMPORT_FUNCTIONS = re.compile(r"(.*\.)?(import_module|__import__)|(.*_optional\.)?require")
TRAINING_KERNELS = ("binning", "costs", "stumps", "trees", "cascade.patch_columns")
PREDICTION_KERNELS = ("predict", "cascade.scan", "cascade.stages")


def named_in_call(call, package):
    """The module that a call imports, if it is one that does. A name that is computed counts as its fixed start."""
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    if not IMPORT_FUNCTIONS.fullmatch(ast.unparse(call.func)) or not arguments:
        return []
    first = arguments[0].values[0] if isinstance(arguments[0], ast.JoinedStr) else arguments[0]
    if not isinstance(first, ast.Constant):
        return ["fastboost"]  # It could be anything, so only the top layer may do this.
    return [importlib.util.resolve_name(first.value, package).rstrip(".")]


def python_imports(source, package):
    """The dotted names that Python source imports, in any form and at any depth. Some end in an attribute."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call):
            yield from named_in_call(node, package)


def cython_imports(source, package):
    """The same for Cython, whose import and cimport statements are Python's with one word changed."""
    source = re.sub(r'""".*?"""|#[^\n]*', "", source, flags=re.DOTALL).replace("\\\n", " ")
    for statement in re.findall(r"^ *((?:from +\S+ +)?c?import +(?:\([^)]*\)|.*))", source, re.MULTILINE):
        yield from python_imports(re.sub(r"\bcimport\b", "import", statement), package)


def library_imports():
    """A pair for each of the library's imports of itself: the importer and the imported, without `fastboost.`."""
    for root, pattern, imports in (
        (ROOT, "fastboost/**/*.py", python_imports),
        (ROOT / "src_cython", "fastboost/**/*.p[xy][dx]", cython_imports),
    ):
        for path in sorted(root.glob(pattern)):
            parts = path.relative_to(root).with_suffix("").parts
            for name in imports(path.read_text("utf-8"), ".".join(parts[:-1])):
                if name.split(".")[0] == "fastboost":
                    yield ".".join(parts[1:]), name.partition(".")[2]


def part_of(name):
    """The folder or file of the package that holds a name. What is neither belongs to its `__init__.py`."""
    first = name.split(".")[0]
    is_part = first and ((ROOT / "fastboost" / first).is_dir() or (ROOT / "fastboost" / f"{first}.py").exists())
    return first if is_part else "__init__"


def circle_in(pairs):
    """Some names that depend on each other in a circle, or None."""
    sorter = graphlib.TopologicalSorter()
    for importer, imported in pairs:
        if importer != imported:
            sorter.add(importer, imported)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


# These two import whatever their callers name: a library that is optional, and the class in an old pickle.
ON_BEHALF_OF_CALLERS = {("_optional", ""), ("_old_pickles", "")}
IMPORTS = sorted(set(library_imports()) - ON_BEHALF_OF_CALLERS)
KERNEL_IMPORTS = [
    tuple(".".join(name.split(".")[1:3]) for name in pair)
    for pair in IMPORTS
    if all(name.startswith("_core.") for name in pair)
]


def test_imports_point_downward():
    layer_of = {part: number for number, parts in enumerate(LAYERS) for part in parts.split()}
    assert {part_of(name) for pair in IMPORTS for name in pair} == layer_of.keys()
    assert [pair for pair in IMPORTS if layer_of[part_of(pair[0])] < layer_of[part_of(pair[1])]] == []


def test_no_parts_import_each_other_in_a_circle():
    assert circle_in(map(part_of, pair) for pair in IMPORTS) is None


def test_no_kernel_folders_import_each_other_in_a_circle():
    assert circle_in([name.split(".")[0] for name in pair] for pair in KERNEL_IMPORTS) is None


@pytest.mark.parametrize("training", TRAINING_KERNELS)
def test_training_kernels_do_not_reach_prediction(training):
    reached = {importer for importer, _ in KERNEL_IMPORTS if importer.startswith(training)}
    assert reached
    while more := {imported for importer, imported in KERNEL_IMPORTS if importer in reached} - reached:
        reached |= more
    assert [name for name in reached if name.startswith(PREDICTION_KERNELS)] == []


@pytest.mark.parametrize(
    ("read", "source", "part"),
    [
        (python_imports, "import os, fastboost.export.c as c", "export"),
        (python_imports, "from fastboost import export", "export"),
        (python_imports, "from fastboost.export.c import to_c", "export"),
        (python_imports, "from ..export import to_c", "export"),
        (python_imports, "from .. import export", "export"),
        (python_imports, "def later():\n    import fastboost.export", "export"),
        (python_imports, "importlib.import_module('fastboost.export')", "export"),
        (python_imports, "import_module('..export', __package__)", "export"),
        (python_imports, "__import__(name='fastboost.export')", "export"),
        (python_imports, "import_module(f'fastboost.{name}')", "__init__"),
        (python_imports, "import_module(name)", "__init__"),
        (python_imports, "require('fastboost.export', 'a job'), np.require(array)", "export"),
        (python_imports, "import fastboost", "__init__"),
        (python_imports, "from fastboost import AdaBoostClassifier", "__init__"),
        (cython_imports, "cimport fastboost._core.predict.predictor", "_core"),
        (cython_imports, "from fastboost cimport (  # (two)\n    _core,\n)", "_core"),
        (cython_imports, "cdef later():\n    from ..export import to_c", "export"),
    ],
)
def test_every_form_of_import_is_seen(read, source, part):
    names = [name for name in read(source, "fastboost.data") if name.startswith("fastboost")]
    assert [part_of(name.partition(".")[2]) for name in names] == [part]


def test_a_circle_is_seen():
    assert set(circle_in([("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")])) == {"a", "b", "c"}
