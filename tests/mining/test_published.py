"""Counts on public data that at least two independent miners agree on."""

from functools import cache

import polars as pl
import pytest

import goeswith as gw

# file, min count, all, closed, maximal, min confidence, rules
FIGURES = [
    ("groceries.csv", 10, 13_492, 13_464, 7_794, 0.5, 5_668),
    ("chess.dat", 1_598, 1_272_932, 369_450, 11_463, 0.95, 6_758_049),
    ("mushroom.dat", 813, 574_431, 4_885, 547, 0.9, 3_859_788),
    ("connect.dat.gz", 54_046, 533_975, 15_107, 673, 0.99, 2_428_166),
    ("retail.dat", 9, 240_852, 189_077, 75_200, 0.5, 370_233),
    ("T10I4D100K.dat", 10, 411_365, 283_397, 127_264, 0.5, 657_871),
    ("online_retail.dat", 50, 952_169, 658_154, 265_262, 0.9, 1_439_898),
]


@cache
def baskets(folder, name):
    return gw.read(folder / "baskets" / name, layout="baskets")


@pytest.mark.parametrize("figures", FIGURES, ids=lambda figures: figures[0])
def test_counts(real_data, figures):
    name, min_count, *expected, min_confidence, n_rules = figures
    data = baskets(real_data, name)
    assert [gw.itemsets(data, min_count, kind=kind).height for kind in ("all", "closed", "maximal")] == expected
    assert gw.rules(data, min_count, min_confidence=min_confidence).height == n_rules


def test_groceries_filters(real_data):
    def height(**settings):
        return gw.rules(baskets(real_data, "groceries.csv"), 10, min_confidence=0.5, **settings).height

    assert height(max_consequent=None) == 5_829
    assert height(drop_redundant=True) == 5_668 - 572
    assert height(significance=0.01) == 1_815


def test_movielens(real_data):
    liked = gw.read(real_data / "ml-100k" / "u.data").where(pl.col("rating") > 3)
    train, test = (liked.where((pl.col("user").cast(int) < 200) == early) for early in (True, False))
    assert (train.n_baskets, test.n_baskets) == (199, 743)
    assert gw.itemsets(train, 50)["items"].list.len().value_counts().sort("items").rows() == [(1, 20), (2, 8)]
    assert gw.itemsets(train, 20).height == 6_159
    assert [gw.rules(train, 20, min_confidence=share).height for share in (0, 0.9)] == [20_102, 5_139]
    antecedents = [
        [7, 50, 56, 64, 98],
        [7, 50, 98, 100, 172, 181],
        [7, 50, 64, 98, 100, 172],
        [50, 56, 64, 98, 100, 127],
        [50, 56, 79, 98, 100, 172],
    ]
    rules = pl.DataFrame({"antecedent": antecedents, "consequent": [[174], [56], [56], [174], [7]]})
    counts = [gw.validate(rules, part)["test_count", "test_antecedent_count"].rows() for part in (train, test)]
    assert counts[0] == [(21, 21), (14, 14), (13, 13), (17, 17), (14, 14)]
    assert counts[1] == [(40, 44), (30, 37), (28, 34), (39, 46), (28, 46)]
