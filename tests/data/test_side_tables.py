"""Links, texts, scores, catalogues and counts, as pandas and spreadsheets save them."""

import polars as pl
import pytest

import goeswith as gw
from goeswith import text
from goeswith.cli.options import Reading
from goeswith.data.corpus import as_scores, as_texts


def test_ids_that_pandas_wrote_as_floats_match_in_every_table(file):
    assert gw.read_links(file("source,target\n1,2.0\n2,\n")).rows.rows() == [("1", "2")]
    assert as_texts(file("doc,text\n1.0,Mice\n")).rows() == [("1", "Mice")]
    assert as_scores(file("doc,tag,score\n1.0,7.0,1.0\n")).rows() == [("1", "7", 1)]
    assert text.mentions(file("Doc ID,text\n5.0,Mice\n"), ["Mice"])["doc"].to_list() == ["5"]
    assert gw.read([["1"]], items=file("item,name\n1.0,Tea\n")).items.rows() == [("1", "Tea")]


@pytest.mark.parametrize("read", [gw.read_links, as_texts, as_scores, lambda path: text.mentions(path, ["a"])])
def test_rounded_ids_are_refused(file, read):
    with pytest.raises(gw.InputError, match=r"line 2.*rounded"):
        read(file("doc,cited,text,tag,score\n5.55E+12,1,a,b,1\n"))


@pytest.mark.parametrize("content", ["W1,W2\nW3,W4\n", "ann,bo\nbo,cy\n"])
def test_a_first_link_is_not_taken_for_a_header(file, content):
    with pytest.raises(gw.InputError, match="header=False"):
        gw.read_links(file(content))
    assert len(gw.read_links(file(content), header=False)) == 2
    assert len(gw.read_links(file("node_1,node_2\n" + content))) == 2


def test_json_lines_may_open_with_a_list(file):
    links = gw.read_links(file('{"references": ["b"], "doc": "a"}\n{"references": ["c"], "doc": "b"}\n'))
    assert links.rows.rows() == [("a", "b"), ("b", "c")]


def test_a_repeated_json_key_loses_nothing_silently(file):
    with pytest.raises(gw.InputError, match="'a' more than once"):
        gw.read_links(file('{"a": ["b"], "a": ["c"]}'))


@pytest.mark.parametrize("half", ["0,5", "\uff10.\uff15"])
def test_scores_are_spelled_as_other_numbers_are(file, half):
    assert as_scores(file(f"doc;tag;score\n1;Mice;{half}\n"))["score"].to_list() == [0.5]


def test_counts_with_thousands_marks(file):
    path = file("region;tea;gin\n007;2.000;1 500\n")
    with pytest.raises(gw.InputError, match=r"line 2: '2\.000' in 'tea' reads both ways"):
        Reading().table(path)
    assert Reading(decimal=",").table(path).rows() == [("007", 2000, 1500)]


def test_counts_with_no_header_may_end_in_a_separator(file):
    assert Reading().table(file("20,30,\n35,15,\n")).select(pl.nth(0, 1)).rows() == [(20, 30), (35, 15)]


def test_a_folder_of_texts_from_windows_or_a_mac(file, tmp_path):
    file("Mice", "A.TXT"), file("Mice", "b.txt"), file(b"\0\5\xff", "._b.txt")
    assert text.mentions(tmp_path, ["Mice"])["doc"].to_list() == ["A", "b"]


def test_pairs_to_predict_gain_their_time_of_day(file):
    path = file("user,item,date,time\n1,2,2026-03-21,10:00\n")
    assert Reading().rows(path).rows() == gw.read(path).rows["user", "item", "time"].rows()
