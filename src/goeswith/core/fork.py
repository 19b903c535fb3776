"""Keeping calls alive in a forked process.

Polars starts its worker threads once. A forked child has none of them, so whatever Polars would spread over threads,
such as a sort or a join, waits forever. Mining and recommenders need no such step. Calls that do are `fork_safe`.
"""

import os
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from goeswith.core.errors import GoeswithError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_ANSWER = "import sys; sys.path[:0] = sys.argv[2:]; from goeswith.core.fork import answer; answer(sys.argv[1])"
_polars_is_stranded = False


def stranded() -> bool:
    """Whether this process was forked from one that may have started Polars' threads."""
    return _polars_is_stranded


def fork_safe(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """In a `stranded` process, run ``function`` in a fresh Python, with copies of its arguments."""

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        return _elsewhere(call, arguments, keywords) if stranded() else function(*arguments, **keywords)

    return call


def answer(letter: str) -> None:
    """Replace the call in the file ``letter`` by its result and its error."""
    import pickle

    function, arguments, keywords = pickle.loads(Path(letter).read_bytes())
    outcome: tuple[Any, Exception | None]
    try:
        outcome = function(*arguments, **keywords), None
    except Exception as error:
        outcome = None, error
    Path(letter).write_bytes(pickle.dumps(outcome))


def _elsewhere(function: Callable[..., Result], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Result:
    import pickle
    import subprocess
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        letter = Path(folder, "call")
        letter.write_bytes(pickle.dumps((function, arguments, keywords)))
        if status := subprocess.run([sys.executable, "-c", _ANSWER, letter, *sys.path]).returncode:
            raise GoeswithError(f"After a fork, {function.__name__} ended with status {status}. Call it before.")
        result, error = pickle.loads(letter.read_bytes())
    if error is not None:
        raise error
    return result


def _after_fork() -> None:
    global _polars_is_stranded
    _polars_is_stranded = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
