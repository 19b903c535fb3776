"""Reading baskets that are held as Python lists."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
import polars as pl
from numba.types import ExternalFunction, int64, intp, void, voidptr

from goeswith.core.errors import InputError
from goeswith.core.jit import kernel, object_kernel
from goeswith.core.sparse import offsets_of
from goeswith.data.dataset import Dataset, Origin
from goeswith.data.ids import UNKNOWN, Ids, text_of

# Walking the lists in Python takes longer than mining them, so a kernel walks them through CPython's stable interface.
# Given the null that another one returns on failure, each of these fails in turn, and the number read is -1.
_list_item = ExternalFunction("PyList_GetItem", voidptr(voidptr, intp))
_list_size = ExternalFunction("PyList_Size", intp(voidptr))
_look_up = ExternalFunction("PyObject_GetItem", voidptr(voidptr, voidptr))
_as_integer = ExternalFunction("PyLong_AsLongLong", int64(voidptr))
_release = ExternalFunction("Py_DecRef", void(voidptr))
_clear_error = ExternalFunction("PyErr_Clear", void())


def from_lists(source: Iterable[Iterable[Any]]) -> Dataset:
    """Read an iterable of baskets, each an iterable of items. A basket's id is its position."""
    baskets: list[Any] = list(source)
    sizes = np.empty(len(baskets), np.int64)
    if not _measure(np.uintp(id(baskets)), sizes):
        baskets = [_as_list(basket, position) for position, basket in enumerate(baskets)]
        _measure(np.uintp(id(baskets)), sizes)
    if not sizes.any():
        raise InputError("There is no item in any basket.")
    ids, items = _encode(baskets, sizes)
    filled = np.flatnonzero(sizes)
    origin = Origin().noting("empty basket", len(baskets) - len(filled))
    data = Dataset.from_baskets(Ids(pl.Series(filled)), offsets_of(sizes[filled]), ids, items, origin)
    if items.min() == UNKNOWN:
        data = data.without(items == UNKNOWN, "no item")
    return data.merged()


def _as_list(basket: Any, position: int) -> list[Any]:
    if isinstance(basket, str | bytes) or not isinstance(basket, Iterable):
        raise InputError(f"Basket {position} is {basket!r}, not a list of items such as ['tea', 'mug'].")
    return list(basket)


def _encode(baskets: list[list[Any]], sizes: np.ndarray) -> tuple[Ids, np.ndarray]:
    """Give each item a number, which is itself for a small whole number, and then turn the numbers into codes."""
    numbers = np.empty(sizes.sum(), np.int32)
    address = np.uintp(id(baskets))
    ceiling = min(4 * len(numbers) + 100_000, np.iinfo(np.int32).max)
    seen = np.zeros(ceiling, np.bool_)
    if _number_items(address, sizes, np.uintp(0), numbers, seen) == len(baskets):
        labels = np.flatnonzero(seen[: numbers.max() + 1])
        ids, code_of = Ids(pl.Series(labels)), np.empty(labels[-1] + 1, np.int32)
        code_of[labels] = np.arange(len(labels))
    else:
        number_of: dict[Any, int] = defaultdict(count().__next__)
        if (failed := _number_items(address, sizes, np.uintp(id(number_of)), numbers, seen)) < len(baskets):
            raise InputError(f"Basket {failed} is {baskets[failed]!r}. Its items must be text or numbers, not lists.")
        ids, code_of = Ids.encode(_labels(list(number_of)))
    _translate(numbers, code_of)
    return ids, numbers


def _labels(items: list[Any]) -> pl.Series:
    """Whole numbers stay numbers, and any other mix becomes text. None, NaN and empty text are no item."""
    texts = [None if isinstance(item, float | np.floating) and np.isnan(item) else text_of(item) for item in items]
    labels = pl.Series([text or None for text in texts], dtype=pl.String)
    if not any(isinstance(item, str) and item for item in items):
        integers = labels.cast(pl.Int64, strict=False)
        if integers.null_count() == labels.null_count():
            return integers
    return labels


@object_kernel
def _measure(baskets: np.uintp, sizes: np.ndarray) -> bool:
    """Fill in the size of each basket. Returns whether they are all lists."""
    for position in range(len(sizes)):
        sizes[position] = _list_size(_list_item(baskets, position))
        if sizes[position] < 0:
            _clear_error()
            return False
    return True


@object_kernel
def _number_items(baskets: np.uintp, sizes: np.ndarray, table: np.uintp, numbers: np.ndarray, seen: np.ndarray) -> int:
    """Fill ``numbers`` with each item's number in the dictionary at ``table``, or with the item itself if that is 0.

    Returns how many baskets were read. It stops at an item that has no number below ``len(seen)``.
    """
    filled = np.uint64(0)
    for position in range(len(sizes)):
        basket = _list_item(baskets, position)
        for place in range(sizes[position]):
            item = _list_item(basket, place)
            if table:
                found = _look_up(table, item)
                number = np.uint64(_as_integer(found))
                _release(found)
            else:
                number = np.uint64(_as_integer(item))
            if number >= np.uint64(len(seen)):
                _clear_error()
                return position
            numbers[filled], seen[number] = number, True
            filled += np.uint64(1)
    return len(sizes)


@kernel
def _translate(numbers: np.ndarray, code_of: np.ndarray) -> None:
    for position in range(len(numbers)):
        numbers[position] = code_of[np.uint32(numbers[position])]
