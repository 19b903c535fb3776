"""How often items would share a basket if only the size of baskets brought them together.

A wholesaler's order of 300 lines holds 44,850 pairs that have nothing to do with each other. Against plain
independence they all look associated. So baskets are sorted into strata of nearly equal size, and independence is
assumed only within each stratum (Mantel and Haenszel 1959).
"""

from typing import NamedTuple

import numpy as np

from goeswith.core.jit import inline, kernel

_GROWTH = 1.25


class Strata(NamedTuple):
    """Baskets grouped by size, with each item's count in each group. A kernel can take one as an argument."""

    of_basket: np.ndarray
    """The stratum of each basket, as int32."""
    baskets: np.ndarray
    """The number of baskets in each stratum, which is never 0."""
    smallest: np.ndarray
    """The least size that each stratum admits, ascending. Sizes up to 4 each have a stratum to themselves."""
    item_counts: np.ndarray
    """Items by strata, as int32: the baskets of the stratum that hold the item."""
    pair_weights: np.ndarray
    """1 / ``baskets``, and 0 for baskets too small to hold a pair."""

    def expected(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The baskets expected to hold both items of each pair of codes. A count over this is the adjusted lift."""
        expected = np.empty(len(a))
        _expect_pairs(self.item_counts, self.pair_weights, a.astype(np.int32), b.astype(np.int32), expected)
        return expected

    def plus(self, other: "Strata") -> "Strata":
        """The strata of two separate sets of baskets together, less `of_basket`."""
        smallest = np.union1d(self.smallest, other.smallest)
        baskets = np.zeros(len(smallest), np.int64)
        item_counts = np.zeros((len(self.item_counts), len(smallest)), np.int32)
        for part in (self, other):
            places = np.searchsorted(smallest, part.smallest)
            baskets[places] += part.baskets
            item_counts[:, places] += part.item_counts
        return Strata(self.of_basket[:0], baskets, smallest, item_counts, _pair_weights(smallest, baskets))


def stratify(offsets: np.ndarray, items: np.ndarray, n_items: int) -> Strata:
    """The strata of baskets given as `Dataset.baskets` gives them. Each starts at 1.25 times the size of the last."""
    sizes = np.diff(offsets)
    largest, starts = sizes.max(initial=0), [0, 1]
    while starts[-1] < largest:
        starts.append(int(np.ceil(starts[-1] * _GROWTH)))
    stratum_of_size = np.searchsorted(starts, np.arange(largest + 1), side="right") - 1
    baskets = np.bincount(stratum_of_size, np.bincount(sizes, minlength=1), len(starts)).astype(np.int64)
    used = baskets > 0
    of_basket = (np.cumsum(used) - 1)[stratum_of_size].astype(np.int32)[sizes]
    baskets, smallest = baskets[used], np.array(starts)[used]
    item_counts = np.zeros((n_items, len(baskets)), np.int32)
    _count_by_stratum(offsets, items, of_basket, item_counts)
    return Strata(of_basket, baskets, smallest, item_counts, _pair_weights(smallest, baskets))


def _pair_weights(smallest: np.ndarray, baskets: np.ndarray) -> np.ndarray:
    return (smallest >= 2) / baskets


@inline
def expected_pair(item_counts: np.ndarray, pair_weights: np.ndarray, a: int, b: int) -> float:
    """`Strata.expected` for one pair, inside a kernel."""
    expected = 0.0
    for stratum in range(len(pair_weights)):
        expected += pair_weights[stratum] * item_counts[a, stratum] * item_counts[b, stratum]
    return expected


@kernel
def _expect_pairs(
    item_counts: np.ndarray, pair_weights: np.ndarray, a: np.ndarray, b: np.ndarray, expected: np.ndarray
) -> None:
    for pair in range(len(a)):
        expected[pair] = expected_pair(item_counts, pair_weights, a[pair], b[pair])


@kernel
def _count_by_stratum(offsets: np.ndarray, items: np.ndarray, of_basket: np.ndarray, item_counts: np.ndarray) -> None:
    for basket in range(len(of_basket)):
        stratum = np.uint32(of_basket[basket])
        for entry in range(np.uint64(offsets[basket]), np.uint64(offsets[basket + 1])):
            item_counts[np.uint32(items[entry]), stratum] += 1
