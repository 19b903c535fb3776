"""Reading PubMed XML and PMC JATS, one article at a time."""

import datetime as dt
import html
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from lxml import etree

from goeswith.core.errors import InputError
from goeswith.core.memory import require
from goeswith.core.threads import run_tasks
from goeswith.data.dataset import Origin
from goeswith.data.tables.streams import Stream, open_stream

_BLOCK = 1 << 16
_BATCH, _BYTES_PER_RECORD = 10_000, 20_000
_PUBMED_RECORDS = ("PubmedArticle", "PubmedBookArticle", "DeleteCitation", "DeleteDocument")
# The elements that hold a record, under each root.
_RECORDS = {
    "PubmedArticleSet": _PUBMED_RECORDS,
    "PubmedBookArticleSet": _PUBMED_RECORDS,
    "PubmedArticle": _PUBMED_RECORDS,
    "MedlineCitationSet": ("MedlineCitation", "DeleteCitation"),
    "MedlineCitation": ("MedlineCitation",),
    "pmc-articleset": ("article",),
    "article": ("article",),
}
_MONTHS = {name: n for n, name in enumerate(re.findall("...", "janfebmaraprmayjunjulaugsepoctnovdec"), 1)}
_DATE = re.compile(r"(\d{4})(?:\s+([a-z]+|\d\d?\b)(?:\s+(\d\d?)\b)?)?")
_Parser = partial(etree.XMLPullParser, resolve_entities=False, load_dtd=False, no_network=True)


class Articles(NamedTuple):
    """What some files hold, once later records have replaced earlier ones."""

    documents: pl.DataFrame
    """``doc``, ``date``, ``text``."""
    tags: pl.DataFrame
    """``doc``, ``tag``, ``name``."""
    links: pl.DataFrame
    """``source``, ``target``. The target is null for a reference with no PubMed id."""
    origin: Origin


class _Record(NamedTuple):
    kind: str
    doc: str
    date: dt.date | None = None
    text: str = ""
    tags: Any = ()
    references: Any = ()


def read_articles(paths: Iterable[Path]) -> Articles:
    """Read the files in order. A record replaces an earlier one of its format with its id, and a deletion removes both.

    An article that comes in both formats takes its tags from PubMed, and its references from both.
    """
    paths = list(paths)
    batches = list(chain.from_iterable(run_tasks(_read_file, paths, "Reading articles" if paths[1:] else None)))
    starts = np.cumsum([0, *(len(batch[0]) for batch in batches)]).tolist()
    records, tags, links = (
        pl.concat(frame.with_columns(pl.col("record") + start) for frame, start in zip(frames, starts, strict=False))
        for frames in zip(*batches, strict=True)
    )
    record, kind, doc = pl.col("record"), pl.col("kind"), pl.col("doc")
    records = records.with_columns(
        fate=pl.when(kind == "deletion")
        .then(pl.lit("deletion"))
        .when(doc == "")
        .then(pl.lit("article with no id"))
        .when(record < pl.when(kind == "deletion").then(record).max().over("doc"))
        .then(pl.lit("article deleted"))
        .when(record < record.max().over("doc", "kind"))
        .then(pl.lit("article revised later"))
    )
    notes = Counter(records["fate"].drop_nulls())
    deletions = notes.pop("deletion", 0)
    kept = records.filter(pl.col("fate").is_null())
    owners = kept.select("record", "doc")
    return Articles(
        kept.group_by("doc", maintain_order=True).agg(pl.col("date", "text").drop_nulls().last()),
        owners.join(tags, "record", maintain_order="left_right").drop("record"),
        owners.join(links, "record", maintain_order="left_right").select(source="doc", target="target"),
        Origin(tuple(paths), notes=dict(notes), remarks=(f"Deletions listed: {deletions:,}.",) if deletions else ()),
    )


def _read_file(path: Path) -> list[tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]]:
    with open_stream(path) as stream:
        records, batches = _records(stream), []
        try:
            while True:
                batch = list(islice(records, _BATCH))
                batches.append(_frames(batch))
                if len(batch) < _BATCH:
                    return batches
                require(_BATCH * _BYTES_PER_RECORD, f"Reading more of {stream.name}", "Read fewer files at a time.")
        except etree.XMLSyntaxError as error:
            raise InputError(f"{stream.name} is not sound XML: {error.msg}. Download it again.") from error


def _frames(batch: list[_Record]) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The records, their tags and their references, each with the record's position in the batch."""
    kinds, docs, dates, texts, tags, references = zip(*batch, strict=True) if batch else [()] * 6
    positions = np.arange(len(batch))

    def text(values: Iterable[str | None]) -> pl.Series:
        return pl.Series(list(values), dtype=pl.String).str.strip_chars().replace("", None)

    def owners(lists: Iterable[Any]) -> np.ndarray:
        return np.repeat(positions, np.fromiter(map(len, lists), np.int64))

    pairs = list(chain.from_iterable(tags))
    records = {"record": positions, "kind": text(kinds), "doc": text(docs).fill_null(""), "text": text(texts)}
    names = text(name for _, name in pairs)
    return (
        pl.DataFrame(records | {"date": pl.Series(dates, dtype=pl.Date)}),
        pl.DataFrame({"record": owners(tags), "tag": text(tag for tag, _ in pairs), "name": names}).drop_nulls("tag"),
        pl.DataFrame({"record": owners(references), "target": text(chain.from_iterable(references))}),
    )


def _records(stream: Stream) -> Iterator[_Record]:
    blocks = iter(partial(stream.file.read, _BLOCK), b"")
    root, opening = _root(stream.name, blocks)
    # Compiled paths hold a lock, so each file, on its own thread, has its own.
    read = _jats_reader() if "article" in _RECORDS[root] else _pubmed_reader()
    parser = _Parser(events=["end"], tag=_RECORDS[root])
    for block in chain(opening, blocks):
        parser.feed(block)
        for _, element in parser.read_events():
            if element.tag.startswith("Delete"):
                yield from (_Record("deletion", pmid.text or "") for pmid in element.iter("PMID"))
            else:
                yield read(element)
            element.clear()
            while element.getparent() is not None and element.getprevious() is not None:
                del element.getparent()[0]
        stream.advance()
    parser.close()


def _root(name: str, blocks: Iterator[bytes]) -> tuple[str, list[bytes]]:
    """The root element's name, and the blocks that were read to find it."""
    parser, opening = _Parser(events=["start"]), []
    for block in blocks:
        opening.append(block)
        # In small pieces, so that the declarations are refused before much that uses them is parsed.
        for start in range(0, len(block), 256):
            parser.feed(block[start : start + 256])
            for _, root in parser.read_events():
                declared = root.getroottree().docinfo.internalDTD
                if declared is not None and (entities := declared.entities()):
                    raise InputError(
                        f"{name} declares the XML entity {entities[0].name!r}. Entities can swell without limit or "
                        "read other files, so they are refused. Remove the declarations from its DOCTYPE."
                    )
                if root.tag not in _RECORDS:
                    raise InputError(
                        f"{name} has the root element {root.tag[:80]!r}, so it is neither PubMed XML nor JATS. "
                        f"These have one of {', '.join(_RECORDS)}."
                    )
                return root.tag, opening
    raise InputError(f"{name} holds no XML element. Give a PubMed or JATS file.")


def _paths(*paths: str) -> list[Any]:
    return [etree.XPath(path, smart_strings=False, regexp=False) for path in paths]


def _pubmed_reader() -> Callable[[Any], _Record]:
    pmid, passages, date, headings, cites, listed, listed_ids = _paths(
        "string(PMID)",
        "Article/ArticleTitle | Article/Abstract/AbstractText | ArticleTitle | Abstract/AbstractText",
        "(Article/Journal/JournalIssue/PubDate | Book/PubDate)/*/text()",
        "MeshHeadingList/MeshHeading/DescriptorName",
        # Until 2018 references stood among the comments and corrections.
        "CommentsCorrectionsList/CommentsCorrections[@RefType='Cites']",
        "count(*/ReferenceList/descendant::Reference)",
        "*/ReferenceList/descendant::Reference/ArticleIdList/ArticleId[@IdType='pubmed'][1]/text()",
    )

    def read(record: Any) -> _Record:
        citation = next(record.iterchildren("MedlineCitation", "BookDocument"), record)
        references = listed_ids(record)
        references += [None] * (int(listed(record)) - len(references))
        references += [next((pmid.text for pmid in cited.iterchildren("PMID")), None) for cited in cites(citation)]
        tags = [(heading.get("UI") or heading.text, heading.text) for heading in headings(citation)]
        text = " ".join(map(_text, passages(citation)))
        return _Record("pubmed", pmid(citation), _date(" ".join(date(citation))), text, tags, references)

    return read


def _jats_reader() -> Callable[[Any], _Record]:
    ids, passages, dates, date, listed, pmid = _paths(
        "front/article-meta/article-id",
        "front/article-meta/title-group/article-title | front/article-meta/abstract//p[not(ancestor::p)]",
        "front/article-meta/pub-date",
        "concat(year, ' ', month, ' ', day)",
        "(back | body)//ref-list/ref",
        "string(.//pub-id[@pub-id-type='pmid'] | .//object-id[@pub-id-type='pmid'])",
    )

    def read(article: Any) -> _Record:
        known = {element.get("pub-id-type"): _text(element).strip() for element in ids(article)}
        pmc = known.get("pmc") or known.get("pmcid")
        doc = known.get("pmid") or (pmc and f"PMC{pmc.removeprefix('PMC')}") or known.get("doi", "")
        fullest = max(
            (date(element).strip() for element in dates(article)), key=lambda text: len(text.split()), default=""
        )
        text = " ".join(map(_text, passages(article)))
        return _Record("jats", doc, _date(fullest), text, (), list(map(pmid, listed(article))))

    return read


def _text(element: Any) -> str:
    """The text without its markup. The DTD is never read, so the likes of ``&nbsp;`` arrive as they were written."""
    return html.unescape("".join(element.itertext())) if len(element) else element.text or ""


def _date(text: str) -> dt.date | None:
    """The first day of a date such as "2007 Oct 18", "2007 10" or "1998 Dec-1999 Jan"."""
    if found := _DATE.search(text.lower()):
        year, month, day = found.groups("1")
        number = int(month) if month.isdecimal() else _MONTHS.get(month[:3], 1)
        for parts in ((number, int(day)), (number, 1), (1, 1)):
            with suppress(ValueError):
                return dt.date(int(year), *parts)
    return None
