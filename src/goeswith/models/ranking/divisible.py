"""Models whose fit divides by item, so that a cluster can share it out."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from goeswith.core.sparse import Sparse
from goeswith.data.ids import Ids
from goeswith.models.ranking.base import RankingModel

Part = tuple[np.ndarray, Any]
"""Some item codes, and what `DivisibleModel.part` made for them."""


class DivisibleModel(RankingModel):
    """What such a model learns of an item comes from the histories that hold it, and from every item's total.

    A history is a user's items, or a guest's basket. ``totals`` is the number of histories that hold each item.
    """

    def part(self, histories: Sparse, totals: np.ndarray, items: np.ndarray) -> Any:
        """The work for ``items``, given at least the whole of every history that holds one. It needs no fit."""
        raise NotImplementedError

    def part_size(self, n_items: int) -> int:
        """The bytes that `part` gives for each item."""
        raise NotImplementedError

    def learn_parts(self, parts: Iterable[Part], totals: np.ndarray, n_histories: int) -> None:
        """`learn` from parts that cover every item once."""
        raise NotImplementedError

    def fit_parts(
        self,
        items: Ids,
        popularity: np.ndarray,
        users: Ids,
        histories: Sparse,
        parts: Iterable[Part],
        totals: np.ndarray,
        n_histories: int,
    ) -> Self:
        """`fit` from parts. ``users`` and their ``histories`` are only kept to be served, and may be empty."""
        with self._fitting():
            self.items, self.users, self.names = items, users, None
            self.popularity, self.histories = popularity.astype(np.float32), histories
            self.learn_parts(parts, totals, n_histories)
        return self
