"""The suite must fail on a backend with a planted fault, and pass on the same one without."""

import re

import pytest

from taxokit.backend import OPTIONAL
from tests.outside_plugins import pytest_in, write_plugin

# A sound backend that has nearly every operation as its own, so that the suite skips none.
WRAPPER = """
import contextlib

import numpy as np
from taxokit.arrays import map_arrays
from taxokit.backend import OPTIONAL, REQUIRED, Operations
from taxokit.data.scaling import column_stats
from taxokit.data.table import Table
from taxokit.matrices import as_rows
from taxokit_numpy import operations

reference = Operations(operations, operations)
globals().update({op: getattr(reference, op) for op in (*REQUIRED, *OPTIONAL) if op != "train"})
interruptible = True

def use_device(number):
    return [contextlib.nullcontext()][number]

def read(features, X):
    if hasattr(X, "start"):
        return features.transform(X)
    return features.read(X) if np.isfinite(X.data if hasattr(X, "nnz") else X).all() else None

def read_table(features, splines, X):
    if isinstance(X, np.ndarray) and np.isfinite(X).all():
        return Table(splines.knots, splines.centre).transform(features, as_rows(X)[0])

def survey(X):
    return column_stats(*as_rows(X)) if isinstance(X, np.ndarray) and np.isfinite(X).all() else None
"""

# For each fault: the operation that has it, and the tests that must each catch it.
FAULTS = {
    "gradient": (
        """
def recursion(net, batch, work):
    reference.recursion(net, batch, work)
    work.T[batch.node > 0] *= 1.01
""",
        "nothing_else[recursion] chained every_gradient several_steps finite_differences",
    ),
    "residual": (
        """
def recursion(net, batch, work):
    reference.recursion(net._replace(layout=net.layout._replace(residual=False)), batch, work)
""",
        "nothing_else[recursion] finite_differences row_by_row references_model[layers]",
    ),
    "stale": (
        """
def root_layer(net, batch, work):
    stale = 0 * work.h[0]
    reference.root_layer(net, batch, work)
    work.h[0] += stale
""",
        "nothing_else[root_layer] activations_and_loss",
    ),
    "scribble": (
        """
def shortcut(net, batch, work):
    reference.shortcut(net, batch, work)
    work.dz[:] = 0
""",
        "nothing_else[shortcut]",
    ),
    "thaw": (
        """
def update(net, accumulators, batch, work, rule, rate):
    rule = rule._replace(trains=rule.trains | True)
    reference.update(net, accumulators, batch, work, rule, rate)
""",
        "nothing_else[update] frozen_weights",
    ),
    "tolerance": (
        """
def loss(objective, batch, work):
    reference.loss(objective._replace(tolerance=0.0), batch, work)
""",
        "nothing_else[loss] several_steps",
    ),
    "wide": (
        """
def search(net, scorer, rows, threads, out):
    shape = rows.n_rows, np.count_nonzero(np.diff(net.layout.first) == 0)
    every = out._make(np.empty(shape + array.shape[2:], array.dtype) for array in out)
    reference.search(net, scorer, rows, threads, every)
    for kept, array in zip(out, every):
        kept[:] = array[:, : kept.shape[1]]
""",
        "search_follows greedy_descent",
    ),
    "race": (
        """
def search(net, scorer, rows, threads, out):
    reference.search(net, scorer, rows, threads, out)
    if threads > 2:
        out.score[-1] = np.nextafter(out.score[-1], 0)
""",
        "threads_change_no_bit",
    ),
    "returned": (
        """
def check():
    return "there is no GPU"
""",
        "test_check",
    ),
    "anywhere": (
        """
def use_device(number):
    return contextlib.nullcontext()
""",
        "test_use_device",
    ),
    "rounded": (
        """
def upload(array):
    return np.float32(array).astype(array.dtype)
""",
        "gives_back_an_upload",
    ),
    "converted": (
        """
def download(array):
    return np.asarray(array)
""",
        "gives_back_an_upload",
    ),
    "megabytes": (
        """
def free_bytes():
    return 80_000
""",
        "test_free_bytes",
    ),
    "hoard": (
        """
def feed(pieces, train):
    reference.feed(list(pieces), train)
""",
        "test_feed",
    ),
    "dropped": (
        """
def feed(pieces, train):
    reference.feed(map(lambda piece, _: piece, pieces, range(4)), train)
""",
        "test_feed",
    ),
    "unscaled": (
        """
def read(features, X, sound=read):
    return sound(features._replace(unit=False), X)
""",
        "test_read",
    ),
    "clipped": (
        """
def read_table(features, splines, X, sound=read_table):
    return sound(features, splines, X.clip(max=3))
""",
        "test_read_table",
    ),
    "uncached": (
        """
def would_compile():
    return True
""",
        "nothing_is_left_to_compile",
    ),
    "miscount": (
        """
def survey(X, sound=survey):
    stats = sound(X)
    return stats and stats._replace(counts=stats.counts + 1)
""",
        "test_survey",
    ),
    "unrooted": (
        """
def survey(X, sound=survey):
    stats = sound(X)
    return stats and stats._replace(longest=stats.longest**2)
""",
        "test_survey",
    ),
    "sorting": (
        """
def take(rows, chosen):
    return rows.take(np.sort(chosen))
""",
        "test_take",
    ),
    "valueless": (
        """
def fingerprints(rows):
    return reference.fingerprints(rows._replace(value=np.sign(rows.value)))
""",
        "test_fingerprints",
    ),
    "floorless": (
        """
def trim(rows, floor):
    return reference.trim(rows, 1)
""",
        "test_trim",
    ),
    "unweighted": (
        """
def by_leaf(rows, features, leaf, weight):
    return reference.by_leaf(rows, features, leaf, np.ones_like(weight))
""",
        "test_by_leaf",
    ),
    "absolute": (
        """
def grow_pattern(layout, by_leaf, threads):
    return reference.grow_pattern(layout, by_leaf._replace(value=abs(by_leaf.value)), threads)
""",
        "test_by_leaf",
    ),
    "doubled": (
        """
def grow_uploaded(layout, by_leaf, threads):
    return reference.grow_pattern(layout, by_leaf._replace(value=2 * by_leaf.value), threads)
""",
        "test_by_leaf",
    ),
    "roots": (
        """
def locate(entries, feature, node):
    return entries.start[feature]
""",
        "test_locate",
    ),
    "ascending": (
        """
def gather(values, at):
    return values[np.sort(at)]
""",
        "and_gather",
    ),
    "adding": (
        """
def scatter(values, at, new):
    values[at] += new
    return values
""",
        "and_gather",
    ),
    "zeros": (
        """
def filled(like, value):
    return np.zeros_like(like)
""",
        "and_gather",
    ),
    "lossy": (
        """
def stage(X):
    return X * 2
""",
        "test_stage",
    ),
    "reversed": (
        """
def find(net, scorer, rows, beam, threads):
    found = reference.find(net, scorer, rows, beam, threads)
    return found._replace(node=found.node[:, ::-1])
""",
        "test_find",
    ),
    "thorough": (
        """
def search(net, scorer, rows, threads, out):
    reference.search(net, scorer._replace(opened=1.0), rows, threads, out)
""",
        "expands_the_better",
    ),
    "shared": (
        """
searches_at_once = 2
kept = []

def find(net, scorer, rows, beam, threads):
    found = reference.find(net, scorer, rows, beam, threads)
    for earlier in kept:
        earlier.score[:] = 0
    kept.append(found)
    return found
""",
        "test_find",
    ),
    "squared": (
        """
def lengths(entries, sums, nodes):
    return reference.lengths(entries, sums, nodes) ** 2
""",
        "test_lengths",
    ),
    "copy": (
        """
def rescale(entries, values, factor):
    return reference.rescale(entries, values.copy(), factor)
""",
        "and_rescale",
    ),
    "overflow": (
        """
def quantise(values, bits, step):
    return reference.quantise(values, bits, step) or True
""",
        "quantise_refuses",
    ),
    "hasty": (
        """
def update_shortcut(net, accumulators, batch, work, rule, rate):
    reference.update_shortcut(net, accumulators, batch, work, rule, 1.01 * rate)
""",
        "nothing_else[update_shortcut]",
    ),
    "uncounted": (
        """
def train(*arguments):
    reference.train(*arguments[:-1], np.zeros(2))
""",
        "several_steps",
    ),
    "deaf": (
        """
import signal

interruptible = True

def train(net, accumulators, data, steps, objective, rule, threads, totals):
    # One step that no signal stops, and that grows the accumulators as all of them would.
    handler = signal.signal(signal.SIGALRM, signal.SIG_IGN)
    rule = rule._replace(growth=rule.growth * len(steps.rate))
    steps = steps._replace(rate=steps.rate[:1])
    reference.train(net, accumulators, data, steps, objective, rule, threads, totals)
    signal.signal(signal.SIGALRM, handler)
""",
        "signal_stops",
    ),
    "integers": (
        """
halves = True

def search(net, scorer, rows, threads, out):
    widen = lambda a: np.float32(a.view(np.float16)) if a.dtype == np.uint16 else a
    reference.search(map_arrays(widen, net), scorer, rows, threads, out)
""",
        "test_halves",
    ),
}


def run_suite(folder, *arguments):
    return pytest_in(folder, "--pyargs", "taxokit.testing", "--noconftest", *arguments)


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    """One run for all the faults, of only the tests that are to catch them."""
    folder, chosen = tmp_path_factory.mktemp("faults"), []
    for name, (source, catchers) in FAULTS.items():
        write_plugin(folder, f"bad_{name}", WRAPPER + source)
        chosen += [" and ".join([f"bad_{name}", *words(test)]) for test in catchers.split()]
    result = run_suite(folder, "-vv", "-k", " or ".join(chosen))
    assert result.returncode == pytest.ExitCode.TESTS_FAILED, result.stdout
    # Only a comparison counts as a catch: a crash in the planted code would prove nothing.
    return re.findall(
        r"^FAILED (\S+) - (?:AssertionError|assert|Failed: DID NOT)", result.stdout, re.MULTILINE
    )


def words(test):
    return re.findall(r"\w+", test)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_suite_catches_a_planted_fault(failures, fault):
    own = [failure for failure in failures if f"bad_{fault}" in failure]
    for test in FAULTS[fault][1].split():
        assert any(all(word in failure for word in words(test)) for failure in own), test


@pytest.mark.parametrize("name", OPTIONAL)
def test_every_optional_operation_has_a_planted_fault(name):
    assert any(re.search(rf"^(def {name}\(|{name} = )", s, re.M) for s, _ in FAULTS.values())


def test_the_suite_passes_without_the_fault(tmp_path):
    write_plugin(tmp_path, "sound", WRAPPER)
    result = run_suite(tmp_path, "--backend=sound")
    assert result.returncode == 0, result.stdout
    skips = [line for line in result.stdout.splitlines() if "SKIPPED" in line]
    assert all("float32 only" in line for line in skips)
