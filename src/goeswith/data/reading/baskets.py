"""The layout with one basket on each line."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.data.reading.roles import Role, is_heading
from goeswith.data.reading.rows import Part
from goeswith.data.tables import Format, is_path, is_text, open_table, table_of_stream
from goeswith.data.tables.cells import Cells, Table, check_height, listed
from goeswith.data.tables.columns import Column, ColumnBuilder
from goeswith.data.tables.delimited import COMMENTS, Lines
from goeswith.data.tables.headers import HEAD_ROWS
from goeswith.data.tables.streams import open_stream

_BATCH = 100_000


def is_dat(path: Path) -> bool:
    return ".dat" in (suffix.lower() for suffix in path.suffixes[-2:])


def read_baskets(source: Any, format: Format, basket: Role, first: int) -> tuple[Part, int]:
    """The baskets of one source, numbered from ``first``, and how many lines it has.

    ``basket`` is the position of a cell that holds the basket's id.
    """
    whole = Format(format.sep, bool(format.header), format.encoding, format.sheet)
    if not is_path(source):
        with open_table(source, whole) as table:
            return _gather(table, _rows_of(table), basket, first)
    with open_stream(Path(source).expanduser()) as stream:
        if not is_text(stream):
            table = table_of_stream(stream, whole)
            return _gather(table, _rows_of(table), basket, first)
        table = Table(stream.name, [], [], lambda _: iter(()))
        rows = _split(Lines(stream, format), is_dat(Path(source)))
        opening = _below_title(table, list(islice(rows, _BATCH)))
        if format.header is None and len(opening) > 1 and _is_header(opening[0]):
            raise InputError(
                f"The first line of {stream.name} looks like a header: {listed(opening[0])}. Give header=True to leave "
                "it out, or header=False if it is a basket. A table with a row for each item needs no layout=."
            )
        return _gather(table, chain(opening[bool(format.header) :], rows), basket, first)


def _split(lines: Lines, on_blanks: bool) -> Iterator[list[str]]:
    if lines.sep is None:
        # Lines differ in length, so the separator is the one that divides the most of them.
        divided = {sep: sum(len(row) > 1 for row in lines.peek(sep)[0]) for sep in "\t;|,"}
        numbers = all(cell.replace(" ", "").isdecimal() for row in lines.peek("\x1f")[0] for cell in row)
        likeliest = max(divided, key=divided.__getitem__) if any(divided.values()) else ","
        lines.sep = " " if on_blanks or numbers else likeliest
    if lines.sep == " ":
        while block := lines.block():
            yield from map(str.split, block[:-1].split("\n"))
        return
    while block := lines.block():
        yield from (row for _, row in lines.records(block) if row != ["```"])


def _below_title(table: Table, rows: list[list[str]]) -> list[list[str]]:
    """Leave out opening comments, and lone cells above an empty line that appear in no basket."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows[:HEAD_ROWS]]
    start = next((n for n, row in enumerate(filled) if not (row and row[0].startswith(COMMENTS))), 0)
    empty = filled.index([], start) if [] in filled[start:] else 0
    if empty and all(len(row) == 1 and " " in row[0] for row in filled[start:empty]):
        below = {cell.strip() for row in rows[empty:] for cell in row}
        start = empty if any(below) and below.isdisjoint(row[0] for row in filled[start:empty]) else start
    if start:
        table.notes["line of text"] = start
        table.remarks.append(f"The first {start} line(s) were taken for a title: {listed(filled[0])}.")
    return rows[start:]


def _is_header(row: list[str]) -> bool:
    """Whether the cells are all headings, as in "order,item" and "Item 1,Item 2"."""
    cells = [cell.strip().rstrip("0123456789") for cell in row if cell.strip()]
    return len(cells) > 1 and all(map(is_heading, cells))


def _rows_of(table: Table) -> Iterator[list[str | None]]:
    columns = table.load(table.columns).columns.values()
    nested = [column.values for column in columns if column.values.dtype.is_nested()]
    if len(nested) == 1 and isinstance(nested[0].dtype, pl.List) and not nested[0].dtype.inner.is_nested():
        return (row or [] for row in nested[0].cast(pl.List(pl.String)).to_list())
    if nested:
        raise InputError(f"{table.name} has nested columns. Keep the one list of items, or name it with item=.")
    return map(list, zip(*(column.to_series().cast(pl.String) for column in columns), strict=True))


def _gather(table: Table, rows: Iterator[list[Any]], basket: Role, first: int) -> tuple[Part, int]:
    keyed = basket is not None and basket is not False and basket != ""
    if keyed and not str(basket).isdecimal():
        raise InputError(f"With layout='baskets', basket must be the position of the cell with its id, not {basket!r}.")
    items, keys, sizes, total = ColumnBuilder(), ColumnBuilder(), [np.empty(0, np.int64)], 0
    while batch := list(islice(rows, _BATCH)):
        if keyed:
            at = int(str(basket))
            keys.add(pl.Series([row.pop(at) if at < len(row) else None for row in batch], dtype=pl.String))
        sizes.append(np.fromiter(map(len, batch), np.int64, len(batch)))
        total += int(sizes[-1].sum())
        check_height(table.name, total + len(sizes) * _BATCH, 2)
        items.add(pl.Series(list(chain.from_iterable(batch)), dtype=pl.String))
    item, counts = items.finish(), np.concatenate(sizes)
    if len(counts) > 1 and counts.max() == 1:
        table.remarks.append("No line has more than one item. If blanks divide them, give sep=' '.")
    filled = ~item.gaps()  # a spreadsheet pads short lines with blank cells
    lines = np.repeat(np.arange(len(counts), dtype=np.int32), counts)[filled]
    table.notes["empty basket"] += int(np.count_nonzero(np.bincount(lines, minlength=len(counts)) == 0))
    owners = keys.finish() if keyed else Column(pl.Series(np.arange(first, first + len(counts))))
    cells = Cells(table, {"basket": owners.take(lines), "item": item.take(filled)})
    cells.drop(cells.columns["basket"].gaps(), "no basket")
    return Part(cells, {}), len(counts)
