"""Saves a run as it goes, so that it can resume to the same model."""

import json
import os
import time
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from taxokit.arrays import map_arrays
from taxokit.atomic import replacing
from taxokit.calibration import Calibration, Outside, Readout
from taxokit.contract import Weights
from taxokit.course import Epoch, State
from taxokit.methods import Method
from taxokit.task import Run, Task

VERSION = 1
SECONDS_BETWEEN = 10.0
SPARED = 20
"""Between checkpoints, train for at least this many times as long as the last took to write."""


class CheckpointError(ValueError):
    """A file is not a checkpoint of this run."""


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str], task: Task, method: Method, run: Run) -> None:
        self.path, self.due = Path(path), 0.0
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
            **settings,
        }

    def is_due(self) -> bool:
        return time.monotonic() >= self.due

    def write(self, state: State, weights: Weights, sums: Weights, best: Weights | None) -> None:
        began = time.monotonic()
        about = {"identity": self.identity, "state": asdict(state), "best": best is not None}
        text = json.dumps(about, default=np.ndarray.tolist).encode()
        # A killed run leaves its draft behind. With one name, the next run reuses it.
        with replacing(self.path, draft=f".{self.path.name}.part") as file:
            np.savez(file, *weights, *sums, *(best or ()), about=np.frombuffer(text, np.uint8))
        now = time.monotonic()
        self.due = now + max(SECONDS_BETWEEN, SPARED * (now - began))

    def read(self, weights: Weights, sums: Weights) -> tuple[State, Weights | None] | None:
        """Fill in the weights and sums, and return the state and the best weights, if any."""
        if not self.path.exists():
            return None
        try:
            with np.load(self.path) as file:
                about = json.loads(file["about"].tobytes())
                self._check(about["identity"])
                best = map_arrays(np.empty_like, weights) if about["best"] else None
                for number, array in enumerate((*weights, *sums, *(best or ()))):
                    array[...] = file[f"arr_{number}"]
                return _state(**about["state"]), best
        except CheckpointError:
            raise
        except (ValueError, LookupError, TypeError, EOFError, BadZipFile) as error:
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


def _state(calibration: Any, history: list[Any], **numbers: Any) -> State:
    factors, (outside, base) = calibration
    readout = Readout(outside and Outside(*outside), base)
    lines = [Epoch(*line) for line in history]
    return State(Calibration(np.array(factors), readout), history=lines, **numbers)
