"""scikit-learn's estimator protocol, without importing scikit-learn."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from fastboost import costs, optimizers
from fastboost._optional import sklearn_type
from fastboost._registry import Registry
from fastboost._support import NotFittedError, insist
from fastboost.persistence.saving import Saveable
from fastboost.persistence.values import is_stored, stored

REGISTRIES: dict[str, Registry] = {"cost": costs.registry, "optimizer": optimizers.registry}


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


def _read_defaults(cls: Any) -> dict[str, Any]:
    """The parameters of a class's `__init__`, with their defaults."""
    _, *parameters = inspect.signature(cls.__init__).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters}


_defaults: Callable[[type], dict[str, Any]] = functools.cache(_read_defaults)


class Estimator(Saveable):
    """Parameters, cloning, saving and metadata routing."""

    #: What can be worked out again from the rest, and so is not saved
    _DERIVED = ("_takes_arrays", "_scored_classes", "n_classes_", "n_features_in_", "feature_names_in_")

    if not TYPE_CHECKING:  # Type checkers should read each class's `__init__` alone.

        def __new__(cls, *args: Any, **params: Any) -> Self:
            """Python would refuse an unknown parameter too, but without listing the valid ones."""
            known = _defaults(cls)
            if is_stored(cls) and (unknown := params.keys() - known):
                raise TypeError(f"{cls.__name__} has no parameter {min(unknown)!r}. Valid ones are {sorted(known)}")
            return super().__new__(cls)

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep the `locals()` of `__init__` as attributes, unchecked and unchanged, as scikit-learn requires."""
        vars(self).update({name: value for name, value in arguments.items() if name != "self"})

    def _state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._DERIVED}

    @classmethod
    def _restore(cls, /, **state: Any) -> Self:
        """A parameter that is newer than the file takes its default."""
        known = _defaults(cls)
        restored = cls(**{name: value for name, value in state.items() if name in known})
        vars(restored).update({name: value for name, value in state.items() if not callable(getattr(cls, name, None))})
        restored._check_loaded()
        return restored

    def _check_loaded(self) -> None:
        pass

    def _portable(self, value: Any) -> Any:
        if value is vars(self).get("_metadata_request"):
            return False  # routing requests belong to the program, not to the model
        owner = getattr(value, "__self__", value)
        for kind, registry in REGISTRIES.items():
            if name := registry.name_of(owner):
                return Registered(kind, name, vars(owner), owner is not value)
        return None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = {name: getattr(self, name) for name in sorted(_defaults(type(self)))}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params.update({f"{name}__{key}": inner for key, inner in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        known = _defaults(type(self))
        for key in params:
            if key.partition("__")[0] not in known:
                raise ValueError(f"Invalid parameter {key!r} for {type(self).__name__}. Valid ones are {sorted(known)}")
        for key in sorted(params, key=lambda key: "__" in key):
            name, nested, inner = key.partition("__")
            if not nested:
                setattr(self, name, params[key])
            elif hasattr(getattr(self, name), "set_params"):
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                raise ValueError(
                    f"Invalid parameter {key!r}: {name} is {getattr(self, name)!r}, which has no parameters"
                )
        return self

    def __repr__(self) -> str:
        shown = {name: repr(value) for name, value in self.get_params(deep=False).items()}
        changed = (f"{name}={text}" for name, text in shown.items() if text != repr(_defaults(type(self))[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return False

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            error = sklearn_type("NotFittedError", NotFittedError)
            raise error(f"This {type(self).__name__} is not fitted yet; call fit first")

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        if vars(self).get("_metadata_request"):
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score"):
            names = inspect.signature(getattr(self, method)).parameters if hasattr(self, method) else ()
            for name in set(names) - {"X", "y"}:
                getattr(request, method).add_request(param=name, alias=None)
        return request

    def _request(self, method: str, aliases: dict[str, Any]) -> Self:
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            if name not in getattr(request, method).requests:
                raise TypeError(f"{method} takes no {name!r}; it takes {sorted(getattr(request, method).requests)}")
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request = request
        return self

    def set_fit_request(self, **aliases: Any) -> Self:
        """Ask scikit-learn's metadata routing to pass these arguments to `fit`."""
        return self._request("fit", aliases)

    def set_score_request(self, **aliases: Any) -> Self:
        """Ask scikit-learn's metadata routing to pass these arguments to `score`."""
        return self._request("score", aliases)
