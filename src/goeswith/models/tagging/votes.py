"""The kernels that find a document's voters and count their votes.

A document reaches voters through *pivots*: its references, the papers that cite it, its words or its likely tags.
``postings`` lists each pivot's voters in ascending order. Every kernel passes over the document's ``own`` entry before
it applies a cap, so the result is the same whatever tags the document has.

``candidates`` is documents by places, filled with tags from the left and padded with `NONE`.
"""

import numpy as np

from goeswith.core.jit import inline, kernel
from goeswith.core.sparse import Sparse
from goeswith.counts.product import NONE, select

# The work for one document on one route is shared among its pivots. This is what caps a hub.
_VISITS, _LEAST_VISITS = 8192, 4
_READS, _LEAST_READS, _MOST_READS = 12288, 32, 2048
# A pivot's voters are joined by this many imagined ones, who carry each tag as often as all voters do.
_IMAGINED_VOTERS = np.float32(3)


@kernel
def count_others(pivots: Sparse, own: np.ndarray, postings: Sparse, others: np.ndarray) -> None:
    """For each entry of ``pivots``, how many voters it leads to."""
    for row in range(len(own)):
        for entry in range(pivots.offsets[row], pivots.offsets[row + 1]):
            pivot = pivots.columns[entry]
            start, stop = postings.offsets[pivot], postings.offsets[pivot + 1]
            others[entry] = stop - start - (own[row] >= 0 and _holds(postings.columns, start, stop, own[row]))


@inline
def _holds(ascending: np.ndarray, start: int, stop: int, value: int) -> bool:
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (middle, stop) if ascending[middle] <= value else (start, middle)
    return start < stop and ascending[start] == value


@kernel
def nearest(
    pivots: Sparse,
    own: np.ndarray,
    postings: Sparse,
    scales: np.ndarray,
    sums: np.ndarray,
    reached: np.ndarray,
    values: np.ndarray,
    voters: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Find the voters with the most weight: the sum of the pivots that lead to one, times its entry in ``scales``.

    The pivots' values are positive. ``sums``, ``reached`` and ``values`` are a `workspace`.
    """
    for row in range(len(own)):
        first, last = pivots.offsets[row], pivots.offsets[row + 1]
        visits = max(_VISITS // max(last - first, 1), _LEAST_VISITS)
        count = 0
        for entry in range(first, last):
            pivot, weight, left = pivots.columns[entry], pivots.values[entry], visits
            for place in range(np.uint64(postings.offsets[pivot]), np.uint64(postings.offsets[pivot + 1])):
                voter = postings.columns[place]
                if voter != own[row]:
                    reached[np.uint64(count)] = voter
                    count += sums[np.uint32(voter)] == 0
                    sums[np.uint32(voter)] += weight
                    left -= 1
                    if left == 0:
                        break
        for place in range(count):
            voter = np.uint32(reached[place])
            values[place], sums[voter] = sums[voter] * scales[voter], 0
        select(reached, values, count, 0.0, voters[row], weights[row])


@inline
def _mark(candidates: np.ndarray, place_of: np.ndarray) -> None:
    for place in range(len(candidates)):
        if candidates[place] != NONE:
            place_of[candidates[place]] = place


@inline
def _unmark(candidates: np.ndarray, place_of: np.ndarray) -> None:
    """Send every tag back to the spare place after the candidates, so that counting one needs no branch."""
    for tag in candidates:
        if tag != NONE:
            place_of[tag] = len(candidates)


@kernel
def count_votes(voters: Sparse, carried: Sparse, candidates: np.ndarray, sums: np.ndarray, largest: np.ndarray) -> None:
    """Work out ``voters @ carried`` at the candidates alone, and the largest term of each sum."""
    width = candidates.shape[1]
    place_of, votes = np.full(carried.n_columns, width, np.int32), np.zeros((width + 1, 2), np.float32)
    for row in range(len(candidates)):
        _mark(candidates[row], place_of)
        for entry in range(voters.offsets[row], voters.offsets[row + 1]):
            voter, weight = voters.columns[entry], voters.values[entry]
            for held in range(np.uint64(carried.offsets[voter]), np.uint64(carried.offsets[voter + 1])):
                place, vote = np.uint32(place_of[np.uint32(carried.columns[held])]), weight * carried.values[held]
                votes[place, 0] += vote
                votes[place, 1] = max(votes[place, 1], vote)
        for column in range(width):
            sums[row, column], largest[row, column] = votes[column, 0], votes[column, 1]
            votes[column, 0] = votes[column, 1] = 0
        _unmark(candidates[row], place_of)


@kernel
def profile(
    pivots: Sparse,
    own: np.ndarray,
    postings: Sparse,
    carried: Sparse,
    candidates: np.ndarray,
    priors: np.ndarray,
    pivots_are_tags: bool,
    sums: np.ndarray,
    largest: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Estimate P(candidate | pivot) from each pivot's voters, and gather it over a document's pivots.

    The outputs start at zero. ``sums`` weighs the chances by the pivots' values, and ``largest`` keeps the best.
    ``evidence`` adds the logs of their lifts over the prior, as naive Bayes does, less a term common to all.
    """
    width = candidates.shape[1]
    place_of, counts = np.full(carried.n_columns, width, np.int32), np.zeros(width + 1, np.float32)
    for row in range(len(own)):
        _mark(candidates[row], place_of)
        first, last = pivots.offsets[row], pivots.offsets[row + 1]
        reads = min(max(_READS // max(last - first, 1), _LEAST_READS), _MOST_READS)
        for entry in range(first, last):
            pivot, weight = pivots.columns[entry], pivots.values[entry]
            n_voters = _count_tags(postings, pivot, own[row], carried, reads, place_of, counts)
            if pivots_are_tags:  # a tag says nothing about itself
                counts[place_of[pivot]] = 0
            each = np.float32(1 / (n_voters + _IMAGINED_VOTERS))
            for place in range(width):
                chance = (counts[place] + _IMAGINED_VOTERS * priors[row, place]) * each
                sums[row, place] += weight * chance
                largest[row, place] = max(largest[row, place], chance)
            for place in range(width):
                if counts[place]:
                    evidence[row, place] += np.log(
                        np.float32(1) + counts[place] / (_IMAGINED_VOTERS * priors[row, place])
                    )
                    counts[place] = 0
        _unmark(candidates[row], place_of)


@inline
def _count_tags(
    postings: Sparse, pivot: int, own: int, carried: Sparse, reads: int, place_of: np.ndarray, counts: np.ndarray
) -> int:
    """Count the tags of a pivot's first voters, until ``reads`` tags are read. Returns the number of voters."""
    n_voters = 0
    for entry in range(np.uint64(postings.offsets[pivot]), np.uint64(postings.offsets[pivot + 1])):
        voter = postings.columns[entry]
        if voter != own:
            start, stop = carried.offsets[np.uint32(voter)], carried.offsets[np.uint32(voter + 1)]
            for held in range(np.uint64(start), np.uint64(stop)):
                counts[np.uint32(place_of[np.uint32(carried.columns[held])])] += 1
            n_voters += 1
            reads -= stop - start
            if reads <= 0:
                break
    return n_voters


@kernel
def first_distinct(proposed: np.ndarray, n_tags: int, candidates: np.ndarray) -> None:
    """Fill each row of ``candidates`` with the first distinct tags of that row of ``proposed``."""
    last_row = np.full(n_tags, -1, np.int32)
    for row in range(len(proposed)):
        count = 0
        for tag in proposed[row]:
            if tag != NONE and last_row[tag] != row and count < candidates.shape[1]:
                last_row[tag], candidates[row, count] = row, tag
                count += 1
