import polars as pl
import pytest

import goeswith as gw

pytest.importorskip("pyspark", reason="the spark extra is not installed")

from goeswith import spark


@pytest.mark.parametrize(
    "arguments",
    [
        {"min_count": 1, "measures": "all"},
        {"top": 30, "by": "count"},
        {"per_item": 3, "by": "npmi"},
        {"avoid": True, "top": 12, "measures": ["fisher_q", "adjusted_lift"]},
        {"fdr": 1.0, "by": "adjusted_p"},
    ],
    ids=str,
)
def test_pairs(frame, rows, assert_same, arguments):
    assert_same(spark.pairs(frame, **arguments), gw.pairs(rows, **arguments), "top" in arguments)


def test_between_categories_in_many_shards(cluster, rows, assert_same, monkeypatch):
    monkeypatch.setattr("goeswith.spark.baskets._ENTRIES_PER_SHARD", 1500)
    rows = rows.with_columns(category=pl.format("kind {}", pl.col("item").str.slice(1).cast(int) % 3))
    found = spark.pairs(cluster.createDataFrame(rows.to_arrow()), ("kind 2", "kind 0"))
    assert_same(found, gw.pairs(rows, ("kind 2", "kind 0")))


def test_no_pair_passes(frame):
    assert spark.pairs(frame, min_count=10_000, top=5).count() == 0
