"""The simple things that a recommender has to beat."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from goeswith.core.errors import check_number
from goeswith.core.sparse import Sparse, tally
from goeswith.counts.product import Top, diagonal, top_product
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.divisible import DivisibleModel, Part
from goeswith.models.ranking.histories import check_days, purchases, recency

# Added to every item's counts, so that one with few sales is neither ruled out nor taken for a staple.
_FEWEST_SALES, _ONE_TIME_BUYERS = 0.05, 4


class Popular(DivisibleModel):
    """The same best sellers for everyone. An item's score is the share of baskets that hold it.

    With ``half_life``, a basket counts half as much for each such number of days that it is older than the latest.

    >>> import goeswith as gw
    >>> gw.Popular().fit([["tea", "mug"], ["tea"]]).complete(["mug"]).rows()
    [('tea', 1.0, 1, 'model')]
    """

    def __init__(self, half_life: float | None = None) -> None:
        self.half_life = check_days("half_life", half_life)

    def learn(self, data: Dataset) -> None:
        if self.half_life is not None:
            weights, baskets = recency(data, self.half_life), np.zeros(data.n_baskets, np.float32)
            np.maximum.at(baskets, data.column("basket"), weights)
            self.popularity = (np.bincount(data.column("item"), weights) / baskets.sum(dtype=float)).astype(np.float32)

    def learn_parts(self, parts: Iterable[Part], totals: np.ndarray, n_histories: int) -> None:
        """The popularity is all that this model needs, so the parts are never made."""

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        return np.tile(self.popularity, (histories.n_rows, 1))

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        return np.zeros(len(history.columns))


class BuyAgain(RankingModel):
    """What each customer buys most often. It is the baseline to beat with ``repeats=True``.

    An item's score is the number of the customer's baskets that held it, and popularity breaks ties. Without repeats
    the model has only popular items to offer. `goeswith.Auto` tunes the settings.

    Parameters
    ----------
    half_life
        The days over which one of the customer's baskets comes to count half as much.
    popularity_power
        The score is multiplied by the item's sales to known customers, to this power.
    trend
        The half-life of those sales, in days. A short one drops what is out of season or no longer sold.
    loyalty_power
        The score is multiplied by the item's purchases per buyer, to this power: tea is bought again, a teapot is not.

    >>> import goeswith as gw, polars as pl
    >>> orders = pl.DataFrame({"basket": [1, 1, 2], "user": "ann", "item": ["mug", "tea", "tea"]})
    >>> gw.BuyAgain().fit(orders).recommend("ann", repeats=True)["item"].to_list()
    ['tea', 'mug']
    """

    appeal: np.ndarray
    """What each item's count of purchases is multiplied by."""

    def __init__(
        self,
        half_life: float | None = None,
        popularity_power: float = 1e-4,
        trend: float | None = None,
        loyalty_power: float = 0.0,
    ) -> None:
        self.half_life = check_days("half_life", half_life)
        self.popularity_power = check_number("popularity_power", popularity_power, 0, 1)
        self.trend = check_days("trend", trend)
        self.loyalty_power = check_number("loyalty_power", loyalty_power, 0, 4)

    def learn(self, data: Dataset) -> None:
        self.histories = purchases(data, self.half_life)
        known = data.column("user") != UNKNOWN
        items, buyers = data.column("item")[known], self.histories.column_sizes()
        sales = np.bincount(items, recency(data, self.trend)[known], data.n_items) + _FEWEST_SALES
        loyalty = (tally(items, data.n_items) + _ONE_TIME_BUYERS) / (buyers + _ONE_TIME_BUYERS)
        self.appeal = ((sales / sales.max()) ** self.popularity_power * loyalty**self.loyalty_power).astype(np.float32)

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
