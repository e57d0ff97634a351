"""Saving, loading and pickling."""

import os
from collections.abc import Callable
from typing import Any

from fastboost.persistence import migrations, values

VERSION = 2
#: By version: what turns its document into the next version's
MIGRATIONS: dict[int, Callable[[Any], Any]] = {1: migrations.from_version_1}


def _check_version(version: int) -> None:
    if not 1 <= version <= VERSION:
        raise ValueError(f"it has format version {version}, and this release reads up to {VERSION}; upgrade fastboost")


def from_document(version: int, document: Any) -> Any:
    """Pickles name this function, so it must stay here."""
    _check_version(version)
    for older in range(version, VERSION):
        document = MIGRATIONS[older](document)
    return values.decode(document)


class Saveable:
    """A `values.stored` class that users save."""

    __slots__ = ()

    def _portable(self, value: Any) -> Any:
        """Something that a file can hold, in place of a value that it cannot, or else None."""
        return None

    def save(self, path: str | os.PathLike) -> None:
        """Write a file for `fastboost.load`. It replaces any file at `path` in one step."""
        from fastboost.persistence import container

        def replace(value: Any, where: str) -> Any:
            if (portable := self._portable(value)) is None:
                raise ValueError(
                    f"a model file cannot hold the {type(value).__name__} in {where!r}; "
                    "use plain values and registered costs and optimizers, or pickle the model"
                )
            return values.encode(portable, replace, where)

        container.write(path, VERSION, values.encode(self, replace, "the model"))

    def __reduce_ex__(self, protocol: Any) -> Any:
        if not values.is_stored(type(self)):  # a user's subclass, whose own state is theirs to keep
            return super().__reduce_ex__(protocol)
        return from_document, (VERSION, values.encode(self, lambda value, _: {"pickled": value}, ""))


def load(path: str | os.PathLike) -> Any:
    """The estimator or cascade that `save` wrote. It runs no code from the file, and a bad file is a ValueError."""
    from fastboost.persistence import container

    os.fspath(path)
    try:
        model = from_document(*container.read(path, _check_version))
        if not isinstance(model, Saveable):
            raise ValueError("it holds no model")
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = (
            error if isinstance(error, ValueError) else f"its content is malformed ({type(error).__name__}: {error})"
        )
        raise ValueError(f"{path} is not a usable fastboost model file: {cause}") from None
    return model
