from itertools import combinations

import numpy as np
import pytest
from scipy.stats import binomtest

import goeswith as gw

BASKETS = [np.flatnonzero(row).tolist() for row in np.random.default_rng(0).random((80, 8)) < 0.4 if row.any()]


def count(items):
    return sum(set(items) <= set(basket) for basket in BASKETS)


def best_rule(history, item, max_size):
    """The score and the antecedent of the best rule, by trying every one."""
    found = [
        (binomtest(both, count(antecedent)).proportion_ci(method="wilson").low, antecedent)
        for size in range(1, max_size)
        for antecedent in combinations(history, size)
        if (both := count([*antecedent, item])) >= min(size, 2)
    ]
    return max(found)


@pytest.mark.parametrize("max_size", [2, 3, 4])
def test_an_item_scores_as_its_best_rule_which_is_the_reason(max_size):
    model = gw.RuleRecommender(max_size=max_size).fit(BASKETS)
    for history in ([0], [1, 5], [0, 2, 3, 7]):
        completed = model.complete(history)
        assert len(completed) == 8 - len(history)
        for item, score in completed.select("item", "score").rows():
            expected, antecedent = best_rule(history, item, max_size)
            reasons = model.explain(item, items=history)
            assert score == pytest.approx(expected, 1e-5) == reasons["contribution"].sum()
            assert sorted(reasons["because"]) == list(antecedent)


@pytest.mark.parametrize("threshold", [{"min_count": 6}, {"min_support": 0.1}])
def test_its_rules_are_those_of_the_miner(threshold):
    own = gw.RuleRecommender(min_confidence=0.4, **threshold).fit(BASKETS).rules
    mined = gw.rules(BASKETS, min_confidence=0.4, max_size=3, **threshold)
    assert own["score"].is_sorted(descending=True)
    assert sorted(own.drop("score").rows()) == sorted(mined.rows()) != []


def test_two_rules_to_one_item_list_it_once():
    model = gw.RuleRecommender().fit([["a", "c"], ["b", "c"]])
    assert model.complete(["a", "b"]).select("item", "source").rows() == [("c", "model")]


def test_dense_data_gives_a_bounded_model():
    model = gw.RuleRecommender(per_item=5, top=30_000, max_size=40).fit([list(range(60))] * 3 + [[0, 60]])
    assert 5 * 60 < len(model.rules) <= 5 * 61 + 30_000
    assert model.complete([60], k=1).select("item", "source").rows() == [(0, "model")]


def test_with_no_rule_popular_items_answer():
    model = gw.RuleRecommender(min_count=1000).fit(BASKETS)
    assert model.rules.is_empty()
    assert set(model.complete([0])["source"]) == {"popular"}
