"""Fitting and predicting on Dask arrays and data frames. docs/dask.md describes it."""

from fastboost._optional import require

require("distributed", "fastboost.dask", '"dask[array,dataframe,distributed]"')

from fastboost.dask.fitting import fit  # noqa: E402
from fastboost.dask.predicting import decision_function, predict, predict_proba  # noqa: E402

__all__ = ["decision_function", "fit", "predict", "predict_proba"]
