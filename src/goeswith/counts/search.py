"""The search for the strongest pairs, which never holds more than one task's worth of the others.

A `PairSearch` knows the question and the totals of the whole data, but no baskets. So one search can run on several
shards, each with the baskets that hold its items, and `PairSearch.merge` then gives exactly the answer of a single run.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from goeswith.core.memory import require
from goeswith.core.progress import progress
from goeswith.core.threads import run_tasks
from goeswith.counts.cooccurrence import Index
from goeswith.counts.strata import Strata
from goeswith.measures.association import MEASURES
from goeswith.measures.significance import fisher_log_p, poisson_log_p

Result = TypeVar("Result")

ADJUSTED = ("adjusted_lift", "adjusted_p")
"""The measures that allow for basket size, and so need `Strata`."""
ORDERS = ("count", *ADJUSTED, *(name for name, measure in MEASURES.items() if measure.order))

# Additions in one task: few at first, so that a bar to beat is known early.
_FIRST_TASK, _LARGEST_TASK = 1 << 16, 1 << 21
_TASKS_PER_WAVE = 32
# What a pair takes while it is sorted, measured and named.
_PAIR_BYTES = 160
_ROUNDING = 1e-9


class Found(NamedTuple):
    """Pairs of item codes, with the baskets that they share and the number that they are ranked by."""

    a: np.ndarray
    b: np.ndarray
    shared: np.ndarray
    strength: np.ndarray

    def take(self, which: np.ndarray) -> "Found":
        return Found(*(column[which] for column in self))


_NOTHING = Found(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))


@dataclass(frozen=True, eq=False)
class PairSearch:
    """A question about pairs. The arguments are those of `goeswith.pairs`, already checked."""

    counts: np.ndarray
    """The baskets that hold each item, in the whole data, as int64."""
    n: int
    """The baskets in the whole data."""
    min_count: int = 2
    top: int | None = None
    per_item: int | None = None
    by: str = "g2"
    avoid: bool = False
    sides: tuple[np.ndarray, np.ndarray] | None = None
    """Masks of the items that may be ``a`` and ``b``. They are either equal or have no item in common."""
    strata: Strata | None = None
    log_p_limit: float | None = None
    """Leave out the pairs whose ``adjusted_p`` has a higher log."""

    def run(self, offsets: np.ndarray, items: np.ndarray, owned: np.ndarray | None = None) -> Found:
        """The answer for baskets given as `Dataset.baskets` gives them.

        With a mask of ``owned`` items, only their share of it: the baskets must include all that hold one of them.
        """
        parts: list[Found] = []
        bar = -np.inf

        def bar_so_far() -> float:
            return bar

        for wave in self.scan(offsets, items, lambda found: self._cut(found, bar_so_far()), owned, bar_so_far):
            parts += wave
            held = sum(len(part.a) for part in parts)
            require(held * _PAIR_BYTES, f"Listing {held:,} pairs or more", "Set top or per_item, or raise min_count.")
            if self.top is not None and held >= self.top:
                parts = [self._strongest(_joined(parts))]
                bar = parts[0].strength.min()
        return self.merge(parts)

    def among(self, a: np.ndarray, b: np.ndarray, shared: np.ndarray) -> Found:
        """The answer among pairs that are already counted."""
        expected = MEASURES["expected"](shared, self.counts[a], self.counts[b], self.n)
        kept = (expected if self.avoid else shared) >= self.min_count
        return self.merge([self._cut(self._scored(a[kept], b[kept], shared[kept]), -np.inf)])

    def merge(self, parts: Sequence[Found]) -> Found:
        """One answer from the shares of several, in its final order."""
        found = self._strongest(_joined(parts))
        found = found.take(self._order(found, by_item=self.per_item is not None))
        if self.triangle:
            return found._replace(a=np.minimum(found.a, found.b), b=np.maximum(found.a, found.b))
        return found

    def scan(
        self,
        offsets: np.ndarray,
        items: np.ndarray,
        visit: Callable[[Found], Result],
        owned: np.ndarray | None = None,
        bar: Callable[[], float] = lambda: -np.inf,
    ) -> Iterator[list[Result]]:
        """Count and score pairs, a wave of tasks at a time, and give what ``visit`` makes of each task's pairs.

        Pairs that are sure to be weaker than ``bar()`` are passed over, and most are never counted.
        """
        ranked, n_partners = self.ranking
        index = Index.build(offsets, items, ranked, len(self.counts), n_partners, not self.triangle)
        rows = np.arange(n_partners if self._two_sided else 0, len(ranked))
        if owned is not None:
            rows = rows[owned[ranked[rows]]]
        reaches, floors = self._reaches(rows), np.empty(len(rows), np.int64)
        costs = np.cumsum(index.work[rows] + (reaches if self.avoid else 1))
        best = min(self.per_item or 0, n_partners) if self._monotone and self.log_p_limit is None else 0

        def task(span: slice) -> Result:
            live = floors[span] <= self.counts[ranked[rows[span]]]
            a, b, shared = index.pairs(rows[span][live], reaches[span][live], floors[span][live], best)
            return visit(self._scored(ranked[a], ranked[b], shared))

        with progress("Counting pairs", costs[-1] if len(rows) else 0) as report:
            for tasks in _waves(costs):
                wave = slice(tasks[0].start, tasks[-1].stop)
                floors[wave] = self._floors(self.counts[ranked[rows[wave]]], bar())
                yield run_tasks(task, tasks)
                report(costs[wave.stop - 1])

    def log_p(self, test: str, a: np.ndarray, b: np.ndarray, shared: np.ndarray) -> np.ndarray:
        """The log of ``fisher_p`` or ``adjusted_p``, on the side that the search looks at."""
        rarer, commoner = np.minimum(self.counts[a], self.counts[b]), np.maximum(self.counts[a], self.counts[b])
        tested, other = (rarer - shared, self.n - commoner) if self.avoid else (shared, commoner)
        log_p = fisher_log_p(tested, rarer, other, self.n)
        if test == "fisher_p":
            return log_p
        return np.maximum(log_p, poisson_log_p(shared, self._expected_by_size(a, b), lower=self.avoid))

    def adjusted_lift(self, a: np.ndarray, b: np.ndarray, shared: np.ndarray) -> np.ndarray:
        """The count over what basket sizes alone lead one to expect."""
        with np.errstate(invalid="ignore"):
            return shared / self._expected_by_size(a, b)

    @property
    def possible(self) -> int:
        """How many pairs could be formed, whether or not they were seen."""
        first, second = (len(self.counts),) * 2 if self.sides is None else (int(side.sum()) for side in self.sides)
        return first * second if self._two_sided else first * (first - 1) // 2

    @cached_property
    def _two_sided(self) -> bool:
        return self.sides is not None and not np.array_equal(*self.sides)

    @property
    def triangle(self) -> bool:
        """Whether a row meets only the items ranked before it."""
        return self.per_item is None and not self._two_sided

    @property
    def _monotone(self) -> bool:
        """Whether a higher count and a rarer partner can only help a pair."""
        return self.by not in ADJUSTED and not self.avoid

    @cached_property
    def ranking(self) -> tuple[np.ndarray, int]:
        """The codes of the items that take part, and how many lead as partners. Each side runs commonest first."""
        ranked = np.argsort(self.counts * len(self.counts) + np.arange(len(self.counts)))[::-1].astype(np.int32)
        ranked = ranked[self.counts[ranked] >= self.min_count]
        if self.sides is None:
            return ranked, len(ranked)
        rows, partners = (ranked[side[ranked]] for side in self.sides)
        return (np.concatenate([partners, rows]) if self._two_sided else partners), len(partners)

    @cached_property
    def _rank_of(self) -> np.ndarray:
        ranked, _ = self.ranking
        ranks = np.zeros(len(self.counts), np.int64)
        ranks[ranked] = np.arange(len(ranked))
        return ranks

    def _reaches(self, rows: np.ndarray) -> np.ndarray:
        """How many partners, from the commonest on, each row meets."""
        ranked, n_partners = self.ranking
        reaches = rows if self.triangle else np.full(len(rows), n_partners)
        if not self.avoid:
            return reaches
        counts = self.counts[ranked]
        least = -(-self.min_count * self.n // counts[rows])  # the partner's count that makes min_count expected
        return np.minimum(reaches, np.searchsorted(-counts[:n_partners], -least, side="right"))

    def _floors(self, counts: np.ndarray, bar: float) -> np.ndarray | int:
        """For items with these counts, the fewest shared baskets with which the rarest partner could reach the bar."""
        if not self._monotone or bar == -np.inf:
            return 0 if self.avoid else self.min_count
        own, positions = np.unique(counts, return_inverse=True)
        low, high = np.maximum(self.min_count, 2 * own - self.n if self.triangle else 0 * own), own + 1
        while (searching := low < high).any():
            shared = np.minimum((low + high) // 2, own)
            strength = self._measure(shared, own, own if self.triangle else shared)
            short = strength < bar * (1 - np.sign(bar) * _ROUNDING)
            low, high = np.where(searching & short, shared + 1, low), np.where(searching & ~short, shared, high)
        return low[positions]

    def _measure(self, shared: np.ndarray, count_a: np.ndarray, count_b: np.ndarray) -> np.ndarray:
        return MEASURES["support" if self.by == "count" else self.by].strength(shared, count_a, count_b, self.n)

    def _expected_by_size(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        assert self.strata is not None
        return self.strata.expected(np.minimum(a, b), np.maximum(a, b))

    def _scored(self, a: np.ndarray, b: np.ndarray, shared: np.ndarray) -> Found:
        if self.avoid:
            kept = (shared * float(self.n) < self.counts[a] * self.counts[b].astype(np.float64)) & (a != b)
            a, b, shared = a[kept], b[kept], shared[kept]
        if self.log_p_limit is not None:
            kept = self.log_p("adjusted_p", a, b, shared) <= self.log_p_limit
            a, b, shared = a[kept], b[kept], shared[kept]
        if self.by in ("fisher_p", "adjusted_p"):
            strength = -self.log_p(self.by, a, b, shared)
        else:
            adjusted = self.by == "adjusted_lift"
            value = self.adjusted_lift(a, b, shared) if adjusted else self._measure(shared, *self.counts[[a, b]])
            strength = -value if self.avoid else value
        return Found(a, b, shared.copy(), np.fmax(strength, -np.inf))  # an undefined strength ranks last

    def _cut(self, found: Found, bar: float) -> Found:
        """What could be in the answer, of some whole rows."""
        if bar > -np.inf:
            found = found.take(found.strength >= bar)
        if self.per_item is not None:
            order = self._order(found, by_item=True)
            rows = found.a[order]
            first = np.ones(len(rows), np.bool_)
            first[self.per_item :] = rows[self.per_item :] != rows[: -self.per_item]
            found = found.take(order[first])
        return self._strongest(found)

    def _strongest(self, found: Found) -> Found:
        """The ``top`` pairs, in any order."""
        if self.top is None or len(found.a) <= self.top:
            return found
        found = found.take(found.strength >= np.partition(found.strength, -self.top)[-self.top])
        return found.take(self._order(found, by_item=False)[: self.top])

    def _order(self, found: Found, by_item: bool) -> np.ndarray:
        """Strongest first. Ties go to the higher count and then the rarer items, or the reverse for avoidance."""
        sign = 1 if self.avoid else -1
        ranks = self._rank_of[found.a], self._rank_of[found.b]
        if self.triangle:  # a shard's answer has already put its pairs in the order of their ids
            ranks = np.maximum(*ranks), np.minimum(*ranks)
        ties = [sign * key for key in (found.shared, *ranks)]
        return _lexicographic_order([*([found.a] if by_item else []), _dense_ranks(-found.strength), *ties])


def _waves(costs: np.ndarray) -> Iterator[list[slice]]:
    """Cut rows, given their running cost, into waves of tasks. Each wave is larger than the last, up to a limit."""
    start, size, width = 0, _FIRST_TASK, 1
    while start < len(costs):
        tasks: list[slice] = []
        while start < len(costs) and len(tasks) < width:
            stop = max(start + 1, int(np.searchsorted(costs, size + (costs[start - 1] if start else 0), side="right")))
            tasks.append(slice(start, stop))
            start = stop
        yield tasks
        size, width = min(2 * size, _LARGEST_TASK), min(4 * width, _TASKS_PER_WAVE)


def _joined(parts: Sequence[Found]) -> Found:
    return Found(*map(np.concatenate, zip(_NOTHING, *parts, strict=True)))


def _dense_ranks(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _lexicographic_order(keys: Sequence[np.ndarray]) -> np.ndarray:
    """The order of distinct rows of whole numbers. Packing them into one key is several times faster than lexsort."""
    packed = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        digits = key - key.min(initial=0)
        base = int(digits.max(initial=0)) + 1
        if (int(packed.max(initial=0)) + 1) * base >= 1 << 63:
            packed = _dense_ranks(packed)
        packed = packed * base + digits
    return np.argsort(packed)
