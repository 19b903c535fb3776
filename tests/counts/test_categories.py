import itertools
from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import goeswith as gw
from benchmarks.pairs import documents, rejection_rates
from goeswith.counts import independence
from goeswith.counts.heatmap import dependence_heatmap


def read(rows):
    return gw.read(pl.DataFrame(rows, ["basket", "item", "category"], orient="row"))


@pytest.fixture(scope="module")
def data():
    return documents(400, {"person": 12, "company": 6, "place": 60}, tie=0.4, seed=0)


def test_cells_count_the_documents_that_hold_both(data):
    cells = Counter()
    for _, document in data.rows.group_by("basket"):
        cells.update(itertools.product(*(document.filter(category=kind)["item"] for kind in ("place", "person"))))
    table = gw.crosstab(data, "place", "person")
    assert {(row, column): count for row, column, count, *_ in table.cells().rows() if count} == cells
    assert table.test == "permutation of baskets"


def test_dependence_agrees_with_crosstab_and_finds_the_planted_tie(data):
    ranking = gw.dependence(data)
    assert ranking.columns[:7] == ["a", "b", "n", "phi2", "chi2", "cramers_v", "p_value"]
    assert ranking.select("a", "b").row(0) == ("company", "person")
    assert ranking["p_value"][0] == 1 / 2000
    assert ranking["corrected_v"].is_sorted(descending=True)
    for row in ranking.drop("baskets").rows(named=True):
        a, b = row.pop("a"), row.pop("b")
        for table in (gw.crosstab(data, a, b), gw.crosstab(data, b, a)):
            assert {name: getattr(table, name) for name in row} == pytest.approx(row)


def test_threads_change_nothing(data, threads):
    threads(1)
    alone = gw.dependence(data, permutations=199)
    threads(3)
    assert_frame_equal(gw.dependence(data, permutations=199), alone, check_exact=True)


@pytest.mark.parametrize(
    ("sizes", "beats"), [({"person": 10, "company": 8}, False), ({"person": 200, "company": 100}, True)]
)
def test_the_test_holds_its_level_where_the_textbook_one_does_not(sizes, beats):
    ours, textbook = rejection_rates(300, 150, sizes, beats=beats)
    assert 0.02 <= ours <= 0.08
    assert not 0.02 <= textbook <= 0.15


def test_one_cell_for_each_basket_gets_the_chi2_distribution():
    pairs = [("tea", "milk")] * 20 + [("tea", "lemon")] * 30 + [("coffee", "milk")] * 35 + [("coffee", "lemon")] * 15
    rows = [(basket, *named) for basket, pair in enumerate(pairs) for named in zip(pair, "ab", strict=True)]
    table = gw.crosstab(read([*rows, (100, "water", "a")]), "a", "b")
    assert table.p_value == pytest.approx(gw.Contingency([[20, 30], [35, 15]]).p_value)
    assert table.notes == ["Items left out, as they never meet the other category: 1."]


def test_large_data_is_tested_on_a_sample(monkeypatch):
    monkeypatch.setattr(independence, "_MOST_COUNTS", 1000)
    table = gw.crosstab(documents(1500, {"person": 6, "company": 6}, tie=0.5, seed=1), "person", "company")
    assert (table.test, table.p_value) == ("permutation of 1,000 sampled baskets", 1 / 2000)


def test_categories_that_never_meet_or_never_vary_come_last():
    data = read([(1, "a1", "a"), (1, "b1", "b"), (2, "a2", "a"), (2, "b1", "b"), (3, "c1", "c"), (3, "loose", None)])
    assert gw.dependence(data).select("a", "b", "n", "cramers_v", "p_value").rows() == [
        ("a", "b", 2, None, 1),
        ("a", "c", 0, None, None),
        ("b", "c", 0, None, None),
    ]
    with pytest.raises(gw.InputError, match="No basket holds items of both"):
        gw.crosstab(data, "a", "c")
    with pytest.raises(gw.InputError, match="within one category"):
        gw.crosstab(data, "a", "a")
    assert gw.dependence(data.where(pl.col("category") == "a")).schema == gw.dependence(data).schema


def test_names_label_the_table_and_stay_apart():
    rows = [(1, "t1", "tea", "a"), (1, "m", "milk", "b"), (2, "t2", "tea", "a"), (2, "m", "milk", "b")]
    table = gw.crosstab(pl.DataFrame(rows, ["basket", "item", "name", "category"], orient="row"), "a", "b", names=True)
    assert (table.rows, table.columns) == (["tea (t1)", "tea (t2)"], ["milk"])


def test_limits(monkeypatch):
    with pytest.raises(gw.LimitError, match="at most 300"):
        gw.dependence(read([(0, item, str(item)) for item in range(301)]))
    monkeypatch.setenv("GOESWITH_MEMORY_MB", "100")
    wide = read([(item // 2, item, "ab"[item % 2]) for item in range(8000)])
    with pytest.raises(gw.LimitError, match="4,000 by 4,000"):
        gw.crosstab(wide, "a", "b")
    assert gw.dependence(wide)["cramers_v"].to_list() == pytest.approx([1])


def test_the_heatmap_marks_the_real_dependence(data, tmp_path):
    ranking = gw.dependence(data, permutations=199)
    dependence_heatmap(ranking).save(tmp_path / "plot.svg")
    assert f">{np.round(ranking['corrected_v'][0], 2):.2f}*<" in (tmp_path / "plot.svg").read_text()
