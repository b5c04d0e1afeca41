"""Reads training rows that come in chunks, with no more than a shard of them in memory."""

from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from taxokit.arrays import Array, map_arrays
from taxokit.features import merge_surveys, survey_rows
from taxokit.inputs.given import is_paths, read_labels
from taxokit.inputs.labels import checked_weights, flat_taxonomy
from taxokit.inputs.matrices import as_rows, check_names, column_names
from taxokit.inputs.paths import read_paths
from taxokit.inputs.reader import Reader, make_reader
from taxokit.inputs.spilling import Spill, dealt, in_blocks
from taxokit.taxonomy import Node, Taxonomy, as_taxonomy
from taxokit.text import Vocabulary, as_strings, is_text
from taxokit.training.task import Examples, Run


class Facts(NamedTuple):
    """What a chunk shows of the whole."""

    names: list[str] | None
    columns: int
    rows: int
    weight: float
    kinds: set[Any]  # the labels' dtype, if it has labels
    several: bool
    nodes: tuple[Node, ...] | None  # of its own taxonomy, if none was given


def read_chunk(
    X: Any, y: Any, weight: Array, tree: Any, classes: Any, text: Vocabulary | None, run: Run
) -> tuple[Examples, Facts]:
    """Check a chunk, and drop its rows that have no weight."""
    rows, columns = as_rows(run.ops.download(X) if text is None else text.transform(X, run.threads))
    taxonomy, labels = read_labels(y, rows.n_rows, tree, classes)
    placed, kept = labels.placed(taxonomy), np.flatnonzero(weight)
    if len(kept) < rows.n_rows:
        rows, placed = rows.take(kept), placed.take(kept)
    kinds = {labels.values.dtype} if len(labels.values) else set()
    nodes = None if taxonomy is tree else tuple(taxonomy.nodes)
    facts = Facts(column_names(X), columns, len(kept), weight.sum(), kinds, labels.several, nodes)
    return Examples(rows, placed, weight[kept].astype(np.float32)), facts


def scale_shard(shard: Examples, place: Array, reader: Reader, mean: float, run: Run) -> Examples:
    """Turn rows into the model's, labels' numbers into places, and the mean weight into 1."""
    rows = map_arrays(run.ops.download, reader.scale(shard.rows, run.ops))
    return shard.relabelled(place)._replace(rows=rows, weight=shard.weight / np.float32(mean))


class Tally:
    """What some chunks have in common.

    Labels are numbered as they come, since the taxonomy may have to be made from them.
    """

    def __init__(self, tree: Any) -> None:
        self.tree = tree if tree is None or is_paths(tree) else as_taxonomy(tree)
        self.numbers: dict[Node, int] = {}
        self.kinds: set[Any] = set()
        self.several, self.columns, self.weight, self.rows = False, 0, 0.0, 0
        self.names: list[str] | None = None

    def add(self, facts: Facts) -> Array | None:
        """Count a chunk. If it has its own taxonomy, returns the number of each place in that."""
        self.names = self.names if self.columns else facts.names
        check_names(facts.names, self.names)
        if self.columns not in (0, facts.columns):
            raise ValueError(
                f"X has {facts.columns:,} columns, but earlier chunks have {self.columns:,}."
            )
        self.kinds |= facts.kinds
        self.columns, self.several = facts.columns, self.several or facts.several
        self.rows, self.weight = self.rows + facts.rows, self.weight + facts.weight
        if facts.nodes is None:
            return None
        known = [self.numbers.setdefault(node, len(self.numbers)) for node in facts.nodes]
        return np.array([0, *known], np.int32)

    def taxonomy(self) -> tuple[Taxonomy, Array]:
        """The taxonomy, which is flat if the user has none, and the place of each number."""
        if not self.rows or not self.kinds:
            raise ValueError("The chunks have no row with a label and a weight.")
        if isinstance(self.tree, Taxonomy):
            return self.tree, np.arange(len(self.tree.tree), dtype=np.int32)
        nodes = np.fromiter(self.numbers, object)
        taxonomy = flat_taxonomy(nodes) if self.tree is None else read_paths(nodes)[0]
        return taxonomy, np.array([taxonomy.index[node] + 1 for node in nodes], np.int32)

    @property
    def kind(self) -> Any:
        """The labels' dtype."""
        return np.result_type(*self.kinds) if len({k.kind for k in self.kinds}) == 1 else object


class Stream(Tally):
    """Counts the chunks of a source while it stores them."""

    def __init__(self, source: Any, tree: Any, classes: Any, run: Run) -> None:
        self.source, self.classes, self.run = _opened(source), classes, run
        self.text: Vocabulary | None = None
        super().__init__(tree)

    def read(self, scaled: bool) -> tuple[Taxonomy, Reader, Spill]:
        """The taxonomy, the reader, and the scaled shards."""
        blocks = in_blocks(self._examples(), self.run.rng(3))
        taxonomy, place = self.taxonomy()
        survey = merge_surveys(lambda: (survey_rows(b.rows, self.columns) for b in blocks))
        reader, mean = make_reader(self.names, self.text, survey, scaled), self.weight / self.rows
        shards = dealt(blocks, lambda shard: scale_shard(shard, place, reader, mean, self.run))
        return taxonomy, reader, shards

    def _examples(self) -> Iterator[Examples]:
        chunks = self._chunks()
        if (first := next(chunks, None)) is None:
            return
        texts, chunks = is_text(first[1]), chain([first], chunks)
        counted = self._learn_words(chunks) if texts else None
        for number, X, y, weight in self._chunks() if texts else chunks:
            try:
                yield self._example(X, y, weight)
            except (TypeError, ValueError) as error:
                raise type(error)(f"In chunk {number}: {error}") from None
        if counted not in (None, self.rows):
            raise ValueError(
                "Chunks of texts are read twice, but the second reading gave other rows. Pass a "
                "list, or a function that returns a new iterator, rather than an iterator."
            )

    def _chunks(self) -> Iterator[tuple[int, Any, Any, Any]]:
        """The number, X, y and weights of each chunk that has rows."""
        for number, chunk in enumerate(self.source() if callable(self.source) else self.source):
            chunk = (chunk.X, chunk.y) if hasattr(chunk, "X") else chunk
            if not isinstance(chunk, tuple) or len(chunk) not in (2, 3) or chunk[1] is None:
                raise TypeError(
                    "With no y, X must be a labelled file, or chunks that are each a tuple (X, y) "
                    "or (X, y, sample_weight)."
                )
            X, y, weight = chunk[0], chunk[1], chunk[2] if len(chunk) == 3 else None
            if rows := X.shape[0] if hasattr(X, "shape") else len(X):
                yield number, X, y, checked_weights(weight, rows)

    def _learn_words(self, chunks: Iterable[tuple[int, Any, Any, Any]]) -> int:
        """Learn the vocabulary, and count the rows."""
        sizes = []

        def texts() -> Iterator[Array]:
            for _, X, _, weight in chunks:
                sizes.append(np.count_nonzero(weight))
                yield np.array(as_strings(X), object)[weight > 0]

        self.text = Vocabulary.learn_chunks(texts(), self.run.threads)
        return int(sum(sizes))

    def _example(self, X: Any, y: Any, weight: Array) -> Examples:
        examples, facts = read_chunk(X, y, weight, self.tree, self.classes, self.text, self.run)
        numbers = self.add(facts)
        return examples if numbers is None else examples.relabelled(numbers)


def _opened(source: Any) -> Any:
    if isinstance(source, str | PathLike):
        from taxokit.files import DataFile

        return DataFile(source, label=True)
    if hasattr(source, "shape") or not (callable(source) or isinstance(source, Iterable)):
        raise TypeError(f"With no y, X must be a file or chunks, not {type(source).__name__}.")
    return source
