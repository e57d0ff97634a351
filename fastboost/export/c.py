"""One C99 file: the model's arrays, then the code in templates/ that reads them."""

import importlib.resources
import re
import string
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._support import starts_of
from fastboost.base.classifier import Classifier
from fastboost.base.supervised import SupervisedEstimator, check_model
from fastboost.cascade import BoostedCascade, Cascade
from fastboost.cascade.arrays import STAGE_SLACK
from fastboost.data.schema import Schema
from fastboost.export.trees import WeightedTree, input_encodings, portable_link, scoring_trees, weighted_trees

LONGEST_LITERAL = 4095  # C99 promises to take no longer string literal.
LINE_WIDTH = 100


def _number(value: Any) -> str:
    """A number, or a nested list of them, as a C initialiser."""
    if isinstance(value, (list, tuple)):
        return f"{{{', '.join(map(_number, value))}}}"
    if not isinstance(value, float):
        return str(int(value))
    # Hexadecimal is exact, whatever the compiler's rounding.
    return re.sub(r"\.?0*p", "p", value.hex()).replace("inf", "HUGE_VAL").replace("nan", "(double)NAN")


def _text(value: Any) -> str:
    """A string literal in which only letters, digits and a few safe signs are not escaped."""
    content = value if isinstance(value, bytes) else str(value).encode(errors="backslashreplace")
    if len(content) > LONGEST_LITERAL:
        return "(const char[]){" + "".join(f"'\\{byte:03o}', " for byte in content) + "0}"
    return '"' + re.sub(rb"[^\w .,:+-]", lambda match: b"\\%03o" % match[0][0], content).decode() + '"'


def _list(items: Iterable[str], empty: str = "0") -> str:
    """An initialiser's items, a few to a line. C has no empty arrays."""
    items = list(items) or [empty]
    step = max(1, LINE_WIDTH // (len(items[-1]) + 2))
    return textwrap.indent(",\n".join(", ".join(items[i : i + step]) for i in range(0, len(items), step)), "    ")


def _numbers(array: NDArray) -> str:
    return _list(map(_number, array.tolist() or np.zeros((1, *array.shape[1:]), array.dtype).tolist()))


def _fill(prefix: str, templates: list[str], **values: Any) -> str:
    """Join the templates and fill in their $names. `$p` is the prefix, and `$P` is the prefix in capitals."""
    folder = importlib.resources.files("fastboost.export") / "templates"
    # What a template has above this comment is what it declares, which goes to the top of the file.
    parts = [(folder / f"{name}.c").read_text("ascii").rpartition("/* Definitions */\n") for name in templates]
    source = "".join(part[0] for part in parts) + "\n".join(part[2] for part in parts)
    values = {name: _numbers(value) if isinstance(value, np.ndarray) else value for name, value in values.items()}
    return string.Template(source).substitute(values, p=prefix, P=prefix.upper())


def _tables(trees: list[WeightedTree], schema: Schema) -> dict[str, Any]:
    """The values for templates/trees.c: all trees laid end to end, and what it takes to read the columns."""
    sizes = [(len(one.tree.splits), len(one.values), len(one.tree.sets)) for one in trees]
    first_split, first_leaf, first_set = (starts_of(column)[:-1] for column in zip(*sizes))
    n_splits = np.array(sizes)[:, 0]
    splits = np.concatenate([one.tree.splits for one in trees])
    for side in ("left", "right"):  # A leaf is ~index, so its offset is subtracted.
        splits[side] += np.where(splits[side] < 0, -first_leaf.repeat(n_splits), first_split.repeat(n_splits))
    splits["category_set"] += np.where(splits["category_set"] < 0, 0, first_set.repeat(n_splits))
    columns, encodings = range(schema.n_columns), input_encodings(schema)
    levels = [schema.categories.get(j, ()) for j in columns]
    numbers = [one if j in schema.coded else range(len(one)) for j, one in enumerate(levels)]
    keys = [np.empty(0) if one.keys is None else one.keys for one in encodings]
    starts = zip(starts_of([len(one.values) for one in encodings]), starts_of([*map(len, keys)]))
    return {
        "n_features": schema.n_columns,
        "n_tree_features": schema.n_features,
        "n_encodings": len(encodings),
        "encodings": np.array(
            [
                (one.feature, one.column, len(one.values) - 2, first_value, -1 if one.keys is None else first_key)
                for one, (first_value, first_key) in zip(encodings, starts)
            ]
        ).reshape(-1, 5),
        "keys": np.concatenate([[], *keys]),
        "encoded_values": np.concatenate([[], *(one.values for one in encodings)]),
        # Any whole number may be a code, so infinity stands for a new one.
        "unseen": np.array([np.inf if j in schema.coded else schema.unseen(j) for j in columns], float),
        "feature_names": _list(_text(schema.name(j)) for j in columns),
        "categories": _list(_text(level) for column in levels for level in column),
        "category_numbers": np.concatenate(numbers).astype(float),
        "category_starts": starts_of([*map(len, levels)]),
        "roots": np.where(n_splits > 0, first_split, ~first_leaf),
        "splits": splits,
        # Without two spare words, gcc warns of reads that never happen.
        "sets": np.concatenate([*(one.tree.sets for one in trees), [0, 0]]),
        # A leaf keeps only its values that are not 0, each with the output that it adds to.
        "leaf_starts": starts_of(np.concatenate([np.count_nonzero(one.values, axis=1) for one in trees])),
        "outputs": np.concatenate([np.nonzero(one.values)[1] + one.output for one in trees]),
        "values": np.concatenate([one.values[one.values != 0] for one in trees]),
    }


def _classes(model: Classifier) -> dict[str, Any]:
    return {"n_classes": model.n_classes_, "classes": _list(map(_text, model.classes_))}


def _ensemble(model: SupervisedEstimator, prefix: str) -> str:
    check_model(model, trees_for="to_c")
    link, (trees, n_outputs) = portable_link(model.model_, "C"), scoring_trees(model)
    values = _tables(trees, model.schema_) | {"n_scores": n_outputs}
    if isinstance(model, Classifier):
        values |= _classes(model) | {"link": link.name.upper(), "scale": _number(float(link.scale))}
        return _fill(prefix, ["trees", "classes", "scores", "exp", "classifier"], **values)
    values |= {
        "n_outputs": model.n_outputs_,
        "has_log_link": int(link.name == "log"),
        "has_median_link": int(link.name == "median"),
        "weights": model.model_.tree_weights[: None if link.name == "median" else 0],
        # A mean divides by the number of members, as prediction does. Multiplying would round differently.
        "n_averaged": round(1 / link.scale) if link.name == "mean" else 1,
    }
    return _fill(prefix, ["trees", "scores", *(["exp"] if link.name == "log" else []), "regressor"], **values)


def _boosted_cascade(model: BoostedCascade, prefix: str) -> str:
    model._check_fitted()
    if not model.stages_:
        raise ValueError("this cascade has no stages to export")
    stages = [list(weighted_trees(stage.model)) for stage in model.stages_]
    return _fill(
        prefix,
        ["trees", "classes", "stages"],
        stage_starts=starts_of([*map(len, stages)]),
        limits=np.array([stage.threshold - STAGE_SLACK for stage in model.stages_]),
        **_tables([tree for stage in stages for tree in stage], model.schema_),
        **_classes(model),
    )


def _detector(cascade: Cascade, prefix: str) -> str:
    arrays = cascade.arrays
    names = ("rectangles", "weights", "tilted", "features", "thresholds", "children", "leaves", "tree_starts")
    return _fill(
        prefix,
        ["detector"],
        width=cascade.window[0],
        height=cascade.window[1],
        n_stages=cascade.n_stages,
        is_lbp=int(arrays.is_lbp),
        has_tilted=int(arrays.tilted.any()),
        subsets=arrays.subsets[: None if arrays.is_lbp else 0],
        stage_starts=arrays.stage_starts,
        limits=arrays.stage_limits(),
        **{name: getattr(arrays, name) for name in names},
    )


def to_c(model: SupervisedEstimator | Cascade, prefix: str = "fastboost") -> str:
    """Write a model as one C99 file that allocates nothing and links to nothing.

    The file declares its functions at the top. A classifier gives `predict`, `probabilities` and `scores`, which take a
    row as `encode` gives it. A regressor gives `predict` and `scores`, a `BoostedCascade` gives `predict`, and a
    `Cascade` gives `detect`.

    Parameters
    ----------
    model : classifier, regressor or Cascade
        A fitted fastboost model whose members are its own trees or stumps, or a detector.
    prefix : str, default="fastboost"
        A C identifier. Every name in the file starts with it, so that one program can hold several models.

    Returns
    -------
    str
        The source code.

    Raises
    ------
    ValueError
        If a classifier's cost is written in Python.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = fb.LogitBoostClassifier(n_estimators=10).fit(X, y)
    >>> source = fb.export.to_c(model, prefix="iris")
    >>> "iris_predict(" in source
    True
    """
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ValueError(f"prefix must be a C identifier that starts with a letter; got {prefix!r}")
    if isinstance(model, Cascade):
        return _detector(model, prefix)
    return _boosted_cascade(model, prefix) if isinstance(model, BoostedCascade) else _ensemble(model, prefix)
