from itertools import pairwise

import numpy as np
import pytest

import goeswith as gw
from goeswith.counts.strata import stratify


def test_expected_counts_match_a_sum_over_strata():
    random = np.random.default_rng(0)
    baskets = [random.choice(40, size, replace=False).tolist() for size in random.integers(1, 40, 300)]
    data = gw.read(baskets)
    strata = stratify(*data.baskets, data.n_items)
    starts = [2, 3, 4, 5, 7, 9, 12, 15, 19, 24, 30, 38, 48]
    groups = [[basket for basket in baskets if low <= len(basket) < high] for low, high in pairwise(starts)]
    a, b = np.triu_indices(40, 1)
    oracle = [
        sum(
            sum(x in basket for basket in group) * sum(y in basket for basket in group) / len(group) for group in groups
        )
        for x, y in zip(a, b, strict=True)
    ]
    assert strata.expected(a, b) == pytest.approx(oracle)
    assert np.bincount(strata.of_basket).tolist() == strata.baskets.tolist()


def test_large_baskets_explain_their_own_pairs_and_lone_items_expect_none():
    data = gw.read([list(range(30))] * 10 + [[0], [1], [2]] * 100)
    assert stratify(*data.baskets, data.n_items).expected(np.array([0]), np.array([1])) == pytest.approx([10])
