"""Tests of independence that hold their level on sparse tables, and where one basket lands in several cells."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from goeswith.core.jit import inline, kernel
from goeswith.core.progress import progress
from goeswith.core.sparse import Sparse, group, offsets_of
from goeswith.counts.members import Members
from goeswith.counts.random_tables import random_tables
from goeswith.measures.dependence import Dependence, well_filled

PERMUTATIONS = 1999

# Once chance has matched the table this often, more trials cannot make it significant (Besag and Clifford 1991).
_ENOUGH_MATCHES = 50
# A larger table is tested on a random sample of its baskets, which costs some power and no validity.
_MOST_COUNTS = 100_000
# Exact sizes alone would leave most long baskets with none to swap with.
_SMALLEST_STRATUM, _GROWTH = 3, 1.4
_CENTRED_ITEMS = 200
_STEPS_PER_BATCH, _LARGEST_BATCH = 5_000_000, 128
_ROUNDING = 1e-11


class Verdict(NamedTuple):
    p_value: float
    method: str


class Crossing:
    """The baskets that hold items of both of two categories, as two matrices of baskets by items with the same rows.

    Their table, ``first.T @ second``, is never built here: a kernel visits its filled cells one row at a time.
    """

    def __init__(self, first: Sparse, second: Sparse) -> None:
        self.first, self.second = first, second
        self.n = int(first.row_sizes() @ second.row_sizes())

    @classmethod
    def of(cls, a: Members, b: Members) -> "Crossing":
        if len(a.baskets) > len(b.baskets):
            return cls.of(b, a).swapped()
        places = np.minimum(np.searchsorted(b.baskets, a.baskets), len(b.baskets) - 1)
        shared = np.flatnonzero(b.baskets[places] == a.baskets)
        return cls(a.matrix.take(shared), b.matrix.take(places[shared]))

    def swapped(self) -> "Crossing":
        return Crossing(self.second, self.first)

    def totals(self) -> tuple[np.ndarray, np.ndarray]:
        """The totals of the table's rows and columns, empty ones included."""
        return _totals(self.first, self.second.row_sizes()), _totals(self.second, self.first.row_sizes())

    def dependence(self) -> Dependence:
        rows, columns = self.totals()
        shape = np.count_nonzero(rows), np.count_nonzero(columns)
        phi2 = 0.0
        if min(shape) > 1:
            plain = _Statistic(
                self.first.transposed(), self.second, _inverse(rows), _inverse(columns), np.zeros((1, 1))
            )
            phi2 = max(0.0, float(plain.of(np.arange(self.first.n_rows, dtype=np.int32)[np.newaxis])[0]) - 1)
        return Dependence.of(phi2 * self.n, self.n, *map(int, shape))

    def test(self, dependence: Dependence, permutations: int, seed: int) -> Verdict:
        """Shuffle which basket's second half goes with which first half, among baskets of like size on both sides.

        A basket moves as a whole, so it counts once however many cells it fills, and long stays with long.
        """
        if not dependence.dof or (self.n == self.first.n_rows and well_filled(*self.totals())):
            return _chi2_test(dependence)
        random, tested, whose = np.random.default_rng(seed), self, "baskets"
        if self.n > _MOST_COUNTS:
            size = max(self.first.n_rows * _MOST_COUNTS // self.n, min(self.first.n_rows, 1000))
            if size < self.first.n_rows:
                sample = np.sort(random.choice(self.first.n_rows, size, replace=False))
                tested, whose = Crossing(self.first.take(sample), self.second.take(sample)), f"{size:,} sampled baskets"
        return Verdict(tested.permuted(permutations, random), f"permutation of {whose}")

    def permuted(self, permutations: int, random: np.random.Generator) -> float:
        """The p-value of the permutation test."""
        offsets, order = _like_sizes(self.first.row_sizes(), self.second.row_sizes())
        statistic = _Statistic.within(offsets, self.first.take(order), self.second.take(order))
        unshuffled = np.arange(len(order), dtype=np.int32)

        def draw(trials: int) -> np.ndarray:
            pairings = np.tile(unshuffled, (trials, 1))
            _shuffle(pairings, offsets, random.random(pairings.shape))
            return statistic.of(pairings)

        observed = statistic.of(unshuffled[np.newaxis])[0]
        return _monte_carlo(draw, observed - _ROUNDING * max(1, observed), permutations, self.n)


class _Statistic(NamedTuple):
    """The sum over cells of ``(cell - centre)² / (row total * column total)``, less the part that no shuffle changes.

    That leaves ``cell² / totals - 2 * cell * centre / totals``, so only the filled cells are visited.
    """

    by_item: Sparse
    """The first halves, as items by baskets."""
    second: Sparse
    row_weights: np.ndarray
    """1 over each row's total."""
    column_weights: np.ndarray
    centres: np.ndarray
    """``centre / totals`` for the first items of each side. Its last row and column serve all the others."""

    @classmethod
    def within(cls, strata: np.ndarray, first: Sparse, second: Sparse) -> "_Statistic":
        """Centred on the average table of shuffles within ``strata``, the offsets of runs of baskets.

        Long baskets favour rare items on both sides at once. Around plain independence, that would swamp all else.
        """
        baskets = np.diff(strata)
        stratum_of = np.repeat(np.arange(len(baskets)), baskets)

        def commonest_first(side: Sparse, other: Sparse) -> tuple[Sparse, np.ndarray, np.ndarray]:
            totals = _totals(side, (np.diff(other.offsets[strata]) / baskets)[stratum_of])
            order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
            ranks = np.empty(side.n_columns, np.int32)
            ranks[order] = np.arange(len(order))
            side, weights = side._replace(columns=ranks[side.columns], n_columns=len(order)), 1 / totals[order]
            width = min(len(order), _CENTRED_ITEMS) + 1
            cells = stratum_of[side.entry_rows()] * width + np.minimum(side.columns, width - 1)
            counts = np.bincount(cells, minlength=len(baskets) * width).reshape(-1, width)
            return side, weights, counts[:, :-1] * weights[: width - 1]

        (first, rows, in_first), (second, columns, in_second) = (
            commonest_first(first, second),
            commonest_first(second, first),
        )
        centres = np.pad(np.einsum("si,sj->ij", in_first / baskets[:, np.newaxis], in_second), (0, 1))
        centres[-1] = centres[:, -1] = 1 / (1 / rows).sum()
        return cls(first.transposed(), second, rows, columns, centres)

    def of(self, pairings: np.ndarray) -> np.ndarray:
        """Its value when each first half ``basket`` is joined to the second half ``pairings[trial, basket]``."""
        values = np.zeros(len(pairings))
        _sum_cells(self, pairings, np.zeros(self.second.n_columns, np.int64), values)
        return values


def table_test(table: np.ndarray, dependence: Dependence, permutations: int, seed: int) -> Verdict:
    """Test a table of separate observations. Where it is sparse, compare it with random tables of the same totals."""
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    if not dependence.dof or well_filled(rows, columns):
        return _chi2_test(dependence)
    random, method = np.random.default_rng(seed), "permutation, since expected counts are small"
    if dependence.n < table.size:  # shuffling the observations is then less work than drawing each cell
        offsets, ones = offsets_of(np.ones(dependence.n, np.int64)), np.ones(dependence.n, np.float32)
        cells = np.nonzero(table)
        first, second = (
            Sparse(offsets, np.repeat(codes, table[cells]).astype(np.int32), ones, size)
            for codes, size in zip(cells, table.shape, strict=True)
        )
        return Verdict(Crossing(first, second).permuted(permutations, random), method)

    expected = np.outer(rows, columns / dependence.n)

    def chi2(tables: np.ndarray) -> np.ndarray:
        return ((tables - expected) ** 2 / expected).sum(axis=(-2, -1))

    def draw(trials: int) -> np.ndarray:
        return chi2(random_tables(rows, columns, trials, random))

    # By the same sum as the draws, so that rounding cannot set the table apart from its own copies.
    return Verdict(_monte_carlo(draw, float(chi2(table)) * (1 - _ROUNDING), permutations, table.size), method)


def _totals(side: Sparse, other_sizes: np.ndarray) -> np.ndarray:
    return np.bincount(side.columns, np.repeat(other_sizes, side.row_sizes()), side.n_columns)


def _inverse(totals: np.ndarray) -> np.ndarray:
    return 1 / np.maximum(totals, 1)


def _like_sizes(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group baskets, as `group` does, by the sizes of their two halves. Rare sizes are pooled with near ones."""
    width = int(second.max()) + 1
    _, exact, baskets = np.unique(first * width + second, return_inverse=True, return_counts=True)
    near_first, near_second = ((np.log(sizes) / np.log(_GROWTH)).astype(np.int64) for sizes in (first, second))
    pooled = len(baskets) + near_first * width + near_second
    strata, codes = np.unique(np.where(baskets[exact] >= _SMALLEST_STRATUM, exact, pooled), return_inverse=True)
    return group(codes.astype(np.int32), len(strata))


def _chi2_test(dependence: Dependence) -> Verdict:
    return Verdict(dependence.asymptotic_p_value(), "chi² distribution" if dependence.dof else "nothing to test")


def _monte_carlo(draw: Callable[[int], np.ndarray], observed: float, permutations: int, steps: int) -> float:
    """How often chance gives a statistic of at least ``observed``. One draw costs about ``steps``."""
    batch = int(np.clip(_STEPS_PER_BATCH // steps, 1, _LARGEST_BATCH))
    matches: list[int] = []
    with progress("Testing independence", permutations) as report:
        for done in range(0, permutations, batch):
            matches.extend(done + 1 + np.flatnonzero(draw(min(batch, permutations - done)) >= observed))
            if len(matches) >= _ENOUGH_MATCHES:
                return _ENOUGH_MATCHES / int(matches[_ENOUGH_MATCHES - 1])
            report(done)
    return (len(matches) + 1) / (permutations + 1)


@kernel
def _shuffle(pairings: np.ndarray, strata: np.ndarray, uniform: np.ndarray) -> None:
    """Fisher and Yates's shuffle of each row, within the stretches that the offsets in ``strata`` mark."""
    for trial in range(len(pairings)):
        pairing = pairings[trial]
        for stratum in range(len(strata) - 1):
            start = strata[stratum]
            for place in range(start + 1, strata[stratum + 1]):
                other = start + int(uniform[trial, place] * (place - start + 1))
                pairing[place], pairing[other] = pairing[other], pairing[place]


@kernel
def _sum_cells(statistic: _Statistic, pairings: np.ndarray, cells: np.ndarray, values: np.ndarray) -> None:
    for trial in range(len(pairings)):
        pairing = pairings[trial]
        for item in range(len(statistic.row_weights)):
            values[trial] += _sum_row(statistic, item, pairing, cells)


@inline
def _sum_row(statistic: _Statistic, item: int, pairing: np.ndarray, cells: np.ndarray) -> float:
    """One row's share of the sum. A cell's square grows by ``2 * cell + 1`` with each basket that lands in it."""
    by_item, second, row_weights, column_weights, centres = statistic
    row, last_column = np.uint32(min(item, centres.shape[0] - 1)), np.uint32(centres.shape[1] - 1)
    first, stop = np.uint64(by_item.offsets[item]), np.uint64(by_item.offsets[item + 1])
    squares = products = 0.0
    for place in range(first, stop):
        other = np.uint32(pairing[np.uint32(by_item.columns[place])])
        for entry in range(np.uint64(second.offsets[other]), np.uint64(second.offsets[other + 1])):
            column = np.uint32(second.columns[entry])
            squares += (2 * cells[column] + 1) * column_weights[column]
            products += centres[row, min(column, last_column)]
            cells[column] += 1
    if stop - first > len(cells) // 32:
        for cell in range(len(cells)):
            cells[cell] = 0
    else:
        for place in range(first, stop):
            other = np.uint32(pairing[np.uint32(by_item.columns[place])])
            for entry in range(np.uint64(second.offsets[other]), np.uint64(second.offsets[other + 1])):
                cells[np.uint32(second.columns[entry])] = 0
    return squares * row_weights[item] - 2 * products
