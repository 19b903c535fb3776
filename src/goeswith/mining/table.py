"""Finding the subsets of itemsets among those same itemsets."""

from itertools import count

import numpy as np

from goeswith.core.bits import prefetch, trailing_zeros
from goeswith.core.jit import inline, lean_kernel
from goeswith.core.threads import run_tasks, spans
from goeswith.mining.expansion import Itemsets

PIECE = 1 << 16
_ABSENT = -1
_AHEAD = 24


class Index:
    """A hash table from distinct, non-zero 64-bit hashes to their positions."""

    def __init__(self, hashes: np.ndarray) -> None:
        self._slots = np.zeros((1 << (3 * len(hashes) // 2).bit_length(), 2), np.uint64)
        self.distinct = all(_insert(self._slots, hashes, *span) for span in spans(len(hashes), 16 * PIECE))

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """The position of each hash, or -1."""
        positions = np.empty(len(hashes), np.int64)
        _find(self._slots, hashes, positions)
        return positions


class Table:
    """Itemsets by hash. Each item has a random key, and an itemset's hash is the XOR of its keys (Zobrist 1970).

    The keys are drawn again until no two itemsets share a hash. So a lookup of an itemset that is in the table is exact
    without comparing items.
    """

    def __init__(self, itemsets: Itemsets, n_items: int) -> None:
        self._itemsets = itemsets
        self.hashes = np.empty(len(itemsets.counts), np.uint64)
        for seed in count():
            self._keys = item_keys(n_items, seed)
            run_tasks(lambda span: _hash_all(itemsets, self._keys, self.hashes, *span), spans(len(self.hashes), PIECE))
            self._index = Index(self.hashes)
            if self._index.distinct:
                break

    def without(self, rows: np.ndarray, removed: np.ndarray) -> np.ndarray:
        """The row of each itemset in ``rows`` less the items whose places are set in the mask ``removed``."""
        return self._index.find(self.hashes[rows] ^ subset_hashes(self._itemsets, rows, removed, self._keys))

    def generators(self) -> np.ndarray:
        """Which itemsets are rarer than each of their subsets. The table must hold every one that is."""
        minimal = np.empty(len(self.hashes), np.bool_)
        arguments = self._itemsets, self._keys, self.hashes, self._index._slots, minimal
        run_tasks(lambda span: _mark_generators(*arguments, *span), spans(len(minimal), PIECE))
        return minimal


def item_keys(n_items: int, seed: int) -> np.ndarray:
    """A random 64-bit key for each item."""
    return np.random.PCG64(seed).random_raw(n_items)


def subset_hashes(itemsets: Itemsets, rows: np.ndarray, masks: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The hash of the items of each row whose places are set in its mask."""
    hashes = np.empty(len(rows), np.uint64)
    _hash_subsets(itemsets, rows, masks, keys, hashes)
    return hashes


@lean_kernel
def _hash_all(itemsets: Itemsets, keys: np.ndarray, hashes: np.ndarray, start: int, stop: int) -> None:
    for row in range(start, stop):
        hashed = np.uint64(0)
        for entry in range(np.uint64(itemsets.offsets[row]), np.uint64(itemsets.offsets[row + 1])):
            hashed ^= keys[itemsets.items[entry]]
        hashes[row] = hashed


@lean_kernel
def _hash_subsets(
    itemsets: Itemsets, rows: np.ndarray, masks: np.ndarray, keys: np.ndarray, hashes: np.ndarray
) -> None:
    for place in range(len(rows)):
        start, mask, hashed = itemsets.offsets[rows[place]], np.int64(masks[place]), np.uint64(0)
        while mask:
            hashed ^= keys[itemsets.items[np.uint64(start + trailing_zeros(mask))]]
            mask &= mask - 1
        hashes[place] = hashed


@inline
def _slot_of(slots: np.ndarray, hashed: np.uint64) -> np.uint64:
    """The slot that holds a hash, or else the empty one where it belongs."""
    last = np.uint64(len(slots) - 1)
    slot = hashed & last
    while slots[slot, 0] != hashed and slots[slot, 0]:
        slot = (slot + np.uint64(1)) & last
    return slot


@inline
def _fetch_ahead(slots: np.ndarray, hashes: np.ndarray, position: int) -> None:
    prefetch(slots, np.uint64(2) * (hashes[min(position + _AHEAD, len(hashes) - 1)] & np.uint64(len(slots) - 1)))


@lean_kernel
def _insert(slots: np.ndarray, hashes: np.ndarray, start: int, stop: int) -> bool:
    for position in range(start, stop):
        _fetch_ahead(slots, hashes, position)
        slot = _slot_of(slots, hashes[position])
        if slots[slot, 0] == hashes[position]:
            return False
        slots[slot, 0], slots[slot, 1] = hashes[position], position + 1
    return True


@lean_kernel
def _find(slots: np.ndarray, hashes: np.ndarray, positions: np.ndarray) -> None:
    for place in range(len(hashes)):
        _fetch_ahead(slots, hashes, place)
        positions[place] = np.int64(slots[_slot_of(slots, hashes[place]), 1]) - 1


@lean_kernel
def _mark_generators(
    itemsets: Itemsets,
    keys: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    minimal: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """A subset may be missing here, so a match of the hash is confirmed by the items."""
    offsets, items, counts = itemsets
    for row in range(start, stop):
        size, rarer = offsets[row + 1] - offsets[row], True
        for removed in range(size if size > 1 else 0):
            hashed = hashes[row] ^ keys[items[offsets[row] + removed]]
            subset = np.int64(slots[_slot_of(slots, hashed), 1]) - 1
            rarer = (
                subset != _ABSENT and counts[subset] > counts[row] and offsets[subset + 1] - offsets[subset] == size - 1
            )
            for place in range(size - 1 if rarer else 0):
                rarer &= items[offsets[subset] + place] == items[offsets[row] + place + (place >= removed)]
            if not rarer:
                break
        minimal[row] = rarer
