"""Rows of a Spark DataFrame as blocks of whole baskets, and blocks as shards by item."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import IntegralType, StringType

from goeswith.core.errors import InputError
from goeswith.core.jit import kernel
from goeswith.core.progress import note
from goeswith.core.sparse import offsets_of, tally
from goeswith.data.dataset import Dataset
from goeswith.data.ids import Ids
from goeswith.data.tables.columns import PADDING, Column
from goeswith.spark.cluster import PARCELS, on_executors, opened, parcel, plain_errors, unpacked

_ROWS_PER_BLOCK = 1 << 21
_KEYS_PER_TASK = 16
_ENTRIES_PER_SHARD = 1 << 25

Flat = tuple[np.ndarray, np.ndarray]
"""The ``(offsets, item codes)`` of some baskets."""


class Block(NamedTuple):
    """Whole baskets, coded by their own items."""

    items: Ids
    offsets: np.ndarray
    codes: np.ndarray


def named_column(frame: DataFrame, name: str) -> sql.Column:
    """The column with exactly this name, whatever dots it holds."""
    return frame[f"`{name.replace('`', '``')}`"]


def id_columns(frame: DataFrame, **roles: str) -> DataFrame:
    """The named columns under the names of their roles. Whole numbers stay so, and other ids become text."""
    if not isinstance(frame, DataFrame):
        raise InputError(f"This takes a Spark DataFrame, not a {type(frame).__name__}.")
    columns = []
    for role, name in roles.items():
        if name not in frame.columns:
            raise InputError(f"There is no column {name!r} among {', '.join(frame.columns)}. Name it with {role}=.")
        column = named_column(frame, name)
        typed = isinstance(frame.schema[name].dataType, IntegralType)
        columns.append(
            (
                column if typed else sql.nullif(sql.btrim(column.cast(StringType()), sql.lit(PADDING)), sql.lit(""))
            ).alias(role)
        )
    return frame.select(columns)


def by_owner(
    rows: DataFrame, owner: str, work: Callable[[pl.DataFrame], Iterable[pl.DataFrame]], schema: Any
) -> DataFrame:
    """Call ``work`` on tables of moderate size, each with all the rows of its values of the column ``owner``."""
    # A Python task takes a tenth of a second to start, so there are few. Their keys are many, to keep each table small.
    n_tasks = max(rows.sparkSession.sparkContext.defaultParallelism, rows.rdd.getNumPartitions())
    n_keys = n_tasks * _KEYS_PER_TASK

    def send(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for table in _gathered(batches):
            for (key,), part in table.partition_by("key", include_key=False, as_dict=True).items():
                written = part.sort(part.columns).write_ipc(None, compat_level=pl.CompatLevel.oldest())
                yield parcel(key, written.getvalue())

    def receive(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for table in _gathered(pl.concat(map(pl.read_ipc, parts)) for _, parts in opened(batches)):
            yield from work(table)

    # Rows with no owner belong nowhere, and would swamp one task if they all had the same key.
    hashed = sql.when(rows[owner].isNull(), sql.xxhash64(*rows.columns)).otherwise(sql.xxhash64(owner))
    keyed = rows.withColumn("key", sql.pmod(hashed, n_keys).cast("int"))
    return on_executors(
        on_executors(keyed, send, PARCELS).repartitionById(n_tasks, "key").sortWithinPartitions("key"), receive, schema
    )


def _as_baskets(table: pl.DataFrame) -> Dataset:
    """A table of ``basket`` and ``item`` ids, with no nulls."""
    (owners, rows), (items, codes) = (Column.of(table[role]).encoded() for role in ("basket", "item"))
    return Dataset({"basket": rows, "item": codes}, {"basket": owners, "item": items}).merged()


@dataclass(frozen=True)
class Baskets:
    """Baskets that are cached on the executors, and the little that the driver knows of them."""

    blocks: DataFrame
    items: Ids
    item_type: Any
    counts: np.ndarray
    n_baskets: int
    n_pairs: int
    """The sum of the squares of the baskets' sizes."""

    @classmethod
    def of(cls, frame: DataFrame, basket: str, item: str) -> "Baskets":
        """Pack the rows of ``frame``, and note what was read."""
        baskets, dropped = cls.packed(id_columns(frame, basket=basket, item=item))
        note(f"Read {baskets.counts.sum():,} rows: {baskets.n_baskets:,} baskets, {len(baskets.items):,} items.")
        note(f"Columns: basket = {basket}, item = {item}. Dropped or merged: {dropped:,} blank or repeated.")
        return baskets

    @classmethod
    def packed(cls, rows: DataFrame) -> tuple["Baskets", int]:
        """The baskets in rows of `id_columns`, and how many rows were blank or repeated."""
        item_type = rows.schema["item"].dataType

        def pack(table: pl.DataFrame) -> Iterator[pl.DataFrame]:
            data = _as_baskets(table.drop_nulls())
            matrix = data.matrix()
            yield parcel(0, (Block(data.ids("item"), matrix.offsets, matrix.columns), table.height - len(data)))

        blocks = by_owner(rows, "basket", pack, PARCELS).persist()
        totals = ("count", "baskets", "pairs", "dropped")
        schema = f"item {item_type.simpleString()}, {', '.join(f'{name} long' for name in totals)}"
        try:
            with plain_errors():
                sums = (
                    on_executors(blocks, _census, schema)
                    .groupBy("item")
                    .agg(*(sql.sum(name).alias(name) for name in totals))
                )
                census = pl.DataFrame(sums.toArrow())
            found = census.drop_nulls("item").sort("item")
            if found.is_empty():
                raise InputError("No row has both a basket and an item.")
        except BaseException:
            blocks.unpersist()
            raise
        n_baskets, n_pairs, dropped = census.select("baskets", "pairs", "dropped").sum().row(0)
        counts = found["count"].to_numpy(writable=True)
        return cls(blocks, Ids(found["item"]), item_type, counts, n_baskets, n_pairs), dropped

    def catalogue(self, **details: pl.Series) -> Dataset:
        """One basket of every item, against which arguments that name items or categories are checked."""
        codes = np.arange(len(self.items), dtype=np.int32)
        ids = {"basket": Ids(pl.Series([0])), "item": self.items}
        return Dataset({"basket": np.zeros_like(codes), "item": codes}, ids, details)

    def commonest(self, frame: DataFrame, item: str, role: str, column: str) -> pl.Series:
        """Each item's name or category, as `goeswith.read` settles it: the commonest, and the first on a tie."""
        rows = id_columns(frame, **{"item": item, role: column}).dropna()
        counted = rows.groupBy("item", sql.col(role).cast("string").alias(role)).count()
        best = counted.groupBy("item").agg(sql.min(sql.struct(-sql.col("count"), role))[role].alias(role))
        known = self.items.labels.to_frame("item")
        return known.join(pl.DataFrame(best.toArrow()), "item", "left", maintain_order="left")[role]

    def per_block(self, work: Callable[[Flat], Iterable[pl.DataFrame]], schema: Any) -> DataFrame:
        """Call ``work`` on each block, in the codes of `items`."""
        items = self.items

        def each(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
            for block, _ in unpacked(batches):
                yield from work((block.offsets, items.codes(block.items.labels)[block.codes]))

        return on_executors(self.blocks, each, schema)

    def per_shard(
        self,
        order: np.ndarray,
        whole: bool,
        work: Callable[[Flat, np.ndarray], Iterable[pl.DataFrame]],
        schema: Any,
        fewest_shards: int = 1,
    ) -> DataFrame:
        """Deal the codes in ``order`` out to shards, and call ``work`` with each shard's baskets and its places in it.

        A shard gets every basket that holds one of its items, as in parallel FP-growth (Li et al. 2008). Items that
        are not in ``order`` are left out, and so are those after the shard's last in a basket, unless ``whole``.
        """
        cores = self.blocks.sparkSession.sparkContext.defaultParallelism
        n_shards = cores
        if self.counts[order].sum() > _ENTRIES_PER_SHARD:
            n_shards = max(cores, self.n_pairs // (_ENTRIES_PER_SHARD * (1 if whole else 2)))
        n_shards = max(1, min(max(n_shards, fewest_shards), len(order)))
        place_of = np.full(len(self.items), -1, np.int32)
        place_of[order] = np.arange(len(order))

        def send(baskets: Flat) -> Iterator[pl.DataFrame]:
            offsets, codes = baskets
            places, sizes, kept = place_of[codes], np.empty(len(offsets), np.int32), np.empty(len(codes) + 1, np.int32)
            for shard in range(n_shards):
                n_rows, n_entries = _cut(offsets, places, np.arange(len(order)) % n_shards == shard, whole, sizes, kept)
                yield parcel(shard, (sizes[:n_rows], kept[:n_entries].astype(np.min_scalar_type(len(order)))))

        def receive(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
            for shard, parts in opened(batches):
                sizes, places = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
                yield from work(
                    (offsets_of(sizes), order.astype(np.int32)[places]), np.arange(shard, len(order), n_shards)
                )

        return on_executors(self.per_block(send, PARCELS).repartitionById(n_shards, "key"), receive, schema)


def _gathered(tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    waiting, rows = [], 0
    for table in tables:
        waiting.append(table)
        rows += table.height
        if rows >= _ROWS_PER_BLOCK:
            yield pl.concat(waiting, rechunk=True)
            waiting, rows = [], 0
    if rows:
        yield pl.concat(waiting, rechunk=True)


def _census(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each item's count in each block, and the block's totals in a row with no item."""
    for block, dropped in unpacked(batches):
        sizes = np.diff(block.offsets)
        counts = pl.DataFrame({"item": block.items.labels, "count": tally(block.codes, len(block.items))})
        totals = pl.DataFrame({"baskets": len(sizes), "pairs": int(sizes @ sizes), "dropped": dropped})
        yield pl.concat([counts, totals], how="diagonal")


@kernel
def _cut(
    offsets: np.ndarray, places: np.ndarray, owned: np.ndarray, whole: bool, sizes: np.ndarray, kept: np.ndarray
) -> tuple[int, int]:
    """Write the ``sizes`` and the ``kept`` places of the baskets that one shard needs. Returns how many of each."""
    n_rows = n_entries = 0
    for basket in range(len(offsets) - 1):
        last = -1
        for entry in range(offsets[basket], offsets[basket + 1]):
            if places[entry] > last and owned[places[entry]]:
                last = places[entry]
        if last < 0:
            continue
        start = n_entries
        for entry in range(offsets[basket], offsets[basket + 1]):
            kept[n_entries] = places[entry]
            n_entries += (places[entry] >= 0) & (whole | (places[entry] <= last))
        sizes[n_rows] = n_entries - start
        n_rows += 1
    return n_rows, n_entries
