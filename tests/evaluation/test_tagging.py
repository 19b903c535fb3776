import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import goeswith as gw

HELD = list(range(200, 280))


@pytest.fixture(scope="module")
def papers():
    return gw.datasets.citations(300)


@pytest.fixture
def fits(monkeypatch):
    """Every tagger that gets fitted."""
    fitted, fit = [], gw.NeighborTagger.fit
    for kind in (gw.LinkTagger, gw.NeighborTagger, gw.CommonTagger):
        monkeypatch.setattr(kind, "fit", lambda self, *parts: fitted.append(fit(self, *parts)))
    return fitted


def test_measures_match_scikit_learn(papers):
    table = gw.evaluate_taggers(papers.tags, papers.links, taggers=[], test=HELD, k=3).table
    train, test = (papers.tags.where(pl.col("basket").is_in(HELD) == held) for held in (False, True))
    tagger, tagged = gw.NeighborTagger().fit(train, papers.links), set(train.rows["basket"])
    references = {doc: len(tagged & set(papers.links.rows.filter(source=doc)["target"])) for doc in test.rows["basket"]}
    for group, span in {"all": range(999), "1-2": range(1, 3), "10+": range(10, 999)}.items():
        docs = [doc for doc, count in references.items() if count in span]
        true = [set(test.rows.filter(basket=doc)["item"]) for doc in docs]
        found, top = ([set(tagger.suggest(doc, k=k)["tag"]) for doc in docs] for k in (None, 3))
        coded = np.split(MultiLabelBinarizer().fit_transform(true + found), 2)
        precision = np.mean([len(right & best) / 3 for right, best in zip(true, top, strict=True)])
        expected = len(docs), f1_score(*coded, average="micro"), f1_score(*coded, average="macro"), precision
        assert table.filter(model="NeighborTagger", references=group).row(0)[2:6] == pytest.approx(expected)
    overall = table.filter(model="NeighborTagger", references="all")["average_precision"].item()
    assert overall == pytest.approx(gw.threshold_sweep(tagger.scores(test), test).average_precision)


def test_held_out_tags_cannot_move_a_threshold(papers, fits):
    rows = papers.tags.rows.select(doc="basket", tag="item")
    scrambled = rows.with_columns(tag=pl.when(pl.col("doc").is_in(HELD)).then(pl.lit("Zebras")).otherwise("tag"))
    honest, blind = (gw.evaluate_taggers(tags, papers.links, papers.texts, test=HELD) for tags in (rows, scrambled))
    assert len(fits) == 6
    assert [tagger.threshold for tagger in fits[:3]] == [tagger.threshold for tagger in fits[3:]]
    assert honest.table["micro_f1"].max() > blind.table["micro_f1"].max() == 0


@pytest.mark.parametrize("directed", [True, False])
def test_the_newest_documents_are_kept_out_of_the_graph(papers, fits, directed):
    links = gw.read_links(papers.links, directed)
    result = gw.evaluate_taggers(papers.tags, links, papers.texts, by="time", test=40)
    graph, newest = fits[0].graph, papers.tags.ids("basket").labels[-40:]
    query = graph.query(graph.docs.codes(newest))
    assert (query.own == -1).all()
    assert not any(len(side.columns) for side in query[1:])
    overall = result.table.filter(references="all")
    assert overall["documents"].to_list() == [40] * 3
    assert overall["micro_f1"][0] > overall["micro_f1"][1] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [({"by": "time"}, "dates"), ({"by": "user"}, "by must"), ({"test": ["z"]}, "none"), ({"taggers": "x"}, "taggers")],
)
def test_bad_input(options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.evaluate_taggers({"a": ["x"], "b": ["x"]}, {"a": ["b"]}, **options)
