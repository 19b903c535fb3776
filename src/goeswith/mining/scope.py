"""What a mining call asks for: its threshold, and the items that it may and must use."""

import difflib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_count, check_number
from goeswith.core.progress import note
from goeswith.core.sparse import offsets_of
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN, id_list
from goeswith.mining.search import ANY_SIZE

Items = Iterable[Any] | str | int | None


def minimum_count(n_baskets: int, min_count: int | None, min_support: float | None, top: int | None) -> int:
    """The fewest baskets that pass the threshold. With ``top``, none need be given."""
    if min_count is not None and min_support is not None:
        raise InputError("Give min_count or min_support, not both.")
    if min_count is not None:
        return min(check_count("min_count", min_count), n_baskets + 1)
    if min_support is None:
        if top is None:
            raise InputError("Give a threshold as min_count or min_support, or ask for the best results with top.")
        return 1
    share = check_number("min_support", min_support, 0, 1)
    # The product may round up past a whole number (0.28 * 25 does), whereas 7 / 25 and 0.28 are the same float.
    count = max(1, math.ceil(share * n_baskets) - 1)
    return count if not n_baskets or count / n_baskets >= share else count + 1


def size_range(min_size: int, max_size: int | None) -> tuple[int, int]:
    """Check the limits on how many items a result holds."""
    least = check_count("min_size", min_size)
    return least, ANY_SIZE if max_size is None else min(check_count("max_size", max_size, least), ANY_SIZE)


def named_items(data: Dataset, argument: str, items: Items, lenient: bool = False) -> np.ndarray:
    """A mask of the items that an argument gives by id or by name. An unknown one is an error unless ``lenient``."""
    mask = np.zeros(data.n_items, np.bool_)
    given = [] if items is None else list(id_list(items))
    for item, code in zip(given, data.ids("item").codes(given), strict=True):
        if code != UNKNOWN:
            mask[code] = True
        elif (named := (data.item_names() == str(item)).to_numpy()).any():
            mask |= named
        elif lenient:
            note(f"{argument} names {item!r}, which is not in the data.")
        else:
            known = pl.concat([data.ids("item").labels.cast(pl.String), data.item_names()]).to_list()
            hint = "".join(
                f" Did you mean {close!r}?" for close in difflib.get_close_matches(str(item), known[:50_000], 1)
            )
            raise InputError(f"{argument} names {item!r}, which is not in the data.{hint}")
    return mask


def allowed_items(data: Dataset, argument: str, items: Items, exclude: np.ndarray) -> np.ndarray:
    """A mask of the items that an argument allows, which is all of them for None. At least one must be known."""
    if items is None:
        return ~exclude
    given = list(id_list(items))
    mask = named_items(data, argument, given, lenient=True)
    return (mask if mask.any() else named_items(data, argument, given)) & ~exclude


@dataclass(frozen=True)
class Scope:
    """The part of the search that can hold results. Each field is a mask over the items."""

    allowed: np.ndarray
    required: np.ndarray = field(default_factory=lambda: np.zeros(0, np.bool_))
    """Only the baskets that hold all of these are counted."""
    anchors: np.ndarray | None = None
    """Only the itemsets that hold one of these are searched."""

    @classmethod
    def named(cls, data: Dataset, among: Items, containing: Items, exclude: Items) -> "Scope":
        """The itemsets that may, must and must not hold these items."""
        required = named_items(data, "containing", containing)
        excluded = named_items(data, "exclude", exclude, lenient=True)
        return cls(allowed_items(data, "among", among, excluded) | (required & ~excluded), required)

    @property
    def whole(self) -> bool:
        """Whether every subset of an itemset in scope is in scope too, with its true count."""
        return self.anchors is None and not self.required.any()

    def baskets(self, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """The ``(offsets, items)`` of the baskets to count."""
        offsets, items = data.baskets
        if not self.required.any():
            return offsets, items
        kept, sizes = self.complete(offsets, items), np.diff(offsets)
        return offsets_of(sizes[kept]), items[np.repeat(kept, sizes)]

    def complete(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Which of these baskets or itemsets hold every required item."""
        return np.diff(offsets_of(self.required[items])[offsets]) == self.required.sum()

    def order(self, counts: np.ndarray, min_count: int) -> tuple[np.ndarray, np.ndarray]:
        """The codes to search, most frequent first but anchors last, and the places among them to start from."""
        codes = np.flatnonzero(self.allowed & (counts >= min_count))
        codes = codes[np.argsort(-counts[codes], kind="stable")]
        anchors = self.anchors
        if self.required.any():
            anchors = np.arange(len(counts)) == np.argmax(self.required)
        if anchors is None:
            return codes, np.arange(len(codes))
        codes = codes[np.argsort(anchors[codes], kind="stable")]
        return codes, np.flatnonzero(anchors[codes])
