"""Nearest centroid and nearest neighbours, as linear models whose weights are the points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from taxokit.arrays import Array
from taxokit.family.base import Member, is_dense
from taxokit.family.models import ENTRY_BYTES, classes_of, flat_plan, linear_model
from taxokit.learning import Learnt
from taxokit.task import Run, Task

SHARPNESS = 16.0
"""The log-odds that a unit of cosine is worth, until calibration says better."""


@dataclass(frozen=True, kw_only=True)
class Centroid(Member):
    """Rocchio's classifier: the class whose mean row is nearest. It ignores the taxonomy.

    Sparse rows are compared by their cosine, and dense ones by Euclidean distance.
    """

    def needs(self, task: Task) -> dict[str, float]:
        values = min(task.census.nonzeros, task.features * len(classes_of(task)))
        return {"centroids": float(ENTRY_BYTES * values)}

    def build(self, task: Task, run: Run) -> Learnt:
        (rows, labels, weight), place = task.shards[0], classes_of(task)
        share = (weight / task.census.class_weight[labels.index]).astype(np.float32)
        members = labels._replace(value=share).to_scipy(len(task.taxonomy.tree))[:, place]
        return _nearest(members.T.tocsr() @ rows.to_scipy(task.features), place, 0.0, task, run)


@dataclass(frozen=True, kw_only=True)
class Neighbours(Member):
    """The nearest training rows vote, each with its weight times ``exp(sharpness * closeness)``.

    At least twice as many vote as the ``beam`` of the prediction, so 20 by default. Calibration
    chooses the sharpness. Rows are compared as in :class:`Centroid`.
    """

    def needs(self, task: Task) -> dict[str, float]:
        return {"a leaf for each row": ENTRY_BYTES * float(task.census.nonzeros + task.census.rows)}

    def build(self, task: Task, run: Run) -> Learnt:
        rows, labels, weight = task.shards[0]
        return _nearest(rows.to_scipy(task.features), labels.index, np.log(weight), task, run)


def _nearest(points: Any, place: Array, favour: Array, task: Task, run: Run) -> Learnt:
    squares = points.power(2).sum(axis=1)
    if is_dense(task):
        # -|x - point|^2 / 2, but for a term that all points share
        bias = (squares.mean() - squares) / 2
    else:
        points, bias = sp.diags_array(np.maximum(squares, 1e-30) ** -0.5) @ points, 0
    matrix = (SHARPNESS * points).T
    return linear_model(flat_plan(place), matrix, SHARPNESS * bias + favour, task, run)
