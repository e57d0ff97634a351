"""Small things that every layer needs."""

import contextlib
import importlib
import os
import stat
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

T = TypeVar("T")


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


class cached(Generic[T]):
    """`functools.cached_property` without the lock that it has in Python 3.11, which a forked child may find held."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


def sklearn_type(name: str, otherwise: type) -> Any:
    """scikit-learn's exception or warning class if the program uses scikit-learn, which is slow to import."""
    return getattr(importlib.import_module("sklearn.exceptions"), name) if "sklearn" in sys.modules else otherwise


def require(module: str, purpose: str, package: str | None = None) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {module}: pip install {package or module.partition('.')[0]}") from error


def insist(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def starts_of(sizes: ArrayLike) -> NDArray:
    """Where parts of these sizes start when laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)


def write_atomically(path: str | os.PathLike, *chunks: Any) -> None:
    """A reader, or a run after a crash, finds the old file or the new one, whole, with the old one's permissions."""
    old = os.stat(path) if os.path.exists(path) else None
    if old and not stat.S_ISREG(old.st_mode):  # a pipe or a device must stay what it is
        with open(path, "wb") as stream:
            stream.writelines(chunks)
        return
    target = os.path.realpath(path)
    temporary = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else 0o666)) as file:
            if old:
                with contextlib.suppress(AttributeError, OSError):  # Windows has no owners, and only root may give away
                    os.chown(temporary, -1, old.st_gid)
                    os.chown(temporary, old.st_uid, -1)
                os.chmod(temporary, stat.S_IMODE(old.st_mode))
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)


@contextlib.contextmanager
def progress(done: int, total: int, verbose: bool, unit: str) -> Iterator[Callable[..., None]]:
    """Gives a function to call after each unit of work, with any figures to show."""
    if not verbose:
        yield lambda **figures: None
        return
    with require("tqdm.auto", "verbose").tqdm(initial=done, total=total, unit=unit) as bar:

        def report(**figures: float) -> None:
            bar.set_postfix(figures, refresh=False)
            bar.update()

        yield report


class Registry(Generic[T]):
    """The named implementations of one base class."""

    def __init__(self, kind: str, base: type) -> None:
        self._kind, self._base = kind, base
        self._registered: dict[str, Any] = {}

    def register(self, name: str, factory: Any = None, *, replace: bool = False) -> Any:
        """Give a name to a class, or to an instance. With a name alone, this is a class decorator."""
        if not isinstance(name, str):
            raise TypeError(f"register takes a name first, as in @register('my_{self._kind}'); got {name!r}")
        if factory is None:
            return lambda decorated: self.register(name, decorated, replace=replace)
        if not issubclass(factory if isinstance(factory, type) else type(factory), self._base):
            raise TypeError(f"a {self._kind} must derive from {self._base.__name__}; got {factory!r}")
        if name in self._registered and not replace:
            raise ValueError(f"the {self._kind} name {name!r} is taken; choose another, or pass replace=True")
        self._registered[name] = factory
        return factory

    def get(self, name: str | T) -> T:
        """The implementation with this name. An instance is returned as it is."""
        if isinstance(name, str) and name in self._registered:
            found = self._registered[name]
            return found() if isinstance(found, type) else found
        if isinstance(name, self._base):
            return name  # type: ignore[return-value]
        raise ValueError(
            f"unknown {self._kind} {name!r}; use one of {self.names()}, or an instance of {self._base.__name__}"
        )

    def name_of(self, instance: object) -> str | None:
        """The name that this instance's class, or else the instance itself, is registered under."""
        return next((name for name, one in self._registered.items() if one is type(instance) or one is instance), None)

    def names(self) -> list[str]:
        """The registered names, in the order of registration."""
        return list(self._registered)
