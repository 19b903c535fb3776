"""The training loop of `ALS`."""

from itertools import pairwise

import numpy as np

from goeswith.core.progress import progress
from goeswith.core.sparse import Sparse
from goeswith.core.threads import run_tasks, spans
from goeswith.models.blas import one_blas_thread
from goeswith.models.lanes import aligned_zeros, whole_lines
from goeswith.models.ranking.cost import Cost
from goeswith.models.ranking.least_squares import improve_rows

# The conjugate-gradient steps for each row in each iteration.
_STEPS = 2
_ENTRIES_PER_TASK = 1 << 16
# Changing a row's basis costs about as much as this many of its entries.
_ENTRIES_PER_ROW = 24
_ROWS_PER_PRODUCT = 2048


def factorize_cost(histories: Sparse, factors: int, iterations: int) -> Cost:
    """The memory and work of `factorize`."""
    width, n_entries, n_vectors = whole_lines(factors), len(histories.columns), histories.n_rows + histories.n_columns
    n_grams = (n_entries + _ENTRIES_PER_ROW * n_vectors) // _ENTRIES_PER_TASK + 12
    memory = 4.0 * width * (2 * n_vectors + 2 * histories.n_columns + n_grams * width) + 12 * n_entries
    # An entry is passed on both sides, with a dot product and a sum that run at a third of a matrix product's rate.
    entries = 2 * 3 * 4.0 * width * n_entries * (_STEPS + 1)
    return Cost(memory, iterations * (entries + 7.0 * width**2 * n_vectors + 20.0 * width**3))


def factorize(confidences: Sparse, factors: int, regularization: float, iterations: int, seed: int) -> np.ndarray:
    """The vector of each column of ``confidences``, padded with zeros to whole cache lines."""
    by_item, width = confidences.transposed(), whole_lines(factors)
    users, items = aligned_zeros(confidences.n_rows, width), aligned_zeros(by_item.n_rows, width)
    whitened = aligned_zeros(max(len(users), len(items)), width)
    items[:, :factors] = np.random.default_rng(seed).standard_normal((len(items), factors), np.float32)
    # Popular items start longer, as they will end, so that the first iterations are not spent on finding the scale.
    items *= np.sqrt(by_item.row_sizes() / max(len(by_item.columns), 1) * max(regularization, 1))[:, None]
    sides = [(confidences, _pieces(confidences), users, items), (by_item, _pieces(by_item), items, users)]
    with one_blas_thread(), progress("Fitting ALS", iterations) as report:
        gram = gram_of(items)
        for iteration in range(iterations):
            for rows, pieces, moving, fixed in sides:
                root, inverse_root = whiten(fixed, gram, regularization, whitened)
                gram = _improve(rows, pieces, whitened, root, inverse_root, moving)
            report(iteration + 1)
    return items


def gram_of(vectors: np.ndarray) -> np.ndarray:
    """``vectors.T @ vectors``, summed in float64."""
    pieces = [vectors[start:stop] for start, stop in spans(len(vectors), _ROWS_PER_PRODUCT)]
    return np.add.reduce(run_tasks(lambda piece: piece.T @ piece, pieces), dtype=np.float64)


def whiten(
    vectors: np.ndarray, gram: np.ndarray, regularization: float, whitened: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Write ``vectors`` to ``whitened`` in the basis where ``gram + regularization * I`` is the identity.

    Returns the matrices that take the other side's vectors into that basis, and back.
    """
    # The floor keeps the matrix positive definite whatever the rounding, and the padding, did to it.
    ridge = max(regularization, 1e-6 * gram.diagonal().max(), 1e-12)
    root = np.linalg.cholesky(gram + ridge * np.eye(len(gram)))
    inverse_root = np.linalg.inv(root).astype(np.float32)
    pieces = [slice(*span) for span in spans(len(vectors), _ROWS_PER_PRODUCT)]
    run_tasks(lambda piece: np.matmul(vectors[piece], inverse_root.T, out=whitened[piece]), pieces)
    return root.astype(np.float32), inverse_root


def _improve(
    rows: Sparse,
    pieces: list[tuple[int, int]],
    whitened: np.ndarray,
    root: np.ndarray,
    inverse_root: np.ndarray,
    vectors: np.ndarray,
) -> np.ndarray:
    """Improve every row's vector against the ``whitened`` other side, and return the new Gram matrix."""

    def work(piece: tuple[int, int]) -> np.ndarray:
        own = vectors[slice(*piece)]
        turned = own @ root
        improve_rows(rows, piece[0], whitened, _STEPS, turned)
        np.matmul(turned, inverse_root, out=own)
        return own.T @ own

    return sum(run_tasks(work, pieces), np.zeros(root.shape))


def _pieces(rows: Sparse) -> list[tuple[int, int]]:
    """Runs of rows with about equal work. They depend on the data alone, so the sums over them do too."""
    work = rows.offsets + _ENTRIES_PER_ROW * np.arange(len(rows.offsets))
    cuts = np.searchsorted(work, np.arange(0, work[-1], _ENTRIES_PER_TASK))
    return list(pairwise(np.unique([*cuts, rows.n_rows]).tolist()))
