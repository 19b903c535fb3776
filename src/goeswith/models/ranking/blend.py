"""A weighted sum of several models' scores."""

from collections.abc import Sequence

import numpy as np

from goeswith.core.errors import InputError, check_number
from goeswith.core.jit import vector_kernel
from goeswith.core.sparse import Sparse
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.histories import histories_of


class Blend(RankingModel):
    """Models that err differently, added up. `goeswith.Auto` chooses the ``models`` and their ``weights``.

    Their scores are in different units, so each model's positive scores for a history are first scaled to length 1.

    >>> import goeswith as gw
    >>> blend = Blend([gw.ItemKNN(), gw.Popular()], [0.8, 0.2]).fit([["tea", "pot"], ["mug"], ["mug"]])
    >>> blend.complete(["tea"])["item"].to_list()
    ['pot', 'mug']
    """

    members: list[RankingModel]
    """The ``models``, fitted."""

    def __init__(self, models: Sequence[RankingModel], weights: Sequence[float]) -> None:
        self.models = list(models)
        self.weights = [check_number("A weight", weight, 0) for weight in weights]
        if not self.models or len(self.models) != len(self.weights):
            raise InputError(f"A blend needs a weight for each model, not {len(weights)} for {len(models)}.")
        for model in self.models:
            if not isinstance(model, RankingModel) or model.uses_ratings:
                raise InputError(f"A blend takes ranking models that do not use ratings, not {model!r}.")

    def learn(self, data: Dataset) -> None:
        self.members = [model.clone().fit(data) for model in self.models]
        for member in self.members:
            share_histories(member, self)

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        total = np.full((histories.n_rows, len(self.items)), -np.inf, np.float32)
        for member, weight in zip(self.members, self.weights, strict=True):
            scores = member.scores(as_seen_by(member, histories, users), users)
            _add(total, scores, np.float32(weight) * unit_scales(scores))
        return total

    def similarities(self, item: int) -> np.ndarray:
        total = np.full((1, len(self.items)), -np.inf, np.float32)
        for member, weight in zip(self.members, self.weights, strict=True):
            similarities = np.array([member.similarities(item)], np.float32)
            similarities[0, item] = 0
            _add(total, similarities, np.float32(weight) * unit_scales(similarities))
        return total[0]

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        total, users = np.zeros(len(history.columns)), np.array([user], np.int32)
        for member, weight in zip(self.members, self.weights, strict=True):
            seen = as_seen_by(member, history, users)
            scores = member.scores(seen, users)
            if scores[0, item] > 0:
                total += weight * unit_scales(scores)[0] * member.contributions(seen, user, item)
        return total


def share_histories(member: RankingModel, owner: RankingModel) -> None:
    """Let a model hold its owner's histories where its own are the same, so that they are held and saved once."""
    if np.array_equal(member.histories.values, owner.histories.values):
        member.histories = owner.histories


def as_seen_by(model: RankingModel, histories: Sparse, users: np.ndarray) -> Sparse:
    """``histories`` with the model's own values, such as recency, if they are the ones that it was fitted on."""
    if not len(model.users) or (users == UNKNOWN).all():
        return histories
    own = histories_of(model.histories, users)
    same = np.array_equal(own.offsets, histories.offsets) and np.array_equal(own.columns, histories.columns)
    return own if same else histories


def unit_scales(scores: np.ndarray) -> np.ndarray:
    """For each row, the factor that gives its positive scores a length of 1, or 0 if it has none."""
    scales = np.empty(len(scores), np.float32)
    _unit_scales(scores, scales)
    return scales


@vector_kernel
def _unit_scales(scores: np.ndarray, scales: np.ndarray) -> None:
    for row in range(len(scores)):
        squares = np.float32(0)
        for column in range(scores.shape[1]):
            score = scores[row, column]
            squares += score * score if score > 0 else np.float32(0)
        scales[row] = squares**-0.5 if squares > 0 else 0


@vector_kernel
def _add(total: np.ndarray, scores: np.ndarray, scales: np.ndarray) -> None:
    """Add the positive scores, scaled. A total stays -inf until some model has something to say for its item."""
    for row in range(len(scores)):
        scale = scales[row]
        for column in range(scores.shape[1]):
            part, before = scores[row, column] * scale, total[row, column]
            total[row, column] = (before + part if before > 0 else part) if part > 0 else before
