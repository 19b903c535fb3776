"""Deciding which column of a table plays which role."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from numbers import Integral

from goeswith.core.errors import InputError
from goeswith.data.reading.headings import EXPORTS, USUAL, key_of, keys_in
from goeswith.data.reading.numbers import GAP
from goeswith.data.tables.cells import Table, listed
from goeswith.data.tables.headers import is_number

Role = str | int | None
"""A column's name or its position from 0. ``None`` leaves it to the header, and ``False`` or "" means no column."""

# The helper roles that are given up when the user settles a role.
_HELPERS = {"price": ("total",), "time": ("clock",), "item": ("label",)}
_CLOCK = re.compile(r"(18\d\d-\S+ )?\d{1,2}[:.]\d\d([:.]\d\d(\.\d+)?)? ?([ap]\.?m\.?)?", re.IGNORECASE)


def is_heading(cell: str, given: Iterable[Role] = ()) -> bool:
    """Whether ``cell`` is a heading that has a role, or one that the user has named."""
    named = (key_of(role) for role in given if isinstance(role, str) and role and not role.isdecimal())
    return _bare_key(cell) in _known_keys() or key_of(cell) in _known_keys() or key_of(cell) in named


def find_column(table: Table, role: Role) -> str | None:
    """The column that a name or a position stands for, if the table has it."""
    if isinstance(role, str):
        if role in table.columns:
            return role
        alike = [column for column in table.columns if key_of(column) == key_of(role) != ""]
        if len(alike) == 1:
            return alike[0]
    if str(role).isdecimal() and int(str(role)) < len(table.columns):
        return table.columns[int(str(role))]
    return None


def named_columns(table: Table, given: Mapping[str, Role]) -> dict[str, str]:
    """The column of each role that the user has named."""
    columns = {}
    for role, wanted in given.items():
        if wanted is False or wanted == "":
            continue
        if wanted is True or not isinstance(wanted, str | Integral):
            raise InputError(f"{role} must be a column's name or position, or False for none, not {wanted!r}.")
        if (column := find_column(table, wanted)) is None:
            raise InputError(f"{table.name} has no column {wanted!r} for {role}=. {table.describe()}")
        columns[role] = column
    return columns


def usual_column(table: Table, role: str, taken: Iterable[str] = ()) -> str | None:
    """The column whose heading is the likeliest for ``role``."""
    free = [column for column in table.columns if column not in taken]
    for keys in _usual_keys(role):
        found = [column for column in free if _bare_key(column) in keys]
        if len(found) > 1:
            found = [column for column in found if table.sample(column)] or found[:1]
        if len(found) > 1 and role not in ("status", "total", "cancelled"):
            option = {"label": "item", "clock": "time"}.get(role, role)
            shown = " and ".join(f"{column!r} (holding {listed(table.sample(column), 2)})" for column in found[:4])
            raise InputError(f"{table.name} has {len(found)} likely {option} columns: {shown}. Choose with {option}=.")
        if found:
            return found[0]
    return None


def find_roles(table: Table, given: Mapping[str, Role]) -> dict[str, str]:
    """The column of each role: as ``given``, or else as the header suggests."""
    roles = named_columns(table, given)
    settled = {*given, *(helper for role in given for helper in _HELPERS.get(role, ()))}
    export = _export_roles(table)
    for role in USUAL:
        if role not in settled:
            column = export.get(role) if export else usual_column(table, role, roles.values())
            if column and column not in roles.values():
                roles[role] = column
    _pass_over_words(table, roles, given)
    if "name" in roles and "name" not in given and not export and not _may_name_items(table, roles):
        del roles["name"]
    _settle_item(table, roles, given)
    _settle_time(table, roles, given)
    _settle_price(roles)
    if "category" not in settled and key_of(roles.get("item", "")) == "entity" and (kind := find_column(table, "type")):
        roles.setdefault("category", kind)
    _require_essentials(table, roles, given)
    return roles


def _export_roles(table: Table) -> dict[str, str]:
    by_key = {key_of(column): column for column in reversed(table.columns)}
    for export in EXPORTS:
        if all(key_of(mark) in by_key for mark in export.marks):
            present = {
                role: [by_key[key_of(h)] for h in hs if key_of(h) in by_key] for role, hs in export.roles.items()
            }
            if present["basket"]:
                table.remarks.append(f"The header is that of an export from {export.name}.")
                return {role: columns[0] for role, columns in present.items() if columns}
    return {}


def _pass_over_words(table: Table, roles: dict[str, str], given: Mapping[str, Role]) -> None:
    """A column such as "Units" or "Score" may hold words, and is then not what its heading suggests."""
    for role in ("rating", "quantity", "price", "total"):
        samples = table.sample(roles[role]) if role in roles and role not in given else []
        if len(samples) > 1 and all(cell.isalpha() and not re.match(GAP, cell) for cell in samples):
            table.remarks.append(f"{roles.pop(role)!r} holds words, so it was not used.")


def _may_name_items(table: Table, roles: Mapping[str, str]) -> bool:
    """A bare "name" or "title" may be the customer's. It is the item's only if it stays the same for each item."""
    item = roles.get("item", roles.get("label"))
    if key_of(roles["name"]) not in ("name", "title"):
        return True
    if item is None:
        return key_of(roles["name"]) == "title"

    def follows(role: str | None) -> bool:
        """Whether values of the role recur, and nearly always with the same name."""
        if role is None:
            return False
        at, name_at = table.columns.index(role), table.columns.index(roles["name"])
        pairs = [(row[at], row[name_at]) for row in table.head if len(row) > max(at, name_at) and row[at]]
        repeats = len(pairs) - len(dict(pairs))
        return repeats > 0 and len(set(pairs)) - len(dict(pairs)) <= repeats // 5

    items = table.sample(item)
    if len(set(items)) < len(items):
        return follows(item)
    return not follows(roles.get("basket", roles.get("user")))


def _settle_item(table: Table, roles: dict[str, str], given: Mapping[str, Role]) -> None:
    label = roles.pop("label", None)
    if label and "item" not in roles:
        roles["item"] = label
    elif label and "name" not in given and key_of(roles.get("name", "name")) in ("name", "title", "description"):
        roles["name"] = label
    if "item" not in roles and "item" not in given and "name" in roles:
        roles["item"] = roles["name"] if "name" in given else roles.pop("name")


def _settle_time(table: Table, roles: dict[str, str], given: Mapping[str, Role]) -> None:
    """A column called "time" holds either the time of day, to go with a date, or the whole moment."""
    clock = roles.pop("clock", None)
    if "time" not in roles and clock is None:
        return
    clock = clock or next((c for c in table.columns if key_of(c) == "time" and c not in roles.values()), None)
    samples = table.sample(clock) if clock else []
    of_day = 2 * sum(bool(_CLOCK.fullmatch(cell)) for cell in samples) > len(samples)
    if clock and of_day and "time" in roles:
        if not any(re.search(r"\d:\d\d", cell.removesuffix(" 00:00:00")) for cell in table.sample(roles["time"])):
            roles["clock"] = clock
    elif clock and not of_day and ("time" not in roles or ("time" not in given and ":" in "".join(samples))):
        roles["time"] = clock


def _settle_price(roles: dict[str, str]) -> None:
    if "quantity" not in roles or "price" in roles:
        roles.pop("total", None)
    if "quantity" in roles and any(_bare_key(roles.get("price", "")) in keys for keys in _usual_keys("total")[:3]):
        roles["total"] = roles.pop("price")


def _require_essentials(table: Table, roles: Mapping[str, str], given: Mapping[str, Role]) -> None:
    missing = [] if "basket" in roles or "user" in roles else ["basket= (or user=)"]
    missing += [] if "item" in roles else ["item="]
    if missing:
        how = "name" if table.headed else "position, from 0,"
        raise InputError(
            f"Cannot tell which columns of {table.name} to use. {table.describe()} Choose by {how} with "
            f"{' and '.join(missing)}. If its first line is data, add header=False. For a basket on each line give "
            "layout='baskets', and for a column for each item, layout='onehot'."
        )
    if roles["item"] in (roles.get("basket"), roles.get("user")):
        raise InputError(f"The column {roles['item']!r} cannot be both the item and its basket or user.")


def header_is_doubtful(table: Table, given: Mapping[str, Role]) -> bool:
    """Whether nothing shows that the first row is a header: it has no known heading, and no word above numbers."""
    if any(is_heading(column, given.values()) for column in table.columns):
        return False
    return not any(all(map(is_number, table.sample(column) or [""])) for column in table.columns[:200])


def _bare_key(heading: str) -> str:
    """The key of a heading without its unit or its number, as in "Price (EUR)"."""
    return key_of(
        re.sub(r"(?<=\w)\s*(\((\w{3}|\W|\d+)\)|\[(\w{3}|\W)\]|[ _](EUR|USD|GBP|eur|usd|gbp))$", "", heading[:200])
    )


@cache
def _usual_keys(role: str) -> tuple[frozenset[str], ...]:
    return tuple(map(keys_in, USUAL[role]))


@cache
def _known_keys() -> frozenset[str]:
    exported = (key_of(heading) for export in EXPORTS for group in export.roles.values() for heading in group)
    return frozenset(exported).union(*(keys for role in USUAL for keys in _usual_keys(role)))
