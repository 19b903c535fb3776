"""The models that `Auto` tries, and the settings that it steps through."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from goeswith.core.memory import fits
from goeswith.core.sparse import Sparse
from goeswith.data.dataset import Dataset
from goeswith.models.ranking.als import ALS
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.baselines import BuyAgain, Popular
from goeswith.models.ranking.ease import EASE
from goeswith.models.ranking.neighbors import ItemKNN, RP3beta

_EASE_BLOCK = 1024
# Tuning and refitting take about this many fits, and the search holds this many models at once.
_EASE_FITS, _EASE_COPIES = 12, 4


class Family(NamedTuple):
    """A model to start from, and for some settings the values to try, in order. The start's are among them."""

    start: RankingModel
    ladders: dict[str, Sequence[Any]]
    needed: bool = False
    """Whether to try the start whatever the budget."""
    cheap: bool = False
    """Whether to try every value, rather than stop at the first that is no better."""
    repeats_only: bool = False


def families(rows: Sparse, half_lives: list[float], work: float, seed: int) -> list[Family]:
    """The families for data with these training ``rows``, cheapest first. ``work`` is the whole search's budget.

    Each family's settings are in the order of how much they tend to matter.
    """
    recent: dict[str, Sequence[Any]] = {"half_life": [*half_lives, None]} if half_lives else {}
    trend = {"trend": recent["half_life"]} if recent else {}
    neighbors = [10, 25, 50, 100, 300, 600]
    again = {"popularity_power": [1e-4, 0.1, 0.2, 0.35, 0.5], **trend, "loyalty_power": [0, 0.5, 1, 2], **recent}
    return [
        Family(Popular(), recent, needed=True, cheap=True),
        Family(BuyAgain(), again, needed=True, cheap=True, repeats_only=True),
        Family(
            RP3beta(),
            {"beta": [0, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8], "alpha": [0.1, 0.4, 0.7, 1], **recent, "k": neighbors},
            needed=True,
        ),
        Family(
            ItemKNN(),
            {"similarity": ["jaccard", "cosine", "bm25"], "k": neighbors, "shrinkage": [0, 10, 50, 250], **recent},
        ),
        *_ease(rows, work),
        _als(rows, seed),
    ]


def half_lives(data: Dataset) -> list[float]:
    """Days to try, from a 128th of the time that the data spans up to all of it."""
    times = data.column("time")
    times = times[~np.isnat(times)]
    days = (times.max() - times.min()) / np.timedelta64(1, "D")
    return _multiples(days, [2**-power for power in range(7, -1, -1)]) if days >= 1e-3 else []


def _ease(rows: Sparse, work: float) -> list[Family]:
    penalties = _multiples(EASE.usual_penalty(rows.n_rows, rows.n_columns, len(rows.columns)), 2.0 ** np.arange(-7, 4))
    whole = EASE(penalties[5], dropout=0.5, user_damping=0.5, item_damping=0.1)
    ladders: dict[str, Sequence[Any]] = {
        "regularization": penalties,
        "item_damping": [-0.1, 0, 0.1, 0.2, 0.3, 0.4],
        "dropout": [0, 0.25, 0.5, 0.7],
        "user_damping": [0, 0.25, 0.5, 0.75, 1],
    }
    cost = whole.cost(rows)
    if rows.n_columns <= 4 * _EASE_BLOCK or (_EASE_FITS * cost.work <= work and fits(_EASE_COPIES * cost.memory)):
        return [Family(whole, ladders)]
    return [Family(whole.clone(block=_EASE_BLOCK), ladders)]


def _als(rows: Sparse, seed: int) -> Family:
    usual = ALS.usual_confidence(rows)
    alphas = _multiples(usual, [0.5, 0.7, 1, 1.4, 2])
    penalties = _multiples(ALS.usual_penalty(rows, usual), 1.4 ** np.arange(-5, 4))
    start = ALS(128, penalties[5], alphas[2], seed=seed)
    return Family(start, {"factors": [16, 32, 64, 128, 256, 512], "regularization": penalties, "alpha": alphas})


def _multiples(unit: float, factors: Any) -> list[float]:
    """Rounded to two digits, so that the leaderboard is easy to read and to copy from."""
    return [float(f"{unit * factor:.2g}") for factor in factors]
