"""How strongly the rows and the columns of a table of counts depend on each other."""

import math
from typing import NamedTuple

import numpy as np


class Dependence(NamedTuple):
    """A table's statistics. The two kinds of V are None where they are undefined."""

    n: int
    phi2: float
    chi2: float
    dof: int
    cramers_v: float | None
    corrected_v: float | None

    @classmethod
    def of(cls, chi2: float, n: int, n_rows: int, n_columns: int) -> "Dependence":
        """From Pearson's chi², for a table with no empty line.

        Chance alone raises Cramér's V (1946) in a large, sparse table. The corrected V takes that away (Bergsma 2013).
        """
        dof, shorter = (n_rows - 1) * (n_columns - 1), min(n_rows, n_columns) - 1
        phi2 = chi2 / n
        plain = math.sqrt(min(1, phi2 / shorter)) if dof else None
        room = min(size - 1 - (size - 1) ** 2 / (n - 1) for size in (n_rows, n_columns)) if dof else 0
        corrected = math.sqrt(min(1, max(0, phi2 - dof / (n - 1)) / room)) if room > 0 else None
        return cls(n, phi2, chi2, dof, plain, corrected)

    def asymptotic_p_value(self) -> float:
        """The tail of the chi² distribution."""
        from scipy.special import chdtrc

        return float(chdtrc(self.dof, self.chi2)) if self.dof else 1.0


def well_filled(row_totals: np.ndarray, column_totals: np.ndarray) -> bool:
    """Cochran's rule (1954) for the chi² distribution: no cell expects under 1, and at most a fifth under 5."""
    n, rows, columns = float(row_totals.sum()), row_totals[row_totals > 0], np.sort(column_totals[column_totals > 0])
    small = np.searchsorted(columns, 5 * n / rows).sum()
    return bool(float(rows.min()) * columns[0] >= n and 5 * small <= len(rows) * len(columns))
