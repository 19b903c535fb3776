"""Item-based collaborative filtering."""

import numpy as np

from goeswith.core.errors import check_choice, check_count, check_number
from goeswith.core.jit import inline, kernel
from goeswith.core.sparse import Sparse, group
from goeswith.counts.product import for_rows
from goeswith.data.dataset import Dataset
from goeswith.models.rating.base import RatingModel
from goeswith.models.rating.correlations import nearest_items
from goeswith.models.rating.pairs import Pairs

_USERS_PER_TASK = 128


class RatingKNN(RatingModel):
    """The biases, corrected by the user's ratings of the ``k`` most similar items that they rated (Koren 2010).

    The similarity of two items is the cosine of what the biases leave of their ratings, over the ``n`` users who rated
    both. It needs ``min_common`` such users, and is shrunk by ``(n - 1) / (n - 1 + shrinkage)``. Each item keeps its
    ``neighbors`` most similar items, or with ``None`` all that have a positive similarity. ``damping`` is the weight
    of one more neighbour, which agrees with the biases.

    With ``center="none"`` the ratings are used raw, and with ``weights="equal"`` the mean is plain. `textbook` sets
    both. `explain` gives the neighbours behind a prediction, and what each adds to it.

    >>> import goeswith as gw
    >>> model = gw.RatingKNN(k=3).fit(gw.datasets.films())
    >>> model.explain("The Last Orbit", user=1).shape
    (3, 2)
    """

    nearest: Sparse
    """Items by items. Each row holds the similarities that were kept, the largest first."""

    def __init__(
        self,
        k: int = 30,
        neighbors: int | None = 400,
        shrinkage: float = 300.0,
        min_common: int = 2,
        damping: float = 0.15,
        center: str = "biases",
        weights: str = "similarity",
    ) -> None:
        self.k = check_count("k", k)
        self.neighbors = None if neighbors is None else check_count("neighbors", neighbors)
        self.shrinkage = check_number("shrinkage", shrinkage, 0)
        self.min_common = check_count("min_common", min_common)
        self.damping = check_number("damping", damping, 0)
        self.center = check_choice("center", center, ("biases", "none"))
        self.weights = check_choice("weights", weights, ("similarity", "equal"))

    @classmethod
    def textbook(cls, k: int = 5, min_common: int = 5) -> "RatingKNN":
        """The plain mean of the user's ratings of the ``k`` nearest items, by raw cosine over ``min_common`` raters.

        >>> import goeswith as gw
        >>> gw.RatingKNN.textbook()
        RatingKNN(k=5, neighbors=None, shrinkage=0.0, min_common=5, damping=0.0, center='none', weights='equal')
        """
        return cls(k, neighbors=None, shrinkage=0, min_common=min_common, damping=0, center="none", weights="equal")

    def learn_ratings(self, ratings: Sparse, data: Dataset) -> None:
        compared = self._votes(ratings, self.offsets.users[:-1]) if self.center == "biases" else self.histories
        self.nearest = nearest_items(compared, self.neighbors, self.shrinkage, self.min_common)

    def estimates(self, pairs: Pairs) -> np.ndarray:
        offsets, order = group(pairs.users, len(self.users))
        users = np.flatnonzero(np.diff(offsets))
        asked = Sparse(np.append(offsets[users], len(order)), pairs.items[order], np.empty(0, np.float32), 0)
        votes = self._votes(self.scale.standard(self.histories.take(users)), self.offsets.users[users])
        shifts = np.empty(len(order))
        shifts[order] = self._shifts(votes, asked)
        return self.scale.restored(shifts + self.offsets.at(pairs.users, pairs.items) * (self.center == "biases"))

    def estimate_all(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        own, n_items = self.offsets.of_histories(histories, users), len(self.items)
        every = np.tile(np.arange(n_items, dtype=np.int32), len(users))
        asked = Sparse(np.arange(len(users) + 1) * n_items, every, np.empty(0, np.float32), 0)
        shifts = self._shifts(self._votes(histories, own), asked).reshape(len(users), n_items)
        biases = own[:, None] + self.offsets.items[:-1]
        return self.scale.restored(np.where(np.isnan(shifts), biases, shifts + biases * (self.center == "biases")))

    def similarities(self, item: int) -> np.ndarray:
        """The similarities that ``item`` kept."""
        row = self.nearest.take(np.array([item]))
        similarities = np.full(len(self.items), -np.inf, np.float32)
        similarities[row.columns] = row.values
        return similarities

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        """What each neighbour adds to the biases' prediction, or with no centring to the mean rating."""
        history = self.scale.standard(history)
        votes = self._votes(history, self.offsets.of_histories(history, np.array([user])))
        similarities = self.similarities(item)[history.columns]
        chosen = np.argsort(-similarities, kind="stable")[: min(self.k, np.isfinite(similarities).sum())]
        weights = np.zeros(len(similarities))
        weights[chosen] = 1 if self.weights == "equal" else similarities[chosen]
        return self.scale.spread * weights * votes.values / (weights.sum() + self.damping or 1)

    def _votes(self, histories: Sparse, own: np.ndarray) -> Sparse:
        return self.offsets.residuals(histories, own) if self.center == "biases" else histories

    def _shifts(self, votes: Sparse, asked: Sparse) -> np.ndarray:
        """The neighbours' mean vote for each entry of ``asked``, whose rows are those of ``votes``."""
        shifts = np.empty(len(asked.columns))

        def work(start: int, stop: int) -> None:
            rule = min(self.k, len(self.items)), self.damping, self.weights == "equal"
            ballot = np.full(len(self.items), np.nan, np.float32)
            _poll(self.nearest, votes, asked, start, stop, *rule, ballot, np.empty(rule[0] + 1, np.int64), shifts)

        for_rows(work, votes.n_rows, "Predicting", _USERS_PER_TASK)
        return shifts


@kernel
def _poll(
    nearest: Sparse,
    votes: Sparse,
    asked: Sparse,
    start: int,
    stop: int,
    k: int,
    damping: float,
    equal: bool,
    ballot: np.ndarray,
    voters: np.ndarray,
    shifts: np.ndarray,
) -> None:
    """For each asked item, average the user's votes for its ``k`` nearest rated items. With none, the mean is NaN.

    ``ballot`` holds one user's vote for each item at a time, and NaN for the items that they did not rate.
    """
    for row in range(start, stop):
        rated = range(votes.offsets[row], votes.offsets[row + 1])
        for entry in rated:
            ballot[votes.columns[entry]] = votes.values[entry]
        for question in range(asked.offsets[row], asked.offsets[row + 1]):
            found = _find_voters(nearest, asked.columns[question], ballot, k, voters)
            total, weight_sum = 0.0, damping
            for place in range(found):
                voter = np.uint64(voters[place])
                weight = 1.0 if equal else nearest.values[voter]
                total += weight * ballot[np.uint32(nearest.columns[voter])]
                weight_sum += weight
            shifts[question] = total / weight_sum if found else np.nan
        for entry in rated:
            ballot[votes.columns[entry]] = np.nan


@inline
def _find_voters(nearest: Sparse, item: int, ballot: np.ndarray, k: int, voters: np.ndarray) -> int:
    """List the first ``k`` entries of the item's row that the user rated. They lie best first, so nothing is sorted."""
    found = 0
    for entry in range(np.uint64(nearest.offsets[item]), np.uint64(nearest.offsets[item + 1])):
        voters[np.uint64(found)] = entry  # writing always and counting sometimes needs no branch
        found += not np.isnan(ballot[np.uint32(nearest.columns[entry])])
        if found == k:
            break
    return found
