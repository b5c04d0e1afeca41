"""Reads the rows, labels and weights that a user gives to ``fit``."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from taxokit.arrays import Array, Sparse, map_arrays
from taxokit.backend import Operations
from taxokit.labels import Labels, as_labels, as_weights, flat_taxonomy, is_indicator
from taxokit.matrices import as_rows, column_names
from taxokit.paths import read_paths
from taxokit.reader import Reader
from taxokit.task import Examples, Run, Task
from taxokit.taxonomy import Taxonomy, as_taxonomy
from taxokit.text import as_strings, is_text

DESCRIPTION_WEIGHT = 1.0


class Given(NamedTuple):
    """The training rows, checked but not yet scaled."""

    X: Any
    names: list[str] | None
    labels: Sparse
    weight: Array
    taxonomy: Taxonomy  # flat, if the user has none
    kind: Any  # the labels' dtype
    several: bool


def read_given(
    X: Any, y: Any, tree: Any, sample_weight: Any, classes: Any, descriptions: Any, ops: Operations
) -> Given:
    """Place the labels in the taxonomy, drop the rows that have no weight, and add descriptions."""
    names, rows = column_names(X), count_rows(X, ops)
    taxonomy, labels = read_labels(ops.download(y), rows, tree, classes)
    placed, weight = labels.placed(taxonomy), as_weights(ops.download(sample_weight), rows)
    if not weight.all():  # ignored rows must not shape the features
        kept = np.flatnonzero(weight)
        X, placed, weight = _on_host(X, ops)[kept], placed.take(kept), weight[kept]
    if descriptions is not None:
        more, nodes = _described(descriptions, taxonomy, placed, is_text(X))
        more = _on_host(more, ops)
        described = as_labels(nodes, more.shape[0], name="descriptions")
        if described.several and not labels.several:
            raise ValueError("Each row of descriptions must be of one node.")
        X = _stacked(_on_host(X, ops), more)
        placed = Sparse.stack([placed, described.placed(taxonomy, "descriptions")])
        weight = np.append(weight, np.full(more.shape[0], DESCRIPTION_WEIGHT, np.float32))
    if rows and not len(placed.index):
        raise ValueError("No row of y has a label.")
    return Given(X, names, placed, weight, taxonomy, labels.values.dtype, labels.several)


def read_labels(
    y: Any, rows: int | None, tree: Any, classes: Any, name: str = "y"
) -> tuple[Taxonomy, Labels]:
    if is_paths(tree):
        tree, y = read_paths(y)
    taxonomy = None if tree is None else as_taxonomy(tree)
    if taxonomy is not None and classes is None and not hasattr(y, "columns") and is_indicator(y):
        classes = taxonomy.nodes
    labels = as_labels(y, rows, classes, name)
    return flat_taxonomy(labels.values) if taxonomy is None else taxonomy, labels


def is_paths(tree: Any) -> bool:
    return isinstance(tree, str) and tree == "paths"


def count_rows(X: Any, ops: Operations) -> int:
    if len(getattr(X, "shape", ())) == 2:
        return int(X.shape[0])
    return len(X) if is_text(X) else as_rows(ops.download(X))[0].n_rows


def as_matrix(X: Any, ops: Operations) -> Any:
    rows, columns = as_rows(ops.download(X))
    return rows.to_scipy(columns)


def read_validation(
    pair: Any, task: Task, paths: bool, classes: Any, reader: Reader, run: Run
) -> Examples:
    ops, threads = run.ops, run.threads
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError("validation must be a pair (X, y).")
    rows = map_arrays(ops.download, reader.read(pair[0], ops, threads, "The validation X"))
    if not rows.n_rows:
        raise ValueError("The validation X has no rows.")
    y, name = ops.download(pair[1]), "the validation y"
    _, labels = read_labels(y, rows.n_rows, "paths" if paths else task.taxonomy, classes, name)
    if labels.several and not task.several:
        raise ValueError("The validation y has several labels a row, but y has one.")
    return Examples(rows, labels.placed(task.taxonomy, name), as_weights(None, rows.n_rows))


def _on_host(X: Any, ops: Operations) -> Any:
    if is_text(X):
        return np.array(as_strings(X), object)
    return as_matrix(X, ops)


def _stacked(X: Any, more: Any) -> Any:
    if X.shape[1:] != more.shape[1:]:
        raise ValueError("The descriptions must be like X: texts, or rows with the same columns.")
    return np.append(X, more) if X.ndim == 1 else sp.vstack([X, more], "csr")


def _described(
    descriptions: Any, taxonomy: Taxonomy, placed: Sparse, texts: bool
) -> tuple[Any, Any]:
    """The descriptions as rows and labels."""
    if isinstance(descriptions, tuple) and len(descriptions) == 2:
        return descriptions
    if not texts:
        raise TypeError(
            "Where X is a matrix, descriptions must be a pair: a matrix, and its nodes."
        )
    if isinstance(descriptions, str) and descriptions == "names":
        wanted = np.bincount(taxonomy.links[:, 0], minlength=len(taxonomy)) == 0
        wanted[placed.index - 1] = True
        nodes = [taxonomy.nodes[at] for at in np.flatnonzero(wanted)]
        descriptions = {node: taxonomy.name(node) for node in nodes}
    if not isinstance(descriptions, Mapping) or not descriptions:
        raise TypeError("descriptions must be 'names', a mapping from nodes to texts, or (X, y).")
    pairs = [
        (text, node)
        for node, some in descriptions.items()
        for text in (some if isinstance(some, list | tuple) else [some])
    ]
    return [text for text, _ in pairs], [node for _, node in pairs]
