"""Restricted Boltzmann machines for ratings."""

from functools import cached_property

import numpy as np

from goeswith.core.errors import check_choice, check_count, check_number
from goeswith.core.memory import require
from goeswith.core.progress import progress
from goeswith.core.sparse import Sparse
from goeswith.core.threads import run_tasks
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.models.ranking.histories import between
from goeswith.models.rating.base import RatingModel
from goeswith.models.rating.machine import Machine, pieces
from goeswith.models.rating.pairs import Pairs

# The offsets were fitted on the very ratings that the machines learn from, so they are trusted a little less.
_TRUST = 0.8
_LEAST_NOISE = 0.3
_NEWCOMER_PENALTY = 35.0
_LLOYD_ROUNDS = 20


class RatingRBM(RatingModel):
    """The RBM of Salakhutdinov, Mnih and Hinton (2007): softmax visible units, with unrated items left out.

    With ``side="user"`` a training case is a user, and the visible units are items. ``"item"`` is the reverse, and
    ``"both"`` averages the two. Each starts from the biases, and learns by one step of contrastive divergence, with
    the penalty ``regularization`` on its weights. A scale with more than ``levels`` values is grouped into that many.

    >>> import goeswith as gw
    >>> model = gw.RatingRBM(hidden=16, epochs=5).fit(gw.datasets.films())
    >>> len(model.complete({"The Last Orbit": 5, "The Paper Waltz": 1}, k=3))
    3
    """

    user_machine: Machine | None
    item_machine: Machine | None
    user_states: np.ndarray
    """Each user's hidden units in `user_machine`."""
    item_states: np.ndarray

    def __init__(
        self,
        hidden: int = 127,
        epochs: int = 30,
        side: str = "both",
        regularization: float = 9.0,
        levels: int = 5,
        seed: int = 0,
    ) -> None:
        self.hidden = check_count("hidden", hidden)
        self.epochs = check_count("epochs", epochs)
        self.side = check_choice("side", side, ("user", "item", "both"))
        self.regularization = check_number("regularization", regularization, 0)
        self.levels = check_count("levels", levels, 2)
        self.seed = check_count("seed", seed, 0)

    def learn_ratings(self, ratings: Sparse, data: Dataset) -> None:
        values, counts = _grouped(ratings.values, self.levels)
        size = 4 * (self.hidden + 1) * (len(values) + 1) * (ratings.n_rows + ratings.n_columns)
        require(size, f"RatingRBM with {self.hidden:,} hidden units", "Lower hidden or levels.")
        # The offsets explain part of the spread, so the levels lie closer together about each pair's own mean.
        prior = (np.log(counts / counts.sum()) - values**2 * (1 / self._noise - 1) / 2).astype(np.float32)
        by_user = _nearest_levels(ratings, values)
        user_leans, item_leans = self._leans(self.offsets.users[:-1]), self._leans(self.offsets.items[:-1])
        sides = {"user": (by_user, user_leans, item_leans), "item": (by_user.transposed(), item_leans, user_leans)}
        machines, trainings = {}, []
        for side, random in zip(sides, np.random.default_rng(self.seed).spawn(2), strict=True):
            if self.side in (side, "both"):
                levels, row_leans, column_leans = sides[side]
                machines[side] = Machine.start(self.hidden, values, prior, column_leans, random)
                trainings.append(machines[side].training(levels, row_leans, self.epochs, self.regularization, random))
        steps = self.epochs * pieces(ratings)
        with progress("Training the RBM", steps) as report:
            for step in range(steps):
                run_tasks(next, trainings)
                report(step + 1)
        self.user_machine, self.item_machine = map(machines.get, sides)
        self.user_states, self.item_states = (
            machines[side].hidden(sides[side][0]) if side in machines else np.empty((0, 0), np.float32)
            for side in sides
        )

    def estimates(self, pairs: Pairs) -> np.ndarray:
        means = []
        if machine := self.user_machine:
            means.append(machine.expected(self.user_states, self._leans(self.offsets.users), pairs.users, pairs.items))
        if machine := self.item_machine:
            means.append(machine.expected(self.item_states, self._leans(self.offsets.items), pairs.items, pairs.users))
        return self.scale.restored(np.array(means, np.float64).mean(axis=0))

    def estimate_all(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        own, means = self.offsets.of_histories(histories, users), []
        rows, items = np.indices((len(users), len(self.items)), np.int32).reshape(2, -1)
        if machine := self.user_machine:
            states = machine.hidden(_nearest_levels(histories, machine.values))
            means.append(machine.expected(states, self._leans(own), rows, items).reshape(len(users), -1))
        if machine := self.item_machine:
            known = users != UNKNOWN
            means.append(np.empty((len(users), len(self.items))))
            asked = known[rows]
            found = machine.expected(
                self.item_states, self._leans(self.offsets.items), items[asked], users[rows[asked]]
            )
            means[-1][known] = found.reshape(-1, len(self.items))
            for row in np.flatnonzero(~known).tolist():
                means[-1][row] = self._newcomer(between(histories, row, row + 1), own[row])
        return self.scale.restored(np.mean(means, axis=0))

    def _newcomer(self, history: Sparse, own: float) -> np.ndarray:
        """A new user has no visible unit in the item machine, so fit a linear one to the items' hidden units."""
        states = self.item_states[history.columns] - self._usual_state
        residuals = self.offsets.residuals(history, np.array([own])).values
        weights = np.linalg.solve(states.T @ states + _NEWCOMER_PENALTY * np.eye(self.hidden + 1), states.T @ residuals)
        return (
            own + self.offsets.items[:-1] + self.item_states @ weights.astype(np.float32) - self._usual_state @ weights
        )

    def _leans(self, offsets: np.ndarray) -> np.ndarray:
        return (_TRUST / self._noise * offsets).astype(np.float32)

    @property
    def _noise(self) -> float:
        return max(self.offsets.noise, _LEAST_NOISE)

    @cached_property
    def _usual_state(self) -> np.ndarray:
        return self.item_states.mean(axis=0)


def _grouped(ratings: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most ``most`` levels, and how many ratings each stands for. A level is its group's mean (Lloyd 1982)."""
    distinct, counts = np.unique(ratings, return_counts=True)
    if len(distinct) <= most:
        return distinct, counts
    levels = np.linspace(distinct[0], distinct[-1], 2 * most + 1)[1::2]
    for _ in range(_LLOYD_ROUNDS):
        groups = _nearest(distinct, levels)
        sizes = np.bincount(groups, counts)
        levels = np.bincount(groups, counts * distinct)[sizes > 0] / sizes[sizes > 0]
    return levels.astype(np.float32), sizes[sizes > 0]


def _nearest(ratings: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, ratings)


def _nearest_levels(histories: Sparse, levels: np.ndarray) -> Sparse:
    return histories._replace(values=_nearest(histories.values, levels).astype(np.float32))
