"""From a dataset to its frequent itemsets, as flat arrays."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from goeswith.core import memory
from goeswith.core.sparse import tally
from goeswith.data.dataset import Dataset
from goeswith.mining.expansion import Expansion, Itemsets
from goeswith.mining.projection import first_projection
from goeswith.mining.scope import Scope
from goeswith.mining.search import WAYS_OUT, Query, search


def item_codes(n_items: int) -> np.ndarray:
    """The labels under which `frequent` gives itemsets of codes."""
    return np.arange(n_items, dtype=np.uint32)


def frequent(data: Dataset, scope: Scope, query: Query, labels: np.ndarray) -> Itemsets:
    """The itemsets in scope, most frequent first, with ``labels[code]`` for each item.

    With ``query.top`` they are exactly the first so many by descending count, then size, then items. For generators
    they are candidates, which hold every generator and some more.
    """
    offsets, items = scope.baskets(data)
    counts = tally(items, data.n_items)
    query, order, starts = plan(counts, data.n_baskets, scope, query)
    records = search(first_projection(offsets, items, order, counts), starts, query)
    return written(records, counts.max(initial=0), query, labels)


def plan(counts: np.ndarray, n_baskets: int, scope: Scope, query: Query) -> tuple[Query, np.ndarray, np.ndarray]:
    """From each item's count: the query with the highest threshold that is safe, and the result of `Scope.order`."""
    if query.kind == "generators":  # an item in every basket is no rarer than the empty set
        scope = replace(scope, allowed=scope.allowed & (counts < n_baskets))
    if query.top and scope.whole:
        query = replace(query, min_count=max(query.min_count, _top_floor(counts[scope.allowed], n_baskets, query)))
    return query, *scope.order(counts, query.min_count)


def written(records: list[np.ndarray], max_count: int, query: Query, labels: np.ndarray) -> Itemsets:
    """The itemsets that the records of a search stand for."""
    max_sizes = np.full(max_count + 1, query.max_size)
    return _top(records, max_sizes, query, labels) if query.top else Expansion(records, max_sizes).itemsets(labels)


def ever_more(data: Dataset, scope: Scope, query: Query) -> Iterator[Itemsets]:
    """Ever longer lists of the most frequent itemsets, as codes, for a caller that keeps only some of them.

    Each list opens with the one before it. The last holds every itemset, as the only one does without ``query.top``.
    """
    while True:
        itemsets = frequent(data, scope, query, item_codes(data.n_items))
        yield itemsets
        if not query.top or len(itemsets.counts) < query.top:
            return
        query = replace(query, top=4 * query.top)


def _top_floor(counts: np.ndarray, n_baskets: int, query: Query) -> int:
    """A count that at least ``query.top`` itemsets reach, judging by the counts of single items."""
    if query.kind not in ("all", "generators"):
        return 1
    counts = np.sort(counts)[::-1]
    by_items = counts[query.top - 1] if len(counts) >= query.top else 1
    # The subsets of the commonest few items are enough, and are in every basket that lacks none of those.
    few = query.top.bit_length()
    enough = query.kind == "all" and few <= min(len(counts), query.max_size)
    return int(max(by_items, n_baskets - (n_baskets - counts[:few]).sum() if enough else 1))


def _top(records: list[np.ndarray], max_sizes: np.ndarray, query: Query, labels: np.ndarray) -> Itemsets:
    """Write only as much as the top needs: the itemsets that tie for the last place may be past counting."""
    expansion = Expansion(records, max_sizes)
    reached = np.flatnonzero(expansion.rows[::-1].cumsum()[::-1] >= query.top)
    if len(reached):
        max_sizes[: reached[-1]] = 0
        max_sizes[reached[-1]] = 1 if query.kind == "all" else query.max_size
        while (expansion := Expansion(records, max_sizes)).rows.sum() < query.top:
            max_sizes[reached[-1]] += 1
    size = expansion.rows.sum() * (query.row_bytes + 64) + expansion.values.sum() * (query.item_bytes + 32)
    memory.require(size, f"Ranking the {query.top:,} most frequent itemsets", WAYS_OUT)
    itemsets = expansion.itemsets(labels)
    return itemsets.take(ranking(itemsets)[: query.top])


def ranking(itemsets: Itemsets) -> np.ndarray:
    """The rows by descending count, then size, then items."""
    sizes, alphabetical = np.diff(itemsets.offsets), np.empty(len(itemsets.counts), np.int64)
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        columns = itemsets.items[itemsets.offsets[rows] + np.arange(size)[::-1, None]]
        alphabetical[rows[np.lexsort(columns)]] = np.arange(len(rows))
    return np.lexsort((alphabetical, sizes, -itemsets.counts))
