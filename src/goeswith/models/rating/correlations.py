"""Each item's nearest items, by the cosine of their ratings over the users who rated both."""

import numpy as np

from goeswith.core.jit import inline, kernel
from goeswith.core.memory import require
from goeswith.core.sparse import Sparse, offsets_of
from goeswith.core.threads import run_tasks, spans
from goeswith.counts.product import select

_ITEMS_PER_TASK = 64
_PRODUCT, _OWN_SQUARES, _OTHER_SQUARES, _COMMON = range(4)


def nearest_items(ratings: Sparse, keep: int | None, shrinkage: float, min_common: int) -> Sparse:
    """Items by items: the ``keep`` largest positive similarities of each item, largest first."""
    raters, n_items = ratings.transposed(), ratings.n_columns
    meetings = np.add.reduceat(ratings.row_sizes()[raters.columns] - 1, raters.offsets[:-1])
    room = np.minimum(meetings // min_common, min(keep or n_items, n_items))
    require(16 * room.sum(), f"Keeping up to {room.sum():,} similarities", "Lower neighbors, or raise min_common.")

    def work(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sizes = room[slice(*span)].copy()
        neighbors, similarities = np.empty(sizes.sum(), np.int32), np.empty(sizes.sum(), np.float32)
        scratch = np.zeros((n_items, 4), np.float32), np.empty(n_items + 1, np.int32), np.empty(n_items, np.float32)
        _nearest(raters, ratings, span[0], meetings, shrinkage, min_common, *scratch, sizes, neighbors, similarities)
        return sizes, neighbors[: sizes.sum()].copy(), similarities[: sizes.sum()].copy()

    # Clearing the scratch arrays costs as much as an item does, so a large catalogue gets longer tasks.
    pieces = run_tasks(work, spans(n_items, max(_ITEMS_PER_TASK, n_items // 500)), "Comparing items")
    sizes, neighbors, similarities = map(np.concatenate, zip(*pieces, strict=True))
    return Sparse(offsets_of(sizes), neighbors, similarities, n_items)


@kernel
def _nearest(
    raters: Sparse,
    ratings: Sparse,
    first: int,
    meetings: np.ndarray,
    shrinkage: float,
    min_common: int,
    sums: np.ndarray,
    candidates: np.ndarray,
    values: np.ndarray,
    sizes: np.ndarray,
    neighbors: np.ndarray,
    similarities: np.ndarray,
) -> None:
    """Write the neighbours of the items from ``first`` on, end to end. ``sizes`` holds the room for each, then the use.

    This is a row of the sparse product, with four sums for each other item side by side in one cache line.
    """
    filled = 0
    for item in range(first, first + len(sizes)):
        _add_up(raters, ratings, item, sums)
        sums[item, _COMMON] = 0
        count = _met(raters, ratings, item, meetings[item] > len(sums), sums, candidates)
        kept = 0
        for place in range(count):
            other = np.uint32(candidates[place])
            candidates[kept], values[kept] = other, _similarity(sums, other, shrinkage)
            kept += (values[kept] > 0) & (abs(sums[other, _COMMON]) >= min_common)
            _clear(sums, other)
        _clear(sums, np.uint32(item))
        stop = filled + min(kept, sizes[item - first])
        select(candidates, values, kept, 0.0, neighbors[filled:stop], similarities[filled:stop])
        sizes[item - first], filled = stop - filled, stop


@inline
def _add_up(raters: Sparse, ratings: Sparse, item: int, sums: np.ndarray) -> None:
    for entry in range(raters.offsets[item], raters.offsets[item + 1]):
        user, own = raters.columns[entry], raters.values[entry]
        for other_entry in range(np.uint64(ratings.offsets[user]), np.uint64(ratings.offsets[user + 1])):
            other, rating = np.uint32(ratings.columns[other_entry]), ratings.values[other_entry]
            sums[other, _PRODUCT] += own * rating
            sums[other, _OWN_SQUARES] += own * own
            sums[other, _OTHER_SQUARES] += rating * rating
            sums[other, _COMMON] += np.float32(1)


@inline
def _met(raters: Sparse, ratings: Sparse, item: int, many: bool, sums: np.ndarray, candidates: np.ndarray) -> int:
    """List the items with a common rater: by a scan if there may be ``many``, and else by retracing the additions."""
    count = 0
    if many:
        for other in range(len(sums)):
            candidates[count] = other
            count += sums[other, _COMMON] > 0
        return count
    for entry in range(raters.offsets[item], raters.offsets[item + 1]):
        user = raters.columns[entry]
        for other_entry in range(np.uint64(ratings.offsets[user]), np.uint64(ratings.offsets[user + 1])):
            candidates[count] = other = ratings.columns[other_entry]
            count += sums[other, _COMMON] > 0
            sums[other, _COMMON] = -abs(sums[other, _COMMON])  # the sign marks it as listed
    return count


@inline
def _similarity(sums: np.ndarray, other: np.uint32, shrinkage: float) -> float:
    common = abs(sums[other, _COMMON])
    cosine = sums[other, _PRODUCT] / np.sqrt(float(sums[other, _OWN_SQUARES]) * sums[other, _OTHER_SQUARES])
    return cosine * (common - 1) / (common - 1 + shrinkage) if shrinkage else cosine


@inline
def _clear(sums: np.ndarray, item: np.uint32) -> None:
    for place in range(4):
        sums[item, place] = 0
