import math

import numpy as np
import pytest
from scipy import stats

import goeswith as gw
from goeswith.measures.significance import adjust, fisher_log_p, poisson_log_p, wilson


@pytest.mark.parametrize(
    ("successes", "trials", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (15, 148, 0.0624, 0.1605), (0, 20, 0, 0.1611), (1, 29, 0.0061, 0.1718)],
)
def test_wilson_gives_the_intervals_of_newcombe_1998(successes, trials, low, high):
    assert wilson(successes, trials) == pytest.approx((low, high), abs=5e-5)


def test_wilson_matches_scipy_and_touches_the_ends_exactly():
    low, high = wilson(np.arange(13), 12, level=0.9)
    intervals = [stats.binomtest(hits, 12).proportion_ci(0.9, "wilson") for hits in range(13)]
    np.testing.assert_allclose(np.column_stack([low, high]), intervals, atol=1e-12)
    assert (low[0], high[-1]) == (0, 1)
    assert np.isnan(wilson(0, 0)).all()


def test_fisher_gives_one_in_seventy_for_the_lady_tasting_tea():
    assert np.exp(fisher_log_p([4, 3], 4, 4, 8)) == pytest.approx([1 / 70, 17 / 70])


@pytest.mark.parametrize("n", [1, 7, 300, 100_000])
def test_fisher_matches_the_hypergeometric_tail(n):
    random = np.random.default_rng(n)
    count_a, count_b = random.integers(0, n + 1, (2, 300))
    count = random.hypergeometric(count_a, n - count_a, count_b)
    expected = stats.hypergeom.sf(count - 1, n, count_a, count_b)
    np.testing.assert_allclose(np.exp(fisher_log_p(count, count_a, count_b, n)), expected, rtol=1e-8)


def test_fisher_goes_below_the_smallest_float():
    assert fisher_log_p(5000, 5000, 5000, 10_000) == pytest.approx(-math.log(math.comb(10_000, 5000)))


def test_poisson_tails_include_the_count():
    count, expected = np.arange(1, 9), np.full(8, 2.5)
    np.testing.assert_allclose(poisson_log_p(count, expected), stats.poisson.logsf(count - 1, 2.5))
    np.testing.assert_allclose(poisson_log_p(count, expected, lower=True), stats.poisson.logcdf(count, 2.5))


def test_corrections():
    p_values = [0.01, np.nan, 0.04, 0.03, 0.5]
    np.testing.assert_allclose(adjust(p_values, "bonferroni"), [0.04, np.nan, 0.16, 0.12, 1])
    np.testing.assert_allclose(adjust(p_values, "holm"), [0.04, np.nan, 0.09, 0.09, 0.5])
    np.testing.assert_allclose(adjust(p_values, "none"), p_values)
    assert len(adjust([])) == 0
    with pytest.raises(gw.InputError, match="fdr, holm, bonferroni"):
        adjust(p_values, "sidak")


def test_false_discovery_control_matches_scipy_with_unseen_tests_as_ones():
    p_values = np.random.default_rng(0).random(50) ** 4
    np.testing.assert_allclose(adjust(p_values), stats.false_discovery_control(p_values))
    np.testing.assert_allclose(adjust(p_values, tests=80), stats.false_discovery_control([*p_values, *[1] * 30])[:50])
