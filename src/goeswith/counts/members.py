"""The categories of a `Dataset`: which items belong to each, and which baskets hold them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from goeswith.core.errors import InputError
from goeswith.core.sparse import Sparse, group
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN, Ids

_NAMES_SHOWN = 20


class Members(NamedTuple):
    """One category's part of the data."""

    items: np.ndarray
    """The codes of its items, ascending."""
    baskets: np.ndarray
    """The codes of the baskets that hold any of them, ascending."""
    matrix: Sparse
    """Those baskets by those items."""


class Categories:
    """The categories' ids, and each item's category code in ``of_item``."""

    def __init__(self, dataset: Dataset) -> None:
        if not dataset.has("category"):
            raise InputError(
                "The data has no categories. Name their column with category=, or a catalogue with items=."
            )
        self._dataset = dataset
        self.ids, self.of_item = Ids.encode(dataset.items["category"])

    def code(self, category: object) -> int:
        """The code of a category that the user named."""
        if (code := self.ids.code(category)) == UNKNOWN:
            names = ", ".join(map(str, self.ids.labels[:_NAMES_SHOWN])) + (", ..." * (len(self.ids) > _NAMES_SHOWN))
            raise InputError(f"The data has no category {category!r}. Its categories are {names}.")
        return code

    def members(self, code: int) -> Members:
        offsets, order = self._rows
        rows = order[offsets[code + 1] : offsets[code + 2]]
        items, columns = np.unique(self._dataset.column("item")[rows], return_inverse=True)
        baskets, positions = np.unique(self._dataset.column("basket")[rows], return_inverse=True)
        shape = (len(baskets), len(items))
        return Members(
            items, baskets, Sparse.from_entries(positions, columns.astype(np.int32), np.ones(len(rows)), shape)
        )

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each category, after those that have none."""
        return group((self.of_item + 1)[self._dataset.column("item")], len(self.ids) + 1)
