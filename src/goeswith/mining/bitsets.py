"""Searching a small or dense projection by intersecting bitsets, as Eclat does (Zaki 2000).

Each item gets one bit for each row. A row of weight 5 gets a bit that is worth 1 and a bit that is worth 4, and bits
of the same worth share words, so a count is the sum of each word's popcount, shifted.

The items that may extend the current itemset are its *members*, on a stack. They stand in descending order of count,
followed by the blockers. A member is extended by those before it, and blocked by those after it.

In a sparse projection few pairs are frequent. Counting all pairs along the rows first then spares most intersections.
For that first step the members keep the projection's order.
"""

from typing import NamedTuple

import numpy as np
from numba import boolean, int64

from goeswith.core.bits import WORDS_AT_ONCE, popcount, weighted_and
from goeswith.core.jit import inline, lean_kernel
from goeswith.mining.projection import Projection
from goeswith.mining.state import (
    MAXIMAL,
    MIN_COUNT,
    SHORT_OF_ROOM,
    State,
    may_grow,
    minds_blockers,
    must_stop,
    record,
)

MAX_WORDS = 1 << 14
MAX_MEMBERS = 1 << 16
MAX_TABLED = 1 << 10
"""The most items whose pairs are counted first."""
_PLANES = 32


class Bitsets(NamedTuple):
    """One thread's space for bitsets."""

    members: np.ndarray
    """A row for each member: its count, its code, and where its bitset starts in ``bits``."""
    bits: np.ndarray
    shifts: np.ndarray
    """For each word of a bitset, the power of two that its bits are worth."""
    planes: np.ndarray
    """For each power of two, the next free bit of that worth."""
    pairs: np.ndarray
    """The counts of pairs of items, as a triangle. See `_pair`."""

    @classmethod
    def allocate(cls, scale: int) -> "Bitsets":
        members = np.empty((scale * 4 * MAX_MEMBERS, 3), np.uint32)
        shifts, planes = np.empty(MAX_WORDS, np.uint64), np.empty(_PLANES, np.int64)
        return cls(members, np.empty(scale << 22, np.uint64), shifts, planes, np.empty(MAX_TABLED**2 // 2, np.uint32))


COUNT, CODE, START = range(3)


@lean_kernel
def plan_words(weights: np.ndarray, planes: np.ndarray) -> tuple[int, int]:
    """Choose the highest power of two that a bit is worth, to need the fewest words. Returns it, and the words.

    ``planes`` gets the first bit of each worth. A heavier row takes several bits of the highest worth.
    """
    remaining = 0
    for weight in weights:
        remaining += weight
    planes[0] = 0
    plane, best_plane, best_words, words_below = 0, 0, remaining + 1, 0
    while remaining:
        planes[plane] = 64 * words_below
        words = words_below + (remaining + 63) // 64
        best_plane, best_words = (plane if words < best_words else best_plane), min(words, best_words)
        n_bits = 0
        for weight in weights:
            n_bits += (int64(weight) >> plane) & 1
        words_below += (n_bits + 63) // 64
        remaining = (remaining - n_bits) // 2
        plane += 1
    return best_plane, best_words if best_words == 1 else -(-best_words // WORDS_AT_ONCE) * WORDS_AT_ONCE


@lean_kernel
def search_bitsets(
    state: State,
    space: Bitsets,
    projection: Projection,
    n_free: int,
    top_plane: int,
    words: int,
    tabled: bool,
    n_base: int,
    n_perfect: int,
) -> None:
    """Find every extension of the current itemset in a projection whose first ``n_free`` items are no blockers.

    With ``tabled``, its pairs are counted first.
    """
    n_members = len(projection.codes)
    space.bits[: n_members * words] = 0
    for plane in range(top_plane + 1):
        space.shifts[space.planes[plane] // 64 : words] = plane
    for row in range(len(projection.weights)):
        weight, plane = int64(projection.weights[row]), 0
        while weight:
            for _ in range(weight if plane == top_plane else weight & 1):
                _set_bits(space, projection, row, space.planes[plane], words)
                space.planes[plane] += 1
            weight = 0 if plane == top_plane else weight >> 1
            plane += 1
    if tabled:
        _count_pairs(space.pairs, projection)
    for item in range(n_members):
        first = 0 if item < n_free and not tabled else item
        _insert(space, first, item, projection.counts[item], projection.codes[item], words)
    _grow(state, space, int64(0), n_free, n_members, words, tabled, n_base, n_perfect)


@lean_kernel
def _grow(
    state: State,
    space: Bitsets,
    first: int,
    free_end: int,
    end: int,
    words: int,
    tabled: bool,
    n_base: int,
    n_perfect: int,
) -> None:
    """Extend the current itemset by each member from ``first`` up to ``free_end``. Blockers follow, up to ``end``."""
    members = space.members
    if 2 * end - first >= len(members) or (2 * end - first + 1) * words > len(space.bits):
        state.ledger[SHORT_OF_ROOM] = True
    for chosen in range(first, free_end):
        count, start, min_count = members[chosen, COUNT], members[chosen, START], int(state.ledger[MIN_COUNT])
        if must_stop(state):
            return
        if count < min_count or (minds_blockers(state) and _covered(space, chosen, end, words, tabled)):
            continue
        state.base[n_base] = members[chosen, CODE]
        child_end, child_perfect = end, n_perfect
        for other in range(first, chosen):
            if tabled and space.pairs[_pair(chosen, other)] < min_count:
                continue
            shared = _intersect(space, start, members[other, START], child_end * words, words)
            if shared == count:
                state.perfect[child_perfect] = members[other, CODE]
                child_perfect += 1
            elif shared >= min_count:
                _insert(space, end, child_end, shared, members[other, CODE], words)
                child_end += 1
        if state.kind != MAXIMAL:
            record(state, count, n_base + 1, child_perfect)
        elif _record_if_whole(state, space, chosen, end, child_end, words, tabled, n_base + 1, child_perfect):
            continue
        if child_end == end or not may_grow(state, n_base + 1, child_perfect):
            continue
        child_free_end = child_end
        for blocker in range(chosen + 1, end if minds_blockers(state) else 0):
            if tabled and space.pairs[_pair(blocker, chosen)] < min_count:
                continue
            shared = _intersect(space, start, members[blocker, START], child_end * words, words)
            if shared >= min_count:
                _insert(space, child_end, child_end, shared, members[blocker, CODE], words)
                child_end += 1
        _grow(state, space, end, child_free_end, child_end, words, boolean(False), n_base + 1, child_perfect)


@inline
def _pair(later: int, earlier: int) -> np.uint64:
    return np.uint64((later * (later - 1) >> 1) + earlier)


@inline
def _count_pairs(pairs: np.ndarray, projection: Projection) -> None:
    pairs[: _pair(len(projection.codes), 0)] = 0
    for row in range(len(projection.weights)):
        start, weight = np.uint64(projection.offsets[row]), projection.weights[row]
        for later in range(start + np.uint64(1), np.uint64(projection.offsets[row + 1])):
            line = _pair(int64(projection.items[later]), 0)
            for earlier in range(start, later):
                pairs[line + projection.items[earlier]] += weight


@inline
def _record_if_whole(
    state: State,
    space: Bitsets,
    chosen: int,
    end: int,
    child_end: int,
    words: int,
    tabled: bool,
    n_base: int,
    n_perfect: int,
) -> bool:
    """Whether the current itemset is frequent with all of its extensions at once.

    If so, that is the only itemset of this branch that can be maximal, and it is unless a blocker extends it.
    """
    members, min_count = space.members, state.ledger[MIN_COUNT]
    count, start = int64(members[chosen, COUNT]), int64(members[chosen, START])
    for member in range(child_end - 1, end - 1, -1):
        count = _intersect(space, start, members[member, START], child_end * words, words)
        if count < min_count:
            return False
        start = child_end * words
        state.perfect[n_perfect + member - end] = members[member, CODE]
    for blocker in range(chosen + 1, end):
        if tabled and space.pairs[_pair(blocker, chosen)] < min_count:
            continue
        if _intersect(space, start, members[blocker, START], (child_end + 1) * words, words) >= min_count:
            return True
    record(state, count, n_base, n_perfect + child_end - end)
    return True


@inline
def _covered(space: Bitsets, chosen: int, end: int, words: int, tabled: bool) -> bool:
    """Whether a blocker is in every basket of a member. Then nothing in its branch is closed."""
    count, start = space.members[chosen, COUNT], space.members[chosen, START]
    for blocker in range(chosen + 1, end):
        if (space.pairs[_pair(blocker, chosen)] if tabled else space.members[blocker, COUNT]) >= count:
            word, other = 0, space.members[blocker, START]
            while word < words and not space.bits[start + word] & ~space.bits[other + word]:
                word += 1
            # Baskets that hold nothing else have no bit, so the count has the last word.
            if word == words and _intersect(space, start, other, end * words, words) == count:
                return True
    return False


@inline
def _intersect(space: Bitsets, left: int, right: int, target: int, words: int) -> int:
    """Write the intersection of the bitsets that start at ``left`` and ``right`` at ``target``, and count it."""
    if words > 1:
        return weighted_and(space.bits, left, right, target, space.shifts, words)
    shared = space.bits[np.uint64(target)] = space.bits[np.uint64(left)] & space.bits[np.uint64(right)]
    return popcount(shared) << int64(space.shifts[0])


@inline
def _insert(space: Bitsets, first: int, end: int, count: int, code: int, words: int) -> None:
    """Push the member whose bitset is number ``end``, keeping those from ``first`` on in descending order of count."""
    members, place = space.members, np.uint64(end)
    while place > np.uint64(first) and members[place - np.uint64(1), COUNT] < count:
        for field in range(3):
            members[place, field] = members[place - np.uint64(1), field]
        place -= np.uint64(1)
    members[place, COUNT], members[place, CODE], members[place, START] = count, code, end * words


@inline
def _set_bits(space: Bitsets, projection: Projection, row: int, bit: int, words: int) -> None:
    word, mask = bit >> 6, np.uint64(1) << np.uint64(bit & 63)
    for entry in range(np.uint64(projection.offsets[row]), np.uint64(projection.offsets[row + 1])):
        space.bits[np.uint64(projection.items[entry] * words + word)] |= mask
