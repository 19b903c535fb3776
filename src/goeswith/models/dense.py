"""Products with a dense matrix of weights, for scoring and for training inside kernels.

Each result is one chain of multiply-adds in a fixed order. So, unlike with BLAS, a user's scores are the same to the
last bit whether they are worked out alone or among others, and on any number of threads.
"""

import numpy as np

from goeswith.core.jit import inline, kernel
from goeswith.core.sparse import Sparse
from goeswith.models.lanes import LANES, LINE, aligned_zeros, load, multiply_add, spread, store, whole_lines

_STRIP = 512


def to_panels(vectors: np.ndarray) -> np.ndarray:
    """Lay out vectors for `multiply`: ``panels[p, f, v]`` is factor ``f`` of vector ``p * LINE + v``, or else zero."""
    count, length = vectors.shape
    padded = np.pad(vectors, ((0, whole_lines(count) - count), (0, 0)))
    panels = aligned_zeros(len(padded) // LINE, length, LINE)
    panels[:] = padded.reshape(-1, LINE, length).transpose(0, 2, 1)
    return panels


def cosines(vectors: np.ndarray, chosen: int) -> np.ndarray:
    """The cosine between each vector and the ``chosen`` one, or -inf where either has no length."""
    lengths = np.sqrt(np.einsum("vf,vf->v", vectors, vectors, dtype=np.float64))
    products, scales = np.einsum("vf,f->v", vectors, vectors[chosen], dtype=np.float64), lengths * lengths[chosen]
    return np.divide(products, scales, out=np.full(len(vectors), -np.inf), where=scales > 0)


@kernel
def multiply(left: np.ndarray, panels: np.ndarray, products: np.ndarray) -> None:
    """Set ``products[r, v]`` to the dot product of ``left[r]`` and vector ``v`` of `to_panels`."""
    in_fours = len(left) - len(left) % 4
    tile = np.empty((4, LINE), np.float32)
    for panel in range(len(panels)):
        for row in range(0, in_fours, 4):
            _multiply_four(left, row, panels, panel, tile)
            for line in range(4):
                _copy_line(tile, line, products, row + line, panel)
    for row in range(in_fours, len(left)):
        for panel in range(0, len(panels), 2):
            next_panel = min(panel + 1, len(panels) - 1)
            _multiply_one(left, row, panels, panel, next_panel, tile)
            _copy_line(tile, 0, products, row, panel)
            _copy_line(tile, 1, products, row, next_panel)


@inline
def _multiply_four(left: np.ndarray, row: int, panels: np.ndarray, panel: int, tile: np.ndarray) -> None:
    """Set the four lines of ``tile`` to four rows of ``left`` times one panel. The eight sums stay in registers."""
    length = panels.shape[1]
    a, b, c, d = np.uint64(row), np.uint64(row + 1), np.uint64(row + 2), np.uint64(row + 3)
    a_low = a_high = b_low = b_high = c_low = c_high = d_low = d_high = spread(0)
    for factor in range(length):
        position = (panel * length + factor) * LINE
        low, high = load(panels, position), load(panels, position + LANES)
        number = spread(left[a, factor])
        a_low, a_high = multiply_add(number, low, a_low), multiply_add(number, high, a_high)
        number = spread(left[b, factor])
        b_low, b_high = multiply_add(number, low, b_low), multiply_add(number, high, b_high)
        number = spread(left[c, factor])
        c_low, c_high = multiply_add(number, low, c_low), multiply_add(number, high, c_high)
        number = spread(left[d, factor])
        d_low, d_high = multiply_add(number, low, d_low), multiply_add(number, high, d_high)
    _store_line(tile, 0, a_low, a_high)
    _store_line(tile, 1, b_low, b_high)
    _store_line(tile, 2, c_low, c_high)
    _store_line(tile, 3, d_low, d_high)


@inline
def _multiply_one(left: np.ndarray, row: int, panels: np.ndarray, a: int, b: int, tile: np.ndarray) -> None:
    """Set two lines of ``tile`` to one row of ``left`` times the panels ``a`` and ``b``."""
    length = panels.shape[1]
    a_low = a_high = b_low = b_high = spread(0)
    for factor in range(length):
        number = spread(left[np.uint64(row), factor])
        in_a, in_b = (a * length + factor) * LINE, (b * length + factor) * LINE
        a_low = multiply_add(number, load(panels, in_a), a_low)
        a_high = multiply_add(number, load(panels, in_a + LANES), a_high)
        b_low = multiply_add(number, load(panels, in_b), b_low)
        b_high = multiply_add(number, load(panels, in_b + LANES), b_high)
    _store_line(tile, 0, a_low, a_high)
    _store_line(tile, 1, b_low, b_high)


@inline
def _store_line(tile: np.ndarray, line: int, low: object, high: object) -> None:
    store(tile, line * LINE, low)
    store(tile, line * LINE + LANES, high)


@inline
def _copy_line(tile: np.ndarray, line: int, products: np.ndarray, row: int, panel: int) -> None:
    first, width = panel * LINE, products.shape[1]
    if first + LINE <= width:
        store(products, row * width + first, load(tile, line * LINE))
        store(products, row * width + first + LANES, load(tile, line * LINE + LANES))
    else:
        for column in range(first, width):
            products[row, column] = tile[line, column - first]


@kernel
def add_products(rows: Sparse, weights: np.ndarray, sums: np.ndarray) -> None:
    """Add ``rows @ weights`` to ``sums``. Many rows take a strip of columns at a time, to share it in the cache."""
    width = weights.shape[1]
    strip = _STRIP if len(sums) > 1 else width
    for first in range(0, width, strip):
        for row in range(len(sums)):
            add_row_product(rows, row, weights, first, min(first + strip, width), sums[row])


@inline
def add_row_product(rows: Sparse, row: int, weights: np.ndarray, first: int, last: int, sums: np.ndarray) -> None:
    """Add one sparse row times ``weights`` to ``sums``, in the columns from ``first`` up to ``last``."""
    start, stop, width = rows.offsets[row], rows.offsets[row + 1], weights.shape[1]
    in_lanes = last - (last - first) % LANES
    in_fours = stop - (stop - start) % 4
    for entry in range(start, in_fours, 4):
        a, a_value = _entry(rows, entry, width)
        b, b_value = _entry(rows, entry + 1, width)
        c, c_value = _entry(rows, entry + 2, width)
        d, d_value = _entry(rows, entry + 3, width)
        for column in range(first, in_lanes, LANES):
            lanes = multiply_add(load(weights, a + column), a_value, load(sums, column))
            lanes = multiply_add(load(weights, b + column), b_value, lanes)
            lanes = multiply_add(load(weights, c + column), c_value, lanes)
            store(sums, column, multiply_add(load(weights, d + column), d_value, lanes))
    for entry in range(in_fours, stop):
        a, a_value = _entry(rows, entry, width)
        for column in range(first, in_lanes, LANES):
            store(sums, column, multiply_add(load(weights, a + column), a_value, load(sums, column)))
    for column in range(in_lanes, last):
        for entry in range(start, stop):
            sums[column] += rows.values[entry] * weights[rows.columns[entry], column]


@inline
def _entry(rows: Sparse, entry: int, width: int) -> tuple[int, object]:
    """Where an entry's row of weights starts, and the entry's value in every lane."""
    return rows.columns[np.uint64(entry)] * width, spread(rows.values[np.uint64(entry)])
