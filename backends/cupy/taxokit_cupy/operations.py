"""The operations of the contract. Each single one runs the kernels that ``train`` replays."""

# ruff: noqa: F401

import numpy as np

from taxokit.contract import Batch, Network, Objective, Rule, Weights, Work
from taxokit_cupy.device import check, free_bytes, upload, use_device
from taxokit_cupy.features import fingerprints, read, read_table, stage, survey, take, trim
from taxokit_cupy.kernels import Stage
from taxokit_cupy.launches import run
from taxokit_cupy.matrices import download
from taxokit_cupy.pattern import by_leaf, grow_pattern, grow_uploaded
from taxokit_cupy.search import find, search, searches_at_once
from taxokit_cupy.set_up import filled, gather, lengths, locate, quantise, rescale, scatter
from taxokit_cupy.step import Planner, no_network, zero_gradients
from taxokit_cupy.streaming import feed
from taxokit_cupy.train import train

interruptible = True


def root_layer(net: Network, batch: Batch, work: Work) -> None:
    run([_started(net, batch, work).root_layer()])


def node_layers(net: Network, batch: Batch, work: Work) -> None:
    run([_started(net, batch, work).backprop(Stage.NODE_LAYERS)])


def shortcut(net: Network, batch: Batch, work: Work) -> None:
    run([_started(net, batch, work).backprop(Stage.SHORTCUT)])


def loss(objective: Objective, batch: Batch, work: Work) -> None:
    run([_started(no_network(), batch, work).backprop(Stage.LOSS, objective)])


def recursion(net: Network, batch: Batch, work: Work) -> None:
    run([_started(net, batch, work).backprop(Stage.RECURSION)])


def update(
    net: Network, accumulators: Weights, batch: Batch, work: Work, rule: Rule, rate: float
) -> None:
    run(_started(net, batch, work, rate).update(accumulators, rule))


def update_shortcut(
    net: Network, accumulators: Weights, batch: Batch, work: Work, rule: Rule, rate: float
) -> None:
    step, gradients = _started(net, batch, work, rate), zero_gradients(net, len(net.pattern.node))
    run([step.backprop(Stage.BOUND), *step.update_shortcut(accumulators, rule, gradients)])


def _started(net: Network, batch: Batch, work: Work, rate: float = 0.0) -> Planner:
    """The batch as one step."""
    step = Planner.of_one_step(net, batch, work)
    run([step.start(upload(np.full(1, rate, np.float32)))])
    return step
