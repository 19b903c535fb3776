"""Choosing, among thousands of true rules, a short list in which each says something new."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from goeswith.mining.discovery.evidence import Evidence
from goeswith.mining.discovery.period import Period

# A rule joins a group if its items' ties to the group's first finding have this share of its own strength.
_GROUP_PULL = 1 / 3
# A rule can be the echo of others only if it has less than this share of their strength.
_ECHO = 0.8
# A pair gives way to a triple if, in the baskets without the third item, its adjusted lift is below this.
_LIFT_ON_ITS_OWN = 1.5


class Choice(NamedTuple):
    rule: int
    variant: bool
    group: int


def curate(
    period: Period,
    rules: np.ndarray,
    evidence: Evidence,
    top: int,
    alike: Callable[[int, int], bool],
    is_broad: Callable[[list[int]], bool],
) -> list[Choice]:
    """Go down ``rules``, which are best first, and choose at most ``top``. ``evidence`` is theirs in ``period``.

    A rule is passed over if stronger rules explain it, if it repeats a chosen one in another colour, if its group of
    products or one of its items has had its share of the list, or unless it ``is_broad``. Variants get a fifth of the
    list, and more on a second pass if cross-sells run out.
    """
    per_group, per_item = max(3, top // 20), max(4, top // 12)
    strengths = _strength(evidence.extra, evidence.antecedent_count, period.by_item.row_sizes()[rules[:, 2]])
    explained = _echoes(rules, strengths) | _within_a_triple(rules, evidence)
    groups = _Groups(period)
    in_group: Counter[tuple[int, bool]] = Counter()
    chosen_with: defaultdict[int, list[set[int]]] = defaultdict(list)
    chosen: dict[int, Choice] = {}
    n_variants = 0
    for room_for_variants, rule in itertools.product((math.ceil(top / 5), top), np.flatnonzero(~explained).tolist()):
        *antecedent, consequent = items = list(dict.fromkeys(rules[rule].tolist()))
        if rule in chosen or any(len(chosen_with[item]) >= per_item for item in items):
            continue
        group = groups.find(items, strengths[rule])
        taken = in_group[group, True] + in_group[group, False]
        if taken >= per_group:
            continue
        variant = any(alike(item, consequent) for item in antecedent)
        if variant and (n_variants >= room_for_variants or in_group[group, True] >= per_group // 3):
            continue
        repeated = any(_repeats(set(items), other, alike) for item in items for other in chosen_with[item])
        if repeated or not is_broad(items):
            continue
        chosen[rule] = Choice(rule, variant, group)
        if len(chosen) == top:
            break
        if not taken:
            groups.start(items)
        n_variants += variant
        in_group[group, variant] += 1
        for item in items:
            chosen_with[item].append(set(items))
    return sorted(chosen.values())


def _repeats(items: set[int], others: set[int], alike: Callable[[int, int], bool]) -> bool:
    """Whether two rules differ only by a variant of one item."""
    return len(items - others) == len(others - items) == 1 and alike(*(items ^ others))


def _strength(extra: np.ndarray, count_a: np.ndarray, count_b: np.ndarray) -> np.ndarray:
    """The correlation of two sides beyond what basket size explains, where both are rare. It is 1 at most."""
    return extra / np.sqrt(1.0 * count_a * count_b)


def _echoes(rules: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """The rules that another would imply if one of its items stood in for a close partner (Margolin et al. 2006).

    Gin goes with tonic and with limes, so tonic goes with limes too, more weakly than either.
    """
    echoes = np.zeros(len(rules), np.bool_)
    order = np.argsort(-strengths, kind="stable").tolist()
    itemsets = [frozenset(rule) for rule in rules.tolist()]
    completing: defaultdict[frozenset[int], set[int]] = defaultdict(set)  # some items -> those that complete a rule
    stronger = 0
    for rule in order:
        while _ECHO * strengths[order[stronger]] > strengths[rule]:
            for item in itemsets[order[stronger]]:
                completing[itemsets[order[stronger]] - {item}].add(item)
            stronger += 1
        echoes[rule] = any(
            not completing[itemsets[rule] - {item}].isdisjoint(completing[frozenset([item])]) for item in itemsets[rule]
        )
    return echoes


def _within_a_triple(rules: np.ndarray, evidence: Evidence) -> np.ndarray:
    """The pairs that go together only in the presence of a third item, as one of the longer rules says."""
    within = np.zeros(len(rules), np.bool_)
    is_pair = rules[:, 0] == rules[:, 1]
    pair_on = {frozenset(rules[pair].tolist()): pair for pair in np.flatnonzero(is_pair)}
    for triple in np.flatnonzero(~is_pair):
        *antecedent, consequent = rules[triple].tolist()
        for item in antecedent:
            if (pair := pair_on.get(frozenset((item, consequent)))) is not None:
                count, expected = (column[pair] - column[triple] for column in (evidence.both, evidence.expected))
                within[pair] |= count < _LIFT_ON_ITS_OWN * expected
    return within


class _Groups:
    """Clusters of products, each gathered around its first finding, so that none can grow by a chain of weak links."""

    def __init__(self, period: Period) -> None:
        self._period, self._counts = period, period.by_item.row_sizes()
        self._pulls: defaultdict[int, dict[int, float]] = defaultdict(dict)
        self._started = 0

    def find(self, items: list[int], strength: float) -> int:
        """The first group that holds all the ``items`` of a rule, or else the number that the next group will have."""
        pulls = [self._pulls[item] for item in items]
        least = _GROUP_PULL * strength
        holding = (group for group in pulls[0] if all(pull.get(group, 0) >= least for pull in pulls))
        return next(holding, self._started)

    def start(self, items: list[int]) -> None:
        """Start a group. Its pull on an item is that item's weakest tie to the ``items``."""
        pull = np.minimum.reduce([self._ties(item) for item in items])
        pull[items] = 1
        for item in np.flatnonzero(pull > 0.01).tolist():
            self._pulls[item][self._started] = pull[item]
        self._started += 1

    def _ties(self, item: int) -> np.ndarray:
        period = self._period
        ties = period.by_basket.take(period.baskets_with(item)).column_sizes().astype(np.float64)
        others = np.flatnonzero(ties)
        extra = ties[others] - period.strata.expected(np.full(len(others), item), others)
        ties[others] = _strength(extra, self._counts[item], self._counts[others])
        return ties
