"""How far above or below the mean each user rates, and each item is rated."""

from typing import NamedTuple

import numpy as np

from goeswith.core.jit import kernel
from goeswith.core.sparse import Sparse
from goeswith.data.ids import UNKNOWN

_ROUNDS = 15
# Each variance starts from a guess, which weighs as much as one observation. That settles it on tiny data.
_OFFSET_GUESS, _NOISE_GUESS = 0.15, 0.7


class Offsets(NamedTuple):
    """A standard rating is the user's offset plus the item's, plus noise.

    ``users`` and ``items`` end in a spare zero, which `UNKNOWN` indexes. An offset is shrunk as if there were
    ``user_shrinkage`` or ``item_shrinkage`` more ratings that show none.
    """

    users: np.ndarray
    items: np.ndarray
    user_shrinkage: float
    item_shrinkage: float
    noise: float
    """The variance that the offsets leave."""

    @classmethod
    def fit(cls, ratings: Sparse, shrinkage: float | None = None) -> "Offsets":
        """Alternate between the two sides. A side's shrinkage, unless given, is the noise over its offsets' variance.

        The variances maximise the evidence, by the fixed-point updates of MacKay (1992).
        """
        sizes = ratings.row_sizes(), ratings.column_sizes()
        users, items = np.zeros(ratings.n_rows + 1), np.zeros(ratings.n_columns + 1)
        shrinkages = [_NOISE_GUESS / _OFFSET_GUESS if shrinkage is None else shrinkage] * 2
        for _ in range(_ROUNDS):
            item_sums = np.zeros(ratings.n_columns)
            error = _fit_users(ratings, items, shrinkages[0], users, item_sums)
            items[:-1] = item_sums / (sizes[1] + shrinkages[1])
            freedoms = [(size / (size + amount)).sum() for size, amount in zip(sizes, shrinkages, strict=True)]
            noise = float((error + _NOISE_GUESS) / (max(len(ratings.values) - sum(freedoms), 0) + 1))
            if shrinkage is None:
                shrinkages = [
                    float(noise * (freedom + 1) / (np.square(offsets).sum() + _OFFSET_GUESS))
                    for offsets, freedom in zip((users, items), freedoms, strict=True)
                ]
        return cls(users, items, shrinkages[0], shrinkages[1], noise)

    def at(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The standard rating of each pair."""
        return self.users[users] + self.items[items]

    def variances(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The variance of each pair's standard rating about `at`. An unknown side adds that of its offsets."""
        return self.noise * (1 + (users == UNKNOWN) / self.user_shrinkage + (items == UNKNOWN) / self.item_shrinkage)

    def of_histories(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        """The offset of each standard history's owner, worked out from its ratings if the owner is new."""
        sums = np.bincount(histories.entry_rows(), histories.values - self.items[histories.columns], histories.n_rows)
        return np.where(users == UNKNOWN, sums / (histories.row_sizes() + self.user_shrinkage), self.users[users])

    def residuals(self, histories: Sparse, own: np.ndarray) -> Sparse:
        """What is left of standard histories after their owners' offsets, ``own``, and the items'."""
        left = histories.values - np.repeat(own, histories.row_sizes()) - self.items[histories.columns]
        return histories._replace(values=left.astype(np.float32))


@kernel
def _fit_users(ratings: Sparse, items: np.ndarray, shrinkage: float, users: np.ndarray, item_sums: np.ndarray) -> float:
    """Set each user's offset, and sum by item what that leaves. Returns the squared error after both offsets."""
    error = 0.0
    for user in range(len(ratings.offsets) - 1):
        entries = range(np.uint64(ratings.offsets[user]), np.uint64(ratings.offsets[user + 1]))
        total = 0.0
        for entry in entries:
            total += ratings.values[entry] - items[np.uint32(ratings.columns[entry])]
        users[user] = offset = total / (ratings.offsets[user + 1] - ratings.offsets[user] + shrinkage)
        for entry in entries:
            item, left = np.uint32(ratings.columns[entry]), ratings.values[entry] - offset
            item_sums[item] += left
            error += (left - items[item]) ** 2
    return error
