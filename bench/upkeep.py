"""Measure a model's working life: its answers, DAGs, updates, descriptions and long runs."""

import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

import taxokit
from bench import datasets
from bench.studies import Table, fit, main, seconds
from bench.synthetic import wikipedia_shaped
from bench.worker import linux_peak_bytes
from taxokit import metrics

NAMED_SETS = ("esco_job_titles", "naics_index")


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


def dags(folder: Path) -> Table:
    """The effect of the most paths to a class, and the area under eisen_go's PR curve."""
    yield ["Set", "Paths", "Accuracy, %", "Fit, s"]
    icd: Any
    wordnet, icd = (datasets.load(folder / name) for name in ("wordnet_nouns", "icd10cm_index"))
    relaxed = taxokit.structure.learn(icd.X_train, icd.y_train, taxokit.structure.Relaxed())
    for name, data in (("WordNet", wordnet), ("ICD, relaxed", icd._replace(edges=relaxed.edges))):
        for paths in (1, 4):
            run = partial(fit, data, method=taxokit.Method(paths=paths))
            yield [
                name,
                str(paths),
                _accuracy(run(), data.X_test, data.y_test),
                f"{seconds(run):.2f}",
            ]

    data = datasets.load(folder / "eisen_go")
    model, true = fit(data), datasets.as_labels(data.y_test)
    root = model.taxonomy.nodes[0]
    tops = [root, *model.taxonomy.children(root)]
    area = metrics.average_precision(true, model.predict_nodes(data.X_test), model.taxonomy, tops)
    yield ["eisen_go", "1", f"Area: {area:.3f}", f"{seconds(partial(fit, data)):.2f}"]


def updates(folder: Path) -> Table:
    """Adding the last tenth of the rows, beside a fit of them all. Means of three seeds."""
    yield ["Set", "Input", "Order", "Full fit, %", "Before, %", "After, %", "Share of its time"]
    for name in (*NAMED_SETS, "icd10cm_index"):
        data, texts = datasets.load(folder / name), _texts(folder / name)
        tree, y = taxokit.Taxonomy.from_edges(data.edges), data.y_train
        orders = {"File": np.arange(len(y)), "By class": np.argsort(y, kind="stable")}
        for kind, (X, X_test) in {"Words": (data.X_train, data.X_test), "Text": texts}.items():
            for called, order in orders.items():
                old, new = np.split(order, [len(y) * 9 // 10])
                trials = [_updated(X, y, old, new, tree, X_test, data.y_test, s) for s in range(3)]
                *scores, share = np.mean(trials, axis=0)
                yield [name, kind, called, *(f"{100 * s:.1f}" for s in scores), f"{share:.2f}"]


def _updated(
    X: Any, y: Any, old: Any, new: Any, tree: Any, X_test: Any, y_test: Any, seed: int
) -> list[float]:
    start = perf_counter()
    full = taxokit.fit(X, y, tree, seed=seed, threads=2)
    whole = perf_counter() - start
    model, more = taxokit.fit(X[old], y[old], tree, seed=seed, threads=2), (X[new], y[new])
    scores = [np.mean(each.predict(X_test) == y_test) for each in (full, model)]
    start = perf_counter()
    model.partial_fit(*more)
    share = (perf_counter() - start) / whole
    return [*scores, np.mean(model.predict(X_test) == y_test), share]


def descriptions(folder: Path) -> Table:
    """Test accuracy with every row of a tenth of the classes withheld."""
    yield ["Set", "Method", "Seen, %", "Unseen, %", "All, %", "Fit, s"]
    for name in NAMED_SETS:
        data, (X, X_test) = datasets.load(folder / name), _texts(folder / name)
        tree = taxokit.Taxonomy.read(folder / name / "tree.tsv", names=folder / name / "names.tsv")
        classes = np.unique(data.y_train)
        hidden = np.random.default_rng(1).choice(classes, len(classes) // 10, replace=False)
        kept, unseen = ~np.isin(data.y_train, hidden), np.isin(data.y_test, hidden)

        run = partial(
            taxokit.fit, X[kept], data.y_train[kept], tree, descriptions="names", threads=2
        )
        names, rows = datasets.text_features(list(map(tree.name, classes)), list(X_test))
        matched = classes[np.asarray((rows @ names.T).argmax(axis=1)).ravel()]
        for method, given, time in (
            ("taxokit", run().predict(X_test), f"{seconds(run):.2f}"),
            ("tf-idf of the names", matched, ""),
        ):
            right = given == data.y_test
            shares = right[~unseen].mean(), right[unseen].mean(), right.mean()
            yield [name, method, *(f"{100 * share:.1f}" for share in shares), time]


def runs(folder: Path) -> Table:
    """Ways to run one fit, each in a new process. Memory is what it adds to that process."""
    yield ["Set", "Run", "Accuracy, %", "Fit, s", "Peak, MB", "Estimate, MB"]
    for name in ("wordnet_nouns", "ncbi_taxonomy", "synthetic tenth"):
        for how in ("In memory", "With a checkpoint", "Chunks sorted by class"):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                yield [name, how, *pool.submit(_run, folder / name, how).result()]


def _run(path: Path, how: str) -> list[str]:
    data: Any = datasets.load(path) if path.exists() else wikipedia_shaped(0.1, test_rows=20_000)
    X, y, tree = data.X_train, data.y_train, taxokit.Taxonomy.from_edges(data.edges)
    taxokit.fit(X[:500], y[:500], tree)
    order = np.array_split(np.argsort(y, kind="stable"), 50)
    if "Chunks" in how:
        X, y = lambda: ((data.X_train[at], data.y_train[at]) for at in order), None
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before, start = linux_peak_bytes("self"), perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint = Path(scratch, "run") if "checkpoint" in how else None
        model = taxokit.fit(X, y, tree, threads=2, checkpoint=checkpoint)
    time, peak = perf_counter() - start, linux_peak_bytes("self") - before
    sizes = (f"{size / 1e6:.0f}" for size in (peak, taxokit.estimate_memory(X, y, tree)))
    return [_accuracy(model, data.X_test, data.y_test), f"{time:.1f}", *sizes]


def _texts(path: Path) -> tuple[Any, ...]:
    splits = (datasets.read_columns(path / f"{split}.tsv.gz") for split in ("train", "test"))
    return tuple(np.array(texts, object) for _, texts in splits)


def _accuracy(model: taxokit.Model, X: Any, y: Any) -> str:
    return f"{100 * np.mean(model.predict(X) == y):.1f}"


if __name__ == "__main__":
    main("upkeep", __doc__, answers, dags, updates, descriptions, runs)
