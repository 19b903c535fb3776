"""What a call for rules asks for, checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from goeswith.core.errors import InputError, check_count, check_number
from goeswith.data.dataset import Dataset
from goeswith.measures.association import MEASURES, measure_name, measure_names
from goeswith.mining.expansion import Itemsets
from goeswith.mining.scope import Items, Scope, allowed_items, minimum_count, named_items, size_range
from goeswith.mining.search import ANY_SIZE, Query
from goeswith.mining.splitting import Splits, places_of

# The orders in which the best rules can be found with no threshold, because a rare rule cannot score well.
_BOUNDED = ("count", "support", "leverage")


@dataclass(frozen=True)
class RuleQuery:
    """The checked arguments of `rules`, other than those that name items."""

    itemsets: Query
    min_confidence: float
    max_consequent: int
    min_size: int
    top: int | None
    by: str
    measures: list[str]
    drop_redundant: bool
    significance: float | None

    @classmethod
    def checked(
        cls,
        n_baskets: int,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        min_confidence: float = 0.0,
        max_consequent: int | None = 1,
        min_size: int = 2,
        max_size: int | None = None,
        top: int | None = None,
        by: str | None = None,
        measures: str | Iterable[str] | None = None,
        drop_redundant: bool = False,
        significance: float | None = None,
    ) -> "RuleQuery":
        top = None if top is None else min(check_count("top", top), 1 << 40)
        order = measure_name(by or "count", ["count", *MEASURES, "improvement"], "by")
        # The correction for significance depends on how many rules there are in all.
        bounded = order in _BOUNDED and significance is None
        if top and not bounded and min_count is None and min_support is None:
            reason = f"The best rules by {order}" if significance is None else "Significant rules"
            raise InputError(f"{reason} may be very rare. Give min_count or min_support, or rank by count or leverage.")
        least, most = size_range(min_size, max_size)
        threshold = minimum_count(n_baskets, min_count, min_support, top)
        return cls(
            Query(threshold, "all", most, 2 * top + 100 if top and bounded else 0, row_bytes=80),
            check_number("min_confidence", min_confidence, 0, 1),
            ANY_SIZE if max_consequent is None else check_count("max_consequent", max_consequent),
            least,
            top,
            order,
            [name for name in dict.fromkeys([*measure_names(measures, ["improvement"]), order]) if name != "count"],
            drop_redundant,
            None if significance is None else check_number("significance", significance, 0, 1),
        )

    @property
    def needs_improvement(self) -> bool:
        return self.drop_redundant or "improvement" in self.measures


@dataclass(frozen=True)
class Sides:
    """Masks of the items that may and must stand on each side of a rule."""

    may_lead: np.ndarray
    may_follow: np.ndarray
    must_lead: np.ndarray
    must_follow: np.ndarray

    @classmethod
    def named(
        cls,
        data: Dataset,
        antecedent: Items = None,
        consequent: Items = None,
        antecedent_has: Items = None,
        consequent_has: Items = None,
        exclude: Items = None,
    ) -> "Sides":
        excluded = named_items(data, "exclude", exclude, lenient=True)
        must_lead = named_items(data, "antecedent_has", antecedent_has)
        must_follow = named_items(data, "consequent_has", consequent_has)
        if (must_lead & must_follow).any() or ((must_lead | must_follow) & excluded).any():
            raise InputError("An item may be in only one of antecedent_has, consequent_has and exclude.")
        may_lead = (allowed_items(data, "antecedent", antecedent, excluded) | must_lead) & ~must_follow
        may_follow = (allowed_items(data, "consequent", consequent, excluded) | must_follow) & ~must_lead
        return cls(may_lead, may_follow, must_lead, must_follow)

    @classmethod
    def popped(cls, data: Dataset, arguments: dict[str, Any]) -> "Sides":
        """Take the arguments that name items out of the ``arguments`` of `rules`."""
        names = "antecedent", "consequent", "antecedent_has", "consequent_has", "exclude"
        return cls.named(data, *(arguments.pop(name, None) for name in names))

    def take(self, codes: np.ndarray) -> "Sides":
        """The same constraints for data that has only the items with these ``codes``."""
        if any(required[codes].sum() < required.sum() for required in (self.must_lead, self.must_follow)):
            return Sides(*np.zeros((4, len(codes)), np.bool_))
        return Sides(self.may_lead[codes], self.may_follow[codes], self.must_lead[codes], self.must_follow[codes])

    def scope(self, with_simplifications: bool) -> Scope:
        """Where such rules can come from, and on request every rule that has part of their antecedents."""
        allowed = self.may_lead | self.may_follow
        required = self.must_follow if with_simplifications else self.must_lead | self.must_follow
        narrowest = min(self.may_follow, self.may_lead, key=np.count_nonzero)
        if with_simplifications:
            narrowest = self.may_follow
        # Anchors cost a recount of each antecedent, which pays only if they rule out much.
        return Scope(allowed, required, narrowest if 2 * narrowest.sum() < allowed.sum() else None)

    def met(self, itemsets: Itemsets, splits: Splits) -> np.ndarray | None:
        """Which splits meet the constraints that `Splitter` does not know of, or None if there are none."""
        if not ((self.may_follow & ~self.may_lead).any() or self.must_lead.any()):
            return None
        met = places_of(itemsets, ~self.may_lead)[splits.rows] & splits.left == 0
        for required in (self.must_lead, self.must_follow):
            met &= np.bitwise_count(places_of(itemsets, required))[splits.rows] == required.sum()
        return met
