"""Unfolds a DAG into a tree, in which a node with several parents has several copies."""

import numpy as np

from taxokit.arrays import Array, offsets, owners, ranges
from taxokit.graphs.ancestry import rooted_edges, top_down
from taxokit.graphs.trees import breadth_first
from taxokit.taxonomy import Taxonomy


def unfold(taxonomy: Taxonomy, paths: int) -> tuple[Array, Array]:
    """A breadth-first tree with a copy of each node for each path to it, up to ``paths``.

    Returns each copy's parent, and its place in ``taxonomy.tree``. A node's copies go under
    different parents before two go under one, and parents that were listed first come first.

    >>> unfold(Taxonomy.from_edges([("a", "c"), ("b", "c")]), paths=2)[1]
    array([0, 1, 2, 3, 3])
    """
    places = len(taxonomy.tree)
    if paths == 1 or len(taxonomy.links) == np.count_nonzero(taxonomy.tree > 0):
        return taxonomy.tree, np.arange(places)

    parent, child = rooted_edges(taxonomy)
    first, copies = np.zeros(places, np.int64), np.ones(places, np.int64)
    above, place, made = [np.array([-1])], [np.array([0])], 1
    for level, edges in top_down(parent, child, places):
        sizes = copies[parent[edges]]
        rank, edge = ranges(0 * sizes, sizes), edges[owners(offsets(sizes))]
        order = np.lexsort((edge, rank, child[edge]))
        node = child[edge[order]]
        kept = order[np.arange(len(node)) - np.searchsorted(node, node) < paths]
        above.append(first[parent[edge[kept]]] + rank[kept])
        place.append(child[edge[kept]])
        start = np.searchsorted(place[-1], level)
        first[level], copies[level] = made + start, np.diff(start, append=len(kept))
        made += len(kept)
    order, tree = breadth_first(np.concatenate(above))
    return tree, np.concatenate(place)[order]
