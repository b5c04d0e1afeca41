"""Maps a user's columns to the model's features, and scales them."""

from typing import Any, NamedTuple

import numpy as np

from taxokit.arrays import Array, Sparse, offsets, owners
from taxokit.matrices import as_rows

MAX_DEVIATIONS = 1000

TRIMMED = 0.8
"""A value is small for its row when its square is under this share of the mean square."""


class Features(NamedTuple):
    """What was learnt of the columns from the training rows."""

    columns: int
    ids: Array  # int32: each feature's column; empty if features and columns are the same
    scale: Array  # float32 (features): 0 for a feature that the training rows lack
    mean: Array  # float32 (features) for dense input, else empty
    unit: bool  # whether values above 1 are damped, and rows scaled to unit length

    @property
    def size(self) -> int:
        """The number of features. Dense input gains a constant one: the root layer's bias."""
        return len(self.scale) + (len(self.mean) > 0)

    @property
    def used(self) -> Array:
        """Each feature's column."""
        return self.ids if len(self.ids) else np.arange(len(self.scale))

    def read(self, X: Any, name: str = "X") -> Sparse:
        """Check and transform a user's matrix."""
        return self.transform(self.checked(X, name))

    def checked(self, X: Any, name: str = "X") -> Sparse:
        rows, columns = as_rows(X)
        if columns != self.columns:
            raise ValueError(
                f"{name} has shape {(rows.n_rows, columns)}, but the model takes the shape "
                f"(rows, {self.columns})."
            )
        return rows

    def renumbered(self, rows: Sparse) -> Sparse:
        """With features in place of columns."""
        if not len(self.ids):
            return rows
        feature = np.searchsorted(self.ids, rows.index).clip(max=len(self.ids) - 1)
        known = self.ids[feature] == rows.index
        return keep(rows._replace(index=feature.astype(np.int32)), known)

    def transform(self, rows: Sparse) -> Sparse:
        rows = self.renumbered(rows)
        if len(self.mean):
            return self._standardised(rows)
        value = _damped(rows.value) if self.unit else rows.value
        rows = Sparse(rows.start, rows.index, value * self.scale.take(rows.index))
        rows = keep(rows, rows.value)
        return unit_rows(rows) if self.unit else rows

    def _standardised(self, rows: Sparse) -> Sparse:
        # Rows come out near unit length, as sparse ones do.
        shrink = np.float32(len(self.mean) ** -0.5)
        table = np.zeros((rows.n_rows, self.size), np.float32)
        table[owners(rows.start), rows.index] = rows.value
        with np.errstate(over="ignore"):
            deviations = (table[:, :-1] - self.mean) * self.scale
        table[:, :-1] = shrink * deviations.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        table[:, -1] = 1
        index = np.tile(np.arange(self.size, dtype=np.int32), rows.n_rows)
        return Sparse(np.arange(rows.n_rows + 1) * self.size, index, table.ravel())


class Splines(NamedTuple):
    """How a table's features are scaled: ``(place among the knots - centre) * scale``."""

    knots: Array  # float32 (features, knots): ascending, and the last may repeat
    centre: Array  # float32 (features)
    blank: Array  # float32 (features + 1): what a value of 0 gives, and then the constant feature


class ColumnStats(NamedTuple):
    """What choosing the features needs to know of the values that are not zero."""

    rows: int
    columns: int
    ids: Array  # the columns that have any
    counts: Array  # how many each of those has
    longest: float  # the length of the longest row


def unit_rows(rows: Sparse) -> Sparse:
    """Scale rows that hold no zeros to unit length, in place."""
    np.divide(rows.value, row_lengths(rows).repeat(_filled(rows)), out=rows.value)
    return rows


def trim(rows: Sparse, floor: float) -> Sparse:
    """Drop the values of unit rows that are both below the floor and small for their row."""
    least = least_kept(rows.start, floor).repeat(np.diff(rows.start))
    return keep(rows, np.abs(rows.value) >= least)


def least_kept(start: Array, floor: float) -> Array:
    return np.minimum(floor, np.sqrt(TRIMMED / np.diff(start).clip(min=1))).astype(np.float32)


def keep(rows: Sparse, chosen: Array) -> Sparse:
    if np.count_nonzero(chosen) == len(chosen):
        return rows
    chosen = chosen != 0
    return Sparse(offsets(chosen)[rows.start], rows.index[chosen], rows.value[chosen])


def _damped(value: Array) -> Array:
    """1 + log |x| beyond 1, with the sign kept."""
    size = np.abs(value)
    if not np.count_nonzero(size > 1):
        return value
    return np.copysign(np.minimum(size, 1) + np.log(np.maximum(size, 1)), value)


def _filled(rows: Sparse) -> Array:
    """The sizes of the rows that are not empty."""
    sizes = rows.start[1:] - rows.start[:-1]
    return sizes[sizes > 0]


def row_lengths(rows: Sparse) -> Array:
    """The lengths of the rows that are not empty."""
    start = rows.start[:-1][rows.start[1:] > rows.start[:-1]]
    squares = np.add.reduceat(np.square(rows.value, dtype=float), start)
    return np.sqrt(squares).clip(max=np.finfo(np.float32).max).astype(np.float32)
