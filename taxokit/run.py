"""Where and how a job runs."""

import os
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from taxokit.backend import Operations
from taxokit.cores import usable_cores
from taxokit.methods import check_count
from taxokit.progress import Progress
from taxokit.registry import operations

MAX_THREADS = 1024


@dataclass(frozen=True)
class Run:
    backend: str
    threads: int
    seed: int = 0
    progress: Progress = field(default_factory=lambda: Progress(False))
    checkpoint: str | os.PathLike[str] | None = None
    memory: float | None = None  # the most bytes to use; None for what is available
    auto: bool = False  # whether taxokit chose the backend, and so may change it

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", check_count("seed", self.seed, 0, 2**128))
        if not (self.memory is None or (isinstance(self.memory, Real) and self.memory >= 0)):
            raise ValueError(f"memory must be a number of bytes, not {self.memory!r}.")

    @property
    def ops(self) -> Operations:
        return operations(self.backend)

    def rng(self, *purpose: int) -> np.random.Generator:
        """A stream for each purpose, so that a resumed run need not replay the others."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))


def count_threads(threads: int | None) -> int:
    return usable_cores() if threads is None else check_count("threads", threads, 1, MAX_THREADS)
