import pandas as pd
import polars as pl
import pytest

import goeswith as gw

ROWS = [("007", "7"), ("007", "NA"), ("7", "NA")]


@pytest.mark.parametrize(
    "text",
    [
        "source,target\n007,7\n007,NA\n7,NA\n",
        "Cited;Year;Citing\r\n7;2001;007\r\nNA;2002; 007\r\nNA;2003;7\r\n",
        "doc\treference\n007\t7\n007\tNA\n7\tNA\n",
        "007,7\n007,NA\n7,NA\n",
        '{"007": ["7", "NA"], "7": ["NA"]}',
        '[["007", "7"], ["007", "NA"], ["7", "NA"]]',
        '{"doc": "007", "references": ["7", "NA"]}\n{"doc": "7", "references": ["NA"]}\n',
    ],
)
def test_files(tmp_path, text):
    (tmp_path / "links").write_text(text)
    assert gw.read_links(tmp_path / "links").rows.rows() == ROWS


def test_what_is_left_out_is_counted():
    pairs = [("a", "b"), ("a", "b"), ("b", "a"), ("a", "a"), ("c", None)]
    directed, undirected = gw.read_links(pairs), gw.read_links(pairs, directed=False)
    assert (directed.rows.rows(), undirected.rows.rows()) == ([("a", "b"), ("b", "a")], [("a", "b")])
    assert directed.notes == {"missing reference": 1, "link to itself": 1, "link repeated": 1}
    assert undirected.notes["link repeated"] == 2
    assert "c" in directed.ids.labels


def test_whole_numbers_stay_whole():
    links = gw.read_links(pd.DataFrame({"source": [1, 2, 3], "target": [2, None, 1]}))
    assert links.rows.equals(pl.DataFrame({"source": [1, 3], "target": [2, 1]}))
    assert gw.read_links([(1, "1"), (1, "01")]).rows.rows() == [("1", "01")]


def test_unclear_columns_must_be_named():
    frame = pl.DataFrame({"a": [1], "b": [2], "c": [3]})
    with pytest.raises(gw.InputError, match="columns="):
        gw.read_links(frame)
    assert gw.read_links(frame, columns=("c", 0)).rows.rows() == [(3, 1)]


@pytest.mark.parametrize("source", [None, 5, "no such file.csv", [(1, 2, 3)], {"a": [["b"]]}, pl.DataFrame({"a": [1]})])
def test_bad_input(source):
    with pytest.raises(gw.InputError):
        gw.read_links(source)
