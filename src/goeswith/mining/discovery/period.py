"""Some of a dataset's baskets, indexed for counting."""

from typing import NamedTuple

import numpy as np

from goeswith.core.jit import inline
from goeswith.core.sparse import Sparse, offsets_of
from goeswith.counts.strata import Strata, stratify
from goeswith.data.dataset import Dataset


class Period(NamedTuple):
    """Baskets numbered from 0, and items in the codes of the whole dataset. The rows of ``by_item`` ascend."""

    by_basket: Sparse
    by_item: Sparse
    strata: Strata

    @classmethod
    def of(cls, data: Dataset, baskets: np.ndarray, items: np.ndarray) -> "Period":
        """The ``baskets`` and ``items`` that are true in the two masks. A basket that this empties still counts."""
        offsets, columns = data.baskets
        kept = np.repeat(baskets, np.diff(offsets)) & items[columns]
        sizes = np.diff(offsets_of(kept)[offsets])[baskets]
        by_basket = Sparse(offsets_of(sizes), columns[kept], np.ones(sizes.sum(), np.float32), data.n_items)
        return cls(by_basket, by_basket.transposed(), stratify(by_basket.offsets, by_basket.columns, data.n_items))

    def only(self, items: np.ndarray) -> "Period":
        """The given items, numbered anew in the given order. Baskets stay in their strata."""
        by_item = self.by_item.take(items)
        return Period(by_item.transposed(), by_item, self.strata._replace(item_counts=self.strata.item_counts[items]))

    def baskets_with(self, item: int) -> np.ndarray:
        return self.by_item.columns[self.by_item.offsets[item] : self.by_item.offsets[item + 1]]


@inline
def shared_baskets(by_item: Sparse, a: int, b: int, c: int, found: np.ndarray) -> int:
    """Write the baskets that hold all three items, which may repeat, until ``found`` is full. Returns how many."""
    offsets, baskets = by_item.offsets, by_item.columns
    if offsets[b + 1] - offsets[b] < offsets[a + 1] - offsets[a]:
        a, b = b, a
    count, place_b, place_c = 0, offsets[b], offsets[c]
    for entry in range(offsets[a], offsets[a + 1]):
        basket = baskets[entry]
        place_b = _skip_to(baskets, place_b, offsets[b + 1], basket)
        if count == len(found) or place_b == offsets[b + 1]:
            break
        if baskets[place_b] == basket:
            place_c = _skip_to(baskets, place_c, offsets[c + 1], basket)
            found[count] = basket
            count += place_c < offsets[c + 1] and baskets[place_c] == basket
    return count


@inline
def _skip_to(baskets: np.ndarray, place: int, stop: int, basket: int) -> int:
    """The first place that is not before ``basket``. The stride doubles, so a rare item crosses a common one fast."""
    stride = 1
    while place < stop and baskets[np.uint64(place)] < basket:
        if place + stride < stop and baskets[np.uint64(place + stride)] < basket:
            place, stride = place + stride, 2 * stride
        else:
            place, stride = place + 1, 1
    return place
