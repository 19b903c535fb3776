import polars as pl
import pytest
from polars.testing import assert_frame_equal

import goeswith as gw
from benchmarks.pairs import documents

WORKED = "10 15 300; 500 10000 500; 200 30 10"


@pytest.fixture
def mentions(tmp_path):
    rows = documents(200, {"person": 12, "company": 6, "place": 9}, tie=0.6).rows
    rows.select(doc="basket", entity="item", type="category").write_csv(tmp_path / "mentions.csv")
    return tmp_path / "mentions.csv"


def test_pairs_writes_what_the_library_finds(run, mentions, tmp_path):
    options = ["--between", "person", "company", "--per-item", 2, "--measures", "dice,adjusted_lift"]
    assert run("pairs", mentions, *options, "-o", tmp_path / "out.parquet").status == 0
    expected = gw.pairs(mentions, ("person", "company"), per_item=2, measures=["dice", "adjusted_lift"])
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), expected)
    assert run("pairs", mentions, "--top", 3, "-o", tmp_path / "out.graphml").status == 0
    assert (tmp_path / "out.graphml").read_text().count("<edge ") == 3


def test_the_terminal_gets_the_first_pairs(run, mentions):
    result = run("pairs", mentions)
    assert len(result.out.splitlines()) == 52
    assert "first 50 pairs" in result.err
    assert "--min-count 1" in run("pairs", mentions, "--min-count", 999).err


def test_dependence_ranks_and_draws(run, mentions, tmp_path):
    result = run("dependence", mentions, "--permutations", 99, "--plot", tmp_path / "plot.svg")
    assert result.out.splitlines()[2].split()[:2] == ["company", "person"]
    assert "Which categories depend" in (tmp_path / "plot.svg").read_text()
    assert "permutation of baskets" in run("dependence", mentions, "--between", "person", "company").out


@pytest.mark.parametrize(
    "table", [WORKED, "10,15,300;500,10000,500;200,30,10", "[[10, 15, 300], [500, 10000, 500], [200, 30, 10]]"]
)
def test_a_typed_table(run, table):
    assert "phi² 0.5431, chi² 6,280.94" in run("dependence", "--table", table).out


@pytest.mark.parametrize(
    "content", ["drink,milk,none\ntea,20,30\ncoffee,35,15\n", ",milk,none\ntea,20,30\ncoffee,35,15\n", "20,30\n35,15\n"]
)
def test_a_table_in_a_file(run, tmp_path, content):
    file = tmp_path / "counts.csv"
    file.write_text(content)
    assert "V 0.3015" in run("dependence", "--table", file).out
    assert "it is an input" in run("dependence", "--table", file, "-o", file).err


def test_empty_columns_are_passed_over_and_totals_refused(run, tmp_path):
    file = tmp_path / "counts.csv"
    file.write_text("drink,milk,none,\ntea,20,30,\ncoffee,35,15,\n")
    assert "V 0.3015" in run("dependence", "--table", file).out
    file.write_text("drink,milk,none\ntea,20,30\ncoffee,35,15\nTotal,55,45\n")
    assert "would count twice" in run("dependence", "--table", file).err


def test_the_pairs_of_a_typed_table(run):
    result = run("pairs", "--table", WORKED, "--rows", "a, b, c", "--columns", "x,y,z", "--by", "pmi")
    assert result.out.splitlines()[2].split()[:7] == ["c", "x", "200", "240", "710", "14.73", "3.763"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dependence", "--table", "1 2; 3"], "equal length"),
        (["dependence", "--table", "1,000 2,500; 3,000 4,500"], "one count or two"),
        (["dependence", "--table", "1 2; 3 4", "--plot", "plot.doc"], "End its name with"),
        (["dependence", "--table", "1 2; 3 4", "--between", "a", "b"], "--table has none"),
        (["pairs", "--table", "1 2; 3 4", "--fdr", "0.1"], "need baskets"),
        (["pairs", "--rows", "a,b"], "--table, which is missing"),
        (["pairs"], "Give the file"),
    ],
)
def test_bad_input_exits_2(run, arguments, message):
    result = run(*arguments)
    assert result.status == 2
    assert message in result.err
