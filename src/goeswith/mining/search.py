"""Running the search for frequent itemsets on all threads, within the memory that there is."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goeswith.core import memory
from goeswith.core.errors import LimitError
from goeswith.core.progress import progress
from goeswith.core.threads import run_tasks, run_watched, thread_count
from goeswith.mining.bitsets import Bitsets
from goeswith.mining.descent import Counters, search_items
from goeswith.mining.projection import Projection
from goeswith.mining.state import (
    ABOVE,
    ALL,
    CLOSED,
    DONE,
    GENERATORS,
    LEDGER_SIZE,
    MAX_DEPTH,
    MAXIMAL,
    MIN_COUNT,
    ROWS,
    SHORT_OF_ROOM,
    TOO_DEEP,
    VALUES,
    WORDS,
    State,
)

KINDS = {"all": ALL, "closed": CLOSED, "maximal": MAXIMAL, "generators": GENERATORS}
ANY_SIZE = 1 << 30
WAYS_OUT = (
    "Raise min_count or min_support, set max_size, ask for the top= results only, "
    'or mine kind="closed" or kind="maximal" itemsets.'
)
_RECORD_WORDS = 1 << 24


@dataclass(frozen=True)
class Query:
    """What to search for."""

    min_count: int
    kind: str = "all"
    max_size: int = ANY_SIZE
    top: int = 0
    """If above 0, itemsets that cannot be among this many most frequent ones may be left out."""
    row_bytes: int = 24
    """The memory that the caller will spend on each itemset."""
    item_bytes: int = 4
    """The memory that the caller will spend on each item of each itemset."""


def search(projection: Projection, items: np.ndarray, query: Query) -> list[np.ndarray]:
    """The records of the itemsets whose highest-numbered item is in ``items``, in an order that no thread changes."""
    # Dealing the items out like cards balances the tasks. With top, each task has to raise the minimum on its own.
    size = len(projection.items)
    n_tasks = min(2, thread_count()) if query.top else 64 if size > 200_000 else 16 if size > 50_000 else 6
    hands = [items[first::n_tasks].astype(np.uint32) for first in range(min(n_tasks, len(items)))]
    job = _Job(projection, query, hands)
    with progress("Mining", len(items)) as report:

        def watch() -> None:
            job.check_size()
            report(job.ledgers[:, DONE].sum())

        records = run_watched(lambda: run_tasks(job.run, range(len(hands))), watch, lambda: job.stopped.fill(True))
    job.check_size()
    return records


class _Spare(threading.local):
    """The space that a thread keeps between searches, because touching new memory takes longer than a small search.

    It is ample, as memory that is never touched costs nothing.
    """

    @cached_property
    def bitsets(self) -> Bitsets:
        return Bitsets.allocate(1)

    @cached_property
    def records(self) -> np.ndarray:
        return np.empty(_RECORD_WORDS, np.uint32)


_spare = _Spare()


class _Workspace(threading.local):
    """One thread's space for one search."""

    def __init__(self, projection: Projection) -> None:
        self.projection = projection
        self.scale = 0

    def enlarge(self) -> None:
        self.scale = 2 * self.scale or 1
        n_items = len(self.projection.codes)
        size = 2 * len(self.projection.items) + 8 * len(self.projection.weights) + 4 * n_items + 1024
        self.room = np.empty(self.scale * size, np.uint32)
        self.bitsets = _spare.bitsets if self.scale == 1 else Bitsets.allocate(self.scale)
        self.counters = Counters.allocate(n_items)
        self.base, self.perfect = np.empty(MAX_DEPTH + 1, np.uint32), np.empty(n_items, np.uint32)


class _Job:
    def __init__(self, projection: Projection, query: Query, hands: list[np.ndarray]) -> None:
        self.projection, self.query, self.hands = projection, query, hands
        self.ledgers = np.zeros((len(hands), LEDGER_SIZE))
        self.stopped = np.zeros(1, np.bool_)
        self.workspace = _Workspace(projection)
        self.single_items = np.zeros(0)
        if query.top and hands:
            self.single_items = np.zeros(int(projection.counts.max()) + 2)
            if query.kind in ("all", "generators"):
                np.add.at(self.single_items, projection.counts[np.concatenate(hands)], 1)

    def run(self, task: int) -> np.ndarray:
        """Search one hand of items. A search that outgrows its space is repeated with more."""
        query, space, ledger = self.query, self.workspace, self.ledgers[task]
        if not space.scale:
            space.enlarge()
        records = _spare.records
        while not self.stopped[0]:
            histogram = self.single_items.copy()
            ledger[:] = 0
            ledger[MIN_COUNT], ledger[ABOVE] = query.min_count, histogram[query.min_count :].sum()
            # A higher minimum would make more itemsets maximal, so theirs stays as it is.
            settings = KINDS[query.kind], query.max_size, 0 if query.kind == "maximal" else query.top
            state = State(*settings, space.base, space.perfect, records, ledger, histogram, self.stopped)
            search_items(state, space.counters, space.bitsets, self.projection, self.hands[task], space.room)
            words = int(ledger[WORDS])
            if ledger[SHORT_OF_ROOM]:
                space.enlarge()
            elif words <= len(records):
                return records[:words].copy() if records is _spare.records else records[:words]
            elif not self.stopped[0]:
                self.check_size()
                records = np.empty(words, np.uint32)
        return np.empty(0, np.uint32)

    def check_size(self) -> None:
        totals, query = self.ledgers.sum(axis=0), self.query
        if totals[TOO_DEEP]:
            raise LimitError(f"The itemsets nest more than {MAX_DEPTH:,} deep. {WAYS_OUT}")
        results = 0 if query.top else totals[ROWS] * query.row_bytes + totals[VALUES] * query.item_bytes
        if not memory.fits(4 * totals[WORDS] + results):
            self.stopped.fill(True)
            raise LimitError(
                f"At least {min(totals[ROWS], 1e15):,.0f} itemsets are in {query.min_count:,} or more baskets. "
                f"That is too many for the {memory.in_words(memory.available())} of free memory. {WAYS_OUT}"
            )
