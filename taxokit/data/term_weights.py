"""Weights the features of long rows by how well they tell the classes apart.

Rarity cannot tell a common word that names a subject from one that any row may have.
"""

import numpy as np
import scipy.sparse as sp

from taxokit.arrays import Array, owners
from taxokit.data.dataset import Dataset, Examples
from taxokit.data.scaling import MOST_FACTOR
from taxokit.data.spill import map_shards
from taxokit.features import row_lengths
from taxokit.run import Run

LONG, FEWEST_ROWS, MOST_VALUES = 30, 200, 2**22
"""Rows that average fewer values than the first gain little. So does large data."""

SHARE = 0.7
"""Of the rows, to judge the features. Their labels shape the model, so they are never held out."""

LEAST_FACTOR, POWER, PRIOR_ROWS = 1 / 3, 1.8, 2
"""A feature's factor has this power, less where it is in few rows."""


def with_term_weights(dataset: Dataset, run: Run) -> Dataset:
    """Rescale the rows, and the rows to come."""
    ops, stats, features = run.ops, dataset.stats, dataset.preprocessor.features
    suits = LONG * stats.rows <= stats.nonzeros <= MOST_VALUES and stats.rows >= FEWEST_ROWS
    if not (suits and features.unit) or dataset.multilabel or dataset.described:
        return dataset
    first = dataset.shards[0].on_host(ops)
    count = len(first.weight)
    judges = first.take(run.rng(24).choice(count, int(SHARE * count), replace=False), ops)
    factor = _factors(judges, features.size)

    def rescaled(some: Examples) -> Examples:
        """Each row keeps its length, which is under 1 if it was trimmed."""
        old = some.on_host(ops).rows
        new, sizes = old._replace(value=old.value * factor.take(old.index)), np.diff(old.start)
        shrunk = (row_lengths(old) / row_lengths(new)).repeat(sizes[sizes > 0])
        return some._replace(rows=new._replace(value=new.value * shrunk))

    scaled = features._replace(scale=features.scale * factor)
    return dataset._replace(
        shards=map_shards(rescaled, dataset.shards),
        preprocessor=dataset.preprocessor._replace(features=scaled),
        barred=ops.fingerprints(rescaled(judges).rows),
    )


def _factors(judges: Examples, features: int) -> Array:
    """From how far each feature's classes are from even, beside those of features as common."""
    rows, labels, _ = judges
    pairs = rows.index, labels.index[owners(rows.start)]
    counts = sp.csr_array((np.ones(len(rows.index)), pairs), (features, labels.index.max() + 1))
    feature, total = owners(counts.indptr), counts.sum(axis=1)
    share = counts.data / total[feature]
    entropy = -np.bincount(feature, share * np.log(share), features)
    focus = 1 + np.log(len(np.unique(labels.index))) - entropy
    like = np.log2(total.clip(min=1) ** 2).round().astype(int)
    usual = np.bincount(like, focus)[like] / np.bincount(like)[like]
    factor = (focus / usual) ** (POWER * total / (total + PRIOR_ROWS))
    return factor.clip(LEAST_FACTOR, MOST_FACTOR).astype(np.float32)
