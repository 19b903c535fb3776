"""The rows that a rating model is asked about."""

from collections.abc import Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN, Ids

if TYPE_CHECKING:
    from goeswith.data.tables.cells import Table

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
            np.append(ids.codes(data.ids(role).labels), np.int32(UNKNOWN))[data.column(role)]  # a guest is the last
            for role, ids in (("user", users), ("item", items))
        )
        times = data.column("time").view(np.int64) if data.has("time") else np.full(len(data), NO_TIME)
        return cls(user_codes, item_codes, times)


def asked_pairs(data: Any, users: Ids, items: Ids, headings: Mapping[str, str]) -> tuple[pl.DataFrame, Pairs]:
    """The rows of a frame or a `Dataset`, none dropped or merged, and their pairs.

    ``headings`` names the training data's column for each role. A frame without that column is read by its header.
    """
    if isinstance(data, Dataset):
        return data.rows, Pairs.of(data, users, items)
    from goeswith.data.reading.roles import usual_column
    from goeswith.data.tables import Format, is_path, open_table

    if is_path(data):
        raise InputError(f"predict takes a frame or a Dataset, not a path. Read {data} first, with gw.read.")
    with open_table(data, Format()) as table:
        if isinstance(data, pl.DataFrame):
            rows = data
        else:
            rows = pl.concat(list(table.batches(table.columns)) or [pl.DataFrame(schema=table.columns)])

    def column(role: str, *kinds: str) -> pl.Series | None:
        names = chain((headings[role], role), (usual_column(table, kind) for kind in kinds))
        return next((rows[name] for name in names if name and name in rows.columns), None)

    codes = []
    for role, ids, kinds in (("user", users, ["user"]), ("item", items, ["item", "label"])):
        if (labels := column(role, *kinds)) is None:
            raise InputError(f"predict needs a column of {role}s. {table.describe()} Name one of them {role}.")
        codes.append(_codes(labels, ids))
    moments = column("time", "time", "clock") if "time" in headings and len(rows) else None
    return rows, Pairs(codes[0], codes[1], np.full(len(rows), NO_TIME) if moments is None else _times(moments, table))


def _codes(labels: pl.Series, ids: Ids) -> np.ndarray:
    codes = ids.codes(labels)
    if labels.dtype == pl.String and len(missed := np.flatnonzero(codes == UNKNOWN)):
        codes[missed] = ids.codes(label and label.strip() for label in labels[missed])  # as reading did
    return codes


def _times(moments: pl.Series, table: "Table") -> np.ndarray:
    from goeswith.data.reading.times import read_times
    from goeswith.data.tables.cells import Cells
    from goeswith.data.tables.columns import Column

    return read_times(Cells(table, {"time": Column.of(moments)}), moments.name, None, set()).to_numpy().view(np.int64)
