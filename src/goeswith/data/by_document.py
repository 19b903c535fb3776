"""Sources that are not tables, and hold something for each document: mappings, JSON, and XML articles."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.core.memory import require
from goeswith.data.ids import id_list, text_of
from goeswith.data.tables import is_path
from goeswith.data.tables.cells import listed
from goeswith.data.tables.records import series_of
from goeswith.data.tables.streams import open_stream

# A table in JSON opens with a record of plain values. These open with a list or a mapping under a document's id.
_NESTED_JSON = re.compile(rb'\s*(\[\s*[\[\]]|\{\s*(\}|"(\\.|[^"\\])*"\s*:\s*[\[{]))')
_XML_SUFFIXES = (".xml", ".nxml", ".xml.gz", ".nxml.gz")
# The memory that Python's objects take for each byte of JSON.
_JSON_GROWTH = 12


def article_files(source: Any) -> list[Path]:
    """The XML files that ``source`` names: one, several, or those in a folder. Any other source gives none."""
    sources = source if isinstance(source, list | tuple) else [source]
    if not all(map(is_path, sources)):
        return []
    files = []
    for path in (Path(each).expanduser() for each in sources):
        if path.is_dir():
            files += sorted(file for file in path.rglob("*") if file.name.lower().endswith(_XML_SUFFIXES))
        elif _opening(path).lstrip().startswith(b"<"):
            files.append(path)
        else:
            return []
    return files


def entries_of(source: Any, columns: Collection[str]) -> list[tuple[Any, Any]] | None:
    """The ``(doc, value)`` pairs in a mapping, a list of pairs, or a JSON file of either.

    A table gives None, and so does a mapping that has ``columns`` among its keys.
    """
    name = "the data"
    if is_path(source):
        if not _NESTED_JSON.match(_opening(path := Path(source).expanduser())):
            return None
        name, source = str(source), _load(path)
    if isinstance(source, Mapping):
        return None if all(column in source for column in columns) else list(source.items())
    if not isinstance(source, list | tuple) or (source and (isinstance(source[0], Mapping) or is_path(source[0]))):
        return None
    for position, entry in enumerate(source):
        if not isinstance(entry, list | tuple) or len(entry) != 2:
            raise InputError(f"Entry {position + 1:,} of {name} is {listed([entry])}. Give pairs: [document, value].")
    return list(source)


def flattened(entries: list[tuple[Any, Any]], keep_empty: bool = False) -> tuple[pl.Series, pl.Series]:
    """A document and an id for each id in the entries' lists. With ``keep_empty``, an empty list gives a null."""
    lists = [list(id_list(ids)) or [None] * keep_empty for _, ids in entries]
    owners = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), np.int64))
    return ids_of(doc for doc, _ in entries).gather(owners), ids_of(chain.from_iterable(lists))


def ids_of(values: Iterable[Any]) -> pl.Series:
    """Python values as a column of ids."""
    values = values.tolist() if hasattr(values, "tolist") else list(values)
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {list, tuple, dict, set}:
        bad = next(value for value in values if isinstance(value, list | tuple | dict | set))
        raise InputError(f"An id must be text or a number, not {listed([bad])}.")
    ids = series_of("", values if len(kinds) < 2 else list(map(text_of, values)))
    return ids.cast(pl.String) if ids.dtype == pl.Null else ids


def _opening(path: Path) -> bytes:
    """The first bytes of a file. A pipe gives none, because it could not be read again."""
    if (path.exists() and not path.is_file()) or str(path) == "-":
        return b""
    with open_stream(path) as stream:
        return stream.file.read(4096).removeprefix(b"\xef\xbb\xbf")


def _load(path: Path) -> Any:
    """The JSON in a file, or None for JSON Lines, which is a table."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{path} has the key {repeated!r} more than once. Join its entries.")
        return found

    with open_stream(path) as stream:
        content = stream.content()
    require(_JSON_GROWTH * len(content), f"Reading {path}", "Give it as a CSV or Parquet table.")
    try:
        return json.loads(content, object_pairs_hook=mapping)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        if isinstance(error, json.JSONDecodeError) and error.msg == "Extra data" and error.doc[error.pos] == "{":
            return None
        raise InputError(f"{path} is not sound JSON: {error}.") from error
