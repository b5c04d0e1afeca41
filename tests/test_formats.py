"""Files that released versions saved. They must open, whole, for ever: never write them again."""

import json
from pathlib import Path

import numpy as np
import pytest

import taxokit

FOLDER = Path(__file__).with_name("formats")


@pytest.mark.parametrize("kind", ["sparse", "dense", "thesis"])
@pytest.mark.parametrize("version", [1])
def test_a_released_file_gives_the_answers_that_it_gave(version, kind, backend):
    model = taxokit.load(FOLDER / f"{version}-{kind}.model", backend=backend)
    then = json.loads((FOLDER / f"{version}-{kind}.json").read_text())
    labels, p = model.predict_top(then["X"], k=2)
    assert labels.tolist() == then["labels"]
    np.testing.assert_allclose(p, then["p"], atol=1e-4)
    assert (len(model.taxonomy.edges), len(model.history)) == (then["edges"], then["epochs"])
