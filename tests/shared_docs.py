"""Copies the entries of shared_docs.txt into the estimators' docstrings. Run it as a script, in the checkout.

Editors read docstrings from the source, so each class spells all its parameters out. An entry that shared_docs.txt
does not have for a class is that class's own, and is edited in place.
"""

import ast
import inspect
import re
import textwrap
from pathlib import Path

import fastboost as fb
from fastboost.base.estimator import Estimator

PUBLIC = [getattr(module, name) for module in (fb, fb.cascade) for name in module.__all__]
ESTIMATORS = [cls for cls in PUBLIC if isinstance(cls, type) and issubclass(cls, Estimator)]


def section(docstring, title):
    """The text under a numpydoc heading, or "" if there is no such heading."""
    found = re.search(rf"^{title}\n-+\n(.*?)(?=\n\n[\w ]+\n---|\Z)", docstring, re.DOTALL | re.MULTILINE)
    return found[1] if found else ""


def entries(text):
    """By name: the type, with no default, and the indented description."""
    found = re.findall(r"^\**(\w+) : (.*?)(?:, default=.*)?((?:\n    .*)+)", text, re.MULTILINE)
    return {name: (kind, description) for name, kind, description in found}


def shared_entries(cls):
    text = Path(__file__).with_suffix(".txt").read_text("utf-8")
    groups = re.findall(r"^\[(.*)\]\n((?:.+\n)*)", text, re.MULTILINE)
    found = {}
    for base in cls.__mro__:
        for owners, body in groups:
            if base.__name__ in owners.split(", "):
                found |= {name: entry for name, entry in entries(body).items() if name not in found}
    return found


def in_step(cls, docstring):
    """The docstring with the shared entries, and with the signature's order and defaults."""
    known = entries(docstring) | shared_entries(cls)
    parameters = []
    for name, parameter in inspect.signature(cls).parameters.items():
        if name not in known:
            raise LookupError(f"{cls.__name__} does not explain its parameter {name!r}")
        default = repr(parameter.default).replace("'", '"')
        parameters.append(f"{name} : {known[name][0]}, default={default}{known[name][1]}")
    own = entries(section(docstring, "Attributes")).keys() - shared_entries(cls).keys()
    names = [*(name for name in known if name in own), *(name for name in shared_entries(cls) if name.endswith("_"))]
    attributes = [f"{name} : {''.join(known[name])}" for name in names]
    for title, lines in (("Parameters", parameters), ("Attributes", attributes)):
        docstring = docstring.replace(section(docstring, title), "\n".join(lines))
    return docstring


def rewrite(cls):
    path = Path(__file__).parents[1].joinpath(*cls.__module__.split(".")).with_suffix(".py")
    source = path.read_text("utf-8")
    node = next(node for node in ast.parse(source).body if getattr(node, "name", None) == cls.__name__)
    new = textwrap.indent(f'"""{in_step(cls, ast.get_docstring(node))}\n"""', "    ").lstrip()
    path.write_text(source.replace(ast.get_source_segment(source, node.body[0]), new), "utf-8")


if __name__ == "__main__":
    for cls in ESTIMATORS:
        rewrite(cls)
