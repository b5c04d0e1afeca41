"""Vector arithmetic on short rows. A ``width`` is rounded up to whole vectors."""

import math

import numpy as np

from taxokit.arrays import LANES, Array
from taxokit.jit import inline
from taxokit_numba.intrinsics import Pointer, at
from taxokit_numba.lanes import (
    Lanes,
    fold_four,
    full,
    largest,
    load,
    load_until,
    maximum,
    minimum,
    shifted_to_exponent,
    store,
    totals,
)

# Adding this rounds a float32 to an integer n, and leaves the exponent of 2^n in its low bits.
ROUNDER = 1.5 * 2**23 + 127
LOG_2 = math.log(2)
FAR_BELOW = -1e30
"""Pads the logits of a softmax. Unlike -inf, it gives 0 when multiplied by 0."""


@inline
def exp(x: Lanes) -> Lanes:
    """exp(x) = 2^n exp(r), with r small enough for six terms of the series."""
    x = minimum(maximum(x, -60), 60)  # and so no product of results is subnormal, which is slow
    rounded = x * (1 / LOG_2) + ROUNDER
    r = x - (rounded - ROUNDER) * LOG_2
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * shifted_to_exponent(rounded)


@inline
def log_sigmoid(x: Lanes) -> Lanes:
    """min(x, 0) - log(1 + u) for u = exp(-|x|), by the series of 2 atanh(u / (2 + u))."""
    u = exp(minimum(x, 0 - x))
    s = u / (2 + u)
    q = maximum(s, 1e-6) * maximum(s, 1e-6)  # never subnormal
    series = 1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * (1 / 11 + q * (1 / 13))))))
    return minimum(x, 0) - 2 * s * series


@inline
def tanh(x: Lanes) -> Lanes:
    return 1 - 2 / (exp(x + x) + 1)


@inline
def peak(z: Pointer, count: int) -> float:
    best = full(-np.inf)
    for i in range(0, count, LANES):
        best = maximum(best, load_until(z, i, count, -np.inf))
    return largest(best)


@inline
def clear(out: Pointer, width: int) -> None:
    for j in range(0, width, LANES):
        store(out, j, full(0))


@inline
def multiply(matrix: Array, first: int, stop: int, x: Pointer, width: int) -> Lanes:
    """matrix[first:stop] @ x, for up to 16 rows. The other lanes hold finite junk."""
    a = b = c = d = _four(matrix, first, stop, x, width)
    if stop - first > 4:
        b = _four(matrix, first + 4, stop, x, width)
    if stop - first > 8:
        c, d = _four(matrix, first + 8, stop, x, width), _four(matrix, first + 12, stop, x, width)
    return totals(a, b, c, d)


@inline
def _four(matrix: Array, first: int, stop: int, x: Pointer, width: int) -> Lanes:
    """Four rows times x, each left spread over four lanes."""
    p0, p1 = at(matrix, min(first, stop - 1)), at(matrix, min(first + 1, stop - 1))
    p2, p3 = at(matrix, min(first + 2, stop - 1)), at(matrix, min(first + 3, stop - 1))
    s0 = s1 = s2 = s3 = full(0)
    for j in range(0, width, LANES):
        v = load(x, j)
        s0, s1 = s0 + load(p0, j) * v, s1 + load(p1, j) * v
        s2, s3 = s2 + load(p2, j) * v, s3 + load(p3, j) * v
    return fold_four(s0, s1, s2, s3)


@inline
def combine(
    matrix: Pointer, stride: int, rows: Pointer, factors: Pointer, count: int, out: Pointer
) -> None:
    """out += factors @ matrix[rows], with as much of out in registers as pays."""
    j = 0
    while j + 4 * LANES <= stride:
        s0, s1 = load(out, j), load(out, j + LANES)
        s2, s3 = load(out, j + 2 * LANES), load(out, j + 3 * LANES)
        for i in range(count):
            p, factor = at(matrix, rows[i] * stride + j), factors[i]
            s0, s1 = s0 + load(p, 0) * factor, s1 + load(p, LANES) * factor
            s2, s3 = s2 + load(p, 2 * LANES) * factor, s3 + load(p, 3 * LANES) * factor
        store(out, j, s0)
        store(out, j + LANES, s1)
        store(out, j + 2 * LANES, s2)
        store(out, j + 3 * LANES, s3)
        j += 4 * LANES
    while j < stride:
        k = min(j + LANES, stride - LANES)
        s0, s1 = load(out, j), load(out, k)
        for i in range(count):
            p, factor = at(matrix, rows[i] * stride), factors[i]
            s0, s1 = s0 + load(p, j) * factor, s1 + load(p, k) * factor
        store(out, j, s0)
        store(out, k, s1)
        j += 2 * LANES
