"""Sparse weights for `EASE` on a catalogue too large to invert whole.

An item's weight on another is near zero unless the two share users. So the catalogue is cut into groups of related
items, and each group takes its weights from an exact solve among the items closest to it. The idea of local solves is
from Steck, "Markov Random Fields for Collaborative Filtering" (2019).
"""

from collections.abc import Callable, Iterator

import numpy as np

from goeswith.core.progress import progress
from goeswith.core.sparse import Sparse
from goeswith.counts.product import NONE, dense_product, top_scores
from goeswith.models.ranking.gram import gram_rows

GROUP_SHARE = 4
"""One item in this many of a block gets its weights there. The rest are context."""
KEPT = 200
"""The weights kept for each item, largest in size first."""


def blocked_weights(
    histories: Sparse, weights: np.ndarray, block: int, solve: Callable[[np.ndarray], np.ndarray]
) -> Sparse:
    """Items by items, from solves among ``block`` items at a time. ``solve`` turns a Gram matrix into weights."""
    n_items, kept = histories.n_columns, min(KEPT, block)
    holders = histories.transposed()
    sources, values = np.zeros((n_items, kept), np.int32), np.zeros((n_items, kept), np.float32)
    done = 0
    with progress("Fitting EASE", n_items) as report:
        for group, members in _blocks(histories, holders, block):
            solved = solve(gram_rows(holders.take(members).transposed(), weights, np.arange(len(members))))
            into_group = np.ascontiguousarray(solved[:, : len(group)].T)
            largest = top_scores(np.abs(into_group), kept).columns
            sources[group], values[group] = members[largest], np.take_along_axis(into_group, largest, axis=1)
            report(done := done + len(group))
    offsets = np.arange(n_items + 1) * kept
    return Sparse(offsets, sources.ravel(), values.ravel(), n_items).transposed()


def _blocks(histories: Sparse, holders: Sparse, block: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each group, and the ``block`` members of its solve, which start with the group. Every item is in one group."""
    counts = holders.row_sizes()
    per_user = (1 / np.maximum(histories.row_sizes(), 1)).astype(np.float32)
    per_item = (1 / np.maximum(counts, 1)).astype(np.float32)

    def walk(shares: np.ndarray) -> np.ndarray:
        """Where a random walk from item to user to item leads."""
        return _times(_times(shares * per_item, holders) * per_user, histories)

    waiting = np.ones(len(counts), np.bool_)
    while waiting.any():
        start = np.zeros(len(counts), np.float32)
        start[np.where(waiting, counts, -1).argmax()] = 1
        near = walk(start)
        group = _best((start + near + walk(near)) * per_item, max(block // GROUP_SHARE, 1), waiting)
        waiting[group] = False
        inside = np.zeros(len(counts), np.float32)
        inside[group] = 1
        yield group, np.concatenate([group, _best(walk(inside), block - len(group), inside == 0)])


def _times(vector: np.ndarray, matrix: Sparse) -> np.ndarray:
    used = np.flatnonzero(vector).astype(np.int32)
    return dense_product(Sparse(np.array([0, len(used)]), used, vector[used], len(vector)), matrix)[0]


def _best(scores: np.ndarray, count: int, allowed: np.ndarray) -> np.ndarray:
    columns = top_scores(scores[None], count, allowed=allowed).columns[0]
    return columns[columns != NONE]
