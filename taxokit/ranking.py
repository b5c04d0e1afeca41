"""From rows to their most likely classes, with probabilities."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from taxokit.arrays import Array, Sparse
from taxokit.backend import Operations
from taxokit.calibration import log_miss
from taxokit.contract import Network, Scorer
from taxokit.mapping import check_intact
from taxokit.parts import Parts
from taxokit.searching import BEAM, search, search_width, upload_model
from taxokit.sets import firsts, keys_of

CANDIDATES_AT_ONCE = 2**18
WIDEST = 8
"""Where this many beams of leaves hold too few classes, the commonest fill in, with no chance."""

NEARLY_ONE = 1 - 1e-12
"""A factor on probabilities, so that rounding cannot lift a sum above 1."""


class Ranker:
    """Classes here are positions in the model's ``classes``."""

    def __init__(self, parts: Parts, ops: Operations, threads: int) -> None:
        self.parts, self.ops, self.threads = parts, ops, threads
        self.classes, self.leaves = len(parts.classes.node), len(parts.classes.of_leaf)
        self.several = parts.readout.base is not None
        self.class_of: Array = np.zeros(len(parts.net.layout.parent), np.int32)
        self.class_of[np.diff(parts.net.layout.first) == 0] = parts.classes.of_leaf

    def top(self, rows: Sparse, beam: int, k: int, p: bool = True) -> tuple[Array, Array]:
        """The k best classes and, if ``p``, their probabilities."""
        check_intact(self.parts.net.weights.bias)
        beam = min(beam, self.classes)
        size = max(1, CANDIDATES_AT_ONCE // beam)  # pieces bound memory and the wait for Ctrl-C
        if rows.n_rows <= size:
            return self._top(rows, beam, k, p)
        starts = range(0, rows.n_rows, size)
        found = [self._top(rows.between(start, start + size), beam, k, p) for start in starts]
        classes, probabilities = map(np.concatenate, zip(*found, strict=True))
        return classes, probabilities

    def table(self, rows: Sparse, beam: int, least: float) -> sp.csr_array:
        """Rows by classes. A row's beam widens until its last probability is below ``least``."""
        chosen, found = np.arange(rows.n_rows), []
        shape = rows.n_rows, self.classes
        while True:
            classes, p = self.top(rows, beam, beam)
            more = (p[:, -1] >= least) & (beam < self.classes)
            found.append((p[~more], chosen[~more].repeat(p.shape[1]), classes[~more]))
            if not more.any():
                break
            rows, chosen, beam = self.ops.take(rows, np.flatnonzero(more)), chosen[more], 4 * beam
        p, row, column = (np.concatenate(each, axis=None) for each in zip(*found, strict=True))
        return sp.csr_array((p, (row, column)), shape=shape)

    @cached_property
    def _uploaded(self) -> tuple[Network, Scorer]:
        return upload_model(self.ops, self.parts.net, self.parts.scorer)

    @cached_property
    def _prior(self) -> tuple[Array, Array]:
        """The classes from the most common, and their shares of the training rows."""
        _, _, size, total, _ = self.parts.classes
        order = np.argsort(-size, kind="stable")
        return order, size[order] / (
            max(total, size.max()) if self.several else size.sum(dtype=float)
        )

    def _top(self, rows: Sparse, beam: int, k: int, wanted: bool) -> tuple[Array, Array]:
        width = search_width(beam, self.classes, self.leaves)
        classes, p = self._search(rows, beam, width, k, wanted)
        empty = rows.start[1:] == rows.start[:-1]
        if np.count_nonzero(empty):
            common, share = self._prior
            classes[empty], p[empty] = common[:k], NEARLY_ONE * share[: p.shape[1]]
        return classes, p

    def _search(
        self, rows: Sparse, beam: int, width: int, k: int, wanted: bool
    ) -> tuple[Array, Array]:
        node, score, terms = search(self.ops, *self._uploaded, rows, width, self.threads)
        outside, base = self.parts.readout
        if base is None and self.classes == self.leaves and not wanted:
            return self.class_of.take(node[:, :k]), score[:, :0]

        classes, rest = self.class_of.take(node), np.full((len(score), 1), -np.inf)
        # It was fitted at the default beam, and would swamp a narrower one.
        if outside and beam >= BEAM and width < self.leaves:
            rest[:] = outside.base + outside.slope * score[:, -1:]
        if base is not None:
            score = score - self.parts.scorer.path * log_miss(terms[..., 0]) + base
        if width >= WIDEST * beam:
            spare = np.tile(self._prior[0][:beam], (len(score), 1))
            classes, score = np.hstack([classes, spare]), np.hstack([score, 0 * spare - 1e30])
        if self.classes < self.leaves:
            classes, score = _gathered(classes, score)
        if base is not None or self.classes < self.leaves:
            order = np.argsort(-score, axis=1, kind="stable")
            classes, score = (np.take_along_axis(each, order, 1) for each in (classes, score))

        k = min(k, beam)
        classes, p = (
            classes[:, :k],
            _softmax(score, rest, k) if base is None else _sigmoid(score[:, :k]),
        )
        p *= NEARLY_ONE
        if width > beam and len(short := np.flatnonzero(score[:, beam - 1] == -np.inf)):
            again = self.ops.take(rows, short), beam, min(2 * width, self.leaves)
            classes[short], p[short] = self._search(*again, k, True)
        return classes, p


def _gathered(classes: Array, score: Array) -> tuple[Array, Array]:
    """Give one of each class's leaves the sum of all their exponentials, and the others none."""
    order = np.argsort(classes, axis=1, kind="stable")
    classes, score = (np.take_along_axis(each, order, 1) for each in (classes, score))
    first = np.flatnonzero(firsts(keys_of(np.arange(len(classes))[:, None], classes).ravel()))
    sums = np.full(score.shape, -np.inf)
    sums.flat[first] = np.logaddexp.reduceat(score.ravel(), first, dtype=float)
    return classes, sums


def _softmax(score: Array, rest: Array, k: int) -> Array:
    """The first k of the softmax over some descending scores and one more."""
    best = np.maximum(score[:, :1], rest)
    p = np.exp(score - best)
    return p[:, :k] / (p.sum(axis=1, keepdims=True) + np.exp(rest - best))


def _sigmoid(score: Array) -> Array:
    return np.exp(-np.logaddexp(0, -score))
