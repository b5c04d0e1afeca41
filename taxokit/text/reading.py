"""Recognises a user's texts, and puts them in one form. It imports no data frame library."""

from typing import Any

import numpy as np
import scipy.sparse as sp

GLANCE = 64  # the first values tell a column of texts from one of numbers


def is_text(X: Any) -> bool:
    """Whether X is a string, a sequence or column of them, or a frame of such columns.

    >>> is_text(["0110", None]), is_text([[0, 1]])
    (True, False)
    """
    if sp.issparse(X):
        return False
    if isinstance(X, str):
        return True
    found = False
    for column in _columns(X):
        if not _is_column(column):
            return False
        values = _values(column[:GLANCE])
        if all(map(_is_missing, values)):
            values = _values(column)
        if any(isinstance(value, str) for value in values):
            found = True
        elif not all(map(_is_missing, values)):
            return False
    return found


def as_strings(texts: Any) -> list[str]:
    """A string for each row. A missing value is empty, and a frame's columns are joined."""
    if isinstance(texts, str):
        raise TypeError("Pass a list of texts, not one string. For one text, pass [text].")
    columns = list(_columns(texts))
    if not (columns and all(map(_is_column, columns))):
        raise TypeError(
            "The texts must be a list, a 1-D array or a column of strings, or a frame of such "
            f"columns, not this {type(texts).__name__}."
        )
    if len(columns) == 1:
        return _strings(columns[0], "")
    strings = [_strings(column, f" of column {at}") for at, column in enumerate(columns)]
    return list(map("\n".join, zip(*strings, strict=True)))


def _columns(X: Any) -> Any:
    """The columns of a frame from polars, pyarrow or pandas. Anything else is its only column."""
    kind = type(X)
    if hasattr(kind, "get_columns"):
        return X.get_columns()
    if hasattr(kind, "itercolumns"):
        return X.itercolumns()
    if hasattr(kind, "itertuples"):
        return (column for _, column in X.items())
    return [X]


def _is_column(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return True
    listable = hasattr(type(X), "tolist") or hasattr(type(X), "to_list")
    return (listable or hasattr(type(X), "to_pylist")) and getattr(X, "ndim", 1) == 1


def _values(column: Any) -> Any:
    for name in ("to_pylist", "tolist", "to_list"):
        if hasattr(type(column), name):
            return getattr(column, name)()
    return column


def _is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ == "NAType"


def _strings(column: Any, where: str) -> list[str]:
    values = _values(column)
    if set(map(type, values)) <= {str}:
        return list(values)
    for row, value in enumerate(values):
        if not (isinstance(value, str) or _is_missing(value)):
            raise TypeError(
                f"Row {row}{where} is not a string but {type(value).__name__}: {value!r:.60}."
            )
    return [value if isinstance(value, str) else "" for value in values]
