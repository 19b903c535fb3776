import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import goeswith as gw
from goeswith.mining import search
from tests.mining import oracle

KINDS = ["all", "closed", "maximal", "generators"]


@pytest.mark.parametrize("kind", KINDS)
@given(oracle.small_baskets, st.integers(1, 4), st.sampled_from([None, 1, 2, 3]))
def test_agrees_with_brute_force(kind, baskets, min_count, max_size):
    expected = oracle.itemsets(baskets, min_count, kind)
    found = gw.itemsets(baskets, min_count=min_count, kind=kind, max_size=max_size)
    assert oracle.as_itemsets(found) == {items: n for items, n in expected.items() if len(items) <= (max_size or 99)}
    assert found["count"].is_sorted(descending=True)
    assert all(items == sorted(items) for items in found["items"].to_list())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n_baskets", "n_items", "size", "min_count"),
    [(3000, 12, 6, 40), (6000, 9, 5, 1), (2500, 1500, 6, 2), (500, 200, 6, 1)],
    ids=["dense", "heavy-weights", "sparse", "singletons"],
)
def test_agrees_on_data_large_enough_for_every_strategy(kind, n_baskets, n_items, size, min_count):
    random = np.random.default_rng(0)
    baskets = [sorted({0, 1, *(n_items * random.random(size - 2) ** 2).astype(int).tolist()}) for _ in range(n_baskets)]
    baskets = [basket[random.integers(3) :] or [0] for basket in baskets]
    found = gw.itemsets(baskets, min_count=min_count, kind=kind)
    assert oracle.as_itemsets(found) == oracle.itemsets(baskets, min_count, kind)


@pytest.mark.parametrize("kind", KINDS)
@given(oracle.small_baskets, st.integers(1, 40), st.integers(1, 3), st.sampled_from([3, 99]))
def test_top_is_the_start_of_the_full_ranking(kind, baskets, top, min_size, max_size):
    expected = [(-n, len(items), sorted(items)) for items, n in oracle.itemsets(baskets, 1, kind).items()]
    expected = sorted(entry for entry in expected if min_size <= entry[1] <= max_size)[:top]
    threshold = {"min_count": 1} if kind == "maximal" else {}
    found = gw.itemsets(baskets, top=top, kind=kind, min_size=min_size, max_size=max_size, **threshold)
    assert found.select("items", "count").rows() == [(items, -n) for n, _, items in expected]


@pytest.mark.parametrize("kind", KINDS)
@given(oracle.small_baskets, st.data())
def test_constraints(kind, baskets, data):
    items = sorted(set().union(*baskets))
    containing = data.draw(st.sets(st.sampled_from(items), max_size=2))
    exclude = data.draw(st.sets(st.sampled_from(items), max_size=2)) - containing
    expected = oracle.itemsets([set(basket) - exclude for basket in baskets], 2, kind)
    found = gw.itemsets(baskets, min_count=2, kind=kind, containing=containing, exclude=exclude)
    assert oracle.as_itemsets(found) == {itemset: n for itemset, n in expected.items() if containing <= itemset}


def test_a_support_on_the_boundary_passes():
    found = gw.itemsets([["a", "b"]] * 7 + [["c"]] * 18, min_support=0.28)
    assert sorted(found["items"].to_list()) == [["a"], ["a", "b"], ["b"], ["c"]]


def test_nothing_frequent_gives_the_usual_columns():
    found = gw.itemsets([["a"], ["b"]], min_support=0.9)
    assert found.is_empty()
    assert found.schema == gw.itemsets([["a"], ["b"]], min_count=1).schema


def test_there_is_no_hidden_cap_on_length():
    assert gw.itemsets([range(11)] * 2, min_count=2).height == 2047


def test_an_item_in_every_basket_is_reported():
    assert gw.itemsets([["a", "b"], ["a", "b"], ["a", "c"]], min_count=3).rows() == [(["a"], 3, 1.0)]


def test_one_long_basket():
    with pytest.raises(gw.LimitError, match=r"max_size.*top.*closed"):
        gw.itemsets([range(40)], min_count=1)
    assert gw.itemsets([range(40)], min_count=1, kind="closed")["items"].to_list() == [list(range(40))]
    assert gw.itemsets([range(40)], top=45)["items"].list.len().to_list() == [1] * 40 + [2] * 5
    assert gw.itemsets([range(2000)], min_count=1, max_size=2).height == 2000 + 2000 * 1999 // 2


def test_a_million_different_items(monkeypatch):
    monkeypatch.setenv("GOESWITH_MEMORY_MB", "100")
    assert gw.itemsets([[item] for item in range(1_000_000)], min_count=1).height == 1_000_000


def test_a_search_that_outgrows_its_space_is_repeated(monkeypatch):
    baskets = (np.random.default_rng(0).random((200, 8)) * 16).astype(int).tolist()
    expected = gw.itemsets(baskets, min_count=2)
    monkeypatch.setattr(search, "_RECORD_WORDS", 64)
    assert gw.itemsets(baskets, min_count=2).equals(expected)


@pytest.mark.parametrize("dtype", [pl.Int16, pl.UInt64, pl.String])
@pytest.mark.parametrize("n_items", [3, 255, 256, 257, 65_535, 65_536])
def test_ids_keep_their_type(dtype, n_items):
    items = pl.Series(np.arange(min(n_items, 30_000) if dtype == pl.Int16 else n_items)).cast(dtype)
    found = gw.itemsets(pl.DataFrame({"basket": np.arange(len(items)), "item": items}), min_count=1)["items"]
    assert found.dtype.inner == (pl.Enum if dtype == pl.String else dtype)
    assert sorted(found.list.first().to_list()) == sorted(items)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "threshold"),
        ({"min_count": 1, "min_support": 0.5}, "not both"),
        ({"min_support": 5}, "at most 1, not 5"),
        ({"min_count": 0.5}, "whole number"),
        ({"min_count": 1, "kind": "open"}, "closed"),
        ({"top": 3, "kind": "maximal"}, "depends on the threshold"),
        ({"min_count": 1, "containing": "taepot"}, "Did you mean 'teapot'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(gw.InputError, match=message):
        gw.itemsets([["teapot"]], **arguments)
