"""Reading files and frames: each source in its layout, then all of them as one, then the catalogue."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from goeswith.core.errors import InputError
from goeswith.core.fork import fork_safe
from goeswith.data.dataset import ITEM_ROLES, Dataset
from goeswith.data.reading import movielens
from goeswith.data.reading.baskets import is_dat, read_baskets
from goeswith.data.reading.catalogue import with_catalogue
from goeswith.data.reading.roles import Role, find_column, header_is_doubtful, is_heading
from goeswith.data.reading.rows import Part, assemble, read_rows
from goeswith.data.reading.wide import read_attributes, read_onehot
from goeswith.data.tables import Format, is_path, open_table
from goeswith.data.tables.cells import Cells, Table, listed
from goeswith.data.tables.streams import STANDARD_INPUT, open_stream


@dataclass(frozen=True)
class Request:
    """The options of `goeswith.read`."""

    layout: str
    roles: Mapping[str, Role]
    """Only those that were given."""
    format: Format
    items: Any
    decimal: str | None
    time_format: str | None
    bins: int


@fork_safe
def read_sources(sources: Sequence[Any], request: Request) -> Dataset:
    """Read paths or frames as one `Dataset`."""
    located = [_located(source) for source in sources]
    sources, files = [source for source, _ in located], files_behind(filter(is_path, [*sources, request.items]))
    _refuse_repeats([source for source in sources if is_path(source)])
    titles = [titles for _, titles in located if titles]
    catalogue = _load_catalogue(titles[0] if titles and request.items is None else request.items, request.format)
    details = _for_catalogue(catalogue, request.roles)
    request = replace(request, roles={role: column for role, column in request.roles.items() if role not in details})
    parts, rows = [], 0
    for source in sources:
        part, count = _read_part(source, request, rows, alone=len(sources) == 1)
        parts.append(part)
        rows += count
    if len(parts) > 1 and request.layout == "rows":
        _require_named(parts, request.roles)
    data = assemble(parts, request.time_format)
    data = replace(data, origin=replace(data.origin, files=tuple(files)))
    if catalogue is None or (request.items is None and _swapped(parts[0])):
        return data
    return with_catalogue(data, catalogue, details)


@fork_safe
def join_catalogue(data: Dataset, request: Request) -> Dataset:
    """Give the names and categories of ``request.items`` to data that came from no table."""
    if (catalogue := _load_catalogue(request.items, request.format)) is None:
        return data
    files = (*data.origin.files, *files_behind(filter(is_path, [request.items])))
    details = {role: column for role, column in request.roles.items() if role in ITEM_ROLES}
    return with_catalogue(replace(data, origin=replace(data.origin, files=files)), catalogue, details)


def files_behind(paths: Iterable[Any]) -> list[Path]:
    """Every file that is opened to read ``paths``."""
    files = (file for path in paths for file in _located(path) if file and file != STANDARD_INPUT)
    return list(dict.fromkeys(file.absolute() for file in files))


def _located(source: Any) -> tuple[Any, Path | None]:
    """The source, or the ratings in it if it is a folder, and the titles that go with it."""
    if not is_path(source):
        return source, None
    path = Path(source).expanduser()
    if folder := os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        path = movielens.ratings_in(path)
    return path, movielens.titles_beside(path, folder)


def _swapped(part: Part) -> bool:
    """Whether a column other than the films was chosen as the item."""
    return part.roles.get("item") not in ("item", "movieId")


def _refuse_repeats(paths: Sequence[Path]) -> None:
    seen = set()
    for path in paths:
        if (real := os.path.realpath(path)) in seen:
            raise InputError(f"{path} is given twice. Give each file once.")
        seen.add(real)


def _read_part(source: Any, request: Request, first: int, alone: bool) -> tuple[Part, int]:
    """One source, and how many baskets it numbered. Those are numbered from ``first``."""
    roles, format = request.roles, request.format
    if request.layout == "baskets" or (request.layout == "rows" and _holds_basket_lines(source, request)):
        if unused := sorted(roles.keys() - {"basket"}):
            raise InputError(f"{unused[0]}= has no meaning with layout='baskets', where each cell is an item.")
        return read_baskets(source, format, roles.get("basket"), first)
    if request.layout == "rows":
        format = replace(format, expects=partial(is_heading, given=roles.values()))
    with open_table(source, format) as table:
        if request.layout == "onehot":
            return read_onehot(table, roles, request.decimal, first, numbered=format.header is False)
        if request.layout == "attributes":
            return read_attributes(table, roles, request.decimal, request.bins, first)
        if is_path(source):
            movielens.name_columns(table, source)
        if not alone:  # a column that was named may be called otherwise in another month's file
            roles = {role: c for role, c in roles.items() if not (c and isinstance(c, str)) or find_column(table, c)}
        _require_known_header(table, roles, format)
        return read_rows(table, roles, request.decimal), 0


def _holds_basket_lines(source: Any, request: Request) -> bool:
    """A .dat file whose first line is numbers between blanks can be nothing else, unless the user says so."""
    if request.roles or request.format.sep or not (is_path(source) and is_dat(source) and source.is_file()):
        return False
    with open_stream(source) as stream:
        line = stream.start.partition(b"\n")[0]
    return not movielens.is_headerless(source) and line.replace(b" ", b"").strip().isdigit()


def _require_known_header(table: Table, roles: Mapping[str, Role], format: Format) -> None:
    if format.header is None and table.sep and table.headed and roles and header_is_doubtful(table, roles):
        raise InputError(
            f"Cannot tell whether the first line of {table.name} is a header: {listed(table.columns)}. "
            "Give header=True or header=False."
        )


def _require_named(parts: Sequence[Part], roles: Mapping[str, Role]) -> None:
    tables = [part.cells.table for part in parts]
    for role, column in roles.items():
        if column and not any(find_column(table, column) for table in tables):
            raise InputError(
                f"No file has a column {column!r} for {role}=. In {tables[0].name}: {tables[0].describe()}"
            )


def _load_catalogue(source: Any, format: Format) -> Cells | None:
    if source is None:
        return None
    titles = movielens.read_titles(Path(source).expanduser(), format.encoding) if is_path(source) else None
    with open_table(
        source if titles is None else titles, Format(encoding=format.encoding, expects=is_heading)
    ) as table:
        table.name = str(source) if is_path(source) else "given as items="
        return table.load(table.columns)


def _for_catalogue(catalogue: Cells | None, roles: Mapping[str, Role]) -> dict[str, Role]:
    """The choices of name and category that refer to the catalogue, and not to the data."""
    if catalogue is None:
        return {}
    given = {role: roles[role] for role in ITEM_ROLES if role in roles}
    return {role: c for role, c in given.items() if c is False or c == "" or find_column(catalogue.table, c)}
