"""The training loop in one process: the rates, the steps and checkpoints."""

import time

import numpy as np

from taxokit.arrays import Array, map_arrays
from taxokit.contract import Network, Rule, Steps, Weights
from taxokit.methods import Method
from taxokit.training.checkpoints import Checkpoint
from taxokit.training.conducting import Conductor
from taxokit.training.course import Leg
from taxokit.training.layout import Plan
from taxokit.training.problem import Problem
from taxokit.training.steps import Stepper
from taxokit.training.task import Run, Task
from taxokit.training.validating import validate

SECONDS_A_CALL = 0.15
"""How long to leave a backend alone. Ctrl-C waits for it; the result does not depend on it."""


def make_rule(method: Method, plan: Plan, epoch: int) -> Rule:
    layout, _, depth = plan
    deepest = int(depth[np.diff(layout.first) > 0].max())
    trains = np.asarray(method.schedule.trains(epoch, deepest), bool)
    if trains.shape != (deepest + 1,):
        raise ValueError(f"The schedule's trains() must give {deepest + 1} values, one a depth.")
    return Rule(
        rates=np.array(method.rates, np.float32) * np.float32(method.optimiser.learning_rate),
        growth=method.optimiser.growth,
        emphasis=method.loss.weight(depth).astype(np.float32),
        trains=trains.take(depth, mode="clip"),
    )


class Training(Conductor):
    """One run of a method on a problem, from the given weights and optimiser's sums.

    To calibrate or validate, it must run within the problem's ``centred``.
    """

    def __init__(
        self, task: Task, problem: Problem, method: Method, run: Run, start: tuple[Weights, Weights]
    ) -> None:
        super().__init__(task, method, run, problem.held_rows)
        self.problem, self.ops, (weights, sums) = problem, run.ops, start
        # Entries that only held-out rows have must not learn until calibration is over.
        sums.shortcut[problem.held_entries] = np.inf

        self.best: Weights | None = None
        self.checkpoint = run.checkpoint and Checkpoint(run.checkpoint, task, method, run)
        if self.checkpoint and (resumed := self.checkpoint.read(weights, sums)):
            self.state, self.best = resumed

        net = Network(problem.router.layout, problem.pattern, weights)
        self.shard, self.data = 0, problem.data
        self.stepper = Stepper(
            run.ops, net, sums, self.data, method.loss, method.tolerance, run.threads
        )
        self.steps_a_call = 1

    def finish(self) -> Weights:
        """Train to the end, and return the weights to keep. ``state`` has the rest."""
        self.conduct(len(self.task.shards))
        self._save()
        return self._weights() if self.best is None else self.best

    def _train(self, leg: Leg) -> None:
        if leg.shard != self.shard:
            self.shard, self.data = leg.shard, self.problem.router.data(self.task.shards[leg.shard])
            self.stepper.load(self.data)
        rule = make_rule(self.method, self.problem.router.plan, leg.epoch)
        order = leg.order(len(self.data.route), self.held, self.run)
        while self.state.rows_in_leg < len(order):
            rows = order[self.state.rows_in_leg :][: self.steps_a_call * self.size]
            totals = *self._steps(rows, rule), self.data.weight[rows].sum(dtype=float)
            self._count(leg, len(rows), totals)
            if self.checkpoint and self.checkpoint.is_due():
                self._save()

    def _steps(self, rows: Array, rule: Rule) -> Array:
        progress = (self.state.rows_done + np.arange(0, len(rows), self.size)) / self.total
        rate = np.full(len(progress), self.method.schedule.rate(progress), np.float32)
        began = time.perf_counter()
        with np.errstate(over="ignore", invalid="ignore"):  # the caller reports divergence
            totals = self.stepper.run(Steps(rows, self.size, rate), rule)
        pace = len(rate) / max(time.perf_counter() - began, 1e-6)
        self.steps_a_call = int(np.clip(pace * SECONDS_A_CALL, 1, 64 * self.steps_a_call))
        if self.stepper.native and getattr(self.ops, "interruptible", False):
            self.steps_a_call = self.total
        return totals

    def _calibrate(self) -> None:
        self._validate()
        growing = self.ops.download(self.stepper.sums.shortcut)
        growing[self.problem.held_entries] = self.method.optimiser.start
        self.stepper.sums = self.stepper.sums._replace(shortcut=self.ops.upload(growing))

    def _validate(self) -> float:
        state, job = self.state, (self.task, self.problem, self.method, self.run)
        state.calibration, accuracy = validate(*job, self.stepper.net, state.calibration)
        return accuracy

    def _keep(self) -> None:
        self.best = map_arrays(np.copy, self._weights())

    def _weights(self) -> Weights:
        return map_arrays(self.ops.download, self.stepper.net.weights)

    def _save(self) -> None:
        if self.checkpoint:
            sums = map_arrays(self.ops.download, self.stepper.sums)
            self.checkpoint.write(self.state, self._weights(), sums, self.best)
