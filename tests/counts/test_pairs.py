import itertools
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import goeswith as gw
from goeswith.core.sparse import tally
from goeswith.counts import search
from goeswith.counts.pairs import pair_search
from goeswith.counts.search import ORDERS

COLUMNS = ["a", "b", "count", "count_a", "count_b", "expected", "pmi", "npmi", "g2"]


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    """Make even small data take several waves, so that the pruning is at work."""
    monkeypatch.setattr(search, "_FIRST_TASK", 16)


@pytest.fixture(scope="module")
def table():
    """Skewed baskets by items, with an item in every basket, one in most, and some attraction and avoidance."""
    random = np.random.default_rng(0)
    table = random.random((300, 60)) < random.permutation(0.6 / np.arange(1, 61)) * random.choice([0.5, 2], (300, 1))
    table[:, 7], table[:, 8], table[:, 9] = True, random.random(300) < 0.9, random.random(300) < 0.3
    table[:, 10] = ~table[:, 9] & (random.random(300) < 0.5)
    table[:, 20:24] |= table[:, 30:34]
    table[:, 25] = table[:, 26]
    table[np.arange(60), np.arange(60)] = True
    return table


@pytest.fixture(scope="module")
def data(table):
    baskets, items = np.random.default_rng(1).permutation(np.argwhere(table)).T
    return gw.read(pl.DataFrame({"basket": baskets, "item": items, "category": np.array(list("xyz"))[items % 3]}))


def counted(frame):
    assert not frame.select("a", "b").is_duplicated().any()
    return {(a, b): counts for a, b, *counts in frame.select(COLUMNS[:5]).rows()}


def by_brute_force(table, candidates, keep):
    shared = table.T.astype(int) @ table
    every = {(a, b): [shared[a, b], shared[a, a], shared[b, b]] for a, b in candidates}
    return {pair: counts for pair, counts in every.items() if keep(*counts)}


@pytest.mark.parametrize("min_count", [1, 2, 9])
def test_each_pair_is_counted_once(data, table, min_count):
    found = gw.pairs(data, min_count=min_count)
    assert found.columns == COLUMNS
    assert found["g2"].is_sorted(descending=True)
    assert counted(found) == by_brute_force(table, itertools.combinations(range(60), 2), lambda c, *_: c >= min_count)


def test_between_keeps_the_sides_and_the_totals_of_all_baskets(data, table):
    across = by_brute_force(table, itertools.product(range(2, 60, 3), range(0, 60, 3)), lambda count, *_: count)
    assert counted(gw.pairs(data, between=("z", "x"), min_count=1)) == across
    within = gw.pairs(data).filter(pl.col("a") % 3 == 1, pl.col("b") % 3 == 1)
    assert_frame_equal(gw.pairs(data, between="y"), within)
    assert_frame_equal(gw.pairs(data, between=["y", "y"]), within)


def test_avoidance_includes_pairs_that_never_meet(data, table):
    found = gw.pairs(data, avoid=True, measures="fisher_p")
    every = itertools.combinations(range(60), 2)
    assert counted(found) == by_brute_force(table, every, lambda c, a, b: a * b >= 2 * 300 and c * 300 < a * b)
    assert found.row(0)[:2] == (9, 10)
    assert found["g2"].is_sorted()
    assert set(found.filter(count=0).select("pmi", "npmi").rows()) == {(None, -1)}
    lower_tail = stats.hypergeom.cdf(found["count"], 300, found["count_a"], found["count_b"])
    np.testing.assert_allclose(found["fisher_p"], lower_tail)


@pytest.mark.parametrize("by", ORDERS)
@pytest.mark.parametrize("options", [{}, {"between": ("x", "y")}, {"avoid": True}], ids=str)
def test_pruning_changes_nothing(data, by, options):
    def pairs(**limits):
        return gw.pairs(data, min_count=1, by=by, **options, **limits)

    every, every_partner = pairs(), pairs(per_item=10**9)
    assert len(every_partner) == len(every) * (1 if "between" in options else 2)
    for limit in (1, 4, 50):
        assert_frame_equal(pairs(top=limit), every.head(limit))
        assert_frame_equal(pairs(per_item=limit), every_partner.filter(pl.int_range(pl.len()).over("a") < limit))


@pytest.mark.parametrize("by", ["count", "adjusted_lift", "pmi", "npmi", "jaccard", "phi", "odds_ratio", "fisher_p"])
def test_the_order_follows_the_column(data, by):
    column = gw.pairs(data, by=by)[by].drop_nulls().to_numpy()
    assert (np.diff(-column if by == "fisher_p" else column) <= 1e-12).all()


def test_top_and_per_item_together(data):
    lists = gw.pairs(data, per_item=2)
    assert lists["a"].is_sorted()
    assert sorted(gw.pairs(data, per_item=2, top=15)["g2"]) == sorted(lists["g2"])[-15:]


@pytest.mark.parametrize("limits", [{}, {"top": 20}, {"per_item": 3}, {"per_item": 3, "top": 20}], ids=str)
@pytest.mark.parametrize("avoid", [False, True])
def test_shards_give_exactly_the_whole(data, table, limits, avoid):
    whole = pair_search(tally(data.column("item"), 60), 300, 1, limits.get("top"), limits.get("per_item"), "g2", False)
    whole, matrix, shares = replace(whole, avoid=avoid), data.matrix(), []
    for shard in range(12):
        owned = np.arange(60) % 12 == shard
        baskets = matrix.take(np.flatnonzero(table[:, owned].any(axis=1)))
        shares.append(pickle.loads(pickle.dumps(whole)).run(baskets.offsets, baskets.columns, owned))
    np.testing.assert_array_equal(whole.merge(shares), whole.run(*data.baskets))


def test_threads_change_nothing(data, threads):
    threads(1)
    alone = gw.pairs(data, top=40, by="lift")
    threads(3)
    assert_frame_equal(gw.pairs(data, top=40, by="lift"), alone, check_exact=True)


@pytest.mark.parametrize("test", ["fisher", "adjusted"])
def test_false_discovery_control_counts_every_possible_pair(data, test):
    names = [f"{test}_p", f"{test}_q"]
    every = gw.pairs(data, min_count=1, measures=names)
    exact = stats.false_discovery_control([*every[names[0]], *[1] * (60 * 59 // 2 - len(every))])[: len(every)]
    ratio = every[names[1]].to_numpy() / exact
    assert 1 - 1e-9 < ratio.min() <= ratio.max() < 1.001
    assert_frame_equal(gw.pairs(data, min_count=1, measures=names, top=3), every.head(3))


def test_the_false_discovery_rate_filters_before_the_limits(data):
    kept = gw.pairs(data, by="count", measures="adjusted_q").filter(pl.col("adjusted_q") <= 0.2)
    assert 1 < len(kept) < 10
    assert_frame_equal(gw.pairs(data, by="count", fdr=0.2), kept)
    assert_frame_equal(gw.pairs(data, by="count", fdr=0.2, top=1), kept.head(1))
    assert set(gw.pairs(data, by="count", fdr=0.2, per_item=1)["a"]) == {*kept["a"], *kept["b"]}
    assert gw.pairs(data, avoid=True, fdr=0.01).select("a", "b").rows() == [(9, 10)]


def test_the_adjusted_measures_see_through_basket_size():
    random = np.random.default_rng(0)
    baskets = [random.choice(50, size, replace=False).tolist() for size in [2] * 3000 + [30] * 300]
    found = gw.pairs(baskets, measures=["lift", "adjusted_lift", "fisher_q"])
    assert found["lift"].median() > 3
    assert found["fisher_q"].max() < 0.05
    assert found["adjusted_lift"].median() == pytest.approx(1, abs=0.06)
    assert gw.pairs([*baskets, *[[3, 4]] * 100], fdr=0.05).select("a", "b").rows() == [(3, 4)]


def test_pairs_seen_once_do_not_lead():
    baskets = [["one-off", "fluke"]] + [["tea", "milk"]] * 3 + [["tea"], ["milk"]] * 4 + [["bread"]] * 20
    assert gw.pairs(baskets)["a"].to_list() == ["milk"]


def test_two_items_in_every_basket():
    found = gw.pairs([["a", "b"]] * 5, measures="all").row(0, named=True)
    assert (found["pmi"], found["npmi"], found["g2"], found["phi"], found["fisher_p"]) == (0, 1, 0, None, 1)


@pytest.mark.parametrize("options", [{}, {"top": 1}, {"per_item": 1}, {"avoid": True}, {"fdr": 0.05}], ids=str)
def test_no_pairs_gives_the_usual_columns(options):
    empty = gw.pairs([["a"], ["b"]], **options)
    assert empty.is_empty()
    assert empty.schema == gw.pairs([["a", "b"]] * 2, **options).schema


@pytest.mark.parametrize("limits", [{"top": 10}, {"per_item": 2}], ids=str)
def test_memory_does_not_follow_the_pairs(monkeypatch, threads, limits):
    threads(1)
    monkeypatch.setattr(search, "_LARGEST_TASK", 1 << 14)
    data = gw.read([list(range(2000))] * 2 + [[0]])
    gw.pairs([[0, 1]] * 2, **limits)
    tracemalloc.start()
    gw.pairs(data, **limits)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (2000 * 1999 // 2)


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setenv("GOESWITH_MEMORY_MB", "50")
    with pytest.raises(gw.LimitError, match="Set top or per_item"):
        gw.pairs([list(range(50_000))], min_count=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"between": ("x", "w")}, "no category 'w'. Its categories are x, y, z"),
        ({"between": ("x", "y", "z")}, "one or two categories"),
        ({"by": "confidence"}, "by cannot be 'confidence'"),
        ({"measures": ["pmii"]}, "Did you mean 'pmi'"),
        ({"top": 0}, "top must be"),
        ({"per_item": 1.5}, "per_item must be"),
        ({"min_count": 0}, "min_count must be"),
        ({"fdr": 5}, "fdr must be"),
    ],
)
def test_bad_arguments(data, arguments, message):
    with pytest.raises(gw.InputError, match=message):
        gw.pairs(data, **arguments)


def test_the_cells_of_a_table_are_ranked_as_its_observations_would_be():
    cells = {("tea", "milk"): 20, ("tea", "lemon"): 30, ("coffee", "milk"): 35, ("coffee", "lemon"): 0}
    table = gw.Contingency([[20, 30], [35, 0]], ["tea", "coffee"], ["milk", "lemon"])
    observed = [pair for pair, count in cells.items() for _ in range(count)]
    rows = [(basket, *named) for basket, pair in enumerate(observed) for named in zip(pair, "xy", strict=True)]
    data = gw.read(pl.DataFrame(rows, ["basket", "item", "category"], orient="row"))
    for options in ({"measures": "fisher_p"}, {"avoid": True}, {"top": 1, "by": "pmi"}):
        assert_frame_equal(gw.pairs(table, **options), gw.pairs(data, ("x", "y"), **options))


def test_between_needs_categories():
    with pytest.raises(gw.InputError, match="no categories"):
        gw.pairs([["a", "b"]], between=("x", "y"))


def test_retail_agrees_with_scipy(real_data):
    baskets = [line.split() for line in (real_data / "baskets/retail.dat").read_text().splitlines()]
    data = gw.read(baskets)
    matrix = data.matrix().to_scipy()
    shared = (matrix.T @ matrix).tocoo()
    a, b, both = (column[shared.row < shared.col] for column in (shared.row, shared.col, shared.data))
    counts = shared.diagonal().astype(float)
    cosine = (both / np.sqrt(counts[a] * counts[b]))[both >= 5]
    np.testing.assert_allclose(gw.pairs(data, min_count=5, top=100, by="cosine")["cosine"], np.sort(cosine)[:-101:-1])
