"""Turning titles, abstracts and the names of tags into words."""

import re
from array import array
from collections import defaultdict
from itertools import count

import numpy as np

from goeswith.core.progress import progress
from goeswith.core.sparse import Sparse

# A crude stem is enough to let "therapies" meet "therapy", and "depressive" meet "depression".
_ENDING = re.compile(r"(?<=\w{3})(?:ies|es|[sye])\b")
_STEM = re.compile(r"(\w{1,7})\w*")


def stems(text: str | None) -> list[str]:
    """The distinct stems of a text, in order."""
    return list(dict.fromkeys(_STEM.findall(_ENDING.sub("", text.casefold())))) if text else []


def index_words(texts: list[str | None]) -> tuple[list[str], Sparse]:
    """The stems in ``texts``, and a matrix of texts by stems."""
    code_of: dict[str, int] = defaultdict(count().__next__)
    codes, offsets = array("i"), array("q", [0])
    with progress("Reading the texts", len(texts)) as report:
        for position, text in enumerate(texts):
            codes.extend(map(code_of.__getitem__, stems(text)))
            offsets.append(len(codes))
            if position % 10_000 == 0:
                report(position)
    return list(code_of), Sparse(np.array(offsets), np.array(codes), np.ones(len(codes), np.float32), len(code_of))
