"""Models that keep a few neighbours of each item, and score a history by summing the weights of its neighbours.

Each fits in three steps: a weight for each user, the weighted counts of the users who have both of two items, and a
similarity made from those counts.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from goeswith.core.errors import check_choice, check_count, check_number
from goeswith.core.jit import kernel
from goeswith.core.memory import require
from goeswith.core.sparse import Sparse
from goeswith.counts.product import (
    Top,
    accumulate,
    collect,
    dense_product,
    for_rows,
    shortlist,
    top_product,
    workspace,
)
from goeswith.data.dataset import Dataset
from goeswith.models.ranking.cost import Cost
from goeswith.models.ranking.divisible import DivisibleModel, Part
from goeswith.models.ranking.histories import between, check_days, purchases, with_guests

_BM25_SATURATION, _BM25_LENGTH_SHARE = 1.2, 0.75
_BYTES_PER_NEIGHBOR = 25
_WORK_PER_ADDITION, _WORK_PER_NEIGHBOR = 40, 3_000
_ITEMS_PER_TASK = 64


class Divisor(NamedTuple):
    """What turns the count of a pair into a similarity: ``own[a] * other[b] + shrinkage`` divides it.

    With ``union``, the number of rows that hold either item takes the product's place: ``own[a] + other[b] - count``.
    """

    own: np.ndarray
    other: np.ndarray
    shrinkage: float = 0.0
    union: bool = False


class NeighborModel(DivisibleModel):
    """What `ItemKNN` and `RP3beta` share. Each supplies `row_weights` and `divisor`."""

    k: int
    half_life: float | None
    weights: Sparse
    """What each item in a history (a row) adds to the score of each candidate (a column)."""

    def row_weights(self, sizes: np.ndarray, n_items: int) -> np.ndarray:
        """What a user, or a guest's basket, with each of these numbers of distinct items adds to a pair's count."""
        raise NotImplementedError

    def divisor(self, totals: np.ndarray) -> Divisor:
        """The similarity, given how many rows hold each item. ``own`` is for an item, ``other`` for its neighbour."""
        raise NotImplementedError

    def keep(self, nearest: Sparse) -> None:
        """Set `weights`, given a row of neighbours for each item."""
        self.weights = nearest

    def cost(self, histories: Sparse) -> Cost:
        """The memory and work of a fit on these histories."""
        additions = float(np.square(histories.row_sizes(), dtype=float).sum())
        kept = histories.n_columns * min(self.k, histories.n_columns)
        return Cost(_BYTES_PER_NEIGHBOR * kept, _WORK_PER_ADDITION * additions + _WORK_PER_NEIGHBOR * kept)

    def learn(self, data: Dataset) -> None:
        rows = with_guests(self.histories, data)
        self._require_memory(data.n_items)
        self.keep(self.part(rows, rows.column_sizes(), np.arange(data.n_items)).to_sparse(data.n_items))
        if self.half_life is not None:
            self.histories = purchases(data, self.half_life)

    def part_size(self, n_items: int) -> int:
        return 8 * min(self.k, n_items)

    def part(self, histories: Sparse, totals: np.ndarray, items: np.ndarray) -> Top:
        """The nearest neighbours of each of ``items``."""
        holders, ones = histories.transposed(), histories._replace(values=np.empty(0, np.float32))
        weights = self.row_weights(histories.row_sizes(), len(totals)).astype(np.float32)
        holders = holders._replace(values=weights[holders.columns])
        own, other, shrinkage, union = self.divisor(totals.astype(np.float64))
        divisor = Divisor(own.astype(np.float32), other.astype(np.float32), float(shrinkage), union)
        top = Top.allocate(len(items), min(self.k, len(totals)))

        def work(start: int, stop: int) -> None:
            best = top.columns[start:stop], top.scores[start:stop]
            _nearest(holders, ones, items[start:stop], divisor, *workspace(len(totals)), *best)

        for_rows(work, len(items), f"Fitting {type(self).__name__}", _ITEMS_PER_TASK)
        return top

    def learn_parts(self, parts: Iterable[Part], totals: np.ndarray, n_histories: int) -> None:
        self._require_memory(len(totals))
        top = Top.allocate(len(totals), min(self.k, len(totals)))
        for items, nearest in parts:
            top.columns[items], top.scores[items] = nearest
        self.keep(top.to_sparse(len(totals)))

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        scores = dense_product(histories, self.weights)
        return np.where(scores > 0, scores, np.float32(-np.inf))

    def best(self, histories: Sparse, users: np.ndarray, k: int, skip: Sparse, allowed: np.ndarray) -> Top:
        return top_product(histories, self.weights, k, skip, allowed, "Making lists")

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        rows = self.weights.take(history.columns)
        into_item = rows.columns == item
        return history.values * np.bincount(rows.entry_rows()[into_item], rows.values[into_item], rows.n_rows)

    def _require_memory(self, n_items: int) -> None:
        k = min(self.k, n_items)
        what = f"{type(self).__name__} with {k:,} neighbours for each of {n_items:,} items"
        require(_BYTES_PER_NEIGHBOR * n_items * k, what, "Lower k, or leave out the rarest items.")


class ItemKNN(NeighborModel):
    """Items that the same people choose (Deshpande and Karypis, 2004).

    A candidate's score is the sum of its similarities to the items of the history that are among its ``k`` nearest.
    ``similarity`` is ``cosine``, ``jaccard`` or ``bm25``; the last trusts a user with many items less. ``shrinkage``
    is added to the similarity's divisor, so that a pair of rare items needs more evidence. With ``half_life``, each
    purchase in a known user's history counts, and counts half as much for each such number of days of its age.

    >>> import goeswith as gw
    >>> model = gw.ItemKNN(similarity="jaccard").fit([["tea", "pot"], ["tea", "mug"], ["cake"]])
    >>> model.similar("pot", k=1).rows()
    [('tea', 0.5, 1, 'model')]
    """

    def __init__(
        self, k: int = 100, similarity: str = "cosine", shrinkage: float = 0.0, half_life: float | None = None
    ) -> None:
        self.k = check_count("k", k)
        self.similarity = check_choice("similarity", similarity, ("cosine", "jaccard", "bm25"))
        self.shrinkage = check_number("shrinkage", shrinkage, 0, 1e9)
        self.half_life = check_days("half_life", half_life)

    def row_weights(self, sizes: np.ndarray, n_items: int) -> np.ndarray:
        if self.similarity == "bm25":
            return np.log((n_items + 1) / (sizes + 0.5)) ** 2
        return np.ones(len(sizes))

    def divisor(self, totals: np.ndarray) -> Divisor:
        if self.similarity == "jaccard":
            return Divisor(totals, totals, self.shrinkage, union=True)
        if self.similarity == "cosine":
            return Divisor(np.sqrt(totals), np.sqrt(totals), self.shrinkage)
        lengths = 1 - _BM25_LENGTH_SHARE + _BM25_LENGTH_SHARE * totals / totals.mean()
        norms = (_BM25_SATURATION * lengths + 1) / (_BM25_SATURATION + 1)
        return Divisor(norms, norms, self.shrinkage)

    def keep(self, nearest: Sparse) -> None:
        self.weights = nearest.transposed()

    def similarities(self, item: int) -> np.ndarray:
        # An item's own nearest are its column of the weights. Its row holds the items to which it is near.
        similarities, own = super().similarities(item), between(self._nearest_to, item, item + 1)
        similarities[own.columns] = own.values
        return similarities

    @cached_property
    def _nearest_to(self) -> Sparse:
        return self.weights.transposed()


class RP3beta(NeighborModel):
    """A random walk from a history's items, through their other users, to those users' items (Paudel et al., 2016).

    The chance of each step is raised to the power ``alpha``, and the end is divided by its popularity to the power
    ``beta``, so a higher ``beta`` favours rarer items. Each item keeps the ``k`` that it most leads to.
    ``half_life`` is as in `ItemKNN`. On large, sparse catalogues this is often the best single model.

    >>> import goeswith as gw
    >>> gw.RP3beta().fit([["tea", "pot"], ["tea", "mug"], ["cake"]]).complete(["pot"], k=1)["item"].to_list()
    ['tea']
    """

    def __init__(self, k: int = 300, alpha: float = 0.7, beta: float = 0.4, half_life: float | None = None) -> None:
        self.k = check_count("k", k)
        self.alpha = check_number("alpha", alpha, 0, 2)
        self.beta = check_number("beta", beta, 0, 2)
        self.half_life = check_days("half_life", half_life)

    def row_weights(self, sizes: np.ndarray, n_items: int) -> np.ndarray:
        return sizes**-self.alpha

    def divisor(self, totals: np.ndarray) -> Divisor:
        return Divisor(totals**self.alpha, totals**self.beta)


@kernel
def _nearest(
    left: Sparse,
    right: Sparse,
    items: np.ndarray,
    divisor: Divisor,
    sums: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    best_columns: np.ndarray,
    best_scores: np.ndarray,
) -> None:
    """For each of ``items``: count its partners, divide as `Divisor` says, and keep the best."""
    own, other, shrinkage, union = divisor.own, divisor.other, np.float32(divisor.shrinkage), divisor.union
    for row, item in enumerate(items):
        work = accumulate(left, item, right, sums)
        sums[item] = 0
        count = collect(left, item, right, work, sums, columns, values)
        mine = own[item]
        for place in range(np.uint64(count)):
            theirs, together = other[np.uint32(columns[place])], values[place]
            values[place] = together / ((mine + theirs - together if union else mine * theirs) + shrinkage)
        shortlist(columns, values, count, 0.0, best_columns[row], best_scores[row])
