"""Splitting itemsets into the two sides of rules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, pairwise
from math import comb
from typing import NamedTuple

import numpy as np
from numba import int64

from goeswith.core import memory
from goeswith.core.bits import trailing_zeros
from goeswith.core.errors import LimitError
from goeswith.core.jit import lean_kernel
from goeswith.core.sparse import offsets_of
from goeswith.core.threads import run_tasks, spans
from goeswith.mining.expansion import Itemsets
from goeswith.mining.table import PIECE, Index, item_keys, subset_hashes

_WAYS_OUT = "Raise min_count, min_support or min_confidence, set max_size, or ask for the top= rules only."
_RULE_BYTES = 120

SubsetCounter = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Given rows of itemsets, masks of the items to keep and masks of the rest, the baskets that hold the kept items."""


class Splits(NamedTuple):
    """Rules, as four uint32 arrays: each one's itemset, a mask of places in it for each side, and a count."""

    rows: np.ndarray
    left: np.ndarray
    right: np.ndarray
    left_counts: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "Splits":
        return Splits(*(column[chosen] for column in self))


@dataclass(frozen=True)
class Splitter:
    """Finds the splits of itemsets that are confident enough."""

    itemsets: Itemsets
    count_subsets: SubsetCounter
    may_follow: np.ndarray
    """A mask of the items that may be in a consequent."""
    min_confidence: float
    max_consequent: int

    def splits(self, piece: int = PIECE) -> Splits:
        """Every such split, in the order of the itemsets. A task tries about ``piece`` of them."""
        sizes: list[int] = []
        mean_size = len(self.itemsets.items) / max(len(self.itemsets.counts), 1)

        def split(span: tuple[int, int]) -> Splits:
            levels = []
            for level in self._levels(*span):
                levels.append(level)
                sizes.append(len(level.rows))
            if len(sizes) % 64 == 0 or span[1] == len(self.itemsets.counts) or self.max_consequent > 1:
                total = sum(sizes)
                memory.require(total * (_RULE_BYTES + 8 * mean_size), f"A table of at least {total:,} rules", _WAYS_OUT)
            if len(levels) == 1:
                return levels[0]
            joined = _joined(levels)
            return joined.take(np.argsort(joined.rows, kind="stable"))

        return _joined(run_tasks(split, self._spans(piece), "Making rules"))

    def _spans(self, piece: int) -> list[tuple[int, int]]:
        work = self.itemsets.offsets
        if self.max_consequent > 1:
            sizes = np.diff(work)
            ways = [sum(comb(size, taken) for taken in range(min(size, self.max_consequent + 1))) for size in range(33)]
            work = offsets_of(np.array(ways)[sizes])
        cuts = np.searchsorted(work, np.arange(0, work[-1], piece))
        return list(pairwise(np.unique([*cuts, len(work) - 1]).tolist()))

    def _levels(self, start: int, stop: int) -> Iterator[Splits]:
        """Move one more item to the right at each level. That never raises the confidence, so failures are final."""
        sizes = np.diff(self.itemsets.offsets[start : stop + 1])
        if sizes.max() > 32:
            raise LimitError(f"A rule may hold at most 32 items. {_WAYS_OUT}")
        rows, right = np.arange(start, stop, dtype=np.uint32), np.zeros(stop - start, np.uint32)
        level = Splits(rows, ((1 << sizes) - 1).astype(np.uint32), right, right)
        for _ in range(min(self.max_consequent, max(sizes.max() - 1, 1))):
            wider = Splits(*np.empty((4, int(np.bitwise_count(level.left).sum())), np.uint32))
            wider = wider.take(slice(_widen(self.itemsets, self.may_follow, level, wider)))
            wider.left_counts[:] = self.count_subsets(wider.rows, wider.left, wider.right)
            level = wider.take(slice(_keep_confident(wider, self.itemsets.counts, self.min_confidence)))
            yield level


def subsets(
    itemsets: Itemsets, rows: np.ndarray, masks: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ``(offsets, labels)`` of the items of each row whose places are set in its mask."""
    pieces = spans(len(rows), PIECE)
    sizes = run_tasks(lambda span: np.bitwise_count(masks[slice(*span)]).sum(dtype=np.int64), pieces)
    starts = offsets_of(np.array(sizes, np.int64))
    offsets, values = np.zeros(len(rows) + 1, np.int64), np.empty(starts[-1], labels.dtype)
    run_tasks(
        lambda piece: _pick(itemsets, rows, masks, labels, *pieces[piece], starts[piece], offsets, values),
        range(len(pieces)),
    )
    return offsets, values


def places_of(itemsets: Itemsets, items: np.ndarray) -> np.ndarray:
    """For each itemset, a mask of the places that hold one of the ``items`` in a mask."""
    places = np.arange(len(itemsets.items)) - np.repeat(itemsets.offsets[:-1], np.diff(itemsets.offsets))
    return np.diff(offsets_of(items[itemsets.items].astype(np.int64) << places)[itemsets.offsets]).astype(np.uint32)


def improvements(itemsets: Itemsets, splits: Splits, base_rates: np.ndarray, n_items: int) -> np.ndarray:
    """Each rule's confidence less that of its best simplification (Bayardo, Agrawal and Gunopulos 2000).

    A simplification drops items from the antecedent. With none left, its confidence is the consequent's ``base_rates``.
    Every simplification with an antecedent must be among the ``splits``.
    """
    rows, left, right, left_counts = splits
    for seed in count():
        left_keys, right_keys = item_keys(2 * n_items, seed).reshape(2, -1)
        hashes = subset_hashes(itemsets, rows, left, left_keys) ^ subset_hashes(itemsets, rows, right, right_keys)
        if (index := Index(hashes)).distinct:
            break
    confidence, best_simpler, sizes = itemsets.counts[rows] / left_counts, base_rates.copy(), np.bitwise_count(left)

    def look_down(rules: np.ndarray) -> None:
        remaining = left[rules]
        while remaining.any():
            dropped = remaining & -remaining
            simpler = index.find(hashes[rules] ^ subset_hashes(itemsets, rows[rules], dropped, left_keys))
            best_simpler[rules] = np.maximum.reduce([best_simpler[rules], best_simpler[simpler], confidence[simpler]])
            remaining ^= dropped

    for size in range(2, int(sizes.max(initial=0)) + 1):
        rules = np.flatnonzero(sizes == size)
        run_tasks(look_down, [rules[slice(*span)] for span in spans(len(rules), PIECE)])
    return confidence - best_simpler


def _joined(parts: list[Splits]) -> Splits:
    starts = offsets_of(np.array([len(part.rows) for part in parts], np.int64))
    joined = np.empty((4, starts[-1]), np.uint32)

    def copy(place: int) -> None:
        for column, values in zip(joined, parts[place], strict=True):
            column[starts[place] : starts[place + 1]] = values

    run_tasks(copy, range(len(parts)))
    return Splits(*joined)


@lean_kernel
def _widen(itemsets: Itemsets, may_follow: np.ndarray, splits: Splits, wider: Splits) -> int:
    """Move, in every way, one item that is later than all of the consequent over to it. Returns how many ways."""
    size = np.uint64(0)
    for split in range(len(splits.rows)):
        row, left, right = splits.rows[split], int64(splits.left[split]), int64(splits.right[split])
        movable = left if left & (left - 1) else 0
        while movable:
            moved = movable & -movable
            item = itemsets.items[np.uint64(itemsets.offsets[row] + trailing_zeros(moved))]
            wider.rows[size], wider.left[size], wider.right[size] = row, left ^ moved, right | moved
            size += np.uint64((moved > right) & may_follow[item])
            movable ^= moved
    return int64(size)


@lean_kernel
def _keep_confident(splits: Splits, counts: np.ndarray, min_confidence: float) -> int:
    """Close up, in place, the splits that pass. A quotient that equals the threshold rounds to the same float."""
    rows, left, right, left_counts = splits
    size = np.uint64(0)
    for split in range(len(rows)):
        confident = counts[rows[split]] / left_counts[split] >= min_confidence
        rows[size], left[size], right[size], left_counts[size] = (
            rows[split],
            left[split],
            right[split],
            left_counts[split],
        )
        size += np.uint64(confident)
    return int64(size)


@lean_kernel
def _pick(
    itemsets: Itemsets,
    rows: np.ndarray,
    masks: np.ndarray,
    labels: np.ndarray,
    start: int,
    stop: int,
    filled: int,
    offsets: np.ndarray,
    values: np.ndarray,
) -> None:
    for split in range(np.uint64(start), np.uint64(stop)):
        first, mask = itemsets.offsets[rows[split]], int64(masks[split])
        while mask:
            values[np.uint64(filled)] = labels[itemsets.items[np.uint64(first + trailing_zeros(mask))]]
            filled += 1
            mask &= mask - 1
        offsets[split + np.uint64(1)] = filled
