"""Balanced spherical k-means, run in many groups of points at once.

``group`` gives each point's group and ascends from 0. ``parts`` gives each group's clusters.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from taxokit.arrays import Array, offsets, owners
from taxokit.graphs.sets import firsts

SLACK = 1.5
"""A cluster holds at most this many times an equal share of its group."""

LEFT_OUT = 0.8
"""A sparse point is nearest to whichever centre includes it, so this much of it is taken out."""


def cluster(
    points: Any, group: Array, parts: Array, rounds: int, rng: np.random.Generator, start: Array = 0
) -> Array:
    """Each point's cluster in its group. The points are sparse rows of unit length, or empty.

    ``start`` scores each point's first choice of cluster, which is otherwise random.
    """
    means, noise = Means(points, group, parts), tie_breaks(group, parts, rng)
    part = assign(start + noise, group, parts)
    for _ in range(rounds):
        part, before = assign(means.cosines(part) + noise, group, parts), part
        if np.array_equal(part, before):
            break
    return part


class Means:
    """Compares each point with the centres of its own group's clusters."""

    def __init__(self, points: Any, group: Array, parts: Array) -> None:
        self.group, self.k, self.shared = group, int(parts.max()), _shared_features(points, group)
        self.cell = owners(self.shared.indptr) * self.k
        # What each point's unit length owes to the features that were set aside.
        self.private = 1 - self.shared.power(2).sum(axis=1)

    def cosines(self, part: Array) -> Array:
        """A (points, clusters) array, given the cluster that each point is in now."""
        shared, k, own = self.shared, self.k, (np.arange(len(part)), part)
        sums = np.zeros(shared.shape[1] * k, np.float32)
        np.add.at(sums, self.cell + part.take(shared.indices), shared.data)
        dot = shared @ sums.reshape(-1, k)

        # |S|^2 is the sum of x.S over the cluster, and |S - a x|^2 = |S|^2 - 2 a x.S + a^2.
        whole = dot[own] + self.private
        totals = np.bincount(self.group * k + part, whole, (self.group[-1] + 1) * k)
        squares: Array = totals.astype(np.float32).reshape(-1, k).take(self.group, axis=0)
        squares[own] += LEFT_OUT * (LEFT_OUT - 2 * whole)
        dot[own] -= LEFT_OUT * (1 - self.private)
        dot /= np.sqrt(np.maximum(squares, 1e-3, out=squares), out=squares)
        return dot


def tie_breaks(group: Array, parts: Array, rng: np.random.Generator) -> Array:
    """Tiny random scores, and minus infinity for the clusters that a point's group lacks."""
    noise = rng.random((len(group), parts.max()), np.float32) * 1e-5
    noise[np.arange(parts.max()) >= parts[group, None]] = -np.inf
    return noise


def assign(score: Array, group: Array, parts: Array) -> Array:
    """Each point asks for its best cluster with room, which takes the best of those that ask."""
    k, sizes = score.shape[1], np.bincount(group)
    room = np.repeat(np.maximum(SLACK * sizes // parts, -(-sizes // parts)).astype(np.intp), k)
    part, waiting = np.empty(len(group), np.intp), np.arange(len(group))
    while len(waiting):
        part[waiting] = choice = score.argmax(axis=1)
        slot = group[waiting] * k + choice
        asked = np.bincount(slot, minlength=len(room))
        over = asked > room
        at = np.flatnonzero(over[slot])
        at = at[np.argsort(slot[at] - score[at, choice[at]].clip(-1, 1) / 4, kind="stable")]
        refused = at[np.arange(len(at)) - offsets(asked * over)[slot[at]] >= room[slot[at]]]
        room, waiting = np.maximum(room - asked, 0), waiting[refused]
        score = np.where(room.reshape(-1, k)[group[waiting]] > 0, score[refused], -np.inf)
    return part


def unit_rows(matrix: Any) -> Any:
    """The rows of a CSR matrix at unit length, in float32."""
    row = owners(matrix.indptr)
    length = np.sqrt(np.bincount(row, np.square(matrix.data, dtype=float), matrix.shape[0]))
    value = (matrix.data / np.where(length > 0, length, 1)[row]).astype(np.float32)
    return sp.csr_array((value, matrix.indices, matrix.indptr), shape=matrix.shape)


def _shared_features(points: Any, group: Array) -> Any:
    """Give each group columns of its own, so that one product serves all the groups.

    A feature that one point of a group has alone draws it to no other, and gets no column.
    """
    by_feature = points.tocsc()
    first = np.append(firsts(group.take(by_feature.indices)), True)
    first[by_feature.indptr] = True
    sizes = np.diff(np.flatnonzero(first))
    kept, start = np.repeat(sizes > 1, sizes), offsets(sizes[sizes > 1])
    entries = by_feature.data[kept], by_feature.indices[kept], start
    return sp.csc_array(entries, shape=(len(group), len(start) - 1))
