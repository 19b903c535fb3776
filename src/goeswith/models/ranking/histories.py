"""Histories: what each user or basket already has, as a sparse matrix with one row for each."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from goeswith.core.errors import InputError, check_number
from goeswith.core.sparse import Sparse, offsets_of
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN, Ids, id_list


def user_histories(data: Dataset, rated: bool = False) -> Sparse:
    """Known users by items. An entry is 1, or with ``rated`` the user's rating."""
    if rated:
        return data.matrix("user", "rating")
    matrix = data.matrix("user")
    matrix.values[:] = 1
    return matrix


def recency(data: Dataset, half_life: float | None) -> np.ndarray:
    """A weight for each row, which halves with every ``half_life`` days before the latest. With no half-life, 1."""
    if half_life is None:
        return np.ones(len(data), np.float32)
    times = data.column("time")
    dated = ~np.isnat(times)
    if not dated.any():
        return np.ones(len(data), np.float32)
    days = (times[dated].max() - np.where(dated, times, times[dated].min())) / np.timedelta64(1, "D")
    # The floor keeps the oldest purchase from vanishing in float32.
    return np.exp2(-np.minimum(days / half_life, 30)).astype(np.float32)


def check_days(name: str, days: float | None) -> float | None:
    """Return ``days`` if it is ``None`` or a positive number."""
    return None if days is None else check_number(name, days, 1e-6)


def purchases(data: Dataset, half_life: float | None) -> Sparse:
    """Known users by items. An entry is the sum of the `recency` of the user's baskets that hold the item."""
    known = data.column("user") != UNKNOWN
    users, items, weights = data.column("user")[known], data.column("item")[known], recency(data, half_life)[known]
    matrix = Sparse.from_entries(users, items, weights, (data.n_users, data.n_items)).to_scipy()
    matrix.sum_duplicates()
    return Sparse.from_scipy(matrix)


def with_guests(histories: Sparse, data: Dataset, rated: bool = False) -> Sparse:
    """The users' ``histories``, then a row for each guest's basket: these also show what goes together."""
    guests = np.flatnonzero(data.column("user") == UNKNOWN)
    if not len(guests):
        return histories
    baskets, rows = np.unique(data.column("basket")[guests], return_inverse=True)
    values = data.column("rating")[guests] if rated else np.ones(len(guests))
    extra = Sparse.from_entries(rows, data.column("item")[guests], values, (len(baskets), data.n_items))
    return Sparse(
        np.concatenate([histories.offsets, histories.offsets[-1] + extra.offsets[1:]]),
        np.concatenate([histories.columns, extra.columns]),
        np.concatenate([histories.values, extra.values]),
        data.n_items,
    )


def given_ids(name: str, values: Any) -> Any:
    """One id or several, as several. A table is refused, because it would pass for ids that nobody knows."""
    # A pandas Series would answer to ``columns`` if that were one of its labels.
    if isinstance(values, Dataset) or hasattr(type(values), "columns"):
        raise InputError(f"{name} must be one id or a list of them, not a table. Give one of its columns.")
    return id_list(values)


def basket_histories(baskets: Iterable[Any], items: Ids, rated: bool = False) -> Sparse:
    """Baskets in the user's ids, each a list of items or a mapping of item to rating. Unknown items are left out.

    An entry is 1, or with ``rated`` the rating, which is NaN where none was given.
    """
    offsets, columns, values = [0], [], []
    for basket in baskets:
        if basket is None:
            raise InputError('A basket must be a list of items, such as ["tea", "mug"], not None.')
        if isinstance(basket, Mapping):
            ratings = {items.code(item): check_number(f"The rating of {item!r}", basket[item]) for item in basket}
        else:
            given = list(given_ids("A basket", basket))
            ratings = dict.fromkeys(map(items.code, given), np.nan)
            if UNKNOWN in ratings and (nested := [item for item in given if isinstance(item, list | tuple)]):
                raise InputError(
                    f"A basket holds items, not {nested[0]!r}. Give ratings as a mapping, such as {{'tea': 5}}, "
                    "and several baskets to complete_many."
                )
        ratings.pop(UNKNOWN, None)
        codes = sorted(ratings)
        columns += codes
        values += [ratings[code] for code in codes] if rated else [1.0] * len(codes)
        offsets.append(len(columns))
    return Sparse(np.array(offsets, np.int64), np.array(columns, np.int32), np.array(values, np.float32), len(items))


def histories_of(histories: Sparse, users: np.ndarray) -> Sparse:
    """The rows of some users. That of an `UNKNOWN` user is empty."""
    if len(users) == 1 and users[0] != UNKNOWN:
        return between(histories, int(users[0]), int(users[0]) + 1)
    known = users != UNKNOWN
    taken = histories.take(users[known])
    sizes = np.zeros(len(users), np.int64)
    sizes[known] = taken.row_sizes()
    return taken._replace(offsets=offsets_of(sizes))


def between(histories: Sparse, start: int, stop: int) -> Sparse:
    """The rows from ``start`` up to ``stop``, without copying their entries."""
    offsets = histories.offsets[start : stop + 1]
    first, last = offsets[0], offsets[-1]
    return Sparse(offsets - first, histories.columns[first:last], histories.values[first:last], histories.n_columns)


def each_left_out(history: Sparse, start: int, stop: int) -> Sparse:
    """Copies of one history: the first lacks entry ``start``, the next the entry after it, and so on to ``stop``."""
    size = len(history.columns)
    entries = np.nonzero(np.arange(size) != np.arange(start, stop)[:, None])[1]
    offsets = np.arange(stop - start + 1, dtype=np.int64) * (size - 1)
    return Sparse(offsets, history.columns[entries], history.values[entries], history.n_columns)
