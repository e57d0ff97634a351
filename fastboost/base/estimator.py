"""scikit-learn's estimator protocol, without importing scikit-learn."""

import copy
import inspect
import os
from typing import TYPE_CHECKING, Any, Self

from fastboost._optional import sklearn_type
from fastboost._support import NotFittedError
from fastboost.base.notebook import estimator_html
from fastboost.base.parameters import annotations, defaults
from fastboost.base.state import as_registered, saved_fields
from fastboost.persistence import saving
from fastboost.persistence.records import record_name


class Estimator:
    """Parameters, cloning, saving and metadata routing."""

    if not TYPE_CHECKING:  # Type checkers should read each class's `__init__` alone.

        def __new__(cls, *args: Any, **params: Any) -> Self:
            """Python would refuse an unknown parameter too, but without listing the valid ones."""
            known = cls._defaults()
            if record_name(cls) and (unknown := params.keys() - known):
                raise TypeError(f"{cls.__name__} has no parameter {min(unknown)!r}. Valid ones are {sorted(known)}")
            return super().__new__(cls)

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep the `locals()` of `__init__` as attributes, unchecked and unchanged, as scikit-learn requires."""
        vars(self).update({name: value for name, value in arguments.items() if name != "self"})

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        kind: type = cls
        return defaults(kind)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add those of an estimator among them, under names such as `estimator__max_depth`.

        Returns
        -------
        dict
            The values, by name.
        """
        params = {name: getattr(self, name) for name in sorted(self._defaults())}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params.update({f"{name}__{key}": inner for key, inner in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters. The next fit checks their values.

        Parameters
        ----------
        **params : dict
            The new values. A name such as `estimator__max_depth` reaches into another estimator.

        Returns
        -------
        self
            This estimator.
        """
        known = self._defaults()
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

    def _changed_params(self) -> dict[str, Any]:
        """Those that differ from their defaults. Their texts are compared, since a value may be an array."""
        params, defaults = self.get_params(deep=False), self._defaults()
        return {name: value for name, value in params.items() if repr(value) != repr(defaults[name])}

    def __repr__(self) -> str:
        changed = (f"{name}={value!r}" for name, value in self._changed_params().items())
        return f"{type(self).__name__}({', '.join(changed)})"

    def _repr_html_(self) -> str:
        changed = self._changed_params()
        unchanged = {name: value for name, value in self.get_params(deep=False).items() if name not in changed}
        # The trees, stages and features are too large to read.
        fitted = {
            name: value
            for name, value in sorted(vars(self).items())
            if name.endswith("_") and name not in ("model_", "schema_", "stages_", "pool_")
        }
        return estimator_html(type(self).__name__, changed, unchanged, fitted)

    def __sklearn_is_fitted__(self) -> bool:
        return False

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            error = sklearn_type("NotFittedError", NotFittedError)
            raise error(f"This {type(self).__name__} is not fitted yet; call fit first")

    # Saving

    def save(self, path: str | os.PathLike) -> None:
        """Write a file for `fastboost.load`.

        Parameters
        ----------
        path : str or path-like
            Any file that is there is replaced in one step.
        """
        saving.save(self, path, self._saveable_copy)

    def _saveable_copy(self, value: Any) -> Any:
        """Something that a file can hold, in place of a value that it cannot, or else None."""
        return as_registered(value)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Unlike a file, a pickle keeps what the program has attached, such as requests for metadata routing."""
        cls: type = type(self)
        attached = {name: value for name, value in vars(self).items() if name not in annotations(cls)}
        return saving.for_pickle(self, protocol, attached)

    def _state(self) -> dict[str, Any]:
        fitted = {field: vars(self)[name] for name, field in saved_fields(type(self)).items() if name in vars(self)}
        return self.get_params(deep=False) | fitted

    @classmethod
    def _restore(cls, /, **state: Any) -> Self:
        """A parameter that is newer than the file takes its default."""
        restored = cls(**{name: state.pop(name) for name in cls._defaults() if name in state})
        fitted = {name: state.pop(field) for name, field in saved_fields(cls).items() if field in state}
        # Version 1 saved every attribute. Those that the class now supplies are dropped, and a user's own are kept.
        attached = {name: value for name, value in state.items() if not hasattr(cls, name)}
        vars(restored).update(attached | fitted)
        restored._check_loaded()
        return restored

    def _check_loaded(self) -> None:
        """Raise a `ValueError` unless the loaded parts, each checked by itself, belong together."""

    # Metadata routing

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn which further arguments `fit` and `score` want.

        Returns
        -------
        MetadataRequest
            What `set_fit_request` and `set_score_request` asked for.
        """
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
        """Ask scikit-learn's metadata routing to pass arguments to `fit`.

        Parameters
        ----------
        **aliases : bool, str or None
            By argument: whether to pass it, or the name under which it will arrive. None makes passing it an error.

        Returns
        -------
        self
            This estimator.
        """
        return self._request("fit", aliases)

    def set_score_request(self, **aliases: Any) -> Self:
        """Ask scikit-learn's metadata routing to pass arguments to `score`.

        Parameters
        ----------
        **aliases : bool, str or None
            By argument: whether to pass it, or the name under which it will arrive. None makes passing it an error.

        Returns
        -------
        self
            This estimator.
        """
        return self._request("score", aliases)
