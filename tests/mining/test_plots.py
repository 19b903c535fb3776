from xml.etree import ElementTree

import numpy as np
import pytest
import vl_convert

import goeswith as gw
from goeswith.data.shop import shop
from goeswith.mining.layout import CELL, lay_out
from goeswith.mining.plots import plot_rules


@pytest.fixture(scope="module")
def sample():
    data = shop(2_000)
    return data, gw.rules(data, min_count=40, min_confidence=0.4, max_consequent=2)


def texts(chart):
    return "".join(ElementTree.fromstring(vl_convert.vegalite_to_svg(chart.to_dict())).itertext())


@pytest.mark.parametrize("kind", ["matrix", "network"])
def test_items_are_drawn_by_name(sample, kind):
    data, rules = sample
    first = rules["consequent"][0][0]
    assert data.items.filter(item=first)["name"].item()[:12] in texts(plot_rules(rules, kind, data=data))


def test_a_scatter_plot_samples_evenly_and_says_so(sample):
    _, rules = sample
    chart = plot_rules(rules, top=4)
    assert [rule["lift"] for rule in chart.data["values"]] == [rules["lift"][n * rules.height // 4] for n in range(4)]
    assert f"4 of {rules.height} rules" in texts(chart)


def test_labels_stay_text():
    rules = gw.rules([["</script><b>", "tea"]], min_count=1, min_confidence=1)
    assert "</script><b>" in texts(plot_rules(rules, "network"))


def test_what_cannot_be_drawn_is_refused(sample):
    _, rules = sample
    for arguments, message in (
        ((rules, "pie"), "kind"),
        ((rules.clear(),), "no rules"),
        ((rules.drop("lift"),), "lift"),
    ):
        with pytest.raises(gw.InputError, match=message):
            plot_rules(*arguments)
    with pytest.raises(gw.LimitError, match="Lower top"):
        plot_rules(gw.rules([list(range(8))], min_count=1, min_confidence=1), "network", top=999)


def test_nodes_are_placed_apart():
    star, chain = [(0, leaf) for leaf in range(1, 7)], [(node, node + 1) for node in range(7, 15)]
    places = lay_out(21, np.array([*star, *chain, (16, 17), (18, 19), (19, 20), (18, 20)]), width=900)
    gaps = np.abs((places[:, None] - places) / CELL).max(axis=2)[np.triu_indices(21, 1)]
    assert gaps.min() > 0.8 and places.min() > 0 and places[:, 0].max() < 900
