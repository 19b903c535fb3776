"""Running kernels side by side.

Kernels release the GIL, so plain threads run them in parallel. Numba's own ``parallel=True`` is never used: it kills a
forked child, and it balances skewed work badly.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

from goeswith.core.errors import InputError, check_count
from goeswith.core.progress import progress

Task = TypeVar("Task")
Result = TypeVar("Result")

_WATCH_SECONDS = 0.02
_chosen_count: int | None = None
_this_thread = threading.local()


def set_threads(count: int | None) -> None:
    """Use ``count`` threads from now on. No result depends on it.

    ``None`` restores the default: the ``GOESWITH_THREADS`` environment variable, or else every core.
    """
    global _chosen_count
    _chosen_count = None if count is None else check_count("count", count)


def thread_count() -> int:
    """How many threads a job may use."""
    if _chosen_count is not None:
        return _chosen_count
    if setting := os.environ.get("GOESWITH_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"GOESWITH_THREADS must be a whole number of at least 1, not {setting!r}.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Cut ``range(total)`` into ``(start, stop)`` pieces of at most ``size``."""
    return [(start, min(start + size, total)) for start in range(0, total, size)]


def run_tasks(work: Callable[[Task], Result], tasks: Sequence[Task], label: str | None = None) -> list[Result]:
    """Call ``work`` on every task, on all threads, and return the results in the order of the tasks.

    Threads claim the next task as they finish one, so put the largest first. Ctrl-C and errors take effect between
    tasks, so keep each well under a second. With a ``label``, a long job shows a progress bar. A task may itself call
    `run_tasks`, which then stays on that task's thread.
    """
    results: dict[int, Result] = {}
    unclaimed = iter(range(len(tasks)))
    failed = threading.Event()
    nested = getattr(_this_thread, "working", False)

    def drain(report: Callable[[int], None] | None = None) -> None:
        _this_thread.working = True
        try:
            for index in unclaimed:
                if failed.is_set():
                    break
                results[index] = work(tasks[index])
                if report is not None:
                    report(len(results))
        except BaseException:
            failed.set()
            raise
        finally:
            _this_thread.working = nested

    helper_count = 0 if nested else min(thread_count(), len(tasks)) - 1
    helpers = [_pool().submit(drain) for _ in range(helper_count)]
    try:
        with progress(None if nested else label, len(tasks)) as report:
            drain(report)
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[index] for index in range(len(tasks))]


def run_watched(job: Callable[[], Result], watch: Callable[[], None], stop: Callable[[], None]) -> Result:
    """Run a ``job`` whose kernels may take long, and call ``watch`` many times a second while it runs.

    On Ctrl-C, or when ``watch`` raises, ``stop`` must make those kernels return, by setting a flag that they poll.
    """
    running = _pool().submit(job)
    try:
        while not wait([running], _WATCH_SECONDS).done:
            watch()
    except BaseException:
        stop()
        wait([running])
        raise
    return running.result()


@cache
def _pool() -> ThreadPoolExecutor:
    # The executor starts a thread only when none is idle, so the ceiling costs nothing.
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="goeswith")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
