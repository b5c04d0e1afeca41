"""``fit`` on rows that are on the device, against the same rows on the host."""

import numpy as np
import pytest
import scipy.sparse as sp

import taxokit
from taxokit.arrays import Sparse
from taxokit.testing.compare import assert_close
from tests.backends.cupy.test_fit import EDGES, Foreign, leave_free, sparse_on_device

ROWS = 150
LABELS = [f"class {row % 6}" for row in range(ROWS)]
OPTIONS = {"backend": "cupy", "epochs": 1, "width": 4, "batch_size": 50}


def matrix(kind):
    if kind == "strays":
        return matrix("dense") + np.float32(1e10) * np.eye(ROWS, 40, dtype=np.float32)
    rng = np.random.default_rng(0)
    X = rng.normal(1, 3, (ROWS, 40)) * (rng.random((ROWS, 40)) < (0.9 if kind == "dense" else 0.2))
    X[:, 15 if kind == "few columns" else 39 :], X[7] = 0, 0
    if kind == "unit":
        X /= np.linalg.norm(X, axis=1, keepdims=True).clip(1e-9)
    return np.float32(X)


def assert_same(model, expected, X):
    for name in ("ids", "scale", "mean"):
        assert_close(
            *(getattr(m.state.preprocessor.features, name) for m in (model, expected)), name
        )
    assert_close(*(m.predict_proba(X[:20]).toarray() for m in (model, expected)), "probabilities")


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("counts", "csr"),
        ("unit", "csr"),
        ("few columns", "dlpack"),
        ("dense", "dlpack"),
        ("dense", "csr"),
        ("strays", "csr"),
    ],
)
def test_only_a_sample_goes_to_the_host(ops, kind, form, monkeypatch):
    from taxokit_cupy import device

    monkeypatch.setattr("taxokit.data.sample.MOST_ROWS", 100)
    monkeypatch.setattr("taxokit.data.prototypes.MOST", 4)  # for each of the six classes
    X = matrix(kind)
    expected = taxokit.fit(X, LABELS, EDGES, **OPTIONS)
    given = sparse_on_device(sp.csr_array(X)) if form == "csr" else Foreign(ops.upload(X))
    shapes, real = [], device.download
    monkeypatch.setattr(device, "download", lambda a: shapes.append(np.shape(a)) or real(a))
    take = Sparse.take

    def take_labels(self, rows):
        assert (self.value == 1).all() or self.n_rows <= 6 * 4, "rows were taken on the host"
        return take(self, rows)

    monkeypatch.setattr(Sparse, "take", take_labels)
    model = taxokit.fit(given, LABELS, EDGES, **OPTIONS)
    standardised = ROWS * model.state.preprocessor.features.size
    assert (ROWS + 1,) in shapes
    assert not {X.shape, (X.size,), (np.count_nonzero(X),), (standardised,)} & set(shapes)
    assert (len(model.state.preprocessor.features.mean) > 0) == (kind in ("dense", "strays"))
    assert_same(model, expected, X)


class OwnLoss(taxokit.Softmax):
    """A subclass runs on the host."""


@pytest.mark.parametrize("case", ["unsorted", "own loss", "zero weight", "no room"])
def test_rare_cases_go_through_the_host(ops, case, monkeypatch):
    X, options = sp.csr_array(matrix("counts")), dict(OPTIONS)
    if case == "unsorted":
        for part in (X.indices, X.data):
            part[:2] = part[1::-1].copy()
        X.has_sorted_indices = X.has_canonical_format = False
    elif case == "own loss":
        options["loss"] = OwnLoss()
    elif case == "zero weight":
        options["sample_weight"] = np.arange(ROWS) % 5
    else:
        leave_free(ops, 60 * X.nnz, monkeypatch)
    model = taxokit.fit(sparse_on_device(X), LABELS, EDGES, **options)
    assert_same(model, taxokit.fit(X, LABELS, EDGES, **options), X)
