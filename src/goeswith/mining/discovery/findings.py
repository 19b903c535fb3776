"""From a dataset to its findings: hold baskets out, propose, test, choose."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_count, check_number
from goeswith.core.fork import fork_safe
from goeswith.core.progress import note
from goeswith.core.sparse import offsets_of
from goeswith.data.dataset import Dataset
from goeswith.data.id_lists import list_column, stored_ids
from goeswith.data.reading import as_dataset
from goeswith.data.splits import held_out_baskets
from goeswith.measures.significance import adjust
from goeswith.mining.discovery.breadth import Breadth
from goeswith.mining.discovery.curation import Choice, curate
from goeswith.mining.discovery.evidence import Evidence, weigh
from goeswith.mining.discovery.period import Period
from goeswith.mining.discovery.products import Variants, fees, typical
from goeswith.mining.discovery.search import propose
from goeswith.mining.rules import rule_frame
from goeswith.mining.validation import validation_columns

FALSE_DISCOVERY_RATE = 0.05
# Data is thin if it holds out fewer baskets of two or more items than this, unless plenty of rules hold even so.
_THIN, _PLENTY = 200, 20
_MOST_LEADS = 5


@dataclass(frozen=True)
class Discovery:
    """The findings of `discover`, with what a reader needs to judge them."""

    data: Dataset
    """What was studied: of ratings, the favourable ones."""
    findings: pl.DataFrame
    leads: pl.DataFrame
    """Where the data is thin, rules that point the right way in the held-out baskets without being confirmed."""
    held_out: np.ndarray
    """Whether each basket was held out."""
    by_time: bool
    """Whether the held-out baskets are the newest, and not a random draw."""
    min_rating: float | None
    fees: np.ndarray
    """Whether each item was left out as postage or a fee."""
    earlier: Evidence
    """Of every rule that was tested, as are ``later`` and ``held``."""
    later: Evidence
    held: np.ndarray
    thin: bool

    def remarks(self) -> list[str]:
        """What was done and what came of it, in sentences."""
        unit = "baskets" if self.data.has("basket") else "users"
        n_later, left_out = np.count_nonzero(self.held_out), self.data.item_names()[np.flatnonzero(self.fees)].to_list()
        sentences = []
        if self.min_rating is not None:
            sentences.append(f"Only favourable ratings count: those of at least {self.min_rating:g}.")
        if left_out:
            names = ", ".join(map(repr, left_out[:10])) + (" and others" if len(left_out) > 10 else "")
            sentences.append(f"Left out as postage or fees: {names}.")
        sentences.append(
            f"Searched {len(self.held_out) - n_later:,} {unit}, and held out "
            f"{'the newest' if self.by_time else 'a random'} {n_later:,}. "
            f"Rules tested on those: {len(self.held):,}. Rules that held: {np.count_nonzero(self.held):,}."
        )
        if self.thin:
            confirmable = "any but the strongest rules" if self.findings.height else "any rule"
            sentences.append(f"The data is too thin to confirm {confirmable}. More {unit} may show more.")
        elif not self.findings.height:
            sentences.append("Nothing goes together more than the size of baskets explains.")
        return sentences


@fork_safe
def discover(data: Any, top: int = 50, seed: int = 0, *, min_rating: float | None = None) -> pl.DataFrame:
    """The ``top`` rules worth acting on, with no thresholds to guess.

    The older four fifths of the baskets are searched. A rule is kept if it holds in the newest fifth, or without dates
    in a random fifth drawn by ``seed``, beyond what the size of baskets explains. Each item of an antecedent must raise
    the confidence. A rule and its mirror are one finding, no cluster of products gets more than a few, and postage and
    fees are left out. Of ratings, those of at least ``min_rating`` count: by default, those above the middle of the
    scale. The held-out test follows Webb (2007), "Discovering significant patterns".

    The columns of `rules` describe the searched baskets. Those of `validate` describe the held-out ones, as do these:

    - ``test_expected``, ``adjusted_lift``: the count that basket size alone explains, and ``test_count`` over it.
    - ``p_value``: adjusted for the number of rules tested, to a false discovery rate. It is at most 0.05.
    - ``kind``: ``variant`` for one product in two colours, sizes or designs, and otherwise ``cross-sell``.
    - ``value``: the baskets beyond those expected. With prices, what the consequent took in them. It orders the rows.
    - ``group``: findings about the same cluster of products share a number.

    >>> import goeswith as gw
    >>> gw.discover(gw.datasets.shop(baskets=2_000), top=5)["adjusted_lift"].min() > 1
    True
    """
    discovery = investigate(as_dataset(data), top, seed, min_rating)
    for sentence in discovery.remarks():
        note(sentence)
    return discovery.findings


def investigate(data: Dataset, top: int = 50, seed: int = 0, min_rating: float | None = None) -> Discovery:
    """`discover`, with the whole account of it."""
    top, seed = check_count("top", top), check_count("seed", seed, least=0)
    data, min_rating = _favourable(data, min_rating)
    held_out, by_time = _hold_out(data, seed)
    is_fee = fees(data)
    searched, unseen = Period.of(data, ~held_out, ~is_fee), Period.of(data, held_out, ~is_fee)
    rules = propose(searched)
    earlier, later = weigh(searched, rules), weigh(unseen, rules)
    later = later._replace(p_value=adjust(later.p_value, "fdr"))
    held = later.matters & (later.p_value <= FALSE_DISCOVERY_RATE)
    prices, takings = _money(data, held_out)
    values = later.extra * takings[rules[:, 2]]
    alike, is_broad = Variants(data, prices).alike, Breadth(data, held_out, unseen).is_broad

    def choose(allowed: np.ndarray, most: int) -> pl.DataFrame:
        ranked = np.flatnonzero(allowed)[np.argsort(-values[allowed], kind="stable")]
        choices = curate(searched, rules[ranked], earlier.take(ranked), most, alike, is_broad)
        chosen = ranked[[choice.rule for choice in choices]]
        periods = (searched, earlier.take(chosen)), (unseen, later.take(chosen))
        return _frame(data, rules[chosen], *periods, values[chosen], choices)

    thin = bool(np.count_nonzero(unseen.by_basket.row_sizes() >= 2) < _THIN and np.count_nonzero(held) < _PLENTY)
    findings, leads = choose(held, top), choose(later.matters & ~held & thin, _MOST_LEADS)
    return Discovery(data, findings, leads, held_out, by_time, min_rating, is_fee, earlier, later, held, thin)


def _favourable(data: Dataset, min_rating: float | None) -> tuple[Dataset, float | None]:
    if not len(data):
        raise InputError("The data has no rows.")
    if not data.has("rating"):
        if min_rating is not None:
            raise InputError("min_rating needs ratings, and the data has none. Name their column with rating=.")
        return data, None
    ratings = data.column("rating")
    highest = float(np.nanmax(ratings))
    if min_rating is None:
        # A scale starts at 1 or below, even where the low ratings were filtered out beforehand.
        middle = (min(np.nanmin(ratings), 1) + highest) / 2
        min_rating = ratings[ratings > middle].min(initial=highest)
    min_rating = check_number("min_rating", min_rating, most=highest)
    return data.without(~(ratings >= min_rating), f"rated below {min_rating:g}"), min_rating


def _hold_out(data: Dataset, seed: int) -> tuple[np.ndarray, bool]:
    """Dates decide, unless most rows have none or all have the same."""
    times = data.column("time") if data.has("time") else np.empty(0, "datetime64[us]")
    times = times[~np.isnat(times)]
    by_time = bool(2 * len(times) > len(data) and times.min() < times.max())
    return held_out_baskets(data, by_time, seed=seed), by_time


def _money(data: Dataset, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each item's usual price, and what a line of it usually takes, of late. Without prices, NaN and 1."""
    if not data.has("price"):
        return np.full(data.n_items, np.nan), np.ones(data.n_items)
    rows = np.flatnonzero(held_out[data.column("basket")])
    items, prices = data.column("item")[rows], data.column("price")[rows]
    quantities = np.nan_to_num(data.column("quantity")[rows], nan=1.0) if data.has("quantity") else 1.0
    takings = typical(items, prices * quantities, data.n_items)
    known = ~np.isnan(takings)
    return typical(items, prices, data.n_items), np.where(
        known, takings, np.median(takings[known]) if known.any() else 1
    )


def _frame(
    data: Dataset,
    rules: np.ndarray,
    searched: tuple[Period, Evidence],
    unseen: tuple[Period, Evidence],
    values: np.ndarray,
    choices: list[Choice],
) -> pl.DataFrame:
    ids, distinct = data.ids("item"), np.column_stack([np.ones(len(rules), np.bool_), rules[:, 0] != rules[:, 1]])
    stored = stored_ids(ids)[rules]
    earlier, later = (
        np.array([evidence.both, evidence.antecedent_count, period.by_item.row_sizes()[rules[:, 2]]])
        for period, evidence in (searched, unseen)
    )
    antecedents = list_column(ids, offsets_of(distinct.sum(axis=1)), stored[:, :2][distinct])
    consequents = list_column(ids, np.arange(len(rules) + 1), stored[:, 2].copy())
    columns = {
        **validation_columns(later, unseen[0].by_basket.n_rows),
        "test_expected": unseen[1].expected,
        "adjusted_lift": unseen[1].both / unseen[1].expected,
        "p_value": unseen[1].p_value,
        "kind": pl.Series(["variant" if choice.variant else "cross-sell" for choice in choices], dtype=pl.String),
        "value": values,
        "group": np.array([choice.group + 1 for choice in choices], np.int64),
    }
    return rule_frame(antecedents, consequents, earlier, searched[0].by_basket.n_rows).hstack(pl.DataFrame(columns))
