"""Knows Dask's collections, which NumPy would gather on one machine without a word."""

from typing import Any


def is_lazy(X: Any) -> bool:
    """Whether it is a Dask collection, or a list of delayed partitions."""
    return hasattr(X[0] if isinstance(X, list) and X else X, "__dask_graph__")


def in_memory(X: Any) -> Any:
    if is_lazy(X):
        raise TypeError(
            "Only fit, predict and predict_top take Dask collections. Call this on each partition, "
            "or on X.compute()."
        )
    return X
