"""Joining a catalogue, for the names and categories of the items."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.data.dataset import ID_ROLES, ITEM_ROLES, VALUE_ROLES, Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.data.reading.details import commonest
from goeswith.data.reading.purchases import as_ids, whole_ids
from goeswith.data.reading.roles import Role, find_column, named_columns, usual_column
from goeswith.data.tables.cells import Cells, Table, listed


def with_catalogue(data: Dataset, cells: Cells, given: Mapping[str, Role]) -> Dataset:
    """``data`` with the catalogue's names and categories, and its own where the catalogue has none."""
    table = cells.table
    key, codes = _key(data, cells)
    roles = _roles(table, key, given)
    listed_rows = codes != UNKNOWN
    details = {role: data.items[role] for role in ITEM_ROLES if data.has(role)}
    origin = data.origin
    for role, heading in roles.items():
        column = as_ids(cells, cells.columns[heading], role, heading, named=True).take(listed_rows)
        found, varied = commonest(codes[listed_rows], data.n_items, column)
        details[role] = found.fill_null(details[role]) if role in details else found
        origin = replace(origin, columns={**origin.columns, role: f"{heading} (catalogue)"})
        if varied:
            origin = origin.remarking(f"The catalogue gives {varied:,} item(s) several of {heading!r}. One was kept.")
    if unlisted := data.n_items - len(np.unique(codes[listed_rows])):
        origin = origin.remarking(f"{unlisted:,} of {data.n_items:,} items are not in the catalogue.")
    arrays = {role: data.column(role) for role in (*ID_ROLES, *VALUE_ROLES) if data.has(role)}
    ids = {role: data.ids(role) for role in ID_ROLES if data.has(role)}
    return Dataset(arrays, ids, {role: details[role] for role in ITEM_ROLES if role in details}, origin)


def _key(data: Dataset, cells: Cells) -> tuple[str, np.ndarray]:
    """The catalogue's column that holds the most of the data's items, and the item on each of its rows."""
    table = cells.table
    likely = [find_column(table, data.origin.columns.get("item"))]
    for role in ("item", "label", "name"):
        with suppress(InputError):  # of two likely columns, the ids themselves will tell
            likely.append(usual_column(table, role))
    best: tuple[int, str, np.ndarray] | None = None
    for heading in dict.fromkeys([*filter(None, likely), *table.columns]):
        column = cells.columns[heading]
        if not column.values.dtype.is_nested():
            codes = data.ids("item").codes(column.values)
            if (codes == UNKNOWN).all():
                codes = data.ids("item").codes(whole_ids(column).values)
            # Small numbers match by chance, so an unlikely column must do much better than a likely one.
            matches = pl.Series(codes[codes != UNKNOWN]).n_unique() * (4 if heading in likely else 1)
            if matches > (best[0] if best else 0):
                best = matches, heading, column.spread(codes)
    if best is None:
        raise InputError(
            f"No column of the catalogue {table.name} holds the data's items, such as "
            f"{listed(data.ids('item').labels, 3)}. {table.describe()} Check item=, which names the data's column."
        )
    return best[1:]


def _roles(table: Table, key: str, given: Mapping[str, Role]) -> dict[str, str]:
    roles = named_columns(table, given)
    for role, kind in (("category", "category"), ("name", "name"), ("name", "label")):
        if role not in given and role not in roles and (found := usual_column(table, kind, [key, *roles.values()])):
            roles[role] = found
    if "category" not in {*given, *roles} and (found := find_column(table, "type")):
        roles["category"] = found
    if not roles:
        raise InputError(
            f"Found no names or categories in the catalogue {table.name}. {table.describe()} "
            "Choose them with name= and category=."
        )
    return roles
