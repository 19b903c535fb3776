"""Proposing rules from one period's baskets.

There is no least support. A rule is proposed if chance would not be expected to produce one so strong among all the
rules that were looked at, so the bar rises with the catalogue, and a rare pair that is never apart clears it.
"""

import math

import numpy as np

from goeswith.core.jit import lean_kernel, vector_kernel
from goeswith.core.sparse import Sparse
from goeswith.counts.product import (
    NONE,
    Top,
    accumulate,
    clear,
    collect,
    dense_product,
    finish,
    for_rows,
    offer,
    workspace,
)
from goeswith.counts.strata import Strata
from goeswith.mining.discovery.evidence import cohere, large_enough, surprise, weigh
from goeswith.mining.discovery.period import Period, shared_baskets

_LEAST_COUNT = 3
_FEWEST_LOOKS = 50  # so that a catalogue of five items still has a bar to clear
_PARTNERS_PER_ITEM, _MOST_PAIRS = 30, 50_000
# Two-item antecedents are the commonest pairs of the commonest items, each screened on some of its baskets.
_COMMON_ITEMS, _ANTECEDENTS, _SCREENED_BASKETS = 2_000, 20_000, 300
_CONSEQUENTS_PER_ANTECEDENT, _MOST_TRIPLES = 3, 3_000
# How many triples chance may propose. The bound that pairs must pass is loose by about as much.
_CHANCE_TRIPLES = 0.02


def propose(period: Period) -> np.ndarray:
    """The rules to test, as `evidence` takes them. No set of items appears twice."""
    return np.concatenate([_pairs(period), _triples(period)])


def partners(period: Period, k: int, least_count: int, bar: float) -> Top:
    """Each item's ``k`` most surprising partners, among those that matter and whose `surprise` is above ``bar``."""
    n_items = period.by_item.n_rows
    top = Top.allocate(n_items, k)

    def work(start: int, stop: int) -> None:
        shares, spreads = np.empty((2, len(period.strata.baskets)))
        _find_partners(*period, start, stop, least_count, bar, shares, spreads, *workspace(n_items, np.float64), *top)

    # Each task has a workspace as long as the catalogue, so their number is bounded.
    for_rows(work, n_items, "Searching pairs", size=n_items // 500 + 1)
    return top


def _pairs(period: Period) -> np.ndarray:
    """Of a rule and its mirror, the one that starts from the rarer item, which has the higher confidence."""
    counts = period.by_item.row_sizes()
    bar = _bar(math.comb(np.count_nonzero(counts >= _LEAST_COUNT), 2))
    a, b = _best_first(partners(period, _PARTNERS_PER_ITEM, _LEAST_COUNT, bar), 2 * _MOST_PAIRS)
    forward = (counts[a] < counts[b]) | ((counts[a] == counts[b]) & (a < b))
    antecedent, consequent = np.where(forward, a, b), np.where(forward, b, a)
    return _distinct(np.column_stack([antecedent, antecedent, consequent]))[:_MOST_PAIRS]


def _triples(period: Period) -> np.ndarray:
    """Of the rules on the same three items, the one with the highest adjusted lift."""
    items = np.argsort(-period.by_item.row_sizes(), kind="stable")[:_COMMON_ITEMS]
    common = period.only(items)
    together = dense_product(common.by_item, common.by_basket)
    first, second = np.nonzero(np.triu(together >= _LEAST_COUNT, 1))
    commonest = np.argsort(-together[first, second], kind="stable")[:_ANTECEDENTS]
    antecedents = np.column_stack([first[commonest], second[commonest]]).astype(np.int32)
    bar = _bar(len(antecedents) * len(items))
    top = Top.allocate(len(antecedents), _CONSEQUENTS_PER_ANTECEDENT)

    def work(start: int, stop: int) -> None:
        scratch = np.empty(_SCREENED_BASKETS, np.int32), np.zeros(len(items), np.int32)
        shares = np.empty(len(common.strata.baskets))
        _screen_triples(*common, together, antecedents, start, stop, bar / 2, *scratch, shares, *top)

    for_rows(work, len(antecedents), "Searching triples")
    antecedent, consequent = _best_first(top, _MOST_TRIPLES)
    rules = items[np.column_stack([antecedents[antecedent], consequent])].astype(np.int32)
    evidence = weigh(period, rules)
    passed = evidence.matters & (evidence.p_value <= _CHANCE_TRIPLES * math.exp(-bar))
    rules, evidence = rules[passed], evidence.take(passed)
    rules = rules[np.argsort(evidence.expected / evidence.both, kind="stable")]
    rules[:, :2].sort(axis=1)
    return _distinct(rules[cohere(period, rules)])


def _bar(looks: int) -> float:
    return math.log(max(looks, _FEWEST_LOOKS))


def _best_first(top: Top, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns of the best entries of all."""
    rows, places = np.nonzero(top.columns != NONE)
    best = np.argsort(-top.scores[rows, places], kind="stable")[:most]
    return rows[best].astype(np.int32), top.columns[rows[best], places[best]]


def _distinct(rules: np.ndarray) -> np.ndarray:
    """The first rule on each set of items."""
    return rules[np.sort(np.unique(np.sort(rules, axis=1), axis=0, return_index=True)[1])]


@vector_kernel
def _find_partners(
    by_basket: Sparse,
    by_item: Sparse,
    strata: Strata,
    start: int,
    stop: int,
    least_count: int,
    bar: float,
    shares: np.ndarray,
    spreads: np.ndarray,
    sums: np.ndarray,
    others: np.ndarray,
    counts: np.ndarray,
    best_items: np.ndarray,
    best_scores: np.ndarray,
) -> None:
    """``shares`` and ``spreads`` hold the item's part of each stratum's mean and variance, so no pair divides."""
    alone, totals, offsets = strata.item_counts, strata.baskets, by_item.offsets
    for item in range(start, stop):
        for stratum in range(len(totals)):
            shares[stratum] = share = alone[item, stratum] * strata.pair_weights[stratum]
            spreads[stratum] = share * (1 - share) / max(totals[stratum] - 1, 1)
        clear(best_items[item], best_scores[item])
        work = accumulate(by_item, item, by_basket, sums)
        sums[item] = 0
        for place in range(collect(by_item, item, by_basket, work, sums, others, counts)):
            other, count = others[place], counts[place]
            if count < least_count:
                continue
            expected = variance = 0.0
            for stratum in range(len(totals)):
                held = float(alone[np.uint32(other), stratum])
                expected += shares[stratum] * held
                variance += spreads[stratum] * held * (totals[stratum] - held)
            rarer = min(offsets[item + 1] - offsets[item], offsets[other + 1] - offsets[other])
            if large_enough(count, expected, rarer):
                score = surprise(count - expected, variance)
                if score > bar:
                    offer(best_items[item], best_scores[item], other, score)
        finish(best_items[item], best_scores[item])


@lean_kernel
def _screen_triples(
    by_basket: Sparse,
    by_item: Sparse,
    strata: Strata,
    together: np.ndarray,
    antecedents: np.ndarray,
    start: int,
    stop: int,
    bar: float,
    baskets: np.ndarray,
    counts: np.ndarray,
    shares: np.ndarray,
    best_items: np.ndarray,
    best_scores: np.ndarray,
) -> None:
    """Find the consequents that beat three rates: that with each antecedent item alone, and that given basket size.

    ``together`` holds the count of every pair, and of every item on its diagonal. ``shares`` is the part of each
    stratum that the antecedent's baskets make up.
    """
    for row in range(start, stop):
        first, second = antecedents[row, 0], antecedents[row, 1]
        size = shared_baskets(by_item, first, second, first, baskets)
        for stratum in range(len(shares)):
            shares[stratum] = 0.0
        for place in range(size):
            basket = baskets[place]
            shares[strata.of_basket[basket]] += strata.pair_weights[strata.of_basket[basket]]
            for entry in range(np.uint64(by_basket.offsets[basket]), np.uint64(by_basket.offsets[basket + 1])):
                counts[np.uint32(by_basket.columns[entry])] += 1
        clear(best_items[row], best_scores[row])
        per_first, per_second = size / together[first, first], size / together[second, second]
        for item in range(len(counts)):
            count, counts[item] = counts[item], 0
            by_pairs = max(together[first, item] * per_first, together[second, item] * per_second)
            if count < _LEAST_COUNT or not large_enough(count, by_pairs, size):
                continue
            by_size = 0.0
            for stratum in range(len(shares)):
                by_size += shares[stratum] * strata.item_counts[item, stratum]
            expected = max(by_pairs, by_size)
            if large_enough(count, expected, size):
                score = surprise(count - expected, expected * (1 - expected / size))
                if score > bar:
                    offer(best_items[row], best_scores[row], item, score)
        finish(best_items[row], best_scores[row])
