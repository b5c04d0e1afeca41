"""Leads training from the client, which holds no weights until the end."""

import logging
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from taxokit.arrays import aligned_copy, map_arrays
from taxokit.dask import replicas
from taxokit.dask.crew import Crew, Future, item
from taxokit.dask.dealing import plus
from taxokit.dask.replicas import Stint
from taxokit.extras import need
from taxokit.methods import Method
from taxokit.training.conducting import Conductor
from taxokit.training.course import HELD_VISITS, Leg, Part
from taxokit.training.learning import Learnt
from taxokit.training.problem import held_out, make_router
from taxokit.training.task import Run, Task

log = logging.getLogger("taxokit.dask")

SECONDS_BETWEEN_CHECKS = 0.2


class Rounds(Conductor):
    """In a round, each worker trains on a part of its shard, and then takes in every change."""

    def __init__(
        self, crew: Crew, task: Task, shards: list[Future], method: Method, rounds: int | None
    ) -> None:
        self.crew, self.rounds, self.done = crew, rounds or -(-len(shards) // 2), 0
        shared, settings = crew.share(task), crew.share(method)
        router, total = crew.submit(_router, shared, settings), None
        if method.shortcut:
            parts = crew.each(replicas.by_leaf, shards, router, task.features)
            total = crew.reduce(_plus, parts, router)
        self.data = crew.each(replicas.routed, shards, router)
        held = crew.submit(held_out, shards[0], shared, settings, at=0)
        odds = crew.submit(replicas.odds, self.data[0], router, at=0) if task.several else None
        self.best: list[Future] = []
        self.replicas: list[Future] = []
        start = shared, router, settings, held, total, odds
        self.replicas = self._see_through(lambda: crew.each(replicas.first, self.data, *start))
        super().__init__(task, method, crew.run, crew.submit(item, held, 0).result())

    def finish(self) -> Learnt:
        self.conduct(1)
        self.replicas = self.best or self.replicas
        learnt = self._ask(replicas.concluded, self.state)
        weights = map_arrays(aligned_copy, learnt.net.weights)
        return learnt._replace(net=learnt.net._replace(weights=weights))

    def _train(self, leg: Leg) -> None:
        rows = (self.task.census.rows - len(self.held)) / (1 if leg.part == Part.WHOLE else 2)
        count = max(1, round(self.rounds * rows / self.task.census.rows))
        rows += HELD_VISITS * len(self.held) * (leg.part == Part.LATE)
        before = self.state.rows_done
        for span in pairwise(np.linspace(0, 1, count + 1).tolist()):
            first, stop = (min(1, (before + share * rows) / self.total) for share in span)
            self._round(Stint(leg, span, (first, stop), self.size))

    def _round(self, stint: Stint) -> None:
        crew = self.crew

        def start() -> list[Future]:
            results = []
            for at, (replica, data) in enumerate(zip(self.replicas, self.data, strict=True)):
                own = stint._replace(leg=stint.leg._replace(shard=at))
                results.append(crew.submit(replicas.trained, replica, data, own, at=at))
            reports = crew.each(item, results, 1)
            return reports + crew.each(replicas.merged, self.replicas, results, stint.progress[0])

        futures, count = self._see_through(start), len(self.data)
        rows, totals, sent = map(sum, zip(*crew.gather(futures[:count]), strict=True))
        self.replicas, self.done = futures[count:], self.done + 1
        facts = {"round": self.done, "rows": rows, "bytes": sent}
        log.info("Round %(round)d: %(rows)d rows, %(bytes)d bytes of changes", facts)
        if rows:
            self._count(stint.leg, rows, totals)

    def _calibrate(self) -> None:
        self._validate()
        self.replicas = self._see_through(lambda: self.crew.each(replicas.released, self.replicas))

    def _validate(self) -> float:
        self.state.calibration, accuracy = self._ask(replicas.validated, self.state.calibration)
        return accuracy

    def _keep(self) -> None:
        self.best = self.replicas

    def _ask(self, function: Callable[..., Any], argument: Any) -> Any:
        """Call a function on one replica."""
        crew = self.crew
        asked = self._see_through(lambda: [crew.submit(function, self.replicas[0], argument, at=0)])
        return asked[0].result()

    def _see_through(self, start: Callable[[], list[Future]]) -> list[Future]:
        """Start some tasks on the replicas, and wait for them.

        Dask would restore a dead worker's replica by running every round again. While another
        replica lives, it is quicker to start the tasks afresh from that.
        """
        wait, futures = need("distributed", "dask").wait, None
        while True:
            alive = [replica for replica in self.replicas if replica.status == "finished"]
            if alive and len(alive) < len(self.replicas):
                self.replicas = [each if each in alive else alive[0] for each in self.replicas]
                futures = None
            if futures is None:
                self.crew.seat(len(self.data))
                futures = start()
            try:
                wait(futures, SECONDS_BETWEEN_CHECKS)
            except TimeoutError:
                continue
            for future in futures:
                if future.status in ("error", "cancelled"):
                    future.result()  # raises
            return futures


def _router(task: Task, method: Method, run: Run) -> Any:
    return make_router(task, method)


def _plus(matrices: list[Any], router: Any, run: Run) -> Any:
    return plus(matrices, len(router.layout.parent), run)
