"""What a container, or any control group, lets this process use."""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from tokcast.app.probes import files


def _groups(controller: str) -> Iterator[Path]:
    """This process's group and those above it, in versions 1 and 2. A container sees its own as the top."""
    for line in files.text("/proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top, group = files.path("/sys/fs/cgroup") / (controllers and controller), PurePosixPath(name)
            yield from (top / str(each).lstrip("/") for each in (group, *group.parents))


def ram_limit_gib() -> float | None:
    names = ("memory.max", "memory.limit_in_bytes")
    limits = [limit for group in _groups("memory") for name in names if (limit := files.number(group / name))]
    return min(limits) / 2**30 if limits else None


def cpu_limit() -> int | None:
    limits = []
    for group in _groups("cpu"):
        quota_us, _, period_us = files.text(group / "cpu.max").partition(" ")
        quota_us = quota_us or files.text(group / "cpu.cfs_quota_us")
        period_us = period_us or files.text(group / "cpu.cfs_period_us")
        if quota_us.isdecimal() and period_us.isdecimal() and int(period_us):
            limits.append(max(math.floor(int(quota_us) / int(period_us)), 1))
    return min(limits, default=None)
