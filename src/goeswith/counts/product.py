"""The product of two sparse matrices, one row at a time, and the best few entries of each row.

`top_product` and `top_scores` are the whole jobs. A kernel with a job of its own joins the same steps::

    work = accumulate(left, row, right, sums)
    count = collect(left, row, right, work, sums, columns, values)
    ...  # turn values[:count] into scores
    found = select(columns, values, count, floor, best_columns, best_scores)

``sums``, ``columns`` and ``values`` come from `workspace`. The steps take float32 or float64, and equal scores go to
the lower column, so no result depends on the order of the work. The method is Gustavson's (1978).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import int32, int64

from goeswith.core.bits import prefetch
from goeswith.core.jit import inline, kernel
from goeswith.core.memory import require
from goeswith.core.sparse import Sparse, offsets_of
from goeswith.core.threads import run_tasks, spans

NONE = -1
"""The column of an unfilled place in a `Top`."""
EVERY = np.empty(0, np.bool_)
"""The mask that allows every column."""
NOTHING = Sparse(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32), 0)
"""The matrix that skips no column in any row."""

_ROWS_PER_TASK = 256
_BLOCK = 32
_LEAST_POSITIVE = np.finfo(np.float32).smallest_subnormal
_LONG_LIST = 32
# How many entries ahead a row is fetched, how much of it, and the entries in a cache line.
_AHEAD, _FETCHED, _LINE = 3, 128, 16


class Top(NamedTuple):
    """The best entries of each row, best first, as two arrays of rows by k. A short row ends in `NONE` and -inf."""

    columns: np.ndarray
    scores: np.ndarray

    @classmethod
    def allocate(cls, n_rows: int, k: int) -> "Top":
        """Room for the lists, not yet filled."""
        require(8 * n_rows * k, f"Keeping {k:,} entries for each of {n_rows:,} rows", "Lower k.")
        return cls(np.empty((n_rows, k), np.int32), np.empty((n_rows, k), np.float32))

    def to_sparse(self, n_columns: int) -> Sparse:
        """The filled places as a matrix, whose rows keep their order."""
        filled = self.columns != NONE
        return Sparse(offsets_of(filled.sum(axis=1)), self.columns[filled], self.scores[filled], n_columns)


def top_product(
    left: Sparse, right: Sparse, k: int, skip: Sparse = NOTHING, allowed: np.ndarray = EVERY, label: str | None = None
) -> Top:
    """The ``k`` largest positive entries in each row of ``left @ right``, which is never held whole.

    A row leaves out its columns in ``skip``, and every row leaves out those that are false in ``allowed``.
    """
    top = Top.allocate(left.n_rows, k)

    def work(start: int, stop: int) -> None:
        _top_product(left, right, start, stop, skip, allowed, np.zeros(right.n_columns, np.float32), *top)

    for_rows(work, left.n_rows, label)
    return top


def top_scores(scores: np.ndarray, k: int, skip: Sparse = NOTHING, allowed: np.ndarray = EVERY) -> Top:
    """`top_product` for a dense float32 block, which it overwrites. Any score above -inf may be chosen."""
    top = Top.allocate(len(scores), k)
    _top_scores(scores, skip, allowed, *top)
    return top


def dense_product(left: Sparse, right: Sparse) -> np.ndarray:
    """``left @ right`` as a dense float32 array."""
    product = np.zeros((left.n_rows, right.n_columns), np.float32)
    for_rows(lambda start, stop: _dense_product(left, right, start, stop, product), left.n_rows)
    return product


def diagonal(values: np.ndarray) -> Sparse:
    """The square matrix with ``values`` on its diagonal."""
    size = len(values)
    return Sparse(np.arange(size + 1, dtype=np.int64), np.arange(size, dtype=np.int32), values.astype(np.float32), size)


def for_rows(
    work: Callable[[int, int], None], n_rows: int, label: str | None = None, size: int = _ROWS_PER_TASK
) -> None:
    """Call ``work(start, stop)`` on pieces of ``range(n_rows)``. A single piece never waits for the thread pool."""
    if n_rows <= size:
        work(0, n_rows)
    else:
        run_tasks(lambda span: work(*span), spans(n_rows, size), label)


def workspace(n_columns: int, dtype: type = np.float32) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One thread's ``sums``, ``columns`` and ``values``. `collect` writes one place past the last that it keeps."""
    return np.zeros(n_columns, dtype), np.empty(n_columns + 1, np.int32), np.empty(n_columns + 1, dtype)


@inline
def accumulate(left: Sparse, row: int, right: Sparse, sums: np.ndarray) -> int:
    """Add one row of ``left @ right`` to ``sums``. Returns the number of additions, which `collect` wants.

    If ``right`` has no values, they all count as 1, which halves the memory read.
    """
    work = 0
    for entry in range(np.uint64(left.offsets[row]), np.uint64(left.offsets[row + 1])):
        _fetch_ahead(left, entry, right)
        middle, weight = np.uint32(left.columns[entry]), left.values[entry]
        start, stop = right.offsets[middle], right.offsets[middle + 1]
        if len(right.values):
            for other in range(np.uint64(start), np.uint64(stop)):
                sums[np.uint32(right.columns[other])] += weight * right.values[other]
        else:
            for other in range(np.uint64(start), np.uint64(stop)):
                sums[np.uint32(right.columns[other])] += weight
        work += stop - start
    return work


@inline
def _fetch_ahead(left: Sparse, entry: int, right: Sparse) -> None:
    """Start to load the rows of ``right`` that later entries need. They lie too far apart to be guessed."""
    last = np.uint64(len(left.columns) - 1)
    prefetch(right.offsets, left.columns[min(entry + np.uint64(2 * _AHEAD), last)])
    middle = np.uint32(left.columns[min(entry + np.uint64(_AHEAD), last)])
    start = right.offsets[middle]
    for other in range(start, min(right.offsets[middle + 1], start + _FETCHED), _LINE):
        prefetch(right.columns, other)
        if len(right.values):
            prefetch(right.values, other)


@inline
def _is_dense(work: int, n_columns: int) -> bool:
    """Whether scanning all the sums is cheaper than retracing the additions."""
    return 4 * work > n_columns


@inline
def collect(
    left: Sparse, row: int, right: Sparse, work: int, sums: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> int:
    """Move the sums that are not zero to ``columns`` and ``values``, in no fixed order, and return their number.

    This leaves ``sums`` zero for the next row. To leave a column out, zero its sum first.
    """
    count = 0
    if work > len(sums):
        for column in range(len(sums)):
            count = _move(column, sums, columns, values, count)
        return count
    for entry in range(np.uint64(left.offsets[row]), np.uint64(left.offsets[row + 1])):
        middle = np.uint32(left.columns[entry])
        for other in range(np.uint64(right.offsets[middle]), np.uint64(right.offsets[middle + 1])):
            count = _move(right.columns[other], sums, columns, values, count)
    return count


@inline
def _move(column: int, sums: np.ndarray, columns: np.ndarray, values: np.ndarray, count: int) -> int:
    # Writing always and counting sometimes needs no branch, which would be mispredicted half the time.
    value = sums[np.uint32(column)]
    sums[np.uint32(column)] = 0
    columns[np.uint64(count)], values[np.uint64(count)] = column, value
    return count + (value != 0)


@kernel
def select(
    columns: np.ndarray, values: np.ndarray, count: int, floor: float, best_columns: np.ndarray, best_scores: np.ndarray
) -> int:
    """Put the best of ``values[:count]`` above ``floor`` in the two ``best`` arrays, best first. Returns how many.

    With empty ``columns``, a value's column is its position.
    """
    shortlist(columns, values, count, floor, best_columns, best_scores)
    return finish(best_columns, best_scores)


@kernel
def shortlist(
    columns: np.ndarray, values: np.ndarray, count: int, floor: float, best_columns: np.ndarray, best_scores: np.ndarray
) -> None:
    """`select` without the sorting: the best are left as a heap, with `NONE` in any unfilled place.

    Few values beat the worst one kept, so they are tested a block at a time with vector instructions.
    """
    clear(best_columns, best_scores)
    if len(best_scores) == 0:
        return
    bar, seen = values.dtype.type(floor), 0
    if len(best_scores) >= _LONG_LIST:
        bar = _raise_bar(values, count, bar, len(best_scores))
        seen = _fill(columns, values, count, bar, best_columns, best_scores)
    for start in range(seen, count, _BLOCK):
        stop = min(start + _BLOCK, count)
        least = max(bar, best_scores[0])
        if stop - start < _BLOCK or _block_reaches(values, start, bar, least):
            for place in range(np.uint64(start), np.uint64(stop)):
                value = values[place]
                if (value > bar) & (value >= least):
                    offer(best_columns, best_scores, columns[place] if len(columns) else int32(place), value)
                    least = max(bar, best_scores[0])


@inline
def _fill(
    columns: np.ndarray, values: np.ndarray, count: int, bar: float, best_columns: np.ndarray, best_scores: np.ndarray
) -> int:
    """Make a heap of the first values above ``bar`` in one go (Floyd 1964). Returns how many values were read."""
    size, place, filled = len(best_scores), np.uint64(0), np.uint64(0)
    while place < np.uint64(count) and filled < np.uint64(size):
        best_columns[filled], best_scores[filled] = columns[place] if len(columns) else int32(place), values[place]
        filled += np.uint64(values[place] > bar)
        place += np.uint64(1)
    if filled < np.uint64(size):
        best_columns[filled], best_scores[filled] = NONE, -np.inf
    for root in range(size // 2 - 1, -1, -1):
        _sink(best_columns, best_scores, root, size, best_columns[root], best_scores[root])
    return int64(place)


@inline
def _block_reaches(values: np.ndarray, start: int, bar: float, least: float) -> bool:
    reached = False
    for step in range(_BLOCK):
        value = values[np.uint64(start + step)]
        reached |= (value > bar) & (value >= least)
    return reached


@inline
def _raise_bar(values: np.ndarray, count: int, bar: float, k: int) -> float:
    """A bar that at least ``k`` values pass, and not many more. Counting is far cheaper than a deep heap's churn."""
    if count < 2 * k:
        return bar
    low, high = values.dtype.type(np.inf), bar
    for place in range(0, count, count // _BLOCK):
        if values[place] > bar:
            low, high = min(low, values[place]), max(high, values[place])
    trial, step = high, high - low
    for _ in range(8):
        passed = int32(0)
        for place in range(np.uint64(count)):
            passed = int32(passed + (values[place] > trial))
        if passed >= k:
            bar = max(bar, trial)
            if 4 * passed <= 5 * k:
                break
        step = values.dtype.type(step / 2)
        trial = trial + step if passed >= k else trial - step
    return bar


@inline
def clear(best_columns: np.ndarray, best_scores: np.ndarray) -> None:
    """Start a heap for `offer`. Its worst entry is always the first."""
    for place in range(len(best_scores)):
        best_columns[place], best_scores[place] = NONE, -np.inf


@inline
def offer(best_columns: np.ndarray, best_scores: np.ndarray, column: int, score: float) -> None:
    """Let an entry take the place of the heap's worst, if it is better."""
    if _worse(best_columns[0], best_scores[0], column, score):
        _sink(best_columns, best_scores, 0, len(best_scores), column, score)


@inline
def finish(best_columns: np.ndarray, best_scores: np.ndarray) -> int:
    """Sort a heap, best first, and return how many places are filled."""
    for last in range(len(best_scores) - 1, 0, -1):
        column, score = best_columns[last], best_scores[last]
        best_columns[last], best_scores[last] = best_columns[0], best_scores[0]
        _sink(best_columns, best_scores, 0, last, column, score)
    found = len(best_scores)
    while found and best_columns[found - 1] == NONE:
        found -= 1
    return found


@inline
def _worse(column: int, score: float, other_column: int, other_score: float) -> bool:
    return (score < other_score) | ((score == other_score) & (column > other_column))


@inline
def _sink(columns: np.ndarray, scores: np.ndarray, place: int, size: int, column: int, score: float) -> None:
    """Put an entry at ``place`` in a heap of ``size``, and move it down to where it belongs."""
    child = 2 * place + 1
    while child < size:
        first, second = np.uint64(child), np.uint64(min(child + 1, size - 1))
        child += _worse(columns[second], scores[second], columns[first], scores[first])
        child_column, child_score = columns[np.uint64(child)], scores[np.uint64(child)]
        if not _worse(child_column, child_score, column, score):
            break
        columns[np.uint64(place)], scores[np.uint64(place)] = child_column, child_score
        place, child = child, 2 * child + 1
    columns[np.uint64(place)], scores[np.uint64(place)] = column, score


@inline
def _strike(skip: Sparse, row: int, scores: np.ndarray, mark: float) -> None:
    if len(skip.columns):
        for entry in range(np.uint64(skip.offsets[row]), np.uint64(skip.offsets[row + 1])):
            scores[np.uint32(skip.columns[entry])] = mark


@inline
def _mask(allowed: np.ndarray, scores: np.ndarray) -> None:
    for column in range(len(allowed)):
        scores[column] = scores[column] if allowed[column] else np.float32(-np.inf)


@kernel
def _top_product(
    left: Sparse,
    right: Sparse,
    start: int,
    stop: int,
    skip: Sparse,
    allowed: np.ndarray,
    sums: np.ndarray,
    best_columns: np.ndarray,
    best_scores: np.ndarray,
) -> None:
    for row in range(start, stop):
        work = accumulate(left, row, right, sums)
        _strike(skip, row, sums, 0.0)
        if _is_dense(work, len(sums)):
            _mask(allowed, sums)
            select(skip.columns[:0], sums, len(sums), 0.0, best_columns[row], best_scores[row])
            sums[:] = 0
        else:
            _select_retracing(left, row, right, allowed, sums, best_columns[row], best_scores[row])


@inline
def _select_retracing(
    left: Sparse,
    row: int,
    right: Sparse,
    allowed: np.ndarray,
    sums: np.ndarray,
    best_columns: np.ndarray,
    best_scores: np.ndarray,
) -> None:
    """`collect` and `select` in one walk, which writes down only the few sums that beat the worst one kept."""
    clear(best_columns, best_scores)
    least = _LEAST_POSITIVE
    for entry in range(np.uint64(left.offsets[row]), np.uint64(left.offsets[row + 1] if len(best_scores) else 0)):
        middle = np.uint32(left.columns[entry])
        for other in range(np.uint64(right.offsets[middle]), np.uint64(right.offsets[middle + 1])):
            column = np.uint32(right.columns[other])
            value, sums[column] = sums[column], 0
            if value >= least and (len(allowed) == 0 or allowed[column]):
                offer(best_columns, best_scores, int32(column), value)
                least = max(least, best_scores[0])
    finish(best_columns, best_scores)


@kernel
def _top_scores(
    scores: np.ndarray, skip: Sparse, allowed: np.ndarray, best_columns: np.ndarray, best_scores: np.ndarray
) -> None:
    for row in range(len(scores)):
        _strike(skip, row, scores[row], -np.inf)
        _mask(allowed, scores[row])
        select(skip.columns[:0], scores[row], scores.shape[1], -np.inf, best_columns[row], best_scores[row])


@kernel
def _dense_product(left: Sparse, right: Sparse, start: int, stop: int, product: np.ndarray) -> None:
    for row in range(start, stop):
        accumulate(left, row, right, product[row])
