import datetime as dt
import gzip

import pytest

import goeswith as gw


def citation(pmid, mesh="", extra="", date="<Year>2001</Year><Month>Feb</Month><Day>3</Day>"):
    headings = "".join(f'<MeshHeading><DescriptorName UI="D{tag}">{tag}</DescriptorName></MeshHeading>' for tag in mesh)
    return (
        f"<MedlineCitation><PMID>{pmid}</PMID><Article><Journal><JournalIssue><PubDate>{date}</PubDate></JournalIssue>"
        "</Journal><ArticleTitle>On <i>mice</i> &amp; men</ArticleTitle><Abstract><AbstractText>Small.</AbstractText>"
        f"</Abstract></Article>{extra}<MeshHeadingList>{headings}</MeshHeadingList></MedlineCitation>"
    )


def article(pmid, mesh="", references=()):
    ids = (
        f'<ArticleId IdType="{"pubmed" if cited else "doi"}">{cited or "10.1/x"}</ArticleId>' for cited in references
    )
    listed = "".join(f"<Reference><ArticleIdList>{each}</ArticleIdList></Reference>" for each in ids)
    data = f"<PubmedData><ReferenceList><ReferenceList>{listed}</ReferenceList></ReferenceList></PubmedData>"
    return f"<PubmedArticle>{citation(pmid, mesh)}{data}</PubmedArticle>"


def articles(*records):
    return f"<PubmedArticleSet>{''.join(records)}</PubmedArticleSet>"


JATS = """<!DOCTYPE article PUBLIC "-//X//EN" "absent.dtd"><article><front><article-meta>
<article-id pub-id-type="pmc">9</article-id><article-id pub-id-type="pmid">1</article-id>
<title-group><article-title>Rats&nbsp;</article-title></title-group><pub-date><year>2005</year></pub-date>
<pub-date><day>4</day><month>3</month><year>2004</year></pub-date></article-meta></front><back><ref-list>
<ref><citation><article-title>Other</article-title><pub-id pub-id-type="pmid">5</pub-id></citation></ref><ref/>
</ref-list></back></article>"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="a.xml"):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", ["a.xml", "a.xml.gz", "usually-jats.nxml"])
def test_pubmed(write, name):
    path = write(articles(article(1, "xy", [2, None, 3]), article(2, "", [None])), name)
    corpus = gw.read_corpus(path)
    assert corpus.tags.rows.select("basket", "item", "name").rows() == [("1", "Dx", "x"), ("1", "Dy", "y")]
    assert corpus.links.rows.rows() == gw.read_links(path).rows.rows() == [("1", "2"), ("1", "3")]
    assert corpus.documents.rows() == [(doc, dt.date(2001, 2, 3), "On mice & men Small.") for doc in "12"]
    assert corpus.notes == {"missing reference": 2}
    assert corpus.tags.rows["time"][0] == dt.datetime(2001, 2, 3)


def test_the_older_format(write):
    kinds = {"Cites": "<PMID>7</PMID>", "CommentOn": "<PMID>8</PMID>"}
    comments = "".join(
        f'<CommentsCorrections RefType="{kind}">{pmid}</CommentsCorrections>' for kind, pmid in kinds.items()
    )
    extra = f'<CommentsCorrectionsList>{comments}<CommentsCorrections RefType="Cites"/></CommentsCorrectionsList>'
    record = citation(1, "x", extra, "<MedlineDate>1998 Dec-1999 Jan</MedlineDate>")
    corpus = gw.read_corpus(write(f"<MedlineCitationSet>{record}</MedlineCitationSet>"))
    assert (corpus.links.rows.rows(), corpus.notes) == ([("1", "7")], {"missing reference": 1})
    assert corpus.documents["date"].item() == dt.date(1998, 12, 1)


def test_updates_revise_and_delete(write, tmp_path):
    write(articles(article(1, "x", [5]), article(2, "x", [5]), article(3, "x")), "1.xml")
    deletion = "<DeleteCitation><PMID>2</PMID><PMID>3</PMID></DeleteCitation>"
    write(articles(article(1, "y", [6]), deletion, article(3, "z")), "2.xml.gz")
    corpus = gw.read_corpus(tmp_path)
    assert corpus.tags.rows.select("basket", "name").rows() == [("1", "y"), ("3", "z")]
    assert corpus.links.rows.rows() == [("1", "6")]
    assert corpus.notes == {"article revised later": 1, "article deleted": 2}


def test_jats_gives_references_and_pubmed_their_tags(write):
    alone = gw.read_corpus(write(JATS))
    assert (alone.links.rows.rows(), alone.notes, len(alone.tags)) == ([("1", "5")], {"missing reference": 1}, 0)
    assert alone.documents.rows() == [("1", dt.date(2004, 3, 4), "Rats")]
    both = gw.read_corpus([write(JATS), write(articles(article(1, "x", [6])), "b.xml")])
    assert (both.links.rows["target"].to_list(), len(both.tags), len(both.documents)) == (["5", "6"], 1, 1)


def test_entities_are_refused(write):
    secret = write("hidden words", "secret.txt")
    swelling = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for declarations in (swelling, f'<!ENTITY e9 SYSTEM "{secret.as_uri()}">'):
        path = write(f"<!DOCTYPE PubmedArticleSet [{declarations}]>{articles(article('&e9;'))}")
        with pytest.raises(gw.InputError, match="entit") as refusal:
            gw.read_corpus(path)
        assert "hidden words" not in str(refusal.value)


def test_an_outside_dtd_is_not_read(write):
    dtd = write('<!ENTITY e "hidden">', "outside.dtd")
    corpus = gw.read_corpus(write(f'<!DOCTYPE PubmedArticleSet SYSTEM "{dtd.as_uri()}">{articles(article("1&e;"))}'))
    assert corpus.documents["doc"].to_list() == ["1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<html><p/></html>", "'html'"),
        (articles(article(1))[:-9], "not sound XML"),
        ("doc,tag\n", "tags="),
        ("", "tags="),
    ],
)
def test_bad_files(write, text, message):
    with pytest.raises(gw.InputError, match=message):
        gw.read_corpus(write(text))


def test_tables_with_titles_and_dates(write):
    texts = write("doc,pmid,date,title,abstract\na,1,2020-01-02,Mice,Small\nb,2,,,\n", "docs.csv")
    corpus = gw.read_corpus(tags=write('{"a": ["x"], "b": []}', "tags.json"), links=[("b", "a")], texts=texts)
    assert corpus.documents.rows() == [("a", dt.date(2020, 1, 2), "Mice Small"), ("b", None, None)]
    assert corpus.notes == {"document with no tag": 1}


def test_the_real_samples(real_data):
    old = gw.read_corpus(real_data / "pubmed" / "medline16n0902.xml.gz")
    assert (len(old.documents), len(old.tags)) == (604, 1404)
    new = gw.read_corpus(real_data / "pubmed" / "pubmed-35679569.xml")
    assert (new.links.rows["target"].to_list(), new.notes) == (["20466947", "34797257"], {"missing reference": 1})
    for path in (real_data / "pubmed").glob("*.nxml"):
        links = gw.read_corpus(path).links
        assert len(links) + sum(links.notes.values()) == path.read_text().count("<ref id=")


@pytest.mark.parametrize("documents", [1, 2, 30, 5000])
def test_the_invented_papers(documents):
    first, again = gw.datasets.citations(documents), gw.datasets.citations(documents)
    assert first.tags.rows.equals(again.tags.rows) and first.links.rows.equals(again.links.rows)
    assert len(first.texts) == documents
    assert (first.links.rows["source"] > first.links.rows["target"]).all()
    assert first.tags.merged() is first.tags
