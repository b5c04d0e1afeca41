"""Reads partitions where they lie, and deals their rows out at random, a shard to each worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from taxokit.arrays import Array, Sparse
from taxokit.dask.crew import Crew, Future, item
from taxokit.features import Survey, merge_surveys, survey_rows
from taxokit.inputs.given import read_validation
from taxokit.inputs.labels import checked_weights
from taxokit.inputs.preparing import (
    Extras,
    Prepared,
    as_learner,
    class_sums,
    places_in,
    source_of,
    tree_from_sums,
)
from taxokit.inputs.reader import make_reader
from taxokit.inputs.spilling import joined
from taxokit.inputs.streaming import Facts, Tally, read_chunk, scale_shard
from taxokit.text import Counts, Vocabulary, as_strings, is_text
from taxokit.training.problem import added
from taxokit.training.task import Census, Examples, Run, Task

LEAST_ROWS = 100
"""A shard has at least this many rows, unless it is the only one."""


def prepare(
    crew: Crew, partitions: list[Any], tree: Any, extras: Extras, scaled: bool, most: int
) -> tuple[Prepared, list[Future]]:
    """A task with no rows, and up to ``most`` shards of them on the workers."""
    source = source_of(tree)
    learner = as_learner(tree, in_memory=False) if source == "learnt" else None
    tally = Tally(None if learner else tree)
    text, shards = _deal(crew, partitions, tally, extras.classes, most)
    taxonomy, place = tally.taxonomy()
    reader = make_reader(tally.names, text, _survey(crew, shards, tally.columns), scaled)
    shared = crew.share(reader)
    shards = crew.each(scale_shard, shards, place, shared, tally.weight / tally.rows)

    def counted(taxonomy: Any, shards: list[Future]) -> Task:
        census = Census.total(crew.gather(crew.each(_census, shards, len(taxonomy.tree))))
        return Task(taxonomy, (), census, reader.features.size, tally.several)

    task = counted(taxonomy, shards)
    if learner:
        flat = crew.share(task)
        sums = crew.reduce(plus, crew.each(class_sums, shards, flat), task.features)
        learnt = crew.submit(tree_from_sums, sums, flat, crew.share(learner)).result()
        shards = crew.each(_relabelled, shards, places_in(learnt, taxonomy))
        task = counted(learnt, shards)
    if extras.validation is not None:
        given = extras.validation, task, source, extras.classes
        unseen = crew.submit(_validation, crew.share(given), shared).result()
        task = task._replace(validation=unseen)
    return Prepared(task, reader, tally.kind, {}, source), shards


def _deal(
    crew: Crew, partitions: list[Any], tally: Tally, classes: Any, most: int
) -> tuple[Vocabulary | None, list[Future]]:
    """The vocabulary, if the rows are texts, and the shards, which are not yet scaled."""
    given = crew.share((tally.tree, classes))
    checked = [crew.submit(_checked, *p) for p in enumerate(crew.client.compute(partitions))]
    kinds = crew.gather([crew.submit(_kind, part) for part in checked])
    parts = {number: part for number, part in enumerate(checked) if kinds[number]}
    if {"texts", "numbers"} <= set(kinds):
        raise TypeError("Some partitions of X hold texts, and others numbers.")
    text = None
    if "texts" in kinds:
        counts = crew.reduce(_merged, [crew.submit(_counts, part) for part in parts.values()])
        text = crew.submit(_vocabulary, counts)

    chunks = [crew.submit(_read, number, part, given, text) for number, part in parts.items()]
    del checked
    parts = dict.fromkeys(parts)  # the cluster may now forget what it has read
    before, numbers = [], []
    for number, facts in zip(
        parts, crew.gather([crew.submit(item, chunk, 1) for chunk in chunks]), strict=True
    ):
        with _blaming(number):
            before.append(tally.rows)
            numbers.append(tally.add(facts))

    count = int(np.clip(tally.rows // LEAST_ROWS, 1, most))
    crew.seat(count)
    cuts = [crew.submit(_cut, *each, count) for each in zip(chunks, numbers, before, strict=True)]
    hands = [[crew.submit(item, cut, shard) for cut in cuts] for shard in range(count)]
    return text and text.result(), crew.each(_joined, hands) if cuts else []


def _survey(crew: Crew, shards: list[Future], columns: int) -> Survey:
    def restored(shard: Future, facts: tuple[Any, ...]) -> Survey:
        # Only dense rows need their moments.
        rows, ids, counts, lengths = facts

        def moments() -> tuple[Array, Array]:
            return crew.submit(_moments, shard, columns).result()

        return Survey(rows, columns, ids, counts, moments, lambda: lengths)

    found = crew.gather(crew.each(_surveyed, shards, columns))
    return merge_surveys(lambda: map(restored, shards, found))


@contextmanager
def _blaming(number: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise type(error)(f"In partition {number}: {error}") from None


# The rest runs on the workers.


def _checked(number: int, part: Any, run: Run) -> tuple[Any, Any, Array]:
    with _blaming(number):
        if not isinstance(part, tuple) or len(part) not in (2, 3) or part[1] is None:
            raise TypeError("It must be a tuple (X, y) or (X, y, sample_weight).")
        X, y, weight, *_ = *map(run.ops.download, part), None
        return X, y, checked_weights(weight, X.shape[0] if hasattr(X, "shape") else len(X))


def _kind(part: Any, run: Run) -> str | None:
    return None if not part[2].any() else "texts" if is_text(part[0]) else "numbers"


def _counts(part: Any, run: Run) -> Counts:
    return Counts.of(np.array(as_strings(part[0]), object)[part[2] > 0], run.threads)


def _merged(parts: list[Counts], run: Run) -> Counts:
    return Counts.merge(parts)


def _vocabulary(counts: Counts, run: Run) -> Vocabulary:
    return Vocabulary.from_counts(counts)


def _read(number: int, part: Any, given: Any, text: Any, run: Run) -> tuple[Examples, Facts]:
    (X, y, weight), (tree, classes) = part, given
    with _blaming(number):
        return read_chunk(X, y, weight, tree, classes, text, run)


def _cut(chunk: Any, numbers: Array, before: int, shards: int, run: Run) -> list[Examples]:
    """The deal goes on from where the partition before left it, so the shards come out even."""
    examples = chunk[0] if numbers is None else chunk[0].relabelled(numbers)
    hand = run.rng(3, before).permutation(before + np.arange(len(examples.weight))) % shards
    return [examples.take(np.flatnonzero(hand == shard), run.ops) for shard in range(shards)]


def _joined(parts: list[Examples], run: Run) -> Examples:
    return joined(parts)


def _surveyed(shard: Examples, columns: int, run: Run) -> tuple[Any, ...]:
    survey = survey_rows(shard.rows, columns)
    extremes = merge_surveys(lambda: iter([survey])).lengths()
    return survey.rows, survey.ids, survey.counts, extremes


def _moments(shard: Examples, columns: int, run: Run) -> tuple[Array, Array]:
    return survey_rows(shard.rows, columns).moments()


def _census(shard: Examples, places: int, run: Run) -> Census:
    return Census.of(shard, places)


def _relabelled(shard: Examples, place: Array, run: Run) -> Examples:
    return shard.relabelled(place)


def _validation(given: Any, reader: Any, run: Run) -> Examples:
    pair, task, source, classes = given
    return read_validation(pair, task, source, classes, reader, run)


def plus(matrices: list[Sparse], columns: int, run: Run) -> Sparse:
    return added(matrices, columns, run.ops)
