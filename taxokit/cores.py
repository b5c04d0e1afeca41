"""How many cores this process may use."""

import functools
import math
import os
from contextlib import suppress
from pathlib import Path

QUOTAS = (
    ("/sys/fs/cgroup/cpu.max",),
    ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
)


def usable_cores() -> int:
    """By its affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, _quota()))


@functools.cache
def _quota() -> float:
    """The processors' worth of time that this container may use."""
    for files in QUOTAS:
        with suppress(OSError, ValueError):  # no limit is "max" or -1
            quota, period = map(int, " ".join(Path(file).read_text() for file in files).split())
            return quota / period if quota > 0 else math.inf
    return math.inf
