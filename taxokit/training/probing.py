"""Finds the rate for dense rows with several labels, by trial.

Every label that a row lacks is a negative example, so noisy data overfits at a tenth of the rate
that clean data needs, and nothing but a trial tells them apart.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from taxokit.arrays import owners
from taxokit.graphs.sets import keys_of, locate
from taxokit.methods import Method, Width
from taxokit.prediction.searching import BEAM, search, upload_model
from taxokit.progress import Progress
from taxokit.training.calibration import hold_out
from taxokit.training.learning import Learnt, learn
from taxokit.training.task import Examples, Run, Task

STEP, TRIALS = 5, 4
FEWEST_ROWS = 50
"""With fewer to judge by, the method's own rate stays."""


@dataclass(frozen=True)
class Probed:
    """A method whose outputs' rate is lowered for as long as that helps unseen rows."""

    method: Method

    @property
    def scaled(self) -> bool:
        return self.method.scaled

    def changed(self, width: Width | None, learning_rate: float | None, **rest: Any) -> "Probed":
        return Probed(self.method.changed(width, learning_rate, **rest))

    def learn(self, task: Task, run: Run) -> Learnt:
        first, best, method = task.shards[0], -1.0, self.method
        counts = np.bincount(first.labels.index, minlength=len(task.taxonomy.tree))
        held = hold_out(first.labels, counts, run.rng(6))
        if len(held) >= FEWEST_ROWS:
            rest = first.take(np.delete(np.arange(len(first.weight)), held), run.ops)
            smaller = Task.of(task.taxonomy, [rest], task.features, task.several)
            quiet, unseen = (
                run._replace(progress=Progress(False), checkpoint=None),
                first.take(held, run.ops),
            )
            for trial in range(TRIALS):
                rates = self.method.rates._replace(outputs=self.method.rates.outputs / STEP**trial)
                tried = replace(self.method, rates=rates)
                gain = _gain(learn(smaller, replace(tried, calibrated=False), quiet), unseen, run)
                if gain <= best:
                    break
                best, method = gain, tried
        return learn(task, method, run)


def _gain(learnt: Learnt, unseen: Examples, run: Run) -> float:
    """The discounted cumulative gain of the rows' true labels."""
    rows, labels, weight = unseen
    place = np.zeros(len(learnt.net.layout.parent), np.int64)
    place[np.diff(learnt.net.layout.first) == 0] = learnt.place
    width = min(4 * BEAM, len(learnt.place))
    found = search(
        run.ops, *upload_model(run.ops, learnt.net, learnt.scorer), rows, width, run.threads
    )
    answers = keys_of(np.arange(rows.n_rows)[:, None], place[found.node])
    true, _ = locate(answers, np.sort(keys_of(owners(labels.start), labels.index)))
    return float(weight @ (true / np.log2(np.arange(width) + 2)).sum(axis=1))
