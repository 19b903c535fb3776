"""An invented kitchen-and-home shop, generated from a seed, whose true associations are known."""

from importlib.resources import files
from typing import NamedTuple

import numpy as np
import polars as pl

from goeswith.core.errors import check_count
from goeswith.core.fork import fork_safe
from goeswith.core.memory import require
from goeswith.data.dataset import Dataset, Origin
from goeswith.data.ids import UNKNOWN, Ids


class Planted(NamedTuple):
    """An order with all of ``antecedent`` has this ``chance`` of gaining ``consequent``."""

    antecedent: tuple[str, ...]
    consequent: str
    chance: float


PLANTED = (
    Planted(("teapot",), "tea-strainer", 0.45),
    Planted(("teapot",), "earl-grey", 0.35),
    Planted(("matcha",), "bamboo-whisk", 0.5),
    Planted(("dripper",), "filter-papers", 0.7),
    Planted(("grinder",), "coffee-beans", 0.6),
    Planted(("blue-mug",), "green-mug", 0.35),
    Planted(("dinner-plate",), "side-plate", 0.5),
    Planted(("ramen-bowl",), "chopsticks", 0.5),
    Planted(("flour",), "yeast", 0.45),
    Planted(("banneton",), "bread-lame", 0.5),
    Planted(("muffin-tray",), "paper-cases", 0.55),
    Planted(("skillet",), "chainmail", 0.4),
    Planted(("chefs-knife",), "whetstone", 0.35),
    Planted(("pizza-stone",), "pizza-peel", 0.55),
    Planted(("cheddar",), "crackers", 0.45),
    Planted(("cheddar",), "chutney", 0.3),
    Planted(("gin",), "tonic", 0.5),
    Planted(("tomato-seeds",), "compost", 0.45),
    Planted(("bird-feeder",), "sunflower-hearts", 0.6),
    Planted(("lavender-candle",), "cedar-candle", 0.3),
    Planted(("fountain-pen",), "ink", 0.6),
    Planted(("birthday-card",), "gift-wrap", 0.4),
    Planted(("chai",), "honey", 0.5),
    Planted(("decaf",), "shortbread", 0.55),
    Planted(("french-press",), "dark-chocolate", 0.4),
    Planted(("vase",), "secateurs", 0.35),
    Planted(("decanter",), "red-wine", 0.6),
    Planted(("spaghetti", "passata"), "parmesan", 0.75),
    Planted(("gin", "vermouth"), "bitter-aperitivo", 0.8),
)
"""Every association that was put in on purpose. Products of one category also go together a little."""

_ORDERS_PER_CUSTOMER, _GUEST_SHARE, _TRADE_SHARE = 6, 0.1, 0.015
# A line is one of the customer's few staples, or from their favourite category, or else from the whole shop.
_STAPLES, _STAPLE_SHARE, _FAVOURITE_SHARE = 3, 0.2, 0.25
_FIRST_DAY, _DAYS, _OPENS, _CLOSES = np.datetime64("2025-01-01", "s"), 365, 8 * 3600, 21 * 3600
_BYTES_PER_ORDER = 600


@fork_safe
def shop(baskets: int = 20_000, seed: int = 0) -> Dataset:
    """A year of ``baskets`` invented orders, the same for the same ``seed``.

    The rows have an order, a customer (a tenth are guests), a time, a quantity and a unit price. Products have readable
    ids such as ``"teapot"``, names and categories. Most orders are small, and a few trade orders are very large.
    Customers return, and have tastes. `goeswith.data.shop.PLANTED` lists the associations to be found.

    >>> import goeswith as gw
    >>> gw.datasets.shop(baskets=500).n_baskets
    500
    """
    baskets = check_count("baskets", baskets)
    random = np.random.default_rng(check_count("seed", seed, least=0))
    require(baskets * _BYTES_PER_ORDER, f"A shop of {baskets:,} orders", "Ask for fewer baskets.")
    products = pl.read_csv(files("goeswith.data").joinpath("shop_products.csv").read_bytes())
    item_ids, codes = Ids.encode(products["item"])

    # Squaring makes some customers regulars, and leaves many with a single order.
    n_customers = baskets // _ORDERS_PER_CUSTOMER + 1
    customer = (n_customers * random.random(baskets) ** 2).astype(np.int32)
    trade = random.random(baskets) < _TRADE_SHARE
    sizes = np.where(trade, random.integers(15, 70, baskets), np.ceil(random.lognormal(1.0, 0.65, baskets)))
    order = np.repeat(np.arange(baskets), sizes.astype(np.int64))
    item = codes[_choose_products(products, customer[order], n_customers, random)]
    order, item = _plant(order, item, item_ids, random)

    customer[random.random(baskets) < _GUEST_SHARE] = UNKNOWN
    seconds = np.sort(random.integers(0, _DAYS, baskets) * 86_400 + random.integers(_OPENS, _CLOSES, baskets))
    products = products[np.argsort(codes)]
    columns = {
        "basket": order,
        "user": customer[order],
        "item": item,
        "time": (_FIRST_DAY + seconds).astype("datetime64[us]")[order],
        "quantity": random.geometric(np.where(trade, 0.4, 0.85)[order]).astype(np.float64),
        "price": products["price"].to_numpy()[item],
    }
    ids = {
        "basket": Ids(pl.Series(np.arange(baskets) + 100_001)),
        "user": Ids(pl.Series(np.arange(n_customers) + 1)),
        "item": item_ids,
    }
    origin = Origin(remarks=(f"These orders are invented: the sample shop, generated from seed {seed}.",))
    everything = Dataset(columns, ids, {role: products[role] for role in ("name", "category")}, origin)
    return everything.take(np.ones(len(order), np.bool_))  # forgets the customers and products with no order


def _choose_products(
    products: pl.DataFrame, customer: np.ndarray, n_customers: int, random: np.random.Generator
) -> np.ndarray:
    """A row of ``products`` for each line, given its customer.

    Products lie along a ruler, category by category, each as long as it is popular. A line is a point on the ruler.
    """
    popularity = products["popularity"].to_numpy()
    ends = np.cumsum(popularity) / popularity.sum()
    category_edges = np.append(0, ends[products["category"].is_last_distinct().to_numpy()])
    favourite = random.integers(0, len(category_edges) - 1, n_customers)[customer]
    staple = random.random((n_customers, _STAPLES))[customer, random.integers(0, _STAPLES, len(customer))]
    anywhere, mood = random.random((2, len(customer)))
    in_favourite = category_edges[favourite] + anywhere * np.diff(category_edges)[favourite]
    point = np.select([mood < _STAPLE_SHARE, mood > 1 - _FAVOURITE_SHARE], [staple, in_favourite], anywhere)
    return np.searchsorted(ends[:-1], point)


def _plant(
    order: np.ndarray, item: np.ndarray, item_ids: Ids, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Add the lines of `PLANTED`. Returns the distinct lines, by order and then by item."""
    holds = np.zeros((order[-1] + 1, len(item_ids)), np.bool_)
    holds[order, item] = True
    for antecedent, consequent, chance in PLANTED:
        triggered = np.flatnonzero(holds[:, item_ids.codes(antecedent)].all(axis=1))
        holds[triggered[random.random(len(triggered)) < chance], item_ids.code(consequent)] = True
    order, item = np.nonzero(holds)
    return order.astype(np.int32), item.astype(np.int32)
