"""Fast boosting and bagging, for classification and regression."""

import importlib
from typing import TYPE_CHECKING

from fastboost import _old_pickles, costs, optimizers, rows
from fastboost._core import VECTOR_PATH
from fastboost._threads import join_threadpoolctl, thread_count
from fastboost.bagging.bagging import BaggingClassifier, BaggingRegressor
from fastboost.bagging.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from fastboost.bagging.forest import RandomForestClassifier, RandomForestRegressor
from fastboost.boosting.classifiers.adaboost import AdaBoostClassifier, RUSBoostClassifier
from fastboost.boosting.classifiers.anyboost import AnyBoostClassifier
from fastboost.boosting.classifiers.auto import AutoBoostClassifier
from fastboost.boosting.classifiers.brownboost import BrownBoostClassifier, RobustBoostClassifier
from fastboost.boosting.classifiers.gradient_boosting import GradientBoostingClassifier, HistGradientBoostingClassifier
from fastboost.boosting.classifiers.lpboost import LPBoostClassifier, TotalBoostClassifier
from fastboost.boosting.classifiers.presets import (
    CGBoostClassifier,
    GentleBoostClassifier,
    LogitBoostClassifier,
    MadaBoostClassifier,
    RealAdaBoostClassifier,
)
from fastboost.boosting.classifiers.voting import ArcX4Classifier, DoomIIClassifier
from fastboost.boosting.regressors.adaboost import AdaBoostRegressor
from fastboost.boosting.regressors.anyboost import AnyBoostRegressor
from fastboost.boosting.regressors.auto import AutoBoostRegressor
from fastboost.boosting.regressors.gradient_boosting import GradientBoostingRegressor, HistGradientBoostingRegressor
from fastboost.persistence import records as _records
from fastboost.persistence.saving import load
from fastboost.trees.classifier import DecisionTreeClassifier
from fastboost.trees.regressor import DecisionTreeRegressor

__version__ = "0.1.0"
__all__ = [
    "VECTOR_PATH",
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "AnyBoostClassifier",
    "AnyBoostRegressor",
    "ArcX4Classifier",
    "AutoBoostClassifier",
    "AutoBoostRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "BrownBoostClassifier",
    "CGBoostClassifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "DoomIIClassifier",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GentleBoostClassifier",
    "GradientBoostingClassifier",
    "HistGradientBoostingClassifier",
    "GradientBoostingRegressor",
    "HistGradientBoostingRegressor",
    "LPBoostClassifier",
    "LogitBoostClassifier",
    "MadaBoostClassifier",
    "RUSBoostClassifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RealAdaBoostClassifier",
    "RobustBoostClassifier",
    "TotalBoostClassifier",
    "costs",
    "load",
    "optimizers",
    "rows",
    "thread_count",
]
join_threadpoolctl(__version__)
_old_pickles.install()
_records.deferred.append(lambda: importlib.import_module("fastboost.cascade"))

if TYPE_CHECKING:
    from fastboost import cascade as cascade
    from fastboost import dask as dask
    from fastboost import diagnostics as diagnostics
    from fastboost import export as export
    from fastboost import plots as plots
else:

    def __getattr__(name: str) -> object:
        """The front ends are imported on first use."""
        if name in ("cascade", "dask", "diagnostics", "export", "plots"):
            return importlib.import_module(f"fastboost.{name}")
        raise AttributeError(f"module 'fastboost' has no attribute {name!r}")
