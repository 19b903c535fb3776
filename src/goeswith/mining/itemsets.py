"""Frequent itemsets."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_choice, check_count
from goeswith.data.dataset import Dataset
from goeswith.data.id_lists import list_column, stored_ids
from goeswith.data.ids import Ids
from goeswith.data.reading import as_dataset
from goeswith.mining.expansion import Itemsets
from goeswith.mining.frequent import ever_more, frequent
from goeswith.mining.scope import Items, Scope, minimum_count, size_range
from goeswith.mining.search import KINDS, Query
from goeswith.mining.table import Table

Kind = Literal["all", "closed", "maximal", "generators"]


def itemsets(
    data: Any,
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
) -> pl.DataFrame:
    """Every set of items that enough baskets hold (Agrawal and Srikant 1994), most frequent first.

    The result is exact and complete. If it will not fit in memory, a `LimitError` says so.

    Parameters
    ----------
    data
        A `Dataset`, or anything that `read` reads.
    min_count, min_support
        The fewest baskets that must hold an itemset, as a number or as a share of all baskets.
    kind
        ``closed`` itemsets lose baskets with any further item, and ``maximal`` ones are no longer frequent with any.
        ``generators`` gain baskets without any one of their items.
    min_size, max_size
        Limits on the number of items.
    top
        Give this many of the most frequent itemsets, with no need for a threshold. Smaller ones win a tie.
    among, containing, exclude
        The items that an itemset may hold, must hold and must not hold.

    Returns
    -------
    ``items`` (a list in ascending order), ``count`` and ``support``.

    >>> import goeswith as gw
    >>> gw.itemsets([["tea", "pot"], ["tea", "pot", "mug"], ["tea"]], min_count=2, kind="closed").rows()
    [(['tea'], 3, 1.0), (['pot', 'tea'], 2, 0.6666666666666666)]
    """
    data = as_dataset(data)
    ids = data.ids("item")
    labels = stored_ids(ids)
    min_size, query = itemset_query(data.n_baskets, min_count, min_support, kind, min_size, max_size, top)
    scope = Scope.named(data, among, containing, exclude)
    if kind != "generators" and min_size == 1 and scope.whole:
        found = frequent(data, scope, replace(query, item_bytes=labels.itemsize), labels)
    else:
        found = _filtered(data, scope, replace(query, row_bytes=96, item_bytes=40), min_size)
        found = found._replace(items=labels[found.items])
    return itemset_frame(ids, found, data.n_baskets)


def itemset_query(
    n_baskets: int,
    min_count: int | None,
    min_support: float | None,
    kind: str,
    min_size: int,
    max_size: int | None,
    top: int | None,
) -> tuple[int, Query]:
    """Check the arguments of `itemsets`. Returns the least size, and the rest as a query."""
    check_choice("kind", kind, KINDS)
    if kind == "maximal" and min_count is None and min_support is None:
        raise InputError("Which itemsets are maximal depends on the threshold. Give min_count or min_support.")
    least, most = size_range(min_size, max_size)
    threshold = minimum_count(n_baskets, min_count, min_support, top)
    return least, Query(threshold, kind, most, 0 if top is None else min(check_count("top", top), 1 << 40))


def itemset_frame(ids: Ids, found: Itemsets, n_baskets: int) -> pl.DataFrame:
    """The result of `itemsets`, from itemsets of `stored_ids`."""
    items = list_column(ids, found.offsets, found.items)
    return pl.DataFrame({"items": items, "count": found.counts, "support": found.counts / n_baskets})


def _filtered(data: Dataset, scope: Scope, query: Query, min_size: int) -> Itemsets:
    """Apply what the search cannot decide on its own."""
    # A generator is judged by its subsets, so the search has to find those too.
    searched = Scope(scope.allowed) if query.kind == "generators" else scope
    for found in ever_more(data, searched, query):
        kept = np.diff(found.offsets) >= min_size
        if scope.required.any():
            kept &= scope.complete(found.offsets, found.items)
        if query.kind == "generators":
            kept &= Table(found, data.n_items).generators()
        if kept.sum() >= query.top:
            break
    return found.take(np.flatnonzero(kept)[: query.top or None])
