"""EASE: the linear map that best rebuilds each item of a history from the others."""

from collections.abc import Iterable

import numpy as np

from goeswith.core.errors import InputError, check_count, check_number
from goeswith.core.jit import kernel
from goeswith.core.memory import require
from goeswith.core.sparse import Sparse
from goeswith.counts.product import Top, dense_product, top_product
from goeswith.data.dataset import Dataset
from goeswith.models.dense import add_products
from goeswith.models.ranking import blocks
from goeswith.models.ranking.cost import Cost
from goeswith.models.ranking.divisible import DivisibleModel, Part
from goeswith.models.ranking.gram import gram_rows, solve, solve_memory, user_weights
from goeswith.models.ranking.histories import with_guests

_OPERATIONS_PER_ADDITION = 40
_WAYS_OUT = "Solve it in parts with EASE(block=2048), drop rare items, or use RP3beta."


class EASE(DivisibleModel):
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
            self.weights = self._solve(gram_rows(histories, weights, np.arange(n_items), "Counting pairs"))

    def part_size(self, n_items: int) -> int:
        return 4 * n_items

    def part(self, histories: Sparse, totals: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The rows of ``items`` in the Gram matrix, before `user_weights` are scaled."""
        return gram_rows(histories, user_weights(histories.row_sizes(), self.user_damping, scaled=False), items)

    def learn_parts(self, parts: Iterable[Part], totals: np.ndarray, n_histories: int) -> None:
        n_items, n_entries = len(totals), float(totals.sum())
        if self.block is not None and n_items > self.block:
            raise InputError("EASE with block= trains on one machine only. Leave block out, or use RP3beta.")
        require(solve_memory(n_items), f"EASE on {n_items:,} items", "Drop rare items, or use RP3beta.")
        gram = np.empty((n_items, n_items), np.float32)
        for items, rows in parts:
            gram[items] = rows
        gram *= np.float32(n_entries / gram.trace(dtype=float))
        self._set_penalty(n_histories, n_entries)
        self.weights = self._solve(gram)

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


@kernel
def _blank_empty_rows(scores: np.ndarray) -> None:
    """A row of zeros comes from items that go with nothing. The model has no opinion there, and says so with -inf."""
    for row in scores:
        column = 0
        while column < len(row) and row[column] == 0:
            column += 1
        if column == len(row):
            row[:] = -np.inf
