"""Settling each item's id, name and category where the rows leave gaps or disagree."""

import numpy as np
import polars as pl

from goeswith.data.ids import UNKNOWN
from goeswith.data.tables.columns import Column


def commonest(items: np.ndarray, n_items: int, detail: Column) -> tuple[pl.Series, int]:
    """Each item's commonest detail, the first in order on a tie, and how many items have more than one."""
    labels, codes = detail.encoded()
    chosen, varied = _one_for_each(items, n_items, codes)
    if varied.any():
        rows = varied[items] & (codes != UNKNOWN)
        pairs, counts = np.unique(items[rows].astype(np.int64) * len(labels) + codes[rows], return_counts=True)
        best_last = pairs[np.argsort(-counts, kind="stable")[::-1]]
        chosen[best_last // len(labels)] = best_last % len(labels)
    return labels.take(chosen), int(varied.sum())


def identify_by_name(item: Column, name: Column) -> Column:
    """Give a row without an id the one id that its name has elsewhere, or else the name itself."""
    (ids, items), (labels, names) = item.encoded(), name.encoded()
    id_of, varied = _one_for_each(names, len(labels), items)
    own = (id_of == UNKNOWN) | varied
    id_of[own] = len(ids) + np.flatnonzero(own)
    values = pl.concat([ids.labels.cast(pl.String).alias(""), labels.labels.alias("")])
    return Column.coded(values, np.where(items == UNKNOWN, id_of[names], items)).take(np.ones(len(item), np.bool_))


def qualify_by_category(item: Column, category: Column) -> tuple[Column, list[str]]:
    """Tell apart the things that share a name, as "Washington (person)" and "Washington (place)".

    Returns the items, and the names that were shared.
    """
    (ids, items), (_, categories) = item.encoded(), category.encoded()
    _, varied = _one_for_each(items, len(ids), categories)
    if not varied.any():
        return item, []
    names = item.to_series().cast(pl.String)
    qualified = (names + " (" + category.to_series() + ")").fill_null(names)
    shared = ids.labels.filter(varied).cast(pl.String).to_list()
    return Column.of(qualified.zip_with(pl.Series(varied[items]), names)), shared


def _one_for_each(keys: np.ndarray, n_keys: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each key, one of its known values or `UNKNOWN`, and whether it has others."""
    known = (keys != UNKNOWN) & (values != UNKNOWN)
    keys, values = keys[known], values[known]
    one, varied = np.full(n_keys, UNKNOWN, np.int32), np.zeros(n_keys, np.bool_)
    one[keys] = values
    varied[keys[one[keys] != values]] = True
    return one, varied
