"""The contract of every model that predicts ratings."""

from dataclasses import replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_number
from goeswith.core.progress import note
from goeswith.core.sparse import Sparse
from goeswith.counts.product import Top
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.data.reading import as_dataset, read
from goeswith.models.ranking.base import RankingModel
from goeswith.models.rating.offsets import Offsets
from goeswith.models.rating.pairs import Pairs, asked_pairs
from goeswith.models.rating.scale import Scale


class RatingModel(RankingModel):
    """Predicts ratings, and makes every list of a `RankingModel` from them, best predicted rating first.

    A model supplies `learn_ratings`, `estimates` and `estimate_all`, which work on codes. It may add `variances`, and
    replace `fallbacks`.
    """

    SOURCES: tuple[str, ...] = ("model", "item_mean", "user_mean", "global_mean", "biases")
    """The ``source`` for an answer by the model; for an unknown user, item, or both; and for no answer."""

    scale: Scale
    offsets: Offsets
    headings: dict[str, str]
    """What the training data called its users, items and times."""

    @property
    def uses_ratings(self) -> bool:
        return True

    def fit(self, data: Any) -> Self:
        """Learn from ratings: a `Dataset`, or anything that `goeswith.read` reads. Returns the model."""
        return super().fit(_latest_ratings(as_dataset(data)))

    def predict(self, data: Any, level: float = 0.9) -> pl.DataFrame:
        """The rows of a frame or a `Dataset`, in their order, with a ``prediction`` and its ``source``.

        Each row needs a user and an item. A time is used if the model knows times, and a rating never is. ``source``
        is ``model``, or the fallback that answered: ``item_mean`` for an unknown user, ``user_mean`` for an unknown
        item (both shrunk towards the mean), ``global_mean`` for both, and ``biases`` where the model has nothing to
        go on. A model with intervals adds ``low`` and ``high``, between which a share ``level`` of ratings should lie.

        >>> import goeswith as gw, polars as pl
        >>> model = gw.Biases().fit(pl.DataFrame({"user": [1, 2], "item": ["tea", "tea"], "rating": [9, 9]}))
        >>> model.predict(pl.DataFrame({"user": [1, 3], "item": ["tea", "tea"]})).rows()
        [(1, 'tea', 9.0, 'model'), (3, 'tea', 9.0, 'item_mean')]
        """
        self._require_fitted()
        rows, pairs = asked_pairs(data, self.users, self.items, self.headings)
        return pl.DataFrame(rows.to_dict() | {column.name: column for column in self.predictions(pairs, level)})

    def predictions(self, pairs: Pairs, level: float = 0.9) -> list[pl.Series]:
        """The columns that `predict` adds, for pairs in codes."""
        if not 0 < check_number("level", level) < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")
        ratings, sources = self.rate(pairs)
        columns = [pl.Series("prediction", ratings), pl.Series("source", self.SOURCES)[pl.Series(sources)]]
        if (variances := self.variances(pairs)) is not None:
            reach = -NormalDist().inv_cdf((1 - level) / 2) * np.sqrt(variances)
            columns += [
                pl.Series("low", self.scale.clip(ratings - reach)),
                pl.Series("high", self.scale.clip(ratings + reach)),
            ]
        return columns

    def rate(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's rating, and the place of its source in `SOURCES`."""
        ratings, sources = self.unclipped(pairs)
        return self.scale.clip(ratings), sources

    def unclipped(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """`rate`, before the ratings are held to the scale."""
        sources = ((pairs.users == UNKNOWN) + 2 * (pairs.items == UNKNOWN)).astype(np.uint32)
        ratings, known = np.full(len(sources), np.nan), sources == 0
        if known.any():
            ratings[known] = self.estimates(pairs.take(known))
        open_rows = np.isnan(ratings)
        ratings[open_rows] = self.fallbacks(pairs.take(open_rows))
        sources[known & open_rows] = len(self.SOURCES) - 1
        return ratings, sources

    def learn_ratings(self, ratings: Sparse, data: Dataset) -> None:
        """Set the model's own fitted state. ``ratings`` holds the standard ratings of ``data``, users by items."""
        raise NotImplementedError

    def estimates(self, pairs: Pairs) -> np.ndarray:
        """The rating of each pair of a known user and item, in the data's units, or NaN to leave it to `fallbacks`."""
        raise NotImplementedError

    def estimate_all(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        """The ratings of a few standard histories by all items, in the data's units. A new owner is `UNKNOWN`."""
        raise NotImplementedError

    def fallbacks(self, pairs: Pairs) -> np.ndarray:
        """The rating of each pair that the model cannot estimate."""
        return self.scale.restored(self.offsets.at(pairs.users, pairs.items))

    def variances(self, pairs: Pairs) -> np.ndarray | None:
        """The variance of each pair's rating about its prediction, or None for a model without intervals."""
        return None

    def learn(self, data: Dataset) -> None:
        called = data.origin.columns
        self.headings = {"user": called.get("user", called.get("basket", "user")), "item": called.get("item", "item")}
        self.headings |= {"time": called.get("time", "time")} if data.has("time") else {}
        self.scale = Scale.of(data.column("rating"))
        ratings = self.scale.standard(self.histories)
        self.offsets = Offsets.fit(ratings)
        self.learn_ratings(ratings, data)

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.estimate_all(self.scale.standard(histories), users), np.float32)

    def best(self, histories: Sparse, users: np.ndarray, k: int, skip: Sparse, allowed: np.ndarray) -> Top:
        # Clipping comes last, so that the items predicted past the top of the scale keep their order.
        top = super().best(histories, users, k, skip, allowed)
        return top._replace(scores=self.scale.clip(top.scores))

    def similarities(self, item: int) -> np.ndarray:
        """How much a top rating of ``item`` raises each prediction, compared with a bottom rating."""
        ends = np.array([self.scale.high, self.scale.low], np.float32)
        alone = Sparse(np.arange(3, dtype=np.int64), np.full(2, item, np.int32), ends, len(self.items))
        loved, hated = self.scores(alone, np.full(2, UNKNOWN, np.int32))
        return loved - hated


def _latest_ratings(data: Dataset) -> Dataset:
    """The data with one rating for each known user and item, the latest."""
    usable = np.isfinite(data.column("rating")) & (data.column("user") != UNKNOWN)
    if not usable.all():
        note(f"Left out {np.count_nonzero(~usable):,} rows with no rating or no user.")
        data = data.take(usable)
    if len(data) and data.has("basket") and data.has("user"):
        by_user = read(data.rows.select("user", "item", *filter(data.has, ("rating", "time", "name"))))
        return replace(by_user, origin=data.origin)
    return data
