"""Judging a model, as arrays. `fastboost.plots` draws them, and docs/diagnostics.md shows each."""

from fastboost.diagnostics.comparisons import convergence, cost_curves
from fastboost.diagnostics.resampling import BiasVariance, ErrorCurves, bias_variance, error_curves
from fastboost.diagnostics.rows import hardest_samples, margins, oob_curve, staged_errors
from fastboost.diagnostics.structure import StepFunction, importances, step_functions

__all__ = [
    "BiasVariance",
    "ErrorCurves",
    "StepFunction",
    "bias_variance",
    "convergence",
    "cost_curves",
    "error_curves",
    "hardest_samples",
    "importances",
    "margins",
    "oob_curve",
    "staged_errors",
    "step_functions",
]
