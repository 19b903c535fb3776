"""Matrix factorisation by Gibbs sampling."""

from functools import cached_property

import numpy as np

from goeswith.core.errors import check_count, check_flag
from goeswith.core.jit import vector_kernel
from goeswith.core.memory import require
from goeswith.core.sparse import Sparse
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.models.blas import one_blas_thread
from goeswith.models.ranking.histories import between
from goeswith.models.rating.base import RatingModel
from goeswith.models.rating.choices import Choices, leading_directions
from goeswith.models.rating.gibbs import STRETCHES, USER_CONSTANT, Chain
from goeswith.models.rating.moods import Moods
from goeswith.models.rating.pairs import NO_TIME, Pairs

_DIRECTIONS = 64
_FIXED = 1e12  # the prior precision of a number that must not move


class BayesianMF(RatingModel):
    """Matrix factorisation by Gibbs sampling (Salakhutdinov and Mnih 2008), with an interval for each prediction.

    Every penalty is learned, so nothing needs tuning: more ``factors`` or ``sweeps`` cost time and do not overfit. The
    first fifth of the sweeps is discarded. With ``choices``, which items a user rated and who rated an item inform
    their factors. With ``moods``, and times in the data, a user's offset wanders over time.

    >>> import goeswith as gw, polars as pl
    >>> model = gw.BayesianMF().fit(gw.datasets.films())
    >>> model.predict(pl.DataFrame({"user": [1], "item": ["The Last Orbit"]})).columns
    ['user', 'item', 'prediction', 'source', 'low', 'high']
    """

    user_vectors: np.ndarray
    """Users by stretches of the chain by coordinates: the mean vector of each stretch."""
    item_vectors: np.ndarray
    user_variances: np.ndarray
    """Users by two: each one's noise variance, and the variance that doubt about their vector adds."""
    item_variances: np.ndarray
    """The same for items, but the first is a factor on the user's noise."""
    user_choices: Choices
    effects: np.ndarray
    """For each stretch, the map from a user's features to the prior mean of their vector."""
    precisions: np.ndarray
    """For each stretch, the prior precisions of a user's vector."""
    user_moods: Moods | None

    def __init__(
        self, factors: int = 32, sweeps: int = 150, choices: bool = True, moods: bool = True, seed: int = 0
    ) -> None:
        self.factors = check_count("factors", factors)
        self.sweeps = check_count("sweeps", sweeps)
        self.choices, self.moods = check_flag("choices", choices), check_flag("moods", moods)
        self.seed = check_count("seed", seed, 0)

    def learn_ratings(self, ratings: Sparse, data: Dataset) -> None:
        per_vector = 4 * (2 * STRETCHES + 4) * self.factors + 32 * _DIRECTIONS * self.choices
        size = per_vector * (ratings.n_rows + ratings.n_columns) + 100 * len(data)
        require(size, f"BayesianMF with {self.factors:,} factors", "Lower factors, or fit on fewer users.")
        with one_blas_thread():
            chain = self._start(ratings, data)
            stretches = chain.run(self.sweeps)
        users, items, effects, precisions, user_noise, item_noise = zip(*stretches, strict=True)
        self.user_vectors, self.item_vectors = np.stack(users, axis=1), np.stack(items, axis=1)
        self.effects, self.precisions = np.stack(effects), np.stack(precisions)
        self.precisions[:, USER_CONSTANT] = _FIXED
        self.user_variances, self.item_variances = (
            np.column_stack([np.mean(noise, axis=0), side.doubts(other, chain.noise_precision)])
            for noise, side, other in ((user_noise, chain.users, chain.items), (item_noise, chain.items, chain.users))
        )
        self.user_moods = None if chain.moods is None else chain.moods.mean()

    def estimates(self, pairs: Pairs) -> np.ndarray:
        standard = np.empty(len(pairs.users))
        _dot_pairs(_flat(self.user_vectors), _flat(self.item_vectors), pairs.users, pairs.items, standard)
        moods = self._usual_moods[pairs.users]
        if self.user_moods is not None:
            moods = np.where(pairs.times == NO_TIME, moods, self.user_moods.at(pairs))
        return self.scale.restored(standard / len(self.effects) + moods)

    def estimate_all(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        vectors = self.user_vectors[users]
        for row in np.flatnonzero(users == UNKNOWN).tolist():
            prior, system, pulls = self._evidence(between(histories, row, row + 1))
            vectors[row] = prior + np.linalg.solve(system, pulls.sum(axis=2, keepdims=True))[:, :, 0]
        standard = _flat(vectors) @ _flat(self.item_vectors).T / len(self.effects)
        return self.scale.restored(standard + self._usual_moods[users, None])

    def variances(self, pairs: Pairs) -> np.ndarray:
        user, item = self.user_variances[pairs.users], self.item_variances[pairs.items]
        moods = 0 if self.user_moods is None else self.user_moods.variance
        known = (pairs.users != UNKNOWN) & (pairs.items != UNKNOWN)
        modelled = user[:, 0] * item[:, 0] + user[:, 1] + item[:, 1] + moods
        return self.scale.spread**2 * np.where(known, modelled, self.offsets.variances(pairs.users, pairs.items))

    def similarities(self, item: int) -> np.ndarray:
        """The cosine between the items' factors."""
        return self._directions @ self._directions[item]

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        """How far each rating moves the prediction from what the choice of items alone suggests."""
        _, system, pulls = self._evidence(self.scale.standard(history))
        lever = np.linalg.solve(system, self.item_vectors[item][:, :, None])
        return self.scale.spread * (lever * pulls).sum(axis=1).mean(axis=0)

    def _start(self, ratings: Sparse, data: Dataset) -> Chain:
        random, times = np.random.default_rng(self.seed), None
        directions = leading_directions(ratings, _DIRECTIONS * self.choices, random)
        self.user_choices, user_features = Choices.fit(ratings, directions[0])
        _, item_features = Choices.fit(ratings.transposed(), directions[1])
        if self.moods and data.has("time"):
            times = data.column("time").view(np.int64)
            order = np.lexsort((data.column("item"), times, data.column("user")))
            values = data.column("rating")[order].astype(np.float32)
            ratings = self.scale.standard(ratings._replace(columns=data.column("item")[order], values=values))
            times = times[order]
        return Chain(ratings, times, (user_features, item_features), self.factors, random)

    def _evidence(self, history: Sparse) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each stretch, a new user's prior mean, the posterior precision, and each rating's pull on the vector."""
        prior = self.user_choices.features(history)[0] @ self.effects
        prior[:, USER_CONSTANT] = 1
        items = self.item_vectors[history.columns].transpose(1, 2, 0).astype(np.float64)
        noise, doubt = self.item_variances[history.columns].T
        weighted = items / (self._usual_noise * noise + doubt)
        system = weighted @ items.mT + self.precisions[:, None] * np.eye(prior.shape[1])
        return prior, system, weighted * (history.values - prior[:, None] @ items)

    @cached_property
    def _usual_noise(self) -> float:
        return float(self.user_variances[:, 0].mean())

    @cached_property
    def _usual_moods(self) -> np.ndarray:
        """Each user's average mood, and a spare zero for new users."""
        usual = np.zeros(len(self.users) + 1, np.float32)
        if self.user_moods is not None:
            usual[:-1] = self.user_moods.usual()
        return usual

    @cached_property
    def _directions(self) -> np.ndarray:
        factors = _flat(self.item_vectors[:, :, 2:])
        return factors / np.linalg.norm(factors, axis=1, keepdims=True)


def _flat(vectors: np.ndarray) -> np.ndarray:
    return vectors.reshape(len(vectors), vectors.shape[1] * vectors.shape[2])


@vector_kernel
def _dot_pairs(left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray, dots: np.ndarray) -> None:
    for pair in range(len(dots)):
        row, column, dot = np.uint32(rows[pair]), np.uint32(columns[pair]), np.float32(0)
        for place in range(left.shape[1]):
            dot += left[row, place] * right[column, place]
        dots[pair] = dot
