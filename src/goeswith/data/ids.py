"""The mapping between the user's ids and the dense codes that kernels work on."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.fork import stranded

UNKNOWN = -1
# Up to this many ids, a dictionary finds them sooner than Polars can start a join.
_FEW = 2_000


class Ids:
    """Distinct ids in ascending order. An id's code is its position.

    Ids match by their text, so ``196`` finds ``"196"``. They come back in the type that they came in.
    """

    def __init__(self, labels: pl.Series) -> None:
        self.labels = labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getstate__(self) -> dict[str, Any]:
        return {"labels": self.labels}

    @classmethod
    def encode(cls, values: pl.Series) -> tuple["Ids", np.ndarray]:
        """The ids in ``values``, and each value's code. A null has the code `UNKNOWN`."""
        if isinstance(values.dtype, pl.Enum | pl.Categorical):
            values = values.cast(pl.String)
        known = values.drop_nulls()
        distinct = pl.Series(values.name, list(set(known)), values.dtype) if stranded() else known.unique()
        ids = cls(distinct.sort(multithreaded=False))
        return ids, ids.codes(values)

    def code(self, value: object) -> int:
        """The code of one id, or `UNKNOWN`."""
        return self._code_by_text.get(text_of(value), UNKNOWN)

    def codes(self, values: Iterable[Any]) -> np.ndarray:
        """The code of each id, or `UNKNOWN`, as int32."""
        if isinstance(values, np.ndarray) and values.dtype != object:
            values = pl.Series(values)
        if not isinstance(values, pl.Series) or max(len(values), len(self)) <= _FEW or stranded():
            return np.array([*map(self.code, values.to_list() if isinstance(values, pl.Series) else values)], np.int32)
        labels = self.labels
        if values.dtype != labels.dtype:
            values, labels = _as_text(values), _as_text(labels)
        positions = pl.Series(np.arange(len(self), dtype=np.int32))
        found = values.replace_strict(labels, positions, default=UNKNOWN, return_dtype=pl.Int32)
        return found.fill_null(UNKNOWN).to_numpy(writable=True)

    def take(self, codes: np.ndarray) -> pl.Series:
        """The id of each code, and null for `UNKNOWN`."""
        if len(codes) and codes.min() < 0:
            positions = pl.Series(codes)
            return self.labels.gather(positions.set(positions < 0, None))
        return self.labels[pl.Series(codes.astype(np.uint32))]  # unlike gather, this plans no query

    @cached_property
    def _code_by_text(self) -> dict[str | None, int]:
        return {text_of(label): code for code, label in enumerate(self.labels.to_list())}


def id_list(values: Any) -> Any:
    """Let one id stand for a list of one, so that ``"tea"`` is not read letter by letter."""
    return [values] if isinstance(values, str | bytes) or not isinstance(values, Iterable) else values


def text_of(value: object) -> str | None:
    """The text by which an id matches."""
    if type(value) is str:
        return value
    # pandas turns a column of whole numbers into floats as soon as one is missing.
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return None if value is None else str(value)


def _as_text(values: pl.Series) -> pl.Series:
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text
