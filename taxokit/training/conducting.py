"""Leads a run through its epochs: when to calibrate, which weights to keep, and when to stop."""

from abc import ABC, abstractmethod
from itertools import islice

import numpy as np

from taxokit.arrays import Array
from taxokit.methods import Method
from taxokit.training.calibration import uncalibrated
from taxokit.training.course import HELD_VISITS, Epoch, Leg, Part, State, legs
from taxokit.training.task import Run, Task

DIVERGED = 100
"""Training has diverged when the loss is this many times the untrained model's."""


def diverged(method: Method) -> FloatingPointError:
    rate = method.optimiser.learning_rate
    return FloatingPointError(f"Training diverged at learning_rate={rate:g}. Lower it.")


class Conductor(ABC):
    """The decisions of a run. A subclass holds the weights, in this process or in others."""

    def __init__(self, task: Task, method: Method, run: Run, held: Array) -> None:
        self.task, self.method, self.run, self.held = task, method, run, held
        self.state = State(uncalibrated(method, task.several))
        self.epochs, self.size = method.pace(task.census.rows, task.census.nonzeros)
        self.total = self.epochs * (task.census.rows - len(held)) + HELD_VISITS * len(held)

    def conduct(self, shards: int) -> None:
        """Go on to the end, through this many shards an epoch."""
        state = self.state
        for leg in islice(legs(self.epochs, shards, len(self.held) > 0), state.leg, None):
            if self._has_stalled():
                break
            self._train(leg)
            if leg.part == Part.EARLY:
                self._calibrate()
            if leg.ends_epoch:
                self._end_epoch(leg.epoch)
            state.leg, state.rows_in_leg = state.leg + 1, 0

    @abstractmethod
    def _train(self, leg: Leg) -> None:
        """Train on the leg's rows, and ``_count`` them."""

    @abstractmethod
    def _calibrate(self) -> None:
        """Calibrate on the held-out rows, and then let their entries learn."""

    @abstractmethod
    def _validate(self) -> float:
        """Calibrate on the validation rows, and return the accuracy on them."""

    @abstractmethod
    def _keep(self) -> None:
        """Keep the present weights as the best."""

    def _count(self, leg: Leg, rows: int, totals: Array) -> None:
        """Note some rows that were trained on, with their loss, right weight and weight."""
        state = self.state
        state.totals = np.add(state.totals, totals).tolist()
        mean = state.totals[0] / state.totals[2]
        if not np.isfinite(mean):
            raise diverged(self.method)
        state.first_loss = state.first_loss if state.rows_done else abs(mean)
        state.rows_in_leg += rows
        state.rows_done += rows
        note = f"epoch {leg.epoch}/{self.epochs}  loss {mean:.3f}"
        self.run.progress.update(state.rows_done / self.total, note)

    def _end_epoch(self, epoch: int) -> None:
        state, accuracy = self.state, None
        (loss, right, weight), state.totals = state.totals, [0.0] * 3
        if loss > DIVERGED * (state.first_loss + 1) * weight:
            raise diverged(self.method)
        if self.task.validation is not None:
            before, accuracy = state.calibration, self._validate()
            if accuracy >= max(self._accuracies(), default=0):
                self._keep()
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
