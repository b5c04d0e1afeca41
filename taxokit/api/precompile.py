"""Shares the compiling of a first fit with a second process, through the backend's cache."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from taxokit import registry
from taxokit.data.dataset import Dataset
from taxokit.data.in_memory import read_dataset
from taxokit.methods import Method
from taxokit.model.beam import BEAM
from taxokit.run import Run
from taxokit.training.trainer import train
from taxokit.training.validation import best_places

TOY = Method(calibrated=False, epochs=1)


@contextmanager
def compiling_ahead(run: Run) -> Iterator[None]:
    """While the block reads the input, another process compiles the training steps.

    If that fails, this one compiles them when it gets there.
    """
    # In a frozen or embedded program, the executable is not Python.
    python = shutil.which(sys.executable or "") or ""
    is_python = Path(python).name.lower().startswith("python")
    if run.threads < 2 or not is_python or not run.ops.would_compile():
        yield
        return
    command, quiet = [python, "-P", "-m", __name__, run.backend], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as helper:
        try:
            yield
            _search_toy(run)
            helper.wait()
        finally:
            helper.kill()


def _toy(run: Run) -> Dataset:
    X = sp.csr_array(np.eye(16, dtype=np.float32))
    return read_dataset(X, list(range(16)), None, run)


def _search_toy(run: Run) -> None:
    reference = Run(registry.reference(), 1)
    dataset = _toy(reference)
    best_places(train(dataset, TOY, reference), dataset.shards[0].rows, BEAM, run)


if __name__ == "__main__":
    train(_toy(Run(registry.reference(), 1)), TOY, Run(sys.argv[1], 1))
