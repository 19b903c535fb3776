import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import goeswith as gw
from goeswith.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of published data sets, which cannot ship with the project."""
    if not os.environ.get("GOESWITH_DATA"):
        pytest.skip("set GOESWITH_DATA to the folder of real data")
    return Path(os.environ["GOESWITH_DATA"])


@pytest.fixture
def run(capsys):
    """Run the command line in this process, and give its status, out and err."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def threads():
    """Set the thread count for the rest of one test."""
    yield gw.set_threads
    gw.set_threads(None)


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()
