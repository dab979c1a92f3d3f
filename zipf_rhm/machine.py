"""The memory and the cores that this process may use: under Slurm or Docker, less than the machine has."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# Linux lists a process's control groups in the first, and mounts their files under the second.
MEMBERSHIP, MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For cgroup v2 and v1: the limit, the usage, and the entries of memory.stat that count cached files.
MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)
QUOTA_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def _groups(controller: str) -> Iterator[Path]:
    """This process's control group and those above it, since each of their limits applies."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (MOUNT / (controllers and controller) / path for path in (group, *group.parents))


def free_memory() -> int:
    """In bytes. Cached files count as free, because the system drops them before it kills a process."""
    free = [psutil.virtual_memory().available]
    for group in _groups("memory"):
        for limit, usage, cached in MEMORY_FILES:
            with suppress(OSError, ValueError):  # the other version's files, or "max"
                room = int((group / limit).read_text()) - int((group / usage).read_text())
                counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                free.append(room + sum(int(counts.get(name, 0)) for name in cached))
    with suppress(AttributeError):  # `ulimit -v`, which psutil reads on Linux and FreeBSD
        process = psutil.Process()
        if (addresses := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free.append(addresses - process.memory_info().vms)
    return max(0, min(free))


def usable_cores() -> int:
    """The physical cores, within this process's affinity, its CPU quota and OMP_NUM_THREADS."""
    limits = [psutil.cpu_count(logical=False), os.cpu_count()]
    with suppress(AttributeError):  # macOS has no affinity
        limits.append(len(psutil.Process().cpu_affinity()))
    with suppress(ValueError):
        limits.append(int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]))
    for group in _groups("cpu"):
        for names in QUOTA_FILES:
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in (group / name).read_text().split())
                limits.append(math.ceil(quota / period))
    return min((limit for limit in limits if limit and limit > 0), default=1)


def allow_open_files(count: int) -> None:
    """Raise this process's limit on open files towards `count`. It starts at 256 on macOS."""
    with suppress(ImportError, ValueError):  # Windows has no such limit, and macOS may refuse
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft != resource.RLIM_INFINITY and soft < count:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (count if hard == resource.RLIM_INFINITY else min(count, hard), hard)
            )
