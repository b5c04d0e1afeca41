"""A first fit has a second process compile the training steps."""

import subprocess
import sys

import pytest

import taxokit
from taxokit.registry import operations
from tests import toy

pytest.importorskip("numba")


@pytest.fixture
def helpers(monkeypatch):
    """The processes that start, when the backend says that it has yet to compile."""
    taxokit.fit(*toy.make(), toy.TREE, backend="numba")
    assert not operations("numba").would_compile()
    started = []

    class Recorded(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    monkeypatch.setattr(operations("numba"), "would_compile", lambda: True)
    return started


def test_the_helper_runs_to_its_end_and_changes_no_result(helpers):
    X, y = toy.make()
    alone, helped = (taxokit.fit(X, y, toy.TREE, backend="numba", threads=n) for n in (1, 2))
    assert [helper.returncode for helper in helpers] == [0]
    toy.assert_same(alone, helped, X)


def test_bad_input_stops_the_helper(helpers):
    with pytest.raises(ValueError, match="not in the taxonomy"):
        taxokit.fit(toy.make()[0], ["owl"] * 350, toy.TREE, backend="numba", threads=2)
    assert helpers[0].returncode not in (None, 0)


@pytest.mark.parametrize("executable", ["/opt/app/server", "/nowhere/python3"])
def test_a_program_with_no_python_to_start_fits_alone(helpers, monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)
    X, y = toy.make()
    assert toy.accuracy(taxokit.fit(X, y, toy.TREE, backend="numba", threads=2), X, y) > 0.9
    assert not helpers
