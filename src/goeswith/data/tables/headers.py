"""Finding the header among the first rows of a file or a sheet."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from operator import not_

HEAD_ROWS = 100
TOTALS = r"(?i)^(grand |sub ?-?)?(totals?|sum|summe|gesamt(summe)?|totaal|totale)\s*(:|\(.*\))?$"

_NUMBER = re.compile(r"[-+]?\d[\d.,]*")

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Format:
    """How a file is spelled. Whatever is ``None`` is found from the file."""

    sep: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    expects: Callable[[str], bool] | None = None
    """Whether a cell is a heading that the caller looks for."""

    def expected_in(self, row: Sequence[str]) -> int:
        return sum(map(self.expects, row[:200])) if self.expects else 0

    def find_header(self, rows: Rows) -> tuple[int, bool]:
        """The position of the table's first row, below any title, and whether that row is a header."""
        filled = [sum(map(bool, row)) for row in rows]
        if self.header is not False:
            expected = [self.expected_in(row) for row in rows]
            if max(expected) >= 2:
                return expected.index(max(expected)), True
        width = usual_width(rows)
        # A title is a cell or two, whether or not a spreadsheet has padded it to the table's width.
        least = (
            1
            if self.header is False
            else max(count for count, row in zip(filled, rows, strict=True) if len(row) == width) // 2
        )
        wide = (n for n, row in enumerate(rows) if filled[n] > least and len(row) >= width - 1)
        start = next(wide, next(n for n, count in enumerate(filled) if count))
        return start, self._is_header(rows[start], rows[start + 1 :]) if self.header is None else self.header

    def _is_header(self, row: Sequence[str], below: Rows) -> bool:
        if self.expects is None:
            return not all(map(is_number, dropwhile(not_, reversed(row))))  # a separator may end each line
        recurs = any(cell and cell == other for later in below for cell, other in zip(row, later, strict=False))
        return bool(self.expected_in(row)) or not (recurs or any(map(is_number, row)))


def usual_width(rows: Rows) -> int:
    """The commonest number of cells among the rows that are not empty. The wider wins a tie."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None
