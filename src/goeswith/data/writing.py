"""Writing a table to CSV, Parquet, JSON or xlsx."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import polars as pl

from goeswith.core.errors import InputError, LimitError
from goeswith.core.files import PathLike, check_output, replacing
from goeswith.core.fork import fork_safe

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767
# A spreadsheet keeps 15 digits of a number.
_LARGEST_EXACT = 10**15
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?$"


@fork_safe
def write(frame: pl.DataFrame, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Write a table in the format that the file's ending names: .csv, .tsv, .parquet, .json, .jsonl or .xlsx.

    The file is replaced in one step, and never if it is one of ``inputs``. In CSV and xlsx a list is written as
    ``tea + teapot``. Text stays text in a spreadsheet: in CSV, a cell that would be taken for a formula gains a
    leading apostrophe.

    >>> import goeswith as gw, pathlib, polars as pl, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "sets.csv")
    ...     gw.write(pl.DataFrame({"items": [["tea", "teapot"]], "count": [2]}), path)
    ...     path.read_text().splitlines()
    ['items,count', 'tea + teapot,2']
    """
    if not isinstance(frame, pl.DataFrame):
        raise InputError(f"write takes a Polars frame, not {type(frame).__name__}. For a Dataset, pass its .rows.")
    writer = _writer_for(path)
    with replacing(path, inputs) as scratch:
        try:
            writer(frame, scratch)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"Cannot write {path}: {error}") from error


def check_table_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Raise now the errors that `write` would raise about ``path``."""
    check_output(path, inputs)
    _writer_for(path)


def _writer_for(path: PathLike) -> Callable[[pl.DataFrame, Path], None]:
    writers: dict[str, Callable[[pl.DataFrame, Path], None]] = {
        ".csv": partial(_write_delimited, separator=","),
        ".tsv": partial(_write_delimited, separator="\t"),
        ".parquet": pl.DataFrame.write_parquet,
        ".json": pl.DataFrame.write_json,
        ".jsonl": pl.DataFrame.write_ndjson,
        ".xlsx": _write_workbook,
    }
    if (ending := Path(path).suffix.lower()) not in writers:
        raise InputError(f"Cannot tell which format to write {path} in. End its name with {', '.join(writers)}.")
    return writers[ending]


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its lists and categories as plain text."""
    return frame.with_columns(
        pl.selectors.list().cast(pl.List(pl.String)).list.join(" + "),
        (pl.selectors.enum() | pl.selectors.categorical()).cast(pl.String),
    )


def _inert(text: pl.Expr) -> pl.Expr:
    formula = text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
    return pl.when(formula).then("'" + text).otherwise(text)


def _write_delimited(frame: pl.DataFrame, path: Path, separator: str) -> None:
    header = pl.DataFrame({"name": frame.columns}, {"name": pl.String}).select(_inert(pl.col("name"))).to_series()
    with path.open("wb") as file:
        # A slice at a time, because lists of codes grow manyfold as text.
        for start in range(0, max(frame.height, 1), 250_000):
            part = _flat(frame.slice(start, 250_000)).with_columns(_inert(pl.col(pl.String)).name.keep())
            part.columns = header.to_list()
            part.write_csv(file, separator=separator, include_header=start == 0)


def _write_workbook(frame: pl.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise LimitError(
            f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns, and this table has {frame.height:,} "
            f"of {frame.width:,}. Write .csv or .parquet."
        )
    frame = pl.DataFrame([_for_sheet(column) for column in _flat(frame)])
    options = {
        "constant_memory": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    try:
        with Workbook(path, options) as workbook:
            sheet, bold = workbook.add_worksheet(), workbook.add_format({"bold": True})
            sheet.freeze_panes(1, 0)
            for place, column in enumerate(frame):
                widest = max((len(str(cell)) for cell in column.head(100)), default=0)
                sheet.set_column(place, place, max(len(column.name), min(widest, 60)) + 2)
                sheet.write_string(0, place, column.name, bold)
            for row, cells in enumerate(frame.iter_rows(), 1):
                for place, cell in enumerate(cells):
                    if isinstance(cell, str) or cell in (float("inf"), float("-inf")):
                        sheet.write_string(row, place, str(cell))
                    elif cell is not None:
                        sheet.write(row, place, cell)
    except FileCreateError as error:
        raise OSError(str(error)) from error


def _for_sheet(column: pl.Series) -> pl.Series:
    """The column in a type that a sheet holds without loss."""
    if column.dtype == pl.String and (column.str.len_chars() > _CELL_CHARACTERS).any():
        raise LimitError(
            f"A cell of {column.name!r} passes a sheet's {_CELL_CHARACTERS:,} characters. Write .csv or .parquet."
        )
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= _LARGEST_EXACT).any():
        return column.cast(pl.String)
    if column.dtype.is_nested():
        raise InputError(f"A sheet cannot hold the nested column {column.name!r}. Write .json or .parquet.")
    return column.fill_nan(None) if column.dtype.is_float() else column
