"""The rows that a rating model is asked about."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.data.dataset import Dataset
from goeswith.data.ids import Ids

NO_TIME = np.iinfo(np.int64).min
"""NaT, as an integer."""


class Pairs(NamedTuple):
    """Users and items as int32 codes or `UNKNOWN`, and times as int64 microseconds or `NO_TIME`."""

    users: np.ndarray
    items: np.ndarray
    times: np.ndarray

    def take(self, rows: np.ndarray) -> "Pairs":
        return Pairs(*(column[rows] for column in self))

    @classmethod
    def of(cls, data: Dataset, users: Ids, items: Ids) -> "Pairs":
        """The rows of ``data``, in the codes of ``users`` and ``items``."""
        user_codes, item_codes = (
            ids.codes(data.ids(role).labels.extend_constant(None, 1))[data.column(role)]  # a guest takes the null
            for role, ids in (("user", users), ("item", items))
        )
        times = data.column("time").view(np.int64) if data.has("time") else np.full(len(data), NO_TIME)
        return cls(user_codes, item_codes, times)


def asked_pairs(data: Any, users: Ids, items: Ids) -> tuple[pl.DataFrame, Pairs]:
    """The rows of a frame or a `Dataset`, none dropped or merged, and their pairs."""
    if isinstance(data, Dataset):
        return data.rows, Pairs.of(data, users, items)
    rows = pl.DataFrame(data)
    if missing := {"user", "item"} - set(rows.columns):
        raise InputError(f"predict needs a column named {min(missing)}.")
    times = np.full(len(rows), NO_TIME)
    if "time" in rows.columns:
        times = rows["time"].cast(pl.Datetime("us")).to_numpy(writable=True).view(np.int64)
    return rows, Pairs(users.codes(rows["user"]), items.codes(rows["item"]), times)
