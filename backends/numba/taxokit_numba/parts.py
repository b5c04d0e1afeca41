"""A step's work is cut into parts by feature, so that a feature's weights stay in one core's cache.

Moving a cache line between cores can cost more than reading it from memory. So each part adds up
its own features' share of the root layer and the shortcut, and only those sums travel.
"""

import os
from typing import NamedTuple

import numpy as np

from taxokit.arrays import LANES, Array, aligned
from taxokit.contract import Batch, Network
from taxokit.cores import usable_cores
from taxokit.jit import inline, kernel
from taxokit_numba.intrinsics import Pointer, at
from taxokit_numba.threads import MOST_PARTS

ROWS_A_PART = 16
"""With fewer, waiting for the others costs more than they save."""

USUAL_PARTS, ROWS_A_FURTHER_PART = 16, 64
"""Every part reads the whole batch. So more than the first need a large one, and cores to use."""

AHEAD = 8
"""How many items ahead to start fetching weights."""


class Part(NamedTuple):
    number: int
    parts: int  # a power of two
    start: Pointer  # int64 (rows + 2): this part's non-zeros, by row. The last counts its hits.
    index: Pointer  # int32
    value: Pointer  # float32
    pre: Pointer  # float32 (rows, stride): its share of W x
    z: Pointer  # float32 (logits): its share of the shortcut
    queue: Pointer  # int32 (hits, 3)
    hits: Pointer  # int32 (hits, 4)
    gradient: Pointer  # float32: of the entries that are hit, packed


class Parts(NamedTuple):
    """The arrays of Part, with a row for each part."""

    start: Array
    index: Array
    value: Array
    pre: Array
    z: Array
    queue: Array
    hits: Array
    gradient: Array


def count_parts(rows: int) -> int:
    """It goes by the machine, not the threads, since it sets the order in which sums round."""
    usual = min(os.cpu_count() or 1, USUAL_PARTS, rows // ROWS_A_PART)
    many = min(usable_cores(), MOST_PARTS, rows // ROWS_A_FURTHER_PART)
    return 1 << max(1, usual, many).bit_length() - 1


def most_hits(nonzeros: Array, visits: Array, logits: Array) -> Array:
    """For each row, a bound on its hits in the shortcut."""
    return nonzeros * (visits + logits // LANES)


def make_parts(net: Network, parts: int, rows: int, nonzeros: int, logits: int, hits: int) -> Parts:
    def room(size: int, kind: type) -> Array:
        return np.empty((parts, size + 2 * LANES), kind)

    return Parts(
        room(rows, np.int64),
        room(nonzeros, np.int32),
        room(nonzeros, np.float32),
        aligned(parts, rows * net.weights.root.shape[1]),
        room(logits, np.float32),
        room(3 * hits, np.int32),
        room(4 * hits, np.int32),
        room(min(LANES * hits, len(net.pattern.node)), np.float32),
    )


@inline
def part_of(parts: Parts, number: int) -> Part:
    start, index, value, pre, z, queue, hits, gradient = parts
    return Part(
        number,
        len(start),
        at(start, number),
        at(index, number),
        at(value, number),
        at(pre, number),
        at(z, number),
        at(queue, number),
        at(hits, number),
        at(gradient, number),
    )


@inline
def is_mine(key: int, part: Part) -> bool:
    """Neighbouring keys share cache lines, so they stay together."""
    return (key >> 4) & (part.parts - 1) == part.number


@kernel
def select(batch: Batch, rows: int, part: Part) -> None:
    """Copy out the part's own non-zeros."""
    index, value = at(batch.rows.index, 0), at(batch.rows.value, 0)
    part.start[0] = count = 0
    for row in range(rows):
        for k in range(batch.rows.start[row], batch.rows.start[row + 1]):
            part.index[count], part.value[count] = index[k], value[k]
            count += is_mine(index[k], part)
        part.start[row + 1] = count
