"""Timing goeswith beside its peers, and printing the result as a Markdown table."""

import gc
import importlib.util
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

QUICK = "--quick" in sys.argv
"""Only prove that the benchmark runs: use the smallest input, once."""
FULL = "--full" in sys.argv
"""Also run the parts that take many minutes."""


def real_data():
    if not os.environ.get("GOESWITH_DATA"):
        sys.exit("Set GOESWITH_DATA to the folder of real data.")
    return Path(os.environ["GOESWITH_DATA"])


def installed(peer):
    """Whether a peer can be imported. A missing one is named, and its column stays empty."""
    found = importlib.util.find_spec(peer) is not None
    if not found:
        print(f"{peer} is not installed, so it is not timed.", file=sys.stderr)
    return found


def best_time(call, repeats=5, patience=3.0):
    """The seconds of the fastest of several calls, with the garbage collector off, and the last call's result.

    Repeating stops once ``patience`` seconds are spent, so compile kernels first, on a small input.
    """
    times = []
    gc.collect()
    while len(times) < (1 if QUICK else repeats) and sum(times) < patience:
        result = None
        gc.disable()
        try:
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
        finally:
            gc.enable()
    return min(times), result


@contextmanager
def added_memory():
    """Measure the most resident memory that a block adds, as ``.megabytes``. Truest in a fresh process."""
    process, done, measured = psutil.Process(), threading.Event(), SimpleNamespace(megabytes=0.0)
    before = process.memory_info().rss

    def look():
        measured.megabytes = max(measured.megabytes, (process.memory_info().rss - before) / 1e6)

    def watch():
        while not done.wait(0.002):
            look()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield measured
    finally:
        done.set()
        watcher.join()
        look()


def whole_process(arguments, **environment):
    """The seconds and the peak megabytes of one goeswith command."""
    command = [sys.executable, "-m", "goeswith", *arguments]
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=os.environ | environment, stdout=log, stderr=log)
        peak = watched_peak(process)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return seconds, peak


def watched_peak(process):
    """Wait for a process, and give its most megabytes. The system's own figure would count its parent's too."""
    peak, watched = 0.0, psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, watched.memory_info().rss / 1e6)
        time.sleep(0.005)
    return peak


def print_table(title, rows):
    """Print dictionaries with the same keys as a Markdown table."""

    def cell(value):
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)

    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([cell(row.get(name)) for name in names] for row in rows)]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
