"""The pairs of classes that are most often confused, with examples."""

from typing import NamedTuple

import numpy as np

from taxokit.report.trial import Trial
from taxokit.report.wording import clip

PAIRS, EXAMPLES = 12, 3
QUOTED = 160  # characters of an example


class Pair(NamedTuple):
    true: int
    answer: int
    rows: int
    labels: int  # of the true node, in all rows
    examples: list[tuple[int, str]]  # the row from 1, and its text if it has one


def most_confused(trial: Trial) -> list[Pair]:
    """The commonest first. Of equals, the one that takes most of its true class's rows."""
    (true, answer), rows = trial.confusion.coords, trial.confusion.data
    labels = trial.true.sum(axis=0)[true]
    order = np.lexsort((answer, true, labels, -rows))[:PAIRS]
    return [
        Pair(true[at], answer[at], rows[at], labels[at], _examples(trial, true[at], answer[at]))
        for at in order
    ]


def _examples(trial: Trial, true: int, answer: int) -> list[tuple[int, str]]:
    rows = np.intersect1d(trial.missed[:, [true]].indices, trial.extra[:, [answer]].indices)
    return [
        (row + 1, "" if trial.texts is None else clip(str(trial.texts[row]), QUOTED))
        for row in rows[:EXAMPLES].tolist()
    ]
