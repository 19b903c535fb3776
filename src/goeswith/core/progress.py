"""Notes and progress bars, on standard error."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_PATIENCE_SECONDS = 1.5
_logger = logging.getLogger("goeswith")
_bar_on_screen = threading.Lock()


def note(message: str) -> None:
    """Tell the user something. The command line prints it; a program gets it from the ``goeswith`` logger."""
    _logger.info(message)


@contextmanager
def progress(label: str | None, total: float) -> Iterator[Callable[[float], None]]:
    """Give a function that takes how much of ``total`` is done.

    Quick work shows nothing. Long work shows a bar in a terminal or a notebook, and a `note` elsewhere. Only the
    outermost job shows, and a job with no ``label`` never does.
    """
    if label is None or not _bar_on_screen.acquire(blocking=False):
        yield lambda done: None
        return
    with ExitStack() as stack:
        stack.callback(_bar_on_screen.release)
        due = time.monotonic() + _PATIENCE_SECONDS
        show: Callable[[float], None] | None = None

        def report(done: float) -> None:
            nonlocal show
            if show is None and time.monotonic() >= due:
                show = _open_bar(label, total, stack)
            if show is not None:
                show(done)

        yield report


def _open_bar(label: str, total: float, stack: ExitStack) -> Callable[[float], None]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(file=sys.stderr)
    if not (console.is_terminal or console.is_jupyter):
        note(f"{label}...")
        return lambda done: None
    bar = stack.enter_context(Progress(console=console, transient=True, redirect_stdout=False))
    task = bar.add_task(escape(label), total=total)
    return lambda done: bar.update(task, completed=done)
