"""The rating scale, which comes from the data."""

from typing import NamedTuple

import numpy as np

from goeswith.core.errors import InputError
from goeswith.core.sparse import Sparse

_LARGEST = 1e18  # its square still fits a float32


class Scale(NamedTuple):
    """The lowest, highest and mean training rating, and their standard deviation (1 if all are equal).

    Models learn from *standard* ratings, which have mean 0 and spread 1, so that one set of defaults suits any scale.
    """

    low: float
    high: float
    mean: float
    spread: float

    @classmethod
    def of(cls, ratings: np.ndarray) -> "Scale":
        low, high = float(ratings.min()), float(ratings.max())
        if (largest := max(-low, high)) > _LARGEST:
            raise InputError(f"A rating of size {largest:g} is too large to model. Check the rating column.")
        varied = np.float32(low) < np.float32(high)
        return cls(low, high, float(ratings.mean()), float(ratings.std()) if varied else 1.0)

    def standard(self, histories: Sparse) -> Sparse:
        """Histories with standard ratings. An item with no rating counts as liked: one spread above the mean."""
        values = self.clip(np.nan_to_num(histories.values, nan=self.mean + self.spread))
        return histories._replace(values=(values - self.mean) / self.spread)

    def restored(self, standard: np.ndarray) -> np.ndarray:
        """Standard ratings in the data's own units."""
        return standard * self.spread + self.mean

    def clip(self, ratings: np.ndarray) -> np.ndarray:
        return np.clip(ratings, self.low, self.high)
