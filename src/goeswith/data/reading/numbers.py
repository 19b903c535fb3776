"""Reading numbers as people write them: 1,234.50 and 1.234,50, $4.50 and 4,50 €, -3 and (3)."""

from collections.abc import Mapping

import polars as pl

from goeswith.core.errors import InputError
from goeswith.data.tables.cells import Cells
from goeswith.data.tables.columns import Column, blanked

GAP = r"(?i)^(n/?a|nan|nat|null|none|<na>|#n/a|\\N|[-–—?.])$"

_CURRENCY = r"\b[A-Z]{0,2}\p{Sc}|\p{Sc}|^[A-Z]{3}|[A-Z]{3}$|(?i:^(kr|fr|rs)\.?|(kr|zł|kč|ft|lei)\.?$)"
# The numbers that can be read with each decimal mark. Some, such as 1,234, can be read with both.
_SPELLINGS = {
    ".": r"^[+-]?(\d+\.?\d*|\.\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?)([eE][+-]?\d+)?$",
    ",": r"^[+-]?(\d+,?\d*|,\d+|[1-9]\d{0,2}(\.\d{3})+(,\d*)?)([eE][+-]?\d+)?$",
}


def read_numbers(cells: Cells, headings: Mapping[str, str], decimal: str | None, mend: str) -> dict[str, Column]:
    """The columns named by the keys of ``headings`` as float64. A cell that is no number is an error.

    Where a number reads both ways, the other numbers of its column settle the decimal mark, or else those of the other
    columns, or else the kind of file. ``mend`` ends the message, with ``{}`` for the column's key.
    """
    texts = {key: _bare(cells.columns[key].values) for key in headings if cells.columns[key].is_text}
    shown = {key: _marks_shown(text) for key, text in texts.items()}
    numbers = {}
    for key, heading in headings.items():
        column, advice = cells.columns[key], mend.format("price" if key == "total" else key)
        if key in texts:
            marks = shown[key] or set().union(*shown.values()) or _implied(cells, texts[key])
            mark = decimal or (next(iter(marks)) if len(marks) == 1 else None)
            by_point, by_comma = (_parsed(texts[key], each) for each in ".,")
            if mark is None:
                problem = "reads both ways. Give the decimal mark: decimal=',' or decimal='.'."
                cells.refuse(column, by_point != by_comma, heading, problem)
            values = by_comma.fill_null(by_point) if mark == "," else by_point.fill_null(by_comma)
            bad = texts[key].is_not_null() & ~values.is_finite().fill_null(False)
        elif column.values.dtype.is_numeric() or column.values.dtype == pl.Boolean:
            values = column.values.cast(pl.Float64)
            bad = values.is_infinite()
        else:
            raise InputError(f"{heading!r} in {cells.table.name} holds {column.values.dtype}, not numbers. {advice}")
        cells.refuse(column, bad, heading, f"is not a number. {advice}")
        numbers[key] = column.holding(values)
    return numbers


def is_numeric(column: Column) -> bool:
    """Whether the column holds numbers, and nothing else but gaps."""
    if not column.is_text:
        return column.values.dtype.is_numeric()
    text = _bare(column.values).drop_nulls()
    return len(text) > 0 and text.str.contains("|".join(_SPELLINGS.values())).all()


def _bare(text: pl.Series) -> pl.Series:
    """The digits, the marks and a leading sign."""
    if not text.str.contains(r"[^0-9.,]|^\.$").any():
        return text
    text = blanked(text, text.str.contains(GAP)).str.normalize("NFKC")
    bare = text.str.replace_all(_CURRENCY, "").str.strip_chars().str.replace_all(r"[\s'’](\d{3})", "${1}")
    bare = bare.str.replace(r"^'", "").str.replace_all("[−–]", "-").str.replace(r"[.,]--?$", "")
    return bare.str.replace(r"^(?:\(\s*(.+?)\s*\)|(.+)-|-\s+(.+))$", "-${1}${2}${3}")


def _marks_shown(text: pl.Series) -> set[str]:
    """The decimal marks of the numbers that read one way only."""
    point, comma = (text.str.contains(_SPELLINGS[mark]) for mark in ".,")
    return {mark for mark, shown in ((".", point & ~comma), (",", comma & ~point)) if shown.any()}


def _implied(cells: Cells, text: pl.Series) -> set[str]:
    """Where programs write the numbers, 1.234 has a decimal point. 1,234 is a person's, and could be either."""
    return {"."} if cells.table.sep in (None, ",", "::") and not text.str.contains(",").any() else set()


def _parsed(text: pl.Series, mark: str) -> pl.Series:
    plain = text.str.replace_all("," if mark == "." else ".", "", literal=True).str.replace(",", ".", literal=True)
    return blanked(plain, ~text.str.contains(_SPELLINGS[mark])).cast(pl.Float64, strict=False)
