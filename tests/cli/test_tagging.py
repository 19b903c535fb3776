import json

import polars as pl
import pytest

import goeswith as gw


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    papers = gw.datasets.citations(200)
    papers.tags.rows.select(doc="basket", tag="item").write_csv("tags.csv")
    papers.links.rows.write_csv("links.csv")
    papers.documents.write_csv("docs.csv")
    return "--tags", "tags.csv", "--links", "links.csv", "--texts", "docs.csv"


def test_no_files(run):
    result = run("tag", "--model", "NeighborTagger")
    assert result.status == 0 and "invented" in result.err
    assert "micro_f1" in result.out and "because" in result.out


def test_one_call_gives_suggestions_an_evaluation_and_the_curve(run, files, tmp_path):
    outputs = "-o", "found.csv", "--evaluation", "checked.csv", "--plot", "curve.svg", "--save", "tagger.gw"
    assert run("tag", *files, "--by", "time", *outputs).status == 0
    assert pl.read_csv("found.csv")["tag"].equals(gw.load("tagger.gw").suggest()["tag"])
    assert set(pl.read_csv("checked.csv")["model"]) == {"LinkTagger", "NeighborTagger", "CommonTagger"}
    assert "chance" in (tmp_path / "curve.svg").read_text()


def test_named_documents(run, files, tmp_path):
    (tmp_path / "held.txt").write_text("\n".join(map(str, pl.read_csv("tags.csv")["doc"].unique().sort()[-20:])))
    options = "--model", "NeighborTagger", "--test", "held.txt", "--docs", 150, 160, "-k", 2
    assert run("tag", *files, *options, "-o", "found.csv", "--evaluation", "checked.csv").status == 0
    assert pl.read_csv("found.csv")["doc"].to_list() == [150, 150, 160, 160]
    assert pl.read_csv("checked.csv")["documents"][0] == 20


def test_precomputed_scores(run, files, tmp_path):
    (tmp_path / "shares.json").write_text(json.dumps([["1", {"x": 0.7, "y": 0.3}]]))
    (tmp_path / "truth.json").write_text(json.dumps({"1": ["x"]}))
    result = run("tag", "--scores", "shares.json", "--truth", "truth.json", "--step", 0.1, "-o", "curve.csv")
    assert result.out.splitlines()[2].split()[:2] == ["1", "0.3"]
    assert len(pl.read_csv("curve.csv")) == 10


def test_pubmed_terms_are_named(run, real_data):
    result = run("tag", real_data / "pubmed", "--no-evaluate")
    assert result.status == 0 and "D006801  Humans" in result.out and "missing reference" in result.err


@pytest.mark.parametrize(
    "options",
    [
        ["-o", "tags.csv"],
        ["-o", "a.csv", "--evaluation", "a.csv"],
        ["--plot", "curve.html"],
        ["--scores", "tags.csv"],
        ["-k", 0],
        ["absent.xml"],
        ["tags.csv"],
        ["--test", "absent.txt"],
    ],
)
def test_bad_input(run, files, options):
    result = run("tag", *files, *options)
    assert result.status == 2 and result.err.splitlines()[-1].startswith("error: ")


def test_tables_are_read_as_the_options_say(run, tmp_path):
    (tags := tmp_path / "tags.txt").write_text("doc tag\na Caf\xe9\nb Caf\xe9\n", encoding="cp1252")
    (links := tmp_path / "links.txt").write_text("c a\nd b\n")
    options = ["--sep", "space", "--encoding", "cp1252", "--no-header", "--model", "NeighborTagger", "-k", 1]
    done = run("tag", "--tags", tags, "--links", links, *options)
    assert [line.split()[:2] for line in done.out.splitlines()[2:]] == [["c", "Caf\xe9"], ["d", "Caf\xe9"]]
