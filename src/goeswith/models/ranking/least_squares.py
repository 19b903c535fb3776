"""The weighted least squares of one row of `ALS`, by conjugate gradients.

A row has entries with confidences ``c`` at the vectors ``y`` of the other side. Its own vector ``x`` solves

    (YᵀY + λ I + Σ (c - 1) y yᵀ) x = Σ c y

The kernels take ``Y`` whitened: in the basis where ``YᵀY + λ I`` is the identity. That removes a matrix product from
every step, and bounds the condition number by the largest confidence, so that very few steps are enough. Vectors are
padded with zeros to whole cache lines.
"""

import numpy as np

from goeswith.core.bits import prefetch
from goeswith.core.jit import inline, vector_kernel
from goeswith.core.sparse import Sparse
from goeswith.models.lanes import LANES, LINE, load, multiply_add, spread, store, total

_SMALLEST_ERROR = np.float32(1e-10)
_ENTRIES_AHEAD = 8


@vector_kernel
def improve_rows(rows: Sparse, first: int, whitened: np.ndarray, steps: int, vectors: np.ndarray) -> None:
    """Move ``vectors[r]`` towards the solution of row ``first + r``, by at most ``steps`` steps."""
    width = vectors.shape[1]
    residual, direction, image = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(len(vectors)):
        start, stop = rows.offsets[first + row], rows.offsets[first + row + 1]
        for factor in range(width):
            direction[factor] = residual[factor] = -vectors[row, factor]
        _add_entries(rows, start, stop, whitened, direction, True, residual)
        error = _dot(residual, residual)
        enough = error * _SMALLEST_ERROR
        for factor in range(width):
            direction[factor] = residual[factor]
        for _ in range(steps):
            if error <= enough or error < _SMALLEST_ERROR * _SMALLEST_ERROR:
                break
            for factor in range(width):
                image[factor] = direction[factor]
            _add_entries(rows, start, stop, whitened, direction, False, image)
            stride = error / _dot(direction, image)
            for factor in range(width):
                vectors[row, factor] += stride * direction[factor]
                residual[factor] -= stride * image[factor]
            last_error, error = error, _dot(residual, residual)
            for factor in range(width):
                direction[factor] = residual[factor] + error / last_error * direction[factor]


@inline
def _add_entries(
    rows: Sparse, start: int, stop: int, whitened: np.ndarray, vector: np.ndarray, opening: bool, sums: np.ndarray
) -> None:
    """Add ``Σ (c - 1) y yᵀ vector`` to ``sums``, and ``Σ c y`` too in a row's ``opening`` pass.

    Four entries go together, so that their sums do not wait for each other and they share each load of ``vector``.
    A last group of fewer is filled up with entries that weigh nothing.
    """
    width = len(vector)
    for entry in range(start, stop, 4):
        if opening:
            _fetch_ahead(rows, entry + _ENTRIES_AHEAD, whitened)
        a, b = _position(rows, entry, stop, width), _position(rows, entry + 1, stop, width)
        c, d = _position(rows, entry + 2, stop, width), _position(rows, entry + 3, stop, width)
        dot_a = dot_b = dot_c = dot_d = spread(0)
        for factor in range(0, width, LANES):
            lanes = load(vector, factor)
            dot_a = multiply_add(load(whitened, a + factor), lanes, dot_a)
            dot_b = multiply_add(load(whitened, b + factor), lanes, dot_b)
            dot_c = multiply_add(load(whitened, c + factor), lanes, dot_c)
            dot_d = multiply_add(load(whitened, d + factor), lanes, dot_d)
        weight_a = spread(_weight(rows, entry, stop, total(dot_a), opening))
        weight_b = spread(_weight(rows, entry + 1, stop, total(dot_b), opening))
        weight_c = spread(_weight(rows, entry + 2, stop, total(dot_c), opening))
        weight_d = spread(_weight(rows, entry + 3, stop, total(dot_d), opening))
        for factor in range(0, width, LANES):
            lanes = multiply_add(load(whitened, a + factor), weight_a, load(sums, factor))
            lanes = multiply_add(load(whitened, b + factor), weight_b, lanes)
            lanes = multiply_add(load(whitened, c + factor), weight_c, lanes)
            store(sums, factor, multiply_add(load(whitened, d + factor), weight_d, lanes))


@inline
def _position(rows: Sparse, entry: int, stop: int, width: int) -> int:
    return rows.columns[np.uint64(min(entry, stop - 1))] * width


@inline
def _weight(rows: Sparse, entry: int, stop: int, dot: np.float32, opening: bool) -> np.float32:
    if entry >= stop:
        return np.float32(0)
    confidence = rows.values[np.uint64(entry)]
    return (confidence - np.float32(1)) * dot + (confidence if opening else np.float32(0))


@inline
def _fetch_ahead(rows: Sparse, first: int, whitened: np.ndarray) -> None:
    width = whitened.shape[1]
    for entry in range(first, first + 4):
        position = _position(rows, entry, len(rows.columns), width)
        for factor in range(0, width, LINE):
            prefetch(whitened, position + factor)


@inline
def _dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    sums = spread(0)
    for factor in range(0, len(left), LANES):
        sums = multiply_add(load(left, factor), load(right, factor), sums)
    return total(sums)
