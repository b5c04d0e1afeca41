"""Runs training steps on a backend."""

from collections.abc import Iterator

import numpy as np

from taxokit.arrays import Array, map_arrays, offsets
from taxokit.backend import Operations
from taxokit.contract import Data, Layout, Network, Rule, Steps, Weights
from taxokit.losses import Loss, apply_loss, to_objective
from taxokit.training.batches import make_batch, make_work
from taxokit.training.memory import room_for_rows, row_bytes, size_of


class Stepper:
    """Holds a network, its optimiser's sums and the training rows on a backend, and trains it."""

    def __init__(
        self,
        ops: Operations,
        net: Network,
        sums: Weights,
        data: Data,
        loss: Loss,
        tolerance: float,
        threads: int,
    ) -> None:
        self.ops, self.loss, self.tolerance, self.threads = ops, loss, tolerance, threads
        self.layout: Layout = net.layout
        self.room = room_for_rows(ops, net, sums, data.routes)
        self.net: Network = map_arrays(ops.upload, net)
        self.sums: Weights = map_arrays(ops.upload, sums)
        self.objective = to_objective(loss, tolerance)
        self.native = self.objective is not None and hasattr(ops, "train")
        self.load(data)

    def load(self, data: Data) -> None:
        """Train on these rows from now on."""
        ops, on_host = self.ops, isinstance(data.rows.index, np.ndarray)
        streams = on_host and size_of(data) - size_of(data.routes) > self.room
        # One piece trains while the next is uploaded, so each has half of the room.
        self.piece_bytes = self.room / 2 if streams else None
        self.data: Data = data if self.native else map_arrays(ops.download, data)
        if self.native and self.piece_bytes is None:
            self.data = map_arrays(ops.upload, data)
        elif self.native:
            self.data = data._replace(routes=map_arrays(ops.upload, data.routes))

    def run(self, steps: Steps, rule: Rule) -> Array:
        """Take the steps. Returns the weighted loss, and the weight of the rows that were right."""
        ops, totals = self.ops, np.zeros(2)
        uploaded = map_arrays(ops.upload, rule)
        if self.native and self.objective:
            totals, how = ops.upload(totals), (self.objective, uploaded, self.threads)

            def train(data: Data, some: Steps) -> None:
                ops.train(self.net, self.sums, data, some, *how, totals)

            if self.piece_bytes is None:
                train(self.data, map_arrays(ops.upload, steps))
            elif hasattr(ops, "feed"):
                ops.feed(self._pieces(steps, self.piece_bytes), train)
            else:
                for piece in self._pieces(steps, self.piece_bytes):
                    train(*(map_arrays(ops.upload, part) for part in piece))
            return ops.download(totals)
        for step, rate in enumerate(steps.rate.tolist()):
            chosen = steps.order[step * steps.size : (step + 1) * steps.size]
            totals += self._step(chosen, rule.emphasis, uploaded, rate)
        return totals

    def _pieces(self, steps: Steps, room: float) -> Iterator[tuple[Data, Steps]]:
        """As many whole steps at a time as have room, with their rows."""
        rows, route, weight, routes = self.data
        size, first = steps.size, 0
        before = offsets(row_bytes(rows)[steps.order])
        before = np.append(before[:-1:size], before[-1])
        while first < len(steps.rate):
            fitting = int(np.searchsorted(before, before[first] + room, "right")) - 1
            stop = max(first + 1, fitting)
            chosen = steps.order[first * size : stop * size]
            piece = Data(rows.take(chosen), route[chosen], weight[chosen], routes)
            order = np.arange(len(chosen), dtype=np.int32)
            yield piece, Steps(order, size, steps.rate[first:stop])
            first = stop

    def _step(self, chosen: Array, emphasis: Array, rule: Rule, rate: float) -> tuple[float, float]:
        ops, net = self.ops, self.net
        visits = make_batch(self.layout, self.data, chosen, emphasis)
        room = make_work(len(visits.node), len(visits.targets), net.weights.root.shape[1])
        batch, work = map_arrays(ops.upload, visits), map_arrays(ops.upload, room)

        ops.root_layer(net, batch, work)
        ops.node_layers(net, batch, work)
        ops.shortcut(net, batch, work)
        if self.objective:
            ops.loss(self.objective, batch, work)
            room = room._replace(loss=ops.download(work.loss), right=ops.download(work.right))
        else:
            apply_loss(self.loss, self.tolerance, visits, room._replace(z=ops.download(work.z)))
            work = work._replace(dz=ops.upload(room.dz))
        ops.recursion(net, batch, work)
        ops.update(net, self.sums, batch, work, rule, rate)
        ops.update_shortcut(net, self.sums, batch, work, rule, rate)

        right = np.minimum.reduceat(room.right, visits.start[:-1])
        return room.loss.sum(dtype=float), self.data.weight[chosen] @ right
