import numpy as np
import pytest
from scipy import stats

import goeswith as gw
from goeswith.counts.random_tables import random_tables


@pytest.mark.parametrize("scale", [10**7, 10**12])
def test_large_tables_keep_their_totals_and_vary_as_scipy_says(scale):
    rows, columns = np.array([3 * scale, 4, 2 * scale, 900, 96]), np.array([scale, 4 * scale, 1000])
    tables = random_tables(rows, columns, 4000, np.random.default_rng(0))
    assert (tables >= 0).all()
    assert (tables.sum(axis=2) == rows).all()
    assert (tables.sum(axis=1) == columns).all()
    for row, column in [(1, 0), (3, 1), (0, 2)]:
        cell = stats.hypergeom(float(rows.sum()), float(rows[row]), float(columns[column]))
        assert tables[:, row, column].mean() == pytest.approx(cell.mean(), rel=0.05)
        assert tables[:, row, column].var() == pytest.approx(cell.var(), rel=0.1)


def test_two_rare_words_in_a_huge_corpus_get_a_p_value():
    assert gw.Contingency([[3, 10], [20, 10**12]]).p_value == 1 / 2000
    assert gw.Contingency([[0, 10], [20, 10**12]]).p_value > 0.5
