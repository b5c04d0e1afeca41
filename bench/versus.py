"""Run taxokit beside the tree peers on rows with several labels, or on the synthetic full scale."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

from bench import datasets, report, runner
from bench.pecos_env import pecos_python
from bench.studies import Table, show
from bench.synthetic import wikipedia_shaped
from bench.systems import TREE_PEERS

COLUMNS = {
    "accuracy": "Accuracy, %",
    "p1": "P@1, %",
    "p3": "P@3, %",
    "p5": "P@5, %",
    "fit_s": "Fit, s",
    "top5_us": "Top 5, µs",
    "single_us": "One row, µs",
    "peak_mb": "Peak, MB",
    "size_mb": "File, MB",
}
TEST_ROWS = 20_000


def synthetic(fraction: float, several: bool) -> Path:
    cached = datasets.CACHE / f"synthetic-{fraction:g}-{'several' if several else 'one'}"
    if cached.exists():
        return cached
    X, y, X_test, y_test, edges = wikipedia_shaped(
        fraction, multilabel=several, test_rows=TEST_ROWS
    )
    y, y_test = (
        np.array(["|".join(map(str, row)) for row in each] if several else list(map(str, each)))
        for each in (y, y_test)
    )
    pairs = [(str(parent), str(child)) for parent, child in edges]
    return datasets.store(datasets.Dataset(X, y, X_test, y_test, pairs), cached)


def table(results: list[runner.Result]) -> Table:
    shown = [name for name in COLUMNS if any(name in result.figures for result in results)]
    yield ["System", *map(COLUMNS.__getitem__, shown), "Runs"]
    for result in results:
        cells = (f"{result.figures[n]:.4g}" if n in result.figures else "" for n in shown)
        yield [result.system, *cells, report.note(result)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.versus", description=__doc__)
    add, systems = parser.add_argument, ["taxokit", *TREE_PEERS]
    add("data", help="a data set's folder, or the fraction of the synthetic data's full size")
    add("--several", action="store_true", help="synthetic rows have several labels, on a DAG")
    add("--systems", nargs="+", choices=systems, default=systems)
    add("--repeats", type=int, default=3, help="default: 3; a fit of over 20 s is run once")
    add("--time-limit", type=float, default=1800, help="seconds for a run; default: 1800")
    add("--memory-limit", type=float, default=21, help="GB; default: 21")
    add("--pecos-python", help="an interpreter that has PECOS; default: install one in the cache")
    args = parser.parse_args()

    if Path(args.data).is_dir():
        features = datasets.build(Path(args.data), "words", datasets.CACHE)
    else:
        features = synthetic(float(args.data), args.several)
    settings = runner.Settings(2, args.repeats, args.time_limit, args.memory_limit, "none")
    results = []
    for system in args.systems:
        python = sys.executable
        if system == "pecos":
            python = os.path.abspath(args.pecos_python or pecos_python(datasets.CACHE / "pecos"))
        log = features / f"{system}.log"
        results.append(runner.run(features.name, system, features, python, log, settings))
    show(table(results))


if __name__ == "__main__":
    main()
