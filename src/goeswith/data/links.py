"""Links between documents: citations, friendships, hyperlinks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.core.fork import fork_safe
from goeswith.core.memory import require
from goeswith.core.sparse import Sparse, offsets_of, tally
from goeswith.data.by_document import article_files, entries_of, flattened
from goeswith.data.dataset import Origin
from goeswith.data.ids import UNKNOWN, Ids
from goeswith.data.reading.headings import key_of, keys_in
from goeswith.data.reading.purchases import sound_ids
from goeswith.data.reading.roles import find_column
from goeswith.data.tables import Format, is_path, open_table
from goeswith.data.tables.cells import Table, listed
from goeswith.data.tables.columns import Column

# For each end of a link, groups of headings from the surest to the least sure.
_ENDS = {
    "source": (
        "source, source id, src, from, from id, from node id, citing, citing id, citing paper, citing pmid, citing doc",
        "doc, doc id, document, paper, paper id, pmid, id",
    ),
    "target": (
        "target, target id, dst, to, to id, to node id, cited, cited id, cited paper, cited pmid, cited doc",
        "reference, references, reference id, ref, refs, cites, referenced, referenced works",
    ),
}
_BYTES_PER_LINK = 40


@dataclass(frozen=True, eq=False, repr=False)
class Links:
    """Which document links to which. Make one with `goeswith.read_links`.

    ``matrix`` is sources by targets, both in the codes of ``ids``. An undirected link stands in it both ways.
    """

    ids: Ids
    matrix: Sparse
    directed: bool = True
    origin: Origin = field(default_factory=Origin)

    def __len__(self) -> int:
        return len(self.matrix.columns) // (1 if self.directed else 2)

    def __repr__(self) -> str:
        return (
            f"<{len(self):,} {'directed' if self.directed else 'undirected'} links among {len(self.ids):,} documents>"
        )

    @property
    def notes(self) -> dict[str, int]:
        """Every row of the source that was dropped or merged, counted by reason."""
        return dict(self.origin.notes)

    @property
    def rows(self) -> pl.DataFrame:
        """Each link once, as ``source`` and ``target``."""
        sources, targets = self.matrix.entry_rows(), self.matrix.columns
        once = slice(None) if self.directed else sources < targets
        return pl.DataFrame({"source": self.ids.take(sources[once]), "target": self.ids.take(targets[once])})

    def sources(self) -> pl.Series:
        """The documents that link to something."""
        return self.ids.take(np.flatnonzero(self.matrix.row_sizes()))

    @classmethod
    def between(cls, sources: Column, targets: Column, directed: bool, origin: Origin) -> "Links":
        """Link each source to its target. A source whose target is missing stays, as a document."""
        (source_ids, rows), (target_ids, columns) = sources.encoded(), targets.encoded()
        ends = alike(source_ids.labels, target_ids.labels)
        ids, codes = Ids.encode(pl.concat(ends))
        of_sources, of_targets = (np.append(part, np.int32(UNKNOWN)) for part in np.split(codes, [len(source_ids)]))
        return cls.coded(ids, of_sources[rows], of_targets[columns], directed, origin)

    @classmethod
    def coded(cls, ids: Ids, rows: np.ndarray, columns: np.ndarray, directed: bool, origin: Origin) -> "Links":
        """Link each of the codes ``rows`` to its entry in ``columns``."""
        copies = 1 if directed else 2
        require(copies * _BYTES_PER_LINK * len(rows), f"Sorting {len(rows):,} links", "Give fewer.")
        whole = (rows != UNKNOWN) & (columns != UNKNOWN)
        kept = whole & (rows != columns)
        rows, columns = rows[kept], columns[kept]
        if not directed:
            rows, columns = np.concatenate([rows, columns]), np.concatenate([columns, rows])
        matrix = _incidence(rows, columns, len(ids))
        origin = (
            origin.noting("missing reference", int((~whole).sum()))
            .noting("link to itself", int(whole.sum() - kept.sum()))
            .noting("link repeated", (len(rows) - len(matrix.columns)) // copies)
        )
        return cls(ids, matrix, directed, origin)


@fork_safe
def read_links(
    source: Any,
    directed: bool = True,
    *,
    columns: Sequence[str | int] | None = None,
    sep: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Links:
    """Read which document links to which. A citation is ``directed``, from the citing paper; a friendship is not.

    ``source`` is a table in any form that `read` opens, with a row for each link or a list of targets in each row; a
    mapping or JSON file of ``{source: [target, ...]}``; a list of pairs; or PubMed or JATS files. The two ``columns``
    are found by headings such as source and target, or citing and cited, and are otherwise the table's only two. The
    other options are those of `read`.

    A missing reference, a link to itself and a repeated link are left out, and counted in ``.notes``.

    >>> import goeswith as gw
    >>> links = gw.read_links({"c": ["a", "b", None], "b": ["a"]})
    >>> links, links.notes
    (<3 directed links among 3 documents>, {'missing reference': 1})
    """
    if not isinstance(directed, bool | np.bool_):
        raise InputError(f"directed must be True or False, not {directed!r}.")
    if isinstance(source, Links):
        source = source.rows
    origin = Origin((Path(source),) if is_path(source) else ())
    ends: Iterable[pl.Series]
    if files := article_files(source):
        from goeswith.data.articles import read_articles

        _, _, ends, origin = read_articles(files)
    elif columns is None and (entries := entries_of(source, _ENDS)) is not None:
        ends = flattened(entries)
    else:
        with open_table(source, Format(sep, header, encoding, sheet, lambda cell: _is_heading(cell, columns))) as table:
            names = _end_columns(table, columns)
            if header is None:
                _require_known_header(table, names, columns)
            cells = table.load(names)
        sources, targets = (sound_ids(cells, name) for name in names)
        origin = Origin(origin.files, dict(zip(_ENDS, names, strict=True)), dict(+table.notes), tuple(table.remarks))
        if not isinstance(targets.values.dtype, pl.List):
            return Links.between(_checked(sources), _checked(targets), bool(directed), origin)
        lists = pl.DataFrame({"source": sources.to_series(), "target": targets.to_series()})
        ends = lists.explode("target", empty_as_null=False)
    sources, targets = map(_checked, map(Column.of, ends))
    return Links.between(sources, targets, bool(directed), origin)


def as_links(links: Any, directed: bool = True) -> Links:
    """Let every call that takes `Links` take whatever `read_links` reads."""
    return links if isinstance(links, Links) else read_links(links, directed)


def headed_column(table: Table, groups: Sequence[str]) -> str | None:
    """The first column with a heading in the first of ``groups`` that has any. A group is headings joined by commas."""
    return next((name for keys in map(keys_in, groups) for name in table.columns if key_of(name) in keys), None)


def _is_heading(cell: str, named: Sequence[str | int] | None) -> bool:
    return cell in (named or ()) or any(key_of(cell) in keys_in(group) for end in _ENDS.values() for group in end)


def _end_columns(table: Table, named: Sequence[str | int] | None) -> list[str]:
    if named is not None:
        found = [] if isinstance(named, str) else [find_column(table, name) for name in named]
    else:
        found = [headed_column(table, groups) for groups in _ENDS.values()]
        if len(table.columns) == 2:
            rest = (name for name in table.columns if name not in found)
            found = [name or next(rest) for name in found]
    names = list(dict.fromkeys(filter(None, found)))
    if len(names) != 2 or len(found) != 2:
        raise InputError(
            f"Cannot tell which columns of {table.name} hold the source and the target of a link. {table.describe()} "
            "Head them source and target, or name them with columns=(source, target)."
            + " If blanks lie between them, use commas or give sep=' '."
            * (len(table.columns) == 1)
        )
    return names


def _require_known_header(table: Table, names: list[str], named: Sequence[str | int] | None) -> None:
    """Refuse unknown headings that are spelled like the ids below them, as W1 is like W27."""
    if table.sep and table.headed and not any(_is_heading(name, named) for name in table.columns):
        shapes = {re.sub(r"\d+", "0", cell) for name in names for cell in table.sample(name)}
        if any(re.sub(r"\d+", "0", name) in shapes for name in names):
            raise InputError(
                f"Cannot tell whether the first line of {table.name} is a header or a link: {listed(table.columns)}. "
                "Head the columns source and target, or give header=True or header=False."
            )


def _checked(ids: Column) -> Column:
    if ids.values.dtype.is_nested():
        raise InputError(f"The ends of a link must be ids, as text or numbers, not {ids.values.dtype}.")
    return ids


def alike(first: pl.Series, *others: pl.Series) -> list[pl.Series]:
    """Columns of ids in one type: that of the first where it holds them all unchanged, and text otherwise."""
    columns = [_plain(column) for column in (first, *others)]
    kind = columns[0].dtype
    if all(column.dtype == kind for column in columns):
        return columns
    texts = [column.cast(pl.String) for column in columns]
    if not kind.is_integer():
        return texts
    numbers = [text.cast(kind, strict=False) for text in texts]
    unchanged = all(number.cast(pl.String).equals(text) for number, text in zip(numbers, texts, strict=True))
    return numbers if unchanged else texts


def _plain(ids: pl.Series) -> pl.Series:
    if ids.dtype.is_float():  # pandas turns whole numbers into floats as soon as one is missing
        ids = ids.fill_nan(None)
        whole = ids.cast(pl.Int64, strict=False)
        return whole if whole.equals(ids) else ids
    return ids.cast(pl.String) if isinstance(ids.dtype, pl.Enum | pl.Categorical | pl.Null) else ids


def _incidence(rows: np.ndarray, columns: np.ndarray, size: int) -> Sparse:
    """A matrix with a one at each of the given places, however often it is given."""
    matrix = Sparse.from_entries(rows, columns, np.ones(len(rows), np.float32), (size, size))
    rows, columns = matrix.entry_rows(), matrix.columns
    first = np.ones(len(rows), np.bool_)
    first[1:] = (rows[1:] != rows[:-1]) | (columns[1:] != columns[:-1])
    if first.all():
        return matrix
    return Sparse(offsets_of(tally(rows[first], size)), columns[first], matrix.values[first], size)
