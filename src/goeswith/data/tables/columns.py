"""A column of cells, held so that cleaning it costs one step for each distinct value and not for each row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from goeswith.data.ids import UNKNOWN, Ids
from goeswith.data.tables.dictionary import Dictionary

PADDING = " \t\n\r\u00a0\u2009\u202f\u3000\u200b\ufeff"


@dataclass(frozen=True)
class Column:
    """Row ``r`` holds ``values[codes[r]]``. Without ``codes`` there is one value for each row.

    With codes, the values end in a null, which the code `UNKNOWN` reaches by counting from the end. Values may repeat.
    """

    values: pl.Series
    codes: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    @property
    def is_text(self) -> bool:
        return self.values.dtype == pl.String

    @classmethod
    def of(cls, cells: pl.Series) -> "Column":
        builder = ColumnBuilder()
        builder.add(cells)
        return builder.finish()

    @classmethod
    def coded(cls, values: pl.Series, codes: np.ndarray) -> "Column":
        return cls(values.extend_constant(None, 1), codes)

    @classmethod
    def blank(cls, length: int) -> "Column":
        return cls(pl.Series([None]), np.full(length, UNKNOWN, np.int32))

    @classmethod
    def joined(cls, parts: Sequence["Column"]) -> "Column":
        """The parts end to end. Parts of different types become text."""
        if len(parts) == 1:
            return parts[0]
        types = {part.values.dtype for part in parts if part.values.null_count() < len(part.values)}
        dtype = types.pop() if len(types) == 1 else pl.Int64() if all(t.is_integer() for t in types) else pl.String()
        values = pl.concat([part.values.cast(dtype).alias("") for part in parts])
        if all(part.codes is None for part in parts):
            return cls(values)
        starts = np.cumsum([0, *(len(part.values) for part in parts)], dtype=np.int32)
        codes = [part.spread(np.arange(*starts[n : n + 2], dtype=np.int32)) for n, part in enumerate(parts)]
        return cls.coded(values, np.concatenate(codes))

    def holding(self, values: pl.Series) -> "Column":
        """The same rows, with each value replaced by its counterpart in ``values``."""
        return Column(values, self.codes)

    def spread(self, of_values: np.ndarray) -> np.ndarray:
        """Turn an array with an entry for each value into one with an entry for each row."""
        return of_values if self.codes is None else of_values[self.codes]

    def rows_where(self, of_values: pl.Series) -> np.ndarray:
        """The mask of the rows whose value meets a condition. Null does not."""
        met = of_values.fill_null(False)
        return self.spread(met.to_numpy(writable=True)) if met.any() else np.zeros(len(self), np.bool_)

    def gaps(self) -> np.ndarray:
        """The mask of the blank rows."""
        return self.rows_where(self.values.is_null())

    def without(self, of_values: pl.Series) -> "Column":
        """The column with the values that meet a condition made blank."""
        return self.holding(blanked(self.values, of_values))

    def take(self, rows: np.ndarray) -> "Column":
        """The rows chosen by a mask or by positions. Values that no row holds any more are made blank."""
        if self.codes is None:
            return Column(self.values.filter(rows) if rows.dtype == np.bool_ else self.values[rows])
        codes = self.codes[rows]
        unused = np.ones(len(self.values), np.bool_)
        unused[codes] = False
        return Column(blanked(self.values, pl.Series(unused)), codes)

    def to_series(self) -> pl.Series:
        return self.values if self.codes is None else self.values[self.codes]

    def to_numpy(self) -> np.ndarray:
        return self.spread(self.values.to_numpy(writable=True))

    def encoded(self) -> tuple[Ids, np.ndarray]:
        """The ids in the column, and each row's code."""
        ids, codes = _encode_integers(self.values) if self.values.dtype.is_integer() else _encode(self.values)
        return ids, self.spread(codes)


class ColumnBuilder:
    """Gathers a column a batch at a time. Text is held as codes, so that a long file takes four bytes a cell."""

    def __init__(self) -> None:
        self._dictionary = Dictionary()
        self._codes = [np.empty(0, np.int32)]
        self._others: list[pl.Series] = []

    def add(self, cells: pl.Series) -> None:
        if isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum | pl.Null):
            self._codes.append(self._dictionary.numbers(cells.cast(pl.String)))
        else:
            self._others.append(cells)

    def finish(self) -> Column:
        """The column, with its text trimmed, and with blank text and NaN made null."""
        if not self._others:
            return Column.coded(trimmed(self._dictionary.texts()), np.concatenate(self._codes))
        cells = pl.concat(self._others, rechunk=False)
        return Column(cells.fill_nan(None) if cells.dtype.is_float() else cells)


def trimmed(text: pl.Series) -> pl.Series:
    """Text without stray spaces, and without the ``="007"`` that makes a spreadsheet keep zeros. Blank is null."""
    text = text.str.strip_chars(PADDING)
    if text.str.starts_with('="').any():
        text = text.str.replace(r'^="(.*)"$', "${1}")
    return blanked(text, text == "")


def blanked(values: pl.Series, mask: pl.Series) -> pl.Series:
    """``values`` with null wherever ``mask`` is true."""
    mask = mask.fill_null(False)
    return values.clear(len(values)).zip_with(mask, values) if mask.any() else values


def _encode(values: pl.Series) -> tuple[Ids, np.ndarray]:
    if values.dtype != pl.String:
        return Ids.encode(values)
    # Text arrives nearly distinct, so one sort does the work of a hash table, a sort and a look-up.
    order = _text_order(values)[: len(values) - values.null_count()]
    ascending = values[order]
    starts = np.ones(len(order), np.bool_)
    starts[1:] = (ascending[1:] != ascending[:-1]).to_numpy()
    codes = np.full(len(values), UNKNOWN, np.int32)
    codes[order.to_numpy()] = np.cumsum(starts, dtype=np.int32) - 1
    return Ids(ascending.filter(starts)), codes


def _text_order(text: pl.Series) -> pl.Series:
    """``arg_sort`` with nulls last. Short text sorts six times faster as a number, and any twice with a second key."""
    padded = text.str.pad_end(16, "\0").cast(pl.Binary) if (text.str.len_bytes() <= 16).all() else None
    if padded is not None and (padded.bin.size() == 16).all() and not text.str.contains("\0", literal=True).any():
        return padded.bin.reinterpret(dtype=pl.UInt128, endianness="big").arg_sort(nulls_last=True)
    return text.to_frame("text").select(pl.arg_sort_by("text", pl.int_range(pl.len()), nulls_last=True)).to_series()


def _encode_integers(values: pl.Series) -> tuple[Ids, np.ndarray]:
    """Ids that lie close together, as most do, are looked up by their distance from the least."""
    ends = values.min(), values.max()
    if not (isinstance(ends[0], int) and isinstance(ends[1], int)):
        return Ids.encode(values)
    least, span = ends[0], ends[1] - ends[0] + 1
    if span > min(4 * len(values), 2**31 - 2) or max(-least, least + span) >= 2**63:
        return Ids.encode(values)
    places, used = np.empty(len(values), np.int32), np.zeros(span + 1, np.bool_)
    pieces = [slice(start, start + (1 << 20)) for start in range(0, len(values), 1 << 20)]
    for piece in pieces:
        places[piece] = (values[piece].cast(pl.Int64) - least).fill_null(UNKNOWN).to_numpy()
        used[places[piece]] = True
    code_at = np.cumsum(used, dtype=np.int32) - 1
    code_at[UNKNOWN] = UNKNOWN
    for piece in pieces:
        places[piece] = code_at[places[piece]]
    return Ids(pl.Series(np.flatnonzero(used[:-1]) + least).cast(values.dtype)), places
