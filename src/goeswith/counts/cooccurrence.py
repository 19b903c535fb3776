"""Counting the baskets that two items share, one item's row at a time.

This is the product of `goeswith.counts.product` for a matrix of ones with itself, which allows two savings. There are
no values to read or multiply. And with items ranked commonest first, and each basket sorted by rank, a row can stop at
its own rank: every pair is counted once, by its rarer item, into the few sums that stay in the cache.
"""

from typing import NamedTuple

import numpy as np

from goeswith.core.jit import inline, kernel
from goeswith.core.memory import require
from goeswith.core.sparse import offsets_of, tally
from goeswith.counts.product import clear, offer


class Index(NamedTuple):
    """Baskets laid out for counting, with items known by rank.

    ``partners`` holds each basket's ranks in ascending order, closed by a rank that no row reaches. The item of rank
    ``r`` has the entries from ``offsets[r]`` to ``offsets[r + 1]`` of ``starts``: where each of its baskets begins.
    """

    offsets: np.ndarray
    starts: np.ndarray
    partners: np.ndarray
    work: np.ndarray
    """For each rank, at most how many additions its row takes."""

    @classmethod
    def build(
        cls, offsets: np.ndarray, items: np.ndarray, ranked: np.ndarray, n_items: int, n_partners: int, whole_rows: bool
    ) -> "Index":
        """Index the items in ``ranked``, of which the first ``n_partners`` can be partners. Others are left out."""
        n_baskets = len(offsets) - 1
        require(8 * len(items) + 16 * n_baskets, f"Counting pairs in {len(items):,} rows", "Use fewer baskets.")
        row_offsets = offsets_of(tally(items, n_items)[ranked])
        cursors = np.full(n_items, -1, np.int64)
        cursors[ranked] = row_offsets[:-1]
        starts = np.empty(row_offsets[-1], np.uint32)
        _list_baskets(offsets, items, cursors, starts)

        places = np.empty((n_baskets + 1, 2), np.uint32)
        places[:, 0] = places[:, 1] = offsets + np.arange(n_baskets + 1)
        partners = np.full(len(items) + n_baskets, n_items, np.uint32)
        index = cls(row_offsets, starts, partners, np.zeros(len(ranked), np.int64))
        _sort_baskets(index, places, n_partners, whole_rows)
        return index

    def pairs(self, rows: np.ndarray, reaches: np.ndarray, floors: np.ndarray, best: int = 0) -> np.ndarray:
        """Row ranks, partner ranks and counts, as the three rows of one int32 array.

        Each row takes the partners ranked before its reach that share at least its floor of baskets. With ``best``,
        a row may drop a partner if that many others are rarer and share no fewer baskets.
        """
        room = np.where(floors > 0, np.minimum(self.work[rows], reaches), reaches)
        found = np.empty((3, room.sum() + 1), np.int32)
        sums = np.zeros(reaches.max(initial=0), np.int32)
        return found[:, : _count_rows(self, rows, reaches, floors, best, sums, found[0], found[1], found[2])]


@kernel
def _list_baskets(offsets: np.ndarray, items: np.ndarray, cursors: np.ndarray, baskets: np.ndarray) -> None:
    """Write each basket into the list of each of its items. An item with a negative cursor has no list."""
    for basket in range(len(offsets) - 1):
        for entry in range(np.uint64(offsets[basket]), np.uint64(offsets[basket + 1])):
            item = np.uint32(items[entry])
            if cursors[item] >= 0:
                baskets[np.uint64(cursors[item])] = basket
                cursors[item] += 1


@kernel
def _sort_baskets(index: Index, places: np.ndarray, n_partners: int, whole_rows: bool) -> None:
    """Deal the ranks back to their baskets in order, and turn the basket numbers in ``starts`` into positions.

    ``places`` holds each basket's start and its next free position, side by side so that one cache miss fetches both.
    """
    for rank in range(len(index.work)):
        work = np.int64(0)
        for entry in range(np.uint64(index.offsets[rank]), np.uint64(index.offsets[rank + 1])):
            basket = index.starts[entry]
            start, free = places[basket, 0], places[basket, 1]
            index.starts[entry] = start
            work += np.int64(places[basket + 1, 0] if whole_rows else free) - np.int64(start)
            if rank < n_partners:
                index.partners[free] = rank
                places[basket, 1] = free + 1
        index.work[rank] = work


@kernel
def _count_rows(
    index: Index,
    rows: np.ndarray,
    reaches: np.ndarray,
    floors: np.ndarray,
    best: int,
    sums: np.ndarray,
    found_rows: np.ndarray,
    partners: np.ndarray,
    counts: np.ndarray,
) -> int:
    size = 0
    for place in range(len(rows)):
        row, reach, floor, first = rows[place], reaches[place], floors[place], size
        _add_baskets(index, row, reach, sums)
        if row < reach:
            sums[row] = 0
        if floor == 0 or 2 * index.work[row] > reach:  # a scan of the sums is then cheaper than a second walk
            for partner in range(np.uint64(reach)):
                size = _take(partner, floor, sums, partners, counts, size)
        else:
            size = _retrace(index, row, reach, floor, sums, partners, counts, size)
        if 0 < 2 * best < size - first:
            size = first + _drop_outdone(partners[first:size], counts[first:size], best)
        for pair in range(first, size):
            found_rows[pair] = row
    return size


@inline
def _add_baskets(index: Index, row: int, reach: int, sums: np.ndarray) -> None:
    for entry in range(np.uint64(index.offsets[row]), np.uint64(index.offsets[row + 1])):
        position = np.uint64(index.starts[entry])
        while index.partners[position] < reach:
            sums[index.partners[position]] += 1
            position += np.uint64(1)


@inline
def _retrace(
    index: Index,
    row: int,
    reach: int,
    floor: int,
    sums: np.ndarray,
    partners: np.ndarray,
    counts: np.ndarray,
    size: int,
) -> int:
    for entry in range(np.uint64(index.offsets[row]), np.uint64(index.offsets[row + 1])):
        position = np.uint64(index.starts[entry])
        while index.partners[position] < reach:
            size = _take(index.partners[position], floor, sums, partners, counts, size)
            position += np.uint64(1)
    return size


@inline
def _take(partner: int, floor: int, sums: np.ndarray, partners: np.ndarray, counts: np.ndarray, size: int) -> int:
    """Empty one sum into the next free place, which stays free if the sum is below the floor."""
    count, sums[partner] = sums[partner], 0
    partners[np.uint64(size)], counts[np.uint64(size)] = partner, count
    return size + (count >= floor)


@kernel
def _drop_outdone(partners: np.ndarray, counts: np.ndarray, best: int) -> int:
    """Keep, at the front, the partners that could be among a row's ``best`` by any measure. Returns how many.

    Partners are visited from the highest count down. One that is commoner than ``best`` earlier ones cannot beat them.
    """
    most = 0
    for count in counts:
        most = max(most, count)
    # The partners with each count form a chain through ``earlier``.
    latest, earlier = np.full(most + 1, -1, np.int32), np.empty((len(counts), 2), np.int32)
    for place in range(len(counts)):
        earlier[place, 0], earlier[place, 1] = latest[counts[place]], partners[place]
        latest[counts[place]] = place
    rarest, rarity = np.empty(best, np.int32), np.empty(best, np.float64)
    clear(rarest, rarity)
    kept = 0
    for count in range(most, 0, -1):
        place = latest[count]
        while place >= 0:
            place, partner = earlier[place, 0], earlier[place, 1]
            if partner > rarity[0]:
                offer(rarest, rarity, partner, np.float64(partner))
                partners[kept], counts[kept] = partner, count
                kept += 1
    return kept
