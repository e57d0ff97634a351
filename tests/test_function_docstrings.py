"""`help()` on the detectors, diagnostics, exports and plots."""

import ast
import doctest
import inspect
import re

import matplotlib.pyplot as plt
import pytest

import fastboost as fb
from fastboost.base.estimator import Estimator

PUBLIC = [
    value
    for module in (fb.cascade, fb.diagnostics, fb.export, fb.plots)
    for name, value in vars(module).items()
    if not name.startswith("_") and getattr(value, "__module__", "").startswith(module.__name__)
    if not (inspect.isclass(value) and issubclass(value, Estimator))  # The estimators have tests of their own.
]


def full_name(public):
    return f"{public.__module__}.{public.__qualname__}"


def explained(public, title):
    """The names that have an entry and a description under this numpydoc heading."""
    section = re.search(rf"^{title}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(public), re.DOTALL | re.MULTILINE)
    entries = re.findall(r"^\**(\w[\w, ]*?)(?: : .*)?\n    \S", section[1] if section else "", re.MULTILINE)
    return [name for entry in entries for name in entry.split(", ")]


def check_callable(function):
    signature = inspect.signature(function)
    assert function.__doc__, function
    assert explained(function, "Parameters") == [name for name in signature.parameters if name != "self"], function
    assert signature.return_annotation is None or "\nReturns\n---" in inspect.getdoc(function), function


@pytest.mark.parametrize("public", PUBLIC, ids=full_name)
def test_every_parameter_and_result_is_explained(public):
    if hasattr(public, "_fields"):
        assert explained(public, "Attributes") == list(public._fields)
    else:
        check_callable(public)
    for name in vars(public) if inspect.isclass(public) else ():
        member = getattr(public, name)
        if isinstance(member, property):
            assert member.__doc__, name
        elif inspect.isroutine(member) and not name.startswith("_") and name not in getattr(public, "_fields", ()):
            check_callable(member)


@pytest.mark.parametrize("public", PUBLIC, ids=full_name)
def test_the_example_prints_what_it_says(public):
    plt.switch_backend("agg")
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(public), {}, full_name(public), None, None)
    results = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert (results.failed, results.attempted > 0) == (0, True)


def test_train_cascade_states_its_true_defaults():
    for name, parameter in inspect.signature(fb.cascade.train_cascade).parameters.items():
        if parameter.default is not parameter.empty:
            stated = re.search(rf"^{name} : .*, default=(.*)", inspect.getdoc(fb.cascade.train_cascade), re.MULTILINE)
            assert ast.literal_eval(stated[1]) == parameter.default, name


def test_both_kinds_of_cascade_have_the_same_defaults():
    parameters = inspect.signature(fb.cascade.train_cascade).parameters
    shared = fb.cascade.BoostedCascade().get_params()
    assert {name: parameters[name].default for name in shared} == shared
