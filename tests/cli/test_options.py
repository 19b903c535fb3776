"""The reading options and the output that all commands share."""

import polars as pl
import pytest

from goeswith.cli.options import Reading
from goeswith.cli.output import show


@pytest.fixture
def orders(tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text("nr;sku;product;stars\n1;7;[red]Tea\x1b[2J;5\n1;8;Mug;4\n2;7;[red]Tea\x1b[2J;1\n;8;Mug;3\n")
    return path


def test_a_command_shows_its_columns_and_what_it_dropped(run, orders):
    done = run("itemsets", orders, "--basket", "0", "--min-rating", 4, "--min-count", 1)
    assert done.status == 0
    assert "basket = nr, item = sku" in done.err and "1 no basket, 1 filtered out" in done.err
    assert r"[red]Tea\x1b[2J" in done.out and "\x1b" not in done.out + done.err


def test_a_file_keeps_the_ids_and_gains_the_names(run, orders):
    output = orders.with_name("sets.json")
    assert run("itemsets", orders, "--basket", "nr", "--min-count", 2, "-o", output).status == 0
    assert pl.read_json(output).select("items", "items_name").rows() == [(["7"], ["[red]Tea\x1b[2J"])]


def test_an_input_is_never_the_output(run, orders):
    before = orders.read_text()
    done = run("itemsets", orders, "--basket", "nr", "--min-count", 1, "-o", orders)
    assert (done.status, orders.read_text()) == (2, before)


def test_a_long_table_says_how_many_rows_are_left(capsys, caplog):
    with caplog.at_level("INFO", "goeswith"):
        show(pl.DataFrame({"n": range(60)}), rows=3)
    assert capsys.readouterr().out.split() == ["n", "-", "0", "1", "2"]
    assert "57 more rows" in caplog.text


def test_rows_to_predict_are_all_kept(tmp_path):
    (path := tmp_path / "pairs.csv").write_text("note,movieId,userId\nx,1,5\ny,1,5\nz,,6\n")
    assert Reading().rows(path).select("user", "item", "note").rows() == [
        ("5", "1", "x"),
        ("5", "1", "y"),
        ("6", None, "z"),
    ]
