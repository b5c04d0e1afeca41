"""Gives a trained model the features that new rows bring."""

from typing import Any

import numpy as np

from taxokit.arrays import Array, Sparse, map_arrays
from taxokit.features import (
    Features,
    Survey,
    dense_features,
    inverse_frequencies,
    sparse_features,
    standardise,
    survey_rows,
)
from taxokit.graphs.sets import distinct, locate
from taxokit.inputs.matrices import as_rows, check_names
from taxokit.inputs.reader import Reader
from taxokit.training.task import Run


def widen(
    reader: Reader, X: Any, names: list[str] | None, rows_before: float, run: Run
) -> tuple[Reader, Array, Sparse]:
    """A reader that knows X's features too, each feature's old number or -1, and X's rows."""
    old, text = reader.features, reader.text
    check_names(names, reader.names)
    if text is not None:
        text, X = text.extended(X, run.threads)
    rows, columns = as_rows(run.ops.download(X))
    if not rows.n_rows:
        raise ValueError("X has no rows.")
    if columns < old.columns:
        raise ValueError(
            f"X has {columns:,} columns, but the model has {old.columns:,}. New ones go at the end."
        )
    survey = survey_rows(rows, columns)
    features = _dense(old, survey) if len(old.mean) else _sparse(old, survey, rows_before)
    known, number = locate(_columns(features), _columns(old))
    number = np.where(known, number, -1)
    if len(old.mean):
        number = np.append(number, len(old.mean))  # the constant feature
    reader = Reader(names or reader.names, text, features, reader.floor)
    return reader, number, map_arrays(run.ops.download, reader.scale(rows, run.ops))


def _columns(features: Features) -> Array:
    return features.ids if len(features.ids) else np.arange(len(features.scale))


def _sparse(old: Features, survey: Survey, rows_before: float) -> Features:
    used, scale = _columns(old)[old.scale > 0], old.scale[old.scale > 0]
    ids = distinct(np.append(used, survey.ids))
    scales = np.ones(len(ids), np.float32)
    if (scale != 1).any():
        rarity = inverse_frequencies(rows_before + survey.rows, survey.counts)
        scales[np.searchsorted(ids, survey.ids)] = rarity
    scales[np.searchsorted(ids, used)] = scale
    return sparse_features(survey.columns, ids, scales, old.unit)


def _dense(old: Features, survey: Survey) -> Features:
    used = _columns(old)
    ids = distinct(np.append(used, survey.ids))
    scale, mean = np.zeros((2, len(ids)), np.float32)
    if len(survey.ids):
        new = np.searchsorted(ids, survey.ids)
        scale[new], mean[new] = standardise(survey)
    # Rows shrink with the root of the number of features, which the old ones must not feel.
    varied = old.scale > 0  # a column that was constant starts afresh
    kept = np.searchsorted(ids, used[varied])
    scale[kept], mean[kept] = old.scale[varied] * np.sqrt(len(ids) / len(used)), old.mean[varied]
    return dense_features(survey.columns, ids, scale, mean)
