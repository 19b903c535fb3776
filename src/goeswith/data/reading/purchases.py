"""Turning the cells of one table into purchases or ratings, and counting the rows that are neither."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.data.dataset import ID_ROLES
from goeswith.data.ids import UNKNOWN
from goeswith.data.reading.headings import NOT_PURCHASES, key_of, keys_in
from goeswith.data.reading.numbers import GAP, read_numbers
from goeswith.data.tables.cells import Cells, Table, listed
from goeswith.data.tables.columns import Column
from goeswith.data.tables.headers import TOTALS

_GUEST = r"(?i)^\(?(guest|guest (customer|checkout|user)|anonymous|walk[- ]?in( customer)?|unknown|gast)\)?$"
_NUMBER_ROLES = ("rating", "quantity", "price", "total")


def load_roles(table: Table, roles: Mapping[str, str], named: Collection[str]) -> Cells:
    """Load the column of each role, under the role's name. ``named`` are the roles that the user chose."""
    cells = table.load(roles.values())
    cells.columns = {role: cells.columns[column] for role, column in roles.items()}
    if "item" in roles and cells.columns["item"].values.dtype == pl.List:
        _unpack_items(cells)
    for role in (*ID_ROLES, "name", "category"):
        if role in roles:
            cells.columns[role] = as_ids(cells, cells.columns[role], role, roles[role], role in named)
    return cells


def keep_purchases(cells: Cells, roles: Mapping[str, str], decimal: str | None) -> None:
    """Drop the rows that are no purchase and no rating, and read the numbers of the others."""
    columns = cells.columns
    owner = "basket" if "basket" in columns else "user"
    drop_totals(cells, [owner, "item"])
    if "basket" in columns:
        _continue_baskets(cells)
        if "user" in columns:
            _mark_guests(cells)
    cells.drop(columns[owner].gaps(), f"no {owner}")
    if "basket" in columns:
        _fill_within_baskets(cells)
    if "cancelled" in columns:
        when = columns.pop("cancelled")
        cells.drop(~when.without(when.values.cast(pl.String).str.contains(GAP)).gaps(), "cancelled order")
    if "status" in columns:
        _drop_by_status(cells)
    no_item = columns["item"].gaps()
    cells.drop(no_item & columns["name"].gaps() if "name" in columns and no_item.any() else no_item, "no item")
    numeric = {role: roles[role] for role in _NUMBER_ROLES if role in roles}
    columns |= read_numbers(cells, numeric, decimal, "Mend it, or leave the column out with {}=False.")
    if "quantity" in columns:
        cells.drop(columns["quantity"].rows_where(columns["quantity"].values <= 0), "quantity of zero or less")
    if "rating" in columns and columns["rating"].gaps().all() and "basket" in columns:
        cells.table.remarks.append(f"{roles['rating']!r} is blank throughout, so it was not used.")
        del columns["rating"]
    if "rating" in columns:
        cells.drop(columns["rating"].gaps(), "no rating")
    if "total" in columns:
        _price_from_total(cells, roles["total"])


def drop_totals(cells: Cells, keys: list[str]) -> None:
    """Drop the rows that say "Total" in place of a basket or an item, and have nothing else there."""
    columns = [cells.columns[key] for key in keys]
    says = [c.rows_where(c.values.str.contains(TOTALS)) if c.is_text else np.zeros(len(c), np.bool_) for c in columns]
    if any(rows.any() for rows in says):
        only = [rows | column.gaps() for rows, column in zip(says, columns, strict=True)]
        cells.drop(np.any(says, axis=0) & np.all(only, axis=0), "totals row")


def _unpack_items(cells: Cells) -> None:
    """Give each member of a list of items its own row."""
    lists = cells.columns["item"].values
    rows = np.repeat(np.arange(len(lists)), lists.list.len().fill_null(0).clip(1).to_numpy())
    cells.repeat(rows)
    cells.columns["item"] = Column.of(lists.explode(empty_as_null=True, keep_nulls=True))


def as_ids(cells: Cells, column: Column, role: str, heading: str, named: bool) -> Column:
    """The column as ids or names, with the damage undone that other programs do to long numbers, or else refused."""
    values = column.values
    if values.dtype.is_nested() or values.dtype == pl.Binary:
        raise InputError(f"{heading!r} in {cells.table.name} holds {values.dtype}, which cannot be a {role}.")
    if role not in ID_ROLES:
        text = column.holding(values.cast(pl.String))
        return text.without(text.values == "None") if role == "category" else text
    if not named:
        _refuse_rounded(cells, column, heading, f"Export the file again, or accept it with {role}={heading!r}.")
    return whole_ids(column)


def sound_ids(cells: Cells, heading: str) -> Column:
    """As `as_ids`, for a table that has no roles, and whose ids must match those of another."""
    _refuse_rounded(cells, cells.columns[heading], heading, "Export the file again, with that column as text.")
    return whole_ids(cells.columns[heading])


def whole_ids(column: Column) -> Column:
    """pandas turns whole numbers into floats as soon as one is missing, and writes them so. Turn them back."""
    values = column.values
    if values.dtype.is_float() and values.has_nulls() and ((values == values.floor()) & (values.abs() < 2**63)).all():
        return column.holding(values.cast(pl.Int64))
    if column.is_text and values.str.ends_with(".0").all() and values.str.contains(r"^\d+\.0$").all():
        return column.holding(values.str.strip_suffix(".0"))
    return column


def _refuse_rounded(cells: Cells, column: Column, heading: str, mend: str) -> None:
    if column.is_text and column.values.str.contains("E+", literal=True).any():
        rounded = column.values.str.contains(r"^\d([.,]\d+)?E\+[1-9]\d$")
        cells.refuse(column, rounded, heading, f"is an id that a spreadsheet has rounded. {mend}")


def _continue_baskets(cells: Cells) -> None:
    """A sheet with merged cells gives each basket once, on its first row. Carry it down to the others."""
    basket = cells.columns["basket"]
    gaps = basket.gaps()
    if not gaps.any():
        return
    continuing = gaps & ~cells.columns["item"].gaps()
    runs = np.count_nonzero(continuing[1:] & ~gaps[:-1])
    if runs >= 2 and len(basket.encoded()[0]) == np.count_nonzero(~gaps):
        above = np.maximum.accumulate(np.where(gaps, 0, np.arange(len(gaps))))
        cells.columns["basket"] = basket.take(np.where(continuing, above, np.arange(len(gaps))))
        cells.table.remarks.append(
            "Each basket is given once, so rows without one were taken to continue the one above."
        )


def _mark_guests(cells: Cells) -> None:
    """Blank the users that stand for nobody in particular: "Guest", or "NA" among numbers."""
    user = cells.columns["user"]
    if not user.is_text:
        return
    guests, missing = user.values.str.contains(_GUEST), user.values.str.contains(GAP)
    if missing.any() and user.values.filter(~missing & ~guests).str.contains(r"^[1-9]\d*(\.0)?$|@").all():
        guests |= missing
    if guests.any():
        cells.table.remarks.append(
            f"The user {listed(user.values.filter(guests))} was read as a guest, not as one person."
        )
        cells.columns["user"] = user.without(guests)


def _fill_within_baskets(cells: Cells) -> None:
    """Exports fill the cells that belong to a whole order on its first line only."""
    baskets = None
    for role in ("user", "time", "clock", "segment", "status", "cancelled"):
        if role in cells.columns and (gaps := cells.columns[role].gaps()).any() and not gaps.all():
            baskets = cells.columns["basket"].encoded()[1] if baskets is None else baskets
            rows = np.arange(len(gaps), dtype=np.int32)
            source = np.full(baskets.max() + 1, UNKNOWN, np.int32)
            if role == "status":  # a status on a later line only is that line's own
                source[baskets[::-1]] = rows[::-1]
            else:
                source[baskets[~gaps]] = rows[~gaps]
            source = source[baskets]
            cells.columns[role] = cells.columns[role].take(np.where(gaps & (source != UNKNOWN), source, rows))


def _drop_by_status(cells: Cells) -> None:
    for reason, words in NOT_PURCHASES.items():
        status = cells.columns["status"]
        if status.is_text:
            keys = keys_in(words)
            said = pl.Series([key_of(word or "") in keys for word in status.values], dtype=pl.Boolean)
            cells.drop(status.rows_where(said), reason)
    del cells.columns["status"]


def _price_from_total(cells: Cells, heading: str) -> None:
    totals, quantities = cells.columns.pop("total").to_numpy(), cells.columns["quantity"].to_numpy()
    baskets = cells.columns["basket" if "basket" in cells.columns else "user"].encoded()[1]
    together = baskets[1:] == baskets[:-1]
    differ = (totals[1:] != totals[:-1]) & ~np.isnan(totals[1:])
    if together.any() and not differ[together].any() and differ.any():
        cells.table.remarks.append(f"{heading!r} is the same throughout each basket, so it gives no price.")
    else:
        cells.columns["price"] = Column(pl.Series(totals / quantities, nan_to_null=True))
