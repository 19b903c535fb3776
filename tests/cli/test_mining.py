import re

import polars as pl
import pytest


@pytest.fixture
def orders(tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text("order,item,store\n1,tea,n\n1,pot,n\n2,tea,s\n2,pot,s\n2,mug,s\n3,tea,s\n")
    return path


def test_itemsets_to_a_file(run, orders, tmp_path):
    result = run("itemsets", orders, "--min-count", 2, "--kind", "closed", "-o", tmp_path / "out.parquet")
    assert "basket = order" in result.err
    assert pl.read_parquet(tmp_path / "out.parquet")["items"].to_list() == [["tea"], ["pot", "tea"]]


def test_rules_need_no_threshold(run, orders):
    result = run("rules", orders, "--consequent", "mug", "--measures", "leverage,zhang", "--test", orders)
    assert "top 50" in result.err
    assert re.search(r"zhang +test_count", result.out)
    assert "pot + tea" in result.out


def test_rules_for_each_segment(run, orders):
    assert run("rules", orders, "--min-count", 1, "--segment", "store").out.startswith("segment")


@pytest.mark.parametrize("command", ["itemsets", "rules"])
def test_an_empty_result_names_a_threshold_that_works(run, orders, command):
    result = run(command, orders, "--min-support", 0.9, "--min-size", 2)
    support = re.search(r"--min-count 2 \(--min-support ([\d.]+)\)", result.err)[1]
    assert result.status == 0
    assert "pot" in run(command, orders, "--min-support", support).out


def test_bad_input_is_one_message(run, orders):
    result = run("rules", orders, "--min-support", 7)
    assert result.status == 2
    assert result.err.splitlines()[-1] == "error: min_support must be a number of at least 0 and at most 1, not 7.0."
