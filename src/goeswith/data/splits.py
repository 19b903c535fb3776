"""Holding data out, once or in folds.

Every kind of split puts some *units* (rows, baskets or users) in a queue, and holds out those at its front.
"""

import datetime as dt
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from goeswith.core.errors import InputError, check_choice, check_count
from goeswith.core.sparse import group
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.data.reading import as_dataset

KINDS = ("time", "basket", "user", "per_user", "last", "random", "stratified")

_DEFAULT_SHARE = 0.2
# A scale with more values than this is stratified by as many quantiles.
_MOST_STRATA = 100
_NO_TIME = np.iinfo(np.int64).min  # NaT, which is older than any time


class _Queue(NamedTuple):
    unit_of: np.ndarray | slice
    """Picks each row's entry from an array with one entry for each unit."""
    n_units: int
    order: np.ndarray
    """The units that may be held out, front first."""
    noun: str


def split(
    data: Any,
    by: str | None = None,
    test: float | str | dt.date | None = None,
    seed: int = 0,
    *,
    cover: bool = False,
) -> tuple[Dataset, Dataset]:
    """Cut the data into ``(train, test)``. Every row lands in one of the two.

    ``by`` says what is held out. The default is ``time`` for orders with dates, ``stratified`` for ratings, and
    otherwise ``per_user``.

    - ``time``: the newest baskets, or the newest rows where the data has only users.
    - ``basket``, ``user``, ``random``: whole baskets, whole users or single rows, at random.
    - ``per_user``: some of each user's baskets at random, or of their rows where a user is one basket.
    - ``last``: each user's newest basket or row.
    - ``stratified``: single rows at random, so that both parts keep the share of each rating.

    ``test`` is a share (0.2 unless given, but ``last`` takes one) or a whole number. For ``per_user`` and ``last`` it
    applies to each user, who always keeps something in training. For ``time`` it may be the first date to hold out.
    With ``cover``, a ``stratified`` or ``random`` split keeps a row of every user and every item in training.

    >>> import goeswith as gw
    >>> train, test = gw.split([["tea", "mug"], ["tea"], ["coffee"], ["mug"], ["tea"]], by="basket", test=0.4)
    >>> train.n_baskets, test.n_baskets
    (3, 2)
    """
    data = as_dataset(data)
    by = _kind(data, by, cover)
    queue = _queue(data, by, seed, cover)
    if test is None:
        test = 1 if by == "last" else _DEFAULT_SHARE
    if by == "time" and isinstance(test, str | dt.date | np.datetime64):
        held = _times(data, data.has("basket")) >= _moment(test)
    elif by in ("per_user", "last"):
        places, sizes = _places_by_user(data, queue)
        held = places < _how_many(test, sizes)
    else:
        held = _front(queue, test)
    rows = held[queue.unit_of]
    return _parts(data, by, ~rows, rows, queue)


def folds(
    data: Any, by: str | None = None, n: int = 5, seed: int = 0, *, cover: bool = False
) -> list[tuple[Dataset, Dataset]]:
    """Cut the data into ``n`` pairs of ``(train, test)``, whose test parts do not overlap. See `split` for ``by``.

    No fold trains on its own future. ``time`` cuts ``n + 1`` periods, and tests on each but the first after training
    on those before it. ``last`` does the same with each user's ``n`` newest baskets or rows. The other kinds test on
    every row once, but for what must stay in training: guests and users with one basket or row in ``per_user``, and
    what ``cover`` keeps.

    >>> import goeswith as gw
    >>> [test.n_baskets for train, test in gw.folds([["tea", "mug"]] * 6, by="basket", n=3)]
    [2, 2, 2]
    """
    data = as_dataset(data)
    by, n = _kind(data, by, cover), check_count("n", n, least=2)
    queue = _queue(data, by, seed, cover)
    queued = len(queue.order)
    if queued < n + (by == "time"):
        raise InputError(f"{n} folds by {by} need more than the {queued} {queue.noun} that can be held out. Lower n.")
    fold_of = np.full(queue.n_units, -1, np.int32)  # -1 is always in training
    if by == "time":
        fold_of[queue.order] = n - 1 - np.arange(queued) * (n + 1) // queued
    elif by == "last":
        places, sizes = _places_by_user(data, queue)
        fold_of[:] = np.where(places < np.minimum(n, sizes - 1), n - 1 - places, -1)
    else:
        order = queue.order
        if by in ("per_user", "stratified"):
            # Dealing the groups out one after another spreads each of them evenly.
            groups = _strata(data) if by == "stratified" else _owners(data)
            order = order[group(groups[order], groups.max() + 1)[1]]
            if by == "per_user":
                order = order[_places_by_user(data, queue)[1][order] > 1]
        fold_of[order] = np.arange(len(order)) % n
    rows = fold_of[queue.unit_of]
    ordered = by in ("time", "last")
    return [_parts(data, by, rows < fold if ordered else rows != fold, rows == fold, queue) for fold in range(n)]


def held_out_baskets(data: Dataset, by_time: bool, test: float = _DEFAULT_SHARE, seed: int = 0) -> np.ndarray:
    """Whether each basket, by its code, is held out: the newest or a random share. A user counts as one basket here."""
    return _front(_newest_first(data, whole_baskets=True) if by_time else _queue(data, "basket", seed, False), test)


def default_kind(data: Dataset) -> str:
    """The kind of split that suits the data, where the caller names none."""
    if data.has("rating"):
        return "stratified"
    return "time" if data.has("time") else "per_user"


def _kind(data: Dataset, by: str | None, cover: bool) -> str:
    by = default_kind(data) if by is None else check_choice("by", by, KINDS)
    if cover and by not in ("stratified", "random"):
        raise InputError(f"cover=True needs by='stratified' or by='random', not {by!r}.")
    if not len(data):
        raise InputError("The data has no rows to split.")
    return by


def _queue(data: Dataset, by: str, seed: int, cover: bool) -> _Queue:
    random = np.random.default_rng(check_count("seed", seed, least=0))
    if by == "time":
        return _newest_first(data, data.has("basket"))
    if by == "basket":
        return _Queue(data.column("basket"), data.n_baskets, random.permutation(data.n_baskets), "baskets")
    if by == "user":
        # Nothing ties one guest's basket to another, so each stands for a user of its own.
        users = data.column("user").copy()
        guests = users == UNKNOWN
        guest_baskets, numbers = np.unique(data.column("basket")[guests], return_inverse=True)
        users[guests] = data.n_users + numbers
        count = data.n_users + len(guest_baskets)
        return _Queue(users, count, random.permutation(count), "users")
    if by in ("per_user", "last"):
        whole = _users_have_baskets(data)
        queue = (
            _newest_first(data, whole) if by == "last" else _queue(data, "basket" if whole else "random", seed, False)
        )
        return queue._replace(order=queue.order[_owners(data)[queue.order] != UNKNOWN])
    order = random.permutation(len(data))
    spare = _spare_rows(data, order) if cover else order
    if by == "stratified":
        # A row's turn is how far into its stratum it stands, so any front of the queue holds the strata in proportion.
        strata = _strata(data)
        turns = (_places(strata, spare)[spare] + 0.5) / np.bincount(strata)[strata[spare]]
        spare = spare[np.argsort(turns, kind="stable")]
    return _Queue(slice(None), len(data), spare, "rows")


def _newest_first(data: Dataset, whole_baskets: bool) -> _Queue:
    """Among equal times, the higher basket id or the later row is the newer. What has no time stays in training."""
    times = _times(data, whole_baskets)
    order = np.argsort(times, kind="stable")[np.count_nonzero(times == _NO_TIME) :][::-1]
    if whole_baskets:
        return _Queue(data.column("basket"), len(times), order, "baskets with a time")
    return _Queue(slice(None), len(times), order, "rows with a time")


def _times(data: Dataset, whole_baskets: bool) -> np.ndarray:
    """The time of each row, or of each basket's newest row, in microseconds."""
    times = data.column("time").view(np.int64)
    if not whole_baskets:
        return times
    newest = np.full(data.n_baskets, _NO_TIME)
    np.maximum.at(newest, data.column("basket"), times)
    return newest


def _moment(value: Any) -> int:
    try:
        moment = dt.datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise InputError(f"test must be a share, a whole number or a date like 2024-09-01, not {value!r}.") from None
    if isinstance(moment, dt.datetime) and moment.tzinfo is not None:
        moment = moment.astimezone(dt.UTC).replace(tzinfo=None)
    return int(np.datetime64(moment, "us").astype(np.int64))


def _users_have_baskets(data: Dataset) -> bool:
    return data.has("basket") and data.has("user")


def _owners(data: Dataset) -> np.ndarray:
    """The user of each basket, or of each row where a user is one basket."""
    if not _users_have_baskets(data):
        return data.column("user")
    owners = np.full(data.n_baskets, UNKNOWN, np.int32)
    np.maximum.at(owners, data.column("basket"), data.column("user"))
    return owners


def _places_by_user(data: Dataset, queue: _Queue) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's place in its user's queue, and how many units that user has."""
    owners = _owners(data)
    return _places(owners, queue.order), np.bincount(owners + 1)[owners + 1]


def _places(groups: np.ndarray, order: np.ndarray) -> np.ndarray:
    """How many units of its own group stand before each unit. One that is not in ``order`` stands past them all."""
    offsets, grouped = group(groups[order], groups.max() + 1)
    places = np.full(len(groups), len(groups), np.int64)
    places[order[grouped]] = np.arange(len(order)) - np.repeat(offsets[:-1], np.diff(offsets))
    return places


def _strata(data: Dataset) -> np.ndarray:
    ratings = data.column("rating")
    edges = np.unique(ratings)
    if len(edges) > _MOST_STRATA:
        edges = np.unique(np.nanquantile(ratings, np.linspace(0, 1, _MOST_STRATA + 1)))
    return np.searchsorted(edges, ratings).astype(np.int32)


def _spare_rows(data: Dataset, order: np.ndarray) -> np.ndarray:
    """``order`` without one row of each item, and one of each user who has none among those."""
    items, users = data.column("item"), data.column("user") + 1  # guests become user 0
    kept = _places(items, order[::-1]) == 0
    covered = np.bincount(users[kept], minlength=data.n_users + 1) > 0
    kept |= (_places(users, order[::-1]) == 0) & ~covered[users]
    return order[~kept[order]]


def _how_many(test: Any, sizes: Any) -> Any:
    """How many to hold out of each of ``sizes``: at least one, and never all."""
    if isinstance(test, Integral) and not isinstance(test, bool) and int(test) >= 1:
        return np.minimum(min(int(test), np.iinfo(np.int32).max), sizes - 1)
    if isinstance(test, Real) and 0 < float(test) < 1:
        return np.clip(np.floor(float(test) * sizes + 0.5).astype(np.int64), 1, sizes - 1)
    raise InputError(f"test must be a share between 0 and 1, or a whole number of at least 1, not {test!r}.")


def _front(queue: _Queue, test: Any) -> np.ndarray:
    count = _how_many(test, queue.n_units)
    if isinstance(test, Integral) and count < test:
        raise InputError(f"test={test} leaves nothing to train on: the data has {queue.n_units:,} {queue.noun}.")
    held = np.zeros(queue.n_units, np.bool_)
    held[queue.order[:count]] = True
    return held


def _parts(data: Dataset, by: str, train: np.ndarray, test: np.ndarray, queue: _Queue) -> tuple[Dataset, Dataset]:
    for rows, purpose in ((train, "train on"), (test, "test on")):
        if not rows.any():
            raise InputError(
                f"This split by {by} leaves nothing to {purpose}; {len(queue.order):,} {queue.noun} can be held out. "
                "Change how much is held out, or choose another kind with by=."
            )
    origin = data.origin
    if by in ("time", "last") and (undated := np.count_nonzero(np.isnat(data.column("time")) & train)):
        origin = origin.remarking(f"{undated:,} rows without a time stay in training.")
    return replace(data.take(train), origin=origin), replace(data.take(test), origin=origin)
