"""Joins an encoder's scores to the network's probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from taxokit.arrays import Array, Sparse, owners
from taxokit.encoders import Encoder
from taxokit.encoders.word_table import unit
from taxokit.model.evidence import Evidence, no_evidence
from taxokit.model.readout import Readout, log_odds, read_out
from taxokit.weights import LARGEST

LEAST = 1e-4
"""Added to the network's probabilities, so that the encoder can bring in a class that it missed."""

IN_BEAM = 0.5
"""Word vectors look beyond the network's beam only if it is less likely than this to hold the
class, or if there were no rows to calibrate on."""

BARRED = -1e4
USUAL_COSINE, FIT = 0.7, 10.0


class Candidates(NamedTuple):
    """Each row's best classes by the network, and then by the encoder."""

    classes: Array
    terms: Array  # the cosine less the row's best, the network's log-probability, and that best
    usable: Array  # False for a class that came before in its row, or that is ruled out

    def best(self, factors: Array, beam: int) -> tuple["Candidates", Array]:
        """The best few, and their scores."""
        score = np.where(self.usable, self.terms @ factors, BARRED)
        at = np.arange(len(score))[:, None], np.argsort(-score, axis=1, kind="stable")[:, :beam]
        return Candidates(*(each[at] for each in self)), score[at]

    def evidence(self) -> Evidence:
        """A row that is far from every class may belong nowhere."""
        trust, terms, _ = no_evidence(len(self.terms))
        terms[:, 1] = FIT * (self.terms[:, 0, 2] - USUAL_COSINE)
        return Evidence(trust, terms, terms[:, 1])


@dataclass(frozen=True, eq=False)
class Head:
    """An encoder, a vector for each class, and how their cosines become probabilities."""

    encoder: Encoder
    vectors: Array  # float16 (classes, dimensions), of unit length
    factors: Array  # on the candidates' terms
    readout: Readout
    sure: float  # where the network's best class is more likely than this, the encoder is skipped

    def candidates(
        self, texts: Array, classes: Array, p: Array, closed: Array, threads: int
    ) -> Candidates:
        """From the network's best classes and their probabilities. ``closed`` are ruled out."""
        doubtful = (p.sum(axis=1) < IN_BEAM) | (self.readout.least_fit >= LARGEST)
        asked = self._wide, classes, doubtful, closed
        classes, cosine = self.encoder.nearest(texts, *asked, threads)
        usable, order = np.isfinite(cosine), np.argsort(classes, axis=1, kind="stable")
        row = np.arange(len(p))[:, None]
        usable[row, order[:, 1:]] &= np.diff(classes[row, order]) > 0
        terms, p = np.empty((*classes.shape, 3)), np.hstack([p, np.zeros_like(p)]) + LEAST
        terms[..., 2] = cosine.max(axis=1, keepdims=True)
        terms[..., 0] = cosine.clip(min=-1) - terms[..., 2]
        terms[..., 1] = np.log(p) if self.readout.base is None else log_odds(p / (1 + 2 * LEAST))
        return Candidates(classes, terms, usable)

    def joined(
        self, texts: Array, classes: Array, p: Array, closed: Array, threads: int
    ) -> tuple[Array, Array]:
        """The network's answers in place, but for the rows where the encoder has a say."""
        (row,) = ((p[:, 0] <= self.sure) & has_words(texts)).nonzero()
        if len(row):
            found = self.candidates(texts[row], classes[row], p[row], closed, threads)
            count, beam = len(self.vectors), p.shape[1]
            found, score = found.best(self.factors, beam)
            how = found.evidence(), self.readout, count, count, beam
            classes[row], p[row] = read_out(found.classes, score, *how)
            p[row] *= ~np.isin(classes[row], closed)
        return classes, p

    def moved(self, places: Sparse, size: Array) -> "Head":
        """For the classes of a revised taxonomy, given each old one's places and size."""
        new, column = np.unique(places.index, return_inverse=True)
        old = owners(places.start)
        sums = sp.csr_array((size[old], (column, old))) @ self._wide
        return replace(self, vectors=unit(sums[new > 0]).astype(np.float16))

    @cached_property
    def _wide(self) -> Array:
        return self.vectors.astype(np.float32)


def has_words(texts: Array) -> Array:
    return np.fromiter(map(bool, map(str.strip, texts)), bool, len(texts))
