"""Trains and predicts on a Dask cluster. See docs/dask.md."""

from taxokit.dask.fitting import fit
from taxokit.dask.predicting import predict, predict_top

__all__ = ["fit", "predict", "predict_top"]
