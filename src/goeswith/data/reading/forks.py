"""Reading in a forked process, where Polars waits for ever on threads that were left behind in the parent."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from goeswith.core.errors import GoeswithError

Result = TypeVar("Result")

_forked = threading.Event()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forked.set)


def with_polars(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call ``function`` where Polars works: here, or after a fork in a fresh interpreter."""
    if not _forked.is_set():
        return function(*arguments)
    with tempfile.TemporaryDirectory() as folder:
        letter = Path(folder, "call")
        letter.write_bytes(pickle.dumps((function, arguments)))
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        command = f"import sys; from {__name__} import answer; answer(sys.argv[1])"
        if status := subprocess.run([sys.executable, "-c", command, letter], env=environment).returncode:
            raise GoeswithError(f"Reading after a fork ended with status {status}. Read the data before the fork.")
        result = pickle.loads(letter.read_bytes())
    if isinstance(result, GoeswithError):
        raise result
    return result


def answer(letter: str) -> None:
    """Replace the call in the file ``letter`` by its result or its error."""
    function, arguments = pickle.loads(Path(letter).read_bytes())
    try:
        result = function(*arguments)
    except GoeswithError as error:
        result = error
    Path(letter).write_bytes(pickle.dumps(result))
