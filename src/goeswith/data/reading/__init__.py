"""Reading a source into a `Dataset`.

This module only chooses the reader, and imports it on use, so that lists and matrices do not pay for files.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from goeswith.core.errors import InputError, check_choice, check_count
from goeswith.data.dataset import ITEM_ROLES, Dataset

LAYOUTS = ("rows", "baskets", "onehot", "attributes")


def as_dataset(data: Any) -> Dataset:
    """Let every call that takes a `Dataset` take whatever `read` reads without options."""
    return data if isinstance(data, Dataset) else read(data)


def read(
    source: Any,
    layout: Literal["rows", "baskets", "onehot", "attributes"] = "rows",
    *,
    basket: str | int | None = None,
    user: str | int | None = None,
    item: str | int | None = None,
    rating: str | int | None = None,
    time: str | int | None = None,
    quantity: str | int | None = None,
    price: str | int | None = None,
    name: str | int | None = None,
    category: str | int | None = None,
    segment: str | int | None = None,
    items: Any = None,
    sep: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    time_format: str | None = None,
    sheet: str | int | None = None,
    bins: int = 5,
) -> Dataset:
    """Read orders, ratings or tags as they were exported.

    Cancelled orders, refunds and lines with a quantity of zero or less are left out. An item repeated in a basket
    counts once, and a repeated rating keeps the latest. `Dataset.notes` counts every such row. Whatever could be read
    in two ways raises an `InputError` that names the option to settle it.

    Parameters
    ----------
    source
        A path or a list of paths (delimited text, xlsx, JSON Lines or Parquet; ``"-"`` is standard input), a MovieLens
        folder, a Polars, pandas or Arrow frame, a SciPy sparse matrix, or a list of baskets.
    layout
        ``"rows"`` has a row for each item in a basket, ``"baskets"`` a basket on each line, and ``"onehot"`` a column
        for each item. ``"attributes"`` turns an ordinary table into ``column=value`` items.
    basket, user, item, rating, time, quantity, price, name, category
        A column's name, its position from 0, or ``False`` for none. The others are found from the header. Without a
        basket the user is the basket, and the reverse. For a sparse matrix of ratings, give ``rating=True``.
    segment
        The column of countries or stores, which is read only when named.
    items
        A catalogue, as a path or a frame, with the items' names and categories.
    sep, header, encoding, sheet
        The separator, whether there is a header, the encoding if it is not UTF-8, and the sheet of a workbook.
    decimal, time_format
        The decimal mark and the spelling of dates, such as ``"%d/%m/%Y"``, where they read both ways.
    bins
        How many ranges each numeric attribute is cut into.

    >>> import goeswith as gw, polars as pl
    >>> data = gw.read(pl.DataFrame({"Order No": [1, 1, 2], "Product": ["tea", "mug", "tea"], "Qty": [1, 2, -1]}))
    >>> data.rows["item"].to_list(), data.notes
    (['tea', 'mug'], {'quantity of zero or less': 1})
    """
    check_choice("layout", layout, LAYOUTS)
    check_choice("decimal", "." if decimal is None else decimal, (".", ","))
    if header is not None and not isinstance(header, bool):
        raise InputError(f"header must be True or False, not {header!r}. Title rows above it are found without help.")
    named = {"basket": basket, "user": user, "item": item, "segment": segment, "name": name, "category": category}
    named |= {"rating": rating, "time": time, "quantity": quantity, "price": price}
    roles = {role: column for role, column in named.items() if column is not None}
    if isinstance(source, Iterator) and not hasattr(source, "__arrow_c_stream__"):
        if hasattr(source, "read"):
            raise InputError("Cannot read an open file. Give its path, or '-' for standard input.")
        source = list(source)
    data = _read_without_table(source, layout, roles)
    if data is not None and items is None:
        return data

    from goeswith.data.reading.sources import Request, join_catalogue, read_sources
    from goeswith.data.tables import Format

    format = Format(sep, header, encoding, sheet)
    request = Request(layout, roles, format, items, decimal, time_format, check_count("bins", bins, 2))
    if data is not None:
        return join_catalogue(data, request)
    several = isinstance(source, list | tuple) and all(_is_path(each) or _is_frame(each) for each in source)
    return read_sources(source if several else [source], request)


def _read_without_table(source: Any, layout: str, roles: Mapping[str, object]) -> Dataset | None:
    """Read a sparse matrix or a list of baskets. Any other source gives None."""
    if isinstance(source, Dataset):
        kind, data = "a Dataset", source
    elif "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(source):
        from goeswith.data.reading.matrices import from_sparse

        return from_sparse(source, _only_ratings(roles))
    elif _is_baskets(source, layout):
        from goeswith.data.lists import from_lists

        kind, data = "a list of baskets", from_lists(source)
    else:
        return None
    if unused := [role for role in roles if role not in ITEM_ROLES]:
        raise InputError(f"{unused[0]}= names a column, and {kind} has none. Give a frame with a column for each role.")
    return data


def _only_ratings(roles: Mapping[str, object]) -> bool:
    if unused := [role for role in roles if role not in ITEM_ROLES and (role, type(roles[role])) != ("rating", bool)]:
        raise InputError(f"{unused[0]}= names a column, and a sparse matrix has none. For ratings, give rating=True.")
    return bool(roles.get("rating"))


def _is_baskets(source: Any, layout: str) -> bool:
    if isinstance(source, list | tuple):
        first = source[0] if source else ()
        if isinstance(first, str) and not ("." in first or first == "-" or os.path.lexists(first)):
            raise InputError(f"There is no file {first!r}. If these are items, give a list of baskets: [{source[:2]}].")
        return layout in ("rows", "baskets") and not (_is_path(first) or _is_frame(first) or isinstance(first, Mapping))
    if getattr(source, "ndim", 1) == 2 or _is_frame(source):
        return False
    return isinstance(source, Iterable) and not isinstance(source, str | bytes | Mapping)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_frame(source: Any) -> bool:
    return hasattr(type(source), "columns") or hasattr(type(source), "schema")
