"""Measures, checks and scales a user's rows on the device, so that rows there stay there."""

import weakref
from typing import Any, NamedTuple

import numpy as np

from taxokit import arrays
from taxokit import features as on_host
from taxokit.arrays import Array, Sparse, map_arrays, offsets, size_of
from taxokit.features import ColumnStats, Features, Splines
from taxokit_cupy import device
from taxokit_cupy.kernels import WARP
from taxokit_cupy.launches import launch
from taxokit_cupy.matrices import Uploaded, on_device, opened
from taxokit_cupy.pattern import by_leaf, can_sort

MAX_COLUMNS = 2**26
"""The tables here have a place for every column, used or not. The host's need none."""

MAX_TABLE = 2**16
"""Features. The kernels for a table look at every one in every row, however sparse."""

STAGED_BYTES = 256
"""Free for each stored value: for it, its entries of the shortcut, and the sorts that find them."""

LEAST_READ = 2**12
"""The host scales one row of fewer values sooner than the device could be asked to."""

_kept_features: dict[tuple[int, ...], Features] = {}


class Source(NamedTuple):
    """Column indices are in ``narrow`` or in ``wide``. A dense matrix has neither."""

    start: Array  # int64 (rows + 1)
    narrow: Array  # int32
    wide: Array  # int64
    value: Array  # float32


def read(features: Features, X: Any) -> Sparse | None:
    inside = opened(X)
    if inside is None:
        return None
    shape = (X.n_rows, features.columns) if isinstance(X, Sparse) else tuple(X.shape)
    if shape[1:] != (features.columns,) or not (rows := shape[0]):
        return None
    values = inside.value if isinstance(inside, Sparse) else inside
    if isinstance(values, np.ndarray) and rows == 1 and values.size < LEAST_READ:
        return None
    if not _suits(inside, rows, rows * len(features.mean)):
        return None

    source, features = _source(inside, shape), _uploaded(features)
    sizes, bad = device.empty(rows + 1, np.int64), device.zeros(1, np.int32)
    launch("check_rows", rows, WARP, features, source, sizes, bad)
    if device.download(bad)[0]:
        return None
    kernel = "standardise_rows" if len(features.mean) else "scale_rows"
    return _new_rows(device.cumsum(sizes), kernel, features, source)


def read_table(features: Features, splines: Splines, X: Any) -> Sparse | None:
    if features.size > MAX_TABLE:
        return None
    ones, none = np.ones_like(features.scale), np.zeros(0, np.float32)
    plain = Features(features.columns, features.ids.copy(), ones, none, False)  # freed together
    if (rows := read(plain, X)) is None:
        return None
    count = rows.n_rows
    if 16 * (count * np.count_nonzero(splines.blank) + len(rows.index)) > device.free_bytes():
        return None
    given = [map_arrays(device.upload, each) for each in (splines, features.scale, rows)]
    sizes = device.empty(count + 1, np.int64)
    launch("count_splined", count, WARP, *given, sizes)
    return _new_rows(device.cumsum(sizes), "spline_rows", *given)


def stage(X: Any) -> Any:
    """Rows stay on the host where they might leave the model too little room, to be streamed."""
    if isinstance(X, Sparse) or on_device(X) or (inside := opened(X)) is None:
        return X
    stored = len(inside.value) if isinstance(inside, Sparse) else inside.size
    if not stored or stored * STAGED_BYTES > device.free_bytes() or len(X.shape) != 2:
        return X
    if not _suits(inside, X.shape[0], 0):
        return X
    uploaded = map_arrays(device.upload, inside)
    return Uploaded(tuple(X.shape), *uploaded) if isinstance(inside, Sparse) else uploaded


def survey(X: Any) -> ColumnStats | None:
    if not on_device(X) or len(X.shape) != 2:
        return None
    count, columns = X.shape
    if columns > MAX_COLUMNS or not can_sort(columns):
        return None
    ids, mean = np.zeros(0, np.int32), np.zeros(0, np.float32)
    rows = read(Features(columns, ids, np.ones(columns, np.float32), mean, False), X)
    if rows is None or not can_sort(len(rows.index)):
        return None

    by_column = by_leaf(rows, columns, np.zeros(count, np.int32), np.ones(count, np.float32))
    counts = np.diff(by_column.start)
    used = np.flatnonzero(counts)
    squares = device.empty(count, np.float64)
    launch("square_lengths", count, WARP, map_arrays(device.upload, rows), squares)
    return ColumnStats(count, columns, used, counts[used], device.download(squares).max() ** 0.5)


def trim(rows: Sparse, floor: float) -> Sparse:
    if isinstance(rows.index, np.ndarray) or not len(rows.index):
        return on_host.trim(map_arrays(device.download, rows), floor)
    least, count = device.upload(on_host.least_kept(rows.start, floor)), rows.n_rows
    rows, sizes = map_arrays(device.upload, rows), device.empty(count + 1, np.int64)
    launch("count_kept", count, WARP, rows, least, sizes)
    return _new_rows(device.cumsum(sizes), "trim_rows", rows, least)


def take(rows: Sparse, chosen: Array) -> Sparse:
    if isinstance(rows.index, np.ndarray):
        return rows.take(chosen)
    first = rows.start[chosen]
    start = offsets(rows.start[chosen + 1] - first)
    return _new_rows(start, "take_rows", rows._replace(start=device.upload(first)))


def fingerprints(rows: Sparse) -> Array:
    if isinstance(rows.index, np.ndarray):
        return arrays.fingerprints(rows)
    hashes = device.empty(rows.n_rows, np.int64)
    launch("hash_rows", rows.n_rows, WARP, map_arrays(device.upload, rows), hashes)
    return device.download(hashes).view(np.uint64)


def _uploaded(features: Features) -> Features:
    """They can be larger than a batch of rows, so their copy is kept for as long as they live."""
    key = device.current(), *map(id, (features.ids, features.scale, features.mean))
    if (kept := _kept_features.get(key)) is None:
        kept = _kept_features[key] = map_arrays(device.upload, features)
        for array in (features.ids, features.scale, features.mean):
            weakref.finalize(array, _kept_features.pop, key, None)
    return features._replace(ids=kept.ids, scale=kept.scale, mean=kept.mean)


def _new_rows(start: Array, kernel: str, *arguments: Any) -> Sparse:
    """The rows that a kernel writes at these offsets, which come back on the host."""
    bounds = device.download(start)
    index, value = (device.empty(int(bounds[-1]), dtype) for dtype in (np.int32, np.float32))
    launch(kernel, len(bounds) - 1, WARP, *arguments, Sparse(device.upload(start), index, value))
    device.finish()  # other threads may read them, from other streams
    return Sparse(bounds, index, value)


def _suits(inside: Sparse | Array, rows: int, filled: int) -> bool:
    """Whether the kernels can take these arrays, and leave room for a model and its search."""
    values: Array = inside
    if isinstance(inside, Sparse):
        values = inside.value
        if inside.start.shape != (rows + 1,) or values.shape != inside.index.shape:
            return False
    real = values.dtype.kind in "biuf" and values.dtype.isnative and values.dtype.itemsize <= 8
    stored = values.nbytes // max(values.dtype.itemsize, 1)
    return real and 2 * (size_of(inside) + 12 * max(stored, filled)) <= device.free_bytes()


def _source(inside: Sparse | Array, shape: tuple[int, ...]) -> Source:
    def put(array: Array, dtype: type) -> Array:
        return device.cast(device.upload(array), dtype)

    narrow, wide = device.empty(0, np.int32), device.empty(0, np.int64)
    if not isinstance(inside, Sparse):
        inside = Sparse(np.arange(shape[0] + 1) * shape[1], narrow, inside)
    if inside.index.dtype == np.int32:
        narrow = device.upload(inside.index)
    else:
        wide = put(inside.index, np.int64)
    value = put(inside.value, np.float32).reshape(-1)
    return Source(put(inside.start, np.int64), narrow, wide, value)
