"""Treelite, through its model builder."""

from typing import Any

import numpy as np

from fastboost._optional import require
from fastboost.base.classifier import Classifier
from fastboost.base.supervised import SupervisedEstimator, check_sum_of_trees
from fastboost.data.schema import Schema
from fastboost.export.trees import WeightedTree, scoring_trees


def _category_list(members: Any, column: int, schema: Schema) -> list[int]:
    """Some of a column's categories, as the numbers that `encode` gives for them."""
    numbers = np.array([schema.categories[column][k] for k in members] if column in schema.coded else members)
    if not 0 <= numbers.min(initial=0) <= numbers.max(initial=0) < 2**32 or (numbers % 1).any():
        raise ValueError(
            f"Treelite's categories run from 0 to 2**32 and are whole, but {schema.label(column)} has others"
        )
    return numbers.astype(int).tolist()


def _encoded_test(split: np.void, schema: Schema) -> dict[str, Any]:
    """Treelite cannot look a value up, so a threshold on a target encoding becomes the equal set of categories."""
    encoding = schema.encoding_of[split["feature"]]
    sides = encoding.goes_left(split)
    goes_left, unseen_left, missing_left = sides[:-2], bool(sides[-2]), bool(sides[-1])
    keys = np.arange(len(goes_left)) if encoding.keys is None else encoding.keys
    if encoding.keys is not None:  # Treelite would take a fraction that is not listed for the whole number below it.
        _category_list(keys, encoding.column, schema)
    # Whatever is not listed takes the other branch, so the list holds the categories that part from the unseen ones.
    return {
        "feature_id": encoding.column,
        "default_left": missing_left,
        "category_list": _category_list(keys[goes_left != unseen_left], encoding.column, schema),
        "category_list_right_child": unseen_left,
    }


def _add_tree(builder: Any, weighted: WeightedTree, schema: Schema, scale: float) -> None:
    splits = weighted.tree.splits
    builder.start_tree()
    for node, (split, left, right) in enumerate(zip(splits, *weighted.children())):
        builder.start_node(node)
        children = {"left_child_key": left, "right_child_key": right}
        feature, missing_left = int(split["feature"]), bool(split["missing_left"])
        if split["category_set"] >= 0:
            builder.categorical_test(
                feature,
                default_left=missing_left,
                category_list=_category_list(weighted.members(split["category_set"]), feature, schema),
                category_list_right_child=missing_left,  # A set's members go the other way from missing values.
                **children,
            )
        elif feature in schema.encoding_of:
            builder.categorical_test(**_encoded_test(split, schema), **children)
        else:
            builder.numerical_test(feature, split["threshold"], default_left=missing_left, opname="<=", **children)
        builder.end_node()
    for node, values in enumerate((weighted.values * scale).tolist(), len(splits)):
        builder.start_node(node)
        builder.leaf(values if len(values) > 1 else values[0])
        builder.end_node()
    builder.end_tree()


def to_treelite(model: SupervisedEstimator) -> Any:
    """Convert a model to a Treelite model, in float64. This needs treelite.

    The model takes rows as `encode` gives them, and predicts what `predict_proba` does; with two classes, only the
    second column. Where Treelite lacks the link it predicts what `decision_function` does: for one-against-the-rest
    and "mh" models, and for the squared, hinge and Python costs. A regressor's predicts what `predict` does.

    Parameters
    ----------
    model : classifier or regressor
        A fitted fastboost model whose members are its own trees or stumps.

    Returns
    -------
    treelite.Model
        The same trees.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = fb.LogitBoostClassifier(n_estimators=10).fit(X, y)
    >>> import numpy as np
    >>> import treelite
    >>> probabilities = treelite.gtil.predict(fb.export.to_treelite(model), X)
    >>> np.allclose(probabilities[:, 0], model.predict_proba(X))
    True
    """
    api = require("treelite.model_builder", "to_treelite")
    check_sum_of_trees(model, "to_treelite")
    link = model.model_.link
    trees, n_outputs = scoring_trees(model)
    leaf_width = trees[0].values.shape[1]
    if link.name == "softmax":
        postprocessor = api.PostProcessorFunc("softmax")
    elif link.name == "log":
        postprocessor = api.PostProcessorFunc("exponential")
    elif link.name == "logistic" and n_outputs == 1:
        postprocessor = api.PostProcessorFunc("sigmoid", sigmoid_alpha=float(link.scale))
    else:  # Treelite's sigmoid for each of many classes does not scale the results to sum to 1, so it is no match.
        postprocessor = api.PostProcessorFunc("identity")
    # A tree adds to one output, or with -1 to all. Those are a classifier's classes, but a regressor's targets.
    outputs, zeros = [tree.output if leaf_width == 1 else -1 for tree in trees], [0] * len(trees)
    if isinstance(model, Classifier):
        task = "kBinaryClf" if n_outputs == 1 else "kMultiClf"
        classes_by_target, leaf_shape, target_ids, class_ids = [n_outputs], (1, leaf_width), zeros, outputs
    else:
        task = "kRegressor"
        classes_by_target, leaf_shape, target_ids, class_ids = [1] * n_outputs, (leaf_width, 1), outputs, zeros
    builder = api.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=api.Metadata(
            num_feature=model.n_features_in_,
            task_type=task,
            average_tree_output=link.name == "mean",
            num_target=len(classes_by_target),
            num_class=classes_by_target,
            leaf_vector_shape=leaf_shape,
        ),
        tree_annotation=api.TreeAnnotation(num_tree=len(trees), target_id=target_ids, class_id=class_ids),
        postprocessor=postprocessor,
        base_scores=[0.0] * n_outputs,  # Ours are among the trees.
    )
    for tree in trees:  # Treelite's softmax takes no scale, so there the leaves carry it.
        _add_tree(builder, tree, model.schema_, link.scale if link.name == "softmax" else 1.0)
    return builder.commit()
