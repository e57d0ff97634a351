"""`help()` on the classes and functions that users extend the library with."""

import doctest
import inspect
import re

import pytest

from fastboost import costs, optimizers, rows
from fastboost.boosting import drifting, loop

PUBLIC = [
    *(
        value
        for module in (costs, optimizers, rows)
        for name, value in vars(module).items()
        if not name.startswith("_") and (inspect.isclass(value) or inspect.isfunction(value))
        if value.__module__ == module.__name__
    ),
    loop.Booster,
    drifting.Drifting,
]


@pytest.mark.parametrize("module", [costs, optimizers, rows, loop, drifting], ids=lambda module: module.__name__)
def test_the_examples_print_what_they_say(module, monkeypatch):
    for registry in (costs.registry, optimizers.registry):  # Some examples register a name.
        monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    results = doctest.testmod(module)
    assert (results.failed, results.attempted > 0) == (0, True)


def unexplained(function, docstring):
    explained = ", ".join(re.findall(r"^\*?(\w+(?:, \w+)*)(?: : |$)", docstring or "", re.MULTILINE)).split(", ")
    return set(inspect.signature(function).parameters) - {"self", *explained}


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__qualname__)
def test_every_parameter_is_explained(public):
    assert public.__doc__
    assert not unexplained(public, inspect.getdoc(public))
    for name, method in inspect.getmembers(public, inspect.isfunction):
        if not name.startswith("_"):
            assert not unexplained(method, inspect.getdoc(method)), name
