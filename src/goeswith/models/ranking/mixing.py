"""Finding the weights of a blend on validation users."""

from typing import NamedTuple

import numpy as np

from goeswith.counts.product import NONE, for_rows, top_scores
from goeswith.models.blas import one_blas_thread
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.blend import unit_scales
from goeswith.models.ranking.histories import histories_of
from goeswith.models.ranking.holdout import Quiz

_EXTRA_DEPTH = 30
_USERS_PER_TASK = 64
_SHARES = (-0.2, -0.1, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8)
_ROUNDS = 6


class Pool(NamedTuple):
    """The items that any model puts near the top of a user's list. Trying a blend on these alone costs very little."""

    quiz: Quiz
    items: np.ndarray
    """Users by places, with `NONE` in an empty place."""
    scores: np.ndarray
    """Models by users by places, scaled as a `Blend` scales them."""

    @classmethod
    def gather(cls, quiz: Quiz, models: list[RankingModel], k: int) -> "Pool":
        items = np.sort(np.hstack([quiz.lists(model, k + _EXTRA_DEPTH) for model in models]), axis=1)
        items[:, 1:][items[:, 1:] == items[:, :-1]] = NONE
        pooled = np.zeros((len(models), *items.shape), np.float32)

        def work(start: int, stop: int) -> None:
            users, places = quiz.users[start:stop], items[start:stop]
            for model, into in zip(models, pooled[:, start:stop], strict=True):
                scores = model.scores(histories_of(model.histories, users), users)
                picked = np.take_along_axis(scores, places, axis=1)
                into[:] = np.where((picked > 0) & (places != NONE), picked, 0) * unit_scales(scores)[:, None]

        with one_blas_thread():
            for_rows(work, len(items), size=_USERS_PER_TASK)
        return cls(quiz, items, pooled)

    def marks(self, weights: np.ndarray, k: int) -> np.ndarray:
        """Each user's NDCG under the blend with these weights."""
        top = top_scores(np.einsum("m,mup->up", weights.astype(np.float32), self.scores), min(k, self.items.shape[1]))
        return self.quiz.marks(np.where(top.scores > 0, np.take_along_axis(self.items, top.columns, axis=1), NONE))


def mix(pools: list[Pool], k: int) -> tuple[np.ndarray, np.ndarray]:
    """Weights that sum to 1, and each user's NDCG under them.

    It starts from the first model alone. Each round gives one model a share of the whole, or takes one back, whichever
    model and share gain most (after Caruana et al., 2004). A model makes every list slower, so it joins only if its
    gain is more than half the gain's standard error.
    """

    def marks(weights: np.ndarray) -> np.ndarray:
        return np.concatenate([pool.marks(weights, k) for pool in pools])

    alone = np.eye(len(pools[0].scores))
    weights, current = alone[0], marks(alone[0])
    for _ in range(_ROUNDS):
        before, bar = weights, current
        for model in alone:
            for share in _SHARES:
                trial = np.round((1 - share) * before + share * model, 3)
                if trial.min() < 0:
                    continue
                result = marks(trial)
                doubt = 0 if model @ before else 0.5 * np.std(result - bar) / len(result) ** 0.5
                if result.mean() > max(current.mean(), bar.mean() + doubt):
                    weights, current = trial, result
        if weights is before:
            break
    return weights, current
