"""Documents with their tags, links and texts, and the scores that were given to their tags."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.core.fork import fork_safe
from goeswith.data.by_document import article_files, entries_of, flattened, ids_of
from goeswith.data.dataset import Dataset, Origin
from goeswith.data.ids import UNKNOWN, id_list
from goeswith.data.links import Links, alike, headed_column, read_links
from goeswith.data.reading import read
from goeswith.data.reading.headings import key_of, keys_in
from goeswith.data.reading.numbers import read_numbers
from goeswith.data.reading.purchases import sound_ids
from goeswith.data.reading.times import read_times
from goeswith.data.tables import Format, is_path, open_table
from goeswith.data.tables.cells import Table, listed
from goeswith.data.tables.columns import Column

_HEADINGS = {
    "doc": ("doc, doc id, document, document id", "paper, paper id, id", "pmid"),
    "tag": ("tag, tag id", "term, label, item"),
    "score": ("score", "share, frequency, probability"),
    "text": ("text",),
    "title": ("title",),
    "abstract": ("abstract",),
    "time": ("date, publication date, published, time", "year, publication year"),
}
_AS_FOUND = Format()
_NO_TEXTS = pl.DataFrame(schema={"doc": pl.String, "text": pl.String})


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """What a tagger is fitted on: ``tagger.fit(corpus.tags, corpus.links, corpus.texts)``."""

    tags: Dataset
    """A basket for each tagged document, with the tags' names and the documents' dates where they are known."""
    links: Links
    documents: pl.DataFrame
    """``doc``, ``date`` and ``text``, for each document that has a record of its own."""
    origin: Origin

    def __repr__(self) -> str:
        tags = self.tags
        return f"<Corpus of {tags.n_baskets:,} tagged documents, {tags.n_items:,} tags, {len(self.links):,} links>"

    @property
    def texts(self) -> pl.DataFrame:
        """``doc`` and ``text``, for each document that has one."""
        return _with_text(self.documents)

    @property
    def notes(self) -> dict[str, int]:
        """Every article, tag and link that was dropped or merged, counted by reason."""
        return {**self.origin.notes, **self.tags.notes, **self.links.notes}


@fork_safe
def read_corpus(
    articles: Any = None,
    *,
    tags: Any = None,
    links: Any = None,
    texts: Any = None,
    directed: bool = True,
    sep: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    time_format: str | None = None,
) -> Corpus:
    """Read the tags, links and texts of documents, from XML ``articles``, from tables, or from both.

    ``articles`` is a file, a list of files or a folder, of PubMed XML or PMC JATS, compressed or not. A document's id
    is its PubMed id, a tag is a MeSH descriptor's id with its name beside it, and the text is the title and abstract.
    Files are read in order, so that updates revise and delete what came before. JATS has references, and no MeSH terms.

    ``tags``, ``links`` and ``texts`` take the place of the articles' own. They are read as a tagger's ``fit`` reads
    them, and ``texts`` may have a column of dates. The other options are those of `read`, and apply to each
    table, but ``header`` to the links alone.

    >>> import goeswith as gw
    >>> gw.read_corpus(tags={"a": ["Mice", "Liver"]}, links={"b": ["a"]}, texts={"b": "Fatty liver in mice"})
    <Corpus of 1 tagged documents, 2 tags, 1 links>
    """
    origin = Origin()
    if articles is not None:
        from goeswith.data.articles import read_articles

        if not (files := article_files(articles)):
            named = listed(id_list(articles))
            raise InputError(
                f"{named} is not, or not all, PubMed XML or JATS. Give tables as tags=, links= and texts=."
            )
        documents, headings, references, origin = read_articles(files)
        tags = tag_table(headings["doc"], headings["tag"], headings["name"]) if tags is None else tags
        if links is None:
            links = Links.between(Column.of(references["source"]), Column.of(references["target"]), directed, Origin())
    elif tags is None or links is None:
        raise InputError("Give PubMed or JATS files, or else both tags= and links=.")
    format = Format(sep, None, encoding, sheet)
    if texts is not None or articles is None:
        documents = read_documents({} if texts is None else texts, format, with_dates=True, time_format=time_format)
    if not isinstance(links, Links):
        links = read_links(links, directed, sep=sep, header=header, encoding=encoding, sheet=sheet)
    return Corpus(dated(as_tags(tags, format, time_format), documents), links, documents, origin)


def tag_table(docs: pl.Series, tags: pl.Series, names: pl.Series | None = None) -> Dataset:
    """A `Dataset` with a row for each document and its tag. A tag has the last of its ``names``."""
    (doc_ids, doc_codes), (tag_ids, tag_codes) = Column.of(docs).encoded(), Column.of(tags).encoded()
    whole = (doc_codes != UNKNOWN) & (tag_codes != UNKNOWN)
    details = {}
    if names is not None:
        last_rows = np.zeros(len(tag_ids), np.int64)
        np.maximum.at(last_rows, tag_codes[whole], np.flatnonzero(whole))
        details["name"] = names.gather(last_rows)
    origin = Origin().noting("document with no tag", int((~whole).sum()))
    data = Dataset({"basket": doc_codes, "item": tag_codes}, {"basket": doc_ids, "item": tag_ids}, details, origin)
    return data.take(whole).merged()


def dated(tags: Dataset, documents: pl.DataFrame) -> Dataset:
    """``tags`` with each document's date, unless it has times already or ``documents`` has no dates."""
    if tags.has("time") or documents["date"].null_count() == len(documents):
        return tags
    times = np.full(tags.n_baskets + 1, np.datetime64("NaT", "us"))  # the last place takes the untagged documents'
    times[tags.ids("basket").codes(documents["doc"])] = documents["date"].to_numpy()
    return replace(tags, _columns={**tags._columns, "time": times[tags.column("basket")]})


def as_tags(tags: Any, format: Format = _AS_FOUND, time_format: str | None = None) -> Dataset:
    """Documents and their tags, from ``{doc: [tag, ...]}``, a JSON file of that, XML, or whatever `read` reads."""
    if isinstance(tags, Dataset):
        return tags
    if (isinstance(tags, Mapping) or is_path(tags)) and (entries := entries_of(tags, ("doc", "tag"))) is not None:
        if scored := [doc for doc, given in entries if isinstance(given, Mapping)]:
            raise InputError(f'The tags of {scored[0]!r} are a mapping. Give a list, such as ["Mice", "Liver"].')
        return tag_table(*flattened(entries, keep_empty=True))
    if article_files(tags):
        return read_corpus(tags).tags
    return read(tags, sep=format.sep, encoding=format.encoding, sheet=format.sheet, time_format=time_format)


def as_texts(texts: Any) -> pl.DataFrame:
    """``doc`` and ``text``, with one row for each document that has any text."""
    return _NO_TEXTS if texts is None else read_documents(texts).select("doc", "text").drop_nulls()


def read_documents(
    source: Any, format: Format = _AS_FOUND, with_dates: bool = False, time_format: str | None = None
) -> pl.DataFrame:
    """``doc``, ``date`` and ``text``, from a mapping or a table. A document's texts are joined."""
    dates = pl.lit(None, pl.Date)
    if article_files(source):
        return read_corpus(source).documents
    if not is_path(source) and (entries := entries_of(source, ("doc", "text"))) is not None:
        if bad := [text for _, text in entries if not isinstance(text, str | None)]:
            raise InputError(f"A document's text must be text, not {listed(bad[:1])}.")
        docs, parts = ids_of(doc for doc, _ in entries), [pl.Series([text for _, text in entries], dtype=pl.String)]
    else:
        with open_table(source, replace(format, expects=_is_heading)) as table:
            roles = _roles(table, "doc", "text", "title", "abstract", *["time"] * with_dates)
            if "doc" not in roles or len(roles) == 1:
                raise InputError(
                    f"{table.name} needs a column doc, and a column text, title or abstract. {table.describe()}"
                )
            cells = table.load(roles.values())
        docs = sound_ids(cells, roles["doc"]).to_series()
        cells.columns = {role: cells.columns[name] for role, name in roles.items()}
        if "time" in roles:
            dates = pl.lit(read_times(cells, roles["time"], time_format, set()).to_series().cast(pl.Date))
        parts = [cells.columns[role].to_series() for role in ("title", "abstract", "text") if role in roles]
    text = pl.concat_str([*map(pl.lit, parts), pl.lit(None, pl.String)], separator=" ", ignore_nulls=True)
    frame = pl.DataFrame({"doc": alike(docs)[0]}).with_columns(date=dates, text=text).drop_nulls("doc")
    if len(frame) > 1 and frame["doc"].is_duplicated().any():
        frame = frame.group_by("doc", maintain_order=True).agg(pl.col("date").min(), pl.col("text").str.join(" "))
    return frame.with_columns(pl.col("text").replace("", None))


@fork_safe
def as_scores(scores: Any, format: Format = _AS_FOUND) -> pl.DataFrame:
    """``doc``, ``tag`` and a finite float64 ``score``, from a table, or from ``{tag: score}`` for each document."""
    names = ("doc", "tag", "score")
    if isinstance(scores, pl.DataFrame) and set(names) <= set(scores.columns):
        docs, tags, given = (scores[name] for name in names)
    elif (entries := entries_of(scores, names)) is not None:
        if bad := [(doc, shares) for doc, shares in entries if not isinstance(shares, Mapping)]:
            raise InputError(f'The scores of {bad[0][0]!r} are {listed(bad[0][1:])}. Give a mapping: {{"Mice": 0.5}}.')
        docs, tags = flattened([(doc, list(shares)) for doc, shares in entries])
        values = [value for _, shares in entries for value in shares.values()]
        numeric = all(issubclass(kind, Real) and kind is not bool for kind in set(map(type, values)))
        given = pl.Series(values, dtype=pl.Float64, strict=False) if numeric else pl.Series(list(map(str, values)))
    else:
        with open_table(scores, replace(format, expects=_is_heading)) as table:
            if len(roles := _roles(table, *names)) < len(names):
                raise InputError(f"{table.name} needs the columns doc, tag and score. {table.describe()}")
            cells = table.load(roles.values())
        if cells.columns[heading := roles["score"]].is_text:
            cells.columns |= read_numbers(cells, {heading: heading}, None, "Mend it.")
        docs, tags = (sound_ids(cells, roles[role]).to_series() for role in ("doc", "tag"))
        given = cells.columns[heading].to_series()
    if any(column.dtype.is_nested() for column in (docs, tags, given)):
        raise InputError("The scores need a row for each document and tag, and these have lists. Explode them first.")
    frame = pl.DataFrame({"doc": docs, "tag": tags, "score": given.cast(pl.Float64, strict=False)})
    if docs.has_nulls() or tags.has_nulls() or not np.isfinite(frame["score"].to_numpy()).all():
        row = (docs.is_null() | tags.is_null() | ~frame["score"].is_finite().fill_null(False)).arg_true()[0]
        found = listed([docs[row], tags[row], given[row]])
        raise InputError(f"Score {row + 1:,} is {found}. Each needs a document, a tag and a finite number.")
    return frame


@fork_safe
def _with_text(documents: pl.DataFrame) -> pl.DataFrame:
    return documents.select("doc", "text").drop_nulls()


def _is_heading(cell: str) -> bool:
    return any(key_of(cell) in keys_in(group) for groups in _HEADINGS.values() for group in groups)


def _roles(table: Table, *roles: str) -> dict[str, str]:
    return {role: name for role in roles if (name := headed_column(table, _HEADINGS[role]))}
