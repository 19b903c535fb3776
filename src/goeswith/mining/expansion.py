"""Writing out the itemsets that the search's records stand for, most frequent first."""

from typing import NamedTuple

import numpy as np
from numba import int64

from goeswith.core.bits import prefetch
from goeswith.core.jit import inline, lean_kernel
from goeswith.core.sparse import offsets_of
from goeswith.core.threads import run_tasks, run_watched, thread_count
from goeswith.mining.state import HEADER, family_size

_MAX_PARTS = 8


class Itemsets(NamedTuple):
    """Itemset ``i`` is ``items[offsets[i]:offsets[i + 1]]``, ascending, and is in ``counts[i]`` baskets."""

    offsets: np.ndarray
    items: np.ndarray
    counts: np.ndarray

    def take(self, rows: np.ndarray) -> "Itemsets":
        starts = self.offsets[rows]
        sizes = self.offsets[rows + 1] - starts
        offsets = offsets_of(sizes)
        entries = np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])
        return Itemsets(offsets, self.items[entries], self.counts[rows])


class Expansion:
    """Records, and how many itemsets and items they stand for at each count.

    ``max_sizes[count]`` is the largest itemset to write of that count, so 0 leaves the count out.
    """

    def __init__(self, records: list[np.ndarray], max_sizes: np.ndarray) -> None:
        self._records, self._max_sizes = records, max_sizes
        n_parts = min(thread_count(), _MAX_PARTS, 1 + sum(map(len, records)) // 100_000)
        self._parts = np.array_split(np.arange(len(records)), n_parts)
        self._sizes = np.zeros((n_parts, len(max_sizes), 2))
        run_tasks(self._measure, range(n_parts))
        self.rows, self.values = self._sizes.sum(axis=0).T

    def itemsets(self, labels: np.ndarray) -> Itemsets:
        """Write the itemsets, with ``labels[code]`` for each item."""
        n_rows = int(self.rows.sum())
        itemsets = Itemsets(
            np.zeros(n_rows + 1, np.int64), np.empty(int(self.values.sum()), labels.dtype), np.empty(n_rows, np.int64)
        )
        # Turn the sizes into the places where each part writes: by descending count, and then by part.
        used = np.flatnonzero(self.rows)[::-1]
        sizes = self._sizes[:, used].transpose(1, 0, 2).astype(np.int64)
        cursors = np.empty(self._sizes.shape, np.int64)
        cursors[:, used] = (sizes.reshape(-1, 2).cumsum(axis=0).reshape(sizes.shape) - sizes).transpose(1, 0, 2)
        stopped = np.zeros(1, np.bool_)

        def write(part: int) -> None:
            ordered = np.empty(len(labels), np.uint32)
            for task in self._parts[part]:
                _write(self._records[task], self._max_sizes, labels, ordered, cursors[part], itemsets, stopped)

        if n_rows < 1_000_000:
            run_tasks(write, range(len(self._parts)))
        else:
            run_watched(lambda: run_tasks(write, range(len(self._parts))), lambda: None, lambda: stopped.fill(True))
        return itemsets

    def _measure(self, part: int) -> None:
        for task in self._parts[part]:
            _measure(self._records[task], self._max_sizes, self._sizes[part])


@lean_kernel
def _measure(records: np.ndarray, max_sizes: np.ndarray, sizes: np.ndarray) -> None:
    start = 0
    while start < len(records):
        count, n_base, n_optional = records[start], int64(records[start + 1]), int64(records[start + 2])
        rows, values = family_size(n_base, n_optional, max_sizes[count])
        sizes[count, 0] += rows
        sizes[count, 1] += values
        start += HEADER + n_base + n_optional


@lean_kernel
def _write(
    records: np.ndarray,
    max_sizes: np.ndarray,
    labels: np.ndarray,
    ordered: np.ndarray,
    cursors: np.ndarray,
    out: Itemsets,
    stopped: np.ndarray,
) -> None:
    """Write each family at the cursors of its count: first the base, then the itemsets with one more item, and so on.

    Those with one more item are copies of the last batch with an optional item put in. Optional items ascend, so each
    goes into the first ``choices`` itemsets of that batch, which are the ones made only of the items before it.
    """
    start = 0
    while start < len(records):
        count, n_base, n_optional = records[start], int64(records[start + 1]), int64(records[start + 2])
        base_start, start = start + HEADER, start + HEADER + n_base + n_optional
        if n_base > max_sizes[count]:
            continue
        row, batch = cursors[count, 0], cursors[count, 1]
        for place in range(base_start, base_start + n_base):
            code = records[np.uint64(place)]
            out.items[np.uint64(batch + _count_below(records, base_start, n_base, code))] = labels[code]
        for place in range(base_start + n_base, start):
            code = records[np.uint64(place)]
            ordered[np.uint64(_count_below(records, base_start + n_base, n_optional, code))] = code
        end = batch + n_base
        out.counts[row], out.offsets[row + 1] = count, end
        row += 1
        for taken in range(min(n_optional, max_sizes[count] - n_base)):
            size, next_batch, choices = n_base + taken, end, 1
            for optional in range(taken, n_optional):
                if stopped[0]:
                    return
                code = ordered[optional]
                gap = taken + _count_below(records, base_start, n_base, code)
                for choice in range(choices):
                    _copy_around(out.items, batch + choice * size, size, end, gap, labels[code])
                    end += size + 1
                    out.counts[np.uint64(row)], out.offsets[np.uint64(row + 1)] = count, end
                    row += 1
                choices = choices * (optional + 1) // (optional + 1 - taken) if taken else 1
            batch = next_batch
        cursors[count, 0], cursors[count, 1] = row, end
        # The processor cannot foresee writes that take turns among so many places.
        for line in range(1, 5):
            prefetch(out.items, end + line * 64 // out.items.itemsize)
        prefetch(out.offsets, row + 8)
        prefetch(out.counts, row + 8)


@inline
def _count_below(codes: np.ndarray, start: int, size: int, code: int) -> int:
    below = 0
    for place in range(np.uint64(start), np.uint64(start + size)):
        below += codes[place] < code
    return below


@inline
def _copy_around(items: np.ndarray, source: int, size: int, target: int, gap: int, label: int) -> None:
    for place in range(size):
        items[np.uint64(target + place + (place >= gap))] = items[np.uint64(source + place)]
    items[np.uint64(target + gap)] = label
