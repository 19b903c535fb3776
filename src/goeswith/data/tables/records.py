"""Reading JSON Lines, or one JSON array of objects."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import polars as pl

from goeswith.core.errors import InputError
from goeswith.data.tables.cells import check_height, check_width, listed
from goeswith.data.tables.streams import Stream


def read_records(stream: Stream, encoding: str | None) -> tuple[pl.DataFrame, bool]:
    """A frame with a column for each key, and whether each row is one line. An empty line is a row of nulls."""
    blocks = stream.blocks(encoding)
    first = next(blocks, "")
    if first.lstrip().startswith("["):
        text = [first]
        for block in blocks:
            text.append(block)
            check_height(stream.name, sum(map(len, text)), 1)
        return frame_of_records(stream.name, _parsed(stream.name, "".join(text), 1)), False
    lines = (line for block in chain([first], blocks) for line in block[:-1].split("\n"))
    records: Iterator[Any] = (_parsed(stream.name, line, n) if line.strip() else {} for n, line in enumerate(lines, 1))
    return frame_of_records(stream.name, records), True


def frame_of_records(name: str, records: Iterable[Any]) -> pl.DataFrame:
    """A frame with a column for each key that any record has."""
    columns: dict[str, list[Any]] = {}
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise InputError(
                f'{name}, line {row + 1:,}: {listed([record])} is not a record, such as {{"item": "tea"}}.'
            )
        if not record.keys() <= columns.keys():
            check_width(name, len(columns.keys() | record.keys()))
            check_height(name, row, len(columns) + len(record))
            columns |= {key: [None] * row for key in record if key not in columns}
        for key, cells in columns.items():
            cells.append(record.get(key))
        if row % 10_000 == 0:
            check_height(name, row, 4 * len(columns))
    return pl.DataFrame([series_of(str(key), cells) for key, cells in columns.items()])


def series_of(name: str, cells: list[Any]) -> pl.Series:
    """Python values as a column. Values of mixed types become text."""
    types = set(map(type, cells)) - {type(None)}
    if types and types <= {list, tuple, set, frozenset}:
        flat = series_of(name, [member for cell in cells for member in cell or ()])
        members = iter(flat.to_list())
        return pl.Series(name, [[next(members) for _ in cell or ()] for cell in cells], pl.List(flat.dtype))
    if dict in types:  # it stays nested, so that it cannot be taken for an id
        return pl.Series("json", list(_as_text(cells)), pl.String).to_frame().to_struct(name)
    if len(types) <= 1:
        try:
            if (typed := pl.Series(name, cells)).dtype != pl.Object:
                return typed
        except (OverflowError, TypeError, UnicodeError):
            pass
    return pl.Series(name, list(_as_text(cells)), pl.String)


def _as_text(cells: list[Any]) -> Iterator[str | None]:
    for cell in cells:
        yield None if cell is None else str(cell).encode(errors="replace").decode()


def _parsed(name: str, text: str, line: int) -> Any:
    try:
        return json.loads(text, parse_constant=lambda _: None)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", "too large or too deeply nested")
        raise InputError(f"{name}, line {line:,} is not JSON ({cause}). Give one object on each line.") from error
