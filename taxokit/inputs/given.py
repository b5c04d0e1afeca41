"""Reads the rows, labels and weights that a user gives to ``fit``."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from taxokit.arrays import Array, Sparse, map_arrays, offsets
from taxokit.backend import Operations
from taxokit.inputs.descriptions import as_examples
from taxokit.inputs.labels import Labels, as_labels, as_weights, flat_taxonomy, is_indicator
from taxokit.inputs.matrices import as_rows, column_names
from taxokit.inputs.paths import read_paths, with_paths
from taxokit.inputs.reader import Reader
from taxokit.taxonomy import Node, Taxonomy, as_taxonomy
from taxokit.text import as_strings, is_text
from taxokit.training.task import Examples, Run, Task


class Given(NamedTuple):
    """The training rows, checked but not yet scaled."""

    X: Any
    names: list[str] | None
    labels: Sparse
    weight: Array
    taxonomy: Taxonomy  # flat, if the user has none
    kind: Any  # the labels' dtype
    several: bool
    described: dict[Node, int]  # how many of a node's rows are descriptions


def read_given(
    X: Any, y: Any, tree: Any, sample_weight: Any, classes: Any, descriptions: Any, ops: Operations
) -> Given:
    """Place the labels in the taxonomy, drop the rows that have no weight, and add descriptions."""
    names, rows = column_names(X), count_rows(X, ops)
    taxonomy, labels = read_labels(ops.download(y), rows, tree, classes)
    placed, weight = labels.placed(taxonomy), as_weights(ops.download(sample_weight), rows)
    if not weight.all():  # ignored rows must not shape the features
        kept = np.flatnonzero(weight)
        X, placed, weight = on_host(X, ops)[kept], placed.take(kept), weight[kept]
    if rows and not len(placed.index):
        raise ValueError("No row of y has a label.")
    given = Given(X, names, placed, weight, taxonomy, labels.values.dtype, labels.several, {})
    return given if descriptions is None else _with_descriptions(given, descriptions, tree, ops)


def _with_descriptions(given: Given, descriptions: Any, tree: Any, ops: Operations) -> Given:
    taxonomy, labels = given.taxonomy, given.labels
    X, y = as_examples(descriptions, taxonomy, labels, is_text(given.X))
    X = on_host(X, ops)
    if is_paths(tree):
        taxonomy, y = with_paths(taxonomy, y)
    nodes = as_labels(y, X.shape[0], name="descriptions")
    if nodes.several:
        raise ValueError("Each row of descriptions must be of one node.")
    if tree is None:
        taxonomy = flat_taxonomy(np.array([*taxonomy.nodes, *nodes.values.tolist()], object))
    if taxonomy is not given.taxonomy:
        place = np.array(
            [0, *(taxonomy.index[node] + 1 for node in given.taxonomy.nodes)], np.int32
        )
        labels = labels._replace(index=place[labels.index])
    return given._replace(
        X=_stacked(on_host(given.X, ops), X),
        labels=Sparse.stack([labels, nodes.placed(taxonomy, "descriptions")]),
        weight=np.append(given.weight, np.ones(X.shape[0], np.float32)),
        taxonomy=taxonomy,
        described=Counter(nodes.values.tolist()),
    )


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
    pair: Any, task: Task, source: str, classes: Any, reader: Reader, run: Run
) -> Examples:
    """``source`` says where the taxonomy came from, as in ``Recipe``."""
    ops, threads = run.ops, run.threads
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError("validation must be a pair (X, y).")
    rows = map_arrays(ops.download, reader.read(pair[0], ops, threads, "The validation X"))
    if not rows.n_rows:
        raise ValueError("The validation X has no rows.")
    y, name = ops.download(pair[1]), "the validation y"
    _, labels = read_labels(
        y, rows.n_rows, "paths" if source == "paths" else task.taxonomy, classes, name
    )
    if labels.several and not task.several:
        raise ValueError("The validation y has several labels a row, but y has one.")
    known = np.fromiter(map(task.taxonomy.__contains__, labels.values.tolist()), bool)
    if source != "given" and known.any():  # a label that y lacks is a miss, and no mistake
        labels = labels._replace(start=offsets(known)[labels.start], values=labels.values[known])
    return Examples(rows, labels.placed(task.taxonomy, name), as_weights(None, rows.n_rows))


def on_host(X: Any, ops: Operations) -> Any:
    if is_text(X):
        return np.array(as_strings(X), object)
    return as_matrix(X, ops)


def _stacked(X: Any, more: Any) -> Any:
    if X.shape[1:] != more.shape[1:]:
        raise ValueError("The descriptions must be like X: texts, or rows with the same columns.")
    return np.append(X, more) if X.ndim == 1 else sp.vstack([X, more], "csr")
