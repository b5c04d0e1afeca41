"""Continues a trained model with more rows."""

from dataclasses import replace

import numpy as np

from taxokit.arrays import Array, owners
from taxokit.contract import Weights
from taxokit.inputs.descriptions import favoured, real_sizes
from taxokit.inputs.given import Given
from taxokit.inputs.spilling import joined
from taxokit.methods import Method
from taxokit.parts import Parts, assemble
from taxokit.training.learning import Learnt, train
from taxokit.training.problem import Problem, added
from taxokit.training.routing import Router
from taxokit.training.task import Census, Examples, Run, Task
from taxokit.updating.carrying import Move, carried, leaf_sums
from taxokit.updating.grafting import graft
from taxokit.updating.rehearsal import rehearsed
from taxokit.updating.widening import widen
from taxokit.weights import initial_sums

EXPERIENCE = Weights(root=0.3, layers=1, outputs=10, bias=10, shortcut=10)
"""A file has no optimiser's sums. Each old row that a weight met is taken to have added this."""

EPOCHS = 2
"""For fewer rows than the model has had. More would overfit them."""


def extended(
    parts: Parts, given: Given, method: Method | None, epochs: int | None, run: Run
) -> Parts:
    method, (_, node, size, total, of_leaf) = _continued(parts, method), parts.classes
    several, taxonomy = parts.readout.base is not None, parts.taxonomy
    if given.several and not several:
        raise ValueError("y has several labels a row, but the model was trained with one.")
    reader, features, rows = widen(parts.reader, given.X, given.names, total, run)
    examples = Examples(rows, given.labels, given.weight)
    census = Census.of(examples, len(taxonomy.tree))
    before = np.bincount(node + 1, size, len(taxonomy.tree))
    new, sizes = np.flatnonzero(census.class_rows * (before == 0)), before + census.class_weight

    plan, nodes = graft(parts.net.layout, node[of_leaf] + 1, new, taxonomy)
    router, move = Router(plan, len(sizes)), Move(nodes, features)
    old = values = leaf_sums(parts, move)
    if len(parts.net.pattern.node):
        values = added([old, router.by_leaf(examples, len(features), run.ops)], len(nodes), run.ops)
    (_, pattern, weights), sums = carried(parts, plan.layout, move, values, run)
    # A stand-in has one label, and with several would count against the others.
    if old.value.any() and not several:
        count, usual = min(census.rows, round(total)), census.nonzeros / census.rows
        more = rehearsed(old, plan.origin, before[plan.origin], count, usual, run.rng(4))
        examples = joined([examples, more])

    task = Task.of(taxonomy, [examples], len(features), several)
    problem = Problem(router, pattern, sums, router.traits(sizes), router.data(examples))
    start = weights, _experience(problem, weights, router.totals(before), method)
    learnt = train(task, problem, _paced(method, epochs, census, total), run, start)

    grown = problem.traits[:, 0] - router.traits(before)[:, 0] * (nodes >= 0)
    offset = parts.scorer.offset[nodes] * (nodes >= 0) + parts.recipe.size_factor * grown
    learnt = _following(parts, learnt, method, offset.astype(np.float32))
    kind, sizes = parts.classes.labels.dtype, real_sizes(sizes, given.described, taxonomy)
    learnt = favoured(learnt, sizes, before)
    return assemble(taxonomy, reader, kind, sizes, total + census.weight, learnt)


def _continued(parts: Parts, method: Method | None) -> Method:
    method = method or parts.recipe.method
    if not isinstance(method, Method):
        raise ValueError(
            "This model cannot go on learning: only the network's methods can. If it had your own "
            "loss or schedule, which no file holds, pass its Method again as method=."
        )
    if method.loss.softmax != parts.scorer.softmax:
        raise ValueError(
            "A model trained with a softmax cannot go on with sigmoids, or the reverse."
        )
    return method


def _paced(method: Method, epochs: int | None, census: Census, rows_before: float) -> Method:
    """Batches as they would be among all the rows, but several to an epoch."""
    rows = round(rows_before) + census.rows
    usual, size = method.pace(rows, max(1, rows * census.nonzeros // census.rows))
    size = method.batch_size or min(size, max(1, census.rows // 8))
    usual = EPOCHS if method.epochs is None and census.rows < rows_before else usual
    return replace(method, epochs=epochs or usual, batch_size=size)


def _experience(problem: Problem, weights: Weights, under: Array, method: Method) -> Weights:
    """Optimiser's sums at which weights that have met many rows move less."""
    layout, pattern, mass = problem.router.layout, problem.pattern, np.abs(problem.sums)
    shortcut = mass * (weights.shortcut != 0)
    root = np.full(len(weights.root), under[0] / len(weights.root))
    if len(mass):
        root = mass.take(pattern.start[:-1], mode="clip")
    met = Weights(root, under[owners(layout.layer)], under, under, shortcut)
    sums = initial_sums(weights, method.optimiser.start)
    for group, rows, each in zip(sums, met, EXPERIENCE, strict=True):
        group += method.optimiser.growth * each * rows
    return sums


def _following(parts: Parts, learnt: Learnt, method: Method, offset: Array) -> Learnt:
    """What was learnt, with the old model's calibration and history."""
    done = len(parts.history)
    return learnt._replace(
        scorer=parts.scorer._replace(offset=offset, centroids=learnt.scorer.centroids),
        readout=parts.readout,
        history=[*parts.history, *(e._replace(epoch=done + e.epoch) for e in learnt.history)],
        recipe=parts.recipe._replace(method=method, lengths=learnt.recipe.lengths),
    )
