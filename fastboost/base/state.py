"""What a saved estimator holds besides its parameters.

A class declares each fitted attribute that is saved, as in `classes_: Saved[NDArray]`. A private one also names its
field in the file, as in `_seed: Annotated[int, SavedAs("seed")]`, so that it may be renamed freely.
"""

import copy
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar

from fastboost import costs, optimizers
from fastboost._registry import Registry
from fastboost._support import insist
from fastboost.base.parameters import declarations
from fastboost.persistence.records import stored

T = TypeVar("T")
REGISTRIES: dict[str, Registry] = {
    "cost": costs.registry,
    "regression cost": costs.regression.registry,
    "optimizer": optimizers.registry,
}


class SavedAs(NamedTuple):
    field: str | None  # None: the attribute's own name


Saved: TypeAlias = Annotated[T, SavedAs(None)]


def saved_fields(cls: type) -> dict[str, str]:
    """By fitted attribute: its field in a file."""
    return {name: saved.field or name for name, (saved,) in declarations(cls, SavedAs).items()}


@stored
class Registered(NamedTuple):
    """In a file, this stands for an instance of a registered cost or optimizer, or for a cost's link."""

    kind: str
    name: str
    settings: dict[str, Any]
    is_link: bool

    @staticmethod
    def _restore(kind: str, name: str, settings: dict[str, Any], is_link: bool) -> Any:
        insist(name in REGISTRIES[kind].names(), f"it needs the {kind} {name!r}; register that before loading")
        instance = copy.copy(REGISTRIES[kind].get(name))
        vars(instance).update(settings)
        return instance.probability if is_link else instance


def as_registered(value: Any) -> Registered | None:
    """None unless the value is a registered cost or optimizer, or such a cost's link."""
    owner = getattr(value, "__self__", value)
    for kind, registry in REGISTRIES.items():
        if name := registry.name_of(owner):
            return Registered(kind, name, vars(owner), owner is not value)
    return None
