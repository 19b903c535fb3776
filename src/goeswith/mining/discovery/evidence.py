"""How far a rule's count lies above what basket size explains, and whether that could be chance.

Rules are an int32 array with a row of ``(first, second, consequent)`` for each. A rule with one item in its antecedent
has it as both ``first`` and ``second``.

Each stratum of basket size gives a 2 by 2 table. With no association, and given the margins, the count in each is
hypergeometric, and the test is on their sum: Fisher's exact test, stratified (Birch 1964).
"""

import math
from typing import NamedTuple

import numpy as np

from goeswith.core.jit import inline, lean_kernel
from goeswith.core.sparse import Sparse
from goeswith.counts.product import for_rows
from goeswith.counts.strata import Strata
from goeswith.mining.discovery.period import Period, shared_baskets

# An association matters if it raises the usual rate by a quarter, or by ten points where that rate is already high.
_LEAST_RISE, _LEAST_POINTS = 0.25, 0.1
# Above this count the p-value is an upper bound, which costs nothing, and there is power to spare.
_EXACT_UP_TO = 100
_SMALL_BASKET = 4  # the largest size with a stratum to itself
# How much of the way from independent to inseparable an antecedent's items must go, in baskets with the consequent.
_LEAST_COHESION = 0.15


class Evidence(NamedTuple):
    """What one period says about each of some rules."""

    both: np.ndarray
    """The baskets that hold the whole rule."""
    antecedent_count: np.ndarray
    expected: np.ndarray
    p_value: np.ndarray
    matters: np.ndarray

    @property
    def extra(self) -> np.ndarray:
        """The baskets beyond those expected."""
        return self.both - self.expected

    def take(self, rules: np.ndarray) -> "Evidence":
        return Evidence(*(column[rules] for column in self))


def weigh(period: Period, rules: np.ndarray) -> Evidence:
    """Test each rule against basket size, and each item of a longer antecedent against the rule without it.

    A rule's p-value is the largest of its tests', which needs no correction: it must pass them all.
    """
    first, second, consequent = rules.T
    longer, strata = first != second, period.strata
    whole, antecedent = _count(period, first, second, consequent), _count(period, first, second, second)
    has_room = strata.smallest >= (2 + longer)[:, None]
    every = np.tile(strata.baskets.astype(np.int32), (len(rules), 1))
    expected, p_value, matters = _test(strata, has_room, whole, antecedent, strata.item_counts[consequent], every)
    for kept in (first[longer], second[longer]):
        tables = whole[longer], antecedent[longer], _count(period, kept, consequent[longer], kept)
        _, p_added, matters_added = _test(strata, has_room[longer], *tables, strata.item_counts[kept])
        p_value[longer] = np.maximum(p_value[longer], p_added)
        matters[longer] &= matters_added
    return Evidence(whole.sum(axis=1), antecedent.sum(axis=1), expected, p_value, matters)


def cohere(period: Period, rules: np.ndarray) -> np.ndarray:
    """Whether the two items of each antecedent go together within the baskets that have the consequent.

    They do not where a teapot brings a strainer and, separately, brings tea. ``strainer + tea -> teapot`` is then true,
    and yet says nothing that the two pairs do not.
    """
    first, second, consequent = rules.T
    with_first, with_second = _count(period, first, consequent, first), _count(period, second, consequent, second)
    with_first *= period.strata.smallest >= 3
    share = with_first / np.maximum(period.strata.item_counts[consequent], 1)
    expected, most = (share * with_second).sum(axis=1), np.minimum(with_first, with_second).sum(axis=1)
    return _count(period, first, second, consequent).sum(axis=1) - expected >= _LEAST_COHESION * (most - expected)


@inline
def large_enough(count: float, expected: float, antecedent_count: float) -> bool:
    return count - expected > min(_LEAST_RISE * expected, _LEAST_POINTS * antecedent_count)


@inline
def _moments(left: float, right: float, total: float) -> tuple[float, float]:
    """The mean and the variance of the overlap of two random sets of ``left`` and ``right`` out of ``total``."""
    if left == 0 or right == 0:
        return 0.0, 0.0
    mean = 1.0 * left * right / total
    return mean, mean * (total - left) * (total - right) / (1.0 * total * max(total - 1, 1))


@inline
def surprise(extra: float, variance: float) -> float:
    """At most minus the log of the chance of so many ``extra`` baskets (Bennett 1962), however rare the items."""
    return (variance + extra) * math.log1p(extra / variance) - extra if extra > 0 and variance > 0 else 0.0


def _count(period: Period, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """Itemsets by strata: the baskets that hold ``a``, ``b`` and ``c``."""
    itemsets, strata = np.column_stack([a, b, c]), period.strata
    counts = np.zeros((len(itemsets), len(strata.baskets)), np.int32)

    def work(start: int, stop: int) -> None:
        found = np.empty(len(strata.of_basket), np.int32)
        _count_itemsets(period.by_item, strata.of_basket, itemsets[start:stop], found, counts[start:stop])

    for_rows(work, len(itemsets), "Testing rules", size=64)
    return counts


def _test(
    strata: Strata, has_room: np.ndarray, both: np.ndarray, left: np.ndarray, right: np.ndarray, total: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each rule's expected count, its p-value, and whether it matters, from tables laid out as rules by strata.

    An antecedent takes up a place in its basket, and in a basket of two that is half the room. So for the p-value a
    small basket with the antecedent is compared with those one smaller without it, where there are enough of them.
    On shuffled baskets that comparison is exact, and it is what gives a few hundred small orders enough power.
    """
    expected, p_value, matters = np.empty(len(both)), np.empty(len(both)), np.empty(len(both), np.bool_)
    roomy = left * has_room
    _expect(both, roomy, right, total, expected, matters)
    right, total, both = right - both, total - left, both.copy()
    for stratum in range(1, len(strata.baskets)):
        smaller, size = strata.smallest[stratum - 1 : stratum + 1]
        if size == smaller + 1 <= _SMALL_BASKET and 3 * strata.baskets[stratum - 1] >= strata.baskets[stratum]:
            for table in (both, roomy):
                table[:, stratum - 1] += table[:, stratum]
                table[:, stratum] = 0
    columns = both, roomy, right + both, total + roomy, p_value

    def work(start: int, stop: int) -> None:
        _upper_tails(np.empty((2, _EXACT_UP_TO)), *(column[start:stop] for column in columns))

    for_rows(work, len(both), "Testing rules")
    return expected, p_value, matters


@lean_kernel
def _count_itemsets(
    by_item: Sparse, of_basket: np.ndarray, itemsets: np.ndarray, found: np.ndarray, counts: np.ndarray
) -> None:
    for row in range(len(itemsets)):
        for place in range(shared_baskets(by_item, itemsets[row, 0], itemsets[row, 1], itemsets[row, 2], found)):
            counts[row, of_basket[found[place]]] += 1


@lean_kernel
def _expect(
    both: np.ndarray, left: np.ndarray, right: np.ndarray, total: np.ndarray, expected: np.ndarray, matters: np.ndarray
) -> None:
    for rule in range(len(both)):
        count, antecedent_count, expected[rule], _ = _pooled(both[rule], left[rule], right[rule], total[rule])
        matters[rule] = large_enough(count, expected[rule], antecedent_count)


@lean_kernel
def _upper_tails(
    scratch: np.ndarray, both: np.ndarray, left: np.ndarray, right: np.ndarray, total: np.ndarray, p_value: np.ndarray
) -> None:
    for rule in range(len(both)):
        count, _, mean, variance = _pooled(both[rule], left[rule], right[rule], total[rule])
        if mean < count <= _EXACT_UP_TO:
            p_value[rule] = _exact_tail(count, left[rule], right[rule], total[rule], scratch)
        else:
            p_value[rule] = math.exp(-surprise(count - mean, variance))


@inline
def _pooled(both: np.ndarray, left: np.ndarray, right: np.ndarray, total: np.ndarray) -> tuple[int, int, float, float]:
    """One rule's count, its antecedent's count, and the mean and variance of the count, over all strata."""
    count = antecedent_count = 0
    mean = variance = 0.0
    for stratum in range(len(total)):
        more_mean, more_variance = _moments(left[stratum], right[stratum], total[stratum])
        mean, variance = mean + more_mean, variance + more_variance
        count, antecedent_count = count + both[stratum], antecedent_count + left[stratum]
    return count, antecedent_count, mean, variance


@inline
def _exact_tail(count: int, left: np.ndarray, right: np.ndarray, total: np.ndarray, scratch: np.ndarray) -> float:
    """The chance that the strata's overlaps add up to ``count`` or more.

    One row of ``scratch`` holds the chance of each smaller sum so far, and the other receives those for the next
    stratum. What reaches ``count`` is added up directly, so that a tiny tail is not lost in one minus the rest.
    """
    tail, old = 0.0, 0
    for so_far in range(count):
        scratch[old, so_far] = so_far == 0
    for stratum in range(len(total)):
        a, b, n = int(left[stratum]), int(right[stratum]), int(total[stratum])
        for so_far in range(count):
            scratch[1 - old, so_far] = 0.0
        least = max(0, a + b - n)
        chance = math.exp(_log_choose(b, least) + _log_choose(n - b, a - least) - _log_choose(n, a))
        for overlap in range(least, min(a, b, 4 * _EXACT_UP_TO) + 1):  # so far above the mean, nothing is left
            for so_far in range(count):
                if so_far + overlap < count:
                    scratch[1 - old, so_far + overlap] += chance * scratch[old, so_far]
                else:
                    tail += chance * scratch[old, so_far]
            chance *= (a - overlap) / (overlap + 1) * (b - overlap) / (n - a - b + overlap + 1)
        old = 1 - old
    return min(tail, 1.0)


@inline
def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)
