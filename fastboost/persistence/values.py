"""Python values as JSON and arrays. Whatever JSON lacks is an object of one entry, {tag: content}."""

import datetime
import importlib
import math
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastboost.persistence.records import fields_of, record_name, record_type

MAX_DEPTH = 32


def _bit_generator(state: dict[str, Any]) -> Any:
    kinds = ("MT19937", "PCG64", "PCG64DXSM", "SFC64")
    # NumPy does not check MT19937's position, an index into its 624 words.
    if state["bit_generator"] not in kinds or not 0 <= state["state"].get("pos", 0) <= 624:
        raise ValueError(f"a random_state must be an integer, or a generator based on one of {kinds}")
    generator = getattr(np.random, state["bit_generator"])(0)
    generator.state = state
    return generator


def _interval(parts: list) -> Any:
    pandas = importlib.import_module("pandas")
    return pandas.Interval(*(pandas.Series([end])[0] for end in parts[:2]), parts[2])  # times in pandas' own types


def _library_type(module: str, name: str) -> Any:
    """No value is of this type unless the program has imported its module."""
    return getattr(sys.modules.get(module), name, ())


#: By tag: the type's module and name, its content as other values, and the way back
_TAGGED: dict[str, tuple[str, str, Callable, Callable]] = {
    "float": ("builtins", "float", repr, float),  # NaN and the infinities
    "bytes": ("builtins", "bytes", bytes.hex, bytes.fromhex),
    "tuple": ("builtins", "tuple", list, tuple),
    "set": ("builtins", "set", lambda members: sorted(members, key=repr), set),
    "dict": ("collections.abc", "Mapping", lambda items: [list(item) for item in items.items()], dict),
    "datetime": ("datetime", "datetime", lambda moment: moment.isoformat(), datetime.datetime.fromisoformat),
    "date": ("datetime", "date", datetime.date.isoformat, datetime.date.fromisoformat),
    "time": ("datetime", "time", datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": (
        "datetime",
        "timedelta",
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "decimal": ("decimal", "Decimal", str, lambda text: importlib.import_module("decimal").Decimal(text)),
    "uuid": ("uuid", "UUID", str, lambda text: importlib.import_module("uuid").UUID(text)),
    "interval": (
        "pandas",
        "Interval",
        lambda interval: [interval.left, interval.right, interval.closed],
        _interval,
    ),
    "generator": (
        "numpy.random",
        "Generator",
        lambda generator: generator.bit_generator.state,
        lambda state: np.random.Generator(_bit_generator(state)),
    ),
    "random_state": (
        "numpy.random",
        "RandomState",
        lambda generator: generator.get_state(legacy=False),
        lambda state: np.random.RandomState(_bit_generator(state)),
    ),
}


def encode(value: Any, other: Callable[[Any, str], Any], where: str, depth: int = 0) -> Any:
    """`other(value, where)` encodes, or refuses, a value of a type that the format lacks."""
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if depth > MAX_DEPTH:
        return other(value, where)
    if kind is list:
        return [encode(item, other, where, depth + 1) for item in value]
    if isinstance(value, (np.ndarray, np.generic)):
        if value.dtype.kind in "biufSUmM" or value.dtype.names:
            return {"scalar": np.array(value)} if isinstance(value, np.generic) else np.asarray(value)
        if value.dtype.kind in "OT" and value.ndim == 1:
            return {"objects": encode(value.tolist(), other, where, depth + 1)}
    elif record := record_name(kind):
        fields = {name: encode(field, other, name, depth + 1) for name, field in fields_of(value).items()}
        return {record: fields}
    elif not getattr(value, "nanosecond", 0) and not getattr(value, "nanoseconds", 0):  # pandas' times may be finer
        for tag, (module, name, content, _) in _TAGGED.items():
            if isinstance(value, _library_type(module, name)):
                return {tag: encode(content(value), other, where, depth + 1)}
    return other(value, where)


def can_hold(value: Any) -> bool:
    lacking: list = []
    encode(value, lambda part, _: lacking.append(part), "")
    return not lacking


def decode(node: Any, depth: int = 0) -> Any:
    """The inverse of `encode`. It builds only plain values and registered records, so a file cannot run code."""
    if depth > MAX_DEPTH + 1:
        raise ValueError(f"its values are nested more than {MAX_DEPTH} deep")
    if isinstance(node, list):
        return [decode(item, depth + 1) for item in node]
    if not isinstance(node, Mapping):
        return np.asarray(node) if isinstance(node, np.ndarray) else node  # joblib may have made it a memmap
    ((tag, content),) = node.items()
    if tag == "pickled":
        return content
    if tag == "scalar":
        return content[()]
    if tag == "objects":
        return np.fromiter(decode(content, depth + 1), object)
    if tag in _TAGGED:
        return _TAGGED[tag][3](decode(content, depth + 1))
    kind = record_type(tag)
    record = getattr(kind, "_restore", kind)(**{name: decode(field, depth + 1) for name, field in content.items()})
    if hasattr(record, "check"):
        record.check()
    return record
