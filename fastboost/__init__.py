"""Fast, exact boosting and bagging classifiers."""

import importlib
from typing import TYPE_CHECKING

from fastboost import costs, optimizers
from fastboost._core import VECTOR_PATH
from fastboost._threads import join_threadpoolctl, thread_count
from fastboost.bagging.classifiers import BaggingClassifier, RandomForestClassifier
from fastboost.boosting.anyboost import (
    AdaBoostClassifier,
    AnyBoostClassifier,
    CGBoostClassifier,
    GentleBoostClassifier,
    LogitBoostClassifier,
    MadaBoostClassifier,
    RealAdaBoostClassifier,
)
from fastboost.boosting.variants import (
    ArcX4Classifier,
    BrownBoostClassifier,
    DoomIIClassifier,
    LPBoostClassifier,
    RobustBoostClassifier,
    RUSBoostClassifier,
    TotalBoostClassifier,
)
from fastboost.persistence import old_pickles
from fastboost.persistence.saving import load
from fastboost.trees.classifier import DecisionTreeClassifier

__version__ = "0.1.0"
__all__ = [
    "VECTOR_PATH",
    "AdaBoostClassifier",
    "AnyBoostClassifier",
    "ArcX4Classifier",
    "BaggingClassifier",
    "BrownBoostClassifier",
    "CGBoostClassifier",
    "DecisionTreeClassifier",
    "DoomIIClassifier",
    "GentleBoostClassifier",
    "LPBoostClassifier",
    "LogitBoostClassifier",
    "MadaBoostClassifier",
    "RUSBoostClassifier",
    "RandomForestClassifier",
    "RealAdaBoostClassifier",
    "RobustBoostClassifier",
    "TotalBoostClassifier",
    "costs",
    "load",
    "optimizers",
    "thread_count",
]
join_threadpoolctl(__version__)
old_pickles.install()

if TYPE_CHECKING:
    from fastboost import cascade, diagnostics, export, plots  # noqa: F401
else:

    def __getattr__(name: str) -> object:
        """The front ends are imported on first use."""
        if name in ("cascade", "dask", "diagnostics", "export", "plots"):
            return importlib.import_module(f"fastboost.{name}")
        raise AttributeError(f"module 'fastboost' has no attribute {name!r}")
