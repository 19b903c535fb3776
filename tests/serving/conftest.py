import re
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

import goeswith as gw
from goeswith.data.films import films


@pytest.fixture(scope="session")
def rater_file(tmp_path_factory):
    """A rating model, which offers every operation on items."""
    path = tmp_path_factory.mktemp("serving") / "model.gw"
    gw.RatingKNN().fit(films(users=60)).save(path)
    return path


@pytest.fixture(scope="session")
def eventually():
    """Wait for a condition to hold, and give its value."""

    def eventually(condition):
        deadline = time.monotonic() + 300
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return value

    return eventually


@pytest.fixture(scope="session")
def server(tmp_path_factory, eventually):
    """Run ``goeswith serve`` on a free port of loopback, and give its process, URL and log."""

    @contextmanager
    def server(path, *options):
        log = tmp_path_factory.mktemp("server") / "log"
        command = [sys.executable, "-m", "goeswith", "serve", path, "--port", "0", *options]
        with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
            try:
                eventually(lambda: "http://" in log.read_text() or process.poll() is not None)
                url = re.search(r"http://127\.0\.0\.1:\d+", log.read_text())
                assert url, log.read_text()
                yield SimpleNamespace(process=process, url=url[0], log=log)
            finally:
                process.terminate()

    return server
