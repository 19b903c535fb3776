import inspect

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlxtend import frequent_patterns as theirs
from mlxtend.preprocessing import TransactionEncoder

from goeswith import mlxtend as ours

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")

baskets = st.lists(st.lists(st.sampled_from("abcdef")), min_size=1, max_size=16).filter(any)
# No share of at most 16 baskets lies on these, so that both libraries agree on each side.
supports = st.sampled_from([0.051, 0.151, 0.351])


def one_hot(baskets, sparse=False):
    encoder = ours.TransactionEncoder().fit(baskets)
    frame = pd.DataFrame(encoder.transform(baskets), columns=encoder.columns_)
    return frame.astype(pd.SparseDtype(bool, False)) if sparse else frame


def keyed(frame, *keys):
    return {tuple(row[key] for key in keys): row for row in frame.to_dict("records")}


@pytest.mark.parametrize("name", ["apriori", "fpgrowth", "fpmax", "hmine", "association_rules"])
def test_signatures_match(name):
    mine, other = (inspect.signature(getattr(library, name)).parameters for library in (ours, theirs))
    assert list(mine) == list(other)
    assert all(np.array_equal(mine[parameter].default, other[parameter].default) for parameter in mine)


@given(baskets, st.booleans())
def test_encoder(baskets, sparse):
    mine, other = ours.TransactionEncoder(), TransactionEncoder()
    arrays = [encoder.fit_transform(baskets, sparse=sparse) for encoder in (mine, other)]
    cells, expected = (array.toarray() if sparse else array for array in arrays)
    assert np.array_equal(cells, expected)
    assert mine.inverse_transform(cells) == other.inverse_transform(expected)
    framed = ours.TransactionEncoder().set_output(transform="pandas").fit_transform(baskets)
    assert list(framed.columns) == other.columns_


@pytest.mark.parametrize("name", ["apriori", "fpgrowth", "fpmax", "hmine"])
@given(baskets, supports, st.booleans(), st.sampled_from([None, 2]), st.booleans())
def test_itemsets(name, baskets, min_support, use_colnames, max_len, sparse):
    settings = {"min_support": min_support, "use_colnames": use_colnames, "max_len": max_len}
    found = getattr(ours, name)(one_hot(baskets, sparse), **settings)
    expected = getattr(theirs, name)(one_hot(baskets), **settings)
    assert keyed(found, "itemsets") == keyed(expected, "itemsets")
    if name == "apriori" and len(expected):
        pd.testing.assert_frame_equal(found, expected)


@given(
    baskets,
    st.sampled_from([("confidence", 0.61), ("lift", 1.013), ("leverage", 0.0013), ("conviction", 1.113)]),
    st.booleans(),
)
def test_rules(baskets, threshold, support_only):
    itemsets = (ours.fpmax if support_only else ours.apriori)(one_hot(baskets), 0.051, use_colnames=True)
    settings = {"metric": threshold[0], "min_threshold": threshold[1], "support_only": support_only}
    found, expected = (library.association_rules(itemsets, **settings) for library in (ours, theirs))
    assert list(found.columns) == list(expected.columns)
    found, expected = (keyed(frame, "antecedents", "consequents") for frame in (found, expected))
    assert found.keys() == expected.keys()
    for rule, row in expected.items():
        assert list(found[rule].values())[2:] == pytest.approx(list(row.values())[2:], nan_ok=True, abs=1e-9)


def test_results_on_a_threshold_are_kept():
    assert len(ours.fpgrowth(one_hot(["ab"] * 7 + ["c"] * 18), 0.28)) == 4
    rules = ours.association_rules(ours.apriori(one_hot(["ab"] * 3 + ["a", "c"]), 0.1, True), min_threshold=0.75)
    assert (frozenset("a"), frozenset("b")) in keyed(rules, "antecedents", "consequents")


@pytest.mark.parametrize(("cell", "message"), [(2, "holds 2"), (np.nan, "NaN")])
def test_other_values_are_refused(cell, message):
    with pytest.raises(ValueError, match=message):
        ours.apriori(pd.DataFrame({"a": [1, cell]}))


def test_missing_subsets_are_named():
    with pytest.raises(KeyError, match="support_only"):
        ours.association_rules(ours.fpmax(one_hot(["ab"])))
