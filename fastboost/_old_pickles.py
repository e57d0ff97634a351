"""Pickles of version 1 name modules that have moved, if they hold another library's learners or a user's subclass.

Pickle finds a class by importing its module, and offers no other hook. So each old name gets a stand-in module.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

#: By old module and name: the module and the name today
MOVED = {
    "fastboost.boosting.multiclass": {
        "_votes": "boosting.samme._votes",
        "_centred_logs": "boosting.samme._centred_logs",
    },
    "fastboost.cascade.pools": {"Pool": "cascade.features.Pool"},
    "fastboost.links": {"Link": "model.links.Link"},
    "fastboost.foreign": {"ForeignModel": "model.external.ExternalModel", "Member": "model.external.Member"},
    "fastboost.learners.foreign": {
        "ScoringMember": "learners.external.ScoringMember",
        "_signed": "learners.external._signed",
    },
    "fastboost.model": {"Model": "model.ensemble.Model"},
}


def find(old_module: str, name: str) -> Any:
    if name not in MOVED[old_module]:
        raise AttributeError(f"module {old_module!r} has no attribute {name!r}")
    module, _, name = MOVED[old_module][name].rpartition(".")
    return getattr(importlib.import_module(f"fastboost.{module}"), name)


def install() -> None:
    """Call this once the package's own modules are imported."""
    for old_module in MOVED:
        module = sys.modules.setdefault(old_module, ModuleType(old_module))
        vars(module)["__getattr__"] = lambda name, old_module=old_module: find(old_module, name)
