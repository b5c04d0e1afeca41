"""A worker's copy of the model, and what is done to it. No function changes its arguments."""

from typing import Any, NamedTuple

import numpy as np

from taxokit.arrays import Array, Sparse, aligned_copy, map_arrays
from taxokit.contract import Data, Network, Steps, Weights
from taxokit.dask.changes import Change, changed, combined
from taxokit.methods import Method
from taxokit.training.calibration import Calibration
from taxokit.training.course import Leg, State
from taxokit.training.learning import Learnt, conclude, make_start
from taxokit.training.loop import make_rule
from taxokit.training.memory import require, size_of
from taxokit.training.problem import Problem, grow_problem
from taxokit.training.routing import Router
from taxokit.training.steps import Stepper
from taxokit.training.task import Examples, Run, Task
from taxokit.training.validating import validate
from taxokit.weights import prior_odds

ADVICE = (
    "That is on each worker. To need less, use fewer features, a smaller width or "
    "Method(shortcut=False)."
)


class Replica(NamedTuple):
    """The model between two rounds. It is the same on every worker."""

    task: Task
    problem: Problem
    method: Method
    weights: Weights
    sums: Weights

    def network(self, weights: Weights) -> Network:
        return Network(self.problem.router.layout, self.problem.pattern, weights)


class Stint(NamedTuple):
    """What a worker does in a round."""

    leg: Leg
    span: tuple[float, float]  # the share of the leg that lies before it, and before its end
    progress: tuple[float, float]  # the same, of the run
    size: int  # the rows in a step


class Report(NamedTuple):
    rows: int
    totals: Array  # the loss, the weight of the rows that were right, and that of them all
    sent: int  # bytes


def by_leaf(shard: Examples, router: Router, features: int, run: Run) -> Sparse:
    return map_arrays(run.ops.download, router.by_leaf(shard, features, run.ops))


def routed(shard: Examples, router: Router, run: Run) -> Data:
    return router.data(shard)


def odds(data: Data, router: Router, run: Run) -> Array:
    return prior_odds(router.layout, data)


def first(
    data: Data,
    task: Task,
    router: Router,
    method: Method,
    held: tuple[Array, Examples],
    total: Sparse | None,
    odds: Array,
    run: Run,
) -> Replica:
    """Each worker makes the same start for itself, which is quicker than sending it."""
    problem = grow_problem(task, router, method, held, total, run)
    weights, sums = make_start(task, problem, method, run, odds)
    model, fixed = size_of((weights, sums)), size_of((problem.pattern, problem.sums))
    # A replica, its successor, and as much again for the changes.
    parts = {"rows": 2 * size_of(data), "pattern": fixed, "copies of the weights": 3 * model}
    require(run, parts, ADVICE, held=size_of(data) + fixed)
    sums.shortcut[problem.held_entries] = np.inf
    return Replica(task, problem, method, weights, sums)


def trained(replica: Replica, data: Data, stint: Stint, run: Run) -> tuple[list[Change], Report]:
    """Train a copy on some of a shard's rows, and find what changed."""
    _, problem, method, weights, sums = replica
    order = stint.leg.order(len(data.route), problem.held_rows, run)
    rows = order[slice(*(round(share * len(order)) for share in stint.span))]
    progress = np.interp(np.arange(0, len(rows), stint.size), [0, len(rows)], stint.progress)
    rate = np.full(len(progress), method.schedule.rate(progress), np.float32)
    rule = make_rule(method, problem.router.plan, stint.leg.epoch)

    start = replica.network(map_arrays(aligned_copy, weights)), map_arrays(aligned_copy, sums)
    stepper = Stepper(run.ops, *start, data, method.loss, method.tolerance, run.threads)
    with np.errstate(over="ignore", invalid="ignore"):  # the conductor reports divergence
        totals = stepper.run(Steps(rows, stint.size, rate), rule) if len(rows) else (0, 0)
        after = (map_arrays(run.ops.download, a) for a in (stepper.net.weights, stepper.sums))
        changes = list(map(changed, zip(weights, sums, strict=True), zip(*after, strict=True)))
    totals = np.array([*totals, data.weight[rows].sum(dtype=float)])
    return changes, Report(len(rows), totals, size_of(tuple(changes)))


def merged(replica: Replica, results: list[Any], progress: float, run: Run) -> Replica:
    """The replica after a round, given every worker's result."""
    method, groups = replica.method, []
    rate = method.optimiser.learning_rate * np.ravel(method.schedule.rate(np.array([progress])))[0]
    by_group = zip(*(changes for changes, _ in results), strict=True)
    for *before, changes, factor in zip(*replica[-2:], by_group, method.rates, strict=True):
        own = float(rate * factor) if method.optimiser.growth else None
        with np.errstate(over="ignore", invalid="ignore"):
            groups.append(combined(tuple(before), list(changes), own))
    weights, sums = map(Weights._make, zip(*groups, strict=True))
    return replica._replace(weights=weights, sums=sums)


def released(replica: Replica, run: Run) -> Replica:
    """Let the entries that only held-out rows have learn."""
    growing = replica.sums.shortcut.copy()
    growing[replica.problem.held_entries] = replica.method.optimiser.start
    return replica._replace(sums=replica.sums._replace(shortcut=growing))


def validated(replica: Replica, known: Calibration, run: Run) -> tuple[Calibration, float]:
    task, problem, method, weights, _ = replica
    problem = problem._replace(sums=problem.sums.copy())
    net = map_arrays(run.ops.upload, replica.network(weights))
    with problem.centred(run.ops):
        return validate(task, problem, method, run, net, known)


def concluded(replica: Replica, state: State, run: Run) -> Learnt:
    task, problem, method, weights, _ = replica
    return conclude(task, problem, method, run, map_arrays(aligned_copy, weights), state)
