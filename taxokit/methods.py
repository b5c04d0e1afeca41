"""A method is every setting of the model and its training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from taxokit.losses import Logistic, Loss, Softmax, SquaredSigmoid
from taxokit.optimisers import SGD, Adagrad, Optimiser
from taxokit.schedules import DepthCycle, LinearDecay, Schedule
from taxokit.taxonomy import Node

type Width = int | Sequence[int] | Mapping[Node | None, int]
MAX_WIDTH = 1024
NO_LAYERS = 2**31 - 1
"""As ``rows_per_unit``. Node layers gain nothing on texts, tables or multilabel rows."""


def check_count(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not (whole and least <= value <= most):
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


class Rates(NamedTuple):
    """Factors on the learning rate. At 0, those weights keep their initial values."""

    root: float = 1.0
    layers: float = 1.0
    outputs: float = 1.0
    bias: float = 1.0
    shortcut: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Method:
    """The settings of :func:`taxokit.fit`. The defaults are those for sparse input.

    Attributes
    ----------
    width
        The width of the root layer, and of the node layers that ``rows_per_unit`` allows.
    widths
        Exceptions: a list by depth from the root, whose last serves all deeper nodes, or a
        mapping by node, in which None is the root. A width of 0 means no layer.
    rows_per_unit
        A node has a layer if this many rows lie under it for each unit of ``width``.
    residual
        Node layers add to their input and start at zero. Otherwise they and the outputs start as
        in the thesis.
    root_start
        The root layer starts uniform within plus or minus this.
    shortcut
        Whether there is a sparse shortcut, with centroids.
    merge
        Levels are merged while a node has at most this many children. 0 keeps the taxonomy as it
        is, single children too.
    paths
        The most paths by which the model reaches a node with several parents. None chooses up to
        4, and fewer for very large data.
    scaled
        Whether features are scaled, and the smallest values of long rows dropped.
    calibrated
        Whether the score's factors are chosen on rows that the model has not seen.
    memorise
        Whether repeated rows are merged and large weights damped, and whether a text that was
        trained on, or a row that ``partial_fit`` was given, gets its own label.
    quantised
        Whether ``fit`` rounds large arrays of weights to a few bits, for a much smaller file.
    epochs, batch_size
        None chooses from the number of rows and their length, by the next two.
    effort, most_epochs
        Epochs are the first over a row's mean number of values, from 2 to the second.
    step_values
        A batch holds about this many values at most. More overflow a core's cache.
    tolerance
        Each logit's gradient shrinks towards zero by this much, so that most need no update.
    patience
        With validation data, stop after this many epochs that do not beat the best.
    """

    width: int = 32
    widths: Sequence[int] | Mapping[Node | None, int] = field(default=(), hash=False)
    rows_per_unit: int = 64
    residual: bool = True
    root_start: float = 0.0
    shortcut: bool = True
    merge: int = 16
    paths: int | None = None
    scaled: bool = True
    calibrated: bool = True
    memorise: bool = True
    quantised: bool = True
    loss: Loss = field(default=Softmax(margin=1.0))
    schedule: Schedule = field(default=LinearDecay(final=0.3))
    optimiser: Optimiser = field(default=Adagrad())
    rates: Rates = field(default=Rates(root=0.6, layers=0.01, outputs=0.25, bias=0.2, shortcut=2.5))
    epochs: int | None = None
    batch_size: int | None = None
    effort: int = 24
    most_epochs: int = 5
    step_values: int = 8000
    tolerance: float = 0.003
    patience: int = 3

    def __post_init__(self) -> None:
        widths = self.widths.values() if isinstance(self.widths, Mapping) else self.widths
        for width in (self.width, *widths):
            check_count("width", width, 0, MAX_WIDTH)
        for name, least in (("patience", 1), ("merge", 0), ("rows_per_unit", 0)):
            check_count(name, getattr(self, name), least)
        for name in ("effort", "most_epochs", "step_values"):
            check_count(name, getattr(self, name), 1)
        for name in ("epochs", "batch_size", "paths"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1)
        for name, kind in (("loss", Loss), ("schedule", Schedule)):
            if not isinstance(value := getattr(self, name), kind):
                raise TypeError(f"{name} must be a taxokit.{kind.__name__} object, not {value!r}.")
        for name in ("learning_rate", "start"):
            value = getattr(self.optimiser, name)
            if not (isinstance(value, Real) and isfinite(value) and float(value) > 0):
                raise ValueError(f"{name} must be a number above 0, not {value!r}.")

    def changed(self, width: Width | None, learning_rate: float | None, **rest: Any) -> "Method":
        """A copy with those of ``fit``'s arguments that are not None."""
        changes = {name: value for name, value in rest.items() if value is not None}
        if not isinstance(optimiser := changes.get("optimiser", self.optimiser), SGD | Adagrad):
            raise TypeError(f"optimiser must be SGD() or Adagrad(), not {optimiser!r}.")
        if width is not None:
            width = width.tolist() if isinstance(width, np.ndarray) else width
            changes["widths" if isinstance(width, list | tuple | Mapping) else "width"] = width
        if learning_rate is not None:
            changes["optimiser"] = replace(optimiser, learning_rate=learning_rate)
        return replace(self, **changes)

    def pace(self, rows: int, nonzeros: int) -> tuple[int, int]:
        """The epochs, and the rows in a step. Long rows, or many, are learnt in few epochs."""
        epochs = min(self.most_epochs, round(self.effort * rows / nonzeros), 500_000 // rows)
        cached = max(32, self.step_values * rows // nonzeros)
        size = max(1, min(rows // 64, cached, 512), min(rows // 512, 8192))
        return int(self.epochs or max(2, epochs)), int(self.batch_size or size)


SPARSE = Method()
DENSE = Method(
    width=512,
    rows_per_unit=NO_LAYERS,
    root_start=0.6,
    shortcut=False,
    merge=256,
    quantised=False,
    loss=Softmax(margin=10.0),
    schedule=LinearDecay(),
    rates=Rates(root=2, layers=0.03, outputs=0.04, bias=0.1),
    epochs=20,
    tolerance=0.001,
    patience=5,
)
SPARSE_MULTILABEL = Method(
    width=64,
    rows_per_unit=NO_LAYERS,
    loss=Logistic(),
    schedule=LinearDecay(final=0.05),
    optimiser=Adagrad(start=2.0),
    rates=Rates(root=4, layers=0.01, outputs=0.06, bias=0.1, shortcut=2.2),
    step_values=3000,
)
DENSE_MULTILABEL = replace(
    DENSE,
    root_start=2.0,
    merge=16,
    loss=Logistic(),
    rates=Rates(root=1, layers=0.01, outputs=0.06, bias=0.06),
)
THESIS = Method(
    width=50,
    rows_per_unit=0,
    residual=False,
    root_start=0.25,
    shortcut=False,
    merge=0,
    scaled=False,
    calibrated=False,
    memorise=False,
    quantised=False,
    loss=SquaredSigmoid(),
    schedule=DepthCycle(),
    optimiser=SGD(0.1),
    rates=Rates(bias=0),
    epochs=30,
    batch_size=1,
    tolerance=0,
    patience=11,
)


FEW, SHORT = 10_000, 8
"""More rows, which average more values, get fewer levels, since each one adds to the shortcut."""

TEXT_EFFORT = 80
"""A text has several features for each of its words, which are what make it quick to learn."""

TEXT = replace(
    SPARSE,
    width=64,
    effort=TEXT_EFFORT,
    most_epochs=4,
    rows_per_unit=NO_LAYERS,
    merge=48,
    optimiser=Adagrad(start=0.4),
    loss=Softmax(margin=2.5),
    rates=SPARSE.rates._replace(root=0.5, shortcut=1.6),
)

THIN, THIN_TEXT = 5, replace(TEXT, most_epochs=5, optimiser=Adagrad())
"""Classes that average fewer rows, and have no names to learn from, need more and longer steps."""


def has_shortcut(method: object) -> bool:
    return isinstance(method, Method) and method.shortcut


def default(dense: bool = False, several: bool = False, text: bool = False) -> Method:
    """The default method for this kind of input. ``several`` is for multilabel data."""
    method = [[TEXT if text else SPARSE, SPARSE_MULTILABEL], [DENSE, DENSE_MULTILABEL]][dense][
        several
    ]
    return replace(method, effort=TEXT_EFFORT) if text else method
