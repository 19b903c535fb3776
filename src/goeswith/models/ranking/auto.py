"""The recommender that chooses and tunes itself."""

import math
import time
from collections.abc import Callable

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_choice, check_count, check_number
from goeswith.core.progress import progress
from goeswith.core.sparse import Sparse
from goeswith.counts.product import NOTHING, Top
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.baselines import BuyAgain
from goeswith.models.ranking.blend import Blend, as_seen_by, share_histories
from goeswith.models.ranking.candidates import families, half_lives
from goeswith.models.ranking.histories import user_histories, with_guests
from goeswith.models.ranking.holdout import COMPLETE, RECOMMEND, REPEATS, TASKS, hold_out
from goeswith.models.ranking.neighbors import RP3beta
from goeswith.models.ranking.search import Budget, Search, Trial, fit_work

_WORK_PER_SECOND = 8e10  # about two cores
_USUAL_SECONDS = 100
# On very large data the usual budget would try nothing, so it grows to allow this many cheap fits.
_FEWEST_FITS = 15
_LEADERBOARD = {
    "task": pl.String,
    "model": pl.String,
    "settings": pl.String,
    "ndcg": pl.Float64,
    "chosen": pl.Boolean,
    "note": pl.String,
}


class Auto(RankingModel):
    """Tries several models on a validation split of the training data, tunes and blends the best, and refits.

    It chooses apart for up to three tasks, as the data allows: ``recommend`` (items new to a user), ``repeats``
    (``recommend(repeats=True)``) and ``complete`` (the rest of one basket, and similar items).

    Parameters
    ----------
    seconds
        The time budget, on about two cores. The search is planned from the shape of the data, and also stops trying
        candidates when the time is up. By default it plans for 100 seconds, or more on very large data, and never
        looks at the clock, so that it always gives the same model.
    k
        The length of the lists whose NDCG decides.
    by
        The validation split: ``time``, ``last`` or ``per_user``, as in `goeswith.split`. The default is ``time`` where
        users come back over time, and otherwise ``per_user``.
    seed
        Fixes the split and the models.

    >>> import goeswith as gw
    >>> model = gw.Auto().fit([["tea", "pot"], ["coffee", "mug"]] * 20)
    >>> model.complete(["tea"], k=1)["item"].to_list()
    ['pot']
    """

    chosen: dict[str, RankingModel]
    """The fitted model that serves each task."""
    leaderboard: pl.DataFrame
    """Every candidate, best first within its ``task``: ``model``, ``settings``, validation ``ndcg``, whether it was
    ``chosen``, and a ``note`` on why it has no NDCG."""
    validation: dict[str, str]
    """The kind of split that judged each task."""

    def __init__(self, seconds: float | None = None, k: int = 10, by: str | None = None, seed: int = 0) -> None:
        self.seconds = None if seconds is None else check_number("seconds", seconds, 0)
        self.k = check_count("k", k)
        self.by = None if by is None else check_choice("by", by, ("time", "last", "per_user"))
        self.seed = check_count("seed", seed, 0)

    def learn(self, data: Dataset) -> None:
        if self.by in ("time", "last") and not data.has("time"):
            raise InputError(f"by={self.by!r} needs a time for each row. Name its column with time=, or leave out by.")
        sources = {RECOMMEND: data}
        if data.has("basket") and data.has("user"):
            sources[COMPLETE] = _without_users(data)
        with progress("Choosing a model", 1) as report:
            trials, winners = self._search(sources, report)
            self._refit(sources, winners)
        self.leaderboard = _leaderboard(trials, winners)

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        model = self._serving(users, False)
        return model.scores(as_seen_by(model, histories, users), users)

    def best(self, histories: Sparse, users: np.ndarray, k: int, skip: Sparse, allowed: np.ndarray) -> Top:
        model = self._serving(users, skip is NOTHING)
        return model.best(as_seen_by(model, histories, users), users, k, skip, allowed)

    def similarities(self, item: int) -> np.ndarray:
        return self.chosen[COMPLETE].similarities(item)

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        users = np.array([user], np.int32)
        model = self._serving(users, item in history.columns)
        return model.contributions(as_seen_by(model, history, users), user, item)

    def _serving(self, users: np.ndarray, repeats: bool) -> RankingModel:
        return self.chosen[COMPLETE if users.max(initial=UNKNOWN) == UNKNOWN else REPEATS if repeats else RECOMMEND]

    def _search(
        self, sources: dict[str, Dataset], report: Callable[[float], None]
    ) -> tuple[list[Trial], dict[str, RankingModel]]:
        """Every trial, and the winner of each task that there is enough data to judge."""
        started, spent = time.monotonic(), 0.0
        if self.seconds is None:
            cheap_fit = fit_work(RP3beta(), with_guests(self.histories, sources[RECOMMEND]))
            work = max(_USUAL_SECONDS * _WORK_PER_SECOND, _FEWEST_FITS * cheap_fit)
        else:
            work = self.seconds * _WORK_PER_SECOND

        def spend(amount: float) -> None:
            nonlocal spent
            spent += amount
            report(spent / max(work, spent))

        winners: dict[str, RankingModel] = {}
        self.validation, trials = {}, []
        thorough = self.seconds is None or self.seconds >= _USUAL_SECONDS / 2
        for task, data in sources.items():
            if (holdout := hold_out(data, task, self.by if task == RECOMMEND else None, self.seed, thorough)) is None:
                continue
            # Each task gets an equal part of the budget, and what one search leaves goes to the next.
            share = len(holdout.tasks) / (len(holdout.tasks) + (task == RECOMMEND and COMPLETE in sources))
            deadline = math.inf if self.seconds is None else started + share * self.seconds
            budget = Budget(share * work - spent, deadline, spend)
            rows = with_guests(user_histories(data), data)
            days = [] if holdout.by == "per_user" else half_lives(data)
            search = Search(holdout, rows, self.k, budget)
            winners |= search.run(families(rows, days, budget.work, self.seed))
            trials += search.trials
            self.validation |= dict.fromkeys(holdout.tasks, holdout.by)
        return trials, winners

    def _refit(self, sources: dict[str, Dataset], winners: dict[str, RankingModel]) -> None:
        """Fit the winners on all the data. A task that could not be judged borrows a winner, or takes a safe guess."""
        data, chosen = sources[RECOMMEND], {}
        for task, winner in winners.items():
            model = chosen[task] = winner.clone().fit(sources.get(task, data))
            for part in (model, *getattr(model, "members", ())):
                if task == COMPLETE:  # its users are baskets, which nobody will ask about
                    part.users, part.histories = self.users, self.histories
                share_histories(part, self)
        new = chosen.get(RECOMMEND) or chosen.get(COMPLETE) or RP3beta().fit(data)
        if REPEATS not in chosen and data.matrix("user").values.max(initial=0) > 1:
            chosen[REPEATS] = Blend([BuyAgain(), RP3beta()], [0.8, 0.2]).fit(data)
        self.chosen = {task: chosen.get(task) or new for task in TASKS}


def _without_users(data: Dataset) -> Dataset:
    roles = ("basket", "item")
    return Dataset({role: data.column(role) for role in roles}, {role: data.ids(role) for role in roles})


def _leaderboard(trials: list[Trial], winners: dict[str, RankingModel]) -> pl.DataFrame:
    def settings(model: RankingModel) -> str:
        if isinstance(model, Blend):
            return " + ".join(f"{weight:g} {part!r}" for part, weight in zip(model.models, model.weights, strict=True))
        return repr(model).removeprefix(f"{type(model).__name__}(").removesuffix(")")

    def place(trial: Trial) -> tuple[int, float, bool]:
        ndcg = -math.inf if trial.ndcg is None else trial.ndcg
        return TASKS.index(trial.task), -ndcg, trial.model is not winners[trial.task]

    rows = [
        (task, type(model).__name__, settings(model), ndcg, model is winners[task], note)
        for task, model, ndcg, note in sorted(trials, key=place)
    ]
    guess = (RECOMMEND, RP3beta.__name__, "", None, True, "There is too little data to compare models on.")
    return pl.DataFrame(rows or [guess], _LEADERBOARD, orient="row")
