"""Reading delimited text, with every line accounted for.

The text comes in blocks. A block in which every line is a plain row of the right width goes to Polars. Any other
block goes through the standard library's reader, which knows the line of each row.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, LimitError
from goeswith.core.jit import lean_kernel
from goeswith.data.tables.cells import MAX_COLUMNS, Table, check_width, distinct_names, listed
from goeswith.data.tables.headers import HEAD_ROWS, TOTALS, Format, usual_width
from goeswith.data.tables.streams import MAX_LINE, Stream

SEPARATORS = (",", ";", "\t", "|", "::")
COMMENTS = ("# ", "```")
MAX_EMPTY_LINES = 5_000_000
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}
# Parsers take a separator of one byte. This one, ASCII's own, stands in for any other.
_UNIT = "\x1f"
_LINE_FEED = ord("\n")
_WIDEST_PLAIN = 300
_BATCH_CELLS = 2_000_000


class Lines:
    """The text of a file, taken a block or a record at a time."""

    def __init__(self, stream: Stream, format: Format) -> None:
        self.name, self.line = stream.name, 1
        self._blocks = stream.blocks(format.encoding)
        self._next = next(self._blocks, "")
        self.sep = _checked_separator(format.sep)
        if hint := re.match(r'"?sep=(.)"?[,;\t]*\n', self._next, re.IGNORECASE):  # a first line that Excel obeys
            self.sep = self.sep or hint[1]
            self.skip(1)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))

    @property
    def delimiter(self) -> str:
        return _delimiter(self.sep or ",")

    def peek(self, sep: str) -> tuple[list[list[str]], list[int]]:
        """The first rows if ``sep`` is the separator, and how many lines lie before each and before the next."""
        lines = islice(io.StringIO(self._next[: self._next.find("\n", 1_000_000) + 1 or None]), 20 * HEAD_ROWS)
        reader = csv.reader((line.replace(sep, _delimiter(sep)) for line in lines), **_dialect(sep))
        rows, starts = [], [0]
        with suppress(csv.Error):
            for row in islice(reader, HEAD_ROWS):
                rows.append([cell.strip() for cell in row[: MAX_COLUMNS + 1]])
                starts.append(reader.line_num)
        return rows, starts

    def skip(self, lines: int) -> None:
        self._next, self.line = self._next.split("\n", lines)[-1], self.line + lines

    def block(self) -> str:
        """The next block, or "" at the end. The caller moves `line` past it, or hands it to `records`."""
        block, self._next = self._next or next(self._blocks, ""), ""
        return block.replace(self.sep, _UNIT) if self.sep and self.sep != self.delimiter else block

    def records(self, block: str) -> Iterator[tuple[int, list[str]]]:
        """The line and the cells of each record in ``block``, reading on if a quoted cell runs past its end."""
        after_quote = re.compile(rf'(?<!")" +(?={re.escape(self.delimiter)}|\n)' if self.sep != " " else "(?!)")
        waiting = deque(io.StringIO(after_quote.sub('"', block)))

        def lines() -> Iterator[str]:
            while waiting or (more := self.block()):
                if not waiting:
                    waiting.extend(io.StringIO(after_quote.sub('"', more)))
                yield waiting.popleft()

        first, reader = self.line, csv.reader(lines(), strict=True, **_dialect(self.delimiter))
        try:
            while waiting:
                yield self.line, next(reader)
                self.line = first + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.name}, line {self.line:,} has a quotation mark that is not closed at the end of its cell. "
                'Put the whole cell in quotes, and double each one inside it: "12"" plate".'
            ) from error


def open_delimited(stream: Stream, format: Format) -> Table:
    """Find the separator and the header, and give the rows below it."""
    lines = Lines(stream, format)
    lines.sep = lines.sep or max(SEPARATORS, key=lambda sep: _fit(lines.peek(sep)[0], format))
    rows, starts = lines.peek(lines.sep)
    if not any(map(any, rows)):
        raise InputError(f"{stream.name} is empty, or opens with {HEAD_ROWS} empty lines.")
    start, headed = format.find_header(rows)
    check_width(stream.name, len(rows[start]))
    if headed and any("\n" in cell and lines.sep in cell.partition("\n")[2] for cell in rows[start][-1:]):
        raise InputError(f"{stream.name}, line {lines.line + starts[start]} has a quotation mark that is not closed.")
    above = lines.line - 1 + start
    lines.skip(starts[start + headed])
    table = _Body(lines, rows, start, headed).table
    table.notes["above the header"] = above
    return table


class _Body:
    """The rows below the header."""

    def __init__(self, lines: Lines, rows: list[list[str]], start: int, headed: bool) -> None:
        self.lines, self.titles = lines, rows[:start]
        header, head = rows[start], rows[start + headed :]
        self.width = len(header)
        # A separator may end the header alone, or every row but the header.
        usual = usual_width(head)
        self.usual = usual if usual > 0 and not any(header[usual:]) else self.width
        self.row_lines: list[Sequence[int]] = []
        self.after_empty = False
        self.footer: InputError | None = None
        columns = distinct_names(header if headed else [""] * self.width)
        self.table = Table(lines.name, columns, head, self.batches, self.place, headed, lines.sep)

    def place(self, row: int) -> str:
        return f"line {next(islice(chain.from_iterable(self.row_lines), row, None)):,}"

    def batches(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        position_of = {column: position for position, column in enumerate(self.table.columns)}
        positions = [position_of[column] for column in columns]
        while block := self.lines.block():
            if self._is_plain(block):
                yield self._plain(block, columns)
                continue
            rows = self._rows(block)
            while batch := list(islice(rows, max(_BATCH_CELLS // self.width, 100))):
                self.row_lines.append([line for line, _ in batch])
                cells = list(zip(*(row for _, row in batch), strict=False))
                yield pl.DataFrame([pl.Series(str(position), cells[position], pl.String) for position in positions])

    def _is_plain(self, block: str) -> bool:
        if self.footer or self.lines.sep == " " or not 1 < self.width <= _WIDEST_PLAIN:
            return False
        if '"' not in block:
            return _rows_are_even(np.frombuffer(block.encode(), np.uint8), ord(self.lines.delimiter), self.width)
        sep = f"\\x{ord(self.lines.delimiter):02x}"
        cell = rf'(?:[^"\n{sep}]*|"(?:[^"\n]|"")*")'
        return pl.Series([block]).str.contains(rf"\A(?:(?:{cell}{sep}){{{self.width - 1}}}{cell}\n)*\z").item()

    def _plain(self, block: str, columns: list[str]) -> pl.DataFrame:
        # The header keeps Polars from taking a block's first bytes for a byte-order mark or a compressed file.
        names = [f"_{position}" for position in range(self.width)]
        chosen = [names[self.table.columns.index(column)] for column in columns]
        text = f"{self.lines.delimiter.join(names)}\n{block}".encode()
        frame = pl.read_csv(text, columns=chosen, separator=self.lines.delimiter, infer_schema=False)
        self.row_lines.append(range(self.lines.line, self.lines.line + frame.height))
        self.lines.line += frame.height
        self.after_empty = False
        return frame[chosen]

    def _rows(self, block: str) -> Iterator[tuple[int, list[str]]]:
        for line, row in self.lines.records(block):
            if len(row) == self.width or (len(row) == self.usual and not "".join(row[self.width :]).strip()):
                if self.footer and any(row):
                    raise self.footer
                self.after_empty = False
                yield line, row if len(row) >= self.width else row + [""] * (self.width - len(row))
            else:
                self._pass_over(line, [cell.strip() for cell in row])

    def _pass_over(self, line: int, row: list[str]) -> None:
        """Count a line of the wrong width that is no row of data, or refuse it."""
        notes = self.table.notes
        if not any(row):
            notes["empty row"] += 1
            self.after_empty = True
            if notes["empty row"] > max(MAX_EMPTY_LINES, 0.9 * line):
                raise LimitError(f"{self.lines.name} has over {MAX_EMPTY_LINES:,} empty lines, and little else.")
            return
        malformed = InputError(
            f"{self.lines.name}, line {line:,} has {len(row):,} cell{'' if len(row) == 1 else 's'} where the table has "
            f"{self.width:,}: {listed(row)}. Mend the line, and put any cell that holds {self.lines.sep!r} in quotes. "
            "If each line is one basket, give layout='baskets'."
        )
        if len(row) > self.width:
            raise malformed
        if re.match(TOTALS, row[0]):
            notes["totals row"] += 1
        elif row in self.titles or row[0].startswith(COMMENTS):
            notes["line of text"] += 1
        elif self.after_empty or (len(row) == 1 and " " in row[0] and not set(row[0]) & set(SEPARATORS)):
            # It is a footer if no row follows.
            notes["line of text"] += 1
            self.footer = self.footer or malformed
        else:
            raise malformed


@lean_kernel
def _rows_are_even(text: np.ndarray, delimiter: int, width: int) -> bool:
    """Whether each line of text with no quotes has ``width`` cells. The regular expression takes five times as long."""
    delimiters = lines = misfits = 0
    for byte in text:
        delimiters += byte == delimiter
        lines += byte == _LINE_FEED
        misfits |= (byte == _LINE_FEED) & (delimiters != lines * (width - 1))
    return not misfits


def _fit(rows: list[list[str]], format: Format) -> tuple[bool, int, int, int]:
    """How well a separator explains the first rows: by the headings that it finds, and then by how many rows agree."""
    width = usual_width(rows)
    expected = max((format.expected_in(row) for row in rows if len(row) > 1), default=0)
    return width > 1 or expected > 1, expected, sum(len(row) == width for row in rows), width


def _delimiter(sep: str) -> str:
    return sep if len(sep.encode()) == 1 else _UNIT


def _dialect(sep: str) -> dict[str, Any]:
    return {"delimiter": _delimiter(sep), "skipinitialspace": True}


def _checked_separator(sep: str | None) -> str | None:
    if sep is not None and (not isinstance(sep, str) or not sep or set(sep) & set('"\r\n\0')):
        raise InputError(f"sep must be the text between two cells, such as ';' or 'tab', not {sep!r}.")
    return _SPELLED.get(sep, sep) if sep else None
