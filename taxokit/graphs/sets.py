"""A set of nodes for each row, held as one sorted array of (row, node) keys."""

import numpy as np

from taxokit.arrays import Array

ROOT = 0
"""The node above the top level. It stands in for no answer, and never counts as a match."""


def keys_of(row: Array, node: Array) -> Array:
    return row.astype(np.int64, copy=False) << 32 | node


def rows_of(keys: Array) -> Array:
    return keys >> 32


def nodes_of(keys: Array) -> Array:
    return keys & 0xFFFFFFFF


def firsts(ordered: Array) -> Array:
    """A mask of the first of each run of equal values."""
    mask = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=mask[1:])
    return mask


def distinct(keys: Array) -> Array:
    """Like ``np.unique``, whose hash table is many times slower on keys like these."""
    keys = np.sort(keys)
    return keys[firsts(keys)]


def locate(keys: Array, among: Array) -> tuple[Array, Array]:
    """Whether each key is among some sorted keys and, if so, where."""
    at = np.searchsorted(among, keys)
    return np.append(among, -1)[at] == keys, at
