"""Moves a trained model to a revised taxonomy."""

from collections.abc import Mapping

import numpy as np

from taxokit.inputs.labels import find_nodes
from taxokit.parts import Parts, assemble
from taxokit.taxonomy import Node, Taxonomy
from taxokit.training.learning import Learnt
from taxokit.training.task import Run
from taxokit.updating.carrying import Move, carried, leaf_sums
from taxokit.updating.grafting import graft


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
        net, sums = carried(parts, plan.layout, move, leaf_sums(parts, move), run)
        centroids = run.ops.centroids(net.pattern, sums)
        if not run.ops.narrow(centroids):
            raise ValueError("The model's centroids are corrupt, so no class can be removed.")
        lengths = np.zeros(len(parts.net.layout.parent), np.float32)
        lengths[np.diff(parts.net.layout.first) == 0] = parts.recipe.lengths
        learnt = learnt._replace(
            net=net,
            scorer=parts.scorer._replace(offset=parts.scorer.offset[nodes], centroids=centroids),
            recipe=parts.recipe._replace(lengths=lengths[nodes[plan.leaves]]),
            place=plan.origin[plan.leaves],
        )
    kind = parts.classes.labels.dtype
    return assemble(taxonomy, parts.reader, kind, sizes, parts.classes.total, learnt)
