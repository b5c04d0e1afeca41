"""Reads and rewrites labels, of which a row may have one or a list."""

from collections.abc import Mapping
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from taxokit.arrays import Array, offsets, owners
from taxokit.features import learn_features
from taxokit.labels import as_labels
from taxokit.matrices import as_rows
from taxokit.sets import distinct, keys_of, nodes_of, rows_of
from taxokit.taxonomy import Node

NESTED = list, tuple, set, frozenset, np.ndarray


class Labelled(NamedTuple):
    """All the rows' labels, end to end."""

    labels: Array
    row: Array
    rows: int
    nested: bool

    @classmethod
    def of(cls, y: Any) -> "Labelled":
        if hasattr(y, "to_list"):  # NumPy would make a matrix of a column of equally long lists
            y = y.to_list()
        if not isinstance(y, list | tuple | range) and np.ndim(y) != 1:
            raise TypeError("y must hold a label, or a list of labels, for each row.")
        nested = [issubclass(kind, NESTED) for kind in set(map(type, y))]
        if not any(nested):
            return cls(as_labels(y, len(y)), np.arange(len(y)), len(y), False)
        if not all(nested):
            raise ValueError("y mixes single labels with lists. Give every row a list.")
        start = offsets(np.fromiter(map(len, y), np.int64, len(y)))
        return cls(as_labels(list(chain.from_iterable(y)), start[-1]), owners(start), len(y), True)

    def matrix(self, column: Array, columns: int) -> Any:
        """Ones at each row's columns, given each label's."""
        keys = distinct(keys_of(self.row, column))
        entries = np.ones(len(keys), np.float32), (rows_of(keys), nodes_of(keys))
        return sp.csr_array(entries, shape=(self.rows, columns))

    def scaled(self, X: Any) -> Any:
        """The rows that these labels are for, scaled as ``fit`` scales them."""
        rows, columns = as_rows(X)
        if rows.n_rows != self.rows:
            raise ValueError(f"X has {rows.n_rows:,} rows, but y has {self.rows:,}.")
        features = learn_features(rows, columns, scaled=True)
        return features.transform(rows).to_scipy(features.size)


def relabel(y: Any, labels: Mapping[Node, Node | None]) -> tuple[Any, Array]:
    """Apply a map from old labels to new ones, or to None.

    Returns
    -------
    y : ndarray, or list of lists
        The new labels of the rows that are kept. A list names each label once.
    kept : ndarray of bool
        False for the rows whose every label became None. ``X[kept]`` goes with the new ``y``.

    Examples
    --------
    >>> relabel([["cat", "dog"], ["fern"]], {"cat": "pet", "dog": "pet", "fern": None})
    ([['pet']], array([ True, False]))
    """
    old = Labelled.of(y)
    try:
        new = np.array(list(map(labels.__getitem__, old.labels.tolist())), object)
    except KeyError as error:
        raise ValueError(f"y has the label {error}, which the map of labels lacks.") from None
    known = np.not_equal(new, np.array(None))
    if not old.nested:
        return as_labels(new[known], known.sum()), known
    sizes = np.bincount(old.row[known], minlength=old.rows)
    kept = (sizes > 0) | (np.bincount(old.row, minlength=old.rows) == 0)
    start = offsets(sizes).tolist()
    lists = map(new[known].tolist().__getitem__, map(slice, start, start[1:]))
    return list(map(list, map(dict.fromkeys, compress(lists, kept)))), kept
