"""Judging predicted ratings: every test row gets one."""

import numpy as np

from goeswith.core.errors import InputError
from goeswith.core.progress import note
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.evaluation.intervals import Bootstrap, Estimate
from goeswith.models.rating.base import RatingModel

# With fewer users than this, resampling them says too little, so rows are resampled.
_ENOUGH_USERS = 30


class RatingTest:
    """The held-out ratings. One user's errors go together, so users are resampled whole."""

    def __init__(self, train: Dataset, test: Dataset, seed: int) -> None:
        if not test.has("rating"):
            raise InputError("Rating models are judged on ratings, and the test data has none. Name them with rating=.")
        self._test = test
        if test.n_users >= _ENOUGH_USERS:
            # Guests, whose code is -1, are resampled with the last user.
            self._users, self._bootstrap = test.column("user"), Bootstrap(test.n_users, seed)
        else:
            self._users, self._bootstrap = np.arange(len(test)), Bootstrap(len(test), seed)
        self.counts = {"rows": len(test)}
        for role in ("user", "item"):
            cold = int((train.ids(role).codes(test.ids(role).labels) == UNKNOWN).sum())
            self.counts[f"cold_{role}s"] = cold
            if cold:
                note(f"Test {role}s not in training: {cold:,}; a fallback predicts their ratings.")

    def measure(self, model: RatingModel) -> tuple[dict[str, Estimate], np.ndarray]:
        """The model's figures, and minus its RMSE in each resample, so that more is better."""
        predicted, ratings = model.predict(self._test), self._test.column("rating")
        errors = predicted["prediction"].to_numpy() - ratings
        rmse = np.sqrt(self._means(errors**2))
        draws = {"rmse": rmse, "mae": self._means(np.abs(errors))}
        draws["fallback"] = self._means((predicted["source"] != "model").to_numpy())
        if "low" in predicted.columns:
            low, high = predicted["low"].to_numpy(), predicted["high"].to_numpy()
            draws["within_interval"] = self._means((low <= ratings) & (ratings <= high))
        return {name: Estimate.of(values) for name, values in draws.items()}, -rmse

    def _means(self, values: np.ndarray) -> np.ndarray:
        return self._bootstrap.means(values.astype(np.float64), self._users)
