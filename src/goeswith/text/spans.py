"""Stretches of a text: its words, its sentences and the names in it."""

import re
import unicodedata
from typing import NamedTuple

# Chinese and Japanese put no blanks between words, so each of their characters is a token.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
# Combining accents, and the vowel signs of Arabic, Hebrew and the Indic scripts, which \w leaves out.
_MARKS = "".join(letter for letter in map(chr, range(0x300, 0x1E00)) if unicodedata.category(letter)[0] == "M")
_WORD = rf"[^\W{_UNSPACED}]+"
TOKEN = re.compile(rf"{_WORD}(?:[{_MARKS}]+(?:{_WORD})?)*|\S")
PARAGRAPH_BREAK = re.compile(r"\n[^\S\n]*\n")

_STOP = re.compile(r"(?<![.!?…])[.!?…]+[\"'”’)\]]*\s+|[。！？]+\s*|\n[^\S\n]*\n\s*")
_ABBREVIATION = re.compile(r"\b(?:[^\W\d_]|Mrs?|Ms|Dr|Prof|St|Mt|Gen|Col|Lt|Capt|Sgt|Gov|Sen|Rep|Rev|No|Fig|vs)$")


class Span(NamedTuple):
    """A mention: its place in characters, the name that it stands for, and that name's type."""

    start: int
    end: int
    entity: str
    type: str | None


def plain(text: str) -> str:
    """One spelling for the ways to type the same text: blanks, composed accents and curly apostrophes."""
    return " ".join(unicodedata.normalize("NFC", text).replace("’", "'").split())


def sentence_starts(text: str, spans: list[Span]) -> list[int]:
    """Where each sentence after the first starts. None starts inside one of ``spans``, which are in order.

    A blank line ends a sentence. So does a stop, unless it follows an initial or a title, or lower case follows it.
    """
    starts, upcoming = [], 0
    for stop in _STOP.finditer(text):
        start = stop.end()
        while upcoming < len(spans) and spans[upcoming].end <= start:
            upcoming += 1
        if start == len(text) or (upcoming < len(spans) and spans[upcoming].start < start):
            continue
        shortened = stop[0][0] == "." and _ABBREVIATION.search(text, max(0, stop.start() - 5), stop.start())
        if PARAGRAPH_BREAK.search(stop[0]) or not (shortened or text[start].islower()):
            starts.append(start)
    return starts
