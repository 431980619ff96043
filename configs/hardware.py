"""What this machine has, as far as this process may use it."""

import math
import os
from pathlib import Path

import msgspec

from hearth.configs import posix

GIB = 2**30
_CGROUP = Path("/sys/fs/cgroup")


class Memory(msgspec.Struct, frozen=True):
    total: int
    available: int


def _cgroup_folders() -> list[Path]:
    """This process's control group and those above it; a limit on any of them applies."""
    try:
        lines = Path("/proc/self/cgroup").read_text().splitlines()
    except OSError:
        return []
    folders = []
    for line in lines:
        _, controllers, place = line.split(":", 2)
        if controllers in ("", "memory"):
            top = _CGROUP / controllers
            own = top / place.lstrip("/")
            folders += [folder for folder in (own, *own.parents) if folder.is_relative_to(top)]
    return folders


def _fields(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _counters(path: Path) -> dict[str, int]:
    words = _fields(path)
    return {name: int(count) for name, count in zip(words[::2], words[1::2], strict=False) if count.isdigit()}


def out_of_memory_kills() -> int:
    """How many processes the kernel has killed for memory: in this control group, or else on the machine."""
    own = [folder / name for folder in _cgroup_folders() for name in ("memory.events", "memory.oom_control")]
    counts = (_counters(path).get("oom_kill") for path in (*own, Path("/proc/vmstat")))
    return next((count for count in counts if count is not None), 0)


def memory() -> Memory:
    import psutil

    system = psutil.virtual_memory()
    total, available = system.total, system.available
    for folder in _cgroup_folders():
        limit = _fields(folder / "memory.max") or _fields(folder / "memory.limit_in_bytes")
        if limit and limit[0].isdigit() and int(limit[0]) < total:
            usage = _counters(folder / "memory.stat")
            # The page cache counts towards a group's usage, but the kernel gives it back.
            held = usage.get("anon", usage.get("total_rss", 0)) + usage.get("total_shmem", usage.get("shmem", 0))
            total = int(limit[0])
            available = min(available, max(0, total - held))
    return Memory(total, available)


def physical_cores() -> int:
    """Cores worth a compute thread each: no hyperthreads, and none beyond the affinity mask or CPU quota."""
    import psutil

    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    cores = min(cores, posix.allowed_cores() or cores)
    for folder in _cgroup_folders():
        quota = _fields(folder / "cpu.max")
        if len(quota) == 2 and quota[0].isdigit():
            cores = min(cores, math.ceil(int(quota[0]) / int(quota[1])))
    return max(1, cores)
