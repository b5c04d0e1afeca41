"""Merges the rows that repeat, so that n copies of a row and a weight of n train alike."""

import numpy as np

from taxokit.arrays import Array, fingerprints
from taxokit.backend import Operations
from taxokit.data.dataset import Dataset, Examples
from taxokit.data.seen import SeenRows
from taxokit.data.spill import map_shards
from taxokit.graphs.sets import distinct, first_equal, firsts
from taxokit.run import Run

MOST_CLASS_WEIGHT = 100


def merge_repeats(examples: Examples, ops: Operations, damp: bool = True) -> Examples:
    """Keep one of the rows that have the same values and labels, with the weight of them all."""
    key, weight = ops.fingerprints(examples.rows), examples.weight
    twin = first_equal(key)
    if len(later := np.flatnonzero(twin != np.arange(len(key)))):
        copy, some = np.arange(len(key)), distinct(np.append(later, twin[later]))
        labelled = key[some] + np.uint64(3) * fingerprints(examples.labels.take(some))
        copy[some] = some[first_equal(labelled)]
        kept = np.flatnonzero(copy == np.arange(len(key)))
        examples, twin, weight = (
            examples.take(kept, ops),
            twin[kept],
            np.bincount(copy, weight)[kept],
        )
    if damp and weight.min() < weight.max():
        start, label, _ = examples.labels
        labelling = (
            label if (np.diff(start) == 1).all() else first_equal(fingerprints(examples.labels))
        )
        weight = _damped(weight, twin, labelling.astype(np.intp))
    elif damp:
        weight = np.ones_like(weight)
    return examples._replace(weight=weight.astype(np.float32))


def _damped(weight: Array, twin: Array, labelling: Array) -> Array:
    """Make the median weight 1, and a weight w above it ``1 + log(w)``.

    A row's thousandth copy says little about new rows. But weights that follow from the labels
    are a user's class weights, and stay. Twins are damped together, to keep their proportions.
    """
    total = np.bincount(twin, weight).clip(1e-300).take(twin)
    median = np.median(total)
    odd = np.flatnonzero(total != median)  # most rows are usual, and have a log of 0
    logs, size = np.log(total[odd] / median), np.bincount(labelling)
    sums, squares = (np.bincount(labelling[odd], each, len(size)) for each in (logs, logs**2))
    of_class, shared = sums / size.clip(1), size > 1
    explained, rows = 0.0, max(1, int(size[shared].sum()))
    if (spread := squares[shared].sum() / rows - (sums[shared].sum() / rows) ** 2) > 1e-9:
        within = (squares - sums * of_class).sum() / (rows - shared.sum())
        explained = max(0.0, 1 - within / spread)
    kept = (explained * of_class).clip(0, np.log(MOST_CLASS_WEIGHT)).take(labelling)
    some = np.flatnonzero((np.bincount(twin) > 1).take(twin))
    _, group, sizes = np.unique(twin[some], return_inverse=True, return_counts=True)
    kept[some] = (np.bincount(group, kept[some]) / sizes)[group]
    rest, damped = logs - kept[odd], weight / total
    damped[odd] *= np.exp(kept[odd]) * (np.exp(rest.clip(max=0)) + rest.clip(min=0))
    return damped


def without_repeats(dataset: Dataset, ops: Operations) -> Dataset:
    """Equal rows must lie in one shard."""
    return dataset.with_shards(map_shards(lambda shard: merge_repeats(shard, ops), dataset.shards))


def count_distinct(examples: Examples, run: Run) -> int:
    return int(np.count_nonzero(firsts(np.sort(run.ops.fingerprints(examples.rows)))))


def is_log(different: int, rows: int) -> bool:
    """Whether most rows are copies, so that most rows to come will be too."""
    return 2 * different <= rows


def seen_in(unscaled: Examples) -> SeenRows:
    return SeenRows.of(fingerprints(unscaled.rows), unscaled.labels, unscaled.weight)
