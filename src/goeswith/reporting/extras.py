"""The sections that only some data has: recommenders, rating models and categories.

Each gives what its template shows. The models are a small fixed set with their default settings, so that the report
stays quick and nothing is tuned on the rows that judge it.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import GoeswithError
from goeswith.counts.categories import dependence
from goeswith.counts.heatmap import dependence_heatmap
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN, Ids
from goeswith.data.splits import split
from goeswith.evaluation.compare import evaluate
from goeswith.mining.discovery import Discovery
from goeswith.models.ranking.neighbors import ItemKNN, RP3beta
from goeswith.models.rating.knn import RatingKNN
from goeswith.reporting.pictures import calibration_plot, svg

Section = dict[str, Any]

_FEWEST_USERS = 20
_CATEGORIES, _CATEGORY_BASKETS, _PERMUTATIONS, _CATEGORY_ROWS = 12, 30_000, 199, 10
_IDEAS = {
    "Popular": "the same favourites for everyone",
    "BuyAgain": "what they have had most often",
    "ItemKNN": "things like the ones they have",
    "RP3beta": "what people with the same things also chose",
    "RandomRating": "a guess",
    "Biases": "how generous the user is, and how well liked the item",
    "RatingKNN": "the user's own ratings of similar items",
}


def extras(data: Dataset, discovery: Discovery, seed: int) -> dict[str, Section]:
    """The sections that ``data`` has the columns for. One that cannot be made says why, and spares the rest."""
    makers: dict[str, Callable[[], Section]] = {}
    if data.has("user"):
        makers["recommenders"] = lambda: _recommenders(discovery.data, discovery.by_time, seed)
    if data.has("rating"):
        makers["ratings"] = lambda: _ratings(data, seed)
    if data.has("category"):
        makers["categories"] = lambda: _categories(discovery.data, seed)
    sections = {}
    for name, make in makers.items():
        try:
            with _without_notes():
                sections[name] = make()
        except GoeswithError as error:
            sections[name] = {"skipped": str(error)}
    return sections


def _recommenders(data: Dataset, dated: bool, seed: int) -> Section:
    if data.n_users < _FEWEST_USERS:
        return {"skipped": f"A fair comparison takes at least {_FEWEST_USERS} known users."}
    by_time = dated and data.has("basket")
    train, test = split(data, "time" if by_time else "per_user", seed=seed)
    models = [ItemKNN().fit(train), RP3beta().fit(train)]
    boards = [
        {"repeats": repeats, "rows": _board(evaluate(models, train, test, repeats=repeats, seed=seed), "ndcg")[::-1]}
        for repeats in ([False, True] if data.has("basket") else [False])
    ]
    return {"by_time": by_time, "boards": boards}


def _ratings(data: Dataset, seed: int) -> Section:
    train, test = split(data, "stratified", seed=seed)
    model = RatingKNN().fit(train)
    plot = calibration_plot(model.predict(test)["prediction"].to_numpy(), test.column("rating"))
    return {"rows": _board(evaluate(model, train, test, seed=seed), "rmse"), "plot": svg(plot)}


def _categories(data: Dataset, seed: int) -> Section:
    """Only the largest categories are compared: among many small ones, those that meet by luck would lead."""
    categories, category_of = Ids.encode(data.items["category"])
    of_row = category_of[data.column("item")]
    largest = np.argsort(-np.bincount(of_row[of_row != UNKNOWN]), kind="stable")[:_CATEGORIES]
    drawn = np.random.default_rng(seed).permutation(data.n_baskets) < _CATEGORY_BASKETS
    kept = data.take(drawn[data.column("basket")] & np.isin(of_row, largest))
    if len(largest) < 2 or not len(kept):
        return {"skipped": "There are not two categories to compare."}
    ranking = dependence(kept, permutations=_PERMUTATIONS, seed=seed)
    rows = [row for row in ranking.head(_CATEGORY_ROWS).to_dicts() if row["corrected_v"] is not None]
    if not rows:
        return {"skipped": "No two categories meet often enough, with a choice of items in each, to be compared."}
    rows = [row for row in rows if row["corrected_v"] >= 0.005] or rows[:3]
    return {
        "rows": rows,
        "plot": svg(dependence_heatmap(ranking)),
        "largest": _CATEGORIES if len(categories) > _CATEGORIES else None,
        "sample": None if drawn.all() else _CATEGORY_BASKETS,
    }


def _board(results: pl.DataFrame, metric: str) -> list[Section]:
    """The result of `evaluate` as a row for each model, by ascending ``metric``."""
    board: dict[str, Section] = {}
    for row in results.to_dicts():
        board.setdefault(row["model"], {"model": row["model"], "idea": _IDEAS[row["model"]]})[row["metric"]] = row
    return sorted(board.values(), key=lambda row: row[metric]["value"])


@contextmanager
def _without_notes() -> Iterator[None]:
    """Hold back this thread's notes. They advise on options that a report does not have."""
    logger, thread = logging.getLogger("goeswith"), threading.get_ident()

    def from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    logger.addFilter(from_elsewhere)
    try:
        yield
    finally:
        logger.removeFilter(from_elsewhere)
