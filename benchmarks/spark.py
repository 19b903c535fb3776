"""Itemsets on Spark beside MLlib's FPGrowth and one machine, from Parquet rows to a result that is fully computed.

Spark runs as ``local[*]`` with 6 GB and 8 shuffle partitions, which suits MLlib far better than the default of 200.
MLlib is stopped after 15 s, or 3.5 times as long as we took. ``--full`` goes up to 50 million rows.
"""

import json
import os
import sys
import tempfile
import threading
import time
from pathlib import Path
from urllib.request import urlopen

import polars as pl
import psutil

import goeswith as gw
from benchmarks.harness import FULL, QUICK, installed, print_table, real_data
from benchmarks.mining import FILES, WORKLOADS
from benchmarks.reading import order_lines

PATIENCE, PATIENCE_RATIO = 15, 3.5
GENERATED_SUPPORT = 2e-5


def ours(frame, min_count):
    from goeswith import spark

    return spark.itemsets(frame, min_count)


def mllib(frame, min_count):
    from pyspark.ml.fpm import FPGrowth
    from pyspark.sql import functions as sql

    baskets = frame.groupBy("basket").agg(sql.collect_set("item").alias("items")).cache()
    return FPGrowth(minSupport=(min_count - 0.5) / baskets.count()).fit(baskets).freqItemsets


def executors_total(context, figure):
    """A figure summed over the executors, from this driver's own status pages."""
    with urlopen(f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/allexecutors") as answer:
        return sum(executor[figure] for executor in json.load(answer))


def measure(session, mine, path, min_count, patience):
    """The seconds, the itemsets, the megabytes shuffled, and the most megabytes that one Python worker held."""
    from pyspark.sql import functions as sql

    context, done, workers = session.sparkContext, threading.Event(), [0.0]
    while executors_total(context, "activeTasks"):  # those of a stopped job run on for a while
        time.sleep(0.5)
    before, start = executors_total(context, "totalShuffleWrite"), time.perf_counter()

    def watch():
        while not done.wait(0.2):
            if time.perf_counter() - start > patience:
                context.cancelAllJobs()
            for child in psutil.Process().children(recursive=True):
                try:
                    workers.append(child.memory_info().rss / 1e6 if "python" in child.name() else 0)
                except psutil.NoSuchProcess:
                    continue

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        found = mine(session.read.parquet(str(path)), min_count)
        count = found.agg(sql.count("*"), sql.sum(sql.size("items"))).first()[0]
        seconds = time.perf_counter() - start
    except Exception:
        if time.perf_counter() - start < patience:
            raise
        seconds, count = None, None
    finally:
        done.set()
        watcher.join()
        session.catalog.clearCache()
    return seconds, count, (executors_total(context, "totalShuffleWrite") - before) / 1e6, max(workers)


def compare(session, name, path, min_count):
    start = time.perf_counter()
    expected = len(gw.itemsets(gw.read(path), min_count))
    row = {"data": name, "itemsets": expected, "one machine s": time.perf_counter() - start}
    seconds, count, shuffle, worker = measure(session, ours, path, min_count, 3600)
    assert count == expected
    row |= {"goeswith.spark s": seconds, "shuffle MB": shuffle, "worker MB": worker}
    patience = max(PATIENCE, PATIENCE_RATIO * seconds)
    theirs, count, shuffle, _ = measure(session, mllib, path, min_count, patience)
    if theirs is None:
        return row | {"MLlib s": f"over {patience:.0f}", "ratio": f"over {patience / seconds:.1f}"}
    assert count == expected
    return row | {"MLlib s": theirs, "its shuffle MB": shuffle, "ratio": theirs / seconds}


def main():
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {"spark.driver.memory": "6g", "spark.ui.showConsoleProgress": False, "spark.driver.host": "127.0.0.1"}
    settings |= {"spark.sql.shuffle.partitions": 8}
    settings |= {"spark.driver.extraJavaOptions": "-Xss64m"}  # MLlib recurses down its trees
    session = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    with tempfile.TemporaryDirectory() as folder:
        path, rows = Path(folder, "rows.parquet"), []

        def generated(size):
            pl.concat(order_lines(size, text=False)).rename({"order": "basket"}).write_parquet(path)
            return compare(session, f"{size:,} generated rows", path, max(3, int(GENERATED_SUPPORT * size / 8)))

        for _ in range(3):  # starts the workers, and warms the JVM
            generated(100_000)
        for file in FILES:
            gw.read(real_data() / "baskets" / file, layout="baskets").rows.select("basket", "item").write_parquet(path)
            rows.append(compare(session, file.split(".")[0], path, WORKLOADS[file][0]))
        print_table("Itemsets on Spark (target: 3x MLlib)", rows)
        sizes = [] if QUICK else [5_000_000, 50_000_000] if FULL else [500_000, 5_000_000]
        print_table("Growth on Spark", [generated(size) for size in sizes])
    session.stop()


if __name__ == "__main__" and installed("pyspark"):
    main()
