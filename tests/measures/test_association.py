import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.spatial import distance

import goeswith as gw
from goeswith.measures.association import MEASURES, measure_columns, measure_name, measure_names

# A confident rule that is worse than chance: of 100 baskets, 25 hold tea, 90 coffee and 20 both.
# Each value is worked from the textbook formula, or by SciPy.
TEA_AND_COFFEE = {
    "support": 0.2,
    "confidence": 0.8,
    "expected": 22.5,
    "lift": 0.888889,  # 0.2 / (0.25 * 0.9)
    "leverage": -0.025,  # 0.2 - 0.25 * 0.9
    "conviction": 0.5,  # (1 - 0.9) / (1 - 0.8)
    "zhang": -0.142857,  # (0.8 - 70/75) / max(0.8, 70/75)
    "certainty": -1.0,  # (0.8 - 0.9) / (1 - 0.9)
    "jaccard": 0.210526,  # 20 / 95
    "dice": 0.347826,  # 40 / 115
    "cosine": 0.421637,  # 20 / sqrt(25 * 90)
    "kulczynski": 0.511111,  # (20/25 + 20/90) / 2
    "imbalance": 0.684211,  # 65 / 95
    "odds_ratio": 0.285714,  # (20 * 5) / (5 * 70)
    "phi": -0.192450,  # -0.025 / sqrt(0.25 * 0.75 * 0.9 * 0.1)
    "chi2": 3.703704,  # 100 * phi²
    "pmi": -0.169925,  # log2(8/9)
    "ppmi": 0.0,
    "npmi": -0.073183,  # log2(8/9) / -log2(0.2)
    "g2": -3.256970,  # scipy.stats.chi2_contingency
    "fisher_p": 0.985507,  # scipy.stats.fisher_exact
}


def every_table(n):
    sides = itertools.product(range(1, n + 1), repeat=2)
    return np.array([(both, a, b, n) for a, b in sides for both in range(max(0, a + b - n), min(a, b) + 1)]).T


@pytest.mark.parametrize("name", MEASURES)
def test_reference_value(name):
    assert MEASURES[name](20, 25, 90, 100) == pytest.approx(TEA_AND_COFFEE[name], abs=1e-6)


def test_against_scipy():
    for both, only_a, only_b, neither in np.random.default_rng(0).integers(1, 200, (20, 4)):
        table = np.array([[both, only_a], [only_b, neither]])
        a, b = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], table.ravel(), axis=1)
        phi = np.corrcoef(a, b)[0, 1]
        oracle = {
            "jaccard": 1 - distance.jaccard(a, b),
            "dice": 1 - distance.dice(a, b),
            "cosine": 1 - distance.cosine(a, b),
            "odds_ratio": stats.contingency.odds_ratio(table, kind="sample").statistic,
            "phi": phi,
            "chi2": stats.chi2_contingency(table, correction=False).statistic,
            "g2": np.sign(phi) * stats.chi2_contingency(table, correction=False, lambda_=0).statistic,
            "fisher_p": stats.fisher_exact(table, alternative="greater").pvalue,
        }
        assert {name: MEASURES[name](both, a.sum(), b.sum(), len(a)) for name in oracle} == pytest.approx(oracle)


def test_an_undefined_measure_is_null():
    # b → a and a → b among ab, ab, a, c
    columns = measure_columns(["odds_ratio", "conviction"], [2, 2], [2, 3], [3, 2], 4)
    assert columns["odds_ratio"].to_list() == [None, None]
    assert columns["conviction"].to_list() == [None, 1.5]
    assert MEASURES["conviction"].extended(2, 2, 3, 4) == np.inf


def test_bounded_measures_stay_in_bounds_on_every_table():
    tables = every_table(12)
    assert (np.abs(MEASURES["npmi"](*tables)) <= 1).all()
    assert np.isfinite(MEASURES["g2"](*tables)).all()
    assert np.nanmin(MEASURES["odds_ratio"](*tables)) == 0
    for name in ("phi", "zhang", "jaccard", "dice", "cosine", "kulczynski", "imbalance", "fisher_p"):
        assert np.nanmax(np.abs(MEASURES[name](*tables))) <= 1


@pytest.mark.parametrize("name", [name for name, measure in MEASURES.items() if measure.order])
def test_an_order_has_the_properties_that_the_pair_search_relies_on(name):
    count, count_a, count_b, n = every_table(14)
    strength = np.full((16, 16, 16), np.nan)
    strength[count, count_a, count_b] = MEASURES[name].strength(count, count_a, count_b, n)
    np.testing.assert_array_equal(strength, strength.transpose(0, 2, 1))
    assert not (strength[1:] < strength[:-1]).any()
    assert not (strength[:, :, 1:] > strength[:, :, :-1]).any()


def test_long_arrays_of_small_integers_do_not_overflow(threads):
    threads(2)
    count = np.arange(60_000, 100_000, dtype=np.int32)
    np.testing.assert_allclose(MEASURES["lift"](count, count, count, np.int32(10**6)), 1e6 / count)


def test_names_are_forgiving():
    assert measure_names(["Odds Ratio", "chi²,zhangs_metric", "oddsRatio"]) == ["odds_ratio", "chi2", "zhang"]
    assert measure_names("all", also=["improvement"]) == [*MEASURES, "improvement"]
    assert measure_names(None) == []
    with pytest.raises(gw.InputError, match=r"'jacard'. Did you mean 'jaccard'"):
        measure_names("jacard")
    with pytest.raises(gw.InputError, match=r"by cannot be 'zhang'. The choices are count, lift"):
        measure_name("zhang", ["count", "lift"], "by")
