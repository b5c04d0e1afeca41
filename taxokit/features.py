"""Maps a user's columns to the model's features, and scales them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from taxokit.arrays import Array, Sparse, offsets, owners, pieces
from taxokit.inputs.matrices import as_rows

DENSE_SHARE = 1 / 3
"""Input is treated as dense when this share of the values in its used columns are not zero."""

FEW_ROWS = 10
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

    def read(self, X: Any, name: str = "X") -> Sparse:
        """Check and transform a user's matrix."""
        rows, columns = as_rows(X)
        if columns != self.columns:
            raise ValueError(
                f"{name} has shape {(rows.n_rows, columns)}, but the model takes the shape "
                f"(rows, {self.columns})."
            )
        return self.transform(rows)

    def transform(self, rows: Sparse) -> Sparse:
        if len(self.ids):
            feature = np.searchsorted(self.ids, rows.index).clip(max=len(self.ids) - 1)
            known = self.ids[feature] == rows.index
            rows = _keep(rows._replace(index=feature.astype(np.int32)), known)
        if len(self.mean):
            return self._standardised(rows)
        value = _damped(rows.value) if self.unit else rows.value
        rows = Sparse(rows.start, rows.index, value * self.scale.take(rows.index))
        rows = _keep(rows, rows.value)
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


class Survey(NamedTuple):
    """What choosing the features needs to know of the values that are not zero."""

    rows: int
    columns: int
    ids: Array  # the columns that have any
    counts: Array  # how many each of those has
    moments: Callable[[], tuple[Array, Array]]  # their means, and sums of squares about those
    lengths: Callable[[], Array]  # float32: of the rows that have any, repeated or not


def survey_rows(rows: Sparse, columns: int) -> Survey:
    """Survey rows on the host."""
    rows = _keep(rows, rows.value)
    if 0 < columns <= len(rows.index):
        counts: Array = sum(
            np.bincount(rows.index[at], minlength=columns) for at in pieces(len(rows.index))
        )
        ids = np.flatnonzero(counts)
        counts = counts[ids]
    else:
        ids, counts = np.unique(rows.index, return_counts=True)

    def moments() -> tuple[Array, Array]:
        feature = np.searchsorted(ids, rows.index)
        mean = np.bincount(feature, rows.value) / rows.n_rows
        return mean, np.bincount(feature, (rows.value - mean[feature]) ** 2)

    return Survey(rows.n_rows, columns, ids, counts, moments, lambda: _lengths(rows))


def merge_surveys(surveys: Callable[[], Iterator[Survey]]) -> Survey:
    """The survey of all the rows of some parts, which are surveyed again when more is asked."""
    rows = columns = 0
    ids: Array = np.zeros(0, np.int64)
    counts: Array = np.zeros(0)
    for part in surveys():
        ids, at = np.unique(np.append(ids, part.ids), return_inverse=True)
        counts = np.bincount(at, np.append(counts, part.counts))
        rows, columns = rows + part.rows, part.columns

    def moments() -> tuple[Array, Array]:
        mean, squares = np.zeros((2, len(ids)))
        parts = [(p, np.searchsorted(ids, p.ids), *p.moments()) for p in map(_settled, surveys())]
        for part, at, centre, _ in parts:
            mean[at] += centre * part.rows / rows
        for part, at, centre, own in parts:
            # About the common mean. Each part's values sum to its own mean times all its rows.
            shift = centre - mean[at]
            squares[at] += own + shift * (
                2 * centre * (part.rows - part.counts) + shift * part.counts
            )
        return mean, squares

    def lengths() -> Array:
        each = (part.lengths() for part in surveys() if len(part.ids))
        return np.ravel([(some.min(), some.max()) for some in each])

    return Survey(rows, columns, ids, counts, moments, lengths)


def _settled(survey: Survey) -> Survey:
    """The same, without its hold on the rows."""
    moments = survey.moments()
    return survey._replace(moments=lambda: moments, lengths=lambda: None)


def choose_features(survey: Survey, scaled: bool, sparse: bool = False) -> Features:
    """Choose the map and, if ``scaled``, the scaling. ``sparse`` rules out the dense one."""
    rows, columns, ids, counts, _, lengths = survey
    if not len(ids):
        raise ValueError("X has no rows or holds only zeros, so there is nothing to learn from.")
    # A few rows fill the columns that they use, however sparse they are.
    width = len(ids) if rows >= FEW_ROWS else columns
    if scaled and not sparse and counts.sum() >= DENSE_SHARE * rows * width:
        return dense_features(columns, ids, *standardise(survey))
    # Unit rows are taken to be weighted already.
    weighted = not scaled or (np.abs(lengths() - 1) < 0.01).all()
    scale = np.ones(len(ids), np.float32) if weighted else inverse_frequencies(rows, counts)
    return sparse_features(columns, ids, scale, scaled)


def standardise(survey: Survey) -> tuple[Array, Array]:
    """The scale and the mean of each used column."""
    mean, squares = survey.moments()
    spread = np.sqrt((squares + (survey.rows - survey.counts) * mean**2) / survey.rows)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-30)
    return scale.astype(np.float32), mean.astype(np.float32)


def inverse_frequencies(rows: float, counts: Array) -> Array:
    return (1 + np.log((1 + rows) / (1 + counts))).astype(np.float32)


def dense_features(columns: int, ids: Array, scale: Array, mean: Array) -> Features:
    ids = ids[: len(ids) * (len(ids) < columns)].astype(np.int32)
    return Features(columns, ids, scale, mean, False)


def sparse_features(columns: int, ids: Array, scale: Array, unit: bool) -> Features:
    none = np.zeros(0, np.float32)
    if 2 * len(ids) < columns:
        return Features(columns, ids.astype(np.int32), scale, none, unit)
    by_column = np.zeros(columns, np.float32)
    by_column[ids] = scale
    return Features(columns, np.zeros(0, np.int32), by_column, none, unit)


def unit_rows(rows: Sparse) -> Sparse:
    """Scale rows that hold no zeros to unit length, in place."""
    np.divide(rows.value, _lengths(rows).repeat(_filled(rows)), out=rows.value)
    return rows


def trim(rows: Sparse, floor: float) -> Sparse:
    """Drop the values of unit rows that are both below the floor and small for their row."""
    least = least_kept(rows.start, floor).repeat(np.diff(rows.start))
    return _keep(rows, np.abs(rows.value) >= least)


def least_kept(start: Array, floor: float) -> Array:
    return np.minimum(floor, np.sqrt(TRIMMED / np.diff(start).clip(min=1))).astype(np.float32)


def _keep(rows: Sparse, chosen: Array) -> Sparse:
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


def _lengths(rows: Sparse) -> Array:
    """The lengths of the rows that are not empty."""
    start = rows.start[:-1][rows.start[1:] > rows.start[:-1]]
    return np.sqrt(np.add.reduceat(np.square(rows.value, dtype=float), start)).astype(np.float32)
