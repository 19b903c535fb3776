"""Comparing models on held-out data, always beside the simple things that they have to beat."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_choice, check_count, check_flag
from goeswith.core.fork import fork_safe
from goeswith.core.progress import note
from goeswith.core.sparse import tally
from goeswith.data.dataset import Dataset
from goeswith.data.reading import as_dataset
from goeswith.evaluation.intervals import Estimate
from goeswith.evaluation.ranking import COLD_CHOICES, RankingTest
from goeswith.evaluation.rating import RatingTest
from goeswith.measures.ranking import already_had
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.baselines import BuyAgain, Popular
from goeswith.models.rating.base import RatingModel
from goeswith.models.rating.baselines import Biases, RandomRating

_SCHEMA = {"model": pl.String, "metric": pl.String, "value": pl.Float64, "low": pl.Float64, "high": pl.Float64}


@fork_safe
def evaluate(
    models: Any,
    train: Any,
    test: Any = None,
    k: int = 10,
    repeats: bool = False,
    *,
    cold: str | None = None,
    task: str | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Judge models on ``test``: ``model``, ``metric``, ``value``, and ``low`` and ``high``, its 95% bootstrap interval.

    ``models`` is one model, a list, or a mapping of names to models. A fitted one is used as it is, unless it has
    seen the held-out rows; otherwise a copy is fitted on ``train``. In place of ``train`` and ``test``, the result of
    `goeswith.folds` gives the mean over the folds.

    Ranking models list ``k`` items from the whole catalogue, beside `Popular`, and `BuyAgain` if ``repeats`` count.
    Their metrics are ``ndcg``, ``recall``, ``precision``, ``map``, ``mrr``, ``hit_rate``, ``coverage`` and ``novelty``.
    Rating models get ``rmse`` and ``mae``, beside `RandomRating` and `Biases`; ``task="ranking"`` judges their lists
    instead. ``gain`` is how much better a model's NDCG or RMSE is than the best baseline's, and ``fallback`` the share
    of answers that were not its own. The other rows count what was judged, cold or left out.

    A test user who is not in training gets ``popular`` items. With ``cold="complete"``, the default when no test user
    is known, half of their items are shown and the rest are to be found. ``cold="skip"`` leaves them out.

    >>> import goeswith as gw, polars as pl
    >>> train = pl.DataFrame({"user": [1, 1, 2], "item": ["tea", "mug", "tea"]})
    >>> test = pl.DataFrame({"user": [2], "item": ["mug"]})
    >>> gw.evaluate(gw.Popular(), train, test, k=5).filter(metric="precision").rows()
    [('Popular', 'precision', 0.2, 0.2, 0.2)]
    """
    terms = _Terms(
        check_count("k", k),
        check_flag("repeats", repeats),
        None if cold is None else check_choice("cold", cold, COLD_CHOICES),
        None if task is None else check_choice("task", task, ("ranking", "rating")),
        check_count("seed", seed, least=0),
    )
    named = _named(models)
    if test is not None:
        return terms.compare(named, as_dataset(train), as_dataset(test))
    if not (isinstance(train, list) and train and all(map(_is_fold, train))):
        raise InputError("evaluate needs train and test, as gw.split gives them, or the list that gw.folds gives.")
    unfitted = {name: model.clone() for name, model in named.items()}
    results = pl.concat(terms.compare(unfitted, *fold) for fold in train)
    return results.group_by("model", "metric", maintain_order=True).mean()


@dataclass(frozen=True)
class _Terms:
    """The terms on which every model is judged."""

    k: int
    repeats: bool
    cold: str | None
    task: str | None
    seed: int

    def compare(self, models: dict[str, RankingModel], train: Dataset, test: Dataset) -> pl.DataFrame:
        for name, part in (("training", train), ("test", test)):
            if not len(part):
                raise InputError(f"The {name} data has no rows.")
        raters = {name: model for name, model in models.items() if isinstance(model, RatingModel)}
        if self.task == "ranking":
            raters = {}
        rankers = {name: model for name, model in models.items() if name not in raters}
        if rankers and self.task == "rating":
            raise InputError(
                f"{next(iter(rankers))} does not predict ratings. Leave task out, or choose a rating model."
            )
        rows = []
        if rankers or not (raters or self.task == "rating"):
            lists = RankingTest(train, test, self.k, self.repeats, self.cold, self.seed)
            rows += _judge(lists, rankers, [Popular(), BuyAgain()] if self.repeats else [Popular()], train, test)
        if raters or self.task == "rating":
            rows += _judge(RatingTest(train, test, self.seed), raters, [RandomRating(), Biases()], train, test)
        return pl.DataFrame(rows, _SCHEMA, orient="row").fill_nan(None)


def _judge(
    judge: RankingTest | RatingTest, models: dict[str, Any], baselines: list[Any], train: Dataset, test: Dataset
) -> list[tuple[Any, ...]]:
    """The rows of ``models``, then those of each baseline that is not among them."""
    models = dict(models)
    for baseline in baselines:
        name = type(baseline).__name__
        if not any(type(model) is type(baseline) for model in models.values()):
            models[f"{name} (baseline)" if name in models else name] = baseline
    measured = {name: judge.measure(_fitted(name, model, train, test)) for name, model in models.items()}
    simple = tuple(map(type, baselines))
    best = max((measured[name][1] for name in models if type(models[name]) in simple), key=lambda draws: draws[0])
    counts = {name: Estimate.exactly(count) for name, count in judge.counts.items()}
    return [
        (name, metric, *estimate)
        for name, (figures, merit) in measured.items()
        for metric, estimate in {**figures, "gain": Estimate.of(merit - best), **counts}.items()
    ]


def _fitted(name: str, model: RankingModel, train: Dataset, test: Dataset) -> Any:
    if model.fitted:
        chosen, users, items = test.matrix("user"), test.ids("user").labels, test.ids("item").labels
        seen = already_had(chosen, model.users.codes(users), model.items.codes(items), model.histories)
        # Where every held-out row is a repeat, only the items' counts can show what the model was fitted on.
        if not seen.all() or _has_the_counts_of(model, train):
            seen &= ~already_had(
                chosen, train.ids("user").codes(users), train.ids("item").codes(items), train.matrix("user")
            )
        if not seen.any():
            return model
        note(f"{name} has seen {seen.sum():,} of the held-out rows, so a copy is fitted on the training data alone.")
    return model.clone().fit(train)


def _has_the_counts_of(model: RankingModel, train: Dataset) -> bool:
    shares = tally(train.column("item"), train.n_items) / train.n_baskets
    return np.array_equal(model.popularity, shares.astype(np.float32))


def _named(models: Any) -> dict[str, RankingModel]:
    """A model is called by its class, or by its settings where two share one."""
    if isinstance(models, Mapping):
        names, models = list(map(str, models)), list(models.values())
    else:
        models = list(models) if isinstance(models, Iterable) and not isinstance(models, str) else [models]
        kinds = Counter(map(type, models))
        names = [type(model).__name__ if kinds[type(model)] == 1 else repr(model) for model in models]
    named: dict[str, RankingModel] = {}
    for position, (name, model) in enumerate(zip(names, models, strict=True), 1):
        if not isinstance(model, RankingModel):
            raise InputError(f"evaluate takes ranking and rating models, such as gw.EASE(), not {model!r}.")
        named[f"{name} #{position}" if name in named else name] = model
    return named


def _is_fold(fold: Any) -> bool:
    return isinstance(fold, tuple) and len(fold) == 2 and all(isinstance(part, Dataset) for part in fold)
