"""The CPU quota and the memory that the process's cgroups and the machine allow."""

import functools
import math
import os
import time
from pathlib import Path

PROC, CGROUP = Path("/proc"), Path("/sys/fs/cgroup")
# Each table has an entry for cgroup v2 and one for v1.
QUOTA_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
# The limit's file, and the fields of memory.stat that cannot be reclaimed as page cache and slab can.
MEMORY_FILES = {
    "memory.max": ("anon", "shmem", "slab_unreclaimable"),
    "memory.limit_in_bytes": ("total_rss", "total_shmem"),
}
MIN_CHECKED_BYTES = 32 << 20  # A smaller allocation takes less time than reading these files.


def _read_text(path: Path) -> str:
    """Returns "" for a missing file: another system, another cgroup version or a deleted cgroup."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def _read_fields(path: Path) -> dict[str, int]:
    return {words[0].rstrip(":"): int(words[1]) for words in map(str.split, _read_text(path).splitlines())}


def _list_cgroups(controller: str) -> list[Path]:
    """The directories of the process's cgroup and its ancestors, whose limits all apply."""
    directories = []
    for line in _read_text(PROC / "self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            # A container sees its own cgroup at the root, whatever path is listed.
            group = Path(path.lstrip("/"))
            directories += [CGROUP / controllers / directory for directory in (group, *group.parents)]
    return directories


def get_cpu_quota() -> float:
    """In cores; infinite if there is none."""
    return _read_cpu_quota(int(time.monotonic()))


@functools.lru_cache(maxsize=1)
def _read_cpu_quota(cache_key: int) -> float:
    """Cached for a second: a quota can change, but reading it takes longer than a small query."""
    quota = math.inf
    for directory in _list_cgroups("cpu"):
        for names in QUOTA_FILES:
            words = " ".join(_read_text(directory / name) for name in names).split()
            if len(words) == 2 and words[0].isdigit():
                quota = min(quota, int(words[0]) / int(words[1]))
    return quota


def get_available_memory() -> tuple[float, str]:
    """The bytes that can still be allocated, and a description of that limit. Infinite outside Linux."""
    system = _read_fields(PROC / "meminfo")
    limits = [(1024 * (system.get("MemAvailable", math.inf) + system.get("SwapFree", 0)), "on this machine")]
    for directory in _list_cgroups("memory"):
        for name, fields in MEMORY_FILES.items():
            if (limit := _read_text(directory / name).strip()).isdigit():
                statistics = _read_fields(directory / "memory.stat")
                used = sum(statistics.get(field, 0) for field in fields)
                limits.append((max(0, int(limit) - used), "under the container's memory limit"))
    return min(limits)


def require_memory(byte_count: int, description: str, hint: str) -> None:
    """Raises MemoryError where Linux would overcommit, and later kill the process."""
    if byte_count > MIN_CHECKED_BYTES:
        available, limit_description = get_available_memory()
        if byte_count > available:
            free = f"{available / 1e6:,.0f} MB is free {limit_description}"
            raise MemoryError(f"{description} need {byte_count / 1e6:,.0f} MB of memory, and {free}; {hint}")
