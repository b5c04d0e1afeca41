"""Turns a task into the arrays that training needs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from taxokit.arrays import Array, Sparse, map_arrays
from taxokit.backend import Operations
from taxokit.contract import Data, Pattern
from taxokit.features import Features
from taxokit.methods import Method
from taxokit.training.calibration import hold_out
from taxokit.training.layout import make_plan
from taxokit.training.routing import Router, counted, uncounted
from taxokit.training.task import Census, Examples, Run, Task

MOST_PATHS = 4
VALUES_FOR_PATHS = 10**8
"""Each path adds a row's values to the shortcut. Paths are chosen to stay below."""


class Held(NamedTuple):
    """The rows of the first shard that calibration needs unseen, and what differs without them."""

    rows: Array
    examples: Examples
    entries: Array
    sums: Array  # at those entries
    traits: Array


class Problem(NamedTuple):
    router: Router
    pattern: Pattern
    sums: Array  # for each entry, the sum of the rows under it
    traits: Array
    data: Data  # the first shard
    held: Held | None = None

    @property
    def held_rows(self) -> Array:
        return self.held.rows if self.held else np.zeros(0, np.intp)

    @property
    def held_entries(self) -> Array:
        """The entries that only the held-out rows have."""
        return self.held.entries[self.held.sums == 0] if self.held else np.zeros(0, np.intp)

    @contextmanager
    def centred(self, ops: Operations) -> Iterator[None]:
        """Turn ``sums`` into the centroids without the held-out rows, for a while.

        It is done in place, since an array of this size would raise a run's peak memory by a sixth.
        """
        entries, seen = (self.held.entries, self.held.sums) if self.held else (slice(0), 0)
        whole, self.sums[entries] = self.sums[entries], seen
        length = ops.lengths(self.pattern, self.sums, len(self.traits))
        length[length == 0] = 1
        ops.rescale(self.pattern, self.sums, 1 / length)
        yield
        ops.rescale(self.pattern, self.sums, length)
        self.sums[entries] = whole


def make_router(task: Task, method: Method) -> Router:
    census = task.census
    # Sigmoids give each path the class's whole probability, so more paths only repeat the work.
    most = 1 if task.several else MOST_PATHS
    paths = method.paths or int(np.clip(VALUES_FOR_PATHS // max(1, census.nonzeros), 1, most))
    plan = make_plan(task.taxonomy, census.class_rows, method, paths)
    return Router(plan, len(task.taxonomy.tree))


def make_problem(task: Task, router: Router, method: Method, run: Run) -> Problem:
    first = task.shards[0]
    problem = grow_problem(task, router, method, held_out(first, task, method, run), None, run)
    return problem._replace(data=router.data(first))


def held_out(first: Examples, task: Task, method: Method, run: Run) -> tuple[Array, Examples]:
    """The numbers of the first shard's rows that calibration needs, and those rows."""
    rows = np.zeros(0, np.intp)
    if method.calibrated and task.validation is None:
        rows = hold_out(first.labels, task.census.class_rows, run.rng(0), few=not method.shortcut)
    return rows, first.take(rows, run.ops)


def grow_problem(
    task: Task,
    router: Router,
    method: Method,
    held: tuple[Array, Examples],
    by_leaf: Sparse | None,
    run: Run,
) -> Problem:
    """All but ``data``. ``by_leaf`` is the sum of ``router.by_leaf``, if it was found elsewhere."""
    ops, layout, census, (rows, examples) = run.ops, router.layout, task.census, held

    def grown(shards: Iterable[Examples], total: Sparse | None = None) -> tuple[Pattern, Array]:
        if not method.shortcut:
            shards = [examples.take(rows[:0], ops)]
        values = (router.by_leaf(shard, task.features, ops) for shard in shards)
        total = total or added(values, len(layout.parent), ops)
        return ops.grow_pattern(layout, total, run.threads)

    pattern, sums = grown(task.shards, by_leaf)
    no_data: Any = None
    problem = Problem(router, pattern, sums, router.traits(census.class_weight), no_data)
    if not len(rows):
        return problem
    seen = ops.without(layout, (pattern, sums), grown([examples]))
    entries = np.flatnonzero(seen != sums)
    if method.shortcut and method.scaled and not task.is_dense:
        known = (seen.take(pattern.start[:-1], mode="clip") != 0) & (np.diff(pattern.start) > 0)
        examples = _as_if_new(map_arrays(ops.download, examples), known)
    taken = Census.of(examples, len(census.class_rows)).class_weight
    traits = router.traits(census.class_weight - taken)
    return problem._replace(held=Held(rows, examples, entries, seen[entries], traits))


def _as_if_new(examples: Examples, known: Array) -> Examples:
    """A new row loses the features that the model lacks, and is then scaled to unit length."""
    none = np.zeros(0, np.float32)
    rows = Features(len(known), none, known.astype(np.float32), none, True).transform(examples.rows)
    return Examples(rows, examples.labels, examples.weight * (np.diff(rows.start) > 0))


def added(matrices: Iterable[Sparse], columns: int, ops: Operations) -> Sparse:
    """The sum of some matrices, with an entry wherever any has one."""

    def plus(*pair: Sparse) -> Sparse:
        left, right = (counted(map_arrays(ops.download, each), columns) for each in pair)
        return uncounted(left + right)

    # Like sizes meet, so that no entry is copied more than a logarithmic number of times.
    waiting: list[Sparse] = []
    for matrix in matrices:
        waiting.append(matrix)
        while len(waiting) > 1 and len(waiting[-2].index) <= 2 * len(waiting[-1].index):
            waiting.append(plus(waiting.pop(), waiting.pop()))
    while len(waiting) > 1:
        waiting.append(plus(waiting.pop(), waiting.pop()))
    return waiting.pop()
