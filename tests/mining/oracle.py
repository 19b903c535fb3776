"""Slow and obvious mining, to check the real thing against."""

from fractions import Fraction
from itertools import combinations

from hypothesis import strategies as st

small_baskets = st.lists(st.sets(st.integers(0, 7), min_size=1).map(sorted), min_size=1, max_size=24)


def subsets(items, smallest=1):
    return [frozenset(chosen) for size in range(smallest, len(items) + 1) for chosen in combinations(items, size)]


def count_all(baskets):
    counts = {}
    for basket in baskets:
        for itemset in subsets(set(basket), 0):
            counts[itemset] = counts.get(itemset, 0) + 1
    return counts


def itemsets(baskets, min_count, kind="all"):
    counts = {itemset: count for itemset, count in count_all(baskets).items() if count >= min_count}
    items = set().union(*baskets)

    def wanted(itemset):
        larger = [counts[itemset | {item}] for item in items - itemset if itemset | {item} in counts]
        return {
            "all": True,
            "closed": counts[itemset] not in larger,
            "maximal": not larger,
            "generators": all(counts[itemset - {item}] > counts[itemset] for item in itemset),
        }[kind]

    return {itemset: count for itemset, count in counts.items() if itemset and wanted(itemset)}


def rules(baskets, min_count, min_confidence=0, max_consequent=1):
    """(antecedent, consequent) -> (count, antecedent count, consequent count)."""
    counts = itemsets(baskets, min_count)
    return {
        (itemset - right, right): (count, counts[itemset - right], counts[right])
        for itemset, count in counts.items()
        for right in subsets(itemset)
        if right != itemset
        and len(right) <= max_consequent
        and Fraction(count, counts[itemset - right]) >= Fraction(str(min_confidence))
    }


def as_itemsets(frame):
    found = {frozenset(items): count for items, count in frame.select("items", "count").rows()}
    assert len(found) == frame.height
    return found


def as_rules(frame):
    rows = frame.select("antecedent", "consequent", "count", "antecedent_count", "consequent_count").rows()
    found = {(frozenset(left), frozenset(right)): tuple(counts) for left, right, *counts in rows}
    assert len(found) == frame.height
    return found
