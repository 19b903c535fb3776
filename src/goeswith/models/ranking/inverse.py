"""Inverting a large positive definite matrix where it lies."""

from functools import partial

import numpy as np

from goeswith.core.progress import progress
from goeswith.core.threads import run_tasks, spans
from goeswith.models.blas import one_blas_thread

BAND = 256
"""The rows that are swept at once. The scratch space is the matrix's length by this."""

# A tile of this many columns stays in the cache between its product and its subtraction.
_TILE_WIDTH = 1024

Span = tuple[int, int]


def invert(matrix: np.ndarray, label: str | None = None) -> None:
    """Replace the lower triangle of a symmetric positive definite matrix by that of its inverse.

    This is the sweep operator (Goodnight 1979), a band of rows at a time. It takes ``n ** 3`` operations, as LAPACK's
    ``potrf`` and ``potri`` do, but as small matrix products of fixed shapes. So Ctrl-C stops it at once, and no thread
    count changes the rounding. The upper triangle is not read, and is left holding scrap.

    Raises `numpy.linalg.LinAlgError` if the matrix is not positive definite at its precision.
    """
    bands = spans(len(matrix), BAND)
    scratch = np.empty((len(matrix), min(BAND, len(matrix))), matrix.dtype)
    with one_blas_thread(), progress(label, len(bands)) as report:
        for done, pivot in enumerate(bands, 1):
            _sweep(matrix, pivot, [band for band in bands if band != pivot], scratch[:, : pivot[1] - pivot[0]])
            report(done)
    run_tasks(partial(_negate, matrix), bands[::-1])


def _sweep(matrix: np.ndarray, pivot: Span, others: list[Span], halves: np.ndarray) -> None:
    """With ``P`` the pivot block and ``C`` its columns: ``P`` becomes ``-P⁻¹``, ``C`` becomes ``C P⁻¹``, and the rest
    loses ``C P⁻¹ Cᵀ``. That is ``halves @ halves.T``, where ``halves`` is ``C`` times a square root of ``P⁻¹``.
    """
    own = slice(*pivot)
    root = np.linalg.inv(np.linalg.cholesky(matrix[own, own].astype(np.float64))).astype(matrix.dtype)
    matrix[own, own] = -(root.T @ root)

    def solve(band: Span) -> None:
        rows = slice(*band)
        if band > pivot:
            np.matmul(matrix[rows, own], root.T, out=halves[rows])
            np.matmul(halves[rows], root, out=matrix[rows, own])
        else:
            np.matmul(matrix[own, rows].T, root.T, out=halves[rows])
            np.matmul(root.T, halves[rows].T, out=matrix[own, rows])

    def eliminate(band: Span) -> None:
        rows = slice(*band)
        for start, stop in ((0, min(pivot[0], band[1])), (pivot[1], band[1])):
            for first in range(start, stop, _TILE_WIDTH):
                columns = slice(first, min(first + _TILE_WIDTH, stop))
                tile = matrix[rows, columns]
                tile -= halves[rows] @ halves[columns].T

    run_tasks(solve, others)
    run_tasks(eliminate, others[::-1])


def _negate(matrix: np.ndarray, band: Span) -> None:
    rows = matrix[band[0] : band[1], : band[1]]
    np.negative(rows, out=rows)
