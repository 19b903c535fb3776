"""Association rules."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.threads import run_tasks, spans
from goeswith.data.dataset import Dataset
from goeswith.data.id_lists import list_column, stored_ids
from goeswith.data.reading import as_dataset
from goeswith.measures.association import MEASURES, measure_columns
from goeswith.measures.significance import adjust
from goeswith.mining.counting import Counter
from goeswith.mining.expansion import Itemsets
from goeswith.mining.frequent import ever_more, item_codes, ranking
from goeswith.mining.rule_query import RuleQuery, Sides
from goeswith.mining.scope import Items, Scope
from goeswith.mining.splitting import Splits, Splitter, SubsetCounter, improvements, subsets
from goeswith.mining.table import PIECE, Table


def rules(
    data: Any,
    min_count: int | None = None,
    min_support: float | None = None,
    min_confidence: float = 0.0,
    max_consequent: int | None = 1,
    *,
    antecedent: Items = None,
    consequent: Items = None,
    antecedent_has: Items = None,
    consequent_has: Items = None,
    exclude: Items = None,
    min_size: int = 2,
    max_size: int | None = None,
    top: int | None = None,
    by: str | None = None,
    measures: str | Iterable[str] | None = None,
    drop_redundant: bool = False,
    significance: float | None = None,
) -> pl.DataFrame:
    """Every rule "baskets with these items also hold those" that passes the thresholds (Agrawal and Srikant 1994).

    The result is exact and complete. If it will not fit in memory, a `LimitError` says so. Many rules hold by chance:
    `validate` recounts them on other data, and `discover` gives only those worth acting on.

    Parameters
    ----------
    data
        A `Dataset`, or anything that `read` reads.
    min_count, min_support
        The fewest baskets that must hold both sides, as a number or as a share of all baskets.
    min_confidence
        The least share of the baskets with the antecedent that must hold the consequent too.
    max_consequent
        The most items in a consequent, or None for any number.
    antecedent, consequent
        The items that may stand on each side.
    antecedent_has, consequent_has
        The items that must all stand on each side.
    exclude
        The items that stand on neither side.
    min_size, max_size
        Limits on the number of items on both sides together.
    top
        Give this many of the best rules. By ``count`` or ``leverage`` it needs no threshold.
    by
        The order, best first: ``count`` (the default) or any measure.
    measures
        Further columns, by name.
    drop_redundant
        Leave out each rule that is no more confident than one with part of its antecedent.
    significance
        Keep the rules whose Fisher's p is at most this, after Bonferroni's correction for the number of rules.

    Returns
    -------
    ``antecedent`` and ``consequent`` (lists in ascending order), ``count``, ``antecedent_count``,
    ``consequent_count``, ``support``, ``confidence``, ``lift``, and then the ``measures``.

    >>> import goeswith as gw
    >>> found = gw.rules([["tea", "pot"], ["tea", "pot", "mug"], ["tea"]], min_count=2, min_confidence=0.9)
    >>> found.select("antecedent", "consequent", "count", "confidence").rows()
    [(['pot'], ['tea'], 2, 1.0)]
    """
    data = as_dataset(data)
    wanted = RuleQuery.checked(
        data.n_baskets,
        min_count=min_count,
        min_support=min_support,
        min_confidence=min_confidence,
        max_consequent=max_consequent,
        min_size=min_size,
        max_size=max_size,
        top=top,
        by=by,
        measures=measures,
        drop_redundant=drop_redundant,
        significance=significance,
    )
    sides = Sides.named(data, antecedent, consequent, antecedent_has, consequent_has, exclude)
    return find_rules(data, sides, wanted)


def find_rules(data: Dataset, sides: Sides, wanted: RuleQuery) -> pl.DataFrame:
    """`rules`, with its arguments checked."""
    scope = sides.scope(wanted.needs_improvement)
    for itemsets in ever_more(data, scope, wanted.itemsets):
        if wanted.top and not wanted.itemsets.top:  # ties for the last place always fall the same way
            itemsets = itemsets.take(ranking(itemsets))
        found = _find(data, itemsets, scope, sides, wanted).ranked(wanted)
        if not wanted.itemsets.top or found.settled(wanted):
            break
    return found.frame(data, wanted.measures)


@dataclass(frozen=True)
class _Found:
    """Rules on their way to a frame."""

    itemsets: Itemsets
    splits: Splits
    counts: np.ndarray
    """Three rows: the baskets with both sides, with the antecedent and with the consequent."""
    n_baskets: int
    improvement: np.ndarray | None = None

    def take(self, chosen: np.ndarray | slice) -> "_Found":
        improvement = None if self.improvement is None else self.improvement[chosen]
        return replace(self, splits=self.splits.take(chosen), counts=self.counts[:, chosen], improvement=improvement)

    def measure(self, name: str) -> np.ndarray:
        """A measure as a number to rank by."""
        if name == "improvement" and self.improvement is not None:
            return self.improvement
        both, left, right = self.counts
        return MEASURES[name].strength(both, left, right, self.n_baskets)

    def ranked(self, wanted: RuleQuery) -> "_Found":
        if wanted.by in ("count", "support"):
            return self.take(slice(wanted.top))
        return self.take(np.argsort(-self.measure(wanted.by), kind="stable")[: wanted.top])

    def settled(self, wanted: RuleQuery) -> bool:
        """Whether no rule from a rarer itemset can enter this top."""
        if len(self.splits.rows) != wanted.top:
            return False
        return wanted.by != "leverage" or self.measure("leverage")[-1] >= most_leverage(
            self.itemsets.counts[-1], self.n_baskets
        )

    def frame(self, data: Dataset, measures: list[str]) -> pl.DataFrame:
        ids, (rows, left, right, _) = data.ids("item"), self.splits
        sides = [list_column(ids, *subsets(self.itemsets, rows, mask, stored_ids(ids))) for mask in (left, right)]
        return rule_frame(sides[0], sides[1], self.counts, self.n_baskets, measures, self.improvement)


def most_leverage(count: int, n_baskets: int) -> float:
    """The most leverage that a rule in at most ``count`` baskets can have: its sides never occur apart."""
    best = min(count, n_baskets // 2)
    return float(MEASURES["leverage"](best, best, best, n_baskets))


def rule_frame(
    antecedents: pl.Series,
    consequents: pl.Series,
    counts: np.ndarray,
    n_baskets: int,
    measures: Iterable[str] = (),
    improvement: np.ndarray | None = None,
) -> pl.DataFrame:
    """The result of `rules`. ``counts`` has three rows: the baskets with both sides, and with each."""
    both, left, right = counts
    columns = {"antecedent": antecedents, "consequent": consequents}
    columns |= {"count": pl.Series(both), "antecedent_count": pl.Series(left), "consequent_count": pl.Series(right)}
    for name in dict.fromkeys(["support", "confidence", "lift", *measures]):
        if name == "improvement":
            columns[name] = pl.Series(improvement)
        else:
            columns |= measure_columns([name], both, left, right, n_baskets)
    return pl.DataFrame(columns)


def _find(data: Dataset, itemsets: Itemsets, scope: Scope, sides: Sides, wanted: RuleQuery) -> _Found:
    """The rules of these itemsets that pass every filter, in the order of the itemsets."""
    count_subsets = _subset_counter(data, itemsets, scope)
    # A rule is measured against its simplifications, however low their confidence.
    floor = 0.0 if wanted.needs_improvement else wanted.min_confidence
    splitter = Splitter(itemsets, count_subsets, sides.may_follow, floor, wanted.max_consequent)
    splits = splitter.splits(PIECE if scope.whole else 8 * PIECE)
    counts = np.empty((3, len(splits.rows)), np.int64)

    def fill(span: tuple[int, int]) -> None:
        rows, left, right, left_counts = splits.take(piece := slice(*span))
        counts[0, piece], counts[1, piece] = itemsets.counts[rows], left_counts
        counts[2, piece] = count_subsets(rows, right, left)

    run_tasks(fill, spans(len(splits.rows), PIECE))
    found = _Found(itemsets, splits, counts, data.n_baskets)
    if wanted.needs_improvement:
        found = replace(found, improvement=improvements(itemsets, splits, counts[2] / data.n_baskets, data.n_items))
        found = found.take(counts[0] / counts[1] >= wanted.min_confidence)
    if (met := sides.met(itemsets, found.splits)) is not None:
        found = found.take(met)
    if wanted.min_size > 2:
        found = found.take(np.bitwise_count(found.splits.left | found.splits.right) >= wanted.min_size)
    if wanted.significance is not None:
        found = found.take(adjust(np.exp(-found.measure("fisher_p")), "bonferroni") <= wanted.significance)
    return found.take(found.measure("improvement") > 0) if wanted.drop_redundant else found


def _subset_counter(data: Dataset, itemsets: Itemsets, scope: Scope) -> SubsetCounter:
    """Look subsets up where the search has counted them all, and else count them in the data."""
    if scope.whole:
        table = Table(itemsets, data.n_items)
        return lambda rows, kept, removed: itemsets.counts[table.without(rows, removed)]
    counter, codes = Counter(data), item_codes(data.n_items)
    return lambda rows, kept, removed: counter.count(*subsets(itemsets, rows, kept, codes))
