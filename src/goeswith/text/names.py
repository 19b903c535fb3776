"""Finding the names on a list."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from goeswith.core.errors import InputError
from goeswith.data.tables import read_table
from goeswith.text.spans import PARAGRAPH_BREAK, TOKEN, Span, plain

# No token is empty, so this key of a trie's node can hold the name that ends there.
_END = ""


class NameList:
    """Spellings in a trie of tokens, so that a text is read once however many names there are."""

    def __init__(self, ignore_case: bool) -> None:
        self._ignore_case = ignore_case
        self._root: dict[str, Any] = {}

    def add(self, spelling: str, name: str, *, override: bool = False) -> None:
        node = self._root
        for key in self._keys(TOKEN.findall(spelling)):
            node = node.setdefault(key, {})
        if not override and node.get(_END, name) != name:
            raise InputError(f"{spelling!r} stands for both {node[_END]!r} and {name!r}. Keep one of them.")
        node[_END] = name

    def find(self, text: str) -> list[Span]:
        """The mentions, which are whole words and have no type yet. Of overlapping ones, the first and longest wins."""
        tokens = list(TOKEN.finditer(text))
        keys = self._keys([token[0] for token in tokens])
        spans, free = [], 0
        for first in [place for place, key in enumerate(keys) if key in self._root]:
            if first < free:
                continue
            node, name = self._root, None
            for last in range(first, len(keys)):
                parted = last > first and PARAGRAPH_BREAK.search(text, tokens[last - 1].end(), tokens[last].start())
                if parted or keys[last] not in node:
                    break
                node = node[keys[last]]
                if _END in node:
                    name, free = node[_END], last + 1
            if name is not None:
                spans.append(Span(tokens[first].start(), tokens[free - 1].end(), name, None))
        return spans

    def _keys(self, tokens: list[str]) -> list[str]:
        keys = [token if token.isascii() else plain(token) for token in tokens]
        return list(map(str.casefold, keys)) if self._ignore_case else keys


def read_names(names: Any) -> tuple[dict[str, str | None], list[tuple[str, str]]]:
    """The type of each name in a ``names=`` argument, and its ``(alias, name)`` pairs."""
    rows: Iterable[tuple[Any, Any, Any]]
    if isinstance(names, Mapping):
        rows = ((name, kind, None) for name, kind in names.items())
    elif isinstance(names, list | tuple | set | frozenset | pl.Series):
        rows = ((name, None, None) for name in names)
    else:
        rows = _table_rows(names)
    types: dict[str, str | None] = {}
    aliases = []
    for name, kind, alias in rows:
        name, kind = checked_text("A name", name), None if kind is None else checked_text(f"The type of {name!r}", kind)
        if kind is not None and types.get(name) not in (None, kind):
            raise InputError(
                f"{name!r} is listed as both {types[name]} and {kind}, and a list cannot tell which a text means. "
                "Keep one, or let a model decide."
            )
        types[name] = kind or types.get(name)
        aliases += [(part, name) for part in (alias or "").split("|") if part.strip()]
    return types, aliases


def checked_text(what: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{what} must be text that is not blank, not {value!r}.")
    return plain(value)


def _table_rows(source: Any) -> Iterable[tuple[Any, Any, Any]]:
    table = read_table(source, header=True if isinstance(source, str | os.PathLike) else None)
    headings = {column.strip().lower(): column for column in table.columns}
    name, kind, alias = (
        next((pl.col(headings[word]).cast(pl.String) for word in words if word in headings), None)
        for words in (("name", "names", "entity"), ("type", "types", "category"), ("alias", "aliases"))
    )
    if name is None:
        raise InputError(f"The table of names needs a column 'name'. Its columns are {', '.join(table.columns)}.")
    try:
        return table.select(name=name, type=kind, alias=alias).rows()
    except pl.exceptions.PolarsError as error:
        raise InputError("Each cell of the table of names must be text. Put | between aliases.") from error
