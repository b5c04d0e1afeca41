"""Many steps in compiled code. Each has two phases, whose parts the threads share.

By feature (and by branch, for the outputs): update the weights from the last batch, and add up the
shares for this one.
By row: finish the forward pass, take the loss, run the recursion, and gather the next batch.
"""

from typing import NamedTuple

import numpy as np

from taxokit.arrays import Array
from taxokit.batches import empty_batch, make_work
from taxokit.contract import Batch, Data, Network, Objective, Rule, Steps, Weights, Work
from taxokit.jit import awaits_cache, entry, pasted
from taxokit_numba.batches import gather
from taxokit_numba.loss import loss
from taxokit_numba.node_layers import node_layers
from taxokit_numba.parts import Parts, count_parts, make_parts, most_hits, part_of, select
from taxokit_numba.recursion import recursion
from taxokit_numba.root_layer import root_layer, root_share
from taxokit_numba.row_order import Extents, measure
from taxokit_numba.scratch import Scratch, make_scratch
from taxokit_numba.shortcut import shortcut, shortcut_share, update_shortcut
from taxokit_numba.threads import claim, finish, run_parallel, wait_for
from taxokit_numba.update import Step, update_layers, update_outputs, update_root


class Job(NamedTuple):
    data: Data
    steps: Steps
    extents: Extents
    objective: Objective
    rule: Rule
    accumulators: Weights
    batches: tuple[Batch, ...]  # for even and odd steps
    work: Work
    parts: Parts
    totals: Array  # float64 (2 * steps, parts): the loss, and the weight of the right rows


def train(
    net: Network,
    accumulators: Weights,
    data: Data,
    steps: Steps,
    objective: Objective,
    rule: Rule,
    threads: int,
    totals: Array,
) -> None:
    count, size = len(steps.order), min(steps.size, len(steps.order))
    if not count:
        return
    parts, stride = count_parts(steps.size), net.weights.root.shape[1]
    extents, starts = measure(net.layout, data, steps, parts, threads), np.arange(0, count, size)
    nonzeros, visits, logits = map(np.diff, extents[2:5])
    hits = most_hits(nonzeros, visits, logits) * (len(net.pattern.node) > 0)
    nonzeros, visits, logits, hits = (
        int(np.add.reduceat(each, starts).max()) for each in (nonzeros, visits, logits, hits)
    )

    job = Job(
        data,
        steps,
        extents,
        objective,
        rule,
        accumulators,
        batches=tuple(empty_batch(np.zeros, size, nonzeros, visits, logits) for _ in range(2)),
        work=make_work(visits, logits, stride),
        parts=make_parts(net, parts, size, nonzeros, logits, hits),
        totals=np.zeros((2 * len(steps.rate), parts)),
    )
    threads = min(threads, parts)

    def worker(counters: Array, thread: int) -> None:
        scratch = make_scratch(net, nonzeros, logits)
        _train(net, job, scratch, counters, thread * parts // threads)

    run_parallel(threads, worker)
    totals += job.totals.sum(axis=1).reshape(-1, 2).sum(axis=0)


def would_compile() -> bool:
    return awaits_cache(_train)


@entry
def _train(net: Network, job: Job, scratch: Scratch, counters: Array, own: int) -> None:
    parts = len(job.parts.start)
    for phase in range(2 * len(job.steps.rate) + 2):
        wait_for(counters, phase * parts)
        for turn in range(parts):
            # Its own parts first, and then any that a slower thread has not begun.
            number = (own + turn) % parts
            if claim(counters, number, phase):
                if phase % 2:
                    _by_feature(net, job, scratch, phase // 2, number)
                else:
                    _by_row(net, job, scratch, phase // 2 - 1, number)
                finish(counters)


@pasted
def _by_feature(net: Network, job: Job, scratch: Scratch, step: int, number: int) -> None:
    part, work, has_shortcut = part_of(job.parts, number), job.work, len(net.pattern.node) > 0
    if step > 0:
        batch = job.batches[(step - 1) % 2]
        rate, cuts = np.float64(job.steps.rate[step - 1]), job.extents.cuts[step - 1]
        last = Step(cuts[-1], cuts, job.rule, rate, job.accumulators)
        update_outputs(net, batch, work, scratch, part, last)
        update_layers(net, batch, work, scratch, part, last)
        update_root(net, batch, work, scratch, part, last)
        if has_shortcut:
            update_shortcut(net, work, part, last)
    batch, rows = job.batches[step % 2], job.extents.cuts[step, -1]
    if rows:
        select(batch, rows, part)
        root_share(net.weights.root, rows, part)
        if has_shortcut:
            shortcut_share(net, batch, rows, job.rule.trains, part)


@pasted
def _by_row(net: Network, job: Job, scratch: Scratch, step: int, number: int) -> None:
    work, cuts = job.work, job.extents.cuts  # step -1 finds the last, which is empty
    batch, first, stop = job.batches[step % 2], cuts[step, number], cuts[step, number + 1]
    if first < stop:
        root_layer(batch, work, job.parts, first, stop)
        node_layers(net, batch, work, scratch, first, stop)
        if len(net.pattern.node):
            shortcut(batch, work, job.parts, first, stop)
        loss(job.objective, batch, work, first, stop)
        recursion(net, batch, work, scratch, first, stop)
        value = weight = 0.0
        for row in range(first, stop):
            right = job.data.weight[job.extents.order[step * job.steps.size + row]]
            for visit in range(batch.start[row], batch.start[row + 1]):
                value, right = value + work.loss[visit], right * work.right[visit]
            weight += right
        job.totals[2 * step, number], job.totals[2 * step + 1, number] = value, weight

    base = (step + 1) * job.steps.size
    first, stop = cuts[step + 1, number], cuts[step + 1, number + 1]
    if first < stop:
        following = job.batches[(step + 1) % 2]
        gather(net.layout, job.data, job.rule, job.extents, base, first, stop, following)
