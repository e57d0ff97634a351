"""`help()` on every public name: its parameters and results are explained, and its example runs."""

import ast
import doctest
import inspect
import re

import matplotlib.pyplot as plt
import pytest

import fastboost as fb
from fastboost import rows
from fastboost.boosting import drifting, loop


def defined_in(*modules):
    return [
        value
        for module in modules
        for name, value in vars(module).items()
        if not name.startswith("_") and (inspect.isclass(value) or inspect.isfunction(value))
        if value.__module__.startswith(module.__name__) and name in getattr(module, "__all__", [name])
    ]


FOR_USE = defined_in(fb, fb.cascade, fb.dask, fb.diagnostics, fb.export, fb.plots)
#: What users build on. Here the examples stand on the base classes.
EXTENSIBLE = [fb.costs, fb.costs.margin, fb.costs.regression, fb.optimizers, rows, loop, drifting]
PUBLIC = [*FOR_USE, *defined_in(fb.costs, fb.optimizers, rows), loop.Booster, drifting.Drifting]


def full_name(public):
    return f"{public.__module__}.{public.__qualname__}"


def explained(public, title):
    """The names that have an entry and a description under this numpydoc heading."""
    section = re.search(rf"^{title}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(public), re.DOTALL | re.MULTILINE)
    entries = re.findall(r"^\**(\w[\w, ]*?)(?: : .*)?\n    \S", section[1] if section else "", re.MULTILINE)
    return [name for entry in entries for name in entry.split(", ")]


def check_callable(function, needs_result):
    signature, docstring = inspect.signature(function), inspect.getdoc(function)
    parameters = [name for name in signature.parameters if name != "self"]
    assert docstring, function
    assert explained(function, "Parameters") == parameters, function
    if needs_result and parameters and inspect.isroutine(function) and signature.return_annotation is not None:
        assert re.search(r"\n(Returns|Yields)\n---", docstring), function


@pytest.fixture(scope="module")
def few_trees():
    """The examples run with AutoBoost's real defaults."""


@pytest.mark.parametrize("public", PUBLIC, ids=full_name)
def test_every_parameter_and_result_is_explained(public):
    if hasattr(public, "_fields"):
        assert list(public._fields) in (explained(public, "Attributes"), explained(public, "Parameters"))
    else:
        check_callable(public, public in FOR_USE)
    for name, member in inspect.getmembers(public) if inspect.isclass(public) else ():
        if name.startswith("_"):
            continue
        if isinstance(member, property):
            assert inspect.getdoc(member), name
        elif inspect.isfunction(member) or inspect.ismethod(member):
            check_callable(member, public in FOR_USE)


@pytest.mark.parametrize("public", [*FOR_USE, *EXTENSIBLE], ids=lambda public: public.__name__)
def test_the_examples_print_what_they_say(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for registry in (fb.costs.registry, fb.optimizers.registry):  # Some examples register a name.
        monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    plt.switch_backend("agg")
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(public, globs={}):
        runner.run(example)
    plt.close("all")
    assert (runner.failures, runner.tries > 0) == (0, True)


def test_train_cascade_states_its_true_defaults():
    for name, parameter in inspect.signature(fb.cascade.train_cascade).parameters.items():
        if parameter.default is not parameter.empty:
            stated = re.search(rf"^{name} : .*, default=(.*)", inspect.getdoc(fb.cascade.train_cascade), re.MULTILINE)
            assert ast.literal_eval(stated[1]) == parameter.default, name


def test_both_kinds_of_cascade_have_the_same_defaults():
    parameters = inspect.signature(fb.cascade.train_cascade).parameters
    shared = fb.cascade.BoostedCascade().get_params()
    del shared["categorical_features"]  # Images have no categories.
    assert {name: parameters[name].default for name in shared} == shared
