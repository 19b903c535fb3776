"""The Online Retail report as a user meets it: one whole process, from the compressed export to the page."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import QUICK, print_table, real_data


def run(arguments, folder):
    """The seconds and the peak megabytes of one command, with its kernels cached in ``folder``."""
    environment = os.environ if QUICK else {**os.environ, "NUMBA_CACHE_DIR": str(folder / "kernels")}
    start = time.perf_counter()
    with (folder / "log").open("w") as log:
        command = [sys.executable, "-m", "goeswith", *arguments]
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit((folder / "log").read_text())
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        page = folder / "report.html"
        source = ["demo", "--baskets", "500"] if QUICK else ["report", real_data() / "online_retail.csv.gz"]
        cases = {
            "first run, compiling": ([], 1, 30),
            "compiled": ([], 3, 20),
            "compiled, without the leaderboard": ([] if QUICK else ["--user", ""], 3, 8),
        }
        rows = []
        for case, (options, repeats, target) in cases.items():
            runs = [run([*source, *options, "-o", page], folder) for _ in range(1 if QUICK else repeats)]
            seconds, megabytes = zip(*runs, strict=True)
            rows.append(
                {
                    "report": case,
                    "seconds": min(seconds),
                    "target, s": target,
                    "peak MB": max(megabytes),
                    "target, MB": 1000,
                    "page MB": page.stat().st_size / 1e6,
                }
            )
    print_table("The report, as a whole process", rows)


if __name__ == "__main__":
    main()
