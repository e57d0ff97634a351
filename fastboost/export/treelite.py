"""Treelite."""

from typing import Any

from fastboost._support import require
from fastboost.estimator import Classifier, check_classifier
from fastboost.export.trees import Weighted, weighted_trees


def _add_tree(builder: Any, weighted: Weighted, scale: float) -> None:
    n_splits = len(weighted.tree.splits)
    builder.start_tree()
    for node, (threshold, feature, left, right, category_set, missing_left) in enumerate(weighted.tree.splits.tolist()):
        builder.start_node(node)
        left, right = (child if child >= 0 else n_splits + ~child for child in (left, right))
        test = {"default_left": bool(missing_left), "left_child_key": left, "right_child_key": right}
        if category_set < 0:
            builder.numerical_test(feature, threshold, opname="<=", **test)
        else:
            members = weighted.members(category_set)
            builder.categorical_test(
                feature, category_list=members, category_list_right_child=bool(missing_left), **test
            )
        builder.end_node()
    for leaf, row in enumerate((scale * weighted.values).tolist(), n_splits):
        builder.start_node(leaf)
        builder.leaf(row if len(row) > 1 else row[0])
        builder.end_node()
    builder.end_tree()


def to_treelite(model: Classifier) -> Any:
    """A `treelite.Model` in float64. It predicts the probabilities where Treelite has the link, or else the scores."""
    api = require("treelite.model_builder", "to_treelite")
    check_classifier(model, trees_for="to_treelite")
    trees, link, n_outputs = list(weighted_trees(model.model_)), model.model_.link, model.model_.n_outputs
    width, scale, postprocessor = trees[0].values.shape[1], 1.0, api.PostProcessorFunc("identity")
    if link.name == "softmax":
        scale, postprocessor = link.scale, api.PostProcessorFunc("softmax")
    elif link.name == "logistic":
        postprocessor = api.PostProcessorFunc("sigmoid" if n_outputs == 1 else "multiclass_ova", link.scale)
    task = "kBinaryClf" if n_outputs == 1 else "kMultiClf"
    builder = api.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=api.Metadata(model.n_features_in_, task, link.name == "mean", 1, [n_outputs], (1, width)),
        tree_annotation=api.TreeAnnotation(
            len(trees), [0] * len(trees), [t.output if width == 1 else -1 for t in trees]
        ),
        postprocessor=postprocessor,
        base_scores=[0.0] * n_outputs,
    )
    for weighted in trees:
        _add_tree(builder, weighted, scale)
    return builder.commit()
