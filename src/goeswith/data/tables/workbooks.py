"""Reading one sheet of a workbook."""

import io
import re
import zipfile
from collections.abc import Iterator

import polars as pl

from goeswith.core.errors import InputError, LimitError
from goeswith.core.memory import require
from goeswith.data.tables.cells import Table, distinct_names, listed
from goeswith.data.tables.headers import HEAD_ROWS, Format

MAX_UNPACKED_BYTES = 2 * 10**9
_BYTES_PER_CELL = 64
_WAYS_OUT = "Save the sheet as CSV."


def open_sheet(name: str, content: bytes, format: Format) -> Table:
    """The sheet that ``format`` names, or else the only one that holds a table."""
    import fastexcel

    _check_size(name, content)
    try:
        workbook = fastexcel.read_excel(content)
        sheets = {
            title: workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for title in _candidates(name, workbook.sheet_names, format.sheet)
        }
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Cannot read {name} as a workbook: {cause}. {_WAYS_OUT}") from error
    heads = {
        title: [[(cell or "").strip() for cell in row] for row in cells.head(HEAD_ROWS).rows()]
        for title, cells in sheets.items()
    }
    filled = [title for title, rows in heads.items() if any(map(any, rows))]
    likely = [title for title in filled if max(map(format.expected_in, heads[title])) >= 2] or filled
    if not likely:
        raise InputError(f"{name} is empty.")
    if len(likely) > 1:
        raise InputError(f"{name} has tables on the sheets {listed(likely)}. Choose one with sheet=.")
    title = likely[0]
    start, headed = format.find_header(heads[title])
    first = start + headed
    cells = sheets[title].slice(first)
    cells.columns = distinct_names(heads[title][start] if headed else [""] * cells.width)

    def batches(columns: list[str]) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame([cells[column].str.normalize("NFC").str.replace_all("\u00a0", " ") for column in columns])

    table = Table(name, cells.columns, heads[title][first:], batches, lambda row: f"row {first + row + 1:,}", headed)
    table.notes["above the header"] = start
    if len(filled) > 1:
        table.remarks.append(f"Of the sheets {listed(filled)}, {title!r} was read. Choose another with sheet=.")
    return table


def _candidates(name: str, titles: list[str], sheet: str | int | None) -> list[str]:
    if sheet is None:
        return titles
    named = [title for title in titles if title.strip().casefold() == str(sheet).strip().casefold()]
    if named and isinstance(sheet, str):
        return named[:1]
    if str(sheet).isdecimal() and int(sheet) < len(titles):
        return [titles[int(sheet)]]
    raise InputError(f"{name} has no sheet {sheet!r}. Its sheets are {listed(titles, 30)}.")


def _check_size(name: str, content: bytes) -> None:
    """A sheet is unpacked whole into the rectangle around its cells, so a small file can take a lot of memory."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise LimitError(f"{name} unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB, the limit. {_WAYS_OUT}")
        cells = 0
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                with archive.open(member) as sheet:
                    corner = re.search(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
                if corner:
                    width = sum((letter - ord("@")) * 26**n for n, letter in enumerate(reversed(corner[1])))
                    cells += width * int(corner[2])
    require(max(2 * size, cells * _BYTES_PER_CELL), f"Opening {name}", _WAYS_OUT)
