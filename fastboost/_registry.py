"""Looking up a cost or an optimizer by its name."""

from typing import Any, Generic, TypeVar

T = TypeVar("T")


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
