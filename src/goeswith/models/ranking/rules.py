"""Recommending by association rules."""

from functools import cached_property

import numpy as np
import polars as pl

from goeswith.core.errors import check_count, check_number
from goeswith.core.jit import inline, kernel
from goeswith.core.memory import require
from goeswith.core.sparse import Sparse, group, offsets_of
from goeswith.counts.product import diagonal, top_product
from goeswith.data.dataset import Dataset
from goeswith.data.id_lists import list_codes, list_column, stored_ids
from goeswith.measures.significance import wilson
from goeswith.mining.rules import rule_frame, rules
from goeswith.models.ranking.base import RankingModel

_BYTES_PER_RULE = 160


class RuleRecommender(RankingModel):
    """The consequents of the association rules whose antecedent a history holds.

    An item's score is the confidence of its best such rule, taken at the low end of its 95% Wilson interval, so that
    2 baskets of 2 do not beat 80 of 100. The rules are bounded by number, so no threshold is needed, and dense data
    cannot make them explode. Sarwar et al., "Analysis of Recommendation Algorithms for E-Commerce" (2000).

    Parameters
    ----------
    per_item
        Every item, however rare, keeps a rule to this many of its commonest partners.
    top
        Longer rules are kept if they are among this many commonest rules of all.
    max_size
        The most items in a rule, its one consequent included.
    min_count, min_support, min_confidence
        Further thresholds, as in `goeswith.rules`.

    >>> import goeswith as gw
    >>> model = gw.RuleRecommender().fit([["tea", "pot"], ["tea", "pot"], ["tea", "mug"]])
    >>> model.complete(["tea"])["item"].to_list()
    ['pot', 'mug']
    """

    starts: np.ndarray
    """The rules whose antecedent opens with item ``i`` are those from ``starts[i]`` up to ``starts[i + 1]``."""
    antecedents: np.ndarray
    """Rules by item codes, ascending. A short antecedent repeats its last item."""
    consequents: np.ndarray
    counts: np.ndarray
    """Three rows: the baskets with both sides, with the antecedent and with the consequent."""
    n_baskets: int

    def __init__(
        self,
        per_item: int = 100,
        top: int = 200_000,
        max_size: int = 3,
        min_count: int = 1,
        min_support: float = 0.0,
        min_confidence: float = 0.0,
    ) -> None:
        self.per_item = check_count("per_item", per_item)
        self.top = check_count("top", top)
        self.max_size = check_count("max_size", max_size, 2)
        self.min_count = check_count("min_count", min_count)
        self.min_support = check_number("min_support", min_support, 0, 1)
        self.min_confidence = check_number("min_confidence", min_confidence, 0, 1)

    @property
    def rules(self) -> pl.DataFrame:
        """The model's rules, best first, with the columns of `goeswith.rules` and the ``score`` that each gives."""
        self._require_fitted()
        return self._frame(np.argsort(-self._strengths, kind="stable"))

    def learn(self, data: Dataset) -> None:
        parts = [self._pair_rules(data), *([self._longer_rules(data)] if self.max_size > 2 else [])]
        width = max(antecedents.shape[1] for antecedents, _, _ in parts)
        antecedents = np.vstack([np.pad(part[0], ((0, 0), (0, width - part[0].shape[1])), "edge") for part in parts])
        consequents, counts = np.hstack([part[1] for part in parts]), np.hstack([part[2] for part in parts])
        passed = (counts[0] >= self.min_count) & (counts[0] / data.n_baskets >= self.min_support)
        passed = np.flatnonzero(passed & (counts[0] / counts[1] >= self.min_confidence))
        self.starts, order = group(antecedents[passed, 0], data.n_items)
        kept = passed[order]
        self.antecedents, self.consequents = antecedents[kept], consequents[kept]
        self.counts, self.n_baskets = counts.take(kept, axis=1), data.n_baskets

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        scores = np.full((histories.n_rows, len(self.items)), -np.inf, np.float32)
        _fire(histories, self.starts, self.antecedents, self.consequents, self._strengths, scores)
        return scores

    def contributions(self, history: Sparse, user: int, item: int) -> np.ndarray:
        """The best rule's score, shared equally among the items of its antecedent."""
        fired = np.flatnonzero(self.consequents == item)
        fired = fired[np.isin(self.antecedents[fired], history.columns).all(axis=1)]
        if not len(fired):
            return np.zeros(len(history.columns))
        best = fired[self._strengths[fired].argmax()]
        reasons = np.isin(history.columns, self.antecedents[best])
        return reasons * (self._strengths[best] / reasons.sum())

    def _pair_rules(self, data: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        baskets = data.matrix()
        holders, k = baskets.transposed(), min(self.per_item, data.n_items)
        most = min(k * data.n_items, np.square(baskets.row_sizes(), dtype=float).sum())
        require(_BYTES_PER_RULE * most, f"Keeping {k:,} rules for each of {data.n_items:,} items", "Lower per_item.")
        itself = diagonal(np.ones(data.n_items))
        pairs = top_product(holders, baskets, k, itself, label="Counting pairs").to_sparse(data.n_items)
        totals, antecedents = holders.row_sizes(), pairs.entry_rows()
        counts = np.array([pairs.values, totals[antecedents], totals[pairs.columns]], np.int64)
        return antecedents[:, None], pairs.columns, counts

    def _longer_rules(self, data: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Every subset of a basket is an itemset that occurs once, and says nothing that its pairs do not.
        found = rules(data, min_count=max(2, self.min_count), max_size=self.max_size, top=self.top)
        offsets, codes = list_codes(self.items, found["antecedent"])
        longer = np.diff(offsets) > 1
        starts, stops = offsets[:-1][longer, None], offsets[1:][longer, None]
        places = np.minimum(starts + np.arange((stops - starts).max(initial=1)), stops - 1)
        counts = np.array([found[name].to_numpy() for name in ("count", "antecedent_count", "consequent_count")])
        return codes[places], list_codes(self.items, found["consequent"])[1][longer], counts[:, longer]

    def _frame(self, chosen: np.ndarray) -> pl.DataFrame:
        antecedents, stored = self.antecedents[chosen], stored_ids(self.items)
        real = np.diff(antecedents, axis=1, prepend=-1) != 0
        left = list_column(self.items, offsets_of(real.sum(axis=1)), stored[antecedents[real]])
        right = list_column(self.items, np.arange(len(chosen) + 1), stored[self.consequents[chosen]])
        frame = rule_frame(left, right, self.counts.take(chosen, axis=1), self.n_baskets)
        return frame.hstack([pl.Series("score", self._strengths[chosen], pl.Float64)])

    @cached_property
    def _strengths(self) -> np.ndarray:
        return wilson(self.counts[0], self.counts[1])[0].astype(np.float32)


@kernel
def _fire(
    histories: Sparse,
    starts: np.ndarray,
    antecedents: np.ndarray,
    consequents: np.ndarray,
    strengths: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Raise each score to the strength of its best rule. ``held_by`` marks a history's items with its row."""
    held_by = np.full(histories.n_columns, -1, np.int32)
    for row in range(len(scores)):
        items = histories.columns[histories.offsets[row] : histories.offsets[row + 1]]
        for item in items:
            held_by[item] = row
        for item in items:
            for rule in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                consequent = np.uint32(consequents[rule])
                strength = strengths[rule] if _applies(antecedents, rule, held_by, row) else np.float32(-np.inf)
                scores[row, consequent] = max(scores[row, consequent], strength)


@inline
def _applies(antecedents: np.ndarray, rule: int, held_by: np.ndarray, row: int) -> bool:
    held = True
    for place in range(1, antecedents.shape[1]):
        held &= held_by[np.uint32(antecedents[rule, place])] == row
    return held
