"""Keeping calls alive in a forked process.

Polars starts its worker threads once. A forked child has none of them, so whatever Polars would spread over threads,
such as a sort or a join, waits forever. Mining and models need no such step. Calls that do are marked `fork_safe`.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from goeswith.core.errors import GoeswithError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_SERVE = "import sys; sys.path[:0] = sys.argv[1:]; from goeswith.core.fork import serve; serve()"
_polars_is_stranded = False


def stranded() -> bool:
    """Whether this process was forked from one that may have started Polars' threads."""
    return _polars_is_stranded


def fork_safe(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """In a `stranded` process, run ``function`` in a fresh Python, with copies of its arguments."""

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        if not stranded():
            return function(*arguments, **keywords)
        request = pickle.dumps((call, arguments, keywords))
        answer = subprocess.run([sys.executable, "-c", _SERVE, *sys.path], input=request, stdout=subprocess.PIPE)
        if answer.returncode:
            raise GoeswithError(f"The process that ran {function.__name__} for this forked one failed.")
        result, error = pickle.loads(answer.stdout)
        if error is not None:
            raise error
        return result

    return call


def serve() -> None:
    """Answer one call of a `fork_safe` function, on the standard streams."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    function, arguments, keywords = pickle.load(sys.stdin.buffer)
    answer: tuple[Any, Exception | None]
    try:
        answer = function(*arguments, **keywords), None
    except Exception as error:
        answer = None, error
    pickle.dump(answer, answers)


def _after_fork() -> None:
    global _polars_is_stranded
    _polars_is_stranded = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
