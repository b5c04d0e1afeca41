"""The group ``Input``, against the core and against the same on a dense table."""

import numpy as np
import pytest
import scipy.sparse as sp

from taxokit.arrays import Sparse, fingerprints, map_arrays
from taxokit.data.scaling import column_stats, dense_features
from taxokit.data.table import Profile, Table
from taxokit.features import TRIMMED, Features
from taxokit.registry import operations
from taxokit.testing.cases import build
from taxokit.testing.compare import assert_close, assert_identical
from taxokit.testing.runs import row_forms
from taxokit.testing.strategies import for_recipes


def sparse(X):
    return Sparse.of(sp.csr_array(X))


def ragged_rows():
    """Unit rows from empty to long. The last column is unused."""
    sizes = np.array([0, 1, 5, 0, 40, 2000, 0])
    X = np.random.default_rng(0).normal(size=(7, 2001)) * (np.arange(2001) < sizes[:, None])
    return (X / np.linalg.norm(X, axis=1, keepdims=True).clip(min=1e-30)).astype(np.float32)


@pytest.mark.parametrize("size", [0.3, 30])
@for_recipes(4)
def test_read_gives_what_the_core_would_or_declines(backend, size, recipe):
    ops, rows = operations(backend), build(recipe).data.rows
    if "read" not in ops.own:
        pytest.skip(f"{backend} leaves reading to the core")
    X = rows._replace(value=np.tanh(rows.value) * np.float32(size)).to_scipy(recipe.features)
    none = np.zeros(0, np.float32)
    scale = np.arange(recipe.features, dtype=np.float32) % 3
    features = Features(recipe.features, none.astype(np.int32), scale, none, unit=True)
    if (read := ops.read(features, X)) is not None:
        read, expected = map_arrays(ops.download, read), features.read(X)
        assert_identical(read._replace(value=none), expected._replace(value=none), "rows")
        assert_close(read.value, expected.value, "values")
    X.data[-1:] = np.nan
    assert not X.nnz or ops.read(features, X) is None


@pytest.mark.parametrize("quantiles", [False, True])
def test_read_table_gives_what_the_core_would(backend, quantiles):
    """Heavy tails, counts, one-hot columns and an unused one, with values beyond the knots."""
    ops, rng = operations(backend), np.random.default_rng(0)
    if "read_table" not in ops.own:
        pytest.skip(f"{backend} leaves tables to the core")
    parts = rng.lognormal(0, 2, (90, 5)), rng.poisson(1, (90, 3)), np.zeros((90, 1))
    X = np.hstack([*parts, np.eye(30)[np.arange(90) % 30]]).astype(np.float32)
    seen = sparse(X[:60])
    stats = column_stats(seen, X.shape[1])
    scale, usual, *rest = Profile(stats, seen).scaling(True, quantiles)
    features, table = dense_features(X.shape[1], stats.ids, scale, usual), Table(*rest)
    X[-1], X[-2], X[-3] = 0, -1e9, 1e9
    read = map_arrays(ops.download, ops.read_table(features, table.splines(features), X))
    expected = table.transform(features, sparse(X))
    assert_identical(read._replace(value=expected.value), expected, "rows")
    assert_close(read.value, expected.value, "values")
    X[0, 0] = np.nan
    assert ops.read_table(features, table.splines(features), X) is None


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_stage_keeps_the_matrix(backend, form):
    ops, X = operations(backend), ragged_rows()
    assert_identical(sparse(ops.download(ops.stage(form(X)))), sparse(X), "matrix")


def test_survey_describes_the_columns_or_declines(backend):
    ops, X = operations(backend), ragged_rows() * np.arange(7, dtype=np.float32)[:, None]
    if (stats := ops.survey(ops.upload(X))) is None:
        pytest.skip(f"{backend} leaves the survey of a dense upload to the core")
    used, stored = X[:, :-1].astype(float), X[:, :-1] != 0
    assert (stats.rows, stats.columns) == X.shape
    assert stats.ids.tolist() == list(range(used.shape[1]))
    assert stats.counts.tolist() == stored.sum(axis=0).tolist()
    assert stats.longest == pytest.approx(np.linalg.norm(used, axis=1).max(), rel=1e-5)
    X[2, 1] = np.nan
    assert ops.survey(ops.upload(X)) is None


@pytest.mark.parametrize("chosen", [[5, 0, 2, 2, 4], [3], []], ids=["repeated", "empty", "none"])
def test_take_gives_the_chosen_rows_in_order(backend, chosen):
    ops, X, chosen = operations(backend), ragged_rows(), np.array(chosen, int)
    for rows in row_forms(ops, sparse(X), X.shape[1]):
        taken = ops.take(rows, chosen)
        assert_identical(map_arrays(ops.download, taken), sparse(X[chosen]), "taken")
        assert_identical(map_arrays(ops.download, rows), sparse(X), "rows")


@pytest.mark.parametrize("floor", [0.035, 0.3])
def test_trim_drops_what_is_below_the_floor_and_small_for_its_row(backend, floor):
    ops, X = operations(backend), ragged_rows()
    sizes = np.count_nonzero(X, axis=1, keepdims=True)
    kept = (np.abs(X) >= floor) | (np.square(X) * sizes >= TRIMMED)
    assert 0 < kept.sum() < sizes.sum()
    for rows in row_forms(ops, sparse(X), X.shape[1]):
        assert_identical(map_arrays(ops.download, ops.trim(rows, floor)), sparse(X * kept), "rows")


def test_fingerprints_are_the_cores_and_tell_rows_apart(backend):
    ops, X = operations(backend), ragged_rows()[[5, 0, 2, 4, 5, 3]]
    for rows in row_forms(ops, sparse(X), X.shape[1]):
        found = ops.fingerprints(rows)
        assert_identical(found, fingerprints(sparse(X)), "fingerprints")
        assert len(set(found.tolist())) == 4
