"""The rows that a rating model is asked about."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN, Ids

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
        codes = (_recoded(data.ids(role), data.column(role), ids) for role, ids in (("user", users), ("item", items)))
        times = data.column("time").view(np.int64) if data.has("time") else np.full(len(data), NO_TIME)
        return cls(*codes, times)


def asked_pairs(data: Any, users: Ids, items: Ids, headings: Mapping[str, str]) -> tuple[pl.DataFrame, Pairs]:
    """The rows of a frame or a `Dataset`, none dropped or merged, and their pairs.

    ``headings`` names the training data's column for each role. A frame without that column is read by its header.
    """
    if isinstance(data, Dataset):
        return data.rows, Pairs.of(data, users, items)
    from goeswith.data.reading.roles import usual_column
    from goeswith.data.reading.times import read_times
    from goeswith.data.tables import Format, is_path, open_table
    from goeswith.data.tables.cells import Cells
    from goeswith.data.tables.columns import Column

    if is_path(data):
        raise InputError(f"predict takes a frame or a Dataset, not a path. Read {data} first, with gw.read.")
    with open_table(data, Format()) as table:
        batches = list(table.batches(table.columns))
    empty = data if isinstance(data, pl.DataFrame) else pl.DataFrame(schema=table.columns)
    rows = pl.concat(batches) if batches else empty

    def heading(role: str, *kinds: str) -> str | None:
        named = (name for name in (headings.get(role), role) if name in rows.columns)
        return next(named, None) or next(filter(None, (usual_column(table, kind) for kind in kinds)), None)

    def codes(ids: Ids, role: str, *kinds: str) -> np.ndarray:
        if (name := heading(role, *kinds)) is None:
            raise InputError(f"predict needs a column of {role}s. {table.describe()} Name one of them {role}.")
        asked, places = Column.of(rows[name]).encoded()
        return _recoded(asked, places, ids)

    times = np.full(len(rows), NO_TIME)
    if len(rows) and "time" in headings and (name := heading("time", "time", "clock")):
        moments = read_times(Cells(table, {"time": Column.of(rows[name])}), name, None, set())
        times = moments.to_numpy().view(np.int64)
    return rows, Pairs(codes(users, "user", "user"), codes(items, "item", "item", "label"), times)


def _recoded(asked: Ids, places: np.ndarray, known: Ids) -> np.ndarray:
    """Codes of ``asked`` as codes of ``known``. `UNKNOWN` indexes the spare place at the end."""
    return np.append(known.codes(asked.labels), np.int32(UNKNOWN))[places]
