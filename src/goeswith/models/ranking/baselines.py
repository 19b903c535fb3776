"""The simple things that a recommender has to beat."""

from functools import cached_property

import numpy as np

from goeswith.core.errors import check_number
from goeswith.core.sparse import Sparse
from goeswith.counts.product import Top, diagonal, top_product
from goeswith.data.dataset import Dataset
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.histories import check_half_life, purchases, recency


class Popular(RankingModel):
    """The same best sellers for everyone. An item's score is the share of baskets that hold it.

    With ``half_life``, a basket counts half as much for each such number of days that it is older than the latest.

    >>> import goeswith as gw
    >>> gw.Popular().fit([["tea", "mug"], ["tea"]]).complete(["mug"]).rows()
    [('tea', 1.0, 1, 'model')]
    """

    def __init__(self, half_life: float | None = None) -> None:
        self.half_life = check_half_life(half_life)

    def learn(self, data: Dataset) -> None:
        if self.half_life is not None:
            self.popularity = recent_shares(data, self.half_life)

    def learn_counts(self, counts: Sparse, totals: np.ndarray) -> None:
        if self.half_life is not None:
            super().learn_counts(counts, totals)

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        return np.tile(self.popularity, (histories.n_rows, 1))

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        return np.zeros(len(history.columns))


class BuyAgain(RankingModel):
    """What each customer buys most often. It is the baseline to beat with ``repeats=True``.

    An item's score is the number of the customer's baskets that held it, times its popularity to the power
    ``popularity_power``, which by default only breaks ties. With ``half_life``, a basket counts half as much for each
    such number of days that it is older than the latest. Without repeats the model has only popular items to offer.

    >>> import goeswith as gw, polars as pl
    >>> orders = pl.DataFrame({"basket": [1, 1, 2], "user": "ann", "item": ["mug", "tea", "tea"]})
    >>> gw.BuyAgain().fit(orders).recommend("ann", repeats=True)["item"].to_list()
    ['tea', 'mug']
    """

    appeal: np.ndarray
    """What each item's count of purchases is multiplied by."""

    def __init__(self, half_life: float | None = None, popularity_power: float = 1e-4) -> None:
        self.half_life = check_half_life(half_life)
        self.popularity_power = check_number("popularity_power", popularity_power, 0, 1)

    def learn(self, data: Dataset) -> None:
        self.histories = purchases(data, self.half_life)
        self.popularity = recent_shares(data, self.half_life)
        self.appeal = (self.popularity / self.popularity.max()) ** np.float32(self.popularity_power)

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        scores = np.full((histories.n_rows, len(self.items)), -np.inf, np.float32)
        scores[histories.entry_rows(), histories.columns] = histories.values * self.appeal[histories.columns]
        return scores

    def best(self, histories: Sparse, users: np.ndarray, k: int, skip: Sparse, allowed: np.ndarray) -> Top:
        return top_product(histories, self._itself, k, skip, allowed)

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        return history.values * (history.columns == item) * self.appeal[item]

    @cached_property
    def _itself(self) -> Sparse:
        return diagonal(self.appeal)


def recent_shares(data: Dataset, half_life: float | None) -> np.ndarray:
    """The share of baskets that hold each item, with each basket weighed by its `recency`."""
    weights = recency(data, half_life)
    basket_weights = np.zeros(data.n_baskets, np.float32)
    np.maximum.at(basket_weights, data.column("basket"), weights)
    return (np.bincount(data.column("item"), weights) / basket_weights.sum(dtype=np.float64)).astype(np.float32)
