"""The simple things that a recommender has to beat."""

import numpy as np

from goeswith.core.sparse import Sparse
from goeswith.data.dataset import Dataset
from goeswith.models.ranking.base import RankingModel


class Popular(RankingModel):
    """The same best sellers for everyone. An item's score is the share of baskets that hold it.

    >>> import goeswith as gw
    >>> gw.Popular().fit([["tea", "mug"], ["tea"]]).complete(["mug"]).rows()
    [('tea', 1.0, 1, 'model')]
    """

    def learn(self, data: Dataset) -> None:
        pass

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        return np.tile(self.popularity, (histories.n_rows, 1))

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        return np.zeros(len(history.columns))


class BuyAgain(RankingModel):
    """What the customer buys most often."""

    def learn(self, data: Dataset) -> None:
        self.histories = data.matrix("user")

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        scores = np.full((histories.n_rows, len(self.items)), -np.inf, np.float32)
        scores[histories.entry_rows(), histories.columns] = histories.values + self.popularity[histories.columns] / 2
        return scores
