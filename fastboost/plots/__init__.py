"""Pictures of `fastboost.diagnostics` and of trees, drawn with matplotlib."""

from fastboost.plots.charts import (
    bias_variance,
    convergence,
    cost_curves,
    error_curves,
    hardest_samples,
    importances,
    margins,
    oob_curve,
    step_function,
)
from fastboost.plots.trees import plot_tree, tree

__all__ = [
    "bias_variance",
    "convergence",
    "cost_curves",
    "error_curves",
    "hardest_samples",
    "importances",
    "margins",
    "oob_curve",
    "plot_tree",
    "step_function",
    "tree",
]
