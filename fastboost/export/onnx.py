"""ONNX: one TreeEnsemble in float64, then the link in plain operators."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import require
from fastboost.base.classifier import Classifier
from fastboost.base.supervised import SupervisedEstimator, check_model
from fastboost.data.schema import Schema
from fastboost.export.trees import WeightedTree, input_encodings, portable_link, scoring_trees
from fastboost.model.ensemble import Model
from fastboost.model.links import Link

BRANCH_LEQ, BRANCH_MEMBER = 0, 6  # TreeEnsemble's codes for the two kinds of test
INT64, DOUBLE = 7, 11  # TensorProto's codes for the two types
# TreeEnsemble came with ai.onnx.ml 5 and IR version 10. Asking for nothing newer lets the most runtimes load it.
OPSETS, IR_VERSION = {"": 18, "ai.onnx.ml": 5}, 10
MAX_EXPONENT = 700.0  # The exponential of a little more would overflow float64.
TINY = 1e-300  # Shares that are all below this cannot be scaled to sum to 1, so the best class gets everything.


class _Graph:
    """The nodes and constants of an ONNX graph, which grows by one node with each call."""

    def __init__(self, onnx: Any) -> None:
        self._onnx, self.tensor = onnx, onnx.numpy_helper.from_array
        self.nodes: list = []
        self.constants: list = []
        self.outputs: list = []
        self.type_of = onnx.helper.np_dtype_to_tensor_dtype

    def __call__(
        self, operator: str, *inputs: Any, output: str = "", further_outputs: tuple = (), **attributes: Any
    ) -> str:
        """Add a node, and return its output's name. An input is a name, or else a constant."""
        names, output = [], output or f"{operator}_{len(self.nodes)}"
        for given in inputs:
            names.append(given if isinstance(given, str) else f"constant_{len(self.constants)}")
            if not isinstance(given, str):
                self.constants.append(self.tensor(np.asarray(given), names[-1]))
        lists = {name: attributes.pop(name) for name in [*attributes] if isinstance(attributes[name], list)}
        self.nodes.append(self._onnx.helper.make_node(operator, names, [output, *further_outputs], **attributes))
        for name, integers in lists.items():  # `make_node` would check the type of every element, slowly.
            self.nodes[-1].attribute.add(name=name, type=self._onnx.AttributeProto.INTS, ints=integers)
        return output

    def output(self, name: str, value: str, dtype: np.dtype, row_shape: tuple[int, ...]) -> None:
        """Give a value to the caller, under this name."""
        self("Identity", value, output=name)
        self.outputs.append(self._onnx.helper.make_tensor_value_info(name, self.type_of(dtype), ["rows", *row_shape]))


def _layers(weighted: WeightedTree) -> Iterator[tuple[NDArray, NDArray, NDArray]]:
    """Split a tree with several values in a leaf into trees with one, since an ONNX leaf adds to only one score.

    Layer k holds each leaf's k-th value that is not 0, and is cut back to the leaves that have one. Each layer is
    yielded as its splits, its leaves' outputs and its leaves' values.
    """
    splits, values = weighted.tree.splits, weighted.values
    columns = np.argsort(values == 0, axis=1, kind="stable")
    counts = np.count_nonzero(values, axis=1)
    # This is the most values in any leaf under each node. The leaves are reversed, so that leaf i has the index ~i.
    most = [1] * len(splits) + counts[::-1].tolist()
    if counts.max() > 1:
        for node, (left, right) in reversed(list(enumerate(splits[["left", "right"]].tolist()))):
            most[node] = max(most[left], most[right])
    for layer in range(max(most[0], 1)):
        needed = np.array(most) > layer
        needed[0] = True
        # ONNX has no tree without a split, so a constant becomes a split with its leaf on both sides.
        part = splits[needed[: len(splits)]] if len(splits) else np.array([(0.0, 0, ~0, ~0, -1, 0)], splits.dtype)
        children = np.concatenate([part["left"], part["right"]])
        ends = (children < 0) | ~needed[children]
        leaves = np.where(children < 0, ~children, 0)[ends]
        renumbered = np.where(ends, -np.cumsum(ends), np.cumsum(needed)[children] - 1)
        part["left"], part["right"] = np.split(renumbered, 2)
        kept = np.where(children[ends] < 0, values[leaves, columns[leaves, layer]], 0)
        yield part, weighted.output + columns[leaves, layer], kept


def _features(add: _Graph, schema: Schema, columns: str) -> str:
    """Add the operators that do what `Schema.features` does: look up each code and each target encoding."""
    if not (encodings := input_encodings(schema)):
        return columns
    looked_up, places = [], np.arange(schema.n_features)
    for number, (feature, column, keys, values) in enumerate(encodings):
        # The table has a value for each key, then one for unseen values, and then one for missing values.
        cells, n_keys = add("Gather", columns, [column], axis=1), len(values) - 2
        if keys is None or not n_keys:
            is_key = add("And", add("GreaterOrEqual", cells, 0.0), add("Less", cells, float(n_keys)))
            found = add("Where", is_key, cells, float(n_keys))
        else:
            tables = {"keys": keys, "values": np.arange(n_keys, dtype=float), "default": np.array([n_keys], float)}
            tensors = {f"{name}_tensor": add.tensor(table) for name, table in tables.items()}
            found = add("LabelEncoder", cells, domain="ai.onnx.ml", **tensors)
        found = add("Cast", add("Where", add("IsNaN", cells), n_keys + 1.0, found), to=INT64)
        looked_up.append(add("Cast", add("Gather", values, found), to=DOUBLE))
        places[feature] = schema.n_columns + number
    return add("Gather", add("Concat", columns, *looked_up, axis=1), places, axis=1)


def _ensemble(trees: list[WeightedTree], n_outputs: int, n_features: int, onnx: Any) -> dict[str, Any]:
    """The attributes of the TreeEnsemble operator."""
    parts, members = [], []
    for weighted in trees:
        for layer in _layers(weighted):
            parts.append(layer)
            for offset in layer[0]["category_set"][layer[0]["category_set"] >= 0]:
                # NaN ends each set. A set may not be empty, so an empty one gets -1, which is no category's index.
                members += [*(weighted.members(offset) or [-1]), np.nan]
    splits, outputs, values = map(np.concatenate, zip(*parts))
    sizes = np.array([(len(part[0]), len(part[1])) for part in parts])
    starts = sizes.cumsum(axis=0) - sizes
    first_split, first_leaf = starts.repeat(sizes[:, 0], axis=0).T
    is_set, missing_left = splits["category_set"] >= 0, splits["missing_left"] == 1
    swapped = is_set & missing_left  # Members take the true branch, and NaN the other.
    tensor = onnx.numpy_helper.from_array
    attributes = {
        "n_targets": n_outputs,
        "tree_roots": starts[:, 0].tolist(),
        "nodes_featureids": splits["feature"].tolist(),
        "nodes_modes": tensor(np.where(is_set, BRANCH_MEMBER, BRANCH_LEQ).astype(np.uint8)),
        "nodes_splits": tensor(np.ascontiguousarray(splits["threshold"])),
        "nodes_missing_value_tracks_true": (missing_left & ~is_set).astype(int).tolist(),
        "leaf_targetids": outputs.tolist(),
        "leaf_weights": tensor(values),
    }
    for branch, side, other in (("true", "left", "right"), ("false", "right", "left")):
        child = np.where(swapped, splits[other], splits[side])
        attributes[f"nodes_{branch}leafs"] = (child < 0).astype(int).tolist()
        attributes[f"nodes_{branch}nodeids"] = np.where(child < 0, first_leaf + ~child, first_split + child).tolist()
    # onnxruntime merges a set's test with the one on its false branch if they share a feature and their subtrees look
    # alike, without comparing the leaves' outputs. So such neighbours read different copies of the input.
    features, false_ids, false_leaves = (
        attributes[f"nodes_{name}"] for name in ("featureids", "falsenodeids", "falseleafs")
    )
    for node in np.flatnonzero(is_set).tolist():
        if not false_leaves[node] and features[false_ids[node]] == features[node]:
            features[false_ids[node]] += n_features
    return attributes | ({"membership_values": tensor(np.array(members))} if members else {})


def _probabilities(add: _Graph, link: Link, scores: str) -> str:
    """Add the operators that do what `Link.probabilities` does, given a score for each class."""
    if link.name == "mean":
        return add("Div", scores, float(round(1 / link.scale)))
    v = add("Mul", scores, float(link.scale))
    if link.name == "softmax":
        return add("Softmax", v, axis=1)
    if link.name == "logistic":  # onnxruntime's own Sigmoid loses the small probabilities.
        shares = add("Div", 1.0, add("Add", 1.0, add("Exp", add("Min", add("Neg", v), MAX_EXPONENT))))
    else:
        v = add("Max", add("Min", v, 1.0), -1.0)
        shares = add("Add", 1.0, v)
        if link.name == "hinge":
            shares = add("Div", add("Min", shares, 1.0), add("Sub", 2.0, add("Abs", v)))
    best = add("Cast", add("Equal", scores, add("ReduceMax", scores, [1])), to=DOUBLE)
    shares = add("Where", add("Less", add("ReduceMax", shares, [1]), TINY), best, shares)
    return add("Div", shares, add("ReduceSum", shares, [1]))


def _labels(classes: NDArray) -> NDArray:
    """The classes in a type that ONNX has: booleans, floats, 64-bit integers, or else text."""
    labels = np.array(classes.tolist()) if classes.dtype == object and not isinstance(classes[0], str) else classes
    if labels.dtype.kind in "bf" and labels.ndim == 1:
        return labels
    if labels.dtype.kind in "iu" and labels.ndim == 1:
        return labels if labels.dtype == np.uint64 else labels.astype(np.int64)
    return np.array([label if isinstance(label, bytes) else str(label) for label in classes], object)


def _classifier_outputs(add: _Graph, model: Classifier, link: Link, scores: str, is_signed: bool) -> None:
    labels, floats = _labels(model.classes_), _float_type(model.schema_)
    if is_signed:
        scores = add("Concat", add("Neg", scores), scores, axis=1)
    add.output("label", add("Gather", labels, add("ArgMax", scores, axis=1, keepdims=0)), labels.dtype, ())
    probabilities = add("Cast", _probabilities(add, link, scores), to=add.type_of(floats))
    add.output("probabilities", probabilities, floats, (len(labels),))


def _median(add: _Graph, values: str, weights: NDArray) -> str:
    """Add the operators that find each row's least value such that those up to it have half the weight."""
    rising = add("TopK", values, [len(weights)], largest=0, further_outputs=("order",))
    is_below = add("Less", add("CumSum", add("Gather", weights, "order"), 1), weights.sum() / 2)
    return add("GatherElements", rising, add("ReduceSum", add("Cast", is_below, to=INT64), [1]), axis=1)


def _regressor_output(add: _Graph, model: Model, scores: str) -> None:
    """In float64 and in the shape of `predict`. Features that float32 holds say nothing of the targets."""
    if model.link.name == "log":
        scores = add("Exp", scores)
    elif model.link.name == "mean":
        scores = add("Div", scores, float(round(1 / model.link.scale)))
    elif model.link.name == "median":
        scores = _median(add, scores, model.tree_weights)
    if model.n_outputs == 1:
        add.output("predictions", add("Squeeze", scores, [1]), np.dtype(float), ())
    else:
        add.output("predictions", scores, np.dtype(float), (model.n_outputs,))


def _float_type(schema: Schema) -> np.dtype:
    return np.dtype(np.float32 if schema.is_single else float)


def to_onnx(model: SupervisedEstimator) -> Any:
    """Convert a model to an ONNX model. This needs onnx, and running it needs the operator set ai.onnx.ml 5.

    The input "X" takes rows as `encode` gives them. A classifier's outputs are "label" and "probabilities", and a
    regressor's is "predictions". The names of the features and their categories are in the metadata.

    Parameters
    ----------
    model : classifier or regressor
        A fitted fastboost model whose members are its own trees or stumps.

    Returns
    -------
    onnx.ModelProto
        The model, for `onnx.save` or a runtime.

    Raises
    ------
    ValueError
        If a classifier's cost is written in Python.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = fb.LogitBoostClassifier(n_estimators=10).fit(X, y)
    >>> import onnxruntime
    >>> session = onnxruntime.InferenceSession(fb.export.to_onnx(model).SerializeToString())
    >>> labels, probabilities = session.run(None, {"X": fb.export.encode(model, X[::50])})
    >>> labels.tolist()
    [0, 1, 2]
    """
    onnx = require("onnx", "to_onnx")
    check_model(model, trees_for="to_onnx")
    helper, ensemble, schema, add = onnx.helper, model.model_, model.schema_, _Graph(onnx)
    link = portable_link(ensemble, "ONNX")
    doubles, (trees, n_outputs) = _features(add, schema, add("Cast", "X", to=DOUBLE)), scoring_trees(model)
    attributes = _ensemble(trees, n_outputs, schema.n_features, onnx)
    if max(attributes["nodes_featureids"]) >= schema.n_features:
        doubles = add("Concat", doubles, doubles, axis=1)
    # No post_transform: onnxruntime swaps the codes of softmax and the logistic curve.
    scores = add("TreeEnsemble", doubles, domain="ai.onnx.ml", **attributes)
    if isinstance(model, Classifier):
        _classifier_outputs(add, model, link, scores, is_signed=n_outputs < model.n_classes_)
    else:
        _regressor_output(add, ensemble, scores)
    inputs = [helper.make_tensor_value_info("X", add.type_of(_float_type(schema)), ["rows", schema.n_columns])]
    graph = helper.make_graph(add.nodes, type(model).__name__, inputs, add.outputs, add.constants)
    versions = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
    proto = helper.make_model(graph, opset_imports=versions, ir_version=IR_VERSION, producer_name="fastboost")
    categories = {j: levels for j, levels in schema.categories.items() if j not in schema.coded}
    columns = {"feature_names": schema.has_text_names and schema.names, "categories": categories}
    helper.set_model_props(proto, {key: json.dumps(value, default=str) for key, value in columns.items() if value})
    return proto
