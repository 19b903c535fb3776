"""The sparse matrix that kernels read."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from goeswith.core.jit import kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Sparse(NamedTuple):
    """Compressed sparse rows: row ``r`` has the entries from ``offsets[r]`` up to ``offsets[r + 1]``.

    The types are fixed, so that each kernel compiles once: ``offsets`` int64, ``columns`` int32, ``values`` float32.
    """

    offsets: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    n_columns: int

    @property
    def n_rows(self) -> int:
        return len(self.offsets) - 1

    def row_sizes(self) -> np.ndarray:
        """The number of entries in each row."""
        return np.diff(self.offsets)

    def column_sizes(self) -> np.ndarray:
        """The number of entries in each column."""
        return tally(self.columns, self.n_columns)

    def entry_rows(self) -> np.ndarray:
        """The row of each entry."""
        return owners_of(self.offsets)

    def transposed(self) -> "Sparse":
        """Columns by rows. The entries of each new row ascend."""
        offsets = offsets_of(self.column_sizes())
        rows, values = np.empty_like(self.columns), np.empty_like(self.values)
        _scatter(self.offsets, self.columns, self.values, offsets[:-1].copy(), rows, values)
        return Sparse(offsets, rows, values, self.n_rows)

    def take(self, rows: np.ndarray) -> "Sparse":
        """The given rows, in the given order."""
        starts = self.offsets[rows]
        sizes = self.offsets[rows + 1] - starts
        offsets = offsets_of(sizes)
        entries = np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])
        return Sparse(offsets, self.columns[entries], self.values[entries], self.n_columns)

    def keeping(self, entries: np.ndarray) -> "Sparse":
        """The same rows, with only the entries that a mask chooses."""
        return Sparse(offsets_of(entries)[self.offsets], self.columns[entries], self.values[entries], self.n_columns)

    def to_scipy(self) -> "csr_array":
        from scipy.sparse import csr_array

        return csr_array((self.values, self.columns, self.offsets), shape=(self.n_rows, self.n_columns))

    @classmethod
    def from_scipy(cls, matrix: "csr_array") -> "Sparse":
        rows = matrix.tocsr()
        return cls(
            rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data.astype(np.float32), rows.shape[1]
        )

    @classmethod
    def from_entries(
        cls, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
    ) -> "Sparse":
        """Gather entries into rows with ascending columns. Repeated entries lie side by side, in the order given."""
        offsets, order = group(columns, shape[1])
        rows, values = rows.astype(np.int32, copy=False), values.astype(np.float32, copy=False)
        return cls(offsets, rows[order], values[order], shape[0]).transposed()


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Where each of a run of pieces starts, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def owners_of(offsets: np.ndarray) -> np.ndarray:
    """The piece that each place lies in, as int32. For short pieces `numpy.repeat` takes several times as long."""
    owners = np.empty(offsets[-1], np.int32)
    _fill_owners(offsets, owners)
    return owners


def group(codes: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort: the positions with code ``c`` are ``order[offsets[c]:offsets[c + 1]]``."""
    offsets = offsets_of(tally(codes, n_groups))
    order = np.empty(len(codes), np.int32)
    _place(codes, offsets[:-1].copy(), order)
    return offsets, order


def tally(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """How often each code occurs. Unlike `numpy.bincount`, it makes no 64-bit copy of the codes."""
    counts = np.zeros(n_codes, np.int64)
    _tally(codes, counts)
    return counts


@kernel
def _fill_owners(offsets: np.ndarray, owners: np.ndarray) -> None:
    for piece in range(len(offsets) - 1):
        for place in range(np.uint64(offsets[piece]), np.uint64(offsets[piece + 1])):
            owners[place] = piece


@kernel
def _tally(codes: np.ndarray, counts: np.ndarray) -> None:
    for position in range(len(codes)):
        counts[np.uint32(codes[position])] += 1


@kernel
def _place(codes: np.ndarray, cursors: np.ndarray, order: np.ndarray) -> None:
    for position in range(len(codes)):
        code = np.uint32(codes[position])
        order[np.uint64(cursors[code])] = position
        cursors[code] += 1


@kernel
def _scatter(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    cursors: np.ndarray,
    rows: np.ndarray,
    new_values: np.ndarray,
) -> None:
    for row in range(len(offsets) - 1):
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            column = np.uint32(columns[entry])
            place = np.uint64(cursors[column])
            rows[place] = row
            new_values[place] = values[entry]
            cursors[column] += 1
