"""Classes that have a description in place of rows. A description is trained on as one row."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from taxokit.arrays import Array, Sparse
from taxokit.parts import ROWLESS
from taxokit.taxonomy import Node, Taxonomy
from taxokit.training.learning import Learnt

FAVOUR = 2.0
"""Added to such a class's score. A name is a poor sample of a class, and loses to real rows."""


def as_examples(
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


def favoured(learnt: Learnt, sizes: Array, before: Array = None) -> Learnt:
    """Favour the classes that have no rows, in place of any that had none before."""
    change = (sizes == ROWLESS).astype(np.float32) - (0 if before is None else before == ROWLESS)
    if not change.any():
        return learnt
    offset = learnt.scorer.offset.copy()
    offset[np.diff(learnt.net.layout.first) == 0] += FAVOUR * change[learnt.place]
    return learnt._replace(scorer=learnt.scorer._replace(offset=offset))


def real_sizes(sizes: Array, described: Mapping[Node, int], taxonomy: Taxonomy) -> Array:
    """Take the descriptions out of the sizes at each place."""
    sizes, place = sizes.copy(), [taxonomy.index[node] + 1 for node in described]
    rest = sizes[place] - list(described.values())
    sizes[place] = np.where(rest > 2 * ROWLESS, rest, ROWLESS)
    return sizes
