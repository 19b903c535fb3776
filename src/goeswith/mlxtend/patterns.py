"""Frequent itemsets of a one-hot frame. All four functions run the same miner, and differ only in signature."""

import gc
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from goeswith.core.errors import InputError
from goeswith.core.sparse import Sparse, offsets_of
from goeswith.data.dataset import Dataset, Origin
from goeswith.data.ids import Ids
from goeswith.mining.frequent import frequent, item_codes, ranking
from goeswith.mining.scope import Scope, minimum_count, size_range
from goeswith.mining.search import Query

# What Python spends on a frozenset, and on each of its items.
_SET_BYTES, _MEMBER_BYTES = 300, 80


def apriori(
    df: pd.DataFrame,
    min_support: float = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
    low_memory: bool = False,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """The ``support`` and the ``itemsets`` of every frequent itemset, by size and then by column."""
    return _mine(df, min_support, use_colnames, max_len, "all")


def fpgrowth(
    df: pd.DataFrame,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """The same result as `apriori`."""
    return _mine(df, min_support, use_colnames, max_len, "all")


def fpmax(
    df: pd.DataFrame,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """The maximal itemsets among those of `apriori`."""
    return _mine(df, min_support, use_colnames, max_len, "maximal")


def hmine(
    df: pd.DataFrame, min_support: float = 0.5, use_colnames: bool = False, max_len: int | None = None, verbose: int = 0
) -> pd.DataFrame:
    """The same result as `apriori`."""
    return _mine(df, min_support, use_colnames, max_len, "all")


def frozensets(offsets: np.ndarray, codes: np.ndarray, labels: Sequence[Any]) -> np.ndarray:
    """An array with a frozenset of labels for each run of codes."""
    names, sizes = np.fromiter(labels, object), np.diff(offsets)
    sets = np.empty(len(sizes), object)
    # The collector would scan the new sets again and again, although they can hold no cycle.
    collecting = gc.isenabled()
    gc.disable()
    try:
        for size in np.unique(sizes):
            rows = np.flatnonzero(sizes == size)
            columns = [names[codes[offsets[rows] + place]].tolist() for place in range(size)]
            sets[rows] = np.fromiter(map(frozenset, zip(*columns, strict=True)), object, len(rows))
    finally:
        if collecting:
            gc.enable()
    return sets


def _mine(df: pd.DataFrame, min_support: float, use_colnames: bool, max_len: int | None, kind: str) -> pd.DataFrame:
    if not 0 < min_support <= 1:
        raise InputError(f"`min_support` must be above 0 and at most 1, not {min_support!r}.")
    n_baskets, n_items = df.shape
    baskets = _baskets(df)
    data = Dataset.from_baskets(_numbered(n_baskets), baskets.offsets, _numbered(n_items), baskets.columns, Origin())
    min_count, (_, max_size) = minimum_count(n_baskets, None, min_support, None), size_range(1, max_len or None)
    query = Query(min_count, kind, max_size, row_bytes=_SET_BYTES, item_bytes=_MEMBER_BYTES)
    found = frequent(data, Scope(np.ones(n_items, np.bool_)), query, item_codes(n_items))
    found = found.take(ranking(found._replace(counts=np.zeros_like(found.counts))))
    labels = list(df.columns) if use_colnames else range(n_items)
    return pd.DataFrame({"support": found.counts / n_baskets, "itemsets": frozensets(*found[:2], labels)})


def _baskets(df: pd.DataFrame) -> Sparse:
    if df.size and hasattr(df, "sparse"):
        entries = df.sparse.to_coo().tocsr()
        _check_flags(entries.data)
        entries.eliminate_zeros()
        return Sparse.from_scipy(entries)
    cells = df.to_numpy()
    _check_flags(cells)
    # Read the cells in the order in which they lie in memory.
    by_columns = cells.flags.f_contiguous
    lines = cells.T if by_columns else cells
    line, place = np.divmod(np.flatnonzero(lines), max(lines.shape[1], 1))
    offsets = offsets_of(np.bincount(line, minlength=len(lines)))
    matrix = Sparse(offsets, place.astype(np.int32), np.ones(len(place), np.float32), lines.shape[1])
    return matrix.transposed() if by_columns else matrix


def _check_flags(cells: np.ndarray) -> None:
    if cells.dtype == np.bool_:
        return
    if pd.isna(cells).any():
        raise InputError("The frame has NaN values. To count them as absent, use df.fillna(False).")
    if len(others := cells[(cells != 0) & (cells != 1)]):
        raise InputError(f"A one-hot frame may hold only True, False, 0 and 1. This one holds {others[0]}.")


def _numbered(count: int) -> Ids:
    return Ids(pl.Series(np.arange(count)))
