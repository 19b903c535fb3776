"""The Online Retail report, and the start of two quick commands, as a user meets them: each one whole process."""

import tempfile
from pathlib import Path

from benchmarks.harness import QUICK, print_table, real_data, whole_process


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        page = folder / "report.html"
        cache = {} if QUICK else {"NUMBA_CACHE_DIR": str(folder / "kernels")}
        source = ["demo", "--baskets", "500"] if QUICK else ["report", real_data() / "online_retail.csv.gz"]
        cases = {
            "first run, compiling": ([], 1, 30),
            "compiled": ([], 3, 20),
            "compiled, without the leaderboard": ([] if QUICK else ["--user", ""], 3, 8),
        }
        rows = []
        for case, (options, repeats, target) in cases.items():
            runs = [whole_process([*source, *options, "-o", page], **cache) for _ in range(1 if QUICK else repeats)]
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
    groceries = ["rules", real_data() / "baskets" / "groceries.csv", "--layout", "baskets", "--min-count", "10"]
    starts = {"--help": (["--help"], 0.3), "rules on Groceries": ([*groceries, "--min-confidence", "0.5"], 1.2)}
    rows = [
        {"command": name, "seconds": min(whole_process(words)[0] for _ in range(5)), "target, s": target}
        for name, (words, target) in starts.items()
    ]
    print_table("Start-up", rows)


if __name__ == "__main__":
    main()
