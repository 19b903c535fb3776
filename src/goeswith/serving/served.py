"""The model that is serving, and its replacement when the file changes."""

import datetime as dt
import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from pydantic_core import to_json

from goeswith.core.errors import GoeswithError
from goeswith.core.progress import note
from goeswith.models.base import Model
from goeswith.models.file import load
from goeswith.serving.answers import Subject, trial_requests
from goeswith.serving.operations import OPERATIONS, Operation

_QUICK_SECONDS = 0.002
_POLL_SECONDS = 0.2
_CACHE_BYTES = 32 << 20
_BYTES_PER_ENTRY = 250


class Served:
    """One model with its kernels warm, and the answers that it gave lately. A request keeps to one of these."""

    def __init__(self, model: Model) -> None:
        self.subject = Subject(model)
        self.operations = {
            path: operation for path, operation in OPERATIONS.items() if isinstance(model, operation.needs)
        }
        self.quick = {path for path, operation in self.operations.items() if self._warm(path, operation)}
        """The paths whose answers take less time than other requests would notice."""
        self.loaded = dt.datetime.now(dt.UTC).isoformat(timespec="milliseconds")
        self._answers: OrderedDict[tuple[str, bytes], bytes] = OrderedDict()
        self._cached_bytes = 0

    def recall(self, path: str, query: bytes) -> bytes | None:
        """The answer to a GET that was asked lately. Call this and `remember` from the event loop only."""
        answer = self._answers.get((path, query))
        if answer is not None:
            self._answers.move_to_end((path, query))
        return answer

    def remember(self, path: str, query: bytes, answer: bytes) -> None:
        if (path, query) not in self._answers:
            self._answers[path, query] = answer
            self._cached_bytes += len(query) + len(answer) + _BYTES_PER_ENTRY
        while self._cached_bytes > _CACHE_BYTES:
            (_, query), answer = self._answers.popitem(last=False)
            self._cached_bytes -= len(query) + len(answer) + _BYTES_PER_ENTRY

    def _warm(self, path: str, operation: Operation) -> bool:
        """Try each form of request, so that no client waits for a kernel. Returns whether a usual one is quick."""
        queries, bodies = trial_requests(self.subject)[path]
        for body in bodies:
            operation.post(self.subject, to_json(body))
        encoded = [urlencode(query, doseq=True).encode() for query in queries]
        for query in encoded:
            operation.get(self.subject, query)

        def seconds() -> float:
            start = time.thread_time()
            operation.get(self.subject, encoded[0])
            return time.thread_time() - start

        return operation.bounded and min(seconds() for _ in range(3)) < _QUICK_SECONDS


class ModelFile:
    """The last good model in a file. ``served`` changes in one step, and only to a model that is loaded and warm."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._version = self._look()
        self.served = Served(load(path))
        self.error: str | None = None
        """Why the file as it stands cannot serve."""

    @contextmanager
    def watched(self, report: Callable[[bool], None]) -> Iterator[None]:
        """Follow the file on a thread of its own, and ``report`` whether each try to load it succeeded."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_POLL_SECONDS):
                # Looking comes before loading, so a file that changes meanwhile is loaded again.
                if (version := self._look()) != self._version:
                    self._version = version
                    report(self._reload())

        report(True)
        watcher = threading.Thread(target=watch, name="goeswith-watch", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    def _reload(self) -> bool:
        try:
            self.served, self.error = Served(load(self._path)), None
        except Exception as error:  # whatever the new file does, the old model must go on serving
            self.error = (
                str(error) if isinstance(error, GoeswithError) else f"The new model fails with {type(error).__name__}."
            )
            logging.getLogger("goeswith").warning("The last good model is still serving. %s", self.error)
            return False
        note(f"Switched to the new {type(self.served.subject.model).__name__} in {self._path}.")
        return True

    def _look(self) -> tuple[Any, ...] | None:
        """What changes when the file is rewritten or replaced, or a link to it is moved."""
        try:
            status = self._path.expanduser().stat()
        except OSError:
            return None
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
