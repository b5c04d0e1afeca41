"""Trains a method on a task."""

from contextlib import nullcontext
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from taxokit.arrays import Array
from taxokit.contract import Network, Scorer, Weights
from taxokit.methods import Method, Width
from taxokit.prediction.readout import Readout
from taxokit.training.calibration import SIZE, make_scorer
from taxokit.training.conducting import diverged
from taxokit.training.course import Epoch, State
from taxokit.training.footprint import check_room
from taxokit.training.loop import Training
from taxokit.training.problem import Problem, make_problem, make_router
from taxokit.training.task import Run, Task
from taxokit.weights import initial_sums, initial_weights, prior_odds


class Recipe(NamedTuple):
    """What ``partial_fit`` needs beside the weights."""

    method: Method | None  # None where it is not one that a file can hold, or that can go on
    size_factor: float
    lengths: Array  # float32 (leaves): of the sums that the centroids were scaled from
    tree: str = "given"  # or "paths" or "learnt", in which cases new labels extend it


class Learnt(NamedTuple):
    net: Network
    scorer: Scorer
    readout: Readout
    history: list[Epoch]
    recipe: Recipe
    place: Array  # for each leaf, its class's place in the taxonomy's tree


@runtime_checkable
class Reduction(Protocol):
    """A method that makes its model from runs of the engine, or from other arithmetic."""

    @property
    def scaled(self) -> bool:
        """As in :class:`Method`."""

    def changed(self, width: Width | None, learning_rate: float | None, **rest: Any) -> "Reduction":
        """As in :class:`Method`. It refuses the arguments that mean nothing to it."""

    def learn(self, task: Task, run: Run) -> Learnt: ...


def learn(task: Task, method: Method | Reduction, run: Run) -> Learnt:
    if not isinstance(method, Method):
        return method.learn(task, run)
    router = make_router(task, method)
    check_room(task, router, method, run)
    problem = make_problem(task, router, method, run)
    return train(task, problem, method, run, make_start(task, problem, method, run))


def make_start(
    task: Task, problem: Problem, method: Method, run: Run, odds: Array = None
) -> tuple[Weights, Weights]:
    """The initial weights and optimiser's sums. ``odds`` serve for a problem with no data."""
    layout = problem.router.layout
    weights = initial_weights(
        layout, task.features, len(problem.sums), method.root_start, run.rng(1)
    )
    if task.several and not method.loss.softmax and method.rates.bias:
        weights.bias[:] = prior_odds(layout, problem.data) if odds is None else odds
        # One random factor is enough, and two are noise.
        weights.outputs[:] *= not method.root_start
    return weights, initial_sums(weights, method.optimiser.start)


def train(
    task: Task, problem: Problem, method: Method, run: Run, start: tuple[Weights, Weights]
) -> Learnt:
    """Train from some weights and optimiser's sums."""
    with problem.centred(run.ops) if problem.held or task.validation else nullcontext():
        training = Training(task, problem, method, run, start)
        weights, state = training.finish(), training.state
    del training, start  # the optimiser's sums make room for the centroids
    return conclude(task, problem, method, run, weights, state)


def conclude(
    task: Task, problem: Problem, method: Method, run: Run, weights: Weights, state: State
) -> Learnt:
    """Round the weights in place, as a file holds them, and add what scoring needs."""
    plan = problem.router.plan
    centroids, factors = run.ops.centroids(problem.pattern, problem.sums), state.calibration.factors
    if not all(map(run.ops.narrow, (*weights, centroids))):
        raise diverged(method)
    lengths = run.ops.lengths(problem.pattern, problem.sums, len(plan.origin))[plan.leaves]
    return Learnt(
        Network(plan.layout, problem.pattern, weights),
        make_scorer(factors, problem.traits, centroids, task, method.loss.softmax),
        state.calibration.readout,
        state.history,
        Recipe(method, float(factors[SIZE]), lengths),
        plan.origin[plan.leaves].astype(np.int32),
    )
