"""What a method is given: the task to learn, and the means to run."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from os import PathLike
from typing import NamedTuple

import numpy as np

from taxokit.arrays import Array, Sparse
from taxokit.backend import Operations
from taxokit.progress import Progress
from taxokit.registry import operations
from taxokit.taxonomy import Taxonomy


class Examples(NamedTuple):
    """Rows, their labels and their weights."""

    rows: Sparse
    labels: Sparse  # rows by places in the taxonomy's tree, with values of 1
    weight: Array

    def take(self, chosen: Array, ops: Operations) -> "Examples":
        return Examples(ops.take(self.rows, chosen), self.labels.take(chosen), self.weight[chosen])

    def relabelled(self, place: Array) -> "Examples":
        """With ``place[label]`` for each label."""
        return self._replace(labels=self.labels._replace(index=place[self.labels.index]))


class Census(NamedTuple):
    """Totals over examples. Those of two sets add up, field by field."""

    rows: int
    nonzeros: int
    weight: float
    class_rows: Array  # for each place in the taxonomy's tree
    class_weight: Array

    @classmethod
    def of(cls, examples: Examples, places: int) -> "Census":
        rows, labels, weight = examples
        return cls(
            rows.n_rows,
            int(rows.start[-1]),
            float(weight.sum(dtype=float)),
            np.bincount(labels.index, minlength=places),
            np.bincount(labels.index, weight.repeat(np.diff(labels.start)), places),
        )

    @classmethod
    def total(cls, parts: Iterable["Census"]) -> "Census":
        return reduce(lambda left, right: cls(*map(add, left, right)), parts)


class Task(NamedTuple):
    taxonomy: Taxonomy
    shards: Sequence[Examples]  # a random partition of the rows; one is in memory at a time
    census: Census
    features: int
    several: bool  # whether a row has a set of labels
    validation: Examples | None = None

    @property
    def is_dense(self) -> bool:
        return self.census.nonzeros == self.census.rows * self.features

    @classmethod
    def of(
        cls, taxonomy: Taxonomy, shards: Sequence[Examples], features: int, several: bool
    ) -> "Task":
        census = Census.total(Census.of(shard, len(taxonomy.tree)) for shard in shards)
        return cls(taxonomy, shards, census, features, several)


class Run(NamedTuple):
    backend: str
    threads: int
    seed: int
    progress: Progress
    checkpoint: str | PathLike[str] | None = None
    memory: float | None = None  # the most bytes to use; None for what is available

    @property
    def ops(self) -> Operations:
        return operations(self.backend)

    def rng(self, *purpose: int) -> np.random.Generator:
        """A stream for each purpose, so that a resumed run need not replay the others."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))
