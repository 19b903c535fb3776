"""A blend of rating models, weighted on held-out training rows."""

from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_count
from goeswith.core.sparse import Sparse
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.models.rating.base import RatingModel
from goeswith.models.rating.baselines import Biases
from goeswith.models.rating.bayesian import BayesianMF
from goeswith.models.rating.knn import RatingKNN
from goeswith.models.rating.pairs import Pairs
from goeswith.models.rating.rbm import RatingRBM

_HELD_OUT_SHARE, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 0.1, 30, 200_000
_LEAST_WEIGHT = 0.01
# Weights are drawn towards the first model by this much squared disagreement, in standard ratings.
_CAUTION = 5.0
_CALIBRATED_LEVEL, _CALIBRATION_CAUTION = 0.9, 100


class AutoRating(RatingModel):
    """A weighted mean of rating models: by default `BayesianMF`, `RatingRBM`, `RatingKNN` and `Biases`.

    Copies of ``models`` are fitted with a tenth of the rows held out. Those rows give the weights, by least squares,
    and the width of the intervals. The models that earn a weight are then fitted on every row. With too few rows to
    tell, the first model gets all the weight. `leaderboard` shows the outcome.

    >>> import goeswith as gw
    >>> gw.AutoRating().fit(gw.datasets.films(users=200)).leaderboard.columns
    ['model', 'rmse', 'weight']
    """

    members: list[RatingModel]
    weights: np.ndarray
    widening: float
    """The factor on the variances that made the intervals cover the held-out rows."""
    leaderboard: pl.DataFrame
    """Each model's RMSE on the held-out rows, and its weight."""

    def __init__(self, models: Sequence[RatingModel] | None = None, seed: int = 0) -> None:
        if models is not None and not (
            isinstance(models, Sequence) and models and all(isinstance(model, RatingModel) for model in models)
        ):
            raise InputError(f"models must be a list of rating models, such as [gw.RatingKNN()], not {models!r}.")
        self.models = None if models is None else [model.clone() for model in models]
        self.seed = check_count("seed", seed, 0)

    def learn_ratings(self, ratings: Sparse, data: Dataset) -> None:
        models = self.models or [BayesianMF(seed=self.seed), RatingRBM(seed=self.seed), RatingKNN(), Biases()]
        weights, errors, self.widening = self._trial(models, data)
        names = [repr(model).removesuffix("()") for model in models]
        self.leaderboard = pl.DataFrame(
            {"model": names, "rmse": pl.Series(errors, nan_to_null=True), "weight": weights}
        )
        self.weights = weights[weights > 0]
        self.members = [model.clone().fit(data) for model, weight in zip(models, weights, strict=True) if weight]
        for member in self.members:
            member.histories = self.histories  # an equal matrix, now held and saved once

    def estimates(self, pairs: Pairs) -> np.ndarray:
        return self._blended(lambda member: member.unclipped(pairs)[0])

    def estimate_all(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        return self._blended(lambda member: member.estimate_all(histories, users))

    def variances(self, pairs: Pairs) -> np.ndarray:
        known = (pairs.users != UNKNOWN) & (pairs.items != UNKNOWN)
        return _variances(self.members, pairs) * np.where(known, self.widening, 1)

    def similarities(self, item: int) -> np.ndarray:
        """Those of the model with the most weight."""
        return self.members[self.weights.argmax()].similarities(item)

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        return self._blended(lambda member: member.contributions(history, user, item))

    def _blended(self, answer: Callable[[RatingModel], np.ndarray]) -> np.ndarray:
        return np.tensordot(self.weights, [answer(member) for member in self.members], 1)

    def _trial(self, models: list[RatingModel], data: Dataset) -> tuple[np.ndarray, np.ndarray, float]:
        """The models' weights and held-out errors, and the `widening`."""
        share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(data))
        held = np.random.default_rng(self.seed).random(len(data)) < share
        train, test = data.take(~held), data.take(held)
        pairs = Pairs.of(test, train.ids("user"), train.ids("item"))
        known = (pairs.users != UNKNOWN) & (pairs.items != UNKNOWN)
        if known.sum() < _FEWEST_HELD_OUT:
            return np.eye(len(models))[0], np.full(len(models), np.nan), 1.0
        pairs, truth = pairs.take(known), test.column("rating")[known]
        tried = [model.clone().fit(train) for model in models]
        misses = np.array([model.rate(pairs)[0] - truth for model in tried])
        weights = blend_weights(misses / self.scale.spread)
        members = [model for model, weight in zip(tried, weights, strict=True) if weight]
        surprises = np.abs(np.einsum("m,mr->r", weights, misses)) / np.sqrt(_variances(members, pairs))
        reach = np.quantile(surprises, _CALIBRATED_LEVEL) / NormalDist().inv_cdf((1 + _CALIBRATED_LEVEL) / 2)
        widening = np.average([reach**2, 1], weights=[len(truth), _CALIBRATION_CAUTION])
        return weights, np.sqrt(np.square(misses).mean(axis=1)), float(widening)


def blend_weights(misses: np.ndarray) -> np.ndarray:
    """The weights, none negative and summing to 1, with the least squared error. ``misses`` is models by rows.

    Non-negative least squares finds them up to a factor, once the misses get one more row that asks for a sum of 1.
    """
    from scipy.optimize import nnls

    size = len(misses)
    caution = np.sqrt(_CAUTION) * np.eye(size)[1:]
    system = np.vstack([np.vstack([misses.T, caution]) / np.sqrt(misses.shape[1]), np.ones(size)])
    weights = nnls(system, np.arange(len(system)) == len(system) - 1)[0]
    weights[weights < min(_LEAST_WEIGHT, 1 / size) * weights.sum()] = 0
    return weights / weights.sum()


def _variances(members: list[RatingModel], pairs: Pairs) -> np.ndarray:
    """Those of the first member that has any, or else the spread about the biases."""
    for member in members:
        if (variances := member.variances(pairs)) is not None:
            return variances
    return members[0].scale.spread ** 2 * members[0].offsets.variances(pairs.users, pairs.items)
