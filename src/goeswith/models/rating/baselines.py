"""The two models that any rating model has to beat."""

import numpy as np

from goeswith.core.errors import check_count, check_number
from goeswith.core.jit import kernel
from goeswith.core.sparse import Sparse
from goeswith.data.dataset import Dataset
from goeswith.models.logistic import uniform
from goeswith.models.rating.base import RatingModel
from goeswith.models.rating.offsets import Offsets
from goeswith.models.rating.pairs import Pairs


class Biases(RatingModel):
    """The mean rating, plus an offset for the user and one for the item (Koren 2010).

    An offset is shrunk as if there were ``shrinkage`` more ratings that show none. By default that number is learned,
    for users and for items, from how much each vary.

    >>> import goeswith as gw
    >>> model = gw.Biases().fit(gw.datasets.films())
    >>> model.recommend(1, k=3).columns
    ['user', 'item', 'score', 'rank', 'source']
    """

    def __init__(self, shrinkage: float | None = None) -> None:
        self.shrinkage = None if shrinkage is None else check_number("shrinkage", shrinkage, 0)

    def learn_ratings(self, ratings: Sparse, data: Dataset) -> None:
        if self.shrinkage is not None:
            self.offsets = Offsets.fit(ratings, max(self.shrinkage, 1e-9))  # an empty history divides by it

    def estimates(self, pairs: Pairs) -> np.ndarray:
        return self.fallbacks(pairs)

    def estimate_all(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        return self.scale.restored(self.offsets.of_histories(histories, users)[:, None] + self.offsets.items[:-1])


class RandomRating(RatingModel):
    """A training rating drawn at random: the error of knowing nothing but the scale and how it is used.

    A known user and item get the same draw however they are asked for. Any other row has the ``source`` ``random``.

    >>> import goeswith as gw
    >>> ratings = gw.datasets.films()
    >>> sorted(gw.RandomRating().fit(ratings).predict(ratings)["prediction"].unique())
    [1.0, 2.0, 3.0, 4.0, 5.0]
    """

    SOURCES = ("model", *["random"] * 4)

    levels: np.ndarray
    shares: np.ndarray
    """The share of ratings at or below each of `levels`."""
    keys: np.ndarray
    """A random stream for each user, and a spare one for new users."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = check_count("seed", seed, 0)

    def learn_ratings(self, ratings: Sparse, data: Dataset) -> None:
        self.levels, counts = np.unique(data.column("rating"), return_counts=True)
        self.shares = np.cumsum(counts) / len(data)
        self.keys = np.random.default_rng(self.seed).integers(1 << 32, size=ratings.n_rows + 1, dtype=np.uint32)

    def estimates(self, pairs: Pairs) -> np.ndarray:
        return self._drawn(pairs.users, pairs.items)

    def fallbacks(self, pairs: Pairs) -> np.ndarray:
        return self._drawn(pairs.users, len(self.items) + np.arange(len(pairs.users), dtype=np.int32))

    def estimate_all(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        items = np.arange(len(self.items), dtype=np.int32)
        return self._drawn(np.repeat(users, len(items)), np.tile(items, len(users))).reshape(len(users), len(items))

    def _drawn(self, users: np.ndarray, counters: np.ndarray) -> np.ndarray:
        draws = np.empty(len(users))
        _draw(self.keys[users], counters, draws)
        return self.levels[np.searchsorted(self.shares, draws, side="right")]


@kernel
def _draw(keys: np.ndarray, counters: np.ndarray, draws: np.ndarray) -> None:
    for place in range(len(draws)):
        draws[place] = uniform(keys[place], counters[place])
