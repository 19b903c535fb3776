import numpy as np
import pytest
from scipy.stats import fisher_exact, hypergeom

import goeswith as gw
from goeswith.mining.discovery.evidence import surprise, weigh
from goeswith.mining.discovery.period import Period
from goeswith.mining.discovery.search import partners


def period_of(baskets):
    data = gw.read(baskets)
    return Period.of(data, np.ones(data.n_baskets, bool), np.ones(data.n_items, bool))


def planted(sizes, seed=0, n_items=30, chance=0.5):
    """Baskets of exactly these sizes, in which item 0 tends to bring item 1."""
    random = np.random.default_rng(seed)
    baskets = [random.choice(n_items, size, replace=False).tolist() for size in sizes]
    for basket in baskets:
        if 0 in basket[1:] and 1 not in basket and random.random() < chance:
            basket[0] = 1
    return baskets


def table(baskets):
    return (
        sum(0 in b and 1 in b for b in baskets),
        sum(0 in b for b in baskets),
        sum(1 in b for b in baskets),
        len(baskets),
    )


def test_counts_match_brute_force():
    random = np.random.default_rng(1)
    weights = 1 / np.arange(1, 13) ** 2
    baskets = [
        list(set(random.choice(12, size, p=weights / weights.sum()).tolist())) for size in random.integers(1, 30, 500)
    ]
    rules = np.array(
        [(a, b, c) for a in range(12) for b in range(a, 12) for c in range(12) if c not in (a, b)], np.int32
    )
    evidence = weigh(period_of(baskets), rules)
    sets = list(map(set, baskets))
    assert evidence.both.tolist() == [sum(set(rule) <= basket for basket in sets) for rule in rules.tolist()]
    assert evidence.antecedent_count.tolist() == [
        sum({a, b} <= basket for basket in sets) for a, b, _ in rules.tolist()
    ]


def test_one_stratum_is_fishers_exact_test():
    baskets = planted([6] * 200)
    both, a, b, n = table(baskets)
    expected = fisher_exact([[both, a - both], [b - both, n - a - b + both]], alternative="greater").pvalue
    assert weigh(period_of(baskets), np.array([[0, 0, 1]], np.int32)).p_value[0] == pytest.approx(expected)


@pytest.mark.parametrize("repeats", [40, 1_000])
def test_several_strata_convolve_and_large_counts_get_an_upper_bound(repeats):
    baskets = planted([5, 9, 16] * repeats, chance=0.3)
    tables = [table(baskets[start::3]) for start in range(3)]
    chances = np.ones(1)
    for _, a, b, n in tables:
        chances = np.convolve(chances, hypergeom.pmf(np.arange(a + 1), n, a, b))
    exact = chances[sum(both for both, *_ in tables) :].sum()
    evidence = weigh(period_of(baskets), np.array([[0, 0, 1]], np.int32))
    assert evidence.expected[0] == pytest.approx(sum(a * b / n for _, a, b, n in tables))
    if repeats == 40:
        assert evidence.p_value[0] == pytest.approx(exact)
    else:
        assert exact <= evidence.p_value[0] < exact**0.6


def test_p_values_keep_their_level_on_small_unrelated_baskets():
    rules = np.array([(a, a, b) for a in range(10) for b in range(10) if a != b], np.int32)
    p_values = np.concatenate(
        [weigh(period_of(planted([1, 2, 2, 3, 4, 6] * 40, seed, 10, chance=0)), rules).p_value for seed in range(30)]
    )
    assert 0.005 < np.mean(p_values <= 0.05) <= 0.05


def test_partners_are_scored_as_a_slow_sum_over_strata_would():
    baskets = planted([6, 12] * 300)
    tables = [table(baskets[start::2]) for start in range(2)]
    extra = sum(both - hypergeom.mean(n, a, b) for both, a, b, n in tables)
    variance = sum(hypergeom.var(n, a, b) for _, a, b, n in tables)
    top = partners(period_of(baskets), k=2, least_count=3, bar=8.0)
    assert top.columns[:2].tolist() == [[1, -1], [0, -1]] and (top.columns[2:] == -1).all()
    assert top.scores[0, 0] == pytest.approx(surprise.py_func(extra, variance))
