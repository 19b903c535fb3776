import importlib.util
import os
import shutil
import sys

import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="package")
def cluster():
    """Two executors, each a process of its own, on loopback."""
    if not importlib.util.find_spec("pyspark"):
        pytest.skip("the spark extra is not installed")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java, which is not on PATH")
    import pyspark
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_HOME", pyspark.__path__[0])
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        settings = {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False, "spark.sql.shuffle.partitions": 4}
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
        session.sparkContext.setLogLevel(os.environ.get("SPARK_LOG_LEVEL", "OFF"))
        yield session
        session.stop()


@pytest.fixture(scope="package")
def rows():
    """Skewed baskets with repeats, blanks, and an item that nearly all of them hold."""
    random = np.random.default_rng(0)
    baskets = np.concatenate([random.integers(300, size=1500), np.arange(290), np.full(25, 7)])
    items = np.concatenate([(30 * random.random(1500) ** 2).astype(int), np.full(290, 40), np.arange(25) % 9])
    frame = pl.DataFrame({"basket": baskets, "item": [f"i{item}" for item in items]})
    return pl.concat([frame, pl.DataFrame({"basket": [None, 3], "item": ["i1", None]})]).sample(
        fraction=1, shuffle=True, seed=0
    )


@pytest.fixture(scope="package")
def frame(cluster, rows):
    return cluster.createDataFrame(rows.to_arrow()).repartition(3).cache()


@pytest.fixture(scope="package")
def assert_same():
    """Compare a Spark result with the local one: the same columns, and exactly the same values."""

    def assert_same(distributed, local, ordered=False):
        assert distributed.columns == local.columns
        assert local.height > 0
        found, expected = [tuple(row) for row in distributed.collect()], local.rows()
        assert found == expected if ordered else sorted(found, key=repr) == sorted(expected, key=repr)

    return assert_same
