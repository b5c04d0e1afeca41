"""What a worker changed in a round, and how several workers' changes combine."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from taxokit.arrays import Array, aligned_copy, pieces

PULL = 6
"""The factor in a pull. A logit sums many weights, so each settles sooner than it would alone."""

AT_ONCE = 2**16  # the passes over these values stay in cache


class Change(NamedTuple):
    """The rows of one group of weights that moved."""

    at: Array  # int32
    step: Array  # what was added to each
    growth: Array  # what was added to its optimiser's sum


def changed(before: tuple[Array, Array], after: tuple[Array, Array]) -> Change:
    """Compare two pairs of weights and optimiser's sums."""
    (old, old_sums), (new, new_sums) = before, after
    moved = old != new
    if moved.ndim > 1:  # eight at a time, as NumPy is slow along short axes
        moved = reduce(np.bitwise_or, moved.view(np.uint64).T, np.uint64(0)) != 0
    at = np.flatnonzero(moved)
    step = new.take(at, axis=0)
    for piece in pieces(len(at), AT_ONCE // max(1, old[:1].size)):
        step[piece] -= old.take(at[piece], axis=0)
    return Change(at.astype(np.int32), step, new_sums.take(at) - old_sums.take(at))


def combined(
    before: tuple[Array, Array], changes: list[Change], rate: float | None
) -> tuple[Array, Array]:
    """The weights and sums after several workers' changes. ``rate`` is None without Adagrad.

    Squared gradients estimate the loss's curvature. So a worker took a weight about the share
    ``pull / (1 + pull)`` of the way to where it would rest, with ``pull`` in proportion to
    ``rate * growth / sqrt(sum)``. One worker with all the rows would have had the sum of the pulls.
    Scaling each step by ``(1 + its pull) / (1 + all the pulls)`` matches that. The steps add up
    where the pulls are slight or only one worker pulled, and are averaged where they are strong.
    """
    weights, sums = aligned_copy(before[0]), before[1].copy()
    for change in changes:
        np.add.at(sums, change.at, change.growth)
    if rate is None:
        movers = np.bincount(np.concatenate([change.at for change in changes]))
    for change in changes:
        for piece in pieces(len(change.at), AT_ONCE // max(1, weights[:1].size)):
            at, step, growth = change.at[piece].astype(np.intp), *(a[piece] for a in change[1:])
            if rate is None:
                share = 1 / movers.take(at).astype(np.float32)
            else:
                now = sums.take(at)
                one = np.sqrt(now) / (PULL * rate or 1)  # the growth that makes a pull of 1
                share = (one + growth) / (one + (now - before[1].take(at)))
            weights[at] = weights.take(at, axis=0) + (step.T * share).T
    return weights, sums
