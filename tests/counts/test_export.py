from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import goeswith as gw
from goeswith.counts.export import pair_matrix, write_graphml

BASKETS = [["tea", "milk"], ["tea", "milk", "mug"], ["tea", "mug"], ["coffee"]]


def test_the_matrix_is_the_product_without_its_diagonal():
    data = gw.read(BASKETS)
    product = (data.matrix().to_scipy().T @ data.matrix().to_scipy()).toarray()
    np.fill_diagonal(product, 0)
    for limit in ({}, {"per_item": 5}):
        matrix, items = pair_matrix(gw.pairs(data, min_count=1, **limit), data=data)
        assert items.to_list() == ["coffee", "milk", "mug", "tea"]
        np.testing.assert_array_equal(matrix.toarray(), product)
    assert pair_matrix(gw.pairs(data, measures="odds_ratio"), "odds_ratio")[0].nnz == 0
    assert pair_matrix(gw.pairs(data, min_count=9))[0].shape == (0, 0)


def test_graphml_holds_any_text_and_each_edge_once(tmp_path):
    odd = 'A&B <"x">\x01'
    data = gw.read(
        pl.DataFrame({"basket": [1, 1, 2, 2], "item": [odd, "tea"] * 2, "category": ["firm", "<drink>"] * 2})
    )
    write_graphml(gw.pairs(data, per_item=1, measures="phi"), tmp_path / "pairs.graphml", data)
    root = ElementTree.parse(tmp_path / "pairs.graphml").getroot()
    keys = {key.get("id"): key.get("attr.name") for key in root.iterfind("{*}key")}
    first, second, edge = (
        element.attrib | {keys[cell.get("key")]: cell.text for cell in element} for element in root.find("{*}graph")
    )
    assert first["id"] == first["label"] == edge["source"] == 'A&B <"x">\\x01'
    assert second == {"id": "tea", "label": "tea", "category": "<drink>", "count": "2"}
    assert (edge["count"], edge["weight"], "phi" in edge) == ("2", "2.0", False)


def test_bad_arguments():
    found = gw.pairs(BASKETS)
    with pytest.raises(gw.InputError, match="no column of numbers 'lift'"):
        pair_matrix(found, "lift")
    with pytest.raises(gw.InputError, match="'milk' of the pairs is not in the data"):
        pair_matrix(found, data=gw.read([["tea", "mug"]]))
    with pytest.raises(gw.InputError, match="columns a and b"):
        pair_matrix(found.drop("a"))
