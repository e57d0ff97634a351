"""Libraries that fastboost can do without. Each is imported when it is first needed."""

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any


def require(module: str, purpose: str, package: str | None = None) -> ModuleType:
    """Import a module, or raise an error that says what needed it and which package to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {module}: pip install {package or module.partition('.')[0]}") from error


def sklearn_type(name: str, otherwise: type) -> Any:
    """scikit-learn's exception or warning class if the program uses scikit-learn, which is slow to import."""
    return getattr(importlib.import_module("sklearn.exceptions"), name) if "sklearn" in sys.modules else otherwise


@contextlib.contextmanager
def progress(done: int, total: int, verbose: bool, unit: str) -> Iterator[Callable[..., None]]:
    """A progress bar, if `verbose`. Gives a function to call after each unit of work, with any figures to show."""
    if not verbose:
        yield lambda **figures: None
        return
    with require("tqdm.auto", "verbose").tqdm(initial=done, total=total, unit=unit) as bar:

        def report(**figures: float) -> None:
            bar.set_postfix(figures, refresh=False)
            bar.update()

        yield report


def note(text: str, verbose: bool) -> None:
    """A line beside the progress bars, if `verbose`."""
    if verbose:
        require("tqdm.auto", "verbose").tqdm.write(text, file=sys.stderr)
