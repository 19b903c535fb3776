"""The search for the best model on one holdout, within a budget."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from goeswith.core.errors import LimitError
from goeswith.core.sparse import Sparse
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.blend import Blend
from goeswith.models.ranking.candidates import Family
from goeswith.models.ranking.holdout import REPEATS, Holdout
from goeswith.models.ranking.mixing import Pool, mix

_WORK_PER_ROW, _WORK_PER_SCORE = 3_000, 150
# A family that starts below this share of the leader's NDCG is not tuned, unless it is a needed one. The bar is
# low, because a model that errs differently can carry a blend without leading alone.
_CONTENDER = 0.75
_SWEEPS = 2


class Trial(NamedTuple):
    """An unfitted model, and its validation NDCG for one task. One that was skipped has none, and a ``note``."""

    task: str
    model: RankingModel
    ndcg: float | None
    note: str | None = None


@dataclass
class Budget:
    """The work that is left, as estimated from the data's shape, so that the plan does not depend on the machine."""

    work: float
    deadline: float
    """On `time.monotonic`. It matters only where the machine is much slower than the estimate."""
    report: Callable[[float], None]
    """Takes each amount of work as it is spent."""

    def allows(self, work: float) -> bool:
        return work <= self.work and time.monotonic() < self.deadline

    def spend(self, work: float) -> None:
        self.work -= work
        self.report(work)


class _Leader(NamedTuple):
    """A family's best so far for one task, fitted on each fold."""

    model: RankingModel
    ndcg: float
    fitted: list[RankingModel]


def fit_work(model: RankingModel, rows: Sparse) -> float:
    """The estimated work of one fit, in the units of `Cost`."""
    return _WORK_PER_ROW * len(rows.columns) + (model.cost(rows).work if hasattr(model, "cost") else 0)


class Search:
    """Tries the start of each family, tunes the promising ones a setting at a time, and blends their best.

    One fit is judged on every task of the holdout. Work is always kept back for the blend and the refit.
    """

    def __init__(self, holdout: Holdout, rows: Sparse, k: int, budget: Budget) -> None:
        self.holdout, self.rows, self.k, self.budget = holdout, rows, k, budget
        self.trials: list[Trial] = []
        self._tried: set[str] = set()
        self._leaders: dict[str, dict[type, _Leader]] = {task: {} for task in holdout.tasks}
        self._scoring = _WORK_PER_SCORE * rows.n_columns * sum(map(holdout.n_users, holdout.tasks))

    def run(self, families: list[Family]) -> dict[str, RankingModel]:
        """The best model for each task, unfitted."""
        families = [family for family in families if self._tasks(family)]
        for family in families:
            self._try(family, family.start, family.needed)
        climbs = [self._climb(family, task) for family, task in self._worth_tuning(families)]
        # Taking turns spreads a short budget over the families, each of which starts with what matters most.
        while climbs:
            climbs = [climb for climb in climbs if next(climb, False)]
        return {task: self._blend(task) for task in self.holdout.tasks}

    def _tasks(self, family: Family) -> list[str]:
        return [task for task in self.holdout.tasks if task == REPEATS or not family.repeats_only]

    def _worth_tuning(self, families: list[Family]) -> list[tuple[Family, str]]:
        promise = []
        for family in families:
            for task in self._tasks(family):
                leaders = self._leaders[task]
                if (leader := leaders.get(type(family.start))) is not None:
                    share = leader.ndcg / max(max(other.ndcg for other in leaders.values()), 1e-9)
                    if family.needed or share >= _CONTENDER:
                        promise.append((share, family, task))
        return [(family, task) for _, family, task in sorted(promise, key=lambda entry: -entry[0])]

    def _climb(self, family: Family, task: str) -> Iterator[bool]:
        """Step along each ladder for as long as that helps, pausing after each."""

        def best() -> RankingModel:
            return self._leaders[task][type(family.start)].model

        def step(setting: str, ladder: Any, direction: int) -> bool:
            start = best()
            rung = ladder.index(start.settings[setting]) + direction
            if 0 <= rung < len(ladder):
                self._try(family, start.clone(**{setting: ladder[rung]}))
            return best() is not start

        for _ in range(_SWEEPS):
            for setting, ladder in family.ladders.items():
                for value in ladder if family.cheap else ():
                    self._try(family, best().clone(**{setting: value}))
                for direction in (-1, 1):
                    while step(setting, ladder, direction):
                        pass
                yield True

    def _try(self, family: Family, model: RankingModel, needed: bool = False) -> None:
        """Fit and judge a model, unless that was done before, and make it its family's leader where it is better."""
        if repr(model) in self._tried:
            return
        self._tried.add(repr(model))
        fit = fit_work(model, self.rows)
        work = fit * len(self.holdout.folds) + (0 if family.cheap else self._scoring)
        try:
            if not (needed or self.budget.allows(work + self._kept_back(model, fit))):
                if model is family.start:
                    raise LimitError("It would take too long. Raise seconds.")
                return
            fitted = [model.clone().fit(fold.train) for fold in self.holdout.folds]
        except LimitError as error:
            self.trials += [Trial(task, model, None, f"Skipped. {error}") for task in self._tasks(family)]
            return
        for task in self._tasks(family):
            quizzes = (fold.quizzes[task] for fold in self.holdout.folds)
            marks = [quiz.marks(quiz.served(one, self.k)) for quiz, one in zip(quizzes, fitted, strict=True)]
            ndcg = float(np.concatenate(marks).mean())
            self.trials.append(Trial(task, model, ndcg))
            leader = self._leaders[task].get(type(model))
            if leader is None or ndcg > leader.ndcg:
                self._leaders[task][type(model)] = _Leader(model, ndcg, fitted)
        self.budget.spend(work)

    def _kept_back(self, model: RankingModel, fit: float) -> float:
        """The work of blending and refitting every leader, were ``model`` to lead its family."""
        others = [leader.model for leaders in self._leaders.values() for leader in leaders.values()]
        refits = [fit, *(fit_work(other, self.rows) for other in others if type(other) is not type(model))]
        return sum(refits) + 2 * self._scoring * len(refits) / len(self._leaders)

    def _blend(self, task: str) -> RankingModel:
        leaders = sorted(self._leaders[task].values(), key=lambda leader: -leader.ndcg)
        pools = [
            Pool.gather(fold.quizzes[task], [leader.fitted[number] for leader in leaders], self.k)
            for number, fold in enumerate(self.holdout.folds)
        ]
        weights, marks = mix(pools, self.k)
        used = [place for place in np.argsort(-weights, kind="stable") if weights[place]]
        if len(used) == 1 or marks.mean() <= leaders[0].ndcg:
            return leaders[0].model
        blend = Blend([leaders[place].model for place in used], weights[used].tolist())
        self.trials.append(Trial(task, blend, float(marks.mean())))
        return blend
