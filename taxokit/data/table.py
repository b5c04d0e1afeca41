"""Scales a table of numbers, whatever its indicator columns, stray values and heavy tails."""

import math
from typing import NamedTuple

import numpy as np

from taxokit.arrays import Array, Sparse
from taxokit.features import ColumnStats, Features, Splines

COMMON = 0.05
"""A column is rare unless this share of the rows fill it."""

FENCE = 2
"""A value is stray if it lies outside the range of nearly all others by this many times that."""

HEAVY, SKEWED, MANY = 15, 5, 0.1
"""If ``MANY`` of the columns have a kurtosis above the first, it may pay to scale all those above
the second by their quantiles."""

KNOTS, FARTHEST = 16, 1e38
MIDDLE = (KNOTS - 1) / 2
QUANTILES = np.array([math.erfc(-z / 2**0.5) / 2 for z in np.linspace(-3, 3, KNOTS)])

FAINT, STRONG, LARGEST = 0.1, 0.6, 0.3
"""Two lengths for a row's indicators, where its numbers have 1, and the most for one of them."""


class Table(NamedTuple):
    """A feature is its value's place among its knots, less its centre, times its scale."""

    knots: Array  # float32 (features, KNOTS): ascending, and the last may repeat
    centre: Array  # float32 (features): the place of the median

    def splines(self, features: Features) -> Splines:
        """Columns whose median is 0 stay sparse. A constant feature is added."""
        common = np.flatnonzero((features.mean != 0) | (self.centre != MIDDLE))
        blank = np.append(np.zeros(features.size - 1, np.float32), np.float32(1))
        blank[common] = self._scaled(features, common, blank[common])
        return Splines(self.knots, self.centre, blank)

    def transform(self, features: Features, rows: Sparse) -> Sparse:
        rows, size, zero = features.renumbered(rows), features.size, self.splines(features).blank
        filled = np.flatnonzero(zero)
        blank = Sparse(np.array([0, len(filled)]), filled.astype(np.int32), zero[filled])
        value = self._scaled(features, rows.index, rows.value) - zero[rows.index]
        blanks = blank.take(np.zeros(rows.n_rows, int))
        return Sparse.of(blanks.to_scipy(size) + rows._replace(value=value).to_scipy(size))

    def _scaled(self, features: Features, feature: Array, x: Array) -> Array:
        return (_place(self.knots, feature, x) - self.centre[feature]) * features.scale[feature]


class Profile:
    """The used columns, as a sample of the rows shows them."""

    def __init__(self, stats: ColumnStats, sample: Sparse) -> None:
        self.share = stats.counts / stats.rows  # of the rows that differ from the median
        self.common, self.indicator = self.share >= COMMON, self.share < COMMON
        if len(stats.ids) < stats.columns:
            sample = sample._replace(index=np.searchsorted(stats.ids, sample.index))
        rows = sample.to_scipy(len(stats.ids))
        self.rare = rows[:, ~self.common]

        # From here on, the common columns alone.
        self.sorted = x = rows[:, self.common].toarray().T.copy()
        x.sort()
        inner = x[:, 1:-1] if sample.n_rows > 2 else x
        quantiles = inner[:, (QUANTILES * inner.shape[1]).astype(int)].clip(-FARTHEST, FARTHEST)
        low, high = quantiles[:, :1].astype(float), quantiles[:, -1:].astype(float)
        reach = np.where(low < high, FENCE * (high - low), np.inf)
        self.has_outliers = bool(((x[:, :1] < low - reach) | (x[:, -1:] > high + reach)).any())
        if self.has_outliers:
            x[:] = np.where((x < low - reach) | (x > high + reach), x.clip(low, high), x)

        self.median, self.mean = x[:, x.shape[1] // 2], x.mean(axis=1, dtype=float)
        squares = np.square(x - self.mean[:, None])
        self.spread = np.sqrt(squares.mean(axis=1))
        fourth = np.einsum("cr,cr->c", squares, squares) / x.shape[1]
        repeats = np.diff(quantiles, prepend=-np.inf) == 0
        self.quantiles = np.sort(np.where(repeats, quantiles[:, -1:], quantiles))
        varied = self.quantiles[:, 1] < self.quantiles[:, -1]
        self.kurtosis = varied * fourth / self.spread.clip(1e-30) ** 4
        heavy = min(HEAVY, SKEWED + sample.n_rows / 50)  # few rows cannot show a long tail
        self.is_heavy = np.sum(self.kurtosis > heavy) > MANY * np.sum(varied)
        # In a normal distribution, the first of these spans is five times the second.
        wide, narrow = (quantiles[:, [10, 8]].astype(float) - quantiles[:, [5, 7]]).T
        self.is_skewed = 2 * np.sum(
            (wide > 7 * narrow) & (narrow > 0) & (self.kurtosis > heavy)
        ) > np.sum(self.kurtosis > heavy)
        self.indicator[self.common] = ~varied & (self.spread > 0)
        self.share[self.common] = (x != self.median[:, None]).mean(axis=1)

    def scaling(self, faint: bool, quantiles: bool = False) -> tuple[Array, ...]:
        """Each column's scale, usual value, knots and centre.

        Common columns count alike, unless the indicators among them are to be ``faint``.
        """
        common, rare, count = self.common, self.rare, len(self.common)
        knots, (median, usual) = (
            np.zeros((count, KNOTS), np.float32),
            np.zeros((2, count), np.float32),
        )
        logs, sizes = (
            np.bincount(rare.indices, w, rare.shape[1]) for w in (np.log(np.abs(rare.data)), None)
        )
        knots[~common] = even_knots(0 * logs, np.exp(logs / sizes.clip(min=1)))
        ranked = (self.kurtosis > SKEWED) & quantiles
        knots[common] = np.where(
            ranked[:, None], self.quantiles, even_knots(self.mean, self.spread)
        )
        median[common], usual[common] = self.median, np.where(ranked, self.median, self.mean)
        deviation = np.sqrt(self.share)
        deviation[common] = _place(knots, np.flatnonzero(common)[:, None], self.sorted).std(
            axis=1, dtype=float
        )

        apart = self.indicator if faint else ~common
        length = (FAINT if faint else STRONG) / np.sqrt(max(1, self.share[apart].sum()))
        each = min(length, LARGEST) * np.sqrt(self.share * (1 - self.share))
        gain = np.where(apart, each, np.sum(~apart).clip(1) ** -0.5)
        scale = np.float32(gain / np.where(deviation > 1e-4, deviation, np.inf))
        return scale, usual, knots, _place(knots, np.arange(count), median)


def even_knots(mean: Array, deviation: Array) -> Array:
    """Knots a deviation apart, between which the scaling is linear."""
    knots = mean[:, None] + np.outer(deviation, np.arange(KNOTS) - MIDDLE)
    return knots.clip(-FARTHEST, FARTHEST).astype(np.float32)


def _place(knots: Array, feature: Array, x: Array) -> Array:
    """How many of its feature's knots each value has passed, with the share of the next step."""
    flat, first = knots.ravel(), feature * np.int64(KNOTS)
    x = x.clip(flat[first], flat[first + KNOTS - 1]).astype(np.float32)
    at = first + np.zeros(x.shape, np.int64)
    for step in KNOTS >> np.arange(1, KNOTS.bit_length()):
        at += step * (flat[at + step] < x)
    low = flat[at]
    return (at - first).astype(np.float32) + (x - low) / (flat[at + 1] - low).clip(1e-37)
