"""Columns that hold a list of ids in each row, to and from the flat arrays that kernels work on."""

import numpy as np
import polars as pl
from arro3.core import Array, list_array

from goeswith.core.errors import InputError
from goeswith.core.sparse import offsets_of
from goeswith.data.ids import Ids


def stored_ids(ids: Ids) -> np.ndarray:
    """What a list column stores for each code: a whole-number id itself, or else a position in an Enum.

    A kernel that writes these values, and not codes, has built the column.
    """
    if ids.labels.dtype.is_integer() and ids.labels.dtype != pl.Int128:
        return ids.labels.to_numpy(writable=True)
    return np.arange(len(ids), dtype=np.min_scalar_type(len(ids)))


def list_column(ids: Ids, offsets: np.ndarray, stored: np.ndarray) -> pl.Series:
    """Wrap `stored_ids` values as lists, with no Python object for any of them. Text ids come back as an Enum."""
    dtype = ids.labels.dtype
    if not len(stored):
        return pl.Series([[]] * (len(offsets) - 1), dtype=pl.List(pl.Enum(ids.labels) if dtype == pl.String else dtype))
    lists = pl.Series(list_array(Array.from_numpy(offsets), Array.from_numpy(stored)))
    if dtype == pl.String:
        return lists.list.eval(pl.element().cat.to(pl.Enum(ids.labels)))
    if lists.dtype == pl.List(dtype):
        return lists
    return lists.list.eval(pl.element().replace_strict(pl.Series(stored_ids(ids)), ids.labels))


def list_codes(ids: Ids, column: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The ``(offsets, codes)`` of a column of lists of ids. An id that is not in ``ids`` has the code ``UNKNOWN``."""
    if not isinstance(column.dtype, pl.List) or column.null_count():
        raise InputError(f"The column {column.name!r} must hold a list of items in every row. It holds {column.dtype}.")
    offsets = offsets_of(column.list.len().to_numpy())
    values = column.explode(empty_as_null=False)
    if isinstance(values.dtype, pl.Enum) and not values.null_count():
        return offsets, ids.codes(values.dtype.categories)[values.to_physical().to_numpy()]
    return offsets, ids.codes(values)
