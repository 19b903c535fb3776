"""Finished lists: a model's best items, made up to length with popular ones, and their frame."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from goeswith.core.jit import kernel
from goeswith.core.memory import require
from goeswith.core.sparse import Sparse
from goeswith.counts.product import NONE, Top

SOURCES = pl.Series("source", ["model", "popular"])
_MODEL, _POPULAR = 0, 1
_BYTES_PER_LINE = 80
_SHORT = 100


class Lists(NamedTuple):
    """Lists laid end to end, in codes: each line's list, item, score, rank from 1, and place in `SOURCES`."""

    rows: np.ndarray
    items: np.ndarray
    scores: np.ndarray
    ranks: np.ndarray
    sources: np.ndarray

    def frame(self, items: pl.Series, owners: pl.Series | None = None) -> pl.DataFrame:
        """The lines in the user's ids. ``items`` labels the item codes, and ``owners`` the lists."""
        # Indexing by a Series is native. Series.gather plans a query, which takes longer than scoring one user does.
        columns, size = [items[pl.Series(self.items)], pl.Series("score", self.scores)], len(self.rows)
        if 0 < size <= _SHORT and self.ranks[-1] == size and self.sources[-1] == _MODEL:
            # One list, all the model's own: the usual request, whose time would go on building columns.
            first = [] if owners is None else [owners.new_from_index(int(self.rows[0]), size)]
            return pl.DataFrame([*first, *columns, *_ranks_and_sources(size)])
        first = [] if owners is None else [owners[pl.Series(self.rows)]]
        return pl.DataFrame([*first, *columns, pl.Series("rank", self.ranks), SOURCES[pl.Series(self.sources)]])


@cache
def _ranks_and_sources(size: int) -> tuple[pl.Series, pl.Series]:
    return pl.Series("rank", np.arange(1, size + 1, dtype=np.int32)), SOURCES.new_from_index(_MODEL, size)


def finished(top: Top, histories: Sparse, repeats: bool, popular: np.ndarray, popularity: np.ndarray) -> Lists:
    """Lay out ``top``, and fill its short rows from ``popular``: the items that may be offered, best seller first.

    A row with no history holds popular items alone, scored by their ``popularity``. In any other row they score 0.
    """
    size = top.columns.size
    require(_BYTES_PER_LINE * size, f"A table of {size:,} recommendations", "Lower k, or ask for fewer users at once.")
    lines = [np.empty(size, dtype) for dtype in (np.uint32, np.uint32, np.float64, np.int32, np.uint32)]
    taken = np.zeros(len(popularity), np.int32)
    count = _lay_out(*top, histories.offsets, histories.columns, repeats, popular, popularity, taken, *lines)
    return Lists(*(lines if count == size else [column[:count] for column in lines]))


@kernel
def _lay_out(
    best_items: np.ndarray,
    best_scores: np.ndarray,
    history_offsets: np.ndarray,
    history_items: np.ndarray,
    repeats: bool,
    popular: np.ndarray,
    popularity: np.ndarray,
    taken: np.ndarray,
    rows: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    ranks: np.ndarray,
    sources: np.ndarray,
) -> int:
    """Write the lines, and return their number. ``taken`` marks with ``row + 1`` what a row cannot be offered again."""
    line, k = 0, best_items.shape[1]
    for row in range(len(best_items)):
        first, start, stop = line, history_offsets[row], history_offsets[row + 1]
        filler_score = 0.0
        for place in range(k if stop > start else 0):
            item = best_items[row, place]
            if item == NONE:
                break
            items[line], scores[line], sources[line] = item, best_scores[row, place], _MODEL
            filler_score = min(filler_score, scores[line])
            taken[item] = row + 1
            line += 1
        if line - first < k:
            for entry in range(start, start if repeats else stop):
                taken[history_items[entry]] = row + 1
            for item in popular:
                if taken[item] != row + 1:
                    items[line], sources[line] = item, _POPULAR
                    scores[line] = filler_score if stop > start else popularity[item]
                    line += 1
                    if line - first == k:
                        break
        for place in range(first, line):
            rows[place], ranks[place] = row, place - first + 1
    return line
