"""A table of counts, and everything that follows from it."""

import html
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_choice, check_count
from goeswith.counts.heatmap import cell_heatmap
from goeswith.counts.independence import PERMUTATIONS, Verdict, table_test
from goeswith.measures.association import MEASURES
from goeswith.measures.dependence import Dependence

_CELL_VALUES = ("residuals", "pmi", "count")
_ROWS_SHOWN, _COLUMNS_SHOWN, _LABEL_WIDTH = 20, 8, 24
_CELLS_WIDTH = 84


class Contingency:
    """A table of counts, with its probabilities, its measures of dependence and a test of independence.

    No continuity correction is applied. A row or column of zeros is left out, and `notes` says so. Values for each cell
    or line are NumPy arrays, in the order of ``rows`` and ``columns``.

    Parameters
    ----------
    table
        Whole numbers, as nested lists, an array or a frame. A frame's first column may hold the rows' labels.
    rows, columns
        The labels. By default a frame's own, or else the positions.
    permutations, seed
        For the test, where expected counts are too small for the chi² distribution.

    Examples
    --------
    >>> import goeswith as gw
    >>> table = gw.Contingency([[20, 30], [35, 15]], rows=["tea", "coffee"], columns=["milk", "no milk"])
    >>> round(table.cramers_v, 4), round(table.p_value, 4)
    (0.3015, 0.0026)
    """

    def __init__(
        self,
        table: Any,
        rows: Iterable[Any] | None = None,
        columns: Iterable[Any] | None = None,
        *,
        permutations: int = PERMUTATIONS,
        seed: int = 0,
    ) -> None:
        self._permutations, self._seed = check_count("permutations", permutations), check_count("seed", seed, 0)
        cells, own_rows, own_columns = _unlabelled(table)
        counts = _whole_numbers(cells)
        row_labels = _labels("rows", own_rows if rows is None else rows, counts.shape[0])
        column_labels = _labels("columns", own_columns if columns is None else columns, counts.shape[1])
        self.notes: list[str] = []
        """What was left out, and why a measure is undefined."""
        filled_rows, filled_columns = counts.sum(axis=1) > 0, counts.sum(axis=0) > 0
        self.rows = self._kept("row", row_labels, filled_rows)
        self.columns = self._kept("column", column_labels, filled_columns)
        self.table: np.ndarray = counts[np.ix_(filled_rows, filled_columns)]
        self.n = int(self.table.sum())

        chi2 = float(((self.table - self.expected) ** 2 / self.expected).sum()) if min(self.table.shape) > 1 else 0.0
        self._dependence = Dependence.of(chi2, self.n, *self.table.shape)
        self.chi2, self.dof = chi2, self._dependence.dof
        self.phi2 = self._dependence.phi2
        """Chi² over ``n``."""
        self.cramers_v = self._dependence.cramers_v
        """From 0 for independence to 1. None for a single row or column."""
        self.corrected_v = self._dependence.corrected_v
        """Cramér's V without the part that chance adds to a large table (Bergsma 2013)."""
        if self.cramers_v is None:
            line = "row" if len(self.rows) == 1 else "column"
            self.notes.append(f"Cramér's V is undefined, because the table has a single {line}.")
        elif self.corrected_v is None:
            self.notes.append("The corrected V is undefined, because each row or each column holds a single count.")

    @property
    def joint(self) -> np.ndarray:
        """Each cell's share of all the counts."""
        return self.table / self.n

    @property
    def row_marginal(self) -> np.ndarray:
        """Each row's share of all the counts."""
        return self.table.sum(axis=1) / self.n

    @property
    def column_marginal(self) -> np.ndarray:
        """Each column's share of all the counts."""
        return self.table.sum(axis=0) / self.n

    @property
    def expected(self) -> np.ndarray:
        """The counts that independence would give."""
        return self._each_cell("expected")

    @property
    def pmi(self) -> np.ndarray:
        """Pointwise mutual information in bits: log2 of count over expected count, and -inf for a count of 0."""
        return self._each_cell("pmi")

    @property
    def residuals(self) -> np.ndarray:
        """Each count's distance from the expected count, in standard errors (Haberman 1973)."""
        return self._each_cell("phi") * np.sqrt(self.n)

    @property
    def pearson_residuals(self) -> np.ndarray:
        """``(count - expected) / sqrt(expected)``. Their squares sum to chi²."""
        return (self.table - self.expected) / np.sqrt(self.expected)

    @property
    def g(self) -> float:
        """The likelihood-ratio statistic, ``2 * sum(count * ln(count / expected))``."""
        filled = self.table > 0
        return float(2 * np.log(2) * (self.table[filled] @ self.pmi[filled]))

    @property
    def p_value(self) -> float:
        """The chance of so high a chi² under independence, by the valid `test`."""
        return self._verdict.p_value

    @property
    def test(self) -> str:
        """How `p_value` was found. A permutation test gives no p below ``1 / (permutations + 1)``."""
        return self._verdict.method

    @property
    def asymptotic_p_value(self) -> float:
        """The textbook p-value, which is wrong for small expected counts and for baskets that fill several cells."""
        return self._dependence.asymptotic_p_value()

    def cells(self) -> pl.DataFrame:
        """One row for each cell: ``row``, ``column``, ``count``, ``expected``, ``pmi`` and ``residual``."""
        return self._cells(np.arange(len(self.rows)), np.arange(len(self.columns)))

    def plot(self, value: str = "residuals", most: int = 25) -> Any:
        """A heatmap of the ``residuals``, ``pmi`` or ``count`` of the ``most`` largest rows and columns."""
        check_choice("value", value, _CELL_VALUES)
        rows, columns = self._largest(check_count("most", most), most)
        subtitle = [self._summary(), *self._cut_short(rows, columns)]
        return cell_heatmap(self._cells(rows, columns), value.removesuffix("s"), subtitle)

    def __repr__(self) -> str:
        grid, remarks = self._shown()
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        lines = ["  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for label, *cells in grid]
        return "\n".join([*lines, "", *remarks])

    def _repr_html_(self) -> str:
        (head, *body), remarks = self._shown()

        def tagged(tag: str, texts: Iterable[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        lines = "".join(f"<tr>{tagged('th', line[:1])}{tagged('td', line[1:])}</tr>" for line in body)
        return (
            f"<table><thead><tr>{tagged('th', head)}</tr></thead><tbody>{lines}</tbody></table>{tagged('p', remarks)}"
        )

    @cached_property
    def _verdict(self) -> Verdict:
        return table_test(self.table, self._dependence, self._permutations, self._seed)

    def _kept(self, line: str, labels: list[Any], filled: np.ndarray) -> list[Any]:
        if empty := [repr(labels[position]) for position in np.flatnonzero(~filled)]:
            self.notes.append(f"Left out, as empty: {line}{'s' * (len(empty) > 1)} {', '.join(empty)}.")
        return [labels[position] for position in np.flatnonzero(filled)]

    def _each_cell(self, measure: str) -> np.ndarray:
        totals = self.table.sum(axis=1, keepdims=True), self.table.sum(axis=0, keepdims=True)
        return MEASURES[measure].extended(self.table, *totals, self.n)

    def _cells(self, rows: np.ndarray, columns: np.ndarray) -> pl.DataFrame:
        values = {"count": self.table, "expected": self.expected, "pmi": self.pmi, "residual": self.residuals}
        frame = {
            "row": pl.Series(self.rows, strict=False).gather(np.repeat(rows, len(columns))),
            "column": pl.Series(self.columns, strict=False).gather(np.tile(columns, len(rows))),
        }
        for name, every in values.items():
            chosen = every[np.ix_(rows, columns)].ravel()
            frame[name] = pl.Series(
                chosen if name == "count" else np.where(np.isinf(chosen), np.nan, chosen), nan_to_null=True
            )
        return pl.DataFrame(frame)

    def _largest(self, n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the rows and columns with the highest totals, in the table's order."""
        rows = np.argsort(-self.row_marginal, kind="stable")[:n_rows]
        return np.sort(rows), np.sort(np.argsort(-self.column_marginal, kind="stable")[:n_columns])

    def _cut_short(self, rows: np.ndarray, columns: np.ndarray) -> list[str]:
        if (len(rows), len(columns)) == self.table.shape:
            return []
        return [
            f"The largest {len(rows)} of {len(self.rows):,} rows and {len(columns)} of {len(self.columns):,} columns."
        ]

    def _summary(self) -> str:
        plain, corrected = ("undefined" if v is None else f"{v:.4f}" for v in (self.cramers_v, self.corrected_v))
        return f"Cramér's V {plain} (corrected {corrected}), p = {self.p_value:.3g}"

    def _shown(self) -> tuple[list[list[str]], list[str]]:
        """The table with its labels and totals as text, and the sentences that go under it."""
        widest = max(len(_printable(label)) for label in self.columns)
        rows, columns = self._largest(_ROWS_SHOWN, min(_COLUMNS_SHOWN, _CELLS_WIDTH // (widest + 2)))
        grid = [["", *(_printable(self.columns[column]) for column in columns), "total"]]
        lines = [(_printable(self.rows[row]), self.table[row]) for row in rows] + [("total", self.table.sum(axis=0))]
        grid += [[label, *(f"{count:,}" for count in (*counts[columns], counts.sum()))] for label, counts in lines]
        statistics = f"phi² {self.phi2:.4f}, chi² {self.chi2:,.2f}, G {self.g:,.2f}, degrees of freedom {self.dof:,}"
        return grid, [*self._cut_short(rows, columns), statistics, f"{self._summary()} ({self.test})", *self.notes]


def _printable(label: Any) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    return text if len(text) <= _LABEL_WIDTH else text[: _LABEL_WIDTH - 1] + "…"


def _unlabelled(table: Any) -> tuple[Any, Iterable[Any] | None, Iterable[Any] | None]:
    """The cells of a table, and its own labels for rows and columns, if it has any."""
    if isinstance(table, pl.DataFrame):
        if table.width and not table.dtypes[0].is_numeric():
            return table[:, 1:].to_numpy(), table.to_series().to_list(), table.columns[1:]
        return table.to_numpy(), None, table.columns
    if hasattr(table, "iloc") and table.ndim == 2:
        if table.shape[1] and table.dtypes.iloc[0].kind not in "iuf":
            table = table.set_index(table.columns[0])
        return table.to_numpy(), table.index, table.columns
    return table.toarray() if hasattr(table, "toarray") else table, None, None


def _whole_numbers(cells: Any) -> np.ndarray:
    shape = "rows of equal length, such as [[20, 30], [35, 15]]"
    try:
        numbers = np.asarray(cells, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The table must hold numbers, in {shape}: {error}") from error
    if numbers.ndim != 2:
        raise InputError(f"The table must have two dimensions, not {numbers.ndim}: {shape}.")
    if len(bad := np.argwhere(~((numbers >= 0) & (numbers == np.floor(numbers)) & np.isfinite(numbers)))):
        row, column = bad[0]
        raise InputError(
            f"Row {row + 1}, column {column + 1} of the table is {numbers[row, column]:g}. "
            "Counts must be whole numbers of at least 0; multiply shares by the number of observations."
        )
    if not 0 < numbers.sum() <= 2**53:
        raise InputError(f"The counts in the table must add up to between 1 and 2**53, not {numbers.sum():g}.")
    return numbers.astype(np.int64)


def _labels(name: str, labels: Iterable[Any] | None, size: int) -> list[Any]:
    if labels is None:
        return list(range(size))
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise InputError(f"{name} must be a list of labels, not {labels!r}.")
    listed = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if len(listed) != size:
        raise InputError(f"The table has {size} {name}, but {name} gives {len(listed)} labels.")
    if repeated := [label for label, uses in Counter(map(str, listed)).items() if uses > 1]:
        raise InputError(f"The labels of the {name} must all differ, and {repeated[0]!r} is repeated.")
    return listed
