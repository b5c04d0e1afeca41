"""The operations of the contract. Each single one runs the kernel that ``train`` runs."""

# ruff: noqa: F401

import sys
from typing import Any

import numpy as np
from numba.core import event

from taxokit.arrays import Array
from taxokit.contract import Batch, Network, Objective, Rule, Weights, Work
from taxokit.jit import entry
from taxokit_numba import loss as losses
from taxokit_numba import node_layers as layers
from taxokit_numba import recursion as backprop
from taxokit_numba import root_layer as root
from taxokit_numba import shortcut as sparse
from taxokit_numba.features import read, trim
from taxokit_numba.parts import Parts, make_parts, most_hits, part_of, select
from taxokit_numba.pattern import grow_pattern
from taxokit_numba.scratch import Scratch, make_scratch
from taxokit_numba.search import find, search
from taxokit_numba.set_up import lengths, quantise, rescale
from taxokit_numba.train import train, would_compile
from taxokit_numba.update import Step, update_layers, update_outputs, update_root

halves = True

_node_layers = entry(layers.node_layers.py_func)
_loss = entry(losses.loss.py_func)
_recursion = entry(backprop.recursion.py_func)


def root_layer(net: Network, batch: Batch, work: Work) -> None:
    _root_layer(net, batch, work, _one_part(net, batch), batch.rows.n_rows)


def node_layers(net: Network, batch: Batch, work: Work) -> None:
    _node_layers(net, batch, work, _scratch(net, batch), 0, batch.rows.n_rows)


def shortcut(net: Network, batch: Batch, work: Work) -> None:
    trains = np.zeros(len(net.layout.parent), bool)
    _shortcut(net, batch, work, _one_part(net, batch), trains, batch.rows.n_rows)


def loss(objective: Objective, batch: Batch, work: Work) -> None:
    _loss(objective, batch, work, 0, batch.rows.n_rows)


def recursion(net: Network, batch: Batch, work: Work) -> None:
    _recursion(net, batch, work, _scratch(net, batch), 0, batch.rows.n_rows)


def update(
    net: Network, accumulators: Weights, batch: Batch, work: Work, rule: Rule, rate: float
) -> None:
    step = _one_step(batch, rule, rate, accumulators)
    _update(net, batch, work, _scratch(net, batch), _one_part(net, batch), step)


def update_shortcut(
    net: Network, accumulators: Weights, batch: Batch, work: Work, rule: Rule, rate: float
) -> None:
    step = _one_step(batch, rule, rate, accumulators)
    _update_shortcut(net, batch, work, _one_part(net, batch), step)


@entry
def _root_layer(net: Network, batch: Batch, work: Work, parts: Parts, rows: int) -> None:
    part = part_of(parts, np.int64(0))
    select(batch, rows, part)
    root.root_share(net.weights.root, rows, part)
    root.root_layer(batch, work, parts, np.int64(0), rows)


@entry
def _shortcut(
    net: Network, batch: Batch, work: Work, parts: Parts, trains: Array, rows: int
) -> None:
    part = part_of(parts, np.int64(0))
    select(batch, rows, part)
    sparse.shortcut_share(net, batch, rows, trains, part)
    sparse.shortcut(batch, work, parts, np.int64(0), rows)


@entry
def _update(
    net: Network, batch: Batch, work: Work, scratch: Scratch, parts: Parts, step: Step
) -> None:
    part = part_of(parts, np.int64(0))
    select(batch, step.rows, part)
    update_outputs(net, batch, work, scratch, part, step)
    update_layers(net, batch, work, scratch, part, step)
    update_root(net, batch, work, scratch, part, step)


@entry
def _update_shortcut(net: Network, batch: Batch, work: Work, parts: Parts, step: Step) -> None:
    part = part_of(parts, np.int64(0))
    select(batch, step.rows, part)
    sparse.shortcut_share(net, batch, step.rows, step.rule.trains, part)
    sparse.update_shortcut(net, work, part, step)


def _scratch(net: Network, batch: Batch) -> Scratch:
    return make_scratch(net, len(batch.rows.index), len(batch.targets))


def _one_step(batch: Batch, rule: Rule, rate: float, accumulators: Weights) -> Step:
    return Step(batch.rows.n_rows, np.array([0, batch.rows.n_rows]), rule, rate, accumulators)


def _one_part(net: Network, batch: Batch) -> Parts:
    rows, logits = batch.rows, np.diff(batch.logit[batch.start])
    hits = most_hits(np.diff(rows.start), np.diff(batch.start), logits).sum()
    return make_parts(net, 1, rows.n_rows, len(rows.index), logits.sum(), hits)


class _CompileNotice(event.Listener):
    """Says once why the first call is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("taxokit_numba"):
            self.said = True
            print("taxokit: compiling for this CPU; later runs reuse the result.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
