import importlib.util
import sys

import polars as pl
import pytest

import goeswith as gw
from goeswith import text
from goeswith.text import documents, model
from goeswith.text.spans import Span

needs_extra = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "transformers"))), reason="the text extra is not installed"
)


def found(document, names, **options):
    return text.mentions([document], names, **options)["text"].to_list()


@pytest.mark.parametrize(
    ("document", "names", "expected"),
    [
        ("Bolt Co and Bolt, not Bolton or bolt", ["Bolt", "Bolt Co"], ["Bolt Co", "Bolt"]),
        ("Bolt Co Two", ["Bolt", "Bolt Co One", "Co Two"], ["Bolt", "Co Two"]),
        ("Bolt\n Co's, but not Bolt\n\nCo", ["Bolt Co"], ["Bolt\n Co"]),
        ("C++ and (A&B)", ["C++", "A&B"], ["C++", "A&B"]),
        ("Cafe\u0301 d’Or, Cafe\u0301s", ["Café d'Or", "Cafe"], ["Cafe\u0301 d’Or"]),
        ("東京と大阪", ["東京", "大阪"], ["東京", "大阪"]),
        ("भारती भारत", ["भारत"], ["भारत"]),
    ],
)
def test_a_list_finds_whole_names(document, names, expected):
    assert found(document, names) == expected


def test_case_is_ignored_on_request():
    assert found("BOLT and Straße", ["Bolt", "STRASSE"], ignore_case=True) == ["BOLT", "Straße"]


def test_aliases_types_and_labels_override_the_list():
    names = pl.DataFrame({"name": ["Bolt Co", "Person A", "Nut", "May"], "type": ["ORG", "PER", "PER", "PER"]})
    names = names.with_columns(alias=pl.Series(["Bolt|BC", None, None, None]))
    options = {"aliases": {"PA": "Person A"}, "types": {"Nut": "ORG", "May": None}, "labels": {"ORG": "company"}}
    assert text.mentions({"d": "BC met PA and Nut in May"}, names, **options).rows() == [
        ("d", 0, 0, 2, "BC", "Bolt Co", "company"),
        ("d", 0, 7, 9, "PA", "Person A", "PER"),
        ("d", 0, 14, 17, "Nut", "Nut", "company"),
    ]
    assert found("Nut, Bolt", names, labels={"PER": None}) == ["Bolt"]


def test_sentences():
    document = 'X saw Dr. X and J. X at 3.5 km. "X left!" X joined Wow! Corp etc. and X\nX\n\nx, X。X'
    assert text.mentions([document], ["X", "Wow! Corp"])["sentence"].to_list() == [0, 0, 0, 1, 2, 2, 2, 2, 3, 4]


def test_the_basket_is_a_document_or_a_sentence():
    texts, names = {"d": "Bolt hired Nut. Nut left.", "e": None, "f": "Bolt"}, {"Bolt": "company", "Nut": "person"}
    assert text.read(texts, names).rows.select("basket", "item", "category").rows() == [
        ("d", "Bolt", "company"),
        ("d", "Nut", "person"),
        ("f", "Bolt", "company"),
    ]
    assert text.read(texts, names, basket="sentence").rows["basket"].to_list() == ["d#0", "d#0", "d#1", "f#0"]


def test_texts_and_names_come_from_files(tmp_path):
    (tmp_path / "007.txt").write_text("Bolt, and\nNut")
    pl.DataFrame({"doc": ["007"], "text": ["Bolt, and\nNut"]}).write_csv(tmp_path / "texts.csv")
    pl.DataFrame({"doc": ["007"], "text": ["Bolt, and\nNut"]}).write_ndjson(tmp_path / "texts.jsonl")
    (tmp_path / "names.csv").write_text("Name,Type,Alias\nBolt Co,company,Bolt\nNut,person,\n")
    for source in ("", "007.txt", "texts.csv", "texts.jsonl"):
        rows = text.mentions(tmp_path / source, tmp_path / "names.csv").select("doc", "entity", "type").rows()
        assert rows == [("007", "Bolt Co", "company"), ("007", "Nut", "person")]


def test_a_list_and_a_model_together(monkeypatch):
    guesses = [Span(0, 2, "BC", "ORG"), Span(4, 13, "Nut Works", "ORG"), Span(15, 18, "Big", "LOC")]
    monkeypatch.setattr(documents, "find_entities", lambda *_: guesses)
    names = {"Nut": "PER", "Big Pin": "PER"}
    rows = text.mentions(["BC, Nut Works, Big Pin, Nut"], names, model="stand-in", aliases={"BC": "Bolt Co"})
    assert rows.select("entity", "type").rows() == [
        ("Bolt Co", "ORG"),
        ("Nut Works", "ORG"),
        ("Big Pin", "PER"),
        ("Nut", "PER"),
    ]


def test_a_name_of_two_types_is_two_items(monkeypatch):
    monkeypatch.setattr(documents, "find_entities", lambda kind, _: [Span(0, 3, "Mercury", kind)])
    assert text.read(["PER", "LOC"]).items["item"].to_list() == ["Mercury (LOC)", "Mercury (PER)"]
    assert text.read(["PER", "LOC"], types={"Mercury": "LOC"}).items.rows() == [("Mercury", "LOC")]


@pytest.mark.parametrize(
    ("texts", "names", "options", "message"),
    [
        ([7], ["a"], {}, "must be text, not int"),
        (["a"], [" "], {}, "not blank"),
        (["a"], ["b"], {}, "No name was found"),
        (["a"], ["a"], {"basket": "word"}, "document, sentence"),
        (["a"], ["a"], {"aliases": ["b"]}, "must be a dictionary"),
        (["a"], ["a", "A"], {"ignore_case": True}, "stands for both"),
        (["a"], pl.DataFrame({"name": ["a", "a"], "type": ["x", "y"]}), {}, "listed as both x and y"),
        (["a"], pl.DataFrame({"word": ["a"]}), {}, "needs a column 'name'"),
        (pl.DataFrame({"body": ["a"]}), ["a"], {}, "need a column 'text'"),
        (pl.DataFrame({"doc": [1, 1], "text": ["a", "a"]}), ["a"], {}, "1 is repeated"),
        ("missing.txt", ["a"], {}, "Cannot read missing.txt"),
        ("A sentence, not a path. " * 30, ["a"], {}, "in a list"),
    ],
)
def test_bad_input(texts, names, options, message):
    with pytest.raises(gw.InputError, match=message):
        text.read(texts, names, **options)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(gw.GoeswithError, match="'text' extra"):
        text.mentions(["Paris"], model="another")


@needs_extra
def test_the_model_reads_to_the_end_of_a_long_document():
    document = "Sherlock Holmes lives in London. " + "It was a quiet day and nothing happened. " * 70
    rows = text.mentions([document + "Then the United Nations met in Geneva.", ""], labels={"PER": "person"})
    assert rows.select("sentence", "text", "type").rows() == [
        (0, "Sherlock Holmes", "person"),
        (0, "London", "LOC"),
        (71, "United Nations", "ORG"),
        (71, "Geneva", "LOC"),
    ]


@needs_extra
def test_a_folder_with_no_model_is_refused(tmp_path):
    with pytest.raises(gw.InputError, match="Cannot load the model"):
        model.find_entities("London", str(tmp_path))
