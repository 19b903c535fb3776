"""EASE: the linear map that best rebuilds each item of a history from the others."""

from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_count, check_number
from goeswith.core.jit import kernel
from goeswith.core.memory import require
from goeswith.core.sparse import Sparse
from goeswith.counts.product import Top, dense_product, top_product
from goeswith.data.dataset import Dataset
from goeswith.data.ids import Ids
from goeswith.models.dense import add_products
from goeswith.models.ranking import blocks
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.baselines import Popular
from goeswith.models.ranking.cost import Cost
from goeswith.models.ranking.gram import gram_matrix, solve, solve_memory, user_weights
from goeswith.models.ranking.histories import with_guests

_OPERATIONS_PER_ADDITION = 40
_WAYS_OUT = "Solve it in parts with EASE(block=2048), drop rare items, or use RP3beta."


class EASE(RankingModel):
    """One weight for each pair of items, in closed form. A score is the sum of the weights from a history's items.

    Fitting takes ``4 * items ** 2`` bytes and ``items ** 3`` operations, unless ``block`` is given.
    Steck, "Embarrassingly Shallow Autoencoders for Sparse Data" (2019).

    Parameters
    ----------
    regularization
        The penalty on squared weights, in users. By default it follows the size of the data; ``penalty`` then holds it.
    dropout
        From 0 up to 1: fit as if this share of each history were hidden, which adds a penalty that grows with the
        item's count (Steck 2020).
    user_damping
        A history counts for its size to the power of minus this, so that heavy users do not drown the rest.
    item_damping
        Each weight is multiplied by the count of its source over that of its target, to this power.
    block
        Solve among this many related items at a time, and keep each item's 200 largest weights. Memory and time then
        grow in step with the catalogue. A catalogue of up to ``block`` items is solved exactly.

    >>> import goeswith as gw
    >>> model = gw.EASE().fit([["tea", "pot"], ["tea", "pot"], ["coffee", "mug"]])
    >>> model.complete(["tea"], k=1)["item"].to_list()
    ['pot']
    """

    weights: np.ndarray | Sparse
    """Items by items: row ``i`` holds what item ``i`` adds to the score of each other item."""
    penalty: float
    """The regularization that was used."""

    def __init__(
        self,
        regularization: float | None = None,
        dropout: float = 0.0,
        user_damping: float = 0.0,
        item_damping: float = 0.0,
        block: int | None = None,
    ) -> None:
        self.regularization = None if regularization is None else check_number("regularization", regularization, 0)
        self.dropout = check_number("dropout", dropout, 0, 0.99)
        self.user_damping = check_number("user_damping", user_damping, 0, 2)
        self.item_damping = check_number("item_damping", item_damping, -1, 1)
        self.block = None if block is None else check_count("block", block, 2 * blocks.GROUP_SHARE)

    @staticmethod
    def usual_penalty(n_histories: int, n_items: int, n_entries: float) -> float:
        """The default ``regularization``: six times the geometric mean of a history's size and an item's count."""
        return 6 * n_entries / (n_histories * n_items) ** 0.5

    def cost(self, histories: Sparse) -> Cost:
        """The memory and work of a fit on these histories."""
        n_items, copies = histories.n_columns, 24.0 * len(histories.columns)
        counting = _OPERATIONS_PER_ADDITION * float(np.square(histories.row_sizes(), dtype=float).sum()) / 2
        if self.block is None or n_items <= self.block:
            return Cost(solve_memory(n_items) + copies, float(n_items) ** 3 + counting)
        memory = 2 * solve_memory(self.block) + 16 * blocks.KEPT * n_items + copies
        return Cost(memory, blocks.GROUP_SHARE * (float(n_items) * self.block**2 + counting))

    def learn(self, data: Dataset) -> None:
        histories = with_guests(self.histories, data)
        n_items = histories.n_columns
        blocked = self.block is not None and n_items > self.block
        require(self.cost(histories).memory, f"EASE on {n_items:,} items", "Lower block." if blocked else _WAYS_OUT)
        weights = user_weights(histories.row_sizes(), self.user_damping)
        self._set_penalty(histories.n_rows, len(histories.columns))
        if self.block is not None and blocked:
            self.weights = blocks.blocked_weights(histories, weights, self.block, self._solve)
        else:
            self.weights = self._solve(gram_matrix(histories, weights, "Counting pairs"))

    def fit_gram(self, gram: np.ndarray, items: Ids, n_histories: int) -> Self:
        """Fit from the co-occurrence counts of ``items`` in ``n_histories``, such as a cluster has summed.

        Only the lower triangle of ``gram`` is read, and a C-ordered float32 array becomes the weights, in place. The
        model completes baskets, and knows no user.
        """
        if gram.shape != (len(items), len(items)):
            raise InputError(f"The Gram matrix of {len(items):,} items cannot have the shape {gram.shape}.")
        if self.user_damping or self.block:
            raise InputError("user_damping and block need the histories themselves. Call fit, or leave them out.")
        with self._fitting():
            self.items, self.users, self.names = items, Ids(pl.Series("user", [], pl.String)), None
            self.popularity = (gram.diagonal() / n_histories).astype(np.float32)
            self.histories = Sparse.from_entries(*np.empty((3, 0), np.int32), (0, len(items)))
            self._set_penalty(n_histories, float(gram.trace(dtype=float)))
            self.weights = self._solve(np.require(gram, np.float32, "CW"))
        return self

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        if isinstance(self.weights, Sparse):
            scores = dense_product(histories, self.weights)
            return np.where(scores > 0, scores, np.float32(-np.inf))
        scores = np.zeros((histories.n_rows, len(self.items)), np.float32)
        add_products(histories, self.weights, scores)
        _blank_empty_rows(scores)
        return scores

    def best(self, histories: Sparse, users: np.ndarray, k: int, skip: Sparse, allowed: np.ndarray) -> Top:
        if isinstance(self.weights, Sparse):
            return top_product(histories, self.weights, k, skip, allowed, "Making lists")
        return super().best(histories, users, k, skip, allowed)

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        if not isinstance(self.weights, Sparse):
            return self.weights[history.columns, item]
        rows = self.weights.take(history.columns)
        return np.bincount(rows.entry_rows(), rows.values * (rows.columns == item), rows.n_rows)

    def _set_penalty(self, n_histories: int, n_entries: float) -> None:
        usual = self.usual_penalty(n_histories, len(self.items), n_entries)
        self.penalty = usual if self.regularization is None else self.regularization

    def _solve(self, gram: np.ndarray) -> np.ndarray:
        return solve(gram, self.penalty, self.dropout, self.item_damping, "Fitting EASE")

    @classmethod
    def fit_each(cls, models: Iterable["EASE"], data: Dataset) -> Iterator["EASE"]:
        """Fit the models one by one. Neighbours with the same ``user_damping`` share one count of the pairs.

        That count is held beside the weights, so this takes twice the memory of `fit`.
        """
        shared = Popular().fit(data)
        histories = with_guests(shared.histories, data)
        damping, gram = None, np.empty(0)
        for model in models:
            if model.block is not None:
                yield model.fit(data)
                continue
            matrices = 1 if damping is not None else 2
            require(matrices * model.cost(histories).memory, f"EASE on {data.n_items:,} items", _WAYS_OUT)
            if damping != model.user_damping:
                damping = model.user_damping
                gram = gram_matrix(histories, user_weights(histories.row_sizes(), damping), "Counting pairs")
            with model._fitting():
                vars(model).update(shared.state)
                model._set_penalty(histories.n_rows, len(histories.columns))
                model.weights = model._solve(gram.copy())
            yield model


@kernel
def _blank_empty_rows(scores: np.ndarray) -> None:
    """A row of zeros comes from items that go with nothing. The model has no opinion there, and says so with -inf."""
    for row in scores:
        column = 0
        while column < len(row) and row[column] == 0:
            column += 1
        if column == len(row):
            row[:] = -np.inf
