"""Checking the available memory before an allocation."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import psutil

from symfloq.errors import TooLargeError

_MIN_CHECKED_BYTES = 2**26
"""Smaller allocations are faster than reading the limits."""
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
"""By controller (none in cgroup v2): the limit, the usage, and the key prefix in memory.stat."""


def require_memory(n_bytes: float, description: str) -> None:
    """Raise `TooLargeError` if `n_bytes` exceeds the available memory, naming the allocation."""
    if n_bytes < _MIN_CHECKED_BYTES:
        return
    available, limit_name = min(
        [(psutil.virtual_memory().available, ""), *_read_cgroup_limits(), *_read_rlimits()]
    )
    if n_bytes > available:
        required = Decimal(int(n_bytes)) / 2**30  # a float overflows at a thousand spins
        raise TooLargeError(
            f"{description} would need {required:.3g} GiB of memory, "
            f"and {max(available, 0) / 2**30:.3g} "
            f"GiB are available{limit_name and ' under '}{limit_name}."
        )


def _read_cgroup_limits() -> Iterator[tuple[int, str]]:
    """The bytes left under the limit of this process's cgroup, and of each of its ancestors."""
    try:
        memberships = [line.split(":", 2) for line in _CGROUP_MEMBERSHIP.read_text().splitlines()]
    except OSError:
        return
    for _, controller, group in memberships:
        if controller not in _CGROUP_FILES:
            continue
        limit_file, usage_file, prefix = _CGROUP_FILES[controller]
        relative_path = Path(group.lstrip("/"))
        for ancestor in (relative_path, *relative_path.parents):
            directory = _CGROUP_ROOT / controller / ancestor
            with suppress(OSError, ValueError):  # no such file, or the limit is "max"
                available = int((directory / limit_file).read_text())
                available -= int((directory / usage_file).read_text())
                # The usage includes the page cache, which the kernel reclaims on demand.
                with suppress(OSError):
                    for line in (directory / "memory.stat").read_text().splitlines():
                        if line.startswith((f"{prefix}active_file ", f"{prefix}inactive_file ")):
                            available += int(line.split()[1])
                yield available, "the memory limit of this container or job (cgroup)"


def _read_rlimits() -> Iterator[tuple[int, str]]:
    """The bytes left under this process's limits on address space and on data."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return
    process = psutil.Process()
    usage = process.memory_info()
    for resource, used_bytes, limit_name in (
        (psutil.RLIMIT_AS, usage.vms, "ulimit -v"),
        (psutil.RLIMIT_DATA, usage.data, "ulimit -d"),
    ):
        if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
            yield limit - used_bytes, limit_name
