"""What one task of the search carries with it, and how it records a find.

The search records *families*, not itemsets. An item that is in every basket of an itemset is a perfect extension:
adding it changes no count. So a family is a base itemset with its perfect extensions, and stands for the base joined
with each subset of them. A record is ``count, n_base, n_optional`` followed by that many item codes.
"""

from typing import NamedTuple

import numpy as np

from goeswith.core.jit import inline

ALL, CLOSED, MAXIMAL, GENERATORS = range(4)
HEADER = 3
MAX_DEPTH = 1_000

# The places of a task's ledger.
MIN_COUNT, WORDS, ROWS, VALUES, ABOVE, DONE, SHORT_OF_ROOM, TOO_DEEP = range(8)
LEDGER_SIZE = 16  # so that no two tasks share a cache line


class State(NamedTuple):
    """The settings, the current itemset and the output of one task."""

    kind: int
    max_size: int
    top: int
    """If above 0, the minimum count rises as soon as this many itemsets lie above it."""
    base: np.ndarray
    """The codes of the items chosen so far, as a stack."""
    perfect: np.ndarray
    """The codes of their perfect extensions, as a stack."""
    records: np.ndarray
    """The output. Once it is full, finds are only counted."""
    ledger: np.ndarray
    """The minimum count, and the running totals of record words, itemsets and their items, as float64."""
    histogram: np.ndarray
    """For ``top``: the itemsets found, by count. ``ledger[ABOVE]`` is its sum from the minimum count up."""
    stopped: np.ndarray
    """One flag, which another thread sets to end the search."""


@inline
def minds_blockers(state: State) -> bool:
    """Whether a find depends on *blockers*: items that belong to other branches, and so may not extend it here."""
    return state.kind in (CLOSED, MAXIMAL)


@inline
def must_stop(state: State) -> bool:
    return state.stopped[0] or state.ledger[SHORT_OF_ROOM] != 0


@inline
def may_grow(state: State, n_base: int, n_perfect: int) -> bool:
    """Whether an itemset larger than the current one may be a result."""
    if n_base == MAX_DEPTH:
        state.ledger[TOO_DEEP] = state.stopped[0] = True
        return False
    return n_base + (n_perfect if minds_blockers(state) else 0) < state.max_size


@inline
def family_size(n_base: int, n_optional: int, max_size: int) -> tuple[float, float]:
    """How many itemsets of at most ``max_size`` items a family stands for, and how many items they hold in all."""
    if n_base + n_optional <= max_size and n_optional < 60:
        rows = float(1 << n_optional)
        return rows, rows * (n_base + n_optional / 2)
    rows, values, choices = 0.0, 0.0, 1.0
    for taken in range(min(n_optional, max_size - n_base, 60) + 1):  # past 60 no memory holds them anyway
        rows += choices
        values += choices * (n_base + taken)
        choices = choices * (n_optional - taken) / (taken + 1)
    return rows, values


@inline
def record(state: State, count: int, n_base: int, n_perfect: int) -> None:
    """Record the current itemset. Its perfect extensions are optional, part of it or left out, by the kind."""
    size = n_base + (0 if state.kind == GENERATORS else n_perfect)
    n_optional = n_perfect if state.kind == ALL else 0
    if size - n_optional > state.max_size:
        return
    ledger, records = state.ledger, state.records
    start = int(ledger[WORDS])
    if start + HEADER + size <= len(records):
        records[start], records[start + 1], records[start + 2] = count, size - n_optional, n_optional
        for place in range(size):
            code = state.base[place] if place < n_base else state.perfect[np.uint64(place - n_base)]
            records[np.uint64(start + HEADER + place)] = code
    rows, values = family_size(size - n_optional, n_optional, state.max_size)
    ledger[WORDS] += HEADER + size
    ledger[ROWS] += rows
    ledger[VALUES] += values
    if state.top:
        # The histogram starts with every single item in it, where those are results.
        _raise_minimum(state, count, min(rows - (n_base == 1 and not minds_blockers(state)), state.top))


@inline
def _raise_minimum(state: State, count: int, rows: float) -> None:
    ledger, histogram = state.ledger, state.histogram
    if count >= ledger[MIN_COUNT]:
        histogram[count] += rows
        ledger[ABOVE] += rows
    while ledger[ABOVE] - histogram[int(ledger[MIN_COUNT])] >= state.top:
        ledger[ABOVE] -= histogram[int(ledger[MIN_COUNT])]
        ledger[MIN_COUNT] += 1
