"""Describing each user by which items they chose to rate, and each item by who chose it, whatever the ratings were.

This is the implicit feedback of SVD++ (Koren 2008), cut down to the leading singular vectors of the matrix of choices,
so that a sweep of the sampler pays nothing for it per rating.
"""

from typing import NamedTuple

import numpy as np

from goeswith.core.sparse import Sparse

_POWER_STEPS = 2
_SPARE_DIRECTIONS = 8
_DAMPING = 0.25


class Choices(NamedTuple):
    """Turns rows of choices into features, which are orthonormal over the training rows.

    A row is described by a constant, the logarithm of its size and its square, and the sum of its columns'
    ``directions`` over the root of its size. ``whitening`` then makes those orthonormal, in that order.
    """

    directions: np.ndarray
    usual: np.ndarray
    """The direction of the average choice."""
    whitening: np.ndarray
    fewest: int
    most: int

    @classmethod
    def fit(cls, rows: Sparse, directions: np.ndarray) -> tuple["Choices", np.ndarray]:
        """The description of ``rows``, and their features."""
        sizes = rows.row_sizes()
        usual = (rows.column_sizes() / len(rows.columns)).astype(np.float32) @ directions
        unwhitened = cls(directions, usual, np.eye(3 + directions.shape[1]), int(sizes.min()), int(sizes.max()))
        described = unwhitened._described(rows)
        whitening = _whitening(described)
        return unwhitened._replace(whitening=whitening), (described @ whitening).astype(np.float32)

    def features(self, rows: Sparse) -> np.ndarray:
        """The features of new rows."""
        return (self._described(rows) @ self.whitening).astype(np.float32)

    def _described(self, rows: Sparse) -> np.ndarray:
        # The features are no guide outside their data, so a newcomer's short row is made up with average choices.
        missing = np.maximum(self.fewest - rows.row_sizes(), 0)[:, None]
        sizes = rows.row_sizes()[:, None] + missing
        length = np.log(np.minimum(sizes, self.most) / self.fewest)
        sums = rows._replace(values=np.ones_like(rows.values)).to_scipy() @ self.directions
        return np.hstack([np.ones_like(length), length, length**2, (sums + missing * self.usual) / np.sqrt(sizes)])


def leading_directions(ratings: Sparse, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The ``directions`` of the items and of the users, by a randomised SVD (Halko, Martinsson and Tropp 2011).

    Busy users and popular items are damped, so that they do not fill every direction.
    """
    count = min(count, ratings.n_rows, ratings.n_columns)
    if not count:
        return np.empty((ratings.n_columns, 0), np.float32), np.empty((ratings.n_rows, 0), np.float32)
    user_weights = (ratings.row_sizes() ** -_DAMPING).astype(np.float32)
    item_weights = (ratings.column_sizes() ** -_DAMPING).astype(np.float32)
    chosen = ratings._replace(values=user_weights[ratings.entry_rows()] * item_weights[ratings.columns]).to_scipy()

    def orthonormal(columns: np.ndarray) -> np.ndarray:
        return columns @ _whitening(columns).astype(np.float32)

    items = random.standard_normal((ratings.n_columns, count + _SPARE_DIRECTIONS), np.float32)
    for _ in range(_POWER_STEPS + 1):
        users = orthonormal(chosen @ orthonormal(items))
        items = chosen.T @ users
    strongest = np.linalg.eigh(items.T @ items).eigenvectors[:, ::-1][:, :count]
    return item_weights[:, None] * orthonormal(items @ strongest), user_weights[:, None] * (users @ strongest)


def _whitening(columns: np.ndarray) -> np.ndarray:
    """The triangle that makes each column orthonormal to those before it. One that adds nothing comes out near zero."""
    exact = columns.astype(np.float64, copy=False)
    gram = exact.T @ exact
    return np.linalg.inv(np.linalg.cholesky(gram + np.diag(1e-8 * np.diag(gram) + 1e-10))).T
