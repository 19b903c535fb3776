"""The layouts with one basket on each row: a column for each item, or a column for each attribute."""

import re
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.data.reading.headings import key_of
from goeswith.data.reading.numbers import GAP, is_numeric, read_numbers
from goeswith.data.reading.purchases import as_ids, drop_totals
from goeswith.data.reading.roles import Role, named_columns, usual_column
from goeswith.data.reading.rows import Part
from goeswith.data.tables.cells import Cells, Table, listed
from goeswith.data.tables.columns import Column
from goeswith.data.tables.headers import TOTALS

_PRESENT = r"(?i)^(x|y|yes|t|true|ja|wahr|oui|vrai|✓|✔)$"
_ABSENT = r"(?i)^(n|no|f|false|nein|falsch|non|faux)$"
_ID_KEYS = ("id", "index", "row", "no", "number", "unnamed0", "respondent", "respondentid", "responseid")
_FEWEST_NUMBERED = 5


def read_onehot(
    table: Table, given: Mapping[str, Role], decimal: str | None, first: int, numbered: bool
) -> tuple[Part, int]:
    """A row's items are the columns in which it has a positive number or a tick.

    Returns them, and how many rows there are. Rows without an id are numbered from ``first``. With ``numbered``,
    the items need no names.
    """
    if not table.headed and not numbered:
        raise InputError(
            f"A one-hot table needs the items' names as its header. {table.describe()} Give header=True if those are "
            "the names, or header=False to number the items from 0."
        )
    cells, roles, items = _load(table, given, onehot=True)
    if totals := [item for item in items if re.match(TOTALS, item)]:
        table.remarks.append(f"The column {listed(totals)} was left out, as a total.")
        items = [item for item in items if item not in totals]
    worded = [item for item in items if (marks := _marks(cells.columns[item])).len() and not marks.any()]
    if 0 < 2 * len(worded) < len(items):
        table.remarks.append(f"The column {listed(worded)} was left out, as it holds words.")
        items = [item for item in items if item not in worded]
    if not items:
        raise InputError(f"{table.name} has no column left for items. {table.describe()}")
    for item in items:
        if (column := cells.columns[item]).is_text:
            cells.columns[item] = column.holding(column.values.str.replace(_PRESENT, "1").str.replace(_ABSENT, "0"))
    mend = "If that column holds the baskets' ids, give basket={!r}. For a table of words, give layout='attributes'."
    rows, amounts = [], []
    for column in read_numbers(cells, {item: item for item in items}, decimal, mend).values():
        values = column.to_numpy()
        rows.append(np.flatnonzero(values > 0))
        amounts.append(values[rows[-1]])
    codes = np.repeat(np.arange(len(items), dtype=np.int32), list(map(len, rows)))
    entries = {"item": Column.coded(pl.Series(items), codes)}
    if ((quantities := np.concatenate(amounts)) != 1).any():
        entries["quantity"] = Column(pl.Series(quantities))
    return _long(cells, roles, np.concatenate(rows), entries, first)


def read_attributes(
    table: Table, given: Mapping[str, Role], decimal: str | None, bins: int, first: int
) -> tuple[Part, int]:
    """A row's items are ``column=value``, and their category is the column. Returns as `read_onehot` does."""
    cells, roles, attributes = _load(table, given, onehot=False)
    numeric = {name: name for name in attributes if _is_measured(cells.columns[name], bins)}
    numbers = read_numbers(cells, numeric, decimal, "Mend the column {!r}.")
    if numbers:
        table.remarks.append(f"Numbers were cut into up to {bins} ranges of about equal counts: {listed(numbers)}.")
    labelled = []
    for name in attributes:
        column = _binned(numbers[name], bins) if name in numbers else cells.columns[name]
        if column.values.dtype.is_nested():
            raise InputError(f"{name!r} in {table.name} holds {column.values.dtype}, which cannot be an attribute.")
        labelled.append(column.holding(f"{name}=" + column.values.cast(pl.String)))
    item = Column.joined(labelled)
    filled = np.flatnonzero(~item.gaps())
    category = Column.coded(pl.Series(attributes), (filled // max(len(cells), 1)).astype(np.int32))
    return _long(cells, roles, filled % max(len(cells), 1), {"item": item.take(filled), "category": category}, first)


def _load(table: Table, given: Mapping[str, Role], onehot: bool) -> tuple[Cells, dict[str, str], list[str]]:
    """The cells, the columns that describe the basket, and the others."""
    if unused := sorted(given.keys() - {"basket", "user", "time", "segment"}):
        raise InputError(f"{unused[0]}= has no meaning in this layout, where the columns are the items.")
    roles = named_columns(table, given)
    cells = table.load(table.columns)
    for role, kind in (("basket", "basket"), ("user", "user"), ("time", "time"), ("time", "clock")):
        found = None if role in given or role in roles else usual_column(table, kind, roles.values())
        # An item or an attribute may well be called "date" or "ticket".
        if found and _holds_ids(cells.columns[found], found == table.columns[0], onehot, role):
            roles[role] = found
    opening = table.columns[0]
    if cells.columns[opening].values.dtype.is_nested():
        raise InputError(f"{opening!r} in {table.name} holds lists. For a list of items, give layout='baskets'.")
    free = "basket" not in {*given, *roles} and opening not in roles.values()
    if free and _is_key(table, cells.columns[opening], onehot):
        roles["basket"] = opening
    others = [column for column in table.columns if column not in roles.values()]
    if not others:
        raise InputError(f"{table.name} has no column left for items. {table.describe()}")
    for role in roles.keys() - {"time"}:
        cells.columns[roles[role]] = as_ids(cells, cells.columns[roles[role]], role, roles[role], role in given)
    if owner := roles.get("basket", roles.get("user")):
        drop_totals(cells, [owner])
        cells.drop(cells.columns[owner].gaps(), "no basket" if "basket" in roles else "no user")
    return cells, roles, others


def _marks(column: Column) -> pl.Series:
    """For each value that is filled in, whether it is a number, a tick or a cross."""
    if not column.is_text:
        return pl.Series([column.values.dtype.is_numeric() or column.values.dtype == pl.Boolean])
    return column.values.drop_nulls().str.contains(rf"^\W?\d[\d.,]*$|{_PRESENT}|{_ABSENT}|{GAP}")


def _holds_ids(column: Column, opens_table: bool, onehot: bool, role: str) -> bool:
    text = column.values.cast(pl.String).drop_nulls()
    if role == "time":
        return len(text) > 0 and text.str.contains(r"\d[-/.: ].*\d\d|^\d{8}").all()
    if not onehot:
        return _all_differ(column) or (role == "user" and text.n_unique() > 50)
    marks = text.str.contains(rf"^\d(\.0)?$|{_PRESENT}|{_ABSENT}|{GAP}").all()
    return not marks or (opens_table and _all_differ(column) and column.values.dtype != pl.Boolean)


def _is_key(table: Table, column: Column, onehot: bool) -> bool:
    """Whether a first column with an unknown heading names the rows."""
    heading = table.columns[0]
    if key_of(heading) in _ID_KEYS or (heading == "0" and table.headed and table.columns[1:2] != ["1"]):
        return True
    if onehot:
        marks = _marks(column).all()
        many = len(column) >= _FEWEST_NUMBERED or column.values.cast(pl.String).str.contains(r"^\d{3,}$").all()
        return not marks or (many and _all_differ(column))
    return (
        len(column) >= _FEWEST_NUMBERED
        and _all_differ(column)
        and re.search(r"[ _]id$|[a-z]I[Dd]$", heading) is not None
    )


def _all_differ(column: Column) -> bool:
    return len(column.encoded()[0]) == len(column)


def _is_measured(column: Column, bins: int) -> bool:
    """Whether a column holds more different numbers than are better left as they are, as on a scale from 1 to 5."""
    if not is_numeric(column) or (column.is_text and column.values.str.contains(r"^0\d").any()):
        return False
    return column.values.drop_nulls().n_unique() > bins


def _binned(column: Column, bins: int) -> Column:
    """Each number as the range that it falls in, from the least to the greatest number there."""
    numbers = column.to_numpy()
    known = np.sort(numbers[~np.isnan(numbers)])
    cuts = np.unique(
        [0, *np.searchsorted(known, known[np.arange(1, bins) * len(known) // bins - 1], "right"), len(known)]
    )
    ranges = [dict.fromkeys(f"{known[end]:.12g}" for end in (start, stop - 1)) for start, stop in pairwise(cuts)]
    codes = np.searchsorted(known[cuts[1:] - 1], numbers).astype(np.int32)  # NaN sorts last, onto the null
    return Column.coded(pl.Series(["..".join(ends) for ends in ranges], dtype=pl.String), codes)


def _long(
    cells: Cells, roles: dict[str, str], rows: np.ndarray, entries: dict[str, Column], first: int
) -> tuple[Part, int]:
    """One row for each of ``entries``, which lie in the table's ``rows``."""
    count, order = len(cells), np.argsort(rows, kind="stable")
    cells.table.notes["empty basket"] += int(np.count_nonzero(np.bincount(rows, minlength=count) == 0))
    cells.columns = {role: cells.columns[column] for role, column in roles.items()}
    cells.columns.setdefault("basket", Column(pl.Series(np.arange(first, first + count))))
    cells.repeat(rows[order])
    cells.columns |= {role: column.take(order) for role, column in entries.items()}
    return Part(cells, roles), count
