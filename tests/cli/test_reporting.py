import polars as pl
import pytest

from goeswith.data.films import films
from goeswith.data.shop import shop


@pytest.fixture
def orders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop(2_000).rows.write_csv("orders.csv")
    return tmp_path / "orders.csv"


def test_demo_writes_a_page_that_says_it_is_invented(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("demo", "--baskets", 1_500)
    assert result.status == 0 and "later orders with" in result.out and "demo.html" in result.err
    assert "invented" in (tmp_path / "demo.html").read_text(encoding="utf-8").partition("</header>")[0]


def test_report_needs_no_option_and_keeps_the_folder_private(run, orders):
    result = run("report", orders)
    html = orders.with_name("report.html").read_text(encoding="utf-8")
    assert result.status == 0 and "Columns:" in result.err
    assert "orders.csv" in html and str(orders.parent) not in html


def test_discover_prints_names_and_writes_every_column(run, orders):
    assert "Pour-over dripper" in run("discover", orders).out
    assert run("discover", orders, "--top", 4, "-o", "found.parquet").status == 0
    found = pl.read_parquet("found.parquet")
    assert found.height == 4 and {"confidence", "test_low", "p_value", "kind", "value"} <= set(found.columns)


@pytest.mark.parametrize(("options", "least"), [((), 4), (("--min-rating", 2), 2)])
def test_min_rating_is_applied_once_and_stated(run, tmp_path, options, least):
    films(60).rows.select("user", "item", "rating").write_csv(tmp_path / "ratings.csv")
    result = run("discover", tmp_path / "ratings.csv", *options)
    assert result.status == 0 and f"those of at least {least}." in result.err


@pytest.mark.parametrize(
    "arguments",
    [
        ("report",),
        ("report", "missing.csv"),
        ("report", "orders.csv", "-o", "orders.csv"),
        ("discover", "orders.csv", "--top", 0),
    ],
)
def test_bad_input_exits_2_and_harms_nothing(run, orders, arguments):
    before = orders.read_bytes()
    result = run(*arguments)
    assert result.status == 2 and result.err.count("error:") == 1
    assert orders.read_bytes() == before and list(orders.parent.iterdir()) == [orders]
