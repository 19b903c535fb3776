"""The baskets that hold an itemset, cut down to the items that may still extend it."""

from typing import NamedTuple

import numpy as np

from goeswith.core.bits import prefetch
from goeswith.core.jit import inline, lean_kernel

NO_LIMIT = 1 << 32
# So few rows fit one vector of bits whether or not the equal ones are merged.
_FEW_ROWS = 256


class Projection(NamedTuple):
    """Weighted baskets over items that are numbered from 0. Every array is uint32.

    Row ``r`` is ``items[offsets[r]:offsets[r + 1]]``, ascending, and stands for ``weights[r]`` equal baskets.
    Item ``i`` has the code ``codes[i]`` in the data, is in ``counts[i]`` baskets, and is in the rows
    ``holders[holder_offsets[i]:holder_offsets[i + 1]]``. Rows of one item are left out, as they hold no pair.

    An item is extended only by items with lower numbers, so that each itemset is reached once.
    """

    offsets: np.ndarray
    items: np.ndarray
    weights: np.ndarray
    codes: np.ndarray
    counts: np.ndarray
    holder_offsets: np.ndarray
    holders: np.ndarray


def first_projection(offsets: np.ndarray, items: np.ndarray, order: np.ndarray, counts: np.ndarray) -> Projection:
    """Project baskets of item codes onto the codes in ``order``. ``counts`` has an entry for every code."""
    n_baskets, n_entries = len(offsets) - 1, min(len(items), int(counts[order].sum()))
    numbers = np.zeros(len(counts), np.uint32)
    numbers[order] = np.arange(1, len(order) + 1)
    unused = np.empty(0, np.uint32)
    source = Projection(offsets.astype(np.uint32), items.view(np.uint32), np.ones(n_baskets, np.uint32), *[unused] * 4)
    sizes = n_baskets + 1, n_entries + 1, n_baskets, len(order) + 2, n_entries
    new_offsets, new_items, weights, holder_offsets, holders = (np.empty(size, np.uint32) for size in sizes)
    rows, slots = np.arange(n_baskets, dtype=np.uint32), np.empty(4 * n_baskets + 1, np.uint32)
    n_rows = project(source, rows, NO_LIMIT, numbers, new_offsets, new_items, weights, slots)
    projection = Projection(
        new_offsets[: n_rows + 1],
        new_items[: new_offsets[n_rows]],
        weights[:n_rows],
        order.astype(np.uint32),
        counts[order].astype(np.uint32),
        holder_offsets,
        holders,
    )
    index_holders(projection)
    _sort_rows(projection, projection.offsets.copy())
    return projection


@lean_kernel
def project(
    source: Projection,
    rows: np.ndarray,
    limit: int,
    numbers: np.ndarray,
    offsets: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    slots: np.ndarray,
) -> int:
    """Copy ``rows`` into ``offsets``, ``items`` and ``weights``, merging equal ones if they are many.

    A row is read up to ``limit``. Item ``i`` becomes ``numbers[i] - 1``, and is dropped where ``numbers[i]`` is 0.
    ``slots`` is scratch space for a hash table: four for each row, and one more. Returns how many rows are left.
    """
    n_slots, merging = 1, len(rows) > _FEW_ROWS
    while merging and n_slots < 2 * len(rows):
        n_slots *= 2
    slots[:n_slots] = 0
    n_rows = offsets[0] = 0
    for place, row in enumerate(rows):
        fetch_ahead(source, rows, place)
        start = stop = np.uint64(offsets[n_rows])
        for entry in range(np.uint64(source.offsets[row]), np.uint64(source.offsets[row + 1])):
            item = source.items[entry]
            if item >= limit:
                break
            number = numbers[item]
            items[stop] = number - 1
            stop += np.uint64(number != 0)
        if stop - start < 2:
            continue
        if merging:
            slot = _hash(items, start, stop) & (n_slots - 1)
            while slots[slot] and not _same(items, start, stop, offsets[slots[slot] - 1], offsets[slots[slot]]):
                slot = (slot + 1) & (n_slots - 1)
            if slots[slot]:
                weights[slots[slot] - 1] += source.weights[row]
                continue
            slots[slot] = n_rows + 1
        weights[n_rows] = source.weights[row]
        n_rows += 1
        offsets[n_rows] = stop
    return n_rows


@inline
def fetch_ahead(projection: Projection, rows: np.ndarray, place: int) -> None:
    """Start to load the rows that come a little after ``rows[place]``, which lie too far apart to be guessed."""
    later, soon = rows[np.uint64(min(place + 16, len(rows) - 1))], rows[np.uint64(min(place + 8, len(rows) - 1))]
    prefetch(projection.offsets, later)
    prefetch(projection.weights, later)
    prefetch(projection.items, projection.offsets[soon])


@lean_kernel
def index_holders(projection: Projection) -> None:
    """Fill in the rows that hold each item. ``holder_offsets`` needs two more places than there are items."""
    cursors = projection.holder_offsets
    cursors[:] = 0
    for item in projection.items:
        cursors[item + 2] += 1
    for place in range(2, len(cursors)):
        cursors[place] += cursors[place - 1]
    # Item i starts at cursors[i + 1], and ends there once its rows are placed.
    for row in range(len(projection.weights)):
        for entry in range(np.uint64(projection.offsets[row]), np.uint64(projection.offsets[row + 1])):
            place = projection.items[entry] + 1
            projection.holders[cursors[place]] = row
            cursors[place] += 1


@lean_kernel
def _sort_rows(projection: Projection, cursors: np.ndarray) -> None:
    """Write each item in turn into the rows that hold it, which leaves every row ascending."""
    for item in range(len(projection.codes)):
        for row in projection.holders[projection.holder_offsets[item] : projection.holder_offsets[item + 1]]:
            projection.items[cursors[row]] = item
            cursors[row] += 1


@inline
def _hash(items: np.ndarray, start: np.uint64, stop: np.uint64) -> np.int64:
    mixed = np.uint64(stop - start)
    for entry in range(start, stop):
        mixed = mixed * np.uint64(33) + np.uint64(items[entry])
    return np.int64((mixed * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32))


@inline
def _same(items: np.ndarray, start: np.uint64, stop: np.uint64, other_start: int, other_stop: int) -> bool:
    if np.uint64(other_stop - other_start) != stop - start:
        return False
    differences = 0
    for place in range(stop - start):
        differences |= items[start + place] ^ items[np.uint64(other_start) + place]
    return differences == 0
