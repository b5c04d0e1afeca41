"""The training loop: the rates, calibration, early stopping and checkpoints."""

import time
from itertools import islice

import numpy as np

from taxokit import calibration
from taxokit.arrays import Array, map_arrays, owners
from taxokit.checkpoints import Checkpoint
from taxokit.contract import Network, Rule, Steps, Weights, trust
from taxokit.course import HELD_VISITS, Epoch, Leg, Part, State, legs
from taxokit.methods import Method
from taxokit.problem import Held, Problem
from taxokit.searching import BEAM, search
from taxokit.sets import keys_of, locate
from taxokit.steps import Stepper
from taxokit.task import Examples, Run, Task

SECONDS_A_CALL = 0.15
"""How long to leave a backend alone. Ctrl-C waits for it; the result does not depend on it."""

DIVERGED = 100
"""Training has diverged when the loss is this many times the untrained model's."""


def diverged(method: Method) -> FloatingPointError:
    rate = method.optimiser.learning_rate
    return FloatingPointError(f"Training diverged at learning_rate={rate:g}. Lower it.")


class Training:
    """One run of a method on a problem, from the given weights and optimiser's sums.

    To calibrate or validate, it must run within the problem's ``centred``.
    """

    def __init__(
        self, task: Task, problem: Problem, method: Method, run: Run, start: tuple[Weights, Weights]
    ) -> None:
        self.task, self.problem, self.method, self.run = task, problem, method, run
        self.ops, (weights, sums) = run.ops, start
        self.held = problem.held.rows if problem.held else np.zeros(0, np.intp)
        if problem.held:
            # Entries that only held-out rows have must not learn until calibration is over.
            sums.shortcut[problem.held.entries[problem.held.sums == 0]] = np.inf

        self.state, self.best = State(calibration.uncalibrated(method, task.several)), None
        self.checkpoint = run.checkpoint and Checkpoint(run.checkpoint, task, method, run)
        if self.checkpoint and (resumed := self.checkpoint.read(weights, sums)):
            self.state, self.best = resumed

        net = Network(problem.router.layout, problem.pattern, weights)
        self.shard, self.data = 0, problem.data
        self.stepper = Stepper(
            run.ops, net, sums, self.data, method.loss, method.tolerance, run.threads
        )
        self.epochs, self.size = method.pace(task.census.rows, task.census.nonzeros)
        self.total = self.epochs * (task.census.rows - len(self.held))
        self.total += HELD_VISITS * len(self.held)
        self.steps_a_call = 1

    def finish(self) -> Weights:
        """Train to the end, and return the weights to keep. ``state`` has the rest."""
        state = self.state
        course = legs(self.epochs, len(self.task.shards), self.problem.held is not None)
        for leg in islice(course, state.leg, None):
            if self._has_stalled():
                break
            self._train(leg)
            if self.problem.held and leg.part == Part.EARLY:
                self._calibrate(self.problem.held)
            if leg.ends_epoch:
                self._end_epoch(leg.epoch)
            state.leg, state.rows_in_leg = state.leg + 1, 0
        self._save()
        return self._weights() if self.best is None else self.best

    def _train(self, leg: Leg) -> None:
        if leg.shard != self.shard:
            self.shard, self.data = leg.shard, self.problem.router.data(self.task.shards[leg.shard])
            self.stepper.load(self.data)
        state, rule = self.state, self._rule(leg.epoch)
        order = leg.order(len(self.data.route), self.held, self.run)
        while state.rows_in_leg < len(order):
            rows = order[state.rows_in_leg :][: self.steps_a_call * self.size]
            loss, right = self._steps(rows, rule)
            more = loss, right, self.data.weight[rows].sum(dtype=float)
            state.totals = np.add(state.totals, more).tolist()
            mean = state.totals[0] / state.totals[2]
            if not np.isfinite(mean):
                raise diverged(self.method)
            state.first_loss = state.first_loss if state.rows_done else abs(mean)
            state.rows_in_leg += len(rows)
            state.rows_done += len(rows)
            note = f"epoch {leg.epoch}/{self.epochs}  loss {mean:.3f}"
            self.run.progress.update(state.rows_done / self.total, note)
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

    def _rule(self, epoch: int) -> Rule:
        method, (layout, _, depth) = self.method, self.problem.router.plan
        deepest = int(depth[np.diff(layout.first) > 0].max())
        trains = np.asarray(method.schedule.trains(epoch, deepest), bool)
        if trains.shape != (deepest + 1,):
            raise ValueError(
                f"The schedule's trains() must give {deepest + 1} values, one a depth."
            )
        return Rule(
            rates=np.array(method.rates, np.float32) * np.float32(method.optimiser.learning_rate),
            growth=method.optimiser.growth,
            emphasis=method.loss.weight(depth).astype(np.float32),
            trains=trains.take(depth, mode="clip"),
        )

    def _calibrate(self, held: Held) -> None:
        """Calibrate on the held-out rows, and then let their entries learn."""
        self._validate(held.examples, held.traits)
        growing = self.ops.download(self.stepper.sums.shortcut)
        growing[held.entries[held.sums == 0]] = self.method.optimiser.start
        self.stepper.sums = self.stepper.sums._replace(shortcut=self.ops.upload(growing))

    def _end_epoch(self, epoch: int) -> None:
        state, validation, accuracy = self.state, self.task.validation, None
        (loss, right, weight), state.totals = state.totals, [0.0] * 3
        if loss > DIVERGED * (state.first_loss + 1) * weight:
            raise diverged(self.method)
        if validation is not None:
            before, accuracy = state.calibration, self._validate(validation, self.problem.traits)
            if accuracy >= max(self._accuracies(), default=0):
                self.best = map_arrays(np.copy, self._weights())
            else:
                state.calibration = before
        # Rounded, since the last digits depend on how the steps were cut into calls.
        means = float(np.float32(loss / weight)), float(np.float32(right / weight))
        state.history.append(Epoch(epoch, *means, accuracy))

    def _accuracies(self) -> list[float]:
        return [a for *_, a in self.state.history if a is not None]

    def _has_stalled(self) -> bool:
        seen = self._accuracies()
        return bool(seen) and len(seen) - 1 - seen.index(max(seen)) >= self.method.patience

    def _validate(self, unseen: Examples, traits: Array) -> float:
        """Calibrate on rows that the model has not seen, and return its accuracy on them."""
        state, method, weight = self.state, self.method, unseen.weight
        centroids = self.ops.upload(self.problem.sums)
        terms, true, classes = self._candidates(unseen, traits, centroids)
        if method.calibrated and self.task.several:
            state.calibration = calibration.calibrate_several(terms, true, weight)
        elif method.calibrated:
            state.calibration = calibration.calibrate_ranking(terms, true, weight, method)
            if true.shape[1] < len(self.problem.router.leaves.index):
                terms, true, classes = self._candidates(unseen, traits, centroids)
                factors = state.calibration.factors
                state.calibration = calibration.calibrate_outside(
                    terms, true, weight, factors, classes
                )
        answers = (terms @ state.calibration.factors).argmax(axis=1)
        return float(true[np.arange(len(true)), answers].mean())

    def _candidates(self, unseen: Examples, traits: Array, centroids: Array) -> tuple[Array, ...]:
        """For the leaves that the search finds: their terms, which are true, and their places."""
        router, (rows, labels, _) = self.problem.router, unseen
        width = min(BEAM, len(router.leaves.index))
        factors, softmax = self.state.calibration.factors, self.method.loss.softmax
        scorer = calibration.make_scorer(factors, traits, self.problem.sums, self.task, softmax)
        scorer = scorer._replace(offset=self.ops.upload(scorer.offset), centroids=centroids)
        found = search(self.ops, self.stepper.net, scorer, rows, width, self.run.threads)
        terms = calibration.candidate_terms(found, trust(scorer, rows), traits)
        if not np.isfinite(terms).all():
            raise diverged(self.method)
        place = router.plan.origin[found.node]
        answers = keys_of(np.arange(len(terms))[:, None], place)
        return (
            terms,
            locate(answers, np.sort(keys_of(owners(labels.start), labels.index)))[0],
            place,
        )

    def _weights(self) -> Weights:
        return map_arrays(self.ops.download, self.stepper.net.weights)

    def _save(self) -> None:
        if self.checkpoint:
            sums = map_arrays(self.ops.download, self.stepper.sums)
            self.checkpoint.write(self.state, self._weights(), sums, self.best)
