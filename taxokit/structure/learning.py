"""Learns a taxonomy from rows and labels as a user holds them."""

from typing import Any

import numpy as np

from taxokit.methods import check_count
from taxokit.segments import is_blank
from taxokit.structure.labelled import Labelled
from taxokit.structure.learners import KMeans, Learner
from taxokit.taxonomy import Taxonomy

DEFAULT = KMeans()


def learn(
    X: Any,
    y: Any,
    learner: Learner = DEFAULT,
    *,
    seed: int = 0,
    backend: str = "auto",
    threads: int | None = None,
) -> Taxonomy:
    """Learn a taxonomy whose leaves are the labels in ``y``.

    Parameters
    ----------
    X : sparse matrix or array of shape (rows, features)
    y : sequence
        A label, or a list of labels, for each row.
    learner : KMeans, Spectral or Relaxed
    seed, backend, threads
        As for :func:`taxokit.fit`.

    Examples
    --------
    >>> X = [[3, 0], [0, 2], [5, 1], [1, 4]]
    >>> tree = learn(X, ["cat", "fern", "dog", "moss"], KMeans(leaves=3))
    >>> tree.parents("cat") == tree.parents("dog") != tree.parents("fern")
    True
    """
    if not isinstance(learner, Learner):
        raise TypeError(f"learner must be KMeans(), Spectral() or Relaxed(), not {learner!r}.")
    labelled, seed = Labelled.of(y), check_count("seed", seed, 0, 2**128)
    labels = labelled.labels.tolist()
    column = {label: at for at, label in enumerate(dict.fromkeys(labels))}
    if not column or any(map(is_blank, column)):
        raise ValueError("y has missing labels, or none at all. Drop the rows that lack one.")
    Y = labelled.matrix(np.fromiter(map(column.__getitem__, labels), np.int64), len(column))
    rows = labelled.scaled(X)
    return learner.learn(rows, Y, list(column), seed=seed, backend=backend, threads=threads)
