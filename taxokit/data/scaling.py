"""Measures the training rows' columns, and chooses how to scale them."""

from collections.abc import Callable, Iterable

import numpy as np

from taxokit.arrays import Array, Sparse, pieces
from taxokit.data.table import COMMON, KNOTS, MIDDLE, Profile, Table, even_knots
from taxokit.features import ColumnStats, Features, keep, row_lengths
from taxokit.graphs.sets import distinct

DENSE_SHARE = 1 / 3
"""Input is a table when this share of the values in its used columns are not zero."""

FEW_ROWS = 10
LEAST_COUNT = 3
"""A table's rare column with fewer values could only be learnt by heart."""

MOST_FACTOR = 1.25
"""On a feature that tells classes apart. With more, one stray word of a large class decides a row.
Scales above it include the features' rarity."""

type Scaling = tuple[Features, Table | None]


def column_stats(rows: Sparse, columns: int) -> ColumnStats:
    """Measure rows on the host."""
    rows = keep(rows, rows.value)
    if 0 < columns <= len(rows.index):
        counts: Array = sum(
            np.bincount(rows.index[at], minlength=columns) for at in pieces(len(rows.index))
        )
        ids = np.flatnonzero(counts)
        counts = counts[ids]
    else:
        ids, counts = np.unique(rows.index, return_counts=True)
    return ColumnStats(rows.n_rows, columns, ids, counts, float(row_lengths(rows).max(initial=0)))


def merge_column_stats(parts: Iterable[ColumnStats]) -> ColumnStats:
    """The statistics of all the rows of some parts."""
    rows, columns, longest = 0, 0, 0.0
    ids: Array = np.zeros(0, np.int64)
    counts: Array = np.zeros(0)
    for part in parts:
        ids, at = np.unique(np.append(ids, part.ids), return_inverse=True)
        counts = np.bincount(at, np.append(counts, part.counts))
        rows, columns, longest = rows + part.rows, part.columns, max(longest, part.longest)
    return ColumnStats(rows, columns, ids, counts, longest)


def choose_scaling(
    stats: ColumnStats, sample: Sparse, best: Callable[[list[Scaling]], Scaling]
) -> Scaling:
    """Where the values leave it in doubt, ``best`` gets the options, with the likeliest first."""
    rows, columns, ids, counts, longest = stats
    # A few rows fill the columns that they use, however sparse they are.
    density = counts.sum() / rows / (len(ids) if rows >= FEW_ROWS else columns)
    head = sample.between(0, max(200, int(np.searchsorted(sample.start, 2**14))))
    words: Scaling = word_features(stats, head), None
    if density < DENSE_SHARE and (rows < FEW_ROWS or _is_words(stats, head, density)):
        return words
    profile = Profile(stats, sample)
    numeric, kept = ~profile.indicator, profile.common | (counts >= LEAST_COUNT)
    if not kept.any():
        return words
    has_outliers = profile.has_outliers or longest / 10 >= row_lengths(sample).max(initial=0)
    has_indicators = bool(numeric.any() and profile.share[~numeric].sum() >= 0.5)

    def table(faint: bool, quantiles: bool) -> Scaling:
        if faint or quantiles or has_outliers or not profile.common.all():
            scale, usual, *rest = (each[kept] for each in profile.scaling(faint, quantiles))
            return dense_features(columns, ids[kept], scale, usual), Table(*rest)
        # Plain standardising, which backends can do themselves.
        scale = np.float32(1 / np.where(profile.spread > 1e-30, profile.spread, np.inf))
        return dense_features(columns, ids, scale, np.float32(profile.mean)), None

    linear = first = table(has_indicators, quantiles=False)
    if profile.is_heavy:  # a tail may hide the signal or, if the rest is normal, be it
        ranked = table(has_indicators, quantiles=True)
        first = best([ranked, linear] if profile.is_skewed else [linear, ranked])
    tables = [first, table(False, first is not linear)] if has_indicators else [first]
    if density >= DENSE_SHARE and numeric.any() and not has_indicators:
        return first
    has_numbers = (counts[numeric] >= DENSE_SHARE * rows).any() and not _is_unit(head)
    return best([*tables, words] if has_numbers or density >= DENSE_SHARE else [words, *tables])


def _is_words(stats: ColumnStats, sample: Sparse, density: float) -> bool:
    """Whether a sparse matrix is so like word counts or tf-idf that no trial is needed.

    A table's rare columns are indicators, and its common ones vary. Words vary however rare.
    """
    _, index, value = sample
    count, share = len(stats.ids), stats.counts / stats.rows
    feature, size, least = np.searchsorted(stats.ids, index), np.abs(value), np.full(count, np.inf)
    np.minimum.at(least, feature, size.astype(float))
    larger = np.bincount(feature, size > least[feature], count)
    counted = (value == size.round()).all() or _is_unit(sample)
    rare = (share < (COMMON if counted else COMMON / 5)) | (stats.counts <= LEAST_COUNT)
    numeric = share[~rare & (2 * larger > np.bincount(feature, minlength=count))]
    if not len(numeric):
        return density < DENSE_SHARE / 2
    few_full = numeric[numeric > 0.5].sum() < share.sum() / 3 and (counted or numeric.max() < 0.9)
    varied = distinct(feature[rare[feature] & (size > least[rare].min(initial=np.inf))])
    return bool(few_full and len(varied) > 2 * np.sum(numeric >= COMMON))


def _is_unit(rows: Sparse) -> bool:
    lengths = row_lengths(rows)
    return 2 * int(np.count_nonzero(np.abs(lengths - 1) < 0.01)) > len(lengths)


def word_features(stats: ColumnStats, sample: Sparse | None, scaled: bool = True) -> Features:
    """Unit rows are taken to be weighted already, and so are rows of which there is no sample."""
    ones, weighted = np.ones(len(stats.ids), np.float32), sample is None or _is_unit(sample)
    scale = ones if weighted else inverse_frequencies(stats.rows, stats.counts)
    return sparse_features(stats.columns, stats.ids, scale, scaled)


def inverse_frequencies(rows: float, counts: Array) -> Array:
    return (1 + np.log((1 + rows) / (1 + counts))).astype(np.float32)


def dense_features(columns: int, ids: Array, scale: Array, mean: Array) -> Features:
    ids = ids[: len(ids) * (len(ids) < columns)].astype(np.int32)
    # A constant column is not centred: the difference could overflow, and inf times 0 is NaN.
    return Features(columns, ids, scale, mean * (scale > 0), False)


def sparse_features(columns: int, ids: Array, scale: Array, unit: bool) -> Features:
    none = np.zeros(0, np.float32)
    if 2 * len(ids) < columns:
        return Features(columns, ids.astype(np.int32), scale, none, unit)
    by_column = np.zeros(columns, np.float32)
    by_column[ids] = scale
    return Features(columns, np.zeros(0, np.int32), by_column, none, unit)


def more_words(old: Features, stats: ColumnStats, rows_before: float) -> Features:
    """The features with those that more rows bring. The old ones keep their scaling."""
    used, scale = old.used[old.scale > 0], old.scale[old.scale > 0]
    ids = distinct(np.append(used, stats.ids))
    scales = np.ones(len(ids), np.float32)
    if scale.max(initial=0) > MOST_FACTOR:
        rarity = inverse_frequencies(rows_before + stats.rows, stats.counts)
        scales[np.searchsorted(ids, stats.ids)] = rarity
    scales[np.searchsorted(ids, used)] = scale
    return sparse_features(stats.columns, ids, scales, old.unit)


def fits(features: Features, stats: ColumnStats, rows: Sparse) -> bool:
    """Whether plain standardising suits more rows: they have no new column and no stray value."""
    if (
        stats.columns > features.columns
        or not np.isin(stats.ids, features.used[features.scale > 0]).all()
    ):
        return False
    sizes = np.abs(features.transform(rows).value.reshape(rows.n_rows, -1)[:, :-1])
    return bool(sizes.max() * len(features.mean) ** 0.5 < KNOTS)


def more_columns(old: Scaling, stats: ColumnStats, sample: Sparse) -> Scaling:
    """A table with the columns that more rows bring. One that was constant starts afresh."""
    features, table = old
    varied, scale = features.scale > 0, features.scale
    if table is None:
        knots = even_knots(features.mean, 1 / np.where(varied, scale, 1))
        table = Table(knots, np.full(len(scale), MIDDLE, np.float32))
        scale = np.float32(varied * len(scale) ** -0.5)
    sources = (features.used[varied], stats.ids, features.used[~varied])
    ids, at = np.unique(np.concatenate(sources), return_index=True)
    new = Profile(stats, sample).scaling(faint=True)
    scale, mean, *merged = (
        np.concatenate([then[varied], now, then[~varied]])[at]
        for then, now in zip((scale, features.mean, *table), new, strict=True)
    )
    return dense_features(stats.columns, ids, scale, mean), Table(*merged)
