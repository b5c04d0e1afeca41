"""Threads that share one compiled job.

Every thread runs the same function, and claims tasks by atomic counters. A task waits for earlier
tasks, never for a thread. So a job ends even if no other thread ever starts, as when the pool is
busy with another caller's. numba's own pools do not survive fork or concurrent callers.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from taxokit.arrays import Array
from taxokit.jit import inline
from taxokit_numba.intrinsics import at, atomic_increment, atomic_load, increment_if, yield_thread

MOST_PARTS = 64  # a set of parts is the bits of one integer
PADDING = 16  # counters lie two cache lines from each other
NEXT_TASK, FINISHED, CLAIMED = 0, PADDING, 2 * PADDING
SPINS = 4096


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads, so each process gets its own."""
    return ThreadPoolExecutor(1024, "taxokit")


def run_parallel(threads: int, job: Callable[[Array, int], None]) -> None:
    """Run ``job(counters, thread)`` on this many threads, the caller's among them."""
    counters = np.zeros(CLAIMED + MOST_PARTS * PADDING, np.int64)
    if threads <= 1:
        return job(counters, 0)
    futures = [_pool(os.getpid()).submit(job, counters, thread) for thread in range(1, threads)]
    job(counters, 0)
    for future in futures:
        if not future.cancel():
            future.result()


@inline
def next_task(counters: Array) -> int:
    """The number of the next task that nobody has."""
    return atomic_increment(at(counters, NEXT_TASK))


@inline
def claim(counters: Array, part: int, phase: int) -> bool:
    """Take one part of a phase, unless another thread has it."""
    counter = at(counters, CLAIMED + part * PADDING)
    return atomic_load(counter) == phase and increment_if(counter, phase)


@inline
def wait_for(counters: Array, tasks: int) -> None:
    """A step lasts microseconds, far too short to sleep through."""
    spins = 0
    while atomic_load(at(counters, FINISHED)) < tasks:
        spins += 1
        if spins > SPINS:
            yield_thread()


@inline
def finish(counters: Array) -> None:
    atomic_increment(at(counters, FINISHED))
