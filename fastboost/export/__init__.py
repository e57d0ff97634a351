"""A fitted model for other runtimes. docs/deployment.md shows each."""

from fastboost.export.c import to_c
from fastboost.export.onnx import to_onnx
from fastboost.export.shap import shap_explainer
from fastboost.export.text import export_text
from fastboost.export.treelite import to_treelite
from fastboost.export.trees import encode

__all__ = ["encode", "export_text", "shap_explainer", "to_c", "to_onnx", "to_treelite"]
