"""A table on its way to a `Dataset`: first as it lies in its source, then as cells in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from operator import call

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, LimitError
from goeswith.core.memory import require
from goeswith.core.threads import run_tasks
from goeswith.data.tables.columns import Column, ColumnBuilder

MAX_COLUMNS = 100_000
MAX_ROWS = 2**31 - 1
# What a cell costs by the time it is in a Dataset, counting the copies made on the way.
_BYTES_PER_CELL = 12


@dataclass
class Table:
    """An open source of rows. Only the columns that are asked for are ever held in memory."""

    name: str
    """What to call it in a message."""
    columns: list[str]
    """Distinct names. Without a header they are the positions."""
    head: Sequence[Sequence[str]]
    """The first rows as text, to show and to judge by."""
    batches: Callable[[list[str]], Iterator[pl.DataFrame]]
    place: Callable[[int], str] = lambda row: f"row {row + 1:,}"
    """Where a row, counted from 0, lies in the source."""
    headed: bool = True
    sep: str | None = None
    """The separator, if the source is delimited text."""
    notes: Counter[str] = field(default_factory=Counter)
    remarks: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_width(self.name, len(self.columns))

    def sample(self, column: str) -> list[str]:
        """The filled cells among the first rows of a column."""
        position = self.columns.index(column)
        return [row[position] for row in self.head if position < len(row) and row[position]]

    def describe(self) -> str:
        """What was found, for a message."""
        if not self.headed and self.head:
            return f"It has no header, and its first row is {listed(self.head[0])}."
        return f"Its columns are {listed(self.columns, 30)}."

    def load(self, columns: Iterable[str]) -> "Cells":
        """Read these columns, leaving out empty rows and repeats of the header."""
        builders = {column: ColumnBuilder() for column in columns}
        fetch = partial(next, self.batches(list(builders)), None)
        rows, batch = 0, fetch()
        while batch is not None:
            rows += batch.height
            check_height(self.name, rows, len(builders))
            # The next batch is parsed while the columns of this one are coded.
            adding = [partial(column.add, cells) for column, cells in zip(builders.values(), batch, strict=True)]
            batch, *_ = run_tasks(call, [fetch, *adding])
        loaded = Cells(self, {name: builders.pop(name).finish() for name in list(builders)})
        loaded.drop_where_all(lambda _, column: column.gaps(), "empty row")
        if self.headed and len(loaded.columns) > 1:
            loaded.drop_where_all(_repeats_name, "repeated header")
        return loaded


@dataclass
class Cells:
    """The loaded columns of a table. Rows leave only through `drop`, which counts them."""

    table: Table
    columns: dict[str, Column]
    _kept: list[np.ndarray] = field(default_factory=list)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def drop(self, mask: np.ndarray, reason: str) -> None:
        if count := int(np.count_nonzero(mask)):
            self.table.notes[reason] += count
            self._kept.append(~mask)
            for name, column in self.columns.items():
                self.columns[name] = column.take(self._kept[-1])

    def repeat(self, rows: np.ndarray) -> None:
        """Replace the rows by those at the given positions."""
        self._kept.append(rows)
        self.columns.update({name: column.take(rows) for name, column in self.columns.items()})

    def drop_where_all(self, test: Callable[[str, Column], np.ndarray], reason: str) -> None:
        mask = np.ones(len(self), np.bool_)
        for name, column in self.columns.items():
            mask &= test(name, column)
            if not mask.any():
                return
        self.drop(mask, reason)

    def refuse(self, column: Column, bad: pl.Series, heading: str, problem: str) -> None:
        """Raise an error that names the first row whose value is ``bad``, if there is one."""
        rows = column.rows_where(bad)
        if rows.any():
            row = int(rows.argmax())
            value = column.values[row if column.codes is None else int(column.codes[row])]
            for kept in reversed(self._kept):
                row = int((np.flatnonzero(kept) if kept.dtype == np.bool_ else kept)[row])
            raise InputError(f"{self.table.name}, {self.table.place(row)}: {listed([value])} in {heading!r} {problem}")


def distinct_names(header: Iterable[str]) -> list[str]:
    """Name each column once. A blank heading becomes the column's position, and a repeat gains it."""
    names: dict[str, None] = {}
    for position, heading in enumerate(header):
        name = heading.strip() or str(position)
        while name in names:
            name = f"{name} ({position})"
        names[name] = None
    return list(names)


def listed(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for a message."""
    texts = [str(value) for value in islice(values, most + 1)]
    shown = [repr(text if len(text) <= 60 else f"{text[:57]}...") for text in texts[:most]]
    return ", ".join(shown) + (", ..." if len(texts) > most else "")


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LimitError(
            f"{name} passes the limit of {MAX_COLUMNS:,} columns. "
            "Give it as one row for each item in a basket, or as a sparse matrix."
        )


def check_height(name: str, rows: int, columns: int) -> None:
    ways_out = "Read a part of it, such as the latest year."
    if rows > MAX_ROWS:
        raise LimitError(f"{name} passes the limit of {MAX_ROWS:,} rows. {ways_out}")
    require(rows * columns * _BYTES_PER_CELL, f"Reading {rows:,} rows of {name}", ways_out)


def _repeats_name(name: str, column: Column) -> np.ndarray:
    if not column.is_text:
        return np.zeros(len(column), np.bool_)
    same = column.values.str.to_lowercase() == name.lower()
    # A blank heading was named by its position.
    return column.rows_where(same.fill_null(name.isdecimal()))
