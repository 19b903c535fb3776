import polars as pl
import pytest

import goeswith as gw

BASKETS = [("ann", 0, "tea pot"), ("ann", 0, "tea"), ("ann", 20, "mug"), ("bob", 20, "mug"), (None, 20, "gin")]
ORDERS = pl.DataFrame(
    [(basket, user, day, item) for basket, (user, day, items) in enumerate(BASKETS) for item in items.split()],
    {"basket": int, "user": str, "time": pl.Date, "item": str},
    orient="row",
)


def scores(lists):
    return dict(lists.filter(source="model").select("item", "score").rows())


def test_popularity_is_the_share_of_baskets_with_guests_counted():
    assert scores(gw.Popular().fit(ORDERS).recommend("bob")) == pytest.approx({"tea": 0.4, "gin": 0.2, "pot": 0.2})


def test_old_baskets_fade_from_popularity():
    lists = gw.Popular(half_life=10).fit(ORDERS).recommend("bob")
    assert scores(lists) == pytest.approx({"gin": 1 / 3.5, "tea": 0.5 / 3.5, "pot": 0.25 / 3.5})


def test_buy_again_counts_baskets_and_breaks_ties_by_sales():
    lists = gw.BuyAgain().fit(ORDERS).recommend("ann", repeats=True)
    assert lists["item"].to_list() == ["tea", "mug", "pot", "gin"]
    assert scores(lists) == pytest.approx({"tea": 2, "mug": 1, "pot": 1}, rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"half_life": 10}, {"mug": 1, "tea": 0.5, "pot": 0.25}),
        ({"loyalty_power": 1}, {"tea": 2 * 6 / 5, "mug": 1, "pot": 1}),
        ({"popularity_power": 1, "trend": 10}, {"mug": 1, "tea": 2 * 0.55 / 2.05, "pot": 0.3 / 2.05}),
    ],
)
def test_buy_again_settings(settings, expected):
    lists = gw.BuyAgain(**settings).fit(ORDERS).recommend("ann", repeats=True)
    assert scores(lists) == pytest.approx(expected, rel=1e-3)


def test_buy_again_without_repeats_says_that_it_fell_back():
    assert set(gw.BuyAgain().fit(ORDERS).recommend()["source"]) == {"popular"}


def test_the_reason_to_buy_again_is_the_item_itself():
    assert gw.BuyAgain().fit(ORDERS).explain("tea", user="ann").rows() == [("tea", 2)]


def test_a_half_life_needs_times():
    with pytest.raises(gw.InputError, match="time"):
        gw.Popular(half_life=7).fit([["tea"]])
