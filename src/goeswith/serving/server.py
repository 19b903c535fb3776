"""Running the service on uvicorn, in this process or in several workers."""

import logging
import os
import signal
import socket
import sys
import tempfile
from functools import partial
from pathlib import Path

from uvicorn import Config, Server
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from goeswith.core.errors import GoeswithError, InputError, check_count
from goeswith.core.progress import note
from goeswith.serving.access import Access
from goeswith.serving.metrics import SHARED_FOLDER
from goeswith.serving.served import ModelFile
from goeswith.serving.service import Service

# The event loop waits this long for the GIL, several times a request, while a batch runs. Python's default is 5 ms.
_SWITCH_SECONDS = 0.0002
_HIGHEST_PORT = 65_535
_STRONG_TOKEN = 16

configure = partial(
    Config,
    access_log=False,  # its lines would hold users' ids
    log_config=None,
    log_level="warning",
    lifespan="on",
    ws="none",
    proxy_headers=False,
    server_header=False,
    timeout_graceful_shutdown=60,
    timeout_worker_healthcheck=60,
)


def serve(path: Path, access: Access, port: int = 8000, workers: int = 1) -> None:
    """Serve the model in ``path`` until SIGTERM or Ctrl-C, and then finish the requests in hand."""
    check_count("workers", workers)
    if access.token is not None and len(access.token) < _STRONG_TOKEN:
        note("The token is short enough to guess. Make a better one with: openssl rand -hex 32")
    with _bound(access.host, port) as listener:
        if workers == 1:
            config = configure(_service(path, access), workers=1)
            # Once it has shut down, uvicorn raises the signal again, which would end the process as a failure.
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            _listen(listener, path)
            Server(config).run([listener])
            return
        ModelFile(path)  # a bad file is refused here, and the workers find their kernels compiled
        with tempfile.TemporaryDirectory(prefix="goeswith-metrics-") as folder:
            os.environ[SHARED_FOLDER] = folder
            supervisor = Multiprocess(
                configure(partial(_worker, path, access), factory=True, workers=workers), [listener]
            )
            _listen(listener, path)
            supervisor.run()
        if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
            raise GoeswithError(f"The server stopped, because a worker could not load {path}.")


def _service(path: Path, access: Access) -> Service:
    service = Service(path, access)
    sys.setswitchinterval(_SWITCH_SECONDS)
    return service


def _worker(path: Path, access: Access) -> Service:
    """A worker is a fresh process, in which nothing prints goeswith's notes yet."""
    logger = logging.getLogger("goeswith")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        return _service(path, access)
    except GoeswithError as error:
        logger.error("%s", error)
        sys.exit(STARTUP_FAILURE)


def _bound(host: str, port: int) -> socket.socket:
    """A socket that holds the port while the model loads, and takes no connection yet."""
    if not 0 <= port <= _HIGHEST_PORT:
        raise InputError(f"port must be from 0 to {_HIGHEST_PORT}, not {port}.")
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind((host, port))
    except (OSError, TypeError) as error:
        listener.close()
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from error
    return listener


def _listen(listener: socket.socket, path: Path) -> None:
    host, port = listener.getsockname()[:2]
    try:
        listener.listen()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port.") from error
    note(f"Serving {path} at http://{f'[{host}]' if ':' in host else host}:{port}/")
