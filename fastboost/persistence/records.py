"""The registry of the classes that a file may hold. Each registers itself, so nothing here imports an estimator."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

C = TypeVar("C", bound=type)

_types: dict[str, Any] = {}
_names: dict[type, str] = {}
#: Functions that import the parts of the package that load on first use, and so register their records
deferred: list[Callable[[], object]] = []


def stored_as(name: str) -> Callable[[C], C]:
    """A class decorator that lets files hold the class as the record `name`. docs/format.md lists the records.

    A named tuple or a dataclass is saved by its fields. Any other class gives them by `_state()`.
    A class with `_restore(**fields)` is rebuilt by that, and one with `check()` is checked on loading.
    """

    def register(cls: C) -> C:
        _types[name], _names[cls] = cls, name
        return cls

    return register


def stored(cls: C) -> C:
    """`stored_as` the class's own name."""
    return stored_as(cls.__name__)(cls)


def record_name(cls: type) -> str | None:
    """None if files cannot hold the class. A subclass of a record is not one."""
    return _names.get(cls)


def record_type(name: str) -> Any:
    if name not in _types:
        for register_more in deferred:
            register_more()
    if name not in _types:
        raise ValueError(f"it holds a {name!r}, which this release does not know")
    return _types[name]


def fields_of(record: Any) -> dict[str, Any]:
    if hasattr(record, "_state"):
        return record._state()
    if isinstance(record, tuple):
        return record._asdict()  # type: ignore[attr-defined]
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
