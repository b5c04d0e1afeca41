"""What the family's methods share: their checks, and the fitting of their probabilities."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from taxokit.arrays import map_arrays, owners
from taxokit.family.models import sharpened
from taxokit.graphs.sets import keys_of, locate
from taxokit.losses import Hinge, Logistic, Loss
from taxokit.methods import Method, Rates, Width
from taxokit.optimisers import Adagrad, Optimiser
from taxokit.prediction.searching import BEAM, search, upload_model
from taxokit.schedules import LinearDecay, Schedule
from taxokit.training import calibration, memory
from taxokit.training.learning import Learnt
from taxokit.training.task import Census, Examples, Run, Task

PLAIN = Method(
    width=0,
    shortcut=False,
    merge=0,
    calibrated=False,
    optimiser=Adagrad(3.0, start=0.5),
    rates=Rates(bias=0.02),
    epochs=5,
    tolerance=0.01,
)
"""Linear models on the taxonomy as it is. Stopping early stands in for a penalty on the weights."""

HINGED = replace(PLAIN, optimiser=Adagrad(0.6, start=1.0), epochs=10)
"""For the hinge, whose gradient does not fade as a row is learnt."""

SEVERAL_EPOCHS = 3
"""With several labels a row, the logistic loss only overfits after this many."""


@dataclass(frozen=True, kw_only=True)
class Member(ABC):
    """The base of the family's methods.

    Attributes
    ----------
    scaled
        Whether features are scaled, as in :class:`taxokit.Method`.
    calibrated
        Whether probabilities are fitted on unseen rows. Without ``validation``, that takes a trial
        fit on nine tenths of the rows, and so doubles the time. It never changes a ranking of
        classes that have one leaf each.
    """

    scaled: bool = True
    calibrated: bool = True

    takes_one: ClassVar[bool] = True
    takes_several: ClassVar[bool] = False

    @abstractmethod
    def needs(self, task: Task) -> dict[str, float]:
        """The bytes that each part of the fit takes, at most."""

    @abstractmethod
    def build(self, task: Task, run: Run) -> Learnt:
        """A model of rows on the host, with scores that are roughly log-probabilities."""

    def changed(self, width: Width | None, learning_rate: float | None, **rest: Any) -> Self:
        """A copy with those of ``fit``'s arguments that are not None."""
        given = {"width": width, "learning_rate": learning_rate, **rest}
        given = {name: value for name, value in given.items() if value is not None}
        if strays := sorted(given.keys() - {each.name for each in fields(self)}):
            raise ValueError(f"{strays[0]} means nothing to the method {type(self).__name__}.")
        return replace(self, **given)

    def learn(self, task: Task, run: Run) -> Learnt:
        self._check(task, run)
        rows = task.shards[0]._replace(rows=map_arrays(run.ops.download, task.shards[0].rows))
        task, unseen = task._replace(shards=[rows], validation=None), task.validation
        runs, trial = self._runs(run), task
        if not self.calibrated and len(runs) == 1:
            return self.build(task, run)
        if unseen is None:
            trial, unseen = _split(task, run)
        if not len(unseen.weight):
            return self.build(task, run)

        tried = ((*_judged(self.build(trial, each), task, unseen, run), each) for each in runs)
        _, fitted, learnt, run = max(tried, key=lambda outcome: outcome[0])
        if trial is not task:
            del learnt  # so that one model is in memory at a time
            learnt = self.build(task, run)
        if not self.calibrated:
            return learnt
        factor = float(fitted.factors[calibration.PATH])
        return sharpened(learnt, factor)._replace(readout=fitted.readout)

    def _runs(self, run: Run) -> list[Run]:
        """The draws, of which the most accurate on unseen rows is kept."""
        return [run]

    def _check(self, task: Task, run: Run) -> None:
        name = f"The method {type(self).__name__}"
        if task.several and not self.takes_several:
            raise ValueError(
                f"{name} takes one label a row. For several, use 'default', 'binary-relevance', "
                "'pachinko' or 'bloom'."
            )
        if not task.several and not self.takes_one:
            raise ValueError(f"{name} takes a list of labels for each row. For one, use 'ecoc'.")
        if len(task.shards) > 1:
            raise ValueError(f"{name} needs all the rows in memory. The default method does not.")
        if run.checkpoint is not None:
            raise ValueError(f"{name} cannot be resumed, so it takes no checkpoint.")
        needs = {"rows": 32.0 * task.census.nonzeros, **self.needs(task)}
        memory.require(run, needs, "The default method needs far less for many classes.")


@dataclass(frozen=True, kw_only=True)
class Trained(Member):
    """The base of the methods that the engine trains. ``fit``'s arguments replace these fields.

    Attributes
    ----------
    loss, schedule, batch_size
        As in :class:`taxokit.Method`.
    optimiser, learning_rate, epochs
        None chooses to suit the loss.
    """

    loss: Loss = field(default=Logistic())
    schedule: Schedule = field(default=LinearDecay())
    optimiser: Optimiser | None = None
    learning_rate: float | None = None
    epochs: int | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        self._engine()

    def settings(self, task: Task) -> Method:
        """How the engine is to train on this task."""
        if task.several and self.loss.softmax:
            raise ValueError("With several labels a row, this method's loss cannot be a softmax.")
        method = self._engine()
        shorter = task.several and self.epochs is None and not isinstance(self.loss, Hinge)
        return replace(method, epochs=SEVERAL_EPOCHS) if shorter else method

    def _engine(self) -> Method:
        names = "loss", "schedule", "optimiser", "epochs", "batch_size", "scaled"
        changes = {name: getattr(self, name) for name in names}
        return self._usual().changed(None, self.learning_rate, **changes)

    def _usual(self) -> Method:
        return HINGED if isinstance(self.loss, Hinge) else PLAIN


def check_choice(name: str, value: Any, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")


def _split(task: Task, run: Run) -> tuple[Task, Examples]:
    """The task without some rows, in which every class keeps one, and those rows."""
    (whole,), census = task.shards, task.census
    held = calibration.hold_out(whole.labels, census.class_rows, run.rng(0))
    rest = whole.take(np.delete(np.arange(census.rows), held), run.ops)
    smaller = task._replace(shards=[rest], census=Census.of(rest, len(census.class_rows)))
    return smaller, whole.take(held, run.ops)


def _judged(
    learnt: Learnt, task: Task, unseen: Examples, run: Run
) -> tuple[float, calibration.Calibration, Learnt]:
    """A model's accuracy on unseen rows, the temperature that suits them, and the model."""
    ops, place, (rows, labels, weight) = run.ops, learnt.place, unseen
    width = min(BEAM, len(place))
    uploaded = upload_model(ops, learnt.net, learnt.scorer)
    node, score, _ = search(ops, *uploaded, rows, width, run.threads)

    leaf = np.searchsorted(np.flatnonzero(np.diff(learnt.net.layout.first) == 0), node)
    answers = keys_of(np.arange(len(node))[:, None], place[leaf])
    true, _ = locate(answers, np.sort(keys_of(owners(labels.start), labels.index)))
    terms = np.zeros((*score.shape, len(calibration.FACTORS.mean)))
    terms[..., calibration.PATH] = score
    if task.several:
        fitted = calibration.calibrate_several(terms, true, weight)
    else:
        fitted = calibration.calibrate_ranking(terms, true, weight, PLAIN)
        if width < len(place):
            fitted = calibration.calibrate_outside(terms, true, weight, fitted.factors, place[leaf])
    return float(weight @ true[:, 0]), fitted, learnt
