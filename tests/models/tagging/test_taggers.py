from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import goeswith as gw
from goeswith.data.corpus import as_tags, as_texts
from goeswith.models.tagging.features import Features
from goeswith.models.tagging.graph import Graph

KINDS = [gw.LinkTagger, gw.NeighborTagger, gw.CommonTagger]


def by_doc(frame):
    found = {}
    for doc, value in frame.iter_rows():
        found.setdefault(doc, []).append(value)
    return found


def tags_of(data):
    return by_doc(data.rows.select("basket", "item"))


def f1(tagger, test, **news):
    return gw.threshold_sweep(tagger.scores(test, **news), test, [tagger.threshold]).best_f1


@pytest.fixture(scope="module", params=KINDS)
def tagger(request, papers, parts, learned):
    return learned if request.param is gw.LinkTagger else request.param().fit(parts[0], papers.links)


def test_the_baseline_is_the_relative_frequency(papers, parts):
    tags, expected = tags_of(parts[0]), {}
    for doc, references in by_doc(papers.links.rows).items():
        counts = Counter(tag for reference in references for tag in tags.get(reference, []))
        expected |= {(doc, tag): count / counts.total() for tag, count in counts.items()}
    baseline = gw.NeighborTagger().fit(parts[0], papers.links)
    assert {(doc, tag): score for doc, tag, score in baseline.scores(papers.documents["doc"]).rows()} == expected


def test_learning_beats_the_baselines_and_is_calibrated(papers, parts, learned):
    train, test = parts
    from_links = gw.LinkTagger().fit(train, papers.links)
    best_baseline = max(f1(kind().fit(train, papers.links), test) for kind in KINDS[1:])
    assert f1(learned, test) > f1(from_links, test) > best_baseline + 0.05
    truth = test.rows.select(doc="basket", tag="item", right=1.0)
    marked = learned.scores(test).join(truth, ["doc", "tag"], how="left").fill_null(0)
    bins = marked.group_by((pl.col("score") * 4).floor().alias("bin")).agg(pl.col("score", "right").mean())
    assert (bins["score"] - bins["right"]).abs().max() < 0.06


def test_own_tags_never_reach_a_documents_features(papers):
    tags, texts = tags_of(papers.tags), as_texts(papers.texts)

    def evidence(given, doc):
        graph = Graph.build(as_tags(given), papers.links, texts, 0)
        found = Features(graph, 40).measure(graph.query(graph.docs.codes([doc])))
        return graph.tags.take(found.tags).to_list(), found.features.tolist()

    docs = list(tags)
    for doc in docs[:: len(docs) // 4]:
        changed = tags | {doc: ["Zebras", "Humans", "Malaria", texts["text"][doc - 1]]}
        assert evidence(changed, doc) == evidence(tags, doc)
        other = next(other for other in reversed(docs) if other != doc)
        assert evidence(tags | {other: ["Zebras"]}, doc) != evidence(tags, doc)


def test_nothing_is_learned_from_random_tags(papers):
    """Had a document's tags leaked into training, the tagger would find them again, or at least claim to."""
    random = np.random.default_rng(0)
    tags = {doc: random.choice(10, 2, replace=False).tolist() for doc in range(1, 901)}
    scores = gw.LinkTagger().fit(tags, papers.links, papers.texts).scores(list(tags))
    assert scores["score"].std() < 0.05
    assert gw.threshold_sweep(scores, tags).average_precision < 0.23  # chance is 0.2


def test_the_threshold_is_the_best_for_the_training_documents(papers, parts):
    train, test = parts
    baseline = gw.NeighborTagger().fit(train, papers.links)
    assert f1(baseline, train) == gw.threshold_sweep(baseline.scores(train), train).best_f1
    assert f1(baseline, test) < gw.threshold_sweep(baseline.scores(test), test).best_f1


def test_suggestions_are_the_scores_past_the_threshold(tagger, parts):
    scores = tagger.scores(parts[1])
    assert scores.schema == {"doc": pl.Int64, "tag": pl.String, "score": pl.Float64}
    assert_frame_equal(scores, scores.sort("doc", -pl.col("score"), "tag"))
    assert_frame_equal(tagger.suggest(parts[1]), scores.filter(pl.col("score") > tagger.threshold))
    assert_frame_equal(tagger.suggest(parts[1], threshold=0.3), scores.filter(pl.col("score") > 0.3))
    assert_frame_equal(tagger.suggest(parts[1], k=2), scores.group_by("doc", maintain_order=True).head(2))
    assert tagger.suggest([]).schema == scores.schema
    assert tagger.suggest([], support=2).schema["because"] == pl.List(pl.Int64)


def test_a_new_document_is_scored_as_a_known_one_is(tagger, papers):
    rows = papers.links.rows
    doc = rows.filter(pl.col("source") > 870, ~pl.col("source").is_in(rows["target"].implode()))["source"].mode().max()
    links = {"new": [*map(str, by_doc(papers.links.rows)[doc]), "never seen"]}
    before = tagger.scores(doc)
    new = tagger.scores(links=links, texts={"new": papers.texts["text"][doc - 1] + " xyzzy"})
    assert len(new) and set(new["doc"]) == {"new"}
    assert_frame_equal(new.drop("doc"), before.drop("doc"), abs_tol=1e-6)
    assert_frame_equal(tagger.scores(doc, links=papers.links, texts=papers.texts), before)


def test_tags_that_no_reference_carries(learned, papers, parts):
    tags = tags_of(parts[0])
    cited = next(doc for doc, held in tags.items() if "Asthma" in held and "Lung" not in held)
    assert "Lung" in learned.suggest("new", links={"new": [cited]}, k=15)["tag"]
    assert "Malaria" in learned.suggest("new", texts={"new": "Fevers and MOSQUITOES"})["tag"]
    assert "Humans" in learned.suggest("nothing known", k=10)["tag"]


@pytest.mark.parametrize("kind", KINDS[:2])
def test_support_carries_the_tag(kind, papers, parts, learned):
    tagger = learned if kind is gw.LinkTagger else kind().fit(parts[0], papers.links)
    tags, found = tags_of(parts[0]), tagger.suggest(range(1, 400), support=3)
    assert found["because"].list.len().max() == 3
    assert all(tag in tags[other] and other != doc for doc, tag, _, because in found.rows() for other in because)
    doc, tag, _, because = found.row(-1)
    reasons = tagger.explain(doc, tag)
    assert reasons["because"][:3].to_list() == because
    assert 0 < reasons["contribution"].sum() <= 1 + 1e-6


def test_a_saved_tagger_gives_the_same_answers(tagger, tmp_path):
    tagger.save(tmp_path / "tagger.gw")
    loaded, news = gw.load(tmp_path / "tagger.gw"), {"links": {1000: [5, 6]}, "texts": {1000: "Asthma"}}
    assert_frame_equal(loaded.suggest(support=1), tagger.suggest(support=1))
    assert_frame_equal(loaded.scores(**news), tagger.scores(**news))


def test_threads_and_batches_change_nothing(papers, parts, learned, threads):
    threads(1)
    expected = learned.scores(range(1, 901))
    threads(2)
    again = gw.LinkTagger().fit(parts[0], papers.links, papers.texts)
    assert_frame_equal(again.scores(range(1, 901)), expected, check_exact=True)
    assert_frame_equal(again.scores("700"), expected.filter(doc=700))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("tags", [{"a": ["x"]}, {"a": ["x"], "b": ["x"]}, {"a": ["x"], "b": ["y"]}])
@pytest.mark.parametrize("links", [{}, {"c": ["a"], "a": ["b"]}])
def test_tiny_data(kind, directed, tags, links):
    tagger = kind().fit(tags, gw.read_links(links, directed), {"a": "the x", "c": ""})
    scores = tagger.scores(["a", "b", "c", "d"])
    assert scores["score"].is_between(0, 1).all()
    assert not links or "x" in scores.filter(doc="c")["tag"]


def test_the_trees_may_learn_from_a_sample(papers, parts, learned):
    sampled = gw.LinkTagger(sample=200, candidates=20).fit(parts[0], papers.links, papers.texts)
    assert sampled.scores(parts[1])["doc"].value_counts()["count"].max() == 20
    assert f1(sampled, parts[1]) > f1(learned, parts[1]) - 0.05


def test_two_small_clusters_are_told_apart():
    tags = {f"{group}{n}": [group] for group in "ab" for n in range(6)}
    links = {doc: [other for other in tags if other[0] == doc[0]] for doc in tags}
    tagger = gw.LinkTagger().fit(tags, links)
    assert tagger.suggest("new", links={"new": ["b1", "b2", "b3", "b4", "b5"]})["tag"].to_list() == ["b"]


def test_undirected_links_count_from_either_end():
    tagger = gw.NeighborTagger().fit({"a": ["x"], "b": ["y"]}, gw.read_links([("a", "c")], directed=False))
    assert tagger.scores("c").rows() == [("c", "x", 1.0)]
    assert tagger.scores("c", links=gw.read_links([("b", "c")])).rows() == [("c", "x", 0.5), ("c", "y", 0.5)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tagger: gw.LinkTagger().scores(["a"]), "not fitted"),
        (lambda tagger: gw.LinkTagger(candidates=0), "candidates"),
        (lambda tagger: gw.LinkTagger().fit({}, {}), "No document has a tag"),
        (lambda tagger: gw.LinkTagger().fit({"W1": ["x"]}, [(1, 2)]), "same ids"),
        (lambda tagger: gw.LinkTagger().fit({"a": ["x"]}, None), "Cannot read"),
        (lambda tagger: tagger.suggest([None]), "missing"),
        (lambda tagger: tagger.suggest([[1]]), "An id must be"),
        (lambda tagger: tagger.suggest([1], k=0), "k must"),
        (lambda tagger: tagger.suggest([1], texts={1: 5}), "must be text"),
        (lambda tagger: tagger.explain(1, "Zebras"), "Zebras"),
    ],
)
def test_bad_input(learned, call, message):
    with pytest.raises(gw.InputError, match=message):
        call(learned)
