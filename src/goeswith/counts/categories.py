"""Whether the items of one category depend on those of another."""

import itertools
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, LimitError, check_count
from goeswith.core.memory import require
from goeswith.core.threads import run_tasks
from goeswith.counts.contingency import Contingency
from goeswith.counts.independence import PERMUTATIONS, Crossing, Verdict
from goeswith.counts.members import Categories
from goeswith.data.dataset import Dataset
from goeswith.data.reading import as_dataset

MOST_CATEGORIES = 300

# The counts, and the arrays of the same shape that the statistics go through.
_CELL_BYTES = 48
_STATISTICS = {
    "n": pl.Int64,
    "phi2": pl.Float64,
    "chi2": pl.Float64,
    "cramers_v": pl.Float64,
    "p_value": pl.Float64,
    "corrected_v": pl.Float64,
    "dof": pl.Int64,
    "baskets": pl.Int64,
}


def crosstab(
    data: Any, a: Any, b: Any, *, names: bool = False, permutations: int = PERMUTATIONS, seed: int = 0
) -> Contingency:
    """The `Contingency` of two categories: for each item of ``a`` and each of ``b``, the baskets that hold both.

    A basket with several items of a category lands in several cells, which makes the textbook test reject far too
    often. So ``p_value`` comes from shuffling whole baskets, among those of like size, up to ``permutations`` times.
    Items that never meet the other category are left out. The labels are the items' ids, or with ``names`` their names.

    >>> import goeswith as gw, polars as pl
    >>> rows = pl.DataFrame(
    ...     {"basket": [1, 1, 2, 2], "item": ["tea", "scone", "wine", "brie"], "category": ["drink", "food"] * 2}
    ... )
    >>> table = gw.crosstab(rows, "drink", "food")
    >>> table.rows, table.columns, table.table.tolist()
    (['tea', 'wine'], ['brie', 'scone'], [[0, 1], [1, 0]])
    """
    dataset = as_dataset(data)
    categories = Categories(dataset)
    codes = categories.code(a), categories.code(b)
    if codes[0] == codes[1]:
        raise InputError(f"a and b are both {a!r}. For the pairs within one category, use pairs(between={a!r}).")
    first, second = map(categories.members, codes)
    crossing = Crossing.of(first, second)
    if not crossing.n:
        raise InputError(f"No basket holds items of both {a!r} and {b!r}, so their table is empty.")
    rows, columns = np.unique(crossing.first.columns), np.unique(crossing.second.columns)
    what = f"A table of {len(rows):,} by {len(columns):,} items"
    require(_CELL_BYTES * len(rows) * len(columns), what, "Use pairs(between=...) or dependence, which build no table.")
    halves = (
        crossing.first.to_scipy()[:, rows].astype(np.int64),
        crossing.second.to_scipy()[:, columns].astype(np.int64),
    )
    labels = _labels(dataset, first.items[rows], names), _labels(dataset, second.items[columns], names)
    table = _Crosstab(halves[0].T @ halves[1], *labels, permutations=permutations, seed=seed)
    # In the order of `dependence`, so that both give one p-value.
    table.crossing = crossing if codes[0] < codes[1] else crossing.swapped()
    if unmet := len(first.items) - len(rows) + len(second.items) - len(columns):
        table.notes.insert(0, f"Items left out, as they never meet the other category: {unmet:,}.")
    return table


def dependence(data: Any, *, permutations: int = PERMUTATIONS, seed: int = 0) -> pl.DataFrame:
    """Rank every pair of categories by how much the choice of item in one says about the choice in the other.

    Each row describes `crosstab` of ``a`` and ``b``: ``n`` (the sum of its cells), ``phi2``, ``chi2``, ``cramers_v``,
    ``p_value``, ``corrected_v``, ``dof`` and ``baskets`` (those that hold both categories). Chi² grows with ``n``, and
    phi² and V with the size of the table, so the order is by ``corrected_v`` (Bergsma 2013). Undefined values are null.

    >>> import goeswith as gw
    >>> ranking = gw.dependence(gw.datasets.shop(baskets=300), permutations=99)
    >>> ranking.columns[:7]
    ['a', 'b', 'n', 'phi2', 'chi2', 'cramers_v', 'p_value']
    """
    permutations, seed = check_count("permutations", permutations), check_count("seed", seed, 0)
    categories = Categories(as_dataset(data))
    if len(categories.ids) > MOST_CATEGORIES:
        raise LimitError(
            f"The data has {len(categories.ids):,} categories, and dependence compares at most {MOST_CATEGORIES}. "
            "Use broader categories, keep some with data.where(...), or test two with crosstab."
        )
    members = [categories.members(code) for code in range(len(categories.ids))]
    codes = np.array(list(itertools.combinations(range(len(members)), 2)), np.int32).reshape(-1, 2)

    def describe(pair: list[int]) -> dict[str, Any]:
        crossing = Crossing.of(members[pair[0]], members[pair[1]])
        if not crossing.n:
            return {"n": 0, "baskets": 0}
        measured = crossing.dependence()
        p_value = crossing.test(measured, permutations, seed).p_value
        return {**measured._asdict(), "p_value": p_value, "baskets": crossing.first.n_rows}

    described = run_tasks(describe, codes.tolist(), "Comparing categories")

    def standing(row: int) -> list[float]:
        values = (described[row].get(name) for name in ("corrected_v", "cramers_v"))
        return [np.inf if value is None else -value for value in values]

    order = sorted(range(len(codes)), key=standing)
    statistics = {
        name: pl.Series([described[row].get(name) for row in order], dtype=kind) for name, kind in _STATISTICS.items()
    }
    a, b = (categories.ids.take(side[order]) for side in codes.T)
    return pl.DataFrame({"a": a, "b": b, **statistics})


def _labels(dataset: Dataset, items: np.ndarray, names: bool) -> pl.Series:
    ids = dataset.ids("item").take(items)
    if not names:
        return ids
    named = dataset.item_names()[items]
    return named.zip_with(named.is_unique(), named + " (" + ids.cast(pl.String) + ")")


class _Crosstab(Contingency):
    """A table that knows the baskets behind its cells, and tests with them."""

    crossing: Crossing

    @cached_property
    def _verdict(self) -> Verdict:
        return self.crossing.test(self.crossing.dependence(), self._permutations, self._seed)
