"""Which pairs of items go together, or avoid each other."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_count, check_flag, check_number
from goeswith.core.sparse import tally
from goeswith.counts.contingency import Contingency
from goeswith.counts.false_discoveries import FalseDiscoveries, Histogram, histogram
from goeswith.counts.members import Categories
from goeswith.counts.search import ADJUSTED, ORDERS, Found, PairSearch
from goeswith.counts.strata import Strata, stratify
from goeswith.data.dataset import Dataset
from goeswith.data.ids import Ids, id_list
from goeswith.data.reading import as_dataset
from goeswith.measures.association import measure_columns, measure_name, measure_names

_USUAL = ("expected", "pmi", "npmi", "g2")
_TEST_OF = {"fisher_q": "fisher_p", "adjusted_q": "adjusted_p"}
_OF_BASKETS = (*ADJUSTED, *_TEST_OF)


def pairs(
    data: Any,
    between: Sequence[Any] | str | None = None,
    min_count: int = 2,
    top: int | None = None,
    per_item: int | None = None,
    by: str = "g2",
    measures: str | Iterable[str] | None = None,
    *,
    avoid: bool = False,
    fdr: float | None = None,
) -> pl.DataFrame:
    """Score the pairs of items that share baskets, strongest first.

    The default order is G² (Dunning 1993), which weighs how far a pair is from chance by how much evidence there is.
    With ``top`` or ``per_item``, memory does not grow with the number of distinct pairs.

    Parameters
    ----------
    data
        A `Dataset`, or anything that `read` reads without options. Or a `Contingency`, to rank its cells.
    between
        Two categories: ``a`` comes from the first and ``b`` from the second. One category gives the pairs within it.
    min_count
        The fewest baskets that a pair must share. With ``avoid``, the fewest that chance would have it share.
    top
        Keep only this many pairs.
    per_item
        Give each item, as ``a``, this many of its best partners. Two items can then each list the other.
    by
        What to rank by: ``count``, ``adjusted_lift``, ``adjusted_p``, or a measure that is the same in both directions.
    measures
        More columns: any association measure; ``adjusted_lift`` and ``adjusted_p``, which allow for long baskets
        bringing any two items together; ``fisher_q`` and ``adjusted_q``, the p-values corrected for every possible
        pair (Benjamini and Hochberg 1995).
    avoid
        List the pairs that meet less often than chance, or never, instead. In a shop they are substitutes.
    fdr
        Keep only the pairs whose ``adjusted_q`` is at most this false-discovery rate.

    Returns
    -------
    ``a``, ``b``, ``count``, ``count_a``, ``count_b``, ``expected`` (baskets), ``pmi`` (bits), ``npmi``, ``g2``
    (negative below chance), then the measures asked for.

    Examples
    --------
    >>> import goeswith as gw
    >>> baskets = [["tea", "teapot"], ["tea", "teapot", "mug"], ["coffee", "mug"], ["coffee"]]
    >>> gw.pairs(baskets).select("a", "b", "count", "expected", "pmi").rows()
    [('tea', 'teapot', 2, 1.0, 1.0)]
    """
    if isinstance(data, Contingency):
        if between is not None or fdr is not None:
            raise InputError("between and fdr need baskets, and this is a table of counts.")
        totals = np.concatenate([data.table.sum(axis=1), data.table.sum(axis=0)])
        return _cells(data, pair_search(totals, data.n, min_count, top, per_item, by, avoid), measures)
    dataset = as_dataset(data)
    counts = tally(dataset.column("item"), dataset.n_items)
    search = pair_search(counts, dataset.n_baskets, min_count, top, per_item, by, avoid)
    search = replace(search, sides=pair_sides(dataset, between))
    names = pair_measures(measures, search.by, fdr)
    search, discoveries = with_tests(
        search,
        names,
        fdr,
        lambda: stratify(*dataset.baskets, dataset.n_items),
        lambda every_pair: [histogram(every_pair, *dataset.baskets)],
    )
    return pair_frame(search, search.run(*dataset.baskets), dataset.ids("item"), names, discoveries)


def pair_search(
    counts: np.ndarray, n: int, min_count: int, top: int | None, per_item: int | None, by: str, avoid: bool
) -> PairSearch:
    """Check the arguments of `pairs`, and make its search from each item's count and the number of baskets."""
    return PairSearch(
        counts,
        n,
        min(check_count("min_count", min_count), n + 1),
        None if top is None else check_count("top", top),
        None if per_item is None else check_count("per_item", per_item),
        measure_name(by, ORDERS, "by"),
        check_flag("avoid", avoid),
    )


def pair_measures(
    measures: str | Iterable[str] | None, by: str, fdr: float | None = None, also: Sequence[str] = _OF_BASKETS
) -> list[str]:
    """The columns that follow the counts: the usual ones, those asked for, and those that choose and order the rows."""
    asked = measure_names(measures, also)
    return [*_USUAL, *asked, *([] if by == "count" else [by]), *([] if fdr is None else ["adjusted_q"])]


def with_tests(
    search: PairSearch,
    names: Sequence[str],
    fdr: float | None,
    strata: Callable[[], Strata],
    histograms: Callable[[PairSearch], Iterable[Histogram]],
) -> tuple[PairSearch, dict[str, FalseDiscoveries]]:
    """Make the passes over the baskets that the columns in ``names`` need before the search itself."""
    fdr = None if fdr is None else check_number("fdr", fdr, 0, 1)
    if any(_TEST_OF.get(name, name) in ADJUSTED for name in names):
        search = replace(search, strata=strata())
    discoveries = {
        q: FalseDiscoveries.of(histograms(replace(search, top=None, per_item=None, by=test)), search.possible)
        for q, test in _TEST_OF.items()
        if q in names
    }
    if fdr is not None:
        search = replace(search, log_p_limit=discoveries["adjusted_q"].limit(fdr))
    return search, discoveries


def pair_frame(
    search: PairSearch, found: Found, ids: Ids, names: Iterable[str], discoveries: Mapping[str, FalseDiscoveries] = {}
) -> pl.DataFrame:
    """The result of `pairs`, from what its search found."""
    a, b, shared, _ = found
    counts = {"count": shared.astype(np.int64), "count_a": search.counts[a], "count_b": search.counts[b]}

    def column(name: str) -> pl.Series:
        if name == "adjusted_lift":
            return pl.Series(search.adjusted_lift(a, b, shared), nan_to_null=True)
        if name in _TEST_OF.values():
            return pl.Series(np.exp(search.log_p(name, a, b, shared)))
        if name in discoveries:
            return pl.Series(discoveries[name].q_values(search.log_p(_TEST_OF[name], a, b, shared)))
        return measure_columns([name], counts["count"], counts["count_a"], counts["count_b"], search.n)[name]

    measured = {name: column(name) for name in dict.fromkeys(names)}
    return pl.DataFrame({"a": ids.take(a), "b": ids.take(b), **counts, **measured})


def _cells(table: Contingency, search: PairSearch, measures: str | Iterable[str] | None) -> pl.DataFrame:
    """Each cell as a pair. The rows are the first items, and the columns the rest."""
    names = pair_measures(measures, search.by, also=())
    if search.by in ADJUSTED:
        raise InputError(f"{search.by} needs baskets, and this is a table of counts.")
    is_row = np.arange(len(search.counts)) < len(table.rows)
    search = replace(search, sides=(is_row, ~is_row))
    a, b = np.indices(table.table.shape).reshape(2, -1)
    found = search.among(a, b + len(table.rows), table.table.ravel())
    return pair_frame(search, found, Ids(pl.Series([*table.rows, *table.columns], strict=False)), names)


def pair_sides(dataset: Dataset, between: Sequence[Any] | str | None) -> tuple[np.ndarray, np.ndarray] | None:
    """`PairSearch.sides` for the argument ``between``."""
    if between is None:
        return None
    names = list(id_list(between))
    if len(names) not in (1, 2):
        raise InputError(f'between takes one or two categories, such as ("person", "company"), not {between!r}.')
    categories = Categories(dataset)
    return categories.of_item == categories.code(names[0]), categories.of_item == categories.code(names[-1])
