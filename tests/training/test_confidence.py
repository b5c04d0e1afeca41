"""Probabilities on rows as people have them: repeated, few, or from another domain."""

import numpy as np
import pytest

import taxokit
from taxokit.arrays import Sparse
from taxokit.data.dataset import Examples
from taxokit.data.repeats import merge_repeats
from taxokit.metrics import calibration_error
from taxokit.registry import operations
from taxokit.text import Vocabulary
from tests import toy

(X, y), (X_NEW, Y_NEW) = toy.texts(4000), toy.texts(6000, seed=1)
COUNTS = np.random.default_rng(0).zipf(1.8, len(y)).clip(max=500)
LOG = np.random.default_rng(0).permutation(np.arange(len(y)).repeat(COUNTS))


def fit(*data, **options):
    return taxokit.fit(*data, tree=toy.GROUPED, **options)


def best(model, rows):
    labels, p = model.predict_top(rows, 1)
    return labels[:, 0], p[:, 0]


@pytest.fixture(scope="module")
def clean():
    return fit(X, y)


@pytest.mark.parametrize("form", ["texts", "matrix", "chunks", "validation"])
def test_repeated_rows_do_not_make_new_ones_seem_sure(form, monkeypatch):
    monkeypatch.setattr("taxokit.data.spill.SHARD_VALUES", 100_000)
    rows, new = X[LOG], X_NEW
    if form == "matrix":
        vocabulary, matrix = Vocabulary.learn(X)
        rows, new = matrix[LOG], vocabulary.transform(X_NEW)
    if form == "chunks":
        model = fit([(rows[at::5], y[LOG][at::5]) for at in range(5)])
    elif form == "validation":
        model = fit(rows[4000:], y[LOG][4000:], validation=(rows[:4000], y[LOG][:4000]))
    else:
        model = fit(rows, y[LOG])
    labels, p = best(model, new)
    assert abs(p.mean() - np.mean(labels == Y_NEW)) < 0.06
    assert calibration_error(Y_NEW, model.predict_top(new, 1)) < 0.08


def test_counts_as_weights_learn_as_repeats_do():
    repeated, weighted = fit(X[LOG], y[LOG]), fit(X, y, sample_weight=COUNTS)
    assert abs(toy.accuracy(repeated, X_NEW, Y_NEW) - toy.accuracy(weighted, X_NEW, Y_NEW)) < 0.01
    sizes = repeated.class_sizes / len(LOG), weighted.class_sizes / len(y)
    np.testing.assert_allclose(*sizes, rtol=1e-4)


def test_one_huge_weight_costs_nothing(clean):
    heavy = fit(X, y, sample_weight=np.where(np.arange(len(y)) == 7, 1e12, 1))
    assert toy.accuracy(heavy, X_NEW, Y_NEW) > toy.accuracy(clean, X_NEW, Y_NEW) - 0.01
    assert (heavy.predict(X) == y).all()


def test_class_weights_keep_their_full_size_and_counts_do_not():
    ops, ones = operations("numpy"), np.ones(len(y), np.float32)
    rows, labels = (Sparse(np.arange(len(y) + 1), np.int32(at), ones) for at in (range(len(y)), y))
    by_class = np.where(y < 6, 10, 1)
    merged = merge_repeats(Examples(rows, labels, by_class / 3), ops)
    np.testing.assert_allclose(merged.weight, by_class, rtol=1e-5)
    assert merge_repeats(Examples(rows, labels, COUNTS), ops).weight.max() < 10 < COUNTS.max()


@pytest.mark.parametrize("multilabel", [False, True])
def test_with_nothing_to_calibrate_on_no_answer_is_sure(backend, multilabel):
    first = np.unique(y, return_index=True)[1]
    labels = y[first, None].tolist() if multilabel else y[first]
    model = fit(X[first], labels, backend=backend, epochs=20)
    assert 0.3 < best(model, X_NEW[:200])[1].max() < 0.8


@pytest.mark.parametrize(("classes", "sure"), [(700, True), (5000, False)])
def test_no_answer_is_sure_if_most_rows_are_alone_in_their_class_among_many_more(classes, sure):
    common, labels = toy.texts(500, classes=5, noise=0)
    rare = [f"{toy.word(30_000 + at)} {toy.word(40_000 + at)}" for at in range(600)]
    model = taxokit.fit([*common, *rare], [*labels, *range(5, 605)], {-1: range(classes)})
    assert (best(model, toy.texts(200, seed=1, classes=5, noise=0)[0])[1].max() >= 0.8) == sure


@pytest.mark.parametrize("multilabel", [False, True])
def test_text_that_belongs_nowhere_is_not_sure(multilabel):
    rows, labels = toy.texts(4000, noise=0)
    model = fit(rows, labels[:, None].tolist() if multilabel else labels)
    unknown = [" ".join(toy.word(50_000 + 3 * at + i) for i in range(3)) for at in range(240)]
    one_known = [f"{toy.word(at)} {rest}" for at, rest in enumerate(unknown)]
    from_one_row = [text.split()[-1] for text in rows[:300]]
    assert np.mean(best(model, toy.texts(500, seed=1, noise=0)[0])[1] >= 0.8) > 0.4
    assert np.mean(best(model, unknown + one_known + from_one_row)[1] >= 0.8) < 0.005


def test_rows_far_longer_than_the_training_rows_are_not_all_unsure(clean):
    rng, own = np.random.default_rng(0), [X_NEW[label == Y_NEW] for label in range(60)]
    pages = [" ".join([*rng.choice(own[label], 2), *rng.choice(X_NEW, 5)]) for label in Y_NEW[:999]]
    labels, p = best(clean, pages)
    assert abs(p.mean() - np.mean(labels == Y_NEW[:999])) < 0.15


def test_twins_with_other_labels_are_damped_together_after_copies_merge():
    column, label = np.int32([0, 0, 0, 1, 2, 3, 3]), np.int32([1, 1, 1, 1, 2, 2, 3])
    ones = np.ones(7, np.float32)
    rows, labels = (Sparse(np.arange(8), at, ones) for at in (column, label))
    weight = np.float32([1, 1, 1, 1, 1, 30, 10])
    merged = merge_repeats(Examples(rows, labels, weight), operations("numpy"))
    assert merged.rows.index.tolist() == [0, 1, 2, 3, 3]
    assert merged.weight[3] == pytest.approx(3 * merged.weight[4])
    assert merged.weight[3] < 10
