"""Run every benchmark, or those named, each in a process of its own: ``python -m benchmarks [NAME ...] [--full]``."""

import subprocess
import sys

NAMES = ["mining", "reading", "report", "pairs", "ranking", "factors", "ratings", "tagging", "text", "serving"]
NAMES += ["spark", "everything"]

options = [argument for argument in sys.argv[1:] if argument.startswith("--")]
chosen = [argument for argument in sys.argv[1:] if argument not in options] or NAMES
if unknown := set(chosen) - set(NAMES):
    sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose among {', '.join(NAMES)}.")
failed = [name for name in chosen if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options]).returncode]
sys.exit(f"Failed: {', '.join(failed)}." if failed else 0)
