"""From rows to their most likely classes, with probabilities."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from taxokit.arrays import Array, Sparse, offsets
from taxokit.backend import Operations
from taxokit.contract import Network, Scorer
from taxokit.data.preprocessor import Query
from taxokit.data.seen import NONE_SEEN, row_keys
from taxokit.frames import in_memory
from taxokit.graphs.trees import subtree_sums
from taxokit.matrices import row_pieces
from taxokit.model.beam import BEAM, upload_model
from taxokit.model.evidence import weigh
from taxokit.model.nodes import NodeAnswers
from taxokit.model.readout import Readout, gathered, likeliest, log_miss, read_out
from taxokit.model.recall import Recall
from taxokit.model.state import ModelState
from taxokit.model.storage.mapping import check_intact
from taxokit.text import as_strings

CANDIDATES_AT_ONCE = 2**18
WIDE, WIDEST, TAIL = 64, 2048, 0.35
"""The classes outside a beam hold about its width times its median probability. The beam widens
while that is over this share of what it holds itself."""

CLOSED = -1e12
"""The offset of a node that the search must pass over."""

NO_ROWS = np.zeros(0, int)
NEARLY_ONE = 1 - 1e-12
"""A factor on probabilities, so that rounding cannot lift a sum above 1."""


class Predictor:
    """A model on a backend. Classes here are positions in the model's ``classes``."""

    def __init__(self, state: ModelState, ops: Operations, threads: int) -> None:
        self.state, self.ops, self.threads = state, ops, threads
        self.classes, self.leaves = len(state.classes.node), len(state.classes.of_leaf)
        self.multilabel, self._closed = state.multilabel, NO_ROWS
        self.class_of: Array = np.zeros(len(state.parameters.net.layout.parent), np.int32)
        self.length: Array = np.zeros(len(self.class_of), np.float32)
        is_leaf = np.diff(state.parameters.net.layout.first) == 0
        self.class_of[is_leaf], self.length[is_leaf] = (
            state.classes.of_leaf,
            state.parameters.lengths,
        )

    @cached_property
    def nodes(self) -> NodeAnswers:
        return NodeAnswers(self.state.taxonomy, self.state.classes.node, self.multilabel)

    @cached_property
    def plain(self) -> "Predictor":
        """Without the remembered rows and the cap, which hide what the network makes of a row."""
        plain, parameters = copy(self), self.state.parameters
        readout = parameters.readout._replace(least_fit=Readout().least_fit)
        parameters = parameters._replace(readout=readout, seen=NONE_SEEN)
        head = self.state.head
        head = head and replace(head, readout=head.readout._replace(least_fit=readout.least_fit))
        plain.state = self.state._replace(parameters=parameters, head=head)
        plain._uploaded = self._uploaded
        return plain

    def limited(self, allowed: Array, query: Query) -> tuple["Predictor", Query]:
        """One that gives no chance to classes outside a mask, and these rows as it takes them."""
        if allowed.all():
            return self, query
        limited, (net, scorer), parameters = copy(self), self._uploaded, self.state.parameters
        layout, (order, share) = parameters.net.layout, self._prior
        is_open = subtree_sums(layout.parent, allowed[self.class_of] & (np.diff(layout.first) == 0))
        offset = np.where(is_open > 0, parameters.scorer.offset, np.float32(CLOSED))
        limited._uploaded = net, scorer._replace(offset=self.ops.upload(offset))
        limited._closed = np.flatnonzero(~allowed)
        share, inside = share * allowed[order], np.argsort(~allowed[order], kind="stable")
        limited._prior = order[inside], share[inside] / (1 if self.multilabel else share.sum())
        if query.key is not None:
            limited._recall = self._recall.limited(allowed, query.key)
            query = query if len(limited._recall.seen.key) else query._replace(key=None)
        return limited, query

    def probabilities(self, X: Any, beam: int | None) -> Any:
        """Rows by classes, as a SciPy matrix."""
        return self.table(self.read(X), beam).to_scipy(self.classes).sorted_indices()

    def read(self, X: Any) -> Query:
        """A user's texts or matrix as the rows that the other methods take."""
        query = self.state.preprocessor.read(in_memory(X), self.ops, self.threads)
        if self.state.head:
            query = query._replace(texts=np.array(as_strings(X), object))
        if not len(self.state.parameters.seen.key):
            return query if query.key is None else query._replace(key=None)
        return query._replace(key=row_keys(X, False, self.ops)) if query.key is None else query

    def top_of(self, X: Any, beam: int, k: int, p: bool = True) -> tuple[Array, Array]:
        """``top`` of a user's rows. A device reads one piece of them while it searches another."""
        if self.ops.searches_at_once > 1 and len(cut := row_pieces(X, self._at_once(beam))) > 1:
            with suppress(ValueError):  # the whole gives the error its true row and shape
                return self._together(lambda rows: self.top(self.read(rows()), beam, k, p), cut)
        return self.top(self.read(X), beam, k, p)

    def top(self, query: Query, beam: int, k: int, p: bool = True) -> tuple[Array, Array]:
        """The k best classes and, if ``p``, their probabilities."""
        k = min(k, self.classes)
        classes, chances = self._pieces(query, beam, k, p)
        if self.classes < self.leaves and k > 1:
            ordered = np.sort(classes, axis=1)
            if len(short := np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1))):
                classes[short] = self._filled(classes[short], query.take(short, self.ops), beam)
        return classes, chances

    def table(self, query: Query, beam: int | None, least: float = 0.0) -> Sparse:
        """Rows by classes, best first: the probabilities that are at least ``least``.

        With several labels a row and no ``beam``, a row's widens until it has them all or, at a
        ``least`` of 0, until the classes outside it seem to add up to little.
        """
        widens = self.multilabel and beam is None
        return self._table(query, beam or (WIDE if widens and not least else BEAM), least, widens)

    def _table(self, query: Query, beam: int, least: float, widens: bool) -> Sparse:
        classes, p = self._pieces(query, beam, min(beam, self.classes), True)
        # A beam's last few are often there by chance, so its middle says more of what it missed.
        enough = least / 2 or TAIL / beam * np.maximum(p.sum(axis=1), 1)
        more = p[:, p.shape[1] // 2] >= enough
        more &= widens and beam < self.leaves and (least > 0 or beam < WIDEST)
        kept = (p >= least) & (p > 0) & ~more[:, None]
        found = Sparse(offsets(kept.sum(axis=1)), classes[kept], p[kept])
        if not len(again := np.flatnonzero(more)):
            return found
        order = np.arange(len(more))
        order[again] = len(more) + np.arange(len(again))
        beam = 4 * beam if least else min(4 * beam, WIDEST)
        wider = self._table(query.take(again, self.ops), beam, least, widens)
        return Sparse.stack([found, wider]).take(order)

    @cached_property
    def _uploaded(self) -> tuple[Network, Scorer]:
        return upload_model(self.ops, self.state.parameters.net, self.state.parameters.scorer)

    @cached_property
    def _recall(self) -> Recall:
        return Recall(self.state)

    @cached_property
    def _prior(self) -> tuple[Array, Array]:
        """The classes from the most common, and their shares of the training rows."""
        _, _, size, total, _ = self.state.classes
        order = np.argsort(-size, kind="stable")
        return order, size[order] / (
            max(total, size.max()) if self.multilabel else size.sum(dtype=float)
        )

    def _filled(self, classes: Array, query: Query, beam: int) -> Array:
        """A beam counts leaves, and may hold too few classes. Others follow, with no chance."""
        k = classes.shape[1]
        wider, _ = self._pieces(query, 3 * beam, k, False)
        pool = np.hstack([classes, wider, np.tile(self._prior[0][:k], (len(wider), 1))])
        # Scores so far apart keep the order in which the classes first occur.
        return gathered(pool, np.broadcast_to(-50.0 * np.arange(3 * k), pool.shape))[0][:, :k]

    def _pieces(self, query: Query, beam: int, k: int, p: bool) -> tuple[Array, Array]:
        """Search in pieces, which bound memory and the wait for Ctrl-C."""
        check_intact(self.state.parameters.net.weights.bias)
        beam, size = min(beam, self.leaves), self._at_once(beam)
        if query.rows.n_rows <= size:
            return self._piece(query, beam, k, p)
        cut = [(start, start + size) for start in range(0, query.rows.n_rows, size)]
        return self._together(lambda ends: self._piece(query.between(*ends), beam, k, p), cut)

    def _at_once(self, beam: int) -> int:
        return CANDIDATES_AT_ONCE // min(beam, self.leaves) or 1

    def _together(self, answer: Callable[[Any], Any], pieces: list[Any]) -> tuple[Array, Array]:
        """Answer as many pieces at once as the backend likes, and join the answers."""
        threads, _ = self.ops.searches_at_once, self._uploaded  # once, and not in each thread
        with ThreadPoolExecutor(threads, "taxokit") as pool:
            found = list((pool.map if threads > 1 else map)(answer, pieces))
        classes, probabilities = map(np.concatenate, zip(*found, strict=True))
        return classes, probabilities

    def _piece(self, query: Query, beam: int, k: int, wanted: bool) -> tuple[Array, Array]:
        found = row = NO_ROWS
        if query.key is not None:
            found = self._recall.seen.find(query.key)
            row = (found >= 0).nonzero()[0]
        width = min(beam, self.classes) if len(row) and wanted else k
        if query.texts is None or (head := self.state.head) is None:
            classes, p = self._network(query, beam, width, wanted)
        else:  # it was calibrated at the default beam, so it takes no narrower one
            beam = min(max(beam, BEAM), self.leaves)
            classes, p = self._network(query, beam, min(beam, self.classes), True)
            classes, p = head.joined(query.texts, classes, p, self._closed, self.threads)
        if len(row) and wanted:
            classes[row], p[row] = self._recall.mix(found[row], classes[row], p[row])
        elif len(row):
            classes[row, 0] = self._recall.best(found[row])
        return classes[:, :k], p[:, :k] * NEARLY_ONE if wanted else p

    def _network(self, query: Query, beam: int, k: int, wanted: bool) -> tuple[Array, Array]:
        classes, p = self._search(query, beam, k, wanted)
        empty = query.rows.start[1:] == query.rows.start[:-1]
        if np.count_nonzero(empty):
            common, share = self._prior
            classes[empty], p[empty] = common[:k], share[: p.shape[1]]
        return classes, p

    def _search(self, query: Query, beam: int, k: int, wanted: bool) -> tuple[Array, Array]:
        """A class that has several leaves may come again, with no chance."""
        node, score, terms = self.ops.find(*self._uploaded, query.rows, beam, self.threads)
        readout, scorer = self.state.parameters.readout, self.state.parameters.scorer
        forked = self.classes < self.leaves
        if not (self.multilabel or forked or wanted):
            return self.class_of.take(node[:, :k]), score[:, :0]
        if not (self.multilabel or wanted) and k == 1 and beam <= BEAM:
            return likeliest(self.class_of.take(node), score)[:, None], score[:, :0]

        evidence = weigh(scorer, query.rows, query.known, terms[:, 0], self.length.take(node[:, 0]))
        if self.multilabel:
            score = score - scorer.path * log_miss(terms[..., 0])
        classes = self.class_of.take(node)
        return read_out(classes, score, evidence, readout, self.classes, self.leaves, k)
