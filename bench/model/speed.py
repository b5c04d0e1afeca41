"""How the default model's times depend on threads, classes, layers and the kind of answer."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

import taxokit
from bench import datasets
from bench.measure import seconds
from bench.model.study import SMALL_SETS, fit, main
from bench.synthetic import wikipedia_shaped
from bench.tables import Table
from taxokit.graphs.trees import subtree_sums


def threads(folder: Path) -> Table:
    """How many times faster two threads are than one."""
    yield ["Set", "Fit", "Prediction"]
    for name in datasets.SETS:
        data = datasets.load(folder / name)
        repeats = 5 if name in SMALL_SETS else 1
        fits = [seconds(partial(fit, data, threads=n), repeats) for n in (1, 2)]
        state = fit(data).state
        models = [taxokit.Model(state, "numba", n) for n in (1, 2)]
        predictions = [seconds(partial(m.predict, data.X_test), repeats) for m in models]
        yield [name, *(f"{one / two:.2f}" for one, two in (fits, predictions))]


def classes(folder: Path) -> Table:
    """Fit time against the number of classes, on synthetic data of one size."""
    yield ["Classes", "Fit, µs a row", "Prediction, µs a row"]
    rows = 400_000
    for count in (1_000, 10_000, 100_000, 300_000):
        data = wikipedia_shaped(rows=rows, classes=count, features=400_000, test_rows=20_000)
        start = perf_counter()
        model = fit(data)
        fitting = (perf_counter() - start) / rows
        predicting = seconds(partial(model.predict, data.X_test)) / len(data.y_test)
        yield [f"{count:,}", f"{fitting * 1e6:.1f}", f"{predicting * 1e6:.1f}"]


def layers(folder: Path) -> Table:
    """An epoch on NAICS with a layer at every node, beside what the machine can do."""
    square, block = np.ones((2048, 2048), np.float32), np.ones((2, 2**26), np.float32)
    rate = 2 * 2048**3 / seconds(lambda: square @ square) / 1e9
    bandwidth = block.nbytes / seconds(lambda: np.copyto(*block)) / 1e9
    yield ["Width", "Epoch, s", f"GFLOP/s (BLAS: {rate:.0f})", f"GB/s (copy: {bandwidth:.0f})"]

    data = datasets.load(folder / "naics_index")
    for width in (50, 256):
        run = partial(fit, data, method=taxokit.Method(shortcut=False, merge=1), width=[width])
        epoch = (seconds(partial(run, epochs=6)) - seconds(partial(run, epochs=2))) / 4
        state, count = run(epochs=1).state, len(data.y_train)
        layout = state.parameters.net.layout
        share = np.zeros(len(layout.parent))
        share[np.diff(layout.first) == 0] = state.classes.size[state.classes.of_leaf] / count
        share, weights = subtree_sums(layout.parent, share), np.diff(layout.layer) * width
        # A visit multiplies by W three times. A step reads each W thrice and writes it once.
        flops = 6 * count * share @ weights
        size = taxokit.Method().pace(count, data.X_train.nnz)[1]
        moved = 16 * count / size * (1 - (1 - share) ** size) @ weights
        yield [str(width), f"{epoch:.3f}", *(f"{n / epoch / 1e9:.0f}" for n in (flops, moved))]


def start(folder: Path) -> Table:
    """Whole processes: an import, first fits with nothing compiled, and a later prediction."""
    esco = (folder / "esco_job_titles").resolve()
    read = (
        "from pathlib import Path; from bench.datasets import read_columns, read_edges; "
        f"esco = Path({str(esco)!r}); y, X = read_columns(esco / 'train.tsv.gz'); "
    )
    toy = "taxokit.fit(['ward nurse', 'roof tiler'], [1, 2], {0: [1, 2]}).predict(['nurse'])"
    first = read + "taxokit.fit(X, y, read_edges(esco)).save('model')"
    later = read + "taxokit.load('model', backend='numba').predict(X[:5000])"
    yield ["Process", "Seconds"]
    with tempfile.TemporaryDirectory() as scratch:
        env = os.environ | {"NUMBA_CACHE_DIR": scratch, "PYTHONPATH": str(datasets.ROOT)}
        for name, code, repeats in (
            ("`import taxokit`", "", 5),
            ("A toy fit and prediction, with nothing compiled", toy, 1),
            ("A first fit of ESCO's texts, compiling", first, 1),
            ("Load that model and predict 5,000 texts", later, 5),
        ):
            command = [sys.executable, "-c", f"import taxokit; {code}"]
            run = partial(subprocess.run, command, cwd=scratch, env=env, check=True)
            yield [name, f"{seconds(run, repeats):.2f}"]


def answers(folder: Path) -> Table:
    """Microseconds a row for each kind of answer."""
    sets = "esco_job_titles", "wordnet_nouns", "debtags"
    calls: dict[str, Callable[[taxokit.Model, Any], Any]] = {
        "`predict`": taxokit.Model.predict,
        "`predict_top`": taxokit.Model.predict_top,
        "`predict_proba`": taxokit.Model.predict_proba,
        "`predict_nodes`": taxokit.Model.predict_nodes,
        "`predict(confidence=0.9)`": partial(taxokit.Model.predict, confidence=0.9),
        "`predict_nearest`": taxokit.Model.predict_nearest,
        "`predict_path`": taxokit.Model.predict_path,
    }
    trials = [(fit(data), data.X_test) for data in (datasets.load(folder / n) for n in sets)]
    yield ["Method", *sets]
    for name, call in calls.items():
        yield [name, *(f"{1e6 * seconds(partial(call, m, X)) / X.shape[0]:.1f}" for m, X in trials)]


if __name__ == "__main__":
    main(__doc__, threads, classes, layers, start, answers)
