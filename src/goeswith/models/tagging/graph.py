"""The documents that a tagger knows, with their tags, links and words, in the codes that kernels read."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from goeswith.core.memory import require
from goeswith.core.sparse import Sparse, offsets_of
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN, Ids
from goeswith.data.links import Links, alike
from goeswith.models.tagging.words import index_words

# The links both ways, the voters behind each of them, and the scratch arrays that build these.
_BYTES_PER_LINK = 64


class Query(NamedTuple):
    """Documents to tag, a row each. ``own`` is each one's code as a voter, or `UNKNOWN`: none may vote on itself."""

    own: np.ndarray
    references: Sparse
    citers: Sparse
    words: Sparse


class News(NamedTuple):
    """The links and words that a caller gives with some documents, a row for each."""

    references: Sparse
    citers: Sparse
    words: Sparse


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A *voter* is a document with tags. Voters are numbered in a shuffled order, so that the start of any ascending
    list of them is a fair sample of that list.

    Every matrix with a row for each document ends in an empty row, which `UNKNOWN` stands for.
    """

    docs: Ids
    tags: Ids
    names: pl.Series
    voters: np.ndarray
    """The document code of each voter."""
    carried: Sparse
    """Voters by tags."""
    references: Sparse
    """Documents by the documents that they link to."""
    directed: bool
    vocabulary: Ids
    words: Sparse
    """Documents by the stems of their texts."""
    name_words: Sparse
    """Tags by the stems of their names."""

    @classmethod
    def build(cls, tags: Dataset, links: Links, texts: pl.DataFrame, seed: int) -> "Graph":
        size = _BYTES_PER_LINK * (len(links) + len(tags))
        require(size, f"Indexing {len(links):,} links and {len(tags):,} tags", "Fit on fewer documents.")
        tagged, linked, written = alike(tags.ids("basket").labels, links.ids.labels, texts["doc"])
        docs = Ids.encode(pl.concat([tagged, linked, written]))[0]
        order = np.random.default_rng(seed).permutation(len(tagged))
        places = docs.codes(linked)
        targets = links.matrix._replace(columns=places[links.matrix.columns], n_columns=len(docs))
        names = tags.item_names()
        found, words = index_words(texts["text"].to_list() + (names.to_list() if len(texts) else [None] * len(names)))
        vocabulary, codes = Ids.encode(pl.Series(found, dtype=pl.String))
        words = words._replace(columns=codes[words.columns])
        return cls(
            docs=docs,
            tags=tags.ids("item"),
            names=names,
            voters=docs.codes(tagged)[order],
            carried=tags.matrix().take(order),
            references=_spread(targets, places, len(docs) + 1),
            directed=links.directed,
            vocabulary=vocabulary,
            words=_spread(words, docs.codes(written), len(docs) + 1),
            name_words=words.take(np.arange(len(written), words.n_rows)),
        )

    @cached_property
    def voter_of(self) -> np.ndarray:
        """Each document's code as a voter, or `UNKNOWN`."""
        codes = np.full(len(self.docs) + 1, UNKNOWN, np.int32)
        codes[self.voters] = np.arange(len(self.voters))
        return codes

    @cached_property
    def citers(self) -> Sparse:
        """Documents by the documents that link to them. It is empty where links have no direction."""
        if not self.directed:
            return _empty(len(self.docs) + 1, len(self.docs))
        return self.references._replace(n_columns=len(self.docs) + 1).transposed()._replace(n_columns=len(self.docs))

    def untagged(self) -> np.ndarray:
        """The documents that have references or a text, and no tags."""
        described = (self.references.row_sizes() > 0) | (self.words.row_sizes() > 0)
        return np.flatnonzero(described & (self.voter_of == UNKNOWN)).astype(np.int32)

    def query(self, docs: np.ndarray, news: News | None = None) -> Query:
        """What the graph holds on the documents with these codes, joined with ``news`` of them."""
        rows = np.where(docs == UNKNOWN, len(self.docs), docs)
        sides = [side.take(rows) for side in (self.references, self.citers, self.words)]
        if news is not None:
            sides = [_union(side, added) for side, added in zip(sides, news, strict=True)]
        return Query(self.voter_of[rows], *sides)

    def news(self, docs: pl.Series, links: Links | None, texts: pl.DataFrame) -> News:
        """Put the links and texts of ``docs`` in this graph's codes. What it has never seen can lead to no voter."""
        references = citers = _empty(len(docs), len(self.docs))
        if links is not None:
            places, rows = look_up(self.docs, links.ids.labels), look_up(links.ids, docs)
            references, citers = (
                _translated(side, rows, places, len(self.docs)) for side in (links.matrix, links.matrix.transposed())
            )
            if not self.directed:
                references, citers = _union(references, citers), _empty(len(docs), len(self.docs))
        found, words = index_words(texts["text"].to_list())
        rows = look_up(Ids(texts["doc"]), docs)
        return News(references, citers, _translated(words, rows, self.vocabulary.codes(found), len(self.vocabulary)))


def look_up(ids: Ids, values: pl.Series) -> np.ndarray:
    """`Ids.codes`, in a time that follows the values when they are few, and not the ids."""
    return ids.codes(values.to_list() if len(values) < 1000 else values)


def _empty(n_rows: int, n_columns: int) -> Sparse:
    return Sparse(np.zeros(n_rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32), n_columns)


def _spread(matrix: Sparse, places: np.ndarray, n_rows: int) -> Sparse:
    """Move the first rows of ``matrix`` to ``places`` among ``n_rows``, and leave the other rows empty."""
    if (places[1:] < places[:-1]).any():
        order = np.argsort(places)
        matrix, places = matrix.take(order), places[order]
    sizes = np.zeros(n_rows, np.int64)
    sizes[places] = matrix.row_sizes()[: len(places)]
    offsets = offsets_of(sizes)
    return Sparse(offsets, matrix.columns[: offsets[-1]], matrix.values[: offsets[-1]], matrix.n_columns)


def _translated(matrix: Sparse, rows: np.ndarray, codes: np.ndarray, n_columns: int) -> Sparse:
    """The given rows, with each column replaced by its entry in ``codes``. Whatever is `UNKNOWN` is left out."""
    known = np.flatnonzero(rows != UNKNOWN)
    taken = _spread(matrix.take(rows[known]), known, len(rows))
    columns = codes[taken.columns]
    return taken._replace(columns=columns, n_columns=n_columns).keeping(columns != UNKNOWN)


def _union(first: Sparse, second: Sparse) -> Sparse:
    if not len(second.columns):
        return first
    if not len(first.columns):
        return second
    rows = np.concatenate([first.entry_rows(), second.entry_rows()])
    # Sorting the places costs what the entries do. A counting sort would cost what the whole graph does.
    rows, columns = np.divmod(
        np.unique(rows * np.int64(first.n_columns) + np.r_[first.columns, second.columns]), first.n_columns
    )
    offsets = np.searchsorted(rows, np.arange(first.n_rows + 1))
    return Sparse(offsets, columns.astype(np.int32), np.ones(len(rows), np.float32), first.n_columns)
