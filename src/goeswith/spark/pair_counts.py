"""`pairs` on Spark."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl
from pyspark.sql import DataFrame

from goeswith.counts.false_discoveries import Histogram, histogram
from goeswith.counts.pairs import pair_frame, pair_measures, pair_search, pair_sides, with_tests
from goeswith.counts.search import PairSearch
from goeswith.counts.strata import Strata, stratify
from goeswith.spark.baskets import Baskets, Flat
from goeswith.spark.cluster import PARCELS, cached_for, fetched, on_executors, parcel, plain_errors, unpacked


@plain_errors()
def pairs(
    frame: DataFrame,
    between: Sequence[Any] | str | None = None,
    min_count: int = 2,
    top: int | None = None,
    per_item: int | None = None,
    by: str = "g2",
    measures: str | Iterable[str] | None = None,
    *,
    avoid: bool = False,
    fdr: float | None = None,
    basket: str = "basket",
    item: str = "item",
    category: str = "category",
) -> DataFrame:
    """`goeswith.pairs` of the rows of ``frame``. The rows of the result are in order only with ``top``.

    The column ``category`` is read only for ``between``.
    """
    asked = min_count, top, per_item, by, avoid
    names = pair_measures(measures, pair_search(np.empty(0), 0, *asked).by, fdr)  # fail before the first job
    baskets = Baskets.of(frame, basket, item)
    search, items = pair_search(baskets.counts, baskets.n_baskets, *asked), baskets.items
    if between is not None:
        catalogue = baskets.catalogue(category=baskets.commonest(frame, item, "category", category))
        search = replace(search, sides=pair_sides(catalogue, between))

    def histograms(every_pair: PairSearch) -> Iterator[Histogram]:
        return fetched(_per_shard(baskets, every_pair, lambda *part: parcel(0, histogram(every_pair, *part)), PARCELS))

    search, discoveries = with_tests(search, names, fdr, lambda: _strata(baskets), histograms)

    def write(*parts: Any) -> pl.DataFrame:
        return pair_frame(search, search.merge(parts), items, names, discoveries)

    columns = [f"{side} {baskets.item_type.simpleString()}" for side in "ab"]
    columns += [f"{name} long" for name in ("count", "count_a", "count_b")]
    schema = ", ".join([*columns, *(f"{name} double" for name in dict.fromkeys(names))])
    if top is None:  # each shard's pairs are final
        return cached_for(_per_shard(baskets, search, lambda *part: write(search.run(*part)), schema), baskets.blocks)
    best = _per_shard(baskets, search, lambda *part: parcel(0, search.run(*part)), PARCELS)
    return cached_for(on_executors(best.repartition(1), lambda got: [write(*unpacked(got))], schema), baskets.blocks)


def _per_shard(baskets: Baskets, search: PairSearch, work: Callable[..., pl.DataFrame], schema: str) -> DataFrame:
    """Call ``work`` on each shard, with the arguments of `PairSearch.run`."""
    ranked, _ = search.ranking

    def each(shard: Flat, places: np.ndarray) -> Iterator[pl.DataFrame]:
        owned = np.zeros(len(search.counts), np.bool_)
        owned[ranked[places]] = True
        yield work(*shard, owned)

    return baskets.per_shard(ranked, not search.triangle, each, schema)


def _strata(baskets: Baskets) -> Strata:
    n_items = len(baskets.items)

    def count(block: Flat) -> Iterator[pl.DataFrame]:
        yield parcel(0, stratify(*block, n_items)._replace(of_basket=np.empty(0, np.int32)))

    return reduce(Strata.plus, fetched(baskets.per_block(count, PARCELS)))
