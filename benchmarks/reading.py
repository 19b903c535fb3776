"""From a file to a checked Dataset, beside pandas building a bare sparse matrix.

Each reading runs in a fresh process, so that its peak memory is its own. ``--full`` adds 100 million rows of Parquet.
"""

import multiprocessing
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.harness import FULL, QUICK, added_memory, best_time, installed, print_table

PIECE = 1_000_000


def order_lines(rows, text):
    """Invented order lines, a piece at a time: about eight to an order, from a skewed catalogue of 100,000 items."""
    random, first = np.random.default_rng(0), 0
    for start in range(0, rows, PIECE):
        size = min(PIECE, rows - start)
        orders = first + np.cumsum(random.random(size) < 1 / 8)
        first = orders[-1] + 1
        lines = pl.DataFrame({"order": orders, "item": (100_000 * random.random(size) ** 3).astype(np.int64)})
        if text:  # ids that do not arrive in sorted order
            scattered = pl.col("order") * 2_654_435_761 % 2**32
            lines = lines.select(order=pl.format("ORD-{}", scattered), item=pl.format("SKU-{}", "item"))
        yield lines


def write(path, rows, text):
    if path.suffix == ".csv":
        with path.open("wb") as file:
            for number, lines in enumerate(order_lines(rows, text)):
                lines.write_csv(file, include_header=number == 0)
        return path
    with tempfile.TemporaryDirectory() as folder:
        for number, lines in enumerate(order_lines(rows, text)):
            lines.write_parquet(Path(folder, f"{number:04}.parquet"))
        pl.scan_parquet(folder).sink_parquet(path)
    return path


def with_goeswith(path):
    import goeswith as gw

    return len(gw.read(path))


def with_pandas(path):
    import pandas as pd
    from scipy.sparse import csr_array

    lines = pd.read_csv(path)
    orders, items = pd.factorize(lines["order"])[0], pd.factorize(lines["item"])[0]
    return csr_array((np.ones(len(lines), np.float32), (orders, items))).nnz


def measure(reader, path, small):
    reader(small)
    held = psutil.Process().memory_info().rss / 1e6
    with added_memory() as memory:
        reader(path)
    seconds, entries = best_time(lambda: reader(path), repeats=3, patience=8)
    return {"seconds": seconds, "peak MB of the process": held + memory.megabytes, "entries": entries}


def in_fresh_process(*arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure, arguments)


def main():
    readers = {"goeswith": with_goeswith} | ({"pandas": with_pandas} if installed("pandas") else {})
    rows = 50_000 if QUICK else 10 * PIECE
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, path = write(folder / "small.csv", 10_000, True), write(folder / "orders.csv", rows, True)
        pl.read_csv(path).sample(fraction=1, shuffle=True, seed=0).write_csv(folder / "shuffled.csv")
        results = [
            {"rows": order, "reader": name, **in_fresh_process(reader, file, small)}
            for order, file in (("order by order", path), ("shuffled", folder / "shuffled.csv"))
            for name, reader in readers.items()
        ]
        print_table(f"{rows:,} rows of CSV with text ids", results)

        results = []
        for size in [rows] if QUICK else [rows, 3 * rows, *([10 * rows] if FULL else [])]:
            for ids in ("integer", "text"):
                path = write(folder / "orders.parquet", size, ids == "text")
                result = in_fresh_process(with_goeswith, path, small)
                results.append({"rows": size, "ids": ids, **result, "ns a row": result["seconds"] / size * 1e9})
        print_table("Parquet", results)


if __name__ == "__main__":
    main()
