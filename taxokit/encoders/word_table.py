"""A text's vector is the weighted sum of its words' vectors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from taxokit.arrays import Array, pieces
from taxokit.encoders.transformer import Transformer
from taxokit.text import Counts, Vocabulary
from taxokit.text.kinds import WORDS

LEAST_ENCODED, RIDGE = 4000, 0.3
"""The source encodes the texts' words, and its commonest up to this many. It would take several
times as long over the rest, which are estimated."""

COSINES_AT_ONCE, FEWEST_ROWS = 2**18, 32  # they stay in cache
WORD = re.compile(r"[^\W_]+[+#]*")


@dataclass(frozen=True, eq=False)
class WordTable:
    vocabulary: Vocabulary
    vectors: Array  # float16 (the vocabulary's columns, dimensions)

    @classmethod
    def of(cls, source: Transformer, texts: Sequence[str], size: int, threads: int) -> "WordTable":
        """With the words of these texts and of the source's own, in at most ``size`` dimensions."""
        own, common = dict.fromkeys(WORD.findall("\n".join(texts).lower())), source.words()
        words, count = list(own | dict.fromkeys(common)), max(len(own), LEAST_ENCODED)
        found = source.embed(words[:count], threads, rough=True)
        found = unit(found - found.mean(axis=0))
        found = found @ np.linalg.eigh(found.T @ found)[1][:, ::-1][:, :size]
        found = np.vstack([found, _estimated(source.token_means(words), found)])
        vocabulary = Vocabulary.from_counts(Counts.of([*texts, *common], threads), WORDS)
        vectors = vocabulary.transform(words, threads).T @ found
        return cls(vocabulary, unit(vectors).astype(np.float16))

    @property
    def dimensions(self) -> int:
        return int(self.vectors.shape[1])

    def embed(self, texts: Sequence[str], threads: int, rough: bool = False) -> Array:
        """As :meth:`Transformer.embed`, but always exact. A text with no known word gets zeros."""
        return unit(self.vocabulary.transform(texts, threads) @ self._wide)

    def nearest(
        self,
        texts: Sequence[str],
        vectors: Array,
        given: Array,
        doubtful: Array,
        closed: Array,
        threads: int,
    ) -> tuple[Array, Array]:
        """As :meth:`Transformer.nearest`. A row that is not ``doubtful`` gets ``given`` twice."""
        found, k = self.embed(texts, threads), given.shape[1]
        classes, cosines = np.hstack([given, given]), np.empty((len(given), 2 * k), np.float32)
        for at in pieces(len(found), max(1, COSINES_AT_ONCE // k // self.dimensions)):
            own = np.matvec(vectors.take(given[at], axis=0), found[at])
            cosines[at, :k] = cosines[at, k:] = np.where(np.isin(given[at], closed), -np.inf, own)
        rows = np.flatnonzero(doubtful)
        for at in pieces(len(rows), max(FEWEST_ROWS, COSINES_AT_ONCE // len(vectors))):
            every = found[row := rows[at]] @ vectors.T
            every[:, closed], line = -np.inf, np.arange(len(row))
            for column in range(k, 2 * k):  # which is quicker than a partition, for so few
                classes[row, column] = best = every.argmax(axis=1)
                cosines[row, column], every[line, best] = every[line, best], -np.inf
        return classes, cosines

    @cached_property
    def _wide(self) -> Array:
        return self.vectors.astype(np.float32)


def unit(vectors: Array) -> Array:
    return vectors / np.sqrt(np.einsum("rd,rd->r", vectors, vectors) + 1e-20)[:, None]


def _estimated(tokens: Array, found: Array) -> Array:
    """The vectors of the words after those ``found``, by a regression on their tokens' vectors."""
    known, rest = np.split(unit(tokens - tokens.mean(axis=0)), [len(found)])
    ridge = known.T @ known + RIDGE * np.eye(known.shape[1], dtype=np.float32)
    return unit(rest @ np.linalg.solve(ridge, known.T @ found))
