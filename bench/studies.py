"""Measure taxokit against itself: its parts, its threads, its growth, its layers and its start."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from scipy import sparse

import taxokit
from bench import datasets
from bench.synthetic import wikipedia_shaped
from taxokit import metrics
from taxokit.graphs.trees import subtree_sums

Table = Iterator[list[str]]
SMALL_SETS = datasets.SETS[:-1]


def fit(data: Any, **options: Any) -> taxokit.Model:
    options.setdefault("threads", 2)
    return taxokit.fit(
        data.X_train, datasets.as_labels(data.y_train), data.edges, backend="numba", **options
    )


def seconds(call: Callable[..., Any], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def ablation(folder: Path) -> Table:
    """Test accuracy with one part of the default model taken away."""
    default = taxokit.Method()

    def scored(data: Any, **factors: Any) -> taxokit.Model:
        parts = fit(data)._parts
        if "offset" in factors:
            factors["offset"] = np.full_like(parts.scorer.offset, factors["offset"])
        return taxokit.Model(parts._replace(scorer=parts.scorer._replace(**factors)), "numba")

    variants: dict[str, Callable[[Any], taxokit.Model]] = {
        "Default": fit,
        "No node layers": partial(fit, method=replace(default, rows_per_unit=2**30)),
        "No network": partial(fit, width=0),
        "No shortcut or centroids": partial(fit, method=replace(default, shortcut=False)),
        "No merged levels": partial(fit, method=replace(default, merge=1)),
        "No cosine": partial(scored, cosine=0.0),
        "No coverage": partial(scored, coverage=0.0),
        "Path probability alone": partial(scored, cosine=0.0, coverage=0.0, offset=0),
        "Full trust in long rows": partial(scored, usual=1e9),
    }
    sets = [datasets.load(folder / name) for name in SMALL_SETS]
    yield ["Model", *SMALL_SETS]
    for name, make in variants.items():
        yield [name, *(f"{100 * np.mean(make(d).predict(d.X_test) == d.y_test):.1f}" for d in sets)]


def confidence(folder: Path) -> Table:
    """How far the probabilities can be relied on, on the test rows."""
    yield ["Set", "Calibration error", "Answered, %", "Of those, right, %", "Coded at 90%, %"]
    for name in SMALL_SETS:
        data = datasets.load(folder / name)
        model, true = fit(data), data.y_test.tolist()
        top, answers = model.predict_top(data.X_test), model.predict(data.X_test, confidence=0.9)
        above = model._answers.above[[*map({c: i for i, c in enumerate(model.classes)}.get, true)]]
        given = np.flatnonzero(np.not_equal(answers, None))  # type: ignore[call-overload]
        right = above[given, [model.taxonomy.index[node] for node in answers[given]]]
        shares = len(given) / len(true), right.mean(), metrics.coverage_curve(true, top).at(0.9)[0]
        error = metrics.calibration_error(true, top)
        yield [name, f"{error:.3f}", *(f"{100 * share:.1f}" for share in shares)]


def threads(folder: Path) -> Table:
    """How many times faster two threads are than one."""
    yield ["Set", "Fit", "Prediction"]
    for name in datasets.SETS:
        data = datasets.load(folder / name)
        repeats = 5 if name in SMALL_SETS else 1
        fits = [seconds(partial(fit, data, threads=n), repeats) for n in (1, 2)]
        parts = fit(data)._parts
        models = [taxokit.Model(parts, "numba", n) for n in (1, 2)]
        predictions = [seconds(partial(m.predict, data.X_test), repeats) for m in models]
        yield [name, *(f"{one / two:.2f}" for one, two in (fits, predictions))]


def classes(folder: Path) -> Table:
    """Fit time against the number of classes, on synthetic data of one size."""
    yield ["Classes", "Fit, µs a row", "Prediction, µs a row"]
    rows = 400_000
    for count in (1_000, 10_000, 100_000, 300_000):
        data = wikipedia_shaped(rows=rows, classes=count, features=400_000, test_rows=20_000)
        start = time.perf_counter()
        model = fit(data)
        fitting = (time.perf_counter() - start) / rows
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
        model, count = run(epochs=1)._parts, len(data.y_train)
        layout = model.net.layout
        share = np.zeros(len(layout.parent))
        share[np.diff(layout.first) == 0] = model.classes.size[model.classes.of_leaf] / count
        share, weights = subtree_sums(layout.parent, share), np.diff(layout.layer) * width
        # A visit multiplies by W three times. A step reads each W thrice and writes it once.
        flops = 6 * count * share @ weights
        size = taxokit.Method().pace(count, data.X_train.nnz)[1]
        moved = 16 * count / size * (1 - (1 - share) ** size) @ weights
        yield [str(width), f"{epoch:.3f}", *(f"{n / epoch / 1e9:.0f}" for n in (flops, moved))]


def start(folder: Path) -> Table:
    """Whole processes: an import, a first fit with nothing compiled, and a later prediction."""
    data = datasets.load(folder / "esco_job_titles")
    yield ["Process", "Seconds"]
    with tempfile.TemporaryDirectory() as scratch:
        fit(data).save(Path(scratch, "model"))
        sparse.save_npz(Path(scratch, "X"), data.X_test)
        env = os.environ | {"NUMBA_CACHE_DIR": scratch}
        first = "taxokit.fit([[1], [2]], [1, 2], {0: [1, 2]}, backend='numba').predict([[1]])"
        later = "taxokit.load('model', backend='numba').predict(scipy.sparse.load_npz('X.npz'))"
        for name, code, repeats in (
            ("`import taxokit`", "", 5),
            ("First fit and prediction, compiling", first, 1),
            ("Load the ESCO model and predict its test rows", later, 5),
        ):
            command = [sys.executable, "-c", f"import taxokit, scipy.sparse; {code}"]
            run = partial(subprocess.run, command, cwd=scratch, env=env, check=True)
            yield [name, f"{seconds(run, repeats):.2f}"]


def main(module: str, about: str | None, *listed: Callable[[Path], Table]) -> None:
    """The command line of a module of studies: print each one's table."""
    studies = {study.__name__: study for study in listed}
    parser = argparse.ArgumentParser(prog=f"python -m bench.{module}", description=about)
    parser.add_argument("data", type=Path, help="a folder with a folder for each data set")
    parser.add_argument("--only", nargs="+", choices=studies, default=studies)
    args = parser.parse_args()
    fit(wikipedia_shaped(rows=1000, classes=10, features=1000))  # compiles, or loads the kernels
    for name in args.only:
        print(f"\n{studies[name].__doc__}\n")
        show(studies[name](args.data))


def show(table: Table) -> None:
    for number, cells in enumerate(table):
        print("|", " | ".join(cells), "|", flush=True)
        if not number:
            print("| --- |" + " --: |" * (len(cells) - 1))


if __name__ == "__main__":
    main("studies", __doc__, ablation, confidence, threads, classes, layers, start)
