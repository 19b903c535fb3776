import os
import signal

import polars as pl
import psutil
import pytest

import goeswith as gw

pytest.importorskip("pyspark", reason="the spark extra is not installed")

from goeswith import spark


@pytest.mark.parametrize(
    "arguments",
    [
        {"min_support": 0.01},
        {"min_count": 2, "kind": "closed", "min_size": 2, "containing": "i3", "exclude": ["i1"]},
        {"min_count": 4, "kind": "maximal"},
        {"min_count": 3, "kind": "generators", "max_size": 4},
        {"top": 77, "min_size": 3},
    ],
    ids=str,
)
def test_itemsets(frame, rows, assert_same, arguments):
    assert_same(spark.itemsets(frame, **arguments), gw.itemsets(rows, **arguments), "top" in arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        {"min_count": 4, "min_confidence": 0.6, "max_consequent": 2, "measures": "all"},
        {"min_count": 3, "consequent": ["i0", "i5"], "antecedent_has": "i2", "drop_redundant": True},
        {"min_count": 20, "significance": 1.0, "top": 9, "by": "lift"},
        {"top": 25, "by": "leverage"},
    ],
    ids=str,
)
def test_rules(frame, rows, assert_same, arguments):
    assert_same(spark.rules(frame, **arguments), gw.rules(rows, **arguments), "top" in arguments)


def test_validate(cluster, frame, rows, assert_same):
    rules = gw.rules([["i0", "i1", "new"], ["i0", "i2"]], min_count=1)
    assert_same(spark.validate(rules, frame), gw.validate(rules, rows))


def test_whole_number_ids_under_other_names_in_many_shards(cluster, rows, assert_same, monkeypatch):
    monkeypatch.setattr("goeswith.spark.baskets._ENTRIES_PER_SHARD", 1000)
    numbered = rows.select(
        pl.col("basket").cast(pl.String).alias("order.id"), sku=pl.col("item").str.slice(1).cast(pl.Int32)
    )
    found = spark.itemsets(cluster.createDataFrame(numbered.to_arrow()).coalesce(1), 3, basket="order.id", item="sku")
    assert found.dtypes[0] == ("items", "array<int>")
    assert_same(found, gw.itemsets(gw.read(numbered, basket="order.id", item="sku"), 3))


def test_nothing_frequent(frame):
    assert spark.rules(frame, min_count=10_000).count() == 0


def test_a_missing_column_is_named(frame):
    with pytest.raises(gw.InputError, match="no column 'sku' among basket, item"):
        spark.itemsets(frame, 2, item="sku")


def test_another_version_on_the_executors(frame, monkeypatch):
    monkeypatch.setattr(gw, "__version__", "99.0")
    with pytest.raises(gw.GoeswithError, match=r"driver has goeswith 99\.0, and an executor has \d"):
        spark.itemsets(frame, 2)


def test_missing_java(monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(gw.GoeswithError, match="needs Java"):
        spark.session("local[1]")


def test_an_executor_killed_in_mid_job_changes_nothing(frame, rows, assert_same, tmp_path):
    def kill_own_executor_once(batches):
        yield from batches
        if not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            executor = next(parent for parent in psutil.Process().parents() if parent.name() == "java")
            os.kill(executor.pid, signal.SIGKILL)

    found = spark.itemsets(frame, 2)
    assert_same(found.mapInArrow(kill_own_executor_once, found.schema), gw.itemsets(rows, 2))
    assert (tmp_path / "killed").exists()
