"""Numbering the distinct texts of a column as its batches arrive."""

import numpy as np
import polars as pl

from goeswith.core.bits import prefetch
from goeswith.core.jit import lean_kernel
from goeswith.data.ids import UNKNOWN

_AHEAD = 16
_NUMBER_BITS = np.uint64(0xFFFF_FFFF)


class Dictionary:
    """Gives each text a number, from 0 in the order of arrival, several times faster than a cast to Categorical.

    A text is known by 96 bits of two hashes. Among a billion texts, the chance that any two share those is under 1e-11.
    A slot of the table holds one hash, and then the high half of the other above the text's number plus 1.
    """

    def __init__(self) -> None:
        self._slots = np.zeros((0, 2), np.uint64)
        self._texts = [pl.Series(dtype=pl.String)]
        self._size = 0

    def numbers(self, cells: pl.Series) -> np.ndarray:
        """The number of each cell, as int32, and `UNKNOWN` for a null."""
        self._make_room(self._size + len(cells))
        hashes, checks = (cells.hash(seed).to_numpy() for seed in (1, 2))
        numbers, firsts = np.empty(len(cells), np.int32), np.empty(len(cells), np.uint32)
        n_new = _number(self._slots, hashes, checks, self._size, numbers, firsts)
        if n_new:
            self._texts.append(cells[pl.Series(firsts[:n_new])].alias("") + "")  # a copy, which lets the batch go
            self._size += n_new
        if cells.has_nulls():
            numbers[cells.is_null().to_numpy()] = UNKNOWN
        return numbers

    def texts(self) -> pl.Series:
        """The text of each number."""
        return pl.concat(self._texts, rechunk=True)

    def _make_room(self, n_texts: int) -> None:
        if 4 * n_texts >= 3 * len(self._slots):
            old, self._slots = self._slots, np.zeros((1 << (3 * n_texts // 2).bit_length(), 2), np.uint64)
            _move(old, self._slots)


@lean_kernel
def _number(
    slots: np.ndarray, hashes: np.ndarray, checks: np.ndarray, known: int, numbers: np.ndarray, firsts: np.ndarray
) -> int:
    """Fill in ``numbers``, and in ``firsts`` the row at which each new text first stands. Returns how many are new."""
    last, n_new = np.uint64(len(slots) - 1), 0
    for row in range(len(hashes)):
        prefetch(slots, np.uint64(2) * (hashes[min(row + _AHEAD, len(hashes) - 1)] & last))
        hashed, check = hashes[row], checks[row] & ~_NUMBER_BITS
        slot = hashed & last
        while slots[slot, 1] and (slots[slot, 0] != hashed or slots[slot, 1] & ~_NUMBER_BITS != check):
            slot = (slot + np.uint64(1)) & last
        if not slots[slot, 1]:
            firsts[n_new] = row
            n_new += 1
            slots[slot, 0], slots[slot, 1] = hashed, check | np.uint64(known + n_new)
        numbers[row] = (slots[slot, 1] & _NUMBER_BITS) - np.uint64(1)
    return n_new


@lean_kernel
def _move(old: np.ndarray, slots: np.ndarray) -> None:
    last = np.uint64(len(slots) - 1)
    for place in range(len(old)):
        if old[place, 1]:
            slot = old[place, 0] & last
            while slots[slot, 1]:
                slot = (slot + np.uint64(1)) & last
            slots[slot, 0], slots[slot, 1] = old[place, 0], old[place, 1]
