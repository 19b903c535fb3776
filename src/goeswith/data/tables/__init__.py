"""Opening any source of rows as a `Table`: a delimited file, a workbook, JSON Lines, Parquet or a frame."""

import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.core.threads import spans
from goeswith.data.tables.cells import Table, check_height, distinct_names
from goeswith.data.tables.delimited import open_delimited
from goeswith.data.tables.headers import HEAD_ROWS, Format
from goeswith.data.tables.records import frame_of_records, read_records, series_of
from goeswith.data.tables.streams import Stream, open_stream
from goeswith.data.tables.workbooks import open_sheet

__all__ = ["Format", "is_path", "is_text", "open_table", "read_table", "table_of_stream"]

_BATCH_ROWS = 1_000_000
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1\x15"


def read_table(
    source: Any,
    *,
    sep: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    expects: Callable[[str], bool] | None = None,
) -> pl.DataFrame:
    """Read any table that `goeswith.read` can open, as a frame.

    Cells of delimited files and sheets are text, trimmed, and null where blank. Typed sources keep their types. Titles,
    empty rows and repeats of the header are left out. The first row is the header unless it is all numbers; without
    one, the columns are named "0", "1" and so on. ``expects`` tells the headings looked for, and with it a first row
    that has none of them and looks like data is data.
    """
    with open_table(source, Format(sep, header, encoding, sheet, expects)) as table:
        columns = table.load(table.columns).columns
    return pl.DataFrame({name: column.to_series() for name, column in columns.items()})


@contextmanager
def open_table(source: Any, format: Format) -> Iterator[Table]:
    """Open a path or a frame. A file's format is told by its first bytes, whatever its name."""
    if not is_path(source):
        yield _of_memory(source)
        return
    with open_stream(Path(source).expanduser()) as stream:
        yield table_of_stream(stream, format)


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def is_text(stream: Stream) -> bool:
    return not stream.start.startswith((*_WORKBOOK, _PARQUET))


def table_of_stream(stream: Stream, format: Format) -> Table:
    if stream.start.startswith(_WORKBOOK):
        return open_sheet(stream.name, stream.content(), format)
    if format.sheet is not None:
        raise InputError(f"sheet={format.sheet!r} needs a workbook, and {stream.name} is not one.")
    if stream.start.startswith(_PARQUET):
        return _of_parquet(stream)
    if b"".join(stream.start.removeprefix(b"\xef\xbb\xbf").split()).startswith((b'{"', b'[{"', b"{}")):
        frame, by_line = read_records(stream, format.encoding)
        table = _of_frame(stream.name, frame)
        if by_line:
            table.place = lambda row: f"line {row + 1:,}"
        return table
    return open_delimited(stream, format)


def _of_parquet(stream: Stream) -> Table:
    @contextmanager
    def explained() -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"Cannot read {stream.name} as Parquet: {str(error).splitlines()[0]}") from error

    with explained():
        file = pl.scan_parquet(stream.path or io.BytesIO(stream.content()), glob=False, hive_partitioning=False)
        head, height = file.head(HEAD_ROWS).collect(), file.select(pl.len()).collect().item()
    names = distinct_names(head.columns)

    def batches(columns: list[str]) -> Iterator[pl.DataFrame]:
        check_height(stream.name, height, len(columns))
        with explained():
            yield from file.select(pl.nth(*map(names.index, columns))).collect_batches(chunk_size=_BATCH_ROWS)

    return Table(stream.name, names, _as_text(head.rows()), batches)


def _of_memory(source: Any) -> Table:
    name = "the frame"
    if type(source).__module__.partition(".")[0] == "pandas" and hasattr(source, "columns"):
        return _of_pandas(name, source)
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    elif isinstance(source, list):
        source = frame_of_records("the list", source)
    elif isinstance(source, np.ndarray) and source.ndim == 2:
        source = pl.DataFrame([series_of(str(n), cells.tolist()) for n, cells in enumerate(source.T)])
    elif not isinstance(source, pl.DataFrame):
        if not (isinstance(source, Mapping) or hasattr(source, "__arrow_c_stream__")):
            raise InputError(
                f"Cannot read a {type(source).__name__}. Give a path, a frame, a sparse matrix or a list of baskets."
            )
        try:
            source = pl.DataFrame(source)
        except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
            raise InputError(f"Cannot read this {type(source).__name__} as columns of a table: {error}") from error
    return _of_frame(name, source)


def _of_frame(name: str, frame: pl.DataFrame) -> Table:
    series = dict(zip(distinct_names(frame.columns), frame, strict=True))

    def batches(columns: list[str]) -> Iterator[pl.DataFrame]:
        chosen = pl.DataFrame({column: _without_objects(series[column]) for column in columns})
        for start, stop in spans(frame.height, _BATCH_ROWS):
            yield chosen.slice(start, stop - start)

    return Table(name, list(series), _as_text(frame.head(HEAD_ROWS).rows()), batches)


def _of_pandas(name: str, frame: Any) -> Table:
    """Only the columns in use are converted, so that no other can get in the way."""
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = distinct_names(map(str, frame.columns))
    position_of = {column: position for position, column in enumerate(names)}

    def converted(cells: Any) -> pl.Series:
        cells = cells.sparse.to_dense() if hasattr(cells, "sparse") else cells
        if cells.dtype != object:
            try:
                return pl.Series(cells)
            except (ImportError, pl.exceptions.PolarsError):  # no pyarrow, or a type that Polars lacks
                pass
        return series_of("", cells.astype(object).where(cells.notna(), None).tolist())

    def batches(columns: list[str]) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame({column: converted(frame.iloc[:, position_of[column]]) for column in columns})

    head = frame.head(HEAD_ROWS).astype(object)
    return Table(name, names, _as_text(head.where(head.notna(), None).to_numpy().tolist()), batches)


def _without_objects(cells: pl.Series) -> pl.Series:
    return series_of("", cells.to_list()) if cells.dtype == pl.Object else cells


def _as_text(rows: list[Any]) -> list[list[str]]:
    return [["" if cell is None else str(cell).strip() for cell in row] for row in rows]
