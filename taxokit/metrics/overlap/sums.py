"""What each way of comparing rows adds up."""

from typing import NamedTuple

import numpy as np

from taxokit.arrays import Array
from taxokit.metrics.ratios import ratio


class Overlap(NamedTuple):
    """Sums over rows. The first three count nodes and their ancestors by depth, from 1."""

    true: Array
    predicted: Array
    shared: Array
    edges: float
    lca: Array  # precision, recall and F


def lca_of(shared: Array, true: Array, predicted: Array) -> Array:
    """Each row's precision, recall and F, from its counts of nodes."""
    return np.array(
        [ratio(shared, predicted), ratio(shared, true), ratio(2 * shared, true + predicted)]
    )
