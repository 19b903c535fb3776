"""Where a command's table goes: to the terminal, or to a file."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from goeswith.core.files import PathLike
from goeswith.core.progress import note

if TYPE_CHECKING:
    import polars as pl

    from goeswith.data.dataset import Dataset

OUTPUT_OPTION = Parameter(
    name=["--output", "-o"], help="Write the whole table to a .csv, .parquet, .json or .xlsx file."
)
Output = Annotated[Path | None, OUTPUT_OPTION]

SHOWN_ROWS = 50
_ITEM_COLUMNS = ("item", "items", "antecedent", "consequent", "a", "b", "because")
# Control characters, and the marks that reverse the direction of the text after them.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def check(output: PathLike | None, inputs: Iterable[Path] = ()) -> None:
    """Refuse an ``output`` that cannot be written. Call this before long work."""
    if output is not None:
        from goeswith.data.writing import check_table_output

        check_table_output(output, inputs)


def show(
    frame: "pl.DataFrame",
    output: PathLike | None = None,
    data: "Dataset | None" = None,
    inputs: Iterable[Path] = (),
    rows: int = SHOWN_ROWS,
) -> None:
    """Write ``frame`` to ``output``, or else print its first ``rows``.

    Where ``data`` names its items, the terminal shows the names in place of the ids, and a file gains them as further
    columns. Neither ``inputs`` nor the files of ``data`` are ever replaced.
    """
    if output is not None:
        from goeswith.data.writing import write

        for column, names in _names(frame, data).items():
            frame = frame.with_columns(names.alias(f"{column}_name"))
        write(frame, output, [*inputs, *(data.origin.files if data is not None else ())])
        note(f"Wrote {frame.height:,} row{'' if frame.height == 1 else 's'} to {output}.")
        return
    head = frame.head(rows)
    _print(head.with_columns(**_names(head, data)))
    if frame.height > rows:
        note(f"{frame.height - rows:,} more rows. Write all {frame.height:,} with -o FILE.")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _names(frame: "pl.DataFrame", data: "Dataset | None") -> dict[str, "pl.Series"]:
    """The columns of ``frame`` that hold items, with names for ids."""
    import polars as pl

    if data is None or not data.has("name"):
        return {}
    ids, names = data.ids("item").labels.cast(pl.String), data.item_names()

    def named(column: pl.Series) -> pl.Series:
        if column.dtype == pl.List:
            return column.list.eval(pl.element().cast(pl.String).replace(ids, names))
        return column.cast(pl.String).replace(ids, names)

    return {column: named(frame[column]) for column in frame.columns if column in _ITEM_COLUMNS}


def _print(frame: "pl.DataFrame") -> None:
    """Print aligned columns. No cell is cut or wrapped, so that each row is one line to search or to copy."""
    from rich.cells import cell_len

    columns = []
    for column in frame:
        cells = [printable(column.name), *map(_cell, column.to_list())]
        width = max(map(cell_len, cells))
        cells.insert(1, "-" * width)
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        numeric = column.dtype.is_numeric()
        columns.append([gap + cell if numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)])
    text = "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return " + ".join(map(_cell, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return "" if value is None else printable(str(value))
