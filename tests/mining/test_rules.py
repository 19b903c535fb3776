import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import goeswith as gw
from tests.mining import oracle

confidences = st.sampled_from([0, 0.4, 0.6, 0.75, 1])


@given(oracle.small_baskets, st.integers(1, 3), confidences, st.sampled_from([1, 2, None]))
def test_agrees_with_brute_force(baskets, min_count, min_confidence, max_consequent):
    found = gw.rules(baskets, min_count=min_count, min_confidence=min_confidence, max_consequent=max_consequent)
    assert oracle.as_rules(found) == oracle.rules(baskets, min_count, min_confidence, max_consequent or 99)
    both, left, right = found.select("count", "antecedent_count", "consequent_count").to_numpy().T
    assert np.allclose(found["lift"], both * len(baskets) / (left * right))


@given(oracle.small_baskets, confidences, st.booleans(), st.data())
def test_constraints_and_improvement(baskets, min_confidence, with_improvement, data):
    items = sorted(set().union(*baskets))
    some = st.sets(st.sampled_from(items), min_size=1)
    may_lead, may_follow = (data.draw(st.none() | some) for _ in range(2))
    must_lead = data.draw(st.sets(st.sampled_from(items), max_size=2))
    must_follow = data.draw(st.sets(st.sampled_from(items), max_size=1)) - must_lead
    found = gw.rules(
        baskets,
        min_count=1,
        min_confidence=min_confidence,
        max_consequent=2,
        antecedent=may_lead,
        consequent=may_follow,
        antecedent_has=must_lead,
        consequent_has=must_follow,
        measures=["improvement"] * with_improvement,
    )
    assert oracle.as_rules(found) == {
        (left, right): counts
        for (left, right), counts in oracle.rules(baskets, 1, min_confidence, 2).items()
        if must_lead <= left <= {*(may_lead or items), *must_lead}
        and must_follow <= right <= {*(may_follow or items), *must_follow}
    }
    if with_improvement:
        counts = oracle.count_all(baskets)
        for left, right, confidence, improvement in found[
            "antecedent", "consequent", "confidence", "improvement"
        ].rows():
            best = max(counts[part | set(right)] / counts[part] for part in oracle.subsets(left, 0)[:-1])
            assert improvement == pytest.approx(confidence - best)


@pytest.mark.parametrize("by", ["count", "leverage"])
@given(oracle.small_baskets, st.integers(1, 30), confidences, st.booleans())
def test_top_needs_no_threshold(by, baskets, top, min_confidence, drop_redundant):
    settings = {"min_confidence": min_confidence, "by": by, "drop_redundant": drop_redundant}
    every, found = gw.rules(baskets, min_count=1, **settings), gw.rules(baskets, top=top, **settings)
    assert found[by].to_list() == sorted(every[by], reverse=True)[:top]
    assert oracle.as_rules(found).items() <= oracle.as_rules(every).items()


def test_top_of_one_long_basket():
    assert gw.rules([range(40)], top=10).height == 10


def test_top_by_an_unbounded_measure_needs_a_threshold():
    with pytest.raises(gw.InputError, match="lift may be very rare"):
        gw.rules([["a", "b"]], top=3, by="lift")


def test_a_confidence_on_the_boundary_passes():
    found = gw.rules([["a", "b"]] * 3 + [["a"], ["c"]], min_count=1, min_confidence=0.75)
    assert (["a"], ["b"]) in found["antecedent", "consequent"].rows()


def test_an_undefined_measure_is_null():
    found = gw.rules([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=1, measures=["odds_ratio", "conviction"])
    assert found["antecedent", "odds_ratio", "conviction"].sort("conviction").rows() == [
        (["b"], None, None),
        (["a"], None, 1.5),
    ]


def test_no_rules_gives_the_usual_columns():
    baskets = [["a", "b"], ["b"]]
    assert gw.rules(baskets, min_count=2, measures="all").schema == gw.rules(baskets, 1, measures="all").schema


def test_too_many_rules_are_refused(monkeypatch):
    monkeypatch.setenv("GOESWITH_MEMORY_MB", "50")
    with pytest.raises(gw.LimitError, match=r"rules.*min_confidence"):
        gw.rules([range(16)], min_count=1, max_consequent=None)


@given(oracle.small_baskets, oracle.small_baskets)
def test_validate_recounts(train, test):
    found = gw.validate(gw.rules(train, min_count=2, max_consequent=2), [map(str, basket) for basket in test])
    counts = oracle.count_all(test)
    for rule in found.iter_rows(named=True):
        left, right = frozenset(rule["antecedent"]), frozenset(rule["consequent"])
        assert (rule["test_count"], rule["test_antecedent_count"]) == (counts.get(left | right, 0), counts.get(left, 0))
        assert (rule["test_confidence"] is None) == (left not in counts)


def test_validate_takes_any_frame_and_gives_wilson_intervals():
    test = [["tea", "pot"]] * 3000 + [["tea"]] * 70_000 + [["pot"]] * 80_000
    rules = pl.DataFrame({"note": ["x", "y"], "antecedent": [["tea"], ["unheard of"]], "consequent": ["pot", "pot"]})
    known, unknown = gw.validate(rules, test).iter_rows(named=True)
    interval = binomtest(3000, 73_000).proportion_ci(method="wilson")
    assert (known["test_low"], known["test_high"]) == pytest.approx(interval)
    assert known["test_lift"] == pytest.approx(3000 / 73_000 / (83_000 / 153_000))
    assert (unknown["note"], unknown["test_count"], unknown["test_low"]) == ("y", 0, None)
    assert gw.validate(rules.to_pandas(), test)["test_count"].to_list() == [3000, 0]


def test_validate_across_folds():
    data = gw.datasets.shop(baskets=1000)
    rules = gw.rules(data, top=5)
    found = gw.validate(rules, gw.folds(data, by="basket", n=3))
    assert found["test_count"].to_numpy().reshape(3, 5).sum(axis=0).tolist() == rules["count"].to_list()
    assert found["fold"].unique().sort().to_list() == [0, 1, 2]


def test_validate_names_a_missing_column():
    with pytest.raises(gw.InputError, match="no consequent column"):
        gw.validate(pl.DataFrame({"antecedent": [["a"]]}), [["a"]])


def test_segments_stand_side_by_side():
    rows = [(1, "tea", "n"), (1, "pot", "n"), (2, "tea", "s"), (2, "mug", "s"), (3, "tea", "s"), (4, "gin", None)]
    data = gw.read(pl.DataFrame(rows, ["basket", "item", "store"], orient="row"), segment="store")
    found = gw.rules_by_segment(data, min_count=1, antecedent="tea")
    assert found["segment", "consequent", "confidence", "found"].rows() == [
        ("n", ["pot"], 1.0, True),
        ("s", ["pot"], 0.0, False),
        ("n", ["mug"], 0.0, False),
        ("s", ["mug"], 0.5, True),
    ]
    assert gw.rules_by_segment(data, min_count=1, consequent_has="mug")["found"].to_list() == [False, True]
