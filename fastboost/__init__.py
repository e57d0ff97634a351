"""Fast, exact boosting and bagging classifiers."""

from fastboost import costs, optimizers
from fastboost._core import VECTOR_PATH
from fastboost._threads import thread_count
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
from fastboost.trees.classifier import DecisionTreeClassifier

__version__ = "0.1.0"
__all__ = [
    "VECTOR_PATH",
    "AdaBoostClassifier",
    "AnyBoostClassifier",
    "BaggingClassifier",
    "CGBoostClassifier",
    "DecisionTreeClassifier",
    "GentleBoostClassifier",
    "LogitBoostClassifier",
    "MadaBoostClassifier",
    "RandomForestClassifier",
    "RealAdaBoostClassifier",
    "costs",
    "optimizers",
    "thread_count",
]
