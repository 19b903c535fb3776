"""ALS: a vector for each user and each item, whose dot products are the scores."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from goeswith.core.errors import check_count, check_number
from goeswith.core.memory import require
from goeswith.core.sparse import Sparse
from goeswith.data.dataset import Dataset
from goeswith.models.blas import one_blas_thread
from goeswith.models.dense import cosines, multiply, to_panels
from goeswith.models.lanes import aligned_zeros, whole_lines
from goeswith.models.ranking.alternation import factorize, factorize_cost, gram_of, whiten
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.cost import Cost
from goeswith.models.ranking.histories import with_guests
from goeswith.models.ranking.least_squares import improve_rows

_MOST_STEPS = 100


class _Basis(NamedTuple):
    """The item vectors as scoring wants them: whitened, by rows and in panels, and the way back to the fitted basis."""

    whitened: np.ndarray
    panels: np.ndarray
    inverse_root: np.ndarray


class ALS(RankingModel):
    """Matrix factorisation of who has what, by alternating least squares.

    A user's vector is solved from their history when it is needed, so a new basket is served just as a known user is.
    Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets" (2008).

    Parameters
    ----------
    factors
        The length of the vectors.
    regularization
        The penalty on their squared length. By default it follows the size of the data; ``penalty`` then holds it.
    alpha
        How many times more an item that a user has counts than one that they lack, as in the implicit library. By
        default it is 4 to 40, higher for sparser data; ``confidence`` then holds it.
    iterations
        How often both sides are solved.
    seed
        Fixes the starting vectors, and so the model.

    >>> import goeswith as gw
    >>> model = gw.ALS(factors=2).fit([["tea", "pot"], ["coffee", "mug"]] * 10)
    >>> model.complete(["tea"], k=1)["item"].to_list()
    ['pot']
    """

    item_factors: np.ndarray
    """Items by factors."""
    penalty: float
    """The regularization that was used."""
    confidence: float
    """The alpha that was used."""

    def __init__(
        self,
        factors: int = 128,
        regularization: float | None = None,
        alpha: float | None = None,
        iterations: int = 10,
        seed: int = 0,
    ) -> None:
        self.factors = check_count("factors", factors)
        self.regularization = None if regularization is None else check_number("regularization", regularization, 0, 1e9)
        self.alpha = None if alpha is None else check_number("alpha", alpha, 0.01, 1e6)
        self.iterations = check_count("iterations", iterations)
        self.seed = check_count("seed", seed, 0)

    @staticmethod
    def usual_confidence(histories: Sparse) -> float:
        """The default ``alpha``. The sparser the data, the more the absent items need outweighing."""
        density = len(histories.columns) / (histories.n_rows * histories.n_columns)
        return min(max(0.6 / density**0.5, 4.0), 40.0)

    @staticmethod
    def usual_penalty(histories: Sparse, alpha: float) -> float:
        """The default ``regularization``.

        The penalty removes every pattern weaker than itself, so it is set near the strongest that chance would make.
        """
        typical_count = len(histories.columns) / (histories.n_rows * histories.n_columns) ** 0.5
        return 1.75 * alpha**0.75 * typical_count**0.5

    @property
    def user_factors(self) -> np.ndarray:
        """Known users by factors, solved anew on each use."""
        self._require_fitted()
        with one_blas_thread():
            return self._fold_in(self.histories) @ self._basis.inverse_root[:, : self.factors]

    def cost(self, histories: Sparse) -> Cost:
        """The memory and work of a fit on these histories."""
        return factorize_cost(histories, self.factors, self.iterations)

    def learn(self, data: Dataset) -> None:
        histories = with_guests(self.histories, data)
        require(self.cost(histories).memory, f"ALS with {self.factors:,} factors", "Lower factors.")
        self.confidence = self.usual_confidence(histories) if self.alpha is None else self.alpha
        usual = self.usual_penalty(histories, self.confidence)
        self.penalty = usual if self.regularization is None else self.regularization
        items = factorize(self._confidences(histories), self.factors, self.penalty, self.iterations, self.seed)
        self.item_factors = np.ascontiguousarray(items[:, : self.factors])

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        scores = np.empty((histories.n_rows, len(self.items)), np.float32)
        multiply(self._fold_in(histories), self._basis.panels, scores)
        return scores

    def similarities(self, item: int) -> np.ndarray:
        """The cosines between item vectors."""
        return cosines(self.item_factors, item)

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        """The user's vector is a sum with one term for each of their items, so the score is too."""
        whitened = self._basis.whitened
        held = whitened[history.columns].astype(np.float64)
        with one_blas_thread():
            system = np.eye(held.shape[1]) + (self.confidence - 1) * held.T @ held
            return self.confidence * held @ np.linalg.solve(system, whitened[item])

    def _confidences(self, histories: Sparse) -> Sparse:
        values = histories.values * np.float32(self.confidence)
        return Sparse(histories.offsets, histories.columns, values, histories.n_columns)

    def _fold_in(self, histories: Sparse) -> np.ndarray:
        """Each history's best vector, in the whitened basis."""
        whitened = self._basis.whitened
        vectors = np.zeros((histories.n_rows, whitened.shape[1]), np.float32)
        improve_rows(self._confidences(histories), 0, whitened, _MOST_STEPS, vectors)
        return vectors

    @cached_property
    def _basis(self) -> _Basis:
        padded = np.pad(self.item_factors, ((0, 0), (0, whole_lines(self.factors) - self.factors)))
        whitened = aligned_zeros(*padded.shape)
        with one_blas_thread():
            _, inverse_root = whiten(padded, gram_of(padded), self.penalty, whitened)
        return _Basis(whitened, to_panels(whitened), inverse_root)
