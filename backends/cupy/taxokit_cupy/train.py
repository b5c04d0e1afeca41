"""Many steps in one call. They replay one graph, with no allocation or waiting between them."""

from typing import NamedTuple

import numpy as np

from taxokit.arrays import Array, Sparse
from taxokit.contract import Batch, Data, Layout, Network, Objective, Rule, Steps, Weights, Work
from taxokit.graphs.trees import level_starts
from taxokit_cupy import device
from taxokit_cupy.groups import plan_scan, plan_sort
from taxokit_cupy.kernels import BLOCK, WARP
from taxokit_cupy.launches import Launch, launch, replay
from taxokit_cupy.loss import plan_loss
from taxokit_cupy.node_layers import plan_node_layers
from taxokit_cupy.recursion import plan_recursion
from taxokit_cupy.root_layer import plan_root_layer
from taxokit_cupy.shortcut import plan_shortcut, plan_update_shortcut
from taxokit_cupy.update import plan_update


class Clock(NamedTuple):
    """The current step, which the kernels advance."""

    step: Array  # int64 (1)
    rate: Array  # float32 (1)


class Needs(NamedTuple):
    """The most that any one step holds."""

    values: int
    visits: int
    logits: int
    hits: int


def train(
    net: Network,
    sums: Weights,
    data: Data,
    steps: Steps,
    objective: Objective,
    rule: Rule,
    threads: int,
    totals: Array,
) -> None:
    if len(steps.order):
        replay(plan_step(net, sums, data, steps, objective, rule, totals), len(steps.rate))


def plan_step(
    net: Network,
    sums: Weights,
    data: Data,
    steps: Steps,
    objective: Objective,
    rule: Rule,
    totals: Array,
) -> list[Launch]:
    """Launches that take the next of these steps each time that they run."""
    steps = steps._replace(size=min(steps.size, len(steps.order)))
    needs = _measure(net.layout, data, steps)
    # The deepest level has only leaves, which no row visits.
    levels = level_starts(device.download(net.layout.first))[:-1].astype(np.int64)
    batch = _empty_batch(steps.size, needs, len(levels))
    work = _empty_work(needs, net.weights.root.shape[1])
    clock = Clock(device.upload(np.zeros(1, np.int64)), device.empty(1, np.float32))

    return [
        *_plan_batch(net.layout, data, steps, clock, batch, rule, device.upload(levels)),
        *plan_root_layer(net, batch, work),
        *plan_node_layers(net, batch, work),
        *plan_shortcut(net, batch, work),
        *plan_loss(objective, batch, work),
        *plan_recursion(net, batch, work),
        *plan_update(net, sums, batch, work, rule, clock.rate),
        *plan_update_shortcut(net, sums, batch, work, rule, clock.rate, needs.hits),
        Launch("finish_step", 1, BLOCK, data, steps, clock, batch, work, totals),
    ]


def _measure(layout: Layout, data: Data, steps: Steps) -> Needs:
    needs = device.empty((len(steps.rate), len(Needs._fields)), np.int64)
    launch("measure_steps", len(needs), WARP, layout, data, steps, needs)
    return Needs(*device.download(needs).max(axis=0, initial=0).tolist())


def _plan_batch(
    layout: Layout, data: Data, steps: Steps, clock: Clock, batch: Batch, rule: Rule, levels: Array
) -> list[Launch]:
    row_logit = device.empty(steps.size + 1, np.int64)
    step = layout, data, steps, clock, batch, row_logit
    sort, items = plan_sort("list_visits", len(batch.node), batch.start, batch)
    return [
        Launch("measure_rows", steps.size, 1, *step),
        *map(plan_scan, (batch.rows.start, batch.start, row_logit)),
        Launch("fill_batch", steps.size, WARP, *step, rule),
        *sort,
        Launch("order_visits", len(batch.node), 1, batch, items, levels),
    ]


def _empty_batch(rows: int, needs: Needs, levels: int) -> Batch:
    empty, (values, visits, logits, _) = device.empty, needs
    return Batch(
        rows=Sparse(empty(rows + 1, np.int64), empty(values, np.int32), empty(values, np.float32)),
        start=empty(rows + 1, np.int64),
        row=empty(visits, np.int32),
        node=empty(visits, np.int32),
        parent=empty(visits, np.int32),
        source=empty(visits, np.int32),
        weight=empty(visits, np.float32),
        logit=empty(visits + 1, np.int64),
        targets=empty(logits, np.float32),
        order=empty(visits, np.int32),
        depths=empty(levels, np.int64),
    )


def _empty_work(needs: Needs, stride: int) -> Work:
    shapes = [(needs.visits, stride)] * 3 + [(needs.logits,)] * 2 + [(needs.visits,)] * 2
    return Work(*(device.empty(shape, np.float32) for shape in shapes))
