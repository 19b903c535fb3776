import numpy as np
import polars as pl
import pytest

import goeswith as gw
from goeswith.data.shop import PLANTED, shop


@pytest.mark.parametrize("baskets", [1, 7, 3_000])
def test_any_size_gives_that_many_orders_with_every_role(baskets):
    data = shop(baskets)
    rows = data.rows
    assert data.n_baskets == rows["basket"].n_unique() == baskets
    assert data.n_items == rows["item"].n_unique()
    assert data.n_users == rows["user"].drop_nulls().n_unique()
    assert rows.drop("user").null_count().sum_horizontal().item() == 0
    assert not rows.select("basket", "item").is_duplicated().any()
    assert "invented" in data.origin.remarks[0]


def test_the_seed_decides():
    assert shop(200, seed=1).rows.equals(shop(200, seed=1).rows)
    assert not shop(200, seed=1).rows.equals(shop(200, seed=2).rows)


def test_orders_are_skewed_and_customers_return():
    orders = shop(5_000).rows.group_by("basket", "user", "time").len().sort("basket")
    assert orders.height == 5_000 and orders["time"].is_sorted()
    assert orders["len"].max() > 8 * orders["len"].median()
    assert orders["user"].null_count() == pytest.approx(500, rel=0.2)
    assert orders.drop_nulls().group_by("user").len()["len"].median() > 2


def test_every_planted_chance_is_met():
    baskets = [set(items) for items in shop().rows.group_by("basket").agg(pl.col("item"))["item"].to_list()]
    for antecedent, consequent, chance in PLANTED:
        follows = np.mean([consequent in basket for basket in baskets if basket.issuperset(antecedent)])
        assert chance - 0.05 < follows < chance + 0.15


@pytest.mark.parametrize("arguments", [{"baskets": 0}, {"baskets": 2.5}, {"seed": -1}])
def test_bad_arguments_are_named(arguments):
    with pytest.raises(gw.InputError, match=next(iter(arguments))):
        shop(**arguments)


def test_a_shop_too_large_for_memory_is_refused():
    with pytest.raises(gw.LimitError, match="fewer baskets"):
        shop(10**12)
