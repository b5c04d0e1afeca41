"""Training from chunks."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

import taxokit
from taxokit.data.scaling import column_stats, merge_column_stats
from taxokit.matrices import as_rows
from tests import toy

X, y = toy.make(rows=700)
X, y = X[np.argsort(y)], np.sort(y)
X_new, y_new = toy.make(seed=1)


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr("taxokit.data.spill.SHARD_VALUES", 1000)


def chunks(*columns, size=60):
    return [tuple(c[at : at + size] for c in columns) for at in range(0, len(columns[1]), size)]


def as_texts(X):
    return [" ".join(f"w{column}" for column in row.nonzero()[0]) for row in X.toarray()]


def test_rows_sorted_by_class_are_learnt_on_every_backend(backend):
    model = taxokit.fit(iter(chunks(X, y)), tree=toy.TREE, backend=backend, epochs=1, batch_size=35)
    assert model.class_sizes.tolist() == [100] * 7
    assert model.classes.dtype.kind == "U"
    assert toy.accuracy(model, X_new[:70], y_new[:70]) > 0.95


@pytest.mark.parametrize("tree", [toy.TREE, None, "paths"])
def test_a_file_of_texts(tree, tmp_path):
    prefix = "top > " * (tree == "paths")
    lines = [f"{prefix}{label},{text}" for label, text in zip(y, as_texts(X), strict=True)]
    (tmp_path / "rows.csv").write_text("\n".join(["label,text", *lines]))
    model = taxokit.fit(tmp_path / "rows.csv", tree=tree, validation=(["w0"], [prefix + "cat"]))
    assert toy.accuracy(model, as_texts(X_new), np.char.add(prefix, y_new)) > 0.95


def test_several_labels_a_row_from_a_function():
    model = taxokit.fit(lambda: iter(chunks(*toy.multilabel())), tree=toy.TREE, epochs=6)
    rows, labels = toy.multilabel(seed=1)
    assert taxokit.metrics.micro_f1(labels, model.predict(rows)) > 0.9


def test_weights_are_relative_across_chunks_and_zero_hides_a_row():
    weight = np.select([y == "cat", y == "dog"], [0, 7], 1)
    model = taxokit.fit(chunks(X, y, weight), tree=toy.TREE)
    sizes = dict(zip(model.classes, model.class_sizes, strict=True))
    assert "cat" not in sizes
    assert (sizes["dog"], sizes["oak"]) == pytest.approx((350, 50))


@pytest.mark.parametrize("share", [0.1, 0.7])
def test_the_statistics_of_parts_merge_into_those_of_the_whole(share):
    rng = np.random.default_rng(0)
    table = (1000 + rng.normal(size=(90, 12))) * (rng.random((90, 12)) < share)
    table[:40, 3], table[:, 5], table[80:] = 0, 0, 0
    parts = np.split(table, [40, 47, 80])
    merged = merge_column_stats(column_stats(*as_rows(part)) for part in parts)
    whole = column_stats(*as_rows(table))
    for actual, expected in zip(merged, whole, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_memory_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr("taxokit.data.spill.SHARD_VALUES", 20_000)

    def peak(count):
        tracemalloc.start()
        # With more threads, the peak depends on when each lets go of its last job.
        chunks = (toy.make(2000, seed) for seed in range(count))
        taxokit.fit(chunks, tree=toy.TREE, epochs=1, threads=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(40) < 1.2 * peak(8)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "no row"),
        (X, "With no y"),
        (3, "With no y"),
        ([(X[:1], ["cat"]), (X[:1], ["cow"])], "In chunk 1.*'cow'"),
        ([(X[:1], ["cat"]), (sp.csr_array((1, 5)), ["cat"])], "In chunk 1: X has 5 columns"),
        (iter([(["a"], ["cat"])]), "read twice"),
    ],
)
def test_bad_chunks(source, message):
    with pytest.raises((TypeError, ValueError), match=message):
        taxokit.fit(source, tree=toy.TREE)
