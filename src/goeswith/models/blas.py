"""Using BLAS so that its thread count cannot change a result."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep NumPy's matrix products on the thread that calls them, until the last such block in the process ends.

    BLAS splits a sum by its own thread count, which changes the rounding. Cut the work into fixed pieces instead, and
    spread them with `run_tasks`: NumPy releases the GIL.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


@cache
def _libraries() -> Any:
    # Finding the loaded libraries takes milliseconds, and NumPy's is loaded from the start.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
