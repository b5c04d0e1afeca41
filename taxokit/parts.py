"""What a trained model consists of."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from taxokit.arrays import Array, offsets
from taxokit.contract import Network, Scorer
from taxokit.inputs.reader import Reader
from taxokit.taxonomy import Taxonomy
from taxokit.training.calibration import Readout
from taxokit.training.course import Epoch
from taxokit.training.learning import Learnt, Recipe

ROWLESS = 2.0**-20
"""The size of a class that has no rows. Sizes must have a logarithm."""


class Classes(NamedTuple):
    """The nodes that have training rows, in the taxonomy's order."""

    labels: Array  # as y had them
    node: Array  # int32: positions in the taxonomy's nodes
    size: Array  # float32: the weight of each one's rows
    total: float  # the weight of all the rows
    of_leaf: Array  # int32: the class of each of the layout's leaves


class Parts(NamedTuple):
    taxonomy: Taxonomy
    reader: Reader
    classes: Classes
    net: Network
    scorer: Scorer
    readout: Readout
    history: list[Epoch]
    recipe: Recipe


def assemble(
    taxonomy: Taxonomy, reader: Reader, kind: Any, sizes: Array, total: float, learnt: Learnt
) -> Parts:
    """``kind`` is the labels' dtype, and ``sizes`` the weight at each place in the tree."""
    is_class = np.bincount(learnt.place, minlength=len(sizes)) > 0
    node = np.flatnonzero(is_class).astype(np.int32) - 1
    of_leaf = offsets(is_class)[learnt.place].astype(np.int32)
    size = sizes[is_class].astype(np.float32)
    size[size == 0] = ROWLESS
    classes = Classes(labels_of(taxonomy, node, kind), node, size, total, of_leaf)
    return Parts(taxonomy, reader, classes, *learnt[:-1])


def labels_of(taxonomy: Taxonomy, node: Array, kind: Any) -> Array:
    """Some nodes in an array of this dtype or, if that would change any, of objects."""
    kind, nodes = np.dtype(kind), list(map(taxonomy.nodes.__getitem__, node.tolist()))
    with suppress(ValueError, OverflowError):
        labels = np.array(nodes, kind.kind if kind.kind in "UT" else kind)
        if labels.tolist() == nodes:
            return labels
    return np.array(nodes, object)
