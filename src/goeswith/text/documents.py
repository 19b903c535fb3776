"""The mentions in a set of documents, and their baskets."""

import os
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from goeswith.core.errors import InputError, check_choice
from goeswith.core.files import PathLike
from goeswith.core.progress import progress
from goeswith.data import reading
from goeswith.data.dataset import Dataset
from goeswith.data.links import headed_column
from goeswith.data.reading.purchases import sound_ids
from goeswith.data.tables import Format, open_table
from goeswith.text.model import DEFAULT_MODEL, find_entities
from goeswith.text.names import NameList, checked_text, read_names
from goeswith.text.spans import Span, sentence_starts

_COLUMNS = {
    "doc": pl.UInt32,
    "sentence": pl.Int64,
    "start": pl.Int64,
    "end": pl.Int64,
    "text": pl.String,
    "entity": pl.String,
    "type": pl.String,
}


def mentions(
    texts: Any,
    names: Any = None,
    *,
    model: PathLike | None = None,
    aliases: Mapping[str, str] | None = None,
    types: Mapping[str, str | None] | None = None,
    labels: Mapping[str, str | None] | None = None,
    ignore_case: bool = False,
) -> pl.DataFrame:
    """Find every mention of a name, by a list, by an entity model, or by both.

    Parameters
    ----------
    texts
        A list of texts, a mapping from id to text, a frame or file with the columns ``doc`` and ``text``, a ``.txt``
        file or a folder of them.
    names
        What to look for: a list, a mapping from name to type, or a frame or file with the column ``name`` and perhaps
        ``type`` and ``alias`` (several rows, or several in a cell with ``|`` between).
    model
        An entity model on Hugging Face or in a folder, which needs the ``text`` extra. With no ``names``, it is
        ``dslim/bert-base-NER``. Where the two overlap, the list wins unless the model's mention contains the list's.
    aliases
        More spellings to look for, each with the name that it stands for. They override the list and the model.
    types
        The type of some names, whatever the list or the model says. None leaves a name out.
    labels
        New names for types, such as ``{"PER": "person"}``. None leaves a type out.
    ignore_case
        Whether listed names and aliases match in any case.

    Returns
    -------
    ``doc``, ``sentence`` (from 0), ``start`` and ``end`` (in characters), ``text`` (as written), ``entity``, ``type``.

    Examples
    --------
    >>> from goeswith import text
    >>> found = text.mentions(["Bolt Co hired Tester. T1 left."], ["Bolt Co", "Tester"], aliases={"T1": "Tester"})
    >>> found.select("text", "entity").rows()
    [('Bolt Co', 'Bolt Co'), ('Tester', 'Tester'), ('T1', 'Tester')]
    """
    finder = _Finder(names, model, aliases, types, labels, ignore_case)
    ids, documents = _documents(texts)
    rows = []
    with progress("Finding names", len(documents)) as report:
        for position, text in enumerate(documents):
            spans = finder.find(text)
            starts = sentence_starts(text, spans) if spans else []
            for start, end, entity, kind in spans:
                rows.append((position, bisect_right(starts, start), start, end, text[start:end], entity, kind))
            report(position)
    found = pl.DataFrame(rows, _COLUMNS, orient="row")
    return found.replace_column(0, ids.gather(found["doc"]).alias("doc"))


def read(
    texts: Any, names: Any = None, *, basket: Literal["document", "sentence"] = "document", **options: Any
) -> Dataset:
    """A `Dataset` of the `mentions` in ``texts``, whose other arguments it takes.

    The items are the names and their categories are the types. A name found as two types becomes two items, such as
    "Mercury (PER)" and "Mercury (LOC)". A sentence's id is ``doc#number``. A text with no mention makes no basket.

    >>> from goeswith import text
    >>> text.read(["Tea needs milk. Coffee does not."], ["tea", "milk", "coffee"], basket="sentence", ignore_case=True)
    <Dataset of 3 rows: 2 baskets, 3 items>
    """
    check_choice("basket", basket, ("document", "sentence"))
    found = mentions(texts, names, **options)
    if found.is_empty():
        raise InputError("No name was found in any text. Check the spelling, or pass ignore_case=True.")
    baskets = found["doc"] if basket == "document" else found.select(pl.format("{}#{}", "doc", "sentence")).to_series()
    typed = {"type": found["type"]} if found["type"].count() else {}
    data = reading.read(pl.DataFrame({"doc": baskets, "entity": found["entity"], **typed}), basket="doc", item="entity")
    files = tuple(file for source in (texts, names) if isinstance(source, str | os.PathLike) for file in _files(source))
    return replace(data, origin=replace(data.origin, files=files))


class _Finder:
    """The list, the model and the user's overrides, applied to one text at a time."""

    def __init__(self, names: Any, model: Any, aliases: Any, types: Any, labels: Any, ignore_case: bool) -> None:
        if not isinstance(model, str | os.PathLike | None):
            raise InputError(f"model must be a name, such as {DEFAULT_MODEL!r}, or a folder, not {model!r}.")
        self._model = os.fspath(model) if model is not None else DEFAULT_MODEL if names is None else None
        self._listed_types, listed_aliases = ({}, []) if names is None else read_names(names)
        self._types, self._labels = _overrides("types", types), _overrides("labels", labels)
        self._list = NameList(ignore_case)
        for spelling, name in [*((name, name) for name in self._listed_types), *listed_aliases]:
            self._list.add(spelling, name)
        for spelling, name in _overrides("aliases", aliases).items():
            self._list.add(spelling, checked_text(f"The name that {spelling!r} stands for", name), override=True)

    def find(self, text: str) -> list[Span]:
        spans = self._list.find(text)
        if self._model is not None:
            spans = _combined(spans, find_entities(text, self._model))
        kept = []
        for span in spans:
            given = self._types.get(span.entity, self._listed_types.get(span.entity) or span.type)
            kind = self._labels.get(given, given) if given is not None else None
            if kind is not None or (given is None and span.entity not in self._types):
                kept.append(span._replace(type=kind))
        return kept


def _combined(listed: list[Span], modelled: list[Span]) -> list[Span]:
    """Merge two ordered lists of mentions. A listed one takes the model's type where both found the same stretch."""
    spans: list[Span] = []
    dropped: set[int] = set()
    ends = [span.end for span in listed]
    for guess in modelled:
        first = last = bisect_right(ends, guess.start)
        while last < len(listed) and listed[last].start < guess.end:
            last += 1
        if first < last and not (guess.start <= listed[first].start and listed[last - 1].end <= guess.end):
            continue
        dropped.update(range(first, last))
        same = first < last and listed[first][:2] == guess[:2]
        spans.append(guess._replace(entity=listed[first].entity) if same else guess)
    return sorted(spans + [span for place, span in enumerate(listed) if place not in dropped])


def _overrides(argument: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{argument} must be a dictionary, not {given!r}.")
    return {
        checked_text(f"A key of {argument}", key): None
        if value is None
        else checked_text(f"{argument}[{key!r}]", value)
        for key, value in (given or {}).items()
    }


def _documents(texts: Any) -> tuple[pl.Series, list[str]]:
    """The ids and the texts. A missing text is an empty one."""
    if isinstance(texts, str) and " " in texts and not os.access(texts, os.F_OK):
        raise InputError(f"There is no file {texts[:60]!r}. If that is the text itself, put it in a list.")
    if isinstance(texts, str | os.PathLike) and (Path(texts).is_dir() or Path(texts).suffix.lower() == ".txt"):
        texts = {file.stem: _read_text(file) for file in _files(texts)}
    if isinstance(texts, Mapping):
        ids, documents = pl.Series(list(texts), strict=False), list(texts.values())
    elif isinstance(texts, list | tuple | pl.Series):
        ids, documents = pl.int_range(len(texts), eager=True), list(texts)
    else:
        ids, documents = _table_documents(texts)
    if ids.null_count() or ids.n_unique() < len(ids):
        bad = ids.filter(ids.is_duplicated() | ids.is_null())[0]
        raise InputError(f"Each text needs an id of its own, and {bad!r} is {'blank' if bad is None else 'repeated'}.")
    for position, text in enumerate(documents):
        if not isinstance(text, str | None):
            raise InputError(f"Document {ids[position]!r} must be text, not {type(text).__name__}.")
    return ids, [text or "" for text in documents]


def _table_documents(source: Any) -> tuple[pl.Series, list[Any]]:
    with open_table(source, Format()) as table:
        if (text := headed_column(table, ["text"])) is None:
            raise InputError(f"The texts need a column 'text'. The columns are {', '.join(table.columns)}.")
        doc = headed_column(table, ["doc, doc id, document, document id", "id"])
        cells = table.load(table.columns)
    ids = sound_ids(cells, doc).to_series() if doc else pl.int_range(len(cells), eager=True)
    return ids, cells.columns[text].to_series().to_list()


def _files(source: PathLike) -> list[Path]:
    """A file, or a folder's texts without the hidden ones, such as the ``._a.txt`` that a Mac leaves."""
    path = Path(source)
    return sorted(path.glob("[!.]*.[tT][xX][tT]")) if path.is_dir() else [path]


def _read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {file} as UTF-8 text: {error}") from error
