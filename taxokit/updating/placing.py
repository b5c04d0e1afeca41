"""Finds room in a model's taxonomy for the labels that ``partial_fit`` is given."""

from typing import Any

import numpy as np

from taxokit.arrays import owners
from taxokit.inputs.given import as_matrix, count_rows, is_paths
from taxokit.inputs.labels import Labels, as_labels, flat_taxonomy
from taxokit.inputs.paths import with_paths
from taxokit.parts import Parts
from taxokit.prediction.ranking import Ranker
from taxokit.prediction.searching import BEAM
from taxokit.taxonomy import Taxonomy, as_taxonomy
from taxokit.training.task import Run


def make_room(
    parts: Parts, X: Any, y: Any, tree: Any, classes: Any, run: Run
) -> tuple[Taxonomy, Any]:
    """The taxonomy for some more labels, and those as its nodes."""
    if is_paths(parts.recipe.tree if tree is None else tree):
        return with_paths(parts.taxonomy, y)
    if tree is not None:
        return as_taxonomy(tree), y
    if parts.recipe.tree == "learnt":
        return with_strays(parts, X, as_labels(y, count_rows(X, run.ops), classes), run), y
    return parts.taxonomy, y


def with_strays(parts: Parts, X: Any, labels: Labels, run: Run) -> Taxonomy:
    """A learnt taxonomy, with each new label beside the class predicted for one of its rows."""
    taxonomy, reader = parts.taxonomy, parts.reader
    strays = [node for node in flat_taxonomy(labels.values).nodes if node not in taxonomy]
    if not strays:
        return taxonomy
    if reader.text is None:
        X = as_matrix(X, run.ops)[:, : reader.features.columns]
    row = dict(zip(labels.values.tolist(), owners(labels.start).tolist(), strict=True))
    rows = run.ops.take(reader.read(X, run.ops, run.threads), np.array([*map(row.get, strays)]))
    nearest, _ = Ranker(parts, run.ops, run.threads).top(rows, BEAM, 1)
    parents = taxonomy.tree[1 + parts.classes.node[nearest[:, 0]]].tolist()
    edges = [(taxonomy.nodes[p - 1], label) for p, label in zip(parents, strays, strict=True) if p]
    nodes = [*taxonomy.nodes, *strays]
    return Taxonomy.from_edges(taxonomy.edges + edges, nodes, names=taxonomy.names)
