"""Rules from distributed itemsets. A side's count may lie on another shard, so the sides are joined to them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from goeswith.measures.association import MEASURES
from goeswith.measures.significance import adjust
from goeswith.mining.expansion import Itemsets
from goeswith.mining.rule_query import RuleQuery, Sides
from goeswith.mining.splitting import Splits, Splitter, improvements, subsets
from goeswith.spark.baskets import Baskets, by_owner
from goeswith.spark.cluster import on_executors
from goeswith.spark.frequent import as_itemsets, code_lists, first, flat_codes, ranking

COUNTS = ("count", "antecedent_count", "consequent_count")


def coded_rules(baskets: Baskets, itemsets: DataFrame, sides: Sides, wanted: RuleQuery) -> DataFrame:
    """The rules that pass every filter, in codes. With a ``top`` or a ``by``, they are in the local order."""
    n_baskets = baskets.n_baskets
    found = _splits(itemsets, sides, wanted)
    consequents = itemsets.where(sql.size("codes") <= wanted.max_consequent)
    found = found.join(itemsets.toDF("antecedent", "antecedent_count"), "antecedent")
    found = found.join(consequents.toDF("consequent", "consequent_count"), "consequent")
    if wanted.needs_improvement:
        found = _with_improvement(found, n_baskets, len(baskets.items))
    confident = sql.col("count") / sql.col("antecedent_count") >= wanted.min_confidence
    found = found.where(
        confident & sql.col("met") & (sql.size("antecedent") + sql.size("consequent") >= wanted.min_size)
    )
    if wanted.significance is not None:
        found = _significant(found, n_baskets, wanted.significance)
    if wanted.drop_redundant:
        found = found.where("improvement > 0")
    return _ranked(found, n_baskets, wanted) if wanted.top or wanted.by != "count" else found


def counts_of(batch: pl.DataFrame) -> np.ndarray:
    """Three rows: the baskets with both sides, and with each."""
    return np.array([batch[name].to_numpy() for name in COUNTS])


def _splits(itemsets: DataFrame, sides: Sides, wanted: RuleQuery) -> DataFrame:
    def split(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        labels = np.arange(len(sides.may_follow), dtype=np.int32)
        for batch in batches:
            found = as_itemsets(batch)
            splits = Splitter(
                found, lambda rows, *_: np.ones(len(rows)), sides.may_follow, 0.0, wanted.max_consequent
            ).splits()
            left, right = (
                code_lists(*subsets(found, splits.rows, mask, labels)) for mask in (splits.left, splits.right)
            )
            met = sides.met(found, splits)
            columns = {"antecedent": left, "consequent": right, "count": found.counts[splits.rows]}
            yield pl.DataFrame({**columns, "met": np.ones(len(left), np.bool_) if met is None else met})

    return on_executors(itemsets, split, "antecedent array<int>, consequent array<int>, count long, met boolean")


def _with_improvement(found: DataFrame, n_baskets: int, n_items: int) -> DataFrame:
    def improve(table: pl.DataFrame) -> Iterator[pl.DataFrame]:
        both, left, right = counts_of(table)
        # The antecedent's items come first in each itemset, so each side's mask is a run of ones.
        itemsets = Itemsets(*flat_codes(table["antecedent"].list.concat(table["consequent"])), both)
        every, leading = (
            (1 << sizes) - 1
            for sizes in (np.diff(itemsets.offsets), table["antecedent"].list.len().cast(int).to_numpy())
        )
        splits = Splits(*np.array([np.arange(table.height), leading, every ^ leading, left], np.uint32))
        yield table.with_columns(improvement=improvements(itemsets, splits, right / n_baskets, n_items))

    return by_owner(found, "consequent", improve, _with(found, "improvement"))


def _significant(found: DataFrame, n_baskets: int, level: float) -> DataFrame:
    tests = found.count()

    def keep(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for batch in batches:
            both, left, right = counts_of(batch)
            yield batch.filter(adjust(MEASURES["fisher_p"](both, left, right, n_baskets), "bonferroni", tests) <= level)

    return on_executors(found, keep, found.schema)


def _ranked(found: DataFrame, n_baskets: int, wanted: RuleQuery) -> DataFrame:
    def score(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for batch in batches:
            both, left, right = counts_of(batch)
            strength = batch.get_column(wanted.by, default=None)
            if strength is None:
                strength = pl.Series(MEASURES[wanted.by].strength(both, left, right, n_baskets), nan_to_null=True)
            yield batch.with_columns(strength=strength.cast(pl.Float64))

    scored = on_executors(found, score, _with(found, "strength"))
    scored = scored.withColumn("codes", sql.array_sort(sql.concat("antecedent", "consequent")))
    order = [sql.desc_nulls_last("strength"), *ranking(), sql.size("consequent"), sql.col("consequent")]
    return first(scored, order, wanted.top) if wanted.top else scored.orderBy(order)


def _with(frame: DataFrame, name: str) -> Any:
    """The schema of ``frame``, with a further column of floats."""
    return frame.withColumn(name, sql.lit(None).cast("double")).schema
