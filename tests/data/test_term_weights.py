"""In long rows, a word that any class may have counts for less than one that names a subject."""

import numpy as np
import pytest
import scipy.sparse as sp

import taxokit
from taxokit.data.in_memory import read_dataset
from taxokit.data.term_weights import with_term_weights
from taxokit.features import row_lengths
from taxokit.methods import SPARSE
from taxokit.run import Run
from taxokit.training.problem import held_out

CLASSES, ROWS = 8, 400
TOPICAL, ANYWHERE = slice(0, 8), slice(8, 16)


def documents(filler=800):
    """A class's own word and one of eight others, which are as common, among filler."""
    rng = np.random.default_rng(0)
    y = np.arange(ROWS) % CLASSES
    eye = np.eye(CLASSES)
    X = np.hstack([eye[y], eye[rng.permutation(y)], rng.random((ROWS, filler)) < 0.05])
    return sp.csr_array(X / np.linalg.norm(X, axis=1, keepdims=True), dtype=np.float32), y


def scales(model):
    return model.state.preprocessor.features.scale


@pytest.mark.parametrize("chunked", [False, True])
def test_a_subjects_word_outweighs_one_as_common(chunked):
    X, y = documents()
    given = ([(X, y)], None) if chunked else (X, y)
    model = taxokit.fit(*given, {"top": list(range(CLASSES))}, epochs=1)
    assert scales(model)[TOPICAL].min() > 2 * scales(model)[ANYWHERE].max()


def test_short_rows_are_left_alone():
    assert (scales(taxokit.fit(*documents(filler=300))) == 1).all()


def test_training_rows_are_scaled_as_new_ones_and_no_judge_is_held_out(backend):
    (X, y), run = documents(), Run(backend, 1)
    before = read_dataset(X, y, None, run)
    after = with_term_weights(before, run)
    (examples,) = after.shards
    new = after.preprocessor.features.read(X)
    np.testing.assert_allclose(examples.on_host(run.ops).rows.value, new.value, rtol=1e-5)

    held, _ = held_out(examples, after, SPARSE, run)
    assert len(held) == ROWS // 8
    y[held] = (y[held] + 1) % CLASSES
    again = with_term_weights(read_dataset(X, y, None, run), run)
    np.testing.assert_array_equal(*(d.preprocessor.features.scale for d in (after, again)))


def test_a_word_that_an_update_brings_has_a_neutral_weight():
    X, y = documents()
    model = taxokit.fit(X, y)
    model.partial_fit(sp.hstack([X[:8], np.full((8, 1), 0.1)], "csr"), y[:8])
    assert scales(model)[-1] == 1


def test_trimmed_rows_are_about_as_long_as_new_ones():
    (X, y), run = documents(filler=4000), Run("numpy", 1)
    X.data *= np.random.default_rng(0).random(X.nnz, np.float32)
    after = with_term_weights(read_dataset(X, y, None, run), run)
    old, new = after.shards[0].rows, after.preprocessor.read(X, run.ops, 1).rows
    assert after.barred.size
    assert row_lengths(old).mean() == pytest.approx(row_lengths(new).mean(), abs=0.005)
    assert row_lengths(old).mean() < 0.99
