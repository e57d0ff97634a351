"""Saving, loading and pickling."""

import os
from collections.abc import Callable
from typing import Any

from fastboost.persistence import migrations, values
from fastboost.persistence.records import record_name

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


def save(model: Any, path: str | os.PathLike, portable: Callable[[Any], Any] = lambda value: None) -> None:
    """Write a record to a file. For a value that no file can hold, `portable` gives one to save instead, or None."""
    from fastboost.persistence import container  # hashlib and json are slow to import

    def replace(value: Any, where: str) -> Any:
        if (replacement := portable(value)) is None:
            raise ValueError(
                f"a model file cannot hold the {type(value).__name__} in {where!r}; "
                "use plain values and registered costs and optimizers, or pickle the model"
            )
        return values.encode(replacement, replace, where)

    container.write(path, VERSION, values.encode(model, replace, "the model"))


def for_pickle(model: Any, protocol: Any, attributes: dict[str, Any] | None = None) -> Any:
    """The answer to `__reduce_ex__`: the document that a file would hold, and any further `attributes` to set."""
    if not record_name(type(model)):  # a user's subclass, whose state only they know
        return object.__reduce_ex__(model, protocol)
    document = values.encode(model, lambda value, _: {"pickled": value}, "")
    return from_document, (VERSION, document), attributes or None


def load(path: str | os.PathLike) -> Any:
    """Read a file that a model's `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like
        The file, from this release or any earlier one.

    Returns
    -------
    estimator or Cascade
        The model, which predicts the same bits as it did.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model file, or comes from a newer release.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.AdaBoostClassifier().fit([[0], [1]], ["no", "yes"]).save("model.fb")
    >>> fb.load("model.fb").predict([[1]]).tolist()
    ['yes']
    """
    from fastboost.persistence import container

    os.fspath(path)
    try:
        model = from_document(*container.read(path, _check_version))
        if not hasattr(model, "save"):
            raise ValueError("it holds no model")
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = (
            error if isinstance(error, ValueError) else f"its content is malformed ({type(error).__name__}: {error})"
        )
        raise ValueError(f"{path} is not a usable fastboost model file: {cause}") from None
    return model
