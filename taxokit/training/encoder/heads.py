"""Gives a trained model a head, and keeps that in step with more rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from taxokit.arrays import Array, Sparse, owners
from taxokit.arrays import fingerprints as row_fingerprints
from taxokit.data.dataset import Dataset
from taxokit.data.in_memory import read_dataset
from taxokit.data.names import name_of, with_names
from taxokit.data.term_weights import with_term_weights
from taxokit.encoders import Encoder, WordTable
from taxokit.encoders.hub import pretrained
from taxokit.encoders.transformer import computing
from taxokit.encoders.word_table import unit
from taxokit.graphs.sets import first_equal
from taxokit.methods import Method, has_shortcut
from taxokit.model.beam import BEAM
from taxokit.model.predictor import Predictor
from taxokit.model.state import ROWLESS, ModelState
from taxokit.run import Run
from taxokit.text import FineTuned, WordVectors, as_strings
from taxokit.text.terms import fingerprints
from taxokit.training.assembly import assemble
from taxokit.training.assessment import judged
from taxokit.training.calibration import hold_out
from taxokit.training.encoder.head_calibration import calibrated, uncalibrated
from taxokit.training.encoder.steps import Steps
from taxokit.training.encoder.students import Student, TableStudent, TransformerStudent
from taxokit.training.trainer import Reduction, train

HELD_VISITS = 2
FIRST_ROWS = 3
"""A class's vector starts as the mean of this many of its rows, and its name."""

PARENT = 0.15
"""The weight of the parent's name in the vector of a class that has no rows."""


def with_head(
    state: ModelState,
    dataset: Dataset,
    method: Method | Reduction,
    settings: WordVectors | FineTuned,
    validation: Any,
    run: Run,
) -> ModelState:
    """Train on the dataset's texts. Half way through the last epoch, calibrate on unseen ones."""
    (examples,) = dataset.shards
    source = pretrained(settings.name, settings.tokens, run.progress.shown)
    texts, labels, weight = _rows(dataset, state)
    held = np.zeros(0, np.intp)
    if dataset.validation is None:
        rows, barred = dataset.stats.class_rows, dataset.barred
        held = hold_out(examples, rows, run.rng(21), run.ops, few=True, barred=barred)
    rest = np.setdiff1d(np.flatnonzero(weight), held)
    network = _network_without(held, dataset, method, run) if len(held) else state

    encoder: Encoder = source
    if isinstance(settings, WordVectors):
        encoder = WordTable.of(source, texts[rest], settings.dimensions, run.threads)
    shuffled = run.rng(23).permutation(rest)
    start = _first_vectors(encoder, state, texts[shuffled], labels.take(shuffled), run)
    head, steps = uncalibrated(encoder, start.astype(np.float16), state.multilabel), None

    predictor = Predictor(network, run.ops, run.threads)
    with computing(run.threads):
        if settings.epochs and (state.classes.size > ROWLESS).any():
            rivals = predictor.top(predictor.read(texts), BEAM, BEAM, False)[0]
            student = _student(encoder, settings, texts, run)
            steps = Steps(student, labels, weight, rivals, start, run)
            early, late = _plan(steps, rest, held[weight[held] > 0], settings.epochs)
            steps.take(early, 0, len(early + late))
            head = replace(head, encoder=student.encoder(), vectors=steps.classes())

        judges, unseen = texts[held], examples.take(held, run.ops)
        if dataset.validation is not None:
            judges, unseen = np.array(as_strings(validation[0]), object), dataset.validation
        head, held_out = calibrated(head, predictor, judges, unseen), None
        if len(held):
            both = Predictor(network._replace(head=head), run.ops, run.threads)
            held_out = judged(both, both.read(judges), unseen.labels)

        if steps is not None:
            steps.take(late, len(early), len(early + late))
            head = replace(head, encoder=student.encoder(), vectors=steps.classes())
    return state._replace(head=head).with_held_out(held_out)


def updated(old: ModelState, new: ModelState, dataset: Dataset, run: Run) -> ModelState:
    """The encoder stays, as a few rows would make it forget. The classes move to their new rows."""
    if (head := old.head) is None:
        return new
    texts, labels, weight = _rows(dataset, new)
    sums = _sums(head.encoder, texts, labels, weight, len(new.classes.node), run)
    at = np.searchsorted(new.classes.node, old.classes.node)
    sums[at] += (1 + old.classes.size[:, None]) * head.vectors
    return new._replace(head=replace(head, vectors=unit(sums).astype(np.float16)))


def _rows(dataset: Dataset, state: ModelState) -> tuple[Array, Sparse, Array]:
    """The texts and then the names, with their classes and weights. Copies of a row get none."""
    ((_, labels, weight),), names, texts = dataset.shards, dataset.names, as_strings(dataset.texts)
    if names is not None:
        texts += [name_of(dataset.taxonomy, place) for place in names.labels.index.tolist()]
        labels, weight = Sparse.stack([labels, names.labels]), np.append(weight, names.weight)
    place, sizes = labels.index, np.diff(labels.start)
    classes = np.searchsorted(state.classes.node, place - 1)
    is_class = state.classes.node.take(classes, mode="clip") == place - 1
    copy = first_equal(fingerprints(texts) + np.uint64(3) * row_fingerprints(labels))
    weight = np.bincount(copy, weight, len(copy)).astype(float)
    weight *= np.bincount(owners(labels.start), is_class, len(sizes)) > 0
    weight = weight / np.median(weight[weight > 0])
    damped = np.minimum(weight, 1) + np.log(np.maximum(weight, 1))
    return np.array(texts, object), labels._replace(index=classes * is_class), damped


def _network_without(
    held: Array, dataset: Dataset, method: Method | Reduction, run: Run
) -> ModelState:
    """A second network, to which the held-out texts are as new as they are to the encoder."""
    (examples,), taxonomy, run = dataset.shards, dataset.taxonomy, replace(run, checkpoint=None)
    rows = np.delete(np.arange(len(examples.weight)), held)
    _, labels, weight = examples.take(rows, run.ops)
    texts = np.array(as_strings(dataset.texts), object)[rows]
    y: Any = np.array(taxonomy.nodes, object)[labels.index - 1]
    if dataset.multilabel:
        y = [some.tolist() for some in np.split(y, labels.start[1:-1])]
    fewer = read_dataset(texts, y, taxonomy, run, sample_weight=weight)
    fewer = fewer._replace(labelling=dataset.labelling)
    fewer = with_term_weights(fewer, run) if has_shortcut(method) else fewer
    fewer = fewer if dataset.names is None else with_names(fewer, run)
    return assemble(fewer, train(fewer, method, run))


def _first_vectors(
    encoder: Encoder, state: ModelState, texts: Array, labels: Sparse, run: Run
) -> Array:
    order = np.argsort(labels.index, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(labels.index[order], labels.index[order])
    rows = np.unique(owners(labels.start)[order[rank <= FIRST_ROWS]])
    node, size = state.classes.node, state.classes.size
    sums = unit(_sums(encoder, texts[rows], labels.take(rows), np.ones(len(rows)), len(node), run))
    parents, at = np.unique(state.taxonomy.tree[node + 1] * (size <= ROWLESS), return_inverse=True)
    names = [name_of(state.taxonomy, place) for place in parents.tolist()]
    above = encoder.embed(names, run.threads) * np.array(list(map(bool, names)))[:, None]
    return unit(sums + PARENT * above[at])


def _sums(
    encoder: Encoder, texts: Array, labels: Sparse, weight: Array, classes: int, run: Run
) -> Array:
    """The weighted sum of each class's texts' vectors."""
    by_class = sp.diags_array(weight) @ labels.to_scipy(classes)
    return by_class.T @ encoder.embed(texts, run.threads, rough=True)


def _student(encoder: Encoder, settings: Any, texts: Array, run: Run) -> Student:
    if isinstance(encoder, WordTable):
        return TableStudent(encoder, settings, texts, run.threads)
    return TransformerStudent(encoder, settings, texts)


def _plan(steps: Steps, rest: Array, held: Array, epochs: int) -> tuple[list[Array], list[Array]]:
    """The batches before calibration, and after it."""
    early, late = np.array_split(steps.rng.permutation(rest), 2)
    passes = [*[rest] * (epochs - 1), early]
    before = [batch for rows in passes for batch in steps.batches(rows)]
    return before, steps.batches(np.append(late, held.repeat(HELD_VISITS)))
