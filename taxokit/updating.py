"""Continues a trained model: with more rows, or on a revised taxonomy."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from taxokit.arrays import Array, Sparse, owners
from taxokit.carrying import Move, carry, leaf_sums
from taxokit.contract import Layout, Network, Weights
from taxokit.grafting import graft
from taxokit.inputs import Given
from taxokit.labels import find_nodes
from taxokit.learning import Learnt, train
from taxokit.methods import Method
from taxokit.parts import Parts, assemble
from taxokit.problem import Problem, added
from taxokit.routing import Router
from taxokit.task import Census, Examples, Run, Task
from taxokit.taxonomy import Node, Taxonomy
from taxokit.weights import initial_sums, initial_weights
from taxokit.widening import widen

EXPERIENCE = Weights(root=0.01, layers=0.01, outputs=0.01, bias=0.1, shortcut=0.1)
"""A file has no optimiser's sums. Each old row that a weight met is taken to have added this."""


def revised(
    parts: Parts, taxonomy: Taxonomy, renamed: Mapping[Node, Node | None], run: Run
) -> Parts:
    if strays := [node for node in renamed if node not in parts.taxonomy]:
        raise ValueError(f"renamed has {strays[0]!r}, which is not in the model's taxonomy.")
    old = [parts.taxonomy.nodes[at] for at in parts.classes.node.tolist()]
    labels = np.fromiter(map(renamed.get, old, old), object, len(old))
    if not len(kept := np.flatnonzero(labels != None)):  # noqa: E711
        raise ValueError("The revision removes every class.")
    if lost := [node for node in old if node not in taxonomy and node not in renamed]:
        raise ValueError(
            f"The revised taxonomy lacks {len(lost):,} of the classes, such as {lost[0]!r}. "
            "Call revise with renamed={class: its new id, or None to remove it}."
        )
    place = np.zeros(len(old), np.int64)
    place[kept] = find_nodes(labels[kept], taxonomy, "renamed")
    sizes = np.bincount(place, parts.classes.size, len(taxonomy.tree))
    learnt = Learnt(*parts[3:], place[parts.classes.of_leaf])
    if len(kept) < len(old):
        plan, nodes = graft(parts.net.layout, learnt.place, place[:0], taxonomy)
        move = Move(nodes, np.arange(len(parts.net.weights.root)))
        net, sums = _moved(parts, plan.layout, move, [], run)
        centroids = run.ops.centroids(net.pattern, sums)
        run.ops.narrow(centroids)
        lengths = np.zeros(len(parts.net.layout.parent), np.float32)
        lengths[np.diff(parts.net.layout.first) == 0] = parts.recipe.lengths
        learnt = learnt._replace(
            net=net,
            scorer=parts.scorer._replace(offset=parts.scorer.offset[nodes], centroids=centroids),
            recipe=parts.recipe._replace(lengths=lengths[nodes[plan.leaves]]),
            place=plan.origin[plan.leaves],
        )
    kind = _kind(parts, taxonomy, place[kept])
    return assemble(taxonomy, parts.reader, kind, sizes, parts.classes.total, learnt)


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
    sizes, new = (
        before + census.class_weight,
        np.flatnonzero((census.class_rows > 0) & (before == 0)),
    )

    plan, nodes = graft(parts.net.layout, node[of_leaf] + 1, new, taxonomy)
    router, move = Router(plan, len(sizes)), Move(nodes, features)
    more = [router.by_leaf(examples, len(features), run.ops)] if len(parts.net.pattern.node) else []
    (_, pattern, weights), sums = _moved(parts, plan.layout, move, more, run)
    problem = Problem(router, pattern, sums, router.traits(sizes), router.data(examples))
    sums = _experience(problem, weights, router.totals(before), method)

    # The new rows are trained on as they would have been among all the others.
    everything = round(total) + census.rows
    usual = method.pace(everything, max(1, everything * census.nonzeros // census.rows))
    size = method.batch_size or min(usual[1], max(1, census.rows // 8))
    settings = replace(method, epochs=epochs or usual[0], batch_size=size)
    task = Task(taxonomy, [examples], census, len(features), several)
    learnt = train(task, problem, settings, run, (weights, sums))

    grown = problem.traits[:, 0] - router.traits(before)[:, 0] * (nodes >= 0)
    offset = parts.scorer.offset[nodes] * (nodes >= 0) + parts.recipe.size_factor * grown
    done = len(parts.history)
    learnt = learnt._replace(
        scorer=parts.scorer._replace(
            offset=offset.astype(np.float32), centroids=learnt.scorer.centroids
        ),
        readout=parts.readout,
        history=[*parts.history, *(e._replace(epoch=done + e.epoch) for e in learnt.history)],
        recipe=parts.recipe._replace(method=method, lengths=learnt.recipe.lengths),
    )
    kind = _kind(parts, taxonomy, learnt.place)
    return assemble(taxonomy, reader, kind, sizes, total + census.weight, learnt)


def _continued(parts: Parts, method: Method | None) -> Method:
    if parts.recipe.method is None and not parts.recipe.lengths.any() and method is None:
        raise ValueError(
            "This model cannot go on learning. If it had your own loss or schedule, which no file "
            "holds, pass its Method again as method=."
        )
    method = method or parts.recipe.method
    if not isinstance(method, Method):
        raise ValueError(
            "This model's method is not in its file, which holds no code. Pass it again, as in "
            "method=taxokit.Method(loss=...)."
        )
    if method.loss.softmax != parts.scorer.softmax:
        raise ValueError(
            "A model trained with a softmax cannot go on with sigmoids, or the reverse."
        )
    return method


def _moved(
    parts: Parts, layout: Layout, move: Move, more: list[Sparse], run: Run
) -> tuple[Network, Array]:
    """The old weights on the pattern of the old rows and some more, and that pattern's sums."""
    values = added([leaf_sums(parts, move), *more], len(layout.parent), run.ops)
    pattern, sums = run.ops.grow_pattern(layout, values, run.threads)
    weights = initial_weights(layout, len(move.feature), len(sums), 0, run.rng(1))
    carry(parts.net, move, layout, pattern, weights)
    return Network(layout, pattern, weights), sums


def _experience(problem: Problem, weights: Weights, under: Array, method: Method) -> Weights:
    """Optimiser's sums at which weights that have met many rows move less."""
    layout, pattern, mass = problem.router.layout, problem.pattern, np.abs(problem.sums)
    shortcut = mass * (weights.shortcut != 0)
    root = np.full(len(weights.root), under[0] / len(weights.root))
    if len(mass):
        root = shortcut.take(pattern.start[:-1], mode="clip") + mass.take(
            pattern.start[:-1], mode="clip"
        )
    met = Weights(root, under[owners(layout.layer)], under, under, shortcut)
    sums = initial_sums(weights, method.optimiser.start)
    for group, rows, each in zip(sums, met, EXPERIENCE, strict=True):
        group += method.optimiser.growth * each * rows
    return sums


def _kind(parts: Parts, taxonomy: Taxonomy, places: Array) -> np.dtype:
    """The labels' dtype, unless it cannot hold these nodes."""
    kind = parts.classes.labels.dtype
    nodes = list(map(taxonomy.nodes.__getitem__, (places - 1).tolist()))
    try:
        fits = np.array(nodes, kind.kind if kind.kind in "UT" else kind).tolist() == nodes
    except (ValueError, OverflowError):
        fits = False
    return kind if fits else np.dtype(object)
