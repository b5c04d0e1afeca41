"""The shortcut's sparsity pattern, and the centroids that share it."""

import numpy as np

from taxokit.arrays import Array, Sparse, offsets, owners, pieces
from taxokit.contract import Layout, Pattern

MAX_ENTRIES = 2**31 - 2


def by_leaf(rows: Sparse, features: int, leaf: Array, weight: Array) -> Sparse:
    """The weighted rows, turned on their side, with each row's leaf in place of its number."""
    columns = rows.to_scipy(features).tocsc()
    row = columns.indices
    leaves = leaf.astype(np.int32).take(row)
    return Sparse(columns.indptr.astype(np.int64), leaves, columns.data * weight.take(row))


def check_size(entries: int) -> int:
    if entries > MAX_ENTRIES:
        raise ValueError(f"The shortcut needs {entries:,} weights; the limit is {MAX_ENTRIES:,}.")
    return entries


def link(layout: Layout, start: Array, node: Array) -> Pattern:
    """Point each entry at its children's. Raises ValueError unless the entries form a pattern."""
    feature = owners(start)
    keys = entry_keys(layout, feature, node)
    child = node > 0
    wanted = entry_keys(layout, feature[child], layout.parent[node[child]])
    parent = np.searchsorted(keys, wanted)
    if (np.diff(keys) <= 0).any() or (keys[parent] != wanted).any():
        raise ValueError("the shortcut's entries are out of order, or one lacks its parent")
    children = np.bincount(parent, minlength=len(node))
    if ((children > 0) != (np.diff(layout.first) > 0)[node]).any():
        raise ValueError("an inner entry of the shortcut has no children")
    below = offsets(children)
    below[:-1] += np.cumsum(~child)
    below[-1] = len(node)
    return Pattern(start.astype(np.int32), node.astype(np.int32), below.astype(np.int32))


def entry_keys(layout: Layout, feature: Array, node: Array) -> Array:
    """Numbers that order (feature, node) pairs as a pattern does."""
    return feature.astype(np.int64, copy=False) * len(layout.parent) + node


def locate(pattern: Pattern, feature: Array, node: Array) -> Array:
    """The entries of (feature, node) pairs that the pattern has, by one bisection of them all."""
    at, size = pattern.start[feature], np.diff(pattern.start)[feature]
    open_ = np.flatnonzero(size > 1)
    while len(open_):
        half = size[open_] >> 1
        at[open_] += half * (pattern.node[at[open_] + half] <= node[open_])
        size[open_] -= half
        open_ = open_[size[open_] > 1]
    return at


def without(layout: Layout, whole: tuple[Pattern, Array], part: tuple[Pattern, Array]) -> Array:
    """A pattern's sums, once those of some of its rows are taken away."""
    return subtract(whole[1], locate(whole[0], owners(part[0].start), part[0].node), part[1])


def subtract(sums: Array, at: Array, taken: Array) -> Array:
    rest = sums.copy()
    left = rest[at] - taken
    # What rounding leaves behind must not count as a feature that the other rows have.
    rest[at] = np.where(np.abs(left) > 1e-5 * np.abs(taken), left, 0)
    return rest


def lengths(pattern: Pattern, sums: Array, nodes: int) -> Array:
    """The length of each node's sums."""
    squares = np.zeros(nodes)
    for at in pieces(len(sums)):
        squares += np.bincount(pattern.node[at], np.square(sums[at], dtype=np.float64), nodes)
    return np.sqrt(squares).astype(np.float32)


def centroids(pattern: Pattern, sums: Array) -> Array:
    """Scale each node's sums to unit length."""
    length, result = lengths(pattern, sums, pattern.node.max(initial=0) + 1), np.empty_like(sums)
    length[length == 0] = 1
    for at in pieces(len(sums)):
        np.divide(sums[at], length.take(pattern.node[at]), out=result[at])
    return result
