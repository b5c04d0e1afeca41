"""Saves a run as it goes, so that it can resume to the same model."""

import json
import os
import time
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from taxokit.arrays import Array, map_arrays
from taxokit.contract import Weights
from taxokit.methods import Method, check_count
from taxokit.storage import sealing
from taxokit.storage.atomic import replacing
from taxokit.storage.mapping import content_of
from taxokit.storage.settings import factor, history_from_json, number, readout_from_json
from taxokit.training.calibration import COPIES, Calibration
from taxokit.training.course import HELD_VISITS, State
from taxokit.training.task import Run, Task

VERSION = 1
STAMP = "checkpoint"
SECONDS_BETWEEN = 10.0
SPARED = 20
"""Between checkpoints, train for at least this many times as long as the last took to write."""


class CheckpointError(ValueError):
    """A file is not a checkpoint of this run."""


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str], task: Task, method: Method, run: Run) -> None:
        self.path, self.due, self.several = Path(path), 0.0, task.several
        epochs, _ = method.pace(task.census.rows, task.census.nonzeros)
        self.most_rows = (epochs + HELD_VISITS) * task.census.rows
        data = _digest(task.validation or (), 0)
        for shard in task.shards:
            data = _digest(map_arrays(run.ops.download, shard), data)
        nodes = zlib.crc32(json.dumps(task.taxonomy.nodes).encode())
        settings = {
            name: f"{type(value).__qualname__} {getattr(value, '__dict__', value)}"
            for name, value in vars(method).items()
        }
        self.identity = {
            "version of taxokit": VERSION,
            "taxonomy": _digest(task.taxonomy.links, nodes),
            "data": [data, task.several],
            "seed": run.seed,
            "backend": run.backend.partition(":")[0],
            **settings,
        }

    def is_due(self) -> bool:
        return time.monotonic() >= self.due

    def write(self, state: State, weights: Weights, sums: Weights, best: Weights | None) -> None:
        began = time.monotonic()
        about = {"identity": self.identity, "state": asdict(state), "best": best is not None}
        text = json.dumps(about, default=np.ndarray.tolist).encode()
        arrays = _named(weights, sums, best) | {"about": np.frombuffer(text, np.uint8)}
        # A killed run leaves its draft behind. With one name, the next run reuses it.
        with replacing(self.path, draft=f".{self.path.name}.part") as file:
            sealing.write(file, arrays, STAMP, VERSION)
        now = time.monotonic()
        self.due = now + max(SECONDS_BETWEEN, SPARED * (now - began))

    def read(self, weights: Weights, sums: Weights) -> tuple[State, Weights | None] | None:
        """Fill in the weights and sums, and return the state and the best weights, if any."""
        if not self.path.exists():
            return None
        try:
            arrays, _, expected = sealing.read(content_of(self.path), STAMP)
            if sealing.checksum(arrays) != expected:
                raise ValueError("its checksum does not match")
            about = json.loads(arrays["about"].tobytes())
            self._check(dict(about["identity"]))
            best = map_arrays(np.empty_like, weights) if about["best"] else None
            for name, array in _named(weights, sums, best).items():
                np.copyto(array, arrays[name].reshape(array.shape), casting="no")
            if any(np.signbit(group).any() for group in sums):
                raise ValueError("a sum of squares is negative")
            return _state(about["state"], self.several, self.most_rows), best
        except CheckpointError:
            raise
        except sealing.MALFORMED as error:
            raise CheckpointError(
                f"{self.path} is not a checkpoint, or is corrupt. Delete it or choose another path."
            ) from error

    def _check(self, then: dict[str, Any]) -> None:
        if changed := [name for name, value in self.identity.items() if then.get(name) != value]:
            raise CheckpointError(
                f"{self.path} is the checkpoint of a run with a different {', '.join(changed)}. "
                "Repeat that run's call to resume it, or delete the file to start afresh."
            )


def _digest(value: Any, total: int) -> int:
    if not isinstance(value, tuple):
        return zlib.crc32(np.ascontiguousarray(value).data, total)
    for item in value:
        total = _digest(item, total)
    return total


def _named(weights: Weights, sums: Weights, best: Weights | None) -> dict[str, Array]:
    groups = {"weights": weights, "sums": sums} | ({"best": best} if best else {})
    return {f"{group}.{name}": a for group in groups for name, a in groups[group]._asdict().items()}


def _state(fields: dict[str, Any], several: bool, most_rows: int) -> State:
    factors, readout = fields["calibration"]
    factors, readout = np.array(list(map(factor, factors))), readout_from_json(*readout)
    loss, right, weight = (number("a total", total) for total in fields["totals"])
    counts = ("leg", "rows_in_leg", "rows_done")
    leg, in_leg, done = (check_count(name, fields[name], 0, most_rows) for name in counts)
    fits = len(factors) == COPIES + 1 and several == (readout.base is not None)
    if not fits or weight < 0 or (in_leg and not weight):
        raise ValueError("the state is not one that this run can be in")
    first_loss, history = number("a loss", fields["first_loss"]), fields["history"]
    progress = leg, in_leg, done, first_loss, [loss, right, weight]
    return State(Calibration(factors, readout), *progress, history_from_json(history))
