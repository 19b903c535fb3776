import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import goeswith as gw

WORKED = [[10, 15, 300], [500, 10000, 500], [200, 30, 10]]


def test_the_worked_table():
    table = gw.Contingency(WORKED)
    assert (table.n, table.dof) == (11_565, 4)
    assert (table.phi2, table.chi2, table.cramers_v) == pytest.approx((0.5430990706, 6280.940752, 0.5211041502))
    pmi = [[-0.99657, -4.23412, 3.72022], [-0.43363, 0.06578, -0.62373], [3.76277, -2.79671, -0.74926]]
    np.testing.assert_allclose(table.pmi, pmi, atol=1e-5)


@pytest.mark.parametrize("shape", [(2, 2), (3, 5), (7, 4)])
def test_against_scipy(shape):
    counts = np.random.default_rng(0).integers(20, 40, shape)
    table, oracle = gw.Contingency(counts), stats.chi2_contingency(counts, correction=False)
    assert (table.chi2, table.dof, table.p_value) == pytest.approx((oracle.statistic, oracle.dof, oracle.pvalue))
    assert table.g == pytest.approx(stats.chi2_contingency(counts, correction=False, lambda_=0).statistic)
    assert table.cramers_v == pytest.approx(stats.contingency.association(counts))
    np.testing.assert_allclose(table.expected, oracle.expected_freq)
    np.testing.assert_allclose(np.outer(table.row_marginal, table.column_marginal) * table.n, oracle.expected_freq)
    np.testing.assert_allclose(table.joint, counts / counts.sum())
    assert (table.pearson_residuals**2).sum() == pytest.approx(table.chi2)


def test_residuals_of_gender_and_party_in_agresti_2007():
    residuals = gw.Contingency([[762, 327, 468], [484, 239, 477]]).residuals
    np.testing.assert_allclose(residuals, [[4.50, 0.70, -5.32], [-4.50, -0.70, 5.32]], atol=0.005)


def test_no_continuity_correction():
    assert gw.Contingency([[20, 30], [35, 15]]).cramers_v == pytest.approx(0.3015, abs=5e-5)
    assert gw.Contingency([[4, 0], [0, 3]]).cramers_v == pytest.approx(1)


def test_the_corrected_v_takes_chance_away():
    assert gw.Contingency([[20, 30], [35, 15]]).corrected_v == pytest.approx(((1 / 11 - 1 / 99) / (1 - 1 / 99)) ** 0.5)
    noise = gw.Contingency(np.random.default_rng(0).poisson(0.5, (40, 40)))
    assert noise.corrected_v < 0.07 < 0.2 < noise.cramers_v
    assert gw.Contingency(np.eye(3)).corrected_v is None


def test_empty_lines_are_left_out_and_noted():
    table = gw.Contingency([[20, 0, 30], [0, 0, 0], [35, 0, 15]], rows=list("abc"), columns=list("xyz"))
    assert (table.rows, table.columns, table.dof) == (["a", "c"], ["x", "z"], 1)
    assert table.notes == ["Left out, as empty: row 'b'.", "Left out, as empty: column 'y'."]


def test_a_single_row_has_no_v_and_says_why():
    table = gw.Contingency([[3, 4, 5]])
    assert (table.cramers_v, table.corrected_v, table.chi2, table.p_value) == (None, None, 0, 1)
    assert "single row" in repr(table)


@pytest.mark.parametrize(
    ("counts", "exact"),
    [
        ([[4, 0], [0, 3]], 1 / 35),
        ([[1, 0], [9, 90]], 0.1),  # the chi² distribution says 0.0026
        (np.diag([2, 2, 1, 1]), 4 / 180),  # fewer observations than cells
    ],
)
def test_small_expected_counts_get_the_exact_chance(counts, exact):
    table = gw.Contingency(counts, permutations=9999)
    assert table.test.startswith("permutation")
    assert table.p_value == pytest.approx(exact, rel=0.3)


def test_frames_bring_their_labels():
    labelled = {"drink": ["tea", "coffee"], "milk": [20, 35], "none": [30, 15]}
    for frame in (pl.DataFrame(labelled), pd.DataFrame(labelled), pd.DataFrame(labelled).set_index("drink")):
        table = gw.Contingency(frame)
        assert table.cells().row(1)[:4] == ("tea", "none", 30, 22.5)
    assert gw.Contingency(sparse.csr_array(WORKED)).n == 11_565


def test_it_shows_itself_and_labels_stay_text():
    table = gw.Contingency([[20, 30], [35, 1500]], ["<b>tea</b>", "cof\x1bfee"], ["milk", "none"])
    assert repr(table).splitlines()[:4] == [
        "            milk   none  total",
        "<b>tea</b>    20     30     50",
        "cof fee       35  1,500  1,535",
        "total         55  1,530  1,585",
    ]
    assert "<th>&lt;b&gt;tea&lt;/b&gt;</th><td>20</td>" in table._repr_html_()
    assert "The largest 20 of 50 rows and 8 of 30 columns" in repr(gw.Contingency(np.full((50, 30), 9)))


@pytest.mark.parametrize("value", ["residuals", "pmi", "count"])
def test_the_heatmap_draws_every_count(value, tmp_path):
    gw.Contingency([[417, 0], [0, 383]], ["tea", "coffee"], ["milk", "none"]).plot(value).save(tmp_path / "plot.svg")
    drawn = (tmp_path / "plot.svg").read_text()
    assert all(f">{text}<" in drawn for text in ("417", "383", "0", "tea", "none"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2], [3]],), "equal length"),
        (([1, 2],), "two dimensions"),
        (([["a", "b"]],), "must hold numbers"),
        (([[1, -2]],), "Row 1, column 2 of the table is -2"),
        (([[0.5, 0.5]],), "whole numbers"),
        (([[1, None]],), "is nan"),
        (([[0, 0]],), "add up to"),
        (([[1, 2]], ["a", "b"]), "1 rows, but rows gives 2"),
        (([[1, 2]], None, ["a", "a"]), "must all differ"),
    ],
)
def test_bad_tables(arguments, message):
    with pytest.raises(gw.InputError, match=message):
        gw.Contingency(*arguments)
