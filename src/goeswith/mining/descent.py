"""Searching a large or sparse projection by counting the items in its rows, as LCM does (Uno et al. 2004).

Each step down projects the rows again. As soon as intersecting bitsets would be cheaper, it hands over to them.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from goeswith.core.bits import trailing_zeros
from goeswith.core.jit import inline, lean_kernel
from goeswith.mining.bitsets import MAX_MEMBERS, MAX_TABLED, MAX_WORDS, Bitsets, plan_words, search_bitsets
from goeswith.mining.projection import NO_LIMIT, Projection, fetch_ahead, index_holders, project
from goeswith.mining.state import (
    DONE,
    MAXIMAL,
    MIN_COUNT,
    SHORT_OF_ROOM,
    State,
    may_grow,
    minds_blockers,
    must_stop,
    record,
)

_BY_ROWS, _BY_BITS, _BY_TABLE = range(3)


class Counters(NamedTuple):
    """One thread's space for counting items. ``tallies`` and ``frequent`` are zero between uses."""

    tallies: np.ndarray
    touched: np.ndarray
    frequent: np.ndarray
    """One bit for each item."""

    @classmethod
    def allocate(cls, n_items: int) -> "Counters":
        return cls(
            np.zeros(n_items, np.uint32), np.empty(n_items + 1, np.uint32), np.zeros(n_items // 64 + 1, np.uint64)
        )


@lean_kernel
def search_items(
    state: State, counters: Counters, space: Bitsets, projection: Projection, items: np.ndarray, room: np.ndarray
) -> None:
    """Find the itemsets whose highest-numbered item is one of ``items``. Projections are stacked in ``room``."""
    for item in items:
        _descend(state, counters, space, projection, int64(item), room, int64(0), int64(0))
        state.ledger[DONE] += 1


@lean_kernel
def _descend(
    state: State,
    counters: Counters,
    space: Bitsets,
    parent: Projection,
    item: int,
    room: np.ndarray,
    n_base: int,
    n_perfect: int,
) -> None:
    """Add ``item`` to the current itemset, record it, and search its extensions."""
    count, min_count = parent.counts[item], int(state.ledger[MIN_COUNT])
    if count < min_count or must_stop(state):
        return
    state.base[n_base] = parent.codes[item]
    n_base += 1
    rows = parent.holders[parent.holder_offsets[item] : parent.holder_offsets[item + 1]]
    limit = NO_LIMIT if minds_blockers(state) else item
    n_frequent, n_entries = _count_items(counters, parent, rows, limit, min_count)
    frequent, tallies = counters.touched[:n_frequent], counters.tallies

    n_kept, n_free, blocked = 0, 0, False
    for other in frequent:
        if tallies[other] < count and other != item:
            frequent[n_kept] = other
            n_kept += 1
            n_free += other < item
            continue
        if other < item:
            state.perfect[n_perfect] = parent.codes[other]
            n_perfect += 1
        blocked |= other > item
        tallies[other] = 0
    kept = frequent[:n_kept]
    if not blocked and (state.kind != MAXIMAL or not n_kept):
        record(state, count, n_base, n_perfect)
    if 3 * n_kept + 6 * len(rows) + 2 * n_entries + 8 > len(room):
        state.ledger[SHORT_OF_ROOM] = True
    if blocked or not n_free or must_stop(state) or not may_grow(state, n_base, n_perfect):
        _forget(tallies, kept)
        return

    child, room = _project(parent, rows, limit, tallies, kept, n_entries, room)
    top_plane, words = plan_words(child.weights, space.planes)
    way = _cheapest_way(child, words, len(space.bits))
    if way != _BY_ROWS:
        search_bitsets(state, space, child, n_free, top_plane, words, way == _BY_TABLE, n_base, n_perfect)
        return
    index_holders(child)
    for extension in range(n_free):
        _descend(state, counters, space, child, int64(extension), room, n_base, n_perfect)


@inline
def _count_items(
    counters: Counters, projection: Projection, rows: np.ndarray, limit: int, min_count: int
) -> tuple[int, int]:
    """Tally the items below ``limit`` in ``rows``. Returns how many are frequent, and the entries read.

    The frequent ones keep their tallies, and open ``touched`` in ascending order.
    """
    tallies, touched, frequent = counters
    n_touched, n_entries = np.uint64(0), 0
    reach = min(limit, len(projection.codes))
    scanning = reach <= 8 * len(rows)  # looking at every tally is then cheaper than listing the touched ones
    for place, row in enumerate(rows):
        fetch_ahead(projection, rows, place)
        weight = projection.weights[row]
        for entry in range(np.uint64(projection.offsets[row]), np.uint64(projection.offsets[row + 1])):
            item = projection.items[entry]
            if item >= limit:
                break
            if not scanning:
                touched[n_touched] = item
                n_touched += np.uint64(tallies[item] == 0)
            tallies[item] += weight
            n_entries += 1
    n_frequent = 0
    if scanning:
        for item in range(np.uint64(reach)):
            touched[np.uint64(n_frequent)] = item
            n_frequent += tallies[item] >= min_count
            tallies[item] *= tallies[item] >= min_count
        return n_frequent, n_entries
    for item in touched[:n_touched]:
        is_frequent = tallies[item] >= min_count
        frequent[item >> 6] |= np.uint64(is_frequent) << np.uint64(item & 63)
        tallies[item] *= is_frequent
        n_frequent += is_frequent
    word = 0
    for place in range(n_frequent):
        while not frequent[word]:
            word += 1
        touched[place] = 64 * word + trailing_zeros(frequent[word])
        frequent[word] &= frequent[word] - np.uint64(1)
    return n_frequent, n_entries


@inline
def _project(
    parent: Projection,
    rows: np.ndarray,
    limit: int,
    tallies: np.ndarray,
    kept: np.ndarray,
    n_entries: int,
    room: np.ndarray,
) -> tuple[Projection, np.ndarray]:
    """Project ``rows`` onto the ``kept`` items, at the start of ``room``. Returns that, and the room that is left."""
    codes, room = room[: len(kept)], room[len(kept) :]
    counts, room = room[: len(kept)], room[len(kept) :]
    holder_offsets, room = room[: len(kept) + 2], room[len(kept) + 2 :]
    offsets, room = room[: len(rows) + 1], room[len(rows) + 1 :]
    weights, room = room[: len(rows)], room[len(rows) :]
    for number, item in enumerate(kept):
        codes[number], counts[number], tallies[item] = parent.codes[item], tallies[item], number + 1
    n_rows = project(parent, rows, limit, tallies, offsets, room, weights, room[n_entries + 1 :])
    _forget(tallies, kept)
    size = offsets[n_rows]
    items, holders = room[:size], room[size : 2 * size]
    return Projection(offsets[: n_rows + 1], items, weights[:n_rows], codes, counts, holder_offsets, holders), room[
        2 * size :
    ]


@inline
def _forget(tallies: np.ndarray, items: np.ndarray) -> None:
    for item in items:
        tallies[item] = 0


@inline
def _cheapest_way(projection: Projection, words: int, available_words: int) -> int:
    """Compare the ways of counting every pair, in about the time that it takes to intersect one word."""
    n_items = len(projection.codes)
    if words > MAX_WORDS or n_items > MAX_MEMBERS or 4 * n_items * words > available_words:
        return _BY_ROWS
    squares, entries, n_pairs = 0, len(projection.items), n_items * n_items // 2
    for row in range(len(projection.weights)):
        squares += (int64(projection.offsets[row + 1]) - int64(projection.offsets[row])) ** 2
    by_rows, by_bits = 200 * n_items + 60 * entries + 3 * squares, n_pairs * (words + 4)
    by_table = 2 * n_pairs + 20 * entries + 3 * squares + 10 * n_items * words
    if n_items <= MAX_TABLED and by_table < min(by_rows, by_bits):
        return _BY_TABLE
    return _BY_BITS if by_bits <= by_rows else _BY_ROWS
