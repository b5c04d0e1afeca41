"""A step is cut into as many parts as the machine has cores, up to 64."""

import numpy as np
import pytest

import taxokit
from tests import toy

parts = pytest.importorskip("taxokit_numba.parts")

WIDE = [f"class {number}" for number in range(40)]


def problems():
    rng = np.random.default_rng(0)
    y = rng.integers(40, size=700)
    yield *toy.make(700), toy.TREE
    yield *toy.multilabel(700), toy.TREE
    yield np.eye(40)[y] + np.eye(40)[rng.permutation(y)] / 2, np.take(WIDE, y), {"top": WIDE}


@pytest.mark.parametrize("cores", [4, 16, 64])
@pytest.mark.parametrize("problem", list(problems()), ids=["one label", "multilabel", "wide"])
def test_any_number_of_parts_gives_the_same_weights(monkeypatch, cores, problem):
    def weights(backend, threads):
        method = taxokit.Method(rows_per_unit=2, merge=0, calibrated=False, batch_size=300)
        return taxokit.fit(
            *problem, backend=backend, threads=threads, method=method
        ).state.parameters.net[2]

    monkeypatch.setattr("os.cpu_count", lambda: cores)
    monkeypatch.setattr(parts, "usable_cores", lambda: cores)
    monkeypatch.setattr(parts, "ROWS_A_FURTHER_PART", 4)
    assert parts.count_parts(300) == cores
    for alone, threaded, expected in zip(
        weights("numba", 1), weights("numba", 3), weights("numpy", 1), strict=True
    ):
        np.testing.assert_array_equal(threaded, alone)
        np.testing.assert_allclose(alone, expected, rtol=0.01, atol=0.003)


def test_a_few_cores_of_a_large_machine_get_no_further_parts(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 128)
    monkeypatch.setattr(parts, "usable_cores", lambda: 2)
    assert parts.count_parts(8192) == 16
