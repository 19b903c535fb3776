"""Frequent itemsets on Spark, as arrays of codes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from goeswith.core.sparse import offsets_of
from goeswith.data.id_lists import list_column
from goeswith.data.ids import Ids
from goeswith.mining.expansion import Itemsets
from goeswith.mining.frequent import item_codes, plan, written
from goeswith.mining.projection import first_projection
from goeswith.mining.scope import Scope
from goeswith.mining.search import Query, search
from goeswith.spark.baskets import Baskets, Flat

_CODES = Ids(pl.Series([], dtype=pl.Int32))


def frequent(
    baskets: Baskets, allowed: np.ndarray, query: Query, write: Callable[[Itemsets], pl.DataFrame], schema: str
) -> DataFrame:
    """Mine the ``allowed`` items on each shard, and ``write`` what it finds. With ``top``, that is the shard's own."""
    counts = baskets.counts
    query, order, _ = plan(counts, baskets.n_baskets, Scope(allowed), query)

    def mine(shard: Flat, starts: np.ndarray) -> Iterator[pl.DataFrame]:
        records = search(first_projection(*shard, order, counts), starts, query)
        max_count, labels = counts[order[starts]].max(initial=0), item_codes(len(counts))
        for part in [records] if query.top else [[task] for task in records]:
            yield write(written(part, max_count, query, labels))

    return baskets.per_shard(order, query.kind in ("closed", "maximal"), mine, schema)


def ever_more(baskets: Baskets, allowed: np.ndarray, query: Query) -> Iterator[DataFrame]:
    """As `goeswith.mining.frequent.ever_more`. Each frame of ``codes`` and ``count`` is cached until the next."""

    def write(found: Itemsets) -> pl.DataFrame:
        return pl.DataFrame({"codes": code_lists(found.offsets, found.items.view(np.int32)), "count": found.counts})

    while True:
        found = frequent(baskets, allowed, query, write, "codes array<int>, count long")
        found = (first(found, ranking(), query.top) if query.top else found).persist()
        yield found
        if not query.top or found.count() < query.top:
            return
        found.unpersist()
        query = replace(query, top=4 * query.top)


def generators(candidates: DataFrame) -> DataFrame:
    """The candidates that are rarer than each of their subsets."""
    smaller = sql.transform("codes", lambda code: sql.array_remove("codes", code))
    subsets = candidates.select("codes", "count", sql.explode(smaller).alias("subset"))
    commoner = subsets.join(candidates.toDF("subset", "subset_count"), "subset").where("subset_count > count")
    larger = commoner.groupBy("codes", "count").agg(sql.count("*").alias("n")).where("n = size(codes)").drop("n")
    return candidates.where("size(codes) = 1").union(larger)


def ranking() -> list[Column]:
    """The order of `goeswith.mining.frequent.ranking`."""
    return [sql.desc("count"), sql.size("codes"), sql.col("codes")]


def first(frame: DataFrame, order: list[Column], count: int) -> DataFrame:
    """The first rows in some order. Spark's limit is a 32-bit number."""
    return frame.orderBy(order).limit(min(count, 2**31 - 1))


def as_itemsets(batch: pl.DataFrame) -> Itemsets:
    """A batch of ``codes`` and ``count`` as flat arrays."""
    return Itemsets(*flat_codes(batch["codes"]), batch["count"].to_numpy(writable=True))


def code_lists(offsets: np.ndarray, codes: np.ndarray) -> pl.Series:
    """Flat int32 codes as a list column."""
    return list_column(_CODES, offsets, codes)


def flat_codes(column: pl.Series) -> Flat:
    """A list column of codes as flat uint32 arrays."""
    codes = column.explode(empty_as_null=False).to_numpy().astype(np.uint32)
    return offsets_of(column.list.len().to_numpy()), codes
