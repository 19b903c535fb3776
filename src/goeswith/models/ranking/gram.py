"""The two steps of `EASE`: from histories to a Gram matrix, and from that to weights.

They stand alone so that a Gram matrix can be summed elsewhere.
"""

import numpy as np
from numba import int64

from goeswith.core.errors import InputError
from goeswith.core.jit import kernel
from goeswith.core.sparse import Sparse
from goeswith.core.threads import run_tasks, spans
from goeswith.counts.product import for_rows
from goeswith.models.ranking.inverse import BAND, invert

_TILE = 32


def user_weights(sizes: np.ndarray, damping: float, scaled: bool = True) -> np.ndarray:
    """What each history counts for: its size to the power of ``-damping``, scaled so that the mean entry counts 1."""
    weights = np.maximum(sizes, 1.0) ** -damping
    return (weights * sizes.sum() / max((weights * sizes).sum(), 1e-30) if scaled else weights).astype(np.float32)


def gram_rows(histories: Sparse, weights: np.ndarray, items: np.ndarray, label: str | None = None) -> np.ndarray:
    """Rows of the lower triangle of items by items: the total ``weights`` of the histories that hold both items.

    The columns of each history must ascend. Its values are not read.
    """
    holders = histories.transposed()
    gram = np.zeros((len(items), histories.n_columns), np.float32)

    def work(start: int, stop: int) -> None:
        _count(histories, holders, weights, items[start:stop], gram[start:stop])

    for_rows(work, len(gram), label, size=64)
    return gram


def solve_memory(n_items: int) -> float:
    """The bytes of a Gram matrix and of what `solve` adds to it."""
    return 4.0 * n_items * (n_items + BAND)


def solve(
    gram: np.ndarray, regularization: float, dropout: float = 0.0, item_damping: float = 0.0, label: str | None = None
) -> np.ndarray:
    """Turn a float32 Gram matrix into the weights of `EASE` in place, and return it. Only its lower triangle is read.

    Row ``i`` then holds what item ``i`` adds to the score of each other item.
    """
    counts = gram.diagonal().astype(np.float64)
    np.fill_diagonal(gram, counts / (1 - dropout) + regularization)
    try:
        invert(gram, label)
    except np.linalg.LinAlgError:
        raise InputError(
            f"regularization={regularization:g} is too small for this data: some items cannot be told apart. "
            "Raise it, or leave it out to have it chosen."
        ) from None
    sources = np.where(counts > 0, counts, 1) ** item_damping
    targets = (-1 / (sources * gram.diagonal())).astype(np.float32)
    sources = sources.astype(np.float32)
    run_tasks(lambda span: _mirror_and_scale(gram, *span, sources, targets), spans(len(gram), 8 * _TILE)[::-1])
    np.fill_diagonal(gram, 0)
    return gram


@kernel
def _count(histories: Sparse, holders: Sparse, weights: np.ndarray, items: np.ndarray, gram: np.ndarray) -> None:
    for row, item in enumerate(items):
        sums = gram[row]
        for holder in range(np.uint64(holders.offsets[item]), np.uint64(holders.offsets[item + 1])):
            user = np.uint32(holders.columns[holder])
            weight = weights[user]
            for entry in range(np.uint64(histories.offsets[user]), np.uint64(histories.offsets[user + 1])):
                other = np.uint32(histories.columns[entry])
                if other > item:
                    break
                sums[other] += weight


@kernel
def _mirror_and_scale(matrix: np.ndarray, start: int, stop: int, by_row: np.ndarray, by_column: np.ndarray) -> None:
    """Scale some rows of the lower triangle, and fill their mirror image, a tile at a time for the cache."""
    for first_row in range(start, stop, _TILE):
        last_row = min(first_row + _TILE, stop)
        for column in range(np.uint64(last_row)):
            for row in range(np.uint64(max(first_row, int64(column) + 1)), np.uint64(last_row)):
                value = matrix[row, column]
                matrix[row, column] = value * by_row[row] * by_column[column]
                matrix[column, row] = value * by_row[column] * by_column[row]
