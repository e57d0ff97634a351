"""Each function turns a document of one format version into one of the next. Its model predicts as it did."""

from typing import Any

import numpy as np

_STARTED_FROM_ZERO = {
    f"{name}Classifier"
    for name in (
        "AnyBoost",
        "AdaBoost",
        "RealAdaBoost",
        "GentleBoost",
        "LogitBoost",
        "CGBoost",
        "MadaBoost",
        "RUSBoost",
    )
}
#: Version 1 saved these records and fields under the names that they had in the source.
_RECORDS = {"Bags": "Sampling"}
_FIELDS = {"_seed": "seed", "_gains": "feature_gains", "_draws": "samplings"}


def from_version_1(node: Any) -> Any:
    if isinstance(node, list):
        return [*map(from_version_1, node)]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    if tag == "pickled":  # the value itself, whose own parts pickle has brought up to date
        return node
    if not tag[0].isupper():
        return {tag: from_version_1(content)}
    fields = {_FIELDS.get(name, name): from_version_1(field) for name, field in content.items()}
    return {_RECORDS.get(tag, tag): fields_from_version_1(tag, fields)}


def fields_from_version_1(record: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Add what version 2 added, with the values under which the model behaves as it did."""
    if record == "Schema":
        categories, times = fields["categories"]["dict"], fields.pop("times")["tuple"]
        kinds = [*([j, "verbatim"] for j, _ in categories), *([j, "time"] for j in times)]
        fields |= {"n_columns": fields.pop("n_features"), "has_text_names": bool(fields["names"])}
        fields["kinds"] = {"dict": kinds}
    elif record == "Model":
        fields = model_from_version_1(fields)
    elif record == "Bags":
        fields |= {"weights": None, "fingerprint": None}
    elif record in _STARTED_FROM_ZERO:
        fields["init"] = "zero"
        if record == "RUSBoostClassifier" and fields["multi_class"] == "auto":
            fields["multi_class"] = "samme"
    return fields


def model_from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Its scores started from 0, its leaves did not count their rows, and its trees kept nothing of their growth."""
    fields = fields | {"base_scores": np.zeros(min(fields["n_outputs"], 2**24))}  # a wrong count must not fill memory
    if "leaves" in fields:
        leaves = np.zeros(len(fields["leaves"]), [("value", "i4"), ("weight", "f4"), ("n_rows", "i4")])
        leaves[["value", "weight"]] = fields["leaves"]
        growths = np.zeros(len(fields["terms"]), [("best_first", "u1"), ("criterion", "u1"), ("weight", "f8")])
        fields |= {"leaves": leaves, "growths": growths, "impurities": np.empty(0), "gains": np.empty(0)}
    return fields


def schema_from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """The same for the pickle of a user's subclass, which holds its parts as objects and not as a document."""
    kinds = dict.fromkeys(state["categories"], "verbatim") | dict.fromkeys(state["times"], "time")
    kept = {name: state[name] for name in ("names", "categories", "is_single")}
    return kept | {
        "n_columns": state["n_features"],
        "has_text_names": bool(state["names"]),
        "kinds": kinds,
        "directions": {},
    }
