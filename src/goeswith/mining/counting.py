"""Counting given itemsets in a dataset."""

import numpy as np

from goeswith.core.bits import popcount
from goeswith.core.jit import inline, lean_kernel
from goeswith.core.sparse import Sparse, group
from goeswith.core.threads import run_tasks
from goeswith.data.dataset import Dataset

_WORDS = 16
# A task counts at most this many itemsets in at most this many baskets, so that it ends quickly.
_TASK_ITEMSETS = 1 << 16
_TASK_BASKETS = 1 << 16


class Counter:
    """Counts itemsets in the baskets of a dataset.

    Itemsets are grouped by their rarest item. Each group looks only at that item's baskets, a block at a time, with
    one bitset for each other item that the group needs.
    """

    def __init__(self, data: Dataset) -> None:
        offsets, items = data.baskets
        self._baskets = Sparse(offsets, items, np.ones(len(items), np.float32), data.n_items)
        self._holders = self._baskets.transposed()
        self.item_counts = self._holders.row_sizes()

    def holders(self, item: int) -> np.ndarray:
        """The baskets that hold an item."""
        return self._holders.columns[self._holders.offsets[item] : self._holders.offsets[item + 1]]

    def count(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        """How many baskets hold each itemset ``items[offsets[i]:offsets[i + 1]]``. None holds an ``UNKNOWN`` item."""
        n_items = len(self.item_counts)
        items = items.astype(np.int32, copy=False)
        counts, rarest = np.zeros(len(offsets) - 1, np.int64), np.empty(len(offsets) - 1, np.int32)
        _find_rarest(offsets, items, self.item_counts, self._baskets.n_rows, rarest, counts)
        group_offsets, order = group(rarest, n_items + 1)
        pieces = [
            (item, first, min(first + _TASK_ITEMSETS, group_offsets[item + 1]), basket)
            for item in np.flatnonzero(np.diff(group_offsets[:-1])).tolist()
            for first in range(group_offsets[item], group_offsets[item + 1], _TASK_ITEMSETS)
            for basket in range(0, self.item_counts[item], _TASK_BASKETS)
        ]

        def count_pieces(share: list[tuple[int, int, int, int]]) -> list[tuple[np.ndarray, np.ndarray]]:
            slots, found = np.zeros(n_items, np.uint32), []
            for item, first, end, basket in share:
                itemsets, baskets = order[first:end], self.holders(item)[basket : basket + _TASK_BASKETS]
                bits = np.empty((_assign_slots(offsets, items, itemsets, slots) + 1, _WORDS), np.uint64)
                found.append((itemsets, np.zeros(len(itemsets), np.int64)))
                _count_group(self._baskets, baskets, offsets, items, itemsets, slots, bits, found[-1][1])
            return found

        n_tasks = min(len(pieces), 256)
        for share in run_tasks(count_pieces, [pieces[first::n_tasks] for first in range(n_tasks)], "Counting"):
            for itemsets, found in share:
                counts[itemsets] += found
        return counts


@lean_kernel
def _find_rarest(
    offsets: np.ndarray,
    items: np.ndarray,
    item_counts: np.ndarray,
    n_baskets: int,
    rarest: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Find each itemset's rarest item. An itemset whose count is plain without looking gets that, and no item."""
    for itemset in range(len(rarest)):
        least, least_item = n_baskets + 1, len(item_counts)
        for item in items[offsets[itemset] : offsets[itemset + 1]]:
            count = item_counts[item] if item >= 0 else 0
            if count < least:
                least, least_item = count, item
        if least == 0 or offsets[itemset + 1] - offsets[itemset] < 2:
            counts[itemset], least_item = min(least, n_baskets), len(item_counts)
        rarest[itemset] = least_item


@lean_kernel
def _assign_slots(offsets: np.ndarray, items: np.ndarray, itemsets: np.ndarray, slots: np.ndarray) -> int:
    """Number the items of ``itemsets`` from 1. Every other item keeps slot 0, whose bits nobody reads."""
    n_slots = 0
    for itemset in itemsets:
        for item in items[offsets[itemset] : offsets[itemset + 1]]:
            if not slots[item]:
                n_slots += 1
                slots[item] = n_slots
    return n_slots


@lean_kernel
def _count_group(
    source: Sparse,
    baskets: np.ndarray,
    offsets: np.ndarray,
    items: np.ndarray,
    itemsets: np.ndarray,
    slots: np.ndarray,
    bits: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count ``itemsets`` in ``baskets``, and set their ``slots`` back to 0."""
    for block in range(0, len(baskets), 64 * _WORDS):
        bits[:] = 0
        for bit, basket in enumerate(baskets[block : block + 64 * _WORDS]):
            for item in source.columns[source.offsets[basket] : source.offsets[basket + 1]]:
                bits[slots[np.uint32(item)], bit >> 6] |= np.uint64(1) << np.uint64(bit & 63)
        for place, itemset in enumerate(itemsets):
            counts[place] += _count_shared(bits, slots, items[offsets[itemset] : offsets[itemset + 1]])
    for itemset in itemsets:
        for item in items[offsets[itemset] : offsets[itemset + 1]]:
            slots[item] = 0


@inline
def _count_shared(bits: np.ndarray, slots: np.ndarray, items: np.ndarray) -> int:
    """Intersect the bitsets of ``items`` in slot 0, and count the result."""
    for word in range(_WORDS):
        bits[0, word] = ~np.uint64(0)
    for item in items:
        slot = slots[np.uint32(item)]
        for word in range(_WORDS):
            bits[0, word] &= bits[slot, word]
    count = 0
    for word in range(_WORDS):
        count += popcount(bits[0, word])
    return count
