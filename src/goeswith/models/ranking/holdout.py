"""The validation data that `Auto` judges its candidates on."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from goeswith.core.errors import InputError
from goeswith.core.sparse import Sparse
from goeswith.counts.product import EVERY, NONE, NOTHING
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.data.splits import split
from goeswith.measures.ranking import held_out, list_metrics
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.histories import histories_of

RECOMMEND, REPEATS, COMPLETE = TASKS = ("recommend", "repeats", "complete")

_FEWEST_USERS, _MOST_USERS = 30, 6_000
_HELD_OUT = 0.2
# What each fold holds out. The second cut in time looks further ahead, where a passing trend counts for less.
_FOLDS: dict[str, list[float]] = {"time": [_HELD_OUT, 2 * _HELD_OUT], "last": [1], "per_user": [_HELD_OUT] * 3}


class Quiz(NamedTuple):
    """Some users of a training set, in its codes, and the items that each went on to choose."""

    users: np.ndarray
    truth: Sparse
    repeats: bool

    def lists(self, model: RankingModel, k: int) -> np.ndarray:
        """The model's own ``k`` items for each user, with `NONE` where it runs out."""
        histories = histories_of(model.histories, self.users)
        skip = NOTHING if self.repeats else histories
        return model.best(histories, self.users, min(k, len(model.items)), skip, EVERY).columns

    def served(self, model: RankingModel, k: int) -> np.ndarray:
        """`lists` as a caller gets them, made up to length with popular items."""
        lines = model.rank(histories_of(model.histories, self.users), self.users, k, self.repeats)
        lists = np.full((len(self.users), min(k, len(model.items))), NONE, np.int32)
        lists[lines.rows, lines.ranks - 1] = lines.items
        return lists

    def marks(self, lists: np.ndarray) -> np.ndarray:
        """Each user's NDCG."""
        return list_metrics(lists, self.truth)["ndcg"]


class Fold(NamedTuple):
    """A training set, and a quiz for each task that it can judge."""

    train: Dataset
    quizzes: dict[str, Quiz]


class Holdout(NamedTuple):
    """Folds that all judge the same tasks, and the kind of split that made them."""

    folds: list[Fold]
    by: str

    @property
    def tasks(self) -> list[str]:
        return list(self.folds[0].quizzes)

    def n_users(self, task: str) -> int:
        return sum(len(fold.quizzes[task].users) for fold in self.folds)


def hold_out(data: Dataset, task: str, by: str | None, seed: int, thorough: bool) -> Holdout | None:
    """Split ``data`` to judge ``task``, and `REPEATS` too where users buy again. ``None`` if it is too small.

    With few users one split is too noisy to tune on, so a ``thorough`` holdout then has several.
    """
    for kind in [by] if by else _kinds(data):
        if first := _fold(data, task, kind, 0, seed):
            n_users = max(len(quiz.users) for quiz in first.quizzes.values())
            wanted = min(len(_FOLDS[kind]), _MOST_USERS // n_users) if thorough else 1
            more = (_fold(data, task, kind, number, seed) for number in range(1, wanted))
            alike = [fold for fold in more if fold and fold.quizzes.keys() == first.quizzes.keys()]
            return Holdout([first, *alike], kind)
    return None


def _kinds(data: Dataset) -> list[str]:
    """The splits to try, most lifelike first."""
    if not data.has("time"):
        return ["per_user"]
    if data.has("basket") and data.has("user"):
        return ["time", "last", "per_user"]
    return ["time", "per_user"] if _users_come_back(data) else ["per_user"]


def _users_come_back(data: Dataset) -> bool:
    """Whether most of the newest rows are from users seen before.

    If not, each user was recorded at one sitting. Time then orders the users, and says little of what they choose next.
    """
    users, times = data.column("user"), data.column("time").view(np.int64)
    newest = times > np.quantile(times, 1 - _HELD_OUT, method="lower")
    seen = np.zeros(data.n_users + 1, np.bool_)
    seen[users[~newest]] = True
    seen[UNKNOWN] = False
    return bool(2 * seen[users[newest]].sum() > newest.sum())


def _fold(data: Dataset, task: str, by: str, number: int, seed: int) -> Fold | None:
    with suppress(InputError):  # this kind of split finds nothing to hold out
        train, test = split(data, by, _FOLDS[by][number], seed + number)
        users, truth, repeated = held_out(train, test)
        quizzes = {task: Quiz(users, truth, False)}
        if repeated:
            users, truth, _ = held_out(train, test, repeats=True)
            quizzes[REPEATS] = Quiz(users, truth, True)
        quizzes = {name: _sample(quiz, seed) for name, quiz in quizzes.items() if len(quiz.users) >= _FEWEST_USERS}
        if quizzes:
            return Fold(train, quizzes)
    return None


def _sample(quiz: Quiz, seed: int) -> Quiz:
    chosen = np.sort(np.random.default_rng(seed).permutation(len(quiz.users))[:_MOST_USERS])
    return Quiz(quiz.users[chosen], quiz.truth.take(chosen), quiz.repeats)
