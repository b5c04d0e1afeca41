"""Finds and breaks the cycles among edges, which are (parent, child) pairs of positions."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from taxokit.arrays import Array, offsets, ranges

MAX_DEPTH = 10_000


def first_copies(links: Array, nodes: int) -> Array:
    """The edges in their order, without repeats."""
    return links[np.sort(np.unique(links[:, 0] * nodes + links[:, 1], return_index=True)[1])]


def check_shape(nodes: Sequence[object], links: Array) -> None:
    """Peel off the nodes with no parent left, a level at a time. What remains holds a cycle."""
    parent, child = links[np.argsort(links[:, 0], kind="stable")].T
    children = np.bincount(parent, minlength=len(nodes))
    waiting, start = np.bincount(child, minlength=len(nodes)), offsets(children)
    level = np.flatnonzero(waiting == 0)
    for _ in range(MAX_DEPTH):
        reached, counts = np.unique(
            child[ranges(start[level], children[level])], return_counts=True
        )
        waiting[reached] -= counts
        level = reached[waiting[reached] == 0]
        if not len(level):
            break
    else:
        raise ValueError(f"The taxonomy is more than {MAX_DEPTH:,} levels deep.")

    if waiting.any():
        stuck = waiting[parent] > 0
        above = dict(zip(child[stuck].tolist(), parent[stuck].tolist(), strict=True))
        at = next(iter(above))
        trail: dict[int, int] = {}
        while at not in trail:
            trail[at], at = len(trail), above[at]
        cycle = [repr(nodes[n]) for n in reversed([*list(trail)[trail[at] :], at])]
        shown = cycle if len(cycle) <= 21 else [*cycle[:10], "...", *cycle[-10:]]
        raise ValueError(
            f"The taxonomy has a cycle: {' -> '.join(shown)}. To drop the edges that close "
            "cycles, build or read the Taxonomy with break_cycles=True."
        )


def closing_edges(links: Array, nodes: int) -> Array:
    """A mask of the edges that lead back up, in a depth-first walk from the top.

    None is needless: each would close a cycle if it alone were put back.
    """
    from scipy.sparse.csgraph import connected_components

    parent, child = links.T
    graph = sp.csr_matrix((np.ones(len(links), bool), (parent, child)), shape=(nodes, nodes))
    knot = connected_components(graph, connection="strong")[1]
    inside = knot[parent] == knot[child]
    below: dict[int, list[tuple[int, int]]] = {}
    for edge in np.flatnonzero(inside).tolist():
        below.setdefault(parent.item(edge), []).append((edge, child.item(edge)))
    # Walk each knot from where an edge enters it, so that no node is cut off from the top.
    starts = [*child[~inside].tolist(), *below]
    closing = np.zeros(len(links), bool)
    for start in filter(below.__contains__, starts):
        trail = {start: iter(below.pop(start))}
        while trail:
            at, rest = trail.popitem()
            for edge, node in rest:
                closing[edge] = node == at or node in trail
                if node in below:
                    trail[at], trail[node] = rest, iter(below.pop(node))
                    break
    return closing
