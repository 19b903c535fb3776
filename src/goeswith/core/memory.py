"""Refusing a job that will not fit in memory, before it allocates."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from goeswith.core.errors import InputError, LimitError

_USABLE_SHARE = 0.8
# Asking the system takes longer than a small job does.
_ALWAYS_FITS = 16 << 20
# The limit, the usage, and the line of memory.stat for the cache that the system takes back; for cgroups 2 and 1.
_CGROUPS = (
    ("/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def available() -> int:
    """The bytes that a job may allocate: most of what the machine, the container and ``ulimit -v`` leave free.

    The ``GOESWITH_MEMORY_MB`` environment variable lowers it.
    """
    import psutil

    free = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            free.append(address_space - process.memory_info().vms)
        for folder, limit, usage, cache in _CGROUPS:
            with suppress(OSError, ValueError, KeyError):  # no such cgroup, or its limit reads "max"
                statistics = dict(line.split() for line in Path(folder, "memory.stat").read_text().splitlines())
                used = int(Path(folder, usage).read_text()) - int(statistics[cache])
                free.append(int(Path(folder, limit).read_text()) - used)
    usable = max(0, int(min(free) * _USABLE_SHARE))
    if setting := os.environ.get("GOESWITH_MEMORY_MB"):
        if not setting.isdecimal():
            raise InputError(f"GOESWITH_MEMORY_MB must be a whole number of megabytes, not {setting!r}.")
        return min(usable, int(setting) << 20)
    return usable


def fits(size: float) -> bool:
    """Whether ``size`` more bytes can be allocated."""
    return size <= _ALWAYS_FITS or size <= available()


def require(size: float, what: str, ways_out: str) -> None:
    """Raise a `LimitError` unless ``size`` more bytes fit. ``what`` opens the message and ``ways_out`` ends it."""
    if not fits(size):
        raise LimitError(f"{what} needs {in_words(size)} of memory, and {in_words(available())} is free. {ways_out}")


def in_words(size: float) -> str:
    """A number of bytes as people say it."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
