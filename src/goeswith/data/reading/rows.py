"""The usual layout: one row for each item in a basket, in one table or in several."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.core.threads import run_tasks
from goeswith.data.dataset import ID_ROLES, ITEM_ROLES, VALUE_ROLES, Dataset, Origin
from goeswith.data.reading.details import commonest, identify_by_name, qualify_by_category
from goeswith.data.reading.headings import key_of
from goeswith.data.reading.purchases import keep_purchases, load_roles
from goeswith.data.reading.roles import Role, find_roles
from goeswith.data.reading.times import order_shown, read_times, with_clock
from goeswith.data.tables.cells import Cells, Table, listed
from goeswith.data.tables.columns import Column


@dataclass
class Part:
    """What one table gives: its cells under the names of their roles, and the heading of each role."""

    cells: Cells
    roles: Mapping[str, str]


def read_rows(table: Table, given: Mapping[str, Role], decimal: str | None) -> Part:
    roles = find_roles(table, given)
    cells = load_roles(table, roles, given)
    keep_purchases(cells, roles, decimal)
    if key_of(roles["item"]) == "entity" and "category" in roles:
        cells.columns["item"], shared = qualify_by_category(cells.columns["item"], cells.columns["category"])
        if shared:
            table.remarks.append(f"Names of several types were kept apart by type: {listed(shared, 3)}.")
    return Part(cells, roles)


def assemble(parts: Sequence[Part], time_format: str | None) -> Dataset:
    """Join the parts, one after another, into a `Dataset`."""
    _require_rows(parts)
    _check_agreement(parts)
    _read_times(parts, time_format)
    remarks = [remark for part in parts for remark in part.cells.table.remarks]
    headings, sizes = _headings(parts), [len(part.cells) for part in parts]
    _offer_items_as_names(parts)
    columns = _joined(parts, sizes)
    if "name" in columns and (unnamed := int(columns["item"].gaps().sum())):
        if unnamed == sum(sizes):
            columns["item"], headings["item"] = columns.pop("name"), headings.pop("name", "")
        else:
            columns["item"] = identify_by_name(columns["item"], columns["name"])
            remarks.append(f"Items were identified by name in {unnamed:,} row(s) without an id.")
    for role in ("user", "time", "quantity", "price", *ITEM_ROLES):
        if role in columns and (role != "user" or "basket" in columns) and columns[role].gaps().all():
            del columns[role]
            headings.pop(role, None)
    ids, arrays, details = {}, {}, {}
    held = [role for role in ID_ROLES if role in columns]
    for role, encoded in zip(held, run_tasks(lambda role: columns.pop(role).encoded(), held), strict=True):
        ids[role], arrays[role] = encoded
    for role in list(columns):
        if role in VALUE_ROLES:
            arrays[role] = columns.pop(role).to_numpy()
        else:
            details[role], varied = commonest(arrays["item"], len(ids["item"]), columns.pop(role))
            if varied:
                remarks.append(f"{varied:,} item(s) had more than one {role}, and kept the commonest.")
    notes = sum((part.cells.table.notes for part in parts), Counter[str]())
    data = Dataset(arrays, ids, details, Origin((), headings, dict(notes)))
    remarks += _doubts(data, sizes)
    remarks += _differing_in_case(data)
    return replace(data, origin=replace(data.origin, remarks=tuple(dict.fromkeys(remarks)))).merged()


def _require_rows(parts: Sequence[Part]) -> None:
    if not any(len(part.cells) for part in parts):
        table = parts[0].cells.table
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in (+table.notes).items())
        raise InputError(f"{table.name} has no rows to use.{f' Dropped: {dropped}.' if dropped else ''}")


def _joined(parts: Sequence[Part], sizes: Sequence[int]) -> dict[str, Column]:
    """Each role's column through all the parts, which give theirs up to free the memory."""
    columns = {}
    for role in (*ID_ROLES, *VALUE_ROLES, *ITEM_ROLES):
        pieces = [part.cells.columns.pop(role, None) for part in parts]
        if any(piece is not None for piece in pieces):
            filled = [piece or Column.blank(size) for piece, size in zip(pieces, sizes, strict=True)]
            columns[role] = Column.joined(filled)
    return columns


def _check_agreement(parts: Sequence[Part]) -> None:
    for role in ("basket", "rating"):
        having = {role in part.cells.columns: part.cells.table for part in parts}
        if len(having) > 1:
            raise InputError(
                f"{having[True].name} has a {role} column, and none was found in {having[False].name}. "
                f"{having[False].describe()} Name it with {role}=, or leave it out of all with {role}=False."
            )


def _read_times(parts: Sequence[Part], time_format: str | None) -> None:
    """Read the dates of all parts together, because one file can show the order of day and month for another."""
    dated = [part for part in parts if "time" in part.cells.columns]
    texts = [part.cells.columns["time"] for part in dated if len(dated) > 1]
    orders = set[str]().union(*(order_shown(column.values) for column in texts if column.is_text))
    for part in dated:
        times = read_times(part.cells, part.roles["time"], time_format, orders)
        if "clock" in part.roles:
            times = with_clock(part.cells, times, part.roles["clock"])
        part.cells.columns["time"] = times


def _headings(parts: Sequence[Part]) -> dict[str, str]:
    """The source's columns for each role, as they are shown to the user."""
    found: dict[str, dict[str, Any]] = {role: {} for role in (*ID_ROLES, *VALUE_ROLES, *ITEM_ROLES, "status")}
    for part in parts:
        roles = dict(part.roles)
        if "clock" in roles:
            roles["time"] += f" + {roles['clock']}"
        if "total" in roles and "price" in part.cells.columns:
            roles["price"] = f"{roles['total']} / {roles['quantity']}"
        for role in found.keys() & roles.keys():
            found[role][roles[role]] = None
    return {role: " or ".join(headings) for role, headings in found.items() if headings}


def _offer_items_as_names(parts: Sequence[Part]) -> None:
    """Where one file has ids and names, and another has names alone, let those names find their ids."""
    both = [part.cells.columns for part in parts if "name" in part.cells.columns]
    for columns in (part.cells.columns for part in parts):
        if both and "name" not in columns and columns["item"].is_text:
            item = columns["item"]
            ids, names = (
                pl.concat([c[role].values.cast(pl.String).alias("") for c in both]) for role in ("item", "name")
            )
            is_name = item.values.is_in(names.implode()) & ~item.values.is_in(ids.implode())
            columns["item"], columns["name"] = item.without(is_name), item.without(~is_name)


def _differing_in_case(data: Dataset) -> list[str]:
    """Ids are kept apart by case, as stock codes need. Among names, that is more often a slip."""
    items = data.ids("item").labels
    if data.has("name") or items.dtype != pl.String or not (twins := items.str.to_lowercase().is_duplicated()).any():
        return []
    shown = listed(sorted(items.filter(twins), key=str.lower), 4)
    return [f"Items that differ only in letter case were kept apart: {shown}."]


def _doubts(data: Dataset, sizes: Sequence[int]) -> list[str]:
    """Signs that one basket id stands for several baskets."""
    if not data.has("basket"):
        return []

    def baskets_with_several(values: np.ndarray) -> int:
        one = np.empty(data.n_baskets, values.dtype)
        one[data.column("basket")] = values
        return len(np.unique(data.column("basket")[one[data.column("basket")] != values]))

    doubts = []
    if len(sizes) > 1 and (count := baskets_with_several(np.repeat(np.arange(len(sizes), dtype=np.int32), sizes))):
        doubts.append(f"{count:,} basket(s) appear in more than one file, and were joined.")
    if data.has("user") and (count := baskets_with_several(data.column("user"))):
        doubts.append(f"{count:,} basket(s) have more than one user. Check that basket ids are not reused.")
    return doubts
