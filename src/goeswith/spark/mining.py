"""`itemsets`, `rules` and `validate` on Spark."""

import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType

from goeswith.core.errors import InputError
from goeswith.data.dataset import Dataset, Origin
from goeswith.data.id_lists import list_column, stored_ids
from goeswith.data.ids import Ids
from goeswith.mining.expansion import Itemsets
from goeswith.mining.itemsets import Kind, itemset_frame, itemset_query
from goeswith.mining.rule_query import RuleQuery, Sides
from goeswith.mining.rules import most_leverage, rule_frame
from goeswith.mining.scope import Items, Scope
from goeswith.mining.validation import as_rules, recount, validation_columns
from goeswith.spark.baskets import Baskets
from goeswith.spark.cluster import PARCELS, cached_for, on_executors, parcel, plain_errors
from goeswith.spark.frequent import as_itemsets, ever_more, first, flat_codes, frequent, generators, ranking
from goeswith.spark.splitting import COUNTS, coded_rules, counts_of

_SIDES = ["antecedent", "consequent"]


@plain_errors()
def itemsets(
    frame: DataFrame,
    min_count: int | None = None,
    min_support: float | None = None,
    kind: Kind = "all",
    max_size: int | None = None,
    top: int | None = None,
    *,
    min_size: int = 1,
    among: Items = None,
    containing: Items = None,
    exclude: Items = None,
    basket: str = "basket",
    item: str = "item",
) -> DataFrame:
    """`goeswith.itemsets` of the rows of ``frame``. The rows of the result are in order only with ``top``."""
    itemset_query(0, min_count, min_support, kind, min_size, max_size, top)  # fail before the first job
    baskets = Baskets.of(frame, basket, item)
    items, n_baskets = baskets.items, baskets.n_baskets
    min_size, query = itemset_query(n_baskets, min_count, min_support, kind, min_size, max_size, top)
    scope = Scope.named(baskets.catalogue(), among, containing, exclude)
    schema = f"items array<{baskets.item_type.simpleString()}>, count long, support double"

    def decode(found: Itemsets) -> pl.DataFrame:
        return itemset_frame(items, found._replace(items=stored_ids(items)[found.items]), n_baskets)

    if kind != "generators" and not query.top:  # each shard's itemsets are final, so it writes their ids itself
        found = frequent(baskets, scope.allowed, query, decode, schema).where(sql.size("items") >= min_size)
        for label in items.labels.filter(scope.required):
            found = found.where(sql.array_contains("items", label))
        return cached_for(found, baskets.blocks)
    wanted = sql.size("codes") >= min_size
    for code in np.flatnonzero(scope.required).tolist():
        wanted &= sql.array_contains("codes", code)
    for candidates in ever_more(baskets, scope.allowed, query):
        found = (generators(candidates) if kind == "generators" else candidates).where(wanted)
        if not query.top or found.count() >= query.top:
            break
    found = first(found, ranking(), query.top) if query.top else found
    decoded = on_executors(found, lambda batches: (decode(as_itemsets(batch)) for batch in batches), schema)
    return cached_for(decoded, baskets.blocks, candidates)


@plain_errors()
def rules(
    frame: DataFrame,
    min_count: int | None = None,
    min_support: float | None = None,
    min_confidence: float = 0.0,
    max_consequent: int | None = 1,
    *,
    basket: str = "basket",
    item: str = "item",
    **arguments: Any,
) -> DataFrame:
    """`goeswith.rules` of the rows of ``frame``. The rows of the result are in order only with ``top`` or ``by``."""
    arguments |= {"min_count": min_count, "min_support": min_support}
    arguments |= {"min_confidence": min_confidence, "max_consequent": max_consequent}
    baskets = Baskets.of(frame, basket, item)
    items, n_baskets = baskets.items, baskets.n_baskets
    sides = Sides.popped(baskets.catalogue(), arguments)
    wanted = RuleQuery.checked(n_baskets, **arguments)
    for candidates in ever_more(baskets, sides.may_lead | sides.may_follow, wanted.itemsets):
        found = coded_rules(baskets, candidates, sides, wanted)
        if not wanted.itemsets.top:
            break
        size, weakest = found.agg(sql.count("*"), sql.min("strength")).collect()[0]
        rarest = candidates.agg(sql.min("count")).collect()[0][0]
        if size == wanted.top and (wanted.by != "leverage" or weakest >= most_leverage(rarest, n_baskets)):
            break

    def decode(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        labels = stored_ids(items)
        for batch in batches:
            flat = (flat_codes(batch[side]) for side in _SIDES)
            left, right = (list_column(items, offsets, labels[codes]) for offsets, codes in flat)
            improvement = batch["improvement"].to_numpy() if wanted.needs_improvement else None
            yield rule_frame(left, right, counts_of(batch), n_baskets, wanted.measures, improvement)

    columns = [f"{side} array<{baskets.item_type.simpleString()}>" for side in _SIDES]
    columns += [f"{name} long" for name in COUNTS]
    columns += [f"{name} double" for name in dict.fromkeys(["support", "confidence", "lift", *wanted.measures])]
    return cached_for(on_executors(found, decode, ", ".join(columns)), baskets.blocks, candidates)


@plain_errors()
def validate(rules: Any, test: DataFrame, *, basket: str = "basket", item: str = "item") -> DataFrame:
    """`goeswith.validate` on the rows of ``test``. ``rules`` is a Spark DataFrame or a local frame."""
    baskets = Baskets.of(test, basket, item)
    n_baskets = baskets.n_baskets
    if not isinstance(rules, DataFrame):
        local = as_rules(rules)
        plain = [pl.col(side).cast(pl.List(pl.String)) for side in _SIDES if local[side].dtype == pl.List(pl.Enum)]
        rules = test.sparkSession.createDataFrame(local.with_columns(plain).to_arrow())
    if not all(side in rules.columns and isinstance(rules.schema[side].dataType, ArrayType) for side in _SIDES):
        raise InputError(f"The rules need antecedent and consequent columns of arrays. They have {rules.dtypes}.")
    keys = rules.select(_SIDES)

    def count(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for some_rules, body in (row for batch in batches for row in batch.iter_rows()):
            frame, (block, _) = pickle.loads(some_rules), pickle.loads(body)
            owners = Ids(pl.Series(np.arange(len(block.offsets) - 1)))
            data = Dataset.from_baskets(owners, block.offsets, block.items, block.codes, Origin())
            yield frame.hstack(pl.DataFrame(dict(zip(COUNTS, recount(frame, data), strict=True))))

    def finish(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        return (batch.with_columns(**validation_columns(counts_of(batch), n_baskets)) for batch in batches)

    packed = on_executors(keys.distinct(), lambda batches: (parcel(0, batch) for batch in batches), PARCELS)
    paired = packed.select("body").toDF("rules").crossJoin(baskets.blocks.select("body"))
    partial = on_executors(paired, count, keys.withColumns({name: sql.lit(0).cast("long") for name in COUNTS}).schema)
    totals = partial.groupBy(_SIDES).agg(*(sql.sum(name).alias(name) for name in COUNTS))
    added = validation_columns(np.zeros((3, 0), np.int64), n_baskets)
    blanks = {
        name: sql.lit(None).cast("long" if column.dtype.is_integer() else "double") for name, column in added.items()
    }
    result = rules.drop(*added).join(on_executors(totals, finish, keys.withColumns(blanks).schema), _SIDES)
    return cached_for(result.select(*(name for name in rules.columns if name not in added), *added), baskets.blocks)
