"""The contract of every model that makes lists of items."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_count
from goeswith.core.sparse import Sparse, tally
from goeswith.core.threads import spans
from goeswith.counts.product import EVERY, NOTHING, Top, for_rows, top_scores
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN, Ids, id_list
from goeswith.data.reading import as_dataset
from goeswith.models.base import Model
from goeswith.models.blas import one_blas_thread
from goeswith.models.ranking.histories import (
    basket_histories,
    between,
    each_left_out,
    given_ids,
    histories_of,
    user_histories,
)
from goeswith.models.ranking.lists import Lists, finished

_SCORES_PER_BLOCK = 1 << 22


class RankingModel(Model):
    """Lists for known users and for new baskets, in the user's ids. A fitted model is safe to share between threads.

    A model supplies `learn` and `scores`, which work on codes. It may replace `best`, `similarities` and
    `contributions`, which are otherwise worked out from `scores`.
    """

    items: Ids
    users: Ids
    names: pl.Series | None
    """Each item's name, where the data had names."""
    popularity: np.ndarray
    """The share of baskets that hold each item."""
    histories: Sparse
    """Known users by items, with ascending columns."""

    @property
    def uses_ratings(self) -> bool:
        """Whether a history's values are ratings, with NaN for an item given without one, or else weights."""
        return False

    def fit(self, data: Any) -> Self:
        """Learn from a `Dataset`, or from anything that `goeswith.read` reads. Returns the model."""
        data = as_dataset(data)
        if not len(data):
            raise InputError(f"Cannot fit {type(self).__name__}: the data has no rows.")
        with self._fitting():
            self.items, self.users = data.ids("item"), data.ids("user")
            self.names = data.item_names() if data.has("name") else None
            self.popularity = (tally(data.column("item"), data.n_items) / data.n_baskets).astype(np.float32)
            self.histories = user_histories(data, self.uses_ratings)
            self.learn(data)
        return self

    def recommend(
        self, users: Any = None, k: int = 10, repeats: bool = False, among: Any = None, exclude: Any = None
    ) -> pl.DataFrame:
        """The best ``k`` items for each user: ``user``, ``item``, ``score``, ``rank`` and ``source``.

        ``users`` is one id, several, or ``None`` for all. What a user already has is left out unless ``repeats``.
        Only the items in ``among`` are offered, and none in ``exclude``. An unknown user gets popular items, and so
        does the end of a list that the model cannot fill; their ``source`` is ``popular``.

        >>> import goeswith as gw
        >>> model = gw.Popular().fit([["tea", "mug"], ["tea"], ["pot"]])
        >>> model.recommend(2, k=1).select("user", "item", "source").rows()
        [(2, 'tea', 'model')]
        """
        self._require_fitted()
        if users is None:
            owners, codes, histories = self._user_labels, np.arange(len(self.users), dtype=np.int32), self.histories
        else:
            owners, codes = self._find_users(users)
            histories = histories_of(self.histories, codes)
        return self.rank(histories, codes, k, repeats, self.allowed(among, exclude)).frame(self._item_labels, owners)

    def complete(
        self, items: Any, k: int = 10, repeats: bool = False, among: Any = None, exclude: Any = None
    ) -> pl.DataFrame:
        """What else belongs with ``items``, a new basket or user: ``item``, ``score``, ``rank`` and ``source``.

        ``items`` is a list, or a mapping of item to rating for a model that uses ratings. Unknown items are passed
        over, and a basket with no known item gets popular items. The other arguments are those of `recommend`.

        >>> import goeswith as gw
        >>> gw.Popular().fit([["tea", "mug"], ["tea"]]).complete(["mug"])["item"].to_list()
        ['tea']
        """
        return self._completed([items], k, repeats, among, exclude).frame(self._item_labels)

    def complete_many(
        self, baskets: Iterable[Any], k: int = 10, repeats: bool = False, among: Any = None, exclude: Any = None
    ) -> pl.DataFrame:
        """`complete` for many baskets at once. The first column, ``basket``, is each one's position, from 0.

        >>> import goeswith as gw
        >>> model = gw.Popular().fit([["tea", "mug"], ["tea"]])
        >>> model.complete_many([["mug"], ["tea"]]).select("basket", "item").rows()
        [(0, 'tea'), (1, 'mug')]
        """
        baskets = list(given_ids("baskets", baskets))
        lists = self._completed(baskets, k, repeats, among, exclude)
        return lists.frame(self._item_labels, pl.Series("basket", np.arange(len(baskets))))

    def similar(self, item: Any, k: int = 10, among: Any = None, exclude: Any = None) -> pl.DataFrame:
        """The ``k`` items most like ``item``, with the columns of `complete`.

        >>> import goeswith as gw
        >>> gw.Popular().fit([["tea", "mug"], ["tea"]]).similar("tea")["item"].to_list()
        ['mug']
        """
        self._require_fitted()
        if id_list(item) is item:
            raise InputError(f"similar takes one item, not {item!r}. For a basket, call complete.")
        return self.rank_similar(item, k, self.allowed(among, exclude)).frame(self._item_labels)

    def explain(self, item: Any, user: Any = None, items: Any = None) -> pl.DataFrame:
        """Why ``item`` suits a known ``user``, or a basket of ``items``: ``because`` and ``contribution``.

        Each row is an item that they have and what it adds to the score, largest first. Where none of them counts,
        the one row has a null ``because`` and the item's popularity, which is then the only reason to offer it.

        >>> import goeswith as gw
        >>> gw.Popular().fit([["tea", "mug"], ["tea"]]).explain("tea", items=["mug"]).rows()
        [(None, 1.0)]
        """
        self._require_fitted()
        if (user is None) == (items is None):
            raise InputError("explain needs either user= or items=, and not both.")
        if id_list(user) is user:
            raise InputError(f"explain takes one user, not {user!r}. For a basket, give items=.")
        if (code := self.items.code(item)) == UNKNOWN:
            raise InputError(f"The item {item!r} was not in the training data, so it is never recommended.")
        if user is None:
            owner, history = UNKNOWN, basket_histories([items], self.items, self.uses_ratings)
        else:
            owner = self.users.code(user)
            history = histories_of(self.histories, np.array([owner], np.int32))
        parts = self.contributions(history, owner, code) if len(history.columns) else np.empty(0)
        order = np.argsort(-parts, kind="stable")
        order = order[parts[order] != 0]
        because, parts = history.columns[order], parts[order]
        if not len(order):
            because, parts = np.array([UNKNOWN]), self.popularity[[code]]
        return pl.DataFrame({"because": self.items.take(because), "contribution": parts.astype(np.float64)})

    def item_names(self) -> pl.Series:
        """What to call each of `items` in front of a person: its name, or else its id as text."""
        self._require_fitted()
        return self.items.labels.cast(pl.String).alias("name") if self.names is None else self.names

    def allowed(self, among: Any = None, exclude: Any = None) -> np.ndarray:
        """The mask of the items that may be offered, for `rank`."""
        if among is None and exclude is None:
            return EVERY
        mask = np.full(len(self.items) + 1, among is None)  # UNKNOWN indexes the spare place at the end
        for name, named, verdict in (("among", among, True), ("exclude", exclude, False)):
            if named is not None:
                mask[self.items.codes(given_ids(name, named))] = verdict
        return mask[:-1]

    def rank(
        self, histories: Sparse, users: np.ndarray, k: int, repeats: bool = False, allowed: np.ndarray = EVERY
    ) -> Lists:
        """`recommend` in codes. ``users`` holds the owner of each row of ``histories``, or `UNKNOWN`."""
        if not isinstance(repeats, bool | np.bool_):
            raise InputError(f"repeats must be True or False, not {repeats!r}.")
        k = self._length(k)
        if len(histories.columns):
            top = self.best(histories, users, k, NOTHING if repeats else histories, allowed)
        else:
            top = Top.allocate(histories.n_rows, k)
        return self._finished(top, histories, bool(repeats), allowed)

    def rank_similar(self, item: Any, k: int, allowed: np.ndarray = EVERY) -> Lists:
        """`similar` to one item, in the user's ids, with the answer in codes."""
        history = basket_histories([[item]], self.items)
        scores = self.similarities(int(history.columns[0])) if len(history.columns) else self.popularity
        top = top_scores(np.array([scores], np.float32), self._length(k), history, allowed)
        return self._finished(top, history, False, allowed)

    def learn(self, data: Dataset) -> None:
        """Set the model's own fitted state. The attributes declared above are already set."""
        raise NotImplementedError

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        """A new C-ordered float32 array of a few histories by all items, with -inf for an item not to offer.

        ``users`` holds each history's owner, or `UNKNOWN` for a new one. A history may be empty.
        """
        raise NotImplementedError

    def best(self, histories: Sparse, users: np.ndarray, k: int, skip: Sparse, allowed: np.ndarray) -> Top:
        """The top ``k`` of `scores`, a block at a time. ``skip`` is the histories, or `NOTHING` if repeats count."""
        if histories.n_rows <= self._block_size:
            return top_scores(self.scores(histories, users), k, skip, allowed)
        top = Top.allocate(histories.n_rows, k)

        def work(start: int, stop: int) -> None:
            block = between(histories, start, stop)
            found = self.best(block, users[start:stop], k, NOTHING if skip is NOTHING else block, allowed)
            top.columns[start:stop], top.scores[start:stop] = found

        with one_blas_thread():
            for_rows(work, histories.n_rows, "Making lists", self._block_size)
        return top

    def similarities(self, item: int) -> np.ndarray:
        """How like ``item`` each item is, with -inf for no likeness: here, the scores for a basket of it alone."""
        values = np.full(1, np.nan if self.uses_ratings else 1, np.float32)
        alone = Sparse(np.arange(2, dtype=np.int64), np.array([item], np.int32), values, len(self.items))
        return self.scores(alone, np.array([UNKNOWN], np.int32))[0]

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        """What each entry of one history adds to the score of ``item``: here, how far the score falls without it."""

        def score(histories: Sparse) -> np.ndarray:
            scores = self.scores(histories, np.full(histories.n_rows, UNKNOWN, np.int32))[:, item]
            return np.where(np.isfinite(scores), scores, 0)

        blocks = spans(len(history.columns), self._block_size)
        return score(history) - np.concatenate([score(each_left_out(history, *block)) for block in blocks])

    def _completed(self, baskets: list[Any], k: int, repeats: bool, among: Any, exclude: Any) -> Lists:
        self._require_fitted()
        histories = basket_histories(baskets, self.items, self.uses_ratings)
        return self.rank(histories, np.full(len(baskets), UNKNOWN, np.int32), k, repeats, self.allowed(among, exclude))

    def _finished(self, top: Top, histories: Sparse, repeats: bool, allowed: np.ndarray) -> Lists:
        popular = self._popular[allowed[self._popular]] if len(allowed) else self._popular
        return finished(top, histories, repeats, popular, self.popularity)

    def _length(self, k: int) -> int:
        return min(check_count("k", k), len(self.items))

    def _find_users(self, users: Any) -> tuple[pl.Series, np.ndarray]:
        """The users' labels and codes. An unknown label takes the type of the others if it can, or all are text."""
        given = given_ids("users", users)
        given = given if isinstance(given, pl.Series | np.ndarray) else list(given)
        codes = self.users.codes(given)
        if len(codes) == 1 and codes[0] != UNKNOWN:
            return self._user_labels.slice(int(codes[0]), 1), codes
        if UNKNOWN not in codes:
            return self._user_labels[pl.Series(codes.view(np.uint32))], codes
        known = self.users.take(codes).cast(pl.String)
        pairs = zip(known, given, strict=True)
        text = pl.Series("user", [label if user is None else label or str(user) for label, user in pairs], pl.String)
        typed = text.cast(known_type := self.users.labels.dtype, strict=False)
        fits = known_type.is_numeric() and typed.cast(pl.String).to_list() == text.to_list()
        return (typed if fits else text), codes

    @cached_property
    def _popular(self) -> np.ndarray:
        return np.argsort(-self.popularity, kind="stable").astype(np.int32)

    @cached_property
    def _item_labels(self) -> pl.Series:
        return self.items.labels.alias("item").rechunk()

    @cached_property
    def _user_labels(self) -> pl.Series:
        return self.users.labels.alias("user").rechunk()

    @cached_property
    def _block_size(self) -> int:
        return max(1, min(256, _SCORES_PER_BLOCK // len(self.items)))
