"""Reading a SciPy sparse matrix of baskets by items."""

from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.core.sparse import offsets_of
from goeswith.data.dataset import Dataset, Origin
from goeswith.data.ids import Ids


def from_sparse(matrix: Any, as_ratings: bool = False) -> Dataset:
    """The ids are the positions. Entries are quantities, or with ``as_ratings`` the ratings that users gave."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"A sparse matrix needs two dimensions and real numbers, not {matrix.shape} of {matrix.dtype}."
        )
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    values, columns, offsets = rows.data[: rows.nnz], rows.indices[: rows.nnz], rows.indptr
    if np.isinf(values).any():
        raise InputError("The sparse matrix holds an infinite entry. Its entries must be quantities or ratings.")
    kept = ~np.isnan(values) if as_ratings else values > 0
    origin = Origin().noting("item repeated in its basket", matrix.nnz - len(values) if matrix.format == "coo" else 0)
    if not kept.all():
        origin = origin.noting("no rating" if as_ratings else "quantity of zero or less", int((~kept).sum()))
        values, columns, offsets = values[kept], columns[kept], offsets_of(kept)[offsets]
    if not len(values):
        raise InputError("The sparse matrix has no positive entry.")
    sizes = np.diff(offsets)
    filled = np.flatnonzero(sizes)
    if len(filled) < len(sizes):
        origin = origin.remarking(f"{len(sizes) - len(filled):,} empty row(s) of the matrix are not baskets.")
    if rows.shape[1] > 4 * len(columns):  # hashed ids
        labels, items = np.unique(columns, return_inverse=True)
    else:
        used = np.zeros(rows.shape[1], np.bool_)
        used[columns] = True
        labels = np.flatnonzero(used)
        items = columns if used.all() else (np.cumsum(used, dtype=np.int32) - 1)[columns]
    owners, item_ids = Ids(pl.Series(filled)), Ids(pl.Series(labels.astype(np.int64)))
    if not as_ratings and (values == 1).all():
        return Dataset.from_baskets(owners, offsets_of(sizes[filled]), item_ids, items.astype(np.int32), origin)
    owner, amount = ("user", "rating") if as_ratings else ("basket", "quantity")
    codes = np.repeat(np.arange(len(filled), dtype=np.int32), sizes[filled])
    arrays = {owner: codes, "item": items.astype(np.int32), amount: values.astype(np.float64)}
    return Dataset(arrays, {owner: owners, "item": item_ids}, {}, origin)
