import datetime as dt
import logging
from collections import Counter

import numpy as np
import polars as pl
import pytest

import goeswith as gw
from goeswith.data.shop import PLANTED, shop
from goeswith.mining.discovery import investigate
from goeswith.mining.discovery.breadth import Breadth
from goeswith.mining.discovery.period import Period

SIZES = {
    "small": lambda random, n: 1 + random.poisson(1.5, n),
    "heavy-tailed": lambda random, n: 1 + 2 * random.pareto(1.1, n),
    "wholesale": lambda random, n: np.where(random.random(n) < 0.05, 150, 2),
    "fixed": lambda random, n: np.full(n, 5),
}


def noise(n=4_000, n_items=60, seed=0, sizes="small", skew=0.5):
    """Baskets of items named n0, n1 and so on, which have nothing to do with each other."""
    random = np.random.default_rng(seed)
    weights = 1 / np.arange(1, n_items + 1) ** skew
    counts = SIZES[sizes](random, n).astype(int).clip(1, 3 * n_items)
    items = random.choice(n_items, counts.sum(), p=weights / weights.sum())
    return [{f"n{item}" for item in basket} for basket in np.split(items, np.cumsum(counts)[:-1])]


def plant(baskets, items, chance, given=()):
    random = np.random.default_rng([*"".join([*items, *given]).encode(), len(baskets)])
    for basket in baskets:
        if basket.issuperset(given) and random.random() < chance:
            basket.update(items)
    return baskets


def orders(baskets, **columns):
    """The baskets as rows, an hour apart. Each of ``columns`` is a function of the basket's number and the item."""
    start = dt.datetime(2025, 1, 1)
    rows = [
        {"basket": number, "item": item, "time": start + dt.timedelta(hours=number)}
        | {role: value(number, item) for role, value in columns.items()}
        for number, basket in enumerate(baskets)
        for item in sorted(basket)
    ]
    return gw.read(pl.DataFrame(rows))


def itemsets(findings):
    return [frozenset(left + right) for left, right in findings.select("antecedent", "consequent").rows()]


def shuffled(data, seed):
    return data.rows.select("basket", pl.col("item").shuffle(seed), "time")


@pytest.fixture(scope="module")
def sample():
    return shop()


@pytest.fixture(scope="module")
def retail(real_data):
    return gw.read(real_data / "online_retail.csv.gz")


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize(("n", "n_items", "seeds"), [(40, 5, 5), (300, 15, 5), (3_000, 150, 2), (10_000, 8, 1)])
def test_nothing_is_found_in_noise(n, n_items, seeds, sizes):
    for seed in range(seeds):
        assert gw.discover(noise(n, n_items, seed, sizes, skew=1.3 * (seed % 2 == 0))).is_empty()


def test_nothing_is_found_in_the_shuffled_shop(sample, caplog):
    with caplog.at_level(logging.INFO, "goeswith"):
        assert all(gw.discover(shuffled(sample, seed)).is_empty() for seed in range(3))
    assert "Nothing goes together" in caplog.text


def test_everything_planted_in_the_shop_is_found(sample):
    findings = gw.discover(sample)
    found = itemsets(findings)
    assert {frozenset((*antecedent, consequent)) for antecedent, consequent, _ in PLANTED} <= set(found)
    assert len(set(found)) == len(found)
    longer = findings.filter(pl.col("antecedent").list.len() > 1).select("antecedent", "consequent").rows()
    assert sorted(longer) == [(["gin", "vermouth"], ["bitter-aperitivo"]), (["passata", "spaghetti"], ["parmesan"])]
    assert set(itemsets(findings.filter(kind="variant"))) == {
        frozenset({"blue-mug", "green-mug"}),
        frozenset({"lavender-candle", "cedar-candle"}),
    }


def test_the_columns_agree_with_a_recount_of_the_same_split(sample):
    findings = gw.discover(sample)
    train, test = gw.split(sample, by="time")
    recounted = gw.validate(findings.select("antecedent", "consequent"), test)
    assert findings.select(recounted.columns).equals(recounted)
    earlier = gw.validate(findings.select("antecedent", "consequent"), train)
    assert findings["count"].to_list() == earlier["test_count"].to_list()
    assert findings["lift"].to_list() == pytest.approx(earlier["test_lift"].to_list())
    assert findings["value"].is_sorted(descending=True)
    assert findings["p_value"].max() <= 0.05 and findings["adjusted_lift"].min() > 1


def test_the_thread_count_changes_nothing(sample, threads):
    threads(1)
    alone = gw.discover(sample, top=10)
    threads(3)
    assert alone.height == 10 and gw.discover(sample, top=10).equals(alone)


def test_an_item_that_adds_nothing_is_not_in_an_antecedent():
    baskets = noise(20_000)
    for items, chance, given in (("a", 0.1, ""), ("b", 0.05, ""), ("c", 0.05, ""), ("b", 0.6, "a"), ("c", 0.6, "a")):
        plant(baskets, items, chance, given)
    assert set(itemsets(gw.discover(baskets))) == {frozenset("ab"), frozenset("ac")}


def test_a_consequent_that_takes_two_rare_items_is_found_as_one_rule():
    baskets = noise(20_000, 300)
    for items, chance, given in (("a", 0.06, ""), ("b", 0.06, ""), ("c", 0.08, ""), ("c", 0.85, "ab")):
        plant(baskets, items, chance, given)
    assert gw.discover(baskets).select("antecedent", "consequent").rows() == [(["a", "b"], ["c"])]


def test_a_rule_that_has_ended_is_not_kept():
    baskets = plant(plant(noise(), "a", 0.08), "b", 0.08)
    plant(baskets[:3_200], "b", 0.8, given="a")
    discovery = investigate(orders(baskets))
    assert discovery.held.tolist() == [False] and discovery.findings.is_empty()


def test_one_cluster_does_not_fill_the_list():
    baskets = plant(noise(8_000, sizes="heavy-tailed"), ["trigger"], 0.15)
    cluster = [f"range{number}" for number in range(40)]
    for item in cluster:
        plant(baskets, [item], 0.12, given=["trigger"])
    pairs = {frozenset({f"left{number}", f"right{number}"}) for number in range(8)}
    for pair in pairs:
        plant(baskets, sorted(pair), 0.012)
    found = itemsets(gw.discover(baskets))
    assert pairs <= set(found) and 1 <= len(set(found) - pairs) <= 4


def test_money_ranks_where_there_are_prices_and_postage_is_left_out():
    baskets = plant(plant(plant(noise(), "ab", 0.1), "cd", 0.03), ["Postage"], 0.9, given="a")
    assert itemsets(gw.discover(orders(baskets))) == [frozenset("ab"), frozenset("cd")]
    priced = gw.discover(orders(baskets, price=lambda _, item: 100.0 if item in "cd" else 1.0))
    assert itemsets(priced) == [frozenset("cd"), frozenset("ab")]
    assert priced["value"][0] == pytest.approx(100 * (priced["test_count"][0] - priced["test_expected"][0]))


def test_one_customers_standing_order_is_no_finding():
    baskets = noise()
    plant(baskets[::40], "ab", 1)
    assert itemsets(gw.discover(orders(baskets, user=lambda number, _: number % 997))) == [frozenset("ab")]
    assert gw.discover(orders(baskets, user=lambda number, _: number % 997 if number % 40 else -5)).is_empty()
    assert itemsets(gw.discover(orders(baskets, user=lambda *_: "walk-in"))) == [frozenset("ab")]


def test_three_items_of_a_long_list_are_not_a_broad_rule():
    baskets = plant(plant(noise(), "abc", 0.02), "GHIJKLMNOPQRSTUVWXYZ", 0.02)
    data = gw.read(baskets)
    every = np.ones(data.n_baskets, bool)
    breadth = Breadth(data, every, Period.of(data, every, np.ones(data.n_items, bool)))
    verdicts = [breadth.is_broad(data.ids("item").codes(list(items)).tolist()) for items in ("abc", "XY", "XYZ")]
    assert verdicts == [True, True, False]


def test_a_cross_sell_is_not_repeated_in_each_colour():
    baskets = plant(plant(noise(), ["red cup", "cake stand"], 0.04), ["blue cup", "cake stand"], 0.02)
    assert itemsets(gw.discover(baskets)) == [frozenset({"red cup", "cake stand"})]


def test_a_cafe_with_300_orders_is_served():
    found = Counter()
    for seed in range(20):
        found.update(itemsets(gw.discover(orders(plant(noise(300, 18, seed, skew=0.8), ["n9"], 0.7, ["n2"])))))
    assert found.keys() == {frozenset({"n2", "n9"})} and found.total() >= 17


@pytest.mark.parametrize(
    "baskets", [[["a"]], [["a", "b"]] * 3, [["a"], ["b"]] * 50, [["a", "b"]] * 100, [["Postage"]] * 9]
)
def test_tiny_and_degenerate_data_gets_the_usual_columns_and_a_plain_answer(baskets, sample, caplog):
    with caplog.at_level(logging.INFO, "goeswith"):
        findings = gw.discover(baskets)
    assert findings.is_empty() and "too thin" in caplog.text
    usual = gw.discover(shop(300))
    assert findings.columns == usual.columns and findings.dtypes[2:] == usual.dtypes[2:]


def test_dates_that_are_all_the_same_give_a_random_fifth():
    assert not investigate(orders(noise(100), time=lambda *_: dt.datetime(2025, 1, 1))).by_time


def test_only_favourable_ratings_count(caplog):
    baskets = plant(plant(noise(), "ab", 0.1), "cd", 0.1)
    rows = orders(baskets, rating=lambda number, item: {"a": 4, "b": 5, "c": 3, "d": 3}.get(item, 1 + number % 5)).rows
    ratings = gw.read(rows.select("user", "item", "rating"))
    with caplog.at_level(logging.INFO, "goeswith"):
        assert itemsets(gw.discover(ratings)) == [frozenset("ab")]
    assert "at least 4" in caplog.text
    assert itemsets(gw.discover(ratings.where(pl.col("rating") > 3))) == [frozenset("ab")]
    assert set(itemsets(gw.discover(ratings, min_rating=3))) == {frozenset("ab"), frozenset("cd")}
    with pytest.raises(gw.InputError, match="min_rating"):
        gw.discover(ratings, min_rating=6)


@pytest.mark.parametrize("arguments", [{"top": 0}, {"seed": "x"}, {"min_rating": 4}])
def test_bad_arguments_are_named(arguments):
    with pytest.raises(gw.InputError, match=next(iter(arguments))):
        gw.discover([["a", "b"]], **arguments)


def test_online_retail_gives_a_varied_list_without_fees(retail):
    findings = gw.discover(retail)
    uses = Counter(item for items in itemsets(findings) for item in items)
    assert findings.height == 50 and max(uses.values()) <= 4
    assert uses.keys().isdisjoint({"POST", "DOT", "M", "C2"})
    assert findings["kind"].to_list().count("variant") <= 10 and findings["group"].n_unique() >= 20


def test_shuffled_online_retail_gives_nothing(retail):
    assert gw.discover(shuffled(retail, 0)).is_empty()


def test_groceries_need_no_names_prices_or_dates(real_data):
    found = itemsets(gw.discover(gw.read(real_data / "baskets/groceries.csv", layout="baskets")))
    assert {frozenset({"flour", "sugar"}), frozenset({"berries", "whipped/sour cream"})} <= set(found)


def test_on_dense_data_every_antecedent_item_raises_the_confidence(real_data):
    data = gw.read(real_data / "baskets/mushroom.dat")
    longer = gw.discover(data).filter(pl.col("antecedent").list.len() > 1).select("antecedent", "consequent")
    whole = gw.validate(longer, data)["test_confidence"]
    assert longer.height
    for kept in (0, 1):
        shorter = gw.validate(longer.with_columns(pl.col("antecedent").list.slice(kept, 1)), data)
        assert (whole > shorter["test_confidence"]).all()
