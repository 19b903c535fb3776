import polars as pl
import pytest

import goeswith as gw

MASTER = ("--spark", "local-cluster[2,1,1024]")
pytestmark = pytest.mark.usefixtures("cluster")


@pytest.fixture
def orders(rows, tmp_path):
    lines = rows.select(order_id="basket", SKU="item", qty=pl.int_range(pl.len()) % 9)
    lines.write_parquet(tmp_path / "orders.parquet")
    return tmp_path / "orders.parquet"


def test_each_result_replaces_the_last_and_equals_the_local_one(run, orders, tmp_path):
    data, output = gw.read(orders), tmp_path / "found.parquet"
    rules = gw.rules(data, 9)
    cases = {"itemsets": gw.itemsets(data, 9), "pairs": gw.pairs(data, min_count=9), "rules": gw.validate(rules, data)}
    for command, expected in cases.items():
        test = ["--test", orders] if command == "rules" else []
        done = run(command, orders, *MASTER, "--min-count", 9, "-o", output, *test)
        assert done.status == 0, done.err
        assert sorted(pl.read_parquet(output / "*.parquet").rows()) == sorted(expected.rows())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["found.parquet", "orders.parquet"]


def test_the_terminal_shows_the_local_table(run, orders):
    assert run("pairs", orders, *MASTER, "--top", 5).out == run("pairs", orders, "--top", 5).out


def test_no_input_and_no_foreign_folder_is_replaced(run, orders, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "alias").symlink_to(tmp_path)
    for target, cause in ((orders, "an input"), (tmp_path / "alias", "an input"), (tmp_path / "photos", "no earlier")):
        done = run("rules", orders, *MASTER, "-o", target)
        assert done.status == 2
        assert cause in done.err


def test_what_is_not_parquet_is_named(run, tmp_path):
    (tmp_path / "orders.csv").write_text("basket,item\n1,tea\n")
    for name in ("orders.csv", "missing.parquet"):
        done = run("rules", tmp_path / name, *MASTER)
        assert done.status == 2
        assert f"{name} as Parquet" in done.err
