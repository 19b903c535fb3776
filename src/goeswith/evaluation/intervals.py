"""Bootstrap intervals (Efron 1979), at a cost that does not grow with the number of users."""

from typing import NamedTuple

import numpy as np

_RESAMPLES = 1_000
_MOST_GROUPS = 2_000
_TAILS = (0.025, 0.975)
# A resample misses an item that is in this many groups' lists about once in 160,000 times.
_SURELY_DRAWN = 12


class Estimate(NamedTuple):
    """A figure, and its 95% interval. A count is its own interval."""

    value: float
    low: float
    high: float

    @classmethod
    def exactly(cls, value: float) -> "Estimate":
        return cls(float(value), float(value), float(value))

    @classmethod
    def of(cls, draws: np.ndarray) -> "Estimate":
        """From the figure itself, followed by its value in each resample."""
        value, resampled = float(draws[0]), draws[1:][~np.isnan(draws[1:])]
        if not len(resampled):
            return cls.exactly(value)
        low, high = np.quantile(resampled, _TAILS).tolist()
        return cls(value, min(low, value), max(high, value))


class Bootstrap:
    """One set of resamples of the users, shared by all models so that their differences are paired.

    Many users are first dealt at random into groups, which are resampled whole. The groups are as independent as the
    users are, so the interval is the same but for noise.
    """

    def __init__(self, n_users: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        n_groups = min(n_users, _MOST_GROUPS)
        self._group_of = random.permutation(n_users) % n_groups
        # Resamples by groups: how often each is drawn. The first row is the data as it is.
        self._weights = np.ones((1 + _RESAMPLES, n_groups))
        for row in self._weights[1:]:
            row[:] = np.bincount(random.integers(0, n_groups, n_groups), minlength=n_groups)

    def means(self, values: np.ndarray, users: np.ndarray | None = None) -> np.ndarray:
        """The mean of ``values`` without their NaNs, and then that of each resample.

        There is a value for each user, unless ``users`` says whose each one is.
        """
        defined = ~np.isnan(values)
        groups = (self._group_of if users is None else self._group_of[users])[defined]
        n_groups = self._weights.shape[1]
        sums, counts = np.bincount(groups, values[defined], n_groups), np.bincount(groups, minlength=n_groups)
        # einsum adds in one order whatever the number of BLAS threads.
        with np.errstate(invalid="ignore"):
            return np.einsum("rg,g->r", self._weights, sums) / np.einsum("rg,g->r", self._weights, counts)

    def coverage(self, lists: np.ndarray, n_items: int) -> Estimate:
        """The share of the catalogue that is in any list. ``lists`` is users by k, padded with negative numbers.

        A resample has fewer distinct users, and so always covers less. Only its spread is used, around the true figure.
        """
        from scipy.sparse import csr_array

        users, places = np.nonzero(lists >= 0)
        entries = np.ones(len(users), np.float32), (lists[users, places], self._group_of[users])
        listed_by = csr_array(entries, (n_items, self._weights.shape[1]))
        sizes = np.diff(listed_by.indptr)
        rare = listed_by[np.flatnonzero((sizes > 0) & (sizes < _SURELY_DRAWN))]
        blocks = np.array_split(self._weights[1:].astype(np.float32), 50)
        covered = np.concatenate([np.count_nonzero(rare @ block.T, axis=0) for block in blocks])
        draws = np.count_nonzero(sizes) + np.concatenate(([0], covered - covered.mean()))
        return Estimate.of(np.clip(draws / n_items, 0, 1))
