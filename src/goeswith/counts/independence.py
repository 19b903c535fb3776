"""Tests of independence that hold their level on sparse tables, and where one basket lands in several cells."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from goeswith.core.jit import inline, kernel
from goeswith.core.progress import progress
from goeswith.core.sparse import Sparse, group, offsets_of
from goeswith.counts.members import Members
from goeswith.measures.dependence import Dependence, well_filled

PERMUTATIONS = 1999

# Once chance has matched the table this often, more trials cannot make it significant (Besag and Clifford 1991).
_ENOUGH_MATCHES = 50
# A larger table is tested on a random sample of its baskets, which costs some power and no validity.
_MOST_COUNTS = 100_000
# Sizes 1, 2 and 3 stay apart. Finer classes leave long baskets with none to swap with.
_GROWTH = 1.4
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
        self._cells = first.row_sizes() * second.row_sizes()
        self.n = int(self._cells.sum())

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
        """The totals of the table's rows and columns that are not empty."""
        rows, columns = (
            np.bincount(side.columns, np.repeat(self._cells // side.row_sizes(), side.row_sizes()))
            for side in (self.first, self.second)
        )
        return rows[rows > 0], columns[columns > 0]

    def dependence(self) -> Dependence:
        rows, columns = self.totals()
        unshuffled = np.arange(self.first.n_rows, dtype=np.int32)[np.newaxis]
        chi2 = self._chi2(self.first.transposed(), unshuffled)[0] if min(len(rows), len(columns)) > 1 else 0
        return Dependence.of(max(0.0, float(chi2)), self.n, len(rows), len(columns))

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
        of_first, of_second = (
            (np.log(side.row_sizes()) / np.log(_GROWTH)).astype(np.int32) for side in (self.first, self.second)
        )
        width = int(of_second.max()) + 1
        offsets, order = group((of_first * width + of_second).astype(np.int32), (int(of_first.max()) + 1) * width)
        strata = Crossing(self.first.take(order), self.second.take(order))
        by_item, unshuffled = strata.first.transposed(), np.arange(len(order), dtype=np.int32)

        def draw(trials: int) -> np.ndarray:
            pairings = np.tile(unshuffled, (trials, 1))
            _shuffle(pairings, offsets, random.random(pairings.shape))
            return strata._chi2(by_item, pairings)

        observed = strata._chi2(by_item, unshuffled[np.newaxis])[0]
        return _monte_carlo(draw, observed - _ROUNDING * (observed + self.n), permutations, self.n)

    def _chi2(self, by_item: Sparse, pairings: np.ndarray) -> np.ndarray:
        chi2 = np.empty(len(pairings))
        _chi2_of_pairings(self.first.offsets, by_item, self.second, pairings, chi2)
        return chi2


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

    from scipy.stats import random_table

    expected = np.outer(rows, columns / dependence.n)

    def draw(trials: int) -> np.ndarray:
        tables = random_table.rvs(rows, columns, size=trials, random_state=random)
        return ((tables - expected) ** 2 / expected).sum(axis=(1, 2))

    return Verdict(_monte_carlo(draw, dependence.chi2 * (1 - _ROUNDING), permutations, table.size), method)


def _chi2_test(dependence: Dependence) -> Verdict:
    return Verdict(dependence.asymptotic_p_value(), "chi² distribution" if dependence.dof else "nothing to test")


def _monte_carlo(draw: Callable[[int], np.ndarray], observed: float, permutations: int, steps: int) -> float:
    """How often chance gives a chi² of at least ``observed``. One draw costs about ``steps``."""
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
def _chi2_of_pairings(
    first_offsets: np.ndarray, by_item: Sparse, second: Sparse, pairings: np.ndarray, chi2: np.ndarray
) -> None:
    """Pearson's chi² when each first half ``basket`` is joined to the second half ``pairings[trial, basket]``.

    It is ``n * (sum(cell² / (row total * column total)) - 1)``, a sum over the filled cells only.
    """
    cells, weights = np.zeros(second.n_columns, np.int64), np.empty(second.n_columns)
    for trial in range(len(pairings)):
        pairing = pairings[trial]
        n = _weigh_columns(first_offsets, second, pairing, weights)
        total = 0.0
        for item in range(len(by_item.offsets) - 1):
            total += _row_term(by_item, item, second, pairing, weights, cells)
        chi2[trial] = n * (total - 1)


@inline
def _weigh_columns(first_offsets: np.ndarray, second: Sparse, pairing: np.ndarray, weights: np.ndarray) -> float:
    """Set ``weights`` to 1 over each column's total, and return the table's total."""
    n = 0.0
    for column in range(len(weights)):
        weights[column] = 0
    for basket in range(len(pairing)):
        other, size = np.uint32(pairing[basket]), first_offsets[basket + 1] - first_offsets[basket]
        for entry in range(np.uint64(second.offsets[other]), np.uint64(second.offsets[other + 1])):
            weights[np.uint32(second.columns[entry])] += size
    for column in range(len(weights)):
        n += weights[column]
        weights[column] = 1 / weights[column]
    return n


@inline
def _row_term(
    by_item: Sparse, item: int, second: Sparse, pairing: np.ndarray, weights: np.ndarray, cells: np.ndarray
) -> float:
    """One row's share of the sum. A cell's square grows by ``2 * cell + 1`` with each basket that lands in it."""
    squares, row_total = 0.0, 0
    for place in range(np.uint64(by_item.offsets[item]), np.uint64(by_item.offsets[item + 1])):
        other = np.uint32(pairing[np.uint32(by_item.columns[place])])
        for entry in range(np.uint64(second.offsets[other]), np.uint64(second.offsets[other + 1])):
            column = np.uint32(second.columns[entry])
            squares += (2 * cells[column] + 1) * weights[column]
            cells[column] += 1
            row_total += 1
    if row_total > len(cells) // 4:
        for column in range(len(cells)):
            cells[column] = 0
        return squares / row_total
    for place in range(np.uint64(by_item.offsets[item]), np.uint64(by_item.offsets[item + 1])):
        other = np.uint32(pairing[np.uint32(by_item.columns[place])])
        for entry in range(np.uint64(second.offsets[other]), np.uint64(second.offsets[other + 1])):
            cells[np.uint32(second.columns[entry])] = 0
    return squares / max(row_total, 1)
