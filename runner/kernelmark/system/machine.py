"""The CPUs, caches and memory that this process may use."""

import contextlib
import functools
import math
import os
import platform
import re
import resource
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypedDict

from kernelmark.system import allocation

_AFFINITY = os.sched_getaffinity(0)
_CPUS = Path("/sys/devices/system/cpu")
_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIPS = Path("/proc/self/cgroup")
# Assumed where the system hides its caches; too large is harmless, too small would not be cold.
_UNKNOWN_CACHE_BYTES = 128 << 20


class Cache(TypedDict):
    type: str
    level: int
    size: int
    num_sharing: int


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's group and its ancestors, in either cgroup version. Any may set a limit."""
    for line in _read(_MEMBERSHIPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (_CGROUPS / controllers / folder for folder in (group, *group.parents))


def _cpu_quota() -> float:
    quotas = [math.inf]
    for group in _control_groups("cpu"):
        words = _read(group / "cpu.max").split() or [
            _read(group / f"cpu.cfs_{name}_us") for name in ("quota", "period")
        ]
        if words[0].isdigit():
            quotas.append(int(words[0]) / int(words[1]))
    return min(quotas)


@functools.cache
def cpus() -> tuple[int, ...]:
    """The CPUs that we may run on, with one of each core before any core's second."""
    seen: Counter[str] = Counter()
    ranked = []
    for cpu in sorted(_AFFINITY):
        core = _core_of(cpu)
        ranked.append((seen[core], cpu))
        seen[core] += 1
    return tuple(allocation.allocated([cpu for _, cpu in sorted(ranked)]))


def _core_of(cpu: int) -> str:
    return _read(_CPUS / f"cpu{cpu}/topology/thread_siblings_list") or str(cpu)


def cores() -> list[list[int]]:
    """Our CPUs, with those that share a core together."""
    found: dict[str, list[int]] = {}
    for cpu in cpus():
        found.setdefault(_core_of(cpu), []).append(cpu)
    return list(found.values())


@functools.cache
def max_threads() -> int:
    return max(1, int(min(len(cpus()), _cpu_quota())))


@contextlib.contextmanager
def running_on(chosen: Iterable[int]) -> Iterator[None]:
    """Confines the calling thread to those CPUs for a while."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, chosen)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def available_memory() -> int:
    import psutil

    room = [psutil.virtual_memory().available]
    for group in _control_groups("memory"):
        limits = (_read(group / f"memory.{name}") for name in ("max", "high", "limit_in_bytes"))
        if numbers := [int(limit) for limit in limits if limit.isdigit()]:
            # Cached files count towards the limit too, but give way.
            held = r"^(?:anon|shmem|total_rss|total_shmem) (\d+)"
            room.append(
                min(numbers) - sum(map(int, re.findall(held, _read(group / "memory.stat"), re.M)))
            )
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space != resource.RLIM_INFINITY:
        room.append(address_space - psutil.Process().memory_info().vms)
    return int(max(0, min(room)))


@contextlib.contextmanager
def within_free_memory() -> Iterator[None]:
    """In here, taking more memory than is free raises MemoryError."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    held = re.search(r"^VmData:\s*(\d+)", _read(Path("/proc/self/status")), re.M)
    most = (int(held[1]) << 10 if held else 0) + available_memory()
    if before[0] == resource.RLIM_INFINITY or most < before[0]:
        resource.setrlimit(resource.RLIMIT_DATA, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def _cache_folders(cpu: int) -> list[Path]:
    return [path.parent for path in sorted((_CPUS / f"cpu{cpu}/cache").glob("index*/size"))]


def _cache_bytes(folder: Path) -> int:
    return int(_read(folder / "size").removesuffix("K")) << 10


def caches() -> list[Cache]:
    return [
        Cache(
            type=_read(folder / "type"),
            level=int(_read(folder / "level")),
            size=_cache_bytes(folder),
            num_sharing=int(_read(folder / "shared_cpu_map").replace(",", ""), 16).bit_count(),
        )
        for folder in _cache_folders(cpus()[0])
    ]


@functools.cache
def last_level_cache_bytes() -> int:
    """Added up over all the last-level caches that our CPUs reach."""
    last_levels = (folders[-1] for cpu in cpus() if (folders := _cache_folders(cpu)))
    sizes = {_read(folder / "shared_cpu_map"): _cache_bytes(folder) for folder in last_levels}
    return sum(sizes.values()) or _UNKNOWN_CACHE_BYTES


def _cpu_fact(name: str) -> str | None:
    match = re.search(rf"^{name}\s*: (.+)", _read(Path("/proc/cpuinfo")), re.M)
    return match[1] if match else None


def cpu_model() -> str:
    return _cpu_fact("model name") or platform.machine()


def cpu_features() -> str:
    return _cpu_fact("flags") or _cpu_fact("Features") or ""


def cpu_megahertz() -> int:
    kilohertz = _read(_CPUS / f"cpu{cpus()[0]}/cpufreq/cpuinfo_max_freq")
    return int(kilohertz) // 1000 if kilohertz else round(float(_cpu_fact("cpu MHz") or 0))


def busy_seconds() -> float:
    """Of all our CPUs since boot, with the time that a hypervisor took from them."""
    ours = {f"cpu{cpu}" for cpu in cpus()}
    lines = (line.split() for line in _read(Path("/proc/stat")).splitlines() if line[:3] == "cpu")
    # All but idle and waiting for I/O.
    ticks = sum(int(count) for f in lines if f[0] in ours for count in (*f[1:4], *f[6:9]))
    return ticks / os.sysconf("SC_CLK_TCK")


@functools.cache
def scales_frequency() -> bool | None:
    governors = {_read(_CPUS / f"cpu{cpu}/cpufreq/scaling_governor") for cpu in cpus()} - {""}
    return governors != {"performance"} if governors else None


def randomises_addresses() -> bool | None:
    setting = _read(Path("/proc/sys/kernel/randomize_va_space"))
    return setting != "0" if setting else None
