import numpy as np
import polars as pl
import pytest

import goeswith as gw
from goeswith.mining.discovery.products import Variants, fees, typical


def catalogue(names, ids=None):
    return gw.read(pl.DataFrame({"basket": 1, "item": ids or range(len(names)), "name": names}))


def test_fees_are_told_from_products_that_share_their_words():
    charges = [
        "POSTAGE",
        "Bank Charges",
        "Shipping (Europe)",
        "Next day carriage",
        "Postage & packing",
        "Tip",
        "Manual",
    ]
    products = [
        "Manual coffee grinder",
        "Carriage clock",
        "Postage stamp tape",
        "Baby carriage",
        "Coffee",
        "Delivery van",
    ]
    assert fees(catalogue(charges + products)).tolist() == [True] * len(charges) + [False] * len(products)


@pytest.mark.parametrize(
    ("a", "b", "prices", "alike"),
    [
        ("Red beaker", "Blue beaker", (1, 9), True),
        ("Espresso beans 250g", "Espresso beans 1kg", (6, 20), True),
        ("Linen shirt - Sage", "Linen shirt - Rust / XL", (40, 60), True),
        ("Hand warmer owl design", "Hand warmer bird design", None, True),
        ("Garden kneeling pad teacups", "Garden kneeling pad keep calm", (2, 2), True),
        ("Glazed dinner plate", "Glazed side plate", (15, 10), False),
        ("Espresso cup", "Espresso saucer", (4, 4), False),
        ("Red teapot", "Red kettle", None, False),
        ("Rock, The (1996)", "Fan, The (1996)", None, False),
        ("Red", "Blue", None, False),
    ],
)
def test_variants_by_name_and_price(a, b, prices, alike):
    data = catalogue([a, b, "Nail", "Bucket", "Ladder", "Shed"])
    variants = Variants(data, np.array([*(prices or (np.nan, np.nan)), 0.1, 3, 50, 900], float))
    assert variants.alike(0, 1) == variants.alike(1, 0) == alike


def test_a_shared_stock_code_or_a_range_at_one_price_marks_variants():
    coded = catalogue(["Jumbo bag", "Grand sac", "Other"], ["85099B", "85099C", "85100A"])
    variants = Variants(coded, np.full(3, np.nan))
    assert variants.alike(0, 1) and not variants.alike(0, 2)
    mats = catalogue([*(f"Doormat {motif}" for motif in ("keep calm", "union flag", "hearts", "owl")), *"abcde"])
    assert Variants(mats, np.array([8, 8, 8.2, 7.9, 1, 2, 3, 30, 40])).alike(0, 1)


def test_words_in_every_name_say_nothing():
    data = catalogue([f"Acme Home Product {number}" for number in range(30)])
    assert not Variants(data, np.full(30, np.nan)).alike(3, 4)


def test_the_typical_amount_ignores_gaps_and_outliers():
    amounts = typical(np.array([0, 0, 0, 2, 2, 3]), np.array([5, 1e6, 4, np.nan, 7, 0]), 4)
    np.testing.assert_array_equal(amounts, [5, np.nan, 7, np.nan])
